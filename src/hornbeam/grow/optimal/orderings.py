"""Turning columns into orderings, whose cuts are the splits that the search tries.

A number gives one ordering, or two if it has missing values: with those last, and first. A category gives
enough orderings of its levels for every split into two sets to be a cut of one. Missing counts as a level.
"""

import functools
import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Array, Bools, Floats, Ints, Longs
from hornbeam.data.ranks import rank_table
from hornbeam.data.table import Table
from hornbeam.grow.optimal.orders import sort_rows
from hornbeam.grow.optimal.problem import Problem
from hornbeam.grow.optimal.sequences import Sequences, order_in, sequence_of

ALL_SETS_UP_TO = 8  # levels, which take 35 orderings; each further level would double that
SINGLES_UP_TO = 32
_ALL_STORED_UP_TO = 1 << 15  # entries; in a small table, making an order costs more than storing it
_MOST_CLASSES = 8  # that order the levels of a larger category


class GivenSplit(NamedTuple):
    """A split of a given tree: its feature, the rows that reach it, and which of those go left."""

    feature: int
    rows: Longs
    goes_left: Bools  # per item of `rows`


class Orderings(NamedTuple):
    """The column that each ordering comes from, the stored orders of all rows, and how to make the others."""

    feature: Longs
    orders: Ints
    sequences: Sequences


class _Ordering(NamedTuple):
    """One ordering's part of `Orderings`."""

    feature: int
    stored: int  # see `Sequences`
    category: int = -1
    entries: Ints = np.empty(0, np.int32)


def find_orderings(table: Table, problem: Problem, given: list[GivenSplit], n_jobs: int | None) -> Orderings:
    """Return orderings for all columns that vary. Each of `given` is a cut of one of them."""
    ranked = rank_table(table, n_jobs)
    found, ranks, levels = list[_Ordering](), list[Ints](), list[Ints]()
    n_values, highest = np.diff(ranked.value_start).tolist(), ranked.ranks.max(axis=1).tolist()
    for feature, column in enumerate(ranked.ranks):
        if highest[feature] == 0:
            continue
        if feature in table.schema.level_counts:
            own = [split for split in given if split.feature == feature]
            sequences = _distinct_sequences(_level_ranks(column, highest[feature] + 1, problem, own))
            found += [_Ordering(feature, len(ranks), len(levels), entries) for entries in sequences]
            levels.append(column)
        else:
            found.append(_Ordering(feature, len(ranks)))
            if highest[feature] == n_values[feature] > 1:
                ranks.append(column)
                column = (column + 1) % (n_values[feature] + 1)
                found.append(_Ordering(feature, len(ranks)))
        ranks.append(column)
    if not ranks:
        found, ranks = [_Ordering(0, 0)], [ranked.ranks[0]]
    features, orders = np.array([one.feature for one in found]), sort_rows(np.array(ranks, np.int32))
    made = _gathered(found, np.array(levels, np.int32).reshape(-1, table.n_rows))
    if levels and len(found) * table.n_rows <= _ALL_STORED_UP_TO:
        orders = np.array([order_in(made, orders, ordering) for ordering in range(len(found))])
        made = _gathered([_Ordering(one.feature, k) for k, one in enumerate(found)], made.level[:0])
    return Orderings(features, orders, made)


def _distinct_sequences(tables: Iterable[Array]) -> list[Ints]:
    """Return the tables as sequences, without repeats, in the order of their first ranks."""
    keys = {sequence_of(ranks).tobytes(): ranks[:SINGLES_UP_TO].tolist() for ranks in tables}
    return [np.frombuffer(entries, np.int32) for entries in sorted(keys, key=keys.__getitem__)]


def _gathered(found: list[_Ordering], levels: Ints) -> Sequences:
    _, stored, category, entries = zip(*found, strict=True)
    place, start = np.cumsum(np.array(category) >= 0) - 1, np.cumsum([0, *map(len, entries)])
    n_levels = int(levels.max(initial=0)) + 1
    return Sequences(np.array(stored), np.array(category), place, start, np.concatenate(entries), levels, n_levels)


def _level_ranks(levels: Ints, n_levels: int, problem: Problem, given: list[GivenSplit]) -> Iterator[Array]:
    """Yield tables with a rank for each level."""
    if n_levels <= ALL_SETS_UP_TO:
        yield from _covering_ranks(n_levels)
        return
    means = _level_means(problem, np.arange(len(levels)), levels, n_levels)
    # With two classes, the shares of one say all.
    for mean in itertools.islice(means, int(problem.label.max() == 1), None):
        yield mean.argsort(kind="stable").argsort()
    for split in given:
        side = np.ones(n_levels, np.bool_)
        side[levels[split.rows[split.goes_left]]] = False
        yield _refined(side, _level_means(problem, split.rows, levels, n_levels))
    if n_levels <= SINGLES_UP_TO:
        for level in range(0, n_levels, 2):
            ranks = np.ones(n_levels, np.int64)
            ranks[[level, (level + 1) % n_levels]] = 0, 2
            yield ranks


def _level_means(problem: Problem, rows: Array, levels: Array, n_levels: int) -> Iterator[Floats]:
    """Yield each level's mean target among `rows`, or its share of each of the heaviest classes."""
    label, weight, own = problem.label[rows], problem.weight[rows], levels[rows]
    amounts, weights = weight * problem.target[rows], np.bincount(own, weight, n_levels)
    weights[weights == 0] = 1
    for k in np.argsort(-np.bincount(label, weight), kind="stable")[:_MOST_CLASSES]:
        yield np.bincount(own, amounts * (label == k), n_levels) / weights


def _refined(side: Bools, means: Iterable[Floats]) -> Array:
    """Rank levels by their side of a split, then by the class share or mean that rises most across it."""
    rises = ((mean[side].mean() - mean[~side].mean(), mean) for mean in means)
    rise, mean = max(rises, key=lambda pair: abs(pair[0]))
    return np.lexsort((mean * np.sign(rise), side)).argsort()


@functools.cache
def _covering_ranks(n_levels: int) -> list[Array]:
    """Return the fewest tables whose cuts give each split of the levels once.

    The last level stays on the right. The sets of the others fall into symmetric chains, in which each set holds
    the one before it (de Bruijn, Tengbergen and Kruyswijk, 1951). Sets are bit masks.
    """
    chains = [[0]]
    for level in range(n_levels - 1):
        longer = [[*chain, chain[-1] | 1 << level] for chain in chains]
        chains = longer + [[part | 1 << level for part in chain[:-1]] for chain in chains if len(chain) > 1]
    return [(~np.array(chain)[:, None] >> np.arange(n_levels) & 1).sum(axis=0) for chain in chains]
