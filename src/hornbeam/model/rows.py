"""Bringing blocks of a table's rows into the float64 buffer that trees are walked on."""

import math
from typing import NamedTuple, TypeAlias

import numpy as np

from hornbeam.arrays import Array, Bools, Floats, Ints, Longs
from hornbeam.data.blocks import Strided, copy_line, strided
from hornbeam.data.table import Table
from hornbeam.jit import dispatched, helper

# What a block of rows holds.
FINITE, HAS_MISSING, HAS_INFINITY = 0, 1, 2


class Selection(NamedTuple):
    """The features that a block holds, in its first columns. Its last column takes any other sparse values."""

    features: Ints
    column_of: Ints  # per feature
    width: int


def select(is_used: Bools, n_extra: int) -> Selection:
    """Choose a block's columns. Copying all features in one go beats picking out most of them."""
    features = np.flatnonzero(is_used | (2 * is_used.sum() > len(is_used))).astype(np.int32)
    width = len(features) + n_extra + 1
    column_of = np.full(len(is_used), width - 1, np.int32)
    column_of[features] = np.arange(len(features))
    return Selection(features, column_of, width)


class DenseRows(NamedTuple):
    matrix: Strided
    n_features: int

    def load_rows(self, selection: Selection, span: tuple[int, int], block: Floats) -> int:
        (flat, row_step, column_step), (features, _, width), (start, n_rows) = self.matrix, selection, span
        if column_step == 1:
            content = _content(flat[start * row_step : (start + n_rows) * row_step])
        else:
            content = FINITE
            for j in range(self.n_features):
                content = max(content, _content(flat[j * column_step + start : j * column_step + start + n_rows]))
        for i in range(n_rows):
            source, target = flat[(start + i) * row_step :], block[i * width : i * width + len(features)]
            if len(features) == self.n_features:
                copy_line(source, column_step, target)
            else:
                for j in range(len(features)):
                    target[j] = source[features[j] * column_step]
        return content

    def unload_rows(self, selection: Selection, span: tuple[int, int], block: Floats) -> None:
        pass


class SparseRows(NamedTuple):
    row_start: Longs
    feature: Ints
    value: Floats

    def load_rows(self, selection: Selection, span: tuple[int, int], block: Floats) -> int:
        start, n_rows = span
        for i in range(n_rows):
            for k in range(self.row_start[start + i], self.row_start[start + i + 1]):
                block[i * selection.width + selection.column_of[self.feature[k]]] = self.value[k]
        return _content(self.value[self.row_start[start] : self.row_start[start + n_rows]])

    def unload_rows(self, selection: Selection, span: tuple[int, int], block: Floats) -> None:
        start, n_rows = span
        for i in range(n_rows):
            for k in range(self.row_start[start + i], self.row_start[start + i + 1]):
                block[i * selection.width + selection.column_of[self.feature[k]]] = 0.0


Rows: TypeAlias = DenseRows | SparseRows


def rows_of(table: Table) -> Rows:
    """Return the table in the form that kernels read."""
    values = table.values
    if not table.is_sparse:
        return DenseRows(strided(values), values.shape[1])
    features, data = np.require(values.indices, np.int32, ["C", "W"]), np.require(values.data, None, ["C", "W"])
    return SparseRows(values.indptr.astype(np.int64), features, data)


@dispatched
def load_rows(rows: Rows, selection: Selection, span: tuple[int, int], block: Floats) -> int:
    """Fill a flat block, all zeros at first, with rows given by their start and number. Return what they hold."""
    return rows.load_rows(selection, span, block)


@dispatched
def unload_rows(rows: Rows, selection: Selection, span: tuple[int, int], block: Floats) -> None:
    """Make the block ready for the next `load_rows`."""
    rows.unload_rows(selection, span, block)


@helper
def _content(values: Array) -> int:
    is_finite = True
    for i in range(len(values)):
        is_finite &= values[i] - values[i] == 0
    is_infinite = False
    for i in range(0 if is_finite else len(values)):
        is_infinite |= math.isinf(values[i])
    return HAS_INFINITY if is_infinite else FINITE if is_finite else HAS_MISSING
