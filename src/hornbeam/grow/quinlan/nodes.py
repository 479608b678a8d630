"""A tree under construction, and sending rows through it.

Each node on the current path has a *span* of the arena: its rows, and the weight of each that gets there.
A split orders the span by branch, with the *lost* rows, which take every branch, last. A child's span is part of
its parent's, unless there are lost rows: then it is put together at the top of the arena when its turn comes.
Walks follow the links to parent and sibling, so they need no stack.

With many gaps, nearly every row would get to nearly every node. So where a node has lost many *slivers*, tiny
pieces of rows, each takes only one branch. That leaves a bounded number of pieces of each row.
"""

from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Floats, Ints, Longs
from hornbeam.grow.quinlan.cases import Cases
from hornbeam.jit import helper
from hornbeam.jit.chance import uniform
from hornbeam.jit.lanes import where
from hornbeam.model.lookup import place_of
from hornbeam.model.tree import EVERY_BRANCH, LEAF

DONE = -1  # as the next node of a walk
NODES, LEVELS = 0, 1  # positions in `QuinlanNodes.used`

SLIVER = 1 / 8  # a smaller part of its row is a sliver
MANY_SLIVERS = 128


class QuinlanNodes(NamedTuple):
    """As in `Tree`, but nodes that pruning has cut off stay in the arrays."""

    feature: Ints
    cut: Ints  # of a numeric test: the highest rank that takes branch 0
    list_start: Ints  # of a test on a category, in `level` and `branch`
    n_listed: Ints  # levels; zero for a numeric test
    missing: Ints
    child: Ints
    n_branches: Ints
    parent: Ints
    depth: Ints  # as grown
    weight: Floats
    errors: Floats  # the weight outside the heaviest class
    level: Ints  # all nodes' lists
    branch: Ints  # per item of `level`
    used: Longs  # how many nodes, and items of `level`, are in use


class Arena(NamedTuple):
    """The rows at the nodes on the current path."""

    row: Ints  # all spans' rows of the table
    weight: Floats  # the part of each that gets to the node
    spare_row: Ints  # a copy of the span being split
    spare_weight: Floats  # likewise
    taken: Ints  # the branch of each row of the span being split
    span: Longs  # (nodes, 5)
    share: Floats  # per node: its part of its parent's lost rows
    whole: Floats  # per row of the table: its weight at the root


# Of a span: its first row, its rows, its lost ones, where the arena is free, and where `split` puts its next row.
START, COUNT, LOST, TOP, _CURSOR = range(5)


class ClassTally(NamedTuple):
    """The weight of each class, zero between uses, and a list of the classes that have any."""

    weight: Floats  # per class
    present: Ints  # in order of first appearance


def new_nodes(capacity: int) -> QuinlanNodes:
    kinds = [np.float64 if name in ("weight", "errors") else np.int32 for name in QuinlanNodes._fields[:-1]]
    return QuinlanNodes._make([*(np.empty(capacity, kind) for kind in kinds), np.zeros(2, np.int64)])


def new_arena(weights: Floats, n_nodes: int, factor: int) -> Arena:
    """Return an arena for `factor` times the rows, in which the root holds those of positive weight."""
    rows = np.flatnonzero(weights)
    n = len(rows)
    row, weight, span = np.empty(factor * n, np.int32), np.empty(factor * n), np.empty((n_nodes, 5), np.int64)
    row[:n], weight[:n], span[0] = rows, weights[rows], (0, n, 0, n, 0)
    spare = np.empty(n, np.int32), np.empty(n), np.empty(n, np.int32)
    return Arena(row, weight, *spare, span, np.empty(n_nodes), np.array(weights, np.float64))


def new_tally(n_classes: int) -> ClassTally:
    return ClassTally(np.zeros(n_classes), np.empty(n_classes + 1, np.int32))


@helper
def rows_at(arena: Arena, node: int) -> tuple[Ints, Floats]:
    start, stop = arena.span[node, START], arena.span[node, START] + arena.span[node, COUNT]
    return arena.row[start:stop], arena.weight[start:stop]


@helper
def count_classes(tally: ClassTally, label: Ints, rows: Ints, weights: Floats) -> int:
    """Tally some rows, and return how many classes they hold."""
    n_present = 0
    for i in range(len(rows)):
        c = tally.present[n_present] = label[rows[i]]
        n_present += tally.weight[c] == 0
        tally.weight[c] += weights[i]
    return n_present


@helper
def close_tally(tally: ClassTally, n_present: int) -> tuple[float, float]:
    """Return the tally's total and the part of it outside the heaviest class, and clear it."""
    heaviest = errors = 0.0
    for k in range(n_present):
        weight = tally.weight[tally.present[k]]
        errors += min(heaviest, weight)
        heaviest = max(heaviest, weight)
        tally.weight[tally.present[k]] = 0.0
    return heaviest + errors, errors


@helper
def route(nodes: QuinlanNodes, cases: Cases, node: int, rows: Ints, taken: Ints) -> None:
    """Find the branch that each row takes at a node. It may be EVERY_BRANCH."""
    feature, missing = nodes.feature[node], nodes.missing[node]
    ranks, unknown = cases.ranks[feature], cases.n_ranks[feature]
    cut, start, n_listed = nodes.cut[node], nodes.list_start[node], nodes.n_listed[node]
    if n_listed == 0:
        for i in range(len(rows)):
            taken[i] = where(ranks[rows[i]] == unknown, missing, int(ranks[rows[i]] > cut))
        return
    for i in range(len(rows)):
        place = place_of(nodes.level, start, n_listed, ranks[rows[i]])
        taken[i] = where(nodes.level[place] == ranks[rows[i]], nodes.branch[place], missing)


@helper
def split(nodes: QuinlanNodes, cases: Cases, arena: Arena, node: int, on_top: bool) -> None:
    """Hand a node's rows to its children. With `on_top`, shares also count the weight that is already there."""
    rows, weights = rows_at(arena, node)
    first, n_branches, span, taken = nodes.child[node], nodes.n_branches[node], arena.span, arena.taken
    route(nodes, cases, node, rows, taken)
    for child in range(first, first + n_branches):
        span[child, COUNT], arena.share[child] = 0, nodes.weight[child] if on_top else 0.0
    lost = 0
    for i in range(len(rows)):
        arena.spare_row[i], arena.spare_weight[i] = rows[i], weights[i]
        if taken[i] == EVERY_BRANCH:
            lost += 1
        else:
            span[first + taken[i], COUNT] += 1
            arena.share[first + taken[i]] += weights[i]
    known = 0.0
    for child in range(first, first + n_branches):
        known += arena.share[child]
    for child in range(first, first + n_branches):
        arena.share[child] = arena.share[child] / known if known > 0 else 1 / n_branches
    if lost > MANY_SLIVERS:
        lost -= _place_slivers(nodes, arena, node)
    place = 0
    for child in range(first, first + n_branches):
        span[child, START], span[child, _CURSOR] = span[node, START] + place, place
        place += span[child, COUNT]
    span[node, LOST], span[node, _CURSOR] = lost, place
    for i in range(len(rows)):
        owner = where(taken[i] == EVERY_BRANCH, node, first + taken[i])
        place = span[owner, _CURSOR]
        rows[place], weights[place], span[owner, _CURSOR] = arena.spare_row[i], arena.spare_weight[i], place + 1


@helper
def _place_slivers(nodes: QuinlanNodes, arena: Arena, node: int) -> int:
    """If many slivers are lost, give each a branch, with the branches' shares as odds. Return how many got one.

    The draw is a hash of the row and the test's children, so growing and pruning send a sliver the same way.
    """
    rows, weights = rows_at(arena, node)
    first, count = nodes.child[node], 0
    for i in range(len(rows)):
        count += _is_lost_sliver(arena, rows, weights, i)
    if count <= MANY_SLIVERS:
        return 0
    for i in range(len(rows)):
        if _is_lost_sliver(arena, rows, weights, i):
            draw, child = uniform(first, rows[i]), first
            while child + 1 < first + nodes.n_branches[node] and draw >= arena.share[child]:
                draw, child = draw - arena.share[child], child + 1
            arena.taken[i] = child - first
            arena.span[child, COUNT] += 1
    return count


@helper
def _is_lost_sliver(arena: Arena, rows: Ints, weights: Floats, i: int) -> bool:
    return bool((arena.taken[i] == EVERY_BRANCH) & (weights[i] < SLIVER * arena.whole[rows[i]]))


@helper
def enter(arena: Arena, parent: int, node: int) -> bool:
    """Complete a child's span with its share of the lost rows. Return False if the arena is full."""
    span, share = arena.span, arena.share[node]
    top = span[node, TOP] = span[parent, TOP]
    if span[parent, LOST] == 0 or share == 0:
        return True
    if top + span[node, COUNT] + span[parent, LOST] > len(arena.row):
        return False
    for i in range(span[node, START], span[node, START] + span[node, COUNT]):
        arena.row[top], arena.weight[top] = arena.row[i], arena.weight[i]
        top += 1
    stop = span[parent, START] + span[parent, COUNT]
    for i in range(stop - span[parent, LOST], stop):
        arena.row[top], arena.weight[top] = arena.row[i], arena.weight[i] * share
        top += arena.weight[top] > 0
    span[node, START], span[node, COUNT], span[node, TOP] = span[parent, TOP], top - span[parent, TOP], top
    return True


@helper
def is_last_child(nodes: QuinlanNodes, node: int) -> bool:
    return bool(node + 1 == nodes.child[nodes.parent[node]] + nodes.n_branches[nodes.parent[node]])


@helper
def after(nodes: QuinlanNodes, node: int, root: int) -> int:
    """Return the node that follows a finished subtree in a walk from `root`, parents first; or DONE."""
    while node != root and is_last_child(nodes, node):
        node = nodes.parent[node]
    return DONE if node == root else node + 1


@helper
def is_leaf(nodes: QuinlanNodes, node: int) -> bool:
    return bool(nodes.feature[node] == LEAF)
