"""Lanes of float64 to and from narrower arrays and integers, and their exponential and logarithm."""

import math
from typing import Any

import numpy as np
from numba import types

from hornbeam.arrays import Array
from hornbeam.jit.decorators import helper
from hornbeam.jit.lane_type import Lanes
from hornbeam.jit.lanes import FLOATS, larger, reinterpret, smaller
from hornbeam.jit.pipeline import primitive
from hornbeam.jit.views import address

_DOUBLES = Lanes(types.float64, FLOATS)
# Near this number, floats are whole, and their bits rise by one from each to the next.
_ROUNDER = 1.5 * 2.0**52
_ROUNDER_BITS = int(np.float64(_ROUNDER).view(np.int64))
_LOG_2_HIGH = 0.693147180369123816490  # its last 20 bits are zero, so whole multiples are exact
_LOG_2_LOW = 1.90821492927058770002e-10
_TERMS = tuple(1 / math.factorial(k) for k in range(13))
_WIDEST_EXPONENT = 700.0
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))


def _pointer(context: Any, builder: Any, sig: Any, args: Any) -> tuple[Any, Any]:
    kind = context.get_value_type(Lanes(sig.args[0].dtype, FLOATS))
    return builder.bitcast(address(context, builder, sig.args, args, FLOATS), kind.as_pointer()), kind


def _emit_load(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    pointer, kind = _pointer(context, builder, sig, args)
    widen = builder.fpext if isinstance(sig.args[0].dtype, types.Float) else builder.sitofp
    return widen(builder.load(pointer, align=1, typ=kind), context.get_value_type(_DOUBLES))


@primitive(lambda view, start: _DOUBLES, _emit_load)
def load_floats(view: Array, start: int) -> Any:
    """Return eight floats or integers of `view` as lanes of float64."""
    return np.array(view[start : start + FLOATS], np.float64)


def _emit_store(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    pointer, kind = _pointer(context, builder, sig, args)
    builder.store(builder.fptrunc(args[2], kind), pointer, align=1)
    return context.get_dummy_value()


@primitive(lambda view, start, lanes: types.none, _emit_store)
def store_floats(view: Array, start: int, lanes: Any) -> None:
    """Overwrite eight floats of `view`, in its own precision."""
    view[start : start + FLOATS] = lanes


@helper
def as_floats(integers: Any) -> Any:
    """Convert lanes of int64 below 2**51 in size. Only AVX-512 has an instruction for it."""
    return reinterpret(integers + _ROUNDER_BITS) - _ROUNDER


@helper
def rounded(floats: Any) -> Any:
    """Return the nearest int64 to lanes of float64 below 2**51 in size."""
    return reinterpret(floats + _ROUNDER) - _ROUNDER_BITS


@helper
def exp(floats: Any) -> Any:
    """Return the exponential of lanes, to about a unit in the last place. Beyond ±700 it stays as it is there."""
    x = smaller(larger(floats, -_WIDEST_EXPONENT), _WIDEST_EXPONENT)
    power = rounded(x * (1 / math.log(2)))
    rest = x - as_floats(power) * _LOG_2_HIGH - as_floats(power) * _LOG_2_LOW  # x = power * log 2 + rest
    square, t = rest * rest, _TERMS
    fourth = square * square
    # The series in four parts, which the processor works out side by side.
    low = t[1] + rest * t[2] + square * (t[3] + rest * t[4])
    middle = t[5] + rest * t[6] + square * (t[7] + rest * t[8])
    high = t[9] + rest * t[10] + square * (t[11] + rest * t[12])
    series = 1.0 + rest * (low + fourth * (middle + fourth * high))
    return reinterpret(reinterpret(series) + (power << 52))  # adding to the exponent multiplies by 2**power


@helper
def log(floats: Any) -> Any:
    """Return the logarithm of lanes of positive, normal numbers, to about 1e-16 of it or of one."""
    power = (reinterpret(floats) - _ROOT_HALF_BITS) >> 52
    fraction = reinterpret(reinterpret(floats) - (power << 52))  # from the root of a half up to that of two
    ratio = (fraction - 1.0) / (fraction + 1.0)
    square, series = ratio * ratio, 0.0 * ratio
    for k in range(21, 0, -2):
        series = series * square + 2 / k
    return as_floats(power) * math.log(2) + ratio * series
