"""Refusing numbers that differ, but would become the same float64: long integers and long doubles."""

import re
from typing import Any

import numpy as np
from scipy import sparse

from hornbeam.arrays import Array
from hornbeam.data.cells import plain
from hornbeam.data.frames import Column, Scaled
from hornbeam.data.schema import ColumnType, Schema

EXACT_INTEGERS = 2**53
_WHOLE = re.compile(r"\s*[-+]?\d+\s*")


def refuse_merged(values: Array, mention: str) -> None:
    """Refuse a vector in which two numbers would merge. `mention` starts the message."""
    if values.dtype.kind == "O":
        values = np.array([number for cell in values if (number := _exact(cell)) is not None], object)
    if not _may_merge(values):
        return
    distinct = np.unique(values)
    with np.errstate(over="ignore"):
        narrow = distinct.astype(np.float64)
    if len(merged := np.flatnonzero(narrow[1:] == narrow[:-1])):
        raise ValueError(
            f"{mention} holds {distinct[merged[0]]!s} and {distinct[merged[0] + 1]!s}, which float64 cannot tell "
            "apart. Subtract a common offset from the column, or convert it to float64 if they may count as equal."
        )


def refuse_merged_in_column(column: Column, type_: ColumnType, mention: str) -> None:
    """Check a frame's column that is read as `type_`. As levels, integers of any length stay apart."""
    if isinstance(column, Scaled):
        if type_.kind == "number" or column.values.dtype.kind == "f":
            refuse_merged(column.values, mention)
    elif type_.kind == "number":
        column = column.coded()
        refuse_merged(np.fromiter(column.distinct, object)[column.counts() > 0], mention)


def refuse_merged_in_matrix(values: Any, schema: Schema) -> None:
    """Check every column of a dense or sparse matrix of numbers."""
    if values.dtype.itemsize < 8 or values.dtype == np.float64:
        return
    is_sparse = sparse.issparse(values)
    values = sparse.csc_array(values) if is_sparse else values
    if _may_merge(values.data if is_sparse else values):
        for feature in range(schema.n_features):
            column = values[:, [feature]].data if is_sparse else values[:, feature]
            if len(column) < values.shape[0]:
                column = np.pad(column, (0, 1))  # the zero that is not stored
            refuse_merged(column, schema.mention(feature))


def _may_merge(values: Array) -> bool:
    if values.dtype.kind == "O":
        return any(isinstance(number, np.longdouble) or abs(number) > EXACT_INTEGERS for number in values)
    if values.dtype.kind in "iu":
        return max(int(values.max(initial=0)), -int(values.min(initial=0))) > EXACT_INTEGERS
    return values.dtype.kind == "f" and values.dtype.itemsize > 8


def _exact(cell: Any) -> Any:
    """Return the number in a cell with all its digits. None stands for a gap, or for what is not checked."""
    if isinstance(cell, str):
        return int(cell) if _WHOLE.fullmatch(cell) else None
    if (number := plain(cell)) is None or not isinstance(number, int | float):
        return None
    return cell if isinstance(cell, np.longdouble) else number
