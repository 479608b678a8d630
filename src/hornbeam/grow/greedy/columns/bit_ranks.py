"""Ranks that are read from the bits of a float32 table, so that a long one is neither sorted nor copied.

The search needs ranks to be in the order of their values, and does not need them to be consecutive. Apart from its
sign, the bits of a float are in that order already. So a rank is the rank of zero, plus or minus how far the bits
lie above a *floor*, which is just below those of the column's smallest number. Zero and minus zero are one rank.
"""

from typing import Any, NamedTuple

import numpy as np

from hornbeam.arrays import Array, Bools, Bytes, Floats, Ints, Longs
from hornbeam.data.binning import MISSING_BIN, bin_line
from hornbeam.data.blocks import Strided, strided
from hornbeam.data.table import Table
from hornbeam.jit import helper, kernel
from hornbeam.jit.lanes import larger, smaller, where
from hornbeam.threads import run_all

STORED = -1  # as a floor: the feature's ranks are not read from its bits

_ALL_BUT_SIGN, _INFINITY = 0x7FFFFFFF, 0x7F800000
_SAMPLED_ROWS = 1 << 13
_ROWS_PER_TASK, _BLOCK = 1 << 16, 256


class BitRanks(NamedTuple):
    matrix: Strided  # the table's bits, as int32; or one zero if no feature uses them
    floor: Longs  # per feature, or STORED
    zero: Longs  # per feature, the rank of zero
    missing: Longs  # per feature, the rank after the last


@helper
def rank_of(ranks: BitRanks, feature: int, word: Any) -> Any:
    """Return the rank of a value's bits, or of lanes of them."""
    size = word & _ALL_BUT_SIGN
    above = larger(size - ranks.floor[feature], 0)
    return where(size > _INFINITY, ranks.missing[feature], ranks.zero[feature] + where(word < 0, 0 - above, above))


def choose_bit_ranks(table: Table, is_allowed: Bools, n_jobs: int | None) -> BitRanks:
    """Give bit ranks to those of some features whose values mostly differ, and span few enough bits."""
    n_rows, n_features = table.values.shape
    floor, zero, missing = (
        np.full(n_features, STORED),
        np.zeros(n_features, np.int64),
        np.zeros(n_features, np.int64),
    )
    if table.values.dtype != np.float32 or not is_allowed.any():
        return BitRanks(strided(np.zeros((1, 1), np.int32)), floor, zero, missing)
    matrix, sample = strided(table.values.view(np.int32)), np.sort(_sample(table.values).T)
    features = np.flatnonzero(is_allowed & (2 * (sample[:, 1:] > sample[:, :-1]).sum(axis=1) > sample.shape[1]))

    def extremes_from(start: int) -> Longs:
        found = np.zeros((3, len(features)), np.int64) + np.array([[_INFINITY], [0], [0]])
        _find_extremes(matrix, features, start, min(start + _ROWS_PER_TASK, n_rows), found)
        return found

    parts = np.array(
        list(run_all(extremes_from, range(0, n_rows, _ROWS_PER_TASK), n_jobs, n_rows * len(features)))
    )
    least, (negative, positive) = parts[:, 0].min(axis=0) - 1, parts[:, 1:].max(axis=0)
    if _INFINITY in negative or _INFINITY in positive:
        raise table.infinity_error()
    zero[features] = (negative - least).clip(0)
    missing[features] = zero[features] + (positive - least).clip(0) + 1
    floor[features] = np.where(missing[features] < _INFINITY, least, STORED)
    return BitRanks(matrix, floor, zero, missing)


def write_codes(ranks: BitRanks, table: Table, first_rank: Ints, by_column: Bytes, n_jobs: int | None) -> None:
    """Write the byte codes of the features with bit ranks, and each code's lowest rank. Both go by feature."""
    n_rows, features = table.n_rows, np.flatnonzero(ranks.floor != STORED)
    edges, sample = np.full((len(features), MISSING_BIN + 1), np.inf), _sample(table.values.view(np.int32))
    for own, feature in zip(edges, features.tolist(), strict=True):
        found = np.sort(rank_of(ranks, feature, sample[:, feature].astype(np.int64)))
        found = found[: found.searchsorted(ranks.missing[feature])]
        lasts = found[np.arange(1, MISSING_BIN) * len(found) // MISSING_BIN]
        lasts[:-1] -= lasts[:-1] == lasts[1:]  # so that a frequent value gets a code to itself
        own[: len(lasts)] = lasts
        first_rank[feature] = np.concatenate([[0], lasts + 1, [ranks.missing[feature]]])

    def write_from(start: int) -> None:
        _write_codes(
            ranks, features, edges, start, min(start + _ROWS_PER_TASK, n_rows), np.zeros(_BLOCK), by_column
        )

    list(run_all(write_from, range(0, n_rows, _ROWS_PER_TASK), n_jobs, n_rows * len(features)))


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


@kernel
def _write_codes(
    ranks: BitRanks, features: Longs, edges: Floats, start: int, stop: int, line: Floats, by_column: Bytes
) -> None:
    matrix = ranks.matrix
    for first in range(start, stop, _BLOCK):
        for k in range(len(features)):
            feature, codes = features[k], by_column[features[k]][first : smaller(first + _BLOCK, stop)]
            column = matrix.flat[feature * matrix.column_step + first * matrix.row_step :]
            for i in range(len(codes)):
                rank = rank_of(ranks, feature, column[i * matrix.row_step])
                line[i] = where(rank == ranks.missing[feature], np.nan, float(rank))
            bin_line(line, edges[k], MISSING_BIN, codes)
