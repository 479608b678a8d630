"""Counting the rows at each node, and error-based pruning with subtree raising on the way back up."""

from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Bools, Bytes, Floats, Ints, Longs
from hornbeam.grow.quinlan.cases import Cases, x_log_x
from hornbeam.grow.quinlan.nodes import (
    COUNT,
    DONE,
    NODES,
    START,
    TOP,
    Arena,
    ClassTally,
    QuinlanNodes,
    after,
    close_tally,
    count_classes,
    enter,
    is_last_child,
    is_leaf,
    new_tally,
    route,
    rows_at,
    split,
)
from hornbeam.grow.quinlan.pessimism import Pessimism, expected_errors
from hornbeam.jit import helper, kernel, read_flag, short_loop_kernel
from hornbeam.model.tree import EVERY_BRANCH, LEAF

_MARGIN = 0.1  # the simpler tree wins unless it expects this many more errors
_NO_ROOM = -1.0
_KEPT, _RAISED, _FAILED = range(3)


class Pruner(NamedTuple):
    prune: bool  # else rows are only counted
    raising: bool  # see `Method`
    is_complete: bool  # no value is missing
    pessimism: Pessimism


class NodeStats(NamedTuple):
    """Per node: its rows, entropy, expected errors, and a segment of `label` and `weight` with its classes.

    A node without rows has its parent's classes.
    """

    n_rows: Ints
    entropy: Floats
    expected: Floats
    start: Longs  # of its segment
    n_classes: Ints  # the segment's length
    label: Ints
    weight: Floats
    used: Longs  # one item: how much of `label` is in use
    tally: ClassTally


def new_node_stats(n_nodes: int, capacity: int, n_classes: int) -> NodeStats:
    return NodeStats(
        np.empty(n_nodes, np.int32),
        np.empty(n_nodes),
        np.empty(n_nodes),
        np.empty(n_nodes, np.int64),
        np.empty(n_nodes, np.int32),
        np.empty(capacity, np.int32),
        np.empty(capacity),
        np.zeros(1, np.int64),
        new_tally(n_classes),
    )


@short_loop_kernel
def count_and_prune(
    cases: Cases, pruner: Pruner, nodes: QuinlanNodes, arena: Arena, stats: NodeStats, stop: Bytes
) -> bool:
    """Send the rows through the tree, and prune it if asked. Return False for want of room, or on `stop`."""
    node, going_down, has_rows = 0, True, True
    while not read_flag(stop):
        if going_down:
            if not (has_rows or enter(arena, nodes.parent[node], node)):
                return False
            rows, weights = rows_at(arena, node)
            if not _count(nodes, stats, cases, node, rows, weights):
                return False
            stats.expected[node] = expected_errors(pruner.pessimism, nodes.weight[node], nodes.errors[node])
            if not is_leaf(nodes, node):
                split(nodes, cases, arena, node, False)
                node, has_rows = nodes.child[node], False
                continue
        elif pruner.prune:
            verdict = _judge(nodes, arena, stats, cases, pruner, node)
            if verdict == _FAILED:
                return False
            if verdict == _RAISED:
                going_down = has_rows = True
                continue
        if node == 0:
            return True
        going_down, has_rows = not is_last_child(nodes, node), False
        node = node + 1 if going_down else nodes.parent[node]
    return False


@helper
def _count(nodes: QuinlanNodes, stats: NodeStats, cases: Cases, node: int, rows: Ints, weights: Floats) -> bool:
    tally, start = stats.tally, stats.used[0]
    n_present, terms = count_classes(tally, cases.label, rows, weights), 0.0
    if start + n_present > len(stats.label):
        return False
    for k in range(n_present):
        stats.label[start + k], stats.weight[start + k] = tally.present[k], tally.weight[tally.present[k]]
        terms += x_log_x(cases.x_log_x, tally.weight[tally.present[k]])
    weight, nodes.errors[node] = close_tally(tally, n_present)
    nodes.weight[node], stats.n_rows[node], stats.used[0] = weight, len(rows), start + n_present
    stats.entropy[node] = max(0.0, x_log_x(cases.x_log_x, weight) - terms) / weight if n_present > 1 else 0.0
    if n_present == 0:
        nodes.feature[node] = LEAF
        start, n_present = stats.start[nodes.parent[node]], stats.n_classes[nodes.parent[node]]
    stats.start[node], stats.n_classes[node] = start, n_present
    return True


@helper
def _judge(nodes: QuinlanNodes, arena: Arena, stats: NodeStats, cases: Cases, pruner: Pruner, node: int) -> int:
    """Keep a node whose subtrees are pruned, make it a leaf, or put its heaviest child in its place."""
    as_leaf, as_tree, heavy = stats.expected[node], 0.0, nodes.child[node]
    for child in range(nodes.child[node], nodes.child[node] + nodes.n_branches[node]):
        as_tree += stats.expected[child]
        if nodes.weight[child] >= nodes.weight[heavy] * (1 - 1e-9):
            heavy = child
    as_branch = np.inf
    if pruner.raising and not is_leaf(nodes, heavy):
        as_branch = _expected_if_raised(nodes, arena, stats, cases, pruner, heavy)
    if as_branch == _NO_ROOM:
        return _FAILED
    if as_leaf <= min(as_tree, as_branch) + _MARGIN:
        nodes.feature[node] = LEAF
    elif as_branch <= as_tree + _MARGIN:
        nodes.feature[node], nodes.cut[node] = nodes.feature[heavy], nodes.cut[heavy]
        nodes.list_start[node] = nodes.list_start[heavy]
        nodes.n_listed[node], nodes.missing[node] = nodes.n_listed[heavy], nodes.missing[heavy]
        nodes.child[node], nodes.n_branches[node] = nodes.child[heavy], nodes.n_branches[heavy]
        for child in range(nodes.child[node], nodes.child[node] + nodes.n_branches[node]):
            nodes.parent[child] = node
        return _RAISED
    else:
        stats.expected[node] = as_tree
    return _KEPT


@helper
def _expected_if_raised(
    nodes: QuinlanNodes, arena: Arena, stats: NodeStats, cases: Cases, pruner: Pruner, heavy: int
) -> float:
    """Return the errors that a subtree would expect with all of its parent's rows.

    With no value missing, its own rows stay where they are. Then only the others are sent, on top of them, which
    saves a factor of the tree's depth.
    """
    on_top = pruner.is_complete
    if not _copy_parent_rows(nodes, cases, arena, heavy, on_top):
        return _NO_ROOM
    node, expected = heavy, stats.expected[heavy] if on_top else 0.0
    while node != DONE:
        if node != heavy and not enter(arena, nodes.parent[node], node):
            return _NO_ROOM
        rows, weights = rows_at(arena, node)
        if len(rows) and not is_leaf(nodes, node):
            split(nodes, cases, arena, node, on_top)
            node = nodes.child[node]
            continue
        if len(rows):
            n_present = count_classes(stats.tally, cases.label, rows, weights)
            if on_top and stats.n_rows[node]:
                n_present = _add_own_classes(stats, node, n_present)
                expected -= stats.expected[node]
            weight, errors = close_tally(stats.tally, n_present)
            expected += expected_errors(pruner.pessimism, weight, errors)
        node = after(nodes, node, heavy)
    return max(expected, 0.0)


@helper
def _copy_parent_rows(nodes: QuinlanNodes, cases: Cases, arena: Arena, heavy: int, only_others: bool) -> bool:
    """Give a child a copy of its parent's rows, or of the part of them that it does not hold."""
    parent, top = nodes.parent[heavy], arena.span[nodes.parent[heavy], TOP]
    rows, weights = rows_at(arena, parent)
    if top + len(rows) > len(arena.row):
        return False
    route(nodes, cases, parent, rows, arena.taken)
    arena.span[heavy, START], own = top, heavy - nodes.child[parent]
    for i in range(len(rows)):
        held = arena.share[heavy] if arena.taken[i] == EVERY_BRANCH else 1.0 * (arena.taken[i] == own)
        arena.row[top], arena.weight[top] = rows[i], weights[i] * (1 - held * only_others)
        top += arena.weight[top] > 0
    arena.span[heavy, COUNT], arena.span[heavy, TOP] = top - arena.span[heavy, START], top
    return True


@helper
def _add_own_classes(stats: NodeStats, node: int, n_present: int) -> int:
    tally = stats.tally
    for k in range(stats.start[node], stats.start[node] + stats.n_classes[node]):
        c = tally.present[n_present] = stats.label[k]
        n_present += tally.weight[c] == 0
        tally.weight[c] += stats.weight[k]
    return n_present


@kernel
def mark_reachable(nodes: QuinlanNodes, reachable: Bools) -> None:
    """Mark the nodes that pruning has left. `reachable` starts with only the root's set."""
    for node in range(nodes.used[NODES]):
        if reachable[node] and not is_leaf(nodes, node):
            for child in range(nodes.child[node], nodes.child[node] + nodes.n_branches[node]):
                reachable[child] = True
