"""Rank encoding: each column as the positions of its values among the column's sorted distinct values.

Only the order of a feature's values matters to a split, so learners work on ranks and never see a float.
A missing value has the rank after the last.
"""

import math
from collections.abc import Callable
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import numpy as np

from hornbeam.arrays import Array, Floats, Ints, Longs
from hornbeam.data.blocks import Strided, copy_line, strided
from hornbeam.data.table import Table
from hornbeam.jit import helper, kernel, short_loop_kernel
from hornbeam.jit.lanes import smaller, where
from hornbeam.threads import run_all

T = TypeVar("T")

_GROUP_CELLS = 1 << 17  # columns are ranked in groups of about this size, to spread Python's overhead
_COPIED_COLUMNS = 4  # but at least this many share one pass over the rows
_BRIEF_ROWS = 1 << 20  # up to here, a few columns are ranked in a fraction of a second
_HASH_FROM_ROWS = 1024
_ROWS_PER_VALUE = 16  # with fewer rows to a distinct value, sorting beats hashing
_MAX_HASHED = 1 << 14
_MAX_PROBES = 64
_MIXER = 0x2545F4914F6CDD1D
_MOVES_PER_ROW = 8
_ALL_BUT_SIGN = (1 << 63) - 1


class Ranks(NamedTuple):
    """Ranked columns. Rank r of column f stands for ``values[value_start[f] + r]``."""

    ranks: Ints  # (columns, rows)
    values: Floats
    value_start: Longs  # (columns + 1); the differences are the ranks of missing values


def rank_table(table: Table, n_jobs: int | None = 1) -> Ranks:
    """Return the ranks of all columns of a dense table."""
    groups = rank_groups(table, lambda _, group: group, n_jobs)
    counts = np.concatenate([[0], *(np.diff(group.value_start) for group in groups)])
    ranks = np.concatenate([group.ranks for group in groups])
    return Ranks(ranks, np.concatenate([group.values for group in groups]), counts.cumsum())


def rank_groups(
    table: Table, take: Callable[[Longs, Ranks], T], n_jobs: int | None, features: Longs | None = None
) -> list[T]:
    """Rank all or some of a dense table's columns, a few at a time, and list ``take(those columns, ranks)``."""
    n_rows, matrix = table.n_rows, strided(table.values)
    chosen = np.arange(table.values.shape[1]) if features is None else features
    size = max(1, _GROUP_CELLS // n_rows)
    copied = max(size, _COPIED_COLUMNS)

    def rank_some(first: int) -> list[T]:
        own = chosen[first : first + copied]
        columns = np.empty((len(own), n_rows))
        if not _copy_columns(matrix, own, columns):
            raise table.infinity_error()
        return [take(own[j : j + size], _rank_columns(columns[j : j + size])) for j in range(0, len(own), size)]

    return list(
        chain.from_iterable(
            run_all(rank_some, range(0, len(chosen), copied), n_jobs, n_rows * len(chosen), n_rows < _BRIEF_ROWS)
        )
    )


@helper
def midpoint(lower: float, upper: float) -> float:
    """Return the threshold between two neighbouring values: the middle, or `lower` where that rounds up."""
    middle = lower / 2 + upper / 2
    return float(where((lower <= middle) & (middle < upper), middle, lower))


@helper
def merge_in_float32(lower: float, upper: float) -> bool:
    return bool(np.float32(lower) == np.float32(upper))


def _rank_columns(columns: Floats) -> Ranks:
    """Rank each row of `columns`. Where one has few distinct values, only those are sorted."""
    ranks, every = np.empty(columns.shape, np.int32), np.arange(len(columns))
    if columns.shape[1] < _HASH_FROM_ROWS:
        return Ranks(ranks, *_rank_by_sorting(columns, every, ranks))
    most = min(_MAX_HASHED, columns.shape[1] // _ROWS_PER_VALUE)
    distinct, counts = np.full((len(columns), most), np.inf), np.empty(len(columns), np.int64)
    slots = np.empty(8 << most.bit_length(), np.uint16)
    _number_distinct(columns.view(np.int64), slots, distinct.view(np.int64), counts, ranks)
    hashed, others = every[counts > 0], every[counts == 0]
    distinct = distinct[:, : max(1, counts.max())].copy()
    rank_of = np.empty(distinct.shape, np.int32)
    found: dict[Any, Floats] = {}
    for source, chosen, out in ((distinct, hashed, rank_of), (columns, others, ranks)):
        values, starts = _rank_by_sorting(source, chosen, out)
        found |= {j: values[start:stop] for j, start, stop in zip(chosen, starts, starts[1:], strict=False)}
    _renumber(hashed, rank_of, ranks)
    in_order = [found[j] for j in every]
    return Ranks(ranks, np.concatenate(in_order), np.cumsum([0, *map(len, in_order)]))


def _rank_by_sorting(columns: Floats, chosen: Longs, ranks: Ints) -> tuple[Floats, Longs]:
    """Fill in the ranks of some columns, and return their values and where each one's start.

    Sorting integers is several times as fast as `argsort`. So a row's number takes the place of its value's last
    bits, and the few rows that this leaves out of order are mended afterwards.
    """
    order = np.empty((len(chosen), columns.shape[1]), np.int64)
    ranked = Ranks(ranks, np.empty(order.size), np.zeros(len(chosen) + 1, np.int64))
    row_bits = (1 << columns.shape[1].bit_length()) - 1
    _label_rows(columns.view(np.int64), chosen, row_bits, order)
    order.sort(axis=1)
    done = 0
    while (done := _rank_in_order(columns, chosen, order, row_bits, done, ranked)) < len(chosen):
        order[done] = columns[chosen[done]].argsort()
    return ranked.values[: ranked.value_start[-1]], ranked.value_start


@kernel
def _copy_columns(source: Strided, chosen: Longs, columns: Floats) -> bool:
    """Copy some columns to the rows of `columns`, with infinity for NaN. Return whether none had it."""
    is_infinite = False
    for start in range(0, columns.shape[1], 256):
        for j in range(len(columns)):
            line = columns[j][start : min(start + 256, columns.shape[1])]
            copy_line(
                source.flat[start * source.row_step + chosen[j] * source.column_step :], source.row_step, line
            )
            for i in range(len(line)):
                is_infinite |= abs(line[i]) == math.inf
                line[i] = smaller(line[i] + 0.0, math.inf)  # adding zero turns -0.0 into 0.0
    return not is_infinite


@short_loop_kernel
def _label_rows(words: Longs, chosen: Longs, row_bits: int, out: Longs) -> None:
    """Write integers that sort as the floats with these bits do, with the row's number in `row_bits`."""
    for k in range(len(chosen)):
        source, target = words[chosen[k]], out[k]
        for i in range(len(source)):
            # Flipping all but the sign of a negative float reverses its order, to that of a negative integer.
            target[i] = (source[i] ^ (source[i] >> 63 & _ALL_BUT_SIGN)) & ~row_bits | i


@short_loop_kernel
def _rank_in_order(columns: Floats, chosen: Longs, order: Longs, row_bits: int, first: int, out: Ranks) -> int:
    """Fill `out` from column `first` on. Return the first whose order is too far off, or their number."""
    for k in range(first, len(chosen)):
        rows, ranks, values = order[k], out.ranks[chosen[k]], out.values[out.value_start[k] :]
        if not _mend_order(columns[chosen[k]], rows, row_bits, values):
            return k
        rank, previous = -1, -math.inf
        for i in range(len(rows)):
            rank += values[i] > previous
            ranks[rows[i] & row_bits] = rank
            values[rank] = previous = values[i]
        out.value_start[k + 1] = out.value_start[k] + rank + (previous < math.inf)
    return len(chosen)


@helper
def _mend_order(column: Floats, rows: Longs, row_bits: int, values: Floats) -> bool:
    """Finish sorting the rows by insertion, and list their values. Return False if that takes too many moves."""
    moves_left = _MOVES_PER_ROW * len(rows)
    for i in range(len(rows)):
        values[i] = column[rows[i] & row_bits]
    for i in range(1, len(rows)):
        j = i
        while j and values[j - 1] > values[j]:
            values[j - 1], values[j], rows[j - 1], rows[j] = values[j], values[j - 1], rows[j], rows[j - 1]
            j, moves_left = j - 1, moves_left - 1
        if moves_left < 0:
            return False
    return True


@kernel
def _number_distinct(words: Longs, table: Array, seen: Longs, counts: Longs, out: Ints) -> None:
    """Number each column's words in order of first appearance. Its count is how many differ, or 0 if too many."""
    for j in range(len(words)):
        for slot in range(len(table)):
            table[slot] = 0
        counts[j] = _number_words(words[j], table, seen[j], out[j])


@helper
def _number_words(words: Longs, table: Array, seen: Longs, out: Ints) -> int:
    """A free slot of the hash table holds 0, and so stands for the first word too."""
    seen[0], count, mask = words[0], 1, len(table) - 1
    for i in range(len(words)):
        word = words[i]
        slot = home = (word ^ word >> 32) * _MIXER >> 40 & mask  # a multiplicative hash of both halves
        while seen[table[slot]] != word:
            if count == len(seen) or (slot - home) & mask == _MAX_PROBES:
                return 0
            if table[slot]:
                slot = (slot + 1) & mask
            else:
                table[slot], seen[count] = count, word
                count += 1
        out[i] = table[slot]
    return count


@short_loop_kernel
def _renumber(chosen: Longs, rank_of: Ints, ranks: Ints) -> None:
    for k in range(len(chosen)):
        own, new = ranks[chosen[k]], rank_of[chosen[k]]
        for i in range(len(own)):
            own[i] = new[own[i]]
