"""Exact search through histograms.

One pass over a node's rows fills the histograms of several features. Every edge between two cells is scored. A
cell that holds several ranks may hide a better cut, but the criterion can bound that cut's gain from the
cell's sums. Only the rows of cells whose bound beats the best edge are sorted and scanned.

Code c falls in cell ``(c + 1) >> shift``, which leaves the missing code a cell to itself at any shift.
"""

from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Bytes, Floats, Ints, Longs
from hornbeam.grow.columns.dense import EXACT, MISSING_CODE, DenseColumns, reader_for
from hornbeam.grow.criteria.interface import (
    Criterion,
    Side,
    add_cell,
    cell_may_beat,
    deposit,
    load_row,
    may_beat,
    new_side,
)
from hornbeam.grow.entries import RANK_SHIFT, Sorter, sort_entries
from hornbeam.grow.search.cuts import MISSING_LEFT, TURN_SHIFT, Cut, Node, add_rows, consider, floor_for, scan
from hornbeam.jit import helper
from hornbeam.jit.lanes import FLOATS, bit_length, compress, count_from, count_true, larger, load, smaller, store

_MAX_CELLS = MISSING_CODE + 2
_BATCH_FLOATS = 1 << 13  # the histograms that fill together should stay in the fastest caches
_BATCH_FEATURES = 64
_ROWS_PER_CELL = 6
_EXACT_CELLS_PER_ROW = 2

# The columns of `Histograms.plan`.
_OFFSET, _BIAS, _SHIFT, _FEATURE = range(4)


class Histograms(NamedTuple):
    """Room for one batch of features."""

    cells: Floats
    tally: Ints  # rows per cell, kept only where a leaf needs more than one
    live: Bytes  # per cell of one feature
    plan: Longs


class Layout(NamedTuple):
    """One feature's histogram. Its cells are ``base + first`` up to, not including, ``base + stop``."""

    feature: int
    name: int  # of its cuts, less the rank and the side for missing values
    shift: int
    base: int
    first: int
    stop: int
    has_missing: bool
    first_rank: Ints


def new_histograms(n_slots: int) -> Histograms:
    floats = _BATCH_FLOATS + (_MAX_CELLS + 1) * (n_slots + FLOATS)
    plan = np.empty((_BATCH_FEATURES, 4), np.int64)
    return Histograms(np.empty(floats), np.empty(floats, np.int32), np.empty(_MAX_CELLS, np.uint8), plan)


@helper
def cell_cost(node: Node) -> int:
    """Return the rough cost of scanning a cell, where two classes cost one."""
    return 1 + node.totals.cell_size // FLOATS


@helper
def search_histograms(
    criterion: Criterion, columns: DenseColumns, node: Node, room: tuple[Histograms, Sorter], best: Cut
) -> Cut:
    """Try every cut of the node's features."""
    histograms, done = room[0], 0
    while done < len(node.features):
        count = _plan(columns, node, histograms, done)
        _fill(criterion, columns, node, histograms, count)
        for k in range(count):
            best = _search_edges(criterion, node, histograms, _layout(columns, histograms, k, done), best)
        for k in range(count):
            layout = _layout(columns, histograms, k, done)
            if layout.shift or columns.table.slot[layout.feature] != EXACT:
                stop = _mark_live(criterion, node, histograms, layout, best)
                if stop:
                    entries = _sort_live(columns, node, room, layout)
                    best = _search_live(criterion, node, histograms, (layout, stop, entries), best)
        done += count
    return best


@helper
def _plan(columns: DenseColumns, node: Node, histograms: Histograms, done: int) -> int:
    """Lay out and clear the histograms of the next features, and return how many fit."""
    ranges, plan, size = columns.ranges, histograms.plan, node.totals.cell_size
    count = used = 0
    affordable = len(node.rows) // cell_cost(node)
    while done + count < len(node.features) and count < len(plan) and used * size < _BATCH_FLOATS:
        feature = node.features[done + count]
        span = ranges.top[feature] - ranges.lowest[feature]
        shift = larger(0, bit_length(span) - bit_length(larger(4, affordable // _ROWS_PER_CELL)))
        if columns.table.slot[feature] == EXACT and span <= affordable * _EXACT_CELLS_PER_ROW:
            shift = 0
        first = (ranges.lowest[feature] + 1) >> shift
        plan[count, _FEATURE], plan[count, _SHIFT] = feature, shift
        plan[count, _OFFSET] = feature * reader_for(columns.table, node.rows).feature_step
        plan[count, _BIAS] = 1 + ((used - first) << shift)
        used += ((ranges.highest[feature] + 1) >> shift) + 1 - first
        count += 1
    for start in range(0, used * size, FLOATS):
        store(histograms.cells, start, 0.0)
    if node.min_rows > 1:
        for cell in range(used):
            histograms.tally[cell] = 0
    return count


@helper
def _layout(columns: DenseColumns, histograms: Histograms, k: int, done: int) -> Layout:
    ranges, plan = columns.ranges, histograms.plan[k]
    feature, shift = plan[_FEATURE], plan[_SHIFT]
    return Layout(
        feature,
        (done + k) << TURN_SHIFT,
        shift,
        (plan[_BIAS] - 1) >> shift,
        (ranges.lowest[feature] + 1) >> shift,
        (ranges.top[feature] >> shift) + 1,
        ranges.highest[feature] == MISSING_CODE,
        columns.table.first_rank[columns.table.slot[feature]],
    )


@helper
def _fill(criterion: Criterion, columns: DenseColumns, node: Node, histograms: Histograms, count: int) -> None:
    reader, rows, plan = reader_for(columns.table, node.rows), node.rows, histograms.plan
    for i in range(0, len(rows) - 1, 2):
        codes, other_codes = (
            reader.codes[rows[i] * reader.row_step :],
            reader.codes[rows[i + 1] * reader.row_step :],
        )
        row, other = load_row(criterion, node.totals, i), load_row(criterion, node.totals, i + 1)
        for k in range(count):
            cell, other_cell = _cell(plan[k], codes), _cell(plan[k], other_codes)
            deposit(criterion, node.totals, histograms.cells, cell, row)
            deposit(criterion, node.totals, histograms.cells, other_cell, other)
    if len(rows) & 1:
        codes, row = (
            reader.codes[rows[len(rows) - 1] * reader.row_step :],
            load_row(criterion, node.totals, len(rows) - 1),
        )
        for k in range(count):
            deposit(criterion, node.totals, histograms.cells, _cell(plan[k], codes), row)
    for i in range(len(rows) if node.min_rows > 1 else 0):
        for k in range(count):
            histograms.tally[_cell(plan[k], reader.codes[rows[i] * reader.row_step :])] += 1


@helper
def _cell(plan: Longs, codes: Bytes) -> int:
    return int((codes[plan[_OFFSET]] + plan[_BIAS]) >> plan[_SHIFT])


@helper
def _first_rank(layout: Layout, cell: int) -> int:
    return int(layout.first_rank[smaller(larger((cell << layout.shift) - 1, 0), MISSING_CODE)])


@helper
def _begin(
    criterion: Criterion, node: Node, histograms: Histograms, layout: Layout, missing_left: int
) -> tuple[Side, int]:
    """Return the side that a sweep over the cells starts with, and its rows if they are counted."""
    side = new_side(criterion, node.totals, 0.0)
    if missing_left:
        return _take(criterion, node, histograms, (side, 0), layout.base + ((MISSING_CODE + 1) >> layout.shift))
    return side, 0


@helper
def _take(
    criterion: Criterion, node: Node, histograms: Histograms, left: tuple[Side, int], cell: int
) -> tuple[Side, int]:
    side, n_left = left
    if node.min_rows > 1:
        n_left += histograms.tally[cell]
    return add_cell(criterion, node.totals, side, histograms.cells, cell), n_left


@helper
def _search_edges(criterion: Criterion, node: Node, histograms: Histograms, layout: Layout, best: Cut) -> Cut:
    for missing_left in range(1 + layout.has_missing):
        side, n_left = _begin(criterion, node, histograms, layout, missing_left)
        name, missing_weight = layout.name | missing_left * MISSING_LEFT, side.weight
        floor = floor_for(node, best, name)
        for cell in range(layout.first, layout.stop - 1 + layout.has_missing - missing_left):
            side, n_left = _take(criterion, node, histograms, (side, n_left), layout.base + cell)
            if may_beat(criterion, node.totals, side, floor):
                following = _first_rank(layout, cell + 1)
                if side.weight > missing_weight:  # the first cells may be empty
                    best = consider(criterion, node, side, larger(n_left, 1), name | following - 1, best)
                floor = floor_for(node, best, name | following)
    return best


@helper
def _mark_live(criterion: Criterion, node: Node, histograms: Histograms, layout: Layout, best: Cut) -> int:
    """Mark the cells that may hide a cut as good as `best`. Return where the last one ends, or 0 for none."""
    live, floor, stop = histograms.live, floor_for(node, best, layout.name), 0
    live[(MISSING_CODE + 1) >> layout.shift] = 0
    for missing_left in range(1 + layout.has_missing):
        side, _ = _begin(criterion, node, histograms, layout, missing_left)
        for cell in range(layout.first, layout.stop):
            sums = histograms.cells[(layout.base + cell) * node.totals.cell_size :]
            hides = best.name < 0 or cell_may_beat(criterion, node.totals, side, sums, floor)
            live[cell] &= missing_left
            if hides and _first_rank(layout, cell + 1) - _first_rank(layout, cell) > 1:
                live[cell], stop = 1, larger(stop, cell + 1)
            side = add_cell(criterion, node.totals, side, histograms.cells, layout.base + cell)
    return stop


@helper
def _sort_live(columns: DenseColumns, node: Node, room: tuple[Histograms, Sorter], layout: Layout) -> Longs:
    """Return the sorted entries of the rows in live cells."""
    table, rows, live, entries, count = columns.table, node.rows, room[0].live, room[1].entries, 0
    reader, slot = reader_for(table, rows), table.slot[layout.feature]
    codes = reader.codes[layout.feature * reader.feature_step :]
    for i in range(len(rows)):
        entries[i] = live[(codes[rows[i] * reader.row_step] + 1) >> layout.shift]
    for start in range(0, len(rows), FLOATS):
        is_live = (count_from(start) < len(rows)) & (load(entries, start) > 0)
        store(entries, count, compress(count_from(start), is_live))
        count += count_true(is_live)
    for k in range(count):
        row = rows[entries[k]]
        entries[k] |= (codes[row * reader.row_step] if slot == EXACT else table.ranks[slot, row]) << RANK_SHIFT
    return sort_entries(room[1], count)


@helper
def _search_live(
    criterion: Criterion, node: Node, histograms: Histograms, marked: tuple[Layout, int, Longs], best: Cut
) -> Cut:
    """Sweep over the cells again, and through each run of live ones row by row."""
    layout, stop, entries = marked
    for missing_left in range(1 + layout.has_missing):
        side, n_left = _begin(criterion, node, histograms, layout, missing_left)
        name, done = layout.name | missing_left * MISSING_LEFT, 0
        for cell in range(layout.first, stop):
            if not histograms.live[cell]:
                side, n_left = _take(criterion, node, histograms, (side, n_left), layout.base + cell)
            elif cell + 1 == stop or not histograms.live[cell + 1]:
                end, limit = done, _first_rank(layout, cell + 1) << RANK_SHIFT
                while end < len(entries) and entries[end] < limit:
                    end += 1
                side, best = scan(criterion, node, entries[done:end], (side, n_left, name), best)
                side = add_rows(criterion, node.totals, side, entries[larger(done, end - 1) : end], 1.0)
                n_left, done = n_left + end - done, end
    return best
