"""Checking the links between a file's nodes, and laying the nodes out as `Tree` has them."""

import math
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Bools, Floats, Ints, Longs
from hornbeam.jit import borrow, short_loop_kernel
from hornbeam.model.tree import LEAF
from hornbeam.store.container import require
from hornbeam.store.guesses import Splits, Statistics

_OUTSIDE, _NO_BRANCH, _TWO_PARENTS = 1, 2, 3


class Tests(NamedTuple):
    """The first fields of `Tree`, for every node or for the inner ones."""

    feature: Ints
    threshold: Floats
    child: Ints
    missing: Ints


def checked_children(starts: Longs, splits: Splits, missing: Ints) -> Ints:
    """Check that every node but the roots has one parent, before it in its tree. Number children by tree.

    `starts` rises from zero to the number of nodes, and so does ``splits.node``. The rest may hold anything.
    """
    child, reached = np.empty(len(missing), np.int32), np.zeros(starts[-1], np.bool_)
    fault = _follow(starts, splits, missing, reached, child)
    require(fault != _OUTSIDE, "a child lies outside its tree")
    require(fault != _NO_BRANCH, "missing values take a branch that does not exist")
    require(
        not fault and np.count_nonzero(reached) == len(reached) - len(starts) + 1, "its nodes do not form trees"
    )
    return child


@short_loop_kernel
def _follow(bounds: Longs, inner: Splits, missing_branch: Ints, marks: Bools, numbered: Ints) -> int:
    """Mark the children of every split. Return the first fault, before following a link that has it, or 0."""
    starts, splits, missing, reached, child = borrow((bounds, inner, missing_branch, marks, numbered))
    tree = 0
    for k in range(len(splits.node)):
        while splits.node[k] >= starts[tree + 1]:
            tree += 1
        first, count = splits.first_child[k], splits.n_branches[k]
        if first <= splits.node[k] or count < 1 or first > starts[tree + 1] - count:
            return _OUTSIDE
        if missing[k] >= count:
            return _NO_BRANCH
        for node in range(first, first + count):
            if reached[node]:
                return _TWO_PARENTS
            reached[node] = True
        child[k] = first - starts[tree]
    return 0


def lay_out(inner: Longs, tests: Tests, leaves: Longs, known: Statistics) -> tuple[Tests, Statistics]:
    """Return arrays with an item for every node. The statistics of the inner nodes are still to be filled in."""
    count = len(inner) + len(leaves)
    all_tests = Tests._make(np.empty(count, part.dtype) for part in tests)
    statistics = Statistics(*(np.empty((count, *part.shape[1:]), part.dtype) for part in known))
    _scatter((inner, tests, leaves, known), (all_tests, statistics))
    return all_tests, statistics


@short_loop_kernel
def _scatter(source: tuple[Longs, Tests, Longs, Statistics], target: tuple[Tests, Statistics]) -> None:
    (inner, tests, leaves, known), (out, statistics) = borrow((source, target))
    for node in range(len(out.feature)):
        out.feature[node], out.threshold[node], out.child[node], out.missing[node] = LEAF, math.nan, 0, 0
    for k in range(len(inner)):
        node = inner[k]
        out.feature[node], out.threshold[node] = tests.feature[k], tests.threshold[k]
        out.child[node], out.missing[node] = tests.child[k], tests.missing[k]
    for k in range(len(leaves)):
        node = leaves[k]
        statistics.n_rows[node], statistics.weight[node] = known.n_rows[k], known.weight[k]
        statistics.impurity[node] = known.impurity[k]
        for output in range(known.values.shape[1]):
            statistics.values[node, output] = known.values[k, output]
