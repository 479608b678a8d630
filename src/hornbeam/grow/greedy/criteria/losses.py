"""The two losses behind Gini, squared error, entropy and Poisson deviance.

A cut's gain is a sum over slots. Each term depends on the slot's `mean` amount per weight in the node, on the
weights `left` and `right`, and on the `excess` of the left amount over ``left * mean``. Gini is squared error
on class indicators, and entropy is Poisson deviance on them.
"""

import math
from typing import Any, NamedTuple, TypeAlias

from hornbeam.jit import dispatched, helper


class Squares(NamedTuple):
    def slot_gain(self, excess: float, left: float, right: float, mean: float) -> float:
        return excess * excess * (left + right) / (left * right)

    def slot_ceiling(self, excess: Any, left: Any, right: Any, mean: Any) -> Any:
        return excess * excess * (left + right) / (left * right)

    def stiffness(self, mean: float) -> float:
        return 1.0

    def class_loss(self, amount: float, rest: float) -> float:
        return amount * rest / (amount + rest)

    def row_loss(self, residual: float, mean: float) -> float:
        return residual * residual

    def is_logarithmic(self) -> bool:
        return False


class Logs(NamedTuple):
    def slot_gain(self, excess: float, left: float, right: float, mean: float) -> float:
        return _deviance(excess, left * mean) + _deviance(-excess, right * mean)

    def slot_ceiling(self, excess: Any, left: Any, right: Any, mean: Any) -> Any:
        return _deviance_ceiling(excess, left * mean) + _deviance_ceiling(0.0 - excess, right * mean)

    def stiffness(self, mean: float) -> float:
        return 1.0 / mean if mean > 0 else 0.0

    def class_loss(self, amount: float, rest: float) -> float:
        return amount * math.log1p(rest / amount) if amount > 0 else 0.0

    def row_loss(self, residual: float, mean: float) -> float:
        return _deviance(residual, mean)

    def is_logarithmic(self) -> bool:
        return True


Loss: TypeAlias = Squares | Logs

ROUND_UP = 1 + 1e-9  # bounds are raised by this factor, so that rounding cannot hide a tie


@dispatched
def slot_gain(loss: Loss, excess: float, left: float, right: float, mean: float) -> float:
    """Return one slot's part of the gain."""
    return loss.slot_gain(excess, left, right, mean)


@dispatched
def slot_ceiling(loss: Loss, excess: Any, left: Any, right: Any, mean: Any) -> Any:
    """Return a close upper bound on `slot_gain` that takes no logarithm, for numbers or lanes."""
    return loss.slot_ceiling(excess, left, right, mean)


@dispatched
def stiffness(loss: Loss, mean: float) -> float:
    """Return c such that ``c * excess**2 * (1 / left + 1 / right)`` is at least `slot_gain`."""
    return loss.stiffness(mean)


@dispatched
def class_loss(loss: Loss, amount: float, rest: float) -> float:
    """Return one class's part of weight times impurity, given its weight and that of the other classes."""
    return loss.class_loss(amount, rest)


@dispatched
def row_loss(loss: Loss, residual: float, mean: float) -> float:
    """Return the loss of predicting `mean` for the target ``mean + residual``."""
    return loss.row_loss(residual, mean)


@dispatched
def is_logarithmic(loss: Loss) -> bool:
    """Return whether gains take logarithms, so that the bound from `stiffness` is not the gain itself."""
    return loss.is_logarithmic()


@helper
def ceiling_factor(loss: Loss) -> float:
    """Return the factor for a ceiling that rounds like the gain. With squares, it lets no later tie pass."""
    return ROUND_UP if is_logarithmic(loss) else 1 + 2.0**-46


@helper
def _deviance(excess: float, expected: float) -> float:
    """Return ``observed * log(observed / expected) - excess``, without cancellation."""
    x = excess / expected
    if abs(x) < 1e-3:
        return excess * x * (1 / 2 - x * (1 / 6 - x * (1 / 12 - x / 20)))
    return (expected + excess) * math.log1p(x) - excess if x > -1 else expected


@helper
def _deviance_ceiling(excess: Any, expected: Any) -> Any:
    """Bound `_deviance` through log(1 + x) <= x (6 + x) / (6 + 4 x)."""
    return excess * excess * (3.0 * expected + excess) / (expected * (6.0 * expected + 4.0 * excess))
