"""Bringing blocks of a table's rows into the float64 buffer that trees are walked on."""

import math
from typing import NamedTuple, TypeAlias

import numpy as np

from hornbeam.arrays import Floats, Longs
from hornbeam.data.blocks import Strided, copy_line, strided
from hornbeam.data.table import Table
from hornbeam.jit import dispatched, helper

# What a block of rows holds.
FINITE, HAS_MISSING, HAS_INFINITY = 0, 1, 2


class DenseRows(NamedTuple):
    matrix: Strided
    n_features: int

    def load_rows(self, start: int, block: Floats, width: int) -> int:
        flat, row_step, column_step = self.matrix
        for i in range(len(block) // width):
            copy_line(flat[(start + i) * row_step :], column_step, block[i * width : i * width + self.n_features])
            block[(i + 1) * width - 1] = 0.0
        return _content(block)

    def unload_rows(self, start: int, block: Floats, width: int) -> None:
        pass


class SparseRows(NamedTuple):
    row_start: Longs
    feature: Longs
    value: Floats

    def load_rows(self, start: int, block: Floats, width: int) -> int:
        for i in range(len(block) // width):
            for k in range(self.row_start[start + i], self.row_start[start + i + 1]):
                block[i * width + self.feature[k]] = self.value[k]
        return _content(self.value[self.row_start[start] : self.row_start[start + len(block) // width]])

    def unload_rows(self, start: int, block: Floats, width: int) -> None:
        for i in range(len(block) // width):
            for k in range(self.row_start[start + i], self.row_start[start + i + 1]):
                block[i * width + self.feature[k]] = 0.0


Rows: TypeAlias = DenseRows | SparseRows


def rows_of(table: Table) -> Rows:
    """Return the table in the form that kernels read."""
    values = table.values
    if not table.is_sparse:
        return DenseRows(strided(values), values.shape[1])
    data = np.require(values.data, requirements=["C", "W"])
    return SparseRows(values.indptr.astype(np.int64), values.indices.astype(np.int64), data)


@dispatched
def load_rows(rows: Rows, start: int, block: Floats, width: int) -> int:
    """Fill a flat block, all zeros at first, with the rows from `start` on. Return what they hold."""
    return rows.load_rows(start, block, width)


@dispatched
def unload_rows(rows: Rows, start: int, block: Floats, width: int) -> None:
    """Make the block ready for the next `load_rows`."""
    rows.unload_rows(start, block, width)


@helper
def _content(values: Floats) -> int:
    is_finite = True
    for i in range(len(values)):
        is_finite &= abs(values[i]) < math.inf
    is_infinite = False
    for i in range(0 if is_finite else len(values)):
        is_infinite |= math.isinf(values[i])
    return HAS_INFINITY if is_infinite else FINITE if is_finite else HAS_MISSING
