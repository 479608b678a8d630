"""The orders of a category, made when they are needed from the one that is stored.

A category has dozens of orderings, but a node stores its rows only once for all of them, sorted by level. The rows
of one level are a *run*. An ordering is a *sequence* of levels, and its order is their runs laid end to end.
"""

from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Array, Ints, Longs
from hornbeam.jit import helper, kernel
from hornbeam.jit.lanes import INTS, load, store

REST = -1  # in a sequence: all the levels that it does not list, in ascending order, with a cut before each
_SHORTEST_REST = 32

# The cache holds so many orders of all rows for each category, and at least so many entries.
_ORDERS_CACHED, _LEAST_CACHED = 4, 1 << 19
_STAMP, _INDEXED, _N_RUNS = range(3)


class Sequences(NamedTuple):
    """How each ordering's order comes from a node's stored orders. That of a number is a stored order itself."""

    stored: Longs  # per ordering: the stored order that it comes from
    category: Longs  # per ordering: its row of `level`, or -1 for a number
    place: Longs  # per ordering: how many before it belong to categories
    start: Longs  # (orderings + 1): its segment of `entry`
    entry: Ints  # twice a level, plus one if a cut is possible before it; or REST
    level: Ints  # (categories, rows)
    n_levels: int  # the most in any category


class OrderCache(NamedTuple):
    """The orders made for one node, and the runs of the category that was last used."""

    orders: Ints  # flat: as many orders of the node as fit
    held: Longs  # per cached order: the stamp plus the ordering that it holds
    state: Longs  # the node's stamp; the stamp plus the category whose runs are known; the number of those
    run_level: Ints  # the levels in the node, ascending
    run: Ints  # (levels, 2): start and end, which are equal if the node lacks the level
    listed_by: Ints  # per level: the last ordering that listed it


def sequence_of(ranks: Array) -> Ints:
    """Return the entries for a table with a rank for each level.

    The longest ascending part becomes REST, so an ordering made for a few levels takes room for only those.
    """
    levels = ranks.argsort(kind="stable")
    is_new = np.diff(ranks[levels], prepend=-1) > 0
    entries: Ints = (2 * levels + is_new).astype(np.int32)
    bounds = np.flatnonzero(np.r_[True, (np.diff(levels) < 0) | ~is_new[1:] | ~is_new[:-1], True])
    longest = np.diff(bounds).argmax()
    first, end = bounds[longest : longest + 2]
    if end - first < _SHORTEST_REST:
        return entries
    return np.concatenate([entries[:first], [REST], entries[end:]], dtype=np.int32)


def make_cache(sequences: Sequences, size: int, is_ample: bool) -> OrderCache:
    """Return a cache for nodes of up to `size` rows. Unless it is ample, it may hold only one order."""
    n_made = int(np.count_nonzero(sequences.category >= 0))
    capacity = max(_ORDERS_CACHED * len(sequences.level) * size, _LEAST_CACHED) if is_ample else size
    run_level, listed_by = np.full((2, sequences.n_levels), -1, np.int32)
    orders, run = np.empty(min(capacity, n_made * size), np.int32), np.zeros((sequences.n_levels, 2), np.int32)
    return OrderCache(orders, np.full(n_made, -1), np.array([0, -1, 0]), run_level, run, listed_by)


def order_in(sequences: Sequences, orders: Ints, ordering: int) -> Ints:
    """Return one ordering's order, given a node's stored orders."""
    stored: Ints = orders[sequences.stored[ordering]]
    if sequences.category[ordering] < 0:
        return stored
    cache = make_cache(sequences, len(stored), False)
    _make_order(sequences, cache, stored, ordering)
    return cache.orders


@kernel
def _make_order(sequences: Sequences, cache: OrderCache, stored: Ints, ordering: int) -> None:
    arranged(sequences, cache, stored, ordering)


@helper
def forget_orders(sequences: Sequences, cache: OrderCache) -> None:
    """Get the cache ready for another node."""
    cache.state[_STAMP] += len(sequences.stored)


@helper
def arranged(sequences: Sequences, cache: OrderCache, stored: Ints, ordering: int) -> Ints:
    """Return an ordering's order, given the stored one that it comes from. It lasts until the next call."""
    category, stamp = sequences.category[ordering], cache.state[_STAMP]
    if category < 0:
        return stored
    # Orderings are visited in turn, so it pays to keep the first ones and let all others share the last place.
    place = sequences.place[ordering]
    if (place + 1) * len(stored) > len(cache.orders):
        place = len(cache.orders) // len(stored) - 1
    order = cache.orders[place * len(stored) : (place + 1) * len(stored)]
    if cache.held[place] != stamp + ordering:
        if cache.state[_INDEXED] != stamp + category:
            _find_runs(cache, stored, sequences.level[category])
        entries = sequences.entry[sequences.start[ordering] : sequences.start[ordering + 1]]
        _join_runs(cache, stored, entries, ordering, order)
        cache.held[place], cache.state[_INDEXED] = stamp + ordering, stamp + category
    return order


@helper
def _find_runs(cache: OrderCache, stored: Ints, levels: Ints) -> None:
    for k in range(cache.state[_N_RUNS]):
        cache.run[cache.run_level[k], 0] = cache.run[cache.run_level[k], 1] = 0
    n_runs = start = 0
    for end in range(1, len(stored) + 1):
        if end == len(stored) or stored[end] & 1:
            level = cache.run_level[n_runs] = levels[stored[start] >> 1]
            cache.run[level, 0], cache.run[level, 1] = start, end
            n_runs, start = n_runs + 1, end
    cache.state[_N_RUNS] = n_runs


@helper
def _join_runs(cache: OrderCache, stored: Ints, entries: Ints, ordering: int, order: Ints) -> None:
    count = is_new = 0
    for j in range(len(entries)):
        if entries[j] == REST:
            count = _copy_rest(cache, stored, entries, ordering, count, order)
            is_new = 1
            continue
        is_new |= entries[j] & 1
        end = _copy_run(cache, stored, entries[j] >> 1, count, order)
        if end > count:
            order[count] = order[count] & ~1 | is_new  # replaces the low bit
            count, is_new = end, 0


@helper
def _copy_rest(cache: OrderCache, stored: Ints, entries: Ints, ordering: int, count: int, order: Ints) -> int:
    for j in range(len(entries)):
        if entries[j] != REST:
            cache.listed_by[entries[j] >> 1] = ordering
    for k in range(cache.state[_N_RUNS]):
        if cache.listed_by[cache.run_level[k]] != ordering:
            count = _copy_run(cache, stored, cache.run_level[k], count, order)
    return count


@helper
def _copy_run(cache: OrderCache, stored: Ints, level: int, count: int, order: Ints) -> int:
    """Put a level's run after the first `count` entries of `order`, and return how many there are then."""
    start, length = cache.run[level, 0], cache.run[level, 1] - cache.run[level, 0]
    # Whole vectors are copied wherever they fit. The next run overwrites what is too much.
    capacity, i = len(order) - max(start, count), 0
    while i < length and i + INTS <= capacity:
        store(order, count + i, load(stored, start + i))
        i += INTS
    for j in range(i, length):
        order[count + j] = stored[start + j]
    return int(count + length)
