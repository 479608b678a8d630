"""Fitting one node's formula: least squares on a few columns, which are chosen one after another.

Quinlan's M5 (1992) smooths a prediction with those of the nodes above it, which would give a leaf the terms of all
its ancestors. Here the *targets* are moved towards the parent's predictions before the terms are chosen. That
smooths as well, and the formula stays short.
"""

import math
from typing import NamedTuple

from hornbeam.arrays import Floats, Longs
from hornbeam.grow.linear.state import Design, Limits, Nodes, Workspace
from hornbeam.jit import helper, read_flag
from hornbeam.jit.lanes import FLOATS, larger, largest, load, smaller, smallest, spread, store, total, where

ROUNDING = 1e-12  # gains below this share of a sum of squares are rounding errors
_COLLINEAR = 1e-9  # the share of a column's squares below which it adds nothing to those chosen
_ROWS_PER_TERM = 3
_TERM_COST = 4.0  # variances of the noise: a term has to be two standard errors from zero
_FEW_COLUMNS = 16  # with more, a term or a split needs more evidence
_LEAST_SHARE = 0.001  # of the node's loss, times a term's place: one that saves less is not worth reading
_RIDGE = 4.0  # rows that pull each slope to zero, if the columns explain nothing
_PARENT_ROWS = 25.0  # that the parent's formula counts for
_STEIN = 1.5  # a factor on James and Stein's share, since choosing the terms adds to their gain by chance
_MOST_SMOOTHING = 0.7


class _Selection(NamedTuple):
    """The rules for choosing terms."""

    most: int
    floor: float  # the gain that a term has to beat
    rising_floor: float  # likewise, times the term's place in the formula
    score_cost: float  # on top of those, for each score that its column has fitted
    ridge: float  # a share of each column's squares


@helper
def fit_formula(design: Design, limits: Limits, work: Workspace, nodes: Nodes, node: int) -> None:
    """Fit a node, and leave its errors in `work.residual`. `work.fitted` holds the parent's predictions."""
    rows = work.rows[nodes.start[node] : nodes.stop[node]]
    weight = nodes.weight[node] = _gather(design, rows, work)
    most, smoothing, n_terms = int(weight / _ROWS_PER_TERM + 1e-6), 0.0, 0
    selection = _Selection(min(max(limits.max_terms, FLOATS - 2), most), 0.0, 0.0, 0.0, 0.0)
    for turn in range(2):  # the first fit only measures the noise, and how far the parent is off
        nodes.intercept[node] = _set_target(design, rows, work, smoothing, weight)
        squares = dot(work.residual, work.residual, len(rows))
        n_terms, explained = _choose(design, work, len(rows), selection, ROUNDING * squares)
        if turn == 0:
            loss = max(squares - explained, 0.0)
            noise = loss / max(weight - n_terms - 1, 1.0)
            ridge = limits.smoothing * _RIDGE * noise / max(squares, 1e-300)
            if node:
                chance = (n_terms + 1) * noise / max(_loss(design, rows, work) - loss, 1e-300)
                smoothing = _smoothing(limits, chance, weight)
            noise *= (1 - smoothing) ** 2
            floor = (_TERM_COST + search_cost(design)) * noise
            cost = 2 * noise * weight / nodes.weight[0]
            selection = _Selection(min(limits.max_terms, most), floor, _LEAST_SHARE * loss, cost, ridge)
            for k in range(len(work.chosen)):
                work.leading[k] = work.chosen[k]
    _solve(work, nodes, node, n_terms)
    _predict(design, rows, work, nodes, node, n_terms)
    nodes.loss[node] = dot(work.residual, work.residual, len(rows))


@helper
def search_cost(design: Design) -> float:
    """Return what the best of many columns gains by chance over the best of few, in variances of the noise."""
    return 2 * math.log(max(len(design.numbers) / _FEW_COLUMNS, 1.0))


@helper
def _smoothing(limits: Limits, chance: float, weight: float) -> float:
    """Return the parent's share in a node's targets.

    `chance` is the part of the node's gain on its parent that noise alone would give, by which James and Stein
    would shrink. M5's share by the number of rows holds too, unless there is next to no noise.
    """
    by_rows = min(_PARENT_ROWS / (_PARENT_ROWS + weight), 20 * chance)
    return min(limits.smoothing * min(max(_STEIN * chance, by_rows), 1.0), _MOST_SMOOTHING)


@helper
def dot(left: Floats, right: Floats, size: int) -> float:
    sums = spread(left, 0.0)
    for i in range(0, size, FLOATS):
        sums = sums + load(left, i) * load(right, i)
    return total(sums)


@helper
def _pad(vector: Floats, size: int) -> None:
    store(vector, (size - 1) // FLOATS * FLOATS, 0.0)


@helper
def _gather(design: Design, rows: Longs, work: Workspace) -> float:
    """Fill the block with some rows, and return their weight."""
    size, root, columns = len(rows), work.root, work.columns
    _pad(root, size)
    for i in range(size):
        root[i] = math.sqrt(design.weight[rows[i]])
    weight = dot(root, root, size)
    for feature in range(len(work.block)):
        source, column = design.numbers[feature], work.block[feature]
        store(column, (size - 1) // FLOATS * FLOATS, math.nan)
        for i in range(size):
            column[i] = source[rows[i]]
        centre, columns.low[feature], columns.high[feature] = _summary(column, root, size)
        farthest = spread(column, 0.0)
        for i in range(0, size, FLOATS):
            numbers = load(column, i)
            numbers = where(numbers == numbers, (numbers - centre) * load(root, i), 0.0)
            store(column, i, numbers)
            farthest = larger(farthest, numbers * numbers)
        columns.centre[feature], columns.square[feature] = centre, dot(column, column, size)
        # A row that weighs more than one stands for several.
        alone = min(largest(farthest), max(centre - columns.low[feature], columns.high[feature] - centre) ** 2)
        columns.support[feature] = 1 - alone * weight / max((weight - 1) * columns.square[feature], 1e-300)
    return weight


@helper
def _summary(column: Floats, root: Floats, size: int) -> tuple[float, float, float]:
    """Return the mean, the least and the greatest of the numbers that are present."""
    sums = weights = spread(column, 0.0)
    lows, highs = spread(column, math.inf), spread(column, -math.inf)
    for i in range(0, size, FLOATS):
        numbers, weight = load(column, i), load(root, i) * load(root, i)
        sums = sums + where(numbers == numbers, numbers * weight, 0.0)
        weights = weights + where(numbers == numbers, weight, 0.0)
        lows, highs = smaller(numbers, lows), larger(numbers, highs)
    low, high = smallest(lows), largest(highs)
    return min(max(total(sums) / total(weights), low), high) if total(weights) > 0 else 0.0, low, high


@helper
def _set_target(design: Design, rows: Longs, work: Workspace, smoothing: float, weight: float) -> float:
    """Move the targets by a share of the way to the parent's predictions, centre them, and return their mean."""
    size, target, first = len(rows), work.residual, design.target[rows[0]]
    _pad(target, size)
    for i in range(size):
        own = design.target[rows[i]]
        target[i] = (own - first + smoothing * (work.fitted[rows[i]] - own)) * work.root[i]
    mean = dot(target, work.root, size) / weight
    for i in range(0, size, FLOATS):
        store(target, i, load(target, i) - mean * load(work.root, i))
    return float(first + mean)


@helper
def _loss(design: Design, rows: Longs, work: Workspace) -> float:
    loss = 0.0
    for i in range(len(rows)):
        loss += design.weight[rows[i]] * (design.target[rows[i]] - work.fitted[rows[i]]) ** 2
    return loss


@helper
def _choose(design: Design, work: Workspace, size: int, selection: _Selection, tiny: float) -> tuple[int, float]:
    """Choose the column that lowers the loss most, again and again. Return their number and their gain."""
    columns, n_terms, explained = work.columns, 0, 0.0
    for feature in range(len(work.block)):
        columns.free[feature] = columns.square[feature] * (1 + selection.ridge)
        columns.product[feature] = dot(work.block[feature], work.residual, size)
    for k in range(len(work.chosen)):
        work.chosen[k] = -1
    while n_terms < selection.most and not read_flag(work.stop):
        best, best_gain = -1, 0.0
        floor = max(selection.floor, selection.rising_floor * (n_terms + 1), tiny)
        for feature in range(len(work.block)):
            if columns.free[feature] > _COLLINEAR * columns.square[feature]:
                gain = columns.product[feature] ** 2 / columns.free[feature]
                gain -= selection.score_cost * design.n_fitted[feature]
                # A slope that rests on one row is no evidence. Of two columns that say the same, the first wins.
                if gain * columns.support[feature] > floor and gain > best_gain * (1 + _COLLINEAR):
                    best, best_gain = feature, gain
        if best < 0:
            break
        _take(work, size, n_terms, best)
        explained += work.solution[n_terms] ** 2
        n_terms += 1
    return n_terms, explained


@helper
def _take(work: Workspace, size: int, term: int, chosen: int) -> None:
    """Remove from every column what the `chosen` one explains of it."""
    columns, factor, norm = work.columns, work.columns.factor, math.sqrt(work.columns.free[chosen])
    work.chosen[term], work.solution[term] = chosen, columns.product[chosen] / norm
    for feature in range(len(work.block)):
        product = dot(work.block[feature], work.block[chosen], size)
        for k in range(term):
            product -= factor[k, feature] * factor[k, chosen]
        factor[term, feature] = product / norm
        columns.free[feature] -= factor[term, feature] ** 2
        columns.product[feature] -= factor[term, feature] * work.solution[term]
    columns.free[chosen] = 0.0


@helper
def _solve(work: Workspace, nodes: Nodes, node: int, n_terms: int) -> None:
    terms, columns, solution = nodes.terms, work.columns, work.solution
    for k in range(n_terms - 1, -1, -1):
        feature, terms.gain[node, k] = work.chosen[k], solution[k] ** 2
        for later in range(k + 1, n_terms):
            solution[k] -= columns.factor[k, work.chosen[later]] * solution[later]
        solution[k] /= columns.factor[k, feature]
        terms.feature[node, k], terms.slope[node, k] = feature, solution[k]
        terms.centre[node, k] = columns.centre[feature]
        terms.low[node, k], terms.high[node, k] = columns.low[feature], columns.high[feature]


@helper
def _predict(design: Design, rows: Longs, work: Workspace, nodes: Nodes, node: int, n_terms: int) -> None:
    residual = work.residual
    for i in range(0, len(rows), FLOATS):
        sums = spread(residual, 0.0)
        for k in range(n_terms):
            sums = sums + work.solution[k] * load(work.block[work.chosen[k]], i)
        store(residual, i, sums)
    lowest, highest = math.inf, -math.inf
    for i in range(len(rows)):
        lowest, highest = min(lowest, design.target[rows[i]]), max(highest, design.target[rows[i]])
        work.fitted[rows[i]] = nodes.intercept[node] + residual[i] / work.root[i]
        residual[i] = (design.target[rows[i]] - work.fitted[rows[i]]) * work.root[i]
    nodes.lowest[node], nodes.highest[node] = lowest, highest
