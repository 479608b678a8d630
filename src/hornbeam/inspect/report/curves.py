"""The charts that follow the report's table of scores."""

import math
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Floats, Longs
from hornbeam.inspect.reading.models import (
    averages_predictions,
    class_labels,
    is_additive,
    is_survival,
    score_name,
)
from hornbeam.inspect.report.charts import Axis, Chart, Series, chart
from hornbeam.inspect.report.survival import survival_by_risk
from hornbeam.inspect.scoring.assessment import Assessment, blocks, scores_of_output
from hornbeam.inspect.scoring.outcomes import Outcomes
from hornbeam.learn.held_out import relative_weights
from hornbeam.learn.metrics import Ranking, brier_factor, brier_losses, log_losses, mean, rmse
from hornbeam.model.additive import Additive
from hornbeam.model.tree import Tree

_MAX_DOTS, _BINS, _MAX_POINTS, _MAX_MARKS = 1500, 10, 200, 50
_STAGED_ROWS = 10_000
_WHOLE = (0.0, 1.0)


class Curve(NamedTuple):
    title: str
    chart: Chart
    note: str = ""


def curves(case: Assessment, outcomes: Outcomes, output: int, focus: int | None) -> list[Curve]:
    """Return those that suit the model and the rows. `outcomes` are those of `output`."""
    found = []
    if is_survival(case.model):
        chart_by_risk = survival_by_risk(case, case.estimator._fit.provenance.target or "time")
        note = "Each colour is a quarter of the rows, by risk. Lines are what happened, and dashes the prediction."
        return [Curve("Survival by predicted risk", chart_by_risk, note)]
    if case.model.classes is None:
        found.append(_residuals(outcomes))
    elif focus is None or (ranking := outcomes.ranking(focus)) is None:
        is_right = outcomes.truth == outcomes.predicted
        found.append(
            _calibration(Ranking.of(is_right, outcomes.confidence, outcomes.weights), "the predicted class")
        )
    else:
        name = class_labels(case.model)[output][focus]
        if ranking.hits[-1] and ranking.false_alarms[-1]:
            n_flagged = np.count_nonzero(outcomes.predicted == focus) * (case.model.n_slots == 2)
            found += _ranks(ranking, name, np.flatnonzero(ranking.n_rows == n_flagged))
        found += [_calibration(ranking, name)] * (score_name(case.model) == "probability")
    if case.source == "out of bag" and averages_predictions(model := case.model):
        found.append(_by_number_of_trees(case, model, output))
    if (history := case.estimator._fit.history) and is_additive(model := case.model):
        found.append(_by_round(case, model, history.trees_per_round))
    return found


def _ranks(ranking: Ranking, name: str, own: Longs) -> list[Curve]:
    """`own` has the place in the ranking at which the model decides, if there is one."""
    steps = np.linspace(0, 1, _MAX_POINTS // 2)[1:] - 1e-12
    kept = np.union1d(ranking.recall.searchsorted(steps), ranking.flagged.searchsorted(steps))
    kept = np.union1d(kept, own)

    def series(x: Floats, y: Floats, by_chance: float) -> list[Series]:
        line = Series(x[kept], y[kept], "marked" if len(kept) <= _BINS else "line")
        return [line, Series(x[own], y[own], "spot"), Series(np.array(_WHOLE), np.full(2, by_chance), "guide")]

    note = "The dashes are a random choice of rows." + " The orange spot is the model's decision." * len(own)
    precision = series(ranking.recall, ranking.precision, ranking.precision[-1])
    precision_chart = chart(precision, Axis("recall"), Axis("precision", (0, ranking.precision[kept].max())))
    flagged, lift = Axis("share of rows, most likely first"), Axis("lift", (0, ranking.lift[kept].max()))
    return [
        Curve(f"Precision and recall of {name}", precision_chart, note),
        Curve(f"Lift of {name}", chart(series(ranking.flagged, ranking.lift, 1), flagged, lift), note),
    ]


def _calibration(ranking: Ranking, name: str) -> Curve:
    """Compare the probability that is given to a class with how often that class is true.

    Bins of equal width would put nearly all rows of a rare class into one, and bins of equal weight nearly all its
    probability. So each bin takes a like share of the expected rows of the class and of the others together.
    """
    hits, weights = (np.diff(total, prepend=0) for total in (ranking.hits, ranking.hits + ranking.false_alarms))
    expected = weights * ranking.thresholds
    shares = np.mean([part / (part.sum() or 1) for part in (expected, weights - expected)], axis=0)
    bins = np.minimum((shares.cumsum() - shares / 2) * _BINS, _BINS - 1).astype(np.int64)
    totals = np.bincount(bins, weights)
    x, y = (np.bincount(bins, amounts)[totals > 0] / totals[totals > 0] for amounts in (expected, hits))
    ends = np.array([0, min(1.0, 1.05 * max(x.max(), y.max())) or 1.0])
    series = [Series(x, y, "marked"), Series(ends, ends, "guide")]
    drawn = chart(series, Axis("probability given"), Axis("how often it is true"))
    return Curve(
        f"Calibration of {name}", drawn, "Probabilities that can be taken at their word lie on the dashes."
    )


def _residuals(outcomes: Outcomes) -> Curve:
    some = np.random.default_rng(0).permutation(len(outcomes.truth))[:_MAX_DOTS]
    x = outcomes.predicted[some]
    series = [
        Series(x, outcomes.truth[some] - x, "dots"),
        Series(np.array([x.min(), x.max()]), np.zeros(2), "guide"),
    ]
    return Curve("Residuals", chart(series, Axis("prediction"), Axis("truth less prediction")))


def _by_number_of_trees(case: Assessment, model: Additive, output: int) -> Curve:
    table, targets, weights, _ = case.data
    marks = np.geomspace(1, len(model.trees), _MAX_MARKS).round().astype(int).tolist()
    totals = {mark: np.zeros(2) for mark in marks}  # of the loss and the weight
    for block, part in blocks(model, table, len(model.trees)):
        leaves, truth = model.predictor.leaves(part, case.estimator._n_jobs), targets.values[block, output]
        sums, counts = np.zeros((part.n_rows, model.trees[0].values.width)), np.zeros(part.n_rows)
        for k, (tree, bits) in enumerate(zip(model.trees, case.in_bag.bits, strict=True)):
            unseen = np.unpackbits(~bits[block.start // 8 :], count=part.n_rows, bitorder="little").nonzero()[0]
            _add_leaves(tree, leaves[unseen, k], sums, unseen)
            counts[unseen] += 1
            if k + 1 in totals and len(known := np.flatnonzero(counts)):
                scores = scores_of_output(model, model.linked(sums[known] / counts[known, None]), output)
                own = np.ones(len(known)) if weights is None else weights[block][known]
                totals[k + 1] += own @ _losses(truth[known], scores, model.classes is not None), own.sum()
    x, y = np.array([(mark, loss / weight) for mark, (loss, weight) in totals.items() if weight]).T
    y_axis = Axis("Brier score" if model.classes else "root mean squared error")
    drawn = chart([Series(x, y if model.classes else np.sqrt(y))], Axis("trees", whole=True), y_axis)
    return Curve("Out-of-bag error as trees are added", drawn)


def _by_round(case: Assessment, model: Additive, trees_per_round: int) -> Curve:
    present = np.flatnonzero(relative_weights(case.data.weights, case.data.table.n_rows))
    table, targets, weights, _ = case.data.take(np.random.default_rng(0).permutation(present)[:_STAGED_ROWS])
    n_rounds, truth = len(model.trees) // trees_per_round, targets.values[:, 0]
    step = math.ceil(n_rounds / _MAX_MARKS)
    stages = map(model.linked, model.staged_raw_scores(table, step * trees_per_round, case.estimator._n_jobs))
    y = [mean(log_losses(truth, own), weights) if model.classes else rmse(truth, own, weights) for own in stages]
    x = np.minimum(step * np.arange(1, len(y) + 1), n_rounds)
    y_axis = Axis("log loss" if model.classes else "root mean squared error")
    note = f"The model adds up {len(model.trees):,} trees, so no one tree or rule tells its answers."
    drawn = chart([Series(x, np.array(y))], Axis("rounds", whole=True), y_axis)
    return Curve("Error as rounds are added", drawn, note * (len(model.trees) > 1))


def _losses(truth: Floats, scores: Floats, classifies: bool) -> Floats:
    if not classifies:
        return (scores[:, 0] - truth) ** 2
    return brier_losses(truth, scores) * brier_factor(scores.shape[1])


def _add_leaves(tree: Tree, leaves: Longs, sums: Floats, lines: Longs) -> None:
    """Add the values of some leaves to as many distinct lines of `sums`."""
    start, slot, value, _ = tree.lines_at(leaves)
    sums[lines.repeat(np.diff(start)), slot] += value
