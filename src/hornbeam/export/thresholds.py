"""A two-way tree as thresholds alone, for targets that walk arrays of nodes and know nothing of levels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hornbeam.arrays import Floats, Longs
from hornbeam.data.schema import Schema
from hornbeam.model.tree import Tree


class Thresholds(NamedTuple):
    """Each node tests ``column <= threshold``. The columns are the plain features, then those of `tables`."""

    column: Longs
    threshold: Floats
    # For a feature, a matrix with a line for a missing value and then one for each level. NaN is missing.
    tables: dict[int, NDArray[np.float32]]


def has_levels(schema: Schema, feature: int) -> bool:
    return schema.type_of(feature).kind in ("category", "ordered")


def is_two_way(tree: Tree) -> bool:
    return bool(np.all(tree.n_branches[~tree.is_leaf] == 2))


def as_thresholds(tree: Tree, schema: Schema, plain: list[int]) -> Thresholds:
    """`plain` lists, in order, features without levels. It must have all those that the tree tests."""
    column, width, tables = np.searchsorted(plain, tree.feature), len(plain), {}
    for feature in np.setdiff1d(tree.feature[~tree.is_leaf], plain).tolist():
        nodes = np.flatnonzero(tree.feature == feature)
        places = tree.level_orders.get(feature, np.arange(len(schema.type_of(feature).levels)))
        lists = np.isnan(tree.threshold[nodes])
        ways = [places] * (not lists.all()) + [tree.level_branches(node, len(places)) for node in nodes[lists]]
        distinct, which = np.unique(np.array(ways, np.float32), axis=0, return_inverse=True)
        distinct = np.pad(distinct, [(0, 0), (1, 0)], constant_values=-1)
        tables[feature] = np.where(distinct < 0, np.float32("nan"), distinct).T
        column[nodes] = width + which[np.where(lists, lists.cumsum() - lists.all(), 0)]
        width += len(distinct)
    return Thresholds(column, np.where(np.isnan(tree.threshold), 0.5, tree.threshold), tables)
