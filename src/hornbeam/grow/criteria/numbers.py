"""Putting one regression target on a node's grid."""

import math
from typing import NamedTuple

from hornbeam.arrays import Floats, Ints
from hornbeam.grow.criteria.interface import GRID, to_whole
from hornbeam.grow.criteria.losses import Loss, is_logarithmic, row_loss
from hornbeam.jit import helper
from hornbeam.jit.lanes import larger, smaller

TINY = 1e-100  # stands in where rounding has left nothing of a number that must be positive
_LARGEST_SCALE = 1e150


class Extent(NamedTuple):
    """Where a node's targets lie."""

    mean: float
    lowest: float
    highest: float
    origin: float  # amounts are measured from here
    mass: float  # at least the sum of the amounts' sizes


@helper
def load_target(loss: Loss, target: Floats, rows: Ints, weights: tuple[Floats, float], out: Floats) -> Extent:
    """Copy the rows' targets to `out`, and return their extent. `weights` are by position, with their sum."""
    weight, total = weights
    amount = size = 0.0
    lowest, highest = math.inf, -math.inf
    for i in range(len(rows)):
        out[i] = value = target[rows[i]]
        amount += weight[i] * value
        size += weight[i] * abs(value)
        lowest, highest = smaller(lowest, value), larger(highest, value)
    mean = larger(lowest, smaller(amount / total, highest))
    if is_logarithmic(loss):  # a child's sum must be told from zero, so there is no centring
        return Extent(mean, lowest, highest, 0.0, size)
    return Extent(mean, lowest, highest, mean, smaller(2 * size, total * (highest - lowest)))


@helper
def grid_scale(mass: float) -> float:
    return float(smaller(GRID / mass, _LARGEST_SCALE))


@helper
def to_amounts(
    loss: Loss, extent: Extent, scale: float, weights: tuple[Floats, float], values: Floats
) -> tuple[float, float, float]:
    """Turn targets into amounts in place. Return their sum, their loss on the grid, and the precise mean."""
    weight, total = weights
    amount = node_loss = drift = 0.0
    mean = extent.mean * scale
    for i in range(len(values)):
        value = values[i]
        residual = (value - extent.mean) * scale
        whole = to_whole(weight[i] * ((value - extent.origin) * scale))
        if is_logarithmic(loss) and value > 0:
            whole = larger(whole, 1.0)
        values[i] = whole
        amount += whole
        drift += weight[i] * residual
        node_loss += weight[i] * row_loss(loss, residual, mean)
    node_loss -= total * row_loss(loss, drift / total, mean)
    return amount, larger(node_loss, 0.0), extent.mean + drift / total / scale


@helper
def loss_unit(loss: Loss, scale: float) -> float:
    """Return what a loss of one per weight on the grid stands for."""
    return 1 / scale if is_logarithmic(loss) else 1 / scale / scale
