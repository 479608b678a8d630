"""Bringing blocks of a table's rows into the buffer that trees are walked on.

A block is a run of *tiles*, each of `height` rows and stored column by column. With a height of one, it is simply
stored row by row.
"""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from hornbeam.arrays import Array, Bools, Bytes, Floats, Ints, Longs
from hornbeam.data.blocks import Strided, copy_line, strided
from hornbeam.data.table import Table
from hornbeam.jit import dispatched, helper

# What a block of rows holds.
FINITE, HAS_MISSING, HAS_INFINITY = 0, 1, 2

TILE = 16  # rows


class BlockLayout(NamedTuple):
    """The columns of a block: some features, then any extra ones. The last takes any other sparse values."""

    features: Ints  # those that are copied, in ascending order
    column_of: Ints  # per feature, its distance from the row's `offset_of`
    width: int  # the number of columns
    height: int  # the rows in a tile: TILE, or one


class Block(NamedTuple):
    """Some rows on their way through the trees."""

    values: Array  # flat, in tiles
    layout: BlockLayout
    first_row: int  # in the table
    n_rows: int
    has_missing: bool  # whether any value may be NaN
    skipped: Bytes  # (trees, the table's rows / 8) bits, set where a tree must not see a row; or empty


def lay_out(is_used: Bools, n_extra: int, tiled_up_to: int) -> BlockLayout:
    """Choose a block's columns, and tiles if it is no wider than `tiled_up_to`."""
    width = int(is_used.sum()) + n_extra + 1
    height = TILE if width <= tiled_up_to else 1
    # Row by row, copying all features in one go beats picking out most of them.
    features = np.flatnonzero(is_used | (height == 1 and 2 * width > len(is_used))).astype(np.int32)
    width = len(features) + n_extra + 1
    column_of = np.full(len(is_used), (width - 1) * height, np.int32)
    column_of[features] = np.arange(len(features)) * height
    return BlockLayout(features, column_of, width, height)


@helper
def offset_of(layout: BlockLayout, row: Any) -> Any:
    """Return where a row of the block starts, or lanes of rows."""
    # The height is a power of two, so the masks give the tile's first row, and the row's place in the tile.
    return (row & -layout.height) * layout.width + (row & layout.height - 1)


class DenseRows(NamedTuple):
    matrix: Strided  # (rows, features)
    n_features: int

    def load_rows(self, layout: BlockLayout, start: int, n_rows: int, block: Array) -> int:
        flat, row_step, column_step = self.matrix.flat, self.matrix.row_step, self.matrix.column_step
        features, width, height = layout.features, layout.width, layout.height
        if column_step == 1:
            content = _content(flat[start * row_step : (start + n_rows) * row_step])
        else:
            content = FINITE
            for j in range(self.n_features):
                content = max(content, _content(flat[j * column_step + start : j * column_step + start + n_rows]))
        for i in range(0, n_rows, height):
            source, tile = flat[(start + i) * row_step :], block[i * width :]
            if height == 1 and len(features) == self.n_features:
                copy_line(source, column_step, tile[: len(features)])
            elif i + TILE <= n_rows and height == TILE:
                for j in range(len(features)):
                    copy_line(source[features[j] * column_step :], row_step, tile[j * TILE : (j + 1) * TILE])
            else:
                for k in range(min(height, n_rows - i)):
                    for j in range(len(features)):
                        tile[j * height + k] = source[k * row_step + features[j] * column_step]
        return content

    def unload_rows(self, layout: BlockLayout, start: int, n_rows: int, block: Array) -> None:
        pass


class SparseRows(NamedTuple):
    """A CSR matrix."""

    row_start: Longs  # (rows + 1): where each row's entries start
    feature: Ints  # of each entry
    value: Floats

    def load_rows(self, layout: BlockLayout, start: int, n_rows: int, block: Array) -> int:
        for i in range(n_rows):
            for k in range(self.row_start[start + i], self.row_start[start + i + 1]):
                block[offset_of(layout, i) + layout.column_of[self.feature[k]]] = self.value[k]
        return _content(self.value[self.row_start[start] : self.row_start[start + n_rows]])

    def unload_rows(self, layout: BlockLayout, start: int, n_rows: int, block: Array) -> None:
        for i in range(n_rows):
            for k in range(self.row_start[start + i], self.row_start[start + i + 1]):
                block[offset_of(layout, i) + layout.column_of[self.feature[k]]] = 0.0


Rows: TypeAlias = DenseRows | SparseRows


def rows_of(table: Table) -> Rows:
    """Return the table in the form that kernels read."""
    values = table.values
    if not table.is_sparse:
        return DenseRows(strided(values), values.shape[1])
    features, data = np.require(values.indices, np.int32, ["C", "W"]), np.require(values.data, None, ["C", "W"])
    return SparseRows(values.indptr.astype(np.int64), features, data)


@dispatched
def load_rows(rows: Rows, layout: BlockLayout, start: int, n_rows: int, block: Array) -> int:
    """Fill a flat block, all zeros at first, with some rows. Return what they hold."""
    return rows.load_rows(layout, start, n_rows, block)


@dispatched
def unload_rows(rows: Rows, layout: BlockLayout, start: int, n_rows: int, block: Array) -> None:
    """Make the block ready for the next `load_rows`."""
    rows.unload_rows(layout, start, n_rows, block)


@helper
def _content(values: Array) -> int:
    is_finite = True
    for i in range(len(values)):
        is_finite &= values[i] - values[i] == 0  # NaN and infinity give NaN
    is_infinite = False
    for i in range(0 if is_finite else len(values)):
        is_infinite |= math.isinf(values[i])
    return HAS_INFINITY if is_infinite else FINITE if is_finite else HAS_MISSING
