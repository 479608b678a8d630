"""Single Python values: their kind, their plain form, and their number in a fitted column's coding."""

import math
from collections.abc import Callable, Hashable
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from hornbeam.data.schema import ColumnType, Kind

Encoder = Callable[[Any], float]

NAN = math.nan
_EPOCH = datetime(1970, 1, 1)
_UTC_EPOCH = _EPOCH.replace(tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_KINDS: tuple[tuple[Any, Kind], ...] = (
    (str, "category"),
    (bool, "boolean"),
    (int | float, "number"),
    (datetime, "datetime"),
    (date, "date"),
    (time, "time"),
    (timedelta, "duration"),
)
_PARSERS: dict[Kind, Callable[[str], Any]] = {
    "number": float,
    "boolean": lambda text: bool(("false", "true").index(text.lower())),
    "date": datetime.fromisoformat,
    "datetime": datetime.fromisoformat,
    "time": time.fromisoformat,
}
_NOUNS = {"category": "text", "datetime": "dates and times", "time": "times of day"}


class Misfit(ValueError):
    """A value that a column cannot hold. Whoever catches it knows the column and the row."""

    def __init__(self, value: Any, problem: str, row: int | None = None) -> None:
        super().__init__(value, problem, row)
        self.value, self.problem, self.row = value, problem, row

    def naming(self, column: str) -> ValueError:
        """Return the error for the user, given the start of its message."""
        where = "" if self.row is None else f" in row {self.row}"
        shown = repr(self.value) if isinstance(self.value, str) else str(self.value)
        return ValueError(f"{column} holds {shown[:80]}{where}, {self.problem}")


def plain(value: Any) -> Any:
    """Return the standard library's form of a NumPy, pandas or decimal value, or None if it is missing."""
    if type(value) is str or value is None:
        return value
    if isinstance(value, np.datetime64 | np.timedelta64):
        return value.astype(f"{value.dtype.kind}8[us]").item()
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, int):
        return value
    if isinstance(value, Decimal) and value.is_finite() and 2**53 < abs(value) < 2**128 and value == int(value):
        return int(value)  # as a float it could merge with a neighbour unnoticed
    if isinstance(value, float | Decimal | Real):
        return None if math.isnan(value) else float(value)
    name = type(value).__name__  # by name, so that pandas need not be imported
    if name in ("NAType", "NaTType"):
        return None
    return value.to_timestamp() if name == "Period" else value


def kind_of(value: Any) -> Kind | None:
    """Return the kind of column that a plain value belongs in, if there is one."""
    return next((kind for types, kind in _KINDS if isinstance(value, types)), None)


def level_of(value: Any) -> Hashable:
    """Return a value as a level: a str, int, float, bool, date or datetime; None if it is missing."""
    value = plain(value)
    if value is None or type(value) in (str, int, bool, date):
        return value  # type: ignore[no-any-return]
    if isinstance(value, int | float):
        return int(value) if value % 1 == 0 and abs(value) < 2**63 else float(value)
    if isinstance(value, datetime):
        moment = (_UTC_EPOCH if value.tzinfo else _EPOCH) + _microseconds(value) * _MICROSECOND
        return moment.date() if moment.tzinfo is None and moment.time() == time() else moment
    return str.__str__(value) if isinstance(value, str) else str(value)


def family_of(level: Any) -> str:
    """Return a name shared by the levels that can be compared with this one."""
    if isinstance(level, datetime):
        return "dates and times with a zone" if level.tzinfo else "dates and times"
    return "text" if isinstance(level, str) else "dates" if isinstance(level, date) else "numbers"


def encoder(type_: ColumnType) -> Encoder:
    """Return the function that turns a value into a number for a column of this type. It raises `Misfit`."""
    if type_.kind in ("category", "ordered"):
        return _level_encoder(type_.levels)

    def encode(value: Any) -> float:
        value = plain(value)
        if value is None:
            return NAN
        given = value
        if isinstance(value, str) and type_.kind in _PARSERS:
            with suppress(ValueError):
                value = _PARSERS[type_.kind](value.strip())
        if not fits(kind_of(value), isinstance(value, datetime) and value.tzinfo is not None, type_):
            raise misfit(given, type_)
        return float(value if isinstance(value, int | float) else _microseconds(value))

    def encode_number(value: Any) -> float:
        return float(value) if type(value) in (float, int, bool) else encode(value)

    return encode_number if type_.kind in ("number", "boolean") else encode


def fits(kind: Kind | None, has_zone: bool, fitted: ColumnType) -> bool:
    """Return whether values of this kind are on the scale of a fitted column that has no levels."""
    alike = {kind, fitted.kind} in ({fitted.kind}, {"number", "boolean"}, {"date", "datetime"})
    return alike and has_zone == (fitted.time_zone is not None)


def misfit(value: Any, fitted: ColumnType) -> Misfit:
    """Return the error for a value that `fits` rejects."""
    noun = _NOUNS.get(fitted.kind, fitted.kind + "s")
    if fitted.kind in ("date", "datetime"):
        noun += " with a time zone" if fitted.time_zone else " without a time zone"
    return Misfit(value, f"but the model was fitted on {noun} there. Convert the column to that type.")


def _level_encoder(levels: tuple[Hashable, ...]) -> Encoder:
    position = {level: float(k) for k, level in enumerate(levels)}
    families = {family_of(level) for level in levels}
    # A date is a date and time at midnight, so either may turn up where the other was seen.
    welcome = families | ({"dates", "dates and times"} if families & {"dates", "dates and times"} else set())

    def encode(value: Any) -> float:
        level = value if type(value) is str else level_of(value)
        if (found := position.get(level)) is not None:
            return found
        if level is None or not levels:
            return NAN
        if family_of(level) not in welcome or (level is not value and isinstance(value, list | dict | np.ndarray)):
            raise Misfit(
                value,
                f"but its levels are {' and '.join(sorted(families))}, such as {levels[0]!r}. "
                "Convert the column to that type.",
            )
        return math.inf if level in (math.inf, -math.inf) else NAN

    return encode


def _microseconds(value: date | time | timedelta) -> int:
    if isinstance(value, datetime):
        value = value - (_UTC_EPOCH if value.tzinfo else _EPOCH)
    elif isinstance(value, date):
        value = value - _EPOCH.date()
    elif isinstance(value, time):
        value = datetime.combine(_EPOCH, value, None) - _EPOCH
    return value // _MICROSECOND
