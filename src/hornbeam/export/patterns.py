"""The ways to write each level, as regular expressions, for exports that can match text but cannot parse it.

The patterns mean the same to RE2 and to Python's `re.ASCII`, under `FLAGS`, and capture nothing.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import date, datetime, time, timedelta
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from hornbeam.data.cells import SPACES, family_of
from hornbeam.data.encoding import levels_of
from hornbeam.data.levels import fold
from hornbeam.data.schema import ColumnType

FLAGS = "(?is)"
MISSING, UNREADABLE = -1, -2  # in place of a level's position
SPACE = f"[{SPACES}]*"
_LAST_CASED = 0x1F000  # no later character has a lower case

# The forms in which a value would have been found, if it were a level.
_DAY, _CLOCK = r"\d{4}-\d\d-\d\d", r"[012]?\d:\d\d(?::\d\d(?:\.\d+)?)?"
_DATES = rf"\d{{4}}-\d\d|{_DAY}(?:[ t]{_CLOCK})?"
INSTANTS = rf"{_DAY}[ t]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:z|[-+](?:0\d|1[0-4])(?::?(?:00|15|30|45))?)"
_KNOWN_FORMS = {
    "date": _DATES,
    "datetime": _DATES,
    "time": _CLOCK,
    "duration": r"-?\d+ days?|(?:-?\d+ days?,? \+?)?(?:[01]?\d|2[0-3]):\d\d:\d\d(?:\.\d+)?",
}


class Choices(NamedTuple):
    """Patterns of which at most one fits a text, each with its outcome, and what stands around them all."""

    outcomes: Mapping[str, int]
    before: str = SPACE
    after: str = SPACE


def text_choices(type_: ColumnType) -> list[Choices]:
    """Return how text is read that is not in `Levels.exact`. The first that fits decides, as in `Levels.find`."""
    levels, by_family = levels_of(type_), defaultdict[str, dict[str, int]](dict)
    point = "," if type_.spelling.decimal == "comma" else r"\."
    for position, level in enumerate(type_.levels):
        if not isinstance(level, str) and not getattr(level, "tzinfo", None):
            by_family["dates" if isinstance(level, date) else family_of(level)][typed_pattern(level, point)] = (
                position
            )
    for form, found in levels.exact.items():
        if isinstance(form, float) and not isinstance(type_.levels[int(found)], str):
            by_family["numbers"][number_pattern(form, point)] = int(found)
    marks = {literal(mark): MISSING for mark in type_.spelling.missing}
    groups = [marks, _padded(type_), near_patterns(type_), *by_family.values(), *_other_text(type_, point)]
    return [Choices(outcomes) for outcomes in groups if outcomes]


def _padded(type_: ColumnType) -> dict[str, int]:
    """Return the exact texts that `near` would not find, once they have spaces around them."""
    levels = levels_of(type_)
    texts = [] if type_.is_strict else [form for form in levels.exact if isinstance(form, str)]
    return {
        literal(text): int(levels.exact[text])
        for text in texts
        if text == text.strip(SPACES) and levels.near.get(fold(text)) != levels.exact[text]
    }


def _other_text(type_: ColumnType, point: str) -> list[dict[str, int]]:
    """Text that fits no level is missing, unless it may be another way to write one that is not text."""
    levels = levels_of(type_)
    if not levels.other_types:
        return []
    known = [r"-\d+|\d{1,3}", *[r"\d{4}(?:q\d)?|\d{4}-\d\d-\d\d/.*|b['\"].*"] * bool(type_.aliases)]
    for other in levels.other_types:
        number = rf"[-+]?\d+(?:{point}\d*)?(?:e[-+]\d\d)?"
        known.append(INSTANTS if other.time_zone else _KNOWN_FORMS.get(other.kind, number))
    # Beside levels that are text, words with digits in them are ordinary.
    doubtful = r"[^a-z\d]*\d[^a-df-su-y]*" if levels.texts else r".*\d.*"
    return [{"|".join(known): MISSING}, {doubtful: UNREADABLE}]


def unreadable(mention: str) -> str:
    """Return the message about text whose outcome is `UNREADABLE`."""
    return f"{mention} holds text that this export cannot read. Write dates, times and numbers as Python does."


def literal(text: str) -> str:
    return f"(?-i:{re.escape(text)})"


def near_patterns(type_: ColumnType) -> dict[str, int]:
    return {_unfolded(text): int(position) for text, position in levels_of(type_).near.items()}


def _unfolded(folded: str) -> str:
    """Return the pattern of all that `fold` turns into this. `FLAGS` is exact only for ASCII without k and s."""

    def spelt_out(run: re.Match[str]) -> str:
        letters = re.findall("i\u0307|.", run[0])  # the one letter whose lower case is two characters
        return f"(?-i:{''.join(_cases().get(letter) or letter for letter in letters)})"

    return re.sub(r"(?:i\u0307|[ks]|[^\0-\x7f])+", spelt_out, re.escape(folded)).replace("\\ ", "[ \xa0]")


@cache
def _cases() -> dict[str, str]:
    """Return the pattern of each folded letter that stands for others too."""
    cases: dict[str, str] = {}
    for letter in map(chr, range(_LAST_CASED)):
        if letter not in SPACES and (folded := fold(letter)) != letter:
            cases[folded] = cases.get(folded, folded) + letter
    return {folded: f"[{letters}]" for folded, letters in cases.items()} | {"i\u0307": "(?:[iI]\u0307|\u0130)"}


def typed_pattern(level: Any, point: str = r"\.") -> str:
    """Return the pattern of a level that is not text, without its offset from UTC."""
    if isinstance(level, int | float):
        return number_pattern(level, point) + f"|{level}" * isinstance(level, bool)
    if isinstance(level, time):
        return _clock(level)
    if isinstance(level, timedelta):
        days, rest = f"{level.days} days?", (datetime.min + (level - timedelta(level.days))).time()
        return rf"(?:{days},? \+?){'?' * (not level.days)}{_clock(rest)}" + f"|{days}" * (rest == time())
    if isinstance(level, datetime):
        return f"{level.date()}[ t]{_clock(level.time())}"
    return f"{level}(?:[ t]{_clock(time())})?" + (f"|{str(level)[:7]}" if level.day == 1 else "")


def number_pattern(number: float, point: str = r"\.") -> str:
    digits = (
        str(abs(int(number))) if isinstance(number, int) else np.format_float_positional(abs(number), trim="-")
    )
    whole, _, fraction = digits.partition(".")
    sign = "-" if number < 0 else r"\+?" if number else "[-+]?"
    pattern = f"{sign}0*{whole}" + (f"{point}{fraction}0*" if fraction else f"(?:{point}0*)?")
    return pattern + f"|{re.escape(repr(float(number)))}" * (
        "e" in repr(float(number)) and float(number) == number
    )


def _clock(moment: time) -> str:
    return f"{'0?' * (moment.hour < 10)}{moment.hour}:{moment.minute:02}{seconds_pattern(moment)}"


def seconds_pattern(moment: time) -> str:
    """Return the pattern of what follows the minutes. Digits past the microseconds do not count."""
    digits = f"{moment.microsecond:06}"
    fraction = rf"(?:\.(?:{digits.rstrip('0')}0*|{digits}\d+)){'?' * (not moment.microsecond)}"
    return f"(?::{moment.second:02}{fraction}){'?' * (not moment.second and not moment.microsecond)}"


def either(patterns: Iterable[str]) -> str:
    return f"(?:{'|'.join(patterns)})"
