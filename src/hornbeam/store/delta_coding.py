"""Delta coding of the inner nodes' statistics.

An estimate from a node's children is right to the last few bits, so a file holds only the *delta*: the bits that
differ. The arithmetic here is part of the format. Another order of operations would misread every file.
"""

import math
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Array, Ints
from hornbeam.jit import helper, short_loop_kernel


class Splits(NamedTuple):
    """The inner nodes of some trees, in ascending order. Nodes are numbered through all the trees."""

    node: Ints
    distance: Ints  # from the node to its first child
    n_branches: Ints


class Statistics(NamedTuple):
    """Arrays with one item per node, or their bits, or the inner nodes' deltas."""

    n_rows: Array
    weight: Array
    impurity: Array
    values: Array  # (nodes, outputs); no columns unless the leaves are `Numbers`

    def bits(self) -> "Statistics":
        return Statistics(self.n_rows, *(part.view(np.int64) for part in self[1:]))

    def flat(self) -> "Statistics":
        return self._replace(values=self.values.reshape(-1))

    def blank(self, count: int) -> "Statistics":
        return Statistics(*(np.zeros((count, *part.shape[1:]), part.dtype) for part in self))


def encode_deltas(splits: Splits, known: Statistics) -> Statistics:
    estimates = known.blank(len(known.weight))
    _estimate(splits, known, estimates, estimates.bits(), known.bits().blank(len(splits.node)))
    pairs = zip(known.bits(), estimates.bits(), strict=True)
    return Statistics(*(right[splits.node] ^ estimate[splits.node] for right, estimate in pairs))


def decode_deltas(splits: Splits, known: Statistics, deltas: Statistics) -> None:
    """Fill in the inner nodes of statistics that hold only those of the leaves."""
    if known.values.shape[1] <= 1 and (splits.n_branches == 2).all():
        _decode_binary(splits, known.flat(), known.flat().bits(), deltas.flat())
    else:
        _estimate(splits, known, known, known.bits(), deltas)


@short_loop_kernel
def _decode_binary(splits: Splits, known: Statistics, bits: Statistics, deltas: Statistics) -> None:
    """Do what `_estimate` does in half the steps, for binary trees with at most one column of values."""
    for k in range(len(splits.node) - 1, -1, -1):
        node = splits.node[k]
        left = node + splits.distance[k]
        w0, w1 = known.weight[left], known.weight[left + 1]
        weight = 0.0 + w0 + w1  # a sum that starts from zero is never -0.0
        if len(known.values):
            v0, v1 = known.values[left], known.values[left + 1]
            mean = (0.0 + w0 * v0 + w1 * v1) / weight
            spread = 0.0 + w0 * (known.impurity[left] + (v0 - mean) * (v0 - mean))
            spread += w1 * (known.impurity[left + 1] + (v1 - mean) * (v1 - mean))
            known.values[node] = _finite(mean)
            bits.values[node] ^= deltas.values[k]
            known.impurity[node] = _finite(spread / weight)
            bits.impurity[node] ^= deltas.impurity[k]
        else:
            bits.impurity[node] = deltas.impurity[k]
        known.n_rows[node] = (known.n_rows[left] + known.n_rows[left + 1]) ^ deltas.n_rows[k]
        known.weight[node] = _finite(weight)
        bits.weight[node] ^= deltas.weight[k]


@short_loop_kernel
def _estimate(splits: Splits, known: Statistics, out: Statistics, bits: Statistics, deltas: Statistics) -> None:
    """From the bottom up, put estimates from `known` in `out`, and apply the deltas to its `bits`."""
    n_outputs = known.values.shape[1]
    for k in range(len(splits.node) - 1, -1, -1):
        node, count = splits.node[k], splits.n_branches[k]
        first, n_rows, weight, spread = node + splits.distance[k], 0, 0.0, 0.0
        for branch in range(count):
            n_rows += known.n_rows[first + branch]
            weight += known.weight[first + branch]
        for output in range(n_outputs):
            mean = 0.0
            for branch in range(count):
                mean += known.weight[first + branch] * known.values[first + branch, output]
            mean /= weight
            for branch in range(count):
                gap = known.values[first + branch, output] - mean
                spread += known.weight[first + branch] * (known.impurity[first + branch] + gap * gap)
            out.values[node, output] = _finite(mean)
            bits.values[node, output] ^= deltas.values[k, output]
        out.n_rows[node] = n_rows ^ deltas.n_rows[k]
        out.weight[node] = _finite(weight)
        bits.weight[node] ^= deltas.weight[k]
        out.impurity[node] = _finite(spread / (weight * n_outputs))
        bits.impurity[node] ^= deltas.impurity[k]


@helper
def _finite(estimate: float) -> float:
    """Processors disagree about the bits of a NaN."""
    return estimate if abs(estimate) < math.inf else 0.0
