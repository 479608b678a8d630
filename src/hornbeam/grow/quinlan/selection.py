"""Weighing the rows under rules, and choosing the rules of an ordered list by the errors that they make."""

from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Bools, Floats, Ints, Longs
from hornbeam.grow.quinlan.coverage import Covers, list_rows
from hornbeam.jit import helper, kernel


class Matches(NamedTuple):
    """The rows that each rule covers, with each rule's class and each row's class and weight."""

    covers: Covers
    rule_label: Longs  # per rule
    label: Ints  # per row
    weight: Floats  # per row
    listed: Ints  # receives the rows of one rule


class Support(NamedTuple):
    """The weight that each rule covers, the part of it in its class, and each class's weight under no rule."""

    total: Floats  # per rule
    right: Floats  # per rule
    uncovered: Floats  # per class


def find_support(matches: Matches, n_classes: int) -> Support:
    support = Support(np.zeros(len(matches.rule_label)), np.zeros(len(matches.rule_label)), matches.weight.copy())
    _weigh_rules(matches, support)
    return support._replace(uncovered=np.bincount(matches.label, support.uncovered, n_classes))


@kernel
def _weigh_rules(matches: Matches, support: Support) -> None:
    """`uncovered` has each row's weight, and loses that of the covered rows."""
    for rule in range(len(support.total)):
        rows, total, right = list_rows(matches.covers, rule, matches.listed), 0.0, 0.0
        for j in range(len(rows)):
            total += matches.weight[rows[j]]
            right += matches.weight[rows[j]] * (matches.label[rows[j]] == matches.rule_label[rule])
            support.uncovered[rows[j]] = 0.0
        support.total[rule], support.right[rule] = total, right


def class_weights(matches: Matches, uncovered: Floats) -> Floats:
    """Return the weight of each class under each rule, with `uncovered` as a last line."""
    under = np.zeros((len(matches.rule_label) + 1, len(uncovered)))
    _weigh_classes(matches, under[:-1])
    under[-1] = uncovered
    return under


@kernel
def _weigh_classes(matches: Matches, under: Floats) -> None:
    for rule in range(len(under)):
        rows = list_rows(matches.covers, rule, matches.listed)
        for j in range(len(rows)):
            under[rule, matches.label[rows[j]]] += matches.weight[rows[j]]


def harmless(matches: Matches, default: int) -> Bools:
    """Mark the rules of an ordered list that decide some row, and without which it makes no fewer errors."""
    n_rows, kept = len(matches.label), np.empty(len(matches.rule_label), np.bool_)
    _mark_harmless(matches, np.empty(n_rows, np.int64), np.full(n_rows, default), kept)
    return kept


@kernel
def _mark_harmless(matches: Matches, owner: Longs, later: Longs, kept: Bools) -> None:
    """Per row, `owner` is the first rule that covers it, and `later` the class from those after the current."""
    for rule in range(len(kept) - 1, -1, -1):
        rows = list_rows(matches.covers, rule, matches.listed)
        for j in range(len(rows)):
            owner[rows[j]] = rule
    for rule in range(len(kept) - 1, -1, -1):
        rows, label = list_rows(matches.covers, rule, matches.listed), matches.rule_label[rule]
        saved, decides = 0.0, False
        for j in range(len(rows)):
            if owner[rows[j]] == rule:
                saved, decides = saved + errors_saved(matches, rows[j], later[rows[j]], label), True
        kept[rule] = decides and saved >= 0
        if kept[rule]:
            for j in range(len(rows)):
                later[rows[j]] = label


@helper
def errors_saved(matches: Matches, row: int, old: int, new: int) -> float:
    """Return what is gained by predicting the class `new` for a row in place of `old`."""
    return float(matches.weight[row] * (int(new == matches.label[row]) - int(old == matches.label[row])))
