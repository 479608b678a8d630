"""Dropping the tests of a rule that do not earn their place.

What matters is the rows that fail none of a rule's tests, or just one. Each test's outcome for all rows is a
line of bits. Neighbouring leaves share most tests, so only a few recent lines are kept. Dropping a test only
ever brings rows nearer to the rule, so each row is weighed once, when it first comes within one test.

Time grows with rules times rows, so `drafting` limits the rows. Skipping blocks by their boxes, as `coverage`
does, would save little: a simplified rule is broad, and on noisy data about a tenth of all rows come within one
test of it.
"""

from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Bytes, Floats, Longs
from hornbeam.grow.quinlan.coverage import (
    BLOCK,
    Drafts,
    RowIndex,
    RuleTests,
    first_bits,
    of_class,
    passing,
    tests_of,
    weigh,
)
from hornbeam.grow.quinlan.pessimism import Pessimism, expected_errors
from hornbeam.jit import helper, kernel, read_flag

_AT_ONCE = 4  # tests to a pass over the rows


class _TestOutcomes(NamedTuple):
    """Recent tests' outcomes. Line 0 belongs to no test, and every row passes it."""

    passed: Longs  # (lines, blocks)
    test: Longs  # per line
    last_rule: Longs  # per line: the last that needed it
    of_test: Longs  # the line where each test was last put
    of_rule: Longs  # the current rule's lines, then zeros


class _NearRows(NamedTuple):
    """Per block, the rows that fail no test of the current rule, at most one, and those already weighed."""

    clean: Longs  # a bit for each row that fails none
    near: Longs  # and for each that fails at most one
    weighed: Longs
    weights: Floats  # right and wrong rows: those that fail only test k, and last, those that fail none


class _SimplifyWorkspace(NamedTuple):
    lines: _TestOutcomes
    nearby: _NearRows
    rates: Floats  # per rule, the result


def simplify(index: RowIndex, tests: RuleTests, drafts: Drafts, pessimism: Pessimism, stop: Bytes) -> Floats:
    """Shorten the drafts in place, and return their pessimistic error rates."""
    n_blocks, longest = len(index.label) // BLOCK, int(drafts.length.max(initial=0))
    owners, last_rules = np.full((2, 2 * longest + 1), -1)
    places = np.zeros(len(tests.feature), np.int64), np.zeros(longest + _AT_ONCE, np.int64)
    lines = _TestOutcomes(np.full((len(owners), n_blocks), -1), owners, last_rules, *places)
    clean, near, weighed = np.empty((3, n_blocks), np.int64)
    nearby, rates = _NearRows(clean, near, weighed, np.empty((longest + 1, 2))), np.empty(len(drafts.label))
    _simplify(index, tests, drafts, pessimism, _SimplifyWorkspace(lines, nearby, rates), stop)
    return rates


@kernel
def _simplify(
    index: RowIndex, tests: RuleTests, drafts: Drafts, pessimism: Pessimism, work: _SimplifyWorkspace, stop: Bytes
) -> None:
    """Drop the test without which the pessimistic error rate is lowest, as long as it does not rise."""
    lines, nearby, rates, weights = work.lines, work.nearby, work.rates, work.nearby.weights
    for rule in range(len(rates)):
        own, n = tests_of(drafts, rule), drafts.length[rule]
        _fetch_lines(index, tests, lines, own, rule)
        for k in range(n + 1):
            weights[k, 0] = weights[k, 1] = 0.0
        for block in range(len(nearby.weighed)):
            nearby.weighed[block] = ~first_bits(index.n_rows - block * BLOCK)
        while True:
            if read_flag(stop):
                return
            _find_near_rows(lines, nearby, n)
            _weigh_new_rows(index, lines, nearby, n, drafts.label[rule])
            worst, rates[rule] = _most_dispensable(pessimism, weights, n)
            if worst < 0:
                break
            weights[n, 0] += weights[worst, 0]
            weights[n, 1] += weights[worst, 1]
            for k in range(worst, n):
                weights[k, 0], weights[k, 1] = weights[k + 1, 0], weights[k + 1, 1]
                own[k], lines.of_rule[k] = own[min(k + 1, n - 1)], lines.of_rule[k + 1]
            n -= 1
        drafts.length[rule] = n


@helper
def _fetch_lines(index: RowIndex, tests: RuleTests, lines: _TestOutcomes, own: Longs, rule: int) -> None:
    """Find or fill a line for each of a rule's tests. A new one replaces the one unused for longest."""
    for k in range(len(lines.of_rule)):
        lines.of_rule[k] = 0
        if k < len(own) and lines.test[lines.of_test[own[k]]] == own[k]:
            lines.of_rule[k] = lines.of_test[own[k]]
            lines.last_rule[lines.of_rule[k]] = rule
    for k in range(len(own)):
        if lines.of_rule[k] == 0:
            line = 1
            for other in range(2, len(lines.test)):
                line = other if lines.last_rule[other] < lines.last_rule[line] else line
            lines.of_rule[k], lines.of_test[own[k]] = line, line
            lines.test[line], lines.last_rule[line] = own[k], rule
            for block in range(lines.passed.shape[1]):
                lines.passed[line, block] = passing(index, tests, own[k], block, -1)


@helper
def _find_near_rows(lines: _TestOutcomes, nearby: _NearRows, n: int) -> None:
    clean, near, passed, line = nearby.clean, nearby.near, lines.passed, lines.of_rule
    for block in range(len(near)):
        clean[block] = near[block] = -1
    for k in range(0, n, _AT_ONCE):
        first, second = passed[line[k]], passed[line[k + 1]]
        third, fourth = passed[line[k + 2]], passed[line[k + 3]]
        for block in range(len(near)):
            a, b, c, d = first[block], second[block], third[block], fourth[block]
            all_four, three = a & b & c & d, (a & b & (c | d)) | (c & d & (a | b))  # three or more
            near[block] = (near[block] & all_four) | (clean[block] & three)
            clean[block] &= all_four


@helper
def _weigh_new_rows(index: RowIndex, lines: _TestOutcomes, nearby: _NearRows, n: int, label: int) -> None:
    for block in range(len(nearby.near)):
        new = nearby.near[block] & ~nearby.weighed[block]
        if new == 0:
            continue
        nearby.weighed[block] |= new
        right, k = of_class(index, block, label), 0
        while new != 0:
            rows = new & ~lines.passed[lines.of_rule[k], block] if k < n else new
            if rows != 0:
                nearby.weights[k, 0] += weigh(index, block, rows & right)
                nearby.weights[k, 1] += weigh(index, block, rows & ~right)
            new, k = new ^ rows, k + 1


@helper
def _most_dispensable(pessimism: Pessimism, weights: Floats, n: int) -> tuple[int, float]:
    """Return the test to drop, or -1, and the rule's error rate after that. The last test always stays."""
    right, wrong = weights[n, 0], weights[n, 1]
    worst, lowest = -1, _rate(pessimism, right, wrong)
    present = lowest
    for k in range(n if n > 1 else 0):
        idle = weights[k, 0] + weights[k, 1] == 0
        rate = present if idle else _rate(pessimism, right + weights[k, 0], wrong + weights[k, 1])
        if rate < lowest + (1e-9 if worst < 0 else -1e-9):
            worst, lowest = k, rate
    return worst, lowest


@helper
def _rate(pessimism: Pessimism, right: float, wrong: float) -> float:
    return expected_errors(pessimism, right + wrong, wrong) / (right + wrong) if right + wrong > 0 else 1.0
