"""Exact search through histograms.

Every edge between two cells is scored, eight at a time. A coarse cell may hide a better cut, but the criterion
can bound that cut's gain from the cell's sums. Only the rows of the *live* cells, whose bound beats the best
edge, are sorted and scanned.
"""

import math
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Bytes, Floats, Ints, Longs, aligned_zeros
from hornbeam.grow.entries import LAST_RANK, RANK_SHIFT, Sorter, sort_entries
from hornbeam.grow.greedy.columns.dense import EXACT, MISSING_CODE, DenseColumns, gather_ranks, reader_for
from hornbeam.grow.greedy.criteria.interface import add_row, new_side
from hornbeam.grow.greedy.criteria.planes import Planar, cells_may_beat, edge_ceilings, side_at
from hornbeam.grow.greedy.search.cells import (
    COARSE,
    KIND,
    MISSING_CELL,
    RANKED,
    SHIFT,
    START,
    TALLY,
    WIDTH,
    Batch,
    Cells,
    lay_out,
    new_cells,
    owner_of,
    stretch_of,
)
from hornbeam.grow.greedy.search.cuts import (
    MISSING_LEFT,
    NO_CUT,
    TIE,
    TURN_SHIFT,
    Cut,
    Node,
    consider,
    floor_for,
    is_perfect,
    scan,
)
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
    """Room to search in."""

    cells: Cells
    left: Floats  # per cell, the weight left of its upper edge
    ceiling: Floats  # per cell, at least the gain at that edge
    live_cells: Longs  # of one stretch
    is_live: Bytes  # per code


class Stretch(NamedTuple):
    """One feature's cells, with its missing values on one side."""

    feature: int
    name: int  # of its cuts, less the rank
    start: int
    stop: int  # of the values that are present
    shift: int
    lowest: int  # the code of the first cell
    first_rank: Ints


def new_histograms(n_slots: int, ranked_up_to: int) -> Histograms:
    cells = new_cells(n_slots, ranked_up_to)
    left, ceiling = aligned_zeros((2, cells.sums.shape[1]), np.float64)
    live = np.empty(MISSING_CODE + 2, np.int64), np.empty(MISSING_CODE + 2 * BYTES, np.uint8)
    return Histograms(cells, left, ceiling, *live)


@helper
def search_histograms(
    criterion: Planar, columns: DenseColumns, node: Node, histograms: Histograms, sorter: Sorter
) -> Cut:
    """Try every cut of the node's features."""
    cells, best, done = histograms.cells, NO_CUT, 0
    if len(node.rows) == 2 and len(node.features):
        best = _part_two(criterion, columns, node, sorter.entries)
    while done < len(node.features) and not is_perfect(node, best):
        batch = lay_out(columns, node, cells, done)
        fill(criterion, columns, node, cells, batch)
        best = _search_edges(criterion, columns, node, (histograms, batch), best)
        for k in range(batch.n_features if batch.has_coarse else 0):
            n_sides = (stretch_of(cells, k)[KIND] == COARSE) << (stretch_of(cells, k)[MISSING_CELL] > 0)
            for missing_left in range(n_sides):
                stretch = _stretch(columns, node, stretch_of(cells, k), done + k, missing_left)
                n_live = _mark_live(criterion, node, histograms, stretch, best)
                if n_live:
                    entries = _sort_live(columns, node, histograms.is_live, stretch.feature, sorter)
                    best = _search_live(criterion, node, histograms, (stretch, n_live, entries), best)
        done += batch.n_features
    return best


@helper
def _part_two(criterion: Planar, columns: DenseColumns, node: Node, ranks: Longs) -> Cut:
    """Try the first feature's cut between two rows. If it is allowed, it is perfect."""
    gather_ranks(columns.table, node.features[0], node.rows, ranks)
    side = add_row(criterion, node.totals, new_side(criterion, node.totals, 0.0), int(ranks[1] < ranks[0]), 1.0)
    return consider(criterion, node, side, 1, smaller(ranks[0], ranks[1]), NO_CUT)


@helper
def _stretch(columns: DenseColumns, node: Node, laid_out: Longs, turn: int, missing_left: int) -> Stretch:
    feature, start = node.features[turn], laid_out[START] + missing_left * laid_out[WIDTH]
    return Stretch(
        feature,
        turn << TURN_SHIFT | missing_left * MISSING_LEFT,
        start,
        start + where(laid_out[MISSING_CELL] > 0, laid_out[MISSING_CELL], laid_out[WIDTH]),
        laid_out[SHIFT],
        columns.ranges.lowest[feature] - ((laid_out[KIND] == COARSE) << laid_out[SHIFT]),
        columns.table.first_rank[columns.table.slot[feature]],
    )


@helper
def _first_code(stretch: Stretch, cell: int) -> int:
    return int(smaller(stretch.lowest + ((cell - stretch.start) << stretch.shift), MISSING_CODE))


@helper
def _rows_up_to(node: Node, cells: Cells, cell: int) -> int:
    """Return the rows in a cell and before it. They are only counted where a leaf needs more than one."""
    return int(cells.sums[TALLY, cell]) if node.min_rows > 1 else 0


@helper
def _score_edges(criterion: Planar, node: Node, histograms: Histograms, n_cells: int) -> float:
    """Fill in `left` and `ceiling`, and return the highest ceiling."""
    sums, highest = histograms.cells.sums, spread(histograms.ceiling, -math.inf)
    for cell in range(0, n_cells, FLOATS):
        left, ceiling = edge_ceilings(criterion, node.totals, sums[1:], cell)
        ceiling = where(smaller(left, node.totals.weight - left) < node.min_weight, -math.inf, ceiling)
        if node.min_rows > 1:
            n_left = load(sums[TALLY], cell)
            ceiling = where(smaller(n_left, len(node.rows) - n_left) < node.min_rows, -math.inf, ceiling)
        store(histograms.left, cell, left)
        store(histograms.ceiling, cell, ceiling)
        highest = larger(ceiling, highest)
    return float(largest(highest))


@helper
def _search_edges(
    criterion: Planar, columns: DenseColumns, node: Node, filled: tuple[Histograms, Batch], best: Cut
) -> Cut:
    """Try the edges with the highest ceiling; and the others only if none of those comes up to it."""
    (histograms, batch), margin = filled, node.totals.loss * TIE
    lowest = _score_edges(criterion, node, histograms, batch.n_cells) - 2 * margin
    while True:
        floor = larger(lowest, floor_for(node, best, batch.first << TURN_SHIFT))
        for start in range(0, batch.n_cells, FLOATS):
            passing = bits(load(histograms.ceiling, start) > floor)
            while passing:
                cell = start + lowest_bit(passing)
                name = _name_edge(columns, node, histograms, batch.first, cell)
                if (name >= 0) & (name != best.name) & (histograms.ceiling[cell] > floor_for(node, best, name)):
                    side = side_at(criterion, node.totals, histograms.cells.sums[1:], cell)
                    n_left = larger(_rows_up_to(node, histograms.cells, cell), 1)
                    best = consider(criterion, node, side, n_left, name, best)
                # The names of a ranked stretch come in any order.
                floor = larger(lowest, floor_for(node, best, name & ~LAST_RANK))
                is_other_cut = load(histograms.left, start) != histograms.left[cell]
                passing &= bits(is_other_cut & (load(histograms.ceiling, start) > floor))
        if best.gain >= lowest + margin:
            return best
        lowest = -math.inf


@helper
def _name_edge(columns: DenseColumns, node: Node, histograms: Histograms, first_turn: int, cell: int) -> int:
    """Return the name of the cut after a cell, or -1 if the cell holds no row with a value."""
    k = owner_of(histograms.cells, cell)
    laid_out = stretch_of(histograms.cells, k)
    missing_left = int(cell >= laid_out[START] + laid_out[WIDTH])
    own = cell - missing_left * laid_out[WIDTH]
    stretch = _stretch(columns, node, laid_out, first_turn + k, missing_left)
    if laid_out[KIND] == RANKED:
        return int(stretch.name | histograms.cells.ranks[own])
    if histograms.left[own] == (own > laid_out[START]) * histograms.left[larger(own - 1, 0)]:
        return -1
    return int(stretch.name | stretch.first_rank[_first_code(stretch, cell + 1)] - 1)


@helper
def _mark_live(criterion: Planar, node: Node, histograms: Histograms, stretch: Stretch, best: Cut) -> int:
    """List the cells that may hide a cut as good as `best`, mark their codes, and return how many there are."""
    floor, left, is_live, count = floor_for(node, best, stretch.name), histograms.left, histograms.is_live, 0
    for start in range(stretch.start + 1, stretch.stop, FLOATS):
        live = bits((count_from(start) < stretch.stop) & (load(left, start) > load(left, start - 1)))
        if floor > 0:
            live &= cells_may_beat(criterion, node.totals, histograms.cells.sums[1:], start, floor)
        while live:
            cell, live = start + lowest_bit(live), live & (live - 1)
            low, high = _first_code(stretch, cell), _first_code(stretch, cell + 1)
            histograms.live_cells[count] = cell
            count += stretch.first_rank[high] - stretch.first_rank[low] > 1
    for code in range(0, MISSING_CODE if count else 0, BYTES):
        store(is_live, code, 0)
    for k in range(count):
        store(is_live, _first_code(stretch, histograms.live_cells[k]), 1)
        store(is_live, _first_code(stretch, histograms.live_cells[k] + 1), 0)
    return count


@helper
def _sort_live(columns: DenseColumns, node: Node, is_live: Bytes, feature: int, sorter: Sorter) -> Longs:
    """Return the sorted entries of the rows in live cells."""
    table, rows, entries, count = columns.table, node.rows, sorter.entries, 0
    reader, slot = reader_for(table, rows), table.slot[feature]
    codes = reader.codes[feature * reader.feature_step :]
    for i in range(len(rows)):
        entries[i] = is_live[codes[rows[i] * reader.row_step]]
    for start in range(0, len(rows), FLOATS):
        chosen = (count_from(start) < len(rows)) & (load(entries, start) > 0)
        store(entries, count, compress(count_from(start), chosen))
        count += count_true(chosen)
    for k in range(count):
        row = rows[entries[k]]
        entries[k] |= (codes[row * reader.row_step] if slot == EXACT else table.ranks[slot, row]) << RANK_SHIFT
    return sort_entries(sorter, count)


@helper
def _search_live(
    criterion: Planar, node: Node, histograms: Histograms, marked: tuple[Stretch, int, Longs], best: Cut
) -> Cut:
    """Scan the rows of each live cell, starting from the sums of the cells before it."""
    (stretch, n_live, entries), cells, done = marked, histograms.cells, 0
    for k in range(n_live):
        cell, end = histograms.live_cells[k], done
        limit = stretch.first_rank[_first_code(stretch, cell + 1)] << RANK_SHIFT
        while end < len(entries) and entries[end] < limit:
            end += 1
        if end - done > 1:
            side = side_at(criterion, node.totals, cells.sums[1:], cell - 1)
            start = (side, _rows_up_to(node, cells, cell - 1), stretch.name)
            best = scan(criterion, node, entries[done:end], start, best)
        done = end
    return best
