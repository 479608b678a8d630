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
    arrays, n_outputs = (known, out, bits, flipped), known.values.shape[1]
    is_binary = True
    for k in range(len(splits.node)):
        is_binary &= splits.n_branches[k] == 2
    # Constant counts leave the usual trees with no inner loops.
    if is_binary and n_outputs == 0:
        _guess_all(splits, arrays, True, 0)
    elif is_binary and n_outputs == 1:
        _guess_all(splits, arrays, True, 1)
    else:
        _guess_all(splits, arrays, False, n_outputs)


@helper
def _guess_all(splits: Splits, arrays: tuple[Statistics, ...], is_binary: bool, n_outputs: int) -> None:
    known, out, bits, flipped = arrays
    for k in range(len(splits.node) - 1, -1, -1):
        node, count = splits.node[k], 2 if is_binary else splits.n_branches[k]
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
        out.impurity[node] = _finite(spread / (weight * n_outputs)) if n_outputs else 0.0
        bits.impurity[node] ^= flipped.impurity[k]


@helper
def _finite(guess: float) -> float:
    """Processors disagree about the bits of a NaN."""
    return guess if abs(guess) < math.inf else 0.0
