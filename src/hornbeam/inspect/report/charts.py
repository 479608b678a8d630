"""Small charts for the report, as coordinates that its template turns into SVG."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Array
from hornbeam.inspect.pictures.scenes import FAINT, PALETTE
from hornbeam.inspect.wording.numerals import rounded

LEFT, RIGHT, TOP, BOTTOM = 62, 322, 12, 172  # the frame, in a picture of 340 by 215


class Series(NamedTuple):
    """Points joined by a "line", shown as "dots", "marked" with both, or joined by a dashed "guide"."""

    x: Array
    y: Array
    style: str = "line"
    name: str = ""


class Trace(NamedTuple):
    points: list[tuple[float, float]]
    style: str
    name: str
    colour: str


class Chart(NamedTuple):
    x_title: str
    y_title: str
    traces: list[Trace]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def limits(parts: Sequence[Array]) -> tuple[float, float]:
    values = np.concatenate(parts)
    low, high = float(values.min()), float(values.max())
    return (low, high) if low < high else (low - (abs(low) or 1) / 2, high + (abs(high) or 1) / 2)


def chart(
    series: Sequence[Series],
    titles: tuple[str, str],
    y_limits: tuple[float, float] | None = None,
    x_text: Callable[[float], str] = lambda x: rounded(x, 3),
) -> Chart:
    """Scale the series to the frame. `titles` name the x and y axes."""
    xs, ys = limits([part.x for part in series]), y_limits or limits([part.y for part in series])
    traces = []
    for k, part in enumerate(series):
        x, y = np.interp(part.x, xs, (LEFT, RIGHT)).round(1), np.interp(part.y, ys, (BOTTOM, TOP)).round(1)
        colour = FAINT if part.style == "guide" else PALETTE[k]
        traces.append(Trace(list(zip(x.tolist(), y.tolist(), strict=True)), part.style, part.name, colour))
    x_ticks = list(zip(np.linspace(LEFT, RIGHT, 3).tolist(), map(x_text, np.linspace(*xs, 3)), strict=True))
    y_texts = (rounded(y, 3) for y in np.linspace(*ys, 3))
    return Chart(*titles, traces, x_ticks, list(zip(np.linspace(BOTTOM, TOP, 3).tolist(), y_texts, strict=True)))
