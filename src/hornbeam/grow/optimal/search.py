"""Branch and bound over the splits of a node. Each split's two children are searched in turn, one level down."""

from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Floats, Longs
from hornbeam.grow.optimal.batched_stumps import BatchedStumps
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
    SearchFrame,
    SolverWorkspace,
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
from hornbeam.grow.optimal.sequences import forget_orders
from hornbeam.grow.optimal.spans import (
    COLUMNS,
    CUT,
    IMPURITY,
    LEFT,
    RIGHT,
    Point,
    Span,
    max_loss_between,
    read_span,
    write_span,
)
from hornbeam.grow.optimal.stumps import best_cut, sum_leaf
from hornbeam.jit import helper, read_flag, short_loop_kernel


class Effort(NamedTuple):
    """How much a node of depth three or more tries: its most promising orderings, halved so many times."""

    orderings: int  # how many it tries
    halvings: int  # how often it divides each one's span of cuts


EXHAUSTIVE = Effort(2**31, 2**31)


class SearchTask(NamedTuple):
    depth: int  # of the tree to find; that depth's frame holds its rows
    roots: Longs  # the orderings that the root may cut
    effort: Effort


@short_loop_kernel
def search(problem: Problem, batch: BatchedStumps, work: SolverWorkspace, task: SearchTask) -> bool:
    """Look for a tree that is cheaper than the best of the task's frame. Return False if stopped."""
    depth, is_new = task.depth, True
    while True:
        frame = frame_at(work, depth)
        if is_new:
            forget_orders(work.sequences, work.cache)
            _open(problem, work, frame, depth, task.roots[: len(task.roots) * (depth == task.depth)], task.effort)
        if depth == 2:
            solve_depth_two(problem, batch, work, frame)
        if read_flag(work.stop):
            return False
        is_new = depth > 2 and _prepare_child(problem, work, frame, depth)
        if is_new:
            depth -= 1
        elif depth == task.depth:
            return True
        else:
            depth += 1
            forget_orders(work.sequences, work.cache)
            _take_child(problem, work, frame, depth)


@helper
def _open(
    problem: Problem, work: SolverWorkspace, frame: SearchFrame, depth: int, roots: Longs, effort: Effort
) -> None:
    """Offer a leaf, and stack a span for each ordering. Without a list of them, all are taken."""
    size, price = frame.counts[SIZE], problem.leaf_price
    node = sum_leaf(problem, any_order(frame), work.sums)
    frame.costs[FLOOR], frame.tree[0] = node.loss + price, NO_TREE
    frame.counts[SPANS] = frame.counts[STAGE] = 0
    if size >= problem.min_leaf and node.weight >= problem.min_weight:
        offer(problem, frame, node.loss + price, NO_SPLIT)
    if frame.costs[BEST] - problem.tolerance <= 2 * price:
        return
    # Below the top, cuts that leave too few rows still count towards the floor.
    margin = problem.min_leaf - 1 if len(roots) else 0
    low, high = Point(margin, price, price), Point(size - margin, price, price)
    count = len(roots) if len(roots) else work.n_orderings
    for i in range(count):
        ordering, row = roots[count - 1 - i] if len(roots) else count - 1 - i, frame.stack[i]
        hint, halvings = 0, EXHAUSTIVE.halvings
        if read_flag(work.stop):
            return
        if depth > 2:
            row[IMPURITY], hint = best_cut(problem, order_of(frame, ordering), node, work.sums, True)
            halvings = effort.halvings
        write_span(row, Span(ordering, low, high, halvings), hint)
    frame.counts[SPANS] = _keep_purest(frame.stack[:count], effort.orderings) if depth > 2 else count


@helper
def _keep_purest(stack: Floats, count: int) -> int:
    """Keep the `count` spans with the least impurity. The purest goes on top."""
    count = min(count, len(stack))
    for place in range(count - 1, -1, -1):
        purest = place
        for other in range(len(stack)):
            if (other < place or other >= count) and stack[other, IMPURITY] < stack[purest, IMPURITY]:
                purest = other
        for column in range(COLUMNS):
            stack[place, column], stack[purest, column] = stack[purest, column], stack[place, column]
    return count


@helper
def _side_at(frame: SearchFrame, trial: Floats) -> int:
    """Return the side that is searched at the frame's stage. The larger one, which bounds more, is first."""
    return int(2 * trial[CUT] < frame.counts[SIZE]) ^ int(frame.counts[STAGE])


@helper
def _prepare_child(problem: Problem, work: SolverWorkspace, frame: SearchFrame, depth: int) -> bool:
    """Fill the frame below with the next child to search. Return False if there is none."""
    trial = work.trials[depth]
    if frame.counts[STAGE] == 0:
        if not take_trials(problem, frame, work.trials[depth : depth + 1]):
            return False
        _start_trial(problem, frame, trial)
    cut, side = int(trial[CUT]), _side_at(frame, trial)
    mark_side(order_of(frame, read_span(trial).ordering), cut, side, work.marks)
    copy_marked(frame.orders, work.marks, work.orders[depth - 3])
    work.counts[depth - 1, SIZE] = frame.counts[SIZE] - cut if side else cut
    work.costs[depth - 1, BEST] = frame.costs[BEST] - trial[RIGHT - side] + frame.costs[SLACK]
    work.costs[depth - 1, KNOWN] = trial[LEFT + side]
    return True


@helper
def _start_trial(problem: Problem, frame: SearchFrame, trial: Floats) -> None:
    ordering, low, high, halvings = read_span(trial)
    order, cut = order_of(frame, ordering), int(trial[CUT])
    before = max_loss_between(order, problem.max_loss, low.cut, cut)
    after = max_loss_between(order, problem.max_loss, cut, high.cut)
    trial[LEFT], trial[RIGHT] = max(low.left, high.left - after), max(high.right, low.right - before)
    # Showing that this cut misses by a wide margin, rather than just that it misses, rules out its neighbours.
    has_neighbours = halvings > 0 and high.cut - low.cut > 2
    frame.costs[DRAFT], frame.costs[SLACK] = 0.0, min(max(before, after), frame.costs[BEST]) * has_neighbours


@helper
def _take_child(problem: Problem, work: SolverWorkspace, child: SearchFrame, depth: int) -> None:
    """Note a finished child in the frame at `depth`, and settle that frame's trial if it can be."""
    frame, trial, draft = frame_at(work, depth), work.trials[depth], work.drafts[depth]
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
    return_trials(problem, frame, work.trials[depth : depth + 1])
