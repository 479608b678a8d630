"""Putting one regression target on a node's grid."""

from typing import Any, NamedTuple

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
    """Where a node's targets lie: numbers for one output, or lanes for several."""

    mean: Any  # by weight
    lowest: Any  # target
    highest: Any  # target
    origin: Any  # amounts are measured from here
    mass: Any  # at least the sum of the amounts' sizes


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
    return extent_from(loss, total(amounts), total(sizes), smallest(lows), largest(highs), total_weight)


@helper
def extent_from(loss: Loss, amount: Any, size: Any, lowest: Any, highest: Any, total_weight: float) -> Extent:
    """Return the extent of one output or of lanes of them, given the sums of the amounts and of their sizes."""
    mean = larger(lowest, smaller(amount / total_weight, highest))
    if is_logarithmic(loss):  # a child's sum must be told from zero, so there is no centring
        return Extent(mean, lowest, highest, 0.0 * mean, size)
    return Extent(mean, lowest, highest, mean, smaller(2.0 * size, total_weight * (highest - lowest)))


@helper
def grid_scale(mass: float) -> float:
    return float(GRID / larger(mass, GRID / _LARGEST_SCALE))


@helper
def amount_of(loss: Loss, targets: Any, weights: Any, origin: Any, scale: float) -> Any:
    """Return lanes of amounts on the grid. With logarithms, no positive one is rounded to zero."""
    whole = to_whole(weights * ((targets - origin) * scale))
    return where(targets > 0.0, larger(whole, 1.0), whole) if is_logarithmic(loss) else whole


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
        whole = amount_of(loss, values, own, extent.origin, scale)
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
