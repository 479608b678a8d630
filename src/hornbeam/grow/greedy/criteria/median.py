"""Absolute error, whose children predict weighted medians.

Each output keeps two Fenwick trees over the node's rows in order of target, one for all rows and one for the
left side. Moving a row and finding both medians then take O(log n).
"""

import math
from typing import NamedTuple

from hornbeam.arrays import Floats, Ints, Longs
from hornbeam.grow.entries import POSITION, RANK_SHIFT, Sorter, sort_entries
from hornbeam.grow.greedy.criteria.interface import Side, Totals, Weights, load_weights, to_whole
from hornbeam.grow.greedy.criteria.numbers import grid_scale
from hornbeam.grow.greedy.sample import Sample, rows_in
from hornbeam.jit import helper
from hornbeam.jit.lanes import add_to, bit_length, larger, where

_TRACE = 2.0**-31
_HALF_TOLERANCE = 1e-12  # fractional weights are rounded, so "exactly half" has to allow for that


class MedianDetail(NamedTuple):
    size: int  # of the Fenwick trees: a power of two, at least the number of rows
    origin: float  # the first output's median
    scale: float  # a residual on the grid stands for residual / scale


class Medians(NamedTuple):
    """Every array but `weights` has a row per output. A place is a row's index in order of target."""

    weights: Weights
    target: Floats
    target_rank: Ints  # per row of the table, the rank of its target
    sorter: Sorter
    place: Ints  # by position
    amount: Floats  # by position
    residual: Floats  # by place: the target less the node's median, on the grid
    every: Floats  # a Fenwick tree of (weight, amount) pairs
    left: Floats  # the same for the left side

    def summarise(self, sample: Sample, values: Floats) -> Totals:
        weight, unit = load_weights(self.weights, sample)
        rows, mass = rows_in(sample), 0.0
        for k in range(len(values)):
            for i in range(len(rows)):
                self.sorter.entries[i] = self.target_rank[k, rows[i]] << RANK_SHIFT | i
            values[k], part = _centre(self, k, rows, sort_entries(self.sorter, len(rows)), weight)
            mass += part
        size, scale = 1 << bit_length(len(rows) - 1), grid_scale(mass)
        for k in range(len(values)):
            _build_fenwick_tree(self, k, len(rows), size, scale)
        return Totals(
            weight,
            unit,
            mass * scale,
            mass * scale,
            unit / scale / len(values),
            0,
            MedianDetail(size, values[0], scale),
        )

    def new_side(self, totals: Totals, fill: float) -> Side:
        for k in range(len(self.left)):
            for j in range(2 * totals.detail.size + 2):
                self.left[k, j] = fill * self.every[k, j]
        return Side(fill * totals.weight, 0.0, 0.0)

    def add_row(self, totals: Totals, side: Side, position: int, sign: float) -> Side:
        weight = sign * self.weights.by_position[position]
        for k in range(len(self.left)):
            left, j = self.left[k], self.place[k, position] + 1
            pair = (weight, sign * self.amount[k, position])
            while j <= totals.detail.size:
                add_to(left, 2 * j, pair)
                j += j & -j  # adding the lowest set bit gives the next range that holds j
        return Side(side.weight + weight, 0.0, 0.0)

    def may_beat(self, totals: Totals, side: Side, floor: float) -> bool:
        return floor < math.inf

    def gain(self, totals: Totals, side: Side) -> float:
        # With tied targets many cuts leave both medians where they are, and gain nothing. The first would peel off
        # one row and grow a chain, so a trace of the difference between the sides' sums decides among them.
        gain, size = totals.loss, totals.detail.size
        for k in range(len(self.left)):
            excess = self.left[k, 2 * size + 1] - self.every[k, 2 * size + 1] * (side.weight / totals.weight)
            gain += _TRACE * abs(excess) - _fit_sides(self, k, size)[2]
        return gain

    def predictions(self, totals: Totals, side: Side) -> tuple[float, float]:
        size, origin, scale = totals.detail
        left, right, _ = _fit_sides(self, 0, size)
        return origin + left / scale, origin + right / scale

    def excess(self, totals: Totals, side: Side, out: Floats) -> int:
        for k in range(len(self.left)):
            out[k] = side.weight * _fit_sides(self, k, totals.detail.size)[0]
        return len(self.left)


@helper
def _centre(criterion: Medians, k: int, rows: Longs, entries: Longs, total: float) -> tuple[float, float]:
    """Give the rows their places and residuals for output k. Return the median and the loss."""
    weight, residual = criterion.weights.by_position, criterion.residual[k]
    for place in range(len(entries)):
        criterion.place[k, entries[place] & POSITION] = place
        residual[place] = criterion.target[k, rows[entries[place] & POSITION]]
    middle, passed = -1, 0.0
    while passed < total * (0.5 - _HALF_TOLERANCE):
        middle += 1
        passed += weight[entries[middle] & POSITION]
    median = residual[middle]
    if passed <= total * (0.5 + _HALF_TOLERANCE):
        median += (residual[middle + 1] - median) / 2
    loss = 0.0
    for place in range(len(entries)):
        residual[place] -= median
        loss += weight[entries[place] & POSITION] * abs(residual[place])
    return median, loss


@helper
def _build_fenwick_tree(criterion: Medians, k: int, n_rows: int, size: int, scale: float) -> None:
    """Put output k on the grid, and build its tree of all rows."""
    every, residual = criterion.every[k], criterion.residual[k]
    for j in range(2 * size + 2):
        every[j] = 0.0
    for i in range(n_rows):
        place, weight = criterion.place[k, i], criterion.weights.by_position[i]
        residual[place] *= scale
        criterion.amount[k, i] = to_whole(weight * residual[place])
        every[2 * place + 2], every[2 * place + 3] = weight, criterion.amount[k, i]
    for j in range(1, size):
        add_to(every, 2 * (j + (j & -j)), (every[2 * j], every[2 * j + 1]))  # j & -j is j's lowest set bit


@helper
def _fit_sides(criterion: Medians, k: int, size: int) -> tuple[float, float, float]:
    """Return the lower median of each side for output k, and the sum of their losses."""
    left, every, residual = criterion.left[k], criterion.every[k], criterion.residual[k]
    # Per side: the median's place, half the weight less that below the place, and the amount below the place.
    at, need, below = 0, left[2 * size] / 2, 0.0
    other_at, other_need, other_below = 0, every[2 * size] / 2 - need, 0.0
    step = size >> 1
    while step:
        j, other_j = 2 * (at + step), 2 * (other_at + step)
        take, other_take = left[j] < need, every[other_j] - left[other_j] < other_need
        at, other_at = at + where(take, step, 0), other_at + where(other_take, step, 0)
        need -= take * left[j]
        below += take * left[j + 1]
        other_need -= other_take * (every[other_j] - left[other_j])
        other_below += other_take * (every[other_j + 1] - left[other_j + 1])
        step >>= 1
    loss = every[2 * size + 1] - 2 * (below + other_below + need * residual[at] + other_need * residual[other_at])
    return residual[at], residual[other_at], larger(loss, 0.0)
