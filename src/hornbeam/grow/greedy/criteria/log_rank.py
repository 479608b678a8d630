"""The log-rank test as a criterion, in a form that takes constant time per cut (arXiv 2510.03665).

A row's *exposure* is its node's cumulative hazard at the row's time. A side's exposures add up to E, the events
that it would have if both sides were alike. With O events on the left, the statistic is

    (O - E_left)**2 * (1 / E_left + 1 / E_right)

which is also the drop in the squared error of the rates ``event / exposure``, weighted by exposure. So a node
relabels its rows in that way, and the searches treat them as any regression.
"""

from typing import NamedTuple

from hornbeam.arrays import Floats
from hornbeam.grow.greedy.criteria.interface import Totals, Weights, summarise
from hornbeam.grow.greedy.criteria.losses import Loss
from hornbeam.grow.greedy.criteria.scalar import OneNumber
from hornbeam.grow.greedy.sample import Sample, weight_at
from hornbeam.jit import helper
from hornbeam.jit.lanes import where

_LEAST_EXPOSURE = 2.0**-30  # so that a row that was censored before any event has a weight, and no rate is vast


class _LogRankFields(NamedTuple):
    loss: Loss  # the first four are those of `Scalar`
    weights: Weights
    amounts: Floats
    bins: Floats
    exposures: Floats  # by position, times the row's weight
    rates: Floats  # by position


class LogRank(_LogRankFields, OneNumber):  # type: ignore[misc]
    """A sample's rows must be in order of time. Their target is twice the time's rank, plus one for an event."""

    def summarise(self, sample: Sample, values: Floats) -> Totals:
        exposures, rates, hazard = self.exposures, self.rates, _LEAST_EXPOSURE
        hazard_steps(sample, rates)
        for i in range(sample.size):
            hazard += rates[i]
            exposures[i], rates[i] = weight_at(sample, i) * hazard, (int(sample.target[i]) & 1) / hazard
        relabelled = Sample(sample.word, exposures, rates, True, True, sample.size)
        return summarise(OneNumber(self.loss, self.weights, self.amounts, self.bins), relabelled, values)


@helper
def hazard_steps(sample: Sample, out: Floats) -> float:
    """Write each time's Nelson-Aalen step at its first row, and zero at the others. Return the rows' weight."""
    at_risk = failed = 0.0
    for i in range(sample.size - 1, -1, -1):
        label, weight = int(sample.target[i]), weight_at(sample, i)
        at_risk, failed = at_risk + weight, failed + weight * (label & 1)
        is_first = i == 0 or int(sample.target[i - 1]) >> 1 != label >> 1
        out[i], failed = where(is_first, failed / at_risk, 0.0), where(is_first, 0.0, failed)
    return at_risk
