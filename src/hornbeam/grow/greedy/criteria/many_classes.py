"""The criteria for more than two classes, and for several outputs of classes."""

from typing import Any

from hornbeam.arrays import Floats, Ints
from hornbeam.grow.greedy.criteria.binned import Chunk, Filling
from hornbeam.grow.greedy.criteria.interface import Side, Totals, load_weights, to_integers
from hornbeam.grow.greedy.criteria.losses import ROUND_UP, ceiling_factor, class_loss, is_logarithmic, slot_ceiling
from hornbeam.grow.greedy.criteria.vector import Vector, VectorDetail, count_classes, describe_slots, fill_left
from hornbeam.grow.greedy.sample import FEW_CLASSES, Sample, load_labels, rows_in
from hornbeam.jit import helper
from hornbeam.jit.lanes import (
    FLOATS,
    bits,
    count_bits,
    count_from,
    larger,
    load,
    lowest_bit,
    spread,
    store,
    total,
    union,
    where,
)


class ManyClasses(Vector):
    """Only the classes in a node get a slot and a statistic, so small nodes are cheap however many there are.

    ``spare[0]`` maps a class to its slot, and is -1 between nodes. ``spare[1]`` maps back. A side keeps its
    `sum_of_squares` as ``first - 2 * weight * second + weight**2 * curvature``, which a row updates in O(1).
    """

    def summarise(self, sample: Sample, values: Floats) -> Totals:
        weight, unit = load_weights(self.weights, sample)
        slots, slot_of, class_of = self.slots, self.spare[0], self.spare[1]
        n_outputs, n_slots = count_classes(self), 0
        for i in range(sample.size):
            for output in range(n_outputs):
                label = self.target[rows_in(sample)[i], output]
                if slot_of[label] < 0:
                    slot_of[label], class_of[n_slots], slots.amount[n_slots] = n_slots, label, 0.0
                    n_slots += 1
                self.rows[i * n_outputs + output] = slot = slot_of[label]
                slots.amount[slot] += self.weights.by_position[i]
        for k in range(n_slots):
            slot_of[class_of[k]] = -1
        return _totals(self, n_slots, weight, unit)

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
        first = second = 0.0  # apart from the side's, so that a row need not wait for the one before
        for output in range(n_outputs):
            k = self.rows[position * n_outputs + output]
            before = slots.left[k]
            slots.left[k] = after = before + weight
            pull = weight * slots.stiffness[k] if is_logarithmic(self.loss) else weight
            first += pull * (before + after)
            second += pull * slots.mean[k]
        return Side(side.weight + weight, side.first + first, side.second + second)

    def count_statistics(self, totals: Totals, bounded: bool) -> int:
        return totals.n_statistics

    def prepare_rows(self, totals: Totals, chunk: Chunk, filling: Filling) -> None:
        for i in range(0, chunk.size, FLOATS):
            store(filling.parts, i, to_integers(load(self.weights.by_position, chunk.start + i)))

    def load_row(self, totals: Totals, filling: Filling, chunk: Chunk, i: int) -> Any:
        slots = self.rows[(chunk.start + i) * count_classes(self) :]
        return filling.parts[i], filling.statistics[slots[0] * filling.stride :], slots, filling

    def add_to_bin(self, bin: int, row: Any) -> None:
        weight, first, slots, filling = row
        first[bin] += weight
        for output in range(1, count_classes(self)):
            filling.statistics[slots[output] * filling.stride + bin] += weight

    def list_rows(self, totals: Totals, size: int, statistics: Floats) -> None:
        for k in range(totals.n_statistics):
            for i in range(0, size, FLOATS):
                store(statistics[k], i, 0.0)
        for i in range(size):
            for output in range(count_classes(self)):
                statistics[self.rows[i * count_classes(self) + output], i] = self.weights.by_position[i]

    def side_at(self, totals: Totals, sums: Floats, bin: int) -> Side:
        slots, weight, first, second = self.slots, 0.0, 0.0, 0.0
        for k in range(totals.n_statistics):
            slots.left[k] = left = sums[k, bin]
            pull = left * slots.stiffness[k] if is_logarithmic(self.loss) else left
            weight, first, second = weight + left, first + pull * left, second + pull * slots.mean[k]
        store(slots.left, totals.n_statistics, 0.0)
        return Side(weight / count_classes(self), first, second)

    def edge_ceilings(self, totals: Totals, sums: Floats, bin: int) -> tuple[Any, Any]:
        slots, left, ceiling = self.slots, _weight_up_to(self, totals, sums, bin), spread(sums, 0.0)
        right, per_weight = totals.weight - left, 1 / totals.weight
        for k in range(totals.n_statistics):
            own = load(sums[k], bin)
            excess = (own * right - (slots.amount[k] - own) * left) * per_weight
            if is_logarithmic(self.loss):
                ceiling += slot_ceiling(self.loss, excess, left, right, slots.mean[k])
            else:
                ceiling += excess * excess
        if not is_logarithmic(self.loss):
            ceiling = ceiling * slot_ceiling(self.loss, 1.0, left, right, 0.0)
        return left, ceiling * ceiling_factor(self.loss)

    def bins_may_beat(self, totals: Totals, sums: Floats, bin: int, floor: float) -> int:
        # Each class gains most with its rows in the bin on one side and all others on the other.
        left, through = _weight_up_to(self, totals, sums, bin - 1), _weight_up_to(self, totals, sums, bin)
        right, ceiling = totals.weight - through, spread(sums, 0.0)
        for k in range(totals.n_statistics):
            before, after, mean = load(sums[k], bin - 1), load(sums[k], bin), self.slots.mean[k]
            own = after - before
            others = through - left - own
            up = slot_ceiling(self.loss, after - (left + own) * mean, left + own, right + others, mean)
            down = slot_ceiling(self.loss, before - (left + others) * mean, left + others, right + own, mean)
            ceiling += larger(up, larger(down, 0.0))
        return bits(ceiling * ROUND_UP > floor)

    def count_classes(self) -> int:
        return int(self.target.shape[1])


class FewClasses(ManyClasses):
    """One output of up to `FEW_CLASSES`. A node's classes are the bits of a word, and rows are read in lanes."""

    def summarise(self, sample: Sample, values: Floats) -> Totals:
        weight, unit = load_weights(self.weights, sample)
        seen = spread(self.rows, 0)
        for start in range(0, sample.size, FLOATS):
            seen = seen | where(count_from(start) < sample.size, 1 << load_labels(sample, start), 0)
        present = waiting = union(seen)
        n_slots, class_of, amount = 0, self.spare[1], self.slots.amount
        while waiting:  # two classes at a time
            rest = waiting & (waiting - 1)  # without its lowest bit
            one, other = lowest_bit(waiting), lowest_bit(rest | 1 << FEW_CLASSES)  # `other` may be no class
            class_of[n_slots], class_of[n_slots + 1] = one, other
            ones = others = spread(amount, 0.0)
            for start in range(0, sample.size, FLOATS):
                labels, own = load_labels(sample, start), load(self.weights.by_position, start)
                ones, others = where(labels == one, ones + own, ones), where(labels == other, others + own, others)
            amount[n_slots], amount[n_slots + 1] = total(ones), total(others)
            n_slots, waiting = n_slots + 1 + (rest != 0), rest & (rest - 1)
        for start in range(0, sample.size, FLOATS):  # a class's slot is the number of present ones below it
            store(self.rows, start, count_bits(present & (1 << load_labels(sample, start)) - 1))
        return _totals(self, n_slots, weight, unit)

    def count_classes(self) -> int:
        return 1


@helper
def _totals(criterion: ManyClasses, n_slots: int, weight: float, unit: float) -> Totals:
    amount, loss = criterion.slots.amount, 0.0
    for k in range(n_slots):
        loss += class_loss(criterion.loss, amount[k], weight - amount[k])
    width, curvature = describe_slots(criterion, n_slots, weight)
    detail = VectorDetail(n_slots, width, curvature, curvature * weight * weight * 2.0**-42)
    return Totals(weight, unit, loss, loss, unit / count_classes(criterion), n_slots, detail)


@helper
def _weight_up_to(criterion: Vector, totals: Totals, sums: Floats, bin: int) -> Any:
    amounts = load(sums[0], bin)
    for k in range(1, totals.n_statistics):
        amounts += load(sums[k], bin)
    return amounts / count_classes(criterion)
