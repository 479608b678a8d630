"""Numbers, thresholds and dates as text."""

import datetime
import math
from decimal import ROUND_CEILING, Context, Decimal
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

from hornbeam.data.schema import ColumnType

# How closely a printed threshold follows the real one.
#   exact: the printed test and the real one agree on every float64.
#   tidy: they may differ within the rounding error of a midpoint such as 39.150000000000006.
#   brief: as tidy, but a threshold that is still long is rounded, and marked as such.
Fidelity = Literal["exact", "tidy", "brief"]

_SHORT = 14  # significant digits; a float whose neighbour is this short is seldom next to it by chance
_BRIEF = 10
_NOISE = 1e-12  # the relative error of a midpoint between computed values, or between values of either sign
DAY = 86_400_000_000  # microseconds
TIMES = ("date", "datetime", "time", "duration")


class Bound(NamedTuple):
    """``x <= threshold`` as it is printed: ``x <= text``, or ``x < text`` if `strict`."""

    text: str
    strict: bool = False

    def admits(self, number: float) -> bool:
        """Return whether a number passes the test as it is printed. The bound must be a plain number."""
        return number < float(self.text) if self.strict else number <= float(self.text)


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


def fine_percent(share: float, beside: float | None = None) -> str:
    """Return a share with two digits even if it is small, and as many as tell it from the one `beside` it."""
    if not 1e-9 < share < 1 - 1e-9:
        return percent(share)
    places = max(0, 1 - math.floor(math.log10(100 * share)))
    for other in (1.0, 1.0 if beside is None else beside):
        while places < 16 and share != other and round(100 * share, places) == round(100 * other, places):
            places += 1
    return f"{share:.{places}%}"


@lru_cache(maxsize=64)  # the two branches of a split ask for the same threshold
def number_bound(threshold: float, is_tidy: bool = False, decimals: int = 0) -> Bound:
    """Return how to print a threshold on plain numbers. Unless it `is_tidy`, every float64 keeps its side."""
    if (short := float(f"{threshold:.{_SHORT}g}")) != threshold and math.nextafter(threshold, math.inf) == short:
        return Bound(shortest(short, decimals), strict=True)
    meant = _before_rounding(threshold, short) if is_tidy else threshold
    return Bound(shortest(meant, decimals), strict=meant > threshold)


def _before_rounding(threshold: float, short: float) -> float:
    """Return the short number that a midpoint would have been without rounding errors, if there is one."""
    if math.nextafter(threshold, -math.inf) == short:
        # A midpoint that float64 can hold does not round up, so there the extra digits come from the data.
        return short if Decimal(repr(short)) != Decimal(short) else threshold
    short = float(f"{threshold:.{_BRIEF - 2}g}")
    return short if math.isclose(short, threshold, rel_tol=_NOISE) and abs(short) < 1e8 else threshold


@lru_cache(maxsize=64)
def float32_bound(threshold: float, is_tidy: bool, decimals: int = 0) -> Bound:
    """Return the shortest way to print a threshold that leaves every float32 on its side.

    That holds whether they are compared as float32 or widened. If it `is_tidy`, the threshold is a midpoint and
    no value of the data, so it may print as the float32 that it is.
    """
    if _digits(threshold) <= _BRIEF or not 1e-37 < abs(threshold) < 1e38:
        return number_bound(threshold, False, decimals)
    below = np.float32(threshold)
    below = np.nextafter(below, -np.inf) if float(below) > threshold else below
    above, low = np.nextafter(below, np.inf), float(str(below))
    if low < float(below) and not (is_tidy and float(below) == threshold):
        ceilings = (float(Context(k, ROUND_CEILING).create_decimal(float(below))) for k in range(_digits(low), 18))
        low = next(number for number in ceilings if np.float32(number) == below)
    if (high := float(str(above))) <= float(above) and _digits(high) < _digits(low):
        return Bound(shortest(high, decimals), strict=True)
    return Bound(shortest(low, decimals))


def briefly(bound: Bound) -> Bound:
    """Round a bound that is long, and mark it. It keeps its whole part, and a decimal place."""
    number = float(bound.text)
    if _digits(number) <= _BRIEF or abs(number) >= 1e9:
        return bound
    return Bound(f"~{number:.5g}" if abs(number) < 1e4 else f"~{number:.1f}")


def float32_text(number: float) -> str:
    """Return a number as NumPy and pandas print it, if it is a float32."""
    with np.errstate(over="ignore", under="ignore"):
        narrow = np.float32(number)
    return shortest(float(str(narrow)) if float(narrow) == number and _digits(number) > _BRIEF else number)


def time_text(microseconds: float, column: ColumnType) -> str:
    """Return the last date, instant or duration of the column's kind that is not after `microseconds`."""
    import pandas as pd

    whole = math.floor(microseconds)
    if column.kind == "date":
        return str(np.datetime64(whole // DAY, "D"))
    if column.kind == "duration":
        return str(pd.Timedelta(np.timedelta64(whole, "us")))
    if column.kind == "time":
        return (datetime.datetime.min + datetime.timedelta(microseconds=whole)).time().isoformat()
    instant = pd.Timestamp(np.datetime64(whole, "us"))
    return str(instant.tz_localize("UTC").tz_convert(column.time_zone) if column.time_zone else instant)


def to_places(number: float, places: int, scale: float) -> float:
    """Round to decimal places; or to significant digits, if numbers as large as `scale` would all be lost."""
    return float(f"{number:.{places}e}") if scale < 10.0 ** (1 - places) <= 1 else round(float(number), places)
