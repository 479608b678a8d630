"""From bits to a choice of lanes: the reverse of `hornbeam.jit.lanes.bits`."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from hornbeam.arrays import Array
from hornbeam.jit.decorators import primitive
from hornbeam.jit.lane_type import Lanes
from hornbeam.jit.lanes import BYTES


def _emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    word = builder.trunc(args[1], ir.IntType(sig.return_type.count))
    return builder.bitcast(word, context.get_value_type(sig.return_type))


@primitive(lambda view, word: Lanes(types.boolean, 8 * BYTES // view.dtype.bitwidth), _emit)
def lanes_of_bits(view: Array, word: int) -> Any:
    """Return a condition for `where`, on lanes like those of `view`, that holds in lane i if bit i is set."""
    return int(word) >> np.arange(BYTES // view.itemsize) & 1 == 1
