"""Boosting with exact greedy trees, as Friedman (2001) has it."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Array, Bools, Bytes, Floats, Ints
from hornbeam.data.blocks import Strided, strided
from hornbeam.data.targets import Targets
from hornbeam.grow.binned.gradients import differentiate_all
from hornbeam.grow.greedy.builder import TreeBuilder
from hornbeam.grow.greedy.encoding import EncodedTable
from hornbeam.grow.greedy.objectives import SquaredError
from hornbeam.grow.pruning import prune
from hornbeam.jit import helper, short_loop_kernel
from hornbeam.jit.chance import below
from hornbeam.jit.lanes import FLOATS, larger, smaller, where
from hornbeam.learn.boosting.rounds import Run, Start
from hornbeam.learn.growth import Growth
from hornbeam.model.leaves import Numbers, OneSlot
from hornbeam.model.predictor import Predictor
from hornbeam.model.tree import Tree

_LEAST_HESSIAN = 1e-150  # per weight; a leaf with less takes no step
_LARGEST_GRADIENT = 1e100  # whose square the grower can still add up
_BLOCK = 256  # rows that step through a tree together
_WORTH_PACKING = 50_000  # rows, from which a `Predictor` for one tree repays its making


@dataclass(frozen=True, eq=False)
class ExactGrowth:
    growth: Growth
    learning_rate: float
    row_share: float  # that each round draws

    def run(self, start: Start) -> "ExactRun":
        return ExactRun(start, self)


class _TwoWayTree(NamedTuple):
    """The fields of a `Tree` that this file's kernels read."""

    feature: Ints
    threshold: Floats
    child: Ints
    missing: Ints
    weight: Floats


class ExactRun(Run):
    """Each tree is a regression tree of the negative gradients. Its leaves then take the loss's own best steps."""

    def __init__(self, start: Start, settings: ExactGrowth) -> None:
        super().__init__(start, np.float64)
        self._settings, self._n_threads, division = settings, start.n_threads, start.division
        self._table = division.data.table.take(division.order) if len(division.order) else division.data.table
        training = division.part(self.training) if division.n_training < division.n_rows else division.data
        self._objective = SquaredError(Targets(np.ones((division.n_training, 1))), None)
        encoded = EncodedTable(training.table, n_jobs=start.n_threads)
        recipe = settings.growth.recipe(training, in_ensemble=True)
        self._builder = TreeBuilder(encoded, self._objective, training.weights, recipe)
        self._unweighted = self.derivatives._replace(weights=np.empty(0))
        self._every_row = np.arange(division.n_training)

    def drawn(self, number: int) -> Bools | None:
        if self._settings.row_share == 1:
            return None
        drawn = np.empty(len(self._every_row), bool)
        _draw((self.seed << 31) + number, max(1, int(self._settings.row_share * len(drawn))), drawn)
        return drawn

    def grow(self, number: int, stop: Bytes) -> list[Tree]:
        drawn, n_slots, trees = self.drawn(number), len(self.raw), []
        draws = self._every_row if drawn is None else drawn.nonzero()[0]
        self.set_parameter()
        differentiate_all(self._unweighted, np.empty(FLOATS * n_slots))
        for slot in range(n_slots):
            gradients, targets = self.derivatives.gradients[slot, self.training], self._objective.lone_target
            if not np.abs(gradients, out=targets).max() < _LARGEST_GRADIENT:
                raise self.divergence()
            np.multiply(gradients, -self.loss.factor, out=targets)
            seed = (self.seed + number * n_slots + slot) % 2**32
            tree = self._builder.grow(draws, seed, stop, n_threads=self._n_threads)
            trees.append(self._add(prune(tree, self._settings.growth.ccp_alpha), slot, drawn))
        return trees

    def _add(self, tree: Tree, slot: int, drawn: Bools | None) -> Tree:
        """Add a tree of the gradients to the raw scores, and return it with the values that it adds."""
        arrays = _TwoWayTree(tree.feature, tree.threshold, tree.child, tree.missing, tree.weight)
        leaves = self._leaves(tree, arrays)
        values = self._steps(tree, slot, leaves[self.training], drawn) * self._settings.learning_rate
        _finish(arrays, self._builder.recipe.limits.direction, np.empty((2, tree.n_nodes)), values)
        self.raw[slot] += values.take(leaves)
        numbers, n_slots = values[:, None], len(self.raw)
        return replace(tree, values=OneSlot(numbers, slot, n_slots) if n_slots > 1 else Numbers(numbers))

    def _leaves(self, tree: Tree, arrays: _TwoWayTree) -> Array:
        table = self._table
        if table.is_sparse or tree.level_orders or table.n_rows >= _WORTH_PACKING:
            return Predictor([tree], table.schema.n_features).leaves(table, self._n_threads)[:, 0]
        leaves = np.zeros(table.n_rows, np.int64)
        _walk(arrays, strided(table.values), leaves)
        return leaves

    def _steps(self, tree: Tree, slot: int, leaves: Array, drawn: Bools | None) -> Floats:
        """Return a number for each node, which at a leaf is its step."""
        means, steps, n_slots = tree.node_values()[:, 0], np.zeros(tree.n_nodes), len(self.raw)
        if self.loss.solves_leaves:
            self.solve(leaves if drawn is None else np.where(drawn, leaves, -1), steps)
            return steps
        if self.loss.link is None:
            return means
        hessians, weights = self.derivatives.hessians[slot, self.training], self.weights(self.training)
        for factors in (weights, drawn):
            hessians = hessians if factors is None else hessians * factors
        sums = np.bincount(leaves, hessians, tree.n_nodes)
        np.divide(means * tree.weight, sums, out=steps, where=sums > _LEAST_HESSIAN * tree.weight)
        return steps * ((n_slots - 1) / n_slots if n_slots > 1 else 1.0)


@short_loop_kernel
def _draw(seed: int, count: int, drawn: Bools) -> None:
    """Mark `count` rows. Each has the chance of those still wanted among those still to come."""
    for row in range(len(drawn)):
        is_drawn = below(seed, row, len(drawn) - row) < count
        drawn[row], count = is_drawn, count - is_drawn


@short_loop_kernel
def _walk(tree: _TwoWayTree, matrix: Strided, nodes: Array) -> None:
    """Move each row from its node to its leaf by threshold tests, a block at a time and without branches."""
    for first in range(0, len(nodes), _BLOCK):
        goes_on = tree.feature[0] >= 0
        while goes_on:
            goes_on = False
            for row in range(first, smaller(first + _BLOCK, len(nodes))):
                node = nodes[row]
                feature = tree.feature[node]
                value = matrix.flat[row * matrix.row_step + larger(feature, 0) * matrix.column_step]
                branch = (value > tree.threshold[node]) + math.isnan(value) * tree.missing[node]
                nodes[row] = node = where(feature < 0, node, tree.child[node] + branch)
                goes_on |= tree.feature[node] >= 0


@short_loop_kernel
def _finish(tree: _TwoWayTree, direction: Array, bounds: Floats, values: Floats) -> None:
    """Give inner nodes the means of their leaves, and keep the values to any monotonic constraints.

    The grower has kept the mean gradients to them, which is not enough for a loss's own steps.
    """
    _pool_upward(tree, values)
    if not len(direction):
        return
    low, high = bounds[0], bounds[1]
    low[0], high[0] = -math.inf, math.inf
    for node in range(len(values)):
        left = tree.child[node]
        if tree.feature[node] < 0:
            values[node] = smaller(larger(values[node], low[node]), high[node])
            continue
        middle = smaller(larger((values[left] + values[left + 1]) / 2, low[node]), high[node])
        low[left], low[left + 1], high[left], high[left + 1] = low[node], low[node], high[node], high[node]
        if direction[tree.feature[node]] > 0:
            high[left] = low[left + 1] = middle
        elif direction[tree.feature[node]] < 0:
            low[left] = high[left + 1] = middle
    _pool_upward(tree, values)


@helper
def _pool_upward(tree: _TwoWayTree, values: Floats) -> None:
    for node in range(len(values) - 1, -1, -1):
        if tree.feature[node] >= 0:
            left = tree.child[node]
            share = tree.weight[left] / tree.weight[node]
            values[node] = share * values[left] + (1 - share) * values[left + 1]
