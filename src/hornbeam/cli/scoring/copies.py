"""Telling copies of a row, which must not be scored by a model that saw the original, from rows alike by chance.

In a table of a few columns with a few values each, new rows repeat old ones too, and a score should count that.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from hornbeam.arrays import Array, Bools, Floats, Longs
from hornbeam.cli.output.console import counted
from hornbeam.cli.reading.training import TrainingFile
from hornbeam.data.table import Table

_BEYOND_CHANCE = 3
_MOST_EXPECTED = 0.03  # rows like it: columns are seldom independent, so only a far rarer row is surely a copy
_FEW_KINDS = 4  # times the rows that a kind has on average
_MOST_CODES = 32  # more distinct numbers than this are measurements, which a model interpolates


class Grouping(NamedTuple):
    """Which rows are drawn and held out together."""

    groups: Array | None = None
    remark: str = ""  # how the line above a score ends


def grouping_of(table: Table, training: TrainingFile) -> Grouping:
    """Return the groups that a column gives, or else those of each row and its copies, if it has any."""
    if training.groups is not None:
        return Grouping(training.groups.numbers, remark_on_groups(training.groups.name))
    # A copy may have been given an identifier of its own, so those columns do not count.
    features = [f for f in range(table.schema.n_features) if f not in training.identifiers]
    found = np.arange(table.n_rows)
    rows = found.copy() if training.weights is None else np.flatnonzero(training.weights)
    is_whole = len(rows) == table.n_rows and not training.identifiers
    values = table.values if is_whole else table.values[np.ix_(rows, features)]
    categories = [k for k, feature in enumerate(features) if feature in table.schema.level_counts]
    found[rows] = rows[originals(values, categories)]
    n_copies = int(np.count_nonzero(found != np.arange(table.n_rows)))
    return Grouping(found, remark_on_copies(n_copies)) if n_copies else Grouping()


def remark_on_groups(column: str) -> str:
    return f", keeping the rows of each {column!r} together"


def remark_on_copies(n_copies: int, about: str = "") -> str:
    verb = "repeats" if n_copies == 1 else "repeat"
    return f", keeping {about}{counted(n_copies, 'row')} that {verb} another with the original"


def row_hashes(values: Array) -> Array:
    """Return a number for each row, which equal rows share."""
    hashes = np.zeros(len(values), np.uint64)
    for column in values.T:
        hashes = hashes * np.uint64(1_000_003) + pd.util.hash_array(np.add(column, 0.0, dtype=np.float64))
    return hashes


def originals(values: Array, categories: list[int]) -> Longs:
    """Return the first row that each row is a copy of, which for most is itself."""
    _, firsts, kinds, sizes = np.unique(row_hashes(values), True, True, True)
    rows = np.arange(len(values))
    if len(firsts) == len(values):
        return rows
    return np.where(are_copied(values[firsts], sizes, categories)[kinds], firsts[kinds], rows)


def are_copied(kinds: Array, sizes: Longs, categories: list[int], sampled: float = 1.0) -> Bools:
    """Mark the distinct rows that occur far more often than their values would meet by chance.

    `sizes` says how often each occurs. `sampled` is the share of the table's distinct rows that is given.
    """
    if len(kinds) / sampled <= _FEW_KINDS * sizes.mean():  # a short list of cases, such as products and prices
        return np.zeros(len(kinds), bool)
    expected = np.full(len(kinds), sizes.sum() / sampled)
    for feature, column in enumerate(kinds.T):
        expected *= _chance_of_a_match(column, feature in categories)
    is_copied = (sizes - 1) * _MOST_EXPECTED > expected
    by_chance = (sizes * expected)[_BEYOND_CHANCE * expected < 1].sum()  # of many rare rows, some will meet
    return is_copied & bool(sizes[is_copied].sum() > _BEYOND_CHANCE * by_chance)


def _chance_of_a_match(column: Array, is_category: bool) -> Floats:
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    is_measured = not is_category and len(distinct) > _MOST_CODES
    chances: Floats = (np.bincount(codes)[codes] - is_measured) / len(column)
    return chances
