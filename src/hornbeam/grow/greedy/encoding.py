"""A table's features as the ranks and codes that the grower reads."""

from typing import Any

import numpy as np

from hornbeam.arrays import Bools, Bytes, Floats, Ints, Longs, aligned_zeros
from hornbeam.data.blocks import strided
from hornbeam.data.ranks import Ranks, rank_groups
from hornbeam.data.table import Table
from hornbeam.grow.greedy.columns.bit_ranks import STORED, BitRanks, choose_bit_ranks, write_codes
from hornbeam.grow.greedy.columns.dense import EXACT, MISSING_CODE, Codes, DenseColumns, Ranges
from hornbeam.grow.greedy.columns.interface import RankLookup, feature_bits
from hornbeam.grow.greedy.columns.sparse import encode_sparse
from hornbeam.jit import helper, kernel
from hornbeam.jit.lanes import BYTES, larger, smaller

_BIT_RANKS_FROM = 1 << 15  # rows
_MOST_PADDING = 1 << 23  # bytes


class EncodedTable:
    """Features, encoded once. It knows no target or weight, so any builders and threads can share it."""

    def __init__(self, table: Table, random_splits: bool = False, n_jobs: int | None = 1) -> None:
        self.n_rows, self.n_features = table.values.shape
        self.random_splits = random_splits
        self.level_counts = {feature: count for feature, count in table.schema.level_counts.items() if count}
        self.matrix = strided(np.zeros((1, 1)) if table.is_sparse else table.values)
        self.columns: Any
        if table.is_sparse:
            self.columns = encode_sparse(table)
        else:
            keeps_values = np.full(self.n_features, random_splits)
            keeps_values[list(self.level_counts)] = True
            self.columns = _encode_dense(table, keeps_values, n_jobs)._replace(needs_tight_ranges=random_splits)
        self.reordered_lookup = _with_ranks_as_values(self.columns.lookup, self.level_counts)


def _with_ranks_as_values(lookup: RankLookup, level_counts: dict[int, int]) -> RankLookup:
    """Return the lookup with each category's ranks standing for themselves, as they do once reordered."""
    values, start = lookup.values.copy() if level_counts else lookup.values, lookup.value_start
    for feature in level_counts:
        values[start[feature] : start[feature + 1]] = np.arange(start[feature + 1] - start[feature])
    return lookup._replace(values=values)


def _encode_dense(table: Table, keeps_values: Bools, n_jobs: int | None) -> DenseColumns:
    """Encode a table. Of the features that are not exact, only those in `keeps_values` list their values."""
    n_rows, n_features = table.values.shape
    bit_ranks = choose_bit_ranks(table, ~keeps_values & (n_rows >= _BIT_RANKS_FROM), n_jobs)
    codes, is_stored = _new_codes(n_rows, n_features, bit_ranks), bit_ranks.floor == STORED
    sizes = bit_ranks.missing.copy()

    def write(features: Longs, group: Ranks) -> Floats:
        sizes[features] = own = np.diff(group.value_start)
        _write_group(group, codes, features, np.empty(own.max() + 1, np.int32))
        return group.values[(keeps_values[features] | (own <= MISSING_CODE)).repeat(own)]

    values = np.concatenate([np.empty(0), *rank_groups(table, write, n_jobs, np.flatnonzero(is_stored))])
    if not is_stored.all():
        by_column, features = codes.by_column.reshape(n_features, n_rows), np.flatnonzero(~is_stored)
        write_codes(bit_ranks, table, codes.first_rank[1:], by_column, n_jobs)
        codes.rank_row[features], codes.top[features] = features + 1, MISSING_CODE
        codes.highest[features] = [max(by_column[feature].max(), MISSING_CODE - 1) for feature in features]
    value_start = np.append(0, np.cumsum(sizes * (keeps_values | (sizes <= MISSING_CODE))))
    lookup = RankLookup(values, value_start, sizes.clip(MISSING_CODE).astype(np.int32))
    _write_rows(codes.by_column.reshape(n_features, n_rows), codes.codes, codes.stride)
    codes = codes._replace(coarse=feature_bits(codes.rank_row != EXACT))
    return DenseColumns(lookup, codes, Ranges(codes.top, codes.top, codes.top), False).for_thread()


def _new_codes(n_rows: int, n_features: int, bit_ranks: BitRanks) -> Codes:
    # No row of a narrow table straddles two cache lines, unless the padding would take much memory.
    padded = 1 << (n_features - 1).bit_length()
    stride = padded if padded <= BYTES and n_rows * (padded - n_features) <= _MOST_PADDING else n_features
    # Every feature has a row of ranks in reserve, but memory is only committed for those that get written.
    n_rank_rows = 1 + n_features * (n_rows > MISSING_CODE)
    first_rank = np.empty((n_rank_rows, MISSING_CODE + 1), np.int32)
    first_rank[EXACT] = np.arange(MISSING_CODE + 1)
    return Codes(
        aligned_zeros((n_rows * stride + 2 * BYTES,), np.uint8),
        stride,
        np.empty(n_features * n_rows, np.uint8),
        np.full(n_features, EXACT, np.int32),
        np.empty((n_rank_rows, n_rows), np.int32),
        first_rank,
        np.empty(0, np.int64),
        np.zeros(n_features + BYTES, np.uint8),
        np.zeros(n_features + BYTES, np.uint8),
        bit_ranks,
    )


@kernel
def _write_group(group: Ranks, table: Codes, features: Longs, code_of: Ints) -> None:
    """Encode some features, by column."""
    for j in range(len(group.ranks)):
        feature, ranks, size = features[j], group.ranks[j], group.value_start[j + 1] - group.value_start[j]
        codes, top = table.by_column[feature * len(ranks) :], smaller(size, MISSING_CODE)
        if size <= MISSING_CODE:
            for i in range(len(ranks)):
                codes[i] = ranks[i] if ranks[i] < size else MISSING_CODE
        else:
            table.rank_row[feature] = rank_row = feature + 1
            choose_codes(ranks, code_of[: size + 1], table.first_rank[rank_row])
            for i in range(len(ranks)):
                table.ranks[rank_row, i], codes[i] = ranks[i], code_of[ranks[i]]
        highest = top - 1
        for i in range(len(ranks)):
            highest = larger(highest, codes[i])
        table.highest[feature], table.top[feature] = highest, top


@kernel
def _write_rows(by_column: Bytes, by_row: Bytes, stride: int) -> None:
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
