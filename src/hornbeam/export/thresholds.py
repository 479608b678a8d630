"""A tree as tests on the columns of one matrix, for targets that walk arrays of nodes."""

from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Bools, Floats, Ints, Longs
from hornbeam.data.schema import Schema
from hornbeam.model.tree import Tree


class Thresholds(NamedTuple):
    """A node tests ``column <= threshold``; or, if that is NaN, it is a leaf or has a list of levels.

    The columns are some plain features, in the model's coding, and then one for each line of the `tables`.
    """

    column: Longs
    threshold: Floats
    tables: list[tuple[int, Ints]]  # a feature, and a (lines, levels) matrix in which a negative number is missing


def lists_levels(tree: Tree) -> Bools:
    """Mark the splits that have a list of levels."""
    return np.logical_and(~tree.is_leaf, np.isnan(tree.threshold))


def splits_by_order(tree: Tree) -> Bools:
    """Mark the splits that compare a level's place in the tree's order."""
    return np.logical_and(np.isin(tree.feature, list(tree.level_orders)), ~np.isnan(tree.threshold))


def features_of(tree: Tree, nodes: Bools) -> list[int]:
    """Return, in order, the features that the marked nodes split on."""
    features: list[int] = np.unique(tree.feature[nodes & ~tree.is_leaf]).tolist()
    return features


def as_thresholds(tree: Tree, plain: list[int]) -> Thresholds:
    """`plain` lists, in order, at least the features that the tree tests otherwise than by an order."""
    by_order = splits_by_order(tree)
    ordered = features_of(tree, by_order)
    place = len(plain) + np.searchsorted(ordered, tree.feature)
    column = np.where(by_order, place, np.searchsorted(plain, tree.feature)) * ~tree.is_leaf
    return Thresholds(column, tree.threshold, [(feature, tree.level_orders[feature][None]) for feature in ordered])


def as_thresholds_only(tree: Tree, plain: list[int], schema: Schema) -> Thresholds:
    """Turn a two-way tree's lists into thresholds too, each on a line with a branch for every level.

    `plain` need not have their features.
    """
    (column, threshold, tables), lists = as_thresholds(tree, plain), lists_levels(tree)
    width = len(plain) + len(tables)
    for feature in features_of(tree, lists):
        n_levels, lines = len(schema.type_of(feature).levels), dict[bytes, int]()
        for node in np.flatnonzero(lists & (tree.feature == feature)).tolist():
            column[node] = width + lines.setdefault(tree.level_branches(node, n_levels).tobytes(), len(lines))
        tables.append((feature, np.frombuffer(b"".join(lines), np.int32).reshape(-1, n_levels)))
        width += len(lines)
    return Thresholds(column, np.where(lists, 0.5, threshold), tables)
