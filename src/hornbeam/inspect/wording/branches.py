"""The tests on a tree's branches, naming only levels that can get there, so that their cost follows the tree's."""

from collections.abc import Callable, Iterator
from functools import partial
from math import isnan

import numpy as np

from hornbeam.arrays import Array, Bools
from hornbeam.data.schema import Schema
from hornbeam.inspect.wording.words import FEW_LEVELS, Exclusion, Test, count_levels
from hornbeam.model.conditions import Condition, Missing, branch_conditions
from hornbeam.model.tree import EVERY_BRANCH, Tree

_Reachable = dict[int, Bools]  # for each column that was split by levels above a node, those that get to it


class BranchTests:
    """Gives each split's tests once, and after its parent's, down to `max_depth`.

    `with_missing` is as in `branch_conditions`.
    """

    def __init__(
        self, tree: Tree, schema: Schema, with_missing: bool = True, max_depth: int | None = None
    ) -> None:
        self._tree, self._schema, self._with_missing = tree, schema, with_missing
        self._has_levels = tree.level_splits is not None or bool(tree.level_orders)
        self._is_asked = ~tree.is_leaf
        if self._has_levels and max_depth is not None:
            self._is_asked &= tree.depths() <= max_depth
        self._waiting: dict[int, Callable[[], _Reachable]] = {0: dict}

    def of(self, node: int) -> list[tuple[int, Test]]:
        """Return a split's children, each with the test that leads to it."""
        tree, children = self._tree, self._tree.children(node)
        if self._has_levels:
            above = self._waiting.pop(node)()
            if isnan(tree.threshold.item(node)) or tree.feature.item(node) in tree.level_orders:
                return list(zip(children, self._level_tests(node, above), strict=True))
            self._waiting |= {child: above.copy for child in children if self._is_asked[child]}
        return list(zip(children, branch_conditions(tree, node, self._schema, self._with_missing), strict=True))

    def _level_tests(self, node: int, above: _Reachable) -> Iterator[Test]:
        tree, feature, default = self._tree, self._tree.feature.item(node), self._tree.missing.item(node)
        reachable = above[feature] if feature in above else np.ones(count_levels(self._schema, feature), bool)
        levels, bounds = self._parting(node, reachable)
        rest = reachable.copy()  # the levels that go where missing values go
        rest[levels] = False
        states_missing = self._with_missing or isnan(tree.threshold.item(node))
        for branch, child in enumerate(tree.children(node)):
            own, gets_rest = levels[bounds[branch] : bounds[branch + 1]], default in (branch, EVERY_BRANCH)
            if self._is_asked[child]:
                self._waiting[child] = partial(_narrowed, above, feature, own, rest, gets_rest)
            missing: Missing = "no" if not (gets_rest and states_missing) else "partly" if default < 0 else "yes"
            if missing == "yes" and np.count_nonzero(rest) > max(FEW_LEVELS, len(levels)):
                yield Exclusion(feature, frozenset(levels.tolist()))
            else:
                own = rest.nonzero()[0] if default == branch else own
                yield Condition(feature, levels=frozenset(own.tolist()), missing=missing)

    def _parting(self, node: int, reachable: Bools) -> tuple[Array, list[int]]:
        """Return the reachable levels that part from missing values, by branch, and where each branch's start."""
        tree = self._tree
        if tree.level_splits is not None and isnan(tree.threshold.item(node)):
            own = slice(*tree.level_splits.start[node : node + 2].tolist())
            levels, taken = tree.level_splits.level[own], tree.level_splits.branch[own]
        else:
            levels = reachable.nonzero()[0].astype(np.int32)
            taken = tree.branches_of(node, levels)
        kept = reachable[levels] & (taken != tree.missing.item(node))
        levels, taken = levels[kept], taken[kept]
        sizes = np.bincount(taken, minlength=tree.n_branches.item(node))
        return levels[taken.argsort()], [0, *sizes.cumsum().tolist()]


def _narrowed(above: _Reachable, feature: int, own: Array, rest: Bools, gets_rest: bool) -> _Reachable:
    reachable = rest & gets_rest
    reachable[own] = True
    return above | {feature: reachable}


def leaf_tests(tree: Tree, schema: Schema, only: list[int] | None = None) -> Iterator[tuple[int, list[Test]]]:
    """Yield each leaf, or `only` these, from left to right, with one test for each column on the way to it."""
    wanted = None if only is None else tree.sum_over_subtrees(np.isin(np.arange(tree.n_nodes), only))
    branches, waiting = BranchTests(tree, schema), [(0, dict[int, Test]())]
    while waiting:
        node, tests = waiting.pop()
        if (feature := tree.feature.item(node)) < 0:
            yield node, list(tests.values())
            continue
        for child, test in reversed(branches.of(node)):
            if wanted is None or wanted[child]:
                whole = _both(tests[feature], test, schema) if feature in tests else test
                waiting.append((child, tests | {feature: whole}))


def _both(one: Test, other: Test, schema: Schema) -> Test:
    if isinstance(one, Condition) and isinstance(other, Condition):
        return one & other
    if isinstance(one, Condition):
        return _both(other, one, schema)
    assert isinstance(one, Exclusion)
    if isinstance(other, Condition):
        levels = frozenset(range(count_levels(schema, one.feature))) if other.levels is None else other.levels
        return Condition(one.feature, other.low, other.high, levels - one.levels, other.missing)
    excluded, n_levels = one.levels | other.levels, count_levels(schema, one.feature)
    if n_levels - len(excluded) > len(excluded):
        return Exclusion(one.feature, excluded)
    return Condition(one.feature, levels=frozenset(range(n_levels)) - excluded, missing="yes")
