"""What the searches ask of a criterion.

Terms
-----
position
    A row's place among the rows of the node that was last summarised.
slot
    One of the numbers that a leaf predicts: a class, or an output.
amount
    What a row adds to a slot: its weight for its class, or its weight times its target.
side
    The rows left of a cut. The others are on the right.
gain
    The drop in weight times impurity that a cut brings.

Within a node, weights and amounts are scaled and rounded to whole numbers whose sums stay below 2**51. Sums and
differences of floats are then exact: they depend neither on the order of the rows nor on the search method.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np

from hornbeam.arrays import Floats, Ints
from hornbeam.grow.greedy.sample import Sample, load_counts
from hornbeam.jit import dispatched, helper
from hornbeam.jit.lanes import FLOATS, count_from, larger, load, reinterpret, spread, store, total, where

GRID = 2.0**50
_ROUNDER = 1.5 * 2.0**52  # adding it leaves a number's nearest integer in the low bits of the float
_ROUNDER_BITS = int(np.float64(_ROUNDER).view(np.int64))


class Weights(NamedTuple):
    """The weights of the current node's rows."""

    by_position: Floats  # on the node's grid, and zero from the last row to the end of its lanes
    grid: float  # what a node's weights are scaled to sum to; zero if they are small whole numbers already


class Totals(NamedTuple):
    """A node's summary, on its grid."""

    weight: float  # of all its rows
    weight_unit: float  # what a weight of one on the grid stands for
    loss: float  # weight times impurity; zero if the node is pure
    ceiling: float  # no cut can gain more
    loss_unit: float  # likewise for a loss of one
    n_statistics: int  # that the gains at the edges need; zero if the criterion has no histograms
    detail: Any  # the criterion's own


class Side(NamedTuple):
    """A side's weight, and two sums of the criterion's choosing. It may keep more in its own arrays."""

    weight: float
    first: float  # see each criterion
    second: Any  # likewise


class Criterion(Protocol):
    """The methods behind the functions below, which kernels call instead. The other functions have defaults."""

    def summarise(self, sample: Sample, values: Floats) -> Totals: ...
    def new_side(self, totals: Totals, fill: float) -> Side: ...
    def add_row(self, totals: Totals, side: Side, position: int, sign: float) -> Side: ...
    def may_beat(self, totals: Totals, side: Side, floor: float) -> bool: ...
    def gain(self, totals: Totals, side: Side) -> float: ...
    def excess(self, totals: Totals, side: Side, out: Floats) -> int: ...


@dispatched
def summarise(criterion: Criterion, sample: Sample, values: Floats) -> Totals:
    """Make `sample` the current node. In regression, write its prediction to `values`."""
    return criterion.summarise(sample, values)


@dispatched
def list_shares(criterion: Criterion, totals: Totals, slots: Ints, shares: Floats) -> int:
    """Write the node's non-zero class shares, and return how many there are."""
    return 0


@dispatched
def new_side(criterion: Criterion, totals: Totals, fill: float) -> Side:
    """Start over, with no row (`fill` 0) or every row (`fill` 1) on the left."""
    return criterion.new_side(totals, fill)


@dispatched
def add_row(criterion: Criterion, totals: Totals, side: Side, position: int, sign: float) -> Side:
    """Move a row to the left (`sign` 1) or back (`sign` -1)."""
    return criterion.add_row(totals, side, position, sign)


@dispatched
def may_beat(criterion: Criterion, totals: Totals, side: Side, floor: float) -> bool:
    """Return False only if the gain is at most `floor`, which may be infinite. This is the cheap test."""
    return criterion.may_beat(totals, side, floor)


@dispatched
def gain(criterion: Criterion, totals: Totals, side: Side) -> float:
    """Return the gain of a cut with rows on both sides, or minus infinity if the criterion forbids it."""
    return criterion.gain(totals, side)


@dispatched
def predictions(criterion: Criterion, totals: Totals, side: Side) -> tuple[float, float]:
    """Return what the left and right child would predict, where that is one number."""
    return np.nan, np.nan


@dispatched
def excess(criterion: Criterion, totals: Totals, side: Side, out: Floats) -> int:
    """Write by how much the side's amounts exceed its share of the node's, and return the number of slots."""
    return criterion.excess(totals, side, out)


@helper
def whole_lanes(count: int) -> int:
    """Round a number of floats up to whole sets of lanes."""
    return (count + FLOATS - 1) & -FLOATS


@helper
def to_integers(lanes: Any) -> Any:
    """Round lanes of floats below 2**51 to integers. Without AVX-512, a conversion would go lane by lane."""
    return reinterpret(lanes + _ROUNDER) - _ROUNDER_BITS


@helper
def to_floats(lanes: Any) -> Any:
    """Undo `to_integers`."""
    return reinterpret(lanes + _ROUNDER_BITS) - _ROUNDER


@helper
def to_whole(number: Any) -> Any:
    """Round numbers below 2**51 to the nearest whole ones."""
    return (number + _ROUNDER) - _ROUNDER


@helper
def load_weights(weights: Weights, sample: Sample) -> tuple[float, float]:
    """Put the rows' weights on the grid, and return their sum there and its unit. None rounds to zero."""
    by_position, grid = weights
    sums = spread(by_position, 0.0)
    for start in range(0, sample.size, FLOATS):
        lanes = load(sample.weight, start) if sample.has_weights else to_floats(load_counts(sample, start))
        lanes = where(count_from(start) < sample.size, lanes, 0.0)
        store(by_position, start, lanes)
        sums += lanes
    weight = total(sums)
    if grid == 0:
        return weight, 1.0
    sums = spread(by_position, 0.0)
    for start in range(0, sample.size, FLOATS):
        lanes = load(by_position, start)
        lanes = where(lanes > 0.0, larger(to_whole(lanes * (grid / weight)), 1.0), 0.0)
        store(by_position, start, lanes)
        sums += lanes
    return total(sums), weight / total(sums)
