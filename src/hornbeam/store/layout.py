"""Laying a file's nodes out as `Tree` has them, and checking that they form trees."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Bools, Floats, Ints, Longs
from hornbeam.jit import short_loop_kernel
from hornbeam.model.tree import LEAF
from hornbeam.store.container import require
from hornbeam.store.delta_coding import Splits, Statistics

_OUTSIDE, _NO_BRANCH, _TWO_PARENTS = 1, 2, 3


class Tests(NamedTuple):
    """The first fields of `Tree`, for every node or for the inner ones."""

    feature: Ints
    threshold: Floats
    child: Ints
    missing: Ints


def lay_out(is_inner: Bools, leaves: Statistics) -> tuple[Ints, Tests, Statistics]:
    """Return the inner nodes, and arrays with an item for every node in which only the leaves are filled in."""
    require(not is_inner[-1], "a child lies outside its tree")
    count, n_outputs = len(is_inner), leaves.values.shape[1]
    # Touching fresh pages is much of a load's work, and one large block can have huge ones.
    block = np.empty((5 + n_outputs, count))
    feature, child, missing, n_rows = block[:2].view(np.int32).reshape(4, count)
    tests = Tests(feature, block[2], child, missing)
    statistics = Statistics(n_rows, block[3], block[4], block[5:].reshape(count, n_outputs))
    feature[:], tests.threshold[:], child[:], missing[:] = LEAF, math.nan, 0, 0
    inner = np.empty(count - len(leaves.weight) + 1, np.int32)
    _spread(is_inner, leaves, inner, statistics)
    return inner[:-1], tests, statistics


@short_loop_kernel
def _spread(is_inner: Bools, leaves: Statistics, inner: Ints, out: Statistics) -> None:
    """An inner node gets the statistics of the next leaf, which costs less than a mispredicted branch."""
    k = 0
    for node in range(len(is_inner)):
        leaf = node - k
        out.n_rows[node], out.weight[node] = leaves.n_rows[leaf], leaves.weight[leaf]
        out.impurity[node] = leaves.impurity[leaf]
        for output in range(leaves.values.shape[1]):
            out.values[node, output] = leaves.values[leaf, output]
        inner[k] = node
        k += is_inner[node]


def connect(starts: Longs, splits: Splits, inner: Tests, out: Tests) -> None:
    """Fill in the inner nodes' tests. Check that every node but the roots has one parent, before it in its tree.

    `starts` rises from zero to the number of nodes, and so does ``splits.node``. The rest may hold anything.
    """
    reached = np.zeros(starts[-1], np.bool_)
    fault = _follow(starts, splits, inner, reached, out)
    require(fault != _OUTSIDE, "a child lies outside its tree")
    require(fault != _NO_BRANCH, "missing values take a branch that does not exist")
    require(not fault and np.count_nonzero(~reached) == len(starts) - 1, "its nodes do not form trees")


@short_loop_kernel
def _follow(starts: Longs, splits: Splits, tests: Tests, reached: Bools, out: Tests) -> int:
    """Mark the children of every split. Return the first fault, before using an index that has it, or 0."""
    tree = start = stop = 0
    for k in range(len(splits.node)):
        node, count = splits.node[k], splits.n_branches[k]
        while node >= stop:
            tree += 1
            start, stop = stop, starts[tree]
        first = node + splits.distance[k]
        if first <= node or count < 1 or first + count > stop:
            return _OUTSIDE
        if tests.missing[k] >= count:
            return _NO_BRANCH
        for child in range(first, first + count):
            if reached[child]:
                return _TWO_PARENTS
            reached[child] = True
        out.feature[node], out.threshold[node] = tests.feature[k], tests.threshold[k]
        out.child[node], out.missing[node] = first - start, tests.missing[k]
    return 0


def list_starts(starts: Longs, counts: Ints) -> tuple[list[tuple[Ints, slice]], int]:
    """Given the length of each node's list, return each tree's CSR starts and its items, and the items' number."""
    by_node, by_tree = np.empty(len(counts) + len(starts) - 1, np.int32), np.zeros(len(starts), np.int64)
    _accumulate(starts, counts, by_node, by_tree)
    require(by_tree[-1] < 2**31, "a list is too long")
    ends = pairwise((starts + np.arange(len(starts))).tolist())  # a tree has one more start than it has nodes
    pairs = zip(ends, pairwise(by_tree.tolist()), strict=True)
    return [(by_node[slice(*nodes)], slice(*items)) for nodes, items in pairs], int(by_tree[-1])


@short_loop_kernel
def _accumulate(starts: Longs, counts: Ints, by_node: Ints, by_tree: Longs) -> None:
    for tree in range(len(starts) - 1):
        total = 0
        for node in range(starts[tree], starts[tree + 1]):
            by_node[node + tree] = total
            total += counts[node]
        by_node[starts[tree + 1] + tree] = total
        by_tree[tree + 1] = by_tree[tree] + total
