"""Reading the data frames of pandas, Polars and Arrow, and any other that narwhals knows."""

import sys
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

import numpy as np

from hornbeam.arrays import Array
from hornbeam.data.frames import (
    FLOAT_TYPES,
    Coded,
    Column,
    Frame,
    arrow_column,
    is_from_pandas,
    numpy_column,
    object_column,
)
from hornbeam.data.names import label_text

_TIMES = frozenset([datetime, timedelta])


class PandasFrame(Frame):
    """Read directly: narwhals has no view of object columns, nor of levels that Arrow cannot hold."""

    def __init__(self, frame: Any) -> None:
        self._frame, self.shape = frame, frame.shape
        columns = frame.columns
        if _is_text_in_arrow(columns) and not columns.hasnans:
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
            distinct = pa.array(levels.array).to_pylist() if _is_text_in_arrow(levels) else levels.tolist()
            return Coded(series.array.codes, distinct, "ordered" if dtype.ordered else "category")
        if isinstance(dtype, np.dtype | pd.SparseDtype | pd.PeriodDtype | pd.IntervalDtype):
            return numpy_column(series.to_numpy())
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
    pandas = sys.modules["pandas"]
    categorical, in_arrow = pandas.Categorical, pandas.arrays.ArrowStringArray
    for block in frame._mgr.blocks:
        values, index, positions = block.values, 0, block.mgr_locs.as_array
        if type(values) is categorical:
            index, values = values._codes.item(0), values.dtype.categories._values
        elif values.ndim == 2:
            for position, cell in zip(positions.tolist(), values[:, 0].tolist(), strict=True):
                row[position] = cell
            continue
        if index >= 0:
            is_text = type(values) is in_arrow
            row[positions.item(0)] = values.__arrow_array__()[index].as_py() if is_text else values[index]
    return row


def _is_text_in_arrow(values: Any) -> bool:
    """Such text is read several times as fast through Arrow as through pandas."""
    return getattr(values.dtype, "storage", None) == "pyarrow" and type(values.dtype).__name__ == "StringDtype"


class NarwhalsFrame(Frame):
    """Any frame that narwhals knows. It is wrapped late, since that takes longer than predicting a row."""

    def __init__(self, native: Any, names: Sequence[Any]) -> None:
        self._native, self.shape = native, native.shape
        self.names = self._names = tuple(map(str, names))

    @cached_property
    def _frame(self) -> Any:
        import narwhals as nw

        return nw.from_native(self._native)

    def column(self, position: int) -> Column:
        import narwhals as nw
        import pyarrow as pa
        import pyarrow.compute as pc

        series = self._frame.get_column(self._names[position])
        if isinstance(dtype := series.dtype, nw.Object | nw.Int128 | nw.UInt128):
            return object_column(np.fromiter(series.to_list(), object, len(series)))
        if isinstance(dtype, nw.Enum):
            levels = list(dtype.categories)
            codes = pc.index_in(series.cast(nw.String).to_arrow(), pa.array(levels, pa.large_string()))
            return Coded(codes.fill_null(-1).to_numpy(), levels, "ordered")
        return arrow_column(series.to_arrow())


class PolarsFrame(NarwhalsFrame):
    def rows(self, positions: list[int] | None) -> Sequence[Sequence[Any]] | None:
        frame = self._native if positions is None else self._native[:, positions]
        rows: list[tuple[Any, ...]] = frame.rows()
        has_times = any(not _TIMES.isdisjoint(map(type, row)) for row in rows)
        loses_nanoseconds = has_times and any(getattr(type_, "time_unit", None) == "ns" for type_ in frame.dtypes)
        return None if loses_nanoseconds else rows

    def floats(self, positions: list[int] | None) -> Array | None:
        frame, polars = self._native if positions is None else self._native[:, positions], sys.modules["polars"]
        if self.shape[0] == 1 or not set(map(type, frame.dtypes)) <= {polars.Float64, polars.Float32}:
            return None  # one row is read sooner by `rows`
        return np.asarray(frame.to_numpy())


class ArrowFrame(NarwhalsFrame):
    def rows(self, positions: list[int] | None) -> Sequence[Sequence[Any]] | None:
        """Arrow cuts off nanoseconds in its own way, and lists pandas' types as it stores them."""
        table, plain = self._select(positions), sys.modules["pyarrow"].DataType
        for type_ in table.schema.types:
            if type(type_) is not plain:
                values = getattr(type_, "value_type", type_)
                if type(values) is not plain and (getattr(values, "unit", None) == "ns" or is_from_pandas(values)):
                    return None
        if self.shape[0] == 1:
            return [[column[0].as_py() for column in table.columns]]
        return list(zip(*(column.to_pylist() for column in table.columns), strict=True))

    def floats(self, positions: list[int] | None) -> Array | None:
        table, arrow = self._select(positions), sys.modules["pyarrow"]
        wanted = arrow.float64(), arrow.float32()
        if self.shape[0] == 1 or not all(type_ in wanted for type_ in table.schema.types):
            return None  # one row is read sooner by `rows`
        return np.array([column.to_numpy() for column in table.columns]).T

    def _select(self, positions: list[int] | None) -> Any:
        return self._native if positions is None else self._native.select(positions)


def as_frame(X: Any) -> Frame | None:
    """Return X as a `Frame` if it has named columns."""
    if "pandas" in sys.modules and isinstance(X, sys.modules["pandas"].DataFrame):
        return PandasFrame(X)
    if isinstance(X, Mapping) and not hasattr(X, "toarray"):
        raise ValueError("A dict is one row, which is too few to fit on. Pass pandas.DataFrame(X).")
    has_fields = isinstance(X, np.ndarray) and X.dtype.names and X.ndim == 1
    if has_fields or (isinstance(X, list) and X and isinstance(X[0], Mapping)):
        import pandas as pd

        # As objects, or pandas would round long numbers.
        return PandasFrame(pd.DataFrame(X, dtype=None if has_fields else object))
    if not hasattr(type(X), "columns"):
        return None
    if "polars" in sys.modules and isinstance(X, sys.modules["polars"].DataFrame):
        return PolarsFrame(X, X.columns)
    if (arrow := sys.modules.get("pyarrow")) and isinstance(X, arrow.Table | arrow.RecordBatch):
        names = X.schema.names
        if len(set(names)) == len(names):  # or else narwhals words the error
            return ArrowFrame(X if isinstance(X, arrow.Table) else arrow.table(X), names)
    import narwhals as nw

    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError(f"X is a lazy {type(X).__name__}. Collect or compute it first.")
    return NarwhalsFrame(frame, frame.columns) if isinstance(frame, nw.DataFrame) else None
