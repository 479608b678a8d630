"""The training rows as ID3, C4.5 and C5.0 read them, and the settings that tell those methods apart."""

import math
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Bools, Floats, Ints, Longs
from hornbeam.data.ranks import rank_table
from hornbeam.data.table import Table
from hornbeam.jit import helper

# What a test on a category does with its levels.
EVERY_LEVEL, LEVELS_SEEN, GROUPS = 0, 1, 2

# A column with more levels than this gets branches only for the levels in the node, and one more for missing
# values and all other levels. Otherwise time and memory would grow with levels times nodes, or times rows.
MANY_LEVELS = 128

_TABULATED = 1 << 16


class Hurdles(NamedTuple):
    """What a test must clear. It needs the sum of two gains, after its own has paid for naming the threshold."""

    average: float  # this share of the tests' average gain
    column: float  # and this share of the bits that it takes to name one of the tests
    threshold: float  # the share of a threshold's bits that is charged
    fewer_cuts: bool  # whether a threshold is named among only those cuts that differ in earnest


C45_HURDLES = Hurdles(1.0, 0.0, 1.0, False)
C50_HURDLES = Hurdles(0.0, 0.9, 1.0, True)
BOOSTING_HURDLES = Hurdles(1.0, 0.5, 0.5, True)  # for all trees but the first


class Method(NamedTuple):
    """How to grow and prune."""

    by_ratio: bool  # False for ID3: plain gain, and no split is undone for failing to lower the errors
    min_cases: float  # the weight that two branches of a test must hold
    levels: int  # EVERY_LEVEL, LEVELS_SEEN or GROUPS
    prune: bool
    raising: bool  # whether pruning may put a node's heaviest child in its place
    confidence: float  # of the pessimistic error estimates; lower prunes more
    global_pruning: bool = False  # whether cost-complexity pruning follows, as in C5.0
    hurdles: Hurdles = C45_HURDLES


class Cases(NamedTuple):
    """Rows in ranks. A category's rank is its level's position, and a missing value's is `n_ranks`."""

    ranks: Ints  # (features, rows)
    n_ranks: Longs  # per feature
    is_category: Bools  # per feature
    is_boolean: Bools  # scored as a category of two levels, and split like a number
    label: Ints  # per row, its class
    x_log_x: Floats  # for whole numbers
    values: Floats  # rank r of numeric column f stands for ``values[value_start[f] + r]``
    value_start: Longs


def encode(table: Table, labels: Ints, level_counts: dict[int, int]) -> Cases:
    """Rank a dense table. `level_counts` names the columns that split by levels."""
    ranks, values, start = rank_table(table)
    n_ranks, is_category = np.diff(start), np.zeros(len(ranks), np.bool_)
    for feature, count in level_counts.items():
        ranks[feature] = np.append(values[start[feature] : start[feature + 1]], count)[ranks[feature]]
        n_ranks[feature], is_category[feature] = count, True
    whole = np.arange(min(table.n_rows + 1, _TABULATED), dtype=np.float64)
    is_boolean = np.array([column.kind == "boolean" for column in table.schema.all_types])
    terms = whole * np.log2(whole.clip(1))
    return Cases(ranks, n_ranks, is_category, is_boolean, np.array(labels, np.int32), terms, values, start)


@helper
def x_log_x(table: Floats, x: float) -> float:
    """Return x log2 x. A set's weight times its entropy is this of its weight, less this of each class's."""
    if not x > 0:
        return 0.0
    if x < len(table) and int(x) == x:
        return float(table[int(x)])
    return x * math.log2(x)


@helper
def reaches(weight: float, least: float) -> bool:
    """Return whether a weight is positive and at least `least`, allowing for rounding in sums of fractions."""
    return (weight > 0) & (weight >= least * (1 - 1e-9))
