"""A node's rows grouped by the level of a category, and putting those groups in order."""

from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Floats, Ints, Longs
from hornbeam.grow.entries import RANK_SHIFT, Sorter, sort_entries
from hornbeam.grow.greedy.columns.dense import Codes, gather_dense
from hornbeam.grow.greedy.criteria.interface import Criterion, Totals, excess, new_side
from hornbeam.grow.greedy.frontier import Frontier, new_frontier, pop, push
from hornbeam.grow.greedy.search.cuts import add_rows
from hornbeam.jit import helper
from hornbeam.jit.chance import uniform

PRIOR_ROWS = 10.0  # average rows that are added to each level, where an order has to hold on other rows


class Grouping(NamedTuple):
    """The workspace for the groups of one feature."""

    start: Ints  # see `Groups`
    queue: Frontier  # a group's priority is its score; the stack receives the order
    vectors: Floats  # three rows with one item per slot


class Groups(NamedTuple):
    """Group g has the entries from ``start[g]`` to ``start[g + 1]``. Missing values are a last group."""

    entries: Longs
    start: Ints
    size: int  # the number of groups


def new_grouping(n_levels: int, n_slots: int) -> Grouping:
    return Grouping(np.empty(n_levels + 2, np.int32), new_frontier(n_levels + 1, True), np.empty((3, n_slots)))


@helper
def group_rows(grouping: Grouping, table: Codes, feature: int, rows: Longs, sorter: Sorter) -> Groups:
    gather_dense(table, feature, rows, sorter.entries)
    entries, size, previous = sort_entries(sorter, len(rows)), 0, -1
    for i in range(len(entries)):
        grouping.start[size] = i
        size += entries[i] >> RANK_SHIFT != previous
        previous = entries[i] >> RANK_SHIFT
    grouping.start[size] = len(entries)
    return Groups(entries, grouping.start, size)


@helper
def members(groups: Groups, group: int) -> Longs:
    return groups.entries[groups.start[group] : groups.start[group + 1]]


@helper
def rank_of(groups: Groups, group: int) -> int:
    return int(groups.entries[groups.start[group]] >> RANK_SHIFT)


@helper
def score_groups(
    criterion: Criterion, totals: Totals, grouping: Grouping, groups: Groups, prior: float, rounds: int, seed: int
) -> None:
    """Score each group by its mean response, or, where that is a vector, by one component of it.

    `prior` is the weight of average rows added to each group, which shrinks rare ones to the mean. In each of
    the `rounds` of power iteration, a random direction turns towards the first principal component.
    """
    own, direction, turned = grouping.vectors[0], grouping.vectors[1], grouping.vectors[2]
    side = new_side(criterion, totals, 0.0)
    n_slots = excess(criterion, totals, side, own)
    for k in range(n_slots):
        turned[k] = uniform(seed, k) - 0.5 if n_slots > 1 else 1.0
    for _ in range(1 + rounds if n_slots > 1 else 1):
        largest = 0.0
        for k in range(n_slots):
            largest = max(largest, abs(turned[k]))
        for k in range(n_slots):
            direction[k], turned[k] = turned[k] / largest if largest > 0 else 0.0, 0.0
        for group in range(groups.size):
            side = add_rows(criterion, totals, side, members(groups, group), 1.0)
            excess(criterion, totals, side, own)
            score = 0.0
            for k in range(n_slots):
                score += own[k] * direction[k]
            grouping.queue.priority[group] = score = score / (side.weight + prior)
            for k in range(n_slots):
                turned[k] += score * own[k]
            side = add_rows(criterion, totals, side, members(groups, group), -1.0)


@helper
def in_order(grouping: Grouping, size: int) -> Ints:
    """Return the first `size` groups by rising score."""
    queue = grouping.queue
    for group in range(size):
        push(queue, group, group)
    for remaining in range(size, 0, -1):
        queue.stack[remaining - 1] = pop(queue, remaining)
    return queue.stack[:size]
