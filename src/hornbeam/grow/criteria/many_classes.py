"""The criteria for more than two classes, and for several outputs of classes."""

from typing import Any

from hornbeam.arrays import Floats, Ints
from hornbeam.grow.criteria.interface import Side, Totals, load_weights
from hornbeam.grow.criteria.losses import class_loss, is_logarithmic, slot_ceiling
from hornbeam.grow.criteria.scalar import ROUNDING_ROOM
from hornbeam.grow.criteria.vector import Detail, Vector, count_classes, describe_slots, fill_left
from hornbeam.grow.sample import Sample
from hornbeam.jit import helper
from hornbeam.jit.lanes import FLOATS, larger, load, spread, store, total


class ManyOutputClasses(Vector):
    """Only the classes that occur in a node get a slot, so small nodes are cheap however many there are.

    ``spare[0]`` maps a class to its slot, and is -1 between nodes. ``spare[1]`` maps back. A side keeps its
    `sum_of_squares` as ``first - 2 * weight * second + weight**2 * curvature``, which a row updates in O(1).
    """

    def summarise(self, sample: Sample, values: Floats) -> Totals:
        weight, unit = load_weights(self.weights, sample)
        slots, slot_of, class_of = self.slots, self.spare[0], self.spare[1]
        n_outputs, n_slots = count_classes(self), 0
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
        width, curvature = describe_slots(self, n_slots, weight)
        detail = Detail(n_slots, width, curvature, curvature * weight * weight * 2.0**-42)
        return Totals(weight, unit, loss, loss, unit / n_outputs, width, detail)

    def new_side(self, totals: Totals, fill: float) -> Side:
        weight, curvature = fill_left(self, totals, fill), totals.detail.curvature
        return Side(weight, weight * weight * curvature, weight * curvature)

    def sum_of_squares(self, totals: Totals, side: Side) -> float:
        weight, detail = side.weight, totals.detail
        return float(side.first + weight * (weight * detail.curvature - 2 * side.second) + detail.slack)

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


@helper
def _cell_weight(criterion: Vector, totals: Totals, cell: Floats) -> float:
    amounts = load(cell, 0)
    for k in range(FLOATS, totals.cell_size, FLOATS):
        amounts += load(cell, k)
    return total(amounts) / count_classes(criterion)
