"""Boosting's losses, and their gradients and Hessians with respect to the raw scores."""

from typing import Any, NamedTuple

from hornbeam.arrays import Array, Floats
from hornbeam.jit import helper, short_loop_kernel
from hornbeam.jit.float_lanes import exp, load_floats, log, store_floats
from hornbeam.jit.lanes import FLOATS, larger, load, smaller, spread, store, where

# The losses. The parameter is a quantile's level, Huber's delta or Tweedie's power.
SQUARED, QUANTILE, HUBER, TWEEDIE, LOGISTIC, EXPONENTIAL, SOFTMAX = range(7)

_LARGEST = 1e30  # of a gradient or Hessian before its weight, so that float32 holds them


class Derivatives(NamedTuple):
    """A loss, what it is worked out from, and the results. Every line is padded to a multiple of 64 rows."""

    loss: int
    parameter: Floats  # one number, which may change between rounds
    truth: Array  # per row: the target, or its class's position
    weights: Array  # per row; empty if all are one
    raw: Floats  # (slots, rows): the model's raw scores so far
    gradients: Array  # (slots, rows), times the weights
    hessians: Array  # likewise; where the loss has none, the weights


@short_loop_kernel
def differentiate_all(derivatives: Derivatives, spare: Floats) -> None:
    for row in range(0, derivatives.raw.shape[1], FLOATS):
        differentiate(derivatives, row, weights_at(derivatives, row), spare)


@helper
def weights_at(derivatives: Derivatives, row: int) -> Any:
    return load_floats(derivatives.weights, row) if len(derivatives.weights) else spread(derivatives.raw, 1.0)


@helper
def differentiate(derivatives: Derivatives, row: int, weights: Any, spare: Floats) -> None:
    """Work out the eight rows from `row` on. `spare` has room for eight numbers for each slot."""
    truth, raw = load_floats(derivatives.truth, row), derivatives.raw
    if derivatives.loss != SOFTMAX:
        gradient, hessian = _of_one_score(derivatives.loss, derivatives.parameter[0], truth, load(raw[0], row))
        store_floats(derivatives.gradients[0], row, gradient * weights)
        store_floats(derivatives.hessians[0], row, hessian * weights)
        return
    top, total = _largest_score(raw, row), spread(spare, 0.0)
    for slot in range(len(raw)):
        power = exp(load(raw[slot], row) - top)
        store(spare, slot * FLOATS, power)
        total = total + power
    inverse = 1.0 / total
    for slot in range(len(raw)):
        share = load(spare, slot * FLOATS) * inverse
        store_floats(derivatives.gradients[slot], row, where(truth == slot, share - 1.0, share) * weights)
        store_floats(derivatives.hessians[slot], row, share * (1.0 - share) * weights)


@helper
def _of_one_score(loss: int, parameter: float, truth: Any, raw: Any) -> tuple[Any, Any]:
    ones = where(truth == truth, 1.0, truth)
    if loss == SQUARED:
        return raw - truth, ones
    if loss == LOGISTIC:
        share = 1.0 / (1.0 + exp(0.0 - raw))
        return share - truth, share * (1.0 - share)
    if loss == QUANTILE:
        return where(truth < raw, ones - parameter, -parameter), ones
    if loss == HUBER:
        return smaller(larger(raw - truth, -parameter), parameter), ones
    if loss == EXPONENTIAL:
        sign = 2.0 * truth - 1.0
        power = smaller(exp(0.0 - sign * raw), _LARGEST)
        return 0.0 - sign * power, power
    fitted = smaller(exp((2 - parameter) * raw), _LARGEST)
    seen = smaller(truth * exp((1 - parameter) * raw), _LARGEST)
    return fitted - seen, (2 - parameter) * fitted + (parameter - 1) * seen


@short_loop_kernel
def write_losses(derivatives: Derivatives, start: int, stop: int, losses: Floats) -> None:
    """Write each row's loss, without its weight, from the multiple of eight `start` on."""
    raw, parameter = derivatives.raw, derivatives.parameter[0]
    for row in range(start, stop, FLOATS):
        truth = load_floats(derivatives.truth, row)
        if derivatives.loss != SOFTMAX:
            store(losses, row - start, _loss_of_one_score(derivatives.loss, parameter, truth, load(raw[0], row)))
            continue
        top, total, own = _largest_score(raw, row), spread(losses, 0.0), spread(losses, 0.0)
        for slot in range(len(raw)):
            total = total + exp(load(raw[slot], row) - top)
            own = where(truth == slot, load(raw[slot], row), own)
        store(losses, row - start, log(total) + (top - own))


@helper
def _loss_of_one_score(loss: int, parameter: float, truth: Any, raw: Any) -> Any:
    """As in scikit-learn, terms that do not depend on the raw score are left out."""
    error = truth - raw
    size = larger(error, raw - truth)
    if loss == SQUARED:
        return 0.5 * error * error
    if loss == LOGISTIC:
        return log(1.0 + exp(smaller(raw, 0.0 - raw))) + larger(raw, 0.0) - truth * raw
    if loss == QUANTILE:
        return larger(parameter * error, (parameter - 1) * error)
    if loss == HUBER:
        return smaller(size, parameter) * (size - 0.5 * smaller(size, parameter))
    if loss == EXPONENTIAL:
        return exp((1.0 - 2.0 * truth) * raw)
    return _integral(2 - parameter, raw) - truth * _integral(1 - parameter, raw)


@helper
def _integral(rate: float, raw: Any) -> Any:
    return exp(rate * raw) / rate if rate else raw


@helper
def _largest_score(raw: Floats, row: int) -> Any:
    top = load(raw[0], row)
    for slot in range(1, len(raw)):
        top = larger(top, load(raw[slot], row))
    return top
