"""What the search minimises: the rows' targets and weights, and the price of a leaf."""

import math
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Floats, Ints
from hornbeam.data.targets import TrainingSet

# Every leaf costs this share of the largest possible loss on top of the user's penalty. That is far more than
# rounding errors add up to, so equal losses go to the smaller tree.
_TIE_BREAK = 2.0**-40


class Problem(NamedTuple):
    """Per row: a class (0 in regression), a target (1 in classification), a weight, and the most it can lose."""

    label: Ints
    target: Floats
    weight: Floats
    max_loss: Floats
    n_classes: int  # 0 in regression
    leaf_price: float  # what each leaf adds to a tree's cost
    tolerance: float  # costs closer than this are equal
    min_leaf: int  # rows
    min_weight: float  # of a leaf


class Goal(NamedTuple):
    """The limits on the tree, and on the search."""

    max_depth: int  # splits on the way to a leaf
    min_leaf: int  # rows
    min_weight_share: float  # a leaf's least share of all weight
    leaf_penalty: float  # the cost of a leaf, in mean loss
    seconds: float  # after which the search stops


def new_problem(data: TrainingSet, goal: Goal) -> Problem:
    """Return the problem for rows of positive weight, in units that cannot overflow."""
    y, weight = data.targets.values[:, 0], _counts_or_shares(data.weights, data.table.n_rows)
    total = float(weight.sum())
    if data.targets.classes:
        label, target, max_loss = np.array(y, np.int32), np.ones(len(y)), weight
        worst, penalty = total, goal.leaf_penalty * total
    else:
        unit = 2.0 ** (math.frexp(np.abs(y).max())[1] - 1)
        label, target = np.zeros(len(y), np.int32), y / unit - y[0] / unit
        target -= weight @ target / total
        max_loss = weight * np.maximum(target - target.min(), target.max() - target) ** 2
        worst, penalty = float(weight @ target**2) or 1.0, goal.leaf_penalty / unit / unit * total
    step = math.ldexp(_TIE_BREAK, math.frexp(worst)[1])  # a power of two, so whole losses add up exactly
    n_classes = sum(data.targets.class_counts)
    price, min_weight = min(penalty, worst) + step, goal.min_weight_share * total * (1 - _TIE_BREAK)
    return Problem(label, target, weight, max_loss, n_classes, price, step / 2, goal.min_leaf, min_weight)


def _counts_or_shares(weights: Floats | None, n_rows: int) -> Floats:
    if weights is None or weights.min() == weights.max():
        return np.ones(n_rows)
    if weights.max() < 2**31 and not (weights % 1).any():
        return np.array(weights, np.float64)
    return np.ldexp(weights, -math.frexp(weights.max())[1]).clip(min=np.finfo(np.float64).tiny)


def sum_type(problem: Problem) -> type[np.number]:
    """Return the narrowest type that holds every sum of weights. The narrower, the more lanes."""
    if problem.n_classes and not (problem.weight % 1).any():
        for dtype in (np.int16, np.int32):
            if problem.weight.sum() <= np.iinfo(dtype).max:
                return dtype
    return np.float64
