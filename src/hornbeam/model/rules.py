"""Rule sets, and prediction from them. Rows meet each condition 64 at a time, as the bits of a word."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Array, Bools, Floats, Longs
from hornbeam.data.table import Table
from hornbeam.jit import helper, kernel
from hornbeam.jit.lanes import FLOATS, bits, load, lowest_bit
from hornbeam.model.conditions import Condition
from hornbeam.model.lookup import place_of
from hornbeam.model.model import Model, as_shares

_WORD = 64
_CHUNK_VALUES = 1 << 20  # rows times columns or rules, per call of the kernel


@dataclass(frozen=True)
class Rule:
    """If a row meets all `conditions`, at most one per column, then its class is ``classes[0][label]``.

    A missing value or unseen level meets no condition: their `missing` is always "no".
    `support` is the training weight that meets the conditions, whatever other rules say. If e of it is in other
    classes, `confidence` is (support - e + 1) / (support + 2), and `lift` is that over the class's frequency.
    """

    conditions: tuple[Condition, ...]
    label: int
    support: float
    confidence: float
    lift: float


@dataclass(frozen=True, eq=False)
class RuleSet(Model):
    """Rules that decide in order, or by vote.

    The rules that *count* for a row are the first that it meets if `ordered`, else all that it meets. The row's
    scores are the mean of their lines in `shares`. If it meets none, they are the last line, that of `default`.

    Without costs, the learner fills `shares` so that the most probable class is the first rule's, or the class
    whose rules have the largest total confidence.
    """

    rules: tuple[Rule, ...]
    default: Rule  # has no conditions; its figures are those of the training rows that meet no rule
    shares: Floats  # (rules + 1, classes); each line sums to one
    ordered: bool
    class_counts: Floats | None = None  # after a weighted fit, `count_classes` of the training rows

    description = "a set of rules"

    @cached_property
    def _packed(self) -> "_PackedRules":
        return _pack(self.rules, self.ordered)

    @cached_property
    def _lines(self) -> Floats:
        """`shares` as the kernel takes them. With many classes `raw_scores` is called for a few rows at a time."""
        return np.require(self.shares, np.float64, ["C", "W"])

    def raw_scores(self, table: Table, n_jobs: int | None = 1) -> Floats:
        shares = self._lines
        scores = np.zeros((table.n_rows, shares.shape[1]))
        for rows, columns in self._chunks(table):
            _score(self._packed, shares, columns, np.zeros(len(scores[rows])), scores[rows])
        return scores

    def count_classes(self, table: Table, labels: Array) -> Floats:
        """Return the rows of each class that meet each rule, whatever others say, and last, that meet none."""
        counts = np.zeros(self.shares.shape)
        for rows, columns in self._chunks(table):
            _count(self._packed, columns, labels[rows].astype(np.int64), counts)
        return counts

    def _chunks(self, table: Table) -> Iterator[tuple[slice, Floats]]:
        """Yield runs of rows, with their tested columns padded to whole words."""
        features = self._packed.features
        size = _WORD * max(1, _CHUNK_VALUES // _WORD // max(self.schema.n_features, len(self.rules)))
        for start in range(0, table.n_rows, size):
            rows = table.values[start : start + size]
            rows = rows.toarray() if table.is_sparse else rows
            if np.isinf(rows).any():
                raise table.infinity_error()
            columns = np.zeros((len(features), _WORD * math.ceil(len(rows) / _WORD)))
            columns[:, : len(rows)] = rows[:, features].T
            yield slice(start, start + size), columns

    def importances(self) -> Floats:
        """Each rule's support is shared evenly among the columns that it tests."""
        amounts = np.zeros(self.schema.n_features)
        for rule in self.rules:
            for condition in rule.conditions:
                amounts[condition.feature] += rule.support / len(rule.conditions)
        return as_shares(amounts)

    def tested_features(self) -> set[int]:
        return {condition.feature for rule in self.rules for condition in rule.conditions}


class _PackedRules(NamedTuple):
    """All rules' conditions, one after another."""

    features: Longs  # the columns that any rule tests
    start: Longs  # (rules + 1): where each rule's conditions start
    column: Longs  # a position in `features`
    low: Floats  # a value must be above it
    high: Floats  # and no higher than this
    on_levels: Bools  # whether the condition lists levels, and has no bounds
    level_start: Longs  # (conditions + 1)
    level: Floats  # ascending within a condition
    ordered: bool  # whether only the first rule that a row meets counts


def _pack(rules: Sequence[Rule], ordered: bool) -> _PackedRules:
    conditions = [condition for rule in rules for condition in rule.conditions]
    features, column = np.unique(np.array([c.feature for c in conditions], np.int64), return_inverse=True)
    levels = [sorted(c.levels or ()) for c in conditions]
    return _PackedRules(
        features,
        np.cumsum([0, *(len(rule.conditions) for rule in rules)]),
        column,
        np.array([c.low for c in conditions], np.float64),
        np.array([c.high for c in conditions], np.float64),
        np.array([c.levels is not None for c in conditions], np.bool_),
        np.cumsum([0, *map(len, levels)]),
        np.array([level for listed in levels for level in listed], np.float64),
        bool(ordered),
    )


@kernel
def _score(packed: _PackedRules, shares: Floats, columns: Floats, counted: Floats, out: Floats) -> None:
    n_rules = len(packed.start) - 1
    for first in range(0, len(out), _WORD):
        undecided = _first_bits(len(out) - first)
        for rule in range(n_rules):
            rows = _meeting_rule(packed, rule, columns, first, undecided)
            if packed.ordered:
                undecided &= ~rows
            while rows != 0:
                row = first + lowest_bit(rows)
                rows &= ~(1 << (row - first))
                counted[row] += 1
                for c in range(out.shape[1]):
                    out[row, c] += shares[rule, c]
    for row in range(len(out)):
        for c in range(out.shape[1]):
            out[row, c] = out[row, c] / counted[row] if counted[row] else shares[n_rules, c]


@kernel
def _count(packed: _PackedRules, columns: Floats, labels: Longs, counts: Floats) -> None:
    n_rules = len(packed.start) - 1
    for first in range(0, len(labels), _WORD):
        uncovered = every = _first_bits(len(labels) - first)
        for rule in range(n_rules + 1):
            rows = _meeting_rule(packed, rule, columns, first, every) if rule < n_rules else uncovered
            uncovered &= ~rows
            while rows != 0:
                i = lowest_bit(rows)
                rows &= ~(1 << i)
                counts[rule, labels[first + i]] += 1


@helper
def _first_bits(count: int) -> int:
    """Return a word whose lowest `count` bits are set, or all of them."""
    return ~(-2 << (min(count, _WORD) - 1))


@helper
def _meeting_rule(packed: _PackedRules, rule: int, columns: Floats, first: int, rows: int) -> int:
    """Return those of `rows`, a word of them from row `first`, that meet all of a rule's conditions."""
    k = packed.start[rule]
    while rows != 0 and k < packed.start[rule + 1]:
        rows = _meeting(packed, k, columns[packed.column[k]][first:], rows)
        k += 1
    return rows


@helper
def _meeting(packed: _PackedRules, k: int, values: Floats, rows: int) -> int:
    """Return those of `rows` whose values meet condition k."""
    met = 0
    if not packed.on_levels[k]:
        for i in range(0, _WORD, FLOATS):
            lanes = load(values, i)
            met |= (bits(lanes > packed.low[k]) & ~bits(lanes > packed.high[k])) << i
        return met & rows
    levels = packed.level[packed.level_start[k] : packed.level_start[k + 1]]
    while rows != 0 and len(levels):
        i = lowest_bit(rows)
        rows &= ~(1 << i)
        met |= int(levels[place_of(levels, 0, len(levels), values[i])] == values[i]) << i
    return met
