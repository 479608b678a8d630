"""Branch and bound over the splits of a node. Each split's two children are searched in turn, one level down."""

from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Floats, Longs
from hornbeam.grow.optimal.depth_two import solve_depth_two
from hornbeam.grow.optimal.frames import (
    BEST,
    DRAFT,
    FLOOR,
    KNOWN,
    NO_SPLIT,
    NO_TREE,
    SIZE,
    SLACK,
    SPANS,
    STAGE,
    Frame,
    Workspace,
    any_order,
    frame_at,
    offer,
    order_of,
    return_trials,
    split_of,
    take_trials,
    tree_size,
)
from hornbeam.grow.optimal.orders import copy_marked, mark_side
from hornbeam.grow.optimal.problem import Problem
from hornbeam.grow.optimal.screens import Screen
from hornbeam.grow.optimal.sequences import forget_orders
from hornbeam.grow.optimal.spans import (
    COLUMNS,
    CUT,
    LEFT,
    RIGHT,
    Point,
    Span,
    read_span,
    stakes_between,
    write_span,
)
from hornbeam.grow.optimal.stumps import best_cut, tally
from hornbeam.jit import borrow, helper, read_flag, short_loop_kernel


class Effort(NamedTuple):
    """How much a node of depth three or more tries: its most promising orderings, halved so many times."""

    orderings: int
    halvings: int


EXHAUSTIVE = Effort(2**31, 2**31)


@short_loop_kernel
def search(posed: Problem, lanes: Screen, memory: Workspace, task: tuple[int, Longs, Effort]) -> bool:
    """Look for a tree that is cheaper than the best of the frame at a depth. Return False if stopped.

    `task` is that depth, the orderings that the root may cut, and the effort. The frame holds its rows.
    """
    problem, screen, space, (top, roots, effort) = borrow((posed, lanes, memory, task))
    depth, is_new = top, True
    while True:
        frame = frame_at(space, depth)
        if is_new:
            forget_orders(space.sequences, space.cache)
            _open(problem, space, frame, (depth, roots[: len(roots) * (depth == top)], effort))
        if depth == 2:
            solve_depth_two(problem, screen, space, frame)
        if read_flag(space.stop):
            return False
        is_new = depth > 2 and _prepare_child(problem, space, frame, depth)
        if is_new:
            depth -= 1
        elif depth == top:
            return True
        else:
            depth += 1
            forget_orders(space.sequences, space.cache)
            _take_child(problem, space, frame, depth)


@helper
def _open(problem: Problem, space: Workspace, frame: Frame, task: tuple[int, Longs, Effort]) -> None:
    """Offer a leaf, and stack a span for each ordering. Without a list of them, all are taken."""
    depth, roots, effort = task
    size, price = frame.counts[SIZE], problem.leaf_price
    node = tally(problem, any_order(frame), space.sums)
    frame.costs[FLOOR], frame.tree[0] = node.loss + price, NO_TREE
    frame.counts[SPANS] = frame.counts[STAGE] = 0
    if size >= problem.min_leaf and node.weight >= problem.min_weight:
        offer(problem, frame, node.loss + price, NO_SPLIT)
    if frame.costs[BEST] - problem.tolerance <= 2 * price:
        return
    # Below the top, cuts that leave too few rows still count towards the floor.
    margin = problem.min_leaf - 1 if len(roots) else 0
    low, high = Point(margin, price, price), Point(size - margin, price, price)
    count = len(roots) if len(roots) else space.n_orderings
    for i in range(count):
        ordering, row = roots[count - 1 - i] if len(roots) else count - 1 - i, frame.stack[i]
        hint, halvings = 0, EXHAUSTIVE.halvings
        if read_flag(space.stop):
            return
        if depth > 2:
            row[LEFT], hint = best_cut(problem, order_of(frame, ordering), node, space.sums, True)
            halvings = effort.halvings
        write_span(row, Span(ordering, low, high, halvings), hint)
    frame.counts[SPANS] = _keep_purest(frame.stack[:count], effort.orderings) if depth > 2 else count


@helper
def _keep_purest(stack: Floats, count: int) -> int:
    """Keep the `count` spans with the least impurity, which column LEFT holds. The purest goes on top."""
    count = min(count, len(stack))
    for place in range(count - 1, -1, -1):
        purest = place
        for other in range(len(stack)):
            if (other < place or other >= count) and stack[other, LEFT] < stack[purest, LEFT]:
                purest = other
        for column in range(COLUMNS):
            stack[place, column], stack[purest, column] = stack[purest, column], stack[place, column]
    return count


@helper
def _side_at(frame: Frame, trial: Floats) -> int:
    """Return the side that is searched at the frame's stage. The larger one, which bounds more, is first."""
    return int(2 * trial[CUT] < frame.counts[SIZE]) ^ int(frame.counts[STAGE])


@helper
def _prepare_child(problem: Problem, space: Workspace, frame: Frame, depth: int) -> bool:
    """Fill the frame below with the next child to search. Return False if there is none."""
    trial = space.trials[depth]
    if frame.counts[STAGE] == 0:
        if not take_trials(problem, frame, space.trials[depth : depth + 1]):
            return False
        _start_trial(problem, frame, trial)
    cut, side = int(trial[CUT]), _side_at(frame, trial)
    mark_side(order_of(frame, read_span(trial).ordering), cut, side, space.marks)
    copy_marked(frame.orders, space.marks, space.orders[depth - 3])
    space.counts[depth - 1, SIZE] = frame.counts[SIZE] - cut if side else cut
    space.costs[depth - 1, BEST] = frame.costs[BEST] - trial[RIGHT - side] + frame.costs[SLACK]
    space.costs[depth - 1, KNOWN] = trial[LEFT + side]
    return True


@helper
def _start_trial(problem: Problem, frame: Frame, trial: Floats) -> None:
    (ordering, low, high, halvings), cut = read_span(trial), int(trial[CUT])
    order = order_of(frame, ordering)
    before = stakes_between(order, problem.stake, low.cut, cut)
    after = stakes_between(order, problem.stake, cut, high.cut)
    trial[LEFT], trial[RIGHT] = max(low.left, high.left - after), max(high.right, low.right - before)
    # Showing that this cut misses by a wide margin, rather than just that it misses, rules out its neighbours.
    has_neighbours = halvings > 0 and high.cut - low.cut > 2
    frame.costs[DRAFT], frame.costs[SLACK] = 0.0, min(max(before, after), frame.costs[BEST]) * has_neighbours


@helper
def _take_child(problem: Problem, space: Workspace, child: Frame, depth: int) -> None:
    """Note a finished child in the frame at `depth`, and settle that frame's trial if it can be."""
    frame, trial, draft = frame_at(space, depth), space.trials[depth], space.drafts[depth]
    side, size = _side_at(frame, trial), tree_size(depth - 1)
    trial[LEFT + side] = max(child.costs[KNOWN], min(child.costs[BEST], child.costs[FLOOR]))
    frame.costs[DRAFT] += np.inf if child.tree[0] == NO_TREE else child.costs[BEST]
    for i in range(size):
        draft[1 + side * size + i] = child.tree[i]
    is_hopeless = trial[LEFT] + trial[RIGHT] >= frame.costs[BEST] + frame.costs[SLACK] - problem.tolerance
    if frame.counts[STAGE] == 0 and not is_hopeless:
        frame.counts[STAGE] = 1
        return
    if frame.counts[STAGE] == 1 and offer(problem, frame, frame.costs[DRAFT], split_of(trial)):
        for i in range(1, tree_size(depth)):
            frame.tree[i] = draft[i]
    frame.counts[STAGE] = 0
    return_trials(problem, frame, space.trials[depth : depth + 1])
