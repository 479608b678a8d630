"""Trees of two-way threshold tests, packed for the fast walk.

Their blocks have two kinds of extra column: one per category that trees order for themselves, holding the row's
place in the current tree's order; and a last one that holds NaN. With many such categories, filling their columns
for each tree would take longer than the walk. Then the nodes look up places themselves.
"""

from collections.abc import Sequence
from itertools import accumulate
from operator import or_
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hornbeam.arrays import Bytes, Floats, Ints, Longs
from hornbeam.model.rows import BlockLayout
from hornbeam.model.tree import Tree

_MISSING = np.array([-1], np.int32)


class PackedOrders(NamedTuple):
    """Every tree's `level_orders`, joined. Each table starts with NaN, the place of a missing level."""

    feature: Longs  # those that have a column of places
    start: Longs  # (trees, features): where each table starts in `place`
    place: NDArray[np.float32]  # of each level in its order; NaN if it counts as missing


class PackedNodes(NamedTuple):
    """Sixteen bytes per node, seen through two arrays: threshold, block column, first child.

    A leaf tests the last column, whose NaN takes the second branch, and is its own second child. So a row that has
    arrived stays where it is.

    A node that looks up places has the complement of its column. In place of the threshold it has the start of its
    table, at ``link[4 * node]``, and then the last place that takes the first branch.
    """

    threshold: Floats  # at 2 * node; at a leaf, its inline value, which saves a cache miss
    link: Ints  # the column at 4 * node + 2, and the child at 4 * node + 3
    missing_left: Bytes  # whether a missing value takes the first branch
    orders: PackedOrders


def pack_nodes(trees: Sequence[Tree], roots: Longs, layout: BlockLayout, placed: list[int]) -> PackedNodes:
    """`placed` lists the features that get a column of places: all that any tree orders, or none."""
    place, tables = _pack_orders(trees, placed)
    starts = np.array([[own[feature] for feature in placed] for own in tables], np.int64)
    last_column = (layout.width - 1) * layout.height
    threshold = np.empty((roots[-1] + trees[-1].n_nodes, 2))
    link = threshold.view(np.int32)
    for tree, own, root in zip(trees, tables, roots, strict=True):
        leaf, nodes = tree.is_leaf, slice(root, root + tree.n_nodes)
        threshold[nodes, 0] = np.where(leaf, tree.values.inline_values(), tree.threshold)
        link[nodes, 2] = np.where(leaf, last_column, layout.column_of[tree.feature])
        link[nodes, 3] = np.where(leaf, np.arange(-1, tree.n_nodes - 1), tree.child) + root
        if tree.level_orders:
            _link_orders(tree, own, link[nodes], layout, placed)
    missing_left = np.concatenate([(tree.missing == 0) & ~tree.is_leaf for tree in trees]).view(np.uint8)
    orders = PackedOrders(np.array(placed, np.int64), starts, place)
    return PackedNodes(threshold.ravel(), link.ravel(), missing_left, orders)


def _link_orders(tree: Tree, tables: dict[int, int], link: Ints, layout: BlockLayout, placed: list[int]) -> None:
    """Lead the nodes that split by an order to their columns of places, or else to their tables."""
    features = np.array(sorted(tree.level_orders))
    nodes = np.flatnonzero(np.isin(tree.feature, features))
    if placed:
        link[nodes, 2] = (layout.width - 2 - np.searchsorted(placed, tree.feature[nodes])) * layout.height
        return
    link[nodes, 0] = np.array([tables[f] for f in features])[np.searchsorted(features, tree.feature[nodes])]
    link[nodes, 1] = np.floor(tree.threshold[nodes].clip(-1, np.iinfo(np.int32).max))
    link[nodes, 2] = ~link[nodes, 2]


def _pack_orders(trees: Sequence[Tree], placed: list[int]) -> tuple[NDArray[np.float32], list[dict[int, int]]]:
    """Return the tables end to end, and where each tree's start.

    A tree that lacks a `placed` table has that of the tree before it, so that its column need not be filled again.
    """
    parts, end, starts, start_of = [_MISSING], 1, [], dict[int, int]()
    for tree in trees:
        for order in tree.level_orders.values():
            if id(order) not in start_of:  # a booster's trees share theirs
                parts += [_MISSING, order]
                start_of[id(order)], end = end, end + 1 + len(order)
        starts.append({feature: start_of[id(order)] for feature, order in tree.level_orders.items()})
    place = np.concatenate(parts, dtype=np.float32)
    place[place < 0] = np.nan
    first = {feature: start for own in reversed(starts) for feature, start in own.items()}
    return place, list(accumulate([first, *starts], or_))[1:] if placed else starts
