"""Sending a table's rows through packed trees, block by block."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from hornbeam.arrays import Array, Bytes, Floats, Ints, Longs, aligned_zeros
from hornbeam.data.table import Table
from hornbeam.jit import borrow, for_types_of, kernel
from hornbeam.model.crowns import ROWS_AT_ONCE
from hornbeam.model.routes import Block, Routes, pack, walk
from hornbeam.model.rows import HAS_INFINITY, HAS_MISSING, TILE, Rows, load_rows, offset_of, rows_of, unload_rows
from hornbeam.model.sinks import NameLeaves, Sink, summing_sink
from hornbeam.model.tree import ClassShares, Tree
from hornbeam.threads import WORTH_A_THREAD, run_all, thread_count

_SKIP_NONE = np.empty((0, 0), np.uint8)
_BLOCK_CELLS = 1 << 16
_BLOCK_ROWS = 1 << 12
_CALLS_BY_DISPATCH = 32  # dispatch takes a third of one row's time, and doing without it takes this many to repay
_WALKS_PER_TASK = 1 << 21  # rows times trees: a fraction of a second, so that Ctrl-C is heard


class Predictor:
    """Some trees, ready to predict. Each row's sum runs over the trees in order, whatever the threads."""

    def __init__(self, trees: Sequence[Tree], n_features: int) -> None:
        self._trees, self._unit = _summable(trees)
        self._routes = pack(self._trees, n_features)
        self._selection = self._routes.nodes.selection
        self._compiled: dict[Any, Callable[..., bool]] = {}
        self._n_calls = 0
        self._block_rows = max(1, min(_BLOCK_CELLS // self._selection.width, _BLOCK_ROWS))
        if self._selection.height == TILE:
            self._block_rows -= self._block_rows % ROWS_AT_ONCE

    @cached_property
    def _float32_routes(self) -> Routes:
        return self._routes.for_float32()

    @cached_property
    def _summing(self) -> tuple[Sink, int]:
        return summing_sink(self._trees)

    def sums(
        self, table: Table, n_jobs: int | None = 1, skipped: Bytes = _SKIP_NONE, divisor: float | Floats = 1.0
    ) -> Floats:
        """Return each row's leaf values, summed over the trees, as a (rows, outputs or slots) matrix.

        `skipped` holds, for each tree, the rows to leave out, as ``np.packbits(..., bitorder="little")``.
        The sums are divided by `divisor`, so that a mean is finite even where its sum is not.
        """
        sink, width = self._summing
        sums: Floats = self._run(table, sink, np.zeros((table.n_rows, width)), n_jobs, skipped)
        if isinstance(divisor, np.ndarray) or divisor != self._unit:
            sums /= divisor / self._unit
        return sums

    def leaves(self, table: Table, n_jobs: int | None = 1) -> Longs:
        """Return each row's leaf in each tree. A row that splits up follows the heaviest branch."""
        out = np.empty((table.n_rows, len(self._trees)), np.int64)
        return self._run(table, NameLeaves(self._routes.nodes.root), out, n_jobs, _SKIP_NONE)

    def _run(self, table: Table, sink: Sink, out: Array, n_jobs: int | None, skipped: Bytes) -> Array:
        rows, n_rows, n_trees = rows_of(table), len(out), len(self._trees)
        kind = (type(rows), dtype := table.values.dtype, type(sink))
        routes = self._routes if dtype.itemsize == 8 else self._float32_routes

        def run_span(span: tuple[int, int]) -> None:
            buffers = (self._new_cells(span[1] - span[0], dtype), skipped, *routes.new_room())
            arguments = (routes, rows, sink, span, self._block_rows, buffers, out)
            self._n_calls += 1
            if self._n_calls > _CALLS_BY_DISPATCH and kind not in self._compiled:
                self._compiled[kind] = for_types_of(_predict, *arguments)
            if not self._compiled.get(kind, _predict)(*arguments):
                raise table.infinity_error()

        if n_rows * n_trees < WORTH_A_THREAD // 4:
            run_span((0, n_rows))
        else:
            threads = thread_count(n_jobs)
            size = math.ceil(n_rows / (threads * math.ceil(n_rows * n_trees / (threads * _WALKS_PER_TASK))))
            spans = [(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]
            list(run_all(run_span, spans, threads, WORTH_A_THREAD * (len(spans) > 1)))
        return out

    def _new_cells(self, n_rows: int, dtype: Any) -> Array:
        _, _, width, height = self._selection
        if n_rows < TILE or height == 1:
            return np.zeros(max(min(n_rows, self._block_rows), height) * width, dtype)
        return aligned_zeros((min(n_rows + -n_rows % ROWS_AT_ONCE, self._block_rows) * width,), dtype)


def _summable(trees: Sequence[Tree]) -> tuple[Sequence[Tree], float]:
    """Return the trees with their values in a unit in which no sum over them overflows, and that unit."""
    values = [tree.values for tree in trees if not isinstance(tree.values, ClassShares)]
    unit = 2.0 ** len(trees).bit_length()
    if not any(max(-part.min(), part.max()) > np.finfo(np.float64).max / unit for part in values):
        return trees, 1.0
    return [replace(tree, values=part / unit) for tree, part in zip(trees, values, strict=True)], unit


@kernel
def _predict(
    packed: Routes,
    table: Rows,
    destination: Sink,
    span: tuple[int, int],
    size: int,
    buffers: tuple[Array, Bytes, Ints, Array],
    result: Floats,
) -> bool:
    """Walk the rows of `span` in blocks of at most `size`. Return False on meeting an infinite value."""
    routes, rows, sink, (cells, skipped, scratch, spare), out = borrow(
        (packed, table, destination, buffers, result)
    )
    selection = routes.nodes.selection
    last_column = cells[(selection.width - 1) * selection.height :]
    for start in range(span[0], span[1], size):
        n_rows = min(size, span[1] - start)
        content = load_rows(rows, selection, (start, n_rows), cells)
        if content == HAS_INFINITY:
            return False
        for i in range(n_rows):
            last_column[offset_of(selection, i)] = math.nan
        has_missing = content == HAS_MISSING or len(routes.nodes.orders.feature) > 0
        walk(routes, Block(cells, start, n_rows, has_missing, skipped, scratch, spare), sink, out)
        unload_rows(rows, selection, (start, n_rows), cells)
    return True
