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

    def blank(self, count: int) -> "Statistics":
        return Statistics(*(np.zeros((count, *part.shape[1:]), part.dtype) for part in self))


def encode_deltas(splits: Splits, known: Statistics) -> Statistics:
    estimates = known.blank(len(known.weight))
    _estimate(splits, known, estimates, estimates.bits(), known.bits().blank(len(splits.node)))
    pairs = zip(known.bits(), estimates.bits(), strict=True)
    return Statistics(*(right[splits.node] ^ estimate[splits.node] for right, estimate in pairs))


def decode_deltas(splits: Splits, known: Statistics, deltas: Statistics) -> None:
    """Fill in the inner nodes of statistics that hold only those of the leaves."""
    _estimate(splits, known, known, known.bits(), deltas)


@short_loop_kernel
def _estimate(splits: Splits, known: Statistics, out: Statistics, bits: Statistics, deltas: Statistics) -> None:
    """From the bottom up, put estimates from `known` in `out`, and apply the deltas to its `bits`."""
    n_outputs = known.values.shape[1]
    for k in range(len(splits.node) - 1, -1, -1):
        node, count = splits.node[k], splits.n_branches[k]
        if count == 2 and n_outputs == 1:  # with constants, LLVM unrolls the loops
            _pool(known, out, node, node + splits.distance[k], 2, 1)
        elif count == 2:
            _pool(known, out, node, node + splits.distance[k], 2, n_outputs)
        else:
            _pool(known, out, node, node + splits.distance[k], count, n_outputs)
        bits.n_rows[node] ^= deltas.n_rows[k]
        bits.weight[node] ^= deltas.weight[k]
        bits.impurity[node] ^= deltas.impurity[k]
        for output in range(n_outputs):
            bits.values[node, output] ^= deltas.values[k, output]


@helper
def _pool(known: Statistics, out: Statistics, node: int, first: int, count: int, n_outputs: int) -> None:
    n_rows, weight, spread = 0, 0.0, 0.0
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
    out.n_rows[node], out.weight[node] = n_rows, _finite(weight)
    out.impurity[node] = _finite(spread / (weight * n_outputs)) if n_outputs else 0.0


@helper
def _finite(estimate: float) -> float:
    """Processors disagree about the bits of a NaN."""
    return estimate if abs(estimate) < math.inf else 0.0
