"""Models that choose the class of least expected cost, which need not be the most probable one."""

from dataclasses import dataclass, field

import numpy as np

from hornbeam.arrays import Array, Floats
from hornbeam.data.table import Table
from hornbeam.model.model import Model, TreeModel


@dataclass(frozen=True, eq=False)
class Costed(Model):
    """A classifier with one output that may have misclassification costs, as ``costs[true, predicted]``.

    Costs leave `scores` alone. With them, the chosen class is ``argmin(scores @ costs)``, and ties go to the
    first class. Without them it is the most probable class, as in any model.
    """

    costs: Floats | None = field(default=None, kw_only=True)

    def choices(self, table: Table, n_jobs: int | None = 1) -> list[Array]:
        return [choose(self.scores(table, n_jobs), self.costs)]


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
    # Class by class, as the exports add. A matrix product rounds in its own way, which would break ties otherwise.
    expected = np.zeros_like(shares)
    for true, line in enumerate(costs):
        expected += shares[..., true, None] * line
    return np.asarray(expected.argmin(axis=-1))
