"""Leaves and single splits, one row at a time."""

from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Floats, Ints, Longs
from hornbeam.grow.optimal.problem import Problem
from hornbeam.grow.optimal.sequences import OrderCache, Sequences, arranged, make_cache
from hornbeam.jit import helper, short_loop_kernel

# No side counts as lighter than this share of its node, or a rounding error could be divided by zero.
LIGHTEST = 1e-15


class LeafSums(NamedTuple):
    """A set of rows as a leaf. The loss of a split of it is `base` less the split's score."""

    weight: float  # of the rows
    mean: float  # 0 in classification
    base: float
    loss: float


def make_sums(problem: Problem) -> Floats:
    """Return an array for the sums by class: of a node in row 0, and of its left side in row 1."""
    return np.empty((2, max(problem.n_classes, 1)))


def leaf_cost(problem: Problem, orders: Ints) -> float:
    return _leaf_loss(problem, orders[0], make_sums(problem)) + problem.leaf_price


def best_stumps(problem: Problem, sequences: Sequences, orders: Ints, by_impurity: bool) -> tuple[Floats, Longs]:
    """Return each ordering's least loss, or Gini impurity, and the cut that has it. Infinity if there is none."""
    losses, cuts = np.empty(len(sequences.stored)), np.empty(len(sequences.stored), np.int64)
    cache = make_cache(sequences, orders.shape[1], False)
    _best_cuts(problem, sequences, orders, by_impurity, make_sums(problem), cache, losses, cuts)
    return losses, cuts


@helper
def sum_leaf(problem: Problem, order: Ints, sums: Floats) -> LeafSums:
    """Sum up the rows of an order, for `best_cut`."""
    total, weight, mean, base = sums[0], 0.0, 0.0, 0.0
    for label in range(len(total)):
        total[label] = 0.0
    for i in range(len(order)):
        row = order[i] >> 1
        weight += problem.weight[row]
        total[problem.label[row]] += problem.weight[row] * problem.target[row]
    if problem.n_classes:
        most = 0.0
        for label in range(len(total)):
            most = max(most, total[label])
        return LeafSums(weight, 0.0, weight, weight - most)
    mean, total[0] = total[0] / weight, 0.0
    for i in range(len(order)):
        row = order[i] >> 1
        base += problem.weight[row] * (problem.target[row] - mean) * (problem.target[row] - mean)
    return LeafSums(weight, mean, base, base)


@helper
def best_cut(problem: Problem, order: Ints, node: LeafSums, sums: Floats, by_impurity: bool) -> tuple[float, int]:
    """Return the least loss or impurity of any cut, and the first cut that has it."""
    left, weight = sums[1], 0.0
    for label in range(len(left)):
        left[label] = 0.0
    least, best = np.inf, 0
    for cut in range(1, len(order) - problem.min_leaf + 1):
        row = order[cut - 1] >> 1
        weight += problem.weight[row]
        left[problem.label[row]] += problem.weight[row] * (problem.target[row] - node.mean)
        rest = max(node.weight - weight, LIGHTEST * node.weight)
        if order[cut] & 1 and cut >= problem.min_leaf and min(weight, rest) >= problem.min_weight:
            if by_impurity or not problem.n_classes:
                loss = node.base - _squares(sums, weight, rest)
            else:
                loss = node.base - _majorities(sums)
            if loss < least - problem.tolerance:
                least, best = loss, cut
    return least, best


@helper
def _squares(sums: Floats, left_weight: float, right_weight: float) -> float:
    left, right = 0.0, 0.0
    for label in range(sums.shape[1]):
        rest = sums[0, label] - sums[1, label]
        left += sums[1, label] * sums[1, label]
        right += rest * rest
    return left / left_weight + right / right_weight


@helper
def _majorities(sums: Floats) -> float:
    left, right = 0.0, 0.0
    for label in range(sums.shape[1]):
        left, right = max(left, sums[1, label]), max(right, sums[0, label] - sums[1, label])
    return left + right


@short_loop_kernel
def _leaf_loss(problem: Problem, order: Ints, sums: Floats) -> float:
    return sum_leaf(problem, order, sums).loss


@short_loop_kernel
def _best_cuts(
    problem: Problem,
    sequences: Sequences,
    orders: Ints,
    by_impurity: bool,
    sums: Floats,
    cache: OrderCache,
    losses: Floats,
    cuts: Longs,
) -> None:
    node = sum_leaf(problem, orders[0], sums)
    for ordering in range(len(losses)):
        order = arranged(sequences, cache, orders[sequences.stored[ordering]], ordering)
        losses[ordering], cuts[ordering] = best_cut(problem, order, node, sums, by_impurity)
