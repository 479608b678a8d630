"""From a column's numbers back to the values that they stand for."""

from typing import Any

import numpy as np

from hornbeam.arrays import Floats
from hornbeam.data.schema import ColumnType


def is_listed(column: ColumnType) -> bool:
    """Return whether a column's values are named one by one, and not laid out on a scale."""
    return column.has_levels or column.kind == "boolean"


def values_of(numbers: Floats, column: ColumnType) -> Any:
    """Return a pandas index of the values, in which NaN or NaT is the missing one."""
    import pandas as pd

    if is_listed(column):
        levels = column.levels if column.has_levels else (False, True)
        return pd.Index([np.nan if np.isnan(k) else levels[int(k)] for k in numbers], tupleize_cols=False)
    if column.kind == "number":
        return pd.Index(numbers)
    spans = np.where(np.isnan(numbers), np.timedelta64("NaT", "us"), np.nan_to_num(numbers).astype("m8[us]"))
    if column.kind == "duration":
        return pd.TimedeltaIndex(spans)
    instants = pd.DatetimeIndex(np.datetime64(0, "us") + spans)
    if column.kind == "time":
        return pd.Index(instants.time)
    return instants.tz_localize("UTC").tz_convert(column.time_zone) if column.time_zone else instants
