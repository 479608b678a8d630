"""Turning columns into orderings, whose cuts are the splits that the search tries.

A number gives one ordering, or two if it has missing values: with those last, and first. A category gives
enough orderings of its levels for every split into two sets to be a cut of one. Missing counts as a level.
"""

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Array, Bools, Floats, Ints, Longs
from hornbeam.data.ranks import rank_table
from hornbeam.data.table import Table
from hornbeam.grow.optimal.orders import sort_rows
from hornbeam.grow.optimal.problem import Problem

ALL_SETS_UP_TO = 8  # levels, which take 35 orderings; each further level would double that
SINGLES_UP_TO = 32
_MOST_CLASSES = 8  # that order the levels of a larger category


class Fork(NamedTuple):
    """A split of a given tree: its feature, the rows that reach it, and which of those go left."""

    feature: int
    rows: Longs
    goes_left: Bools


class Orderings(NamedTuple):
    """The column that each ordering comes from, and the orders of all rows."""

    feature: Longs
    orders: Ints


def find_orderings(table: Table, problem: Problem, forks: Sequence[Fork], n_jobs: int | None) -> Orderings:
    """Return orderings for all columns that vary. Each of `forks` is a cut of one of them."""
    ranked = rank_table(table, n_jobs)
    features, ranks = [], []
    n_values, highest = np.diff(ranked.value_start).tolist(), ranked.ranks.max(axis=1).tolist()
    for feature, column in enumerate(ranked.ranks):
        if highest[feature] == 0:
            continue
        if feature in table.schema.level_counts:
            own = [fork for fork in forks if fork.feature == feature]
            tables = np.unique(list(_level_ranks(column, highest[feature] + 1, problem, own)), axis=0)
            found = list(tables[:, column])
        elif highest[feature] == n_values[feature] > 1:
            found = [column, (column + 1) % (n_values[feature] + 1)]
        else:
            found = [column]
        ranks += found
        features += [feature] * len(found)
    if not ranks:
        features, ranks = [0], [ranked.ranks[0]]
    return Orderings(np.array(features), sort_rows(np.array(ranks, np.int32)))


def _level_ranks(levels: Ints, n_levels: int, problem: Problem, forks: list[Fork]) -> Iterator[Array]:
    """Yield tables with a rank for each level."""
    if n_levels <= ALL_SETS_UP_TO:
        yield from _covering_ranks(n_levels)
        return
    means = _level_means(problem, np.arange(len(levels)), levels, n_levels)
    for mean in means[1:] if len(means) == 2 else means:
        yield mean.argsort(kind="stable").argsort()
    for fork in forks:
        side = np.ones(n_levels)
        side[levels[fork.rows[fork.goes_left]]] = 0
        yield _refined(side, _level_means(problem, fork.rows, levels, n_levels))
    if n_levels <= SINGLES_UP_TO:
        for level in range(0, n_levels, 2):
            ranks = np.ones(n_levels, np.int64)
            ranks[[level, (level + 1) % n_levels]] = 0, 2
            yield ranks


def _level_means(problem: Problem, rows: Array, levels: Array, n_levels: int) -> Floats:
    """Return each level's mean target among `rows`, or its share of each of the heaviest classes."""
    slot, weight, own = problem.slot[rows], problem.weight[rows], levels[rows]
    heaviest = np.argsort(-np.bincount(slot, weight), kind="stable")[:_MOST_CLASSES]
    sums = [np.bincount(own, weight * problem.target[rows] * (slot == k), n_levels) for k in heaviest]
    weights = np.bincount(own, weight, n_levels)
    means: Floats = np.array(sums) / np.where(weights > 0, weights, 1)
    return means


def _refined(side: Array, means: Array) -> Array:
    """Rank levels by their side of a split, then by the class share or mean that rises most across it."""
    rise = means[:, side == 1].mean(axis=1) - means[:, side == 0].mean(axis=1)
    slot = np.abs(rise).argmax()
    return np.lexsort((means[slot] * np.sign(rise[slot]), side)).argsort()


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
