"""Candidate cuts: which are allowed, which of two is better, and the scan over sorted rows."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hornbeam.arrays import Floats, Ints, Longs
from hornbeam.grow.entries import POSITION, RANK_SHIFT
from hornbeam.grow.greedy.criteria.interface import (
    Criterion,
    Side,
    Totals,
    add_row,
    gain,
    may_beat,
    new_side,
    predictions,
)
from hornbeam.jit import helper
from hornbeam.jit.lanes import where

TIE = 2.0**-40  # gains closer than this share of the node's loss are equal

# A cut's name is one integer: the turn of its feature in the node's draw, whether missing values go left, and
# the last rank that goes left. Of equal cuts the lowest name wins, in whichever order they are met.
TURN_SHIFT = 33
MISSING_LEFT = 1 << 32

# Where `Node.notes` keeps facts about the best cut so far.
MIDDLE, THRESHOLD = 0, 1
MIDPOINT = -math.inf  # as the threshold: put it between the neighbouring values


class Cut(NamedTuple):
    gain: float
    name: int


NO_CUT = Cut(-math.inf, -1)


class Parting(NamedTuple):
    """The `n_left` rows with a rank up to `last`, or of `missing_rank`, went left."""

    last: int
    missing_rank: int
    n_left: int


class Monotony(NamedTuple):
    """Each feature's direction (-1, 0 or 1; empty if all are free), and the bounds on a node's predictions."""

    direction: NDArray[np.int8]
    lowest: float
    highest: float


class Node(NamedTuple):
    """The node being split."""

    rows: Longs
    totals: Totals
    features: Ints  # those to try, in turn
    varying: Ints  # all that vary; empty if unknown
    number: int
    start: int  # of `rows`, among the tree's
    depth: int
    seed: int
    min_rows: int  # on each side
    min_weight: float
    monotony: Monotony
    notes: Floats


@helper
def floor_for(node: Node, best: Cut, name: int) -> float:
    """Return the gain above which a cut of this name, or a later one, may replace `best`."""
    margin = node.totals.loss * TIE
    return best.gain + (margin if name > best.name else -margin)


@helper
def is_perfect(node: Node, best: Cut) -> bool:
    return best.gain >= node.totals.ceiling - node.totals.loss * TIE


@helper
def consider(criterion: Criterion, node: Node, side: Side, n_left: int, name: int, best: Cut) -> Cut:
    """Return the better of `best` and the cut that has `side` on its left, if that is allowed."""
    totals, monotony = node.totals, node.monotony
    if n_left < node.min_rows or len(node.rows) - n_left < node.min_rows:
        return best
    if side.weight < node.min_weight or totals.weight - side.weight < node.min_weight:
        return best
    cut = Cut(gain(criterion, totals, side), name)
    if not cut.gain > floor_for(node, best, name):
        return best
    if len(monotony.direction) and monotony.direction[node.features[name >> TURN_SHIFT]]:
        left, right = predictions(criterion, totals, side)
        if monotony.direction[node.features[name >> TURN_SHIFT]] < 0:
            left, right = right, left
        if not monotony.lowest <= left <= right <= monotony.highest:
            return best
        node.notes[MIDDLE] = left / 2 + right / 2
    return cut


@helper
def scan(criterion: Criterion, node: Node, entries: Longs, start: tuple[Side, int, int], best: Cut) -> Cut:
    """Try every cut between two ranks of sorted entries.

    `start` is the side to begin with, its number of rows, and the cuts' name less the rank.
    """
    side, n_left, name = start
    floor = floor_for(node, best, name)
    for i in range(len(entries) - 1):
        side = add_row(criterion, node.totals, side, entries[i] & POSITION, 1.0)
        is_cut = entries[i] ^ entries[i + 1] > POSITION
        if may_beat(criterion, node.totals, side, where(is_cut, floor, math.inf)):
            best = consider(criterion, node, side, n_left + i + 1, name | entries[i] >> RANK_SHIFT, best)
            floor = floor_for(node, best, name | entries[i + 1] >> RANK_SHIFT)
    return best


@helper
def add_rows(criterion: Criterion, totals: Totals, side: Side, entries: Longs, sign: float) -> Side:
    for i in range(len(entries)):
        side = add_row(criterion, totals, side, entries[i] & POSITION, sign)
    return side


@helper
def count_below(entries: Longs, rank: int) -> int:
    """Return how many sorted entries have a lower rank, looking from the end."""
    count = len(entries)
    while count and entries[count - 1] >> RANK_SHIFT >= rank:
        count -= 1
    return count


@helper
def search_sorted(
    criterion: Criterion, node: Node, entries: Longs, turn: int, missing_rank: int, best: Cut
) -> Cut:
    """Try every cut of one feature, given the sorted entries of all rows, with missing values on either side."""
    present = count_below(entries, missing_rank)
    has_missing = int(present < len(entries))
    for missing_left in range(1 + has_missing):
        missing = entries[present : len(entries) if missing_left else present]
        side = add_rows(criterion, node.totals, new_side(criterion, node.totals, 0.0), missing, 1.0)
        start = (side, len(missing), turn << TURN_SHIFT | missing_left * MISSING_LEFT)
        # One missing entry at the end brings the cut between present and missing.
        best = scan(criterion, node, entries[: present + has_missing - missing_left], start, best)
    return best
