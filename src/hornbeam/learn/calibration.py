"""Calibrating an ensemble's probabilities on its out-of-bag rows."""

import math

import numpy as np
from scipy.optimize import minimize

from hornbeam.arrays import Array, Floats
from hornbeam.data.targets import TrainingSet
from hornbeam.learn.held_out import relative_weights
from hornbeam.model.links import Calibration

_LEAST_SLOPE = 0.05  # above zero, so that rows keep their order even where the members learnt nothing
_LOG_FLOORS = math.log(0.001), math.log(0.3)
_USUAL_FLOOR = 0.01
_MOST_VALUES = 1 << 20  # of the shares that are used, since further rows tell little about a few numbers
_ROWS_PER_CLASS = 10  # that are used, however many values that makes


def calibration_of(shares: Floats, data: TrainingSet) -> Calibration:
    """Return the link with the least log loss on the rows whose out-of-bag `shares` are known."""
    weights, n_classes = relative_weights(data.weights, len(shares)), shares.shape[1]
    rows = np.flatnonzero(~np.isnan(shares[:, 0]) & (weights > 0))
    if not len(rows):
        raise ValueError("calibrate=True needs rows that are out of bag, and none is. Raise n_estimators.")
    if len(rows) > (most := max(_MOST_VALUES // n_classes, _ROWS_PER_CLASS * n_classes)):
        rows = np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
    sample = shares[rows].T.copy(), data.targets.values[rows, 0], weights[rows] / weights[rows].sum()
    start = np.append([1.0, math.log(_USUAL_FLOOR)], np.zeros(n_classes))
    bounds = [(_LEAST_SLOPE, None), _LOG_FLOORS, *[(None, None)] * n_classes]
    options = {"ftol": 1e-7, "gtol": 1e-7, "maxiter": 100}
    best = minimize(_loss, start, sample, "L-BFGS-B", jac=True, bounds=bounds, options=options).x
    return Calibration(float(best[0]), math.exp(best[1]), best[2:])


def _loss(parameters: Floats, shares: Floats, truth: Array, weights: Floats) -> tuple[float, Floats]:
    """Return the mean log loss of the slope, the floor's logarithm and the offsets, and its gradient.

    `shares` has a line for each class. Standard normal priors pull toward no change, which keeps the parameters
    finite on a table that the members get all right.
    """
    slope, floor, offsets = parameters[0], math.exp(parameters[1]), parameters[2:]
    rows, logs = np.arange(len(truth)), np.log(floored := shares + floor)
    logits = slope * logs + offsets[:, None]
    logits -= logits.max(axis=0)
    totals = (errors := np.exp(logits)).sum(axis=0)
    loss = (weights * (np.log(totals) - logits[truth, rows])).sum()
    errors *= weights / totals
    errors[truth, rows] -= weights
    gradient = np.append([(errors * logs).sum(), slope * floor * (errors / floored).sum()], errors.sum(axis=1))
    change = np.append([slope - 1, 0], offsets)
    return float(loss + (change**2).sum() / 2 / len(rows)), gradient + change / len(rows)
