"""Where an axis has its ticks and what they say: round numbers, and round dates in as few letters as serve."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from hornbeam.data.schema import NUMBER, ColumnType
from hornbeam.inspect.reading.values import values_of

Ticks = list[tuple[float, str]]

_SECOND = 1_000_000
_MINUTE, _HOUR, _DAY = 60 * _SECOND, 3600 * _SECOND, 86_400 * _SECOND
_CLOCK_STEPS = [
    *(n * unit for unit in (_SECOND, _MINUTE) for n in (1, 2, 5, 10, 15, 30)),
    *(n * _HOUR for n in (1, 2, 3, 6, 12)),
]
_DAY_STEPS = [n * _DAY for n in (1, 2, 3, 5, 7, 14, 21)]
_MONTH_STEPS = [1, 2, 3, 4, 6]
_UNITS = {"d": _DAY, "h": _HOUR, "min": _MINUTE, "s": _SECOND}
_GAP = 3  # letters between neighbours
_MOST = 7


def ticks(low: float, high: float, letters: int | None, column: ColumnType = NUMBER, whole: bool = False) -> Ticks:
    """Return the finest round ticks from `low` to `high` whose texts fit on an axis that is so many letters long.

    On an upright axis, where that is None, any fit. With `whole`, plain numbers get no fractions.
    """
    low, high = float(low), float(high)
    if column.kind in ("date", "datetime"):
        choices = _calendar_ticks(low, high, column)
    elif column.kind == "time":
        steps = (_multiples(max(low, 0), min(high, _DAY - 1), step) for step in [*_CLOCK_STEPS, _DAY])
        choices = (_clock_ticks(places) for places in steps if places is not None)
    elif column.kind == "duration":
        name, unit = next((pair for pair in _UNITS.items() if high - low >= 3 * pair[1]), ("s", _SECOND))
        plain = _number_ticks(low / unit, high / unit, False)
        choices = ([(place * unit, f"{text} {name}") for place, text in choice] for choice in plain)
    else:
        choices = _number_ticks(low, high, whole)
    return next((choice for choice in choices if _fit(choice, high / 2 - low / 2, letters)), [])


def _fit(choice: Ticks, half_length: float, letters: int | None) -> bool:
    widest = max((len(text) for _, text in choice), default=0) + _GAP
    gaps = (right / 2 - left / 2 for (left, _), (right, _) in itertools.pairwise(choice))
    return 0 < len(choice) <= _MOST and (
        letters is None or all(gap / half_length * letters >= widest for gap in gaps)
    )


def _round_steps(least: float) -> Iterator[float]:
    """Yield 1, 2 and 5 times some powers of ten, from about `least` up."""
    first = math.floor(math.log10(max(least, 1e-300)))
    for exponent in range(first, min(first + 3, 308)):
        yield from (float(f"{digit}e{exponent}") for digit in (1, 2, 5))


def _multiples(low: float, high: float, step: float) -> list[float] | None:
    """Return those of a step in a range, or None if there are far too many."""
    first, last = math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9)
    return None if last - first > _MOST else [k * step for k in range(first, last + 1)]


def _number_ticks(low: float, high: float, whole: bool) -> Iterator[Ticks]:
    largest = max(abs(low), abs(high))
    for step in _round_steps(max(high / _MOST - low / _MOST, whole, largest * 1e-15)):
        places, exponent = _multiples(low, high, step) or [], math.floor(math.log10(step) + 1e-9)
        if largest >= 1e7 or exponent < -5:
            digits = max(1, math.floor(math.log10(largest or 1)) - exponent + 1)
            yield [(place, f"{place:z.{digits}g}".replace("e+0", "e").replace("e-0", "e-")) for place in places]
        else:  # years read better without a comma
            yield [(place, f"{place:z{',' * (largest >= 1e4)}.{max(0, -exponent)}f}") for place in places]


def _clock_ticks(places: list[float]) -> Ticks:
    times = values_of(np.array(places, np.float64), ColumnType("time"))
    unit = "seconds" if any(place % _MINUTE for place in places) else "minutes"
    return [(place, time.isoformat(unit)) for place, time in zip(places, times, strict=True)]


def _calendar_ticks(low: float, high: float, column: ColumnType) -> Iterator[Ticks]:
    """Ticks fall on round times of the column's own zone."""
    import pandas as pd

    first, last = values_of(np.array([low, high]), column).tz_localize(None).to_numpy("M8[us]")

    def spelt(walls: Any, unit: Any) -> Ticks:
        instants = pd.DatetimeIndex(walls.astype("M8[us]"))
        if column.time_zone:
            instants = instants.tz_localize(column.time_zone, np.zeros(len(walls), bool), "shift_forward")
        texts = (text.replace("T", " ") for text in np.datetime_as_string(walls, unit).tolist())
        pairs = zip(instants.to_numpy("M8[us]").astype(np.int64).tolist(), texts, strict=True)
        return [(place, text) for place, text in pairs if low <= place <= high]

    for step in _CLOCK_STEPS * (column.kind == "datetime") + _DAY_STEPS:
        if places := _multiples(first.astype(np.int64), last.astype(np.int64), step):
            walls = np.array(places).astype("M8[us]")
            yield spelt(walls, "D" if step >= _DAY else "m" if step >= _MINUTE else "s")
    months = [float(end.astype("M8[M]").astype(np.int64)) + 1970 * 12 for end in (first, last)]
    for step in _MONTH_STEPS + [12 * round(n) for n in _round_steps(max(1, (months[1] - months[0]) / 120))]:
        if places := _multiples(months[0], months[1], step):
            yield spelt((np.array(places, np.int64) - 1970 * 12).astype("M8[M]"), "Y" if step >= 12 else "M")
