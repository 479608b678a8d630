"""Every metric that an estimator, the command or the report gives.

`truth` has an item for each row, or a column for each output. `predicted` is alike, or one value for all rows.
Scores of numbers are worked out for each output, and then averaged.
"""

from typing import Any, NamedTuple

import numpy as np

from hornbeam.arrays import Array, Bools, Floats, Longs

_LEAST = float(np.finfo(np.float64).eps)  # a lower probability or rate counts as this, so that losses are finite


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
    """Return each row's squared error, summed over the classes: from 0 to 2.

    `truth` holds class positions, in which -1 is a class that has no probability. `probabilities` has a line for
    each row, or is one line for all.
    """
    lines = np.atleast_2d(probabilities)
    losses: Floats = (1 - 2 * _given(truth, lines) + np.einsum("ij,ij->i", lines, lines)).clip(0)
    return losses


def brier_factor(n_classes: int) -> float:
    """Return what turns the mean of `brier_losses` into the Brier score, which of two classes counts only one."""
    return 0.5 if n_classes == 2 else 1.0


def log_losses(truth: Array, probabilities: Floats) -> Floats:
    """Return minus the logarithm of each true class's probability, from the arguments of `brier_losses`."""
    losses: Floats = 0.0 - np.log(_given(truth, np.atleast_2d(probabilities)).clip(_LEAST, 1))
    return losses


def _given(truth: Array, lines: Floats) -> Floats:
    return np.where(truth < 0, 0.0, np.take_along_axis(lines, truth[:, None], axis=1)[:, 0])


class Ranking(NamedTuple):
    """What each threshold flags: the rows whose score for one class is at least that high."""

    thresholds: Floats  # the distinct scores, from the highest down
    hits: Floats  # the weight of the flagged rows that are of the class
    false_alarms: Floats  # and of those that are not
    n_rows: Longs  # that are flagged

    @classmethod
    def of(cls, is_positive: Bools, scores: Floats, weights: Floats | None = None) -> "Ranking":
        order = np.argsort(-scores)
        order = order if weights is None else order[weights[order] > 0]
        scores, is_positive = scores[order], is_positive[order]
        amounts = np.ones(len(order)) if weights is None else weights[order] / weights.max()
        lasts = np.flatnonzero(np.append(scores[1:] != scores[:-1], True))
        hits, false_alarms = ((amounts * part).cumsum()[lasts] for part in (is_positive, ~is_positive))
        return cls(scores[lasts], hits, false_alarms, lasts + 1)

    @property
    def flagged(self) -> Floats:
        """The share of all rows."""
        return _shares(self.hits + self.false_alarms)

    @property
    def precision(self) -> Floats:
        return self.hits / (self.hits + self.false_alarms)

    @property
    def recall(self) -> Floats:
        return _shares(self.hits)

    @property
    def lift(self) -> Floats:
        """The precision over the class's frequency."""
        return self.recall / self.flagged

    def roc_auc(self) -> float:
        """Return the chance that a row of the class outscores another row, or NaN without rows of both kinds."""
        return float(np.trapezoid(np.append(0, self.recall), np.append(0, _shares(self.false_alarms))))

    def average_precision(self) -> float:
        """Return the mean precision at the rows of the class, or NaN if there are none."""
        return float(np.diff(self.recall, prepend=0) @ self.precision)


def _shares(running_totals: Floats) -> Floats:
    shares: Floats = running_totals / (running_totals[-1] or np.nan)
    return shares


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


def poisson_deviance(truth: Floats, predicted: Any, weights: Floats | None = None) -> float:
    """Return the mean Poisson deviance of counts or rates, none of which is negative."""
    counts, rates = _columns(truth), np.maximum(_columns(predicted), _LEAST)
    logarithms = np.log(np.where(counts > 0, counts, 1.0)) - np.log(rates)
    return mean(2 * (counts * logarithms - counts + rates).clip(0).mean(axis=1), weights)


def best_constant(truth: Array, weights: Floats | None, n_classes: int = 0) -> Floats:
    """Return the scores that serve best for all rows alike: the classes' frequencies, or without any, the mean.

    `truth` has one output. A class position of -1, for a class that the model does not know, counts for none.
    """
    if not n_classes:
        [exponent] = _exponents(_columns(truth))
        return np.array([np.ldexp(mean(np.ldexp(truth, -exponent), weights), exponent)])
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
