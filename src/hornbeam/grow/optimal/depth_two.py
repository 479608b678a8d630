"""The best tree of depth two. It never divides the rows: the screens try a batch of root splits at once."""

import numpy as np

from hornbeam.arrays import Array, Floats
from hornbeam.grow.optimal.frames import (
    BEST,
    SCREENED,
    SIZE,
    Frame,
    Workspace,
    offer,
    order_of,
    return_trials,
    take_trials,
)
from hornbeam.grow.optimal.orders import copy_marked, mark_side
from hornbeam.grow.optimal.problem import Problem
from hornbeam.grow.optimal.screens import Screen, screen_leaves, screen_stumps
from hornbeam.grow.optimal.spans import CUT, LEFT, RIGHT, read_span, share_span
from hornbeam.grow.optimal.stumps import best_cut, tally
from hornbeam.jit import helper, read_flag
from hornbeam.jit.lanes import load, smaller, store


@helper
def solve_depth_two(problem: Problem, screen: Screen, space: Workspace, frame: Frame) -> None:
    """Work through an opened frame's spans."""
    lanes = space.trials[len(space.costs) :]
    while True:
        trials = lanes[: take_trials(problem, frame, lanes)]
        if len(trials) == 0:
            return
        _mark_rows(frame, trials, space.marks)
        if not _screen_orderings(screen, space, frame):
            return
        for lane in range(len(trials)):
            for side in range(2):
                column = side * len(lanes) + lane
                stump, leaf = space.losses[space.n_orderings, column], space.losses[space.n_orderings + 1, column]
                trials[lane, LEFT + side] = min(stump + problem.leaf_price, leaf + 0.0) + problem.leaf_price
        _offer_trials(problem, space, frame, trials)
        return_trials(problem, frame, trials)


@helper
def _mark_rows(frame: Frame, trials: Floats, marks: Array) -> None:
    """Set bit i of each row's mark if trial i sends it left. Only the smaller side of a cut is visited."""
    size, everyone = frame.counts[SIZE], 0
    for lane in range(len(trials)):
        everyone |= (2 * trials[lane, CUT] > size) << lane
    for i in range(size):
        marks[frame.orders[i] >> 1] = everyone
    flips = 0
    for lane in range(len(trials)):
        if everyone >> lane & 1:
            flips |= 1 << lane
            goes_on = lane + 1 < len(trials) and share_span(trials[lane], trials[lane + 1])
            _flip(frame, trials[lane], int(trials[lane + 1, CUT]) if goes_on else size, flips, marks)
            flips *= goes_on
    for lane in range(len(trials) - 1, -1, -1):
        if not everyone >> lane & 1:
            flips |= 1 << lane
            goes_on = lane > 0 and share_span(trials[lane], trials[lane - 1])
            _flip(frame, trials[lane], int(trials[lane - 1, CUT]) if goes_on else 0, flips, marks)
            flips *= goes_on


@helper
def _flip(frame: Frame, trial: Floats, end: int, flips: int, marks: Array) -> None:
    order, cut = order_of(frame, read_span(trial).ordering), int(trial[CUT])
    for i in range(min(cut, end), max(cut, end)):
        marks[order[i] >> 1] ^= flips


@helper
def _screen_orderings(screen: Screen, space: Workspace, frame: Frame) -> bool:
    """Fill the workspace's losses. Return False if stopped."""
    least, leaves = space.losses[space.n_orderings], space.losses[space.n_orderings + 1]
    screen_leaves(screen, order_of(frame, 0), space.marks, leaves)
    lanes = len(least) >> 1
    left, right = load(leaves, 0), load(leaves, lanes)
    for ordering in range(space.n_orderings):
        if read_flag(space.stop):
            return False
        stumps = space.losses[ordering]
        screen_stumps(screen, order_of(frame, ordering), space.marks, stumps)
        left, right = smaller(load(stumps, 0), left), smaller(load(stumps, lanes), right)
    store(least, 0, left)
    store(least, lanes, right)
    frame.counts[SCREENED] += len(frame.orders)
    return True


@helper
def _offer_trials(problem: Problem, space: Workspace, frame: Frame, trials: Floats) -> None:
    """Offer the trials, the lowest floor first. Their floors are their costs unless leaves have a least size."""
    tried = 0
    while not read_flag(space.stop):
        lane, cost = -1, frame.costs[BEST] - problem.tolerance
        for other in range(len(trials)):
            if trials[other, LEFT] + trials[other, RIGHT] < cost and not tried >> other & 1:
                lane, cost = other, trials[other, LEFT] + trials[other, RIGHT]
        if lane < 0:
            return
        tried |= 1 << lane
        for side in range(2 * (problem.min_leaf > 1 or problem.min_weight > 0)):
            cost -= trials[lane, LEFT + side]
            cost += _side_cost(problem, space, frame, (trials[lane], lane, side), frame.costs[BEST] - cost)
        offer(problem, frame, cost, read_span(trials[lane]).ordering << 32 | int(trials[lane, CUT]))


@helper
def _side_cost(
    problem: Problem, space: Workspace, frame: Frame, which: tuple[Floats, int, int], limit: float
) -> float:
    """Return the cost of one side of a trial with large enough leaves, if that is below `limit`."""
    trial, lane, side = which
    cut, column = int(trial[CUT]), side * (space.losses.shape[1] >> 1) + lane
    order = space.scratch[: frame.counts[SIZE] - cut if side else cut]
    if len(order) < problem.min_leaf or trial[LEFT + side] >= limit:
        return np.inf
    mark_side(order_of(frame, read_span(trial).ordering), cut, side, space.marks)
    copy_marked(order_of(frame, 0), space.marks, space.scratch)
    node = tally(problem, order, space.sums)
    if node.weight < problem.min_weight:
        return np.inf
    cost = node.loss + problem.leaf_price
    for ordering in range(space.n_orderings):
        if space.losses[ordering, column] + 2 * problem.leaf_price < min(cost, limit):
            copy_marked(order_of(frame, ordering), space.marks, space.scratch)
            loss, _ = best_cut(problem, order, node, space.sums, False)
            cost = min(cost, loss + 2 * problem.leaf_price)
    return float(cost)
