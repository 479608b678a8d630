"""Sending a table's rows through packed trees, block by block."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from hornbeam.arrays import Array, Bytes, Floats, Ints, Longs, aligned_zeros
from hornbeam.data.table import Table
from hornbeam.jit import borrow, for_types_of, kernel
from hornbeam.model.crowns import ROWS_AT_ONCE
from hornbeam.model.routes import Block, Routes, pack, walk
from hornbeam.model.rows import HAS_INFINITY, HAS_MISSING, TILE, Rows, load_rows, offset_of, rows_of, unload_rows
from hornbeam.model.sinks import NameLeaves, Reached, Sink, SumShares
from hornbeam.model.tree import Tree
from hornbeam.model.winners import CELLS_AT_ONCE, Winners, finite_part, spans, winners_in_leaves
from hornbeam.threads import WORTH_A_THREAD, run_all, thread_count

_SKIP_NONE = np.empty((0, 0), np.uint8)
_BLOCK_CELLS = 1 << 16
_BLOCK_ROWS = 1 << 12
_CALLS_BY_DISPATCH = 32  # dispatch takes a third of one row's time, and doing without it takes this many to repay
_SLOTS_PER_ENTRY = 5  # a share that is added up sparsely costs about as much as this many dense cells
_WALKS_PER_TASK = 1 << 21  # rows times trees: a fraction of a second, so that Ctrl-C is heard


@dataclass(slots=True)
class _Desk:
    """What calls with one kind of rows and sink can share, one after another."""

    routes: Routes
    buffers: tuple[Array, Ints, Array]
    predict: Callable[..., bool]
    n_calls: int = 0


class Predictor:
    """Some trees, ready to predict. Each row's sum runs over the trees in order, whatever the threads."""

    def __init__(self, trees: Sequence[Tree], n_features: int) -> None:
        self._trees, self._unit = _summable(trees)
        self._routes = pack(self._trees, n_features)
        self._selection = self._routes.nodes.selection
        self._idle: dict[Any, _Desk] = {}
        self._block_rows = max(1, min(_BLOCK_CELLS // self._selection.width, _BLOCK_ROWS))
        if self._selection.height == TILE:
            self._block_rows -= self._block_rows % ROWS_AT_ONCE

    @cached_property
    def _float32_routes(self) -> Routes:
        return self._routes.for_float32()

    @cached_property
    def _summing(self) -> tuple[Sink, int]:
        leaves = [tree.values for tree in self._trees]
        return leaves[0].summing_sink(leaves), leaves[0].width

    def sums(
        self, table: Table, n_jobs: int | None = 1, skipped: Bytes = _SKIP_NONE, divisor: float | Floats = 1.0
    ) -> Floats:
        """Return each row's leaf values, summed over the trees, as a (rows, outputs or slots) matrix.

        `skipped` holds, for each tree, the rows to leave out, as ``np.packbits(..., bitorder="little")``.
        The sums are divided by `divisor`, so that a mean is finite even where its sum is not.
        """
        sink, width = self._summing
        sums = np.zeros((table.values.shape[0], width))
        if not isinstance(divisor, np.ndarray):
            return self._run(table, sink, sums, n_jobs, (skipped, divisor / self._unit))
        return self._run(table, sink, sums, n_jobs, (skipped, 1.0)) / (divisor / self._unit)

    def leaves(self, table: Table, n_jobs: int | None = 1) -> Longs:
        """Return each row's leaf in each tree. A row that splits up follows the heaviest branch."""
        out = np.empty((table.n_rows, len(self._trees)), np.int64)
        return self._run(table, NameLeaves(self._routes.nodes.root), out, n_jobs, (_SKIP_NONE, 1.0))

    def winners(self, table: Table, n_jobs: int | None, n_classes: list[int]) -> Winners:
        """Return the most probable classes, in time and memory that follow the leaves' own classes."""
        (leaves, n_slots), n_trees = self._summing, len(self._trees)
        assert isinstance(leaves, SumShares)
        is_dense = self.has_dense_leaves

        def decide(rows: slice) -> Winners:
            part = finite_part(table, rows)
            if is_dense:
                return Winners.among(np.split(self.sums(part, divisor=n_trees), np.cumsum(n_classes)[:-1], axis=1))
            return Winners.joined(
                winners_in_leaves(own, leaves, n_classes, n_trees) for own in self._reached(part)
            )

        n_walks = table.n_rows * n_trees
        width = max(n_slots if is_dense else n_trees, table.schema.n_features // TILE)
        runs = spans(table.n_rows, width, thread_count(n_jobs) if n_walks >= WORTH_A_THREAD else 1)
        return Winners.joined(run_all(decide, runs, n_jobs, n_walks))

    @cached_property
    def has_dense_leaves(self) -> bool:
        """Whether an average training row finds about as many class shares in its leaves as there are classes."""
        entries = sum(np.diff(t.leaf_lines().start) @ (t.n_rows / max(t.n_rows[0], 1)) for t in self._trees)
        return bool(self._summing[1] <= _SLOTS_PER_ENTRY * entries)

    def lone_leaves(self, table: Table) -> Longs:
        """Return a number for each row's leaf in the only tree, and one of its own for a row that splits up."""
        runs = spans(table.n_rows, max(1, table.schema.n_features // TILE))
        parts = (part for rows in runs for part in self._reached(finite_part(table, rows)))
        leaf, count = np.concatenate([[part.leaf[part.start[:-1]], np.diff(part.start)] for part in parts], axis=1)
        return np.where(count == 1, leaf, self._trees[0].n_nodes + np.arange(len(leaf)))

    def _reached(self, table: Table) -> Iterator[Reached]:
        """Yield the leaves of runs of rows. If any row splits up, the first walk only shows the room they need."""
        reached, counts = self._list_leaves(table, np.full(table.n_rows, len(self._trees)))
        if counts.sum() == len(reached.leaf):
            yield reached
            return
        starts = np.unique(counts.cumsum() // CELLS_AT_ONCE, return_index=True)[1].tolist()
        for rows in map(slice, starts, [*starts[1:], None]):
            yield self._list_leaves(table.take(rows), counts[rows])[0]

    def _list_leaves(self, table: Table, room: Longs) -> tuple[Reached, Longs]:
        start = np.append(0, room.cumsum())
        reached = Reached(start, np.empty(start[-1], np.int32), np.empty(start[-1]))
        return reached, self._run(table, reached, np.zeros((len(room), 1), np.int64), 1, (_SKIP_NONE, 1.0))[:, 0]

    def _run(self, table: Table, sink: Sink, out: Array, n_jobs: int | None, how: tuple[Bytes, float]) -> Array:
        rows, n_rows, dtype = rows_of(table), len(out), table.values.dtype
        if n_rows < TILE:
            # Most of one row's time would go into making buffers and into dispatch. A desk is taken out while in
            # use, so that no two threads have the same.
            kind = (type(rows), dtype, type(sink))
            desk = self._idle.pop(kind, None) or self._new_desk(TILE - 1, dtype)
            arguments = (desk.routes, rows, sink, (0, n_rows, self._block_rows), desk.buffers, how, out)
            desk.n_calls += 1
            if desk.n_calls == _CALLS_BY_DISPATCH:
                desk.predict = for_types_of(_predict, *arguments)
            if not desk.predict(*arguments):
                raise table.infinity_error()
            self._idle[kind] = desk
            return out

        def run_span(start: int) -> None:
            stop = min(start + size, n_rows)
            desk = self._new_desk(stop - start, dtype)
            if not _predict(desk.routes, rows, sink, (start, stop, self._block_rows), desk.buffers, how, out):
                raise table.infinity_error()

        n_walks = n_rows * len(self._trees)
        threads = thread_count(n_jobs) if n_walks >= WORTH_A_THREAD else 1
        size = math.ceil(n_rows / (threads * math.ceil(n_walks / (threads * _WALKS_PER_TASK))))
        list(run_all(run_span, range(0, n_rows, size), threads, WORTH_A_THREAD * (size < n_rows)))
        return out

    def _new_desk(self, n_rows: int, dtype: np.dtype[Any]) -> _Desk:
        routes, (_, _, width, height) = (
            self._routes if dtype.itemsize == 8 else self._float32_routes,
            self._selection,
        )
        if height == TILE:
            n_rows += -n_rows % (TILE if n_rows < TILE else ROWS_AT_ONCE)
        cells = aligned_zeros((min(n_rows, self._block_rows) * width,), dtype.type)
        return _Desk(routes, (cells, *routes.new_room()), _predict)


def _summable(trees: Sequence[Tree]) -> tuple[Sequence[Tree], float]:
    """Return the trees with their values in a unit in which no sum over them overflows, and that unit."""
    unit = 2.0 ** len(trees).bit_length()
    if not any(tree.values.largest() > np.finfo(np.float64).max / unit for tree in trees):
        return trees, 1.0
    return [replace(tree, values=tree.values.divided(unit)) for tree in trees], unit


@kernel
def _predict(
    packed: Routes,
    table: Rows,
    destination: Sink,
    span: tuple[int, int, int],
    buffers: tuple[Array, Ints, Array],
    how: tuple[Bytes, float],
    result: Floats,
) -> bool:
    """Walk a span of rows, given by its start, stop and rows to a block. Return False on an infinite value."""
    routes, rows, sink, (cells, scratch, spare), out = borrow((packed, table, destination, buffers, result))
    (skipped, divisor), size = borrow(how), span[2]
    selection = routes.nodes.selection
    last_column = cells[(selection.width - 1) * selection.height :]
    for start in range(span[0], span[1], size):
        n_rows = min(size, span[1] - start)
        content = load_rows(rows, selection, (start, n_rows), cells)
        if content == HAS_INFINITY:
            return False
        for i in range(n_rows):
            last_column[offset_of(selection, i)] = math.nan
        has_missing = content == HAS_MISSING or len(routes.nodes.orders.place) > 1
        walk(routes, Block(cells, start, n_rows, has_missing, skipped, scratch, spare), sink, out)
        unload_rows(rows, selection, (start, n_rows), cells)
        for row in range(start, start + n_rows if divisor != 1 else 0):
            for k in range(out.shape[1]):
                out[row, k] /= divisor
    return True
