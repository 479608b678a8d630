"""Criteria whose side is a vector of amounts: many classes, or several outputs."""

import math
from typing import Any, NamedTuple

from hornbeam.arrays import Floats, Ints
from hornbeam.grow.criteria.interface import Side, Totals, Weights, load_weights
from hornbeam.grow.criteria.losses import Loss, class_loss, is_logarithmic, slot_ceiling, slot_gain, stiffness
from hornbeam.grow.criteria.numbers import Extent, extent_of, grid_scale, loss_unit, to_amounts
from hornbeam.grow.criteria.scalar import ROUNDING_ROOM
from hornbeam.grow.sample import Sample
from hornbeam.jit import dispatched, helper
from hornbeam.jit.lanes import FLOATS, larger, load, spread, store, total


class Detail(NamedTuple):
    n_slots: int  # in use in this node
    width: int  # n_slots rounded up to whole lanes
    curvature: float  # see Vector
    slack: float  # covers the rounding in the running sums


class Slots(NamedTuple):
    """Arrays with one item per slot in use. They are zero from the last slot to the end of its lanes."""

    amount: Floats
    mean: Floats
    stiffness: Floats
    left: Floats


class Vector(NamedTuple):
    """What the layouts share.

    The cheap test needs the sum over slots of ``stiffness * excess**2``. A side keeps it as
    ``first - 2 * weight * second + weight**2 * curvature``, which a row of one class updates in O(1).
    """

    loss: Loss
    weights: Weights
    slots: Slots
    target: Floats | Ints  # (outputs, rows) numbers, or (rows, outputs) classes numbered through all outputs
    rows: Floats | Ints  # flat, by position: amounts, or slots in use
    spare: Floats | Ints

    def may_beat(self, totals: Totals, side: Side, floor: float) -> bool:
        detail, slots, left, right = totals.detail, self.slots, side.weight, totals.weight - side.weight
        squares = side.first + left * (left * detail.curvature - 2 * side.second) + detail.slack
        passes: bool = squares * (totals.weight * ROUNDING_ROOM) > floor * left * right
        if is_logarithmic(self.loss) and passes:
            ceiling = spread(slots.left, 0.0)
            for k in range(0, detail.width, FLOATS):
                mean = load(slots.mean, k)
                ceiling += larger(
                    slot_ceiling(self.loss, load(slots.left, k) - left * mean, left, right, mean), 0.0
                )
            return total(ceiling) * ROUNDING_ROOM > floor
        return passes

    def gain(self, totals: Totals, side: Side) -> float:
        slots, left, right = self.slots, side.weight, totals.weight - side.weight
        gain, per_weight = 0.0, 1 / totals.weight
        for k in range(totals.detail.n_slots):
            rest = slots.amount[k] - slots.left[k]
            excess = (slots.left[k] * right - rest * left) * per_weight
            if not is_logarithmic(self.loss):
                gain += excess * excess
            elif slots.amount[k] > 0:
                if count_classes(self) == 0 and (slots.left[k] == 0 or rest == 0):
                    return -math.inf
                gain += slot_gain(self.loss, excess, left, right, slots.mean[k])
        return gain if is_logarithmic(self.loss) else gain * slot_gain(self.loss, 1.0, left, right, 0.0)

    def predictions(self, totals: Totals, side: Side) -> tuple[float, float]:
        return math.nan, math.nan

    def excess(self, totals: Totals, side: Side, out: Floats) -> int:
        for k in range(totals.detail.n_slots):
            out[k] = self.slots.left[k] - side.weight * self.slots.mean[k]
        return int(totals.detail.n_slots)

    def new_side(self, totals: Totals, fill: float) -> Side:
        for k in range(0, totals.detail.width, FLOATS):
            store(self.slots.left, k, load(self.slots.amount, k) * fill)
        weight, curvature = fill * totals.weight, totals.detail.curvature
        return Side(weight, weight * weight * curvature, weight * curvature)


class ManyOutputClasses(Vector):
    """Only the classes that occur in a node get a slot, so small nodes are cheap however many there are.

    ``spare[0]`` maps a class to its slot, and is -1 between nodes. ``spare[1]`` maps back.
    """

    def summarise(self, sample: Sample, values: Floats) -> Totals:
        weight, unit = load_weights(self.weights, sample)
        slots, slot_of, class_of, n_outputs, n_slots = (
            self.slots,
            self.spare[0],
            self.spare[1],
            count_classes(self),
            0,
        )
        for i in range(sample.size):
            for output in range(n_outputs):
                label = self.target[sample.row[i], output] if output else int(sample.target[i])
                if slot_of[label] < 0:
                    slot_of[label], class_of[n_slots], slots.amount[n_slots] = n_slots, label, 0.0
                    n_slots += 1
                self.rows[i * n_outputs + output] = slot = slot_of[label]
                slots.amount[slot] += self.weights.by_position[i]
        loss = 0.0
        for k in range(n_slots):
            slot_of[class_of[k]] = -1
            loss += class_loss(self.loss, slots.amount[k], weight - slots.amount[k])
        width, curvature = _describe_slots(self, n_slots, weight)
        detail = Detail(n_slots, width, curvature, curvature * weight * weight * 2.0**-42)
        return Totals(weight, unit, loss, loss, unit / n_outputs, width, detail)

    def list_shares(self, totals: Totals, slots: Ints, shares: Floats) -> int:
        for k in range(totals.detail.n_slots):
            slots[k], shares[k] = self.spare[1, k], self.slots.mean[k]
        return int(totals.detail.n_slots)

    def add_row(self, totals: Totals, side: Side, position: int, sign: float) -> Side:
        slots, weight, n_outputs = self.slots, sign * self.weights.by_position[position], count_classes(self)
        first, second = side.first, side.second
        for output in range(n_outputs):
            k = self.rows[position * n_outputs + output]
            before = slots.left[k]
            slots.left[k] = after = before + weight
            pull = weight * slots.stiffness[k] if is_logarithmic(self.loss) else weight
            first += pull * (before + after)
            second += pull * slots.mean[k]
        return Side(side.weight + weight, first, second)

    def load_row(self, totals: Totals, position: int) -> Any:
        slots = self.rows[position * count_classes(self) :]
        return self.weights.by_position[position], slots[0], slots

    def deposit(self, totals: Totals, cells: Floats, cell: int, row: Any) -> None:
        weight, first, slots = row
        cells[cell * totals.cell_size + first] += weight
        for output in range(1, count_classes(self)):
            cells[cell * totals.cell_size + slots[output]] += weight

    def add_cell(self, totals: Totals, side: Side, cells: Floats, cell: int) -> Side:
        slots = self.slots
        weight = side.weight + _cell_weight(self, totals, cells[cell * totals.cell_size :])
        first = second = spread(cells, 0.0)
        for k in range(0, totals.cell_size, FLOATS):
            left = load(slots.left, k) + load(cells, cell * totals.cell_size + k)
            store(slots.left, k, left)
            pull = left * load(slots.stiffness, k)
            first += pull * left
            second += pull * load(slots.mean, k)
        return Side(weight, total(first), total(second))

    def cell_may_beat(self, totals: Totals, side: Side, cell: Floats, floor: float) -> bool:
        # Each class gains most with its rows in the cell on one side and all others on the other.
        weight = _cell_weight(self, totals, cell)
        left, right = side.weight, totals.weight - side.weight - weight
        ceiling = spread(cell, 0.0)
        for k in range(0, totals.cell_size, FLOATS):
            own, mean, before = load(cell, k), load(self.slots.mean, k), load(self.slots.left, k)
            others = weight - own
            up = slot_ceiling(self.loss, before + own - (left + own) * mean, left + own, right + others, mean)
            down = slot_ceiling(self.loss, before - (left + others) * mean, left + others, right + own, mean)
            ceiling += larger(up, larger(down, 0.0))
        return weight > 0 and total(ceiling) * ROUNDING_ROOM > floor

    def count_classes(self) -> int:
        return int(self.target.shape[1])


class ManyClasses(ManyOutputClasses):
    """One output, known at compile time."""

    def count_classes(self) -> int:
        return 1


class ManyNumbers(Vector):
    """Several regression targets. ``spare`` has a row per output for its extent and targets, and one more."""

    def summarise(self, sample: Sample, values: Floats) -> Totals:
        weight, unit = load_weights(self.weights, sample)
        weights, n_outputs, size, mass = (self.weights.by_position, weight), len(values), sample.size, 0.0
        for k in range(n_outputs):
            own = self.spare[k]
            for i in range(size):
                own[5 + i] = self.target[k, sample.row[i]]
            own[0], own[1], own[2], own[3], own[4] = extent_of(self.loss, own[5:], size, weights)
            mass = larger(mass, own[4])
        scale, loss, width, amounts = (
            grid_scale(mass),
            0.0,
            (n_outputs + FLOATS - 1) & -FLOATS,
            self.spare[n_outputs],
        )
        for k in range(n_outputs):
            own = self.spare[k]
            extent = Extent(own[0], own[1], own[2], own[3], own[4])
            self.slots.amount[k], part, values[k] = to_amounts(
                self.loss, (extent, scale), weights, own[5:], size, amounts
            )
            loss += part if extent.lowest < extent.highest else 0.0
            for i in range(size):
                self.rows[i * width + k] = amounts[i]
        _describe_slots(self, n_outputs, weight)
        detail = Detail(n_outputs, width, 0.0, 0.0)
        return Totals(weight, unit, loss, loss, unit * loss_unit(self.loss, scale) / n_outputs, 0, detail)

    def list_shares(self, totals: Totals, slots: Ints, shares: Floats) -> int:
        return 0

    def add_row(self, totals: Totals, side: Side, position: int, sign: float) -> Side:
        slots, width, weight = (
            self.slots,
            totals.detail.width,
            side.weight + sign * self.weights.by_position[position],
        )
        squares = spread(slots.left, 0.0)
        for k in range(0, width, FLOATS):
            left = load(slots.left, k) + sign * load(self.rows, position * width + k)
            store(slots.left, k, left)
            excess = left - weight * load(slots.mean, k)
            squares += excess * (excess * load(slots.stiffness, k) if is_logarithmic(self.loss) else excess)
        return Side(weight, total(squares), 0.0)

    def count_classes(self) -> int:
        return 0


@dispatched
def count_classes(criterion: Any) -> int:
    """Return how many classes each row has: one per output, and none in regression."""
    return int(criterion.count_classes())


@helper
def _describe_slots(criterion: Vector, n_slots: int, weight: float) -> tuple[int, float]:
    """Fill in the slots' means and stiffness from their amounts. Return their width and curvature."""
    slots, curvature = criterion.slots, 0.0
    for k in range(n_slots):
        slots.mean[k] = mean = slots.amount[k] / weight
        slots.stiffness[k] = stiff = stiffness(criterion.loss, mean)
        curvature += stiff * mean * mean
    store(slots.amount, n_slots, 0.0)
    store(slots.mean, n_slots, 0.0)
    store(slots.stiffness, n_slots, 0.0)
    return (n_slots + FLOATS - 1) & -FLOATS, curvature


@helper
def _cell_weight(criterion: Vector, totals: Totals, cell: Floats) -> float:
    amounts = load(cell, 0)
    for k in range(FLOATS, totals.cell_size, FLOATS):
        amounts += load(cell, k)
    return total(amounts) / count_classes(criterion)
