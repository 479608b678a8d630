"""A file's cells, as Arrow columns. Text is as it was written, and any other cell has the type that it was given.

The columns of a CSV file are all text. A sheet's column with cells of several types is a sparse union.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hornbeam.arrays import Array
from hornbeam.data.cells import Misfit, level_of
from hornbeam.data.encoding import encode_column
from hornbeam.data.files.header import Header
from hornbeam.data.files.source import Source
from hornbeam.data.frames import arrow_column
from hornbeam.data.schema import ColumnType
from hornbeam.data.spelling import Ambiguous
from hornbeam.data.text import OR_MARK_IT, read_text

_FROM_NUMBERS = {"boolean": pa.bool_(), "time": pa.time64("us"), "duration": pa.duration("us")}


class Cells(NamedTuple):
    """An open file. Each call of `batches` goes through its rows from the start, as Arrow tables."""

    header: Header
    batches: Callable[[], Iterator[Any]]
    separator: str | None = None
    has_typed_gaps: bool = False  # whether the format has a gap of its own, so that the text NA is a word
    categories: frozenset[int] = frozenset()  # the columns that the file calls categorical

    def numbered(self) -> Iterator[tuple[int, Any]]:
        """Yield each batch after the number of rows before it."""
        offset = 0
        for batch in self.batches():
            yield offset, batch
            offset += len(batch)


def is_mixed(column: Any) -> bool:
    return bool(pa.types.is_union(column.type))


def parts_of(column: Any) -> list[Any]:
    """Return a column's cells of each type, as columns that are null in the other rows."""
    if not is_mixed(column):
        return [column]
    return [
        pa.chunked_array([chunk.field(k) for chunk in column.chunks], part.type)
        for k, part in enumerate(column.type)
    ]


def is_text(column: Any) -> bool:
    type_ = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    return type_ in (pa.string(), pa.large_string(), pa.string_view())


def text_of(column: Any) -> Any:
    """Return a column's cells of text, which are null in any other row; None if its type has none."""
    return next((part.cast(pa.large_string()) for part in parts_of(column) if is_text(part)), None)


def shown(cell: Any) -> str:
    """Return a cell as a name or a label. A whole number has all its digits."""
    return "" if (level := level_of(cell)) is None else str(level)


def as_strings(column: Any) -> Any:
    """Return any column as one array of text, to be shown."""
    if is_text(column) or (pa.types.is_primitive(column.type) and not pa.types.is_duration(column.type)):
        return column.cast(pa.large_string()).combine_chunks()
    show = str if pa.types.is_decimal(column.type) else shown
    return pa.array([None if cell is None else show(cell) for cell in column.to_pylist()], pa.large_string())


def numbers_of(column: Any, type_: ColumnType) -> Array:
    """Return the numbers that a column's cells are in a type without levels. It raises `Misfit`."""
    numbers = encode_column(arrow_column(column), type_)
    if numbers.dtype.kind == "f" and (is_infinite := np.isinf(numbers)).any():
        row = int(is_infinite.argmax())
        problem = "which is infinite. Replace it with a number, or leave the cell empty."
        raise Misfit(column[row].as_py(), problem, row)
    return numbers


def values_of(column: Any, type_: ColumnType) -> Any:
    """Return a column as a pandas array of a type without levels. It raises `Misfit`."""
    values = read_text(text_of(column), type_) if is_text(column) else column
    numbers = numbers_of(values, type_)
    if is_mixed(column) or pa.types.is_null(column.type):
        values = pa.array(numbers, from_pandas=True)
        if type_.kind != "number":
            values = values.cast(pa.int64()).cast(_FROM_NUMBERS.get(type_.kind, pa.timestamp("us")))
    elif type_.spelling.missing:
        values = values.take(pa.array(np.arange(len(values)), mask=np.isnan(numbers)))
    is_spelt = is_text(column) or is_mixed(column)
    if is_spelt and type_.kind == "date" and pc.all(pc.equal(values, values.cast(pa.date32()))).as_py():
        values = values.cast(pa.date32())
    return _in_pandas(whole_if_all_are(values) if is_spelt else values)


def whole_if_all_are(values: Any) -> Any:
    """Return floats as integers if that loses nothing, and anything else as it is."""
    if values.type == pa.float64() and pc.all(pc.equal(values, pc.floor(values))).as_py():
        return values.cast(pa.int64()) if pc.max(pc.abs(values)).as_py() < 2**53 else values
    return values


def _in_pandas(values: Any) -> Any:
    """Use NumPy's types where they hold the values, and pandas' own for whole numbers and booleans with gaps."""
    type_ = values.type
    if pa.types.is_date(type_) or pa.types.is_time(type_) or pa.types.is_decimal(type_):
        return pd.arrays.ArrowExtensionArray(values)
    if values.null_count and (pa.types.is_integer(type_) or pa.types.is_boolean(type_)):
        nullable = "boolean" if type_ == pa.bool_() else "UInt64" if type_ == pa.uint64() else "Int64"
        return values.to_pandas(types_mapper=lambda _: pd.api.types.pandas_dtype(nullable)).array
    return values.to_pandas().array


def categorical(values: list[Any], codes: Array, ordered: bool = False) -> Any:
    """Return the pandas categorical whose rows are these positions in `values`, which may repeat or be None."""
    merged, levels = pd.factorize(np.array([*values, None], dtype=object))
    return pd.Categorical.from_codes(merged[codes], pd.Index(levels, dtype=object), ordered)


@contextmanager
def naming(source: Source, column: str | int, offset: int = 0, advice: str = "") -> Iterator[None]:
    """Turn a `Misfit` into the error that names its column, its row from 1, and the options that would help."""
    try:
        yield
    except Misfit as error:
        if isinstance(error, Ambiguous):
            one, other = (source.option(error.option, choice) for choice in error.choices)
            problem = f"which has two readings. Pass {one} or {other}."
        else:
            problem = error.problem.replace(OR_MARK_IT, f"pass it to {source.option('missing')} if it is a gap")
            if problem.startswith("which is not a date"):
                problem += f" For another format, pass {source.option('date_format')}."
        row = None if error.row is None else offset + error.row + 1
        raise Misfit(error.value, problem + advice, row).naming(f"Column {column!r}") from None
