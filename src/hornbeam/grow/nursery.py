"""Everything that the trees of one fit share, and the working memory of each thread that grows them."""

import threading
from dataclasses import dataclass
from typing import Any

import numpy as np

from hornbeam.arrays import Bools, Bytes, Floats, Ints, Longs
from hornbeam.data.ranks import rank_groups
from hornbeam.data.targets import TrainingSet
from hornbeam.grow.columns.dense import DenseColumns, encode_dense
from hornbeam.grow.columns.interface import Draw, feature_bits
from hornbeam.grow.columns.sparse import SparseColumns, encode_sparse
from hornbeam.grow.criteria.choice import Objective
from hornbeam.grow.criteria.interface import GRID, Weights
from hornbeam.grow.entries import new_sorter
from hornbeam.grow.frontier import new_frontier
from hornbeam.grow.grower import Grower, Limits, Nodes, Room, grow
from hornbeam.grow.sampling import RowWeights, weigh_draws
from hornbeam.grow.search.dense import HistogramSearch, SortedSearch
from hornbeam.grow.search.histogram import new_histograms
from hornbeam.grow.search.presorted import new_presorted
from hornbeam.grow.search.random import RandomSearch
from hornbeam.grow.search.sparse import SparseSearch
from hornbeam.jit import borrow, kernel
from hornbeam.model.tree import ClassShares, Tree

_PRESORTED_ENTRIES = 1 << 22


@dataclass(frozen=True)
class Tuning:
    """Node sizes at which one exact search method gives way to another. They change speed, never the tree."""

    histograms_from: int = 32
    presort_up_to: int = 256


@dataclass(frozen=True, eq=False)
class Recipe:
    """How to grow a tree. ``limits.min_decrease`` is in the targets' own units."""

    criterion: str
    limits: Limits
    random_splits: bool = False
    tuning: Tuning = Tuning()

    def is_random(self, n_features: int) -> bool:
        """Return whether the seed does more than break ties."""
        return self.random_splits or self.limits.max_features < n_features


class Nursery:
    """A training set, encoded once, from which any thread can grow trees."""

    def __init__(self, data: TrainingSet, recipe: Recipe, n_jobs: int | None = 1) -> None:
        self.n_rows, self.n_features = data.table.values.shape
        self.recipe = recipe
        self._objective = Objective(recipe.criterion, data.targets)
        self._weights = RowWeights.of(data.weights, self.n_rows)
        self._columns: DenseColumns | SparseColumns
        if data.table.is_sparse:
            self._columns = encode_sparse(data.table)
        else:
            self._columns = encode_dense(rank_groups(data.table, n_jobs), self.n_rows, self.n_features)
        self._all_features = feature_bits(np.ones(self.n_features, bool))
        self._threads = threading.local()
        self.steps_per_tree = self.n_rows * recipe.limits.max_features * self._objective.n_outputs

    def grow(
        self,
        draws: Longs,
        seed: int,
        stop: Bytes,
        features: Bools | None = None,
        reweigh: Floats | None = None,
    ) -> Tree:
        """Grow a tree on the drawn rows, using only the marked `features`. `reweigh` multiplies the weights."""
        weights = self._weights if reweigh is None else RowWeights.of(self._weights.values * reweigh, self.n_rows)
        grower = self._grower(
            weights.are_whole and len(draws) * float(weights.values.max()) < GRID / self._objective.n_outputs
        )
        grower.room.draw.allowed[:] = self._all_features if features is None else feature_bits(features)
        n_rows = weigh_draws(draws, weights.values, grower.criterion.weights.by_row, grower.room.rows)
        n_nodes = grow(grower, n_rows, seed, stop)
        if not n_nodes:
            raise InterruptedError("The fit was stopped.")
        return self._harvest(
            grower.nodes, n_nodes, weights.unit * (1.0 if reweigh is None else self._weights.unit)
        )

    def _grower(self, whole_weights: bool) -> Any:
        growers = vars(self._threads).setdefault("growers", {})
        if whole_weights not in growers:
            growers[whole_weights] = self._new_grower(whole_weights)
        return growers[whole_weights]

    def _new_grower(self, whole_weights: bool) -> Grower:
        objective, n_rows, limits = self._objective, self.n_rows, self.recipe.limits
        weights = Weights(np.empty(n_rows), np.empty(n_rows), 0.0 if whole_weights else GRID / objective.n_outputs)
        n_nodes = 2 * min(n_rows, limits.max_leaves or n_rows, 2 ** min(limits.max_depth, 62))
        room = Room(
            np.empty(n_rows + 1, np.int32),
            np.empty(n_rows + 1, np.int32),
            np.empty(n_rows + 1, np.int32),
            new_sorter(n_rows),
            Draw(self._all_features.copy(), np.empty(self.n_features, np.int32)),
            new_frontier(n_nodes, best_first=limits.max_leaves > 0),
            notes=np.zeros(2),
        )
        decrease = limits.min_decrease and limits.min_decrease / (objective.impurity_unit or 5e-324)
        criterion, columns = objective.new_criterion(weights), self._columns.for_thread()
        return Grower(
            criterion,
            columns,
            self._new_search(),
            limits._replace(min_decrease=decrease),
            room,
            self._new_nodes(n_nodes),
        )

    def _new_search(self) -> Any:
        objective, limits, tuning = self._objective, self.recipe.limits, self.recipe.tuning
        if self.recipe.random_splits:
            return RandomSearch()
        if isinstance(self._columns, SparseColumns):
            return SparseSearch()
        capacity = min(self.n_rows, _PRESORTED_ENTRIES // self.n_features)
        if objective.has_histograms:
            capacity = min(capacity, tuning.presort_up_to)
        in_order = SortedSearch(new_presorted(self.n_features, 0 if limits.max_leaves else capacity | 1))
        if not objective.has_histograms:
            return in_order
        return HistogramSearch(new_histograms(objective.n_slots), tuning.histograms_from, in_order)

    def _new_nodes(self, n_nodes: int) -> Nodes:
        objective = self._objective
        n_listed = self.n_rows * objective.n_outputs + 1 if objective.is_classification else 0
        bounds = np.empty((n_nodes if len(self.recipe.limits.direction) else 0, 3))
        bounds[:1] = -np.inf, np.inf, np.nan
        ints, floats = np.empty((4, n_nodes), np.int32), np.empty((3, n_nodes))
        return Nodes(
            *(ints[0], floats[0], ints[1], ints[2], ints[3], floats[1], floats[2]),
            values=np.empty((n_nodes, 0 if objective.is_classification else objective.n_outputs)),
            tasks=np.empty((n_nodes, 4), np.int64),
            bounds=bounds,
            listed=np.empty((n_nodes if objective.is_classification else 0, 2), np.int32),
            slots=np.empty(n_listed, np.int32),
            shares=np.empty(n_listed),
        )

    def _harvest(self, nodes: Nodes, count: int, weight_unit: float) -> Tree:
        """Copy the grown tree out of the thread's memory, in the user's units."""
        objective, bounds = self._objective, nodes.bounds[:count]
        values: Floats | ClassShares
        if objective.is_classification:
            values = _collect_shares(nodes, count, objective.n_slots)
            if len(bounds) and objective.n_slots == 2:
                second = values.matrix().toarray()[:, 1].clip(bounds[:, 0], bounds[:, 1])
                values = ClassShares.from_matrix(np.c_[1 - second, second] * (nodes.feature[:count, None] < 0))
        else:
            values = (
                nodes.values[:count].clip(bounds[:, :1], bounds[:, 1:2]) if len(bounds) else nodes.values[:count]
            )
            values = values * objective.value_unit
        return Tree(
            nodes.feature[:count].copy(),
            nodes.threshold[:count].copy(),
            nodes.child[:count].copy(),
            nodes.missing[:count].copy(),
            nodes.n_rows[:count].copy(),
            nodes.weight[:count] * weight_unit,
            nodes.impurity[:count] * min(objective.impurity_unit, 1e307),
            values,
        )


def _collect_shares(nodes: Nodes, count: int, n_slots: int) -> ClassShares:
    start, listed = (
        np.empty(count + 1, np.int32),
        (nodes.feature[:count], nodes.listed, nodes.slots, nodes.shares),
    )
    size = min(len(nodes.slots), (count + 1) // 2 * n_slots)
    slot, share = np.empty(size, np.int32), np.empty(size)
    size = _order_shares(listed, (start, slot, share))
    return ClassShares(start, slot[:size].copy(), share[:size].copy(), n_slots)


@kernel
def _order_shares(listed: tuple[Ints, Ints, Ints, Floats], ordered: tuple[Ints, Ints, Floats]) -> int:
    """Copy the leaves' shares from the order of growth to the order of the nodes. Return how many there are."""
    (feature, spans, slots, shares), (start, slot, share) = borrow((listed, ordered))
    size = start[0] = 0
    for node in range(len(feature)):
        if feature[node] < 0:
            for k in range(spans[node, 0], spans[node, 1]):
                slot[size], share[size] = slots[k], shares[k]
                size += 1
        start[node + 1] = size
    return size
