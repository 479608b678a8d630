"""A tree or rule set as a table of rules that can be applied as printed."""

import html
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hornbeam.arrays import Array, Floats
from hornbeam.inspect.reading.decisions import decision_note
from hornbeam.inspect.reading.evidence import rule_figures, spread_name, spreads
from hornbeam.inspect.reading.focus import focus_of
from hornbeam.inspect.reading.models import class_labels, has_rules, model_that
from hornbeam.inspect.reading.rates import Rates, node_rates, rate_text, rule_rates
from hornbeam.inspect.reading.tree_reader import TreeReader
from hornbeam.inspect.reading.vocabulary import words_of
from hornbeam.inspect.reading.weighting import (
    is_weighted,
    own_classes,
    rule_counts,
    rule_frequencies,
    tree_frequencies,
)
from hornbeam.inspect.wording.branches import leaf_tests
from hornbeam.inspect.wording.formulas import NOTE
from hornbeam.inspect.wording.numerals import fine_percent, rounded
from hornbeam.inspect.wording.words import one_line
from hornbeam.model.decisions import choose
from hornbeam.model.model import Model
from hornbeam.model.rules import RuleSet
from hornbeam.model.votes import Vote

_MAX_PRINTED = 200
_GAPS = "A missing value or unseen level meets only the tests that take missing values."
_HIDDEN_GAPS = 'Tests say "or missing" only in columns that had gaps in training, unless show_missing=True.'
_SHARED = "A row that meets no rule, for lack of a value, is shared among the rules that its other values meet."
_WEIGHTED = "The counts of rows are true ones, and every other figure is weighted."
_WEIGHTED_BUT_RATES = "The counts of rows and the rates are true ones, and every other figure is weighted."


class RuleTable(pd.DataFrame):
    """A DataFrame that prints its rules in full, below a note on how to apply them, ``attrs["note"]``."""

    def __repr__(self) -> str:
        if not {"rule", "prediction", "support"} <= set(self.columns):
            return super().__repr__()
        rows = zip(self.index, self.head(_MAX_PRINTED).to_dict("records"), strict=False)
        more = [f"... and {len(self) - _MAX_PRINTED:,} more rules"] * (len(self) > _MAX_PRINTED)
        return "\n".join(
            [
                self.attrs.get("note", ""),
                *(self._sentence(*row) for row in rows),
                *more,
                *self.attrs.get("scores", ()),
            ]
        )

    def _repr_html_(self) -> str:
        with pd.option_context("display.max_colwidth", None):
            scores = "".join(f"<p>{html.escape(line)}</p>" for line in self.attrs.get("scores", ()))
            return f"<p>{html.escape(self.attrs.get('note', ''))}</p>{self.to_html(max_rows=_MAX_PRINTED)}{scores}"

    def _sentence(self, number: object, row: dict[Any, Any]) -> str:
        counts = (row["rows"], row.get("correct", np.nan)) if "rows" in row else None
        figures, prediction = (
            rule_figures(row["support"], row.get("confidence", np.nan), counts),
            row["prediction"],
        )
        if "spread" in row:
            prediction = row.get("formula") or ", ".join(map(rounded, np.atleast_1d(prediction)))
            prediction += f" ± {rounded(row['deviation'], 3)}" if "deviation" in row else ""
        elif "rate" in row and "focus" in self.attrs:
            lift, weighted = row.get("rate_lift", np.nan), self.attrs["rates_are_weighted"]
            rate = rate_text(one_line(self.attrs["focus"]), row["rate"], lift, weighted)
            figures += f"; {rate}" * bool(rate)
        else:
            figures += f", {'weighted ' * (counts is not None)}lift {row['lift']:.2f}"
        start = f"trial {row['trial']}, " if "trial" in row else ""
        premise = row["rule"] if row["rule"] in ("always", "otherwise") else f"if {row['rule']}"
        limits = f"\n    limits: {row['limits']}" if row.get("limits") else ""
        return f"{start}{number}: {premise}\n    then {one_line(prediction)}  ({figures}){limits}"


class _Rules(NamedTuple):
    """The rules of one tree or rule set."""

    columns: dict[str, Any]
    note: str  # on how to apply them
    rates: Rates | None = None
    hides_gaps: bool = False  # whether a test that takes missing values does not say so
    order: Array | None = None  # in which to show them, if not as they are
    scores: Sequence[str] = ()  # a line for each column whose scores the formulas refer to

    def frame(self) -> pd.DataFrame:
        rates = self.rates
        added = {"cases": rates.cases.round(9), "rate": rates.rate, "rate_lift": rates.lift} if rates else {}
        frame = pd.DataFrame(self.columns | added)
        return frame if self.order is None else frame.take(self.order).reset_index(drop=True)

    def notes(self) -> str:
        if "rows" not in self.columns:
            return self.note
        return f"{self.note} {_WEIGHTED_BUT_RATES if self.rates and not self.rates.is_weighted else _WEIGHTED}"


def rules(model: Any, *, focus: Any = None, show_missing: bool | None = None) -> pd.DataFrame:
    """Return a tree's leaves, or a rule set's rules, as a table.

    Parameters
    ----------
    model : fitted estimator
        A single tree, or a C4.5 or C5.0 model of any kind.
    focus : class label, default=None
        The class whose rate the table gives. With two classes, None means the one that the
        model's threshold names, or else the rarer.
    show_missing : bool, default=None
        Whether tests say "or missing" where they take missing values. None does so in the columns that had gaps
        in training.

    Returns
    -------
    DataFrame
        A row per `rule`, with its `prediction`; its `support`, the training weight that meets it; its
        `confidence`, the share of that in the predicted class (a rule set's is the Laplace estimate); and its
        `lift`, the confidence over the class's frequency. A focus adds `cases`, the rows of that class; `rate`,
        their share of the rule's rows; and `rate_lift`, that over their share of all rows. In regression there is
        no confidence, `lift` is the prediction over the root's, `spread` is the leaf's impurity, and `deviation`
        is that in the target's unit. A boosted model adds `trial`. A rule set with a threshold, costs or boosting
        adds `shares`, each rule's class probabilities. A weighted or boosted model adds `rows`, the training rows
        that meet the rule, and for classes `correct`, those of them in the predicted class. Figures of which the
        model has no record are NaN. ``attrs["note"]`` says how to apply the rules. A tree adds `leaf`, the node
        number, and its rules come by falling rate or predicted number, or else by class. A model tree adds each
        leaf's `formula`, whose intercept is the `prediction`, and the `limits` of its numbers. ``attrs["scores"]``
        then lists the scores of the levels that formulas refer to.
    """
    return rule_table(model, model_that(has_rules, model, "rules"), focus_of(model, focus), show_missing)


def rule_table(
    estimator: Any, fitted: Model, position: int | None, show_missing: bool | None, only: list[int] | None = None
) -> RuleTable:
    """Return what `rules` does, given the focus's `position`. A single tree may give `only` some leaves."""
    is_vote = isinstance(fitted, Vote)
    members: Sequence[Any] = fitted.members if isinstance(fitted, Vote) else [fitted]
    parts = [
        _set_rules(estimator, own, position, is_vote)
        if isinstance(own, RuleSet)
        else _tree_rules(TreeReader(estimator, own, own.trees[0]), only, position, is_vote, show_missing)
        for own in members
    ]
    frames = [part.frame().assign(trial=k) if is_vote else part.frame() for k, part in enumerate(parts, 1)]
    table = RuleTable(pd.concat(frames, ignore_index=True) if is_vote else frames[0])
    notes = ["Each trial votes for its most probable class, with that probability. Within a trial:"] * is_vote
    notes += [parts[0].notes(), _HIDDEN_GAPS if any(part.hides_gaps for part in parts) else _GAPS]
    notes += decision_note(fitted, position, is_weighted(estimator, fitted))
    if position is not None and (rates := parts[0].rates):
        weighted = any(part.rates and part.rates.is_weighted for part in parts)
        table.attrs |= {"focus": (fitted.classes or ())[0][position], "rates_are_weighted": weighted}
        if not np.isnan(rates.overall):
            label = class_labels(fitted)[0][position]
            notes.append(f"Over all training rows, the {label} rate is {fine_percent(rates.overall)}.")
    table.attrs["note"] = " ".join(notes)
    if parts[0].scores:
        table.attrs["scores"] = list(parts[0].scores)
    return table


def _set_rules(estimator: Any, model: RuleSet, focus: int | None, is_trial: bool) -> _Rules:
    words, every = words_of(estimator, model, "exact"), [*model.rules, model.default]
    chosen = own_classes(model) if model.decision is None else choose(model.shares, model.decision)
    confidence, lift = _confidences(model, chosen)
    columns: dict[str, Any] = {
        "rule": [*(words.rule(rule.conditions) for rule in model.rules), "otherwise"],
        "prediction": (model.classes or ())[0][chosen],
        "support": [rule.support for rule in every],
        "confidence": confidence,
        "lift": lift,
    }
    if (weighted := is_weighted(estimator, model)) or is_trial:
        columns["rows"], columns["correct"] = rule_counts(model, weighted, chosen)
    if with_shares := is_trial or model.decision is not None:
        columns["shares"] = list(map(tuple, model.shares.tolist()))
    if model.ordered:
        note = "The first rule that a row meets decides."
    elif with_shares:
        note = "A row's class probabilities are the mean shares of the rules that it meets."
    else:
        note = "Each rule that a row meets votes its confidence; the largest total wins, or the first such class."
    return _Rules(columns, note, None if focus is None else rule_rates(estimator, model, focus, weighted))


def _confidences(model: RuleSet, chosen: Array) -> tuple[Floats, Floats]:
    """Return each rule's confidence and lift. A threshold or costs may have changed its class."""
    confidence, lift = np.array([(rule.confidence, rule.lift) for rule in (*model.rules, model.default)]).T
    other = np.flatnonzero(chosen != own_classes(model))
    confidence[other] = 1 - confidence[other] if model.n_slots == 2 else model.shares[other, chosen[other]]
    frequencies = rule_frequencies(model)[chosen[other]]
    lift[other] = confidence[other] / np.where(frequencies > 0, frequencies, np.nan)
    return confidence, lift


def _tree_rules(
    reader: TreeReader, only: list[int] | None, focus: int | None, is_trial: bool, show_missing: bool | None
) -> _Rules:
    tree, words, leaves, texts = reader.tree, reader.words("tidy", show_missing=show_missing), [], []
    for leaf, tests in leaf_tests(tree, reader.model.schema, only):
        leaves.append(leaf)
        texts.append(words.rule(tests))
    columns: dict[str, Any] = {"rule": texts, "prediction": None, "support": tree.weight[leaves]}
    counts, rates = {"rows": reader.rows[leaves]} if is_trial or reader.is_weighted else {}, None
    note = _SHARED if tree.shares_rows else "Every row meets exactly one rule."
    rank: Array
    scores: list[str] = []
    if reader.model.classes is None:
        parts, rank = list(reader.numbers[leaves].T), -reader.numbers[leaves, 0]
        columns |= _number_figures(reader, leaves)
        note += f" ± is the {name}." if (name := spread_name(reader)) else ""
        if formulas := reader.formulas(words):
            columns |= {"formula": list(map(formulas.line, leaves)), "limits": list(map(formulas.limits, leaves))}
            note, scores = f"{note} {NOTE}", formulas.score_lines()
    else:
        shares, roots = reader.shares(leaves), reader.model.by_output(tree_frequencies(tree)[None])
        parts = [labels[k] for labels, k in zip(reader.model.classes, shares.choices.T, strict=True)]
        confidence = shares.confidences.sum(axis=1) / len(parts)
        frequency = sum(root[0, k] for root, k in zip(roots, shares.choices.T, strict=True)) / len(parts)
        columns |= {"confidence": confidence, "lift": confidence / np.where(frequency > 0, frequency, np.nan)}
        counts |= {"correct": reader.correct(shares).round(9)} if counts else {}
        rates = None if focus is None else node_rates(reader, shares, focus)
        rank = -rates.rate.round(12) if rates else shares.choices[:, 0]
    columns["prediction"] = parts[0] if len(parts) == 1 else list(zip(*(p.tolist() for p in parts), strict=True))
    routing = set(tree.feature[~tree.is_leaf & (tree.missing >= 0)].tolist())
    hides_gaps = not all(map(words.says_missing, routing))
    order = np.lexsort((-tree.weight[leaves], rank))
    return _Rules(columns | counts | {"leaf": leaves}, note, rates, hides_gaps, order, scores)


def _number_figures(reader: TreeReader, leaves: list[int]) -> dict[str, Floats]:
    numbers, unknown = reader.numbers, np.full(len(leaves), np.nan)
    has_lift = numbers.shape[1] == 1 and numbers.min() >= 0 and numbers[0, 0] > 0
    lift = numbers[leaves, 0] / numbers[0, 0] if has_lift else unknown
    figures = {"confidence": unknown, "lift": lift, "spread": reader.tree.impurity[leaves]}
    return figures | ({"deviation": spreads(reader, leaves)} if spread_name(reader) else {})
