"""C4.5's choice of each class's rules: those that describe it in the fewest bits, exceptions included."""

import math
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Bools, Bytes, Floats, Ints, Longs
from hornbeam.grow.quinlan.coverage import BLOCK, Covers, RowIndex, of_class, weigh
from hornbeam.grow.quinlan.drafting import log_choose
from hornbeam.jit import helper, kernel, read_flag
from hornbeam.jit.lanes import lowest_bit

_THEORY = 0.25  # rules can be stated in many equivalent ways, so their bits are discounted
_MAX_SWEEPS = 12


class _Run(NamedTuple):
    """The rules from `first` up to `end`, which are those of one class."""

    label: int  # that class
    first: int
    end: int
    in_class: float  # the weight of the class
    total: float  # and of all rows


class _Subset(NamedTuple):
    """The subset of one class's rules that is being tried."""

    is_in: Bools  # per rule
    times: Ints  # how many of them cover each row
    once: Longs  # per block: the rows that exactly one covers
    some: Longs  # and those that any covers


class _Message(NamedTuple):
    """A subset of rules, by what it takes to send it and its exceptions."""

    n_rules: int  # in the subset
    bits: float  # that it takes to state them
    right: float  # the weight of the rows that it covers, in its class
    wrong: float  # and in other classes


def shortest_subsets(index: RowIndex, covers: Covers, labels: Longs, bits: Floats, stop: Bytes) -> Bools:
    """Mark, for each class, the rules that describe it most briefly. Rules come by class, the best first."""
    n_blocks, chosen = len(index.label) // BLOCK, np.zeros(len(labels), np.bool_)
    once, some = np.zeros((2, n_blocks), np.int64)
    subset = _Subset(chosen.copy(), np.zeros(len(index.label), np.int32), once, some)
    totals = np.bincount(index.label[: index.n_rows], index.weight[: index.n_rows])
    for label, first, count in zip(*np.unique(labels, return_index=True, return_counts=True), strict=True):
        rules = _Run(int(label), int(first), int(first + count), float(totals[label]), float(totals.sum()))
        _search_class(index, covers, bits, rules, subset, chosen, stop)
    return chosen


@kernel
def _search_class(
    index: RowIndex, covers: Covers, bits: Floats, rules: _Run, subset: _Subset, chosen: Bools, stop: Bytes
) -> None:
    """Let rules in and out while that shortens the message: once starting from none, and once from all."""
    first, end, shortest = rules.first, rules.end, math.inf
    for from_all in range(2):
        message, length = _Message(0, 0.0, 0.0, 0.0), log_choose(rules.total, rules.in_class)
        for sweep in range(1 - from_all, _MAX_SWEEPS):
            changed = False
            for k in range(end - first):
                rule = end - 1 - k if from_all else first + k
                other = _toggled(index, covers, subset, rule, rules.label, bits[rule], message)
                other_length = _length(other, rules.in_class, rules.total)
                if sweep == 0 or other_length < length - 1e-6:
                    _toggle(covers, subset, rule)
                    message, length, changed = other, other_length, True
            if not changed or read_flag(stop):
                break
        for rule in range(first, end):
            if length < shortest - 1e-6:
                chosen[rule] = subset.is_in[rule]
            if subset.is_in[rule]:
                _toggle(covers, subset, rule)
        shortest = min(shortest, length)


@helper
def _length(message: _Message, in_class: float, total: float) -> float:
    covered = message.right + message.wrong
    theory = message.bits - math.lgamma(message.n_rules + 1.0) / math.log(2.0)
    exceptions = log_choose(covered, message.wrong) + log_choose(total - covered, in_class - message.right)
    return _THEORY * theory + exceptions


@helper
def _toggled(
    index: RowIndex, covers: Covers, subset: _Subset, rule: int, label: int, bits: float, old: _Message
) -> _Message:
    """Return the message with a rule taken out, or let in."""
    right = wrong = 0.0
    for j in range(covers.start[rule], covers.end[rule]):
        block = covers.block[j]
        rows = covers.rows[j] & (subset.once[block] if subset.is_in[rule] else ~subset.some[block])
        if rows != 0:
            own = of_class(index, block, label)
            right, wrong = right + weigh(index, block, rows & own), wrong + weigh(index, block, rows & ~own)
    sign = -1 if subset.is_in[rule] else 1
    return _Message(old.n_rules + sign, old.bits + sign * bits, old.right + sign * right, old.wrong + sign * wrong)


@helper
def _toggle(covers: Covers, subset: _Subset, rule: int) -> None:
    step, subset.is_in[rule] = -1 if subset.is_in[rule] else 1, not subset.is_in[rule]
    for j in range(covers.start[rule], covers.end[rule]):
        block, rows = covers.block[j], covers.rows[j]
        once, some = subset.once[block] & ~rows, subset.some[block] & ~rows
        while rows != 0:
            i = lowest_bit(rows)
            rows ^= 1 << i
            times = subset.times[block * BLOCK + i] = subset.times[block * BLOCK + i] + step
            once, some = once | int(times == 1) << i, some | int(times > 0) << i
        subset.once[block], subset.some[block] = once, some
