"""Prediction intervals of a quantile forest, by distributional conformal prediction.

Each end is a quantile of the row's own distribution. Its level, the end's *reach*, is that which takes in enough
of the out-of-bag rows' targets. The far tails of a distribution rest on a few rows, and on fewer still out of bag.
So a reach beyond `_TRUSTED` goes on in a straight line, by multiples of the distance from the median to that
quantile.
"""

from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Bytes, Floats
from hornbeam.data.table import Table
from hornbeam.data.targets import TrainingSet
from hornbeam.learn.conformal import CalibrationRows, step_of
from hornbeam.model.additive import Additive
from hornbeam.model.distributions import Distributions

_TRUSTED = 0.95
_ANCHORS = np.array([1 - _TRUSTED, _TRUSTED, 0.5])
_OUTWARD = np.array([-1.0, 1.0])
_FLOOR = 0.25  # of the mean error, so that a row whose quantiles are all one value can still reach out
_MARGIN = 1e-9  # keeps the target that set a reach inside it


class QuantileCalibration(NamedTuple):
    """What intervals are made from. The ends are the lower and then the upper."""

    floor: float  # is added to the distance from a row's median to its trusted quantile
    reaches: Floats  # (levels, 2), for as many of `conformal.LEVELS` as the rows can calibrate

    def intervals(self, model: Additive, table: Table, level: float, n_jobs: int | None) -> Floats:
        """Return a (rows, 1, 2) array of lower and upper ends."""
        reaches = self.reaches[step_of(level, len(self.reaches))] + _MARGIN
        levels = 0.5 + _OUTWARD * (reaches.clip(0.5, _TRUSTED) - 0.5)
        quantiles = Distributions(model, table, n_jobs).quantiles(np.append(levels, 0.5))
        ends, median = quantiles[:, :2], quantiles[:, 2:]
        with np.errstate(over="ignore"):
            beyond = (reaches - _TRUSTED).clip(0) * (np.abs(ends - median) + self.floor)
        ends = ends + _OUTWARD * np.where(reaches > _TRUSTED, beyond, 0.0)
        return np.asarray(ends.clip(*model.quantiles.bounds)[:, None])


def calibrate_quantiles(
    model: Additive, data: TrainingSet, scores: Floats, in_bag: Bytes, n_jobs: int | None
) -> QuantileCalibration:
    """Calibrate on the out-of-bag rows, given their mean predictions and the bits of the `InBag` behind them."""
    rows, out_of_bag = CalibrationRows.of(data, scores), Distributions(model, data.table, n_jobs, in_bag)
    if not len(rows.levels):
        return QuantileCalibration(1.0, np.empty((0, 2)))
    truth, found = data.targets.values[rows.known], out_of_bag.beside(data.targets.values[:, 0], _ANCHORS)
    within, trusted, median = np.split(found[rows.known], [2, 4], axis=1)
    floor = _FLOOR * float(np.average(np.abs(truth - median)[:, 0], weights=rows.weights)) or 1.0
    beyond = _OUTWARD * (truth - trusted) / (np.abs(trusted - median) + floor)
    needed = np.where(beyond > 0, _TRUSTED + beyond, within.clip(max=_TRUSTED - 2 * _MARGIN))
    return QuantileCalibration(floor, np.column_stack([rows.covering(own) for own in needed.T]))
