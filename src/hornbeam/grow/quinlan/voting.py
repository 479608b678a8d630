"""Choosing voting rules by the errors that they make together.

A row has a *tally* for each class that a rule could vote for there, and one for the default. So the votes take no
more room than the rules' covers, however many classes there are.
"""

from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Bools, Bytes, Floats, Ints, Longs
from hornbeam.grow.quinlan.coverage import list_rows
from hornbeam.grow.quinlan.selection import Matches, errors_saved
from hornbeam.jit import helper, kernel, read_flag
from hornbeam.model.lookup import place_of

_MAX_SWEEPS = 12
_TIE = 1e-9  # votes, or gains, that differ by less are equal
_FEW_CLASSES = 8  # up to so many, every row has a tally for each, which is quicker to find


class Poll(NamedTuple):
    """Voting rules, and the votes of those that are in."""

    vote: Floats  # per rule
    price: Floats  # the training errors that each must save
    is_in: Bools  # per rule, whether it votes
    start: Longs  # (rows + 1): each row's segment of tallies
    label: Ints  # per tally, ascending within a row
    votes: Floats  # per tally
    winner: Ints  # per row: a class
    default: int  # the class of a row without votes
    width: int  # the number of classes if every row has a tally for each, else zero


def new_poll(matches: Matches, vote: Floats, price: Floats, n_classes: int, default: int) -> Poll:
    """Return a poll in which no rule is in yet."""
    n_rows, width = len(matches.label), n_classes * (n_classes <= _FEW_CLASSES)
    if width:
        start, label = np.arange(n_rows + 1) * width, np.tile(np.arange(width, dtype=np.int32), n_rows)
    else:
        start, label = _tallies(matches, default)
    is_in, winner = np.zeros(len(vote), np.bool_), np.full(n_rows, default, np.int32)
    return Poll(vote, price, is_in, start, label, np.zeros(len(label)), winner, default, width)


def _tallies(matches: Matches, default: int) -> tuple[Longs, Ints]:
    """Return `start` and `label` of a poll. The first pass only counts."""
    labels, n_rows = np.append(matches.rule_label, default), len(matches.label)
    order, start = labels.argsort(kind="stable"), np.zeros(n_rows + 1, np.int64)
    _list_classes(matches, order, labels, start[1:], np.full(n_rows, -1), np.empty(0, np.int32))
    start = start.cumsum()
    label = np.empty(start[-1], np.int32)
    _list_classes(matches, order, labels, start[:-1].copy(), np.full(n_rows, -1), label)
    return start, label


@kernel
def _list_classes(
    matches: Matches, order: Longs, labels: Longs, cursor: Longs, latest: Longs, label: Ints
) -> None:
    """Advance each row's cursor once for each class of its rules. After the last rule comes one for all rows."""
    for k in range(len(order)):
        is_default = order[k] == len(matches.rule_label)
        rows = matches.listed if is_default else list_rows(matches.covers, order[k], matches.listed)
        for j in range(len(rows)):
            row = j if is_default else rows[j]
            if latest[row] != labels[order[k]]:
                latest[row] = labels[order[k]]
                if len(label):
                    label[cursor[row]] = latest[row]
                cursor[row] += 1


@kernel
def settle_votes(matches: Matches, poll: Poll, stop: Bytes) -> None:
    """Let rules in and out, the last first, while that lowers the errors of the vote plus the rules' prices.

    The first sweep lets all of them in.
    """
    for sweep in range(_MAX_SWEEPS):
        changed = False
        for rule in range(len(poll.vote) - 1, -1, -1):
            rows, label = list_rows(matches.covers, rule, matches.listed), matches.rule_label[rule]
            sign = -1.0 if poll.is_in[rule] else 1.0
            vote = sign * poll.vote[rule]
            if sweep == 0 or _gain(matches, poll, rows, label, vote) - sign * poll.price[rule] > _TIE:
                for j in range(len(rows)):
                    poll.winner[rows[j]] = _winner(poll, rows[j], label, vote)
                    poll.votes[_tally(poll, rows[j], label)] += vote
                poll.is_in[rule], changed = sign > 0, True
        if not changed or read_flag(stop):
            return


@helper
def _tally(poll: Poll, row: int, label: int) -> int:
    if poll.width:
        return row * poll.width + label
    return place_of(poll.label, poll.start[row], poll.start[row + 1] - poll.start[row], label)


@helper
def _gain(matches: Matches, poll: Poll, rows: Ints, label: int, vote: float) -> float:
    """Return the errors that one more vote for `label` would save among `rows`."""
    gain = 0.0
    for j in range(len(rows)):
        gain += errors_saved(matches, rows[j], poll.winner[rows[j]], _winner(poll, rows[j], label, vote))
    return gain


@helper
def _winner(poll: Poll, row: int, label: int, vote: float) -> int:
    """Return a row's class if `label` got one more vote, which may be negative."""
    winner = int(poll.winner[row])
    if (vote > 0) == (winner == label):
        return winner
    if vote > 0:
        wins = poll.votes[_tally(poll, row, label)] + vote > poll.votes[_tally(poll, row, winner)] + _TIE
        return label if wins else winner
    winner, most = poll.default, 0.0
    for tally in range(poll.start[row], poll.start[row + 1]):
        total = poll.votes[tally] + vote * (poll.label[tally] == label)
        if total > most + _TIE:
            winner, most = poll.label[tally], total
    return int(winner)


def decide(matches: Matches, shares: Floats) -> tuple[Longs, Floats]:
    """Return each row's likeliest class and its probability, as the `RuleSet` with these `shares` gives them.

    Rules come by class, and each gives the same to all classes but its own.
    """
    n_rows, default = len(matches.label), int(shares[-1].argmax())
    rules = np.arange(len(matches.rule_label))
    own, other = shares[rules, matches.rule_label], shares[rules, matches.rule_label - 1]
    winner, latest, sums = np.full(n_rows, default), np.full(n_rows, default), np.zeros((4, n_rows))
    _add_votes(matches, own - other, other, winner, latest, sums)
    _, most, common, count = sums
    return winner, np.where(count > 0, (most + common) / count.clip(1), shares[-1, default])


@kernel
def _add_votes(matches: Matches, vote: Floats, other: Floats, winner: Longs, latest: Longs, sums: Floats) -> None:
    """Sum, per row: the votes for its latest class, those for its winner, what all classes get, and its rules."""
    current, most, common, count = sums[0], sums[1], sums[2], sums[3]
    for rule in range(len(vote)):
        rows, label = list_rows(matches.covers, rule, matches.listed), matches.rule_label[rule]
        for j in range(len(rows)):
            row = rows[j]
            current[row] = current[row] * (latest[row] == label) + vote[rule]
            latest[row] = label
            if current[row] > most[row]:
                winner[row], most[row] = label, current[row]
            common[row] += other[rule]
            count[row] += 1
