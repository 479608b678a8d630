"""The criterion for several regression targets."""

from typing import Any

from hornbeam.arrays import Floats
from hornbeam.grow.greedy.criteria.interface import Side, Totals, load_weights, whole_lanes
from hornbeam.grow.greedy.criteria.losses import is_logarithmic
from hornbeam.grow.greedy.criteria.numbers import Extent, NodeTargets, extent_of, grid_scale, loss_unit, to_amounts
from hornbeam.grow.greedy.criteria.vector import Vector, VectorDetail, describe_slots, fill_left
from hornbeam.grow.greedy.sample import Sample, rows_in
from hornbeam.jit import helper
from hornbeam.jit.lanes import FLOATS, larger, load, store, total


class ManyNumbers(Vector):
    """Several regression targets. ``spare`` has a row per output for its extent and targets, and one more."""

    def summarise(self, sample: Sample, values: Floats) -> Totals:
        weight, unit = load_weights(self.weights, sample)
        weights, n_outputs, size, mass = self.weights.by_position, len(values), sample.size, 0.0
        for k in range(n_outputs):
            own, rows = self.spare[k], NodeTargets(self.spare[k][5:], weights, size, weight)
            for i in range(size):
                rows.target[i] = self.target[k, rows_in(sample)[i]]
            own[0], own[1], own[2], own[3], own[4] = extent_of(self.loss, rows)
            mass = larger(mass, own[4])
        scale, loss = grid_scale(mass), 0.0
        width, amounts = whole_lanes(n_outputs), self.spare[n_outputs]
        for k in range(n_outputs):
            own, rows = self.spare[k], NodeTargets(self.spare[k][5:], weights, size, weight)
            extent = Extent(own[0], own[1], own[2], own[3], own[4])
            self.slots.amount[k], part, values[k] = to_amounts(self.loss, rows, extent, scale, amounts)
            loss += part if extent.lowest < extent.highest else 0.0
            for i in range(size):
                self.rows[i * width + k] = amounts[i]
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
def _squares(criterion: Vector, k: int, left: Any, weight: float) -> Any:
    excess = left - weight * load(criterion.slots.mean, k)
    return excess * (excess * load(criterion.slots.stiffness, k) if is_logarithmic(criterion.loss) else excess)
