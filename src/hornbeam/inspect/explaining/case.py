"""The row that is explained, and the words for its values and its answer."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from hornbeam.arrays import Floats
from hornbeam.data.table import Table
from hornbeam.inspect.explaining.counterfactuals import Change, answers
from hornbeam.inspect.reading.decisions import answer_names, decision_note, score_text, turning_point
from hornbeam.inspect.reading.evidence import few
from hornbeam.inspect.reading.models import is_isolation, is_survival, score_name
from hornbeam.inspect.reading.vocabulary import words_of
from hornbeam.inspect.reading.weighting import has_weighted_scores, is_weighted
from hornbeam.inspect.wording.numerals import fine_percent, rounded
from hornbeam.inspect.wording.words import Words, listed
from hornbeam.learn.isolation import OUTLIER
from hornbeam.model.additive import Additive
from hornbeam.model.conditions import Condition
from hornbeam.model.distributions import Distributions
from hornbeam.model.model import Model

_MOVES = {">": "rose to just above", "≥": "rose to", "≤": "fell to", "<": "fell to just below"}

_QUARTERS = np.array([0.25, 0.5, 0.75])


class Case:
    """One row under one model. Of a classifier's scores, the sentences give that of the class at `subject`."""

    def __init__(self, estimator: Any, model: Model, row: Floats, focus: int | None) -> None:
        self.estimator, self.model, self.row, self.focus = estimator, model, row, focus
        self.words, self.names = words_of(estimator, model, "brief", max_levels=8), answer_names(model)
        self.table = Table(row[None], model.schema)
        self.scores, self.answer = model.scores(self.table)[0], answers(model, row[None])[0]
        self.is_weighted, self.is_anomaly = is_weighted(estimator, model), is_isolation(model)
        self.subject = 0 if not self.names else int(self.answer[0]) if focus is None else focus

    def headline(self) -> str:
        answer, model = self.answer_for(self.row), self.model
        if self.is_anomaly:
            highest = math.nextafter(turning_point(model, OUTLIER) or 0, 0)  # of an inlier
            score, limit = self.score(self.scores, OUTLIER), score_text(model, highest, self.scores.item(OUTLIER))
            return f"The row is {answer}. Its anomaly score is {score}, and outliers score above {limit}."
        if is_survival(model):
            return (
                f"The risk is {answer}, where 1 is the hazard of all training rows pooled. {self._chances(model)}"
            )
        if len(self.names) != 1:
            return f"The prediction is {answer}."
        weighted = has_weighted_scores(self.estimator, model)
        name, score = "weighted " * weighted + score_name(model), self.score(self.scores, self.subject)
        text = f"The prediction is {answer}, with a {name} of {score}."
        if self.subject != self.answer[0]:
            text = f"The prediction is {answer}. The {name} of {self.names[0][self.subject]} is {score}."
        return " ".join([text, *decision_note(model, self.focus, weighted)])

    def _chances(self, model: Additive) -> str:
        """Return the row's survival at round times, near those by which some quarters of the events had come."""
        overall = self.estimator._fit.hazard
        ended = 1 - overall.survival(overall.times)
        times = np.unique([float(f"{at:.2g}") for at in overall.times[ended.searchsorted(ended[-1] * _QUARTERS)]])
        own = Distributions(model, self.table).survival(times)[0]
        chances = [f"{fine_percent(share)} by {rounded(at)}" for share, at in zip(own, times, strict=True)]
        usual = listed(list(map(fine_percent, overall.survival(times))), "and")
        return f"The chance of no event is {listed(chances, 'and')}, against {usual} for those."

    def score(self, scores: Floats, position: int) -> str:
        """Return a class's score, with the digits that show on which side of the decision it lies."""
        return score_text(self.model, scores.item(position), turning_point(self.model, position))

    def answer_for(self, row: Floats) -> str:
        answer = answers(self.model, row[None])[0]
        names = [labels[k] for labels, k in zip(self.names, answer, strict=False)]
        return few(names or [rounded(number) for number in answer])

    def outcome(self, row: Floats) -> str:
        """Return the answer for another row, with its score of the focus."""
        if self.focus is None:
            return self.answer_for(row)
        scores = self.model.scores(Table(row[None], self.model.schema))[0]
        answer, score = self.answer_for(row), self.score(scores, OUTLIER if self.is_anomaly else self.focus)
        if self.is_anomaly:
            return f"{answer}, with a score of {score}"
        label = self.names[0][self.focus]
        return f"{answer}, at {score}" if answer == label else f"{answer}, with {label} at {score}"

    def fact(self, feature: int) -> str:
        value = self.words.value(feature, self.row[feature])
        unknown = np.isnan(self.row[feature]) and self.model.schema.type_of(feature).levels
        return f"{self.words.name(feature)} is {value}{' or unseen' * bool(unknown)}"

    def step(self, condition: Condition) -> str:
        """Return a line on how the row meets a condition."""
        fact, value = self.fact(condition.feature), self.row[condition.feature]
        if not condition.holds(value):
            return f"  {fact}, so the row is shared among the branches."
        if np.isnan(value):
            return f"  {fact}{'' if condition.is_empty else f', which goes with {self._wording(condition)}'}."
        wording = self._wording(condition)
        return f"  {fact}." if fact.endswith(f" is {wording}") else f"  {fact}, which is {wording}."

    def move(self, change: Change) -> str:
        """Return text such as "income rose to just above 35" or "home were own"."""
        feature, own = change.feature, self.row[change.feature]
        is_jump = np.isnan([own, change.value]).any() or self.words.has_levels(feature)
        if change.condition is not None:
            wording = self._wording(change.condition)
            is_range = np.isfinite([change.condition.low, change.condition.high]).all()
            move = f"were {wording}" if is_jump or is_range else f"{_MOVES[wording[0]]}{wording[1:]}"
        else:
            verb = "were" if is_jump else "rose to" if change.value > own else "fell to"
            move = f"{verb} {self.words.value(feature, change.value)}"
        return f"{self.words.name(feature)} {move}"

    def _wording(self, condition: Condition) -> str:
        """Return a condition on present values."""
        present = replace(condition, missing="no" if not condition.is_empty else condition.missing)
        return self._words_for(condition).answer(present)

    def _words_for(self, condition: Condition) -> Words:
        """Round a condition's ends only as far as leaves them apart, and the row's printed value on its side."""
        feature, own = condition.feature, self.row.item(condition.feature)
        ends = [end for end in (condition.low, condition.high) if math.isclose(end, own, rel_tol=1e-4)]
        if self.model.schema.type_of(feature).kind != "number":
            return self.words
        texts = {self.words.bound(feature, end).text for end in (condition.low, condition.high)}
        if not ends and len(texts) == 2:
            return self.words
        tidy, printed = replace(self.words, fidelity="tidy"), self.words.value(feature, own)
        if all(tidy.bound(feature, end).admits(float(printed)) == (own <= end) for end in ends):
            return tidy
        return replace(self.words, fidelity="exact", float32=frozenset())
