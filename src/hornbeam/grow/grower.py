"""Growing one tree greedily: depth first, or best first where the number of leaves is limited."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hornbeam.arrays import Bytes, Floats, Ints, Longs
from hornbeam.data.ranks import midpoint
from hornbeam.grow.columns.interface import Columns, Draw, draw_features, gather_all
from hornbeam.grow.criteria.interface import Criterion, Totals, list_shares, summarise
from hornbeam.grow.entries import RANK_SHIFT, Sorter
from hornbeam.grow.frontier import Frontier, pop, push
from hornbeam.grow.search.cuts import (
    LAST_RANK,
    MIDDLE,
    MIDPOINT,
    MISSING_LEFT,
    THRESHOLD,
    TIE,
    TURN_SHIFT,
    Cut,
    Monotony,
    Node,
)
from hornbeam.grow.search.interface import Search, find_cut, follow_split, settle, start_tree
from hornbeam.jit import borrow, helper, read_flag, short_loop_kernel
from hornbeam.jit.chance import scramble
from hornbeam.jit.lanes import larger, smaller, where
from hornbeam.model.tree import LEAF

# The columns of `Nodes.tasks`.
START, DEPTH, SEED, N_LEFT = range(4)

_WEIGHT_TOLERANCE = 1 - 1e-10  # so that rounding cannot refuse a leaf of exactly the least weight


class Limits(NamedTuple):
    """When to stop splitting. Weights and decreases are shares of the root's weight."""

    max_depth: int
    min_split: int
    min_leaf: int
    min_weight: float
    min_decrease: float
    max_features: int
    max_leaves: int  # 0 for no limit
    direction: NDArray[np.int8]  # per feature, for monotonic trees; else empty


class Nodes(NamedTuple):
    """The tree as it grows, with room for the largest possible. The first fields are those of `Tree`."""

    feature: Ints
    threshold: Floats
    child: Ints
    missing: Ints
    n_rows: Ints
    weight: Floats
    impurity: Floats
    values: Floats  # (nodes, outputs); no columns in classification
    tasks: Longs
    bounds: Floats  # (nodes, 3): lowest and highest prediction, and the middle of the split; if monotonic
    listed: Ints  # (nodes, 2): where a leaf's class shares start and stop
    slots: Ints
    shares: Floats


class Room(NamedTuple):
    """One thread's working memory."""

    rows: Ints  # of the tree; those of each node lie together
    spare_rows: Ints
    moves: Ints
    sorter: Sorter
    draw: Draw
    frontier: Frontier
    notes: Floats


class Grower(NamedTuple):
    criterion: Criterion
    columns: Columns
    search: Search
    limits: Limits
    room: Room
    nodes: Nodes


@short_loop_kernel
def grow(parts: Grower, n_rows: int, seed: int, stop: Bytes) -> int:
    """Grow a tree on the first `n_rows` of ``room.rows``. Return its number of nodes, or 0 if told to stop."""
    grower, stop_flag = borrow((parts, stop))
    nodes, frontier, max_leaves = grower.nodes, grower.room.frontier, grower.limits.max_leaves
    start_tree(grower.search)
    _open(nodes, 0, 0, n_rows, (0, seed))
    frontier.stack[0] = 0
    n_nodes, n_waiting, n_queued, n_listed = 1, 1, 0, 0
    while n_waiting or n_queued:
        if read_flag(stop_flag):
            return 0
        is_full = 0 < max_leaves <= (n_nodes + 1) // 2
        if n_waiting or is_full:
            # Once the tree is full, the splits still in the heap are visited again, to become leaves.
            at = frontier.stack[n_waiting - 1] if n_waiting else frontier.heap[n_queued - 1]
            n_waiting, n_queued = larger(n_waiting - 1, 0), n_queued - (n_waiting == 0)
            decrease, n_listed = _visit(grower, at, not is_full, n_listed)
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
        _add_children(grower, at, n_nodes)
        frontier.stack[n_waiting], frontier.stack[n_waiting + 1] = n_nodes + 1, n_nodes
        n_nodes, n_waiting = n_nodes + 2, n_waiting + 2
    return n_nodes


@helper
def _open(nodes: Nodes, at: int, start: int, n_rows: int, lineage: tuple[int, int]) -> None:
    nodes.n_rows[at], nodes.tasks[at, START] = n_rows, start
    nodes.tasks[at, DEPTH], nodes.tasks[at, SEED] = lineage


@helper
def _add_children(grower: Grower, at: int, first: int) -> None:
    """A child's seed comes from its parent's, so a subtree is the same whatever was grown before it."""
    nodes, task = grower.nodes, grower.nodes.tasks[at]
    nodes.child[at] = first
    _open(nodes, first, task[START], task[N_LEFT], (task[DEPTH] + 1, scramble(task[SEED], -2)))
    n_right = nodes.n_rows[at] - task[N_LEFT]
    _open(nodes, first + 1, task[START] + task[N_LEFT], n_right, (task[DEPTH] + 1, scramble(task[SEED], -3)))
    if len(grower.limits.direction):
        bounds, direction = nodes.bounds, grower.limits.direction[nodes.feature[at]]
        for branch in range(2):
            is_upper = (branch == 1) == (direction > 0)
            bounds[first + branch, 0] = bounds[at, 2 if direction and is_upper else 0]
            bounds[first + branch, 1] = bounds[at, 2 if direction and not is_upper else 1]


@helper
def _visit(grower: Grower, at: int, may_split: bool, n_listed: int) -> tuple[float, int]:
    """Summarise a node, and split its rows or make it a leaf.

    Return the drop in weight times impurity, or -1 for a leaf; and the number of class shares now listed.
    """
    criterion, nodes, limits, task = grower.criterion, grower.nodes, grower.limits, grower.nodes.tasks[at]
    rows = grower.room.rows[task[START] : task[START] + nodes.n_rows[at]]
    totals = summarise(criterion, rows, nodes.values[at])
    nodes.weight[at] = weight = totals.weight * totals.weight_unit
    nodes.impurity[at] = totals.loss * totals.loss_unit / weight
    if may_split and totals.loss > 0 and len(rows) >= limits.min_split and task[DEPTH] < limits.max_depth:
        node = _describe(grower, at, rows, totals)
        cut = find_cut(grower.search, criterion, grower.columns, node, grower.room.sorter)
        decrease = (larger(cut.gain, 0.0) + totals.loss * TIE) * totals.loss_unit
        if cut.name >= 0 and decrease >= limits.min_decrease * nodes.weight[0]:
            _split(grower, at, node, cut)
            return decrease, n_listed
    nodes.feature[at], nodes.threshold[at], nodes.child[at], nodes.missing[at] = LEAF, math.nan, 0, 0
    if len(nodes.listed):
        nodes.listed[at, 0] = n_listed
        n_listed += list_shares(criterion, totals, nodes.slots[n_listed:], nodes.shares[n_listed:])
        nodes.listed[at, 1] = n_listed
    return -1.0, n_listed


@helper
def _describe(grower: Grower, at: int, rows: Ints, totals: Totals) -> Node:
    """Draw the node's features, and gather all that a search needs to know."""
    nodes, limits, room, task = grower.nodes, grower.limits, grower.room, grower.nodes.tasks[at]
    monotony = Monotony(limits.direction, 0.0, 0.0)
    if len(limits.direction):
        monotony = Monotony(limits.direction, nodes.bounds[at, 0], nodes.bounds[at, 1])
    n_drawn, n_varying = draw_features(grower.columns, room.draw, rows, limits.max_features, task[SEED])
    room.notes[THRESHOLD] = MIDPOINT
    return Node(
        rows,
        totals,
        room.draw.features[:n_drawn],
        room.draw.features[: larger(n_varying, 0)],
        at,
        task[START],
        task[DEPTH],
        task[SEED],
        limits.min_leaf,
        larger(limits.min_weight * nodes.weight[0] / totals.weight_unit * _WEIGHT_TOLERANCE, 0.5),
        monotony,
        room.notes,
    )


@helper
def _split(grower: Grower, at: int, node: Node, cut: Cut) -> None:
    """Divide the node's rows by the cut, and record its test."""
    nodes, room, scale = grower.nodes, grower.room, grower.columns.scale
    feature = node.features[cut.name >> TURN_SHIFT]
    missing_rank, entries = scale.missing_rank[feature], room.sorter.entries[: len(node.rows)]
    gather_all(grower.columns, feature, node.rows, entries)
    cut = settle(grower.search, grower.columns, node, cut, entries)
    missing_left = cut.name & MISSING_LEFT > 0
    n_left, lower, upper, top = _partition(
        room, node.rows, entries, cut.name & LAST_RANK, missing_rank if missing_left else -1
    )
    follow_split(grower.search, node, room.moves, n_left)
    values = scale.values[scale.value_start[feature] :]
    threshold = node.notes[THRESHOLD]
    if threshold == MIDPOINT:
        threshold = midpoint(values[lower], values[upper]) if upper < missing_rank else math.inf
    nodes.feature[at], nodes.threshold[at], nodes.tasks[at, N_LEFT] = feature, threshold, n_left
    nodes.missing[at] = not missing_left if top == missing_rank else 2 * n_left <= len(node.rows)
    if len(node.monotony.direction):
        nodes.bounds[at, 2] = node.notes[MIDDLE]


@helper
def _partition(room: Room, rows: Ints, entries: Longs, last: int, missing_rank: int) -> tuple[int, int, int, int]:
    """Put first the rows with a rank up to `last` or of `missing_rank`, keeping their order.

    Return their number, the ranks on either side of `last`, and the highest rank.
    """
    n_left = n_right = lower = top = 0
    upper = LAST_RANK
    for i in range(len(rows)):
        rank = entries[i] >> RANK_SHIFT
        lower, top = larger(lower, where(rank <= last, rank, 0)), larger(top, rank)
        upper = smaller(upper, where(rank <= last, LAST_RANK, rank))
    for i in range(len(rows)):
        rank, row = entries[i] >> RANK_SHIFT, rows[i]
        right = (rank > last) & (rank != missing_rank)
        rows[n_left] = room.spare_rows[n_right] = row
        room.moves[i] = where(right, 2 * n_right + 1, 2 * n_left)
        n_left, n_right = n_left + 1 - right, n_right + right
    for i in range(n_right):
        rows[n_left + i] = room.spare_rows[i]
    return n_left, lower, upper, top
