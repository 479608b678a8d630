"""How common the focus is in a tree's nodes, or under a rule set's rules."""

import math
from typing import Any, NamedTuple

import numpy as np

from hornbeam.arrays import Floats
from hornbeam.inspect.reading.evidence import rows_text
from hornbeam.inspect.reading.node_values import NodeShares
from hornbeam.inspect.reading.tree_reader import TreeReader
from hornbeam.inspect.reading.weighting import (
    counts_rows,
    rule_counts,
    rule_frequencies,
    rule_weights,
    tree_frequencies,
)
from hornbeam.inspect.wording.numerals import fine_percent, rounded
from hornbeam.model.rules import RuleSet


class Rates(NamedTuple):
    """One class among the training rows of some nodes or rules. NaN is unknown.

    A rate is what training saw. Class weights and smoothing, which shape a model's probabilities, stay out of it.
    """

    cases: Floats  # the rows of the class
    rate: Floats  # their share of all the rows there
    overall: float  # and of the whole table
    is_weighted: bool  # whether those two are shares of the weight

    @property
    def lift(self) -> Floats:
        return self.rate / (self.overall or math.nan)


def node_rates(reader: TreeReader, shares: NodeShares, focus: int) -> Rates:
    classes = np.full(len(shares.nodes), focus)
    cases, rows = reader.rows_in(shares, classes), reader.rows[shares.nodes]
    if np.isnan(cases).any() or not counts_rows(reader.estimator, reader.tree):
        rate = np.where(rows > 0, shares.shares_of(classes), np.nan)
        return Rates(cases, rate, tree_frequencies(reader.tree).item(focus), True)
    overall = reader.rows_in(reader.shares([0]), classes[:1]).item() / reader.rows.item(0)
    return Rates(cases, _share(cases, rows), overall, False)


def rate_evidence(reader: TreeReader, nodes: list[int], focus: int) -> dict[int, str]:
    """Return text such as "fraud rate 24%, lift 4.1, 6 of 25 rows" for each of some nodes."""
    rates, found = node_rates(reader, reader.shares(nodes), focus), {}
    for node, cases, rate, lift in zip(nodes, rates.cases, rates.rate, rates.lift, strict=True):
        text = rate_text(reader.labels[0][focus], rate, lift, rates.is_weighted)
        found[node] = f"{text}{', ' * bool(text)}{rows_text(reader.rows[node], cases)}"
    return found


def rule_rates(estimator: Any, model: RuleSet, focus: int, weighted: bool) -> Rates:
    """Return the rates under each rule, whatever other rules say, and last, under none."""
    classes, prior = np.full(len(model.rules) + 1, focus), estimator._fit.prior
    rows, cases = rule_counts(model, weighted, classes)
    if weighted and (model.class_counts is None or prior is None or not counts_rows(estimator)):
        support, inside = rule_weights(model, classes)
        return Rates(cases, _share(inside, support), rule_frequencies(model).item(focus), True)
    return Rates(
        cases, _share(cases, rows), (rule_frequencies(model) if prior is None else prior).item(focus), False
    )


def _share(part: Floats, whole: Floats) -> Floats:
    return (part / np.where(whole > 0, whole, np.nan)).clip(0, 1)


def lift_text(lift: float) -> str:
    return f"lift {lift:.1f}" if 0.95 <= lift < 100 else f"lift {rounded(lift, 3 if lift > 1 else 2)}"


def rate_text(label: str, rate: float, lift: float, is_weighted: bool) -> str:
    """Return text such as "fraud rate 24%, lift 4.1", or "" if the rate is unknown."""
    if math.isnan(rate):
        return ""
    text = f"{'weighted ' * is_weighted}{label} rate {fine_percent(rate)}"
    return text if math.isnan(lift) else f"{text}, {lift_text(lift)}"
