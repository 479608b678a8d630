"""Entries, and sorting them. An entry is one int64: a rank above, and a row's position in its node below."""

from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Ints, Longs
from hornbeam.jit import helper
from hornbeam.jit.lanes import (
    FLOATS,
    bit_length,
    compress,
    count_from,
    count_true,
    has_compress,
    larger,
    largest,
    load,
    smaller,
    smallest,
    spread,
    store,
)

RANK_SHIFT = 32
POSITION = (1 << RANK_SHIFT) - 1
LAST_RANK = POSITION

_PADDING = 16  # lanes may read and write this far past the last entry
_COUNTED_UP_TO = 64
_MAX_DIGIT_BITS = 11
_MOST_SINGLE_BITS = 5  # passes of one bit in lanes that are quicker than one pass with a tally


class Sorter(NamedTuple):
    """The workspace for sorting. Callers fill the start of `entries`."""

    entries: Longs
    spare: Longs  # as large; each pass of a sort moves the entries from one to the other
    tally: Ints  # per digit of the radix sort


def new_sorter(capacity: int) -> Sorter:
    size = 2 * _COUNTED_UP_TO + _PADDING + capacity
    return Sorter(np.empty(size, np.int64), np.empty(size, np.int64), np.empty(1 << _MAX_DIGIT_BITS, np.int32))


@helper
def sort_entries(sorter: Sorter, count: int) -> Longs:
    """Return the first `count` entries, which all differ, in order of rank. Both buffers are overwritten."""
    if count <= _COUNTED_UP_TO:
        return _sort_by_counting_smaller(sorter.entries, sorter.spare, count)
    return _sort_by_digits(sorter, count)


@helper
def _sort_by_counting_smaller(entries: Longs, out: Longs, count: int) -> Longs:
    """An entry's place is the number of smaller ones. That is quadratic, but has no branch to mispredict."""
    places = out[_COUNTED_UP_TO:]
    for start in range(0, count, 16):
        low, high = load(entries, start), load(entries, start + 8)
        low_places = high_places = spread(entries, 0)
        for i in range(count):
            low_places += low > entries[i]
            high_places += high > entries[i]
        store(places, start, low_places)
        store(places, start + 8, high_places)
    for i in range(count):
        out[places[i]] = entries[i]
    return out[:count]


@helper
def _sort_by_digits(sorter: Sorter, count: int) -> Longs:
    """A radix sort over only the bits in which the ranks differ, with no more counters than entries need."""
    source, target, tally = sorter.entries[:count], sorter.spare[:count], sorter.tally
    lows = highs = load(source, count - FLOATS)
    for start in range(0, count - FLOATS, FLOATS):
        lows, highs = smaller(lows, load(source, start)), larger(highs, load(source, start))
    low, high = smallest(lows) & ~POSITION, largest(highs)
    n_bits = bit_length((high - low) >> RANK_SHIFT)
    if has_compress() and n_bits <= _MOST_SINGLE_BITS:
        for bit in range(n_bits):
            _part_by_bit(sorter, count, low, RANK_SHIFT + bit)
        return source
    widest = smaller(_MAX_DIGIT_BITS, bit_length(count))
    passes = (n_bits + widest - 1) // widest
    for done in range(passes):
        digit_bits = (n_bits + passes - 1) // passes
        shift, mask = RANK_SHIFT + done * digit_bits, (1 << digit_bits) - 1
        for digit in range(mask + 1):
            tally[digit] = 0
        for i in range(count):
            tally[((source[i] - low) >> shift) & mask] += 1
        place = 0
        for digit in range(mask + 1):
            tally[digit], place = place, place + tally[digit]
        for i in range(count):
            entry = source[i]
            digit = ((entry - low) >> shift) & mask
            place = tally[digit]
            target[place], tally[digit] = entry, place + 1
        source, target = target, source
    return source


@helper
def _part_by_bit(sorter: Sorter, count: int, low: int, bit: int) -> None:
    """Put first, in their order, the entries whose distance from `low` lacks a bit."""
    entries, spare, n_without, n_with = sorter.entries, sorter.spare, 0, 0
    for start in range(0, count, FLOATS):
        lanes, valid = load(entries, start), count_from(start) < count
        has_bit, lacks_bit = ((lanes - low) >> bit & 1) > 0, valid & (((lanes - low) >> bit & 1) < 1)
        store(entries, n_without, compress(lanes, lacks_bit))
        store(spare, n_with, compress(lanes, has_bit))
        n_without, n_with = n_without + count_true(lacks_bit), n_with + count_true(has_bit)
    for start in range(0, count - n_without, FLOATS):
        store(entries, n_without + start, load(spare, start))
