"""The forms in which columns are read, and taking them out of Arrow and NumPy arrays."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np

from hornbeam.arrays import Array
from hornbeam.data.cells import Misfit, plain
from hornbeam.data.schema import Kind

_MANY_TEXTS = 8  # fewer are read sooner one by one
FLOAT_TYPES = (np.dtype(np.float64), np.dtype(np.float32))


class Scaled(NamedTuple):
    """A column of numbers, booleans, datetime64 or timedelta64, in which NaN or NaT is missing."""

    values: Array
    kind: Kind
    time_zone: str | None = None

    def coded(self) -> "Coded":
        distinct, codes = np.unique(self.values, return_inverse=True)
        return Coded(codes, list(map(self.cell, distinct)))

    def cell(self, value: Any) -> Any:
        """Return one of the values as the frame itself would give it."""
        if (value := plain(value)) is None:
            return None
        if self.kind == "time":
            return (datetime.min + value).time()
        if self.time_zone:
            return value.replace(tzinfo=UTC)
        return bool(value) if self.kind == "boolean" else value


class Coded(NamedTuple):
    """A column as positions in a list of Python values; -1 is missing. `kind` is what a categorical type says."""

    codes: Array
    distinct: list[Any]
    kind: Kind | None = None

    def counts(self) -> Array:
        """Return how many rows hold each of the `distinct` values."""
        return np.bincount(self.codes.astype(np.intp) + 1, minlength=len(self.distinct) + 1)[1:]

    def coded(self) -> "Coded":
        return self

    def as_text(self) -> "Text | None":
        """Return the column as text, if it has many distinct values and they all are."""
        if len(self.distinct) < _MANY_TEXTS or not all(type(value) is str for value in self.distinct):
            return None
        import pyarrow as pa

        return Text(pa.array(self.distinct, pa.large_string()).take(pa.array(self.codes, mask=self.codes < 0)))

    def misfit(self, position: int, problem: str) -> Misfit:
        """Return the error about one of the `distinct` values."""
        return Misfit(plain(self.distinct[position]), problem, int(np.argmax(self.codes == position)))


class Text(NamedTuple):
    """A column of strings, as an Arrow array."""

    cells: Any

    def coded(self) -> Coded:
        return _dictionary_column(self.cells.dictionary_encode(), None)


Column = Scaled | Coded | Text


class Frame:
    """Columns that may differ in type. `is_typed` tells whether text was stored as text on purpose."""

    shape: tuple[int, int]
    names: tuple[str, ...] | None = None
    labels: tuple[str, ...] | None = None  # as in `Schema`
    is_typed = True

    def column(self, position: int) -> Column:
        raise NotImplementedError

    def rows(self, positions: list[int] | None) -> Sequence[Sequence[Any]] | None:
        """Return these columns, or all, as rows of Python values, if those are the values that `column` gives."""
        return None

    def floats(self, positions: list[int] | None) -> Array | None:
        """Return these columns, or all, as a float matrix, if the frame can hand one over as it is."""
        return None


class ArrayFrame(Frame):
    """A NumPy matrix, whose one type says nothing about any column."""

    is_typed = False

    def __init__(self, values: Array) -> None:
        self._values, self.shape = values, (values.shape[0], values.shape[1])

    def column(self, position: int) -> Column:
        return numpy_column(self._values[:, position])

    def rows(self, positions: list[int] | None) -> Sequence[Sequence[Any]]:
        return list(self._values)


def arrow_column(array: Any) -> Column:
    """Read an Arrow array, chunked or not."""
    import pyarrow as pa
    import pyarrow.compute as pc
    from pyarrow import types

    type_ = array.type
    if types.is_dictionary(type_):
        return _dictionary_column(array, "ordered" if type_.ordered else "category")
    if is_from_pandas(type_):
        return object_column(_pandas_values(array))
    if types.is_decimal(type_):
        floats = array.cast(pa.string()).cast(pa.float64())  # the direct cast does not round as float() does
        if (pc.max(pc.abs(floats)).as_py() or 0) >= 2**53:  # databases keep long identifiers in decimals
            return object_column(np.fromiter(array.to_pylist(), object, len(array)))
        array = floats
    elif types.is_time(type_):
        ticks = array.cast(pa.time64("ns")).cast(pa.int64()).cast(pa.duration("ns"))
        return Scaled(ticks.to_numpy(zero_copy_only=False), "time")
    elif types.is_date(type_) or types.is_timestamp(type_):
        kind: Kind = "date" if types.is_date(type_) else "datetime"
        return Scaled(array.to_numpy(zero_copy_only=False), kind, getattr(type_, "tz", None))
    elif types.is_boolean(type_):
        return Scaled(array.cast(pa.float32()).to_numpy(zero_copy_only=False), "boolean")
    elif types.is_integer(type_) and array.null_count:
        # Gaps would turn the integers into floats before anyone has checked that floats can hold them.
        if max(abs(end or 0) for end in pc.min_max(array).as_py().values()) > 2**53:
            return _dictionary_column(array.dictionary_encode(), None)
    elif type_ in (pa.string(), pa.large_string(), pa.string_view()):
        return Text(array.cast(pa.large_string()))
    elif not (types.is_integer(type_) or types.is_floating(type_) or types.is_duration(type_)):
        return object_column(np.fromiter(array.to_pylist(), object, len(array)))
    return numpy_column(array.to_numpy(zero_copy_only=False))


def _dictionary_column(array: Any, kind: Kind | None) -> Coded:
    if hasattr(array, "chunks"):
        array = array.combine_chunks()
    codes = array.indices.cast("int64").fill_null(-1) if array.indices.null_count else array.indices
    values = array.dictionary
    distinct = _pandas_values(values).tolist() if is_from_pandas(values.type) else values.to_pylist()
    return Coded(codes.to_numpy().astype(np.int64, copy=False), distinct, kind)


def is_from_pandas(type_: Any) -> bool:
    """Periods and intervals, which Arrow stores as counts and as pairs."""
    return getattr(type_, "extension_name", "") in ("pandas.period", "pandas.interval")


def _pandas_values(array: Any) -> Array:
    return np.asarray(array.to_pandas(), object)


def numpy_column(values: Array) -> Column:
    match values.dtype.kind:
        case "f" | "i" | "u":
            return Scaled(values, "number")
        case "b":
            return Scaled(values, "boolean")
        case "m":
            return Scaled(values, "duration")
        case "M":
            return Scaled(values, "date" if np.datetime_data(values.dtype)[0] in "YMWD" else "datetime")
        case "c":
            raise Misfit(values[0], "but complex data is not supported. Give the two parts as two columns.", 0)
    return object_column(values.astype(object))


def object_column(values: Array) -> Column:
    import pandas as pd

    if pd.api.types.infer_dtype(values, skipna=False) == "floating":
        return Scaled(np.array(values.tolist()), "number")  # as wide as the widest of the floats
    try:
        codes, distinct = pd.factorize(values)
    except TypeError:  # an unhashable value, which is named when its kind is asked for
        return Coded(np.arange(len(values)), list(values))
    return Coded(codes, list(distinct))
