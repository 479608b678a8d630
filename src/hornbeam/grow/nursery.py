"""Everything that the trees of one fit share, and the working memory of each thread that grows them."""

import copy
import threading
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hornbeam.arrays import Bools, Bytes, Floats, Longs
from hornbeam.data.blocks import strided
from hornbeam.data.targets import TrainingSet
from hornbeam.grow.columns.dense import EXACT
from hornbeam.grow.columns.encoding import encode_dense
from hornbeam.grow.columns.interface import Draw, feature_bits
from hornbeam.grow.columns.sparse import SparseColumns, encode_sparse
from hornbeam.grow.criteria.choice import Objective
from hornbeam.grow.criteria.interface import GRID, Weights
from hornbeam.grow.entries import new_sorter
from hornbeam.grow.frontier import new_frontier
from hornbeam.grow.grower import Grower, Limits, Room, open_node
from hornbeam.grow.harvest import harvest, new_nodes
from hornbeam.grow.level_orders import Reordering, new_reordering, with_places_as_values
from hornbeam.grow.sample import MOST_COUNTED, new_sample
from hornbeam.grow.sampling import RowWeights, fill_sample
from hornbeam.grow.search.cells import RANKED_UP_TO
from hornbeam.grow.search.dense import HistogramSearch, MixedSearch, SortedSearch
from hornbeam.grow.search.histogram import new_histograms
from hornbeam.grow.search.levels import new_level_search
from hornbeam.grow.search.presorted import new_presorted
from hornbeam.grow.search.random import SparseRandomSearch
from hornbeam.grow.search.random_dense import new_dense_random_search
from hornbeam.grow.search.sparse import SparseSearch
from hornbeam.grow.subtrees import grow_alone, grow_together, is_worth_sharing
from hornbeam.jit.lanes import FLOATS, INTS
from hornbeam.model.tree import Tree

_PRESORTED_ENTRIES = 1 << 22


@dataclass(frozen=True)
class Tuning:
    """Where one exact search method gives way to another. That changes speed, and no cut's merit."""

    uses_histograms: bool = True
    ranked_up_to: int = RANKED_UP_TO  # rows
    rows_per_plane: int = 4  # with many classes, the least for histograms
    presort_up_to: int = 512  # rows, where there are histograms too


@dataclass(frozen=True, eq=False)
class Recipe:
    """How to grow a tree. ``limits.min_decrease`` is in the targets' own units."""

    criterion: str
    limits: Limits
    random_splits: bool = False
    in_ensemble: bool = False  # forests and bagging must set this: it keeps categories from overfitting
    doubts_levels: bool = False  # whether a single tree judges a split on many levels by leaving rows out
    tuning: Tuning = Tuning()

    def is_random(self, n_features: int) -> bool:
        """Return whether the seed does more than break ties."""
        return self.random_splits or self.limits.max_features < n_features


class Nursery:
    """A training set, encoded once, from which any thread can grow trees."""

    def __init__(self, data: TrainingSet, recipe: Recipe, n_jobs: int | None = 1) -> None:
        self.n_rows, self.n_features = data.table.values.shape
        self.recipe = recipe
        self._objective = Objective(recipe.criterion, data.targets, data.weights)
        self._weights = RowWeights.of(data.weights)
        self._level_counts = {f: count for f, count in data.table.schema.level_counts.items() if count}
        self._columns: Any
        if data.table.is_sparse:
            self._columns, self._matrix = encode_sparse(data.table), strided(np.zeros((1, 1)))
        else:
            keeps_values = np.full(self.n_features, recipe.random_splits)
            keeps_values[list(self._level_counts)] = True
            columns = encode_dense(data.table, keeps_values, n_jobs)
            self._columns = columns._replace(needs_tight_ranges=recipe.random_splits)
            self._matrix = strided(data.table.values)
        self._placed = with_places_as_values(self._columns, self._level_counts) if self._level_counts else None
        self._all_features = feature_bits(np.ones(self.n_features, bool))
        self._threads = threading.local()

    def with_recipe(self, recipe: Recipe) -> "Nursery":
        """Return a nursery that shares this one's encoding. The recipe may differ only in its limits."""
        other = copy.copy(self)
        other.recipe, other._threads = recipe, threading.local()
        return other

    @property
    def steps_per_tree(self) -> int:
        return int(self.n_rows * self.recipe.limits.max_features * self._objective.n_outputs)

    def grow(
        self,
        draws: Longs,
        seed: int,
        stop: Bytes,
        features: Bools | None = None,
        reweigh: Floats | None = None,
        n_threads: int = 1,
    ) -> Tree:
        """Grow a tree on the drawn rows, using only the marked `features`. `reweigh` multiplies the weights."""
        weights, objective = self._weights, self._objective
        if reweigh is not None:
            weights = weights.times(reweigh)
        are_whole = weights.stay_whole(len(draws) * objective.n_outputs)
        grower, reordering = self._workplace(are_whole)
        room, allowed = grower.room, self._all_features if features is None else feature_bits(features)
        room.draw.allowed[:] = allowed
        has_weights = len(weights.values) > 0 or len(draws) >= MOST_COUNTED
        sample = grower.sample._replace(has_weights=has_weights, has_targets=len(objective.lone_target) > 0)
        size = fill_sample(sample, draws, self.n_rows, (weights.values, objective.lone_target, objective.labels))
        grower = grower._replace(sample=sample)
        del draws  # which takes as much memory as the sample
        if reordering:
            reordering.apply(grower.criterion, sample._replace(size=size), room.sorter, seed)

        def own_grower() -> Grower:
            own: Grower = self._workplace(are_whole)[0]
            own.room.draw.allowed[:] = allowed
            columns = own.columns._replace(table=grower.columns.table) if reordering else own.columns  # type: ignore[attr-defined]
            return own._replace(columns=columns, sample=sample, nodes=nodes)

        nodes = grower.nodes
        if is_shared := is_worth_sharing(size, grower.limits, n_threads):
            nodes = new_nodes(objective, size, 2 * size, is_monotonic=len(nodes.bounds) > 0)
        open_node(nodes, 0, 0, size, (0, seed))
        grown = grow_together(own_grower, nodes, n_threads, stop) if is_shared else grow_alone(grower, stop)
        tree = harvest(grown, (grower.columns.scale, self._matrix), objective, weights.unit)
        return replace(tree, level_orders=reordering.tables(tree.feature)) if reordering else tree

    def _workplace(self, whole_weights: bool) -> tuple[Any, Reordering | None]:
        known: dict[bool, tuple[Any, Reordering | None]] = vars(self._threads).setdefault("known", {})
        if whole_weights not in known:
            reordering = None
            if self._placed and (self.recipe.in_ensemble or self.recipe.random_splits):
                reordering = new_reordering(self._columns, self._placed, self._level_counts, self._objective)
            known[whole_weights] = self._new_grower(whole_weights, reordering), reordering
        return known[whole_weights]

    def _new_grower(self, whole_weights: bool, reordering: Reordering | None) -> Grower:
        objective, n_rows, limits = self._objective, self.n_rows, self.recipe.limits
        weights = Weights(np.empty(n_rows + FLOATS), 0.0 if whole_weights else GRID / objective.n_outputs)
        n_nodes = 2 * min(n_rows, limits.max_leaves or n_rows, 2 ** min(limits.max_depth, 62))
        sorter = new_sorter(n_rows)
        room = Room(
            # The search is over when the rows are divided, so its room is free by then.
            spare=new_sample(n_rows)._replace(
                word=weights.by_position.view(np.int64), weight=sorter.spare.view(np.float64)
            ),
            sorter=sorter,
            draw=Draw(self._all_features.copy(), np.empty(self.n_features + INTS, np.int32)),
            frontier=new_frontier(n_nodes, best_first=limits.max_leaves > 0),
            notes=np.zeros(2),
            progress=np.zeros(4, np.int64),
        )
        search = self._new_search()
        if self._level_counts and not reordering:
            n_judged = n_rows * self.recipe.doubts_levels
            search = new_level_search(search, self._level_counts, self.n_features, objective, n_judged)
        return Grower(
            objective.new_criterion(weights),
            reordering.copy if reordering else self._columns.for_thread(),
            search,
            limits._replace(min_decrease=objective.own_impurity(limits.min_decrease)),
            room,
            new_sample(n_rows),
            new_nodes(objective, n_rows, n_nodes, is_monotonic=len(limits.direction) > 0),
        )

    def _new_search(self) -> Any:
        objective, limits, tuning = self._objective, self.recipe.limits, self.recipe.tuning
        if isinstance(self._columns, SparseColumns):
            return SparseRandomSearch() if self.recipe.random_splits else SparseSearch()
        if self.recipe.random_splits:
            is_direct = self._columns.table.slot != EXACT
            is_direct[list(self._level_counts)] = False
            return new_dense_random_search(self._matrix, self.n_rows, is_direct, objective.has_scalar_side)
        capacity = 0 if limits.max_leaves else min(self.n_rows, _PRESORTED_ENTRIES // self.n_features)
        if not (objective.has_histograms and tuning.uses_histograms):
            return SortedSearch(new_presorted(self.n_features, capacity))
        histograms = new_histograms(objective.n_slots, tuning.ranked_up_to)
        if objective.has_few_planes:
            return HistogramSearch(histograms)
        in_order = SortedSearch(new_presorted(self.n_features, min(capacity, tuning.presort_up_to)))
        return MixedSearch(histograms, tuning.rows_per_plane, in_order)
