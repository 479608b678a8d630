"""What a model said of some rows beside what was true, and the metrics that follow from it."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Array, Floats, Longs
from hornbeam.inspect.reading.models import is_survival
from hornbeam.learn import metrics
from hornbeam.learn.metrics import Ranking
from hornbeam.learn.survival_metrics import BrierScore, Hazard, concordance
from hornbeam.model.model import Model

MAX_RANKED_CELLS = 1 << 25  # rows times classes, up to which the probabilities of over two classes are kept
_NOTHING = np.empty(0)


class Outcomes(NamedTuple):
    """One output's rows of positive weight. Their scores can be far larger than the table, so may be left out."""

    truth: Array  # numbers; times beside events; or class positions, with -1 for one that the model does not know
    weights: Floats
    predicted: Array  # numbers, risks or class positions
    confidence: Floats = _NOTHING  # the probability of the predicted class
    log_losses: Floats = _NOTHING
    brier_losses: Floats = _NOTHING
    probabilities: Floats | None = None  # (rows, classes)

    @classmethod
    def of(cls, model: Model, scores: Floats, truth: Array, weights: Floats | None) -> list["Outcomes"]:
        """Return each output's outcomes. `truth` has a column for each, and rows that score NaN are skipped.

        A survival forest's scores are its risks, and beside them the rows' Brier losses if those are known.
        """
        weights = np.ones(len(truth)) if weights is None else weights
        if not (kept := (weights > 0) & ~np.isnan(scores[:, 0])).all():
            scores, truth, weights = scores[kept], truth[kept], weights[kept]
        if is_survival(model):
            return [cls(truth, weights, scores[:, 0], brier_losses=scores[:, 1:].ravel())]
        if model.classes is None:
            return [cls(own, weights, predicted) for own, predicted in zip(truth.T, scores.T, strict=True)]
        outputs = zip(truth.T, model.decide(scores), model.by_output(scores), strict=True)
        return [cls._of_classes(own, weights, predicted, shares) for own, predicted, shares in outputs]

    @classmethod
    def _of_classes(cls, truth: Array, weights: Floats, predicted: Array, shares: Floats) -> "Outcomes":
        losses = metrics.log_losses(truth, shares), metrics.brier_losses(truth, shares)
        return cls(truth, weights, predicted, shares[np.arange(len(truth)), predicted], *losses, shares)

    @classmethod
    def joined(cls, blocks: Iterable[list["Outcomes"]]) -> list["Outcomes"]:
        """Put blocks of rows end to end, output by output."""
        kept, n_cells = [], 0
        for block in blocks:
            many = [own.probabilities for own in block if own.probabilities is not None]
            n_cells += sum(shares.size for shares in many if shares.shape[1] > 2)
            kept.append(
                [own._replace(probabilities=None) for own in block] if n_cells > MAX_RANKED_CELLS else block
            )
        return [cls._make(map(_end_to_end, zip(*parts, strict=True))) for parts in zip(*kept, strict=True)]

    def of_constant(self, scores: Floats, predicted: float) -> "Outcomes":
        """Return the outcomes that these rows would have if all had one line of scores."""
        same = self._replace(predicted=np.broadcast_to(predicted, len(self.truth)))
        if not len(self.log_losses):
            return same
        return same._replace(
            confidence=np.broadcast_to(scores[int(predicted)], len(self.truth)),
            log_losses=metrics.log_losses(self.truth, scores),
            brier_losses=metrics.brier_losses(self.truth, scores),
            probabilities=None
            if self.probabilities is None
            else np.broadcast_to(scores, self.probabilities.shape),
        )

    def ranking(self, position: int) -> Ranking | None:
        """Return how the scores rank one class against all others, if they are kept."""
        if self.probabilities is None:
            return None
        return Ranking.of(self.truth == position, self.probabilities[:, position], self.weights)

    def confusion(self, down: Array, across: Array) -> Longs:
        """Return the rows of each of some true classes that are given each of some predicted ones."""
        size = int(across.max()) + 1
        return np.array([np.bincount(self.predicted[self.truth == k], None, size)[across] for k in down])

    def class_metrics(self, n_classes: int, focus: int | None) -> dict[str, float]:
        """Without a focus, those of ranks are means over the classes that occur, each against the rest."""
        truth, weights = self.truth, self.weights
        positions = np.unique(truth[truth >= 0]).tolist() if focus is None else [focus]
        ranks = [(own.roc_auc(), own.average_precision()) for own in map(self.ranking, positions) if own]
        roc_auc, average_precision = np.mean(ranks, axis=0).tolist() if ranks else (math.nan, math.nan)
        return {
            "accuracy": metrics.accuracy(truth, self.predicted, weights),
            "balanced_accuracy": metrics.balanced_accuracy(truth, self.predicted, weights),
            "log_loss": metrics.mean(self.log_losses, weights),
            "brier": metrics.mean(self.brier_losses, weights) * metrics.brier_factor(n_classes),
            "roc_auc": roc_auc,
            "average_precision": average_precision,
        }

    def of_hazard(self, hazard: Hazard) -> "Outcomes":
        """Return the outcomes that these rows would have if all had one survival curve."""
        same, brier = self.of_constant(_NOTHING, 1.0), BrierScore.of(self.truth, self.weights)
        return same._replace(brier_losses=brier.losses(hazard.survival(brier.times))[: len(self.brier_losses)])

    def survival_metrics(self) -> dict[str, float]:
        found = {"concordance": concordance(self.truth, self.predicted, self.weights)}
        if len(self.brier_losses):
            found["integrated_brier"] = metrics.mean(self.brier_losses, self.weights)
        return found

    def number_metrics(self, are_counts: bool) -> dict[str, float]:
        chosen = [metrics.r2, metrics.rmse, metrics.mae] + [metrics.poisson_deviance] * are_counts
        found = {metric.__name__: metric(self.truth, self.predicted, self.weights) for metric in chosen}
        return found if np.ptp(self.truth) else found | {"r2": math.nan}  # there is no variance to explain


def _end_to_end(parts: Sequence[Array | None]) -> Array | None:
    arrays = [part for part in parts if part is not None]
    return np.concatenate(arrays) if len(arrays) == len(parts) else None
