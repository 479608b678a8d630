"""Running the members of a bagging ensemble side by side."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from joblib import effective_n_jobs
from sklearn import config_context, get_config
from sklearn.utils.parallel import Parallel, delayed

from hornbeam.estimators.bagging_members import is_ours
from hornbeam.threads import WORTH_A_THREAD, Scope, run_all, thread_count

T = TypeVar("T")


def in_parallel(work: Callable[..., T], tasks: Iterable[Any], like: Any, n_jobs: int | None) -> Iterator[T]:
    """Yield ``work(*task)`` in order. For estimators not `like` ours, `n_jobs` means what it does in joblib."""
    if not is_ours(like):
        with Scope(effective_n_jobs(n_jobs)) as scope:  # a pipeline may hold an estimator of ours
            yield from Parallel(n_jobs, return_as="generator")(delayed(scope.run)(work, *task) for task in tasks)
        return
    config, n_threads = get_config(), thread_count(n_jobs)

    def configured(task: Any) -> T:
        with config_context(**config):  # scikit-learn keeps its settings for each thread
            return work(*task)

    yield from run_all(configured, list(tasks), n_threads, WORTH_A_THREAD * (n_threads > 1))
