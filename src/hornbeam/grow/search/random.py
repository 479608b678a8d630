"""Extra trees' search: one random threshold per feature, and the best of those."""

import math

from hornbeam.arrays import Floats, Longs
from hornbeam.grow.columns.interface import Columns, gather, zero_rank
from hornbeam.grow.criteria.interface import Criterion, may_beat, new_side
from hornbeam.grow.entries import RANK_SHIFT, Sorter
from hornbeam.grow.sample import sides_of
from hornbeam.grow.search.cuts import (
    MISSING_LEFT,
    NO_CUT,
    THRESHOLD,
    TURN_SHIFT,
    Cut,
    Node,
    add_rows,
    consider,
    floor_for,
    is_perfect,
)
from hornbeam.grow.search.interface import Stateless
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


class RandomSearch(Stateless):
    def find_cut(self, criterion: Criterion, columns: Columns, node: Node, sorter: Sorter) -> Cut:
        best = NO_CUT
        for turn in range(len(node.features)):
            feature = node.features[turn]
            count = gather(columns, feature, node.rows, sorter.entries)
            threshold, last, missing_left = _draw_cut(columns, node, sorter.entries, count, turn)
            # Rows that were not gathered stay where they are, so move those on the other side.
            stay_left = count < len(node.rows) and zero_rank(columns, feature) <= last
            missing_rank = columns.scale.missing_rank[feature] if missing_left else -1
            moved = _keep_side(sorter.entries, count, (last, missing_rank), stay_left)
            side = new_side(criterion, node.totals, 1.0 * stay_left)
            side = add_rows(criterion, node.totals, side, moved, 1.0 - 2 * stay_left)
            name = turn << TURN_SHIFT | missing_left * MISSING_LEFT | last
            if may_beat(criterion, node.totals, side, floor_for(node, best, name)):
                best = consider(
                    criterion,
                    node,
                    side,
                    len(node.rows) - len(moved) if stay_left else len(moved),
                    name,
                    best,
                )
                if best.name == name:
                    node.notes[THRESHOLD] = threshold
                if is_perfect(node, best):
                    break
        return best


@helper
def _draw_cut(columns: Columns, node: Node, entries: Longs, count: int, turn: int) -> tuple[float, int, bool]:
    """Return a random threshold, the last rank at or below it, and whether missing values go left."""
    feature, scale = node.features[turn], columns.scale
    missing_rank = scale.missing_rank[feature]
    filler = zero_rank(columns, feature) if count < len(node.rows) else entries[0] >> RANK_SHIFT
    lows = tops = spread(entries, filler)
    highs = where(tops == missing_rank, 0, tops)
    for start in range(0, count, FLOATS):
        ranks = where(count_from(start) < count, load(entries, start) >> RANK_SHIFT, filler)
        lows, tops = smaller(lows, ranks), larger(tops, ranks)
        highs = larger(highs, where(ranks == missing_rank, 0, ranks))
    lowest, highest, top = smallest(lows), largest(highs), largest(tops)
    if lowest == highest:
        return math.inf, lowest, False
    values = scale.values[scale.value_start[feature] :]
    share = uniform(node.seed, _FIRST_COUNTER + 2 * turn)
    threshold = values[lowest] * (1 - share) + values[highest] * share
    if not values[lowest] <= threshold < values[highest]:
        threshold = values[lowest]
    missing_left = top == missing_rank and uniform(node.seed, _FIRST_COUNTER + 2 * turn + 1) < 0.5
    return threshold, _last_at_most(values, lowest, highest - lowest, threshold), missing_left


@helper
def _last_at_most(values: Floats, start: int, size: int, threshold: float) -> int:
    while size > 1:
        start += where(values[start + (size >> 1)] <= threshold, size >> 1, 0)
        size -= size >> 1
    return start


@helper
def _keep_side(entries: Longs, count: int, cut: tuple[int, int], right: bool) -> Longs:
    """Return the entries of one side, gathered at the start."""
    kept = 0
    for start in range(0, count, FLOATS):
        lanes = load(entries, start)
        sides = sides_of(lanes >> RANK_SHIFT, count_from(start) < count, cut[0], cut[1])
        store(entries, kept, compress(lanes, sides[1] if right else sides[0]))
        kept += count_true(sides[1] if right else sides[0])
    return entries[:kept]
