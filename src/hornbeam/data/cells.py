"""Single Python values: their kind, their plain form, and their number."""

import math
import re
from collections.abc import Hashable, Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from hornbeam.data.schema import ColumnType, DecimalMark, Kind

NAN = math.nan
SPACES = " \t\n\r\xa0\ufeff\u200b"  # around a cell, these do not count
GAP_WORDS = ("", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "?")  # in any case, unless one is a level
DECIMAL_MARKS: dict[DecimalMark, tuple[str, str]] = {"point": (".", ","), "comma": (",", ".")}  # and thousands
CURRENCY = r"[A-Z]{0,2}\$|[€£¥₹₩₽₺₪]"
PLAIN_NUMBER = re.compile(r"-?\d{1,40}(\.\d+)?(e[-+]?\d+)?", re.ASCII)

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
_NOUNS = {"category": "text", "datetime": "dates and times", "time": "times of day"}


class Misfit(ValueError):
    """A value that a column cannot hold. Whoever catches it knows the column and the row."""

    def __init__(self, value: Any, problem: str, row: int | None = None) -> None:
        super().__init__(value, problem, row)
        self.value, self.problem, self.row = value, problem, row

    def in_row(self, row: int) -> "Misfit":
        self.row = row
        return self

    def naming(self, column: str) -> ValueError:
        """Return the error for the user, given the start of its message."""
        where = "" if self.row is None else f" in row {self.row}"
        shown = repr(self.value) if isinstance(self.value, str) else str(self.value)
        return ValueError(f"{column} holds {shown[:80]}{where}, {self.problem}")


def plain(value: Any, encoding: str = "utf-8") -> Any:
    """Return the standard library's form of a NumPy, pandas or decimal value; None for a gap. Bytes are text."""
    if type(value) is str or value is None:
        return value
    if isinstance(value, np.datetime64 | np.timedelta64):
        return value.astype(f"{value.dtype.kind}8[us]").item()
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, int):
        return value
    if isinstance(value, bytes):
        return value.decode(encoding, "backslashreplace")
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


def level_of(value: Any, encoding: str = "utf-8") -> Hashable:
    """Return a value as a level: a plain value, or else its text. It is None if the value is missing."""
    value = plain(value, encoding)
    if value is None or type(value) in (str, int, bool, date):
        return value  # type: ignore[no-any-return]
    if isinstance(value, int | float):
        return int(value) if value % 1 == 0 and abs(value) < 2**63 else float(value)
    if isinstance(value, datetime):
        moment = (_UTC_EPOCH if value.tzinfo else _EPOCH) + microseconds(value) * _MICROSECOND
        return moment.date() if moment.tzinfo is None and moment.time() == time() else moment
    if isinstance(value, time | timedelta):
        span = microseconds(value) * _MICROSECOND
        return span if isinstance(value, timedelta) else (_EPOCH + span).time()
    return str.__str__(value) if isinstance(value, str) else str(value)


def family_of(level: Any) -> str:
    """Return a name shared by the levels that can be compared with this one."""
    if isinstance(level, str | int | float):
        return "text" if isinstance(level, str) else "numbers"
    return _noun(kind_of(level) or "category") + " with a zone" * bool(getattr(level, "tzinfo", None))


def in_order(levels: Iterable[Any]) -> tuple[Hashable, ...]:
    """Return a category's levels in the order in which it keeps them."""
    return tuple(sorted(levels, key=lambda level: (family_of(level), level)))


def _noun(kind: Kind) -> str:
    return _NOUNS.get(kind, kind + "s")


def iso_moment(text: str) -> datetime | None:
    """Return the date and time that text spells in ISO 8601, if it does. A month is its first day."""
    with suppress(ValueError):
        is_month = len(text) == len("2024-01") and text[4] == "-"
        return datetime.fromisoformat(text + "-01" if is_month else text.replace(" UTC", "Z"))
    return None


def as_number(value: int | float | date | time | timedelta) -> float:
    """Return a plain value's number in a column without levels."""
    return float(value if isinstance(value, int | float) else microseconds(value))


def fits(kind: Kind | None, has_zone: bool, fitted: ColumnType) -> bool:
    """Return whether values of this kind are on the scale of a fitted column that has no levels."""
    alike = {kind, fitted.kind} in ({fitted.kind}, {"number", "boolean"}, {"date", "datetime"})
    return alike and has_zone == (fitted.time_zone is not None)


def misfit(value: Any, fitted: ColumnType, row: int | None = None) -> Misfit:
    """Return the error for a value that `fits` rejects."""
    noun = _noun(fitted.kind)
    if fitted.kind in ("date", "datetime"):
        noun += " with a time zone" if fitted.time_zone else " without a time zone"
    return Misfit(value, f"but the model was fitted on {noun} there. Convert the column to that type.", row)


def microseconds(value: date | time | timedelta) -> int:
    """Return a duration's length, or the time since midnight, or since 1970 began."""
    if isinstance(value, datetime):
        value = value - (_UTC_EPOCH if value.tzinfo else _EPOCH)
    elif isinstance(value, date):
        value = value - _EPOCH.date()
    elif isinstance(value, time):
        value = datetime.combine(_EPOCH, value, None) - _EPOCH
    return value // _MICROSECOND
