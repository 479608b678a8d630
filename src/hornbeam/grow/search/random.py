"""Extra trees' search: one random threshold per feature, and the best of those."""

import math
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Array, Bytes, Floats, Longs
from hornbeam.data.blocks import Strided, strided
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
    Parting,
    add_rows,
    consider,
    floor_for,
    is_perfect,
)
from hornbeam.jit import dispatched, helper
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
_DIRECT_UP_TO = 1024  # rows


class Drawn(NamedTuple):
    """A random cut, whose rows' entries are in the sorter."""

    n_entries: int
    threshold: float
    last: int  # the last rank at or below the threshold
    has_missing: bool


class Ranked(NamedTuple):
    """Draws cuts from the columns' ranks."""

    def draw_cut(self, columns: Columns, node: Node, entries: Longs, turn: int) -> Drawn:
        return _draw_from_ranks(columns, node, entries, turn)

    def relabel(self, columns: Columns, node: Node, entries: Longs, turn: int) -> None:
        pass


class Direct(NamedTuple):
    """Reads a small node's values from the table. Through ranks, each would cost two cache misses of its own."""

    matrix: Strided
    is_direct: Bytes  # per feature
    values: Floats

    def draw_cut(self, columns: Columns, node: Node, entries: Longs, turn: int) -> Drawn:
        if _reads_directly(self, node, turn):
            return _draw_from_values(self, columns, node, entries, turn)
        return _draw_from_ranks(columns, node, entries, turn)

    def relabel(self, columns: Columns, node: Node, entries: Longs, turn: int) -> None:
        if _reads_directly(self, node, turn):
            _draw_from_values(self, columns, node, entries, turn)


class RandomSearch(NamedTuple):
    source: Ranked | Direct

    def start_tree(self) -> None:
        pass

    def find_cut(self, criterion: Criterion, columns: Columns, node: Node, sorter: Sorter) -> Cut:
        best = NO_CUT
        for turn in range(len(node.features)):
            feature = node.features[turn]
            count, threshold, last, has_missing = draw_cut(self.source, columns, node, sorter.entries, turn)
            missing_left = (
                has_missing and threshold < math.inf and uniform(node.seed, _FIRST_COUNTER + 2 * turn + 1) < 0.5
            )
            # Rows that were not gathered stay where they are, so move those on the other side.
            stay_left = count < len(node.rows) and zero_rank(columns, feature) <= last
            missing_rank = columns.scale.missing_rank[feature] if missing_left else -1
            moved = _keep_side(sorter.entries, count, (last, missing_rank), stay_left)
            side = new_side(criterion, node.totals, 1.0 * stay_left)
            side = add_rows(criterion, node.totals, side, moved, 1.0 - 2 * stay_left)
            name = turn << TURN_SHIFT | missing_left * MISSING_LEFT | last
            if may_beat(criterion, node.totals, side, floor_for(node, best, name)):
                n_left = len(node.rows) - len(moved) if stay_left else len(moved)
                best = consider(criterion, node, side, n_left, name, best)
                if best.name == name:
                    node.notes[THRESHOLD] = threshold
                if is_perfect(node, best):
                    break
        return best

    def settle(self, columns: Columns, node: Node, cut: Cut, entries: Longs) -> Cut:
        relabel(self.source, columns, node, entries, cut.name >> TURN_SHIFT)
        return cut

    def follow_split(self, node: Node, sorter: Sorter, parting: Parting) -> None:
        pass


def direct_source(values: Array, is_direct: Array) -> Direct:
    return Direct(strided(values), is_direct.astype(np.uint8), np.empty(_DIRECT_UP_TO + FLOATS))


@dispatched
def draw_cut(source: Ranked | Direct, columns: Columns, node: Node, entries: Longs, turn: int) -> Drawn:
    """Draw the cut of the feature whose turn it is. Either source gives the same threshold."""
    return source.draw_cut(columns, node, entries, turn)


@dispatched
def relabel(source: Ranked | Direct, columns: Columns, node: Node, entries: Longs, turn: int) -> None:
    """Make all rows' entries agree with the ranks in which the cut was drawn."""
    source.relabel(columns, node, entries, turn)


@helper
def _threshold(node: Node, turn: int, lowest: float, highest: float) -> float:
    """Return a random threshold in [lowest, highest), or infinity if only missing values differ."""
    share = uniform(node.seed, _FIRST_COUNTER + 2 * turn)
    threshold = lowest * (1 - share) + highest * share
    if lowest <= threshold < highest:
        return threshold
    return lowest if lowest < highest else math.inf


@helper
def _draw_from_ranks(columns: Columns, node: Node, entries: Longs, turn: int) -> Drawn:
    feature, scale = node.features[turn], columns.scale
    count, missing_rank = gather(columns, feature, node.rows, entries), scale.missing_rank[feature]
    filler = zero_rank(columns, feature) if count < len(node.rows) else entries[0] >> RANK_SHIFT
    lows = tops = spread(entries, filler)
    highs = where(tops == missing_rank, 0, tops)
    for start in range(0, count, FLOATS):
        ranks = where(count_from(start) < count, load(entries, start) >> RANK_SHIFT, filler)
        lows, tops = smaller(lows, ranks), larger(tops, ranks)
        highs = larger(highs, where(ranks == missing_rank, 0, ranks))
    last, highest, values = smallest(lows), largest(highs), scale.values[scale.value_start[feature] :]
    threshold, size = _threshold(node, turn, values[last], values[highest]), highest - last
    while size > 1:
        last += where(values[last + (size >> 1)] <= threshold, size >> 1, 0)
        size -= size >> 1
    return Drawn(count, threshold, last, largest(tops) == missing_rank)


@helper
def _reads_directly(source: Direct, node: Node, turn: int) -> bool:
    return len(node.rows) <= _DIRECT_UP_TO and source.is_direct[node.features[turn]] > 0


@helper
def _draw_from_values(source: Direct, columns: Columns, node: Node, entries: Longs, turn: int) -> Drawn:
    """The entries get the rank 0 up to the threshold, and 1 above it."""
    (flat, row_step, column_step), values, rows, feature = (
        source.matrix,
        source.values,
        node.rows,
        node.features[turn],
    )
    column, lowest, highest, n_missing = flat[feature * column_step :], math.inf, -math.inf, 0
    for i in range(len(rows)):
        values[i] = value = column[rows[i] * row_step] + 0.0
        lowest, highest = smaller(value, lowest), larger(value, highest)
        n_missing += math.isnan(value)
    threshold, missing = (
        _threshold(node, turn, lowest, highest),
        spread(entries, columns.scale.missing_rank[feature]),
    )
    for start in range(0, len(rows), FLOATS):
        lanes = load(values, start)
        ranks = where(lanes <= threshold, 0, where(lanes > threshold, 1, missing))
        store(entries, start, ranks << RANK_SHIFT | count_from(start))
    return Drawn(len(rows), threshold, 0, n_missing > 0)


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
