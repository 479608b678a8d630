"""Finding the bins of many values at once."""

import math

from hornbeam.arrays import Bytes, Floats
from hornbeam.jit import helper
from hornbeam.jit.lanes import bit_length, where

MISSING_BIN = 255


@helper
def bin_line(line: Floats, edges: Floats, n_bins: int, codes: Bytes) -> None:
    """Write how many of the ascending `edges` lie below each value of `line`, which is overwritten.

    The edges are padded with infinity to a power of two, and the line to a multiple of four. It is a binary search
    without branches, for four values at a time so that their steps overlap.
    """
    widest = 1 << bit_length(n_bins - 1) >> 1
    for i in range(0, len(codes), 4):
        a = b = c = d = 0
        half = widest
        while half:
            ends = edges[half - 1 :]
            a, b = where(ends[a] < line[i], a + half, a), where(ends[b] < line[i + 1], b + half, b)
            c, d = where(ends[c] < line[i + 2], c + half, c), where(ends[d] < line[i + 3], d + half, d)
            half >>= 1
        line[i], line[i + 1] = _or_missing(line[i], a), _or_missing(line[i + 1], b)
        line[i + 2], line[i + 3] = _or_missing(line[i + 2], c), _or_missing(line[i + 3], d)
    for i in range(len(codes)):
        codes[i] = int(line[i])


@helper
def _or_missing(value: float, code: int) -> int:
    return int(where(math.isnan(value), MISSING_BIN, code))
