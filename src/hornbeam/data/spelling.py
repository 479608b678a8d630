"""Telling real categories from numbers and dates that were stored as text."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime
from typing import Any, NamedTuple

from hornbeam.arrays import Array

_PLAIN = re.compile(r"\s*[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf)\s*", re.IGNORECASE | re.ASCII)
_WHOLE = re.compile(r"\s*[-+]?\d+\s*")
_PADDED = re.compile(r"\s*0\d")
# A number with a decimal comma, groups of digits, a currency or percent sign, or an accountant's minus.
_DRESSED = re.compile(
    r"\s*[-+(\u2212]?[$€£¥₹]?\s?[-\u2212]?(\d{1,3}([.,'\u2019\s]\d{2,3})*[.,'\u2019\s]\d{3}|\d+)([.,]\d+)?"
    r"([eE][-+]?\d+)?\s?[$€£¥₹%]?[-)]?\s*"
)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?")
NO_VALUE = frozenset(["", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "--", ".", "\u2013", "\u2014"])
_MOST_CODES = 10  # so few distinct whole numbers beside a word are a scale, such as 2, 3, 4, "5more"


class Stray(NamedTuple):
    """The position of a value that keeps a column from being numbers, and whether it is a word."""

    position: int
    is_word: bool


def are_plain_numbers(texts: Sequence[str]) -> bool:
    """Return whether all are numbers as Python spells them. A leading zero marks a code, such as 007."""
    return all(_PLAIN.fullmatch(text) and not _PADDED.match(text) for text in texts)


def are_whole(texts: Sequence[str]) -> bool:
    return all(map(_WHOLE.fullmatch, texts))


def iso_dates(texts: Sequence[str]) -> list[Any] | None:
    """Return the dates, or dates and times, if all the texts are in ISO 8601."""
    if all(map(_ISO_DATE.fullmatch, texts)):
        with suppress(ValueError):
            return [(date if len(text) == 10 else datetime).fromisoformat(text) for text in texts]
    return None


def find_stray(texts: Sequence[str], counts: Array) -> Stray | None:
    """Return what spoils a column that is plainly meant as numbers, given its distinct texts and their counts."""
    words, gaps, dressed, numbers = [], [], [], []
    for position, text in enumerate(texts):
        if text.strip().lower() in NO_VALUE:
            gaps.append(position)
        elif _PLAIN.fullmatch(text):
            numbers.append(text)
        elif _DRESSED.fullmatch(text):
            dressed.append(position)
        else:
            words.append(position)
            if len(words) > max(3, len(texts) // 10):
                return None
    n_numbers = len(numbers) + len(dressed)
    if n_numbers <= len(words) or (not dressed and are_whole(numbers) and any(map(_PADDED.match, numbers))):
        return None
    if words:
        rare = counts[words].sum() <= max(1, counts.sum() // 50)
        measured = n_numbers > _MOST_CODES or dressed or not are_whole(numbers)
        return Stray(words[0], True) if rare or measured else None
    if dressed:
        return Stray(dressed[0], False)
    return Stray(gaps[0], True) if gaps else None
