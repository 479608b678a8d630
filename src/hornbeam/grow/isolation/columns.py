"""Reading the values of a node's rows straight from the table. So few are read that encoding it would not pay."""

import math
from typing import NamedTuple, TypeAlias

import numpy as np

from hornbeam.arrays import Floats, Ints, Longs
from hornbeam.data.table import Table
from hornbeam.jit import dispatched, helper
from hornbeam.jit.chance import below
from hornbeam.jit.lanes import larger, smaller
from hornbeam.model.lookup import position_of
from hornbeam.model.rows import DenseRows, SparseRows, rows_of


class DenseCells(NamedTuple):
    rows: DenseRows

    def cell(self, row: int, feature: int) -> float:
        matrix = self.rows.matrix
        return np.float64(matrix.flat[row * matrix.row_step + feature * matrix.column_step])


class SparseCells(NamedTuple):
    rows: SparseRows

    def cell(self, row: int, feature: int) -> float:
        at = position_of(self.rows.feature, self.rows.row_start[row], self.rows.row_start[row + 1], feature)
        return np.float64(0.0 if at < 0 else self.rows.value[at])


Cells: TypeAlias = DenseCells | SparseCells


@dispatched
def cell(cells: Cells, row: int, feature: int) -> float:
    """Return one value of the table."""
    return cells.cell(row, feature)


class RawColumns(NamedTuple):
    """A table, and what the trees need to know of its schema."""

    cells: Cells
    n_levels: Longs  # per feature: two for a boolean, and zero for a number or a date
    order_start: Longs  # (features + 1): where each category's order is in a tree's `places`. Others have none.

    @classmethod
    def of(cls, table: Table) -> "RawColumns":
        schema, rows = table.schema, rows_of(table)
        n_levels, sizes = np.zeros(schema.n_features, np.int64), np.zeros(schema.n_features + 1, np.int64)
        for feature, column in schema.types.items():
            n_levels[feature] = 2 if column.kind == "boolean" else len(column.levels)
            sizes[feature + 1] = schema.level_counts.get(feature, 0)
        return cls(
            DenseCells(rows) if isinstance(rows, DenseRows) else SparseCells(rows), n_levels, sizes.cumsum()
        )


class Extent(NamedTuple):
    """The values that some rows have in one column. For a category, they are places."""

    lowest: float  # infinite if all are missing
    highest: float
    n_missing: int


@helper
def order_of(columns: RawColumns, places: Ints, feature: int) -> Ints:
    """Return a category's part of one tree's `places`. For any other column it is empty."""
    return places[columns.order_start[feature] : columns.order_start[feature + 1]]


@helper
def gather(columns: RawColumns, places: Ints, feature: int, rows: Longs, values: Floats) -> Extent:
    """Write the rows' values, or their levels' places."""
    order, lowest, highest, n_missing = order_of(columns, places, feature), math.inf, -math.inf, 0
    for i in range(len(rows)):
        value = cell(columns.cells, rows[i], feature)
        if len(order) and not math.isnan(value):
            value = float(order[int(value)])
        values[i], lowest, highest = value, smaller(value, lowest), larger(value, highest)
        n_missing += math.isnan(value)
    return Extent(lowest, highest, n_missing)


@helper
def order_levels(columns: RawColumns, feature: int, rows: Longs, seed: int, order: Ints) -> None:
    """Shuffle the rows, and place the levels as they then first appear. Absent ones share the last place.

    So common levels tend to come first, and a random cut tends to part rare ones from the rest.
    """
    for level in range(len(order)):
        order[level] = -1
    n_placed = 0
    for i in range(len(rows)):
        other = i + below(seed, i, len(rows) - i)
        rows[i], rows[other] = rows[other], rows[i]
        value = cell(columns.cells, rows[i], feature)
        if not math.isnan(value) and order[int(value)] < 0:
            order[int(value)], n_placed = n_placed, n_placed + 1
    for level in range(len(order)):
        order[level] = n_placed if order[level] < 0 else order[level]
