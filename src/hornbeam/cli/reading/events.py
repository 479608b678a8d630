"""The column that says whether each row's time ended in the event."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from hornbeam.arrays import Array, Floats

EVENTS = (0, 1, "false", "true", "no", "yes")  # in turns, a censored row and an event
_BY_TEXT = {str(level): position % 2 for position, level in enumerate(EVENTS)}


def events_of(levels: Iterable[Any], name: str) -> Floats:
    """Return one or zero for each of a column's distinct values."""
    texts = [str(level) for level in levels]
    events = np.array([_BY_TEXT.get(text.strip().lower().removesuffix(".0"), np.nan) for text in texts])
    if np.isnan(events).any():
        raise not_an_event(texts[np.isnan(events).argmax()], name)
    return events


def not_an_event(text: str, name: str) -> ValueError:
    return ValueError(
        f"The event {name!r} holds {text!r}. It must be 1, true or yes where the event happened, and 0, false or "
        "no where the row was censored."
    )


def refuse_negative(times: Floats, name: str, offset: int = 0) -> None:
    if (is_negative := times < 0).any():
        row = int(is_negative.argmax())
        raise ValueError(f"The time {name!r} is {times[row]:g} in row {offset + row + 1}. Times count from zero.")


def follow_up(times: Floats, events: Floats) -> Array:
    """Return the records that a survival forest takes as y."""
    return np.asarray(np.rec.fromarrays([times, events > 0], names="time,event"))
