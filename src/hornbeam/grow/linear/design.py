"""From a training set to the `Design` that a model tree's kernels read."""

import sys
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Floats, Longs
from hornbeam.data.ranks import Ranks, rank_table
from hornbeam.data.schema import Schema
from hornbeam.data.targets import TrainingSet
from hornbeam.grow.linear.state import NO_RANK, Design, Reach

_TAIL = 0.01  # of the rows at each end of a column, which have no say in where its outliers start
_FENCE = 2.0  # an outlier lies this many ranges of the other values beyond them
_WIDEST_EXPONENT = 960  # past it, a slope or a difference of two values could overflow
_MOST_REPEATS = 8  # on average, of weights that are read as repeated rows


class Coding(NamedTuple):
    """A design whose columns of levels have no scores yet, and the way back from its units."""

    design: Design
    schema: Schema
    ranked: Ranks
    levels: dict[int, Longs]  # each row's level, or one past the last if it has none
    fences: Floats  # (2, columns), in the table's units: formulas read a value beyond these as the fence itself
    units: Floats  # of each column's numbers
    target_unit: float
    weight_unit: float

    def squared(self, losses: Floats) -> Floats:
        """Return squared errors in the targets' unit."""
        with np.errstate(over="ignore", under="ignore"):
            return losses * self.target_unit * self.target_unit

    def reach(self, extrapolation: float) -> Reach:
        """Predictions never take a sign that no target has."""
        target, largest = self.design.target, sys.float_info.max / max(self.target_unit, 1.0)
        return Reach(extrapolation, -largest if target.min() < 0 else 0.0, largest if target.max() > 0 else 0.0)


def code(data: TrainingSet, n_jobs: int | None) -> Coding:
    """All rows must have a positive weight."""
    table, schema, target = data.table, data.table.schema, data.targets.values[:, 0]
    ranked, numbers = rank_table(table, n_jobs), np.array(table.values.T, np.float64, order="C")
    ranks = np.where(np.isnan(numbers), np.int32(NO_RANK), ranked.ranks)
    levels = {
        feature: np.nan_to_num(numbers[feature], nan=len(column.levels)).astype(np.int64)
        for feature, column in sorted(schema.types.items())
        if column.levels
    }
    weight_unit, repeats = _read_weights(data.weights)
    evidence = np.ones(table.n_rows) if data.weights is None else (data.weights / weight_unit).clip(1e-100)
    fences = np.array([_fences(ranked, feature, repeats) for feature in range(schema.n_features)]).T
    for side, feature in zip(*np.isfinite(fences).nonzero(), strict=True):
        fenced = (np.minimum if side else np.maximum)(numbers[feature], fences[side, feature])
        if _agreement(fenced, target, evidence) >= _agreement(numbers[feature], target, evidence):
            numbers[feature] = fenced
        else:  # the targets follow the outliers, so they are a long tail and no mistakes
            fences[side, feature] = np.inf if side else -np.inf
    numbers[list(levels)] = np.nan
    exponents, target_exponent = _exponents(numbers), int(_exponents(target))
    exponents[list(levels)] = target_exponent
    numbers[np.maximum(np.abs(exponents - target_exponent), exponents) > _WIDEST_EXPONENT] = np.nan
    units, target_unit = np.ldexp(1.0, exponents), 2.0**target_exponent
    numbers /= units[:, None]
    design = Design(
        numbers, ranks, target / target_unit, evidence, repeats is not None, np.zeros(schema.n_features)
    )
    return Coding(design, schema, ranked, levels, fences, units, target_unit, weight_unit)


def _exponents(numbers: Floats) -> Longs:
    """Return the power of two that brings the largest size along the last axis between one and two."""
    return np.asarray(np.frexp(np.fmax.reduce(np.abs(numbers), axis=-1, initial=0.0))[1] - 1, np.int64)


def _agreement(numbers: Floats, target: Floats, weights: Floats) -> float:
    """Return the squared correlation of the numbers that are present with their targets."""
    present = ~np.isnan(numbers)
    shares, pair = weights[present] / weights[present].sum(), np.stack([numbers[present], target[present]])
    pair = np.ldexp(pair, -_exponents(pair)[:, None])
    x, y = pair - (pair * shares).sum(axis=1, keepdims=True)
    return float((shares * x * y).sum() ** 2 / max((shares * x * x).sum() * (shares * y * y).sum(), 1e-300))


def _fences(ranked: Ranks, feature: int, repeats: Floats | None) -> tuple[float, float]:
    """Return where a column's outliers start. A side that has none is not fenced."""
    values = ranked.values[ranked.value_start[feature] : ranked.value_start[feature + 1]]
    if len(values) < 3:
        return -np.inf, np.inf
    below = np.bincount(ranked.ranks[feature], repeats)[: len(values)].cumsum()
    n_tail = max(1, int(_TAIL * below[-1]))
    low, high = values[below.searchsorted([n_tail, below[-1] - 1 - n_tail], side="right")].tolist()
    if below[-1] < 10 or low >= high:
        return -np.inf, np.inf
    low, high = low - _FENCE * (high - low), high + _FENCE * (high - low)
    return low if values[0] < low else -np.inf, high if values[-1] > high else np.inf


def _read_weights(weights: Floats | None) -> tuple[float, Floats | None]:
    """Return the weight that is one row of evidence, and how often each row is repeated if the weights say that.

    Small whole multiples of the least weight are repeats. Any other weights only say which rows matter more.
    """
    if weights is None:
        return 1.0, None
    least, most = float(weights.min()), float(weights.max())
    mean = float((weights / most).mean()) * most
    if mean <= _MOST_REPEATS * least and np.allclose(
        weights / least, repeats := (weights / least).round(), 0, 1e-9
    ):
        return least, repeats
    return mean, None
