"""The one tree type that every learner produces."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from hornbeam.arrays import Array, Bools, Floats, Ints, Longs
from hornbeam.jit import borrow, kernel, short_loop_kernel
from hornbeam.model.pooling import Pool, pool_densely, pool_sparsely

LEAF = -1  # as a node's feature
EVERY_BRANCH = -1  # as the branch for missing values: all of them, each by its share of the training weight


class ClassShares(NamedTuple):
    """The non-zero class shares of each leaf, in CSR layout. Inner nodes have no entries.

    A slot is a class's position. With several outputs, their classes lie one after another.
    """

    start: Ints  # (nodes + 1)
    slot: Ints
    share: Floats
    n_slots: int

    @classmethod
    def from_matrix(cls, shares: Floats | sparse.csr_array) -> "ClassShares":
        """Compress a (nodes, slots) matrix whose rows for inner nodes are zero."""
        rows = sparse.csr_array(shares, dtype=np.float64)
        return cls(rows.indptr.astype(np.int32), rows.indices.astype(np.int32), rows.data, rows.shape[1])

    def matrix(self) -> sparse.csr_array:
        return sparse.csr_array((self.share, self.slot, self.start), (len(self.start) - 1, self.n_slots))


class LevelSplits(NamedTuple):
    """The levels that each node lists, in ascending order, and the branch of each, in CSR layout.

    A node that lists any level has as many branches as the highest one listed needs. A level that it does
    not list goes where missing values go.
    """

    start: Ints  # (nodes + 1)
    level: Ints
    branch: Ints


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
    weight: Floats
    impurity: Floats
    values: Floats | ClassShares  # in regression a (nodes, outputs) matrix
    level_splits: LevelSplits | None = None
    level_orders: dict[int, Ints] = field(default_factory=dict)
    # The splits between two training values that float32 merges. The learners with two-way splits list them.
    fine_splits: tuple[int, ...] = ()
    # Each leaf's training rows by class, without their weights. Only weighted classifiers of one output have them.
    class_counts: ClassShares | None = None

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
        _trace(_plain(self.child, np.int32), self.n_branches, lineage)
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

    def node_values(self) -> Floats:
        """Return a dense (nodes, outputs or slots) matrix. Inner nodes get their leaves' mean class shares.

        With many classes it is far larger than the tree. `shares_at` is not.
        """
        if not isinstance(self.values, ClassShares):
            return self.values
        start, slot, share, n_slots = self.values
        listed = (_plain(start, np.int32), _plain(slot, np.int32), _plain(share, np.float64))
        shares = np.zeros((self.n_nodes, n_slots))
        pool_densely(self.parents(), self.n_branches, _plain(self.weight, np.float64), listed, shares)
        return shares

    def shares_at(self, nodes: Array) -> ClassShares:
        """Return a classifier's class shares at any nodes, a line for each. A line's slots are in no order."""
        assert isinstance(self.values, ClassShares)
        start, slot, share, n_slots = self.values
        is_inner = self.feature[nodes] >= 0
        if not is_inner.any():
            bounds, places = _spans(start[nodes], start[nodes + 1] - start[nodes])
            return ClassShares(bounds, slot[places], share[places], n_slots)
        pool = self._pooled(self.values, np.flatnonzero(np.bincount(nodes[is_inner])))
        bounds, places = _spans(pool.first[nodes], pool.size[nodes])
        totals = np.where(is_inner & (self.weight[nodes] > 0), self.weight[nodes], 1.0).repeat(pool.size[nodes])
        return ClassShares(bounds, pool.slot[places], pool.amount[places] / totals, n_slots)

    def _pooled(self, leaves: ClassShares, inner: Longs) -> Pool:
        first, size = leaves.start[:-1].astype(np.int64), np.diff(leaves.start).astype(np.int64)
        used = len(leaves.slot)
        room = used + int(self.sum_over_subtrees(size)[inner].clip(max=leaves.n_slots).sum())
        slot, amount = np.empty(room, np.int32), np.empty(room)
        slot[:used], amount[:used] = leaves.slot, leaves.share
        pool = Pool(first, size, slot, amount, np.full(leaves.n_slots, -1), np.empty(self.n_nodes, np.int64))
        links = _plain(self.child, np.int32), self.n_branches, _plain(self.weight, np.float64)
        pool_sparsely(links, inner, pool, used)
        return pool

    def level_branches(self, node: int, n_levels: int) -> Ints:
        """Return the branch that each level takes at a split on a category. It may be EVERY_BRANCH."""
        return self.branches_of(node, np.arange(n_levels))

    def branches_of(self, node: int, levels: Array) -> Ints:
        """As `level_branches`, for some of the levels only."""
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
        drops = _plain(self.costs(), np.float64)
        _subtract_children(_plain(self.child, np.int32), self.n_branches, drops)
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
        values = self.values
        return replace(
            self,
            feature=np.where(leaf, LEAF, self.feature[kept]),
            threshold=np.where(leaf, np.nan, self.threshold[kept]),
            child=np.where(leaf, 0, new_id[self.child[kept]]),
            missing=np.where(leaf, 0, self.missing[kept]),
            n_rows=self.n_rows[kept],
            weight=self.weight[kept],
            impurity=self.impurity[kept],
            values=self._merged_shares(values, cut, kept) if isinstance(values, ClassShares) else values[kept],
            level_splits=self._kept_levels(cut, kept),
            fine_splits=tuple(int(new_id[node]) for node in self.fine_splits if kept[node] and not cut[node]),
            class_counts=None,
        )

    def _merged_shares(self, shares: ClassShares, cut: Bools, kept: Bools) -> ClassShares:
        nodes = np.arange(self.n_nodes)
        heirs = np.where(kept, nodes, self.sum_along_paths((cut & kept) * nodes)).astype(np.int64)
        parts = np.divide(self.weight, self.weight[heirs], out=kept.astype(np.float64), where=~kept)
        merging = sparse.csr_array((parts, (heirs, nodes)), (self.n_nodes, self.n_nodes))
        return ClassShares.from_matrix((merging[kept] @ shares.matrix()).sorted_indices())

    def _kept_levels(self, cut: Bools, kept: Bools) -> LevelSplits | None:
        if self.level_splits is None:
            return None
        start, level, branch = self.level_splits
        splitting, counts = kept & ~cut, np.diff(start)
        listed = np.repeat(splitting, counts)
        new_start = np.cumsum(np.append(0, (counts * splitting)[kept]), dtype=np.int32)
        return LevelSplits(new_start, level[listed], branch[listed]) if listed.any() else None


def _spans(starts: Array, sizes: Array) -> tuple[Ints, Array]:
    """Lay spans of an array end to end. Return where each then starts, and the positions to take."""
    bounds = np.zeros(len(sizes) + 1, np.int32)
    sizes.cumsum(out=bounds[1:])
    return bounds, (starts - bounds[:-1]).repeat(sizes) + np.arange(bounds[-1])


def _plain(values: Array, dtype: type) -> Array:
    """Return an array of the one type that the kernels compile for, whoever built the tree."""
    return values.astype(dtype, order="C", copy=not values.flags.writeable)


@short_loop_kernel
def _trace(first_children: Ints, counts: Ints, lineage: Longs) -> None:
    child, n_branches, out = borrow((first_children, counts, lineage))
    parent, depth = out[0], out[1]
    parent[0], depth[0] = -1, 0
    for node in range(len(child)):
        for below in range(child[node], child[node] + n_branches[node]):
            parent[below], depth[below] = node, depth[node] + 1


@short_loop_kernel
def _subtract_children(first_children: Ints, counts: Ints, amounts: Floats) -> None:
    """Turn each node's cost into its excess over its children's, if it has children and an excess."""
    child, n_branches, cost = borrow((first_children, counts, amounts))
    for node in range(len(child)):
        total = 0.0
        for below in range(child[node], child[node] + n_branches[node]):
            total += cost[below]
        cost[node] = 0.0 if n_branches[node] == 0 or cost[node] < total else cost[node] - total


@kernel
def _pass_along(parents: Longs, amounts: Floats, upwards: bool) -> None:
    """Add each node's amounts to its parent's, from the leaves up; or to its children's, from the root down."""
    parent, sums = borrow((parents, amounts))
    for step in range(1, len(parent)):
        node = len(parent) - step if upwards else step
        source, target = (node, parent[node]) if upwards else (parent[node], node)
        for k in range(sums.shape[1]):
            sums[target, k] += sums[source, k]
