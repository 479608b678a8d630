"""Prediction intervals for regression forests, by normalised conformal prediction.

Each end of an interval is the prediction plus a multiple of the row's scale. The multiple is a quantile of the
out-of-bag errors, each divided by its own row's scale. The two ends have scales and multiples of their own, so
that a skewed target is missed as often on either side.
"""

from numbers import Real
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Bytes, Floats, Ints
from hornbeam.data.table import Table
from hornbeam.data.targets import TrainingSet
from hornbeam.learn.held_out import relative_weights
from hornbeam.model.additive import Additive

# A level between two of these gets the multiples of the higher one. Zero stands for the median.
LEVELS = np.concatenate(
    [np.arange(199) / 200, 1 - np.outer(0.1 ** np.arange(2, 6), [0.9, 0.7, 0.5, 0.3, 0.2, 0.1]).ravel()]
)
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
    multiples: Floats  # (2, levels, outputs), for as many of `LEVELS` as the rows can calibrate
    rounding: float  # the relative error of a prediction, by which each end moves outward

    def intervals(self, model: Additive, table: Table, level: float, n_jobs: int | None) -> Floats:
        """Return a (rows, outputs, 2) array of lower and upper ends."""
        if not isinstance(level, float | Real) or not 0 < float(level) < 1:
            raise ValueError(f"level must be a number between 0 and 1, such as 0.9. Got {level!r}.")
        step, n_usable = max(int(np.searchsorted(LEVELS, level - 1e-9)), 1), self.multiples.shape[1]
        if step >= n_usable:
            raise ValueError(
                f"level={level} is more than the forest's out-of-bag rows can calibrate, which is "
                f"{LEVELS[:n_usable].max(initial=0):.6g}. Ask for a lower level, or fit on more rows or groups."
            )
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
    weights = relative_weights(data.weights, len(scores))
    counted, known = data.targets.values[weights > 0], ~np.isnan(scores[:, 0]) & (weights > 0)
    bounds, n_known = np.array([counted.min(axis=0), counted.max(axis=0)]), float(np.count_nonzero(known))
    run = 1.0  # the number of rows that together tell as much as one independent row
    if data.groups is not None and known.any():
        run = _design_effect(data.targets.values[known] - scores[known], data.groups[known])
    levels = LEVELS[: np.searchsorted(LEVELS, (n_known - run) / (n_known + run) + 1e-12)]
    scales, multiples = np.ones((2, 3, model.n_outputs)), np.zeros((2, len(levels), model.n_outputs))
    spreads = _spreads(model, data.table, scores, n_jobs, in_bag)[known]
    for k in range(model.n_outputs if len(levels) else 0):
        for end, sign in enumerate((-1, 1)):  # the lower end is the upper one of the negated targets
            rows = _Errors(
                sign * data.targets.values[known, k], sign * scores[known, k], spreads[:, k], weights[known], run
            )
            scales[end, :, k], upper = _calibrate_upper_end(rows, sign * bounds[end, k], levels)
            multiples[end, :, k] = sign * upper
    return IntervalCalibration(bounds, scales, multiples, (len(model.trees) + 16) * float(np.finfo(float).eps))


class _Errors(NamedTuple):
    """One output of the rows that have an out-of-bag prediction."""

    truth: Floats
    centres: Floats
    spreads: Floats
    weights: Floats
    run: float  # see `_design_effect`


def _design_effect(errors: Floats, groups: Ints) -> float:
    """Return Kish's factor, by which alike rows in a group are worth fewer: 1 + (group size - 1) * correlation."""
    sizes, ranks = np.bincount(groups), errors.argsort(axis=0).argsort(axis=0)  # so that no outlier decides
    centred = ranks - (len(ranks) - 1) / 2
    effects = [np.square(np.bincount(groups, own)).sum() / max(own @ own, 1.0) for own in centred.T]
    return float(np.clip(max(effects), 1, sizes.max()))


def _calibrate_upper_end(rows: _Errors, bound: float, levels: Floats) -> tuple[Floats, Floats]:
    """Return the scale with the least pinball loss, and its multiple for each level."""
    errors = rows.truth - rows.centres

    def multiples(scale: Floats, levels: Floats) -> Floats:
        ratios = errors / _scale(scale, rows.spreads, rows.centres, bound)
        order = np.argsort(ratios)
        # The row to be predicted counts as one more, with an error that may be the largest. And as often as that,
        # it lies beyond the bound, where no end can follow.
        one = rows.weights.mean()
        covered = (rows.weights[order].cumsum() - one) / (rows.weights.sum() + rows.run * one)
        return np.append(ratios[order], np.inf)[np.searchsorted(covered, (1 + levels) / 2 - 1e-12)]

    def loss(scale: Floats) -> float:
        offsets = multiples(scale, np.array([_USUAL_LEVEL])) * _scale(scale, rows.spreads, rows.centres, bound)
        misses = errors - np.minimum(offsets, bound - rows.centres)
        return float(np.average(misses * ((misses > 0) - (1 - _USUAL_LEVEL) / 2), weights=rows.weights))

    mean_error = float(np.average(np.abs(errors), weights=rows.weights)) or 1.0
    scale = min(np.multiply(_SCALES, [mean_error, 1, 1]), key=loss)
    return scale, multiples(scale, levels)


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
