"""How well a model does on some rows, and how far that figure can be trusted."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from hornbeam.arrays import Array, Bools, Floats, Longs
from hornbeam.data.table import Table
from hornbeam.data.targets import Targets, TrainingSet
from hornbeam.inspect.report.charts import Chart, Series, chart
from hornbeam.inspect.wording.numerals import rounded
from hornbeam.learn import metrics
from hornbeam.learn.training_rows import fill_leaves, were_fitted_on
from hornbeam.model.additive import Additive
from hornbeam.model.decisions import choose
from hornbeam.model.model import Model
from hornbeam.model.tree import Tree

Source = Literal["out of bag", "held out", "training", "unknown"]
_MAX_DOTS, _BINS, _MAX_CURVE_POINTS = 1500, 10, 50
_BLOCK_CELLS = 1 << 20  # rows times classes or trees, at a time


class _Outcomes(NamedTuple):
    """All that is kept of some rows' scores, since those can be far larger than the table."""

    rows: Longs
    predicted: Array  # a number, or a class's position
    said: Floats  # the probability of the second of two classes, or else of the predicted one
    brier: Floats


@dataclass(frozen=True, eq=False)
class Assessment:
    """One output of a model, on rows whose `targets` are numbers or class positions."""

    estimator: Any
    model: Model
    table: Table
    targets: Targets
    weights: Floats
    output: int
    held_out: bool | None

    @property
    def truth(self) -> Array:
        return self.targets.values[:, self.output]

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
        origins = self.estimator._fit.origins
        if self.held_out or not isinstance(self.model, Additive):
            return "held out" if self.held_out else unsure
        if origins:
            if not were_fitted_on(self.model, origins, TrainingSet(self.table, self.targets)):
                return unsure
            return "out of bag" if len(origins[0].left_out()) else "training"
        return "training" if fill_leaves(self.model.trees[0], self.table, np.flatnonzero(self.weights)) else unsure

    @property
    def n_classes(self) -> int:
        return len(self.model.classes[self.output]) if self.model.classes else 0

    @cached_property
    def is_weighted(self) -> bool:
        """Whether the rows that are scored count unequally."""
        return bool(np.ptp(self.weights[self.weights > 0]) > 0)

    def _blocks(self, n_rows: int, width: int = 1) -> list[slice]:
        size = max(1, _BLOCK_CELLS // max(width, self.model.n_slots) // 8) * 8
        return [slice(start, start + size) for start in range(0, n_rows, size)]

    def scores(self, table: Table) -> Iterator[tuple[slice, Floats]]:
        """Yield blocks of a table's rows, each with this output's scores."""
        for block in (blocks := self._blocks(table.n_rows)):
            rows = table.take(block) if len(blocks) > 1 else table
            yield block, self.own(self.model.scores(rows, self.estimator._n_jobs))

    @cached_property
    def _scored(self) -> tuple[_Outcomes, list[tuple[int, float]]]:
        """The outcomes of the rows that are scored, and the out-of-bag error by number of trees."""
        if self.source == "out of bag":
            parts, curve = self._out_of_bag()
        else:
            rows, present = np.arange(self.table.n_rows), self.weights > 0
            parts, curve = (
                [self._outcomes(rows[b], scores, present[b]) for b, scores in self.scores(self.table)],
                [],
            )
        return _Outcomes(*map(np.concatenate, zip(*parts, strict=True))), curve

    def _out_of_bag(self) -> tuple[list[_Outcomes], list[tuple[int, float]]]:
        assert isinstance(self.model, Additive)
        trees, every, parts = self.model.trees, np.arange(self.table.n_rows), []
        left_out = [self._bits(origin.left_out()) for origin in self.estimator._fit.origins]
        marks = np.geomspace(1, len(trees), _MAX_CURVE_POINTS).round().astype(int).tolist()
        totals = {mark: np.zeros(2) for mark in marks}  # of the loss and the weight
        for block in self._blocks(len(every), len(trees)):
            rows, leaves = (
                every[block],
                self.model.predictor.leaves(self.table.take(block), self.estimator._n_jobs),
            )
            width = self.model.n_slots or self.model.n_outputs
            sums, counts = np.zeros((len(rows), width)), np.zeros(len(rows))
            for k, (tree, bits) in enumerate(zip(trees, left_out, strict=True)):
                unseen = np.unpackbits(bits[block.start // 8 :], count=len(rows)).nonzero()[0]
                _add_leaves(tree, leaves[unseen, k], sums, unseen)
                counts[unseen] += 1
                if k + 1 in totals:
                    totals[k + 1] += self._loss_and_weight(rows, self.own(sums), counts)
            parts.append(self._outcomes(rows, self.own(sums) / counts.clip(1)[:, None], counts > 0))
        power = 1 if self.model.classes else 0.5
        return parts, [(mark, float(loss / weight) ** power) for mark, (loss, weight) in totals.items() if weight]

    def _bits(self, rows: Longs) -> Array:
        marked = np.zeros(self.table.n_rows, bool)
        marked[rows] = self.weights[rows] > 0
        return np.packbits(marked)

    def _loss_and_weight(self, rows: Longs, sums: Floats, counts: Floats) -> tuple[float, float]:
        truth, weights = self.truth[rows], self.weights[rows] * (counts > 0)
        losses = sums.argmax(axis=1) != truth if self.model.classes else (sums[:, 0] / counts.clip(1) - truth) ** 2
        return float((weights * losses)[counts > 0].sum()), float(weights.sum())

    def _outcomes(self, rows: Longs, scores: Floats, kept: Bools) -> _Outcomes:
        if self.model.classes is None:
            return _Outcomes(rows[kept], scores[kept, 0], np.empty(0), np.empty(0))
        lines, predicted = np.arange(len(rows)), choose(scores, self.model.decision)
        said = scores[lines, 1 if self.n_classes == 2 else predicted]
        brier = metrics.brier_losses(self.truth[rows], scores)
        return _Outcomes(rows[kept], predicted[kept], said[kept], brier[kept])

    @cached_property
    def _cases(self) -> tuple[Array, _Outcomes, Floats]:
        outcomes = self._scored[0]
        return self.truth[outcomes.rows], outcomes, self.weights[outcomes.rows]

    @property
    def n_scored(self) -> int:
        return len(self._scored[0].rows)

    @cached_property
    def constant(self) -> Floats:
        """The baseline's scores: the mean, or the class shares, of the scored rows."""
        truth, _, weights = self._cases
        return metrics.best_constant(truth, weights, self.n_classes)

    def figures(self) -> list[tuple[str, str, str]]:
        """Return the name of each score, with the model's value and the baseline's."""
        (truth, outcomes, _), constant = self._cases, self.constant
        if self.model.classes is None:
            always, brier = constant[0], outcomes.brier
        else:
            always, brier = choose(constant, self.model.decision), metrics.brier_losses(truth, constant)
        ours = self._measures(outcomes.predicted, outcomes.brier)
        baseline = self._measures(np.full(len(truth), always), brier)
        return [(name, rounded(ours[name]), rounded(baseline[name])) for name in ours]

    def _measures(self, predicted: Array, brier: Floats) -> dict[str, float]:
        truth, _, weights = self._cases
        if self.model.classes is None:
            return {
                "R²": round(metrics.r2(truth, predicted, weights), 9),
                "Root mean squared error": metrics.rmse(truth, predicted, weights),
                "Mean absolute error": metrics.mae(truth, predicted, weights),
            }
        return {
            "Accuracy": metrics.accuracy(truth, predicted, weights),
            "Balanced accuracy": metrics.balanced_accuracy(truth, predicted, weights),
            "Brier score (lower is better)": metrics.mean(brier, weights),
        }

    def confusion(self, classes: Array) -> Longs:
        """Return the rows of each of these true classes (down) that are given each of them (across)."""
        truth, outcomes, _ = self._cases
        return np.array(
            [np.bincount(outcomes.predicted[truth == k], None, self.n_classes)[classes] for k in classes]
        )

    def calibration(self, name: str) -> Chart:
        """Compare the probability that is `said` of a class with how often that class is true."""
        truth, (_, predicted, said, _), weights = self._cases
        is_true = truth == (1 if self.n_classes == 2 else predicted)
        bins = np.minimum(said * _BINS, _BINS - 1).astype(np.int64)
        totals = np.bincount(bins, weights)
        x, y = (np.bincount(bins, weights * v)[totals > 0] / totals[totals > 0] for v in (said, is_true))
        series = [Series(x, y, "marked"), Series(np.arange(2), np.arange(2), "guide")]
        return chart(series, (f"probability given to {name}", "how often it is true"))

    def residuals(self) -> Chart:
        truth, outcomes, _ = self._cases
        some = np.random.default_rng(0).permutation(len(truth))[:_MAX_DOTS]
        x = outcomes.predicted[some]
        series = [Series(x, truth[some] - x, "dots"), Series(np.array([x.min(), x.max()]), np.zeros(2), "guide")]
        return chart(series, ("prediction", "truth less prediction"))

    def curve(self) -> Chart | None:
        if not (points := self._scored[1]):
            return None
        titles = ("trees", "error rate" if self.model.classes else "root mean squared error")
        return chart([Series(*np.array(points).T)], titles, x_text=lambda x: f"{x:,.0f}")


def _add_leaves(tree: Tree, leaves: Longs, sums: Floats, lines: Longs) -> None:
    """Add the values of some leaves to as many distinct lines of `sums`."""
    start, slot, value, _ = tree.lines_at(leaves)
    sums[lines.repeat(np.diff(start)), slot] += value
