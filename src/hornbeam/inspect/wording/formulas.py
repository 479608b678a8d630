"""A model tree's formulas in words."""

import math
from dataclasses import dataclass

import numpy as np

from hornbeam.inspect.wording.numerals import DAY, TIMES, rounded
from hornbeam.inspect.wording.words import Words, quoted
from hornbeam.model.linear import Formulas, Term

NOTE = (
    "In a formula, a value or result beyond its limits counts as the limit, and a missing value or unlisted level "
    "makes its term zero."
)
_MAX_LISTED = 5  # a term lists the effects of so many levels, and refers to the scores of more
_TIME_UNITS = {"day": DAY, "hour": 3_600_000_000, "second": 1_000_000}


@dataclass(frozen=True)
class FormulaWords:
    """How to speak of the formulas of one tree. Brief words have fewer digits."""

    words: Words
    formulas: Formulas

    def number(self, number: float, more_digits: int = 0) -> str:
        if self.words.fidelity == "brief":
            return rounded(number, 4 + more_digits)
        return rounded(number, 6 + more_digits).replace(",", "")

    def prediction(self, number: float) -> str:
        """Targets that lie close together and far from zero need more digits to tell apart."""
        low, high = self.formulas.lowest.item(0), self.formulas.highest.item(0)
        closeness = max(-low, high) / (high - low) if low < high else 1.0
        return self.number(number, min(int(math.log10(max(closeness, 1.0))), 11))

    def signed(self, number: float, gap: str = "") -> str:
        return f"{'-' if number < 0 else '+'}{gap}{self.number(abs(number))}"

    def parts(self, node: int) -> list[str]:
        """Return a node's intercept, and then each term."""
        return [self.prediction(self.formulas.intercept[node]), *map(self.term, self.formulas.terms(node))]

    def line(self, node: int) -> str:
        return " ".join(self.parts(node))

    def term(self, term: Term) -> str:
        """Return text such as ``+ 150 * (area - 2100)`` or ``+ (sex: F +0.1, M -0.2)``."""
        name = self._name(term.feature)
        if effects := self._effects(term):
            return f"+ ({name}: {', '.join(f'{level} {self.signed(effect)}' for level, effect in effects)})"
        (slope, unit), centre = self._rate(term), self._place(term, term.centre)
        shift = f"+ {centre[1:]}" if centre.startswith("-") and not unit else f"- {centre}"
        times = "\N{MULTIPLICATION SIGN}" if self.words.fidelity == "brief" else "*"
        subject = self._subject(term.feature)
        return f"{self.signed(slope, ' ')}{unit} {times} " + (subject if centre == "0" else f"({subject} {shift})")

    def span(self, term: Term) -> str:
        """Return a term's limits, as in "500 to 4200". A term that lists its levels needs none."""
        return "" if self._effects(term) else f"{self._place(term, term.low)} to {self._place(term, term.high)}"

    def result_span(self, node: int) -> str:
        """Return the limits of a formula's result. A constant needs none."""
        own = self.formulas
        return f"{self.prediction(own.lowest[node])} to {self.prediction(own.highest[node])}" * bool(
            own.terms(node)
        )

    def limits(self, node: int) -> str:
        spans = [(self._subject(term.feature), self.span(term)) for term in self.formulas.terms(node)]
        return ", ".join(
            f"{name} from {span}" for name, span in [*spans, ("the result", self.result_span(node))] if span
        )

    def reason(self, term: Term, value: float) -> str:
        """Return what a value in the model's coding does to the prediction, as the end of a sentence."""
        number = self.formulas.number(term.feature, value)
        if math.isnan(number):
            return ", which changes nothing" if math.isnan(value) else ", which was too rare to count"
        amount = term.at(number)
        effect = (
            f"{'takes off' if amount < 0 else 'adds'} {self.number(abs(amount))}" if amount else "adds nothing"
        )
        if self.words.has_levels(term.feature):
            return f", which {effect}"
        (slope, unit), held = self._rate(term), min(max(number, term.low), term.high)
        counts = f" and counts as {self._place(term, held)}, the formula's limit" * (held != number)
        rate = f"{self.signed(slope)}{unit or ' per unit'} from {self._place(term, term.centre)}"
        return f"{counts}, which {effect} ({rate})"

    def score_lines(self) -> list[str]:
        """Return a line for each column whose terms refer to scores, with its levels from the lowest up."""
        lines = []
        for feature, scores in self.formulas.scores.items():
            if len(known := self._known(feature)) > _MAX_LISTED:
                pairs = (
                    f"{self.words.value(feature, k)} {self.signed(scores[k])}"
                    for k in sorted(known, key=scores.item)
                )
                lines.append(f"{self._subject(feature)}: {', '.join(pairs)}")
        return lines

    def _known(self, feature: int) -> list[int]:
        """Return the values of a boolean column, or the levels that have scores."""
        if feature in self.formulas.scores:
            return [int(level) for level in np.flatnonzero(~np.isnan(self.formulas.scores[feature]))]
        return [0, 1] if self.words.has_levels(feature) else []

    def _effects(self, term: Term) -> list[tuple[str, float]]:
        if len(known := self._known(feature := term.feature)) > _MAX_LISTED:
            return []
        return [(self.words.value(feature, k), term.at(self.formulas.number(feature, k))) for k in known]

    def _name(self, feature: int) -> str:
        return (
            self.words.name(feature)
            if self.words.fidelity == "brief"
            else quoted(self.words.schema.name_of(feature))
        )

    def _subject(self, feature: int) -> str:
        return f"score({self._name(feature)})" if feature in self.formulas.scores else self._name(feature)

    def _place(self, term: Term, number: float) -> str:
        """Return one of the numbers that a term reads."""
        if term.feature in self.formulas.scores:
            return self.number(number)
        is_plain = self.words.schema.type_of(term.feature).kind == "number"
        # A limit that is a training value can be long, and its last digits say nothing.
        close = float(f"{number:.6g}")
        is_close = is_plain and abs(close - number) <= 1e-5 * (term.high - term.low)
        return self.words.value(term.feature, close if is_close else number)

    def _rate(self, term: Term) -> tuple[float, str]:
        """Return a term's slope; for times, in a unit that suits their range."""
        if (kind := self.words.schema.type_of(term.feature).kind) not in TIMES:
            return term.slope, ""
        fitting = (
            name for name, size in _TIME_UNITS.items() if kind == "date" or 2 * size <= term.high - term.low
        )
        unit = next(fitting, "second")
        return term.slope * _TIME_UNITS[unit], f" per {unit}"
