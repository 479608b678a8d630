"""The training rows in each leaf of a grown tree, and the distribution of their targets."""

from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Floats, Ints, Longs
from hornbeam.grow.entries import POSITION
from hornbeam.grow.greedy.sample import Sample, weight_at
from hornbeam.jit import short_loop_kernel
from hornbeam.model.steps import Steps


class LeafRows(NamedTuple):
    """Where a tree's sample has the rows of each leaf."""

    sample: Sample
    firsts: Longs  # per node
    counts: Ints  # likewise; zero for an inner node
    weight_unit: float  # what a weight of one in the sample stands for

    def new_steps(self, is_hazard: bool) -> Steps:
        """Return room for a step for each row."""
        size = int(self.counts.sum())
        return Steps(np.zeros(len(self.counts) + 1, np.int32), np.empty(size), np.empty(size), is_hazard)

    def distributions(self, order: Longs, ascending: Floats) -> Steps:
        """Return each leaf's weight up to each target, given the table's rows by target and their targets."""
        steps, n_rows = self.new_steps(False), len(order)
        by_row = _ByRow(np.full(n_rows, -1, np.int32), np.empty(n_rows), np.empty(n_rows + 1, np.int32))
        _sort_into_leaves(self, order, ascending, by_row, np.empty_like(self.counts), steps)
        return trimmed(steps)


class _ByRow(NamedTuple):
    leaf: Ints  # -1 if the row was not drawn
    weight: Floats
    drawn: Ints  # receives the places of the drawn rows in the order of the targets


def trimmed(steps: Steps) -> Steps:
    size = steps.start[-1]
    return Steps(steps.start, steps.at[:size].copy(), steps.rise[:size].copy(), steps.is_hazard)


@short_loop_kernel
def _sort_into_leaves(
    rows: LeafRows, order: Longs, ascending: Floats, by_row: _ByRow, free: Ints, out: Steps
) -> None:
    """Deal the rows to their leaves in order of target, and then make one step of those that tie."""
    size = 0
    for node in range(len(free)):
        free[node], size = size, size + rows.counts[node]
        for i in range(rows.firsts[node], rows.firsts[node] + rows.counts[node]):
            row = rows.sample.word[i] & POSITION
            by_row.leaf[row], by_row.weight[row] = node, weight_at(rows.sample, i)
    n_drawn = 0
    for k in range(len(order)):  # listing the drawn rows first needs no branch
        by_row.drawn[n_drawn] = k
        n_drawn += by_row.leaf[order[k]] >= 0
    for i in range(n_drawn):
        row = order[by_row.drawn[i]]
        leaf = by_row.leaf[row]
        place = free[leaf]
        out.at[place], out.rise[place], free[leaf] = ascending[by_row.drawn[i]], by_row.weight[row], place + 1
    size = 0
    for node in range(len(free)):
        last, weight = np.nan, 0.0
        for i in range(free[node] - rows.counts[node], free[node]):
            target = out.at[i]
            size, weight = size + (target != last), weight * (target == last) + out.rise[i]
            out.at[size - 1], out.rise[size - 1], last = target, weight, target
        out.start[node + 1] = size
