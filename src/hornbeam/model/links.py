"""Links: from a model's raw scores to the scores that it gives.

A link is written once, against `Arithmetic`, and so serves prediction and every export.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import ClassVar, Generic, TypeVar

import numpy as np

from hornbeam.arrays import Floats

V = TypeVar("V")


class Arithmetic(ABC, Generic[V]):
    """Operations on values, each a few numbers per row. A value of one number combines with any other."""

    @abstractmethod
    def constant(self, numbers: Floats) -> V: ...

    @abstractmethod
    def add(self, left: V, right: V) -> V: ...

    @abstractmethod
    def multiply(self, left: V, right: V) -> V: ...

    @abstractmethod
    def divide(self, left: V, right: V) -> V: ...

    @abstractmethod
    def exp(self, value: V) -> V: ...

    @abstractmethod
    def log(self, value: V) -> V:
        """Return the natural logarithm. The numbers must be above zero, or a database stops with an error."""

    @abstractmethod
    def sum(self, value: V) -> V:
        """Return the sum of a row's numbers."""

    @abstractmethod
    def max(self, value: V) -> V:
        """Return the largest of a row's numbers."""

    @abstractmethod
    def split(self, value: V, widths: Sequence[int]) -> list[V]:
        """Cut a value into neighbouring parts."""

    @abstractmethod
    def join(self, parts: Sequence[V]) -> V:
        """Put values side by side."""

    def number(self, number: float) -> V:
        return self.constant(np.array([number], np.float64))

    def keep(self, value: V) -> V:
        """Note that a value is read more than once."""
        return value

    def subtract(self, left: V, right: V) -> V:
        return self.add(left, self.multiply(right, self.number(-1)))

    def softmax(self, value: V) -> V:
        """Return ``exp(value)``, scaled to sum to one. The largest is subtracted first, so none overflows."""
        value = self.keep(value)
        powers = self.keep(self.exp(self.subtract(value, self.max(value))))
        return self.divide(powers, self.sum(powers))


def _along_lines(combine: np.ufunc, value: Floats) -> Floats:
    """NumPy reduces a short line in the same order, but takes ten times as long as it does column by column."""
    is_narrow = 1 < value.shape[1] < min(8, len(value) // 16)
    return np.asarray(reduce(combine, value.T) if is_narrow else combine.reduce(value, axis=1))[:, None]


class Matrices(Arithmetic[Floats]):
    """The arithmetic of prediction, in which a value is a matrix with a line for each row."""

    def constant(self, numbers: Floats) -> Floats:
        return numbers[None]

    def add(self, left: Floats, right: Floats) -> Floats:
        return left + right

    def multiply(self, left: Floats, right: Floats) -> Floats:
        return left * right

    def divide(self, left: Floats, right: Floats) -> Floats:
        return left / right

    def exp(self, value: Floats) -> Floats:
        with np.errstate(under="ignore"):
            return np.exp(value)

    def log(self, value: Floats) -> Floats:
        return np.log(value)

    def sum(self, value: Floats) -> Floats:
        return _along_lines(np.add, value)

    def max(self, value: Floats) -> Floats:
        return _along_lines(np.maximum, value)

    def split(self, value: Floats, widths: Sequence[int]) -> list[Floats]:
        return np.split(value, np.cumsum(widths)[:-1], axis=1)

    def join(self, parts: Sequence[Floats]) -> Floats:
        [n_rows] = np.broadcast_shapes(*(len(part) for part in parts))  # a constant has one line
        return np.hstack([np.broadcast_to(part, (n_rows, part.shape[1])) for part in parts])


class Link(ABC):
    """A function from raw scores to scores. A model without one gives its raw scores as they are."""

    raw_name: ClassVar[str]  # what explanations call a raw score, such as "log-odds"
    score_name: ClassVar[str] = "probability"  # and a class's score

    @abstractmethod
    def apply(self, arithmetic: Arithmetic[V], raw: V) -> V:
        """Return the scores: the predicted numbers, or one for each class."""


@dataclass(frozen=True, eq=False)
class Calibration(Link):
    """From the members' mean class shares p to probabilities: ``softmax(slope * log(p + floor) + offsets)``."""

    slope: float
    floor: float
    offsets: Floats  # by class

    raw_name = "mean share"

    def apply(self, arithmetic: Arithmetic[V], raw: V) -> V:
        logarithms = arithmetic.log(arithmetic.add(raw, arithmetic.number(self.floor)))
        scaled = arithmetic.multiply(logarithms, arithmetic.number(self.slope))
        return arithmetic.softmax(arithmetic.add(scaled, arithmetic.constant(self.offsets)))


@dataclass(frozen=True)
class AnomalyScore(Link):
    """From a mean path length h to the scores of outlier and inlier: ``2 ** (-h / usual_length)`` and the rest."""

    usual_length: float  # of a path in a tree on random rows

    raw_name = "path length"
    score_name = "score"

    def apply(self, arithmetic: Arithmetic[V], raw: V) -> V:
        ratio = arithmetic.divide(raw, arithmetic.number(self.usual_length))
        outlier = arithmetic.keep(arithmetic.exp(arithmetic.multiply(ratio, arithmetic.number(-math.log(2)))))
        return arithmetic.join([outlier, arithmetic.subtract(arithmetic.number(1), outlier)])


@dataclass(frozen=True)
class Logistic(Link):
    """From one raw score to two classes: the log-odds of the second are `factor` times the score."""

    factor: float = 1.0

    raw_name = "log-odds"

    def apply(self, arithmetic: Arithmetic[V], raw: V) -> V:
        odds = raw if self.factor == 1 else arithmetic.multiply(raw, arithmetic.number(self.factor))
        return arithmetic.softmax(arithmetic.join([arithmetic.number(0), odds]))

    def factor_for(self, position: int) -> float:
        """Return what turns a raw score, or a part of one, into log-odds of the class at a position."""
        return self.factor if position else -self.factor


@dataclass(frozen=True)
class Softmax(Link):
    """From a raw score for each class to probabilities in proportion to their exponentials."""

    raw_name = "raw score"  # only the difference between two is a log-odds

    def apply(self, arithmetic: Arithmetic[V], raw: V) -> V:
        return arithmetic.softmax(raw)


@dataclass(frozen=True)
class Exponential(Link):
    """From a logarithm to the predicted number."""

    raw_name = "logarithm"
    score_name = "prediction"

    def apply(self, arithmetic: Arithmetic[V], raw: V) -> V:
        return arithmetic.exp(raw)
