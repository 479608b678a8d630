"""Extra trees' search: one random threshold per feature, and the best of those."""

import math
from typing import NamedTuple

from hornbeam.arrays import Floats, Longs
from hornbeam.grow.entries import RANK_SHIFT, Sorter
from hornbeam.grow.greedy.columns.interface import AnyColumns, zero_rank
from hornbeam.grow.greedy.columns.sparse import SparseColumns, gather_sparse
from hornbeam.grow.greedy.criteria.interface import Criterion, Side, may_beat, new_side
from hornbeam.grow.greedy.sample import sides_of
from hornbeam.grow.greedy.search.cuts import (
    NO_CUT,
    THRESHOLD,
    Cut,
    Node,
    add_rows,
    consider,
    floor_for,
    is_perfect,
    key_of,
)
from hornbeam.jit import helper
from hornbeam.jit.chance import uniform
from hornbeam.jit.lanes import (
    FLOATS,
    compress,
    count_from,
    count_true,
    larger,
    largest,
    load,
    smaller,
    smallest,
    spread,
    store,
    where,
)

_FIRST_COUNTER = 1 << 32  # the counters below belong to the node's draw of features


class RandomCut(NamedTuple):
    threshold: float  # the value that was drawn
    last: int  # the last rank at or below the threshold
    left_rank: int  # the rank of missing values if they go left, else -1


class SparseRandomSearch(NamedTuple):
    def find_cut(self, criterion: Criterion, columns: SparseColumns, node: Node, sorter: Sorter) -> Cut:
        best, entries = NO_CUT, sorter.entries
        for nth in range(len(node.features)):
            feature = node.features[nth]
            count = gather_sparse(columns, feature, node.rows, entries)
            drawn = draw_from_ranks(columns, node, entries, count, nth)
            # Rows that were not gathered stay where they are, so move those on the other side.
            stay_left, n_moved = count < len(node.rows) and zero_rank(columns, feature) <= drawn.last, 0
            for start in range(0, count, FLOATS):
                lanes = load(entries, start)
                left, right = sides_of(lanes >> RANK_SHIFT, count_from(start) < count, drawn.last, drawn.left_rank)
                store(entries, n_moved, compress(lanes, right if stay_left else left))
                n_moved += count_true(right if stay_left else left)
            side = new_side(criterion, node.totals, 1.0 * stay_left)
            side = add_rows(criterion, node.totals, side, entries[:n_moved], 1.0 - 2 * stay_left)
            n_left = len(node.rows) - n_moved if stay_left else n_moved
            best = offer(criterion, node, side, n_left, nth, drawn, best)
            if is_perfect(node, best):
                break
        return best


@helper
def offer(criterion: Criterion, node: Node, side: Side, n_left: int, nth: int, drawn: RandomCut, best: Cut) -> Cut:
    """Return the better of `best` and a drawn cut, given its left side and the number of rows there."""
    key = key_of(nth, int(drawn.left_rank >= 0)) | drawn.last
    if may_beat(criterion, node.totals, side, floor_for(node, best, key)):
        best = consider(criterion, node, side, n_left, key, best)
        if best.key == key:
            node.notes[THRESHOLD] = drawn.threshold
    return best


@helper
def draw_threshold(node: Node, nth: int, lowest: float, highest: float) -> float:
    """Return a random threshold in [lowest, highest), or infinity if only missing values differ."""
    share = uniform(node.seed, _FIRST_COUNTER + 2 * nth)
    threshold = lowest * (1 - share) + highest * share
    if lowest <= threshold < highest:
        return threshold
    return lowest if lowest < highest else math.inf


@helper
def draw_left_rank(node: Node, nth: int, threshold: float, missing_rank: int) -> int:
    """Return `missing_rank` or -1, as a coin sends missing values left or not."""
    return missing_rank if threshold < math.inf and uniform(node.seed, _FIRST_COUNTER + 2 * nth + 1) < 0.5 else -1


@helper
def draw_between(node: Node, nth: int, values: Floats, lowest: int, highest: int) -> tuple[float, int]:
    """Return a random threshold between the values of two ranks, and the last rank at or below it."""
    threshold, last, size = draw_threshold(node, nth, values[lowest], values[highest]), lowest, highest - lowest
    while size > 1:
        last += where(values[last + (size >> 1)] <= threshold, size >> 1, 0)
        size -= size >> 1
    return threshold, last


@helper
def draw_from_ranks(columns: AnyColumns, node: Node, entries: Longs, count: int, nth: int) -> RandomCut:
    """Draw a feature's cut from its `count` gathered entries."""
    feature, lookup = node.features[nth], columns.lookup
    missing_rank = lookup.missing_rank[feature]
    filler = zero_rank(columns, feature) if count < len(node.rows) else entries[0] >> RANK_SHIFT
    lows = tops = spread(entries, filler)
    highs = where(tops == missing_rank, 0, tops)
    for start in range(0, count, FLOATS):
        ranks = where(count_from(start) < count, load(entries, start) >> RANK_SHIFT, filler)
        lows, tops = smaller(lows, ranks), larger(tops, ranks)
        highs = larger(highs, where(ranks == missing_rank, 0, ranks))
    values = lookup.values[lookup.value_start[feature] :]
    threshold, last = draw_between(node, nth, values, smallest(lows), largest(highs))
    has_missing = largest(tops) == missing_rank
    return RandomCut(threshold, last, draw_left_rank(node, nth, threshold, missing_rank) if has_missing else -1)
