"""Choosing rules by the errors that they make together, in an ordered list or in a vote."""

from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Bools, Bytes, Floats, Ints, Longs
from hornbeam.grow.quinlan.coverage import Covers, list_rows
from hornbeam.jit import borrow, helper, kernel, read_flag

_MAX_SWEEPS = 12
_TIE = 1e-9  # votes, or gains, that differ by less are equal


class Matches(NamedTuple):
    """The rows that each rule covers, with each rule's class and each row's class and weight."""

    covers: Covers
    rule_label: Longs
    label: Ints
    weight: Floats
    listed: Ints  # room for the rows of one rule


def class_weights(matches: Matches, n_classes: int) -> Floats:
    """Return the weight of each class under each rule, and last, under none."""
    under = np.zeros((len(matches.rule_label) + 1, n_classes))
    uncovered = matches.weight.copy()
    _weigh_classes(matches, under[:-1], uncovered)
    under[-1] = np.bincount(matches.label, uncovered, n_classes)
    return under


@kernel
def _weigh_classes(given: Matches, result: Floats, left_over: Floats) -> None:
    matches, under, uncovered = borrow((given, result, left_over))
    for rule in range(len(under)):
        rows = list_rows(matches.covers, rule, matches.listed)
        for j in range(len(rows)):
            under[rule, matches.label[rows[j]]] += matches.weight[rows[j]]
            uncovered[rows[j]] = 0.0


def harmless(matches: Matches, default: int) -> Bools:
    """Mark the rules of an ordered list that decide some row, and without which it makes no fewer errors."""
    n_rows, kept = len(matches.label), np.empty(len(matches.rule_label), np.bool_)
    _mark_harmless(matches, (np.empty(n_rows, np.int64), np.full(n_rows, default)), kept)
    return kept


@kernel
def _mark_harmless(given: Matches, room: tuple[Longs, Longs], result: Bools) -> None:
    """Per row, `owner` is the first rule that covers it, and `later` the class from those after the current."""
    matches, (owner, later), kept = borrow((given, room, result))
    for rule in range(len(kept) - 1, -1, -1):
        rows = list_rows(matches.covers, rule, matches.listed)
        for j in range(len(rows)):
            owner[rows[j]] = rule
    for rule in range(len(kept) - 1, -1, -1):
        rows, label = list_rows(matches.covers, rule, matches.listed), matches.rule_label[rule]
        saved, decides = 0.0, False
        for j in range(len(rows)):
            if owner[rows[j]] == rule:
                saved, decides = saved + _errors_saved(matches, rows[j], later[rows[j]], label), True
        kept[rule] = decides and saved >= 0
        if kept[rule]:
            for j in range(len(rows)):
                later[rows[j]] = label


@helper
def _errors_saved(matches: Matches, row: int, old: int, new: int) -> float:
    """Return what is gained by predicting the class `new` for a row in place of `old`."""
    return float(matches.weight[row] * (int(new == matches.label[row]) - int(old == matches.label[row])))


class Poll(NamedTuple):
    """Voting rules, and the votes of those that are in."""

    vote: Floats  # per rule
    price: Floats  # the training errors that each must save
    is_in: Bools
    votes: Floats  # (rows, classes)
    winner: Longs  # per row
    default: int


def new_poll(vote: Floats, price: Floats, shape: tuple[int, int], default: int) -> Poll:
    """Return a poll of (rows, classes) in which no rule is in yet."""
    return Poll(vote, price, np.zeros(len(vote), np.bool_), np.zeros(shape), np.full(shape[0], default), default)


@kernel
def settle_votes(given: Matches, room: Poll, flag: Bytes) -> None:
    """Let rules in and out, the last first, while that lowers the errors of the vote plus the rules' prices.

    The first sweep lets all of them in.
    """
    matches, poll, stop = borrow((given, room, flag))
    for sweep in range(_MAX_SWEEPS):
        changed = False
        for rule in range(len(poll.vote) - 1, -1, -1):
            rows, label = list_rows(matches.covers, rule, matches.listed), matches.rule_label[rule]
            sign = -1.0 if poll.is_in[rule] else 1.0
            vote = sign * poll.vote[rule]
            if sweep == 0 or _gain(matches, poll, rows, label, vote) - sign * poll.price[rule] > _TIE:
                for j in range(len(rows)):
                    poll.winner[rows[j]] = _winner(poll, rows[j], label, vote)
                    poll.votes[rows[j], label] += vote
                poll.is_in[rule], changed = sign > 0, True
        if not changed or read_flag(stop):
            return


@helper
def _gain(matches: Matches, poll: Poll, rows: Ints, label: int, vote: float) -> float:
    """Return the errors that one more vote for `label` would save among `rows`."""
    gain = 0.0
    for j in range(len(rows)):
        gain += _errors_saved(matches, rows[j], poll.winner[rows[j]], _winner(poll, rows[j], label, vote))
    return gain


@helper
def _winner(poll: Poll, row: int, label: int, vote: float) -> int:
    """Return a row's class if `label` got one more vote, which may be negative."""
    votes, winner = poll.votes[row], poll.winner[row]
    if vote > 0:
        return label if votes[label] + vote > votes[winner] + _TIE else int(winner)
    if winner != label:
        return int(winner)
    winner, most = poll.default, 0.0
    for c in range(len(votes)):
        total = votes[c] + vote * (c == label)
        if total > most + _TIE:
            winner, most = c, total
    return int(winner)
