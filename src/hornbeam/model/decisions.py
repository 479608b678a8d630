"""Decision rules: from a classifier's scores to its class. A model without one gives the most probable class."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from hornbeam.arrays import Array, Floats
from hornbeam.jit import kernel


@dataclass(frozen=True, eq=False)
class LeastCost:
    """The class of least expected cost, ``argmin(scores @ costs)``. Ties go to the first class."""

    costs: Floats  # [true, predicted]

    def choose(self, scores: Floats) -> Array:
        expected = np.zeros(scores.shape)
        rows = _read_only(scores.reshape(-1, len(self.costs)))
        _add_costs(rows, _read_only(self.costs), expected.reshape(rows.shape))
        return np.asarray(expected.argmin(axis=-1))


@dataclass(frozen=True, eq=False)
class Threshold:
    """Of two classes, the one at `position` if its score is at least `level`, and else the other."""

    position: int
    level: float

    def choose(self, scores: Floats) -> Array:
        return np.where(scores[..., self.position] >= self.level, self.position, 1 - self.position)


Decision: TypeAlias = LeastCost | Threshold


def least_cost(costs: Floats | None) -> LeastCost | None:
    return None if costs is None else LeastCost(costs)


def choose(scores: Floats, decision: Decision | None) -> Array:
    """Return the position of the class to predict, for each line of one output's scores."""
    if decision is not None:
        return decision.choose(scores)
    if scores.shape[1:] == (2,) and len(scores) > 100:  # NumPy's argmax is slow along a short axis
        return (scores[:, 1] > scores[:, 0]).astype(np.intp)
    return np.asarray(scores.argmax(axis=-1))


def _read_only(matrix: Floats) -> Floats:
    """Return a view of the one type that the kernel compiles for. A writable one could take a copy."""
    view = np.ascontiguousarray(matrix, np.float64).view()
    view.setflags(write=False)
    return view


@kernel
def _add_costs(shares: Floats, costs: Floats, expected: Floats) -> None:
    """Add class by class, as the exports do. A matrix product rounds in its own way, and would break ties so."""
    for row in range(len(shares)):
        for true in range(len(costs)):
            share = shares[row, true]
            for predicted in range(len(costs) if share != 0 else 0):
                expected[row, predicted] += share * costs[true, predicted]
