"""Objectives: the targets of a tree, and the impurity that its splits lower.

An objective is read-only, and shared by all threads. Each makes from it a *criterion*, which kernels call.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from hornbeam.arrays import Floats, Longs, aligned_zeros
from hornbeam.data.ranks import rank_table
from hornbeam.data.schema import Schema
from hornbeam.data.table import Table
from hornbeam.data.targets import Targets
from hornbeam.grow.entries import new_sorter
from hornbeam.grow.greedy.criteria.binned import CHUNK, MOST_BINS
from hornbeam.grow.greedy.criteria.interface import Weights
from hornbeam.grow.greedy.criteria.losses import Logs, Loss, Squares
from hornbeam.grow.greedy.criteria.many_classes import FewClasses, ManyClasses
from hornbeam.grow.greedy.criteria.many_numbers import N_SPARE, ManyNumbers
from hornbeam.grow.greedy.criteria.median import Medians
from hornbeam.grow.greedy.criteria.scalar import OneNumber, TwoClasses
from hornbeam.grow.greedy.criteria.vector import Slots
from hornbeam.grow.greedy.leaf_rows import LeafRows
from hornbeam.grow.greedy.sample import FEW_CLASSES
from hornbeam.jit.lanes import FLOATS
from hornbeam.model.tree import Tree

_LEAST_EXPONENT, _GREATEST_EXPONENT = -1000, 1022


def rescale(amounts: Floats, exponent: int) -> None:
    """Multiply by ``2**exponent``, with the nearest exponent that keeps the largest well inside float64."""
    if exponent == 0:
        return
    own = math.frexp(amounts.max())[1]
    exponent = min(max(exponent, _LEAST_EXPONENT - own), _GREATEST_EXPONENT - own)
    amounts *= 2.0 ** (exponent // 2)  # the whole factor may not fit, and np.ldexp is slow
    amounts *= 2.0 ** (exponent - exponent // 2)


class Objective(ABC):
    """Targets, prepared for the kernels. No feature is read, so new targets are cheap."""

    is_classification: ClassVar[bool]
    value_unit = 1.0  # what a value of one stands for in the kernels
    _impurity_factor, _impurity_exponent = 1.0, 0  # an impurity of one stands for factor * 2**exponent

    def __init__(self, targets: Targets, weights: Floats | None) -> None:
        self.n_outputs, self.n_slots = targets.n_outputs, targets.n_scores
        # What moves with the rows of a sample, if anything does.
        self.lone_target, self.labels = np.empty(0), np.empty(0, np.uint8)

    @abstractmethod
    def new_criterion(self, weights: Weights) -> Any:
        """Return a criterion with a workspace of its own, for one thread."""

    @staticmethod
    def row_order(targets: Targets) -> Longs | None:
        """Return the order that the table's rows must be put in first, if it matters."""
        return None

    def with_steps(self, tree: Tree, rows: LeafRows) -> Tree:
        """Return a grown tree with the step functions of its leaves."""
        raise NotImplementedError

    def write_impurities(self, own: Floats, out: Floats) -> None:
        """Write a tree's impurities in the user's units; or, if float64 cannot hold those, in proportion."""
        rescale(np.multiply(own, self._impurity_factor, out=out), self._impurity_exponent)

    def own_impurity(self, impurity: float) -> float:
        """Return an impurity, given in the user's units, in those of the kernels."""
        with np.errstate(over="ignore", under="ignore"):
            return float(np.ldexp(impurity / self._impurity_factor, -self._impurity_exponent))

    def _new_slots(self) -> Slots:
        return Slots(*np.zeros((4, self.n_slots + FLOATS)))


class _Classification(Objective):
    is_classification = True
    _loss: ClassVar[Loss]

    def __init__(self, targets: Targets, weights: Floats | None) -> None:
        super().__init__(targets, weights)
        self._slot = np.empty((0, 1), np.int32)  # per row and output, unless `labels` has it
        if self.n_outputs == 1 and self.n_slots <= FEW_CLASSES:
            self.labels = targets.values[:, 0].astype(np.uint8)
        else:
            self._slot = targets.values + np.cumsum([0, *targets.class_counts[:-1]], dtype=np.int32)

    def new_criterion(self, weights: Weights) -> Any:
        n_rows = len(weights.by_position)
        if self.n_outputs == 1 and self.n_slots <= 2:
            return TwoClasses(self._loss, weights, np.empty(n_rows), np.empty(0))
        rows, spare = np.empty(n_rows * self.n_outputs, np.int64), np.full((2, self.n_slots + 1), -1, np.int32)
        kind = FewClasses if len(self.labels) else ManyClasses
        return kind(self._loss, weights, self._new_slots(), self._slot, rows, spare)


class Gini(_Classification):
    _loss = Squares()


class Entropy(_Classification):
    _loss, _impurity_factor = Logs(), 1 / math.log(2)


class _Regression(Objective):
    """Targets are divided by a power of two, so that no sum can overflow. Rows without weight do not set it."""

    is_classification = False
    _degree: ClassVar[int] = 1  # the impurity is in the targets' unit to this power

    def __init__(self, targets: Targets, weights: Floats | None) -> None:
        super().__init__(targets, weights)
        values = targets.counted(weights)
        exponent = math.frexp(max(-float(values.min()), float(values.max())))[1] - 1
        self.value_unit, self._impurity_exponent = math.ldexp(1.0, exponent), exponent * self._degree
        self._target, self._given = np.ascontiguousarray(values.T / self.value_unit), targets.values[:, 0]

    @cached_property
    def _by_target(self) -> tuple[Longs, Floats]:
        order = self._given.argsort(kind="stable")
        return order, self._given[order] + 0.0  # which makes one zero of two

    def with_steps(self, tree: Tree, rows: LeafRows) -> Tree:
        return replace(tree, steps=rows.distributions(*self._by_target))


class _MeanRegression(_Regression):
    _loss: ClassVar[Loss]

    def __init__(self, targets: Targets, weights: Floats | None) -> None:
        super().__init__(targets, weights)
        if self.n_outputs == 1:
            self.lone_target = self._target[0]
        else:
            self._target = np.append(self._target.T, np.zeros(FLOATS))

    def new_criterion(self, weights: Weights) -> Any:
        n_rows, n_outputs = len(weights.by_position), self.n_outputs
        if n_outputs == 1:
            sums = aligned_zeros((4 * (MOST_BINS + CHUNK),), np.float64)
            return OneNumber(self._loss, weights, np.empty(n_rows), sums)
        width = math.ceil(n_outputs / FLOATS) * FLOATS
        amounts, spare = aligned_zeros((n_rows * width,), np.float64), np.empty((N_SPARE, width))
        return ManyNumbers(self._loss, weights, self._new_slots(), self._target, amounts, spare)


class SquaredError(_MeanRegression):
    _loss, _degree = Squares(), 2


class Poisson(_MeanRegression):
    _loss = Logs()


class AbsoluteError(_Regression):
    def __init__(self, targets: Targets, weights: Floats | None) -> None:
        super().__init__(targets, weights)
        self._target_rank = rank_table(Table(targets.values, Schema(self.n_outputs))).ranks

    def new_criterion(self, weights: Weights) -> Medians:
        n_rows = len(weights.by_position)
        n_places = 1 << (n_rows - 1).bit_length()  # rounded up to a power of two
        shape, tree_shape = (self.n_outputs, n_rows), (self.n_outputs, 2 * n_places + 2)
        place, sums = np.empty(shape, np.int32), map(np.empty, (shape, shape, tree_shape, tree_shape))
        return Medians(weights, self._target, self._target_rank, new_sorter(n_rows), place, *sums)


OBJECTIVES: dict[str, type[Objective]] = {
    "gini": Gini,
    "entropy": Entropy,
    "log_loss": Entropy,
    "squared_error": SquaredError,
    "friedman_mse": SquaredError,
    "absolute_error": AbsoluteError,
    "poisson": Poisson,
}
CLASS_CRITERIA = tuple(name for name, kind in OBJECTIVES.items() if kind.is_classification)
NUMBER_CRITERIA = tuple(name for name in OBJECTIVES if name not in CLASS_CRITERIA)
