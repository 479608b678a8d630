"""Running the members of a bagging ensemble side by side."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from sklearn.utils.parallel import Parallel, delayed

from hornbeam.estimators.bagging_members import is_ours
from hornbeam.threads import thread_count

T = TypeVar("T")


def in_parallel(work: Callable[..., T], tasks: Iterable[Any], like: Any, n_jobs: int | None) -> Iterator[T]:
    """Yield ``work(*task)`` in order. For estimators not `like` ours, `n_jobs` means what it does in joblib."""
    options = {"n_jobs": thread_count(n_jobs), "prefer": "threads"} if is_ours(like) else {"n_jobs": n_jobs}
    results: Iterator[T] = Parallel(return_as="generator", **options)(delayed(work)(*task) for task in tasks)
    return results
