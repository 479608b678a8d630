"""The only package that talks to Numba.

A *kernel* is called from Python. It sees its arrays as *views*, also inside tuples, and does its work through
*helpers*. Kernels allocate nothing and raise nothing: the caller validates and allocates.
"""

from hornbeam.jit.decorators import dispatched, for_same_types, for_types_of, helper, kernel, short_loop_kernel
from hornbeam.jit.views import low_halves, prefetch, read_flag

__all__ = [
    "dispatched",
    "for_same_types",
    "for_types_of",
    "helper",
    "kernel",
    "low_halves",
    "prefetch",
    "read_flag",
    "short_loop_kernel",
]
