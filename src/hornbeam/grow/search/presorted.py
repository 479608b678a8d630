"""Keeping a subtree's rows sorted by every feature, so that its nodes need no sort of their own."""

from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Ints, Longs
from hornbeam.grow.entries import POSITION
from hornbeam.grow.search.cuts import Node
from hornbeam.jit import helper
from hornbeam.jit.lanes import where

SMALLEST = 8  # sorting fewer rows afresh costs less than keeping them sorted


class Presorted(NamedTuple):
    """The sorted entries of one subtree. Nodes of even and odd depth use the two halves in turn."""

    entries: Longs  # (2 * features, the most rows)
    span: Longs  # where the subtree's rows start and stop among the tree's


def new_presorted(n_features: int, capacity: int) -> Presorted:
    return Presorted(np.empty((2 * n_features, capacity), np.int64), np.zeros(2, np.int64))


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
def pass_down(presorted: Presorted, node: Node, moves: Ints, n_left: int) -> None:
    """Give the children their entries. A row's move is twice its position in its child, plus its branch."""
    for k in range(len(node.varying)):
        source = entries_of(presorted, node, node.varying[k], node.depth)
        target = entries_of(presorted, node, node.varying[k], node.depth + 1)
        left, right = 0, n_left
        for i in range(len(source)):
            entry = source[i]
            move = moves[entry & POSITION]
            target[where(move & 1 > 0, right, left)] = entry & ~POSITION | move >> 1
            left, right = left + 1 - (move & 1), right + (move & 1)
