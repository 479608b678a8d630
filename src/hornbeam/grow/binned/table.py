"""A table's features as bytes: each value's bin."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Array, Bytes, Floats, Ints, Longs, aligned_zeros
from hornbeam.data.blocks import Strided, strided
from hornbeam.data.ranks import Ranks, midpoint, rank_groups
from hornbeam.data.schema import Schema
from hornbeam.data.table import Table
from hornbeam.jit import helper, short_loop_kernel
from hornbeam.jit.lanes import BYTES, FLOATS, bit_length, where
from hornbeam.threads import run_all

MOST_BINS = MISSING_BIN = 255
_SAMPLED_ROWS = 200_000  # that the edges are found from
_ROWS_PER_TASK, _BLOCK = 1 << 15, 256


class BinnedColumn(NamedTuple):
    """A feature in bins. A category may give several columns, of which a tree uses at most one."""

    feature: int
    edges: Floats  # ascending; bin b holds the values above edge b - 1 and up to edge b
    codes: Bytes | None = None  # each row's bin, unless it follows from the table and the edges
    bin_of_level: Ints | None = None  # for a category, as a `level_orders` table; -1 counts as missing
    missing_bin: int = MISSING_BIN  # the bin of a missing value
    is_reordered: bool = False  # whether each tree puts the bins in an order of its own


class BinnedTable(NamedTuple):
    """The columns as kernels take them. The rows are padded to a multiple of 64."""

    by_column: Bytes  # (columns, rows)
    edges: Floats  # (columns, 256), padded with infinity
    n_bins: Longs  # per column, without the bin of missing values
    start: Longs  # (columns + 1): where each column's segment of a histogram starts
    feature: Longs  # per column
    missing_bin: Longs  # per column
    order_row: Longs  # per column: its row among the orders that a tree makes, or -1


def padded(n_rows: int) -> int:
    return -(-n_rows // BYTES) * BYTES


def find_edges(values: Array, max_bins: int, seed: int, n_jobs: int | None) -> list[Floats]:
    """Return the edges of each column of a matrix: between all its values, or else near equal quantiles."""
    if len(values) > _SAMPLED_ROWS:
        values = values[np.sort(np.random.default_rng(seed).choice(len(values), _SAMPLED_ROWS, replace=False))]

    def edges_of(_: Longs, group: Ranks) -> list[Floats]:
        edges, counts = np.empty((len(group.ranks), max_bins)), np.empty(len(group.ranks), np.int64)
        _find_edges(group, np.empty(len(values) + 1, np.int64), edges, counts)
        return [own[:count] for own, count in zip(edges, counts.tolist(), strict=True)]

    table = Table(values, Schema(values.shape[1]))
    return [edges for group in rank_groups(table, edges_of, n_jobs) for edges in group]


def binned(values: Array, order: Longs, columns: Sequence[BinnedColumn], n_jobs: int | None) -> BinnedTable:
    """Bin a matrix's rows in the given order, or as they are if that is empty."""
    n_rows, width = padded(len(values)), len(columns)
    edges, n_bins = np.full((width, MOST_BINS + 1), np.inf), np.array([len(own.edges) + 1 for own in columns])
    by_column = aligned_zeros((width, n_rows), np.uint8)
    for k, column in enumerate(columns):
        edges[k, : len(column.edges)] = column.edges
        if column.codes is not None:
            by_column[k, : len(column.codes)] = column.codes
    is_reordered = np.array([column.is_reordered for column in columns])
    table = BinnedTable(
        by_column,
        edges,
        n_bins,
        np.append(0, (-(-n_bins // FLOATS) * FLOATS).cumsum()),
        np.array([column.feature for column in columns], np.int64),
        np.array([column.missing_bin for column in columns], np.int64),
        np.where(is_reordered, is_reordered.cumsum() - 1, -1),
    )
    is_given, matrix = np.array([column.codes is not None for column in columns]), strided(values)

    def bin_some(start: int) -> None:
        _bin_rows(
            matrix, order, start, min(start + _ROWS_PER_TASK, len(values)), is_given, np.zeros(_BLOCK), table
        )

    list(run_all(bin_some, range(0, len(values), _ROWS_PER_TASK), n_jobs, len(values) * width))
    return table


@short_loop_kernel
def _find_edges(group: Ranks, sizes: Longs, edges: Floats, counts: Longs) -> None:
    """Close a bin where it is nearest to an equal share of the rows that are left, so no bin goes to waste."""
    for j in range(len(counts)):
        values, ranks = group.values[group.value_start[j] : group.value_start[j + 1]], group.ranks[j]
        for rank in range(len(values) + 1):
            sizes[rank] = 0
        for i in range(len(ranks)):
            sizes[ranks[i]] += 1
        left, held, count = len(ranks) - sizes[len(values)], 0, 0
        for rank in range(len(values) - 1):
            held, bins_left = held + sizes[rank], edges.shape[1] - count
            is_full = (held + sizes[rank + 1] / 2) * bins_left >= left
            if bins_left > 1 and (is_full or len(values) - rank <= bins_left):
                edges[j, count] = midpoint(values[rank], values[rank + 1])
                left, held, count = left - held, 0, count + 1
        counts[j] = count


@short_loop_kernel
def _bin_rows(
    matrix: Strided, order: Longs, start: int, stop: int, is_given: Array, line: Floats, table: BinnedTable
) -> None:
    for first in range(start, stop, _BLOCK):
        size = min(_BLOCK, stop - first)
        for k in range(len(is_given)):
            codes = table.by_column[k][first : first + size]
            if not is_given[k]:
                source = matrix.flat[table.feature[k] * matrix.column_step :]
                for i in range(size):
                    line[i] = source[(order[first + i] if len(order) else first + i) * matrix.row_step]
                _bin_line(line, table.edges[k], table.n_bins[k], codes)


@helper
def _bin_line(line: Floats, edges: Floats, n_bins: int, codes: Bytes) -> None:
    """A binary search without branches, for four values at a time so that their steps overlap."""
    widest = 1 << bit_length(n_bins - 1) >> 1
    for i in range(0, len(codes), 4):
        a = b = c = d = 0
        half = widest
        while half:
            ends = edges[half - 1 :]
            a, b = where(ends[a] < line[i], a + half, a), where(ends[b] < line[i + 1], b + half, b)
            c, d = where(ends[c] < line[i + 2], c + half, c), where(ends[d] < line[i + 3], d + half, d)
            half >>= 1
        line[i], line[i + 1] = _or_missing(line[i], a), _or_missing(line[i + 1], b)
        line[i + 2], line[i + 3] = _or_missing(line[i + 2], c), _or_missing(line[i + 3], d)
    for i in range(len(codes)):
        codes[i] = int(line[i])


@helper
def _or_missing(value: float, code: int) -> int:
    return int(where(math.isnan(value), MISSING_BIN, code))
