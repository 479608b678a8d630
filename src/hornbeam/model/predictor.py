"""Sending a table's rows through packed trees, block by block."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hornbeam.arrays import Array, Bytes, Floats, Longs, aligned_zeros
from hornbeam.data.table import Table
from hornbeam.jit import for_same_types, kernel
from hornbeam.model.quickscorer import ROWS_AT_ONCE
from hornbeam.model.rows import (
    HAS_INFINITY,
    HAS_MISSING,
    TILE,
    Block,
    Rows,
    load_rows,
    offset_of,
    rows_of,
    unload_rows,
)
from hornbeam.model.sinks import NameLeaves, Reached, Sink, SumShares
from hornbeam.model.steps import SKIPPED
from hornbeam.model.tree import Tree
from hornbeam.model.walks import Walk, WalkWorkspace, fastest_walk, walk
from hornbeam.model.winners import NUMBERS_AT_ONCE, Winners, finite_part, spans, winners_in_leaves
from hornbeam.threads import WORTH_A_THREAD, run_all, thread_count

_SKIP_NONE = np.empty((0, 0), np.uint8)
_BLOCK_VALUES = 1 << 16
_BLOCK_ROWS = 1 << 12
_SLOTS_PER_ENTRY = 5  # a share that is added up sparsely costs about as much as this many dense slots
_STEPS_PER_WALK = 5  # in the measure of `WORTH_A_THREAD`
_WALKS_PER_TASK = 1 << 21  # rows times trees: a fraction of a second, so that Ctrl-C is heard


class _BlockWorkspace(NamedTuple):
    values: Array  # for one block
    block_rows: int  # the most that a block takes
    walking: WalkWorkspace  # for the walk of one block


class _ReusedCall(NamedTuple):
    """What small calls with one kind of rows and sink share, one after another."""

    trees: Walk
    workspace: _BlockWorkspace
    predict: Callable[..., bool]  # the kernel, for these types


class Predictor:
    """Some trees, ready to predict. Each row's sum runs over the trees in order, whatever the threads."""

    def __init__(self, trees: Sequence[Tree], n_features: int) -> None:
        self._trees, self._unit = _summable(trees)
        self._walk = fastest_walk(self._trees, n_features)
        self._idle: dict[Any, _ReusedCall] = {}
        self._block_rows = max(1, min(_BLOCK_VALUES // self._walk.layout.width, _BLOCK_ROWS))
        if self._walk.layout.height == TILE:
            self._block_rows -= self._block_rows % ROWS_AT_ONCE

    @cached_property
    def _float32_walk(self) -> Walk:
        return self._walk.for_float32()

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
            return self._run(table, sink, sums, n_jobs, skipped, divisor / self._unit)
        return self._run(table, sink, sums, n_jobs, skipped) / (divisor / self._unit)

    def leaves(self, table: Table, n_jobs: int | None = 1, skipped: Bytes = _SKIP_NONE) -> Longs:
        """Return each row's leaf in each tree, or `SKIPPED`. A row that splits up follows the heaviest branch."""
        out = np.empty((table.n_rows, len(self._trees)), np.int64)
        if len(skipped):
            out.fill(SKIPPED)
        return self._run(table, NameLeaves(self._walk.root), out, n_jobs, skipped)

    def winners(self, table: Table, n_jobs: int | None, n_classes: list[int]) -> Winners:
        """Return the most probable classes, in time and memory that follow the leaves' own classes."""
        (leaves, n_slots), n_trees, is_dense = self._summing, len(self._trees), self.sums_densely

        def decide(rows: slice) -> Winners:
            part = finite_part(table, rows)
            if is_dense or not isinstance(leaves, SumShares):
                return Winners.among(np.split(self.sums(part, divisor=n_trees), np.cumsum(n_classes)[:-1], axis=1))
            return Winners.joined(winners_in_leaves(own, leaves, n_classes, n_trees) for own in self.reached(part))

        n_walks = table.n_rows * n_trees
        width = max(n_slots if is_dense else n_trees, table.schema.n_features // TILE)
        runs = spans(table.n_rows, width, thread_count(n_jobs) if n_walks >= WORTH_A_THREAD else 1)
        return Winners.joined(run_all(decide, runs, n_jobs, n_walks))

    @cached_property
    def sums_densely(self) -> bool:
        """Whether `winners` sums every class, as it does if an average row finds about that many in its leaves.

        Only the dense sums add up a row's parts tree by tree, so several trees that share rows take them too.
        """
        (leaves, n_slots), trees = self._summing, self._trees
        if not isinstance(leaves, SumShares) or (len(trees) > 1 and any(tree.shares_rows for tree in trees)):
            return True
        entries = sum(np.diff(tree.leaf_lines().start) @ (tree.n_rows / max(tree.n_rows[0], 1)) for tree in trees)
        return bool(n_slots <= _SLOTS_PER_ENTRY * entries)

    def lone_leaves(self, table: Table) -> Longs:
        """Return a number for each row's leaf in the only tree, and one of its own for a row that splits up."""
        runs = spans(table.n_rows, max(1, table.schema.n_features // TILE))
        has_classes = isinstance(self._summing[0], SumShares)
        parts = (part for rows in runs for part in self.reached(finite_part(table, rows), has_classes))
        leaf, count = np.concatenate([[part.leaf[part.start[:-1]], np.diff(part.start)] for part in parts], axis=1)
        return np.where(count == 1, leaf, self._trees[0].n_nodes + np.arange(len(leaf)))

    def reached(self, table: Table, names_classes: bool = True) -> Iterator[Reached]:
        """Yield the leaves of runs of rows. If any row splits up, the first walk only counts them."""

        def listed(part: Table, capacity: Longs) -> tuple[Reached, Longs]:
            start = np.append(0, capacity.cumsum())
            sink = Reached(start, np.empty(start[-1], np.int32), np.empty(start[-1]), names_classes)
            return sink, self._run(part, sink, np.zeros((part.n_rows, 1), np.int64), 1)[:, 0]

        reached, counts = listed(table, np.full(table.n_rows, len(self._trees)))
        if counts.sum() == len(reached.leaf):
            yield reached
            return
        starts = np.unique(counts.cumsum() // NUMBERS_AT_ONCE, return_index=True)[1].tolist()
        for rows in map(slice, starts, [*starts[1:], None]):
            yield listed(table.take(rows), counts[rows])[0]

    def _run(
        self,
        table: Table,
        sink: Sink,
        out: Array,
        n_jobs: int | None,
        skipped: Bytes = _SKIP_NONE,
        divisor: float = 1.0,
    ) -> Array:
        rows, n_rows, dtype = rows_of(table), len(out), table.values.dtype
        if n_rows < TILE:
            # Most of one row's time would go into making a workspace and into dispatch. A call is taken out while
            # in use, so that no two threads have the same.
            kind = (type(rows), dtype, type(sink))
            call = self._idle.pop(kind, None)
            call = call or _ReusedCall(*self._prepare(TILE - 1, dtype, out), for_same_types(_predict))
            if not call.predict(call.trees, call.workspace, rows, 0, n_rows, skipped, sink, divisor, out):
                raise table.infinity_error()
            self._idle[kind] = call
            return out

        def run_span(start: int) -> None:
            stop = min(start + size, n_rows)
            if not _predict(
                *self._prepare(stop - start, dtype, out), rows, start, stop, skipped, sink, divisor, out
            ):
                raise table.infinity_error()

        n_walks = n_rows * len(self._trees)
        threads = thread_count(n_jobs) if n_walks * _STEPS_PER_WALK >= WORTH_A_THREAD else 1
        size = math.ceil(n_rows / (threads * math.ceil(n_walks / (threads * _WALKS_PER_TASK))))
        list(run_all(run_span, range(0, n_rows, size), threads, n_walks * _STEPS_PER_WALK, are_brief=True))
        return out

    def _prepare(self, n_rows: int, dtype: np.dtype[Any], out: Array) -> tuple[Walk, _BlockWorkspace]:
        trees = self._walk if dtype.itemsize == 8 else self._float32_walk
        if trees.layout.height == TILE:
            n_rows += -n_rows % (TILE if n_rows < TILE else ROWS_AT_ONCE)
        values = aligned_zeros((min(n_rows, self._block_rows) * trees.layout.width,), dtype.type)
        n_sums = out.shape[1] if out.dtype.kind == "f" else 0  # the other sinks write leaves or counts
        return trees, _BlockWorkspace(values, self._block_rows, trees.new_workspace(n_sums))


def _summable(trees: Sequence[Tree]) -> tuple[Sequence[Tree], float]:
    """Return the trees with their values in a unit in which no sum over them overflows, and that unit."""
    unit = 2.0 ** len(trees).bit_length()
    if not any(tree.values.largest() > np.finfo(np.float64).max / unit for tree in trees):
        return trees, 1.0
    return [replace(tree, values=tree.values.divided(unit)) for tree in trees], unit


@kernel
def _predict(
    trees: Walk,
    workspace: _BlockWorkspace,
    rows: Rows,
    start: int,
    stop: int,
    skipped: Bytes,
    sink: Sink,
    divisor: float,
    out: Floats,
) -> bool:
    """Walk the rows from `start` to `stop`. Return False on an infinite value."""
    layout, values = trees.layout, workspace.values
    last_column = values[(layout.width - 1) * layout.height :]
    for first in range(start, stop, workspace.block_rows):
        n_rows = min(workspace.block_rows, stop - first)
        content = load_rows(rows, layout, first, n_rows, values)
        if content == HAS_INFINITY:
            return False
        for i in range(n_rows):
            last_column[offset_of(layout, i)] = math.nan
        has_missing = content == HAS_MISSING or trees.has_orders
        walk(trees, Block(values, layout, first, n_rows, has_missing, skipped), workspace.walking, sink, out)
        unload_rows(rows, layout, first, n_rows, values)
        for row in range(first, first + n_rows if divisor != 1 else 0):
            for k in range(out.shape[1]):
                out[row, k] /= divisor
    return True
