"""The values of pandas that a file can hold."""

from typing import Any

import numpy as np
import pandas as pd

from hornbeam.store.container import require
from hornbeam.store.plain import Form, as_text


def _frame(index: Any, names: Any, *columns: Any) -> pd.DataFrame:
    require(all(isinstance(column, np.ndarray) for column in columns), "a table's column is no array")
    return pd.DataFrame(dict(enumerate(columns)), index).set_axis(names, axis=1)


def _frame_parts(frame: pd.DataFrame) -> list[Any]:
    return [frame.index, frame.columns, *(column.to_numpy() for _, column in frame.items())]


def _index_parts(index: "pd.Index[Any]") -> list[Any]:
    return [index.to_numpy(), index.name]


def _index(values: Any, name: Any) -> "pd.Index[Any]":
    require(isinstance(values, np.ndarray), "an index is no array")
    counts = values.dtype == np.int64 and np.array_equal(values, np.arange(len(values)))
    index: pd.Index[Any] = pd.RangeIndex(len(values), name=name) if counts else pd.Index(values, name=name)
    return index


PANDAS_FORMS = {
    "Timestamp": as_text(pd.Timestamp, pd.Timestamp.isoformat, pd.Timestamp),
    "Timedelta": Form(pd.Timedelta, lambda value: [value.to_timedelta64()], pd.Timedelta),
    "Interval": Form(pd.Interval, lambda value: [value.left, value.right, value.closed], pd.Interval),
    "Period": Form(pd.Period, lambda value: [str(value), value.freqstr], pd.Period),
    "Index": Form(pd.Index, _index_parts, _index),
    "RangeIndex": Form(pd.RangeIndex, _index_parts, _index),
    "Series": Form(
        pd.Series,
        lambda value: [value.index, value.to_numpy(), value.name],
        lambda index, values, name: _frame(index, [0], values)[0].rename(name),
    ),
    "DataFrame": Form(pd.DataFrame, _frame_parts, _frame),
}
