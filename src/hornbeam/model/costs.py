"""Models that choose the class of least expected cost, which need not be the most probable one."""

from dataclasses import dataclass, field

import numpy as np

from hornbeam.arrays import Array, Floats
from hornbeam.data.table import Table
from hornbeam.jit import borrow, kernel
from hornbeam.model.model import Model, TreeModel
from hornbeam.model.winners import once_per_kind


@dataclass(frozen=True, eq=False)
class Costed(Model):
    """A classifier with one output that may have misclassification costs, as ``costs[true, predicted]``.

    Costs leave `scores` alone. With them, the chosen class is ``argmin(scores @ costs)``, and ties go to the
    first class. Without them it is the most probable class, as in any model.
    """

    costs: Floats | None = field(default=None, kw_only=True)

    def choices(self, table: Table, n_jobs: int | None = 1) -> list[Array]:
        if self.costs is None:
            return super().choices(table, n_jobs)

        def cheapest(part: Table) -> list[Array]:
            return [choose(self.scores(part, n_jobs), self.costs)]

        if self.has_few_scores(table):
            return cheapest(table)
        return once_per_kind(table, self.kinds(table), self.n_slots, cheapest)


@dataclass(frozen=True, eq=False)
class CostedTree(Costed, TreeModel):
    """A single tree with costs. Its scores are those of any `TreeModel`."""


def costs_of(model: Model) -> Floats | None:
    """Return any model's misclassification costs, or None if it predicts the most probable class."""
    return getattr(model, "costs", None)


def choose(shares: Floats, costs: Floats | None) -> Array:
    """Return the position of the class to predict, for each row of class shares."""
    if costs is None:
        return np.asarray(shares.argmax(axis=-1))
    expected = np.zeros(shares.shape)
    rows = _read_only(shares.reshape(-1, len(costs)))
    _add_costs(rows, _read_only(costs), expected.reshape(rows.shape))
    return np.asarray(expected.argmin(axis=-1))


def _read_only(matrix: Floats) -> Floats:
    """Return a view of the one type that the kernel compiles for. A writable one could take a copy."""
    view = np.ascontiguousarray(matrix, np.float64).view()
    view.setflags(write=False)
    return view


@kernel
def _add_costs(probabilities: Floats, lines: Floats, result: Floats) -> None:
    """Add class by class, as the exports do. A matrix product rounds in its own way, and would break ties so."""
    shares, costs, expected = borrow((probabilities, lines, result))
    for row in range(len(shares)):
        for true in range(len(costs)):
            share = shares[row, true]
            for predicted in range(len(costs) if share != 0 else 0):
                expected[row, predicted] += share * costs[true, predicted]
