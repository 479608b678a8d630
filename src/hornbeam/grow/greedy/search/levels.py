"""Splits that send any set of a category's levels to one side.

With two classes or one mean to predict, the best set is a run of the levels in order of their mean response
(Fisher, 1958; Breiman and others, 1984). Otherwise every set of a few levels is tried, and many levels are put in
order along the first principal component of their responses. A tree that is sized by cross-validation counts only
the part of a gain on many levels that would hold on other rows.
"""

import math
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Bytes, Ints, Longs
from hornbeam.grow.entries import LAST_RANK, Sorter
from hornbeam.grow.greedy.columns.dense import DenseColumns
from hornbeam.grow.greedy.criteria.interface import Criterion, may_beat, new_side
from hornbeam.grow.greedy.criteria.median import Medians
from hornbeam.grow.greedy.criteria.scalar import Scalar
from hornbeam.grow.greedy.encoding import EncodedTable
from hornbeam.grow.greedy.search.cuts import (
    MISSING_LEFT,
    THRESHOLD,
    AppliedCut,
    Cut,
    Node,
    add_rows,
    consider,
    floor_for,
    is_perfect,
    key_of,
    nth_of,
)
from hornbeam.grow.greedy.search.groups import (
    Grouping,
    Groups,
    group_rows,
    in_order,
    members,
    new_grouping,
    rank_of,
    score_groups,
)
from hornbeam.grow.greedy.search.interface import SplitSearch, find_cut, follow_split, start_tree
from hornbeam.grow.greedy.search.left_out import LeftOut, judge_cuts, new_left_out
from hornbeam.jit import helper
from hornbeam.jit.lanes import lowest_bit

ROWS_PER_CALL = 1 << 20  # the grower hands over the log after visiting this many rows
_EVERY_SET_UP_TO = 10
_JUDGED_ABOVE = 10  # the best set of this many levels flatters its gain no more than the best threshold does
_ROUNDS = 6
_N_LINES, _N_CHOSEN = range(2)  # the items of `LevelLog.sizes`


class LevelLog(NamedTuple):
    """The levels that nodes list, in the order of growth. A node lists no more levels than it has rows."""

    lines: Ints  # (capacity, 3): node, level, branch
    sizes: Longs  # the lines written; and the groups of the best cut so far

    def drain(self) -> Ints:
        count, self.sizes[_N_LINES] = self.sizes[_N_LINES], 0
        return self.lines[:count].copy()


class LevelSearch(NamedTuple):
    """Searches the categories itself, and leaves the other features to `numbers`."""

    numbers: SplitSearch
    is_category: Bytes  # per feature
    every_set_up_to: int  # levels, beside missing values; zero where their order finds the best set
    grouping: Grouping
    chosen: Ints  # (2, levels): the rank and branch of each group of the best cut so far
    branch_of: Bytes  # per rank
    log: LevelLog  # the levels of the splits made so far
    left_out: LeftOut  # without room for rows if gains are taken as they are

    def start_tree(self) -> None:
        start_tree(self.numbers)

    def find_cut(self, criterion: Criterion, columns: DenseColumns, node: Node, sorter: Sorter) -> Cut:
        features, n_numbers = node.features, 0
        for nth in range(len(features)):
            if not self.is_category[features[nth]]:
                features[n_numbers], features[nth] = features[nth], features[n_numbers]
                n_numbers += 1
        numeric = Node(node.rows, node.totals, features[:n_numbers], *node[3:])
        best = find_cut(self.numbers, criterion, columns, numeric, sorter)
        for nth in range(n_numbers, len(features)):
            if not is_perfect(node, best):
                groups = group_rows(self.grouping, columns.table, features[nth], node.rows, sorter)
                best = _search_groups(self, criterion, node, groups, nth, best)
        return best

    def as_rank_cut(self, columns: DenseColumns, node: Node, cut: Cut, ranks: Longs) -> Cut:
        feature = node.features[nth_of(cut.key)]
        if not self.is_category[feature]:
            return cut
        lookup, log, chosen, branches = columns.lookup, self.log, self.chosen[0], self.chosen[1]
        n_levels = log.sizes[_N_CHOSEN] - (chosen[log.sizes[_N_CHOSEN] - 1] == lookup.missing_rank[feature])
        flip = 1 - branches[n_levels - 1]  # a node's branches are counted from the levels that it lists
        for group in range(n_levels):
            self.branch_of[chosen[group]] = branch = branches[group] ^ flip
            line = log.lines[log.sizes[_N_LINES]]
            level = lookup.values[lookup.value_start[feature] + chosen[group]]
            line[0], line[1], line[2] = node.number, level, branch
            log.sizes[_N_LINES] += 1
        for i in range(len(node.rows)):
            if ranks[i] != lookup.missing_rank[feature]:
                ranks[i] = self.branch_of[ranks[i]]
        node.notes[THRESHOLD] = math.nan
        missing_left = n_levels < log.sizes[_N_CHOSEN] and branches[n_levels] == flip
        return Cut(cut.gain, cut.key & ~LAST_RANK | missing_left * MISSING_LEFT)

    def follow_split(self, node: Node, sorter: Sorter, applied: AppliedCut) -> None:
        follow_split(self.numbers, node, sorter, applied)


def new_level_search(
    numbers: SplitSearch, encoded: EncodedTable, criterion: Criterion, n_slots: int, n_judged: int
) -> LevelSearch:
    """`n_judged` is the number of rows if gains on many levels are judged by leaving rows out, and else zero."""
    most, is_category = max(encoded.level_counts.values()), np.zeros(encoded.n_features, np.uint8)
    is_category[list(encoded.level_counts)] = 1
    return LevelSearch(
        numbers,
        is_category,
        0 if isinstance(criterion, Scalar) else _EVERY_SET_UP_TO,
        new_grouping(most, n_slots),
        np.empty((2, most + 1), np.int32),
        np.empty(most + 1, np.uint8),
        LevelLog(np.empty((ROWS_PER_CALL + most, 3), np.int32), np.zeros(2, np.int64)),
        new_left_out(n_judged, most, isinstance(criterion, Medians)),
    )


@helper
def _search_groups(
    search: LevelSearch, criterion: Criterion, node: Node, groups: Groups, nth: int, best: Cut
) -> Cut:
    """Try sets of groups. Step s moves the group at place s to the left, or follows a Gray code over all sets."""
    grouping, totals, key = search.grouping, node.totals, key_of(nth, 0)
    tries_every_set = groups.size <= search.every_set_up_to + 1
    is_judged = len(search.left_out.row_weight) > 0 and groups.size > _JUDGED_ABOVE + 1
    if tries_every_set:
        for group in range(groups.size):  # the smallest groups move most often
            grouping.queue.priority[group] = len(members(groups, group))
    else:
        score_groups(criterion, totals, grouping, groups, 0.0, _ROUNDS, node.seed)
    if is_judged:
        order = judge_cuts(search.left_out, criterion, totals, grouping, groups)
    else:
        order = in_order(grouping, groups.size)
    side, n_left = new_side(criterion, totals, 0.0), 0
    for step in range(1, 1 << (groups.size - 1) if tries_every_set else groups.size):
        place = lowest_bit(step) if tries_every_set else step - 1
        moved, sign = members(groups, order[place]), 1 if _is_left(tries_every_set, step, place) else -1
        side, n_left = add_rows(criterion, totals, side, moved, 1.0 * sign), n_left + sign * len(moved)
        floor, held = floor_for(node, best, key | step), search.left_out.held[step] if is_judged else 1.0
        if held > 0 and may_beat(criterion, totals, side, floor):
            cut = consider(criterion, node, side, n_left, key | step, best)
            if cut.key == key | step and held * cut.gain > floor:
                best = Cut(held * cut.gain, cut.key)
    if nth_of(best.key) == nth:
        search.log.sizes[_N_CHOSEN] = groups.size
        for place in range(groups.size):
            search.chosen[0, order[place]] = rank_of(groups, order[place])
            search.chosen[1, order[place]] = not _is_left(tries_every_set, best.key & LAST_RANK, place)
    return best


@helper
def _is_left(tries_every_set: bool, step: int, place: int) -> bool:
    """With every set tried, the left groups at a step are the bits of its Gray code, ``step ^ step >> 1``."""
    return ((step ^ (step >> 1)) >> place) & 1 > 0 if tries_every_set else place < step
