"""What the card of each node says, and how those at the ends of a picture are coloured."""

import math
from typing import NamedTuple

import numpy as np

from hornbeam.inspect.pictures.scenes import FAINT, INK, PALETTE, Label, blend, wrapped
from hornbeam.inspect.reading.decisions import decision_note
from hornbeam.inspect.reading.evidence import class_verdicts, rows_text, spread_name, spreads, verdicts
from hornbeam.inspect.reading.rates import lift_text, node_rates, rate_text
from hornbeam.inspect.reading.tree_reader import TreeReader
from hornbeam.inspect.reading.weighting import is_weighted
from hornbeam.inspect.wording.abridging import abridged
from hornbeam.inspect.wording.formulas import FormulaWords
from hornbeam.inspect.wording.numerals import fine_percent, percent, rounded

_MAX_LETTERS = 44  # of a class's name
_TERM_LETTERS = 32  # of a name or level in a formula, and about that of a line
_FOCUS, _FOCUS_INK = "#d55e00", "#7a3300"
_DARKEST = 0.62  # text stays legible on it

BarPart = tuple[float, float, str]  # its start and length, on a scale from 0 to 1, and its colour


class Look(NamedTuple):
    fill: str = "#f6f8fa"
    stroke: str = "#9aa5b1"
    stroke_width: float = 1


def cards_of(reader: TreeReader, nodes: list[int], ends: list[int], focus: int | None) -> "Cards":
    """Return the cards of some nodes, among which the `ends` are drawn as leaves."""
    if reader.model.n_outputs > 1:
        return Cards(reader, nodes)
    if formulas := reader.has_formulas and reader.formulas(reader.words("brief", max_letters=_TERM_LETTERS)):
        return _FormulaCards(reader, nodes, ends, formulas)
    if not reader.labels:
        return _NumberCards(reader, nodes, ends)
    return _ClassCards(reader, nodes, ends) if focus is None else _FocusCards(reader, nodes, ends, focus)


def _bold(text: str) -> list[Label]:
    return [Label(0, 0, line, bold=True) for line in wrapped(text, 16)]


def _small(*texts: str, colour: str = FAINT) -> list[Label]:
    return [Label(0, 0, text, 11, colour) for text in texts if text]


class Cards:
    """Cards with a prediction and no bar, as for several outputs."""

    def __init__(self, reader: TreeReader, nodes: list[int]) -> None:
        self._reader, self._shares = reader, reader.shares(nodes) if reader.labels else None
        # Shown as part of its ensemble, a member is not called weighted just for drawing a row twice.
        self._is_weighted = is_weighted(reader.estimator, reader.estimator.model_)
        self._names = [[abridged(name, own, _MAX_LETTERS) for name in own] for own in reader.labels]
        self._verdicts = (
            class_verdicts(reader, self._shares, self._names) if self._shares else verdicts(reader, nodes)
        )

    def summary(self, node: int) -> list[Label]:
        """Return the lines below an inner node's question."""
        return _small(rows_text(self._reader.rows[node]))

    def lines(self, node: int) -> list[Label]:
        """Return the lines of an end."""
        prediction, evidence, _ = self._verdicts[node]
        return _bold(prediction) + _small("(weighted)" * self._is_weighted, evidence)

    def hint(self, node: int) -> str:
        return str(self._verdicts[node]._replace(is_weighted=self._is_weighted))

    def look(self, node: int) -> Look:
        return Look()

    def bar(self, node: int) -> list[BarPart] | None:
        return None

    def caption(self) -> list[str]:
        return []


class _NumberCards(Cards):
    """A number and its spread, with a bar from zero."""

    def __init__(self, reader: TreeReader, nodes: list[int], ends: list[int]) -> None:
        super().__init__(reader, nodes)
        self._numbers, self._spreads = reader.numbers[:, 0], dict(zip(nodes, spreads(reader, nodes), strict=True))
        self._range = min(self._numbers[ends].min(), 0.0), max(self._numbers[ends].max(), 0.0)

    def summary(self, node: int) -> list[Label]:
        number = f"{self._verdicts[node].prediction} ± {rounded(self._spreads[node], 3)}"
        return _small(number) + super().summary(node)

    def lines(self, node: int) -> list[Label]:
        prediction, *evidence = super().lines(node)
        return [prediction, *_small(f"± {rounded(self._spreads[node], 3)}"), *evidence]

    def bar(self, node: int) -> list[BarPart]:
        (low, high), value = self._range, self._numbers.item(node)
        if not value:
            return []
        return [((min(value, 0) - low) / (high - low), abs(value) / (high - low), PALETTE[int(value < 0)])]

    def caption(self) -> list[str]:
        ends = "Bars run from {} to {}.".format(*map(rounded, self._range))
        return [ends, f"± is the {'weighted ' * self._is_weighted}{spread_name(self._reader)}."]


class _FormulaCards(_NumberCards):
    """A formula with a term to a line, and a bar for its intercept. A folded branch has only its mean."""

    def __init__(self, reader: TreeReader, nodes: list[int], ends: list[int], formulas: FormulaWords) -> None:
        super().__init__(reader, nodes, ends)
        self._formulas = formulas

    def summary(self, node: int) -> list[Label]:
        return _small(self._verdicts[node].prediction, self._verdicts[node].evidence)

    def lines(self, node: int) -> list[Label]:
        if self._reader.tree.feature[node] >= 0:
            return Cards.lines(self, node)
        intercept, *terms = self._formulas.parts(node)
        lines = [line for term in terms for line in wrapped(term, _TERM_LETTERS + 8)]
        figures = (
            f"± {rounded(self._spreads[node], 3)}",
            "(weighted)" * self._is_weighted,
            self._verdicts[node].evidence,
        )
        return _bold(intercept) + _small(*lines, colour=INK) + _small(*figures)

    def hint(self, node: int) -> str:
        limits = self._formulas.limits(node)
        return super().hint(node) + f". Limits: {limits}" * bool(limits)

    def caption(self) -> list[str]:
        notes = [*super().caption(), "Each term has limits, and is zero for a missing value."]
        return notes + ["hb.export_text lists the scores."] * bool(self._formulas.score_lines())


class _ClassCards(Cards):
    """The predicted class, with a bar of the shares of those that the most rows are given. The rest are grey."""

    def __init__(self, reader: TreeReader, nodes: list[int], ends: list[int]) -> None:
        super().__init__(reader, nodes)
        assert self._shares
        self._own = self._shares
        given = np.bincount([self._own.choice(node)[0] for node in ends], reader.rows[ends], len(reader.labels[0]))
        leading = np.argsort(-given, kind="stable")[: len(PALETTE)]
        self._colours = dict(zip(sorted(leading.tolist()), PALETTE, strict=False))

    def summary(self, node: int) -> list[Label]:
        return _small(*wrapped(self._verdicts[node].prediction, 24)) + super().summary(node)

    def look(self, node: int) -> Look:
        colour = self._colours.get(self._own.choice(node)[0], FAINT)
        return Look(blend(colour, 0.1), colour)

    def bar(self, node: int) -> list[BarPart]:
        [own] = self._own.choice(node)
        colours = self._colours if own in self._colours else {own: FAINT} | self._colours
        shares = self._own.of(node)[list(colours)]
        parts = zip(shares.cumsum() - shares, shares, colours.values(), strict=True)
        return [part for part in parts if part[1] > 0]

    def caption(self) -> list[str]:
        weighted = self._is_weighted
        rule = decision_note(self._reader.model, None, weighted) if self._reader.decides else []
        return [f"Bars show {'weighted ' * weighted}class shares.", *rule]


class _FocusCards(Cards):
    """The rate of one class, which sets the shade, and the answer. Where it is that class, the border is dark."""

    def __init__(self, reader: TreeReader, nodes: list[int], ends: list[int], focus: int) -> None:
        super().__init__(reader, nodes)
        assert self._shares
        self._focus, self._label, self._line = focus, self._names[0][focus], {n: k for k, n in enumerate(nodes)}
        rates, self._chosen = node_rates(reader, self._shares, focus), self._shares.choices[:, 0]
        self._rates = rates._replace(is_weighted=rates.is_weighted and self._is_weighted)
        self._probabilities = self._shares.shares_of(np.full(len(nodes), focus))
        self._lifts, has_rows = self._rates.lift, reader.tree.is_leaf & (reader.rows > 0)
        flagged = has_rows & (reader.shares().choices[:, 0] == focus)
        self._n_flagged, self._n_leaves = map(reader.tree.sum_over_subtrees, (flagged, has_rows))
        self._highest = np.nan_to_num(self._lifts[[self._line[node] for node in ends]]).max()

    def _rate(self, node: int) -> str:
        rate = self._rates.rate.item(self._line[node])
        return "" if math.isnan(rate) else f"{self._label} {fine_percent(rate)}"

    def _evidence(self, node: int) -> str:
        return rows_text(self._reader.rows[node], self._rates.cases.item(self._line[node]))

    def _answer(self, node: int) -> str:
        """A folded branch answers as its leaves do, and an ensemble's member does not answer."""
        if not self._reader.decides:
            return ""
        if self._reader.tree.feature[node] < 0:
            return f"predicts {self._names[0][self._chosen[self._line[node]]]}"
        if n_flagged := self._n_flagged[node]:
            return f"predicts {self._label}" + f" in {n_flagged:,.0f} of its" * bool(
                n_flagged < self._n_leaves[node]
            )
        return f"predicts {self._names[0][1 - self._focus] if len(self._names[0]) == 2 else 'others'}"

    def _is_flagged(self, node: int) -> bool:
        is_leaf = self._reader.tree.feature[node] < 0
        is_chosen = self._chosen[self._line[node]] == self._focus if is_leaf else self._n_flagged[node]
        return self._reader.decides and bool(is_chosen)

    def summary(self, node: int) -> list[Label]:
        return _small(*wrapped(self._rate(node), 24)) + super().summary(node)

    def lines(self, node: int) -> list[Label]:
        lift, rate, answer = self._lifts.item(self._line[node]), self._rate(node), self._answer(node)
        figures = "(weighted)" * self._rates.is_weighted, "" if math.isnan(lift) else lift_text(lift)
        answers = [Label(0, 0, line, 11, INK, self._is_flagged(node)) for line in wrapped(answer, 20) if line]
        return _bold(rate)[: None if rate else 0] + _small(*figures, self._evidence(node), colour=INK) + answers

    def hint(self, node: int) -> str:
        line, reader = self._line[node], self._reader
        rate = rate_text(
            reader.labels[0][self._focus], self._rates.rate[line], self._lifts[line], self._rates.is_weighted
        )
        probability = f"{'weighted ' * self._is_weighted}probability {percent(self._probabilities[line])}"
        decided = [probability, self._answer(node)] * bool(reader.tree.feature[node] < 0)
        return "; ".join(filter(None, [rate, self._evidence(node), *decided]))

    def look(self, node: int) -> Look:
        # On a scale of logarithms, so that one small and pure leaf does not wash the others out.
        shade = math.log1p(np.nan_to_num(self._lifts[self._line[node]])) / math.log1p(max(self._highest, 2))
        fill = blend(_FOCUS, _DARKEST * shade**1.5)
        return Look(fill, _FOCUS_INK, 2.5) if self._is_flagged(node) else Look(fill)

    def bar(self, node: int) -> list[BarPart]:
        rate = self._rates.rate.item(self._line[node])
        return [(0, rate, _FOCUS_INK)] if rate > 0 else []

    def caption(self) -> list[str]:
        rates, reader = self._rates, self._reader
        notes = [
            f"Shade and bar show the {'weighted ' * rates.is_weighted}rate of {self._label}.",
            f"Lift is that over the {fine_percent(rates.overall)} of all rows.",
        ]
        if not reader.decides:
            return notes
        notes += ["The answers follow the class weights."] * (reader.is_weighted and not rates.is_weighted)
        return notes + decision_note(reader.model, self._focus, reader.is_weighted)
