"""Numbers that the threads inside kernels share. Each access orders the plain ones before and after it."""

import threading
from typing import Any

from numba import types
from numba.core import cgutils

from hornbeam.arrays import Longs
from hornbeam.jit.pipeline import primitive
from hornbeam.jit.views import address

_WITHOUT_JIT = threading.Lock()


def _emit_read(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    return builder.load_atomic(address(context, builder, sig.args, args), "acquire", 8, typ=cgutils.intp_t)


@primitive(lambda view, index: types.int64, _emit_read)
def read_shared(view: Longs, index: int) -> int:
    return int(view[index])


def _emit_swap(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    old, new = (context.cast(builder, args[k], sig.args[k], types.int64) for k in (2, 3))
    return builder.extract_value(
        builder.cmpxchg(address(context, builder, sig.args, args), old, new, "seq_cst"), 1
    )


@primitive(lambda view, index, old, new: types.boolean, _emit_swap)
def swap_shared(view: Longs, index: int, old: int, new: int) -> bool:
    """Write `new` if the number is `old`, in one step. Return whether it was."""
    with _WITHOUT_JIT:
        if was_old := bool(view[index] == old):
            view[index] = new
    return was_old
