"""Tests of a row's level, in a form that is no longer than the model's own.

A `Condition` names every level that meets it, so one for each branch would grow as nodes times levels.
"""

import math
from collections import defaultdict
from typing import NamedTuple, TypeAlias

import numpy as np

from hornbeam.arrays import Ints, Longs
from hornbeam.data.schema import Schema
from hornbeam.model.conditions import Condition, branch_conditions
from hornbeam.model.tree import EVERY_BRANCH, Tree


class Among(NamedTuple):
    """That a row's level is one of `levels` or, if `is_negated`, a known level that is not."""

    feature: int
    levels: frozenset[int]  # as positions among the column's levels
    is_negated: bool
    takes_missing: bool  # whether a missing value or unseen level passes

    def shortest(self, schema: Schema) -> "Among":
        """Return the same test with at most half of the column's levels."""
        n_levels = len(schema.type_of(self.feature).levels)
        if 2 * len(self.levels) <= n_levels:
            return self
        return self._replace(levels=frozenset(range(n_levels)) - self.levels, is_negated=not self.is_negated)


Test: TypeAlias = Among | Condition  # a `Condition` here has no levels


def as_test(condition: Condition, schema: Schema) -> Test:
    if condition.levels is None:
        return condition
    return Among(condition.feature, condition.levels, False, condition.missing == "yes").shortest(schema)


def branch_tests(tree: Tree, node: int, schema: Schema) -> tuple[list[Test], list[Test]]:
    """Return the test of each branch of a split, and the one under which a row takes them all, if it ever does."""
    feature, missing = tree.feature.item(node), tree.missing.item(node)
    if tree.level_splits is None or not math.isnan(tree.threshold.item(node)):
        tests = [as_test(condition, schema) for condition in branch_conditions(tree, node, schema)]
        if missing != EVERY_BRANCH:
            return tests, []
        if feature not in tree.level_orders:
            return tests, [Condition(feature, low=math.inf, missing="yes")]
        return tests, [
            Among(feature, frozenset(np.flatnonzero(tree.level_orders[feature] < 0).tolist()), False, True)
        ]
    start, level, branch = tree.level_splits
    own, by_branch = slice(start.item(node), start.item(node + 1)), defaultdict(list)
    for one, way in zip(level[own].tolist(), branch[own].tolist(), strict=True):
        if way != missing:
            by_branch[way].append(one)
    others = Among(feature, frozenset().union(*by_branch.values()), True, True).shortest(schema)
    tests = [
        others if way == missing else Among(feature, frozenset(by_branch[way]), False, False).shortest(schema)
        for way in range(tree.n_branches.item(node))
    ]
    return tests, [others] * (missing == EVERY_BRANCH)


class ListedLevels(NamedTuple):
    """The listed levels that do not go where missing values go, sorted by node."""

    node: Longs
    level: Ints
    branch: Ints


def listed_levels(tree: Tree) -> ListedLevels:
    if tree.level_splits is None:
        return ListedLevels(np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0, np.int32))
    start, level, branch = tree.level_splits
    node = np.repeat(np.arange(tree.n_nodes), np.diff(start))
    listed = branch != tree.missing[node]
    return ListedLevels(node[listed], level[listed], branch[listed])
