"""Giving each category one order for a whole tree, after which it splits like a number.

Ordering the levels afresh in every node lets a column with many levels fit noise, which averaging over trees does
not undo. So the trees of an ensemble order them once, at the root. Only the tree's own rows count, or its
out-of-bag rows would leak into it. Even that order is mostly noise where levels are rare and differ little; such a
column keeps the order of its levels' names, which no row's target has touched.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Floats, Ints, Longs
from hornbeam.grow.entries import POSITION, Sorter
from hornbeam.grow.greedy.columns.bit_ranks import STORED
from hornbeam.grow.greedy.columns.dense import EXACT, Codes, DenseColumns
from hornbeam.grow.greedy.criteria.interface import Criterion, Totals, add_row, excess, new_side, summarise
from hornbeam.grow.greedy.encoding import EncodedTable, choose_codes
from hornbeam.grow.greedy.objectives import Objective
from hornbeam.grow.greedy.sample import Sample, rows_in
from hornbeam.grow.greedy.search.groups import (
    PRIOR_ROWS,
    Grouping,
    Groups,
    group_rows,
    in_order,
    members,
    new_grouping,
    rank_of,
    score_groups,
)
from hornbeam.jit import helper, short_loop_kernel
from hornbeam.jit.chance import scramble

_ROWS_PER_LEVEL = 200  # with this many, an order by response has too little noise to need testing
_RELIABLE = 0.45
_ROUNDS = 1  # few, so that the trees look at many classes from different directions


class Reordering(NamedTuple):
    """One thread's means of rewriting the categories of its own copy of the columns."""

    original: DenseColumns  # shared by all threads
    copy: DenseColumns
    features: Longs  # the categories
    start: Longs  # of each feature's table in `places`
    places: Ints  # per level; -1 if the tree has no row of it
    grouping: Grouping
    ranks: Ints  # by position
    code_of: Ints  # per rank
    values: Floats  # per output; receives the root's prediction, which is not used

    def tables(self, used: Ints) -> dict[int, Ints]:
        """Return the orders of the features that a tree uses."""
        is_used = np.bincount(used + 1, minlength=len(self.original.table.rank_row) + 1)[self.features + 1]
        spans = zip(self.features.tolist(), pairwise(self.start.tolist()), is_used.tolist(), strict=True)
        return {feature: self.places[start:stop].copy() for feature, (start, stop), is_kept in spans if is_kept}


def new_reordering(encoded: EncodedTable, objective: Objective) -> Reordering:
    original, level_counts = encoded.columns, encoded.level_counts
    table, most = original.table, max(level_counts.values())
    own = table._replace(codes=table.codes.copy(), by_column=table.by_column.copy())
    if table.rank_row[list(level_counts)].any():
        own = own._replace(ranks=np.empty_like(table.ranks), first_rank=table.first_rank.copy())
        is_stored = (table.rank_row != EXACT) & (table.bit_ranks.floor == STORED)
        for rank_row in table.rank_row[is_stored]:  # the other rows take no memory until they are written
            own.ranks[rank_row] = table.ranks[rank_row]
    start = np.cumsum([0, *level_counts.values()])
    return Reordering(
        original,
        original._replace(lookup=encoded.reordered_lookup, table=own).for_thread(),
        np.array(list(level_counts), np.int64),
        start,
        np.empty(start[-1], np.int32),
        new_grouping(most, objective.n_slots),
        np.empty(table.ranks.shape[1], np.int32),
        np.empty(most + 1, np.int32),
        np.empty(objective.n_outputs),
    )


@short_loop_kernel
def reorder(reordering: Reordering, criterion: Criterion, sample: Sample, sorter: Sorter, seed: int) -> None:
    """Order the levels by a tree's rows, and write each row's place into the copy."""
    for level in range(len(reordering.places)):
        reordering.places[level] = -1
    lookup, grouping, rows = reordering.original.lookup, reordering.grouping, rows_in(sample)
    totals = summarise(criterion, sample, reordering.values)
    for k in range(len(reordering.features)):
        feature, places = reordering.features[k], reordering.places[reordering.start[k] :]
        levels = lookup.values[lookup.value_start[feature] : lookup.value_start[feature + 1]]
        groups = group_rows(grouping, reordering.original.table, feature, rows, sorter)
        n_present = groups.size - (rank_of(groups, groups.size - 1) == lookup.missing_rank[feature])
        if (
            groups.size * _ROWS_PER_LEVEL <= len(rows)
            or _reliability(criterion, totals, grouping, groups) > _RELIABLE
        ):
            prior = PRIOR_ROWS * totals.weight / len(rows)
            score_groups(criterion, totals, grouping, groups, prior, _ROUNDS, scramble(seed, -4 - feature))
            order = in_order(grouping, n_present)
            for place in range(n_present):
                places[int(levels[rank_of(groups, order[place])])] = place
        else:
            for group in range(n_present):
                places[int(levels[rank_of(groups, group)])] = rank_of(groups, group)
        for group in range(groups.size):
            entries, rank = members(groups, group), rank_of(groups, group)
            place = places[int(levels[rank])] if group < n_present else rank
            for i in range(len(entries)):
                reordering.ranks[entries[i] & POSITION] = place
        _write_ranks(
            reordering.copy.table,
            feature,
            rows,
            reordering.ranks[: len(rows)],
            reordering.code_of[: len(levels) + 1],
        )


@helper
def _reliability(criterion: Criterion, totals: Totals, grouping: Grouping, groups: Groups) -> float:
    """Return the share of the spread between the groups' responses that other rows would show too.

    The spread sums products over all pairs of a group's rows. Leaving out each row's product with itself removes
    the noise.
    """
    own, summed, side = grouping.vectors[0], grouping.vectors[1], new_side(criterion, totals, 0.0)
    n_slots, seen, repeatable = excess(criterion, totals, side, own), 0.0, 0.0
    for group in range(groups.size):
        entries, weight, weight_pairs, pairs = members(groups, group), 0.0, 0.0, 0.0
        for k in range(n_slots):
            summed[k] = 0.0
        for i in range(len(entries)):
            side = add_row(criterion, totals, side, entries[i] & POSITION, 1.0)
            excess(criterion, totals, side, own)
            weight_pairs, weight = weight_pairs + weight * side.weight, weight + side.weight
            for k in range(n_slots):
                pairs += own[k] * summed[k]
                summed[k] += own[k]
            side = add_row(criterion, totals, side, entries[i] & POSITION, -1.0)
        repeatable += weight * pairs / weight_pairs if len(entries) > 1 else 0.0
        for k in range(n_slots):
            seen += summed[k] * summed[k] / weight
    return repeatable / seen


@helper
def _write_ranks(table: Codes, feature: int, rows: Longs, ranks: Ints, code_of: Ints) -> None:
    rank_row = table.rank_row[feature]
    by_row, by_column = table.codes[feature:], table.by_column[feature * table.ranks.shape[1] :]
    if rank_row != EXACT:
        choose_codes(ranks, code_of, table.first_rank[rank_row])
    for i in range(len(rows)):
        if rank_row != EXACT:
            table.ranks[rank_row, rows[i]] = ranks[i]
        by_row[rows[i] * table.stride] = by_column[rows[i]] = ranks[i] if rank_row == EXACT else code_of[ranks[i]]
