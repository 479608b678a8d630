"""The one tree type that every learner produces."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Array, Bools, Floats, Ints, Longs, for_kernel
from hornbeam.jit import kernel, short_loop_kernel
from hornbeam.model.leaves import ClassShares, Leaves, SparseLines
from hornbeam.model.pooling import Children
from hornbeam.model.steps import Steps

LEAF = -1  # as a node's feature
EVERY_BRANCH = -1  # as the branch for missing values: all of them, each by its share of the training weight


class LevelSplits(NamedTuple):
    """The levels that each node lists, in ascending order, and the branch of each, in CSR layout.

    A node that lists any level has as many branches as the highest one listed needs. A level that it does
    not list goes where missing values go.
    """

    start: Ints  # (nodes + 1)
    level: Ints  # as a position among its column's levels
    branch: Ints  # for each listed level


@dataclass(frozen=True, eq=False)
class Tree:
    """A fitted tree, as arrays with one item per node.

    The root is node 0. A node's children are neighbours, and come after it: branch b leads to ``child + b``.
    A node tests its feature in one of three ways:

    - If it lists levels in `level_splits`, by that list. Its threshold is NaN.
    - If its feature has a table in `level_orders`, it takes branch 0 where ``table[level] <= threshold``, else
      branch 1. A level whose table entry is negative counts as missing.
    - Otherwise it takes branch 0 where ``x <= threshold``, else branch 1. A threshold of infinity separates
      present from missing values.

    `level_branches` gives the first two in one form.
    """

    feature: Ints  # LEAF at a leaf
    threshold: Floats  # NaN at a leaf
    child: Ints  # 0 at a leaf
    missing: Ints  # the branch for a missing value, or EVERY_BRANCH; 0 at a leaf
    n_rows: Ints  # distinct training rows
    weight: Floats  # of those rows
    impurity: Floats  # of those rows, by the learner's criterion
    values: Leaves  # what the nodes predict
    level_splits: LevelSplits | None = None
    level_orders: dict[int, Ints] = field(default_factory=dict)
    # The splits between two training values that float32 merges. The learners with two-way splits list them.
    fine_splits: tuple[int, ...] = ()
    # Each leaf's training rows by class, without their weights. Only weighted classifiers of one output have them.
    class_counts: ClassShares | None = None
    steps: Steps | None = None  # in a quantile or survival forest

    @property
    def n_nodes(self) -> int:
        return len(self.feature)

    @property
    def is_leaf(self) -> Bools:
        return np.less(self.feature, 0)

    @property
    def n_leaves(self) -> int:
        """The number of leaves that hold training rows."""
        return int(np.count_nonzero(self.is_leaf & (self.n_rows > 0)))

    @property
    def shares_rows(self) -> bool:
        """Whether any split sends a row down every branch."""
        return bool(self.missing.min() == EVERY_BRANCH)

    @cached_property
    def n_branches(self) -> Ints:
        counts = np.multiply(self.feature >= 0, 2, dtype=np.int32)
        if self.level_splits is not None:
            start, _, branch = self.level_splits
            listing = np.flatnonzero(np.diff(start))
            counts[listing] = np.maximum.reduceat(branch, start[listing]) + 1
        return counts

    def children(self, node: int) -> range:
        first = self.child.item(node)
        return range(first, first + self.n_branches.item(node))

    def lineage(self) -> Longs:
        """Return `parents` and `depths` as the two rows of a matrix."""
        lineage = np.empty((2, self.n_nodes), np.int64)
        _trace(for_kernel(self.child, np.int32), self.n_branches, lineage)
        return lineage

    def parents(self) -> Longs:
        """Return each node's parent, and -1 for the root."""
        parents: Longs = self.lineage()[0]
        return parents

    def depths(self) -> Longs:
        """Return each node's distance from the root."""
        depths: Longs = self.lineage()[1]
        return depths

    def branch_shares(self) -> Floats:
        """Return each node's share of the weight of its parent's children."""
        parents = self.parents()[1:]
        return np.append(1.0, self.weight[1:] / np.bincount(parents, self.weight[1:])[parents])

    def sum_along_paths(self, amounts: Array) -> Floats:
        """Return, for each node, the sum of `amounts` over the path from the root to it, both included."""
        sums = np.array(amounts, np.float64, order="C")
        _pass_along(self.parents(), sums.reshape(self.n_nodes, -1), False)
        return sums

    def sum_over_subtrees(self, amounts: Array) -> Floats:
        """Return, for each node, the sum of `amounts` over it and all nodes below it."""
        sums = np.array(amounts, np.float64, order="C")
        _pass_along(self.parents(), sums.reshape(self.n_nodes, -1), True)
        return sums

    @property
    def child_table(self) -> Children:
        return Children(for_kernel(self.child, np.int32), self.n_branches, for_kernel(self.weight, np.float64))

    def node_values(self) -> Floats:
        """Return a dense (nodes, slots) matrix. With many classes it is far larger than the tree."""
        return self.values.dense(self)

    def lines_at(self, nodes: Array) -> SparseLines:
        """Return what any nodes predict, a line for each. A line's slots are in no order."""
        return self.values.lines_at(self, nodes)

    def leaf_lines(self) -> SparseLines:
        """Return a line for every node, as kernels take them. Those of inner nodes are empty."""
        return self.values.leaf_lines(self)

    def level_branches(self, node: int, n_levels: int) -> Ints:
        """Return the branch that each level takes at a split on a category. It may be EVERY_BRANCH."""
        return self.branches_of(node, np.arange(n_levels))

    def branches_of(self, node: int, levels: Array) -> Ints:
        """As `level_branches`, for some of the levels only. It is `routing.branch_for` on a whole array."""
        missing, order = np.int32(self.missing[node]), self.level_orders.get(int(self.feature[node]))
        if self.level_splits is not None and np.isnan(self.threshold[node]):
            own = slice(*self.level_splits.start[node : node + 2])
            listed, branch = self.level_splits.level[own], self.level_splits.branch[own]
            places = listed[:-1].searchsorted(levels)
            return np.where(listed[places] == levels, branch[places], missing)
        if order is None:
            return np.full(len(levels), missing)
        return np.where(order[levels] < 0, missing, order[levels] > self.threshold[node])

    def costs(self) -> Floats:
        """Return each node's impurity times its share of the root's weight."""
        costs: Floats = self.weight / self.weight[0] * self.impurity
        return costs

    def cost_drops(self) -> Floats:
        """Return by how much each node costs more than its children; zero for leaves."""
        drops = for_kernel(self.costs(), np.float64)
        _subtract_children(for_kernel(self.child, np.int32), self.n_branches, drops)
        return drops

    def impurity_decreases(self, n_features: int) -> Floats:
        """Return how much the splits on each feature lower the tree's mean impurity."""
        return np.asarray(np.bincount(np.maximum(self.feature, 0), self.cost_drops(), n_features), np.float64)

    def pruned(self, cut: Bools) -> "Tree":
        """Return the tree in which the nodes marked in `cut` are leaves. It has no `class_counts`."""
        cut = cut & ~self.is_leaf
        kept = self.sum_along_paths(cut) == cut
        new_id = (np.cumsum(kept) - 1).astype(np.int32)
        leaf = (cut | self.is_leaf)[kept]
        return replace(
            self,
            feature=np.where(leaf, LEAF, self.feature[kept]),
            threshold=np.where(leaf, np.nan, self.threshold[kept]),
            child=np.where(leaf, 0, new_id[self.child[kept]]),
            missing=np.where(leaf, 0, self.missing[kept]),
            n_rows=self.n_rows[kept],
            weight=self.weight[kept],
            impurity=self.impurity[kept],
            values=self.values.pruned(self, cut, kept),
            level_splits=self._kept_levels(cut, kept),
            fine_splits=tuple(int(new_id[node]) for node in self.fine_splits if kept[node] and not cut[node]),
            class_counts=None,
            steps=self.steps and self.steps.merged(new_id[self._heirs(cut, kept)], len(leaf)),
        )

    def _heirs(self, cut: Bools, kept: Bools) -> Longs:
        """Return, for each node, itself if it is kept, and else the node above it that becomes a leaf."""
        nodes = np.arange(self.n_nodes)
        return np.where(kept, nodes, self.sum_along_paths((cut & kept) * nodes)).astype(np.int64)

    def _kept_levels(self, cut: Bools, kept: Bools) -> LevelSplits | None:
        if self.level_splits is None:
            return None
        start, level, branch = self.level_splits
        splitting, counts = kept & ~cut, np.diff(start)
        listed = np.repeat(splitting, counts)
        new_start = np.cumsum(np.append(0, (counts * splitting)[kept]), dtype=np.int32)
        return LevelSplits(new_start, level[listed], branch[listed]) if listed.any() else None


@short_loop_kernel
def _trace(child: Ints, n_branches: Ints, lineage: Longs) -> None:
    parent, depth = lineage[0], lineage[1]
    parent[0], depth[0] = -1, 0
    for node in range(len(child)):
        for below in range(child[node], child[node] + n_branches[node]):
            parent[below], depth[below] = node, depth[node] + 1


@short_loop_kernel
def _subtract_children(child: Ints, n_branches: Ints, cost: Floats) -> None:
    """Turn each node's cost into its excess over its children's, if it has children and an excess."""
    for node in range(len(child)):
        total = 0.0
        for below in range(child[node], child[node] + n_branches[node]):
            total += cost[below]
        cost[node] = 0.0 if n_branches[node] == 0 or cost[node] < total else cost[node] - total


@kernel
def _pass_along(parent: Longs, sums: Floats, upwards: bool) -> None:
    """Add each node's amounts to its parent's, from the leaves up; or to its children's, from the root down."""
    for step in range(1, len(parent)):
        node = len(parent) - step if upwards else step
        source, target = (node, parent[node]) if upwards else (parent[node], node)
        for k in range(sums.shape[1]):
            sums[target, k] += sums[source, k]
