"""A table's columns in the model's coding: the schema's reading of values, written in SQL.

A query reads a value as `predict` does, or raises an error that names the column. It is written without knowing
the table's types, so it asks for them: typed values take a short way, and only text takes a long one.
"""

from hornbeam.data.schema import ColumnType
from hornbeam.export.sql.dialects import Dialect
from hornbeam.export.sql.reading.cells import SqlCells
from hornbeam.export.sql.reading.levels import read_levels
from hornbeam.export.sql.reading.measures import read_measure
from hornbeam.export.sql.reading.sqlite import SQLiteCells
from hornbeam.export.sql.reading.typed import DuckDBCells, PostgreSQLCells

_CELLS: dict[str, type[SqlCells]] = {"sqlite": SQLiteCells, "duckdb": DuckDBCells, "postgres": PostgreSQLCells}


def read_column(name: str, type_: ColumnType, dialect: Dialect, is_float32: bool) -> str:
    """Return the expression for a column of the table ``t``. `is_float32` says what the model was fitted on."""
    if type_.is_unread:
        return "CAST(NULL AS INTEGER)"
    cells = _CELLS[dialect.name](dialect, name, is_float32 and not type_.has_levels)
    return read_levels(cells, type_) if type_.has_levels else read_measure(cells, type_)
