"""Why a model gives one row its answer, in sentences."""

import html
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hornbeam.arrays import Floats
from hornbeam.data.table import Table
from hornbeam.inspect.explaining.counterfactuals import answers, smallest_changes
from hornbeam.inspect.explaining.shapley import contributions
from hornbeam.inspect.reading.arguments import check_count, read_row
from hornbeam.inspect.reading.evidence import few, rows_text, rule_figures, verdicts
from hornbeam.inspect.reading.models import class_labels, decision_note, is_explainable, model_that, score_name
from hornbeam.inspect.reading.tree_reader import TreeReader
from hornbeam.inspect.reading.weighting import is_weighted, rule_counts
from hornbeam.inspect.wording.numerals import percent, rounded
from hornbeam.inspect.wording.words import Words, listed
from hornbeam.model.additive import Additive
from hornbeam.model.conditions import Condition, merged
from hornbeam.model.model import Model
from hornbeam.model.routing import nodes_passed
from hornbeam.model.rules import RuleSet
from hornbeam.model.votes import Vote

_MOVES = {">": "rose to just above", "≥": "rose to", "≤": "fell to", "<": "fell to just below"}
_MAX_CHANGES = 3
_MAX_STEPS = 20  # a longer path is told by column


@dataclass(frozen=True, repr=False)
class Explanation:
    """An answer and its reasons. It prints as sentences.

    Attributes
    ----------
    prediction
        What `predict` gives the row.
    sentences : list of str
    leaves : dict
        For a tree, the node number of each leaf that the row reaches, with the share of the row that does.
    changes : dict
        For a tree or rules, the nearest value of each column that alters the answer, the smallest change first.
        Values are in the model's coding: a level is its position, and a date is in microseconds.
    contributions : dict
        For a forest, each column's SHAP value for the prediction, the largest first. If the model has a link,
        they are of the raw score, which the sentences name.
    """

    prediction: Any
    sentences: list[str]
    leaves: dict[int, float] = field(default_factory=dict)
    changes: dict[str, float] = field(default_factory=dict)
    contributions: dict[str, float] = field(default_factory=dict)

    def __repr__(self) -> str:
        return "\n".join(self.sentences)

    def _repr_html_(self) -> str:
        return f'<div style="white-space: pre-wrap">{html.escape(repr(self))}</div>'


def explain(model: Any, row: Any, *, top: int = 8) -> Explanation:
    """Say why a model gives one row its answer.

    A tree tells the row's path, the leaf's evidence, and the smallest change to one column that alters the
    answer. A rule set tells the rules that fire, a boosted model its votes, and a forest the largest SHAP values.

    Parameters
    ----------
    model : fitted estimator
    row : dict, Series, sequence or table of one row
    top : int, default=8
        The most contributions, rules or leaves to put into words.
    """
    fitted = model_that(is_explainable, model, "explain")
    check_count("top", top, 1)
    explainer = _Explainer(model, fitted, read_row(model, fitted, row, "explain"), top)
    start = Explanation(fitted.predict(explainer.table)[0], [explainer.headline()])
    if isinstance(fitted, Additive) and not fitted.is_one_tree:
        return explainer.largest_parts(start, fitted)
    if isinstance(fitted, Additive):
        return explainer.tree(start, TreeReader(model, fitted, fitted.trees[0]))
    lines = explainer.fired_rules(fitted) if isinstance(fitted, RuleSet) else explainer.votes(fitted)
    return explainer.with_changes(start, lines, np.flatnonzero(fitted.importances()).tolist())


class _Explainer:
    def __init__(self, estimator: Any, model: Model, row: Floats, top: int) -> None:
        self._estimator, self._model, self._row, self._top = estimator, model, row, top
        self._labels, self._words = class_labels(model), Words(model.schema, "brief", max_levels=8)
        self.table = Table(row[None], model.schema)
        self._scores, self._answer = model.scores(self.table)[0], answers(model, row[None])[0]
        self._weighted = "weighted " * is_weighted(estimator, model)

    def headline(self) -> str:
        text = f"The prediction is {self._answer_for(self._row)}"
        if len(self._labels) == 1:
            name, score = score_name(self._model), self._scores[self._answer[0]]
            text += f", with a {self._weighted}{name} of {(percent if name == 'probability' else rounded)(score)}"
        return " ".join([f"{text}.", *decision_note(self._model, "It has the least expected cost.")])

    def _answer_for(self, row: Floats) -> str:
        answer = answers(self._model, row[None])[0]
        names = [labels[k] for labels, k in zip(self._labels, answer, strict=False)]
        return few(names or [rounded(number) for number in answer])

    def _fact(self, feature: int) -> str:
        value = self._words.value(feature, self._row[feature])
        unknown = np.isnan(self._row[feature]) and self._model.schema.type_of(feature).levels
        return f"{self._words.name(feature)} is {value}{' or unseen' * bool(unknown)}"

    def _wording(self, condition: Condition) -> str:
        """Return a condition on present values. It is rounded only if the row is well clear of its ends."""
        close = np.isclose([condition.low, condition.high], self._row[condition.feature], 1e-4, 0).any()
        words = replace(self._words, fidelity="exact") if close else self._words
        return words.answer(replace(condition, missing="no" if not condition.is_empty else condition.missing))

    def _step(self, condition: Condition) -> str:
        fact, value = self._fact(condition.feature), self._row[condition.feature]
        if not condition.holds(value):
            return f"  {fact}, so the row is shared among the branches."
        if np.isnan(value):
            return f"  {fact}{'' if condition.is_empty else f', which goes with {self._wording(condition)}'}."
        wording = self._wording(condition)
        return f"  {fact}." if fact.endswith(f" is {wording}") else f"  {fact}, which is {wording}."

    def tree(self, start: Explanation, reader: TreeReader) -> Explanation:
        tree, reached = reader.tree, nodes_passed(reader.tree, self._row)
        splits = [node for node in reached if tree.feature[node] >= 0]
        steps = []
        for node in splits:
            taken = [test for child, test in reader.branches(node) if child in reached]
            steps.append(taken[0])
            if len(taken) > 1:
                break
        lines = [self._step(step) for step in (steps if len(steps) <= _MAX_STEPS else merged(steps))]
        leaves = {node: float(share) for node, share in reached.items() if tree.feature[node] < 0}
        for leaf, verdict in verdicts(reader, sorted(leaves, key=lambda leaf: -leaves[leaf])[: self._top]).items():
            who = "The row" if len(leaves) == 1 else f"{percent(leaves[leaf])} of the row"
            lines.append(f"{who} reaches leaf {leaf}: {verdict} in training.")
        lines += [f"The rest reaches {len(leaves) - self._top:,} more leaves."] * (len(leaves) > self._top)
        return self.with_changes(replace(start, leaves=leaves), lines, np.unique(tree.feature[splits]).tolist())

    def with_changes(self, start: Explanation, lines: list[str], features: list[int]) -> Explanation:
        changes = smallest_changes(self._model, self._row, features)
        lines.append("The smallest change to one column that alters the answer:")
        if not changes:
            lines[-1] = "No change to one column alters the answer."
        for rank, (_, condition, value) in enumerate(changes[:_MAX_CHANGES]):
            row = self._row.copy()
            row[condition.feature] = value
            premise = f"{self._words.name(condition.feature)} {self._move(condition)}"
            lines.append(f"  {'Or if' if rank else 'If'} {premise}, it would be {self._answer_for(row)}.")
        nearest = {self._model.schema.name_of(change.condition.feature): change.value for change in changes}
        return replace(start, sentences=start.sentences + lines, changes=nearest)

    def _move(self, condition: Condition) -> str:
        wording = self._wording(condition)
        if condition.levels is not None or np.isnan(self._row[condition.feature]):
            return f"were {wording}"
        return f"{_MOVES[wording[0]]}{wording[1:]}"

    def fired_rules(self, model: RuleSet) -> list[str]:
        met = [k for k, r in enumerate(model.rules) if all(c.holds(self._row[c.feature]) for c in r.conditions)]
        if not met:
            return ["The row meets no rule, so the default applies."]
        met, lines = met[:1] if model.ordered else sorted(met, key=lambda k: -model.rules[k].confidence), []
        rows, correct = rule_counts(model, True)
        for k in met[: self._top]:
            rule, does = model.rules[k], "is the first that the row meets, and says" if model.ordered else "votes"
            figures = f"confidence {percent(rule.confidence)}, {rows_text(rule.support)}"
            if self._weighted:
                figures = rule_figures(rule.support, rule.confidence, (rows[k], correct[k]))
            lines += [
                f"Rule {k} {does} {self._labels[0][rule.label]} ({figures}):",
                *map(self._step, rule.conditions),
            ]
        return lines + [f"{len(met) - self._top:,} more rules vote."] * (len(met) > self._top)

    def votes(self, model: Vote) -> list[str]:
        scores = np.concatenate([member.scores(self.table) for member in model.members])
        chosen, lines = scores.argmax(axis=1), []
        for k in sorted(set(chosen.tolist()), key=lambda k: -self._scores[k]):
            trials = [str(trial + 1) for trial in np.flatnonzero(chosen == k)]
            voters = f"trial{'s' * (len(trials) > 1)} {listed(trials, 'and')}"
            lines.append(
                f"  {self._labels[0][k]} gets votes worth {scores[chosen == k, k].sum():.2f}, from {voters}."
            )
        return lines

    def largest_parts(self, start: Explanation, model: Additive) -> Explanation:
        """Tell the SHAP values of one raw score: the predicted class's, if each class has its own."""
        width, link = model.trees[0].values.width, model.link
        slot, what = 0, link.raw_name if link else "probability" if self._labels else "prediction"
        if width == model.n_slots:
            slot = int(self._answer[0])
            what += f" of {self._labels[0][slot]}"
        what += " (first output)" * (model.n_outputs > 1 or width not in (1, model.n_slots))
        values, [base] = contributions(model, self.table, self._estimator._n_jobs, slot)
        parts, is_share = values[0, :, 0], bool(self._labels) and link is None
        order = np.argsort(-np.abs(parts), kind="stable")[: np.count_nonzero(parts)].tolist()
        mean = percent(base) if is_share else rounded(base)
        lines = [f"Over the training rows, the {self._weighted}mean {what} is {mean}."]
        lines += [f"  {self._fact(f)}, which {_effect(parts[f], is_share)}." for f in order[: self._top]]
        if rest := order[self._top :]:
            lines.append(f"  The rest of the row {_effect(parts[rest].sum(), is_share)}.")
        lines += [f"So this row's {what} is {rounded(base + parts.sum())}."] * (link is not None)
        named = {model.schema.name_of(feature): float(parts[feature]) for feature in order}
        return replace(start, sentences=start.sentences + lines, contributions=named)


def _effect(amount: float, is_share: bool) -> str:
    size = f"{100 * abs(amount):.1f} points" if is_share else rounded(abs(amount), 3)
    return f"{'raises' if amount > 0 else 'lowers'} it by {size}"
