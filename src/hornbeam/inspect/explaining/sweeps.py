"""The scores of rows as one feature sweeps a grid of values.

Predicting each row once for each value would walk the same nodes again and again. Here a row walks each tree once,
with the whole grid, which is cut into runs only at the splits on that feature.
"""

from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Bytes, Floats, Longs
from hornbeam.data.table import Table
from hornbeam.inspect.reading.arguments import dense
from hornbeam.inspect.reading.models import averages_predictions, is_additive
from hornbeam.jit import helper, read_flag, short_loop_kernel
from hornbeam.model.additive import Additive
from hornbeam.model.leaves import SparseLines
from hornbeam.model.model import Model
from hornbeam.model.routing import FlatTree, JoinedOrders, branch_for
from hornbeam.model.tree import EVERY_BRANCH
from hornbeam.threads import run_all, stop_flag

_BLOCK_CELLS, _BLOCK_ROWS = 1 << 20, 1024
_STEPS_PER_WALK = 10


class _Sweep(NamedTuple):
    feature: int
    grid: Floats
    is_ascending: bool  # with no levels or NaN, so that a split cuts it in one place
    share: float  # what a leaf counts for: one over the model's divisor


class _Stack(NamedTuple):
    """The runs of the grid that wait at a node, with the part of the row that got there."""

    node: Longs
    first: Longs
    stop: Longs
    share: Floats


def mean_scores(
    model: Model, table: Table, weights: Floats, feature: int, grid: Floats, n_jobs: int | None
) -> Floats:
    """Return the rows' weighted mean score at each value of the grid, as a (values, scores) matrix."""
    width, shares = model.n_slots or model.n_outputs, weights / weights.sum()
    copies = 1 if is_additive(model) else len(grid)
    size = max(1, min(_BLOCK_ROWS, _BLOCK_CELLS // max(model.schema.n_features * copies, len(grid) * width)))
    orders = JoinedOrders(members := model.trees if is_additive(model) else ())
    trees = [(FlatTree.of(tree, orders=orders), tree.leaf_lines()) for tree in members]

    def total(start: int) -> Floats:
        cells = dense(table.values[start : start + size])
        if np.isinf(cells).any():
            raise table.infinity_error()
        if is_additive(model):
            scores = model.linked(_raw_scores(model, trees, np.ascontiguousarray(cells), feature, grid, stop))
        else:
            varied = cells.repeat(len(grid), axis=0)
            varied[:, feature] = np.tile(grid, len(cells))
            scores = model.scores(Table(varied, model.schema))
        by_row = scores.reshape(len(cells), len(grid), -1)
        return np.asarray(np.einsum("r,rvs->vs", shares[start : start + size], by_row))

    with stop_flag() as stop:
        steps = table.n_rows * (len(trees) or len(grid)) * _STEPS_PER_WALK
        return np.asarray(sum(run_all(total, range(0, table.n_rows, size), n_jobs, steps)))


def _raw_scores(
    model: Additive,
    trees: list[tuple[FlatTree, SparseLines]],
    cells: Floats,
    feature: int,
    grid: Floats,
    stop: Bytes,
) -> Floats:
    """Return a line for each row and value."""
    width, room = trees[0][1].width, 2 * max(tree.n_nodes for tree in model.trees)
    is_ascending = not model.schema.type_of(feature).has_levels and bool((np.diff(grid) >= 0).all())
    sweep = _Sweep(feature, np.array(grid, np.float64), is_ascending, 1 / model.divisor)
    nodes, firsts, stops = np.empty((3, room), np.int64)
    stack, steps = _Stack(nodes, firsts, stops, np.empty(room)), np.zeros((len(cells), len(grid) + 1, width))
    for tree, leaves in trees:
        _add_steps(tree, leaves, sweep, stack, cells, steps.reshape(len(cells), -1), stop)
    raw = steps.cumsum(axis=1)[:, :-1].reshape(-1, width)
    if model.classes and averages_predictions(model):
        raw = raw.clip(0, 1)  # a share that steps up and down again may miss zero by a rounding error
    return raw if model.bias is None else raw + model.bias


@short_loop_kernel
def _add_steps(
    tree: FlatTree, leaves: SparseLines, sweep: _Sweep, stack: _Stack, cells: Floats, steps: Floats, flag: Bytes
) -> None:
    """Add how each row's scores change from one value of the grid to the next, in a line of values x slots."""
    for row in range(len(cells)):
        if read_flag(flag):
            return
        _put(stack, 0, 0, 0, len(sweep.grid), sweep.share)
        count = 1
        while count:
            count -= 1
            node, first, stop, share = stack.node[count], stack.first[count], stack.stop[count], stack.share[count]
            while node >= 0 and tree.feature[node] >= 0:
                if tree.feature[node] != sweep.feature:
                    branch = branch_for(tree, node, cells[row, tree.feature[node]])
                else:
                    branch = branch_for(tree, node, sweep.grid[first])
                    end = _end_of_run(tree, node, sweep, first, stop)
                    if end < stop:
                        _put(stack, count, node, end, stop, share)
                        count, stop = count + 1, end
                if branch == EVERY_BRANCH:
                    for child in range(tree.child[node], tree.child[node] + tree.n_branches[node]):
                        _put(stack, count, child, first, stop, share * tree.share[child])
                        count += 1
                node = -1 if branch == EVERY_BRANCH else tree.child[node] + branch
            if node >= 0:
                for entry in range(leaves.start[node], leaves.start[node + 1]):
                    steps[row, first * leaves.width + leaves.slot[entry]] += share * leaves.value[entry]
                    steps[row, stop * leaves.width + leaves.slot[entry]] -= share * leaves.value[entry]


@helper
def _put(stack: _Stack, at: int, node: int, first: int, stop: int, share: float) -> None:
    stack.node[at], stack.first[at], stack.stop[at], stack.share[at] = node, first, stop, share


@helper
def _end_of_run(tree: FlatTree, node: int, sweep: _Sweep, first: int, stop: int) -> int:
    """Return the first value before `stop` that takes another branch than the one at `first`, or else `stop`."""
    branch, end = branch_for(tree, node, sweep.grid[first]), first + 1
    if sweep.is_ascending and branch_for(tree, node, sweep.grid[stop - 1]) == branch:
        return stop
    while end < stop and branch_for(tree, node, sweep.grid[end]) == branch:
        end += 1
    return end
