"""The columns that a booster searches. A category of many levels becomes numbers that are learnt by level."""

from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Array, Floats, Longs
from hornbeam.grow.binned.table import MISSING_BIN, BinnedColumn, find_edges
from hornbeam.learn.boosting.holding_out import Division
from hornbeam.learn.draws import draw_seeds

_N_FOLDS = 5
_PRIOR_ROWS = 10.0
_MOST_CLASSES = 8  # the commonest, whose shares are worked out for each level


class Binning(NamedTuple):
    max_bins: int
    most_reordered: int  # the levels of a category that each tree orders for itself
    counts_levels: bool = False  # whether a category of more also gives the number of rows of each level


def columns_of(division: Division, edges: list[Floats], binning: Binning, seed: int) -> list[list[BinnedColumn]]:
    """Return each feature's columns, given the edges that it would have as a number."""
    table, columns = division.data.table, []
    for feature, own_seed in enumerate(draw_seeds(seed, len(edges))):
        if not (n_levels := table.schema.level_counts.get(feature)):
            columns.append([BinnedColumn(feature, edges[feature])])
            continue
        levels = np.nan_to_num(division.arranged(table.values[:, feature]), nan=n_levels).astype(np.intp)
        if n_levels <= binning.most_reordered:
            codes, bins = np.where(levels == n_levels, MISSING_BIN, levels), np.arange(n_levels, dtype=np.int32)
            columns.append(
                [BinnedColumn(feature, _between(n_levels), codes.astype(np.uint8), bins, is_reordered=True)]
            )
        else:
            statistics = _statistics(division, levels, n_levels, binning, own_seed)
            columns.append([_column(feature, *pair, binning.max_bins) for pair in statistics])
    return columns


def _statistics(
    division: Division, levels: Longs, n_levels: int, binning: Binning, seed: int
) -> list[tuple[Floats, Floats]]:
    """Return numbers for the rows and for the levels, with that of a missing value last.

    A training row's number comes from other folds' rows alone. With its own target in it, a rare level would give
    the target away, and the trees would learn a rule that no new row obeys.
    """
    n, weights, given = division.n_training, division.weights, division.data.groups
    weights = np.ones(n) if weights is None else weights[:n] / weights[:n].mean()
    groups = np.arange(n) if given is None else division.arranged(given)[:n].astype(np.int64)
    folds = np.random.default_rng(seed).permutation(groups.max() + 1)[groups] % _N_FOLDS
    keys, statistics = folds * (n_levels + 1) + levels[:n], []

    def totals(amounts: Floats) -> tuple[Floats, Floats]:
        """Return the sum of each level; and for each row, that of its level in the other folds."""
        by_fold = np.bincount(keys, amounts, _N_FOLDS * (n_levels + 1)).reshape(_N_FOLDS, -1)
        return by_fold.sum(axis=0), (by_fold.sum(axis=0) - by_fold).ravel()[keys]

    sizes, other_sizes = totals(weights)
    for target in _targets(division):
        sums, other_sums = totals((target - np.average(target, weights=weights)) * weights)
        statistics.append((other_sums / (other_sizes + _PRIOR_ROWS), sums / (sizes + _PRIOR_ROWS)))
    if (
        binning.counts_levels
    ):  # a new row counts all rows of its level, and so a training row those of other groups
        _, pairs, own = np.unique(groups * (n_levels + 1) + levels[:n], return_inverse=True, return_counts=True)
        counts = np.bincount(levels[:n], minlength=n_levels + 1).astype(np.float64)
        statistics.append((counts[levels[:n]] - own[pairs], counts))
    return [(np.append(by_row, by_level[levels[n:]]), by_level) for by_row, by_level in statistics]


def _targets(division: Division) -> list[Array]:
    truth, n_classes = division.truth[: division.n_training], sum(division.data.targets.class_counts)
    if n_classes <= 2:
        return [truth]
    return [truth == label for label in np.argsort(-np.bincount(truth), kind="stable")[:_MOST_CLASSES]]


def _between(n_places: int) -> Floats:
    return np.arange(0.5, n_places - 1, dtype=np.float64)


def _column(feature: int, by_row: Floats, by_level: Floats, max_bins: int) -> BinnedColumn:
    [edges] = find_edges(by_row[:, None], max_bins, 0, 1)
    *bins, missing_bin = edges.searchsorted(by_level).tolist()
    codes = edges.searchsorted(by_row).astype(np.uint8)
    return BinnedColumn(feature, _between(len(edges) + 1), codes, np.array(bins, np.int32), missing_bin)
