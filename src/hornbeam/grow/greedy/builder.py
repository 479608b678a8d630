"""The tree builder: what the trees of one fit share, and the workspace of each thread that grows them."""

import threading
from dataclasses import dataclass
from typing import Any

import numpy as np

from hornbeam.arrays import Bools, Bytes, Floats, Longs
from hornbeam.grow.entries import new_sorter
from hornbeam.grow.greedy.columns.dense import EXACT
from hornbeam.grow.greedy.columns.interface import FeatureDraw, feature_bits
from hornbeam.grow.greedy.columns.sparse import SparseColumns
from hornbeam.grow.greedy.criteria.interface import GRID, Criterion, Weights
from hornbeam.grow.greedy.criteria.many_classes import FewClasses, ManyClasses
from hornbeam.grow.greedy.criteria.scalar import Scalar
from hornbeam.grow.greedy.encoding import EncodedTable
from hornbeam.grow.greedy.finalize import finalize, new_nodes
from hornbeam.grow.greedy.frontier import new_frontier
from hornbeam.grow.greedy.grower import START, Grower, GrowerWorkspace, Limits, grow, open_node
from hornbeam.grow.greedy.leaf_rows import LeafRows
from hornbeam.grow.greedy.level_orders import Reordering, new_reordering, reorder
from hornbeam.grow.greedy.objectives import Objective
from hornbeam.grow.greedy.sample import MOST_COUNTED, new_sample
from hornbeam.grow.greedy.sampling import RowWeights, fill_sample
from hornbeam.grow.greedy.search.bins import RANKED_UP_TO, new_bins
from hornbeam.grow.greedy.search.dense import HistogramSearch, MixedSearch, SortedSearch
from hornbeam.grow.greedy.search.histogram import new_histograms
from hornbeam.grow.greedy.search.levels import new_level_search
from hornbeam.grow.greedy.search.presorted import new_presorted
from hornbeam.grow.greedy.search.random import SparseRandomSearch
from hornbeam.grow.greedy.search.random_dense import new_dense_random_search
from hornbeam.grow.greedy.search.sparse import SparseSearch
from hornbeam.grow.greedy.subtrees import grow_alone, grow_together, is_worth_sharing
from hornbeam.jit import for_same_types
from hornbeam.jit.lanes import FLOATS, INTS
from hornbeam.model.tree import Tree

_PRESORTED_ENTRIES = 1 << 22


@dataclass(frozen=True)
class Tuning:
    """Where one exact search method gives way to another. That changes speed, and no cut's merit."""

    uses_histograms: bool = True  # else every node scans sorted rows
    ranked_up_to: int = RANKED_UP_TO  # rows in a node whose bins are ranked
    gathered_from: int = 128  # rows in a node with coarse bins, for its codes to be gathered side by side
    long_table: int = 1 << 17  # rows; with fewer, the codes are in the cache, and are not gathered
    refined_from: int = 1024  # rows in a feature's live bins, for those to be divided before they are sorted
    rows_per_statistic: int = 4  # with many classes, the fewest for histograms
    presort_up_to: int = 512  # rows, where there are histograms too


@dataclass(frozen=True, eq=False)
class Recipe:
    """How to grow a tree. ``limits.min_decrease`` is in the targets' own units."""

    limits: Limits
    random_splits: bool = False  # one random threshold per feature, as in extra trees
    in_ensemble: bool = False  # forests and bagging must set this: it keeps categories from overfitting
    doubts_levels: bool = False  # whether a single tree judges a split on many levels by leaving rows out
    tuning: Tuning = Tuning()
    has_steps: bool = False  # whether leaves keep the distribution of their targets, or their hazard

    def is_random(self, n_features: int) -> bool:
        """Return whether the seed does more than break ties."""
        return self.random_splits or self.limits.max_features < n_features


class TreeBuilder:
    """Grows trees for one objective on an encoded table. Any number of threads may call `grow` at once."""

    def __init__(
        self, encoded: EncodedTable, objective: Objective, weights: Floats | None, recipe: Recipe
    ) -> None:
        if recipe.random_splits != encoded.random_splits:
            raise ValueError("The recipe and the encoded table must agree on random_splits.")
        self.encoded, self.objective, self.recipe = encoded, objective, recipe
        self._weights = RowWeights.of(weights)
        self._all_features = feature_bits(np.ones(encoded.n_features, bool))
        self._threads = threading.local()
        self._grow, self._reorder = for_same_types(grow), for_same_types(reorder)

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
        weights, objective = self._weights, self.objective
        if reweigh is not None:
            weights = weights.times(reweigh)
        are_whole = weights.stay_whole(len(draws) * objective.n_outputs)
        grower, reordering = self._thread_grower(are_whole)
        workspace, allowed = grower.workspace, self._all_features if features is None else feature_bits(features)
        workspace.draw.allowed[:] = allowed
        has_weights = len(weights.values) > 0 or len(draws) >= MOST_COUNTED
        sample = grower.sample._replace(has_weights=has_weights, has_targets=len(objective.lone_target) > 0)
        counts = workspace.sorter.entries[: self.encoded.n_rows + FLOATS]
        counts.fill(0)
        size = fill_sample(sample, draws, weights.values, objective.lone_target, objective.labels, counts)
        grower = grower._replace(sample=sample)
        del draws  # which takes as much memory as the sample
        if reordering:
            self._reorder(reordering, grower.criterion, sample._replace(size=size), workspace.sorter, seed)

        def own_grower() -> Grower:
            own: Grower = self._thread_grower(are_whole)[0]
            own.workspace.draw.allowed[:] = allowed
            columns = own.columns._replace(table=grower.columns.table) if reordering else own.columns  # type: ignore[attr-defined]
            return own._replace(columns=columns, sample=sample, nodes=nodes)

        nodes = grower.nodes
        if is_shared := is_worth_sharing(size, grower.limits, n_threads):
            nodes = new_nodes(objective, size, 2 * size, is_monotonic=len(nodes.bounds) > 0)
        open_node(nodes, 0, 0, size, 0, seed)
        if is_shared:
            grown = grow_together(self._grow, own_grower, nodes, n_threads, stop)
        else:
            grown = grow_alone(self._grow, grower, stop)
        tree = finalize(grown, grower.columns.lookup, self.encoded.matrix, objective, weights.unit)
        if reordering:
            tree.level_orders.update(reordering.tables(tree.feature))
        if self.recipe.has_steps:
            firsts = grown.nodes.tasks[: tree.n_nodes, START].copy()
            tree = objective.with_steps(tree, LeafRows(sample, firsts, tree.n_rows * tree.is_leaf, weights.unit))
        return tree

    def _thread_grower(self, whole_weights: bool) -> tuple[Any, Reordering | None]:
        known: dict[bool, tuple[Any, Reordering | None]] = vars(self._threads).setdefault("known", {})
        if whole_weights not in known:
            reordering = None
            if self.encoded.level_counts and (self.recipe.in_ensemble or self.recipe.random_splits):
                reordering = new_reordering(self.encoded, self.objective)
            known[whole_weights] = self._new_grower(whole_weights, reordering), reordering
        return known[whole_weights]

    def _new_grower(self, whole_weights: bool, reordering: Reordering | None) -> Grower:
        objective, n_rows, limits = self.objective, self.encoded.n_rows, self.recipe.limits
        weights = Weights(np.empty(n_rows + FLOATS), 0.0 if whole_weights else GRID / objective.n_outputs)
        n_nodes = 2 * min(n_rows, limits.max_leaves or n_rows, 2 ** min(limits.max_depth, 62))
        sorter = new_sorter(n_rows)
        workspace = GrowerWorkspace(
            # The search is over when the rows are partitioned, so its arrays are free by then.
            spare=new_sample(n_rows)._replace(
                word=weights.by_position.view(np.int64), weight=sorter.spare.view(np.float64)
            ),
            sorter=sorter,
            draw=FeatureDraw(self._all_features.copy(), np.empty(self.encoded.n_features + INTS, np.int32)),
            frontier=new_frontier(n_nodes, best_first=limits.max_leaves > 0),
            notes=np.zeros(2),
            progress=np.zeros(5, np.int64),
        )
        criterion = objective.new_criterion(weights)
        search = self._new_search(criterion)
        if self.encoded.level_counts and not reordering:
            n_judged = n_rows * self.recipe.doubts_levels
            search = new_level_search(search, self.encoded, criterion, objective.n_slots, n_judged)
        return Grower(
            criterion,
            reordering.copy if reordering else self.encoded.columns.for_thread(),
            search,
            limits._replace(min_decrease=objective.own_impurity(limits.min_decrease)),
            workspace,
            new_sample(n_rows),
            new_nodes(objective, n_rows, n_nodes, is_monotonic=len(limits.direction) > 0),
        )

    def _new_search(self, criterion: Criterion) -> Any:
        encoded, limits, tuning = self.encoded, self.recipe.limits, self.recipe.tuning
        if isinstance(encoded.columns, SparseColumns):
            return SparseRandomSearch() if self.recipe.random_splits else SparseSearch()
        if self.recipe.random_splits:
            is_direct = encoded.columns.table.rank_row != EXACT
            is_direct[list(encoded.level_counts)] = False
            return new_dense_random_search(encoded.matrix, encoded.n_rows, is_direct, criterion)
        capacity = 0 if limits.max_leaves else min(encoded.n_rows, _PRESORTED_ENTRIES // encoded.n_features)
        if not (isinstance(criterion, Scalar | ManyClasses) and tuning.uses_histograms):
            return SortedSearch(new_presorted(encoded.n_features, capacity))
        gathered_from = tuning.gathered_from if encoded.n_rows >= tuning.long_table else encoded.n_rows + 1
        bins = new_bins(self.objective.n_slots, encoded.n_rows, tuning.ranked_up_to, gathered_from)
        histograms = new_histograms(bins, tuning.refined_from)
        if isinstance(criterion, Scalar | FewClasses):
            return HistogramSearch(histograms)
        in_order = SortedSearch(new_presorted(encoded.n_features, min(capacity, tuning.presort_up_to)))
        return MixedSearch(histograms, tuning.rows_per_statistic, in_order)
