"""Scores, always beside those of a constant."""

from typing import Any

import numpy as np

from hornbeam.arrays import Array, Floats
from hornbeam.cli.output.console import say_table
from hornbeam.inspect.wording.numerals import rounded
from hornbeam.learn import metrics

Scores = dict[str, float | None]  # by the metric's name; None where it is undefined
_TITLES = {"balanced_accuracy": "balanced accuracy", "r2": "R2", "rmse": "RMSE", "mae": "MAE"}


def best_guess(truth: Array, weights: Floats | None, n_classes: int) -> Any:
    """Return the position of the heaviest class, or without classes, the mean."""
    scores = metrics.best_constant(truth, weights, n_classes)
    return int(scores.argmax()) if n_classes else scores.item()


def scores_of(truth: Array, predicted: Any, weights: Floats | None, classifies: bool) -> Scores:
    """Score numbers, or class positions, in which -1 is a class that the model does not know."""
    chosen = (
        (metrics.accuracy, metrics.balanced_accuracy) if classifies else (metrics.r2, metrics.rmse, metrics.mae)
    )
    scores: Scores = {metric.__name__: metric(truth, predicted, weights) for metric in chosen}
    return (
        scores if classifies or np.ptp(truth if weights is None else truth[weights > 0]) else scores | {"r2": None}
    )


def say_scores(scores: Scores, baseline: Scores, constant: Any) -> None:
    rows = [("", "model", f"baseline (always {_shown(constant)})")]
    rows += [
        (_TITLES.get(name, name), _shown(scores[name], name), _shown(baseline[name], name)) for name in scores
    ]
    say_table(rows)


def _shown(value: Any, name: str = "") -> str:
    if not isinstance(value, float):
        return "undefined" if value is None else repr(value)
    if name in ("accuracy", "balanced_accuracy", "r2"):
        return f"{value:z.3f}"
    return rounded(value)
