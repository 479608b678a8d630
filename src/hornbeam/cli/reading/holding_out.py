"""The columns that say which rows to hold out: their groups, and their times."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hornbeam.arrays import Array, Bools, Ints
from hornbeam.cli.output.console import counted, note
from hornbeam.data.files.learning import Learnt

_LATEST_SHARE = 0.2
_FEWEST_ROWS = 50  # with a date, for the latest of them to be scored unasked


class Groups(NamedTuple):
    name: str  # of the column
    numbers: Ints  # for each row


class Times(NamedTuple):
    """A cut between the latest rows and the earlier ones. A row without a time is neither."""

    name: str  # of the column
    start: str  # the first of the latest times, in words
    is_earlier: Bools
    is_latest: Bools


def read_groups(labels: Any, name: str, present: Array) -> Groups:
    """Return a number for each row that is present, from a column of categories."""
    if (gaps := present & (labels.codes < 0)).any():
        raise ValueError(
            f"The group {name!r} is missing in row {gaps.argmax() + 1}. Give that row a group of its own."
        )
    groups: Ints = labels.codes[present].astype(np.int32)
    if not np.ptp(groups):
        raise ValueError(f"The group {name!r} is the same in every row, so no group can be held out.")
    return Groups(name, groups)


def read_times(name: str, column: Learnt, present: Array) -> Times:
    """Return the cut in a column that the user has named."""
    times = pd.Series(column.values[present])
    if times.dtype.kind not in "iufm" and not _are_dates(times):
        example = f", such as {str(times.dropna().iloc[0])!r}" if times.notna().any() else ""
        raise ValueError(f"--time takes a column of dates or numbers, and {name!r} holds other values{example}.")
    if (cut := _cut(name, times)) is None:
        raise ValueError(f"--time needs earlier and later rows, and {name!r} does not have two different values.")
    if n_gaps := int(times.isna().sum()):
        note(f"The score of the latest rows leaves out {counted(n_gaps, 'row')} with no value for {name!r}.")
    return cut


def latest_date(features: dict[str, Any]) -> Times | None:
    """Return the cut in the table's date. Of several, such as a birth and an order, that is the most recent."""
    columns = {name: pd.Series(values) for name, values in features.items()}
    dates = {name: own for name, own in columns.items() if _are_dates(own)}
    filled = [name for name, own in dates.items() if own.count() >= max(_FEWEST_ROWS, len(own) / 2)]
    filled.sort(key=lambda name: pd.to_datetime(dates[name], utc=True).median(), reverse=True)
    return next(filter(None, (_cut(name, dates[name]) for name in filled)), None)


def _are_dates(values: "pd.Series[Any]") -> bool:
    return values.dtype.kind == "M" or (values.dtype == object and pd.api.types.infer_dtype(values) == "date")


def _cut(name: str, times: "pd.Series[Any]") -> Times | None:
    """Cut between two distinct times, as near to the last fifth of the rows as ties allow."""
    order, distinct = pd.factorize(times, sort=True)
    if len(distinct) < 2:
        return None
    shares_before = np.bincount(order[order >= 0]).cumsum()[:-1] / np.count_nonzero(order >= 0)
    first = 1 + int(np.abs(shares_before - (1 - _LATEST_SHARE)).argmin())
    start = (
        f"{distinct[first]:.15g}" if times.dtype.kind == "f" else str(distinct[first]).removesuffix(" 00:00:00")
    )
    return Times(name, start, (order >= 0) & (order < first), order >= first)
