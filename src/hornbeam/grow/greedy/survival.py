"""The objective of a survival tree (Ishwaran and others, 2008): log-rank splits, and Nelson-Aalen leaves."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hornbeam.arrays import Floats, Ints, Longs
from hornbeam.data.targets import Targets
from hornbeam.grow.greedy.criteria.interface import GRID, Weights
from hornbeam.grow.greedy.criteria.log_rank import LogRank, hazard_steps
from hornbeam.grow.greedy.leaf_rows import LeafRows, trimmed
from hornbeam.grow.greedy.objectives import SquaredError, rescale
from hornbeam.grow.greedy.sample import part_of
from hornbeam.jit import short_loop_kernel
from hornbeam.jit.lanes import FLOATS
from hornbeam.model.steps import Steps
from hornbeam.model.tree import Tree


class _Times(NamedTuple):
    """The table's distinct times, by rank."""

    time: Floats
    at_risk: Floats  # the weight of the rows that are followed for as long, over that of all events


class _RiskNodes(NamedTuple):
    """A tree's own arrays, by node."""

    child: Ints
    weight: Floats
    risk: Floats
    impurity: Floats


class Survival(SquaredError):
    """The targets are times and events, in the order of `row_order`. A leaf predicts a *risk*.

    That is the number of events that the table would have if all its rows had the leaf's hazard for as long as
    they were followed, over the number that it has. So a tree with no split predicts about one.
    """

    def __init__(self, targets: Targets, weights: Floats | None) -> None:
        times, events = np.array(targets.values.T, order="C")
        super().__init__(Targets(events[:, None]), weights)
        is_first = np.diff(times, prepend=-1) > 0
        self.lone_target = 2.0 * (is_first.cumsum() - 1) + events
        shares = np.ones(len(times)) if weights is None else weights / weights.max()
        at_risk = shares[::-1].cumsum()[::-1] / (shares[events > 0].sum() or 1.0)
        self._times = _Times(times[is_first], at_risk[is_first])

    @staticmethod
    def row_order(targets: Targets) -> Longs:
        return targets.values[:, 0].argsort(kind="stable")

    def new_criterion(self, weights: Weights) -> Any:
        workspace = np.zeros((2, len(weights.by_position) + FLOATS))
        return LogRank(*super().new_criterion(weights._replace(grid=GRID)), *workspace)

    def with_steps(self, tree: Tree, rows: LeafRows) -> Tree:
        """The grown nodes have exposures for weights, so those are counted again too."""
        steps, risks = rows.new_steps(True), tree.node_values()
        _estimate(rows, self._times, steps, _RiskNodes(tree.child, tree.weight, risks[:, 0], tree.impurity))
        fraction, exponent = math.frexp(rows.weight_unit)
        rescale(np.multiply(tree.weight, 2 * fraction, out=tree.weight), exponent - 1)
        return replace(tree, steps=trimmed(steps))


@short_loop_kernel
def _estimate(rows: LeafRows, times: _Times, out: Steps, nodes: _RiskNodes) -> None:
    """Write each leaf's Nelson-Aalen steps and its risk, and each inner node's mean and variance of that."""
    for node in range(len(rows.counts)):
        leaf, first = part_of(rows.sample, rows.firsts[node], rows.counts[node]), out.start[node]
        nodes.weight[node] = hazard_steps(leaf, out.rise[first:])
        stop, risk = first, 0.0
        for i in range(leaf.size):
            rank, rise = int(leaf.target[i]) >> 1, out.rise[first + i]
            out.at[stop], out.rise[stop] = times.time[rank], rise
            stop, risk = stop + (rise > 0), risk + rise * times.at_risk[rank]
        out.start[node + 1], nodes.risk[node], nodes.impurity[node] = stop, risk, 0.0
    for node in range(len(rows.counts) - 1, -1, -1):
        left = nodes.child[node]
        if left:
            nodes.weight[node] = weight = nodes.weight[left] + nodes.weight[left + 1]
            share, gap = nodes.weight[left + 1] / weight, nodes.risk[left + 1] - nodes.risk[left]
            nodes.risk[node] = nodes.risk[left] + share * gap
            within = (1 - share) * nodes.impurity[left] + share * nodes.impurity[left + 1]
            nodes.impurity[node] = within + share * (1 - share) * gap * gap
