"""Asking a forest whose leaves have steps about the rows of a table."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hornbeam.arrays import Bytes, Floats, Longs
from hornbeam.data.table import Table
from hornbeam.model import survival
from hornbeam.model.additive import Additive
from hornbeam.model.winners import finite_part, spans
from hornbeam.threads import WORTH_A_THREAD, run_all, thread_count

_WALKS_PER_LEAF = 8  # reading a leaf's steps takes about as long as this many walks to it


def read_levels(levels: Any) -> Floats:
    """Read the level, or the list of levels, of the quantiles that are asked for."""
    given = np.asarray(levels)
    if given.dtype.kind not in "fiu" or given.ndim > 1 or not given.size or not ((given > 0) & (given < 1)).all():
        raise ValueError(f"Quantile levels must be numbers between 0 and 1, such as [0.1, 0.9]. Got {levels!r}.")
    return given.astype(np.float64)


class Distributions(NamedTuple):
    """What a quantile or survival forest says of each row's target. Each method gives a line for each row."""

    model: Additive
    table: Table
    n_jobs: int | None = 1
    in_bag: Bytes | None = None  # for each tree, the rows that it has no say on, as bits from the lowest up

    def quantiles(self, levels: Floats) -> Floats:
        forest = self.model.quantiles
        return self._lines(lambda leaves, _: forest.at_levels(leaves, levels), len(levels))

    def beside(self, values: Floats, levels: Floats) -> Floats:
        """Return the shares of each row's distribution above and below its own value, and then its `quantiles`."""
        forest = self.model.quantiles
        return self._lines(lambda leaves, rows: forest.beside(leaves, values[rows], levels), 2 + len(levels))

    def survival(self, times: Floats) -> Floats:
        forest = self.model.steps
        return self._lines(lambda leaves, _: survival.survival(forest, leaves, times), len(times))

    def cumulative_hazard(self, times: Floats) -> Floats:
        forest = self.model.steps
        return self._lines(lambda leaves, _: survival.cumulative_hazard(forest, leaves, times), len(times))

    def _lines(self, answer: Callable[[Longs, slice], Floats], width: int) -> Floats:
        """`answer` takes the leaves of a run of rows, and that run."""
        model, table, n_jobs, in_bag = self
        predictor, n_trees, lines = model.predictor, len(model.trees), np.empty((table.n_rows, width))
        steps = table.n_rows * n_trees * _WALKS_PER_LEAF
        runs = spans(table.n_rows, max(n_trees, width), thread_count(n_jobs) if steps >= WORTH_A_THREAD else 1)

        def fill(rows: slice) -> None:
            part = table if len(runs) == 1 else finite_part(table, rows)
            leaves = (
                predictor.leaves(part) if in_bag is None else predictor.leaves(part, 1, _bits_of(in_bag, rows))
            )
            lines[rows] = answer(leaves, rows)

        list(run_all(fill, runs, n_jobs, steps, are_brief=True))
        return lines


def _bits_of(packed: Bytes, rows: slice) -> Bytes:
    """Return the bits of a run of rows, packed from the run's start."""
    bits = np.unpackbits(packed[:, rows.start // 8 : rows.stop // 8 + 1], axis=1, bitorder="little")
    return np.ascontiguousarray(np.packbits(bits[:, rows.start % 8 :], axis=1, bitorder="little"))
