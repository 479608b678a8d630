"""Laying out the histograms of a batch of features.

All lie in one row of bins, each in a *segment* that starts on whole lanes. The criterion keeps each of its
statistics in an array of its own, so that later steps treat eight bins at once. Bins are of three kinds:

ranked
    In a small node, each row has a bin, whose sums are those of all rows up to its rank. Comparing every pair of
    rows is quadratic, but needs no sort and no branch.
exact
    A bin for each code of an exact feature.
coarse
    A bin for ``2**shift`` codes, which may hold several ranks. An empty bin leads the segment.

Missing values have the bin after the last. The segment is then followed by a twin, whose sums start with them.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hornbeam.arrays import Floats, Ints, Longs, aligned_zeros
from hornbeam.grow.greedy.columns.dense import EXACT, MISSING_CODE, DenseColumns, gather_ranks
from hornbeam.grow.greedy.criteria.binned import CHUNK, MOST_BINS, Filling
from hornbeam.grow.greedy.criteria.interface import whole_lanes
from hornbeam.grow.greedy.sample import FEW_CLASSES
from hornbeam.grow.greedy.search.cuts import Node
from hornbeam.grow.greedy.search.node_codes import NodeCodes, forget_codes, new_node_codes
from hornbeam.jit import helper
from hornbeam.jit.lanes import (
    BYTES,
    FLOATS,
    INTS,
    bit_length,
    bits,
    larger,
    load,
    lowest_bit,
    positions,
    smaller,
    store,
)

RANKED_UP_TO = 48  # rows
MOST_STATISTICS = 1024
ROW_COUNT = 0  # the statistic that counts rows, where a leaf needs more than one; the criterion's follow

_FEATURES = INTS  # in a batch
_FEWER_BINS = 67 * FLOATS  # where statistics are many: just one feature and its twin
_NO_RANK = 1 << 32
CODES = MISSING_CODE + 1 + BYTES // 2  # with room for the last lanes
_ALWAYS_RANKED_UP_TO = 12  # rows; so few that choosing would cost more than it saves
_EXACT_SUMS_PER_ROW = 12  # bins times statistics that are cheaper than bounding and sorting
_COARSE_SUMS_PER_ROW = 2
_WIDEST_SHIFT = 5  # one store of lanes can mark a bin's codes

# The fields of each segment in `Bins.segments`.
START, WIDTH, MISSING_BIN, KIND, SHIFT, _FIELDS = range(6)
RANKED, EXACT_CODES, COARSE = range(3)


class Bins(NamedTuple):
    """The workspace for one batch."""

    filled: Longs  # (statistics, bins), zero between batches
    sums: Floats  # (statistics, twice the bins), of each bin and those before it in its segment; then of fine bins
    left: Floats  # like one line of those: the weight left of each bin's upper edge
    segments: Longs  # flat; MISSING_BIN counts from the start, and is zero without missing values
    stops: Ints  # per feature, of its segment or the twin
    goes_on: NDArray[np.int8]  # per lanes of bins, 0 at the start of a segment and else -1
    ranks: Longs  # per ranked bin
    by_row: Floats  # (statistics, rows of a small node): what each row adds
    bin_of: NDArray[np.int16]  # per code; flat, `CODES` to each feature that is not ranked
    code_start: Longs  # per such feature, in its `CodeReader`
    node_codes: NodeCodes  # with a slot for each such feature
    gathered_from: int  # rows in a node with coarse bins, for its codes to be gathered before they are binned
    filling: Filling  # the criterion's part of `filled`
    ranked_up_to: int  # rows in a node whose bins may be ranked


class FeatureBatch(NamedTuple):
    """The node's features from index `first` on, of which `n_coded` are not ranked."""

    first: int
    n_features: int  # in the batch
    n_coded: int
    n_bins: int  # of all their segments
    has_coarse: bool  # whether any segment is coarse
    has_missing: bool  # whether any has a twin


class Segment(NamedTuple):
    """One feature's bins, with its missing values on one side."""

    feature: int
    key: int  # the split key of its cuts, less the rank
    start: int  # its first bin
    stop: int  # of the values that are present
    shift: int  # a bin holds ``2**shift`` codes
    lowest: int  # the code of the first bin
    first_rank: Ints  # per code


@helper
def first_code(segment: Segment, bin: int) -> int:
    return int(smaller(segment.lowest + ((bin - segment.start) << segment.shift), MISSING_CODE))


@helper
def rows_up_to(node: Node, bins: Bins, bin: int) -> int:
    """Return the rows in a bin and before it. They are only counted where a leaf needs more than one."""
    return int(bins.sums[ROW_COUNT, bin]) if node.min_rows > 1 else 0


def new_bins(n_slots: int, n_rows: int, ranked_up_to: int, gathered_from: int) -> Bins:
    # An odd number of lanes keeps the statistics from colliding in the cache.
    shape = (2 + min(max(n_slots, 3), MOST_STATISTICS), MOST_BINS if n_slots <= FEW_CLASSES else _FEWER_BINS)
    by_row = aligned_zeros((shape[0], RANKED_UP_TO + FLOATS), np.float64)
    by_row[ROW_COUNT], filled = 1, aligned_zeros(shape, np.int64)
    return Bins(
        filled=filled,
        sums=aligned_zeros((shape[0], 2 * shape[1] + FLOATS), np.float64),
        left=aligned_zeros((2 * shape[1] + FLOATS,), np.float64),
        segments=np.empty(_FEATURES * _FIELDS, np.int64),
        stops=np.zeros(_FEATURES, np.int32),
        goes_on=np.empty(shape[1] // FLOATS + BYTES, np.int8),
        ranks=aligned_zeros((shape[1] + FLOATS,), np.int64),
        by_row=by_row,
        bin_of=np.empty((_FEATURES + 3) * CODES, np.int16),
        code_start=np.zeros(_FEATURES + 3, np.int64),
        node_codes=new_node_codes(n_rows),
        gathered_from=gathered_from,
        filling=Filling(filled[1:].ravel(), shape[1], aligned_zeros((2 * CHUNK,), np.int64)),
        ranked_up_to=min(ranked_up_to, RANKED_UP_TO),
    )


@helper
def lay_out(columns: DenseColumns, node: Node, bins: Bins, first: int) -> FeatureBatch:
    """Give segments to as many features from index `first` on as fit."""
    ranges, size, features = columns.ranges, len(node.rows), node.features[first:]
    is_tiny = size <= smaller(_ALWAYS_RANKED_UP_TO, bins.ranked_up_to)
    # In a tiny node, one of the first features is likely to be perfect.
    most = smaller(len(features), smaller(1 << smaller(size - 2, 4), _FEATURES))
    count = n_coded = used = kinds = any_missing = 0
    forget_codes(bins.node_codes)
    while count < most and is_tiny and ranges.highest[features[count]] != MISSING_CODE:
        _rank(columns, node, features[count], bins.ranks[used:])
        used = _add_segment(bins, count, used, whole_lanes(size), 0, RANKED, 0)
        count += 1
    while count < most:
        feature = features[count]
        span, has_missing = ranges.top[feature] - ranges.lowest[feature], ranges.highest[feature] == MISSING_CODE
        kind, shift, n_bins = _choose(node, bins, span, columns.table.rank_row[feature] == EXACT)
        n_bins += has_missing & (kind == RANKED)  # for the cut that parts present from missing
        width = whole_lanes(n_bins + has_missing)
        if used + (width << has_missing) >= bins.filled.shape[1]:
            break
        if kind == RANKED:
            _rank(columns, node, feature, bins.ranks[used:])
            if has_missing:
                store(bins.ranks, used + size + 2, _NO_RANK)
                bins.ranks[used + size] = columns.lookup.missing_rank[feature] - 1
        else:
            bin_of, lowest = bins.bin_of[n_coded * CODES :], ranges.lowest[feature]
            for step in range(0, span, BYTES // 2):
                store(bin_of, lowest + step, ((positions(bin_of) + step) >> shift) + (used + (kind == COARSE)))
            bin_of[MISSING_CODE], bins.node_codes.feature[n_coded] = used + n_bins, feature
            store(bins.goes_on, used >> 3, -1)  # >> 3 counts in sets of eight lanes
            bins.goes_on[used >> 3], n_coded = 0, n_coded + 1
        used = _add_segment(bins, count, used, width, n_bins * has_missing, kind, shift)
        count, kinds, any_missing = count + 1, kinds | 1 << kind, any_missing | has_missing  # a bit per kind
    return FeatureBatch(first, count, n_coded, used, kinds >> COARSE > 0, any_missing > 0)


@helper
def _rank(columns: DenseColumns, node: Node, feature: int, ranks: Longs) -> None:
    gather_ranks(columns.table, feature, node.rows, ranks)
    store(ranks, len(node.rows), _NO_RANK)


@helper
def _add_segment(bins: Bins, k: int, start: int, width: int, missing_bin: int, kind: int, shift: int) -> int:
    """Record the `k`-th feature's segment, and return where the next one starts."""
    segment = segment_of(bins, k)
    segment[START], segment[WIDTH], segment[MISSING_BIN] = start, width, missing_bin
    segment[KIND], segment[SHIFT] = kind, shift
    bins.stops[k] = stop = start + (width << (missing_bin > 0))  # a twin doubles the width
    return stop


@helper
def segment_of(bins: Bins, k: int) -> Longs:
    return bins.segments[k * _FIELDS :]


@helper
def owner_of(bins: Bins, bin: int) -> int:
    """Return the place in the batch of the feature that a bin belongs to."""
    return lowest_bit(bits(load(bins.stops, 0) > bin))


@helper
def _choose(node: Node, bins: Bins, span: int, is_exact: bool) -> tuple[int, int, int]:
    """Return the cheapest kind of bins for a feature with this span of codes, their shift, and their number."""
    size, sums = len(node.rows), span * (node.totals.n_statistics + 1)
    if size <= bins.ranked_up_to:
        return (EXACT_CODES, 0, span) if is_exact & (span <= 2 * size + FLOATS) else (RANKED, 0, size)
    if is_exact & (sums <= size * _EXACT_SUMS_PER_ROW):
        return EXACT_CODES, 0, span
    shift = smaller(larger(0, bit_length(sums) - bit_length(size * _COARSE_SUMS_PER_ROW)), _WIDEST_SHIFT)
    return COARSE, shift, ((span - 1) >> shift) + 2
