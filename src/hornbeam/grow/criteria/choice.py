"""From a criterion's name and the targets to the criterion that kernels use."""

import math
from typing import Any

import numpy as np

from hornbeam.arrays import Array, Floats, aligned_zeros
from hornbeam.data.ranks import rank_table
from hornbeam.data.schema import Schema
from hornbeam.data.table import Table
from hornbeam.data.targets import Targets
from hornbeam.grow.criteria.interface import Weights
from hornbeam.grow.criteria.losses import Logs, Squares
from hornbeam.grow.criteria.many_classes import FewClasses, ManyClasses
from hornbeam.grow.criteria.many_numbers import ManyNumbers
from hornbeam.grow.criteria.median import AbsoluteError
from hornbeam.grow.criteria.planes import CHUNK, MOST_CELLS
from hornbeam.grow.criteria.scalar import OneNumber, TwoClasses
from hornbeam.grow.criteria.vector import Slots
from hornbeam.grow.entries import new_sorter
from hornbeam.grow.sample import FEW_CLASSES
from hornbeam.jit.lanes import FLOATS

CLASS_CRITERIA = ("gini", "entropy", "log_loss")
NUMBER_CRITERIA = ("squared_error", "friedman_mse", "absolute_error", "poisson")
_LOGARITHMIC = ("entropy", "log_loss", "poisson")
_LEAST_EXPONENT, _GREATEST_EXPONENT = -1000, 1022


def rescale(amounts: Floats, exponent: int) -> None:
    """Multiply by ``2**exponent``, with the nearest exponent that keeps the largest well inside float64."""
    if exponent == 0:
        return
    own = math.frexp(amounts.max())[1]
    exponent = min(max(exponent, _LEAST_EXPONENT - own), _GREATEST_EXPONENT - own)
    amounts *= 2.0 ** (exponent // 2)  # the whole factor may not fit, and np.ldexp is slow
    amounts *= 2.0 ** (exponent - exponent // 2)


class Objective:
    """A criterion's read-only part, shared by all trees.

    Targets are divided by `value_unit`, a power of two, so that no sum can overflow. Those of rows without
    weight have no say in it. Impurities come out in a unit of their own: see `write_impurities`.
    """

    def __init__(self, name: str, targets: Targets, weights: Floats | None) -> None:
        self.name, self._counts = name, targets.class_counts
        self._loss = Logs() if name in _LOGARITHMIC else Squares()
        self.n_outputs = targets.n_outputs
        self.n_slots = sum(self._counts) or self.n_outputs
        self.is_classification = bool(self._counts)
        self.has_scalar_side = self.n_outputs == 1 and self.n_slots <= 2 and name != "absolute_error"
        self.has_histograms = self.is_classification or self.has_scalar_side
        self.has_few_planes = self.has_histograms and self.n_outputs == 1 and self.n_slots <= FEW_CLASSES
        self.value_unit, self._impurity_factor, self._impurity_exponent = 1.0, 1.0, 0
        self._target: Array = np.empty((0, 1), np.int32)
        # What moves with the rows of a sample, if anything does.
        self.lone_target, self.labels = np.empty(0), np.empty(0, np.uint8)
        if self.is_classification:
            self._impurity_factor = 1 / math.log(2) if name in _LOGARITHMIC else 1.0
            if self.has_few_planes:
                self.labels = targets.values[:, 0].astype(np.uint8)
            else:
                self._target = targets.values + np.cumsum([0, *self._counts[:-1]], dtype=np.int32)
            return
        values = targets.counted(weights)
        exponent = math.frexp(max(-float(values.min()), float(values.max())))[1] - 1
        self.value_unit = math.ldexp(1.0, exponent)
        self._impurity_exponent = exponent * (2 if name in ("squared_error", "friedman_mse") else 1)
        self._target = np.ascontiguousarray(values.T / self.value_unit)
        if self.has_scalar_side:
            self.lone_target = self._target[0]
        if name == "absolute_error":
            self._target_rank = rank_table(Table(targets.values, Schema(self.n_outputs))).ranks

    def write_impurities(self, own: Floats, out: Floats) -> None:
        """Write a tree's impurities in the user's units; or, if float64 cannot hold those, in proportion."""
        rescale(np.multiply(own, self._impurity_factor, out=out), self._impurity_exponent)

    def own_impurity(self, impurity: float) -> float:
        """Return an impurity, given in the user's units, in those of the kernels."""
        with np.errstate(over="ignore", under="ignore"):
            return float(np.ldexp(impurity / self._impurity_factor, -self._impurity_exponent))

    def new_criterion(self, weights: Weights) -> Any:
        """Return a criterion with room of its own, for one thread."""
        n_rows, n_outputs = len(weights.by_position), self.n_outputs
        if self.name == "absolute_error":
            return self._new_absolute_error(weights)
        if self.has_scalar_side:
            layout, n_cells = (TwoClasses, 0) if self.is_classification else (OneNumber, MOST_CELLS + CHUNK)
            return layout(self._loss, weights, np.empty(n_rows), aligned_zeros((4 * n_cells,), np.float64))
        slots = Slots(*np.zeros((4, self.n_slots + FLOATS)))
        if not self.is_classification:
            amounts: Floats = np.zeros(n_rows * math.ceil(n_outputs / FLOATS) * FLOATS)
            return ManyNumbers(
                self._loss, weights, slots, self._target, amounts, np.empty((n_outputs + 1, n_rows + 5))
            )
        rows, spare = np.empty(n_rows * n_outputs, np.int64), np.full((2, self.n_slots + 1), -1, np.int32)
        classes = FewClasses if self.has_few_planes else ManyClasses
        return classes(self._loss, weights, slots, self._target, rows, spare)

    def _new_absolute_error(self, weights: Weights) -> AbsoluteError:
        n_rows = len(weights.by_position)
        shape, tree_shape = (self.n_outputs, n_rows), (self.n_outputs, (2 << (n_rows - 1).bit_length()) + 2)
        return AbsoluteError(
            weights,
            self._target,
            self._target_rank,
            new_sorter(n_rows),
            np.empty(shape, np.int32),
            *map(np.empty, (shape, shape, tree_shape, tree_shape)),
        )
