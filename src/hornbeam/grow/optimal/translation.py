"""From the common `Tree` to the solver's nodes, and back."""

import math
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Array, Bools, Floats, Ints
from hornbeam.data.ranks import merge_in_float32, midpoint
from hornbeam.data.table import Table
from hornbeam.data.targets import TrainingSet
from hornbeam.grow.optimal.nodes import Subtree, branch, leaf
from hornbeam.grow.optimal.orderings import GivenSplit, Orderings
from hornbeam.grow.optimal.orders import divide
from hornbeam.grow.optimal.problem import Problem
from hornbeam.grow.optimal.sequences import order_in
from hornbeam.model.leaves import ClassShares, Numbers
from hornbeam.model.tree import LEAF, LevelSplits, Tree


def given_splits(tree: Tree, table: Table) -> dict[int, GivenSplit]:
    """Return how each inner node of a binary tree divides the table's rows."""
    given, waiting = {}, [(0, np.arange(table.n_rows))]
    while waiting:
        node, rows = waiting.pop()
        if (feature := int(tree.feature[node])) == LEAF:
            continue
        x = _column(table, feature, rows)
        if n_levels := table.schema.level_counts.get(feature):
            goes_right = tree.level_branches(node, n_levels)[np.nan_to_num(x).astype(np.int64)]
        else:
            goes_right = x > tree.threshold[node]
        goes_left = np.where(np.isnan(x), tree.missing[node], goes_right) == 0
        given[node] = GivenSplit(feature, rows, goes_left)
        waiting += [(int(tree.child[node]), rows[goes_left]), (int(tree.child[node]) + 1, rows[~goes_left])]
    return given


class WarmStart(NamedTuple):
    """A tree to start from, and what it takes to express its splits as cuts."""

    problem: Problem
    tree: Tree
    given: dict[int, GivenSplit]
    orderings: Orderings

    def subtree(self, node: int, orders: Ints) -> Subtree:
        """Return the tree from a node down, without the splits that do not pay for their leaves."""
        unsplit = leaf(self.problem, orders)
        if node not in self.given:
            return unsplit
        ordering, cut, is_mirrored = self._as_cut(self.given[node], orders)
        order = order_in(self.orderings.sequences, orders, ordering)
        parts, first = divide(orders, order, cut, len(self.problem.label)), int(self.tree.child[node])
        children = [self.subtree(first + (side ^ is_mirrored), part) for side, part in enumerate(parts)]
        split = branch(orders, ordering, cut, children)
        return split if split.cost < unsplit.cost - self.problem.tolerance else unsplit

    def _as_cut(self, split: GivenSplit, orders: Ints) -> tuple[int, int, bool]:
        goes_left = np.empty(len(self.problem.label), bool)
        goes_left[split.rows] = split.goes_left
        for ordering in np.flatnonzero(self.orderings.feature == split.feature).tolist():
            order = order_in(self.orderings.sequences, orders, ordering)
            sides = goes_left[order >> 1]
            cuts = np.flatnonzero(sides[1:] != sides[:-1]) + 1
            if len(cuts) == 1 and order[cuts[0]] & 1:
                return ordering, int(cuts[0]), not sides[0]
        raise AssertionError(f"No ordering holds the greedy tree's split on column {split.feature}.")


class _Test(NamedTuple):
    """What a node of the common tree asks."""

    feature: int = LEAF
    threshold: float = math.nan
    missing: int = 0  # the branch of missing values
    levels: Ints = np.empty((0, 2), np.int32)  # each with its branch
    is_fine: bool = False  # whether float32 merges the values on both sides of the threshold


def to_tree(root: Subtree, data: TrainingSet, orderings: Orderings) -> Tree:
    """Return the common tree, with thresholds, rules for missing values and statistics as greedy trees have."""
    nodes, tests, first_child = [root], [], []
    for node in nodes:
        test, children = _test_of(node, data.table, orderings)
        tests.append(test)
        first_child.append(len(nodes) if children else 0)
        nodes += children
    rows = [node.orders[0] >> 1 for node in nodes]
    y = data.targets.values[:, 0]
    weights = np.ones(len(y)) if data.weights is None else data.weights
    n_classes = sum(data.targets.class_counts)
    weight, impurity, slots, values = zip(*(_describe(y[r], weights[r], n_classes) for r in rows), strict=True)
    feature, threshold, missing, levels, is_fine = zip(*tests, strict=True)
    is_leaf = np.equal(feature, LEAF)
    return Tree(
        feature=np.array(feature, np.int32),
        threshold=np.array(threshold),
        child=np.array(first_child, np.int32),
        missing=np.array(missing, np.int32),
        n_rows=np.array(list(map(len, rows)), np.int32),
        weight=np.array(weight),
        impurity=np.array(impurity),
        values=_leaf_shares(slots, values, is_leaf, n_classes) if n_classes else Numbers(np.array(values)),
        level_splits=_level_splits(levels) if any(map(len, levels)) else None,
        fine_splits=tuple(np.flatnonzero(is_fine).tolist()),
    )


def _column(table: Table, feature: int, rows: Array) -> Floats:
    return np.asarray(table.values[:, feature][rows], np.float64)


def _test_of(node: Subtree, table: Table, orderings: Orderings) -> tuple[_Test, tuple[Subtree, ...]]:
    """Return a node's test, and its children in the order of the test's branches."""
    if not node.children:
        return _Test(), ()
    feature = int(orderings.feature[node.ordering])
    x = _column(table, feature, order_in(orderings.sequences, node.orders, node.ordering) >> 1)
    left, right = (part[~np.isnan(part)] for part in (x[: node.cut], x[node.cut :]))
    children, has_missing = node.children, len(left) + len(right) < len(x)
    missing = int(len(left) == node.cut if has_missing else len(right) >= len(left))
    is_category = feature in table.schema.level_counts
    # Missing values on their own take branch 1 of a threshold, but branch 0 of a list, whose last must be listed.
    if not len(right if is_category else left):
        children, left, right, missing = children[::-1], right, left, 1 - missing
    if is_category:
        levels, first = np.unique(np.append(left, right), return_index=True)
        listed = np.column_stack([levels, first >= len(left)]).astype(np.int32)
        return _Test(feature, math.nan, missing, listed), children
    if not len(right):
        return _Test(feature, math.inf, missing), children
    with np.errstate(over="ignore"):
        is_fine = merge_in_float32(left[-1], right[0])
    return _Test(feature, midpoint(left[-1], right[0]), missing, is_fine=is_fine), children


def _describe(y: Array, weights: Floats, n_classes: int) -> tuple[float, float, Array, Floats]:
    """Return a node's weight, its Gini impurity or variance, its classes, and their shares or its mean."""
    weight = float(weights.sum())
    if n_classes:
        totals = np.bincount(y, weights, n_classes)
        shares = totals / totals.sum()
        return weight, float(shares @ (1 - shares)), shares.nonzero()[0], shares[shares > 0]
    shares = weights / weight
    mean = np.clip(shares @ y, y.min(), y.max())
    with np.errstate(over="ignore"):
        return weight, float(shares @ (y - mean) ** 2), np.zeros(1), np.array([mean])


def _leaf_shares(
    slots: tuple[Array, ...], shares: tuple[Floats, ...], is_leaf: Bools, n_classes: int
) -> ClassShares:
    counts = np.array(list(map(len, slots)))
    kept, start = np.repeat(is_leaf, counts), np.append(0, counts * is_leaf).cumsum(dtype=np.int32)
    return ClassShares(
        start, np.concatenate(slots)[kept].astype(np.int32), np.concatenate(shares)[kept], n_classes
    )


def _level_splits(levels: tuple[Ints, ...]) -> LevelSplits:
    level, side = np.concatenate(levels).T.copy()
    return LevelSplits(np.cumsum([0, *map(len, levels)], dtype=np.int32), level, side)
