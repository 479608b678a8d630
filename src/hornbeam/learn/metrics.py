"""Every metric that an estimator, the command or the report gives.

`truth` has an item for each row, or a column for each output. `predicted` is alike, or one value for all rows.
Scores of numbers are worked out for each output, and then averaged.
"""

from typing import Any

import numpy as np

from hornbeam.arrays import Array, Floats


def mean(values: Array, weights: Floats | None = None) -> float:
    """Return the mean of a number for each row."""
    return float(np.average(values, weights=_relative(weights)))


def accuracy(truth: Array, predicted: Any, weights: Floats | None = None) -> float:
    """Return the share of rows that are right in every output."""
    return mean((_columns(truth) == _columns(predicted)).all(axis=1), weights)


def balanced_accuracy(truth: Array, predicted: Any, weights: Floats | None = None) -> float:
    """Return the mean recall of the classes that occur in `truth`, which has one output."""
    classes, weights = np.unique(truth, return_inverse=True)[1], _relative(weights)
    totals = np.bincount(classes, weights)
    right = np.bincount(classes, (truth == predicted) * (1.0 if weights is None else weights))
    return mean(right[totals > 0] / totals[totals > 0])


def brier_losses(truth: Array, probabilities: Floats) -> Floats:
    """Return each row's squared error, summed over the classes. Their `mean` is the Brier score, from 0 to 2.

    `truth` holds class positions. `probabilities` has a line for each row, or is one line for all.
    """
    given = np.take_along_axis(lines := np.atleast_2d(probabilities), truth[:, None], axis=1)[:, 0]
    losses: Floats = (1 - 2 * given + np.einsum("ij,ij->i", lines, lines)).clip(0)
    return losses


def r2(truth: Floats, predicted: Any, weights: Floats | None = None) -> float:
    """Return the share of the variance that is explained, or NaN for fewer than two rows."""
    if len(truth) < 2:
        return float("nan")
    truth, weights = _columns(truth).astype(np.float64), _relative(weights)
    exponents, factors = _exponents(truth), np.ones((len(truth), 1)) if weights is None else weights[:, None]
    truth, predicted = np.ldexp(truth, -exponents), np.ldexp(_columns(predicted).astype(np.float64), -exponents)
    error = (factors * (truth - predicted) ** 2).sum(axis=0)
    spread = (factors * (truth - np.average(truth, axis=0, weights=weights)) ** 2).sum(axis=0)
    varies = np.ptp(truth[factors[:, 0] > 0], axis=0) > 0  # a constant's mean may be rounded
    return r2_of_squares(error, spread * varies)


def r2_of_squares(error: Any, spread: Any) -> float:
    """Return `r2` from each output's squared errors and squared deviations, both summed or both averaged.

    As in scikit-learn, a constant target scores 1 if it is predicted exactly, and else 0.
    """
    return mean(np.where(spread > 0, 1 - error / np.where(spread > 0, spread, 1), error == 0))


def rmse(truth: Floats, predicted: Any, weights: Floats | None = None) -> float:
    """Return the root mean squared error."""
    exponents = _exponents(errors := _errors(truth, predicted))
    squared = np.average(np.ldexp(errors, -exponents) ** 2, axis=0, weights=_relative(weights))
    return mean(np.ldexp(np.sqrt(squared), exponents))


def mae(truth: Floats, predicted: Any, weights: Floats | None = None) -> float:
    """Return the mean absolute error."""
    return mean(np.abs(_errors(truth, predicted)).mean(axis=1), weights)


def best_constant(truth: Array, weights: Floats | None, n_classes: int = 0) -> Floats:
    """Return the scores that serve best for all rows alike: the classes' frequencies, or without any, the mean.

    `truth` has one output. A class position of -1, for a class that the model does not know, counts for none.
    """
    if not n_classes:
        return np.array([mean(truth, weights)])
    totals = np.bincount(truth + 1, _relative(weights), n_classes + 1)
    return np.divide(totals[1:], totals.sum())


def _columns(values: Any) -> Array:
    return np.asarray(values) if np.ndim(values) == 2 else np.reshape(values, (-1, 1))


def _errors(truth: Floats, predicted: Any) -> Floats:
    return np.subtract(_columns(truth), _columns(predicted), dtype=np.float64)


def _exponents(columns: Floats) -> Array:
    """Return each column's unit, as a power of two. Squares in that unit neither overflow nor vanish."""
    return np.asarray(np.frexp(np.abs(columns).max(axis=0))[1])


def _relative(weights: Floats | None) -> Floats | None:
    """Return weights below one, whose sums cannot overflow. A power of two changes no mean's bits."""
    return None if weights is None else np.ldexp(weights, -np.frexp(weights.max())[1], dtype=np.float64)
