"""Trees packed for prediction.

Rows are walked in a block with two kinds of extra column: one per category that trees order for themselves,
holding the row's place in the current tree's order; and a last one that holds NaN.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hornbeam.arrays import Floats, Ints, Longs
from hornbeam.model.rows import Selection, select
from hornbeam.model.sinks import leaf_notes
from hornbeam.model.tree import Tree


class Orders(NamedTuple):
    """Every tree's `level_orders`, joined. A missing level has the place NaN."""

    feature: Longs
    start: Longs  # (trees, features)
    place: NDArray[np.float32]


class Nodes(NamedTuple):
    """Sixteen bytes per node, seen through two arrays: threshold, block column, first child.

    A leaf tests the last column, whose NaN takes the second branch, and is its own second child. So a row that has
    arrived stays where it is.
    """

    threshold: Floats  # at 2 * node; at a leaf, its note
    link: Ints  # the column at 4 * node + 2, and the child at 4 * node + 3
    root: Longs
    orders: Orders
    selection: Selection


def pack_nodes(trees: Sequence[Tree], n_features: int, tiled_up_to: int) -> Nodes:
    """Number the nodes through all the trees. Blocks of up to `tiled_up_to` columns are to have tiles."""
    orders = _pack_orders(trees)
    is_used = np.zeros(n_features + 1, bool)  # leaves mark the last
    for tree in trees:
        is_used[tree.feature] = True
    is_used[orders.feature] = True
    selection = select(is_used[:-1], len(orders.feature), tiled_up_to)
    last_column = (selection.width - 1) * selection.height
    ends = np.cumsum([0, *(tree.n_nodes for tree in trees)])
    threshold = np.empty((ends[-1], 2))
    link = threshold.view(np.int32)
    for tree, start, stop in zip(trees, ends, ends[1:], strict=False):
        leaf, column = tree.is_leaf, selection.column_of[tree.feature]
        for k, feature in enumerate(orders.feature):
            if feature in tree.level_orders:
                column[(tree.feature == feature) & ~np.isnan(tree.threshold)] = (
                    last_column - (1 + k) * selection.height
                )
        threshold[start:stop, 0] = np.where(leaf, leaf_notes(tree), tree.threshold)
        link[start:stop, 2] = np.where(leaf, last_column, column)
        link[start:stop, 3] = np.where(leaf, np.arange(-1, tree.n_nodes - 1), tree.child) + start
    return Nodes(threshold.ravel(), link.ravel(), ends[:-1].copy(), orders, selection)


def _pack_orders(trees: Sequence[Tree]) -> Orders:
    """Each table starts with the place of a missing value. A tree without a table borrows another's."""
    any_table = {feature: table for tree in trees for feature, table in tree.level_orders.items()}
    features = sorted(any_table)
    tables = [np.append(-1, tree.level_orders.get(f, any_table[f])) for tree in trees for f in features]
    start = np.cumsum([0, *map(len, tables)])[:-1].reshape(len(trees), len(features))
    place = np.concatenate([np.empty(0), *tables], dtype=np.float32)
    place[place < 0] = np.nan
    return Orders(np.array(features, np.int64), start.copy(), place)
