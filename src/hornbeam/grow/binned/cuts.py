"""The best cut of one column, from the running sums of its bins."""

import math
from typing import Any, NamedTuple

from hornbeam.arrays import Floats, Longs
from hornbeam.grow.binned.words import WordLayout, count_in, gradient_in, hessian_in
from hornbeam.jit import helper
from hornbeam.jit.chance import below
from hornbeam.jit.float_lanes import as_floats
from hornbeam.jit.lanes import FLOATS, bits, larger, largest, load, lowest_bit, smaller, spread, store, where

NO_CUT = -math.inf  # as a score
GAINS = 256  # the room for one way of sending missing values


class Scoring(NamedTuple):
    """What scores the cuts of one node. Amounts are in the units of the tree's words."""

    layout: WordLayout
    total: int  # the sum of the node's words
    l2: float
    min_rows: int  # on each side
    min_hessian: float  # likewise
    sure_hessian: float  # a side with this much has `min_rows`, whatever its count has wrapped round to
    low: float  # the least ratio of gradient to Hessian that a child may have, under monotonic constraints
    high: float  # and the greatest
    is_bounded: bool  # whether those two count


class ColumnCut(NamedTuple):
    score: float  # twice the drop in loss of both sides
    last_bin: int  # that goes left
    way: int  # the branch for missing values, or -1 if the node has none
    left: int  # the sum of the words on the left


@helper
def best_cut(
    scoring: Scoring, sums: Longs, n_bins: int, direction: int, to_beat: float, seed: int, gains: Floats
) -> ColumnCut:
    """Return the column's best cut if it scores above `to_beat`; with a `seed` that is not negative, a random one.

    `direction` is 1 if the prediction may only rise with the column, and -1 if it may only fall.
    """
    missing, top = scoring.total - sums[n_bins - 1], spread(gains, NO_CUT)
    n_ways = 2 if missing else 1
    for way in range(n_ways):
        own, extra = gains[way * GAINS :], missing * way
        if scoring.is_bounded:
            top = larger(top, _scan(scoring, sums, extra, direction, True, own))
        else:
            top = larger(top, _scan(scoring, sums, extra, 0, False, own))
    score, way, at = largest(top), 0, 0
    if not score > to_beat:
        return ColumnCut(NO_CUT, 0, 0, 0)
    if seed >= 0:
        way = below(seed, 0, n_ways)
        at = _random_cut(gains[way * GAINS :], n_bins, seed)
        score = gains[way * GAINS + at]
        if not score > to_beat:
            return ColumnCut(NO_CUT, 0, 0, 0)
    else:
        while not bits(load(gains, way * GAINS + at) == score):
            at += FLOATS
            way, at = way + (at == len(sums)), where(at == len(sums), 0, at)
        at += lowest_bit(bits(load(gains, way * GAINS + at) == score))
    left, end = sums[at] + missing * way, at
    while end + 1 < n_bins and sums[end + 1] == sums[at]:
        end += 1
    # Bins that the node has no row in are shared between the sides, unless only missing values go right.
    return ColumnCut(score, end if end == n_bins - 1 else (at + end) // 2, 1 - way if missing else -1, left)


@helper
def _random_cut(gains: Floats, n_bins: int, seed: int) -> int:
    first, last = 0, n_bins - 1
    while first < last and gains[first] == NO_CUT:
        first += 1
    while first < last and gains[last] == NO_CUT:
        last -= 1
    return first + below(seed, 1, last - first + 1)


@helper
def _scan(scoring: Scoring, sums: Longs, extra: int, direction: int, is_bounded: bool, gains: Floats) -> Any:
    """Write the score of the cut after each bin, with `extra` on its left. Return lanes that hold the best."""
    layout, top = scoring.layout, spread(gains, NO_CUT)
    gradient, hessian = float(gradient_in(layout, scoring.total)), float(hessian_in(layout, scoring.total))
    for b in range(0, len(sums), FLOATS):
        left = load(sums, b) + extra
        g_left, h_left = as_floats(gradient_in(layout, left)), as_floats(hessian_in(layout, left))
        g_right, h_right = gradient - g_left, hessian - h_left
        is_allowed = _holds_enough(scoring, left, h_left) & _holds_enough(scoring, scoring.total - left, h_right)
        h_left, h_right = h_left + scoring.l2, h_right + scoring.l2
        if is_bounded:
            one, other = bounded(scoring, g_left / h_left), bounded(scoring, g_right / h_right)
            score = one * (2.0 * g_left - one * h_left) + other * (2.0 * g_right - other * h_right)
            is_allowed = is_allowed & ((other - one) * float(direction) <= 0.0)  # a step is against the gradient
        else:
            score = (g_left * g_left * h_right + g_right * g_right * h_left) / (h_left * h_right)
        score = where(is_allowed, score, NO_CUT)
        store(gains, b, score)
        top = larger(top, score)
    return top


@helper
def _holds_enough(scoring: Scoring, word: Any, hessian: Any) -> Any:
    has_rows = count_in(scoring.layout, word) > scoring.min_rows - 1
    return (has_rows | (hessian > scoring.sure_hessian)) & (hessian > scoring.min_hessian)


@helper
def bounded(scoring: Scoring, ratio: Any) -> Any:
    return smaller(larger(ratio, scoring.low), scoring.high)


@helper
def ratio_of(scoring: Scoring, word: int) -> float:
    """Return a node's gradient over its Hessian, within the bounds."""
    ratio = gradient_in(scoring.layout, word) / (hessian_in(scoring.layout, word) + scoring.l2)
    return float(bounded(scoring, ratio))


@helper
def score_without_cut(scoring: Scoring) -> float:
    ratio, hessian = ratio_of(scoring, scoring.total), hessian_in(scoring.layout, scoring.total) + scoring.l2
    return float(ratio * (2.0 * gradient_in(scoring.layout, scoring.total) - ratio * hessian))
