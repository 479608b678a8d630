"""A table that fits on a worker: each gets it once, and the forest is that of a local fit."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from functools import partial
from typing import Any

import numpy as np
from dask.sizeof import sizeof

from hornbeam.data.targets import TrainingSet
from hornbeam.distributed.cluster import collect, workers_of
from hornbeam.estimators.ensemble import Origin, builder_for
from hornbeam.estimators.forests import Forest
from hornbeam.grow.greedy.builder import TreeBuilder
from hornbeam.model.tree import Tree

_TASKS_PER_THREAD = 16  # enough that no worker waits long for the last one
_SENDINGS = 3


class Plot:
    """A forest's settings, table and origins. A worker encodes the table once, for all the trees that it grows."""

    def __init__(self, forest: Forest, data: TrainingSet, origins: Sequence[Origin]) -> None:
        self._forest, self._data, self._origins = forest, data, origins
        self._lock = threading.Lock()
        self._builder: TreeBuilder | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Plot, (self._forest, self._data, self._origins)

    def __sizeof__(self) -> int:
        return int(sizeof(self._data.table.values) + self._data.targets.values.nbytes)

    def grow(self, positions: Sequence[int]) -> list[Tree]:
        """Return the trees of the origins at these positions."""
        forest, data, origins = self._forest, self._data, self._origins
        with self._lock:
            builder = self._builder = self._builder or builder_for(
                data, origins[0], forest.criterion, forest._tree_recipe(data)
            )
        never = np.zeros(1, np.uint8)
        return [forest._grow_one(builder, data, origins[k], never) for k in positions]


def for_workers(forest: Forest) -> Forest:
    """Return an unfitted copy to grow trees with. A metric stays behind, since it may not be picklable."""
    return forest._settled({}).set_params(n_jobs=1, oob_score=False, warm_start=False)  # type: ignore[no-any-return]


def learn_whole(forest: Forest, data: TrainingSet, client: Any) -> dict[str, Any]:
    """Return the fitted attributes of a local fit, whose trees grow on the cluster."""
    return forest._finish(data, forest._learn(data, partial(_grow, client)))


def _grow(client: Any, forest: Forest, data: TrainingSet, origins: Sequence[Origin]) -> Iterator[tuple[int, Tree]]:
    """Dask redoes a dead worker's tasks. If the last copy of the table dies with it, that is sent again."""
    plot, left = Plot(for_workers(forest), data, origins), set(range(len(origins)))
    for sending in range(_SENDINGS):
        if not left:
            return
        workers, positions = workers_of(client), sorted(left)
        if (size := plot.__sizeof__()) > (limit := min(worker.memory_limit for worker in workers)) / 2:
            raise ValueError(
                f"The table takes {size / 1e6:,.0f} MB, too much to fit on with a worker's {limit / 1e6:,.0f} MB. "
                "Pass it as a Dask DataFrame, and each tree grows on a share of it."
            )
        n_tasks = min(len(left), _TASKS_PER_THREAD * sum(worker.n_threads for worker in workers))
        batches = [positions[k::n_tasks] for k in range(n_tasks)]
        [sent] = client.scatter([plot], broadcast=True, hash=False)
        try:
            futures = [client.submit(Plot.grow, sent, own, pure=False) for own in batches]
            for position, tree in collect(client, futures, batches):
                left.remove(position)
                yield position, tree
        except CancelledError:
            if sending == _SENDINGS - 1 or sent.status == "finished":
                raise
        finally:
            sent.release()
