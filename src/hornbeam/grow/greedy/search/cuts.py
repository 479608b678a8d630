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
from hornbeam.model.lookup import place_of

TIE = 2.0**-40  # gains closer than this share of the node's loss are equal
_SHORTEST_SKIPPED = 12  # entries among which a run is looked for

# A cut's *split key* is one integer. From the high bits down: its feature's index in `Node.features`, whether
# missing values go left, and the last rank that goes left. Ties go to the lower key, whatever the order of search.
_NTH_SHIFT = 33
MISSING_LEFT = 1 << 32

# The items of `Node.notes`: the middle between the children's predictions, if monotonic; and the threshold.
MIDDLE, THRESHOLD = 0, 1
MIDPOINT = -math.inf  # as the threshold: put it between the neighbouring values


class Cut(NamedTuple):
    gain: float  # the drop in the node's loss, on its grid
    key: int  # the split key; -1 for no cut


NO_CUT = Cut(-math.inf, -1)


class AppliedCut(NamedTuple):
    """The `n_left` rows with a rank up to `last`, or of `missing_rank`, went left."""

    last: int
    missing_rank: int
    n_left: int


class Monotonicity(NamedTuple):
    """Each feature's direction (-1, 0 or 1; empty if all are free), and the bounds on a node's predictions."""

    direction: NDArray[np.int8]
    lowest: float  # prediction that a child may make
    highest: float  # likewise


class Node(NamedTuple):
    """The node being split."""

    rows: Longs  # of the table; an index into this is a *position*
    totals: Totals
    features: Ints  # those to try, in turn
    varying: Ints  # all that vary; empty if unknown
    number: int  # in the growing tree
    start: int  # of `rows`, among the tree's
    depth: int  # zero at the root
    seed: int  # of all its random draws
    min_rows: int  # on each side
    min_weight: float  # likewise, on the node's grid
    monotonic: Monotonicity
    notes: Floats  # about the best cut so far


@helper
def key_of(nth: int, missing_left: int) -> int:
    """Return the split key of the node's `nth` feature, with a rank of zero."""
    return nth << _NTH_SHIFT | missing_left * MISSING_LEFT


@helper
def nth_of(key: int) -> int:
    return key >> _NTH_SHIFT


@helper
def floor_for(node: Node, best: Cut, key: int) -> float:
    """Return the gain above which a cut with this split key, or a higher one, may replace `best`."""
    margin = node.totals.loss * TIE
    return best.gain + (margin if key > best.key else -margin)


@helper
def is_perfect(node: Node, best: Cut) -> bool:
    return best.gain >= node.totals.ceiling - node.totals.loss * TIE


@helper
def consider(criterion: Criterion, node: Node, side: Side, n_left: int, key: int, best: Cut) -> Cut:
    """Return the better of `best` and the cut that has `side` on its left, if that is allowed."""
    totals, monotonic = node.totals, node.monotonic
    if n_left < node.min_rows or len(node.rows) - n_left < node.min_rows:
        return best
    if side.weight < node.min_weight or totals.weight - side.weight < node.min_weight:
        return best
    cut = Cut(gain(criterion, totals, side), key)
    if not cut.gain > floor_for(node, best, key):
        return best
    if len(monotonic.direction) and monotonic.direction[node.features[nth_of(key)]]:
        left, right = predictions(criterion, totals, side)
        if monotonic.direction[node.features[nth_of(key)]] < 0:
            left, right = right, left
        if not monotonic.lowest <= left <= right <= monotonic.highest:
            return best
        node.notes[MIDDLE] = left / 2 + right / 2
    return cut


@helper
def scan(criterion: Criterion, node: Node, entries: Longs, side: Side, n_left: int, key: int, best: Cut) -> Cut:
    """Try every cut between two ranks of sorted entries.

    The left side starts as `side`, with `n_left` rows. `key` is the cuts' split key less the rank.
    """
    floor = floor_for(node, best, key)
    for i in range(len(entries) - 1):
        side = add_row(criterion, node.totals, side, entries[i] & POSITION, 1.0)
        is_cut = entries[i] ^ entries[i + 1] > POSITION  # whether their ranks differ
        if may_beat(criterion, node.totals, side, where(is_cut, floor, math.inf)):
            best = consider(criterion, node, side, n_left + i + 1, key | entries[i] >> RANK_SHIFT, best)
            floor = floor_for(node, best, key | entries[i + 1] >> RANK_SHIFT)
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
def long_run(entries: Longs, missing_rank: int) -> tuple[int, int]:
    """Return the start and stop of the sorted entries that tie with the middle one, if skipping those pays."""
    size, middle = len(entries), len(entries) >> 1
    rank = entries[middle] >> RANK_SHIFT
    if size < _SHORTEST_SKIPPED or rank == missing_rank or entries[middle + (size >> 3)] >> RANK_SHIFT != rank:
        return 0, 0
    before = place_of(entries, 0, middle, (rank << RANK_SHIFT) - 1)
    start = before + (entries[before] >> RANK_SHIFT < rank)
    stop = place_of(entries, middle, size - middle, rank << RANK_SHIFT | POSITION) + 1
    return (start, stop) if stop - start > size - stop else (0, 0)


@helper
def search_sorted(
    criterion: Criterion, node: Node, entries: Longs, run: tuple[int, int], nth: int, missing_rank: int, best: Cut
) -> Cut:
    """Try every cut of one feature, given its sorted entries, with missing values on either side.

    The entries from the start to the stop of `run` tie, and their rows are never added. One scan leads up to them
    from an empty side. Another goes on from the last of them, after taking what follows off a full side.
    """
    present, (start, end) = count_below(entries, missing_rank), run
    has_missing, has_run = int(present < len(entries)), int(start < end)
    for missing_left in range(1 + has_missing):
        # One missing entry at the end brings the cut between present and missing.
        stop, key = present + has_missing - missing_left, key_of(nth, missing_left)
        for beyond_run in range(has_run & (start == 0), 1 + (has_run & (end < stop))):
            if beyond_run:
                moved = entries[end - 1 : present if missing_left else len(entries)]
                scanned = entries[end - 1 : stop]
            else:
                moved = entries[present : len(entries) if missing_left else present]
                scanned = entries[: start + 1 if has_run else stop]
            side = new_side(criterion, node.totals, float(beyond_run))
            side = add_rows(criterion, node.totals, side, moved, 1.0 - 2 * beyond_run)
            n_left = len(node.rows) - len(moved) if beyond_run else len(moved)
            best = scan(criterion, node, scanned, side, n_left, key, best)
    return best
