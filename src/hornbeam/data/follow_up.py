"""Reading survival targets: for how long each row was followed, and whether the event ended that."""

import reprlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from hornbeam.arrays import Array, Floats
from hornbeam.data.targets import Targets, finite_numbers

_FORMS = "Pass a data frame with the columns time and event, or scikit-survival's record array."


def read_follow_up(y: Any, n_rows: int) -> Targets:
    """Return two columns: the times, and one for an event or zero for a censored row."""
    if y is None:
        raise ValueError(f"This estimator requires y to be passed, but the target y is None. {_FORMS}")
    columns = _columns_of(y)
    time, event = _time_and_event(columns)
    if others := [name for name in columns if name not in (time, event)]:
        raise ValueError(
            f"y has the column {others[0]!r} beside its time and event. Leave it out: every row is followed from "
            "time zero, and weights go in sample_weight."
        )
    for name in (time, event):
        if columns[name].shape != (n_rows,):
            raise ValueError(f"X has {n_rows} rows, and y's {name!r} has shape {columns[name].shape}.")
    times = finite_numbers(columns[time], f"y's time {time!r}") + 0.0
    if times.min() < 0:
        row = int(np.argmax(times < 0))
        raise ValueError(f"The time {time!r} is negative in row {row}: {times[row]:g}. Times count from zero.")
    names = (time, event) if isinstance(time, str) and isinstance(event, str) else ("time", "event")
    return Targets(np.column_stack([times, _events(columns[event], event)]), None, *names)


def read_times(times: Any) -> Floats:
    """Read the time, or the list of times, at which curves are asked for."""
    given = np.asarray(times)
    is_list = given.dtype.kind in "fiu" and given.ndim <= 1 and given.size
    if not (is_list and np.isfinite(given).all()):
        raise ValueError(
            "times must be a finite number or a list of them, in the unit of the training times. Got "
            f"{reprlib.repr(times)}."
        )
    if given.min() < 0:
        raise ValueError(f"times holds {given.min():g}, which is negative. Times count from zero.")
    return given.astype(np.float64)


def refuse_no_events(targets: Targets, weights: Floats | None) -> None:
    if not targets.counted(weights)[:, 1].any():
        raise ValueError(f"y has no events: {targets.event!r} is 0 in every row, so there is no hazard to learn.")


def _columns_of(y: Any) -> dict[Any, Array]:
    if isinstance(y, Mapping) or hasattr(y, "columns"):
        names = y.keys() if isinstance(y, Mapping) else getattr(y, "column_names", y.columns)
        return {name: np.asarray(y[name]) for name in names}
    values = np.asarray(y)
    if values.dtype.names:
        return {name: values[name] for name in values.dtype.names}
    if values.ndim != 2 or values.shape[1] != 2:
        raise ValueError(f"y has shape {values.shape}, and survival needs a time and an event per row. {_FORMS}")
    return dict(enumerate(values.T))


def _time_and_event(columns: dict[Any, Array]) -> tuple[Any, Any]:
    """Go by the names. Failing those, the event is the one of two columns that is all true or false."""
    named = {str(name).lower(): name for name in columns}
    if "time" in named and "event" in named:
        return named["time"], named["event"]
    if len(columns) == 2:
        (first, one), (second, other) = columns.items()
        for first_is_event, second_is_event in (
            (first == named.get("event"), second == named.get("event")),
            (second == named.get("time"), first == named.get("time")),
            (one.dtype.kind == "b", other.dtype.kind == "b"),
            (_is_flag(one).all(), _is_flag(other).all()),
        ):
            if first_is_event != second_is_event:
                return (second, first) if first_is_event else (first, second)
    raise ValueError(
        f"y has the columns {list(columns)}, and it is not clear which is the time, and which the event of 0 or "
        "1. " + _FORMS
    )


def _is_flag(values: Array) -> Array:
    import pandas as pd

    return np.asarray(pd.Series(values.ravel()).isin([0, 1, False, True]))


def _events(values: Array, name: Any) -> Floats:
    if not (is_flag := _is_flag(values)).all():
        row = int(is_flag.argmin())
        raise ValueError(
            f"The event {name!r} is {values[row : row + 1].tolist()[0]!r} in row {row}. It must be 1 or True "
            "where the event happened, and 0 or False where the row was censored."
        )
    return values.astype(np.float64)
