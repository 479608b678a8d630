"""The codes of a node's own rows, side by side.

Gathering them from the table costs a cache miss for each row. Once they lie together, 64 are compared at a time,
so a search can look through them again for next to nothing. The ranks, which cost more misses, are then read only
for the few rows whose codes leave a doubt.
"""

from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Bytes, Ints, Longs
from hornbeam.grow.greedy.columns.dense import MISSING_CODE, Codes, DenseColumns, rank_at, reader_for
from hornbeam.grow.greedy.criteria.binned import CHUNK, Chunk
from hornbeam.jit import helper
from hornbeam.jit.lanes import (
    BYTES,
    FLOATS,
    INTS,
    bits,
    lanes_of_bits,
    larger,
    largest,
    load,
    lowest_bit,
    smaller,
    smallest,
    spread,
    store,
    where,
)
from hornbeam.model.lookup import place_of

N_SLOTS = INTS  # one for each feature of a batch


class NodeCodes(NamedTuple):
    codes: Bytes  # flat, by slot and position. A last slot takes any feature that is asked for later.
    feature: Ints  # per slot but that last, or -1
    in_order: Longs  # 0, 1, 2 and so on, for a chunk


def new_node_codes(n_rows: int) -> NodeCodes:
    codes = np.empty((N_SLOTS + 1) * slot_size(n_rows), np.uint8)
    return NodeCodes(codes, np.full(N_SLOTS, -1, np.int32), np.arange(CHUNK, dtype=np.int64))


@helper
def slot_size(n_rows: int) -> int:
    return (n_rows + BYTES - 1) & -BYTES | BYTES  # an odd number of cache lines, so that slots do not collide


@helper
def forget_codes(own: NodeCodes) -> None:
    store(own.feature, 0, -1)


@helper
def gather_chunk(own: NodeCodes, table: Codes, rows: Longs, chunk: Chunk, count: int) -> None:
    """Fill the first `count` slots at a chunk's positions, two at a time."""
    reader, size, part = reader_for(table, rows), slot_size(len(rows)), rows[chunk.start :]
    for slot in range(0, count, 2):
        other = smaller(slot + 1, count - 1)
        first = reader.codes[own.feature[slot] * reader.feature_step :]
        second = reader.codes[own.feature[other] * reader.feature_step :]
        to_first, to_second = own.codes[slot * size + chunk.start :], own.codes[other * size + chunk.start :]
        for i in range(chunk.size):
            at = part[i] * reader.row_step
            to_first[i], to_second[i] = first[at], second[at]


@helper
def codes_of(own: NodeCodes, table: Codes, rows: Longs, feature: int) -> Bytes:
    """Return a feature's codes by position. They are gathered now unless a slot has them."""
    slot = lowest_bit(bits(load(own.feature, 0) == feature) | 1 << N_SLOTS)
    codes, reader = own.codes[slot * slot_size(len(rows)) :], reader_for(table, rows)
    source = reader.codes[feature * reader.feature_step :]
    for i in range(len(rows) if slot == N_SLOTS else 0):
        codes[i] = source[rows[i] * reader.row_step]
    return codes


@helper
def valid_bits(start: int, size: int) -> int:
    """Return a bit for each of 64 positions from `start` that is below `size`."""
    return int(where(size - start < BYTES, (1 << smaller(size - start, BYTES - 1)) - 1, -1))


@helper
def list_near_ranks(codes: Bytes, columns: DenseColumns, feature: int, rows: Longs, last: int, out: Longs) -> None:
    """Write ranks that are on the right side of a cut after `last`, and are the true ones near it."""
    code = place_of(columns.table.first_rank[columns.table.rank_row[feature]], 0, MISSING_CODE, last)
    lows, highs, missing = spread(codes, 0), spread(codes, MISSING_CODE), columns.lookup.missing_rank[feature]
    for start in range(0, len(rows), BYTES):
        own, valid = load(codes, start), lanes_of_bits(codes, valid_bits(start, len(rows)))
        lows = where(valid & (own < code), larger(lows, own), lows)
        highs = where(valid & (own > code), smaller(highs, own), highs)
    low, high = largest(lows), smallest(highs)  # the nearest codes on both sides that the node has
    for start in range(0, len(rows), BYTES):
        own = load(codes, start)
        below, gaps = bits(own < low), bits(own == MISSING_CODE)
        for i in range(0, smaller(BYTES, len(rows) - start), FLOATS):
            ranks = where(lanes_of_bits(out, gaps >> i), missing, spread(out, missing - 1))
            store(out, start + i, where(lanes_of_bits(out, below >> i), 0, ranks))
        near = bits((low <= own) & (own <= high)) & valid_bits(start, len(rows))
        while near:
            position, near = start + lowest_bit(near), near & (near - 1)  # takes out the lowest bit
            out[position] = rank_at(columns.table, feature, rows[position])
