"""The metrics of right-censored times. `truth` has two columns: the time, and one for an event or else zero."""

import math
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Floats, Longs
from hornbeam.jit import short_loop_kernel
from hornbeam.learn.held_out import relative_weights

_N_TIMES = 50
_HORIZON = 0.9  # the share of the rows' times to score up to. Later, a few rows would stand for very many.


class Hazard(NamedTuple):
    """The Nelson-Aalen steps of some rows as one group."""

    times: Floats  # ascending
    rises: Floats  # the share of those at risk who have the event then

    @classmethod
    def of(cls, truth: Floats, weights: Floats | None, of_censoring: bool = False) -> "Hazard":
        """A row that is censored at a time was at risk of an event then, but not the other way round."""
        times, place = np.unique(truth[:, 0], return_inverse=True)
        weights = relative_weights(weights, len(truth))
        failed, censored = (np.bincount(place, weights * own) for own in (truth[:, 1], 1 - truth[:, 1]))
        later = np.append((failed + censored)[:0:-1].cumsum()[::-1], 0.0)
        ended, at_risk = (censored, later + censored) if of_censoring else (failed, later + censored + failed)
        return cls(times[ended > 0], ended[ended > 0] / at_risk[ended > 0])

    def survival(self, times: Floats, just_before: bool = False) -> Floats:
        """Return the Kaplan-Meier curve at these times."""
        n_steps = self.times.searchsorted(times, "left" if just_before else "right")
        return np.append(1.0, np.cumprod(1 - self.rises))[n_steps]

    def cumulative(self, times: Floats) -> Floats:
        return np.append(0.0, self.rises.cumsum())[self.times.searchsorted(times, "right")]


class BrierScore(NamedTuple):
    """The integrated Brier score of some rows (Graf and others, 1999), from time zero to a horizon.

    A censored row's outcome is unknown from then on, so the rows that are still followed weigh more in its place.
    """

    truth: Floats
    times: Floats  # the middles of equal parts of the period
    event_weights: Floats  # per row; zero if it is censored
    followed_weights: Floats  # per time

    @classmethod
    def of(cls, truth: Floats, weights: Floats | None) -> "BrierScore":
        weights = relative_weights(weights, len(truth))
        horizon = np.quantile(truth[:, 0], _HORIZON, weights=weights, method="inverted_cdf")
        times, censoring = (np.arange(_N_TIMES) + 0.5) / _N_TIMES * horizon, Hazard.of(truth, weights, True)
        event_weights = _inverse(censoring.survival(truth[:, 0], just_before=True)) * truth[:, 1]
        return cls(truth, times, event_weights, _inverse(censoring.survival(times)))

    @property
    def horizon(self) -> float:
        return float(self.times[0] + self.times[-1])

    def losses(self, survival: Floats, rows: Longs | slice = slice(None)) -> Floats:
        """Return the loss of each of some rows, given a line of survival at `times` for each, or one for all."""
        ended = self.event_weights[rows, None] * survival**2
        squares = np.where(self.truth[rows, :1] <= self.times, ended, self.followed_weights * (1 - survival) ** 2)
        return np.asarray(squares.mean(axis=1))


def _inverse(shares: Floats) -> Floats:
    return np.divide(1, shares, out=np.zeros(len(shares)), where=shares > 0)


def concordance(truth: Floats, risks: Floats, weights: Floats | None = None) -> float:
    """Return Harrell's C: of the pairs in which one row is known to fail first, the share that risks get right.

    A tie in risk counts half. Without any such pair it is NaN.
    """
    order, (distinct, ranks) = np.lexsort((truth[:, 1], -truth[:, 0])), np.unique(risks, return_inverse=True)
    rows = np.column_stack([truth, relative_weights(weights, len(truth))])[order]
    right, pairs = _count_pairs(rows, ranks[order].astype(np.int64), np.zeros((2, len(distinct) + 1)))
    return right / pairs if pairs else math.nan


@short_loop_kernel
def _count_pairs(rows: Floats, ranks: Longs, sums: Floats) -> tuple[float, float]:
    """Rows are (time, event, weight): the latest first, and among equal times the censored ones first."""
    fenwick, by_rank = sums[0], sums[1]  # of the weights of the rows that outlast the current one
    right = pairs = total = 0.0
    n_added = 0
    for i in range(len(rows)):
        if rows[i, 1] == 0:
            continue
        while rows[n_added, 0] > rows[i, 0] or rows[n_added, 1] == 0:
            weight, place = rows[n_added, 2], ranks[n_added] + 1
            by_rank[place] += weight
            while place < len(fenwick):
                fenwick[place] += weight
                place += place & -place
            total, n_added = total + weight, n_added + 1
        lower, place = by_rank[ranks[i] + 1] / 2, ranks[i]
        while place > 0:
            lower += fenwick[place]
            place -= place & -place
        right, pairs = right + rows[i, 2] * lower, pairs + rows[i, 2] * total
    return right, pairs
