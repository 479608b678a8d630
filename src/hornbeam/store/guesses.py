"""Guessing the statistics of each inner node from its children's.

A guess is right to the last few bits, so a file holds only the bits that differ. The arithmetic here is part of
the format: another order of operations would misread every file.
"""

import math
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Array, Ints, Longs
from hornbeam.jit import borrow, helper, short_loop_kernel


class Splits(NamedTuple):
    """The inner nodes of some trees, in ascending order. Nodes are numbered through all the trees."""

    node: Longs
    first_child: Longs
    n_branches: Longs


class Statistics(NamedTuple):
    """Arrays with one item per node, or their bits, or the corrections to the guesses of the inner nodes."""

    n_rows: Array
    weight: Array
    impurity: Array
    values: Array  # (nodes, outputs); no columns in classification

    def bits(self) -> "Statistics":
        return Statistics(self.n_rows, *(part.view(np.int64) for part in self[1:]))

    def blank(self, count: int) -> "Statistics":
        return Statistics(*(np.zeros((count, *part.shape[1:]), part.dtype) for part in self))


def corrections(splits: Splits, known: Statistics) -> Statistics:
    """Return the bits in which the inner nodes' statistics differ from their guesses."""
    guessed = known.blank(len(known.weight))
    _guess(splits, known, guessed, guessed.bits(), known.bits().blank(len(splits.node)))
    pairs = zip(known.bits(), guessed.bits(), strict=True)
    return Statistics(*(right[splits.node] ^ guess[splits.node] for right, guess in pairs))


def restore(splits: Splits, leaves: Statistics, corrected: Statistics) -> None:
    """Fill in the inner nodes of statistics that hold only those of the leaves."""
    _guess(splits, leaves, leaves, leaves.bits(), corrected)


@short_loop_kernel
def _guess(inner: Splits, source: Statistics, target: Statistics, raw: Statistics, flips: Statistics) -> None:
    """From the bottom up, put guesses from `source` in `target`, and flip some of their `raw` bits."""
    splits, known, out, bits, flipped = borrow((inner, source, target, raw, flips))
    for k in range(len(splits.node) - 1, -1, -1):
        node, first = splits.node[k], splits.first_child[k]
        stop = first + splits.n_branches[k]
        weights, weight, spread = known.weight[first:stop], 0.0, 0.0
        for branch in range(len(weights)):
            weight += weights[branch]
        for output in range(known.values.shape[1]):
            mean = 0.0
            for child in range(first, stop):
                mean += known.weight[child] * known.values[child, output]
            mean /= weight
            for child in range(first, stop):
                gap = known.values[child, output] - mean
                spread += known.weight[child] * (known.impurity[child] + gap * gap)
            out.values[node, output] = _finite(mean)
            bits.values[node, output] ^= flipped.values[k, output]
        out.n_rows[node] = _total(known.n_rows[first:stop]) ^ flipped.n_rows[k]
        out.weight[node] = _finite(weight)
        bits.weight[node] ^= flipped.weight[k]
        out.impurity[node] = _finite(spread / (weight * known.values.shape[1]))
        bits.impurity[node] ^= flipped.impurity[k]


@helper
def _total(counts: Ints) -> int:
    total = 0
    for i in range(len(counts)):
        total += counts[i]
    return total


@helper
def _finite(guess: float) -> float:
    """Processors disagree about the bits of a NaN."""
    return guess if abs(guess) < math.inf else 0.0
