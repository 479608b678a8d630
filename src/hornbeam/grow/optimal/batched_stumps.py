"""Batched stumps: the best last split under both sides of many splits at once, in one pass over an order.

Each lane stands for one split above. A row's *mark* has a bit per lane, set if the row goes left there. So a
row costs a few masked vector steps, and serves 8 to 32 splits. Results are rows of two sets of lanes: the left
sides' losses, then the right sides'.
"""

from typing import Any, NamedTuple

import numpy as np

from hornbeam.arrays import Array, Floats, Ints
from hornbeam.grow.optimal.problem import Problem, sum_type
from hornbeam.grow.optimal.stumps import LIGHTEST
from hornbeam.jit import dispatched, helper
from hornbeam.jit.lanes import BYTES, FLOATS, bits, lanes_of_bits, larger, load, smaller, spread, store, where


class LaneSides(NamedTuple):
    """The rows' marks, the number of rows on each side, and the fewest that a cut may leave in a leaf."""

    marks: Array  # per row, a bit for each lane in which it goes left
    sizes: Array  # (sides x lanes) rows
    min_leaf: int  # rows


class ClassStumps(NamedTuple):
    """Counts errors. With two classes, the first one's weights are negative."""

    weight: Array  # per row
    label: Ints  # per row, its class
    totals: Array  # (classes, sides x lanes): weights
    seen: Array  # like totals, of the rows before the cut
    correct: Array  # like totals: see `_scan_classes`

    def leaf_losses(self, order: Ints, marks: Array, out: Array) -> None:
        if len(self.totals) == 2:
            _total_two_classes(self, order, marks)
        else:
            _total_classes(self, order, marks)
        _store_errors(self.totals, self.totals, out)

    def stump_losses(self, order: Ints, sides: LaneSides, out: Array) -> None:
        if len(self.totals) == 2:
            _scan_two_classes(self, order, sides, out)
        else:
            _scan_classes(self, order, sides)
            _store_errors(self.totals, self.correct, out)


class NumberStumps(NamedTuple):
    """Sums squared errors."""

    weight: Floats  # per row
    target: Floats  # per row
    totals: Floats  # (3, sides x lanes): weights, means and losses

    def leaf_losses(self, order: Ints, marks: Array, out: Array) -> None:
        for side in range(2):  # a mark ^ -side has the bits of the lanes in which the row takes that side
            weight = total = loss = zero = spread(out, 0)
            for i in range(len(order)):
                row = order[i] >> 1
                own = where(lanes_of_bits(out, marks[row] ^ -side), self.weight[row], zero)
                weight, total = weight + own, total + own * self.target[row]
            mean = total / weight
            for i in range(len(order)):
                row = order[i] >> 1
                own = where(lanes_of_bits(out, marks[row] ^ -side), self.weight[row], zero)
                loss += own * (self.target[row] - mean) * (self.target[row] - mean)
            store(self.totals[0], side * FLOATS, weight)
            store(self.totals[1], side * FLOATS, mean)
            store(self.totals[2], side * FLOATS, loss)
            store(out, side * FLOATS, loss)

    def stump_losses(self, order: Ints, sides: LaneSides, out: Array) -> None:
        all_left, all_right = _sides(self.totals[0])
        left_mean, right_mean = _sides(self.totals[1])
        left_weight = right_weight = left_sum = right_sum = left_gain = right_gain = passed = zero = spread(out, 0)
        for i in range(len(order)):
            cut_left, cut_right, passed = _allowed_cuts(sides, order, i, passed)
            if order[i] & 1:
                left_gain = larger(where(cut_left, _gain(left_sum, left_weight, all_left), 0), left_gain)
                right_gain = larger(where(cut_right, _gain(right_sum, right_weight, all_right), 0), right_gain)
            row = order[i] >> 1
            left = where(lanes_of_bits(out, sides.marks[row]), self.weight[row], zero)
            right = self.weight[row] - left
            left_weight, left_sum = left_weight + left, left_sum + left * (self.target[row] - left_mean)
            right_weight, right_sum = right_weight + right, right_sum + right * (self.target[row] - right_mean)
        left_loss, right_loss = _sides(self.totals[2])
        _store_sides(out, left_loss - left_gain * all_left, right_loss - right_gain * all_right)


BatchedStumps = ClassStumps | NumberStumps


def make_batched_stumps(problem: Problem) -> BatchedStumps:
    """Return batched stumps for one thread."""
    if not problem.n_classes:
        return NumberStumps(problem.weight, problem.target, np.zeros((3, 2 * FLOATS)))
    signed = problem.weight * (2 * problem.label - 1) if problem.n_classes == 2 else problem.weight
    weight = signed.astype(sum_type(problem))
    totals, seen, correct = np.zeros((3, problem.n_classes, 2 * BYTES // weight.itemsize), weight.dtype)
    return ClassStumps(weight, problem.label, totals, seen, correct)


@dispatched
def leaf_losses(batch: BatchedStumps, order: Ints, marks: Array, out: Array) -> None:
    """Store each side's loss as a leaf, and get ready for `stump_losses`."""
    batch.leaf_losses(order, marks, out)


@dispatched
def stump_losses(batch: BatchedStumps, order: Ints, sides: LaneSides, out: Array) -> None:
    """Store each side's least loss with at most one cut of this order."""
    batch.stump_losses(order, sides, out)


@helper
def _sides(row: Array) -> tuple[Any, Any]:
    return load(row, 0), load(row, len(row) >> 1)


@helper
def _store_sides(row: Array, left: Any, right: Any) -> None:
    store(row, 0, left)
    store(row, len(row) >> 1, right)


@helper
def _allowed_cuts(sides: LaneSides, order: Ints, i: int, passed: Any) -> tuple[Any, Any, Any]:
    """Return which left and which right sides may be cut before entry i.

    `passed` counts the left sides' rows before that entry. It comes back with the entry counted.
    """
    left = right = -(order[i] & 1)  # every bit if the value changes here, else none
    if sides.min_leaf > 1:
        left_size, right_size = _sides(sides.sizes)
        left &= bits(smaller(passed, left_size - passed) > sides.min_leaf - 1)
        right &= bits(smaller(i - passed, right_size - (i - passed)) > sides.min_leaf - 1)
        passed = where(lanes_of_bits(sides.sizes, sides.marks[order[i] >> 1]), passed + 1, passed)
    return lanes_of_bits(sides.sizes, left), lanes_of_bits(sides.sizes, right), passed


@helper
def _gain(centred_sum: Any, weight: Any, whole: Any) -> Any:
    """Return the drop in squared error that a cut brings, per unit of the side's weight."""
    return centred_sum * centred_sum / (weight * larger(whole - weight, whole * LIGHTEST) + 1e-300)


@helper
def _total_two_classes(batch: ClassStumps, order: Ints, marks: Array) -> None:
    first = second = all_first = all_second = zero = spread(batch.weight, 0)
    for i in range(len(order)):
        row = order[i] >> 1
        goes_left, signed = lanes_of_bits(batch.weight, marks[row]), zero + batch.weight[row]
        negative, positive = smaller(signed, zero), larger(signed, zero)
        first, all_first = where(goes_left, first - negative, first), all_first - negative
        second, all_second = where(goes_left, second + positive, second), all_second + positive
    _store_sides(batch.totals[0], first, all_first - first)
    _store_sides(batch.totals[1], second, all_second - second)


@helper
def _scan_two_classes(batch: ClassStumps, order: Ints, sides: LaneSides, out: Array) -> None:
    """The best cuts are where the second class's lead over the first is highest and lowest."""
    both = left = left_high = left_low = right_high = right_low = passed = spread(out, 0)
    for i in range(len(order)):
        row, right = order[i] >> 1, both - left
        cut_left, cut_right, passed = _allowed_cuts(sides, order, i, passed)
        left_high = where(cut_left, larger(left, left_high), left_high)
        left_low = where(cut_left, smaller(left, left_low), left_low)
        right_high = where(cut_right, larger(right, right_high), right_high)
        right_low = where(cut_right, smaller(right, right_low), right_low)
        left = where(lanes_of_bits(out, sides.marks[row]), left + batch.weight[row], left)
        both += batch.weight[row]
    left_first, right_first = _sides(batch.totals[0])
    left_second, right_second = _sides(batch.totals[1])
    left_loss = smaller(left_second - left_high, left_first + left_low)
    _store_sides(out, left_loss, smaller(right_second - right_high, right_first + right_low))


@helper
def _clear(table: Array) -> None:
    for label in range(len(table)):
        _store_sides(table[label], 0, 0)


@helper
def _shares(batch: ClassStumps, row: int, marks: Array) -> tuple[Any, Any]:
    """Return the weight that a row adds to each left side, and to each right side."""
    left = where(lanes_of_bits(batch.weight, marks[row]), batch.weight[row], spread(batch.weight, 0))
    return left, batch.weight[row] - left


@helper
def _total_classes(batch: ClassStumps, order: Ints, marks: Array) -> None:
    _clear(batch.totals)
    for i in range(len(order)):
        totals = batch.totals[batch.label[order[i] >> 1]]
        left, right = _sides(totals)
        to_left, to_right = _shares(batch, order[i] >> 1, marks)
        _store_sides(totals, left + to_left, right + to_right)


@helper
def _scan_classes(batch: ClassStumps, order: Ints, sides: LaneSides) -> None:
    """Find, for each class, the most weight that is predicted right if that class is predicted after the cut.

    The majority before the cut only grows as the cut moves on. So between two rows of a class the last possible
    cut is its best, and a row touches only its own class, however many there are.
    """
    _clear(batch.seen)
    _clear(batch.correct)
    left_most = right_most = left_at_cut = right_at_cut = passed = spread(batch.weight, 0)
    for i in range(len(order)):
        row = order[i] >> 1
        cut_left, cut_right, passed = _allowed_cuts(sides, order, i, passed)
        left_at_cut = where(cut_left, left_most, left_at_cut)
        right_at_cut = where(cut_right, right_most, right_at_cut)
        seen, correct = batch.seen[batch.label[row]], batch.correct[batch.label[row]]
        left, right = _sides(correct)
        to_left, to_right = _shares(batch, row, sides.marks)
        _store_sides(correct, larger(left, left_at_cut) + to_left, larger(right, right_at_cut) + to_right)
        left, right = _sides(seen)
        left, right = left + to_left, right + to_right
        _store_sides(seen, left, right)
        left_most, right_most = larger(left, left_most), larger(right, right_most)


@helper
def _store_errors(totals: Array, correct: Array, out: Array) -> None:
    for start in range(0, len(out), len(out) >> 1):
        weight = most = spread(out, 0)
        for label in range(len(totals)):
            weight, most = weight + load(totals[label], start), larger(load(correct[label], start), most)
        store(out, start, weight - most)
