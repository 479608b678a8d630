"""A table that fits on a worker: each gets it once, and the forest is that of a local fit."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from dask.sizeof import sizeof

from hornbeam.arrays import Array, Bytes, Floats
from hornbeam.data.targets import TrainingSet
from hornbeam.distributed.cluster import collect, workers_of
from hornbeam.learn.draws import Origin
from hornbeam.learn.fit import Fit
from hornbeam.learn.plans import Learner, Plan
from hornbeam.model.tree import Tree

_TASKS_PER_THREAD = 16  # enough that no worker waits long for the last one
_SENDINGS = 3


class ScoredRows(NamedTuple):
    """The rows that a fit scored out of bag: all, or a sample of a table that is larger than any worker."""

    scores: Floats
    truth: Array  # the values of their `Targets`
    weights: Floats | None

    @classmethod
    def of(cls, fit: Fit, data: TrainingSet) -> "ScoredRows | None":
        scores = fit.out_of_bag.scores if fit.out_of_bag else None
        return None if scores is None else cls(scores, data.targets.values, data.weights)


@dataclass(frozen=True)
class Tasks:
    """The part of a plan that workers need. Each encodes the table once, for all the trees that it grows."""

    origins: Sequence[Origin]
    grow: Callable[[Origin, Bytes], Tree]
    n_bytes: int  # of the table

    def __sizeof__(self) -> int:
        return self.n_bytes

    def run(self, positions: Sequence[int]) -> list[Tree]:
        never = np.zeros(1, np.uint8)
        return [self.grow(self.origins[k], never) for k in positions]


def learn_whole(learner: Learner, data: TrainingSet, client: Any) -> Fit:
    """Return the result of a local fit, whose trees grow on the cluster."""
    return learner.fit(data, partial(_run, client, int(sizeof(data.table.values) + data.targets.values.nbytes)))


def _run(client: Any, size: int, plan: Plan[Origin, Tree]) -> Iterator[tuple[int, Tree]]:
    """Dask redoes a dead worker's tasks. If the last copy of the table dies with it, that is sent again."""
    tasks, left = Tasks(plan.tasks, plan.grow, size), set(range(len(plan.tasks)))
    for sending in range(_SENDINGS):
        if not left:
            return
        workers, positions = workers_of(client), sorted(left)
        if size > (limit := min(worker.memory_limit for worker in workers)) / 2:
            raise ValueError(
                f"The table takes {size / 1e6:,.0f} MB, too much to fit on with a worker's {limit / 1e6:,.0f} MB. "
                "Pass it as a Dask DataFrame, and each tree grows on a share of it."
            )
        n_tasks = min(len(left), _TASKS_PER_THREAD * sum(worker.n_threads for worker in workers))
        batches = [positions[k::n_tasks] for k in range(n_tasks)]
        [sent] = client.scatter([tasks], broadcast=True, hash=False)
        try:
            futures = [client.submit(Tasks.run, sent, own, pure=False) for own in batches]
            for position, tree in collect(client, futures, batches):
                left.remove(position)
                yield position, tree
        except CancelledError:
            if sending == _SENDINGS - 1 or sent.status == "finished":
                raise
        finally:
            sent.release()
