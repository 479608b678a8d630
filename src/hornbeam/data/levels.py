"""The one way in which a value finds its level. Exports build their look-ups from the two tables here."""

import ast
import math
import re
import unicodedata
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Any, TypeVar

import numpy as np

from hornbeam.data.cells import GAP_WORDS, NAN, PLAIN_NUMBER, SPACES, Misfit, family_of, kind_of, level_of
from hornbeam.data.parsing import marked_numbers, parse
from hornbeam.data.schema import ColumnType

K = TypeVar("K", bound=Hashable)

UNSEEN = float("nan")  # missing like any NaN, and told from the others by identity
FOLDED = str.maketrans("\xa0\u03c2\u017f", " \u03c3s")  # a no-break space, the sigma that ends a word, a long s
_WHOLE_INTERVAL = re.compile(r"([(\[]-?\d+)(?:\.0)?, (-?\d+)(?:\.0)?([)\]])")
_SHOWN_BYTES = re.compile(r"b'([ -&(-\[\]-~]|\\x[0-9a-f]{2})*'")  # as files of format 1 hold bytes
_SHOWN_DAYS = re.compile(r"(-?\d+) days?(, 0| \+?00):00:00")  # and whole days


def fold(text: str) -> str:
    """Return text without its case and the spaces around it. It goes character by character, as SQL can."""
    return text.strip(SPACES).lower().translate(FOLDED)


class Levels:
    """The levels of a column, and the other ways to write them.

    A value is looked up in this order:

    1. In `exact`. That has each level, and each other form that can stand for only one: a fraction in the other
       width of float, the number that a level's text spells, an interval with whole or fractional ends, and the
       column's `aliases`.
    2. Among the column's marks for a missing value.
    3. If it is text, in `exact` once it is trimmed, and in `near` once it is folded.
       Failing that it is read as the type of the other levels.
    4. If it is not text, its own text is looked up.
    """

    def __init__(self, type_: ColumnType) -> None:
        self._type = type_
        self._position = {level: float(k) for k, level in enumerate(type_.levels)}

    @cached_property
    def exact(self) -> dict[Hashable, float]:
        forms = ((form, k) for level, k in self._position.items() for form in _other_forms(level))
        aliases = ((text, self._position[level]) for text, level in self._type.aliases)
        return _unambiguous(chain(forms, aliases)) | self._position

    @cached_property
    def near(self) -> dict[str, float]:
        """The position of each folded text that only one level has, with its accents composed or not."""
        texts = () if self._type.is_strict else self.texts
        return _unambiguous((fold(form), self._position[text]) for text in texts for form in _accent_forms(text))

    @cached_property
    def texts(self) -> list[str]:
        """The levels that are text."""
        return [level for level in self._position if isinstance(level, str)]

    @cached_property
    def other_types(self) -> list[ColumnType]:
        """The types as which text is read, to find the levels that are not text."""
        examples = {family_of(level): level for level in self._position if not isinstance(level, str)}
        return list(map(self._type_of, examples.values()))

    @cached_property
    def _families(self) -> set[str]:
        families, dates = set(map(family_of, self.exact)), {"dates", "dates and times"}
        return families | dates if families & dates else families  # a date is a date and time at midnight

    def find(self, value: Any) -> float:
        """Return a value's position, NaN for a gap, or `UNSEEN`. A value of another kind raises `Misfit`."""
        level = value if type(value) is str else level_of(value, self._type.spelling.encoding)
        if (found := self._position.get(level)) is not None:
            return found
        if level is None:
            return NAN
        if (found := self.exact.get(level)) is not None:
            return found
        if isinstance(value, list | dict | np.ndarray):
            raise self._misfit(value)
        return self._find_text(level) if isinstance(level, str) else self._find_typed(level, value)

    def _find_text(self, text: str) -> float:
        if (trimmed := text.strip(SPACES)) in self._type.spelling.missing:
            return NAN
        if not self._type.is_strict and (found := self.exact.get(trimmed)) is not None:
            return found
        if (found := self.near.get(folded := fold(text))) is not None:
            return found
        if folded in GAP_WORDS:
            return NAN
        for type_ in self.other_types:
            with suppress(Misfit):
                return self.find(parse(text, type_))
        if self.texts:
            return UNSEEN
        raise self._misfit(text)

    def _find_typed(self, level: Hashable, value: Any) -> float:
        if level in (math.inf, -math.inf):
            return math.inf
        if self._type.spelling.missing and self._is_marked(level):
            return NAN
        for text in (str(level), str(value)) if self.texts else ():
            if (found := self.near.get(fold(text))) is not None:
                return found
        if family_of(level) in self._families:
            return UNSEEN
        raise self._misfit(value)

    def _is_marked(self, level: Hashable) -> bool:
        is_number = isinstance(level, int | float) and level in marked_numbers(self._type_of(0.0))
        return is_number or str(level) in self._type.spelling.missing

    def _type_of(self, level: Any) -> ColumnType:
        zone = "UTC" if getattr(level, "tzinfo", None) else None
        return replace(self._type, kind=kind_of(level) or "number", levels=(), time_zone=zone)

    def _misfit(self, value: Any) -> Misfit:
        levels = self._type.levels
        families = " and ".join(sorted(set(map(family_of, levels))))
        return Misfit(
            value, f"but its levels are {families}, such as {levels[0]!r}. Convert the column to that type."
        )


def aliases_of(values: Sequence[Any], levels: Sequence[Hashable]) -> tuple[tuple[str, Hashable], ...]:
    """Return the `aliases` of a column whose training values have these levels."""
    printed = {kind for kind in set(map(type, values)) if issubclass(kind, bytes) or kind.__name__ == "Period"}
    pairs = zip(values, levels, strict=True) if printed else ()
    return tuple((str(value), level) for value, level in pairs if type(value) in printed)


def _unambiguous(pairs: Iterable[tuple[K, float]]) -> dict[K, float]:
    """Return the keys that come with one position only."""
    positions: dict[K, float] = {}
    for key, position in pairs:
        positions[key] = position if positions.get(key, position) == position else -1
    return {key: position for key, position in positions.items() if position >= 0}


def _accent_forms(text: str) -> Iterable[str]:
    if text.isascii():
        return (text,)
    return dict.fromkeys([text, unicodedata.normalize("NFC", text), unicodedata.normalize("NFD", text)])


def _other_forms(level: Hashable) -> Iterator[Hashable]:
    if type(level) is str and level[:1].isalpha() and level[0] != "b":  # as most are, and none of those below
        return
    if isinstance(level, float) and abs(level) < 2**24:
        narrow = np.float32(level)
        yield float(str(narrow)) if float(narrow) == level else float(narrow)
    elif isinstance(level, str) and PLAIN_NUMBER.fullmatch(level):
        yield int(level) if level.isdigit() else float(level)
    elif isinstance(level, str) and (ends := _WHOLE_INTERVAL.fullmatch(level)):
        yield from ("{}, {}{}".format(*ends.groups()), "{}.0, {}.0{}".format(*ends.groups()))
    elif isinstance(level, str) and _SHOWN_BYTES.fullmatch(level):
        yield level_of(ast.literal_eval(level))
    elif isinstance(level, str) and (days := _SHOWN_DAYS.fullmatch(level)):
        yield f"{days[1]} days"
