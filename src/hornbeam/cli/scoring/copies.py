"""Telling copies of a row, which must not be scored by a model that saw the original, from rows alike by chance.

In a table of a few columns with a few values each, new rows repeat old ones too, and a score should count that.
"""

import numpy as np
import pandas as pd

from hornbeam.arrays import Array, Bools, Floats, Longs

FEW_COPIES = 0.01  # up to this share of the rows, they hardly move an out-of-bag score
_BEYOND_CHANCE = 3
_MOST_EXPECTED = 0.03  # rows like it: columns are seldom independent, so only a far rarer row is surely a copy
_FEW_KINDS = 4  # times the rows that a kind has on average
_MOST_CODES = 32  # more distinct numbers than this are measurements, which a model interpolates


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
