"""Small charts for the report, as coordinates that its template turns into SVG."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Array
from hornbeam.data.schema import NUMBER, ColumnType
from hornbeam.inspect.pictures.scenes import FAINT, PALETTE
from hornbeam.inspect.pictures.ticks import Ticks, ticks

LEFT, RIGHT, TOP, BOTTOM = 66, 316, 24, 176  # the frame, in a picture of 340 by 215
_LETTERS = 40  # that fit along the frame


class Series(NamedTuple):
    """Points joined by a "line", shown as "dots", "marked" with both, or joined by a dashed "guide".

    A "spot" is a large dot.
    """

    x: Array
    y: Array
    style: str = "line"
    name: str = ""


class Axis(NamedTuple):
    title: str
    limits: tuple[float, float] | None = None  # by default, those of the points
    column: ColumnType | None = NUMBER  # what its numbers stand for; None for no ticks
    whole: bool = False  # whether they are counts


class Trace(NamedTuple):
    points: list[tuple[float, float]]
    style: str
    name: str
    colour: str


class Chart(NamedTuple):
    x_title: str
    y_title: str
    traces: list[Trace]
    x_ticks: Ticks
    y_ticks: Ticks


def limits(parts: Sequence[Array]) -> tuple[float, float]:
    """Return the range of some values, or one around them if they differ only by rounding."""
    values = np.concatenate(parts)
    low, high = float(values.min()), float(values.max())
    is_wide = high - low > 1e-13 * abs(high)
    return (low, high) if is_wide else (low - (abs(low) or 1) / 2, high + (abs(high) or 1) / 2)


def chart(series: Sequence[Series], x_axis: Axis, y_axis: Axis) -> Chart:
    """Scale the series to the frame."""
    xs, ys = x_axis.limits or limits([s.x for s in series]), y_axis.limits or limits([s.y for s in series])
    traces = []
    for k, part in enumerate(series):
        x, y = np.interp(part.x, xs, (LEFT, RIGHT)).round(1), np.interp(part.y, ys, (BOTTOM, TOP)).round(1)
        colour = FAINT if part.style == "guide" else PALETTE[k]
        traces.append(Trace(list(zip(x.tolist(), y.tolist(), strict=True)), part.style, part.name, colour))
    x_ticks = _placed(x_axis, xs, (LEFT, RIGHT), _LETTERS)
    return Chart(x_axis.title, y_axis.title, traces, x_ticks, _placed(y_axis, ys, (BOTTOM, TOP), None))


def _placed(axis: Axis, ends: tuple[float, float], frame: tuple[int, int], letters: int | None) -> Ticks:
    found = [] if axis.column is None else ticks(*ends, letters, axis.column, axis.whole)
    return [(round(float(np.interp(place, ends, frame)), 1), text) for place, text in found]
