"""The loss of a tree on some rows, at every strength of pruning at once.

A node is a leaf of the pruned tree for one run of alphas, so a row adds its loss at each node on its path to
that node's run. Classes are scored by the Brier score: unlike the error rate it rewards a split that flips no
majority, as most do when a class is rare, and unlike log loss it stays finite at pure leaves.
"""

import math
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Floats, Ints, Longs
from hornbeam.data.targets import Targets
from hornbeam.grow.greedy.objectives import AbsoluteError, Objective, Poisson, SquaredError
from hornbeam.jit import helper, kernel
from hornbeam.model.lookup import position_of
from hornbeam.model.tree import Tree

_BRIER, _SQUARED, _ABSOLUTE, _POISSON = range(4)
_NUMBER_LOSSES: dict[type[Objective], int] = {AbsoluteError: _ABSOLUTE, Poisson: _POISSON}
_LEAST_RATE = 1e-300  # a fold's counts may all be zero


class Loss(NamedTuple):
    """A loss and its targets. Numbers are divided by `unit`, a power of two, and classes are given as slots."""

    kind: int
    truth: Floats  # (rows, outputs)
    unit: float

    @classmethod
    def of(cls, targets: Targets, weights: Floats | None, objective: type[Objective] = SquaredError) -> "Loss":
        if targets.classes is not None:
            return cls(_BRIER, targets.values + np.cumsum([0.0, *targets.class_counts[:-1]]), 1.0)
        values = targets.counted(weights)
        unit = math.ldexp(1.0, math.frexp(float(np.abs(values).max()))[1] - 1)
        return cls(_NUMBER_LOSSES.get(objective, _SQUARED), values / unit, unit)

    def in_target_units(self, losses: Floats) -> Floats:
        return losses * self.unit * (self.unit if self.kind == _SQUARED else 1.0)


class Visits(NamedTuple):
    """Rows of the training set, with the leaf that each reaches and its weight."""

    rows: Longs
    leaves: Longs
    weights: Floats


class _Nodes(NamedTuple):
    parent: Longs
    first_step: Longs  # the first of the alphas at which the node is a leaf, or gone
    start: Ints  # the values that are not zero, or all of them in regression, in CSR layout with ascending slots
    slot: Ints
    value: Floats
    sum_of_squares: Floats


def relative_weights(weights: Floats | None, n_rows: int) -> Floats:
    """Return weights of at most one, whose sums cannot overflow."""
    return np.ones(n_rows) if weights is None else weights / weights.max()


def mean_and_error(sums: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return weighted means and their standard errors, from a line of sums and a weight per part of the rows."""
    n_parts, mean = np.count_nonzero(weights), sums.sum(axis=0) / weights.sum()
    deviations = (sums - weights[:, None] * mean) / weights.sum()
    return mean, np.sqrt((deviations**2).sum(axis=0) * (n_parts / (n_parts - 1) if n_parts > 1 else np.nan))


def losses_along_path(tree: Tree, collapse: Floats, alphas: Floats, loss: Loss, visits: Visits) -> Floats:
    """Return the rows' weighted sum of losses under the tree as pruned at each of `alphas`, which rise from zero.

    `collapse` is the tree's `collapse_alphas`.
    """
    first_step = np.where(tree.is_leaf, 0, np.searchsorted(alphas, collapse).clip(1))
    start, slot, value = _listed_values(tree)
    squares = np.bincount(np.arange(tree.n_nodes).repeat(np.diff(start)), (value / loss.unit) ** 2, tree.n_nodes)
    nodes = _Nodes(tree.parents(), first_step, start, slot, value / loss.unit, squares)
    changes = np.zeros(len(alphas) + 1)
    _add_losses(nodes, loss, visits, changes)
    sums: Floats = changes[:-1].cumsum().clip(0) / loss.truth.shape[1]
    return sums


def _listed_values(tree: Tree) -> tuple[Ints, Ints, Floats]:
    lines = tree.lines_at(np.arange(tree.n_nodes)).matrix()
    lines.sort_indices()
    return lines.indptr.astype(np.int32), lines.indices.astype(np.int32), lines.data


@kernel
def _add_losses(nodes: _Nodes, loss: Loss, visits: Visits, changes: Floats) -> None:
    for i in range(len(visits.rows)):
        node, below = visits.leaves[i], 0.0
        while node >= 0:
            parent, step = nodes.parent[node], nodes.first_step[node]
            if parent < 0 or step < nodes.first_step[parent]:
                here = _loss_at(nodes, node, loss.kind, loss.truth[visits.rows[i]])
                changes[step] += visits.weights[i] * (here - below)
                below = here
            node = parent


@helper
def _loss_at(nodes: _Nodes, node: int, kind: int, truth: Floats) -> float:
    values = nodes.value[nodes.start[node] :]
    total = nodes.sum_of_squares[node] if kind == _BRIER else 0.0
    for output in range(len(truth)):
        y = truth[output]
        if kind == _BRIER:
            at = position_of(nodes.slot, nodes.start[node], nodes.start[node + 1], int(y))
            total += 1 - 2 * (nodes.value[at] if at >= 0 else 0.0)
        elif kind == _POISSON:
            rate = max(values[output], _LEAST_RATE)
            total += rate - y + (y * math.log(y / rate) if y > 0 else 0.0)
        else:
            error = abs(y - values[output])
            total += error * error if kind == _SQUARED else error
    return float(total)
