"""Guessing the statistics of each inner node from its children's.

A guess is right to the last few bits, so a file holds only the bits that differ. The arithmetic here is part of
the format: another order of operations would misread every file.
"""

import math
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Array, Ints
from hornbeam.jit import borrow, helper, short_loop_kernel


class Splits(NamedTuple):
    """The inner nodes of some trees, in ascending order. Nodes are numbered through all the trees."""

    node: Ints
    distance: Ints  # from the node to its first child
    n_branches: Ints


class Statistics(NamedTuple):
    """Arrays with one item per node, or their bits, or the corrections to the guesses of the inner nodes."""

    n_rows: Array
    weight: Array
    impurity: Array
    values: Array  # (nodes, outputs); no columns in classification

    def bits(self) -> "Statistics":
        return Statistics(self.n_rows, *(part.view(np.int64) for part in self[1:]))

    def flat(self) -> "Statistics":
        return self._replace(values=self.values.reshape(-1))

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
    if leaves.values.shape[1] <= 1 and (splits.n_branches == 2).all():
        _restore_pairs(splits, leaves.flat(), leaves.flat().bits(), corrected.flat())
    else:
        _guess(splits, leaves, leaves, leaves.bits(), corrected)


@short_loop_kernel
def _restore_pairs(inner: Splits, target: Statistics, raw: Statistics, flips: Statistics) -> None:
    """Do what `_guess` does in half the steps, for binary trees with at most one column of values."""
    splits, known, bits, flipped = borrow((inner, target, raw, flips))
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
            bits.values[node] ^= flipped.values[k]
            known.impurity[node] = _finite(spread / weight)
            bits.impurity[node] ^= flipped.impurity[k]
        else:
            bits.impurity[node] = flipped.impurity[k]
        known.n_rows[node] = (known.n_rows[left] + known.n_rows[left + 1]) ^ flipped.n_rows[k]
        known.weight[node] = _finite(weight)
        bits.weight[node] ^= flipped.weight[k]


@short_loop_kernel
def _guess(inner: Splits, source: Statistics, target: Statistics, raw: Statistics, flips: Statistics) -> None:
    """From the bottom up, put guesses from `source` in `target`, and flip some of their `raw` bits."""
    splits, known, out, bits, flipped = borrow((inner, source, target, raw, flips))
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
            bits.values[node, output] ^= flipped.values[k, output]
        out.n_rows[node] = n_rows ^ flipped.n_rows[k]
        out.weight[node] = _finite(weight)
        bits.weight[node] ^= flipped.weight[k]
        out.impurity[node] = _finite(spread / (weight * n_outputs))
        bits.impurity[node] ^= flipped.impurity[k]


@helper
def _finite(guess: float) -> float:
    """Processors disagree about the bits of a NaN."""
    return guess if abs(guess) < math.inf else 0.0
