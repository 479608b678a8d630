"""Keeping a subtree's rows sorted by every feature, so that its nodes need no sort of their own."""

from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Longs
from hornbeam.grow.entries import POSITION, Sorter
from hornbeam.grow.greedy.search.cuts import AppliedCut, Node
from hornbeam.jit import helper
from hornbeam.jit.lanes import FLOATS, compress, count_from, count_true, load, store_where, where

_RIGHT = 1 << 31  # above any position
SMALLEST = 4  # sorting fewer rows afresh costs less than keeping them sorted


class Presorted(NamedTuple):
    """The sorted entries of one subtree. Nodes of even and odd depth use the two halves in turn."""

    entries: Longs  # (2 * features, the most rows)
    span: Longs  # where the subtree's rows start and stop among the tree's
    capacity: int  # the most rows


def new_presorted(n_features: int, capacity: int) -> Presorted:
    width = (capacity | 1) + FLOATS  # odd, or the lines would collide in the cache
    return Presorted(np.empty((2 * n_features, width), np.int64), np.zeros(2, np.int64), capacity)


@helper
def covers(presorted: Presorted, node: Node) -> bool:
    """Return whether a node is in the sorted subtree, which depth-first growth finishes before the next."""
    return bool(presorted.span[0] <= node.start < presorted.span[1])


@helper
def entries_of(presorted: Presorted, node: Node, feature: int, depth: int) -> Longs:
    start = node.start - presorted.span[0]
    entries: Longs = presorted.entries[2 * feature + (depth & 1)]
    return entries[start : start + len(node.rows)]


@helper
def pass_down(presorted: Presorted, node: Node, sorter: Sorter, applied: AppliedCut) -> None:
    """Give the children their entries, which hold positions in the child."""
    moves, moved, size = sorter.entries, sorter.spare, len(node.rows)
    n_right = 0
    for i in range(size):
        rank = moves[i]
        right = (rank > applied.last) & (rank != applied.missing_rank)
        moves[i] = where(right, n_right | _RIGHT, i - n_right) - i  # what to add to each of the row's entries
        n_right += right
    for k in range(len(node.varying)):
        source = entries_of(presorted, node, node.varying[k], node.depth)
        target = presorted.entries[2 * node.varying[k] + (~node.depth & 1)][node.start - presorted.span[0] :]
        for i in range(size):
            moved[i] = source[i] + moves[source[i] & POSITION]
        left, right = 0, applied.n_left
        for start in range(0, size, FLOATS):
            lanes, valid = load(moved, start), count_from(start) < size
            goes_left, goes_right = valid & (lanes & _RIGHT == 0), valid & (lanes & _RIGHT != 0)
            n_left, n_right = count_true(goes_left), count_true(goes_right)
            store_where(target, left, compress(lanes, goes_left), count_from(0) < n_left)
            store_where(target, right, compress(lanes & ~_RIGHT, goes_right), count_from(0) < n_right)
            left, right = left + n_left, right + n_right
