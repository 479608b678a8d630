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

from hornbeam.arrays import Bytes, Floats, Ints, Longs, for_kernel
from hornbeam.jit import helper, short_loop_kernel
from hornbeam.jit.lanes import where
from hornbeam.model.rows import BlockLayout
from hornbeam.model.tree import Tree

_MISSING = np.array([-1], np.int32)
_LAST_PLACE = np.iinfo(np.int32).max


class PackedOrders(NamedTuple):
    """Every tree's `level_orders`, joined. Each table starts with NaN, the place of a missing level."""

    feature: Longs  # those that have a column of places
    start: Longs  # (trees, features): where each table starts in `place`
    place: NDArray[np.float32]  # of each level in its order; NaN if it counts as missing


class PackedNodes(NamedTuple):
    """Sixteen bytes per node, seen through two arrays: threshold, block column, first child.

    A leaf tests the last column, whose NaN takes the second branch, and is its own second child. So a row that has
    arrived stays where it is.

    A node that looks up places has the complement of its column. In place of the threshold, at ``link[2 * node]``,
    it has the start of its table and the last place that takes the first branch.
    """

    threshold: Floats  # at 2 * node; at a leaf, its inline value, which saves a cache miss
    link: Longs  # at 2 * node + 1, the `halves` of the column and the child, so that one load brings both
    missing_left: Bytes  # whether a missing value takes the first branch
    orders: PackedOrders


@helper
def halves(link: int) -> tuple[int, int]:
    """Return the two int32 in an int64, in the order of memory."""
    return (link & 0xFFFFFFFF ^ 1 << 31) - (1 << 31), link >> 32  # the first keeps its sign


def pack_nodes(trees: Sequence[Tree], roots: Longs, layout: BlockLayout, placed: list[int]) -> PackedNodes:
    """`placed` lists the features that get a column of places: all that any tree orders, or none."""
    place, tables = _pack_orders(trees, placed)
    starts = np.array([[own[feature] for feature in placed] for own in tables], np.int64)
    n_nodes = roots[-1] + trees[-1].n_nodes
    threshold, missing_left = np.empty(2 * n_nodes), np.empty(n_nodes, np.uint8)
    link, last_column = threshold.view(np.int32), (layout.width - 1) * layout.height
    columns = np.append(layout.column_of, last_column).astype(np.int32)
    by_order = ~columns  # for a tree that orders the feature
    by_order[placed] = (layout.width - 2 - np.arange(len(placed))) * layout.height
    for tree, own, root in zip(trees, tables, roots.tolist(), strict=True):
        feature, child = for_kernel(tree.feature, np.int32), for_kernel(tree.child, np.int32)
        tests = for_kernel(tree.threshold, np.float64), for_kernel(tree.missing, np.int32)
        inline, own_columns = for_kernel(tree.values.inline_values(), np.float64), columns
        if tree.level_orders:
            ordered, own_columns = np.array(list(tree.level_orders)), columns.copy()
            own_columns[ordered] = by_order[ordered]
        _pack_tree(feature, child, *tests, inline, own_columns, root, threshold, link, missing_left)
        if tree.level_orders and not placed:
            _link_tables(tree, own, link.reshape(-1, 4)[root : root + tree.n_nodes], len(columns))
    orders = PackedOrders(np.array(placed, np.int64), starts, place)
    return PackedNodes(threshold, link.view(np.int64), missing_left, orders)


@short_loop_kernel
def _pack_tree(
    feature: Ints,
    child: Ints,
    threshold: Floats,
    missing: Ints,
    inline: Floats,
    columns: Ints,
    root: int,
    packed: Floats,
    link: Ints,
    missing_left: Bytes,
) -> None:
    """Write one tree's nodes from `root` on. The last of `columns` is the one that leaves test."""
    for own in range(len(feature)):
        node, is_leaf = root + own, feature[own] < 0
        packed[2 * node] = where(is_leaf, inline[own], threshold[own])
        link[4 * node + 2] = columns[where(is_leaf, len(columns) - 1, feature[own])]
        link[4 * node + 3] = root + where(is_leaf, own - 1, child[own])
        missing_left[node] = (missing[own] == 0) & (not is_leaf)


def _link_tables(tree: Tree, tables: dict[int, int], link: Ints, n_features: int) -> None:
    """Lead the nodes that look up places to their tables."""
    starts, nodes = np.empty(n_features, np.int32), (link[:, 2] < 0).nonzero()[0]
    starts[list(tables)] = list(tables.values())
    link[nodes, 0] = starts[tree.feature[nodes]]
    link[nodes, 1] = np.floor(np.minimum(np.maximum(tree.threshold[nodes], -1), _LAST_PLACE))


def _pack_orders(trees: Sequence[Tree], placed: list[int]) -> tuple[NDArray[np.float32], list[dict[int, int]]]:
    """Return the tables end to end, and where each tree's start.

    A tree that lacks a `placed` table has that of the tree before it, so that its column need not be filled again.
    """
    if not any(tree.level_orders for tree in trees):
        return np.full(1, np.nan, np.float32), [{}] * len(trees)
    parts, end, starts, start_of = [_MISSING], 1, [], dict[int, int]()
    for tree in trees:
        starts.append(own := dict[int, int]())
        for feature, order in tree.level_orders.items():
            own[feature] = start = start_of.setdefault(id(order), end)  # a booster's trees share theirs
            if start == end:
                parts += _MISSING, order
                end += 1 + order.size
    place = np.concatenate(parts, dtype=np.float32)
    place[place < 0] = np.nan
    first = {feature: start for own in reversed(starts) for feature, start in own.items()}
    return place, list(accumulate([first, *starts], or_))[1:] if placed else starts
