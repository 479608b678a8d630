"""Exact search through histograms.

Every edge between two bins is scored, eight at a time. A coarse bin may hide a better cut, but the criterion
can bound that cut's gain from the bin's sums. Only the rows of the *live* bins, whose bound beats the best
edge, are sorted and scanned.
"""

import math
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Bytes, Floats, Ints, Longs, aligned_zeros
from hornbeam.grow.entries import LAST_RANK, RANK_SHIFT, Sorter, sort_entries
from hornbeam.grow.greedy.columns.dense import EXACT, MISSING_CODE, DenseColumns, gather_ranks, reader_for
from hornbeam.grow.greedy.criteria.binned import Binned, bins_may_beat, edge_ceilings, side_at
from hornbeam.grow.greedy.criteria.interface import add_row, new_side
from hornbeam.grow.greedy.search.bins import (
    COARSE,
    KIND,
    MISSING_BIN,
    RANKED,
    ROW_COUNT,
    SHIFT,
    START,
    WIDTH,
    Bins,
    FeatureBatch,
    lay_out,
    new_bins,
    owner_of,
    segment_of,
)
from hornbeam.grow.greedy.search.cuts import NO_CUT, TIE, Cut, Node, consider, floor_for, is_perfect, key_of, scan
from hornbeam.grow.greedy.search.filling import fill
from hornbeam.jit import helper
from hornbeam.jit.lanes import (
    BYTES,
    FLOATS,
    bits,
    compress,
    count_from,
    count_true,
    larger,
    largest,
    load,
    lowest_bit,
    smaller,
    spread,
    store,
    where,
)


class Histograms(NamedTuple):
    """The workspace of the search."""

    bins: Bins
    left: Floats  # per bin, the weight left of its upper edge
    ceiling: Floats  # per bin, at least the gain at that edge
    live_bins: Longs  # of one segment
    is_live: Bytes  # per code


class Segment(NamedTuple):
    """One feature's bins, with its missing values on one side."""

    feature: int
    key: int  # the split key of its cuts, less the rank
    start: int  # its first bin
    stop: int  # of the values that are present
    shift: int  # a bin holds ``2**shift`` codes
    lowest: int  # the code of the first bin
    first_rank: Ints  # per code


def new_histograms(n_slots: int, ranked_up_to: int) -> Histograms:
    bins = new_bins(n_slots, ranked_up_to)
    left, ceiling = aligned_zeros((2, bins.sums.shape[1]), np.float64)
    live = np.empty(MISSING_CODE + 2, np.int64), np.empty(MISSING_CODE + 2 * BYTES, np.uint8)
    return Histograms(bins, left, ceiling, *live)


@helper
def search_histograms(
    criterion: Binned, columns: DenseColumns, node: Node, histograms: Histograms, sorter: Sorter
) -> Cut:
    """Try every cut of the node's features."""
    bins, best, done = histograms.bins, NO_CUT, 0
    if len(node.rows) == 2 and len(node.features):
        best = _split_two_rows(criterion, columns, node, sorter.entries)
    while done < len(node.features) and not is_perfect(node, best):
        batch = lay_out(columns, node, bins, done)
        fill(criterion, columns, node, bins, batch)
        best = _search_edges(criterion, columns, node, histograms, batch, best)
        for k in range(batch.n_features if batch.has_coarse else 0):
            # Only coarse bins are searched, and twice where missing values can go either way.
            n_sides = (segment_of(bins, k)[KIND] == COARSE) << (segment_of(bins, k)[MISSING_BIN] > 0)
            for missing_left in range(n_sides):
                segment = _segment(columns, node, segment_of(bins, k), done + k, missing_left)
                n_live = _mark_live(criterion, node, histograms, segment, best)
                if n_live:
                    entries = _sort_live(columns, node, histograms.is_live, segment.feature, sorter)
                    best = _search_live(criterion, node, histograms, segment, n_live, entries, best)
        done += batch.n_features
    return best


@helper
def _split_two_rows(criterion: Binned, columns: DenseColumns, node: Node, ranks: Longs) -> Cut:
    """Try the first feature's cut between two rows. If it is allowed, it is perfect."""
    gather_ranks(columns.table, node.features[0], node.rows, ranks)
    side = add_row(criterion, node.totals, new_side(criterion, node.totals, 0.0), int(ranks[1] < ranks[0]), 1.0)
    return consider(criterion, node, side, 1, smaller(ranks[0], ranks[1]), NO_CUT)


@helper
def _segment(columns: DenseColumns, node: Node, layout: Longs, nth: int, missing_left: int) -> Segment:
    feature, start = node.features[nth], layout[START] + missing_left * layout[WIDTH]
    return Segment(
        feature,
        key_of(nth, missing_left),
        start,
        start + where(layout[MISSING_BIN] > 0, layout[MISSING_BIN], layout[WIDTH]),
        layout[SHIFT],
        columns.ranges.lowest[feature] - ((layout[KIND] == COARSE) << layout[SHIFT]),
        columns.table.first_rank[columns.table.rank_row[feature]],
    )


@helper
def _first_code(segment: Segment, bin: int) -> int:
    return int(smaller(segment.lowest + ((bin - segment.start) << segment.shift), MISSING_CODE))


@helper
def _rows_up_to(node: Node, bins: Bins, bin: int) -> int:
    """Return the rows in a bin and before it. They are only counted where a leaf needs more than one."""
    return int(bins.sums[ROW_COUNT, bin]) if node.min_rows > 1 else 0


@helper
def _score_edges(criterion: Binned, node: Node, histograms: Histograms, n_bins: int) -> float:
    """Fill in `left` and `ceiling`, and return the highest ceiling."""
    sums, highest = histograms.bins.sums, spread(histograms.ceiling, -math.inf)
    for bin in range(0, n_bins, FLOATS):
        left, ceiling = edge_ceilings(criterion, node.totals, sums[1:], bin)
        ceiling = where(smaller(left, node.totals.weight - left) < node.min_weight, -math.inf, ceiling)
        if node.min_rows > 1:
            n_left = load(sums[ROW_COUNT], bin)
            ceiling = where(smaller(n_left, len(node.rows) - n_left) < node.min_rows, -math.inf, ceiling)
        store(histograms.left, bin, left)
        store(histograms.ceiling, bin, ceiling)
        highest = larger(ceiling, highest)
    return float(largest(highest))


@helper
def _search_edges(
    criterion: Binned, columns: DenseColumns, node: Node, histograms: Histograms, batch: FeatureBatch, best: Cut
) -> Cut:
    """Try the edges with the highest ceiling; and the others only if none of those comes up to it."""
    margin = node.totals.loss * TIE
    lowest = _score_edges(criterion, node, histograms, batch.n_bins) - 2 * margin
    while True:
        floor = larger(lowest, floor_for(node, best, key_of(batch.first, 0)))
        for start in range(0, batch.n_bins, FLOATS):
            passing = bits(load(histograms.ceiling, start) > floor)
            while passing:
                bin = start + lowest_bit(passing)
                key = _edge_key(columns, node, histograms, batch.first, bin)
                if (key >= 0) & (key != best.key) & (histograms.ceiling[bin] > floor_for(node, best, key)):
                    side = side_at(criterion, node.totals, histograms.bins.sums[1:], bin)
                    n_left = larger(_rows_up_to(node, histograms.bins, bin), 1)
                    best = consider(criterion, node, side, n_left, key, best)
                # The split keys of a ranked segment come in any order.
                floor = larger(lowest, floor_for(node, best, key & ~LAST_RANK))
                is_other_cut = load(histograms.left, start) != histograms.left[bin]
                passing &= bits(is_other_cut & (load(histograms.ceiling, start) > floor))
        if best.gain >= lowest + margin:
            return best
        lowest = -math.inf


@helper
def _edge_key(columns: DenseColumns, node: Node, histograms: Histograms, first: int, bin: int) -> int:
    """Return the split key of the cut after a bin, or -1 if the bin holds no row with a value."""
    k = owner_of(histograms.bins, bin)
    layout = segment_of(histograms.bins, k)
    missing_left = int(bin >= layout[START] + layout[WIDTH])
    own = bin - missing_left * layout[WIDTH]
    segment = _segment(columns, node, layout, first + k, missing_left)
    if layout[KIND] == RANKED:
        return int(segment.key | histograms.bins.ranks[own])
    if histograms.left[own] == (own > layout[START]) * histograms.left[larger(own - 1, 0)]:
        return -1
    return int(segment.key | segment.first_rank[_first_code(segment, bin + 1)] - 1)


@helper
def _mark_live(criterion: Binned, node: Node, histograms: Histograms, segment: Segment, best: Cut) -> int:
    """List the bins that may hide a cut as good as `best`, mark their codes, and return how many there are."""
    floor, left, is_live, count = floor_for(node, best, segment.key), histograms.left, histograms.is_live, 0
    for start in range(segment.start + 1, segment.stop, FLOATS):
        live = bits((count_from(start) < segment.stop) & (load(left, start) > load(left, start - 1)))
        if floor > 0:
            live &= bins_may_beat(criterion, node.totals, histograms.bins.sums[1:], start, floor)
        while live:
            bin, live = start + lowest_bit(live), live & (live - 1)  # takes out the lowest bit
            low, high = _first_code(segment, bin), _first_code(segment, bin + 1)
            histograms.live_bins[count] = bin
            count += segment.first_rank[high] - segment.first_rank[low] > 1
    for code in range(0, MISSING_CODE if count else 0, BYTES):
        store(is_live, code, 0)
    for k in range(count):
        store(is_live, _first_code(segment, histograms.live_bins[k]), 1)
        store(is_live, _first_code(segment, histograms.live_bins[k] + 1), 0)
    return count


@helper
def _sort_live(columns: DenseColumns, node: Node, is_live: Bytes, feature: int, sorter: Sorter) -> Longs:
    """Return the sorted entries of the rows in live bins."""
    table, rows, entries, count = columns.table, node.rows, sorter.entries, 0
    reader, rank_row = reader_for(table, rows), table.rank_row[feature]
    codes = reader.codes[feature * reader.feature_step :]
    for i in range(len(rows)):
        entries[i] = is_live[codes[rows[i] * reader.row_step]]
    for start in range(0, len(rows), FLOATS):
        chosen = (count_from(start) < len(rows)) & (load(entries, start) > 0)
        store(entries, count, compress(count_from(start), chosen))
        count += count_true(chosen)
    for k in range(count):
        row = rows[entries[k]]
        rank = codes[row * reader.row_step] if rank_row == EXACT else table.ranks[rank_row, row]
        entries[k] |= rank << RANK_SHIFT
    return sort_entries(sorter, count)


@helper
def _search_live(
    criterion: Binned, node: Node, histograms: Histograms, segment: Segment, n_live: int, entries: Longs, best: Cut
) -> Cut:
    """Scan the rows of each live bin, starting from the sums of the bins before it."""
    bins, done = histograms.bins, 0
    for k in range(n_live):
        bin, end = histograms.live_bins[k], done
        limit = segment.first_rank[_first_code(segment, bin + 1)] << RANK_SHIFT
        while end < len(entries) and entries[end] < limit:
            end += 1
        if end - done > 1:
            side = side_at(criterion, node.totals, bins.sums[1:], bin - 1)
            n_left = _rows_up_to(node, bins, bin - 1)
            best = scan(criterion, node, entries[done:end], side, n_left, segment.key, best)
        done = end
    return best
