"""Spans: runs of cuts of one ordering that are still to be ruled out, and the bounds that do so.

Adding rows to a side never makes its best tree cheaper, and taking rows away saves at most their `max_loss`. So
the floors at two cuts give a floor for every cut between them.
"""

from typing import NamedTuple

from hornbeam.arrays import Floats, Ints
from hornbeam.jit import helper


class Point(NamedTuple):
    """A cut, and a floor for the best tree on each side of it."""

    cut: int  # the number of rows that go left
    left: float  # the floor for those
    right: float  # and for the others


class Span(NamedTuple):
    """The cuts strictly between two points."""

    ordering: int  # that is cut
    low: Point
    high: Point
    halvings: int  # how many more times it may be divided


# Spans are kept as rows of a table. After the eight numbers of a `Span` come a cut inside it to try, or zero; the
# floors on both sides of that cut, which make the row a *trial*; and the least impurity of its ordering's cuts.
CUT, LEFT, RIGHT, IMPURITY, COLUMNS = range(8, 13)


@helper
def read_span(row: Floats) -> Span:
    return Span(int(row[0]), Point(int(row[1]), row[2], row[3]), Point(int(row[4]), row[5], row[6]), int(row[7]))


@helper
def write_span(row: Floats, span: Span, cut: int) -> None:
    row[0], row[7], row[CUT] = span.ordering, span.halvings, cut
    row[1], row[2], row[3] = span.low
    row[4], row[5], row[6] = span.high


@helper
def read_point(trial: Floats) -> Point:
    return Point(int(trial[CUT]), trial[LEFT], trial[RIGHT])


@helper
def is_empty(span: Span) -> bool:
    return span.high.cut - span.low.cut < 2


@helper
def narrowed(span: Span, order: Ints, max_loss: Floats, limit: float) -> Span:
    """Drop the cuts at both ends that part equal values, or cannot cost less than `limit`."""
    low, low_left, low_right = span.low
    high, high_left, high_right = span.high
    if low_left + high_right >= limit:
        high = low
    while high - low > 1:
        right = low_right - max_loss[order[low] >> 1]
        if low_left + right < limit and order[low + 1] & 1:
            break
        low, low_right = low + 1, right
    while high - low > 1:
        left = high_left - max_loss[order[high - 1] >> 1]
        if left + high_right < limit and order[high - 1] & 1:
            break
        high, high_left = high - 1, left
    return Span(span.ordering, Point(low, low_left, low_right), Point(high, high_left, high_right), span.halvings)


@helper
def choose_cuts(span: Span, order: Ints, hint: int, trials: Floats) -> int:
    """Fill `trials` with evenly spread cuts of a narrowed span, or with the hint. Return how many there are."""
    low, high = span.low.cut, span.high.cut
    if low < hint < high:
        write_span(trials[0], span, hint)
        return 1
    count, cut, step = 0, low, (high - low) / (len(trials) + 1)
    while count < len(trials) and cut + 1 < high:
        cut = max(cut + 1, low + int(step * (count + 1)))
        while not order[cut] & 1:
            cut += 1
        write_span(trials[count], span, cut)
        count += 1
    return count


@helper
def share_span(one: Floats, other: Floats) -> bool:
    """Return whether two trials are cuts of the same span."""
    return bool(one[0] == other[0] and one[1] == other[1])


@helper
def max_loss_between(order: Ints, max_loss: Floats, start: int, stop: int) -> float:
    total = 0.0
    for i in range(start, stop):
        total += max_loss[order[i] >> 1]
    return total
