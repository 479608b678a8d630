"""Dense features: a byte code per value, by row and by column, and full ranks only where a byte is too coarse.

A feature with at most 255 distinct values is *exact*: its byte code is its rank. In any other, a code stands for
a run of ranks that holds about 1/255 of the rows. The code 255 means missing. A long float32 table keeps no
ranks of its continuous features, which are read from its own bits.
"""

from typing import Any, NamedTuple

import numpy as np

from hornbeam.arrays import Bytes, Ints, Longs
from hornbeam.grow.entries import RANK_SHIFT
from hornbeam.grow.greedy.columns.bit_ranks import STORED, BitRanks, offset_shift, rank_of
from hornbeam.grow.greedy.columns.interface import RankLookup
from hornbeam.jit import helper, prefetch
from hornbeam.jit.lanes import (
    BYTES,
    FLOATS,
    INTS,
    bits,
    compress,
    count_from,
    count_true,
    lanes_of_bits,
    larger,
    load,
    load_quarter,
    lowest_bit,
    positions,
    smaller,
    spread,
    store,
)

MISSING_CODE = 255
_LOOK_AHEAD = 24  # rows; enough to hide a fetch from main memory
_BY_COLUMN_FROM = 16  # a node with more than one row in so many reads by column
_LARGE = 2048  # rows, which no longer sit in the cache
_PREVIEW = 256  # if all features vary in this many of a large node's rows, the table's ranges will do
_MOST_FETCHED = 64  # features
EXACT = 0  # the `rank_row` of an exact feature


class Codes(NamedTuple):
    """The encoded table, which all threads share."""

    codes: Bytes  # flat, `stride` to a row, and padded for lanes
    stride: int  # bytes from one row's codes to the next's
    by_column: Bytes  # the same codes, flat, feature after feature
    rank_row: Ints  # each feature's row in `ranks` and `first_rank`, or EXACT
    ranks: Ints  # (rank rows, rows)
    first_rank: Ints  # (rank rows, 256): each code's lowest rank
    coarse: Longs  # one bit per feature that is not exact
    highest: Bytes  # as in `Ranges`, for the whole table
    top: Bytes  # likewise
    bit_ranks: BitRanks  # for the features that leave their row of `ranks` unwritten


class CodeReader(NamedTuple):
    """The code of a row and feature is ``codes[row * row_step + feature * feature_step]``."""

    codes: Bytes
    row_step: int
    feature_step: int


class Ranges(NamedTuple):
    """Per feature, bounds on the codes in the current node. They hold for features found to vary."""

    lowest: Bytes  # code
    highest: Bytes  # code, which is MISSING_CODE if a value may be missing
    top: Bytes  # one above the highest code of a value that is present


class DenseColumns(NamedTuple):
    lookup: RankLookup  # from ranks to values
    table: Codes  # shared by all threads
    ranges: Ranges  # this thread's own
    needs_tight_ranges: bool  # whether `ranges` must be the node's own, and not just bounds on them

    def varies(self, feature: int, rows: Longs) -> bool:
        table, ranges = self.table, self.ranges
        ranges.lowest[feature] = 0
        ranges.highest[feature], ranges.top[feature] = table.highest[feature], table.top[feature]
        return _differ_in_rank(table, feature, rows)

    def list_varying(self, rows: Longs, allowed: Longs, out: Ints) -> int:
        count = 0
        for word in range(len(allowed)):
            varying = _find_ranges(self, word * BYTES, rows, allowed[word])
            unsure = allowed[word] & self.table.coarse[word] & ~varying
            while unsure:
                varying |= _differ_in_code(self, word * BYTES + lowest_bit(unsure), rows) << lowest_bit(unsure)
                unsure ^= 1 << lowest_bit(unsure)
            while varying:
                start = lowest_bit(varying) & -INTS  # rounded down to whole lanes
                chosen = lanes_of_bits(out, varying >> start)
                store(out, count, compress(positions(out) + (word * BYTES + start), chosen))
                count, varying = count + count_true(chosen), varying & ~((1 << INTS) - 1 << start)  # less those
        return count

    def list_ranks(self, feature: int, rows: Longs, ranks: Longs) -> None:
        gather_ranks(self.table, feature, rows, ranks)

    def fetch(self, rows: Longs) -> None:
        matrix = self.table.bit_ranks.matrix
        for i in range(len(rows) if 1 < matrix.row_step <= _MOST_FETCHED else 0):
            first = rows[i] * matrix.row_step
            for word in range(first, first + matrix.row_step - 1, INTS):
                prefetch(matrix.flat, word)
            prefetch(matrix.flat, first + matrix.row_step - 1)

    def for_thread(self) -> "DenseColumns":
        """Return the same features with a workspace of their own."""
        return self._replace(ranges=Ranges(*np.empty((3, len(self.table.coarse) * BYTES), np.uint8)))


@helper
def reader_for(table: Codes, rows: Longs) -> CodeReader:
    """Return the copy of the codes that misses the cache less: by column while a node has many of the rows."""
    if len(rows) * _BY_COLUMN_FROM > table.ranks.shape[1]:
        return CodeReader(table.by_column, 1, table.ranks.shape[1])
    return CodeReader(table.codes, table.stride, 1)


@helper
def gather_dense(table: Codes, feature: int, rows: Longs, entries: Longs) -> None:
    """Write every row's entry at its position."""
    _gather(table, feature, rows, entries, True)


@helper
def gather_ranks(table: Codes, feature: int, rows: Longs, ranks: Longs) -> None:
    """Write every row's rank at its position."""
    _gather(table, feature, rows, ranks, False)


@helper
def _gather(table: Codes, feature: int, rows: Longs, out: Longs, as_entries: bool) -> None:
    shift = RANK_SHIFT * as_entries
    if table.rank_row[feature] == EXACT:
        reader = reader_for(table, rows)
        codes = reader.codes[feature * reader.feature_step :]
        for i in range(len(rows)):
            out[i] = codes[rows[i] * reader.row_step] << shift | i * as_entries
    else:
        words, step = _words_of(table, feature)
        for i in range(len(rows)):
            out[i] = words[rows[i] * step]
        is_stored = table.bit_ranks.floor[feature] == STORED
        for i in range(0, len(rows) if as_entries or not is_stored else 0, FLOATS):
            ranks = load(out, i) if is_stored else rank_of(table.bit_ranks, feature, load(out, i))
            store(out, i, ranks << shift | count_from(i) * int(as_entries))


@helper
def gather_entries(table: Codes, feature: int, rows: Longs, chosen: Longs) -> None:
    """Turn the `chosen` positions into their entries."""
    for k in range(len(chosen)):
        chosen[k] |= rank_at(table, feature, rows[chosen[k]]) << RANK_SHIFT


@helper
def rough_rank(table: Codes, feature: int, row: int, lowest: int, n_ranks: int) -> int:
    """Return a row's rank, given those of its code. It may be rounded down by the `offset_shift` of those."""
    if table.bit_ranks.offsets.shape[1] and table.bit_ranks.floor[feature] != STORED:
        return int(lowest + (table.bit_ranks.offsets[feature, row] << offset_shift(n_ranks)))
    return rank_at(table, feature, row)


@helper
def rank_at(table: Codes, feature: int, row: int) -> int:
    if table.rank_row[feature] == EXACT:
        return int(table.codes[row * table.stride + feature])
    words, step = _words_of(table, feature)
    word = words[row * step]
    return int(word if table.bit_ranks.floor[feature] == STORED else rank_of(table.bit_ranks, feature, word))


@helper
def _words_of(table: Codes, feature: int) -> tuple[Ints, int]:
    """Return the ranks or the bits of a feature that is not exact, and the step from row to row."""
    matrix = table.bit_ranks.matrix
    if table.bit_ranks.floor[feature] == STORED:
        return table.ranks[table.rank_row[feature]], 1
    return matrix.flat[feature * matrix.column_step :], matrix.row_step


@helper
def prefetch_ahead(codes: Bytes, stride: int, rows: Longs, i: int) -> None:
    if _LARGE <= len(rows) > i + _LOOK_AHEAD:
        prefetch(codes, rows[i + _LOOK_AHEAD] * stride)


@helper
def _differ_in_rank(table: Codes, feature: int, rows: Longs) -> bool:
    i, first = 1, rank_at(table, feature, rows[0])
    while i < len(rows) and rank_at(table, feature, rows[i]) == first:
        i += 1
    return i < len(rows)


@helper
def _differ_in_code(columns: DenseColumns, feature: int, rows: Longs) -> bool:
    """Return whether rows that share a code differ in rank."""
    table, code = columns.table, columns.ranges.lowest[feature]
    first_rank = table.first_rank[table.rank_row[feature]]
    has_several = code < MISSING_CODE and first_rank[code + 1] - first_rank[code] > 1
    return has_several and _differ_in_rank(table, feature, rows)


@helper
def _find_ranges(columns: DenseColumns, first: int, rows: Longs, wanted: int) -> int:
    """Find the ranges of 64 features from `first`. Return a bit for each wanted one whose codes vary."""
    table, codes = columns.table, columns.table.codes[first:]
    previews = len(rows) >= _LARGE and not columns.needs_tight_ranges
    lowest, highest, top = _ranges(codes, table.stride, rows[: _PREVIEW if previews else len(rows)], wanted)
    if previews and bits(lowest != highest) & wanted == wanted:
        lowest, highest, top = spread(codes, 0), load(table.highest, first), load(table.top, first)
    elif previews:
        lowest, highest, top = _ranges(codes, table.stride, rows, wanted)
    store(columns.ranges.lowest, first, lowest)
    store(columns.ranges.highest, first, highest)
    store(columns.ranges.top, first, top)
    return bits(lowest != highest) & wanted


@helper
def _ranges(codes: Bytes, stride: int, rows: Longs, wanted: int) -> tuple[Any, Any, Any]:
    """Return lanes with the fields of `Ranges`, which hold for the wanted features."""
    if wanted >> BYTES // 4 == 0:
        return _ranges_by_loads(codes, stride, rows, True)
    return _ranges_by_loads(codes, stride, rows, False)


@helper
def _ranges_by_loads(codes: Bytes, stride: int, rows: Longs, are_few: bool) -> tuple[Any, Any, Any]:
    lowest = highest = load_codes(codes, rows[len(rows) - 1] * stride, are_few)
    top = highest + 1  # the missing code plus one wraps to zero
    for i in range(0, len(rows) - 1, 2):
        one, other = load_codes(codes, rows[i] * stride, are_few), load_codes(codes, rows[i + 1] * stride, are_few)
        lowest, highest = smaller(lowest, smaller(one, other)), larger(highest, larger(one, other))
        top = larger(top, larger(one + 1, other + 1))
    return lowest, highest, top


@helper
def load_codes(codes: Bytes, start: int, are_few: bool) -> Any:
    """Return lanes with a row's codes: of 64 features, or of 16 if they `are_few`."""
    return load_quarter(codes, start) if are_few else load(codes, start)
