"""Laying out the histograms of a batch of features.

All lie in one row of cells, each in a *stretch* that starts on whole lanes. The criterion keeps each of its sums
in a *plane* of its own, so that later steps treat eight cells at once. Cells are of three kinds:

ranked
    In a small node, each row has a cell, whose sums are those of all rows up to its rank. Comparing every pair of
    rows is quadratic, but needs no sort and no branch.
exact
    A cell for each code of an exact feature.
coarse
    A cell for ``2**shift`` codes, which may hold several ranks. An empty cell leads the stretch.

Missing values have the cell after the last. The stretch is then followed by a twin, whose sums start with them.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hornbeam.arrays import Floats, Ints, Longs, aligned_zeros
from hornbeam.grow.greedy.columns.dense import EXACT, MISSING_CODE, DenseColumns, gather_ranks, reader_for
from hornbeam.grow.greedy.criteria.planes import (
    CHUNK,
    MOST_CELLS,
    Filling,
)
from hornbeam.grow.greedy.sample import FEW_CLASSES
from hornbeam.grow.greedy.search.cuts import Node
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
MOST_PLANES = 1024
TALLY = 0  # the plane that counts rows, where a leaf needs more than one; the criterion's planes follow

_FEATURES = INTS  # in a batch
_FEWER_CELLS = 67 * FLOATS  # in each of many planes: just one feature and its twin
_NO_RANK = 1 << 32
CODES = MISSING_CODE + 1 + BYTES // 2  # with room for the last lanes
_ALWAYS_RANKED_UP_TO = 12  # rows; so few that choosing would cost more than it saves
_EXACT_SUMS_PER_ROW = 12  # cells times planes that are cheaper than bounding and sorting
_COARSE_SUMS_PER_ROW = 2
_WIDEST_SHIFT = 5  # one store of lanes can mark a cell's codes

# The facts in `Cells.stretches`.
START, WIDTH, MISSING_CELL, KIND, SHIFT, _FACTS = range(6)
RANKED, EXACT_CODES, COARSE = range(3)


class Cells(NamedTuple):
    """Room for one batch."""

    filled: Longs  # (planes, cells), zero between batches
    sums: Floats  # (planes, cells), of each cell and those before it in its stretch
    stretches: Longs  # flat; MISSING_CELL counts from the start, and is zero without missing values
    stops: Ints  # per feature, of its stretch or the twin
    goes_on: NDArray[np.int8]  # per lanes of cells, 0 at the start of a stretch and else -1
    ranks: Longs  # per ranked cell
    by_row: Floats  # (planes, rows of a small node)
    cell_of: NDArray[np.int16]  # flat, `CODES` to each feature that is not ranked
    code_start: Longs  # per such feature, in its `Reader`
    filling: Filling  # the criterion's part of `filled`
    ranked_up_to: int


class Batch(NamedTuple):
    """The node's features from turn `first` on, of which `n_coded` are not ranked."""

    first: int
    n_features: int
    n_coded: int
    n_cells: int
    has_coarse: bool
    has_missing: bool


def new_cells(n_slots: int, ranked_up_to: int) -> Cells:
    # An odd number of lanes keeps the planes from colliding in the cache.
    shape = (2 + min(max(n_slots, 3), MOST_PLANES), MOST_CELLS if n_slots <= FEW_CLASSES else _FEWER_CELLS)
    by_row = aligned_zeros((shape[0], RANKED_UP_TO + FLOATS), np.float64)
    by_row[TALLY], filled = 1, aligned_zeros(shape, np.int64)
    return Cells(
        filled=filled,
        sums=aligned_zeros(shape, np.float64),
        stretches=np.empty(_FEATURES * _FACTS, np.int64),
        stops=np.zeros(_FEATURES, np.int32),
        goes_on=np.empty(shape[1] // FLOATS + BYTES, np.int8),
        ranks=aligned_zeros((shape[1] + FLOATS,), np.int64),
        by_row=by_row,
        cell_of=np.empty((_FEATURES + 3) * CODES, np.int16),
        code_start=np.zeros(_FEATURES + 3, np.int64),
        filling=Filling(filled[1:].ravel(), shape[1], aligned_zeros((2 * CHUNK,), np.int64)),
        ranked_up_to=min(ranked_up_to, RANKED_UP_TO),
    )


@helper
def lay_out(columns: DenseColumns, node: Node, cells: Cells, first: int) -> Batch:
    """Give stretches to as many features from turn `first` on as fit."""
    ranges, size, features = columns.ranges, len(node.rows), node.features[first:]
    reader = reader_for(columns.table, node.rows)
    is_tiny = size <= smaller(_ALWAYS_RANKED_UP_TO, cells.ranked_up_to)
    # In a tiny node, one of the first features is likely to be perfect.
    most = smaller(len(features), smaller(1 << smaller(size - 2, 4), _FEATURES))
    count = n_coded = used = kinds = any_missing = 0
    while count < most and is_tiny and ranges.highest[features[count]] != MISSING_CODE:
        _rank(columns, node, features[count], cells.ranks[used:])
        used = _note(cells, count, (used, _whole_lanes(size), 0, RANKED, 0))
        count += 1
    while count < most:
        feature = features[count]
        span, has_missing = ranges.top[feature] - ranges.lowest[feature], ranges.highest[feature] == MISSING_CODE
        kind, shift, n_cells = _choose(node, cells, span, columns.table.slot[feature] == EXACT)
        n_cells += has_missing & (kind == RANKED)  # for the cut that parts present from missing
        width = _whole_lanes(n_cells + has_missing)
        if used + (width << has_missing) >= cells.filled.shape[1]:
            break
        if kind == RANKED:
            _rank(columns, node, feature, cells.ranks[used:])
            if has_missing:
                store(cells.ranks, used + size + 2, _NO_RANK)
                cells.ranks[used + size] = columns.scale.missing_rank[feature] - 1
        else:
            cell_of, lowest = cells.cell_of[n_coded * CODES :], ranges.lowest[feature]
            for step in range(0, span, BYTES // 2):
                store(cell_of, lowest + step, ((positions(cell_of) + step) >> shift) + (used + (kind == COARSE)))
            cell_of[MISSING_CODE], cells.code_start[n_coded] = used + n_cells, feature * reader.feature_step
            store(cells.goes_on, used >> 3, -1)
            cells.goes_on[used >> 3], n_coded = 0, n_coded + 1
        used = _note(cells, count, (used, width, n_cells * has_missing, kind, shift))
        count, kinds, any_missing = count + 1, kinds | 1 << kind, any_missing | has_missing
    return Batch(first, count, n_coded, used, kinds >> COARSE > 0, any_missing > 0)


@helper
def _whole_lanes(n_cells: int) -> int:
    return (n_cells + FLOATS - 1) & -FLOATS


@helper
def _rank(columns: DenseColumns, node: Node, feature: int, ranks: Longs) -> None:
    gather_ranks(columns.table, feature, node.rows, ranks)
    store(ranks, len(node.rows), _NO_RANK)


@helper
def _note(cells: Cells, k: int, facts: tuple[int, int, int, int, int]) -> int:
    """Record the `k`-th feature's stretch, and return where the next one starts."""
    stretch = stretch_of(cells, k)
    stretch[START], stretch[WIDTH], stretch[MISSING_CELL], stretch[KIND], stretch[SHIFT] = facts
    stop = facts[START] + (facts[WIDTH] << (facts[MISSING_CELL] > 0))
    cells.stops[k] = stop
    return stop


@helper
def stretch_of(cells: Cells, k: int) -> Longs:
    return cells.stretches[k * _FACTS :]


@helper
def owner_of(cells: Cells, cell: int) -> int:
    """Return the place in the batch of the feature that a cell belongs to."""
    return lowest_bit(bits(load(cells.stops, 0) > cell))


@helper
def _choose(node: Node, cells: Cells, span: int, is_exact: bool) -> tuple[int, int, int]:
    """Return the cheapest kind of cells for a feature with this span of codes, their shift, and their number."""
    size, sums = len(node.rows), span * (node.totals.n_planes + 1)
    if size <= cells.ranked_up_to:
        return (EXACT_CODES, 0, span) if is_exact & (span <= 2 * size + FLOATS) else (RANKED, 0, size)
    if is_exact & (sums <= size * _EXACT_SUMS_PER_ROW):
        return EXACT_CODES, 0, span
    shift = smaller(larger(0, bit_length(sums) - bit_length(size * _COARSE_SUMS_PER_ROW)), _WIDEST_SHIFT)
    return COARSE, shift, ((span - 1) >> shift) + 2
