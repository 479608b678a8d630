"""How well a model does on some rows, and how far that figure can be trusted."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from sklearn import metrics

from hornbeam.arrays import Array, Floats, Longs
from hornbeam.data.table import Table
from hornbeam.inspect.charts import Chart, Series, chart
from hornbeam.inspect.numerals import rounded
from hornbeam.model.costs import choose, costs_of
from hornbeam.model.model import Model, TreeModel
from hornbeam.model.predictor import Predictor

Source = Literal["out of bag", "held out", "training", "unknown"]
_MAX_DOTS, _BINS, _MAX_CURVE_POINTS = 1500, 10, 50


@dataclass(frozen=True, eq=False)
class Assessment:
    """One output of a model, on rows whose `truth` is numbers or class positions."""

    estimator: Any
    model: Model
    table: Table
    truth: Array
    weights: Floats
    output: int
    held_out: bool | None

    def own(self, scores: Floats) -> Floats:
        """Return the columns of the model's scores that belong to this output."""
        return (
            scores[:, [self.output]] if self.model.classes is None else self.model.by_output(scores)[self.output]
        )

    @cached_property
    def source(self) -> Source:
        """The model keeps no rows, but its training rows fill the first tree's leaves with known counts.

        Other counts prove nothing, since a part of the training table has them too.
        """
        unsure: Source = "training" if self.held_out is False else "unknown"
        origins = vars(self.estimator).get("_origins")
        if self.held_out or not isinstance(self.model, TreeModel):
            return "held out" if self.held_out else unsure
        tree, rows = self.model.trees[0], np.flatnonzero(self.weights)
        if origins and any(origin.sampling.n_rows != self.table.n_rows for origin in origins):
            return unsure
        if origins:
            rows = np.unique(origins[0].draws())
        leaves = Predictor([tree], self.model.schema.n_features).leaves(self.table.take(rows))[:, 0]
        if np.array_equal(np.bincount(leaves, minlength=tree.n_nodes), tree.n_rows * tree.is_leaf):
            return "out of bag" if origins and len(origins[0].left_out()) else "training"
        return unsure

    def _running_out_of_bag(self) -> Iterator[tuple[int, Longs, Floats]]:
        """Yield some numbers of trees, the last being all, each with the rows left out so far and their scores."""
        assert isinstance(self.model, TreeModel)
        trees, sums, counts = self.model.trees, np.zeros(0), np.zeros(self.table.n_rows)
        marks = set(np.geomspace(1, len(trees), _MAX_CURVE_POINTS).round().tolist())
        for n_trees, (tree, origin) in enumerate(zip(trees, self.estimator._origins, strict=True), 1):
            rows = origin.left_out()
            if len(rows := rows[self.weights[rows] > 0]):
                part = self.own(Predictor([tree], self.model.schema.n_features).sums(self.table.take(rows)))
                sums = sums if len(sums) else np.zeros((self.table.n_rows, part.shape[1]))
                sums[rows] += part
                counts[rows] += 1
            if n_trees in marks and len(seen := np.flatnonzero(counts)):
                yield n_trees, seen, sums[seen] / counts[seen, None]

    @cached_property
    def _scored(self) -> tuple[Longs, Floats, list[tuple[int, float]]]:
        """The rows that are scored, their scores, and the out-of-bag error by number of trees."""
        rows, curve = np.flatnonzero(self.weights), []
        if self.source != "out of bag":
            return rows, self.own(self.model.scores(self.table, self.estimator._n_jobs))[rows], []
        for n_trees, rows, scores in self._running_out_of_bag():
            errors = self._predicted(scores) - self.truth[rows]
            loss = np.average(errors != 0 if self.model.classes else errors**2, weights=self.weights[rows])
            curve.append((n_trees, float(loss if self.model.classes else loss**0.5)))
        return rows, scores, curve

    def _predicted(self, scores: Floats) -> Array:
        return scores[:, 0] if self.model.classes is None else choose(scores, costs_of(self.model))

    @cached_property
    def _cases(self) -> tuple[Array, Floats, Floats]:
        rows, scores, _ = self._scored
        return self.truth[rows], scores, self.weights[rows]

    @property
    def n_scored(self) -> int:
        return len(self._scored[0])

    @cached_property
    def constant(self) -> Floats:
        """The baseline's scores: the mean, or the class shares, of the scored rows."""
        truth, scores, weights = self._cases
        if self.model.classes is None:
            return np.array([np.average(truth, weights=weights)])
        return np.bincount(truth, weights, scores.shape[1]).astype(np.float64) / float(weights.sum())

    def figures(self) -> list[tuple[str, str, str]]:
        """Return the name of each score, with the model's value and the baseline's."""
        scores = self._cases[1]
        ours, baseline = self._measures(scores), self._measures(np.broadcast_to(self.constant, scores.shape))
        return [(name, rounded(ours[name]), rounded(baseline[name])) for name in ours]

    def _measures(self, scores: Floats) -> dict[str, float]:
        (truth, _, weights), predicted = self._cases, self._predicted(scores)
        if self.model.classes is None:
            return {
                "R²": round(metrics.r2_score(truth, predicted, sample_weight=weights), 9),
                "Root mean squared error": metrics.root_mean_squared_error(
                    truth, predicted, sample_weight=weights
                ),
                "Mean absolute error": metrics.mean_absolute_error(truth, predicted, sample_weight=weights),
            }
        right, totals = np.bincount(truth, weights * (truth == predicted)), np.bincount(truth, weights)
        brier = 1 - 2 * scores[np.arange(len(truth)), truth] + (scores**2).sum(axis=1)
        return {
            "Accuracy": right.sum() / totals.sum(),
            "Balanced accuracy": np.mean(right[totals > 0] / totals[totals > 0]),
            "Brier score (lower is better)": np.average(brier, weights=weights),
        }

    def confusion(self, classes: Array) -> Floats:
        """Return the weight of each of these true classes (down) that is given each of them (across)."""
        truth, scores, weights = self._cases
        predicted = self._predicted(scores)
        return np.array(
            [np.bincount(predicted, weights * (truth == k), scores.shape[1])[classes] for k in classes]
        )

    def calibration(self, label: int | None, name: str) -> Chart:
        """Compare the probability of one class, or else of each row's predicted one, with how often it is true."""
        truth, scores, weights = self._cases
        claimed = self._predicted(scores) if label is None else np.full(len(truth), label)
        said = scores[np.arange(len(truth)), claimed]
        bins = np.minimum(said * _BINS, _BINS - 1).astype(np.int64)
        totals = np.bincount(bins, weights)
        x, y = (np.bincount(bins, weights * v)[totals > 0] / totals[totals > 0] for v in (said, truth == claimed))
        series = [Series(x, y, "marked"), Series(np.arange(2), np.arange(2), "guide")]
        return chart(series, (f"probability given to {name}", "how often it is true"))

    def residuals(self) -> Chart:
        truth, scores, _ = self._cases
        some = np.random.default_rng(0).permutation(len(truth))[:_MAX_DOTS]
        x = scores[some, 0]
        series = [Series(x, truth[some] - x, "dots"), Series(np.array([x.min(), x.max()]), np.zeros(2), "guide")]
        return chart(series, ("prediction", "truth less prediction"))

    def curve(self) -> Chart | None:
        if not (points := self._scored[2]):
            return None
        titles = ("trees", "error rate" if self.model.classes else "root mean squared error")
        return chart([Series(*np.array(points).T)], titles, x_text=lambda x: f"{x:,.0f}")
