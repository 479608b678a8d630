"""How much of a cut's gain on a category of many levels would hold on other rows.

The best set of 300 levels gains much even on noise, since each level takes the side that suits its own rows. So
each row is also left out in turn: it takes the side that the other rows of its level would choose, and is
predicted by that side's mean. The drop in squared error that remains beyond luck, over the drop on the rows
themselves, is the share that holds.

A row's *response* is its amount less its share of the node's, along the direction that `score_groups` found.
"""

from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Floats, Ints
from hornbeam.grow.entries import POSITION
from hornbeam.grow.greedy.criteria.interface import Criterion, Totals, add_row, excess, new_side
from hornbeam.grow.greedy.search.groups import PRIOR_ROWS, Grouping, Groups, in_order, members
from hornbeam.jit import helper

_LUCK = 8.0  # times the variance: about what the luckiest of many cuts keeps on noise


class LeftOut(NamedTuple):
    """The workspace for one feature. Step s is the cut with the first s groups of the order on its left."""

    takes_signs: bool  # under absolute error, only the sign of a residual counts
    row_weight: Floats  # by position
    row_response: Floats  # likewise
    weight: Floats  # by group
    response: Floats  # likewise
    joining_weight: Floats  # by step: of the left-out rows that are left of it, and of no earlier one
    joining_response: Floats  # likewise
    held: Floats  # by step: the share of the gain that holds, at most one


def new_left_out(n_rows: int, n_levels: int, takes_signs: bool) -> LeftOut:
    return LeftOut(takes_signs, *np.empty((2, n_rows)), *np.empty((5, n_levels + 2)))


@helper
def judge_cuts(work: LeftOut, criterion: Criterion, totals: Totals, grouping: Grouping, groups: Groups) -> Ints:
    """Return the groups in order of their shrunken mean response, and write what holds of each cut in it."""
    variance = _list_responses(work, criterion, totals, grouping, len(groups.entries))
    score, prior = grouping.queue.priority, PRIOR_ROWS * totals.weight / len(groups.entries)
    for group in range(groups.size):
        entries, weight, response = members(groups, group), 0.0, 0.0
        for i in range(len(entries)):
            weight += work.row_weight[entries[i] & POSITION]
            response += work.row_response[entries[i] & POSITION]
        work.weight[group], work.response[group], score[group] = weight, response, response / (weight + prior)
        work.joining_weight[group + 1] = work.joining_response[group + 1] = 0.0
    order = in_order(grouping, groups.size)
    for group in range(groups.size):
        entries = members(groups, group)
        for i in range(len(entries)):
            weight, response = work.row_weight[entries[i] & POSITION], work.row_response[entries[i] & POSITION]
            others = (work.response[group] - response) / (work.weight[group] - weight + prior)
            step = _first_step_above(score, order, others)
            work.joining_weight[step] += weight
            work.joining_response[step] += response
    _write_shares(work, score, order, totals.weight, _LUCK * variance)
    return order


@helper
def _list_responses(work: LeftOut, criterion: Criterion, totals: Totals, grouping: Grouping, n_rows: int) -> float:
    """Write the rows' weights and responses. Return the variance, which is what a blind cut gains."""
    own, direction, side, total = grouping.vectors[0], grouping.vectors[1], new_side(criterion, totals, 0.0), 0.0
    for position in range(n_rows):
        side, response = add_row(criterion, totals, side, position, 1.0), 0.0
        for k in range(excess(criterion, totals, side, own)):
            response += direction[k] * (side.weight * np.sign(own[k]) if work.takes_signs else own[k])
        work.row_weight[position], work.row_response[position] = side.weight, response
        side, total = add_row(criterion, totals, side, position, -1.0), total + response
    squares = 0.0
    for position in range(n_rows):
        work.row_response[position] -= work.row_weight[position] * total / totals.weight
        squares += work.row_response[position] ** 2
    return squares / totals.weight


@helper
def _first_step_above(score: Floats, order: Ints, value: float) -> int:
    """Return the first step whose cut, midway between two scores, is above a value, or the number of groups."""
    low, high = 1, len(order)
    while low < high:
        step = (low + high) >> 1
        if score[order[step - 1]] + score[order[step]] > 2 * value:
            high = step
        else:
            low = step + 1
    return low


@helper
def _write_shares(work: LeftOut, score: Floats, order: Ints, total_weight: float, luck: float) -> None:
    weight = response = out_weight = out_response = 0.0  # on the left: of the groups, and of the rows left out
    for step in range(1, len(order)):
        weight, response = weight + work.weight[order[step - 1]], response + work.response[order[step - 1]]
        out_weight += work.joining_weight[step]
        out_response += work.joining_response[step]
        is_cut = score[order[step - 1]] < score[order[step]]  # left-out rows would not follow a cut among equals
        left, right = response / weight, -response / (total_weight - weight)
        seen = response * (left - right)
        kept = 2 * out_response * (left - right) - left**2 * out_weight - right**2 * (total_weight - out_weight)
        work.held[step] = min((kept - luck) / seen, 1.0) if seen > 0 and is_cut else 0.0
