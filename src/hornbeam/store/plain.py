"""Values of Python, NumPy, pandas and scikit-learn that a file can hold, each as a list of simpler values."""

import datetime as dt
import inspect
from collections.abc import Callable
from decimal import Decimal
from functools import cache
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np

from hornbeam.store.container import require

_SPLITTERS = (
    *("KFold", "StratifiedKFold", "GroupKFold", "StratifiedGroupKFold", "TimeSeriesSplit"),
    *("ShuffleSplit", "StratifiedShuffleSplit", "GroupShuffleSplit", "LeaveOneOut", "LeavePOut"),
)
_PANDAS_TYPES = ("Timestamp", "Timedelta", "Interval", "Period", "Index", "RangeIndex", "Series")
_TWISTER_WORDS = 624


class Form(NamedTuple):
    """How the values of exactly one type are taken apart, and put together again."""

    kind: type
    parts: Callable[[Any], Any]
    build: Callable[..., Any]


def _as_text(kind: type, write: Callable[[Any], str], read: Callable[[str], Any]) -> Form:
    return Form(kind, lambda value: [write(value)], lambda text: read(str(text)))


def _random_state(key: Any, position: int, has_gauss: int, gauss: float) -> np.random.RandomState:
    require(len(key) == _TWISTER_WORDS and 0 <= position <= _TWISTER_WORDS, "a random state is impossible")
    require(key[1:].any(), "a random state is impossible")  # it would draw nothing but zeros
    state = np.random.RandomState()
    state.set_state(("MT19937", key, position, has_gauss, gauss))
    return state


def _twister_parts(state: np.random.RandomState) -> list[Any]:
    parts = state.get_state(legacy=False)
    if parts["bit_generator"] != "MT19937":
        raise TypeError(f"a RandomState on {parts['bit_generator']}")
    return [parts["state"]["key"], parts["state"]["pos"], parts["has_gauss"], parts["gauss"]]


def _range(start: int, stop: int, step: int) -> range:
    require(max(abs(start), abs(stop)) < 2**31, "a range is too long")
    return range(start, stop, step)


_FORMS = {
    "tuple": Form(tuple, list, lambda *items: items),
    "set": Form(set, list, lambda *items: set(items)),
    "frozenset": Form(frozenset, list, lambda *items: frozenset(items)),
    "dict": Form(dict, lambda value: [[*value], [*value.values()]], lambda *pair: dict(zip(*pair, strict=True))),
    "range": Form(range, lambda value: [value.start, value.stop, value.step], _range),
    "float": _as_text(float, repr, float),  # JSON has no infinity or NaN
    "bytes": _as_text(bytes, bytes.hex, bytes.fromhex),
    "Decimal": _as_text(Decimal, str, Decimal),
    "UUID": _as_text(UUID, str, UUID),
    "date": _as_text(dt.date, dt.date.isoformat, dt.date.fromisoformat),
    "time": _as_text(dt.time, dt.time.isoformat, dt.time.fromisoformat),
    "datetime": _as_text(dt.datetime, dt.datetime.isoformat, dt.datetime.fromisoformat),
    "timedelta": Form(dt.timedelta, lambda value: [value.days, value.seconds, value.microseconds], dt.timedelta),
    "RandomState": Form(np.random.RandomState, _twister_parts, _random_state),
}


def form_of(tag: str) -> Form | None:
    """Return the form of the type with this name. Packages are imported only when one of their types is met."""
    if tag in _SPLITTERS:
        return _splitter(tag)
    return _pandas_forms()[tag] if tag in _PANDAS_TYPES else _FORMS.get(tag)


@cache
def _splitter(name: str) -> Form:
    from sklearn import model_selection

    kind = getattr(model_selection, name)
    names = list(inspect.signature(kind).parameters)
    return Form(kind, lambda value: [{key: getattr(value, key) for key in names}], lambda given: kind(**given))


@cache
def _pandas_forms() -> dict[str, Form]:
    import pandas as pd

    def index(values: Any, name: Any) -> Any:
        require(isinstance(values, np.ndarray), "an index is no array")  # a range would take no room in the file
        return pd.Index(values, name=name)

    return {
        "Timestamp": _as_text(pd.Timestamp, pd.Timestamp.isoformat, pd.Timestamp),
        "Timedelta": Form(pd.Timedelta, lambda value: [value.to_timedelta64()], pd.Timedelta),
        "Interval": Form(pd.Interval, lambda value: [value.left, value.right, value.closed], pd.Interval),
        "Period": Form(pd.Period, lambda value: [str(value), value.freqstr], pd.Period),
        "Index": Form(pd.Index, lambda value: [value.to_numpy(), value.name], index),
        "RangeIndex": Form(pd.RangeIndex, lambda value: [value.to_numpy(), value.name], index),
        "Series": Form(
            pd.Series,
            lambda value: [value.index, value.to_numpy(), value.name],
            lambda labels, values, name: pd.Series(values, labels.copy(), name=name),
        ),
    }
