"""The columns that a booster searches. A category of many levels becomes numbers that are learnt for each level."""

from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Array, Floats, Longs
from hornbeam.grow.binned.table import MISSING_BIN, Column, find_edges
from hornbeam.learn.boosting.holding_out import Division
from hornbeam.learn.draws import draw_seeds

_N_FOLDS = 5
_PRIOR_ROWS = 10.0
_MOST_CLASSES = 8  # the commonest, whose shares are worked out for each level


class Binning(NamedTuple):
    max_bins: int
    most_reordered: int  # the levels of a category that each tree orders for itself
    counts_levels: bool = False  # whether a category of more also gives the number of rows of each level
    smooth: float = _PRIOR_ROWS
    reps: int = 1


def columns_of(division: Division, edges: list[Floats], binning: Binning, seed: int) -> list[list[Column]]:
    """Return each feature's columns, given the edges that it would have as a number."""
    table, columns = division.data.table, []
    for feature, own_seed in enumerate(draw_seeds(seed, len(edges))):
        if not (n_levels := table.schema.level_counts.get(feature)):
            columns.append([Column(feature, edges[feature])])
            continue
        levels = np.nan_to_num(division.arranged(table.values[:, feature]), nan=n_levels).astype(np.intp)
        if n_levels <= binning.most_reordered:
            codes, bins = np.where(levels == n_levels, MISSING_BIN, levels), np.arange(n_levels, dtype=np.int32)
            columns.append([Column(feature, bins[1:] - 0.5, codes.astype(np.uint8), bins, is_reordered=True)])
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
    n, weights, groups = division.n_training, division.weights, division.data.groups
    weights = np.ones(n) if weights is None else weights[:n] / weights[:n].mean()
    groups = None if groups is None else division.arranged(groups)[:n]
    rng, statistics = np.random.default_rng(seed), []

    def of_others(amounts: Floats, keys: Longs) -> tuple[Floats, Floats]:
        by_fold = np.bincount(keys, amounts, _N_FOLDS * (n_levels + 1)).reshape(_N_FOLDS, -1)
        return by_fold.sum(axis=0), (by_fold.sum(axis=0) - by_fold).ravel()

    for _ in range(binning.reps):
        folds = rng.permutation(n if groups is None else groups.max() + 1) % _N_FOLDS
        keys = (folds if groups is None else folds[groups]) * (n_levels + 1) + levels[:n]
        totals, other_totals = of_others(weights, keys)
        for target in _targets(division):
            sums, other_sums = of_others((target - np.average(target, weights=weights)) * weights, keys)
            by_level = sums / (totals + binning.smooth)
            by_row = (other_sums / (other_totals + binning.smooth))[keys]
            statistics.append((np.append(by_row, by_level[levels[n:]]), by_level))
    if binning.counts_levels:
        counts = np.bincount(levels[:n], minlength=n_levels + 1).astype(np.float64)
        others = (
            counts[levels[:n]] - 1
            if groups is None
            else of_others(np.ones(n), keys)[1][keys] * _N_FOLDS / (_N_FOLDS - 1)
        )
        statistics.append((np.append(others, counts[levels[n:]]), counts))
    return statistics


def _targets(division: Division) -> list[Array]:
    truth, n_classes = division.truth[: division.n_training], sum(division.data.targets.class_counts)
    if n_classes <= 2:
        return [truth]
    return [truth == label for label in np.argsort(-np.bincount(truth), kind="stable")[:_MOST_CLASSES]]


def _column(feature: int, by_row: Floats, by_level: Floats, max_bins: int) -> Column:
    [edges] = find_edges(by_row[:, None], max_bins, 0, 1)
    *bins, missing_bin = edges.searchsorted(by_level).tolist()
    codes = edges.searchsorted(by_row).astype(np.uint8)
    return Column(feature, np.arange(len(edges)) + 0.5, codes, np.array(bins, np.int32), missing_bin)
