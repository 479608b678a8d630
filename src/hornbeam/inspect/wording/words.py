"""Conditions in words: as a test that can be applied as printed, and as the answer to a question."""

import json
import math
import re
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, field, replace

from hornbeam.data.schema import ColumnType, Schema
from hornbeam.inspect.wording.abridging import abridged
from hornbeam.inspect.wording.numerals import (
    TIMES,
    Bound,
    Fidelity,
    briefly,
    float32_bound,
    float32_text,
    number_bound,
    shortest,
    time_text,
)
from hornbeam.model.conditions import Condition, Missing

_PUNCTUATION = re.compile(r'[",{}()<>=]|^\s|\s$|^$|(^|\s)(and|or|in|is|not|missing|always|otherwise)(\s|$)')
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")
_FEW_ORDERED = 5  # up to this many levels of an ordered column are listed, and more are given as a range
FEW_LEVELS = 4  # a list this short reads better than even a shorter one of exceptions


def one_line(text: object) -> str:
    """Return text with line breaks and other control characters spelt out."""
    return _CONTROL.sub(_spelt_out, str(text))


def _spelt_out(match: re.Match[str]) -> str:
    return json.dumps(match[0])[1:-1].replace("\x7f", r"\u007f")


def quoted(name: object) -> str:
    """Return a name as it is, or as a JSON string if it could be taken for part of the rule around it."""
    text = str(name)
    if _PUNCTUATION.search(text) or one_line(text) != text:
        return one_line(json.dumps(text, ensure_ascii=False))
    return text


def _level_text(level: Hashable) -> str:
    return shortest(level) if isinstance(level, float) else str(level)


def _typed_texts(column: ColumnType) -> set[str]:
    """Return how the levels that are not text are printed. It is worked out once for a column."""
    notes = vars(column)
    if "typed_texts" not in notes:
        notes["typed_texts"] = {_level_text(level) for level in column.levels if not isinstance(level, str)}
    texts: set[str] = notes["typed_texts"]
    return texts


def listed(items: Sequence[str], last: str = "or") -> str:
    """Return "a", "a or b", or "a, b, or c"."""
    return f" {last} ".join(items) if len(items) < 3 else f"{', '.join(items[:-1])}, {last} {items[-1]}"


def count_levels(schema: Schema, feature: int) -> int:
    """Return how many values a column of booleans or levels has, and zero for any other."""
    column = schema.type_of(feature)
    return 2 if column.kind == "boolean" else len(column.levels)


@dataclass(frozen=True)
class Exclusion:
    """That a value is none of some `levels`. As a `Condition`, it would have to list all the others."""

    feature: int
    levels: frozenset[int]
    missing: Missing = "yes"


Test = Condition | Exclusion


@dataclass(frozen=True)
class Words:
    """How to speak of a model's columns."""

    schema: Schema
    fidelity: Fidelity = "exact"
    decimals: int = 0  # the fewest that a threshold is printed with
    max_levels: int | None = None  # longer lists of levels are cut short
    max_letters: int | None = None  # longer names and levels lose a part that does not tell them apart
    with_gaps: frozenset[int] | None = None  # the columns whose tests say where missing values go; None for all
    float32: frozenset[int] = field(default_factory=frozenset)  # the columns whose values were float32
    fine: frozenset[int] = field(default_factory=frozenset)  # those whose thresholds' last digits are no noise

    def name(self, feature: int) -> str:
        return one_line(abridged(self.schema.name_of(feature), self.schema.names or (), self.max_letters))

    def has_levels(self, feature: int) -> bool:
        return count_levels(self.schema, feature) > 0

    def says_missing(self, feature: int) -> bool:
        """Return whether the tests on a column say where missing values go."""
        return self.with_gaps is None or feature in self.with_gaps

    def value(self, feature: int, number: float) -> str:
        """Return one of a column's numbers as the value that it stands for."""
        column = self.schema.type_of(feature)
        if math.isnan(number):
            return "missing"
        if column.levels:
            return self._level(feature, int(number))
        if column.kind == "boolean" and number in (0, 1):
            return "true" if number else "false"
        if column.kind in TIMES:
            return time_text(number, column)
        return float32_text(number) if feature in self.float32 else shortest(number)

    def bound(self, feature: int, threshold: float) -> Bound:
        column = self.schema.type_of(feature)
        if column.kind != "number":
            return Bound(self.value(feature, math.floor(threshold)))
        spell = float32_bound if feature in self.float32 else number_bound
        bound = spell(threshold, self.fidelity != "exact" and feature not in self.fine, self.decimals)
        return briefly(bound) if self.fidelity == "brief" else bound

    def test(self, condition: Test, name: str | None = None) -> str:
        """Return a condition such as ``2 < age <= 7`` or ``home in {rent, other} or missing``."""
        name = name or quoted(self.schema.name_of(condition.feature))
        if isinstance(condition, Exclusion):
            others = ", ".join(self._levels(condition.feature, condition.levels))
            return f"{name} not in {{{others}}}{' or missing' * self._adds_missing(condition)}"
        condition = self._listing(condition)
        missing = condition.missing == "yes"
        if condition.is_empty:
            return f"{name} is missing" if missing else f"{name} in {{}}"
        if self._takes_all(condition):
            return f"{name} is anything" if missing else f"{name} is not missing"
        if (exceptions := self._exceptions(condition)) is not None:
            return self.test(Exclusion(condition.feature, exceptions), name)
        present = self._range(condition, name) if condition.levels is None else self._set(condition, name)
        return f"{present} or missing" if self._adds_missing(condition) else present

    def rule(self, conditions: Sequence[Test]) -> str:
        """Return the test that all of the conditions hold."""
        tests = [self.test(condition) for condition in conditions if not self.is_no_test(condition)]
        if len(tests) > 1:
            tests = [f"({test})" if test.endswith(" or missing") else test for test in tests]
        return " and ".join(tests) or "always"

    def answer(self, condition: Test) -> str:
        """Return a condition without its column, such as "≤ 7" or "rent, other, or missing"."""
        if isinstance(condition, Exclusion):
            others = listed(self._levels(condition.feature, condition.levels)) or "nothing"
            return f"anything but {others}{'; or missing' * self._adds_missing(condition)}"
        condition = self._listing(condition)
        if condition.is_empty:
            return "missing" if condition.missing == "yes" else "nothing"
        if self._takes_all(condition):
            return "anything" if condition.missing == "yes" else "not missing"
        missing = ["missing"] * self._adds_missing(condition)
        if condition.levels is None:
            sides = [f"{sign} {text}" for sign, text in self._sides(condition)]
            return listed([" and ".join(sides).replace("<= ", "≤ ").replace(">= ", "≥ "), *missing])
        if (exceptions := self._exceptions(condition)) is not None:
            return self.answer(Exclusion(condition.feature, exceptions))
        return listed(self._levels(condition.feature, condition.levels) + missing)

    def is_no_test(self, condition: Test) -> bool:
        if isinstance(condition, Exclusion):
            return not condition.levels
        return condition.missing == "yes" and self._takes_all(self._listing(condition))

    def _adds_missing(self, condition: Test) -> bool:
        return condition.missing == "yes" and self.says_missing(condition.feature)

    def _listing(self, condition: Condition) -> Condition:
        """Turn a short range of a boolean or ordered column into a list of its levels."""
        n_levels = condition.feature in self.schema.types and count_levels(self.schema, condition.feature)
        if not n_levels or (condition.low, condition.high) == (-math.inf, math.inf):
            return condition
        first, last = (math.floor(min(max(end, -1), n_levels - 1)) for end in (condition.low, condition.high))
        inside = range(first + 1, last + 1)
        if condition.levels is None and len(inside) > _FEW_ORDERED:
            return condition
        levels = frozenset(inside) if condition.levels is None else condition.levels.intersection(inside)
        return replace(condition, low=-math.inf, high=math.inf, levels=levels)

    def _takes_all(self, condition: Condition) -> bool:
        if condition.levels is None:
            return condition.low == -math.inf and condition.high == math.inf
        return len(condition.levels) == count_levels(self.schema, condition.feature)

    def _sides(self, condition: Condition) -> list[tuple[str, str]]:
        """Return the sign and value of each end of a range, the lower first."""
        sides = []
        if math.isfinite(condition.low):
            text, strict = self.bound(condition.feature, condition.low)
            sides.append((">=" if strict else ">", text))
        if math.isfinite(condition.high):
            text, strict = self.bound(condition.feature, condition.high)
            sides.append(("<" if strict else "<=", text))
        return sides

    def _range(self, condition: Condition, name: str) -> str:
        sides = self._sides(condition)
        sign, text = sides.pop()
        lower = f"{sides[0][1]} {sides[0][0].replace('>', '<')} " if sides else ""
        return f"{lower}{name} {sign} {text}"

    def _set(self, condition: Condition, name: str) -> str:
        levels = self._levels(condition.feature, condition.levels or ())
        return f"{name} = {levels[0]}" if len(levels) == 1 else f"{name} in {{{', '.join(levels)}}}"

    def _exceptions(self, condition: Condition) -> frozenset[int] | None:
        """Return the levels left out, if they are the better list. An unseen level must then meet it too."""
        levels, n_levels = condition.levels or frozenset(), count_levels(self.schema, condition.feature)
        if condition.missing == "yes" and len(levels) > max(FEW_LEVELS, n_levels // 2):
            return frozenset(range(n_levels)) - levels
        return None

    def _levels(self, feature: int, levels: Collection[int]) -> list[str]:
        cut = self.max_levels is not None and len(levels) > self.max_levels + 1
        texts = [self.value(feature, level) for level in sorted(levels)[: self.max_levels if cut else None]]
        return texts + [f"{len(levels) - len(texts):,} others"] * cut

    def _level(self, feature: int, position: int) -> str:
        column = self.schema.type_of(feature)
        text = _level_text(level := column.levels[position])
        if isinstance(level, str) and text in _typed_texts(column):  # the text "1" beside the number 1
            return json.dumps(text)
        text = abridged(text, column.levels, self.max_letters)
        # A picture has no grammar to protect, so there a level is quoted only if it would pass for a gap.
        return one_line(text) if self.fidelity == "brief" and text.strip() not in ("", "missing") else quoted(text)
