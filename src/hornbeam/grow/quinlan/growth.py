"""Growing a tree from the root down, by gain or gain ratio."""

import math
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Bools, Bytes, Floats, Ints, Longs
from hornbeam.grow.quinlan.cases import EVERY_LEVEL, GROUPS, MANY_LEVELS, Cases, Method, reaches
from hornbeam.grow.quinlan.grouping import MergeWorkspace, first_groups, new_merge_workspace, score_groups
from hornbeam.grow.quinlan.nodes import (
    DONE,
    LEVELS,
    NODES,
    Arena,
    ClassTally,
    QuinlanNodes,
    after,
    close_tally,
    count_classes,
    enter,
    is_leaf,
    new_tally,
    route,
    rows_at,
    split,
)
from hornbeam.grow.quinlan.scoring import (
    NO_SCORE,
    NO_TEST,
    TIE,
    NodeRows,
    Score,
    ScoreWorkspace,
    known_bins,
    new_score_workspace,
    score_cuts,
    score_levels,
)
from hornbeam.jit import helper, read_flag, short_loop_kernel
from hornbeam.model.tree import EVERY_BRANCH, LEAF

_NEAR_AVERAGE = 1e-3  # a test's gain may be this far below the average
_NO_BETTER = 1e-3  # a subtree must save this many training errors
_SIDE_SHARE, _AMPLE_SIDE = 0.1, 25.0  # a cut leaves this share of the rows per class on each side, or so many
_MOST_GRAINS = 8  # in a row
_NEVER = 1 << 62
_LEVELS_PER_ROW = 0.3  # a column with more stays out of the average gain


class SplitWorkspace(NamedTuple):
    """The workspace for choosing a node's test."""

    features: Longs  # the columns that may be tested
    averaged: Bools  # per column: whether its gain counts towards the average
    n_classes: int  # that have any weight at the root
    constant_from: Longs  # per feature: the depth from which it is constant on the current path
    scores: Floats  # (features, 2): gain and split information
    labels: Ints  # of the node's rows, numbered afresh
    number: Ints  # each class's number in the node
    totals: Floats  # each class's weight in the node, by that number
    tally: ClassTally
    scoring: ScoreWorkspace
    groups: MergeWorkspace
    grain: Floats  # per row, from `grains`; empty where `min_cases` is enough to ask for a grain
    held: Floats  # per branch: how many grains


def grains(weights: Floats, min_cases: float) -> Floats:
    """Return, for each row, the weight of it that can justify a branch. Two branches must hold a grain each.

    Otherwise ever smaller pieces of rows with missing values are split without end. A whole row always holds a
    grain, and never more than a few, which bounds the number of splits whatever the scale of the weights.
    """
    grain: Floats = np.clip(min_cases or weights[weights > 0].min(), weights / _MOST_GRAINS, weights)
    return grain


def new_split_workspace(
    cases: Cases, weights: Floats, grain: Floats, features: Longs, n_classes: int
) -> SplitWorkspace:
    n_rows = len(weights)
    averaged = ~cases.is_category | (cases.n_ranks < _LEVELS_PER_ROW * weights.sum())
    return SplitWorkspace(
        features,
        averaged | ~averaged[features].any(),
        int(np.count_nonzero(np.bincount(cases.label, weights))),
        np.zeros(len(features), np.int64),
        np.empty((len(features), 2)),
        np.empty(n_rows, np.int32),
        np.empty(n_classes, np.int32),
        np.empty(n_classes),
        new_tally(n_classes),
        new_score_workspace(n_rows, n_classes),
        new_merge_workspace(n_rows + 1, n_classes),
        grain,
        np.empty(max(MANY_LEVELS, int(cases.n_ranks[cases.is_category].max(initial=0)) + 1)),
    )


@short_loop_kernel
def grow(
    cases: Cases, method: Method, nodes: QuinlanNodes, arena: Arena, work: SplitWorkspace, stop: Bytes
) -> bool:
    """Grow a tree in `nodes`. Return False if they or the arena are too small, or `stop` is set."""
    node, nodes.used[NODES], nodes.used[LEVELS], nodes.parent[0], nodes.depth[0] = 0, 1, 0, 0, 0
    while node != DONE:
        if read_flag(stop) or (node > 0 and not enter(arena, nodes.parent[node], node)):
            return False
        sample, errors = _sample(work, cases, arena, node, nodes.depth[node])
        nodes.feature[node], nodes.weight[node], nodes.errors[node] = LEAF, sample.weight, errors
        may_split = errors > 0 and reaches(sample.weight, 2 * method.min_cases)
        if may_split and not _set_test(nodes, arena, work, cases, method, sample):
            return False
        if is_leaf(nodes, node):
            node = after(nodes, node, 0)
            continue
        nodes.child[node] = nodes.used[NODES]
        nodes.used[NODES] += nodes.n_branches[node]
        for child in range(nodes.child[node], nodes.used[NODES]):
            nodes.parent[child], nodes.depth[child] = node, nodes.depth[node] + 1
        split(nodes, cases, arena, node, False)
        node = nodes.child[node]
    if method.by_ratio:
        _collapse(nodes, arena.share)
    return True


@helper
def _set_test(
    nodes: QuinlanNodes, arena: Arena, work: SplitWorkspace, cases: Cases, method: Method, sample: NodeRows
) -> bool:
    """Give a leaf the best test with a grain in two branches, if any. Return False for want of room."""
    node, is_scored = sample.node, False
    while True:
        k, score, levels = _best_test(work, cases, method, sample, is_scored)
        if k < 0:
            return True
        if max(nodes.used[NODES], nodes.used[LEVELS]) + MANY_LEVELS + len(levels) >= len(nodes.feature):
            return False
        feature = work.features[k]
        nodes.feature[node], nodes.missing[node] = feature, EVERY_BRANCH
        if cases.is_category[feature]:
            _list_levels(nodes, work.groups, node, levels, method.levels, cases.n_ranks[feature])
        else:
            nodes.cut[node] = _cut(cases.values[cases.value_start[feature] :], score.below, score.above)
            nodes.n_listed[node], nodes.n_branches[node] = 0, 2
        if len(work.grain) == 0:
            return True
        route(nodes, cases, node, sample.rows, arena.taken)
        if _count_full_branches(work, sample, arena.taken, nodes.n_branches[node]) >= 2:
            return True
        nodes.used[LEVELS] -= nodes.n_listed[node]
        nodes.feature[node], work.scores[k, 0], is_scored = LEAF, NO_TEST, True


@helper
def _count_full_branches(work: SplitWorkspace, sample: NodeRows, taken: Ints, n_branches: int) -> int:
    """Count the branches whose own rows add up to a grain."""
    for branch in range(n_branches):
        work.held[branch] = 0.0
    for i in range(len(sample.rows)):
        if taken[i] != EVERY_BRANCH:
            work.held[taken[i]] += sample.weights[i] / work.grain[sample.rows[i]]
    count = 0
    for branch in range(n_branches):
        count += reaches(work.held[branch], 1.0)
    return count


@helper
def _sample(work: SplitWorkspace, cases: Cases, arena: Arena, node: int, depth: int) -> tuple[NodeRows, float]:
    """Return a node's rows, and the weight of those outside its heaviest class."""
    rows, weights = rows_at(arena, node)
    tally, n_present = work.tally, count_classes(work.tally, cases.label, rows, weights)
    for k in range(n_present):
        work.number[tally.present[k]], work.totals[k] = k, tally.weight[tally.present[k]]
    for i in range(len(rows)):
        work.labels[i] = work.number[cases.label[rows[i]]]
    weight, errors = close_tally(tally, n_present)
    return NodeRows(rows, weights, work.labels, work.totals[:n_present], weight, node, depth), errors


@helper
def _best_test(
    work: SplitWorkspace, cases: Cases, method: Method, sample: NodeRows, is_scored: bool
) -> tuple[int, Score, Ints]:
    """Return the position in `features` of the column to test or -1, its score, and its bins' ranks.

    The winner is scored once more, in the same loop, so that its groups are the ones left in `work`.
    """
    table, sides, least, n = cases.x_log_x, work.scoring.sides, method.min_cases, len(work.features)
    place, score, ranks = -1, NO_SCORE, work.labels[:0]
    for k in range(n * is_scored, n + 1):
        place = k if k < n else _choose(work, method, sample.weight)
        if place < 0:
            break
        feature = work.features[place]
        if k < n and work.constant_from[k] < sample.depth:
            work.scores[k, 0] = NO_TEST
            continue
        known = known_bins(work.scoring, cases, sample, feature)
        ranks = known.bins.rank
        if len(ranks) == 0:
            score = NO_SCORE
        elif not (cases.is_category[feature] or cases.is_boolean[feature]):
            side = max(least, min(_AMPLE_SIDE, _SIDE_SHARE * known.weight / work.n_classes))
            score = score_cuts(table, sides, known, sample.weight, side, method.hurdles)
        elif method.levels == GROUPS and cases.is_category[feature]:
            n_levels, n_groups = first_groups(work.groups, work.scoring.sorter, known, len(sample.totals))
            score = score_groups(table, work.groups, known, n_levels, n_groups, sample, least)
        else:
            score = score_levels(table, sides, known, sample.weight, least)
        if k < n:
            work.scores[k, 0], work.scores[k, 1] = score.gain, score.information
            work.constant_from[k] = _NEVER if len(ranks) else sample.depth
    return place, score, ranks


@helper
def _choose(work: SplitWorkspace, method: Method, weight: float) -> int:
    """Return the position of the best gain ratio among the gains that clear the hurdles, or of the best gain."""
    total, count, by_ratio = 0.0, 0, method.by_ratio
    for k in range(len(work.features)):
        if work.scores[k, 0] > NO_TEST and work.averaged[work.features[k]]:
            total, count = total + work.scores[k, 0], count + 1
    if by_ratio and count == 0:
        return -1
    least, best, winner = 0.0, 0.0, -1
    if by_ratio:
        hurdles = method.hurdles
        least = hurdles.average * (total / count - _NEAR_AVERAGE) + hurdles.column * math.log2(count) / weight
    for k in range(len(work.features)):
        gain, information = work.scores[k, 0], work.scores[k, 1]
        merit = gain / information if by_ratio else gain
        if gain >= least and information > 0 and merit > best + TIE:
            best, winner = merit, k
    return winner


@helper
def _cut(values: Floats, below: int, above: int) -> int:
    """Return the rank of the largest training value that is not above the middle between two ranks' values."""
    low, high = values[below], values[above]
    middle = low / 2 + high / 2 + 2.0**-52 * max(abs(low), abs(high))  # in decimals, 0.3 is midway to 0.6 too
    while above - below > 1:
        rank = (below + above) >> 1
        below, above = (rank, above) if values[rank] <= middle else (below, rank)
    return below


@helper
def _list_levels(
    nodes: QuinlanNodes, groups: MergeWorkspace, node: int, ranks: Ints, treatment: int, n_levels: int
) -> None:
    """Give a node its levels and their branches. `treatment` is `Method.levels`, and `n_levels` the column's."""
    start, count = nodes.used[LEVELS], 0
    has_rest = n_levels > MANY_LEVELS and treatment != GROUPS
    if treatment == EVERY_LEVEL and not has_rest:
        count = n_levels
        for level in range(n_levels):
            nodes.level[start + level] = level
    else:
        for j in range(len(ranks)):
            nodes.level[start + count] = ranks[j]
            count += j + 1 == len(ranks) or ranks[j] < ranks[j + 1]
    nodes.list_start[node], nodes.n_listed[node], nodes.n_branches[node] = start, count, 0
    nodes.used[LEVELS] += count
    for i in range(count):
        branch = nodes.branch[start + i] = groups.best[groups.start[i]] if treatment == GROUPS else i + has_rest
        nodes.n_branches[node] = max(nodes.n_branches[node], branch + 1)
    if has_rest:
        nodes.missing[node] = 0


@helper
def _collapse(nodes: QuinlanNodes, errors_below: Floats) -> None:
    """Make a leaf of each subtree that gets no more training rows right than a leaf would."""
    for node in range(nodes.used[NODES] - 1, -1, -1):
        errors_below[node] = nodes.errors[node]
        if not is_leaf(nodes, node):
            errors_below[node] = 0.0
            for child in range(nodes.child[node], nodes.child[node] + nodes.n_branches[node]):
                errors_below[node] += errors_below[child]
            if errors_below[node] >= nodes.errors[node] - _NO_BETTER:
                nodes.feature[node] = LEAF
