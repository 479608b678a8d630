"""Growing a model tree best first, and scoring held-out rows at every size on the way."""

from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Bytes, Floats, Longs
from hornbeam.grow.linear.cuts import find_split
from hornbeam.grow.linear.state import NO_RANK, Design, Limits, Nodes, Reach, Workspace
from hornbeam.grow.linear.terms import fit_formula
from hornbeam.jit import helper, read_flag, short_loop_kernel
from hornbeam.model.linear import term_value


class Grown(NamedTuple):
    nodes: Nodes  # with room for more than were made
    n_leaves: int
    fitted: Floats  # each row's prediction; zero for those that it did not grow on

    def by_size(self, losses: Floats, max_leaves: int) -> Floats:
        """Given a loss for each node, return the tree's with one leaf, two, and so on, until after it stops."""
        child, changes = self.nodes.child, np.zeros(max_leaves)
        splits = np.flatnonzero(child)
        changes[0] = losses[0]
        changes[(child[splits] + 1) // 2] = losses[child[splits]] + losses[child[splits] + 1] - losses[splits]
        return changes.cumsum().clip(0)


def grow(design: Design, rows: Longs, limits: Limits, stop: Bytes) -> Grown:
    nodes, work = Nodes.blank(limits), Workspace.blank(design, rows, limits, stop)
    n_nodes = _grow(design, limits, work, nodes)
    if stop[0]:
        raise InterruptedError("The work was stopped.")
    return Grown(nodes, (n_nodes + 1) // 2, work.fitted)


def node_losses(design: Design, nodes: Nodes, rows: Longs, reach: Reach) -> Floats:
    """Return, for each node, its formula's weighted sum of squared errors on those of the rows that pass it."""
    losses = np.zeros(len(nodes.child))
    _add_losses(design, nodes, rows, reach, losses)
    return losses


@short_loop_kernel
def _grow(design: Design, limits: Limits, work: Workspace, nodes: Nodes) -> int:
    nodes.stop[0], n_nodes, n_fitted = len(work.rows), 1, 0
    while not read_flag(work.stop):
        has_room = n_nodes < len(nodes.child)
        for node in range(n_fitted, n_nodes):
            fit_formula(design, limits, work, nodes, node)
            n_rows = nodes.weight[node] + 0.5 if design.has_repeats else nodes.stop[node] - nodes.start[node]
            if has_room and n_rows >= 2 * limits.min_rows and nodes.depth[node] < limits.max_depth:
                find_split(design, limits, work, nodes, node)
        best, best_gain = -1, 0.0
        for node in range(n_nodes):
            if nodes.child[node] == 0 and nodes.gain[node] > best_gain:
                best, best_gain = node, nodes.gain[node]
        if best < 0 or not has_room:
            break
        _split(design, work, nodes, best, n_nodes)
        n_fitted, n_nodes = n_nodes, n_nodes + 2
    return n_nodes


@helper
def _split(design: Design, work: Workspace, nodes: Nodes, node: int, child: int) -> None:
    """Divide a node's rows, each side in its old order, and note the ranks that the cut lies between."""
    rows, ranks = work.rows[nodes.start[node] : nodes.stop[node]], design.ranks[nodes.feature[node]]
    n_left, n_right, lower, upper, surplus = 0, 0, NO_RANK, 2**31, 0.0
    for i in range(len(rows)):
        row, rank = rows[i], ranks[rows[i]]
        is_right = nodes.missing[node] == 1 if rank == NO_RANK else rank > nodes.lower[node]
        rows[n_left] = work.spare[n_right] = row
        n_left, n_right = n_left + 1 - is_right, n_right + is_right
        lower = max(lower, NO_RANK if is_right else rank)
        upper = min(upper, rank if is_right and rank != NO_RANK else upper)
        surplus += design.weight[row] if is_right else -design.weight[row]
    for i in range(n_right):
        rows[n_left + i] = work.spare[i]
    nodes.child[node], nodes.lower[node], nodes.upper[node] = child, lower, upper if upper < 2**31 else NO_RANK
    if nodes.missing[node] < 0:  # with no missing value to learn from, they follow the greater weight
        nodes.missing[node] = surplus >= 0
    nodes.start[child], nodes.stop[child + 1] = nodes.start[node], nodes.stop[node]
    nodes.stop[child] = nodes.start[child + 1] = nodes.start[node] + n_left
    nodes.depth[child] = nodes.depth[child + 1] = nodes.depth[node] + 1


@short_loop_kernel
def _add_losses(design: Design, nodes: Nodes, rows: Longs, reach: Reach, losses: Floats) -> None:
    for i in range(len(rows)):
        row, node = rows[i], 0
        while True:
            losses[node] += (
                design.weight[row] * (design.target[row] - _value(design, nodes, node, row, reach)) ** 2
            )
            if nodes.child[node] == 0:
                break
            rank, upper = design.ranks[nodes.feature[node], row], nodes.upper[node]
            is_right = upper != NO_RANK and 2 * rank > nodes.lower[node] + upper
            node = nodes.child[node] + (nodes.missing[node] if rank == NO_RANK else int(is_right))


@helper
def _value(design: Design, nodes: Nodes, node: int, row: int, reach: Reach) -> float:
    terms, value = nodes.terms, nodes.intercept[node]
    for k in range(terms.feature.shape[1]):
        if terms.feature[node, k] < 0:
            break
        number, low, high = design.numbers[terms.feature[node, k], row], terms.low[node, k], terms.high[node, k]
        beyond = reach.extrapolation * (high - low)
        value += term_value(number, terms.slope[node, k], terms.centre[node, k], low - beyond, high + beyond)
    lowest, highest = bounds(nodes, node, reach)
    return float(min(max(value, lowest), highest))


@helper
def bounds(nodes: Nodes, node: int, reach: Reach) -> tuple[float, float]:
    """Return the least and the greatest prediction of a node's formula."""
    beyond = reach.extrapolation * (nodes.highest[node] - nodes.lowest[node])
    return max(nodes.lowest[node] - beyond, reach.lowest), min(nodes.highest[node] + beyond, reach.highest)
