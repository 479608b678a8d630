"""Rank encoding: each column as the positions of its values among the column's sorted distinct values.

Only the order of a feature's values matters to a split, so learners work on ranks and never see a float.
A missing value has the rank after the last.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Array, Floats, Ints, Longs
from hornbeam.data.blocks import Strided, copy_line, strided
from hornbeam.data.table import Table
from hornbeam.jit import borrow, helper, kernel
from hornbeam.jit.chance import scramble
from hornbeam.jit.lanes import where
from hornbeam.threads import run_all

_GROUP_CELLS = 1 << 17  # columns are ranked in groups of about this size, to spread Python's overhead
_GROUP_COLUMNS = 4  # but at least this many share one pass over the rows
_HASH_FROM_ROWS = 1024
_ROWS_PER_VALUE = 4  # with fewer rows to a distinct value, sorting beats hashing
_MAX_HASHED = 1 << 15
_MAX_PROBES = 64


class Ranks(NamedTuple):
    """Ranked columns. Rank r of column f stands for ``values[value_start[f] + r]``."""

    ranks: Ints  # (columns, rows)
    values: Floats
    value_start: Longs  # (columns + 1); the differences are the ranks of missing values


def rank_table(table: Table, n_jobs: int | None = 1) -> Ranks:
    """Return the ranks of all columns of a dense table."""
    groups = list(rank_groups(table, n_jobs))
    counts = np.concatenate([[0], *(np.diff(group.value_start) for group in groups)])
    ranks = np.concatenate([group.ranks for group in groups])
    return Ranks(ranks, np.concatenate([group.values for group in groups]), counts.cumsum())


def rank_groups(table: Table, n_jobs: int | None) -> Iterator[Ranks]:
    """Yield the ranks of a dense table, a few neighbouring columns at a time."""
    n_rows, n_features = table.values.shape
    size = max(_GROUP_COLUMNS, _GROUP_CELLS // n_rows)
    matrix = strided(table.values)

    def rank_group(first: int) -> Ranks:
        columns = np.empty((min(size, n_features - first), n_rows))
        _copy_columns(matrix, first, columns)
        if np.isinf(columns).any():
            raise table.infinity_error()
        return _rank_columns(columns)

    return run_all(rank_group, range(0, n_features, size), n_jobs, n_rows * n_features)


@helper
def midpoint(lower: float, upper: float) -> float:
    """Return the threshold between two neighbouring values: the middle, or `lower` where that rounds up."""
    middle = lower / 2 + upper / 2
    return float(where((lower <= middle) & (middle < upper), middle, lower))


@helper
def merge_in_float32(lower: float, upper: float) -> bool:
    return bool(np.float32(lower) == np.float32(upper))


def _rank_columns(columns: Floats) -> Ranks:
    """Rank each row of `columns`, which is overwritten."""
    ranks = np.empty(columns.shape, np.int32)
    if columns.shape[1] < _HASH_FROM_ROWS:
        return Ranks(ranks, *_rank_by_sorting(columns, ranks))
    values = [_rank_long_column(column, out) for column, out in zip(columns, ranks, strict=True)]
    return Ranks(ranks, np.concatenate(values), np.cumsum([0, *map(len, values)]))


def _rank_long_column(column: Floats, ranks: Ints) -> Floats:
    """Fill in a column's ranks and return its distinct values. If those are few, only they are sorted."""
    distinct = np.empty(min(_MAX_HASHED, len(column) // _ROWS_PER_VALUE))
    slots = np.full(4 << len(distinct).bit_length(), -1, np.int32)
    count = _number_distinct(column.view(np.int64), slots, distinct.view(np.int64), ranks)
    if count < 0:
        return _rank_by_sorting(column[None], ranks[None])[0]
    rank_of_number = np.empty(count, np.int32)
    values, _ = _rank_by_sorting(distinct[None, :count], rank_of_number[None])
    rank_of_number.take(ranks, out=ranks, mode="clip")
    return values


def _rank_by_sorting(columns: Floats, ranks: Ints) -> tuple[Floats, Longs]:
    columns[np.isnan(columns)] = np.inf  # NaN would send NumPy's sort down its slow path
    values, value_start = np.empty(columns.size), np.zeros(len(columns) + 1, np.int64)
    _rank_in_order(columns, columns.argsort(axis=1), Ranks(ranks, values, value_start))
    return values[: value_start[-1]].copy(), value_start


@kernel
def _copy_columns(matrix: Strided, first: int, columns: Floats) -> None:
    """Copy neighbouring columns of a matrix to the rows of `columns`."""
    source, target = borrow((matrix, columns))
    for start in range(0, target.shape[1], 256):
        stop = min(start + 256, target.shape[1])
        for j in range(len(target)):
            offset = start * source.row_step + (first + j) * source.column_step
            copy_line(source.flat[offset:], source.row_step, target[j][start:stop])


@kernel
def _rank_in_order(columns: Floats, orders: Longs, ranked: Ranks) -> None:
    """Fill `ranked`, given the order that sorts each column. Infinity stands for a missing value."""
    source, order, out = borrow((columns, orders, ranked))
    for j in range(len(source)):
        values = out.values[out.value_start[j] :]
        rank, previous = -1, -np.inf
        for i in range(source.shape[1]):
            value = source[j, order[j, i]]
            rank += value > previous
            out.ranks[j, order[j, i]] = rank
            values[rank] = previous = value + 0.0  # which turns -0.0 into 0.0
        out.value_start[j + 1] = out.value_start[j] + rank + (previous < np.inf)


@kernel
def _number_distinct(words: Longs, slots: Ints, distinct: Longs, numbers: Array) -> int:
    """Number the words in order of first appearance. Return how many differ, or -1 to give up."""
    source, table, seen, out = borrow((words, slots, distinct, numbers))
    count = 0
    for i in range(len(source)):
        slot = _find_slot(table, seen, source[i])
        if slot < 0 or (table[slot] < 0 and count == len(seen)):
            return -1
        if table[slot] < 0:
            table[slot], seen[count] = count, source[i]
            count += 1
        out[i] = table[slot]
    return count


@helper
def _find_slot(table: Ints, seen: Longs, word: int) -> int:
    """Return the slot that holds `word` or is free for it, or -1 after too many collisions."""
    start = scramble(word, 0) >> 32
    for probe in range(_MAX_PROBES):
        slot = (start + probe) & (len(table) - 1)
        if table[slot] < 0 or seen[table[slot]] == word:
            return slot
    return -1
