"""Short names for the array types that the package passes around."""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Bools: TypeAlias = NDArray[np.bool_]
Bytes: TypeAlias = NDArray[np.uint8]
Ints: TypeAlias = NDArray[np.int32]
Longs: TypeAlias = NDArray[np.int64]
Floats: TypeAlias = NDArray[np.float64]

_CACHE_LINE = 64  # bytes


def aligned_zeros(shape: tuple[int, ...], dtype: type[np.generic]) -> Array:
    """Return zeros that start on a cache line."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + _CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, raw, -raw.ctypes.data % _CACHE_LINE)


def for_kernel(values: Array, dtype: type) -> Array:
    """Return a writable, contiguous array. A kernel refuses other layouts, and compiles anew for each dtype."""
    return values.astype(dtype, order="C", copy=not values.flags.writeable)
