"""Boosting's losses: their targets, links, starting scores and best leaves. Their formulas are in the kernels."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from hornbeam.arrays import Array, Floats
from hornbeam.data.targets import TrainingSet
from hornbeam.grow.binned import gradients
from hornbeam.learn.metrics import best_constant, mean
from hornbeam.model.links import Exponential, Link, Logistic, Softmax

_LEAST_SHARE = float(np.finfo(np.float64).eps)  # of a class that no training row has


@dataclass(frozen=True)
class BoostingLoss:
    """What every loss can do. By itself, it is half the squared error."""

    kind: ClassVar[int] = gradients.SQUARED
    degree: ClassVar[int] = 2  # the loss is in the targets' unit to this power; 0 if they cannot be rescaled
    solves_leaves: ClassVar[bool] = False  # whether a leaf's best value is found by `best_step`, not by Newton's
    factor: ClassVar[float] = 1.0  # the loss is that of the kernels times this

    @property
    def link(self) -> Link | None:
        return None

    def check(self, data: TrainingSet) -> None:
        """Refuse targets that cannot be trained on."""
        self.check_domain(data, "y")

    def check_domain(self, data: TrainingSet, name: str) -> None:
        """Refuse targets that have no loss."""

    def baseline(self, truth: Array, weights: Floats | None) -> Floats:
        """Return the best constant raw scores."""
        return best_constant(truth, weights)

    def parameter(self, truth: Array, raw: Floats, weights: Floats | None) -> float:
        """Return the kernels' parameter for a round."""
        return 0.0

    def best_step(self, residuals: Floats, weights: Floats | None, parameter: float) -> float:
        raise NotImplementedError

    def usual_hessian(self, truth: Array, weights: Floats | None) -> float:
        """Return the Hessian that one row of evidence is worth."""
        return 1.0

    def solve(
        self, leaves: Array, residuals: Floats, weights: Floats | None, parameter: float, steps: Floats
    ) -> None:
        """Write each leaf's best step. Rows whose leaf is -1 do not count."""
        for leaf, rows in _rows_by_leaf(leaves):
            steps[leaf] = self.best_step(residuals[rows], None if weights is None else weights[rows], parameter)


@dataclass(frozen=True)
class Quantile(BoostingLoss):
    """The pinball loss."""

    level: float = 0.5

    kind, degree, solves_leaves = gradients.QUANTILE, 1, True

    def baseline(self, truth: Array, weights: Floats | None) -> Floats:
        best = np.quantile(truth, self.level) if weights is None else quantile(truth, weights, self.level)
        return np.array([best])

    def parameter(self, truth: Array, raw: Floats, weights: Floats | None) -> float:
        return self.level

    def best_step(self, residuals: Floats, weights: Floats | None, parameter: float) -> float:
        return quantile(residuals, weights, self.level)


@dataclass(frozen=True)
class AbsoluteLoss(Quantile):
    """The absolute error, which is twice the pinball loss at a level of one half."""

    factor = 2.0


@dataclass(frozen=True)
class Huber(BoostingLoss):
    """Squared for errors up to a delta, and absolute beyond. Each round's delta is a quantile of their sizes."""

    level: float = 0.9

    kind, solves_leaves = gradients.HUBER, True

    def baseline(self, truth: Array, weights: Floats | None) -> Floats:
        return Quantile().baseline(truth, weights)

    def parameter(self, truth: Array, raw: Floats, weights: Floats | None) -> float:
        return quantile(np.abs(truth - raw), weights, self.level)

    def best_step(self, residuals: Floats, weights: Floats | None, parameter: float) -> float:
        """One step from the median (Friedman, 2001)."""
        median = quantile(residuals, weights, 0.5)
        pulls = np.minimum(np.maximum(residuals - median, -parameter), parameter)
        return median + float(
            pulls.sum() / len(pulls) if weights is None else (pulls * weights).sum() / weights.sum()
        )


@dataclass(frozen=True)
class Tweedie(BoostingLoss):
    """Half the deviance, with a logarithm for the raw score. A power of 1 is Poisson's, and 2 the gamma's."""

    power: float = 1.5

    kind, degree = gradients.TWEEDIE, 0

    @property
    def link(self) -> Link:
        return Exponential()

    def check(self, data: TrainingSet) -> None:
        super().check(data)
        if not (largest := data.targets.counted(data.weights).max()):
            raise ValueError(f"{self._demand}, and y is zero in every row.")
        if not 1e-20 < largest < 1e20:
            raise ValueError(f"loss={self._name!r} needs the largest y to be from 1e-20 to 1e20. Change its unit.")

    def check_domain(self, data: TrainingSet, name: str) -> None:
        y, counts = data.targets.values[:, 0], True if data.weights is None else data.weights > 0
        if (outside := counts & (y <= 0 if self.power == 2 else y < 0)).any():
            raise ValueError(f"{self._demand}, and {name} is {y[outside][0]:g} in row {outside.argmax()}.")

    @property
    def _name(self) -> str:
        return {1.0: "poisson", 2.0: "gamma"}.get(self.power, "tweedie")

    @property
    def _demand(self) -> str:
        needs = "strictly positive y" if self.power == 2 else "non-negative y and sum(y) > 0"
        return f"loss={self._name!r} requires {needs}"

    def baseline(self, truth: Array, weights: Floats | None) -> Floats:
        return np.log(best_constant(truth, weights).clip(1e-30))  # the rows that are not held out may all be zero

    def parameter(self, truth: Array, raw: Floats, weights: Floats | None) -> float:
        return self.power

    def usual_hessian(self, truth: Array, weights: Floats | None) -> float:
        """That of a row that is not zero: for rare counts, one event."""
        amounts = truth * (1.0 if weights is None else weights)
        return (
            float(amounts[amounts > 0].mean() * mean(truth, weights) ** (1 - self.power)) if amounts.any() else 1.0
        )


@dataclass(frozen=True)
class LogLoss(BoostingLoss):
    """Of two classes, with the log-odds of the second for the raw score."""

    kind, degree = gradients.LOGISTIC, 0

    @property
    def link(self) -> Link:
        return Logistic()

    def baseline(self, truth: Array, weights: Floats | None) -> Floats:
        return np.diff(np.log(best_constant(truth, weights, 2).clip(_LEAST_SHARE)))


@dataclass(frozen=True)
class ExponentialLoss(LogLoss):
    """AdaBoost's, with half the log-odds for the raw score."""

    kind = gradients.EXPONENTIAL

    @property
    def link(self) -> Link:
        return Logistic(2.0)

    def baseline(self, truth: Array, weights: Floats | None) -> Floats:
        return super().baseline(truth, weights) / 2


@dataclass(frozen=True)
class SoftmaxLoss(BoostingLoss):
    """The log loss of any number of classes, with a raw score for each."""

    n_classes: int

    kind, degree = gradients.SOFTMAX, 0

    @property
    def link(self) -> Link:
        return Softmax()

    def baseline(self, truth: Array, weights: Floats | None) -> Floats:
        logarithms = np.log(best_constant(truth, weights, self.n_classes).clip(_LEAST_SHARE))
        return np.asarray(logarithms - logarithms.mean())


def named(name: str, level: float | None) -> BoostingLoss:
    """Return a loss for numbers by its usual name. `level` is for the quantile loss."""
    if name == "quantile":
        if level is None:
            raise ValueError("loss='quantile' needs the level to predict, such as quantile=0.9.")
        return Quantile(float(level))
    others = {"absolute_error": AbsoluteLoss(), "huber": Huber(), "poisson": Tweedie(1.0), "gamma": Tweedie(2.0)}
    return others.get(name, BoostingLoss())


def for_classes(loss: BoostingLoss, data: TrainingSet) -> BoostingLoss:
    """Return the form of a loss that suits the number of classes."""
    if (n_classes := sum(data.targets.class_counts)) in (0, 2):
        return loss
    if isinstance(loss, ExponentialLoss):
        raise ValueError(
            "loss='exponential' is only suitable for a binary classification problem, you have "
            f"n_classes={n_classes}. Please use loss='log_loss' instead."
        )
    return SoftmaxLoss(n_classes)


def quantile(values: Array, weights: Floats | None, level: float) -> float:
    """Return the least value that has this share of the weight at or below it."""
    if weights is None:
        rank = max(math.ceil(level * len(values) - 1e-9) - 1, 0)
        return float(np.partition(values, rank)[rank])
    running = weights[order := values.argsort()].cumsum()
    return float(values[order[running.searchsorted(level * running[-1] * (1 - 1e-12))]])


def _rows_by_leaf(leaves: Array) -> Iterator[tuple[int, Array]]:
    counts = np.bincount(shifted := leaves + 1)
    order = shifted.astype(np.min_scalar_type(len(counts))).argsort(kind="stable")  # short keys sort quickly
    ends = counts.cumsum().tolist()
    return ((leaf, order[ends[leaf] : ends[leaf + 1]]) for leaf in np.flatnonzero(counts[1:]).tolist())
