"""Ranks that are read from the bits of a float32 table, so that a long one is neither sorted nor copied.

The search needs ranks to be in the order of their values, and does not need them to be consecutive. Apart from its
sign, the bits of a float are in that order already. So a rank is the rank of zero, plus or minus how far the bits
lie above a *floor*, which is just below those of the column's smallest number. Zero and minus zero are one rank.

Reading one feature of many rows from a table that is stored by row takes a cache miss for each. So such a table
also gets a second byte for each value, stored by column: its *offset*, which says roughly where it lies within its
code.
"""

from typing import Any, NamedTuple

import numpy as np

from hornbeam.arrays import Array, Bools, Bytes, Ints, Longs
from hornbeam.data.blocks import Strided, strided
from hornbeam.data.table import Table
from hornbeam.jit import helper, kernel, short_loop_kernel
from hornbeam.jit.lanes import INTS, bit_length, count_true, larger, load, smaller, where
from hornbeam.threads import run_all

STORED = -1  # as a floor: the feature's ranks are not read from its bits

N_CODES = 255  # of values that are present

_ALL_BUT_SIGN, _INFINITY = 0x7FFFFFFF, 0x7F800000
_SAMPLED_ROWS = 1 << 13
_ROWS_PER_TASK, _BLOCK = 1 << 16, 256


class BitRanks(NamedTuple):
    matrix: Strided  # the table's bits, as int32; or one zero if no feature uses them
    floor: Longs  # per feature, or STORED
    zero: Longs  # per feature, the rank of zero
    missing: Longs  # per feature, the rank after the last
    offsets: Bytes  # (features, rows); no rows unless the table is stored by row


@helper
def rank_of(ranks: BitRanks, feature: int, word: Any) -> Any:
    """Return the rank of a value's bits, or of lanes of them."""
    size = word & _ALL_BUT_SIGN
    above = larger(size - ranks.floor[feature], 0)
    return where(size > _INFINITY, ranks.missing[feature], ranks.zero[feature] + where(word < 0, 0 - above, above))


@helper
def offset_shift(n_ranks: int) -> int:
    """Return how many bits an offset leaves out, in a code of so many ranks."""
    return bit_length(larger(n_ranks - 1, 0) >> 8)


def choose_bit_ranks(table: Table, is_allowed: Bools, n_jobs: int | None) -> BitRanks:
    """Give bit ranks to those of some features whose values mostly differ, and span few enough bits."""
    n_rows, n_features = table.values.shape
    floor, zero, missing = (
        np.full(n_features, STORED),
        np.zeros(n_features, np.int64),
        np.zeros(n_features, np.int64),
    )
    if table.values.dtype != np.float32 or not is_allowed.any():
        return BitRanks(
            strided(np.zeros((1, 1), np.int32)), floor, zero, missing, np.empty((n_features, 0), np.uint8)
        )
    matrix, sample = strided(table.values.view(np.int32)), np.sort(_sample(table.values).T)
    features = np.flatnonzero(is_allowed & (2 * (sample[:, 1:] > sample[:, :-1]).sum(axis=1) > sample.shape[1]))

    def extremes_from(start: int) -> Longs:
        found = np.zeros((3, len(features)), np.int64)
        found[0] = _INFINITY
        _find_extremes(matrix, features, start, min(start + _ROWS_PER_TASK, n_rows), found)
        return found

    parts = np.array(
        list(run_all(extremes_from, range(0, n_rows, _ROWS_PER_TASK), n_jobs, n_rows * len(features), True))
    )
    least, (negative, positive) = parts[:, 0].min(axis=0) - 1, parts[:, 1:].max(axis=0)
    if _INFINITY in negative or _INFINITY in positive:
        raise table.infinity_error()
    zero[features] = (negative - least).clip(0)
    missing[features] = zero[features] + (positive - least).clip(0) + 1
    floor[features] = np.where(missing[features] < _INFINITY, least, STORED)
    return BitRanks(matrix, floor, zero, missing, np.empty((n_features, n_rows * (matrix.row_step > 1)), np.uint8))


def write_codes(ranks: BitRanks, table: Table, first_rank: Ints, by_column: Bytes, n_jobs: int | None) -> None:
    """Write the byte codes of the features with bit ranks, and each code's lowest rank. Both go by feature."""
    n_rows, features, sample = (
        table.n_rows,
        np.flatnonzero(ranks.floor != STORED),
        _sample(table.values.view(np.int32)),
    )
    for feature in features.tolist():
        found = np.sort(rank_of(ranks, feature, sample[:, feature].astype(np.int64)))
        found = found[: found.searchsorted(ranks.missing[feature])]
        lasts = found[np.arange(1, N_CODES) * len(found) // N_CODES]
        lasts[:-1] -= lasts[:-1] == lasts[1:]  # so that a frequent value gets a code to itself
        first_rank[feature] = np.concatenate([[0], lasts + 1, [ranks.missing[feature]]])
    index = _CodeIndex(first_rank, first_rank[:, ::INTS].copy())

    def write_from(start: int) -> None:
        _write_codes(ranks, features, index, start, min(start + _ROWS_PER_TASK, n_rows), by_column)

    list(run_all(write_from, range(0, n_rows, _ROWS_PER_TASK), n_jobs, n_rows * len(features), True))


class _CodeIndex(NamedTuple):
    """Finds a rank's code by two comparisons in lanes."""

    first_rank: Ints  # (features, 256)
    every_16th: Ints  # of those


def _sample(values: Array) -> Array:
    return values[np.linspace(0, len(values) - 1, _SAMPLED_ROWS).astype(np.int64)]


@kernel
def _find_extremes(matrix: Strided, features: Longs, start: int, stop: int, out: Longs) -> None:
    """Update three lines with the size, in bits, of the smallest number but zero, the lowest and the highest."""
    for first in range(start, stop, _BLOCK):
        for k in range(len(features)):
            column, least, negative, positive = (
                matrix.flat[features[k] * matrix.column_step :],
                out[0, k],
                out[1, k],
                out[2, k],
            )
            for row in range(first, smaller(first + _BLOCK, stop)):
                word = column[row * matrix.row_step]
                size = where(word & _ALL_BUT_SIGN > _INFINITY, 0, word & _ALL_BUT_SIGN)
                least = smaller(least, where(size > 0, size, _INFINITY))
                negative, positive = (
                    larger(negative, where(word < 0, size, 0)),
                    larger(positive, where(word < 0, 0, size)),
                )
            out[0, k], out[1, k], out[2, k] = least, negative, positive


@short_loop_kernel
def _write_codes(
    ranks: BitRanks, features: Longs, index: _CodeIndex, start: int, stop: int, by_column: Bytes
) -> None:
    matrix = ranks.matrix
    for first in range(start, stop, _BLOCK):
        for k in range(len(features)):
            feature = features[k]
            column, codes, offsets = (
                matrix.flat[feature * matrix.column_step :],
                by_column[feature],
                ranks.offsets[feature],
            )
            first_rank, coarse = index.first_rank[feature], load(index.every_16th[feature], 0)
            for row in range(first, smaller(first + _BLOCK, stop)):
                rank = rank_of(ranks, feature, column[row * matrix.row_step])
                code = (count_true(coarse <= rank) - 1) * INTS
                codes[row] = code = code + count_true(load(first_rank, code) <= rank) - 1
                if len(offsets):
                    n_ranks = first_rank[smaller(code + 1, N_CODES)] - first_rank[code]
                    offsets[row] = rank - first_rank[code] >> offset_shift(n_ranks)
