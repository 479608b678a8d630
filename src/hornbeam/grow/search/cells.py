"""The histograms of a batch of features: laying them out, filling them, and summing them up.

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

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hornbeam.arrays import Floats, Ints, Longs, aligned_zeros
from hornbeam.grow.columns.dense import EXACT, MISSING_CODE, DenseColumns, Reader, gather_ranks, reader_for
from hornbeam.grow.criteria.interface import (
    CHUNK,
    MOST_CELLS,
    Criterion,
    Filling,
    collect,
    count_planes,
    deposit,
    list_rows,
    load_row,
    prepare_rows,
    to_floats,
)
from hornbeam.grow.sample import FEW_CLASSES
from hornbeam.grow.search.cuts import Node
from hornbeam.jit import helper
from hornbeam.jit.lanes import (
    BYTES,
    FLOATS,
    INTS,
    bit_length,
    bits,
    larger,
    last_of,
    load,
    lowest_bit,
    positions,
    running_sum,
    smaller,
    spread,
    store,
    where,
)

RANKED_UP_TO = 48  # rows
MOST_PLANES = 1024
TALLY = 0  # the plane that counts rows, where a leaf needs more than one; the criterion's planes follow

_FEATURES = INTS  # in a batch
_NO_RANK = 1 << 32
_CODES = MISSING_CODE + 1 + BYTES // 2  # with room for the last lanes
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
    cell_of: NDArray[np.int16]  # flat, `_CODES` to each feature that is not ranked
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
    # Any one feature fits with its twin. An odd number of lanes keeps the planes from colliding in the cache.
    shape = (2 + min(max(n_slots, 3), MOST_PLANES), MOST_CELLS if n_slots <= FEW_CLASSES else FLOATS * 67)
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
        cell_of=np.empty((_FEATURES + 3) * _CODES, np.int16),
        code_start=np.zeros(_FEATURES + 3, np.int64),
        filling=Filling(filled[1:].ravel(), shape[1], aligned_zeros((2 * CHUNK,), np.int64)),
        ranked_up_to=min(ranked_up_to, RANKED_UP_TO),
    )


@helper
def lay_out(columns: DenseColumns, node: Node, cells: Cells, first: int) -> Batch:
    """Give stretches to as many features from turn `first` on as fit."""
    ranges, size, features = columns.ranges, len(node.rows), node.features[first:]
    reader, is_tiny = (
        reader_for(columns.table, node.rows),
        size <= smaller(_ALWAYS_RANKED_UP_TO, cells.ranked_up_to),
    )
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
            cell_of, lowest = cells.cell_of[n_coded * _CODES :], ranges.lowest[feature]
            for step in range(0, span, BYTES // 2):
                store(cell_of, lowest + step, (positions(cell_of) + step >> shift) + (used + (kind == COARSE)))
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


@helper
def fill(criterion: Criterion, columns: DenseColumns, node: Node, cells: Cells, batch: Batch) -> None:
    """Put the node's rows in their cells, and bring `cells.sums` up to date."""
    planes = (int(node.min_rows == 1), 1 + count_planes(criterion, node.totals, batch.has_coarse))
    if batch.n_coded:
        for start in range(0, len(node.rows), CHUNK):
            span = (start, smaller(CHUNK, len(node.rows) - start))
            prepare_rows(criterion, node.totals, span, cells.filling)
            _fill_chunk(criterion, reader_for(columns.table, node.rows), node, cells, (span, batch.n_coded))
        collect(criterion, cells.filled[1:], batch.n_cells, batch.has_coarse)
        for plane in range(planes[0], planes[1]):
            _sum_up(cells.filled[plane][: batch.n_cells], cells.goes_on, cells.sums[plane])
    if batch.n_coded < batch.n_features:
        list_rows(criterion, node.totals, len(node.rows), cells.by_row[1:])
        for plane in range(planes[0], planes[1], 2):
            for k in range(batch.n_features):
                if stretch_of(cells, k)[KIND] == RANKED:
                    _sum_pairs(cells, plane, stretch_of(cells, k), len(node.rows))
    for k in range(batch.n_features if batch.has_missing else 0):
        for plane in range(planes[0], planes[1] if stretch_of(cells, k)[MISSING_CELL] else 0):
            _sum_twin(cells.sums[plane], stretch_of(cells, k))


@helper
def _fill_chunk(
    criterion: Criterion, reader: Reader, node: Node, cells: Cells, work: tuple[tuple[int, int], int]
) -> None:
    """Fill the first few features that are not ranked from a span of rows. Each count compiles to its own loop."""
    span, count = work
    for k in range(0, count, 4):
        if count - k >= 4:
            _fill_some(criterion, reader, node, cells, (span, k, 4))
        elif count - k == 3:
            _fill_some(criterion, reader, node, cells, (span, k, 3))
        elif count - k == 2:
            _fill_some(criterion, reader, node, cells, (span, k, 2))
        else:
            _fill_some(criterion, reader, node, cells, (span, k, 1))
    for k in range(count if node.min_rows > 1 else 0):
        codes, cell_of, tally = (
            reader.codes[cells.code_start[k] :],
            cells.cell_of[k * _CODES :],
            cells.filled[TALLY],
        )
        for i in range(span[0], span[0] + span[1]):
            tally[cell_of[codes[node.rows[i] * reader.row_step]]] += 1


@helper
def _fill_some(
    criterion: Criterion, reader: Reader, node: Node, cells: Cells, work: tuple[tuple[int, int], int, int]
) -> None:
    """Fill up to four features from the `k`-th on. Their addresses stay in registers, and their sums overlap."""
    ((start, size), k, count), (codes, step, _) = work, reader
    rows, starts, cell_of = node.rows[start:], cells.code_start[k:], cells.cell_of[k * _CODES :]
    first, second, third, fourth = codes[starts[0] :], codes[starts[1] :], codes[starts[2] :], codes[starts[3] :]
    for i in range(size):
        at, row = rows[i] * step, load_row(criterion, node.totals, cells.filling, (start, i))
        deposit(criterion, cell_of[first[at]], row)
        if count > 1:
            deposit(criterion, cell_of[_CODES + second[at]], row)
        if count > 2:
            deposit(criterion, cell_of[2 * _CODES + third[at]], row)
        if count > 3:
            deposit(criterion, cell_of[3 * _CODES + fourth[at]], row)


@helper
def _sum_pairs(cells: Cells, plane: int, stretch: Longs, size: int) -> None:
    """Sum two planes of a ranked stretch, sixteen cells at a time."""
    start, width, one, other = stretch[START], stretch[WIDTH], cells.by_row[plane], cells.by_row[plane + 1]
    ranks, sums, other_sums = cells.ranks[start:], cells.sums[plane][start:], cells.sums[plane + 1][start:]
    for cell in range(0, width - FLOATS, 2 * FLOATS):
        low, high = load(ranks, cell) + 1, load(ranks, cell + FLOATS) + 1
        a = b = c = d = spread(sums, 0.0)
        for i in range(size):
            in_low, in_high = ranks[i] < low, ranks[i] < high
            a, b = where(in_low, a + one[i], a), where(in_low, b + other[i], b)
            c, d = where(in_high, c + one[i], c), where(in_high, d + other[i], d)
        store(sums, cell, a)
        store(other_sums, cell, b)
        store(sums, cell + FLOATS, c)
        store(other_sums, cell + FLOATS, d)
    if width & FLOATS:
        last = load(ranks, width - FLOATS) + 1
        a = b = spread(sums, 0.0)
        for i in range(size):
            a, b = where(ranks[i] < last, a + one[i], a), where(ranks[i] < last, b + other[i], b)
        store(sums, width - FLOATS, a)
        store(other_sums, width - FLOATS, b)


@helper
def _sum_twin(sums: Floats, stretch: Longs) -> None:
    own, width = sums[stretch[START] :], stretch[WIDTH]
    missing = own[stretch[MISSING_CELL]] - own[stretch[MISSING_CELL] - 1]
    for cell in range(0, width, FLOATS):
        store(own, width + cell, load(own, cell) + missing)


@helper
def _sum_up(filled: Longs, goes_on: NDArray[np.int8], sums: Floats) -> None:
    before: Any = spread(filled, 0)
    for cell in range(0, len(filled), FLOATS):
        own, before = running_sum(load(filled, cell)), before & goes_on[cell >> 3]
        store(filled, cell, 0)
        store(sums, cell, to_floats(before + own))
        before += last_of(own)
