"""Criteria whose side is two numbers, a weight and an amount: two classes, or one regression target."""

import math
from typing import Any, NamedTuple

from hornbeam.arrays import Floats, Ints
from hornbeam.grow.criteria.interface import Side, Totals, Weights, load_weights
from hornbeam.grow.criteria.losses import Loss, class_loss, is_logarithmic, slot_ceiling, slot_gain, stiffness
from hornbeam.grow.criteria.numbers import TINY, extent_of, grid_scale, loss_unit, to_amounts
from hornbeam.grow.sample import Sample
from hornbeam.jit import dispatched, helper
from hornbeam.jit.lanes import FLOATS, add_to, larger, largest, load, spread, store, total, where

ROUNDING_ROOM = 1 + 1e-9  # bounds are raised by this factor, so that rounding cannot hide a tie


class Detail(NamedTuple):
    amount: float
    mean: float  # amount per weight
    rest: float  # with two classes, the first one's share
    stiffness: float
    weight_per_rise: float  # the least weight that can raise the excess by one
    weight_per_fall: float
    origin: float  # a mean on the grid stands for origin + mean / scale
    scale: float


class Scalar(NamedTuple):
    """What the two share. ``side.first`` is the side's amount."""

    loss: Loss
    weights: Weights
    amounts: Floats  # by position

    def new_side(self, totals: Totals, fill: float) -> Side:
        return Side(fill * totals.weight, fill * totals.detail.amount, 0.0)

    def add_row(self, totals: Totals, side: Side, position: int, sign: float) -> Side:
        weight = self.weights.by_position[position]
        return Side(side.weight + sign * weight, side.first + sign * self.amounts[position], 0.0)

    def may_beat(self, totals: Totals, side: Side, floor: float) -> bool:
        excess = side.first - side.weight * totals.detail.mean
        return _exceeds(self, totals.detail, excess, (side.weight, totals.weight - side.weight), floor)

    def gain(self, totals: Totals, side: Side) -> float:
        detail, left, right = totals.detail, side.weight, totals.weight - side.weight
        rest = detail.amount - side.first
        excess = (side.first * right - rest * left) / totals.weight
        if is_two_classes(self):
            first = slot_gain(self.loss, -excess, left, right, detail.rest)
            return first + slot_gain(self.loss, excess, left, right, detail.mean)
        if is_logarithmic(self.loss) and (side.first == 0 or rest == 0):
            return -math.inf
        return slot_gain(self.loss, excess, left, right, detail.mean)

    def predictions(self, totals: Totals, side: Side) -> tuple[float, float]:
        detail = totals.detail
        left, right = side.first / side.weight, (detail.amount - side.first) / (totals.weight - side.weight)
        return detail.origin + left / detail.scale, detail.origin + right / detail.scale

    def excess(self, totals: Totals, side: Side, out: Floats) -> int:
        out[0] = side.first - side.weight * totals.detail.mean
        return 1

    def add_cell(self, totals: Totals, side: Side, cells: Floats, cell: int) -> Side:
        weight, amount, _ = read_cell(self, totals, cells[cell * totals.cell_size :])
        return Side(side.weight + weight, side.first + amount, 0.0)

    def cell_may_beat(self, totals: Totals, side: Side, cell: Floats, floor: float) -> bool:
        # The gain is greatest with all of the cell's rows that raise the excess on one side and all that lower
        # it on the other. For two classes these corners are exact.
        detail = totals.detail
        weight, amount, rise = read_cell(self, totals, cell)
        fall = rise - (amount - weight * detail.mean)
        rising, falling = rise * detail.weight_per_rise, fall * detail.weight_per_fall
        excess, left, right = (
            side.first - side.weight * detail.mean,
            side.weight,
            totals.weight - side.weight - weight,
        )
        up = _exceeds(self, detail, excess + rise, (left + rising, right + falling), floor)
        return up | _exceeds(self, detail, excess - fall, (left + falling, right + rising), floor)


class TwoClasses(Scalar):
    """The amount is the second class's weight. A cell holds the weight of each class."""

    def summarise(self, sample: Sample, values: Floats) -> Totals:
        weight, unit = load_weights(self.weights, sample)
        sums = spread(self.amounts, 0.0)
        for start in range(0, sample.size, FLOATS):
            parts = load(self.weights.by_position, start) * load(sample.target, start)
            store(self.amounts, start, parts)
            sums += parts
        amount = total(sums)
        other = weight - amount
        loss = class_loss(self.loss, amount, other) + class_loss(self.loss, other, amount)
        mean, rest = amount / weight, other / weight
        stiff = (stiffness(self.loss, mean) + stiffness(self.loss, rest)) * weight * ROUNDING_ROOM
        return Totals(
            weight, unit, loss, loss, unit, 2, Detail(amount, mean, rest, stiff, 1 / rest, 1 / mean, 0.0, 1.0)
        )

    def list_shares(self, totals: Totals, slots: Ints, shares: Floats) -> int:
        has_first, has_second = int(totals.detail.rest > 0), int(totals.detail.mean > 0)
        slots[has_first & has_second], shares[has_first & has_second] = 1, totals.detail.mean
        slots[0], shares[0] = 1 - has_first, where(has_first > 0, totals.detail.rest, 1.0)
        return has_first + has_second

    def load_row(self, totals: Totals, position: int) -> Any:
        return int(self.amounts[position] > 0), self.weights.by_position[position]

    def deposit(self, totals: Totals, cells: Floats, cell: int, row: Any) -> None:
        cells[2 * cell + row[0]] += row[1]

    def read_cell(self, totals: Totals, cell: Floats) -> tuple[float, float, float]:
        return cell[0] + cell[1], cell[1], cell[1] * totals.detail.rest

    def is_two_classes(self) -> bool:
        return True


class OneNumber(Scalar):
    """A cell holds weight, amount, the sum of the rows' positive excesses, and a float of padding."""

    def summarise(self, sample: Sample, values: Floats) -> Totals:
        weight, unit = load_weights(self.weights, sample)
        weights = (self.weights.by_position, weight)
        extent = extent_of(self.loss, sample.target, sample.size, weights)
        scale, amount, loss = 1.0, 0.0, 0.0
        values[0] = extent.mean
        if extent.lowest < extent.highest:
            scale = grid_scale(extent.mass)
            amount, loss, values[0] = to_amounts(
                self.loss, (extent, scale), weights, sample.target, sample.size, self.amounts
            )
        mean, ceiling = amount / weight, loss
        if 2 < sample.size <= FLOATS and not is_logarithmic(self.loss):
            ceiling = _gain_in_order_of_target(self, sample, weight, mean)
        rise = larger((extent.highest - extent.origin) * scale - mean, TINY)
        fall = larger(mean - (extent.lowest - extent.origin) * scale, TINY)
        stiff = stiffness(self.loss, mean) * weight * ROUNDING_ROOM
        detail = Detail(amount, mean, 0.0, stiff, 1 / rise, 1 / fall, extent.origin, scale)
        return Totals(weight, unit, loss, ceiling, unit * loss_unit(self.loss, scale), 4, detail)

    def list_shares(self, totals: Totals, slots: Ints, shares: Floats) -> int:
        return 0

    def load_row(self, totals: Totals, position: int) -> Any:
        weight, amount = self.weights.by_position[position], self.amounts[position]
        return weight, amount, larger(amount - weight * totals.detail.mean, 0.0), 0.0

    def deposit(self, totals: Totals, cells: Floats, cell: int, row: Any) -> None:
        add_to(cells, 4 * cell, row)

    def read_cell(self, totals: Totals, cell: Floats) -> tuple[float, float, float]:
        return cell[0], cell[1], cell[2]

    def is_two_classes(self) -> bool:
        return False


@dispatched
def read_cell(criterion: Any, totals: Totals, cell: Floats) -> tuple[float, float, float]:
    """Return a cell's weight, its amount, and the most that its rows can raise the excess."""
    return criterion.read_cell(totals, cell)  # type: ignore[no-any-return]


@dispatched
def is_two_classes(criterion: Any) -> bool:
    return bool(criterion.is_two_classes())


@helper
def _gain_in_order_of_target(criterion: Scalar, sample: Sample, weight: float, mean: float) -> float:
    """Return the best gain of any parting of a few rows. Some feature soon matches it, which ends the search."""
    targets, left = load(sample.target, 0), spread(sample.target, 0.0)
    amounts = left
    for i in range(sample.size):
        left += where(targets > sample.target[i], criterion.weights.by_position[i], spread(sample.target, 0.0))
        amounts += where(targets > sample.target[i], criterion.amounts[i], spread(sample.target, 0.0))
    gains = slot_ceiling(criterion.loss, amounts - left * mean, left, weight - left, mean)
    return float(largest(where((left > 0.0) & (left < weight), gains, 0.0)))


@helper
def _exceeds(criterion: Scalar, detail: Detail, excess: float, weights: tuple[float, float], floor: float) -> bool:
    """Return whether a bound on the gain is above `floor`. The weights may sum to less than the node's."""
    left, right = weights
    passes = excess * excess * detail.stiffness > floor * left * right
    if is_logarithmic(criterion.loss) and passes:
        ceiling = slot_ceiling(criterion.loss, excess, left, right, detail.mean)
        if is_two_classes(criterion):
            ceiling += slot_ceiling(criterion.loss, -excess, left, right, detail.rest)
        return not ceiling * ROUNDING_ROOM <= floor
    return passes
