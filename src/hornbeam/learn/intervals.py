"""Prediction intervals for regression forests, by normalised conformal prediction.

Each end of an interval is the prediction plus a multiple of the row's scale. The multiple is a quantile of the
out-of-bag errors, each divided by its own row's scale. The two ends have scales and multiples of their own, so
that a skewed target is missed as often on either side.
"""

from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Bytes, Floats
from hornbeam.data.table import Table
from hornbeam.data.targets import TrainingSet
from hornbeam.learn.conformal import CalibrationRows, step_of
from hornbeam.model.additive import Additive

# The scales to choose from, as in `IntervalCalibration`, with floors in mean errors.
_SCALES = ((0.05, 1.0, 0.0), (0.25, 1.0, 0.0), (1.0, 1.0, 0.0), (4.0, 1.0, 0.0), (1e-6, 0.0, 1.0))
_USUAL_LEVEL = 0.9  # at which the scales are compared
_BLOCK_VALUES = 1 << 22


class IntervalCalibration(NamedTuple):
    """What intervals are made from. The first axis of each array is the end: lower, then upper.

    A row's scale is a floor, plus a factor times the standard deviation of the trees' predictions, plus a factor
    times the distance from the prediction to that end's bound.
    """

    bounds: Floats  # (2, outputs): the range of the training targets
    scales: Floats  # (2, 3, outputs): the floor and the two factors
    multiples: Floats  # (2, levels, outputs), for as many of `conformal.LEVELS` as the rows can calibrate
    rounding: float  # the relative error of a prediction, by which each end moves outward

    def intervals(self, model: Additive, table: Table, level: float, n_jobs: int | None) -> Floats:
        """Return a (rows, outputs, 2) array of lower and upper ends."""
        step = step_of(level, self.multiples.shape[1])
        centres = model.scores(table, n_jobs)
        spreads = _spreads(model, table, centres, n_jobs)
        below, above = (_scale(self.scales[end], spreads, centres, self.bounds[end]) for end in (0, 1))
        # The ends have different scales, so at low levels only the median keeps them from crossing.
        low, median = (self.multiples[0, at] * below for at in (step, 0))
        high = np.maximum(self.multiples[1, step] * above, median)
        low, high = (
            (centres + offset + outward * self.rounding * (np.abs(centres) + np.abs(offset))).clip(*self.bounds)
            for outward, offset in ((-1, low), (1, high))
        )
        return np.stack([low, high], axis=2)


def calibrate(
    model: Additive, data: TrainingSet, scores: Floats, in_bag: Bytes, n_jobs: int | None
) -> IntervalCalibration:
    """Calibrate on the out-of-bag predictions, given the bits of the `InBag` behind them."""
    rows = CalibrationRows.of(data, scores)
    known, levels, bounds = rows.known, rows.levels, rows.bounds
    scales, multiples = np.ones((2, 3, model.n_outputs)), np.zeros((2, len(levels), model.n_outputs))
    spreads = _spreads(model, data.table, scores, n_jobs, in_bag)[known]
    for k in range(model.n_outputs if len(levels) else 0):
        for end, sign in enumerate((-1, 1)):  # the lower end is the upper one of the negated targets
            own = _Predictions(sign * data.targets.values[known, k], sign * scores[known, k], spreads[:, k])
            scales[end, :, k], upper = _calibrate_upper_end(rows, own, sign * bounds[end, k])
            multiples[end, :, k] = sign * upper
    return IntervalCalibration(bounds, scales, multiples, (len(model.trees) + 16) * float(np.finfo(float).eps))


class _Predictions(NamedTuple):
    """One output of the calibration rows."""

    truth: Floats
    centres: Floats
    spreads: Floats


def _calibrate_upper_end(rows: CalibrationRows, own: _Predictions, bound: float) -> tuple[Floats, Floats]:
    """Return the scale with the least pinball loss, and its multiple for each level."""
    errors = own.truth - own.centres

    def loss(terms: Floats) -> float:
        scale = _scale(terms, own.spreads, own.centres, bound)
        offsets = rows.covering(errors / scale, np.array([_USUAL_LEVEL])) * scale
        misses = errors - np.minimum(offsets, bound - own.centres)
        return float(np.average(misses * ((misses > 0) - (1 - _USUAL_LEVEL) / 2), weights=rows.weights))

    mean_error = float(np.average(np.abs(errors), weights=rows.weights)) or 1.0
    terms = min(np.multiply(_SCALES, [mean_error, 1, 1]), key=loss)
    return terms, rows.covering(errors / _scale(terms, own.spreads, own.centres, bound))


def _scale(terms: Floats, spreads: Floats, centres: Floats, bound: float | Floats) -> Floats:
    floor, by_spread, by_distance = terms
    distances = np.abs(np.where(by_distance > 0, bound, centres) - centres)  # an unused bound may be infinite
    return np.asarray(by_spread * spreads + floor + by_distance * distances)


def _spreads(
    model: Additive, table: Table, centres: Floats, n_jobs: int | None, in_bag: Bytes | None = None
) -> Floats:
    """Return the standard deviation of the trees' predictions, leaving out the trees that drew the row."""
    n_trees, spreads = len(model.trees), np.empty(centres.shape)
    size = max(1, _BLOCK_VALUES // (8 * n_trees * centres.shape[1])) * 8
    for start in range(0, len(centres), size):
        rows = slice(start, start + size)
        leaves = model.predictor.leaves(table.take(rows), n_jobs).T
        gaps = np.stack([tree.node_values()[at] for tree, at in zip(model.trees, leaves, strict=True)])
        gaps -= centres[rows]
        counts = np.full(leaves.shape[1], n_trees)
        if in_bag is not None:
            drew = np.unpackbits(in_bag[:, start // 8 :], axis=1, count=len(counts), bitorder="little")
            gaps *= 1 - drew[:, :, None]
            counts -= drew.sum(axis=0, dtype=np.int64)
        # Squares of the gaps themselves could overflow or vanish.
        unit = np.abs(gaps).max(axis=0).clip(np.finfo(np.float64).tiny)
        gaps /= unit
        spreads[rows] = unit * np.sqrt(np.einsum("tij,tij->ij", gaps, gaps) / (counts[:, None] - 1).clip(1))
    return spreads
