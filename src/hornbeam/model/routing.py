"""Which branch a row takes at a split. Whatever follows rows down a tree of any kind asks `branch_for`."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Floats, Ints, Longs
from hornbeam.jit import helper
from hornbeam.model.lookup import position_of
from hornbeam.model.tree import EVERY_BRANCH, LevelSplits, Tree

_EMPTY = np.empty(0, np.int32)


class JoinedOrders:
    """The `level_orders` of some trees, end to end. A table that several trees share is there once."""

    def __init__(self, trees: Sequence[Tree]) -> None:
        self._tables = distinct_orders(trees)
        ends = accumulate(map(len, self._tables.values()), initial=0)
        self._start = dict(zip(self._tables, ends, strict=False))
        self.places: Ints = np.concatenate([_EMPTY, *self._tables.values()], dtype=np.int32)

    def starts(self, tree: Tree) -> Longs:
        """Return the `order_start` of one of the trees."""
        if not self._tables:
            return np.empty(0, np.int64)
        by_feature = np.full(max([int(tree.feature.max()), *tree.level_orders]) + 2, -1)  # leaves read the last
        by_feature[list(tree.level_orders)] = [self._start[id(order)] for order in tree.level_orders.values()]
        return by_feature[tree.feature]


def distinct_orders(trees: Sequence[Tree]) -> dict[int, Ints]:
    """Return the tables in the trees' `level_orders` by their `id`. A booster's trees may share one."""
    return {id(order): order for tree in trees for order in tree.level_orders.values()}


class FlatTree(NamedTuple):
    """The splits of a `Tree` as kernels take them; or of several, with their nodes numbered end to end."""

    feature: Ints
    threshold: Floats
    child: Ints
    missing: Ints
    n_branches: Ints
    share: Floats  # of the parent's weight
    level_splits: LevelSplits  # empty if no node lists levels
    order_start: Longs  # per node, where its feature's order starts in `places`, or -1; empty without orders
    places: Ints  # of the `JoinedOrders`

    @classmethod
    def of(cls, *trees: Tree, orders: JoinedOrders | None = None) -> "FlatTree":
        """Trees that are flattened one by one can share the `orders` of them all."""
        roots, orders = roots_of(trees), orders or JoinedOrders(trees)
        return cls(
            np.concatenate([tree.feature for tree in trees], dtype=np.int32),
            np.concatenate([tree.threshold for tree in trees], dtype=np.float64),
            np.concatenate([tree.child + root for tree, root in zip(trees, roots, strict=True)], dtype=np.int32),
            np.concatenate([tree.missing for tree in trees], dtype=np.int32),
            np.concatenate([tree.n_branches for tree in trees]),
            np.concatenate([tree.branch_shares() for tree in trees]),
            _joined_lists(trees),
            np.concatenate([orders.starts(tree) for tree in trees]),
            orders.places,
        )


def roots_of(trees: Sequence[Tree]) -> Longs:
    """Return the number of each tree's root, where nodes are numbered end to end."""
    return np.cumsum([0, *(tree.n_nodes for tree in trees[:-1])])


def _joined_lists(trees: Sequence[Tree]) -> LevelSplits:
    if not (lists := [tree.level_splits for tree in trees if tree.level_splits]):
        return LevelSplits(_EMPTY, _EMPTY, _EMPTY)
    sizes = (np.diff(t.level_splits.start) if t.level_splits else np.zeros(t.n_nodes, np.int32) for t in trees)
    return LevelSplits(
        np.concatenate([[0], *sizes]).cumsum(dtype=np.int32),
        np.concatenate([own.level for own in lists], dtype=np.int32),
        np.concatenate([own.branch for own in lists], dtype=np.int32),
    )


@helper
def branch_for(tree: FlatTree, node: int, value: float) -> int:
    """Return the branch that a value takes at a split. It may be EVERY_BRANCH."""
    threshold, lists = tree.threshold[node], tree.level_splits
    if math.isnan(value):
        return int(tree.missing[node])
    if math.isnan(threshold):
        at = position_of(lists.level, lists.start[node], lists.start[node + 1], int(value))
        return int(tree.missing[node] if at < 0 else lists.branch[at])
    if len(tree.order_start) and tree.order_start[node] >= 0:
        place = tree.places[tree.order_start[node] + int(value)]
        return int(tree.missing[node]) if place < 0 else int(place > threshold)
    return int(value > threshold)


def nodes_passed(tree: Tree, row: Floats) -> dict[int, float]:
    """Return the nodes that a row passes, each before its children, with the share of the row that gets there."""
    flat, passed, stack = FlatTree.of(tree), {}, [(0, 1.0)]
    while stack:
        node, share = stack.pop()
        passed[node] = share
        if tree.feature[node] < 0:
            continue
        if (branch := branch_for(flat, node, row[tree.feature[node]])) != EVERY_BRANCH:
            stack.append((tree.children(node)[branch], share))
        else:
            stack += [(c, share * flat.share[c]) for c in reversed(tree.children(node)) if flat.share[c] > 0]
    return passed
