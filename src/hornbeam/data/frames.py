"""Taking columns out of pandas, Polars and Arrow frames and NumPy arrays, in forms that they all share."""

import sys
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hornbeam.arrays import Array
from hornbeam.data.cells import Misfit, plain
from hornbeam.data.names import label_text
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

    @property
    def has_exact_rows(self) -> bool:
        """Whether `rows` gives the values that `column` does."""
        return True

    def column(self, position: int) -> Column:
        raise NotImplementedError

    def rows(self, positions: list[int] | None) -> Sequence[Sequence[Any]]:
        """Return these columns, or all, as rows of Python values."""
        raise NotImplementedError

    def floats(self, positions: list[int] | None) -> Array | None:
        """Return these columns, or all, as a float matrix, if the frame can hand one over as it is."""
        return None


class ArrayFrame(Frame):
    """A NumPy matrix, whose one type says nothing about any column."""

    is_typed = False

    def __init__(self, values: Array) -> None:
        self._values, self.shape = values, (values.shape[0], values.shape[1])

    def column(self, position: int) -> Column:
        return _numpy_column(self._values[:, position])

    def rows(self, positions: list[int] | None) -> Sequence[Sequence[Any]]:
        return list(self._values)


class PandasFrame(Frame):
    """Read directly: narwhals has no view of object columns, nor of levels that Arrow cannot hold."""

    def __init__(self, frame: Any) -> None:
        self._frame, self.shape = frame, frame.shape
        columns = frame.columns
        if (
            type(columns.array).__name__ == "ArrowStringArray" and not columns.hasnans
        ):  # pandas lists those one by one
            self.names = tuple(columns.array.__arrow_array__().to_pylist())
        elif any(isinstance(label, str) for label in columns):
            self.names = tuple(map(label_text, columns.tolist()))
        else:
            self.labels = tuple(map(label_text, columns.tolist()))

    @cached_property
    def _unique_names(self) -> list[str] | None:
        """The columns' labels, if each names one column. A column is found twice as fast by that."""
        labels: list[str] = self._frame.columns.tolist()
        return labels if self._frame.columns.is_unique and all(type(one) is str for one in labels) else None

    def column(self, position: int) -> Column:
        import pandas as pd
        import pyarrow as pa

        series = self._frame[self._unique_names[position]] if self._unique_names else self._frame.iloc[:, position]
        if isinstance(dtype := series.dtype, pd.CategoricalDtype):
            levels = dtype.categories
            is_in_arrow = isinstance(levels.array, pd.arrays.ArrowStringArray)  # pandas lists those one by one
            distinct = pa.array(levels.array).to_pylist() if is_in_arrow else levels.tolist()
            return Coded(series.array.codes, distinct, "ordered" if dtype.ordered else "category")
        if isinstance(dtype, np.dtype | pd.SparseDtype | pd.PeriodDtype | pd.IntervalDtype):
            return _numpy_column(series.to_numpy())
        return arrow_column(pa.array(series, from_pandas=True))

    def rows(self, positions: list[int] | None) -> Sequence[Sequence[Any]]:
        if self.shape[0] == 1:
            row = _only_row(self._frame)
            return [row if positions is None else [row[position] for position in positions]]
        cells = self._frame.to_numpy(dtype=object)
        return list(cells if positions is None else cells[:, positions])

    def floats(self, positions: list[int] | None) -> Array | None:
        if self.shape[0] == 1 and any(block.dtype not in FLOAT_TYPES for block in self._frame._mgr.blocks):
            return None  # sooner than pandas lists the types
        dtypes = self._frame.dtypes.to_numpy()
        if not set(dtypes if positions is None else dtypes[positions]).issubset(FLOAT_TYPES):
            return None
        values: Array = (self._frame if positions is None else self._frame.iloc[:, positions]).to_numpy()
        return values


def _only_row(frame: Any) -> list[Any]:
    """Return the cells of a pandas frame of one row, from its blocks. `iloc` takes longer than a prediction."""
    row: list[Any] = [None] * frame.shape[1]
    for block in frame._mgr.blocks:
        values = block.values
        if values.ndim == 1:
            row[block.mgr_locs.as_array.item(0)] = _cell(values, 0)
        else:
            for position, cell in zip(block.mgr_locs, values[:, 0].tolist(), strict=True):
                row[position] = cell
    return row


def _cell(values: Any, index: int) -> Any:
    kind = type(values).__name__
    if kind == "Categorical":
        code = values.codes.item(index)
        return None if code < 0 else _cell(values.categories.array, code)
    return values.__arrow_array__()[index].as_py() if kind == "ArrowStringArray" else values[index]


class NarwhalsFrame(Frame):
    """A Polars or Arrow frame, or any other that narwhals knows."""

    def __init__(self, frame: Any) -> None:
        self._frame, self.shape = frame, frame.shape
        self.names = self._names = tuple(map(str, frame.columns))

    @property
    def has_exact_rows(self) -> bool:
        """Each library cuts off nanoseconds in its own way, and Arrow lists pandas' types as it stores them."""
        native = self._frame.to_native()
        dtypes = native.schema.types if self._frame.implementation.is_pyarrow() else getattr(native, "dtypes", ())
        return not any(
            "ns" in (getattr(dtype, "time_unit", None), getattr(dtype, "unit", None))
            or _is_from_pandas(getattr(dtype, "value_type", dtype))
            for dtype in dtypes
        )

    def column(self, position: int) -> Column:
        import narwhals as nw
        import pyarrow as pa
        import pyarrow.compute as pc

        series = self._frame.get_column(self._names[position])
        if isinstance(dtype := series.dtype, nw.Object | nw.Int128 | nw.UInt128):
            return _object_column(np.fromiter(series.to_list(), object, len(series)))
        if isinstance(dtype, nw.Enum):
            levels = list(dtype.categories)
            codes = pc.index_in(series.cast(nw.String).to_arrow(), pa.array(levels, pa.large_string()))
            return Coded(codes.fill_null(-1).to_numpy(), levels, "ordered")
        return arrow_column(series.to_arrow())

    def rows(self, positions: list[int] | None) -> Sequence[Sequence[Any]]:
        frame = self._frame if positions is None else self._frame[:, positions]
        if self.shape[0] == 1 and frame.implementation.is_pyarrow():
            return [[column[0].as_py() for column in frame.to_native().columns]]
        rows: list[tuple[Any, ...]] = frame.rows()
        return rows

    def floats(self, positions: list[int] | None) -> Array | None:
        native = self._frame.to_native()
        if self._frame.implementation.is_polars():  # narwhals would translate the type of every column
            library = sys.modules["polars"]
            dtypes, wanted = native.dtypes, (library.Float64, library.Float32)
        elif self._frame.implementation.is_pyarrow():
            library = sys.modules["pyarrow"]
            dtypes, wanted = native.schema.types, (library.float64(), library.float32())
        else:
            return None
        if not all(dtypes[position] in wanted for position in positions or range(len(dtypes))):
            return None
        if positions is not None:
            native = self._frame[:, positions].to_native()
        if self._frame.implementation.is_polars():
            return np.asarray(native.to_numpy())
        return np.array([column.to_numpy() for column in native.columns]).T


def as_frame(X: Any) -> Frame | None:
    """Return X as a `Frame` if it has named columns."""
    if "pandas" in sys.modules and isinstance(X, sys.modules["pandas"].DataFrame):
        return PandasFrame(X)
    if isinstance(X, Mapping) and not hasattr(X, "toarray"):
        raise ValueError("A dict is one row, which is too few to fit on. Pass pandas.DataFrame(X).")
    has_fields = isinstance(X, np.ndarray) and X.dtype.names and X.ndim == 1
    if has_fields or (isinstance(X, list) and X and isinstance(X[0], Mapping)):
        import pandas as pd

        return PandasFrame(
            pd.DataFrame(X, dtype=None if has_fields else object)
        )  # pandas would round long numbers
    if not hasattr(type(X), "columns"):
        return None
    import narwhals as nw

    if type(X).__name__ == "RecordBatch":
        X = sys.modules["pyarrow"].table(X)
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError(f"X is a lazy {type(X).__name__}. Collect or compute it first.")
    return NarwhalsFrame(frame) if isinstance(frame, nw.DataFrame) else None


def arrow_column(array: Any) -> Column:
    """Read an Arrow array, chunked or not."""
    import pyarrow as pa
    import pyarrow.compute as pc
    from pyarrow import types

    type_ = array.type
    if types.is_dictionary(type_):
        return _dictionary_column(array, "ordered" if type_.ordered else "category")
    if _is_from_pandas(type_):
        return _object_column(_pandas_values(array))
    if types.is_decimal(type_):
        floats = array.cast(pa.string()).cast(pa.float64())  # the direct cast does not round as float() does
        if (pc.max(pc.abs(floats)).as_py() or 0) >= 2**53:  # databases keep long identifiers in decimals
            return _object_column(np.fromiter(array.to_pylist(), object, len(array)))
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
        return _object_column(np.fromiter(array.to_pylist(), object, len(array)))
    return _numpy_column(array.to_numpy(zero_copy_only=False))


def _dictionary_column(array: Any, kind: Kind | None) -> Coded:
    if hasattr(array, "chunks"):
        array = array.combine_chunks()
    codes = array.indices.cast("int64").fill_null(-1) if array.indices.null_count else array.indices
    values = array.dictionary
    distinct = _pandas_values(values).tolist() if _is_from_pandas(values.type) else values.to_pylist()
    return Coded(codes.to_numpy().astype(np.int64, copy=False), distinct, kind)


def _is_from_pandas(type_: Any) -> bool:
    """Periods and intervals, which Arrow stores as counts and as pairs."""
    return getattr(type_, "extension_name", "") in ("pandas.period", "pandas.interval")


def _pandas_values(array: Any) -> Array:
    return np.asarray(array.to_pandas(), object)


def _numpy_column(values: Array) -> Column:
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
    return _object_column(values.astype(object))


def _object_column(values: Array) -> Column:
    import pandas as pd

    if pd.api.types.infer_dtype(values, skipna=False) == "floating":
        return Scaled(np.array(values.tolist()), "number")  # as wide as the widest of the floats
    try:
        codes, distinct = pd.factorize(values)
    except TypeError:  # an unhashable value, which is named when its kind is asked for
        return Coded(np.arange(len(values)), list(values))
    return Coded(codes, list(distinct))
