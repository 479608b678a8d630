"""Numbers, thresholds and dates as text."""

import datetime
import math
from decimal import Decimal
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

from hornbeam.data.schema import ColumnType

# How closely a printed threshold follows the real one.
#   exact: the printed test and the real one agree on every float64.
#   tidy: they may differ on one float64, the rounding error of a midpoint such as 39.150000000000006.
#   brief: as tidy, but a threshold that is still long is rounded, and marked as such.
Fidelity = Literal["exact", "tidy", "brief"]

_SHORT = 14  # significant digits; a float whose neighbour is this short is seldom next to it by chance
_BRIEF = 10
_DAY = 86_400_000_000
TIMES = ("date", "datetime", "time", "duration")


class Bound(NamedTuple):
    """``x <= threshold`` as it is printed: ``x <= text``, or ``x < text`` if `strict`."""

    text: str
    strict: bool = False


def _digits(number: float) -> int:
    return len(repr(number).partition("e")[0].replace(".", "").strip("-0"))


def shortest(number: float, decimals: int = 0) -> str:
    """Return the shortest text that reads back as `number`, padded with zeros to at least `decimals` places."""
    text = repr(float(number) + 0.0)
    if "e" in text or not math.isfinite(number):
        return text
    whole, fraction = text.split(".")
    return f"{whole}.{fraction.rstrip('0').ljust(decimals, '0')}".rstrip(".")


def rounded(number: float, digits: int = 4) -> str:
    """Return an estimate, such as a leaf's mean, to a few significant digits but with all of its whole part."""
    if 10 ** (digits - 1) <= abs(number) < 1e15:
        return f"{number:,.0f}"
    return f"{number + 0.0:.{digits}g}"


def count(weight: float) -> str:
    """Return a number of rows, which weights can make fractional."""
    return rounded(round(weight, 9) or weight, 3)


def percent(share: float) -> str:
    """Return a share in whole percent. Only all is 100%, and only none is 0%."""
    text = f"{share:.0%}"
    if text == "100%" and share < 1 - 1e-9:
        return ">99%"
    return "<1%" if text == "0%" and share > 1e-9 else text


@lru_cache(maxsize=64)  # the two branches of a split ask for the same threshold
def number_bound(threshold: float, fidelity: Fidelity, decimals: int = 0) -> Bound:
    """Return how to print a threshold on plain numbers."""
    if (short := float(f"{threshold:.{_SHORT}g}")) != threshold:
        above, below = math.nextafter(threshold, math.inf), math.nextafter(threshold, -math.inf)
        if above == short:
            return Bound(shortest(above, decimals), strict=True)
        # A midpoint that float64 can hold does not round up, so there the extra digits come from the data.
        if fidelity != "exact" and below == short and Decimal(repr(below)) != Decimal(below):
            threshold = below
    if fidelity == "brief" and _digits(threshold) > _BRIEF and abs(threshold) < 1e5:
        return Bound(f"~{threshold:.5g}")
    return Bound(shortest(threshold, decimals))


def time_text(microseconds: float, column: ColumnType) -> str:
    """Return the last date, instant or duration of the column's kind that is not after `microseconds`."""
    import pandas as pd

    whole = math.floor(microseconds)
    if column.kind == "date":
        return str(np.datetime64(whole // _DAY, "D"))
    if column.kind == "duration":
        return str(pd.Timedelta(np.timedelta64(whole, "us")))
    if column.kind == "time":
        return (datetime.datetime.min + datetime.timedelta(microseconds=whole)).time().isoformat()
    instant = pd.Timestamp(np.datetime64(whole, "us"))
    return str(instant.tz_localize("UTC").tz_convert(column.time_zone) if column.time_zone else instant)


def to_places(number: float, places: int, scale: float) -> float:
    """Round to decimal places; or to significant digits, if numbers as large as `scale` would all be lost."""
    return float(f"{number:.{places}e}") if scale < 10.0 ** (1 - places) <= 1 else round(float(number), places)
