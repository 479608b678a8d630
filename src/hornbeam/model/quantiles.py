"""Quantiles of the training targets that share a row's leaves (Meinshausen, 2006).

Each tree has an equal say, which its leaf divides among its rows by their weights. Shares are whole numbers, so
that their sums are exact, and both searches below give the same answer.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Floats, Ints, Longs
from hornbeam.jit import helper, short_loop_kernel
from hornbeam.jit.lanes import FLOATS, count_from, store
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
    height: Longs  # at step + 1, the leaf's weight up to and with that step. Only its last step has `_WHOLE`.
    rank_bits: int  # that any rank fits in


class _Workspace(NamedTuple):
    """What is known of one row."""

    nodes: Longs  # its leaves in the trees that have a say
    steps: Longs  # the steps of those, if they are few enough to be counted
    by_rank: Longs  # their weights; zero between rows
    by_run: Longs  # likewise, by run of ranks


class _Questions(NamedTuple):
    levels: Floats  # ascending
    ranks: Longs  # (rows, levels): receives the rank that reaches each level
    probes: Longs  # (rows, any number): ranks
    shares: Floats  # receives the share of the row's weight up to and with each probe


class Quantiles:
    """The leaves of a quantile forest, ready to be asked. Methods take a (rows, trees) matrix of leaves."""

    def __init__(self, trees: Sequence[Steps]) -> None:
        import pandas as pd

        root, start, at, rise = JoinedSteps.of(trees)
        rank, self._targets = pd.factorize(at, sort=True)  # by hashing, which is several times as fast as sorting
        height = np.zeros(len(rise) + 1, np.int64)
        _accumulate(start, rise, height)
        self._leaves = _Distributions(root, start, rank.astype(np.int32), height, len(self._targets).bit_length())

    @property
    def bounds(self) -> Floats:
        """The least and the greatest target."""
        return np.asarray(self._targets[[0, -1]])

    def at_levels(self, leaves: Longs, levels: Floats) -> Floats:
        """Return for each row and level the least target up to which the row has that share of its weight."""
        return self._ask(leaves, levels, np.empty((len(leaves), 0), np.int64))[0]

    def beside(self, leaves: Longs, values: Floats, levels: Floats) -> Floats:
        """Return the share of each row's weight above its value, the share below it, and then `at_levels`."""
        probes = np.column_stack([self._targets.searchsorted(values, side) - 1 for side in ("right", "left")])
        quantiles, shares = self._ask(leaves, levels, probes.astype(np.int64))
        return np.column_stack([1 - shares[:, 0], shares[:, 1], quantiles])

    def _ask(self, leaves: Longs, levels: Floats, probes: Longs) -> tuple[Floats, Floats]:
        forest, order, (n_rows, n_trees) = self._leaves, levels.argsort(), leaves.shape
        bits, ranks = forest.rank_bits, np.zeros((n_rows, len(levels)), np.int64)
        questions = _Questions(levels[order] - _TOLERANCE, ranks, probes, np.full(probes.shape, np.nan))
        most_counted = min(_most_counted(forest, n_trees, len(levels)), len(forest.rank))
        lists = np.empty(n_trees + 1, np.int64), np.empty(most_counted + 2 * FLOATS, np.int64)
        workspace = _Workspace(*lists, np.zeros(1 << bits, np.int64), np.zeros(1 << bits - bits // 2, np.int64))
        _answer(forest, leaves, questions, workspace)
        return np.asarray(self._targets[ranks[:, order.argsort()]]), questions.shares


@short_loop_kernel
def _accumulate(start: Longs, rise: Floats, height: Longs) -> None:
    for node in range(len(start) - 1):
        total = so_far = 0.0
        for step in range(start[node], start[node + 1]):
            total += rise[step]
        for step in range(start[node], start[node + 1]):
            so_far += rise[step]
            height[step + 1] = min(int(so_far / total * _WHOLE + 0.5), _WHOLE - (step + 1 < start[node + 1]))


@short_loop_kernel
def _answer(forest: _Distributions, leaves: Longs, questions: _Questions, workspace: _Workspace) -> None:
    """Small leaves are counted step by step, and large ones are searched. A row with no leaf gets no answer."""
    levels = questions.levels
    for row in range(len(leaves)):
        nodes, n_steps = _list_nodes(forest, leaves[row], workspace.nodes), 0
        for k in range(len(nodes)):
            n_steps += forest.start[nodes[k] + 1] - forest.start[nodes[k]]
        total, probes, shares = float(len(nodes) * _WHOLE), questions.probes[row], questions.shares[row]
        if n_steps > _most_counted(forest, len(nodes), len(levels)):
            for k in range(len(levels)):
                questions.ranks[row, k] = _bisect(forest, nodes, max(levels[k] * total, 1.0))
            for k in range(len(probes)):
                shares[k] = _weight_up_to(forest, nodes, probes[k]) / total
        elif n_steps:
            steps = _list_steps(forest, nodes, workspace.steps)
            _count(forest, steps, workspace)
            _scan(forest, levels, total, workspace, questions.ranks[row])
            for k in range(len(probes)):
                shares[k] = _counted_up_to(forest, workspace, probes[k]) / total
            _clear(forest, steps, workspace)


@helper
def _most_counted(forest: _Distributions, n_leaves: int, n_levels: int) -> int:
    """Return how many steps are counted in the time that searching would take."""
    return n_leaves * n_levels * forest.rank_bits * _STEPS_PER_PROBE


@helper
def _list_nodes(forest: _Distributions, leaves: Longs, out: Longs) -> Longs:
    count = 0
    for tree in range(len(leaves)):
        out[count] = forest.root[tree] + leaves[tree]
        count += leaves[tree] != SKIPPED
    return out[:count]


@helper
def _list_steps(forest: _Distributions, nodes: Longs, out: Longs) -> Longs:
    """One list, since a loop for each leaf would mispredict its end."""
    count = 0
    for k in range(len(nodes)):
        first, size = forest.start[nodes[k]], forest.start[nodes[k] + 1] - forest.start[nodes[k]]
        for i in range(0, size, 2 * FLOATS):
            store(out, count + i, count_from(first + i))
            store(out, count + i + FLOATS, count_from(first + i + FLOATS))
        count += size
    return out[:count]


@helper
def _count(forest: _Distributions, steps: Longs, workspace: _Workspace) -> None:
    for i in range(len(steps)):
        step = steps[i]
        # Before a leaf's first step lies the last of another, whose `_WHOLE` counts as zero.
        rank, weight = forest.rank[step], forest.height[step + 1] - (forest.height[step] & _WHOLE - 1)
        workspace.by_rank[rank] += weight
        workspace.by_run[rank >> forest.rank_bits // 2] += weight


@helper
def _scan(forest: _Distributions, levels: Floats, total: float, workspace: _Workspace, out: Longs) -> None:
    run = before_run = 0
    for k in range(len(levels)):
        wanted = math.ceil(max(levels[k] * total, 1.0))
        while before_run + workspace.by_run[run] < wanted:
            run, before_run = run + 1, before_run + workspace.by_run[run]
        rank, before = run << forest.rank_bits // 2, before_run
        while before + workspace.by_rank[rank] < wanted:
            rank, before = rank + 1, before + workspace.by_rank[rank]
        out[k] = rank


@helper
def _counted_up_to(forest: _Distributions, workspace: _Workspace, rank: int) -> int:
    weight, n_runs = 0, rank + 1 >> forest.rank_bits // 2
    for run in range(n_runs):
        weight += workspace.by_run[run]
    for below in range(n_runs << forest.rank_bits // 2, rank + 1):
        weight += workspace.by_rank[below]
    return weight


@helper
def _clear(forest: _Distributions, steps: Longs, workspace: _Workspace) -> None:
    for i in range(len(steps)):
        workspace.by_rank[forest.rank[steps[i]]] = 0
    for run in range(len(workspace.by_run)):
        workspace.by_run[run] = 0


@helper
def _bisect(forest: _Distributions, nodes: Longs, wanted: float) -> int:
    """Return the least rank up to which the leaves have the weight that is wanted."""
    rank = 0
    for bit in range(forest.rank_bits - 1, -1, -1):
        if _weight_up_to(forest, nodes, rank + (1 << bit) - 1) < wanted:
            rank += 1 << bit
    return rank


@helper
def _weight_up_to(forest: _Distributions, nodes: Longs, rank: int) -> int:
    weight = 0
    for k in range(len(nodes)):
        first = forest.start[nodes[k]]
        step = place_of(forest.rank, first, forest.start[nodes[k] + 1] - first, rank)
        weight += forest.height[step + 1] * (forest.rank[step] <= rank)
    return weight
