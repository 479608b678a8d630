"""Letting levels share a branch.

Each level starts as a group. The two groups whose union loses least gain are merged, again and again, and the
partition with the best gain ratio on the way wins. Its gain is first reduced by half the bits that it takes to
name one partition among all with as many groups. Without that, many rare levels would always seem to
predict the class.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Floats, Ints
from hornbeam.grow.entries import POSITION, RANK_SHIFT, Sorter, sort_entries
from hornbeam.grow.quinlan.cases import reaches, x_log_x
from hornbeam.grow.quinlan.scoring import NO_SCORE, TIE, Known, NodeRows, Score, split_information
from hornbeam.jit import helper

MAX_GROUPS = 64  # more levels than this start in clusters of similar ones, since merging takes cubic time
_PURITIES = 256
_RARE = 1.5  # rows to a level


class MergeWorkspace(NamedTuple):
    """The workspace for merging. Afterwards the node's i-th level takes the branch ``best[start[i]]``."""

    start: Ints  # each level's first group
    level_weight: Floats  # per level in the node
    owner: Ints  # the group that each first group is now part of
    best: Ints  # each first group's branch in the best partition so far
    counts: Floats  # (groups, classes)
    size: Floats  # zero once merged into another
    cost: Floats  # size times entropy
    loss: Floats  # (groups, groups), below the diagonal: the gain that merging two loses
    naming: Floats  # log2 of the number of partitions of so many levels into so many groups


def new_merge_workspace(n_levels: int, n_classes: int) -> MergeWorkspace:
    n = MAX_GROUPS
    start, owner, best = (np.empty(size, np.int32) for size in (n_levels, n, n))
    sums = np.empty((n, n_classes)), np.empty(n), np.empty(n), np.empty((n, n))
    return MergeWorkspace(start, np.empty(n_levels), owner, best, *sums, _log_stirling_numbers())


@functools.cache
def _log_stirling_numbers() -> Floats:
    logs = np.full((MAX_GROUPS + 1, MAX_GROUPS + 1), -np.inf)
    logs[0, 0] = 0
    for n in range(MAX_GROUPS):
        logs[n + 1, 1:] = np.logaddexp2(logs[n, 1:] + np.log2(np.arange(1, MAX_GROUPS + 1)), logs[n, :-1])
    return logs


@helper
def first_groups(groups: MergeWorkspace, sorter: Sorter, known: Known, n_classes: int) -> tuple[int, int]:
    """Put the levels in their first groups, and return how many there are of each."""
    rank, label, weight = known.bins
    n_levels = 0
    for j in range(len(rank)):
        groups.start[n_levels] = n_levels
        n_levels += j + 1 == len(rank) or rank[j] < rank[j + 1]
    n_groups = n_levels if n_levels <= MAX_GROUPS else _cluster_levels(groups, sorter, known, n_classes)
    for group in range(n_groups):
        groups.owner[group], groups.size[group] = group, 0.0
        for c in range(n_classes):
            groups.counts[group, c] = 0.0
    level = 0
    for j in range(len(rank)):
        level += j > 0 and rank[j - 1] < rank[j]
        groups.counts[groups.start[level], label[j]] += weight[j]
        groups.size[groups.start[level]] += weight[j]
    return n_levels, n_groups


@helper
def _cluster_levels(groups: MergeWorkspace, sorter: Sorter, known: Known, n_classes: int) -> int:
    """Order the levels by their heaviest class and its share, and cut that order into clusters."""
    rank, label, weight = known.bins
    counts, n_levels, first, size = groups.counts[0], 0, 0, 0.0
    for c in range(n_classes):
        counts[c] = 0.0
    for j in range(len(rank)):
        counts[label[j]] += weight[j]
        size += weight[j]
        if j + 1 == len(rank) or rank[j] < rank[j + 1]:
            top, most = 0, 0.0
            for i in range(first, j + 1):
                if counts[label[i]] > most:
                    top, most = label[i], counts[label[i]]
                counts[label[i]] = 0.0
            order = top * _PURITIES + min(int(most / size * _PURITIES), _PURITIES - 1)
            sorter.entries[n_levels], groups.level_weight[n_levels] = order << RANK_SHIFT | n_levels, size
            n_levels, first, size = n_levels + 1, j + 1, 0.0
    entries, half = sort_entries(sorter, n_levels), MAX_GROUPS // 2
    n_groups, last, passed = 0, -1, 0.0
    for i in range(n_levels):
        level, top = entries[i] & POSITION, (entries[i] >> RANK_SHIFT) // _PURITIES
        cluster = top * min(half, n_classes) // n_classes + int(min(passed / max(known.weight, size), 1.0) * half)
        n_groups += cluster > last
        groups.start[level], last = n_groups - 1, max(cluster, last)
        passed += groups.level_weight[level]
    return n_groups


@helper
def score_groups(
    table: Floats, groups: MergeWorkspace, known: Known, n_levels: int, n: int, sample: NodeRows, least: float
) -> Score:
    """Score the best partition of `n` first groups. Two branches must hold a weight of `least`."""
    n_classes, whole = len(sample.totals), sample.weight
    best, best_ratio = NO_SCORE, 0.0
    changed = -1  # all
    for n_left in range(n, 1, -1):
        _update_losses(table, groups, n, n_classes, changed)
        saved, branches, n_large = x_log_x(table, known.weight) - known.terms, 0.0, 0
        for group in range(n):
            if groups.size[group] > 0:
                saved -= groups.cost[group]
                branches += x_log_x(table, groups.size[group])
                n_large += reaches(groups.size[group], least)
        gain = (saved - _naming_cost(groups, n_levels, n_left, known.weight)) / whole
        information = split_information(table, whole, known.weight, branches)
        if n_large >= 2 and gain > TIE and gain / information > best_ratio - TIE:
            best, best_ratio = Score(gain, information, 0, 0), gain / information
            _number_branches(groups, n)
        changed = _merge_closest(groups, n, n_classes)
    return best


@helper
def _naming_cost(groups: MergeWorkspace, n_levels: int, n_groups: int, weight: float) -> float:
    """Very many or very rare levels pay for each one's group in full: all that an identifier can gain."""
    if n_levels > MAX_GROUPS or weight < _RARE * n_levels:
        return n_levels * math.log2(n_groups)
    return float(groups.naming[n_levels, n_groups]) / 2


@helper
def _update_losses(table: Floats, groups: MergeWorkspace, n: int, n_classes: int, changed: int) -> None:
    """Work out the cost of the changed group, and what merging it with each other one would lose."""
    for one in range(n) if changed < 0 else range(changed, changed + 1):
        groups.cost[one] = x_log_x(table, groups.size[one])
        for c in range(n_classes):
            groups.cost[one] -= x_log_x(table, groups.counts[one, c])
        for other in range(one if changed < 0 else n):
            if other != one and groups.size[other] > 0:
                cost = x_log_x(table, groups.size[one] + groups.size[other])
                for c in range(n_classes):
                    cost -= x_log_x(table, groups.counts[one, c] + groups.counts[other, c])
                groups.loss[max(one, other), min(one, other)] = cost - groups.cost[one] - groups.cost[other]


@helper
def _merge_closest(groups: MergeWorkspace, n: int, n_classes: int) -> int:
    least, kept, gone = math.inf, 0, 1
    for one in range(n):
        for other in range(one if groups.size[one] > 0 else 0):
            if groups.size[other] > 0 and groups.loss[one, other] < least - TIE * groups.size[one]:
                least, kept, gone = groups.loss[one, other], other, one
    for c in range(n_classes):
        groups.counts[kept, c] += groups.counts[gone, c]
    groups.size[kept], groups.size[gone] = groups.size[kept] + groups.size[gone], 0.0
    for group in range(n):
        if groups.owner[group] == gone:
            groups.owner[group] = kept
    return kept


@helper
def _number_branches(groups: MergeWorkspace, n: int) -> None:
    n_branches = 0
    for group in range(n):
        owner = groups.owner[group]  # never after `group`
        groups.best[group] = n_branches if owner == group else groups.best[owner]
        n_branches += owner == group
