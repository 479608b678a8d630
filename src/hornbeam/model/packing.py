"""Trees packed for prediction.

Rows are walked in a block with two kinds of extra column: one per category that trees order for themselves,
holding the row's place in the current tree's order; and a last one that holds NaN. With many such categories,
filling their columns for each tree would take longer than the walk. Then the nodes look up places themselves.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hornbeam.arrays import Floats, Ints, Longs
from hornbeam.model.rows import Selection, select
from hornbeam.model.tree import Tree

_MISSING = np.array([-1], np.int32)


class Orders(NamedTuple):
    """Every tree's `level_orders`, joined. Each table starts with NaN, the place of a missing level."""

    feature: Longs  # those that have a column of places
    start: Longs  # (trees, features)
    place: NDArray[np.float32]


class Nodes(NamedTuple):
    """Sixteen bytes per node, seen through two arrays: threshold, block column, first child.

    A leaf tests the last column, whose NaN takes the second branch, and is its own second child. So a row that has
    arrived stays where it is.

    A node that looks up places has the complement of its column. In place of the threshold it has the start of its
    table, at ``link[4 * node]``, and then the last place that takes the first branch.
    """

    threshold: Floats  # at 2 * node; at a leaf, its inline value
    link: Ints  # the column at 4 * node + 2, and the child at 4 * node + 3
    root: Longs
    orders: Orders
    selection: Selection


def ordered_features(trees: Sequence[Tree]) -> list[int]:
    return sorted({feature for tree in trees for feature in tree.level_orders})


def pack_nodes(trees: Sequence[Tree], n_features: int, tiled_up_to: int, placed: list[int]) -> Nodes:
    """Number the nodes through all the trees. Blocks of up to `tiled_up_to` columns are to have tiles.

    `placed` lists the features that get a column of places: all the `ordered_features`, or none.
    """
    place, tables = _pack_orders(trees, placed)
    starts = np.array([[own[feature] for feature in placed] for own in tables], np.int64)
    is_used = np.zeros(n_features + 1, bool)  # leaves mark the last
    for tree in trees:
        is_used[tree.feature] = True
    is_used[placed] = True
    selection = select(is_used[:-1], len(placed), tiled_up_to)
    last_column = (selection.width - 1) * selection.height
    ends = np.cumsum([0, *(tree.n_nodes for tree in trees)])
    threshold = np.empty((ends[-1], 2))
    link = threshold.view(np.int32)
    for tree, own, start, stop in zip(trees, tables, ends, ends[1:], strict=False):
        leaf = tree.is_leaf
        threshold[start:stop, 0] = np.where(leaf, tree.values.inline_values(), tree.threshold)
        link[start:stop, 2] = np.where(leaf, last_column, selection.column_of[tree.feature])
        link[start:stop, 3] = np.where(leaf, np.arange(-1, tree.n_nodes - 1), tree.child) + start
        if tree.level_orders:
            _link_orders(tree, own, link[start:stop], selection, placed)
    orders = Orders(np.array(placed, np.int64), starts, place)
    return Nodes(threshold.ravel(), link.ravel(), ends[:-1].copy(), orders, selection)


def _link_orders(tree: Tree, tables: dict[int, int], link: Ints, selection: Selection, placed: list[int]) -> None:
    """Lead the nodes that split by an order to their columns of places, or else to their tables."""
    features = np.array(sorted(tree.level_orders))
    nodes = np.flatnonzero(np.isin(tree.feature, features) & ~np.isnan(tree.threshold))
    if placed:
        link[nodes, 2] = (selection.width - 2 - np.searchsorted(placed, tree.feature[nodes])) * selection.height
        return
    link[nodes, 0] = np.array([tables[f] for f in features])[np.searchsorted(features, tree.feature[nodes])]
    link[nodes, 1] = np.floor(tree.threshold[nodes].clip(-1, np.iinfo(np.int32).max))
    link[nodes, 2] = ~link[nodes, 2]


def _pack_orders(trees: Sequence[Tree], placed: list[int]) -> tuple[NDArray[np.float32], list[dict[int, int]]]:
    """Return the tables end to end, and where each tree's start. One that lacks a `placed` table borrows it."""
    parts, end, starts = [_MISSING], 1, []
    for tree in trees:
        own = {}
        for feature, order in tree.level_orders.items():
            parts += [_MISSING, order]
            own[feature], end = end, end + 1 + len(order)
        starts.append(own)
    place = np.concatenate(parts, dtype=np.float32)
    place[place < 0] = np.nan
    spare = {feature: start for own in starts for feature, start in own.items()} if placed else {}
    return place, [spare | own for own in starts]
