"""Quantiles of the training targets that share a row's leaves (Meinshausen, 2006).

Each tree has an equal say, which its leaf divides among its rows by their weights. Shares are whole numbers, so
that their sums are exact, and both searches below give the same answer.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Floats, Ints, Longs
from hornbeam.jit import helper, kernel, short_loop_kernel
from hornbeam.model.lookup import place_of
from hornbeam.model.steps import SKIPPED, JoinedSteps, Steps

_WHOLE = 1 << 40  # a leaf's weight
_TOLERANCE = 1e-11  # a share that rounding has left this far below a level still reaches it
_STEPS_PER_PROBE = 6  # that are counted in the time of one search in one leaf


class _Distributions(NamedTuple):
    """Each leaf's distribution function."""

    root: Longs  # as in `JoinedSteps`
    start: Longs  # likewise
    rank: Ints  # of each step's target, among those of all leaves
    height: Longs  # the leaf's weight up to and with that step, out of `_WHOLE`
    rank_bits: int  # that any rank fits in


class _CountingWorkspace(NamedTuple):
    """Weights by rank, and by run of ranks. They are zero between rows."""

    by_rank: Longs
    by_run: Longs


class Quantiles:
    """The leaves of a quantile forest, ready to be asked. Methods take a (rows, trees) matrix of leaves."""

    def __init__(self, trees: Sequence[Steps]) -> None:
        import pandas as pd

        root, start, at, rise = JoinedSteps.of(trees)
        rank, self._targets = pd.factorize(at, sort=True)  # by hashing, which is several times as fast as sorting
        height = np.empty(len(rise), np.int64)
        _accumulate(start, rise, height)
        self._leaves = _Distributions(root, start, rank.astype(np.int32), height, len(self._targets).bit_length())

    @property
    def bounds(self) -> Floats:
        """The least and the greatest target."""
        return np.asarray(self._targets[[0, -1]])

    def at_levels(self, leaves: Longs, levels: Floats) -> Floats:
        """Return for each row and level the least target up to which the row has that share of its weight."""
        order, bits = levels.argsort(), self._leaves.rank_bits
        workspace = _CountingWorkspace(np.zeros(1 << bits, np.int64), np.zeros(1 << bits - bits // 2, np.int64))
        ranks = np.empty((len(leaves), len(levels)), np.int64)
        _find_ranks(self._leaves, leaves, levels[order] - _TOLERANCE, workspace, ranks)
        return np.asarray(self._targets[ranks[:, order.argsort()]])

    def shares_beyond(self, leaves: Longs, values: Floats) -> Floats:
        """Return two columns: the share of each row's weight that lies above its value, and that below it."""
        ranks = np.array([self._targets.searchsorted(values, side) - 1 for side in ("right", "left")], np.int64)
        shares = np.empty(ranks.shape)
        _find_shares(self._leaves, leaves, ranks, shares)
        return np.column_stack([1 - shares[0], shares[1]])


@short_loop_kernel
def _accumulate(start: Longs, rise: Floats, height: Longs) -> None:
    for node in range(len(start) - 1):
        total = so_far = 0.0
        for step in range(start[node], start[node + 1]):
            total += rise[step]
        for step in range(start[node], start[node + 1]):
            so_far += rise[step]
            height[step] = int(so_far / total * _WHOLE + 0.5)


@short_loop_kernel
def _find_ranks(
    forest: _Distributions, leaves: Longs, levels: Floats, workspace: _CountingWorkspace, out: Longs
) -> None:
    """`levels` ascend. Small leaves are counted step by step, and large ones are searched."""
    for row in range(len(leaves)):
        own, n_trees, n_steps = leaves[row], 0, 0
        for tree in range(len(own)):
            first, stop = _steps_of(forest, own, tree)
            n_trees, n_steps = n_trees + (first < stop), n_steps + stop - first
        total = float(n_trees * _WHOLE)
        if n_steps > n_trees * len(levels) * forest.rank_bits * _STEPS_PER_PROBE:
            for k in range(len(levels)):
                out[row, k] = _bisect(forest, own, max(levels[k] * total, 1.0))
        elif n_trees:
            _count(forest, own, workspace)
            _scan(forest, levels, total, workspace, out[row])
            _clear(forest, own, workspace)
        else:
            for k in range(len(levels)):
                out[row, k] = 0


@helper
def _steps_of(forest: _Distributions, leaves: Longs, tree: int) -> tuple[int, int]:
    if leaves[tree] == SKIPPED:
        return 0, 0
    node = forest.root[tree] + leaves[tree]
    return forest.start[node], forest.start[node + 1]


@helper
def _count(forest: _Distributions, leaves: Longs, workspace: _CountingWorkspace) -> None:
    for tree in range(len(leaves)):
        (first, stop), below = _steps_of(forest, leaves, tree), 0
        for step in range(first, stop):
            rank, weight, below = forest.rank[step], forest.height[step] - below, forest.height[step]
            workspace.by_rank[rank] += weight
            workspace.by_run[rank >> forest.rank_bits // 2] += weight


@helper
def _scan(forest: _Distributions, levels: Floats, total: float, workspace: _CountingWorkspace, out: Longs) -> None:
    run = before_run = 0
    for k in range(len(levels)):
        wanted = max(levels[k] * total, 1.0)
        while before_run + workspace.by_run[run] < wanted:
            run, before_run = run + 1, before_run + workspace.by_run[run]
        rank, before = run << forest.rank_bits // 2, before_run
        while before + workspace.by_rank[rank] < wanted:
            rank, before = rank + 1, before + workspace.by_rank[rank]
        out[k] = rank


@helper
def _clear(forest: _Distributions, leaves: Longs, workspace: _CountingWorkspace) -> None:
    for tree in range(len(leaves)):
        first, stop = _steps_of(forest, leaves, tree)
        for step in range(first, stop):
            workspace.by_rank[forest.rank[step]] = 0
    for run in range(len(workspace.by_run)):
        workspace.by_run[run] = 0


@helper
def _bisect(forest: _Distributions, leaves: Longs, wanted: float) -> int:
    """Return the least rank up to which the leaves have the weight that is wanted."""
    rank = 0
    for bit in range(forest.rank_bits - 1, -1, -1):
        if _weight_up_to(forest, leaves, rank + (1 << bit) - 1) < wanted:
            rank += 1 << bit
    return rank


@helper
def _weight_up_to(forest: _Distributions, leaves: Longs, rank: int) -> int:
    weight = 0
    for tree in range(len(leaves)):
        first, stop = _steps_of(forest, leaves, tree)
        if first < stop:
            step = place_of(forest.rank, first, stop - first, rank)
            weight += forest.height[step] * (forest.rank[step] <= rank)
    return weight


@kernel
def _find_shares(forest: _Distributions, leaves: Longs, ranks: Longs, out: Floats) -> None:
    for row in range(len(leaves)):
        total = 0
        for tree in range(leaves.shape[1]):
            total += _WHOLE * (leaves[row, tree] != SKIPPED)
        for k in range(len(ranks)):
            out[k, row] = _weight_up_to(forest, leaves[row], ranks[k, row]) / total if total else math.nan
