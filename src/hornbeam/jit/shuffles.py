"""Moving numbers from lane to lane."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from hornbeam.jit.lane_type import common
from hornbeam.jit.pipeline import primitive


def _emit_last_of(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    return builder.extract_element(args[0], cgutils.int32_t(sig.args[0].count - 1))


@primitive(lambda lanes: lanes.dtype, _emit_last_of)
def last_of(lanes: Any) -> Any:
    return lanes[-1]


def _emit_running_sum(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    sums, count = args[0], sig.args[0].count
    for step in (1 << k for k in range(count.bit_length() - 1)):
        picks = ir.VectorType(cgutils.int32_t, count)(list(range(count - step, 2 * count - step)))
        sums = builder.add(sums, builder.shuffle_vector(sums.type(None), sums, picks))
    return sums


@primitive(lambda lanes: lanes, _emit_running_sum)
def running_sum(lanes: Any) -> Any:
    """Return the sum of each lane of integers and those before it."""
    return lanes.cumsum()


def _every_other(first: int) -> Callable[..., Any]:
    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        picks = list(range(first, 2 * sig.return_type.count, 2))
        return builder.shuffle_vector(*args, ir.VectorType(cgutils.int32_t, len(picks))(picks))

    return emit


@primitive(common, _every_other(0))
def evens(low: Any, high: Any) -> Any:
    """Return every other lane of two sets of lanes, from the first on."""
    return np.append(low, high)[0::2]


@primitive(common, _every_other(1))
def odds(low: Any, high: Any) -> Any:
    """Return the lanes that `evens` leaves."""
    return np.append(low, high)[1::2]
