"""Copying rectangles out of a dense table, whichever its order and precision."""

from typing import NamedTuple

from hornbeam.arrays import Array
from hornbeam.jit import helper


class Strided(NamedTuple):
    """A matrix as a flat array, so that C and Fortran order share one compilation."""

    flat: Array  # the item of a row and column is at ``row * row_step + column * column_step``
    row_step: int
    column_step: int


def strided(matrix: Array) -> Strided:
    """Describe a contiguous matrix, without copying it."""
    flat = matrix.ravel("K")
    flat.setflags(write=False)  # as read-only, since writable input would otherwise compile separately
    if matrix.flags.c_contiguous:
        return Strided(flat, matrix.shape[1], 1)
    return Strided(flat, 1, matrix.shape[0])


@helper
def copy_line(source: Array, step: int, target: Array) -> None:
    """Fill `target` with every `step`-th item of `source`."""
    if step == 1:  # a loop of its own, which LLVM can vectorise
        for i in range(len(target)):
            target[i] = source[i]
    else:
        for i in range(len(target)):
            target[i] = source[i * step]
