"""Extra trees' search: one random threshold per feature, and the best of those."""

import math

from hornbeam.arrays import Floats, Longs
from hornbeam.grow.columns.interface import Columns, gather, zero_rank
from hornbeam.grow.criteria.interface import Criterion, may_beat, new_side
from hornbeam.grow.entries import RANK_SHIFT, Sorter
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
from hornbeam.jit.lanes import larger, smaller, where

_FIRST_COUNTER = 1 << 32  # the counters below belong to the node's draw of features


class RandomSearch(Stateless):
    def find_cut(self, criterion: Criterion, columns: Columns, node: Node, sorter: Sorter) -> Cut:
        best = NO_CUT
        for turn in range(len(node.features)):
            feature = node.features[turn]
            entries = sorter.entries[: gather(columns, feature, node.rows, sorter.entries)]
            threshold, last, missing_left = _draw_cut(columns, node, entries, turn)
            # Rows that were not gathered stay where they are, so move those on the other side.
            stay_left = len(entries) < len(node.rows) and zero_rank(columns, feature) <= last
            missing_rank = columns.scale.missing_rank[feature] if missing_left else -1
            moved = _keep_side(entries, last, missing_rank, not stay_left)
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
def _draw_cut(columns: Columns, node: Node, entries: Longs, turn: int) -> tuple[float, int, bool]:
    """Return a random threshold, the last rank at or below it, and whether missing values go left."""
    feature, scale = node.features[turn], columns.scale
    missing_rank = scale.missing_rank[feature]
    lowest, highest, top = missing_rank, 0, 0
    if len(entries) < len(node.rows):
        lowest = highest = zero_rank(columns, feature)
    for i in range(len(entries)):
        rank = entries[i] >> RANK_SHIFT
        lowest, top = smaller(lowest, rank), larger(top, rank)
        highest = larger(highest, where(rank == missing_rank, 0, rank))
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
def _keep_side(entries: Longs, last: int, missing_rank: int, left: bool) -> Longs:
    """Return the entries of one side, gathered at the start. The rank `missing_rank` goes left."""
    count = 0
    for i in range(len(entries)):
        entries[count] = entry = entries[i]
        rank = entry >> RANK_SHIFT
        count += ((rank <= last) | (rank == missing_rank)) == left
    return entries[:count]
