"""Criteria whose side is two numbers, a weight and an amount: two classes, or one regression target."""

import math
from typing import Any, NamedTuple

from hornbeam.arrays import Floats, Ints, Longs
from hornbeam.grow.greedy.criteria.binned import CHUNK, MOST_BINS, Chunk, Filling
from hornbeam.grow.greedy.criteria.interface import Side, Totals, Weights, load_weights, to_integers
from hornbeam.grow.greedy.criteria.losses import (
    ROUND_UP,
    Loss,
    ceiling_factor,
    class_loss,
    is_logarithmic,
    slot_ceiling,
    slot_gain,
    stiffness,
)
from hornbeam.grow.greedy.criteria.numbers import TINY, NodeTargets, extent_of, grid_scale, loss_unit, to_amounts
from hornbeam.grow.greedy.sample import Sample, load_labels
from hornbeam.jit import dispatched, helper
from hornbeam.jit.lanes import FLOATS, add_to, bits, larger, largest, load, spread, store, total, where
from hornbeam.jit.shuffles import evens, odds


class ScalarDetail(NamedTuple):
    amount: float  # of all the node's rows
    mean: float  # amount per weight
    rest: float  # with two classes, the first one's share
    stiffness: float  # the loss's, summed over the slots, times the node's weight
    weight_per_rise: float  # the least weight that can raise the excess by one
    weight_per_fall: float  # or lower it
    origin: float  # a mean on the grid stands for origin + mean / scale
    scale: float  # steps of the grid to one unit of the target


class Scalar(NamedTuple):
    """What the two share. ``side.first`` is the side's amount."""

    loss: Loss
    weights: Weights
    amounts: Floats  # by position
    bins: Floats  # see OneNumber

    def new_side(self, totals: Totals, fill: float) -> Side:
        return Side(fill * totals.weight, fill * totals.detail.amount, 0.0)

    def add_row(self, totals: Totals, side: Side, position: int, sign: float) -> Side:
        weight = self.weights.by_position[position]
        return Side(side.weight + sign * weight, side.first + sign * self.amounts[position], 0.0)

    def may_beat(self, totals: Totals, side: Side, floor: float) -> bool:
        excess = side.first - side.weight * totals.detail.mean
        return _exceeds(self, totals.detail, excess, side.weight, totals.weight - side.weight, floor) > 0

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

    def list_rows(self, totals: Totals, size: int, statistics: Floats) -> None:
        for i in range(0, size, FLOATS):
            weight, amount = load(self.weights.by_position, i), load(self.amounts, i)
            store(statistics[0], i, weight - amount if is_two_classes(self) else weight)
            store(statistics[1], i, amount)

    def side_at(self, totals: Totals, sums: Floats, bin: int) -> Side:
        amount = sums[1, bin]
        return Side(sums[0, bin] + amount if is_two_classes(self) else sums[0, bin], amount, 0.0)

    def edge_ceilings(self, totals: Totals, sums: Floats, bin: int) -> tuple[Any, Any]:
        left, amount = _sums_up_to(self, sums, bin)
        right = totals.weight - left
        excess = (amount * right - (totals.detail.amount - amount) * left) * (1 / totals.weight)
        return left, _ceiling(self, totals.detail, excess, left, right) * ceiling_factor(self.loss)

    def bins_may_beat(self, totals: Totals, sums: Floats, bin: int, floor: float) -> int:
        # The gain is greatest with all of the bin's rows that raise the excess on one side and all that lower
        # it on the other. For two classes these corners are exact.
        detail = totals.detail
        left, before = _sums_up_to(self, sums, bin - 1)
        through, after = _sums_up_to(self, sums, bin)
        if is_two_classes(self):
            rise = (after - before) * detail.rest
        else:
            rise = load(sums[2], bin) - load(sums[2], bin - 1)
        fall = rise - (after - before - (through - left) * detail.mean)
        rising, falling = rise * detail.weight_per_rise, fall * detail.weight_per_fall
        excess, right = before - left * detail.mean, totals.weight - through
        up = _exceeds(self, detail, excess + rise, left + rising, right + falling, floor)
        return up | _exceeds(self, detail, excess - fall, left + falling, right + rising, floor)


class TwoClasses(Scalar):
    """The amount is the second class's weight. The statistics are the two classes' weights."""

    def summarise(self, sample: Sample, values: Floats) -> Totals:
        weight, unit = load_weights(self.weights, sample)
        sums = spread(self.amounts, 0.0)
        for start in range(0, sample.size, FLOATS):
            parts = where(load_labels(sample, start) > 0, load(self.weights.by_position, start), 0.0)
            store(self.amounts, start, parts)
            sums += parts
        amount = total(sums)
        other = weight - amount
        loss = class_loss(self.loss, amount, other) + class_loss(self.loss, other, amount)
        mean, rest = amount / weight, other / weight
        stiff = (stiffness(self.loss, mean) + stiffness(self.loss, rest)) * weight * ROUND_UP
        return Totals(
            weight,
            unit,
            loss,
            loss,
            unit,
            2,
            ScalarDetail(amount, mean, rest, stiff, 1 / rest, 1 / mean, 0.0, 1.0),
        )

    def list_shares(self, totals: Totals, slots: Ints, shares: Floats) -> int:
        has_first, has_second = int(totals.detail.rest > 0), int(totals.detail.mean > 0)
        slots[has_first & has_second], shares[has_first & has_second] = 1, totals.detail.mean
        slots[0], shares[0] = 1 - has_first, where(has_first > 0, totals.detail.rest, 1.0)
        return has_first + has_second

    def count_statistics(self, totals: Totals, bounded: bool) -> int:
        return 2

    def prepare_rows(self, totals: Totals, chunk: Chunk, filling: Filling) -> None:
        for i in range(0, chunk.size, FLOATS):
            store(filling.parts, i, to_integers(load(self.weights.by_position, chunk.start + i)))
            is_second = load(self.amounts, chunk.start + i) > 0.0
            store(filling.parts, CHUNK + i, where(is_second, spread(filling.parts, filling.stride), 0))

    def load_row(self, totals: Totals, filling: Filling, chunk: Chunk, i: int) -> Any:
        return filling.parts[i], filling.statistics[filling.parts[CHUNK + i] :]

    def add_to_bin(self, bin: int, row: Any) -> None:
        weight, statistic = row
        statistic[bin] += weight

    def is_two_classes(self) -> bool:
        return True


class OneNumber(Scalar):
    """The statistics are weight, amount and, for bounds, the sum of the rows' positive excesses.

    While rows are added, a bin's three sums and its number of rows lie together in `bins`, so that one step adds
    them all. The prepared rows follow the bins.
    """

    def summarise(self, sample: Sample, values: Floats) -> Totals:
        weight, unit = load_weights(self.weights, sample)
        if sample.size == 1:  # as half the nodes of a full tree are
            values[0] = sample.target[0]
            return Totals(
                weight, unit, 0.0, 0.0, unit, 2, ScalarDetail(0.0, 0.0, 0.0, 0.0, 0.0, 0.0, values[0], 1.0)
            )
        rows = NodeTargets(sample.target, self.weights.by_position, sample.size, weight)
        extent = extent_of(self.loss, rows)
        scale, amount, loss = 1.0, 0.0, 0.0
        values[0] = extent.mean
        if extent.lowest < extent.highest:
            scale = grid_scale(extent.mass)
            amount, loss, values[0] = to_amounts(self.loss, rows, extent, scale, self.amounts)
        mean, ceiling = amount / weight, loss
        if 2 < sample.size <= FLOATS and not is_logarithmic(self.loss):
            ceiling = _gain_in_order_of_target(self, sample.size, weight, mean)
        rise = larger((extent.highest - extent.origin) * scale - mean, TINY)
        fall = larger(mean - (extent.lowest - extent.origin) * scale, TINY)
        stiff = stiffness(self.loss, mean) * weight * ROUND_UP
        detail = ScalarDetail(amount, mean, 0.0, stiff, 1 / rise, 1 / fall, extent.origin, scale)
        return Totals(weight, unit, loss, ceiling, unit * loss_unit(self.loss, scale), 2, detail)

    def count_statistics(self, totals: Totals, bounded: bool) -> int:
        return 2 + bounded

    def prepare_rows(self, totals: Totals, chunk: Chunk, filling: Filling) -> None:
        weights, amounts = self.weights.by_position[chunk.start :], self.amounts[chunk.start :]
        rows = self.bins[4 * MOST_BINS :]
        for i in range(chunk.size):
            weight, amount = weights[i], amounts[i]
            rows[4 * i], rows[4 * i + 1] = weight, amount
            rows[4 * i + 2], rows[4 * i + 3] = larger(amount - weight * totals.detail.mean, 0.0), 1.0

    def load_row(self, totals: Totals, filling: Filling, chunk: Chunk, i: int) -> Any:
        row = self.bins[4 * (MOST_BINS + i) :]
        return row[0], row[1], row[2], row[3]

    def add_to_bin(self, bin: int, row: Any) -> None:
        add_to(self.bins, 4 * bin, row)

    def counts_rows(self) -> bool:
        return True

    def collect(self, statistics: Longs, n_bins: int, bounded: bool, row_counts: Longs) -> None:
        for bin in range(0, n_bins, FLOATS):
            own = self.bins[4 * bin :]
            low = _take(own, 0), _take(own, FLOATS)
            high = _take(own, 2 * FLOATS), _take(own, 3 * FLOATS)
            first_and_third = evens(low[0], low[1]), evens(high[0], high[1])
            second_and_fourth = odds(low[0], low[1]), odds(high[0], high[1])
            store(statistics[0], bin, to_integers(evens(first_and_third[0], first_and_third[1])))
            store(statistics[1], bin, to_integers(evens(second_and_fourth[0], second_and_fourth[1])))
            if bounded:
                store(statistics[2], bin, to_integers(odds(first_and_third[0], first_and_third[1])))
            if len(row_counts):
                store(row_counts, bin, to_integers(odds(second_and_fourth[0], second_and_fourth[1])))

    def is_two_classes(self) -> bool:
        return False


@dispatched
def is_two_classes(criterion: Any) -> bool:
    return bool(criterion.is_two_classes())


@helper
def _gain_in_order_of_target(criterion: Scalar, size: int, weight: float, mean: float) -> float:
    """Return the best gain of any parting of a few rows. Some feature soon matches it, which ends the search."""
    own, parts = load(criterion.weights.by_position, 0), load(criterion.amounts, 0)
    left = amounts = spread(criterion.amounts, 0.0)
    for i in range(size):
        row_weight, amount = criterion.weights.by_position[i], criterion.amounts[i]
        is_lower = amount * own < parts * row_weight  # on the grid, where rounding may have changed the order
        left, amounts = where(is_lower, left + row_weight, left), where(is_lower, amounts + amount, amounts)
    gains = slot_ceiling(criterion.loss, amounts - left * mean, left, weight - left, mean)
    return float(largest(where((left > 0.0) & (left < weight), gains, 0.0)))


@helper
def _take(bins: Floats, start: int) -> Any:
    lanes = load(bins, start)
    store(bins, start, 0.0)
    return lanes


@helper
def _sums_up_to(criterion: Scalar, sums: Floats, bin: int) -> tuple[Any, Any]:
    """Return lanes of weights and of amounts."""
    first, amount = load(sums[0], bin), load(sums[1], bin)
    return first + amount if is_two_classes(criterion) else first, amount


@helper
def _ceiling(criterion: Scalar, detail: ScalarDetail, excess: Any, left: Any, right: Any) -> Any:
    ceiling = slot_ceiling(criterion.loss, excess, left, right, detail.mean)
    if not is_two_classes(criterion):
        return ceiling
    if not is_logarithmic(criterion.loss):
        return ceiling + ceiling
    return ceiling + slot_ceiling(criterion.loss, 0.0 - excess, left, right, detail.rest)


@helper
def _exceeds(criterion: Scalar, detail: ScalarDetail, excess: Any, left: Any, right: Any, floor: float) -> int:
    """Return a bit per lane: whether a bound on the gain is above `floor`. Some weight may be on neither side."""
    passing = bits(excess * excess * detail.stiffness > floor * left * right)
    if is_logarithmic(criterion.loss) and passing:
        passing &= ~bits(_ceiling(criterion, detail, excess, left, right) * ROUND_UP <= floor)
    return passing
