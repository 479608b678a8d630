"""Searching inside the coarse bins that may hide a better cut than any edge. Those bins are *live*.

Their rows are sorted and scanned. In a large node of mostly noise, nearly all bins are live. Each is then first
divided into *fine* bins, whose bounds are tighter, so that few rows are left to sort.
"""

from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Bytes, Ints, Longs
from hornbeam.grow.entries import RANK_SHIFT, Sorter, sort_entries
from hornbeam.grow.greedy.columns.dense import MISSING_CODE, DenseColumns, gather_entries, rough_rank
from hornbeam.grow.greedy.criteria.binned import (
    MOST_BINS,
    Binned,
    Chunk,
    add_to_bin,
    bins_may_beat,
    collect,
    count_statistics,
    load_row,
    prepare_rows,
    side_at,
)
from hornbeam.grow.greedy.criteria.interface import whole_lanes
from hornbeam.grow.greedy.search.bins import ROW_COUNT, Bins, Segment, first_code, rows_up_to
from hornbeam.grow.greedy.search.cuts import Cut, Node, floor_for, scan
from hornbeam.grow.greedy.search.node_codes import codes_of, valid_bits
from hornbeam.jit import helper
from hornbeam.jit.lanes import BYTES, FLOATS, bit_length, bits, count_from, load, lowest_bit, smaller

_ROWS_PER_FINE_BIN = 4
_FEWEST_PARTS = 4  # of a live bin, for dividing it to pay
_MOST_PARTS = 256  # that a rough rank tells apart


class LiveBins(NamedTuple):
    """The workspace for one segment."""

    bin: Longs  # per live bin, in ascending order
    stop: Longs  # per live bin, the rank above its last
    runs: Longs  # in pairs, the first code and the number of codes of neighbouring live bins
    first_fine: Longs  # per code of a live bin, that bin's first fine bin
    shift: Longs  # likewise: a fine bin has ``2**shift`` ranks
    fine_rank: Ints  # per fine bin, its first rank
    is_live: Bytes  # per fine bin
    refined_from: int  # live rows


def new_live_bins(refined_from: int) -> LiveBins:
    (bins, stops, runs), (firsts, shifts) = (
        np.empty((3, MOST_BINS), np.int64),
        np.empty((2, MISSING_CODE), np.int64),
    )
    fine_ranks, is_live = np.empty(MOST_BINS, np.int32), np.empty(MOST_BINS, np.uint8)
    return LiveBins(bins, stops, runs, firsts, shifts, fine_ranks, is_live, refined_from)


@helper
def search_live(
    criterion: Binned,
    columns: DenseColumns,
    node: Node,
    bins: Bins,
    live: LiveBins,
    segment: Segment,
    sorter: Sorter,
    best: Cut,
) -> Cut:
    """Try the cuts inside a segment's coarse bins."""
    floor, n_live = floor_for(node, best, segment.key), 0
    for k in range(_list_live(criterion, node, bins, segment.start, segment.stop, floor, live.bin)):
        live.bin[n_live] = bin = live.bin[k]
        live.stop[n_live] = stop = segment.first_rank[first_code(segment, bin + 1)]
        n_live += stop - segment.first_rank[first_code(segment, bin)] > 1
    if not n_live:
        return best
    codes = codes_of(bins.node_codes, columns.table, node.rows, segment.feature)
    count = _list_positions(live, segment, n_live, codes, len(node.rows), sorter.entries)
    n_parts = smaller(bins.filled.shape[1] - 2 * FLOATS, count // _ROWS_PER_FINE_BIN) // n_live - 1
    is_fine = (count >= live.refined_from) & (n_parts >= _FEWEST_PARTS) & (floor > 0) & (segment.shift == 0)
    if is_fine:
        n_parts = smaller(n_parts, _MOST_PARTS)
        n_fine = _lay_out_fine(live, segment, n_live, n_parts)
        for k in range(count):
            code, row = codes[sorter.entries[k]], node.rows[sorter.entries[k]]
            lowest, n_ranks = segment.first_rank[code], segment.first_rank[code + 1] - segment.first_rank[code]
            offset = rough_rank(columns.table, segment.feature, row, lowest, n_ranks) - lowest
            sorter.spare[k] = live.first_fine[code] + (offset >> live.shift[code])
        _fill_fine(criterion, node, bins, live.bin[:n_live], n_parts, sorter, count)
        n_live, count = _keep_live_fine(criterion, node, bins, live, n_fine, floor, sorter, count)
    gather_entries(columns.table, segment.feature, node.rows, sorter.entries[:count])
    # Nothing has tried the edges of fine bins, so their scans take in one entry more. This one is above all
    # others.
    sorter.entries[count] = columns.lookup.missing_rank[segment.feature] << RANK_SHIFT
    entries, done = sort_entries(sorter, count + is_fine), 0
    for k in range(n_live):
        bin, end = live.bin[k], done
        while end < count and entries[end] >> RANK_SHIFT < live.stop[k]:
            end += 1
        if end + is_fine - done > 1:
            side, n_left = side_at(criterion, node.totals, bins.sums[1:], bin - 1), rows_up_to(node, bins, bin - 1)
            best = scan(criterion, node, entries[done : end + is_fine], side, n_left, segment.key, best)
        done = end
    return best


@helper
def _list_live(criterion: Binned, node: Node, bins: Bins, first: int, stop: int, floor: float, out: Longs) -> int:
    """List the bins after `first` that have rows and may hide a gain above `floor`. Return how many there are."""
    count = 0
    for start in range(first + 1, stop, FLOATS):
        found = bits((count_from(start) < stop) & (load(bins.left, start) > load(bins.left, start - 1)))
        if floor > 0:
            found &= bins_may_beat(criterion, node.totals, bins.sums[1:], start, floor)
        while found:
            out[count], count, found = start + lowest_bit(found), count + 1, found & (found - 1)
    return count


@helper
def _list_positions(live: LiveBins, segment: Segment, n_live: int, codes: Bytes, size: int, out: Longs) -> int:
    """List the rows in live bins, and return how many there are."""
    runs, n_items, count, last_stop = live.runs, 0, 0, -1
    for k in range(n_live):
        first, stop = first_code(segment, live.bin[k]), first_code(segment, live.bin[k] + 1)
        if first != last_stop:
            runs[n_items], n_items = first, n_items + 2
        runs[n_items - 1], last_stop = stop - runs[n_items - 2], stop
    for start in range(0, size, BYTES):
        own, found = load(codes, start), 0
        for k in range(0, n_items, 2):
            found |= bits(own - runs[k] < runs[k + 1])  # a lower code wraps round to a high one
        found &= valid_bits(start, size)
        while found:
            out[count], count, found = start + lowest_bit(found), count + 1, found & (found - 1)
    return count


@helper
def _fill_fine(
    criterion: Binned, node: Node, bins: Bins, coarse: Longs, n_parts: int, sorter: Sorter, count: int
) -> None:
    """Sum the rows in `sorter.entries`, whose fine bins are in `sorter.spare`, into the sums' second half."""
    n_fine, filled = len(coarse) * (n_parts + 1), bins.filled
    for k in range(count):
        chunk, fine = Chunk(sorter.entries[k], 1), sorter.spare[k]
        prepare_rows(criterion, node.totals, chunk, bins.filling)
        add_to_bin(criterion, fine, load_row(criterion, node.totals, bins.filling, chunk, 0))
        filled[ROW_COUNT, fine] += 1
    collect(criterion, filled[1:], whole_lanes(n_fine), True, filled[ROW_COUNT][:0])
    left, n_rows = bins.left[filled.shape[1] :], 0
    for fine in range(n_fine):  # it need only rise where a bin has rows
        left[fine] = n_rows = n_rows + filled[ROW_COUNT, fine]
    for statistic in range(1 + count_statistics(criterion, node.totals, True)):
        own, sums = filled[statistic], bins.sums[statistic][filled.shape[1] :]
        for k in range(len(coarse)):
            total = bins.sums[statistic, coarse[k] - 1]
            for fine in range(k * (n_parts + 1), (k + 1) * (n_parts + 1)):
                sums[fine] = total = total + own[fine]
                own[fine] = 0


@helper
def _lay_out_fine(live: LiveBins, segment: Segment, n_live: int, n_parts: int) -> int:
    """Divide each live bin into `n_parts`, led by one more that has the sums before it. Return their number."""
    for k in range(n_live):
        code, lead = first_code(segment, live.bin[k]), k * (n_parts + 1)
        lowest = segment.first_rank[code]
        live.first_fine[code] = lead + 1
        live.shift[code] = shift = bit_length((live.stop[k] - lowest - 1) // n_parts)
        for part in range(n_parts + 1):  # the next lead's rank is where the last part stops
            live.fine_rank[lead + 1 + part] = smaller(lowest + (part << shift), live.stop[k])
    return n_live * (n_parts + 1)


@helper
def _keep_live_fine(
    criterion: Binned,
    node: Node,
    bins: Bins,
    live: LiveBins,
    n_fine: int,
    floor: float,
    sorter: Sorter,
    count: int,
) -> tuple[int, int]:
    """Put the live fine bins in place of the coarse ones, and keep their entries. Return how many of both."""
    first = bins.filled.shape[1]
    n_live, n_kept = _list_live(criterion, node, bins, first, first + n_fine, floor, live.bin), 0
    for fine in range(n_fine):
        live.is_live[fine] = 0
    for k in range(n_live):
        live.is_live[live.bin[k] - first], live.stop[k] = 1, live.fine_rank[live.bin[k] - first + 1]
    for k in range(count):
        sorter.entries[n_kept] = sorter.entries[k]
        n_kept += live.is_live[sorter.spare[k]]
    return n_live, n_kept
