"""The arrays that isolation trees grow in."""

import math
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Floats, Ints
from hornbeam.jit import helper
from hornbeam.model.tree import LEAF

_GRID = 2.0**-24  # lengths on it add up exactly, so rows that nothing tells apart score exactly one half


class IsolationNodes(NamedTuple):
    """The nodes of some trees, end to end. The first seven fields are those of a `Tree`."""

    feature: Ints
    threshold: Floats
    child: Ints  # counted from the tree's root
    missing: Ints
    n_rows: Ints  # a row that is drawn twice counts twice
    weight: Floats  # the same number
    impurity: Floats  # the variance of the path lengths of the node's rows
    length: Floats  # their mean. Until the node's turn comes, it is the number of random splits above it.
    first_row: Ints  # where the node's rows start among the tree's
    is_fine: Ints  # whether the node is one of the tree's `fine_splits`

    @classmethod
    def new(cls, count: int) -> "IsolationNodes":
        feature, child, missing, n_rows, first_row, is_fine = np.empty((6, count), np.int32)
        threshold, weight, impurity, length = np.empty((4, count))
        return cls(feature, threshold, child, missing, n_rows, weight, impurity, length, first_row, is_fine)


@helper
def usual_length(n_rows: int) -> float:
    """Return the mean number of random splits that isolate one of so many rows."""
    if n_rows <= 2:
        return 1.0 if n_rows == 2 else 0.0
    length = 2 * (math.log(n_rows - 1) + np.euler_gamma) - 2 * (n_rows - 1) / n_rows
    return math.floor(length / _GRID + 0.5) * _GRID


@helper
def add_leaf(nodes: IsolationNodes, node: int, first_row: int, n_rows: int, length: float) -> None:
    nodes.feature[node], nodes.threshold[node], nodes.child[node], nodes.missing[node] = LEAF, math.nan, 0, 0
    nodes.n_rows[node], nodes.weight[node], nodes.impurity[node] = n_rows, n_rows, 0.0
    nodes.length[node], nodes.first_row[node], nodes.is_fine[node] = length, first_row, 0


@helper
def set_test(nodes: IsolationNodes, node: int, feature: int, threshold: float, missing: int, child: int) -> None:
    nodes.feature[node], nodes.threshold[node] = feature, threshold
    nodes.missing[node], nodes.child[node] = missing, child


@helper
def finish_lengths(nodes: IsolationNodes, root: int, end: int) -> None:
    """Add to each leaf the splits that its rows would still need, and pool the leaves into the inner nodes."""
    weight, length = nodes.weight, nodes.length
    for node in range(end - 1, root - 1, -1):
        if nodes.feature[node] == LEAF:
            length[node] += usual_length(nodes.n_rows[node])
            continue
        left, spread = root + nodes.child[node], 0.0
        length[node] = (weight[left] * length[left] + weight[left + 1] * length[left + 1]) / weight[node]
        for child in range(left, left + 2):
            gap = length[child] - length[node]
            spread += weight[child] * (nodes.impurity[child] + gap * gap)
        nodes.impurity[node] = spread / weight[node]
