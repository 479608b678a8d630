"""Putting one regression target on a node's grid."""

from typing import NamedTuple

from hornbeam.arrays import Floats
from hornbeam.grow.greedy.criteria.interface import GRID, to_whole
from hornbeam.grow.greedy.criteria.losses import Loss, is_logarithmic, row_loss
from hornbeam.jit import helper
from hornbeam.jit.lanes import (
    FLOATS,
    count_from,
    larger,
    largest,
    load,
    smaller,
    smallest,
    spread,
    store,
    total,
    where,
)

TINY = 1e-100  # stands in where rounding has left nothing of a number that must be positive
_LARGEST_SCALE = 1e150


class NodeTargets(NamedTuple):
    """One output of a node's `size` rows, by position."""

    target: Floats
    weight: Floats
    size: int
    total_weight: float  # the sum of `weight`


class Extent(NamedTuple):
    """Where a node's targets lie."""

    mean: float  # by weight
    lowest: float  # target
    highest: float  # target
    origin: float  # amounts are measured from here
    mass: float  # at least the sum of the amounts' sizes


@helper
def extent_of(loss: Loss, rows: NodeTargets) -> Extent:
    target, weight, size, total_weight = rows.target, rows.weight, rows.size, rows.total_weight
    amounts = sizes = spread(weight, 0.0)
    lows = highs = spread(weight, target[0])
    for start in range(0, size, FLOATS):
        values = where(count_from(start) < size, load(target, start), target[0])
        parts = load(weight, start) * values
        amounts, sizes = amounts + parts, sizes + larger(parts, 0.0 - parts)
        lows, highs = smaller(lows, values), larger(highs, values)
    lowest, highest = smallest(lows), largest(highs)
    mean = larger(lowest, smaller(total(amounts) / total_weight, highest))
    if is_logarithmic(loss):  # a child's sum must be told from zero, so there is no centring
        return Extent(mean, lowest, highest, 0.0, total(sizes))
    return Extent(mean, lowest, highest, mean, smaller(2 * total(sizes), total_weight * (highest - lowest)))


@helper
def grid_scale(mass: float) -> float:
    return float(smaller(GRID / mass, _LARGEST_SCALE))


@helper
def to_amounts(
    loss: Loss, rows: NodeTargets, extent: Extent, scale: float, out: Floats
) -> tuple[float, float, float]:
    """Write the targets' amounts, given their extent and a scale. Return their sum, their loss, and their mean."""
    target, weight, size, total_weight = rows.target, rows.weight, rows.size, rows.total_weight
    amounts = drifts = squares = spread(out, 0.0)
    for start in range(0, size, FLOATS):
        values, own = where(count_from(start) < size, load(target, start), extent.origin), load(weight, start)
        residuals = (values - extent.mean) * scale
        whole = to_whole(own * ((values - extent.origin) * scale))
        if is_logarithmic(loss):
            whole = where(values > 0.0, larger(whole, 1.0), whole)
        store(out, start, whole)
        amounts, drifts, squares = amounts + whole, drifts + own * residuals, squares + own * residuals * residuals
    node_loss, drift, mean = total(squares), total(drifts) / total_weight, extent.mean * scale
    if is_logarithmic(loss):
        node_loss = 0.0
        for i in range(size):
            node_loss += weight[i] * row_loss(loss, (target[i] - extent.mean) * scale, mean)
    node_loss -= total_weight * row_loss(loss, drift, mean)
    return total(amounts), larger(node_loss, TINY), extent.mean + drift / scale


@helper
def loss_unit(loss: Loss, scale: float) -> float:
    """Return what a loss of one per weight on the grid stands for."""
    return 1 / scale if is_logarithmic(loss) else 1 / scale / scale
