"""Making the workspace for a booster's trees, and copying each tree out of it."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from hornbeam.arrays import Array, Bytes, Floats, Longs, aligned_zeros
from hornbeam.grow.binned import state as s
from hornbeam.grow.binned.bundles import Bundles, bundled
from hornbeam.grow.binned.gradients import Derivatives
from hornbeam.grow.binned.grower import STATUS_STEP, work
from hornbeam.grow.binned.histograms import CHUNK, STRIDE
from hornbeam.grow.binned.state import BinnedLimits, BinnedNodes, BinnedRows, Boosting, Shards
from hornbeam.grow.binned.table import BinnedColumn, BinnedTable
from hornbeam.grow.binned.words import N_SCALES, WordLayout
from hornbeam.grow.greedy.frontier import new_frontier
from hornbeam.jit import for_types_of
from hornbeam.jit.lanes import FLOATS
from hornbeam.model.leaves import Numbers, OneSlot
from hornbeam.model.tree import Tree
from hornbeam.threads import Pool

_MOST_SPANS, _LEAST_SPAN = 64, 2048
_VALUES_PER_SHARD = 50_000  # with fewer, threads spend longer on passing histograms than they save
_DEEPEST_STACK = 34  # of histograms, when the smaller child goes first
_NAP = 0.0002  # seconds


class BinnedBuilder:
    """Grows one booster's trees, one after another, and keeps its raw scores up to date."""

    def __init__(
        self,
        table: BinnedTable,
        columns: Sequence[BinnedColumn],
        derivatives: Derivatives,
        n_training: int,
        limits: BinnedLimits,
        n_threads: int,
    ) -> None:
        """With a line of gradients to spare, each tree predicts all slots. Otherwise it predicts one."""
        n_slots, width = len(derivatives.raw), len(columns)
        is_sketched = len(derivatives.gradients) > n_slots
        tree_width, n_leaves = n_slots if is_sketched else 1, limits.max_leaves
        rows = _new_rows(derivatives, n_training, n_leaves, tree_width)
        bundles = bundled(table, n_leaves, n_threads)
        n_shards = max(1, min(n_threads, len(rows.sums), n_training * len(bundles.n_codes) // _VALUES_PER_SHARD))
        n_histograms = 1 + (n_leaves if limits.is_best_first else min(n_leaves, _DEEPEST_STACK))
        self._columns = columns
        self._boosting = Boosting(
            table,
            bundles,
            derivatives,
            rows,
            limits,
            WordLayout.of(n_training, limits.min_leaf),
            _new_nodes(2 * n_leaves, tree_width),
            _new_shards(bundles, n_shards, len(rows.sums), FLOATS * max(n_slots, n_leaves)),
            new_frontier(2 * n_leaves, best_first=True),
            job=np.zeros(s.JOB_SIZE, np.int64),
            scale=np.ones(N_SCALES),
            sketch=np.zeros(n_slots * is_sketched),
            pool=aligned_zeros((n_histograms, int(table.start[-1])), np.int64),
            free=np.empty(n_histograms, np.int64),
            columns=np.arange(width),
            tried=np.zeros((2, width), np.uint8),
            marks=np.zeros(1 + max(table.feature.max(), limits.set_feature.max(initial=0)), np.uint8),
            places=np.full((table.order_row.max() + 2, 256), -1, np.int32),
            steps=np.zeros((tree_width, n_leaves)),
        )
        self._boosting.job[s.N_COLUMNS], self._boosting.job[s.LINE] = width, n_slots * is_sketched
        self._stop = np.zeros(1, np.uint8)
        self._work = for_types_of(work, self._boosting, 0, 0, 0, self._stop)
        self._has_levels = any(column.bin_of_level is not None for column in columns)

    @contextmanager
    def working(self, stop: Bytes) -> Iterator[None]:
        """Keep the other threads at work for the length of a block. `stop` ends a tree half grown."""
        self._stop, is_over, n_shards = stop, np.zeros(1, np.uint8), len(self._boosting.shards.filled)

        def follow(thread: int) -> None:
            while not is_over[0]:
                self._work(self._boosting, thread, 0, 0, is_over)
                time.sleep(_NAP)

        with Pool(n_shards - 1 or 1) as pool:
            try:
                for thread in range(1, n_shards):
                    pool.offer(follow, thread)
                yield
            finally:
                is_over[0] = 1

    def use_columns(self, columns: Longs) -> None:
        """Let the next trees use only these."""
        self._boosting.columns[: len(columns)], self._boosting.job[s.N_COLUMNS] = columns, len(columns)

    @property
    def sketch(self) -> Floats:
        """The direction in which the next tree for all slots is searched. The caller writes it."""
        return self._boosting.sketch

    def grow(self, slot: int, seed: int, solve: Callable[[Array, Floats], None] | None = None) -> Tree:
        """Grow the tree of a slot, and add it to the raw scores. Slot 0 starts a round, with new gradients.

        `solve` is given each training row's leaf, and may change the leaves' steps.
        """
        boosting, job = self._boosting, self._boosting.job
        job[s.SEED], job[s.SLOT] = seed, slot
        job[s.LINE] = len(boosting.sketch) or slot
        self._work(
            boosting, 0, s.FILL_ROOT if slot else s.DIFFERENTIATE, s.UPDATE if solve else s.DONE, self._stop
        )
        if solve:
            leaves = boosting.rows.leaf_of[: boosting.rows.n_training].astype(np.int32)
            solve(leaves, boosting.steps[0, : (job[s.N_NODES] + 1) // 2])
            self._work(boosting, 0, s.UPDATE, s.DONE, self._stop)
        if self._stop[0]:
            raise InterruptedError("The work was stopped.")
        return self._copy_tree(job.item(s.N_NODES), slot)

    def _copy_tree(self, count: int, slot: int) -> Tree:
        nodes = self._boosting.nodes
        feature, child, missing, n_rows = nodes.links[:, :count].copy()
        threshold, weight, impurity = nodes.amounts[:, :count].copy()
        orders = {}
        for k in set(nodes.column[:count][feature >= 0].tolist()) if self._has_levels else ():
            if (order := self._columns[k].bin_of_level) is not None:
                if self._columns[k].is_reordered:
                    order = self._boosting.places[self._boosting.table.order_row[k]][order]
                orders[self._columns[k].feature] = order
        numbers, n_slots = nodes.values[:count].copy(), len(self._boosting.derivatives.raw)
        values = Numbers(numbers) if numbers.shape[1] == n_slots else OneSlot(numbers, slot, n_slots)
        return Tree(feature, threshold, child, missing, n_rows, weight, impurity, values, None, orders)


def _new_rows(derivatives: Derivatives, n_training: int, n_leaves: int, tree_width: int) -> BinnedRows:
    n_rows = derivatives.raw.shape[1]
    n_spans = min(_MOST_SPANS, 1 << max((n_rows // _LEAST_SPAN).bit_length() - 1, 0))
    return BinnedRows(
        n_training,
        np.arange(n_spans + 1) * (n_rows // 64) // n_spans * 64,
        np.zeros(n_rows // 64, np.int64),
        aligned_zeros((n_rows,), np.int64),
        aligned_zeros((n_rows,), np.uint8 if n_leaves <= 256 else np.int32),
        np.zeros((n_spans, 3 * len(derivatives.gradients))),
        np.zeros((n_spans, n_leaves * (2 * tree_width + 2))),
    )


def _new_nodes(count: int, tree_width: int) -> BinnedNodes:
    parent, depth, word, leaf, histogram, column, last_bin, way, left = np.zeros((9, count), np.int64)
    low, high, gain = np.zeros((3, count))
    lines = np.zeros((4, count), np.int32), np.zeros((3, count)), np.zeros((count, tree_width))
    return BinnedNodes(parent, depth, word, leaf, histogram, low, high, gain, column, last_bin, way, left, *lines)


def _new_shards(bundles: Bundles, count: int, n_spans: int, n_floats: int) -> Shards:
    width, room, costs = len(bundles.column), CHUNK + 128, np.append(0, (bundles.n_codes + 32).cumsum())
    return Shards(
        np.arange(count + 1) * n_spans // count,
        costs.searchsorted(np.arange(count + 1) * costs[-1] // count),
        aligned_zeros((count * STATUS_STEP,), np.int64),
        aligned_zeros((count, len(bundles.n_codes) * STRIDE), np.int64),
        aligned_zeros((count, STRIDE), np.int64),
        aligned_zeros((count, room), np.int32),
        aligned_zeros((2 * count, max(room, width + 1)), np.int64),
        aligned_zeros((count, max(STRIDE, n_floats)), np.float64),
        aligned_zeros((count, 2 * FLOATS), np.int64),
        aligned_zeros((count, FLOATS), np.float64),
    )
