"""Finding an item in a sorted list, for kernels."""

from hornbeam.arrays import Ints, Longs
from hornbeam.jit import helper


@helper
def position_of(ascending: Ints | Longs, start: int, stop: int, item: int) -> int:
    """Return where `item` is in ``ascending[start:stop]``, counted from the array's start, or -1."""
    size = stop - start
    while size > 1:
        half = size >> 1
        start += half * (ascending[start + half] <= item)
        size -= half
    return start if size == 1 and ascending[start] == item else -1
