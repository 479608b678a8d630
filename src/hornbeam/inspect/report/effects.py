"""What single columns do: partial dependence, and the splits that compete for the root."""

from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Array, Floats
from hornbeam.data.table import Table
from hornbeam.data.targets import TrainingSet
from hornbeam.inspect.explaining.dependence import dependence, grid_of
from hornbeam.inspect.reading.arguments import dense
from hornbeam.inspect.reading.values import is_listed
from hornbeam.inspect.report.charts import Axis, Chart, Series, chart, limits
from hornbeam.inspect.scoring.assessment import Assessment, scores_of_output
from hornbeam.inspect.tables.splits import split_table
from hornbeam.inspect.wording.numerals import rounded
from hornbeam.inspect.wording.words import Words
from hornbeam.learn.held_out import relative_weights
from hornbeam.model.conditions import Condition

_SAMPLE_ROWS, _GRID, _MAX_LEVELS = 1000, 30, 10
_MAX_STOPS, _RIVALS = 120, 5


class Dependence(NamedTuple):
    """A column's curve; or its most common levels, each with its mean and that mean's place on the scale."""

    name: str
    chart: Chart | None
    levels: list[tuple[str, str, float]]
    if_missing: str | None = None  # the mean where a curve's column is missing


class Rival(NamedTuple):
    """A column's splits. Each stop of the slider has a test, a place on the chart and its figures in words."""

    name: str
    gain: float
    best: int
    stops: list[tuple[str, float, str]]
    chart: Chart


def _column(table: Table, feature: int) -> Floats:
    return dense(table.values[:, [feature]])[:, 0]


def dependences(case: Assessment, words: Words, features: list[int], output: int, slot: int) -> list[Dependence]:
    """Return the mean score in `slot` over a sample of rows, as each column is set to one value after another."""
    model, table = case.model, case.data.table
    weights = relative_weights(case.data.weights, table.n_rows)
    rows = np.random.default_rng(0).permutation(np.flatnonzero(weights))[:_SAMPLE_ROWS]
    sample, curves = table.take(rows), {}
    for feature in features:
        grid = grid_of(table, feature, weights, _MAX_LEVELS if is_listed(model.schema.type_of(feature)) else _GRID)
        if not np.isnan(grid[0]):
            means = dependence(model, sample, weights[rows], feature, grid, case.estimator._n_jobs)
            curves[feature] = Series(grid, scores_of_output(model, means, output)[:, slot])
    scale = limits([curve.y for curve in curves.values()] or [np.zeros(1)])
    return [_dependence(words, feature, curve, scale) for feature, curve in curves.items()]


def _dependence(words: Words, feature: int, curve: Series, scale: tuple[float, float]) -> Dependence:
    name, column, known = words.name(feature), words.schema.type_of(feature), ~np.isnan(curve.x)
    if not is_listed(column):
        x_axis = Axis("", None, column, whole=not (curve.x[known] % 1).any())
        drawn = chart([Series(curve.x[known], curve.y[known])], x_axis, Axis("", scale))
        return Dependence(name, drawn, [], None if known.all() else rounded(curve.y[-1], 3))
    places = np.interp(curve.y, scale, (0, 1))
    levels = [(words.value(feature, x), rounded(y, 3), at) for x, y, at in zip(*curve[:2], places, strict=True)]
    return Dependence(name, None, levels)


def rivals(data: TrainingSet, words: Words, features: list[int], output: int, slot: int) -> list[Rival]:
    """Return the columns whose best split of all the rows gains the most."""
    found = (_rival(data, words, feature, output, slot) for feature in features)
    return sorted((rival for rival in found if rival), key=lambda rival: -rival.gain)[:_RIVALS]


def _rival(data: TrainingSet, words: Words, feature: int, output: int, slot: int) -> Rival | None:
    weights, classifies = relative_weights(data.weights, data.table.n_rows), data.targets.classes is not None
    rows = np.flatnonzero(weights)
    x, y, weights, order = (
        _column(data.table, feature)[rows],
        data.targets.values[rows, output],
        weights[rows],
        None,
    )
    if np.isnan(x).all():
        return None
    if feature in words.schema.level_counts:
        known, response = ~np.isnan(x), y == slot if classifies else y
        levels, codes = np.unique(x[known].astype(np.int64), return_inverse=True)
        by_mean = np.argsort(np.bincount(codes, (weights * response)[known]) / np.bincount(codes, weights[known]))
        order, x[known] = levels[by_mean], np.argsort(by_mean)[codes]
    cuts, left, gains, measures = (_class_splits if classifies else _number_splits)(x, y, weights)
    if not len(cuts):
        return None
    kept = np.union1d(np.linspace(0, len(cuts) - 1, _MAX_STOPS).round().astype(np.int64), [gains.argmax()])
    series = [Series(np.arange(len(kept)), values[kept], name=name) for name, values in measures.items()]
    drawn = chart(series, Axis("splits, in order", column=None), Axis("impurity left"))
    stops = []
    for k, (place, _) in zip(kept.tolist(), drawn.traces[0].points, strict=True):
        test = Condition(feature, high=float(cuts[k]), missing="yes" if left[k] else "no")
        if order is not None:
            test = Condition(feature, levels=frozenset(order[: k + 1].tolist()), missing=test.missing)
        figures = ", ".join(f"{name} {rounded(values[k])}" for name, values in measures.items())
        stops.append((words.test(test, words.name(feature)), place, figures))
    return Rival(words.name(feature), float(gains.max()), int(np.searchsorted(kept, gains.argmax())), stops, drawn)


def _class_splits(x: Floats, y: Array, weights: Floats) -> tuple[Array, Array, Array, dict[str, Array]]:
    """Return the thresholds, whether missing values go left at each, the gains, and the impurities by name."""
    table = split_table(x, y, weights)
    left = (table["missing"] == "left").to_numpy() if "missing" in table else np.zeros(len(table), bool)
    names = {"Gini": "gini", "entropy": "entropy", "error rate": "error_rate"}
    measures = {name: table[column].to_numpy() for name, column in names.items()}
    return table["threshold"].to_numpy(), left, table["gini_gain"].to_numpy(), measures


def _number_splits(x: Floats, y: Array, weights: Floats) -> tuple[Array, Array, Array, dict[str, Array]]:
    """As `_class_splits`, by squared error."""
    values, ranks = np.unique(x, return_inverse=True)
    shares, centred = weights / weights.sum(), y - np.average(y, weights=weights)
    by_rank = np.array([np.bincount(ranks, shares), np.bincount(ranks, shares * centred)])
    before = by_rank.cumsum(axis=1)[:, :-1]
    with_gaps = before + by_rank[:, -1:] * np.isnan(values[-1])
    with_gaps[:, -1:] = before[:, -1:] if np.isnan(values[-1]) else with_gaps[:, -1:]
    right, left = (total**2 / (share * (1 - share)).clip(1e-15) for share, total in (before, with_gaps))
    gains, cuts = np.maximum(left, right), np.nan_to_num(values[:-1] / 2 + values[1:] / 2, nan=np.inf)
    return cuts, left > right, gains, {"squared error": (shares @ centred**2 - gains).clip(0)}
