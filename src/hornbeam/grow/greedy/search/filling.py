"""Filling the bins of a batch with a node's rows, and summing them up."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hornbeam.arrays import Bytes, Floats, Longs
from hornbeam.grow.greedy.columns.dense import DenseColumns, reader_for
from hornbeam.grow.greedy.criteria.binned import (
    CHUNK,
    Binned,
    Chunk,
    add_to_bin,
    collect,
    count_statistics,
    counts_rows,
    list_rows,
    load_row,
    prepare_rows,
)
from hornbeam.grow.greedy.criteria.interface import to_floats
from hornbeam.grow.greedy.search.bins import (
    CODES,
    KIND,
    MISSING_BIN,
    RANKED,
    ROW_COUNT,
    START,
    WIDTH,
    Bins,
    FeatureBatch,
    segment_of,
)
from hornbeam.grow.greedy.search.cuts import Node
from hornbeam.grow.greedy.search.node_codes import forget_codes, gather_chunk, slot_size
from hornbeam.jit import helper, low_halves
from hornbeam.jit.lanes import FLOATS, load, smaller, spread, store, where
from hornbeam.jit.shuffles import last_of, running_sum


class _ChunkCodes(NamedTuple):
    """The code of a chunk's i-th row and k-th feature is ``codes[rows[i] * step + bins.code_start[k]]``."""

    codes: Bytes
    rows: Longs
    step: int


@helper
def fill(criterion: Binned, columns: DenseColumns, node: Node, bins: Bins, batch: FeatureBatch) -> None:
    """Put the node's rows in their bins, and bring `bins.sums` up to date."""
    first, stop = int(node.min_rows == 1), 1 + count_statistics(criterion, node.totals, batch.has_coarse)
    if batch.n_coded:
        own, reader = bins.node_codes, reader_for(columns.table, node.rows)
        gathers = batch.has_coarse & (len(node.rows) >= bins.gathered_from)
        for k in range(batch.n_coded):
            bins.code_start[k] = k * slot_size(len(node.rows)) if gathers else own.feature[k] * reader.feature_step
        for start in range(0, len(node.rows), CHUNK):
            chunk = Chunk(start, smaller(CHUNK, len(node.rows) - start))
            source = _ChunkCodes(reader.codes, node.rows[start:], reader.row_step)
            if gathers:
                gather_chunk(own, columns.table, node.rows, chunk, batch.n_coded)
                source = _ChunkCodes(own.codes[start:], low_halves(own.in_order), 1)
            prepare_rows(criterion, node.totals, chunk, bins.filling)
            _fill_chunk(criterion, source, node, bins, chunk, batch.n_coded)
        if not gathers:
            forget_codes(own)
        row_counts = bins.filled[ROW_COUNT][: batch.n_bins * (node.min_rows > 1)]
        collect(criterion, bins.filled[1:], batch.n_bins, batch.has_coarse, row_counts)
        for statistic in range(first, stop):
            _sum_up(bins.filled[statistic][: batch.n_bins], bins.goes_on, bins.sums[statistic])
    if batch.n_coded < batch.n_features:
        list_rows(criterion, node.totals, len(node.rows), bins.by_row[1:])
        for statistic in range(first, stop, 2):
            for k in range(batch.n_features):
                if segment_of(bins, k)[KIND] == RANKED:
                    _sum_pairs(bins, statistic, segment_of(bins, k), len(node.rows))
    for k in range(batch.n_features if batch.has_missing else 0):
        for statistic in range(first, stop if segment_of(bins, k)[MISSING_BIN] else 0):
            _sum_twin(bins.sums[statistic], segment_of(bins, k))


@helper
def _fill_chunk(criterion: Binned, source: _ChunkCodes, node: Node, bins: Bins, chunk: Chunk, count: int) -> None:
    """Fill the `count` features that are not ranked from a chunk of rows. Each count compiles to its own loop."""
    for k in range(0, count, 4):
        if count - k >= 4:
            _fill_some(criterion, source, node, bins, chunk, k, 4)
        elif count - k == 3:
            _fill_some(criterion, source, node, bins, chunk, k, 3)
        elif count - k == 2:
            _fill_some(criterion, source, node, bins, chunk, k, 2)
        else:
            _fill_some(criterion, source, node, bins, chunk, k, 1)
    for k in range(count if node.min_rows > 1 and not counts_rows(criterion) else 0):
        codes, bin_of = source.codes[bins.code_start[k] :], bins.bin_of[k * CODES :]
        for i in range(chunk.size):
            bins.filled[ROW_COUNT, bin_of[codes[source.rows[i] * source.step]]] += 1


@helper
def _fill_some(
    criterion: Binned, source: _ChunkCodes, node: Node, bins: Bins, chunk: Chunk, k: int, count: int
) -> None:
    """Fill up to four features from the `k`-th on. Their addresses stay in registers, and their sums overlap."""
    (codes, rows, step), starts, bin_of = source, bins.code_start[k:], bins.bin_of[k * CODES :]
    first, second = codes[starts[0] :], codes[starts[1] * (count > 1) :]
    third, fourth = codes[starts[2] * (count > 2) :], codes[starts[3] * (count > 3) :]
    for i in range(chunk.size):
        at, row = rows[i] * step, load_row(criterion, node.totals, bins.filling, chunk, i)
        add_to_bin(criterion, bin_of[first[at]], row)
        if count > 1:
            add_to_bin(criterion, bin_of[CODES + second[at]], row)
        if count > 2:
            add_to_bin(criterion, bin_of[2 * CODES + third[at]], row)
        if count > 3:
            add_to_bin(criterion, bin_of[3 * CODES + fourth[at]], row)


@helper
def _sum_pairs(bins: Bins, statistic: int, segment: Longs, size: int) -> None:
    """Sum two statistics of a ranked segment, sixteen bins at a time."""
    start, width, one, other = segment[START], segment[WIDTH], bins.by_row[statistic], bins.by_row[statistic + 1]
    ranks, sums, other_sums = bins.ranks[start:], bins.sums[statistic][start:], bins.sums[statistic + 1][start:]
    for bin in range(0, width - FLOATS, 2 * FLOATS):
        low, high = load(ranks, bin) + 1, load(ranks, bin + FLOATS) + 1
        a = b = c = d = spread(sums, 0.0)
        for i in range(size):
            in_low, in_high = ranks[i] < low, ranks[i] < high
            a, b = where(in_low, a + one[i], a), where(in_low, b + other[i], b)
            c, d = where(in_high, c + one[i], c), where(in_high, d + other[i], d)
        store(sums, bin, a)
        store(other_sums, bin, b)
        store(sums, bin + FLOATS, c)
        store(other_sums, bin + FLOATS, d)
    if width & FLOATS:  # an odd number of sets of lanes
        last = load(ranks, width - FLOATS) + 1
        a = b = spread(sums, 0.0)
        for i in range(size):
            a, b = where(ranks[i] < last, a + one[i], a), where(ranks[i] < last, b + other[i], b)
        store(sums, width - FLOATS, a)
        store(other_sums, width - FLOATS, b)


@helper
def _sum_twin(sums: Floats, segment: Longs) -> None:
    own, width = sums[segment[START] :], segment[WIDTH]
    missing = own[segment[MISSING_BIN]] - own[segment[MISSING_BIN] - 1]
    for bin in range(0, width, FLOATS):
        store(own, width + bin, load(own, bin) + missing)


@helper
def _sum_up(filled: Longs, goes_on: NDArray[np.int8], sums: Floats) -> None:
    before: Any = spread(filled, 0)
    for bin in range(0, len(filled), FLOATS):
        own, before = running_sum(load(filled, bin)), before & goes_on[bin >> 3]  # zero at a new segment
        store(filled, bin, 0)
        store(sums, bin, to_floats(before + own))
        before += last_of(own)
