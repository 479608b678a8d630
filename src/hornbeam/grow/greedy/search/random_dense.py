"""Extra trees' search of dense features. It draws the cuts of the sparse search, by three shorter ways.

- The range of an exact feature is known from `Ranges`, and one comparison of a row's codes *marks* the sides
  that the row takes in up to 64 such features.
- A small node reads the values of any other feature from the table. Through ranks, each would cost two cache
  misses of its own.
- What is left goes through its ranks.
"""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from hornbeam.arrays import Bools, Bytes, Floats, Longs
from hornbeam.data.blocks import Strided
from hornbeam.grow.entries import RANK_SHIFT, Sorter
from hornbeam.grow.greedy.columns.dense import (
    EXACT,
    MISSING_CODE,
    DenseColumns,
    gather_dense,
    load_codes,
    prefetch_ahead,
)
from hornbeam.grow.greedy.criteria.binned import side_at
from hornbeam.grow.greedy.criteria.interface import Criterion, Side, new_side
from hornbeam.grow.greedy.criteria.many_classes import FewClasses
from hornbeam.grow.greedy.criteria.scalar import Scalar
from hornbeam.grow.greedy.sample import sides_of
from hornbeam.grow.greedy.search.cuts import NO_CUT, THRESHOLD, Cut, Node, add_rows, is_perfect, nth_of
from hornbeam.grow.greedy.search.random import (
    RandomCut,
    draw_between,
    draw_from_ranks,
    draw_left_rank,
    draw_threshold,
    offer,
)
from hornbeam.jit import dispatched, helper
from hornbeam.jit.lanes import (
    BYTES,
    FLOATS,
    bits,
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
    total,
    where,
)

_DIRECT_UP_TO = 1024  # rows
_MARKS_FROM = 4  # rows; in fewer, one of the first features is likely to be perfect
_FEW_SLOTS = 8  # an even number
_MARKED_FEATURES = 2 * BYTES


class PackedRanks(NamedTuple):
    """Per row, ``words >> shift & mask`` is a rank that the cut compares with `last` and `left_rank`."""

    words: Longs
    shift: int
    mask: int
    last: int
    left_rank: int


class InLanes(NamedTuple):
    """Sums a side that is just a weight and an amount."""

    def sum_left(self, criterion: Any, node: Node, packed: PackedRanks, spare: Longs) -> tuple[Side, int]:
        weights = amounts = spread(criterion.amounts, 0.0)
        count = 0
        for start in range(0, len(node.rows), FLOATS):
            left = _goes_left(packed, start, len(node.rows))
            weights += where(left, load(criterion.weights.by_position, start), 0.0)
            amounts += where(left, load(criterion.amounts, start), 0.0)
            count += count_true(left)
        return Side(total(weights), total(amounts), 0.0), count


class RowByRow(NamedTuple):
    """Sums any side, by moving the rows of the smaller one."""

    def sum_left(self, criterion: Any, node: Node, packed: PackedRanks, spare: Longs) -> tuple[Side, int]:
        size, count, n_moved = len(node.rows), 0, 0
        for start in range(0, size, FLOATS):
            count += count_true(_goes_left(packed, start, size))
        from_full = 2 * count > size
        for start in range(0, size, FLOATS):
            ranks = load(packed.words, start) >> packed.shift & packed.mask
            left, right = sides_of(ranks, count_from(start) < size, packed.last, packed.left_rank)
            store(spare, n_moved, compress(count_from(start), right if from_full else left))
            n_moved += count_true(right if from_full else left)
        side = new_side(criterion, node.totals, 1.0 * from_full)
        return add_rows(criterion, node.totals, side, spare[:n_moved], 1.0 - 2 * from_full), count


class ByClass(NamedTuple):
    """Sums a side of one output of classes. A node that has few of them takes a pass in lanes for each."""

    sums: Floats  # (slots, 1)

    def sum_left(self, criterion: Any, node: Node, packed: PackedRanks, spare: Longs) -> tuple[Side, int]:
        n_slots, count = node.totals.n_statistics, 0
        if n_slots > len(self.sums):
            return sum_left(RowByRow(), criterion, node, packed, spare)
        for k in range(0, n_slots, 2):
            ones, others, count = spread(self.sums[0], 0.0), spread(self.sums[0], 0.0), 0
            for start in range(0, len(node.rows), FLOATS):
                left, slots = _goes_left(packed, start, len(node.rows)), load(criterion.rows, start)
                weights = where(left, load(criterion.weights.by_position, start), 0.0)
                ones, others = (
                    where(slots == k, ones + weights, ones),
                    where(slots == k + 1, others + weights, others),
                )
                count += count_true(left)
            self.sums[k, 0], self.sums[k + 1, 0] = total(ones), total(others)
        return side_at(criterion, node.totals, self.sums, 0), count


Summing: TypeAlias = InLanes | ByClass | RowByRow


class DenseRandomSearch(NamedTuple):
    summing: Summing  # how the rows of a side are added up
    matrix: Strided  # the table
    is_direct: Bytes  # per feature, whether its values may be read from the matrix
    values: Floats  # by position, of the feature that is read from the matrix
    marks: Longs  # (words, rows): a bit per feature, set if the row goes right
    lasts: Bytes  # per feature that can be marked, the last rank that goes left
    thresholds: Floats  # likewise

    def find_cut(self, criterion: Criterion, columns: DenseColumns, node: Node, sorter: Sorter) -> Cut:
        best, entries = NO_CUT, sorter.entries
        _mark(self, columns, node)
        for nth in range(len(node.features)):
            feature = node.features[nth]
            if _is_marked(columns, node, feature):
                drawn = RandomCut(self.thresholds[feature], self.lasts[feature], -1)
                packed = PackedRanks(self.marks[feature >> 6], feature & 63, 1, 0, -1)  # its bit is the rank
            else:
                if _reads_directly(self, node, nth):
                    drawn = _draw_from_values(self, columns, node, entries, nth)
                else:
                    gather_dense(columns.table, feature, node.rows, entries)
                    drawn = draw_from_ranks(columns, node, entries, len(node.rows), nth)
                packed = PackedRanks(entries, RANK_SHIFT, -1, drawn.last, drawn.left_rank)
            side, n_left = sum_left(self.summing, criterion, node, packed, sorter.spare)
            best = offer(criterion, node, side, n_left, nth, drawn, best)
            if is_perfect(node, best):
                break
        return best

    def as_rank_cut(self, columns: DenseColumns, node: Node, cut: Cut, ranks: Longs) -> Cut:
        nth, matrix = nth_of(cut.key), self.matrix
        if not _reads_directly(self, node, nth):
            return cut
        column, last = matrix.flat[node.features[nth] * matrix.column_step :], 0
        for i in range(len(node.rows)):
            is_left = column[node.rows[i] * matrix.row_step] <= node.notes[THRESHOLD]
            last = larger(last, where(is_left, ranks[i], 0))
        return Cut(cut.gain, cut.key | last)


def new_dense_random_search(
    matrix: Strided, n_rows: int, is_direct: Bools, criterion: Criterion
) -> DenseRandomSearch:
    summing: Summing = ByClass(np.empty((_FEW_SLOTS, 1))) if isinstance(criterion, FewClasses) else RowByRow()
    return DenseRandomSearch(
        InLanes() if isinstance(criterion, Scalar) else summing,
        matrix,
        is_direct.astype(np.uint8),
        np.empty(_DIRECT_UP_TO + FLOATS),
        np.empty((_MARKED_FEATURES // BYTES, n_rows + FLOATS), np.int64),
        np.zeros(_MARKED_FEATURES, np.uint8),
        np.empty(_MARKED_FEATURES),
    )


@dispatched
def sum_left(
    summing: Summing, criterion: Criterion, node: Node, packed: PackedRanks, spare: Longs
) -> tuple[Side, int]:
    """Return the side of the rows that go left, and their number."""
    return summing.sum_left(criterion, node, packed, spare)


@helper
def _goes_left(packed: PackedRanks, start: int, size: int) -> Any:
    ranks = load(packed.words, start) >> packed.shift & packed.mask
    return sides_of(ranks, count_from(start) < size, packed.last, packed.left_rank)[0]


@helper
def _is_marked(columns: DenseColumns, node: Node, feature: int) -> bool:
    has_ranges = (len(node.rows) >= _MARKS_FROM) & (len(node.varying) > 0) & (feature < _MARKED_FEATURES)
    return bool(
        has_ranges & (columns.table.rank_row[feature] == EXACT) & (columns.ranges.highest[feature] < MISSING_CODE)
    )


@helper
def _mark(search: DenseRandomSearch, columns: DenseColumns, node: Node) -> None:
    """Draw the cuts of the features that can be marked, and set a row's bit for each in which it goes right."""
    table, ranges, lookup, rows, words = columns.table, columns.ranges, columns.lookup, node.rows, 0
    for nth in range(len(node.features)):
        feature = node.features[nth]
        if _is_marked(columns, node, feature):
            words |= 1 << (feature >> 6)  # a bit for each word of 64 features that has a marked one
            values = lookup.values[lookup.value_start[feature] :]
            cut = draw_between(node, nth, values, ranges.lowest[feature], ranges.highest[feature])
            search.thresholds[feature], search.lasts[feature] = cut
    for word in range(len(search.marks)):
        codes, marks, lasts = table.codes[word * BYTES :], search.marks[word], load(search.lasts, word * BYTES)
        for i in range(len(rows) if words >> word & 1 else 0):  # only the words with a marked feature
            prefetch_ahead(codes, table.stride, rows, i)
            marks[i] = bits(load_codes(codes, rows[i] * table.stride, table.stride <= BYTES // 4) > lasts)


@helper
def _reads_directly(search: DenseRandomSearch, node: Node, nth: int) -> bool:
    return len(node.rows) <= _DIRECT_UP_TO and search.is_direct[node.features[nth]] > 0


@helper
def _draw_from_values(
    search: DenseRandomSearch, columns: DenseColumns, node: Node, entries: Longs, nth: int
) -> RandomCut:
    """Give the rows entries with the rank 0 up to the threshold, and 1 above it."""
    matrix, values, feature = search.matrix, search.values, node.features[nth]
    column, missing_rank = matrix.flat[feature * matrix.column_step :], columns.lookup.missing_rank[feature]
    for i in range(len(node.rows)):
        values[i] = column[node.rows[i] * matrix.row_step]
    lows, highs, n_missing = spread(values, math.inf), spread(values, -math.inf), 0
    for start in range(0, len(node.rows), FLOATS):
        lanes = where(count_from(start) < len(node.rows), load(values, start), values[0])
        lows, highs = smaller(lanes, lows), larger(lanes, highs)  # NaN gives way
        n_missing += FLOATS - count_true(lanes <= math.inf)
    threshold = draw_threshold(node, nth, smallest(lows) + 0.0, largest(highs) + 0.0)
    for start in range(0, len(node.rows), FLOATS):
        lanes = load(values, start)
        ranks = where(lanes <= threshold, 0, where(lanes > threshold, 1, spread(entries, missing_rank)))
        store(entries, start, ranks << RANK_SHIFT | count_from(start))
    return RandomCut(threshold, 0, draw_left_rank(node, nth, threshold, missing_rank) if n_missing else -1)
