"""Exact search through histograms.

Every edge between two bins is scored, eight at a time. A coarse bin may hide a better cut, but the criterion
can bound that cut's gain from the bin's sums. `live.py` searches the bins whose bound beats the best edge.
"""

import math
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Floats, Longs, aligned_zeros
from hornbeam.grow.entries import LAST_RANK, Sorter
from hornbeam.grow.greedy.columns.dense import DenseColumns, gather_ranks
from hornbeam.grow.greedy.criteria.binned import Binned, edge_ceilings, side_at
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
    Segment,
    first_code,
    lay_out,
    owner_of,
    rows_up_to,
    segment_of,
)
from hornbeam.grow.greedy.search.cuts import NO_CUT, TIE, Cut, Node, consider, floor_for, is_perfect, key_of
from hornbeam.grow.greedy.search.filling import fill
from hornbeam.grow.greedy.search.live import LiveBins, new_live_bins, search_live
from hornbeam.grow.greedy.search.node_codes import forget_codes
from hornbeam.jit import helper
from hornbeam.jit.lanes import (
    FLOATS,
    bits,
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
    ceiling: Floats  # per bin, at least the gain at that edge
    live: LiveBins


def new_histograms(bins: Bins, refined_from: int) -> Histograms:
    return Histograms(bins, aligned_zeros((bins.filled.shape[1],), np.float64), new_live_bins(refined_from))


@helper
def search_histograms(
    criterion: Binned, columns: DenseColumns, node: Node, histograms: Histograms, sorter: Sorter
) -> Cut:
    """Try every cut of the node's features."""
    bins, best, done = histograms.bins, NO_CUT, 0
    if len(node.rows) == 2 and len(node.features):
        forget_codes(bins.node_codes)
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
                best = search_live(criterion, columns, node, bins, histograms.live, segment, sorter, best)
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
def _score_edges(criterion: Binned, node: Node, histograms: Histograms, n_bins: int) -> float:
    """Fill in `left` and `ceiling`, and return the highest ceiling."""
    sums, highest = histograms.bins.sums, spread(histograms.ceiling, -math.inf)
    for bin in range(0, n_bins, FLOATS):
        left, ceiling = edge_ceilings(criterion, node.totals, sums[1:], bin)
        ceiling = where(smaller(left, node.totals.weight - left) < node.min_weight, -math.inf, ceiling)
        if node.min_rows > 1:
            n_left = load(sums[ROW_COUNT], bin)
            ceiling = where(smaller(n_left, len(node.rows) - n_left) < node.min_rows, -math.inf, ceiling)
        store(histograms.bins.left, bin, left)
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
                    n_left = larger(rows_up_to(node, histograms.bins, bin), 1)
                    best = consider(criterion, node, side, n_left, key, best)
                # The split keys of a ranked segment come in any order.
                floor = larger(lowest, floor_for(node, best, key & ~LAST_RANK))
                is_other_cut = load(histograms.bins.left, start) != histograms.bins.left[bin]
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
    if histograms.bins.left[own] == (own > layout[START]) * histograms.bins.left[larger(own - 1, 0)]:
        return -1
    return int(segment.key | segment.first_rank[first_code(segment, bin + 1)] - 1)
