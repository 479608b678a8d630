"""The best cut of one column, from the running sums of its bins."""

import math
from typing import Any, NamedTuple

from hornbeam.arrays import Floats, Longs
from hornbeam.grow.binned.words import WordLayout, count_in, gradient_in, hessian_in
from hornbeam.jit import helper
from hornbeam.jit.chance import below
from hornbeam.jit.float_lanes import as_floats
from hornbeam.jit.lanes import (
    FLOATS,
    bit_length,
    bits,
    count_from,
    larger,
    largest,
    load,
    lowest_bit,
    smaller,
    spread,
    store,
    where,
)

NO_CUT = -math.inf  # as a score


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
    last_bin: int  # that goes left; -1 if there is no cut
    way: int  # the branch for missing values, or -1 if the node has none
    left: int  # the sum of the words on the left


@helper
def best_cut(
    scoring: Scoring, sums: Longs, n_bins: int, direction: int, to_beat: float, seed: int, gains: Floats
) -> ColumnCut:
    """Return the column's best cut if it scores above `to_beat`; with a `seed` that is not negative, a random one.

    `direction` is 1 if the prediction may only rise with the column, and -1 if it may only fall.
    """
    missing, best = scoring.total - sums[n_bins - 1], ColumnCut(to_beat, -1, 0, 0)
    for goes_left in range(2 if missing else 1):
        extra = missing * goes_left
        first, last = _allowed_bins(scoring, sums, extra)
        last = smaller(last, n_bins - 1)  # the sums are padded
        if first > last:
            continue
        if seed >= 0:
            first = last = first + below(seed, 0, last - first + 1)
        if scoring.is_bounded:
            score = _scan(scoring, sums, extra, first, last, direction, True, gains)
        else:
            score = _scan(scoring, sums, extra, first, last, 0, False, gains)
        if score > best.score:
            at = first & -FLOATS
            while not bits(load(gains, at) == score):
                at += FLOATS
            at += lowest_bit(bits(load(gains, at) == score))
            best = ColumnCut(
                score, _middle_of_gap(sums[:n_bins], at), 1 - goes_left if missing else -1, sums[at] + extra
            )
    return best


@helper
def _allowed_bins(scoring: Scoring, sums: Longs, extra: int) -> tuple[int, int]:
    """Return the first and last bin after which a cut leaves enough on both sides, with `extra` on its left."""
    first, last = 0, len(sums) - FLOATS
    lefts = _holding_enough(scoring, load(sums, first) + extra)
    while not lefts and first < len(sums) - FLOATS:
        first += FLOATS
        lefts = _holding_enough(scoring, load(sums, first) + extra)
    rights = _holding_enough(scoring, scoring.total - extra - load(sums, last))
    while not rights and last > first:
        last -= FLOATS
        rights = _holding_enough(scoring, scoring.total - extra - load(sums, last))
    return first + lowest_bit(lefts | 1 << FLOATS), last + bit_length(rights) - 1 if rights else -1


@helper
def _holding_enough(scoring: Scoring, words: Any) -> int:
    """Return a bit for each of some sums of words, set if those rows may be a leaf."""
    hessians = as_floats(hessian_in(scoring.layout, words))
    has_rows = (count_in(scoring.layout, words) > scoring.min_rows - 1) | (hessians > scoring.sure_hessian)
    return bits(has_rows & (hessians > scoring.min_hessian))


@helper
def _scan(
    scoring: Scoring,
    sums: Longs,
    extra: int,
    first: int,
    last: int,
    direction: int,
    is_bounded: bool,
    gains: Floats,
) -> float:
    """Write the scores of the cuts after the bins from `first` to `last`, and return the best."""
    layout, top, bins = scoring.layout, spread(gains, NO_CUT), count_from(first & -FLOATS)
    gradient = float(gradient_in(layout, scoring.total))
    hessian = hessian_in(layout, scoring.total) + 2 * scoring.l2
    for b in range(first & -FLOATS, last + 1, FLOATS):
        left = load(sums, b) + extra
        g_left, h_left = as_floats(gradient_in(layout, left)), as_floats(hessian_in(layout, left)) + scoring.l2
        g_right, h_right, is_allowed = gradient - g_left, hessian - h_left, (bins > first - 1) & (bins <= last)
        if is_bounded:
            one, other = bounded(scoring, g_left / h_left), bounded(scoring, g_right / h_right)
            score = one * (2.0 * g_left - one * h_left) + other * (2.0 * g_right - other * h_right)
            is_allowed = is_allowed & ((other - one) * float(direction) <= 0.0)  # a step is against the gradient
        else:
            score = (g_left * g_left * h_right + g_right * g_right * h_left) / (h_left * h_right)
        score, bins = where(is_allowed, score, NO_CUT), bins + FLOATS
        store(gains, b, score)
        top = larger(top, score)
    return float(largest(top))


@helper
def _middle_of_gap(sums: Longs, at: int) -> int:
    """Share the bins that a node has no row in between the sides, unless only missing values go right."""
    end = at
    while end + 1 < len(sums) and sums[end + 1] == sums[at]:
        end += 1
    return end if end == len(sums) - 1 else (at + end) // 2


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
