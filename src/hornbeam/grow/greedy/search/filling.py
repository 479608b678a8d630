"""Filling the cells of a batch with a node's rows, and summing them up."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hornbeam.arrays import Floats, Longs
from hornbeam.grow.greedy.columns.dense import DenseColumns, Reader, reader_for
from hornbeam.grow.greedy.criteria.interface import to_floats
from hornbeam.grow.greedy.criteria.planes import (
    CHUNK,
    Planar,
    collect,
    count_planes,
    deposit,
    list_rows,
    load_row,
    prepare_rows,
)
from hornbeam.grow.greedy.search.cells import (
    CODES,
    KIND,
    MISSING_CELL,
    RANKED,
    START,
    TALLY,
    WIDTH,
    Batch,
    Cells,
    stretch_of,
)
from hornbeam.grow.greedy.search.cuts import Node
from hornbeam.jit import helper
from hornbeam.jit.lanes import (
    FLOATS,
    load,
    smaller,
    spread,
    store,
    where,
)
from hornbeam.jit.shuffles import last_of, running_sum


@helper
def fill(criterion: Planar, columns: DenseColumns, node: Node, cells: Cells, batch: Batch) -> None:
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
    criterion: Planar, reader: Reader, node: Node, cells: Cells, work: tuple[tuple[int, int], int]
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
        codes, cell_of = reader.codes[cells.code_start[k] :], cells.cell_of[k * CODES :]
        for i in range(span[0], span[0] + span[1]):
            cells.filled[TALLY, cell_of[codes[node.rows[i] * reader.row_step]]] += 1


@helper
def _fill_some(
    criterion: Planar, reader: Reader, node: Node, cells: Cells, work: tuple[tuple[int, int], int, int]
) -> None:
    """Fill up to four features from the `k`-th on. Their addresses stay in registers, and their sums overlap."""
    ((start, size), k, count), (codes, step, _) = work, reader
    rows, starts, cell_of = node.rows[start:], cells.code_start[k:], cells.cell_of[k * CODES :]
    first, second, third, fourth = codes[starts[0] :], codes[starts[1] :], codes[starts[2] :], codes[starts[3] :]
    for i in range(size):
        at, row = rows[i] * step, load_row(criterion, node.totals, cells.filling, (start, i))
        deposit(criterion, cell_of[first[at]], row)
        if count > 1:
            deposit(criterion, cell_of[CODES + second[at]], row)
        if count > 2:
            deposit(criterion, cell_of[2 * CODES + third[at]], row)
        if count > 3:
            deposit(criterion, cell_of[3 * CODES + fourth[at]], row)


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
