"""The criterion for several regression targets."""

import math
from typing import Any

from hornbeam.arrays import Floats
from hornbeam.grow.greedy.criteria.interface import Side, Totals, load_weights, whole_lanes
from hornbeam.grow.greedy.criteria.losses import is_logarithmic, row_loss
from hornbeam.grow.greedy.criteria.numbers import TINY, amount_of, extent_from, grid_scale, loss_unit
from hornbeam.grow.greedy.criteria.vector import Vector, VectorDetail, describe_slots, fill_left
from hornbeam.grow.greedy.sample import Sample, rows_in
from hornbeam.jit import helper
from hornbeam.jit.lanes import FLOATS, count_from, larger, largest, load, smaller, spread, store, total, where

_MEAN, _ORIGIN, _SPAN, _VALUE, N_SPARE = range(5)  # the lines of `spare`


class ManyNumbers(Vector):
    """Several regression targets, which lie side by side in lanes. ``spare`` has the lines above, by output."""

    def summarise(self, sample: Sample, values: Floats) -> Totals:
        weight, unit = load_weights(self.weights, sample)
        n_outputs, width, mass, loss = len(values), whole_lanes(len(values)), 0.0, 0.0
        for first in range(0, width, FLOATS):
            mass = larger(mass, _load_targets(self, sample, n_outputs, first, weight))
        scale = grid_scale(mass)
        for first in range(0, width, FLOATS):
            loss += _to_amounts(self, sample.size, n_outputs, first, weight, scale)
        for k in range(n_outputs):
            values[k] = self.spare[_VALUE, k]
        describe_slots(self, n_outputs, weight)
        detail = VectorDetail(n_outputs, width, 0.0, 0.0)
        return Totals(weight, unit, loss, loss, unit * loss_unit(self.loss, scale) / n_outputs, 0, detail)

    def new_side(self, totals: Totals, fill: float) -> Side:
        return Side(fill_left(self, totals, fill), 0.0, load(self.slots.left, 0))

    def add_row(self, totals: Totals, side: Side, position: int, sign: float) -> Side:
        # ``side.second`` repeats the first lanes of the left amounts, so that rows need not wait on memory.
        left, amounts = self.slots.left, self.rows[position * totals.detail.width :]
        first = side.second + sign * load(amounts, 0)
        store(left, 0, first)
        for k in range(FLOATS, totals.detail.width, FLOATS):
            store(left, k, load(left, k) + sign * load(amounts, k))
        return Side(side.weight + sign * self.weights.by_position[position], 0.0, first)

    def sum_of_squares(self, totals: Totals, side: Side) -> float:
        squares = _squares(self, 0, side.second, side.weight)
        for k in range(FLOATS, totals.detail.width, FLOATS):
            squares += _squares(self, k, load(self.slots.left, k), side.weight)
        return total(squares)

    def count_classes(self) -> int:
        return 0


@helper
def _load_targets(criterion: Vector, sample: Sample, n_outputs: int, first: int, weight: float) -> float:
    """Copy eight outputs from the `first` on to `rows`, and note their extents. Return the greatest mass."""
    rows, width, spare = rows_in(sample), whole_lanes(n_outputs), criterion.spare
    is_output, amounts = count_from(first) < n_outputs, spread(spare, 0.0)
    sizes, lowest, highest = amounts, spread(spare, math.inf), spread(spare, -math.inf)
    for i in range(sample.size):
        targets = where(is_output, load(criterion.target, rows[i] * n_outputs + first), 0.0)
        store(criterion.rows, i * width + first, targets)
        parts = targets * criterion.weights.by_position[i]
        amounts, sizes = amounts + parts, sizes + larger(parts, 0.0 - parts)
        lowest, highest = smaller(lowest, targets), larger(highest, targets)
    extent = extent_from(criterion.loss, amounts, sizes, lowest, highest, weight)
    store(spare[_MEAN], first, extent.mean)
    store(spare[_ORIGIN], first, extent.origin)
    store(spare[_SPAN], first, highest - lowest)
    return float(largest(extent.mass))


@helper
def _to_amounts(criterion: Vector, size: int, n_outputs: int, first: int, weight: float, scale: float) -> float:
    """Turn eight outputs in `rows` into amounts, as `numbers.to_amounts` does one. Return their loss."""
    loss, spare, weights, width = (
        criterion.loss,
        criterion.spare,
        criterion.weights.by_position,
        whole_lanes(n_outputs),
    )
    mean, origin, logs = load(spare[_MEAN], first), load(spare[_ORIGIN], first), 0.0
    for k in range(first, smaller(first + FLOATS, n_outputs) if is_logarithmic(loss) else 0):
        own = spare[_MEAN, k]
        for i in range(size if spare[_SPAN, k] > 0 else 0):
            logs += weights[i] * row_loss(loss, (criterion.rows[i * width + k] - own) * scale, own * scale)
    amounts = drifts = squares = spread(spare, 0.0)
    for i in range(size):
        targets = load(criterion.rows, i * width + first)
        residuals, whole = (targets - mean) * scale, amount_of(loss, targets, weights[i], origin, scale)
        store(criterion.rows, i * width + first, whole)
        parts = residuals * weights[i]
        amounts, drifts, squares = amounts + whole, drifts + parts, squares + parts * residuals
    store(criterion.slots.amount, first, amounts)
    store(spare[_VALUE], first, mean + drifts / weight / scale)
    own_loss = logs if is_logarithmic(loss) else total(squares - drifts * drifts / weight)
    return float(larger(own_loss, TINY)) if largest(load(spare[_SPAN], first)) > 0 else 0.0


@helper
def _squares(criterion: Vector, k: int, left: Any, weight: float) -> Any:
    excess = left - weight * load(criterion.slots.mean, k)
    return excess * (excess * load(criterion.slots.stiffness, k) if is_logarithmic(criterion.loss) else excess)
