"""Boosting with exact greedy trees, as Friedman (2001) has it."""

from dataclasses import dataclass, replace

import numpy as np

from hornbeam.arrays import Bools, Bytes, Floats, Longs
from hornbeam.data.targets import Targets
from hornbeam.grow.binned.gradients import differentiate_all
from hornbeam.grow.greedy.builder import TreeBuilder
from hornbeam.grow.greedy.encoding import EncodedTable
from hornbeam.grow.greedy.objectives import SquaredError
from hornbeam.grow.pruning import prune
from hornbeam.jit.lanes import FLOATS
from hornbeam.learn.boosting.rounds import Run, Start
from hornbeam.learn.growth import Growth
from hornbeam.model.leaves import Numbers, OneSlot
from hornbeam.model.predictor import Predictor
from hornbeam.model.tree import Tree

_LEAST_HESSIAN = 1e-150


@dataclass(frozen=True, eq=False)
class ExactGrowth:
    growth: Growth
    learning_rate: float
    row_share: float  # that each round draws

    def run(self, start: Start) -> "ExactRun":
        return ExactRun(start, self)


class ExactRun(Run):
    """Each tree is a regression tree of the negative gradients, whose leaves then take the loss's own best steps."""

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
        count = max(1, int(self._settings.row_share * len(self._every_row)))
        return np.random.default_rng([self.seed, number]).permutation(len(self._every_row)) < count

    def grow(self, number: int, stop: Bytes) -> list[Tree]:
        drawn, n_slots, trees = self.drawn(number), len(self.raw), []
        draws = self._every_row if drawn is None else np.flatnonzero(drawn)
        self.set_parameter()
        differentiate_all(self._unweighted, np.empty(FLOATS * n_slots))
        for slot in range(n_slots):
            np.negative(self.derivatives.gradients[slot, self.training], out=self._objective.lone_target)
            seed = (self.seed + number * n_slots + slot) % 2**32
            tree = prune(
                self._builder.grow(draws, seed, stop, n_threads=self._n_threads), self._settings.growth.ccp_alpha
            )
            leaves = Predictor([tree], self._table.schema.n_features).leaves(self._table, self._n_threads)[:, 0]
            steps = self._steps(tree, slot, leaves[self.training], drawn) * self._settings.learning_rate
            self.raw[slot] += steps[leaves]
            means = np.where(tree.is_leaf, steps, tree.sum_over_subtrees(steps * tree.weight) / tree.weight)[
                :, None
            ]
            trees.append(replace(tree, values=OneSlot(means, slot, n_slots) if n_slots > 1 else Numbers(means)))
        return trees

    def _steps(self, tree: Tree, slot: int, leaves: Longs, drawn: Bools | None) -> Floats:
        """Return a step for each leaf, and zero for other nodes."""
        steps, n_slots = np.zeros(tree.n_nodes), len(self.raw)
        if self.loss.solves_leaves:
            self.solve((leaves if drawn is None else np.where(drawn, leaves, -1)).astype(np.int32), steps)
            return steps
        means = tree.node_values()[:, 0] * tree.is_leaf
        if self.loss.link is None:
            return means
        hessians, weights = self.derivatives.hessians[slot, self.training], self.weights(self.training)
        for factors in (weights, drawn):
            hessians = hessians if factors is None else hessians * factors
        sums = np.bincount(leaves, hessians, tree.n_nodes)
        np.divide(means * tree.weight, sums, out=steps, where=sums > _LEAST_HESSIAN * tree.weight)
        return steps * ((n_slots - 1) / n_slots if n_slots > 1 else 1.0)
