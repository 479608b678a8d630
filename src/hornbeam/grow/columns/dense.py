"""Dense features: a byte code per value, by row and by column, and full ranks only where a byte is too coarse.

A feature with at most 255 distinct values is *exact*: its byte code is its rank. In any other, a code stands for
a run of ranks that holds about 1/255 of the rows. The code 255 means missing.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Bytes, Ints, Longs, aligned_zeros
from hornbeam.data.ranks import Ranks
from hornbeam.grow.columns.interface import Scale, feature_bits
from hornbeam.grow.entries import RANK_SHIFT
from hornbeam.jit import borrow, helper, kernel, prefetch
from hornbeam.jit.lanes import BYTES, bits, larger, load, lowest_bit, smaller, spread, store

MISSING_CODE = 255
_LOOK_AHEAD = 24  # rows; enough to hide a fetch from main memory
_BY_COLUMN_FROM = 16
_LARGE = 2048  # rows, which no longer sit in the cache
_GLANCE = 64  # if all features vary in this many of a large node's rows, the table's ranges will do
EXACT = 0  # the slot of an exact feature


class Codes(NamedTuple):
    """The encoded table, which all threads share."""

    codes: Bytes  # flat, `stride` to a row, and padded for lanes
    stride: int
    by_column: Bytes  # the same codes, flat, feature after feature
    slot: Ints  # each feature's row in `ranks` and `first_rank`, or EXACT
    ranks: Ints  # (slots, rows)
    first_rank: Ints  # (slots, 256): each code's lowest rank
    coarse: Longs  # one bit per feature that is not exact
    highest: Bytes  # as in `Ranges`, for the whole table
    top: Bytes


class Reader(NamedTuple):
    """The code of a row and feature is ``codes[row * row_step + feature * feature_step]``."""

    codes: Bytes
    row_step: int
    feature_step: int


class Ranges(NamedTuple):
    """Per feature, bounds on the codes in the current node. They hold for features found to vary."""

    lowest: Bytes
    highest: Bytes
    top: Bytes  # one above the highest code of a value that is present


class DenseColumns(NamedTuple):
    scale: Scale
    table: Codes
    ranges: Ranges
    needs_tight_ranges: bool  # from a survey; probing gives only bounds

    def enter(self, rows: Longs, n_probes: int) -> None:
        pass

    def varies(self, feature: int, rows: Longs) -> bool:
        table, ranges = self.table, self.ranges
        ranges.lowest[feature] = 0
        ranges.highest[feature], ranges.top[feature] = table.highest[feature], table.top[feature]
        if table.slot[feature] != EXACT:
            return _differ(table.ranks[table.slot[feature]], 1, rows)
        return _differ(table.codes[feature:], table.stride, rows)

    def list_varying(self, rows: Longs, allowed: Longs, out: Ints) -> int:
        count = 0
        for word in range(len(allowed)):
            varying = _survey(self, word * BYTES, rows, allowed[word])
            unsure = allowed[word] & self.table.coarse[word] & ~varying
            while unsure:
                varying |= _differ_in_code(self, word * BYTES + lowest_bit(unsure), rows) << lowest_bit(unsure)
                unsure ^= 1 << lowest_bit(unsure)
            while varying:
                out[count] = word * BYTES + lowest_bit(varying)
                varying ^= 1 << lowest_bit(varying)
                count += 1
        return count

    def gather(self, feature: int, rows: Longs, entries: Longs) -> int:
        gather_dense(self.table, feature, rows, entries)
        return len(rows)

    def gather_all(self, feature: int, rows: Longs, entries: Longs) -> None:
        gather_dense(self.table, feature, rows, entries)

    def zero_rank(self, feature: int) -> int:
        return 0

    def for_thread(self) -> "DenseColumns":
        """Return the same features with room of their own."""
        return self._replace(ranges=Ranges(*np.empty((3, len(self.table.coarse) * BYTES), np.uint8)))


@helper
def reader_for(table: Codes, rows: Longs) -> Reader:
    """Return the copy of the codes that misses the cache less: by column while a node has many of the rows."""
    if len(rows) * _BY_COLUMN_FROM > table.ranks.shape[1]:
        return Reader(table.by_column, 1, table.ranks.shape[1])
    return Reader(table.codes, table.stride, 1)


@helper
def gather_dense(table: Codes, feature: int, rows: Longs, entries: Longs) -> None:
    """Write every row's entry at its position."""
    _gather(table, feature, rows, entries, True)


@helper
def gather_ranks(table: Codes, feature: int, rows: Longs, ranks: Ints) -> None:
    """Write every row's rank at its position."""
    _gather(table, feature, rows, ranks, False)


@helper
def _gather(table: Codes, feature: int, rows: Longs, out: Longs | Ints, as_entries: bool) -> None:
    shift = RANK_SHIFT * as_entries
    if table.slot[feature] == EXACT:
        reader = reader_for(table, rows)
        codes = reader.codes[feature * reader.feature_step :]
        for i in range(len(rows)):
            out[i] = codes[rows[i] * reader.row_step] << shift | i * as_entries
    else:
        ranks = table.ranks[table.slot[feature]]
        for i in range(len(rows)):
            out[i] = ranks[rows[i]] << shift | i * as_entries


@helper
def prefetch_ahead(codes: Bytes, stride: int, rows: Longs, i: int) -> None:
    if _LARGE <= len(rows) > i + _LOOK_AHEAD:
        prefetch(codes, rows[i + _LOOK_AHEAD] * stride)


@helper
def _differ(column: Bytes | Ints, step: int, rows: Longs) -> bool:
    i = 1
    while i < len(rows) and column[rows[i] * step] == column[rows[0] * step]:
        i += 1
    return i < len(rows)


@helper
def _differ_in_code(columns: DenseColumns, feature: int, rows: Longs) -> bool:
    """Return whether rows that share a code differ in rank."""
    table, code = columns.table, columns.ranges.lowest[feature]
    first_rank = table.first_rank[table.slot[feature]]
    has_several = code < MISSING_CODE and first_rank[code + 1] - first_rank[code] > 1
    return has_several and _differ(table.ranks[table.slot[feature]], 1, rows)


@helper
def _survey(columns: DenseColumns, first: int, rows: Longs, wanted: int) -> int:
    """Find the ranges of 64 features from `first`. Return a bit for each wanted one whose codes vary."""
    table, glance = columns.table, _GLANCE if len(rows) >= _LARGE and not columns.needs_tight_ranges else -1
    codes, stride = table.codes[first:], table.stride
    lowest, highest, top = spread(codes, MISSING_CODE), spread(codes, 0), spread(codes, 0)
    for i in range(len(rows)):
        if i == glance and bits(lowest != highest) & wanted == wanted:
            lowest, highest, top = spread(codes, 0), load(table.highest, first), load(table.top, first)
            break
        prefetch_ahead(codes, stride, rows, i)
        row = load(codes, rows[i] * stride)
        lowest, highest, top = smaller(lowest, row), larger(highest, row), larger(top, row + 1)
    store(columns.ranges.lowest, first, lowest)
    store(columns.ranges.highest, first, highest)
    store(columns.ranges.top, first, top)
    return bits(lowest != highest) & wanted


def encode_dense(groups: Iterable[Ranks], n_rows: int, n_features: int) -> DenseColumns:
    """Encode a table from its ranked columns."""
    stride = 1 << (n_features - 1).bit_length() if n_features <= BYTES else n_features
    codes = aligned_zeros((n_rows * stride + 2 * BYTES,), np.uint8)  # no row of a narrow table straddles two lines
    n_slots = 1 + n_features * (n_rows > MISSING_CODE)
    # Room for every feature is reserved, but memory is only committed for the slots that get written.
    ranks, first_rank = np.empty((n_slots, n_rows), np.int32), np.empty((n_slots, MISSING_CODE + 1), np.int32)
    first_rank[EXACT] = np.arange(MISSING_CODE + 1)
    by_column, slot = np.empty((n_features, n_rows), np.uint8), np.zeros(n_features, np.int32)
    highest, top = np.zeros((2, n_features + BYTES), np.uint8)
    table = Codes(codes, stride, by_column.ravel(), slot, ranks, first_rank, np.empty(0, np.int64), highest, top)
    values, counts, first, used = [], [], 0, 0
    for group in groups:
        used = _write_group(group, table, first, used, np.empty(n_rows + 1, np.int32))
        values.append(group.values)
        counts.append(np.diff(group.value_start))
        first += len(group.ranks)
    sizes = np.concatenate(counts)
    scale = Scale(np.concatenate(values), np.append(0, sizes.cumsum()), sizes.clip(MISSING_CODE).astype(np.int32))
    top[:n_features] = np.minimum(sizes, MISSING_CODE)
    highest[:n_features] = np.maximum(by_column.max(axis=1), np.minimum(sizes, MISSING_CODE) - 1)
    table = table._replace(coarse=feature_bits(slot != EXACT))
    _write_rows(by_column, codes, stride)
    return DenseColumns(scale, table, Ranges(codes, codes, codes), False).for_thread()


@kernel
def _write_group(ranked: Ranks, encoded: Codes, first: int, used: int, spare: Ints) -> int:
    """Encode the features from `first` on by column, given `used` slots so far. Return the slots now used."""
    group, table, code_of = borrow((ranked, encoded, spare))
    for j in range(len(group.ranks)):
        ranks, size = group.ranks[j], group.value_start[j + 1] - group.value_start[j]
        codes = table.by_column[(first + j) * len(ranks) :]
        if size <= MISSING_CODE:
            for i in range(len(ranks)):
                codes[i] = ranks[i] if ranks[i] < size else MISSING_CODE
            continue
        used += 1
        table.slot[first + j] = used
        choose_codes(ranks, code_of[: size + 1], table.first_rank[used])
        for i in range(len(ranks)):
            table.ranks[used, i], codes[i] = ranks[i], code_of[ranks[i]]
    return used


@kernel
def _write_rows(columns: Bytes, rows: Bytes, stride: int) -> None:
    by_column, by_row = borrow((columns, rows))
    for start in range(0, by_column.shape[1], 256):
        for j in range(len(by_column)):
            for i in range(start, smaller(start + 256, by_column.shape[1])):
                by_row[i * stride + j] = by_column[j, i]


@helper
def choose_codes(ranks: Ints, code_of: Ints, first_rank: Ints) -> None:
    """Code each rank by the middle of its rows' quantiles. A frequent value so gets a code to itself."""
    size = len(code_of) - 1
    for rank in range(size + 1):
        code_of[rank] = 0
    for i in range(len(ranks)):
        code_of[ranks[i]] += 1
    per_row, passed, filled = MISSING_CODE / (len(ranks) - code_of[size] + 1), 0, 0
    for rank in range(size + 1):
        count = code_of[rank]
        code_of[rank] = code = int((passed + count / 2) * per_row) if rank < size else MISSING_CODE
        passed += count
        while filled <= code:
            first_rank[filled] = rank
            filled += 1
