"""Growing one tree greedily: depth first, or best first where the number of leaves is limited."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hornbeam.arrays import Bytes, Floats, Ints, Longs
from hornbeam.grow.entries import LAST_RANK, POSITION, RANK_SHIFT, Sorter
from hornbeam.grow.greedy.columns.interface import AnyColumns, FeatureDraw, draw_features, fetch
from hornbeam.grow.greedy.criteria.interface import Criterion, Totals, list_shares, summarise
from hornbeam.grow.greedy.frontier import Frontier, pop, push
from hornbeam.grow.greedy.sample import Sample, part_of, partition, rows_in
from hornbeam.grow.greedy.search.cuts import (
    MIDDLE,
    MIDPOINT,
    MISSING_LEFT,
    THRESHOLD,
    TIE,
    AppliedCut,
    Cut,
    Monotonicity,
    Node,
    nth_of,
)
from hornbeam.grow.greedy.search.interface import (
    SplitSearch,
    as_rank_cut,
    find_cut,
    follow_split,
    list_sides,
    start_tree,
)
from hornbeam.jit import helper, read_flag, short_loop_kernel
from hornbeam.jit.chance import scramble
from hornbeam.jit.lanes import larger
from hornbeam.model.tree import LEAF

# The columns of `GrowingNodes.tasks`: where a node's rows start in the sample, its depth and its seed; and for a
# split, how many rows go left, and the ranks or rows on both sides of the cut, the upper one in the high half.
START, DEPTH, SEED, N_LEFT, NEIGHBOURS = range(5)
FIRST_SHARE, N_SHARES = N_LEFT, NEIGHBOURS  # in their place, where a leaf's `slots` and `shares` lie

# The items of `GrowerWorkspace.progress`: the next free node, the stack's and heap's sizes, the next free share,
# and where the rows that have been fetched end in the sample.
NEXT_NODE, N_WAITING, N_QUEUED, NEXT_SHARE, FETCHED = range(5)

_FETCHED_ROWS = 2048  # of a subtree whose rows fit in the cache together
_WEIGHT_TOLERANCE = 1 - 1e-10  # so that rounding cannot refuse a leaf of exactly the least weight


class Limits(NamedTuple):
    """When to stop splitting. Weights and decreases are shares of the root's weight."""

    max_depth: int  # splits on the way to a leaf
    min_split: int  # rows in a node that splits
    min_leaf: int  # rows in a leaf
    min_weight: float  # of a leaf
    min_decrease: float  # in weight times impurity, that a split must bring
    max_features: int  # that a node tries
    max_leaves: int  # 0 for no limit
    direction: NDArray[np.int8]  # per feature, for monotonic trees; else empty


class GrowingNodes(NamedTuple):
    """The tree as it grows, with room for the largest possible. The first fields are those of `Tree`."""

    feature: Ints
    threshold: Floats
    child: Ints
    missing: Ints
    n_rows: Ints
    weight: Floats
    impurity: Floats
    values: Floats  # (nodes, outputs); no columns in classification
    tasks: Longs  # (nodes, 5): see the columns above
    bounds: Floats  # (nodes, 3): lowest and highest prediction, and the middle of the split; if monotonic
    slots: Ints  # a subtree's class shares start at its first row's place, times the number of outputs
    shares: Floats  # per item of `slots`
    n_outputs: int  # of the targets


class GrowerWorkspace(NamedTuple):
    spare: Sample  # holds the rows that go right while a node's are partitioned
    sorter: Sorter
    draw: FeatureDraw
    frontier: Frontier  # the nodes that wait to be visited or split
    notes: Floats  # see `Node.notes`
    progress: Longs  # lets `grow` go on where it stopped


class Grower(NamedTuple):
    """All that one thread grows a tree with."""

    criterion: Criterion  # scores a cut
    columns: AnyColumns  # gives the rows' ranks
    search: SplitSearch  # finds a node's best cut
    limits: Limits
    workspace: GrowerWorkspace
    sample: Sample  # the tree's rows
    nodes: GrowingNodes  # the result


@short_loop_kernel
def grow(grower: Grower, root: int, first_child: int, budget: int, stop: Bytes) -> bool:
    """Grow the subtree of an open node, numbering new nodes from `first_child`; or, if `root` is -1, go on.

    Return whether it is complete. It is not if told to stop, or once `budget` rows have been visited.
    """
    frontier, progress, max_leaves = grower.workspace.frontier, grower.workspace.progress, grower.limits.max_leaves
    next_node, n_waiting, n_queued = progress[NEXT_NODE], progress[N_WAITING], progress[N_QUEUED]
    if root >= 0:
        start_tree(grower.search)
        progress[FETCHED] = 0
        progress[NEXT_SHARE] = grower.nodes.tasks[root, START] * grower.nodes.n_outputs
        frontier.stack[0], next_node, n_waiting, n_queued = root, first_child, 1, 0
    while (n_waiting or n_queued) and budget > 0 and not read_flag(stop):
        is_full = 0 < max_leaves <= (next_node + 1) // 2
        if n_waiting or is_full:
            # Once the tree is full, the splits still in the heap are visited again, to become leaves.
            at = frontier.stack[n_waiting - 1] if n_waiting else frontier.heap[n_queued - 1]
            n_waiting, n_queued = larger(n_waiting - 1, 0), n_queued - (n_waiting == 0)
            budget -= grower.nodes.n_rows[at]
            decrease = _visit(grower, at, not is_full)
            if decrease < 0:
                continue
            if max_leaves:
                frontier.priority[at] = decrease
                push(frontier, n_queued, at)
                n_queued += 1
                continue
        else:
            at = pop(frontier, n_queued)
            n_queued -= 1
        _add_children(grower, at, next_node)
        frontier.stack[n_waiting], frontier.stack[n_waiting + 1] = next_node + 1, next_node
        next_node, n_waiting = next_node + 2, n_waiting + 2
    progress[NEXT_NODE], progress[N_WAITING], progress[N_QUEUED] = next_node, n_waiting, n_queued
    return not (n_waiting or n_queued)


@helper
def open_node(nodes: GrowingNodes, at: int, start: int, n_rows: int, depth: int, seed: int) -> None:
    nodes.n_rows[at], nodes.tasks[at, START] = n_rows, start
    nodes.tasks[at, DEPTH], nodes.tasks[at, SEED] = depth, seed


@helper
def _add_children(grower: Grower, at: int, first: int) -> None:
    """A child's seed comes from its parent's, so a subtree is the same whatever was grown before it."""
    nodes, task = grower.nodes, grower.nodes.tasks[at]
    nodes.child[at] = first
    open_node(nodes, first, task[START], task[N_LEFT], task[DEPTH] + 1, scramble(task[SEED], -2))
    n_right = nodes.n_rows[at] - task[N_LEFT]
    open_node(nodes, first + 1, task[START] + task[N_LEFT], n_right, task[DEPTH] + 1, scramble(task[SEED], -3))
    if len(grower.limits.direction):
        bounds, direction = nodes.bounds, grower.limits.direction[nodes.feature[at]]
        for branch in range(2):
            is_upper = (branch == 1) == (direction > 0)
            bounds[first + branch, 0] = bounds[at, 2 if direction and is_upper else 0]
            bounds[first + branch, 1] = bounds[at, 2 if direction and not is_upper else 1]


@helper
def _visit(grower: Grower, at: int, may_split: bool) -> float:
    """Summarise a node and split its rows. Return the drop in weight times impurity, or -1 if it is a leaf."""
    criterion, nodes, limits, task = grower.criterion, grower.nodes, grower.limits, grower.nodes.tasks[at]
    sample = part_of(grower.sample, task[START], nodes.n_rows[at])
    totals = summarise(criterion, sample, nodes.values[at])
    nodes.weight[at] = weight = totals.weight * totals.weight_unit
    nodes.impurity[at] = totals.loss * totals.loss_unit / weight
    if may_split and totals.loss > 0 and sample.size >= limits.min_split and task[DEPTH] < limits.max_depth:
        if (sample.size <= _FETCHED_ROWS) & (task[START] >= grower.workspace.progress[FETCHED]):
            fetch(grower.columns, rows_in(sample))
            grower.workspace.progress[FETCHED] = task[START] + sample.size
        node = _describe(grower, at, rows_in(sample), totals)
        cut = find_cut(grower.search, criterion, grower.columns, node, grower.workspace.sorter)
        decrease: float = (larger(cut.gain, 0.0) + totals.loss * TIE) * totals.loss_unit
        if cut.key >= 0 and decrease >= limits.min_decrease * nodes.weight[0]:
            _split(grower, sample, node, cut)
            return decrease
    nodes.feature[at], nodes.threshold[at], nodes.child[at], nodes.missing[at] = LEAF, math.nan, 0, 0
    if len(nodes.slots):
        task[FIRST_SHARE] = first = grower.workspace.progress[NEXT_SHARE]
        task[N_SHARES] = count = list_shares(criterion, totals, nodes.slots[first:], nodes.shares[first:])
        grower.workspace.progress[NEXT_SHARE] = first + count
    return -1.0


@helper
def _describe(grower: Grower, at: int, rows: Longs, totals: Totals) -> Node:
    """Draw the node's features, and gather all that a search needs to know."""
    nodes, limits, workspace, task = grower.nodes, grower.limits, grower.workspace, grower.nodes.tasks[at]
    monotonic = Monotonicity(limits.direction, 0.0, 0.0)
    if len(limits.direction):
        monotonic = Monotonicity(limits.direction, nodes.bounds[at, 0], nodes.bounds[at, 1])
    n_drawn, n_varying = draw_features(grower.columns, workspace.draw, rows, limits.max_features, task[SEED])
    workspace.notes[THRESHOLD] = MIDPOINT
    return Node(
        rows,
        totals,
        workspace.draw.features[:n_drawn],
        workspace.draw.features[: larger(n_varying, 0)],
        at,
        task[START],
        task[DEPTH],
        task[SEED],
        limits.min_leaf,
        larger(limits.min_weight * nodes.weight[0] / totals.weight_unit * _WEIGHT_TOLERANCE, 0.5),
        monotonic,
        workspace.notes,
    )


@helper
def _split(grower: Grower, sample: Sample, node: Node, cut: Cut) -> None:
    """Divide the node's rows by the cut, and record its test."""
    nodes, workspace, lookup, at = grower.nodes, grower.workspace, grower.columns.lookup, node.number
    feature = node.features[nth_of(cut.key)]
    list_sides(grower.search, grower.columns, node, cut, workspace.sorter.entries)
    cut = as_rank_cut(grower.search, grower.columns, node, cut, workspace.sorter.entries)
    last, missing_left = cut.key & LAST_RANK, cut.key & MISSING_LEFT > 0
    missing_rank = lookup.missing_rank[feature]
    left_rank = missing_rank if missing_left else -1
    n_left, lower, upper, top = partition(sample, workspace.spare, workspace.sorter.entries, last, left_rank)
    follow_split(grower.search, node, workspace.sorter, AppliedCut(last, left_rank, n_left))
    # Looking up the neighbouring values would stall on a cache miss here, so `finalize` does it.
    # It needs their ranks; or their rows, if the lookup lists no values for this feature.
    part = 0 if lookup.value_start[feature] == lookup.value_start[feature + 1] else RANK_SHIFT
    nodes.tasks[at, NEIGHBOURS] = (upper >> part) << RANK_SHIFT | (lower >> part) & POSITION
    nodes.tasks[at, N_LEFT] = n_left
    nodes.feature[at], nodes.threshold[at] = feature, node.notes[THRESHOLD]
    nodes.missing[at] = not missing_left if top == missing_rank else 2 * n_left <= sample.size
    if len(node.monotonic.direction):
        nodes.bounds[at, 2] = node.notes[MIDDLE]
