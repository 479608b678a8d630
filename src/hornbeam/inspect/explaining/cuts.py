"""The thresholds at which a model's answer for a row could change, if one of the row's columns did."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Array, Floats, Ints, Longs, for_kernel
from hornbeam.jit import short_loop_kernel
from hornbeam.model.additive import Additive
from hornbeam.model.model import Model
from hornbeam.model.routing import FlatTree, branch_for, roots_of
from hornbeam.model.rules import RuleSet
from hornbeam.model.tree import EVERY_BRANCH
from hornbeam.model.votes import Vote

_UNCHANGED = -1


class Cuts:
    """The tests of a model's trees and rules. Of a deep forest's millions, a row comes near only thousands."""

    def __init__(self, model: Model) -> None:
        parts = model.members if isinstance(model, Vote) else [model]
        trees = [tree for part in parts if isinstance(part, Additive) for tree in part.trees]
        tests = [c for part in parts if isinstance(part, RuleSet) for rule in part.rules for c in rule.conditions]
        self._flat, self._roots = FlatTree.of(*trees) if trees else None, roots_of(trees)
        self._in_rules: tuple[Array, Array] = (
            np.array([test.feature for test in tests], np.int64).repeat(2),
            np.array([(test.low, test.high) for test in tests]).ravel(),
        )
        self._lowest, self._highest = np.full((2, model.schema.n_features), [[np.inf], [-np.inf]])
        in_trees: list[tuple[Array, Array]] = [(tree.feature, tree.threshold) for tree in trees]
        for features, thresholds in [self._in_rules, *in_trees]:
            finite = np.flatnonzero(np.isfinite(thresholds))
            np.minimum.at(self._lowest, features[finite], thresholds[finite])
            np.maximum.at(self._highest, features[finite], thresholds[finite])

    def scale(self, feature: int, own: float) -> float:
        """Return the range of a column's thresholds; or if there is only one, its size or that of `own`."""
        lowest, highest = self._lowest.item(feature), self._highest.item(feature)
        return (highest - lowest if highest > lowest else max(abs(own), abs(lowest))) or 1.0

    def near(self, row: Floats) -> dict[int, Floats]:
        """Return the finite thresholds, rising, of each column whose tests the row meets as that column varies.

        The columns with the most such tests come first.
        """
        features, thresholds = self._in_rules
        if (flat := self._flat) is not None:
            queue = _Queue(*np.empty((3, len(flat.feature)), np.int32))
            splits = queue.found[: _find_splits(flat, self._roots, for_kernel(row, np.float64), queue)]
            features = np.append(features, flat.feature[splits])
            thresholds = np.append(thresholds, flat.threshold[splits])
        order = np.argsort(features, kind="stable")
        tested, starts = np.unique(features[order], return_index=True)
        lists = [thresholds[order[start:stop]] for start, stop in pairwise([*starts, len(order)])]
        busiest = sorted(zip(tested.tolist(), lists, strict=True), key=lambda pair: -len(pair[1]))
        return {feature: _distinct(own) for feature, own in busiest}


def _distinct(thresholds: Array) -> Floats:
    return np.unique(thresholds[np.isfinite(thresholds)])


class _Queue(NamedTuple):
    node: Ints  # those of one tree that the row can get to
    changed: Ints  # the column that has to change for that, or _UNCHANGED
    found: Ints  # the splits of all trees that a change to their column can send the row another way


@short_loop_kernel
def _find_splits(tree: FlatTree, roots: Longs, row: Floats, queue: _Queue) -> int:
    """Follow the row, and at each split the other branches too, as long as that changes only one column."""
    n_found = 0
    for k in range(len(roots)):
        queue.node[0], queue.changed[0] = roots[k], _UNCHANGED
        first, end = 0, 1
        while first < end:
            node, changed = queue.node[first], queue.changed[first]
            first += 1
            feature = tree.feature[node]
            if feature < 0:
                continue
            is_free, taken = changed < 0 or changed == feature, branch_for(tree, node, row[feature])
            if is_free:
                queue.found[n_found] = node
                n_found += 1
            for branch in range(tree.n_branches[node]):
                is_taken = (taken == branch) | (taken == EVERY_BRANCH)
                if is_taken or is_free:
                    queue.node[end], queue.changed[end] = (
                        tree.child[node] + branch,
                        changed if is_taken else feature,
                    )
                    end += 1
    return n_found
