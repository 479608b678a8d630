"""A survival forest's curves: the means of its leaves' Nelson-Aalen hazards and Kaplan-Meier curves."""

from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Floats, Ints, Longs
from hornbeam.jit import helper, short_loop_kernel
from hornbeam.model.lookup import place_of
from hornbeam.model.steps import SKIPPED, JoinedSteps


class _Coarse(NamedTuple):
    """The steps of the leaves that rows have reached, with all that lie between two asked times made one."""

    stop: Longs  # per node, the end of its steps plus one; zero until it is reached. They start as its own do.
    column: Ints  # per step, the first of the times that it counts at
    rise: Floats


def cumulative_hazard(forest: JoinedSteps, leaves: Longs, times: Floats) -> Floats:
    """Return a (rows, times) matrix, given a (rows, trees) matrix of leaves. It is NaN if all are `SKIPPED`."""
    return _mean_curves(forest, leaves, times, False)


def survival(forest: JoinedSteps, leaves: Longs, times: Floats) -> Floats:
    """As `cumulative_hazard`, for the probability of no event up to and with each time."""
    return (1 - _mean_curves(forest, leaves, times, True)).clip(0)


def _mean_curves(forest: JoinedSteps, leaves: Longs, times: Floats, as_probability: bool) -> Floats:
    distinct, column = np.unique(times, return_inverse=True)
    n_nodes, n_steps = len(forest.start), len(forest.at)
    coarse = _Coarse(np.zeros(n_nodes, np.int64), np.empty(n_steps, np.int32), np.empty(n_steps))
    curves = np.zeros((len(leaves), len(distinct)))
    _add_curves(forest, leaves, distinct, as_probability, coarse, curves)
    return curves if np.array_equal(distinct, times) else curves[:, column]


@short_loop_kernel
def _add_curves(
    forest: JoinedSteps, leaves: Longs, times: Floats, as_probability: bool, coarse: _Coarse, out: Floats
) -> None:
    for row in range(len(leaves)):
        curve, n_trees = out[row], 0
        for tree in range(len(forest.root)):
            if leaves[row, tree] == SKIPPED:
                continue
            node, n_trees = forest.root[tree] + leaves[row, tree], n_trees + 1
            if not coarse.stop[node]:
                coarse.stop[node] = 1 + _coarsen(forest, node, times, as_probability, coarse)
            for step in range(forest.start[node], coarse.stop[node] - 1):
                curve[coarse.column[step]] += coarse.rise[step]
        total = 0.0
        for k in range(len(times)):
            total += curve[k]
            curve[k] = total / n_trees


@helper
def _coarsen(forest: JoinedSteps, node: int, times: Floats, as_probability: bool, coarse: _Coarse) -> int:
    """Write a leaf's steps in the hazard, or in the probability of the event. Return where they end."""
    stop, column, alive = forest.start[node], -1, 1.0
    for step in range(forest.start[node], forest.start[node + 1]):
        at, rise = forest.at[step], forest.rise[step] * alive
        if at > times[len(times) - 1]:
            break
        if column < 0 or at > times[column]:
            column = place_of(times, 0, len(times), at)
            column += times[column] < at
            coarse.column[stop], coarse.rise[stop], stop = column, 0.0, stop + 1
        coarse.rise[stop - 1] += rise
        alive -= rise * as_probability
    return int(stop)
