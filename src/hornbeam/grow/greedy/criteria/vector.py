"""What criteria share whose side is a vector of amounts: many classes, or several outputs."""

import math
from typing import Any, NamedTuple

from hornbeam.arrays import Floats, Ints, Longs
from hornbeam.grow.greedy.criteria.interface import Side, Totals, Weights, whole_lanes
from hornbeam.grow.greedy.criteria.losses import ROUND_UP, Loss, is_logarithmic, slot_ceiling, slot_gain, stiffness
from hornbeam.jit import dispatched, helper
from hornbeam.jit.lanes import FLOATS, larger, load, spread, store, total


class VectorDetail(NamedTuple):
    n_slots: int  # in use in this node
    width: int  # n_slots rounded up to whole lanes
    curvature: float  # see ManyClasses
    slack: float  # covers the rounding in the running sums


class Slots(NamedTuple):
    """Arrays with one item per slot in use. They are zero from the last slot to the end of its lanes."""

    amount: Floats  # in the node
    mean: Floats  # amount per weight
    stiffness: Floats  # see `losses.stiffness`
    left: Floats  # the amount on the left side


class Vector(NamedTuple):
    """What the layouts share."""

    loss: Loss
    weights: Weights
    slots: Slots
    target: Floats | Ints  # flat numbers, row by row; or (rows, outputs) classes numbered through all outputs
    rows: Floats | Longs  # flat, by position: amounts, or slots in use
    spare: Floats | Ints  # see each layout

    def may_beat(self, totals: Totals, side: Side, floor: float) -> bool:
        detail, slots, left, right = totals.detail, self.slots, side.weight, totals.weight - side.weight
        squares = sum_of_squares(self, totals, side)
        passes: bool = squares * (totals.weight * ROUND_UP) > floor * left * right
        if is_logarithmic(self.loss) and passes:
            ceiling = spread(slots.left, 0.0)
            for k in range(0, detail.width, FLOATS):
                mean = load(slots.mean, k)
                ceiling += larger(
                    slot_ceiling(self.loss, load(slots.left, k) - left * mean, left, right, mean), 0.0
                )
            return total(ceiling) * ROUND_UP > floor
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

    def excess(self, totals: Totals, side: Side, out: Floats) -> int:
        for k in range(totals.detail.n_slots):
            out[k] = self.slots.left[k] - side.weight * self.slots.mean[k]
        return int(totals.detail.n_slots)


@dispatched
def count_classes(criterion: Any) -> int:
    """Return how many classes each row has: one per output, and none in regression."""
    return int(criterion.count_classes())


@dispatched
def sum_of_squares(criterion: Any, totals: Totals, side: Side) -> float:
    """Return at least the sum over slots of ``stiffness * excess**2``."""
    return float(criterion.sum_of_squares(totals, side))


@helper
def fill_left(criterion: Vector, totals: Totals, fill: float) -> float:
    for k in range(0, totals.detail.width, FLOATS):
        store(criterion.slots.left, k, load(criterion.slots.amount, k) * fill)
    return fill * totals.weight


@helper
def describe_slots(criterion: Vector, n_slots: int, weight: float) -> tuple[int, float]:
    """Fill in the slots' means and stiffness from their amounts. Return their width and curvature."""
    slots, curvature = criterion.slots, 0.0
    for k in range(n_slots):
        slots.mean[k] = mean = slots.amount[k] / weight
        slots.stiffness[k] = stiff = stiffness(criterion.loss, mean)
        curvature += stiff * mean * mean
    store(slots.amount, n_slots, 0.0)
    store(slots.mean, n_slots, 0.0)
    store(slots.stiffness, n_slots, 0.0)
    return whole_lanes(n_slots), curvature
