"""Binary search, for kernels."""

from hornbeam.arrays import Array
from hornbeam.jit import helper


@helper
def place_of(ascending: Array, first: int, count: int, item: float) -> int:
    """Return where `item` is among `count` items from `first` on, if it is there at all."""
    while count > 1:
        half = count >> 1
        first += half * (ascending[first + half] <= item)
        count -= half
    return first


@helper
def position_of(ascending: Array, start: int, stop: int, item: float) -> int:
    """Return where `item` is in ``ascending[start:stop]``, counted from the array's start, or -1."""
    place = place_of(ascending, start, stop - start, item)
    return place if start < stop and ascending[place] == item else -1
