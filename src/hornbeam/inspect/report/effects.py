"""What single columns do: partial dependence, and the splits that compete for the root."""

from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Array, Floats
from hornbeam.data.table import Table
from hornbeam.inspect.reading.arguments import dense
from hornbeam.inspect.report.assessment import Assessment
from hornbeam.inspect.report.charts import Chart, Series, chart, limits
from hornbeam.inspect.tables.splits import split_table
from hornbeam.inspect.wording.numerals import rounded
from hornbeam.inspect.wording.words import Words
from hornbeam.model.conditions import Condition

_SAMPLE_ROWS, _SAMPLE_CELLS, _GRID, _MAX_LEVELS = 400, 200_000, 20, 10
_MAX_STOPS, _RIVALS = 120, 5


class Dependence(NamedTuple):
    """A column's curve; or its most common levels, each with its mean and that mean's place on the scale."""

    name: str
    chart: Chart | None
    levels: list[tuple[str, str, float]]


class Rival(NamedTuple):
    """A column's splits. Each stop of the slider has a test, a place on the chart and its figures in words."""

    name: str
    gain: float
    best: int
    stops: list[tuple[str, float, str]]
    chart: Chart


def _column(table: Table, feature: int) -> Floats:
    return dense(table.values[:, [feature]])[:, 0]


def _is_listed(words: Words, feature: int) -> bool:
    return words.schema.type_of(feature).kind in ("category", "ordered", "boolean")


def _axis_text(words: Words, feature: int, x: float) -> str:
    return rounded(x, 3) if words.schema.type_of(feature).kind == "number" else words.value(feature, x)[:16]


def dependences(case: Assessment, words: Words, features: list[int], slot: int) -> list[Dependence]:
    """Return the mean score in `slot` over a sample of rows, as each column is set to one value after another."""
    size = min(_SAMPLE_ROWS, max(1, _SAMPLE_CELLS // case.model.schema.n_features))
    rows = np.random.default_rng(0).permutation(np.flatnonzero(case.weights))[:size]
    sample = dense(case.table.values[rows])
    curves = {}
    for feature in features:
        if len(grid := _grid(_column(case.table, feature), _is_listed(words, feature))):
            varied = np.tile(sample, (len(grid), 1))
            varied[:, feature] = np.repeat(grid, len(rows))
            scores = np.empty(len(varied))
            for block, own in case.scores(Table(varied, case.model.schema)):
                scores[block] = own[:, slot]
            curves[feature] = grid, np.average(scores.reshape(len(grid), -1), 1, case.weights[rows])
    scale = limits([means for _, means in curves.values()] or [np.zeros(1)])
    return [_dependence(words, feature, Series(*curve), scale) for feature, curve in curves.items()]


def _dependence(words: Words, feature: int, curve: Series, scale: tuple[float, float]) -> Dependence:
    name = words.name(feature)
    if not _is_listed(words, feature):
        return Dependence(name, chart([curve], ("", ""), scale, lambda x: _axis_text(words, feature, x)), [])
    places = np.interp(curve.y, scale, (0, 1))
    levels = [(words.value(feature, x), rounded(y, 3), at) for x, y, at in zip(*curve[:2], places, strict=True)]
    return Dependence(name, None, levels)


def _grid(values: Floats, is_listed: bool) -> Array:
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if is_listed:
        return distinct[np.sort(np.argsort(-counts, kind="stable")[:_MAX_LEVELS])]
    if len(distinct) <= _GRID:
        return distinct
    # Quantiles alone would leave a column that is mostly zero with hardly any points.
    quantiles = np.nanquantile(values, np.linspace(0.01, 0.99, _GRID // 2), method="nearest")
    spread = distinct[np.searchsorted(distinct, np.linspace(quantiles[0], quantiles[-1], _GRID // 2))]
    return np.union1d(quantiles, spread if quantiles[0] < quantiles[-1] else distinct[[0, -1]])


def rivals(case: Assessment, words: Words, features: list[int], slot: int) -> list[Rival]:
    """Return the columns whose best split of all the rows gains the most."""
    found = (_rival(case, words, feature, slot) for feature in features)
    return sorted((rival for rival in found if rival), key=lambda rival: -rival.gain)[:_RIVALS]


def _rival(case: Assessment, words: Words, feature: int, slot: int) -> Rival | None:
    rows = np.flatnonzero(case.weights)
    x, y, weights, order = _column(case.table, feature)[rows], case.truth[rows], case.weights[rows], None
    if np.isnan(x).all():
        return None
    if feature in words.schema.level_counts:
        known, response = ~np.isnan(x), y == slot if case.model.classes else y
        levels, codes = np.unique(x[known].astype(np.int64), return_inverse=True)
        by_mean = np.argsort(np.bincount(codes, (weights * response)[known]) / np.bincount(codes, weights[known]))
        order, x[known] = levels[by_mean], np.argsort(by_mean)[codes]
    cuts, left, gains, measures = (_class_splits if case.model.classes else _number_splits)(x, y, weights)
    if not len(cuts):
        return None
    kept = np.union1d(np.linspace(0, len(cuts) - 1, _MAX_STOPS).round().astype(np.int64), [gains.argmax()])
    series = [Series(np.arange(len(kept)), values[kept], name=name) for name, values in measures.items()]
    drawn = chart(series, ("splits, in order", "impurity left"), x_text=lambda _: "")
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
