"""Copying rectangles out of a dense table, whichever its order and precision."""

import math
from typing import NamedTuple

from hornbeam.arrays import Array, Floats
from hornbeam.jit import helper


class Strided(NamedTuple):
    """A matrix as a flat array, so that C and Fortran order share one compilation."""

    flat: Array
    row_step: int
    column_step: int


def strided(matrix: Array) -> Strided:
    """Describe a contiguous matrix, without copying it."""
    flat = matrix.ravel("K")
    flat.flags.writeable = False  # read-only and writable input would otherwise compile separately
    if matrix.flags.c_contiguous:
        return Strided(flat, matrix.shape[1], 1)
    return Strided(flat, 1, matrix.shape[0])


@helper
def copy_line(source: Array, step: int, target: Floats) -> bool:
    """Fill `target` with every `step`-th item of `source`, and return whether any is not finite."""
    odd = False
    for i in range(len(target)):
        value = source[i * step]
        target[i] = value
        odd |= not abs(value) < math.inf
    return odd
