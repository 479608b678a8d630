"""The best tree of depth two. It never divides the rows: batched stumps try many root splits at once."""

import numpy as np

from hornbeam.arrays import Array, Floats
from hornbeam.grow.optimal.batched_stumps import BatchedStumps, LaneSides, leaf_losses, stump_losses
from hornbeam.grow.optimal.frames import (
    BEST,
    SIZE,
    SearchFrame,
    SolverWorkspace,
    any_order,
    offer,
    order_of,
    return_trials,
    split_of,
    take_trials,
)
from hornbeam.grow.optimal.orders import copy_marked, mark_side
from hornbeam.grow.optimal.problem import Problem
from hornbeam.grow.optimal.spans import CUT, LEFT, RIGHT, read_span, share_span
from hornbeam.grow.optimal.stumps import best_cut, sum_leaf
from hornbeam.jit import helper, read_flag
from hornbeam.jit.lanes import load, smaller, store


@helper
def solve_depth_two(problem: Problem, batch: BatchedStumps, work: SolverWorkspace, frame: SearchFrame) -> None:
    """Work through an opened frame's spans."""
    lanes = work.trials[len(work.costs) :]
    while True:
        trials = lanes[: take_trials(problem, frame, lanes)]
        if len(trials) == 0:
            return
        _mark_rows(frame, trials, work.marks)
        leaf_losses(batch, any_order(frame), work.marks, work.losses[work.n_orderings + 1])
        if not _score_orderings(batch, work, frame, 1):
            return
        for lane in range(len(trials)):
            trials[lane, LEFT] = _batched_cost(problem, work, lane, 0)
            trials[lane, RIGHT] = _batched_cost(problem, work, lane, 1)
            work.sizes[lane] = trials[lane, CUT]
            work.sizes[len(lanes) + lane] = frame.counts[SIZE] - trials[lane, CUT]
        must_check_sizes = problem.min_leaf > 1 and _cheapest(problem, work, frame, len(trials), 0) >= 0
        if must_check_sizes and not _score_orderings(batch, work, frame, problem.min_leaf):
            return
        _offer_trials(problem, work, frame, trials)
        return_trials(problem, frame, trials)


@helper
def _mark_rows(frame: SearchFrame, trials: Floats, marks: Array) -> None:
    """Set bit i of each row's mark if trial i sends it left. Only the smaller side of a cut is visited."""
    size, everyone = frame.counts[SIZE], 0
    for lane in range(len(trials)):
        everyone |= (2 * trials[lane, CUT] > size) << lane  # set if most rows go left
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
def _flip(frame: SearchFrame, trial: Floats, end: int, flips: int, marks: Array) -> None:
    order, cut = order_of(frame, read_span(trial).ordering), int(trial[CUT])
    for i in range(min(cut, end), max(cut, end)):
        marks[order[i] >> 1] ^= flips


@helper
def _score_orderings(batch: BatchedStumps, work: SolverWorkspace, frame: SearchFrame, min_leaf: int) -> bool:
    """Fill the workspace's losses. Return False if stopped."""
    least, leaves = work.losses[work.n_orderings], work.losses[work.n_orderings + 1]
    lanes = len(least) >> 1
    left, right = load(leaves, 0), load(leaves, lanes)
    for ordering in range(work.n_orderings):
        if read_flag(work.stop):
            return False
        stumps = work.losses[ordering]
        stump_losses(batch, order_of(frame, ordering), LaneSides(work.marks, work.sizes, min_leaf), stumps)
        left, right = smaller(load(stumps, 0), left), smaller(load(stumps, lanes), right)
    store(least, 0, left)
    store(least, lanes, right)
    return True


@helper
def _batched_cost(problem: Problem, work: SolverWorkspace, lane: int, side: int) -> float:
    column = side * (len(work.sizes) >> 1) + lane
    stump, leaf = work.losses[work.n_orderings, column], work.losses[work.n_orderings + 1, column]
    return float(min(stump + 2 * problem.leaf_price, leaf + problem.leaf_price))


@helper
def _cheapest(problem: Problem, work: SolverWorkspace, frame: SearchFrame, count: int, skipped: int) -> int:
    """Return the lane that beats the frame's best by most, or -1. `skipped` has a bit for each to leave out."""
    cheapest, least = -1, frame.costs[BEST] - problem.tolerance
    for lane in range(count):
        cost = _batched_cost(problem, work, lane, 0) + _batched_cost(problem, work, lane, 1)
        if cost < least and not skipped >> lane & 1:
            cheapest, least = lane, cost
    return cheapest


@helper
def _offer_trials(problem: Problem, work: SolverWorkspace, frame: SearchFrame, trials: Floats) -> None:
    """Offer the trials, the cheapest first. The batch knows no least weight, so that is checked row by row."""
    tried = 0
    while not read_flag(work.stop):
        lane = _cheapest(problem, work, frame, len(trials), tried)
        if lane < 0:
            return
        tried |= 1 << lane
        cut = int(trials[lane, CUT])
        if min(cut, frame.counts[SIZE] - cut) < problem.min_leaf:
            continue
        cost = _batched_cost(problem, work, lane, 0) + _batched_cost(problem, work, lane, 1)
        if problem.min_weight > 0:
            for side in range(2):
                cost -= _batched_cost(problem, work, lane, side)
                cost += _side_cost(problem, work, frame, trials[lane], lane, side, frame.costs[BEST] - cost)
        offer(problem, frame, cost, split_of(trials[lane]))


@helper
def _side_cost(
    problem: Problem, work: SolverWorkspace, frame: SearchFrame, trial: Floats, lane: int, side: int, limit: float
) -> float:
    """Return the cost of one side of a trial with heavy enough leaves, if that is below `limit`."""
    cut, column = int(trial[CUT]), side * (work.losses.shape[1] >> 1) + lane
    order = work.scratch[: frame.counts[SIZE] - cut if side else cut]
    if trial[LEFT + side] >= limit:
        return np.inf
    mark_side(order_of(frame, read_span(trial).ordering), cut, side, work.marks)
    copy_marked(any_order(frame), work.marks, work.scratch)
    node = sum_leaf(problem, order, work.sums)
    if node.weight < problem.min_weight:
        return np.inf
    cost = node.loss + problem.leaf_price
    for ordering in range(work.n_orderings):
        if work.losses[ordering, column] + 2 * problem.leaf_price < min(cost, limit):
            copy_marked(order_of(frame, ordering), work.marks, work.scratch)
            loss, _ = best_cut(problem, order, node, work.sums, False)
            cost = min(cost, loss + 2 * problem.leaf_price)
    return float(cost)
