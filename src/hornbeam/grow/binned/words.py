"""A row's gradient, Hessian and count in one integer, its *word*.

One addition then puts a row into a histogram, a sibling's histogram is an exact difference, and no sum depends on
its order (after Shi, Ke and others, 2022). From the high bits down, a word holds:

- the gradient, with its sign, in a unit in which the sum of all rows fits;
- the Hessian, likewise;
- a count of one. A sum of many rows carries into the Hessian, by too little to matter.

Rounding is up or down by chance, so that sums have no bias. Words only choose splits, and never a leaf's value.
"""

import math
from typing import Any, NamedTuple

from hornbeam.arrays import Array, Floats, Longs
from hornbeam.jit import helper
from hornbeam.jit.float_lanes import as_floats, load_floats, rounded
from hornbeam.jit.lanes import FLOATS, count_from, store

_COUNT_BITS = 12
_GOLDEN = 0x9E3779B9  # 2**32 over the golden ratio, whose multiples spread evenly

# The items of a tree's `scale`: what a gradient and a Hessian are multiplied by, and the largest Hessian of a row.
GRADIENT, HESSIAN, LARGEST_HESSIAN, N_SCALES = range(4)


class WordLayout(NamedTuple):
    count_bits: int
    low_bits: int  # of the Hessian and the count together

    @classmethod
    def of(cls, n_rows: int, min_leaf: int) -> "WordLayout":
        """Counts need only tell whether a side has `min_leaf` rows."""
        count_bits = min(n_rows.bit_length(), max(_COUNT_BITS, min_leaf.bit_length() + 4))
        return cls(count_bits, count_bits + (64 - count_bits) // 2 - 2)


@helper
def set_scale(
    layout: WordLayout, gradients: float, hessians: float, largest_hessian: float, scale: Floats
) -> None:
    """Choose powers of two by which the sums of all rows' sizes fill at most half of their fields."""
    scale[GRADIENT] = math.ldexp(1.0, 62 - layout.low_bits - math.frexp(gradients)[1])
    scale[HESSIAN] = math.ldexp(1.0, layout.low_bits - layout.count_bits - 1 - math.frexp(hessians)[1])
    scale[LARGEST_HESSIAN] = largest_hessian


@helper
def write_words(
    layout: WordLayout, scale: Floats, gradients: Array, hessians: Array, row: int, words: Longs
) -> None:
    """Write the words of the 64 rows from `row` on."""
    for i in range(0, 64, FLOATS):
        dither = as_floats((count_from(row + i + 1) * _GOLDEN & 0xFFFFFFFF) - (1 << 31)) * 2.0**-32
        gradient = rounded(load_floats(gradients, row + i) * scale[GRADIENT] + dither)
        hessian = rounded(load_floats(hessians, row + i) * scale[HESSIAN] + dither)
        store(words, row + i, (gradient << layout.low_bits) + (hessian << layout.count_bits) + 1)


@helper
def gradient_in(layout: WordLayout, word: Any) -> Any:
    return word >> layout.low_bits


@helper
def hessian_in(layout: WordLayout, word: Any) -> Any:
    """Return the Hessian, times ``2**count_bits``."""
    return word & (1 << layout.low_bits) - 1


@helper
def count_in(layout: WordLayout, word: Any) -> Any:
    """Return the number of rows, modulo ``2**count_bits``."""
    return word & (1 << layout.count_bits) - 1
