"""Scores, always beside those of a constant."""

from typing import Any

import numpy as np

from hornbeam.arrays import Array, Floats
from hornbeam.cli.output.console import say_table
from hornbeam.inspect.wording.numerals import rounded

Scores = dict[str, float | None]
_TITLES = {"balanced_accuracy": "balanced accuracy", "r2": "R2", "rmse": "RMSE", "mae": "MAE"}


def best_constant(truth: Array, weights: Floats | None, classifies: bool) -> Any:
    """Return the position of the heaviest class, or the mean."""
    if classifies:
        return int(np.bincount(truth + 1, weights, minlength=2)[1:].argmax())
    return float(np.average(truth, weights=weights))


def scores_of(truth: Array, predicted: Any, weights: Floats | None, classifies: bool) -> Scores:
    """Score numbers, or class positions, in which -1 is a class that the model does not know."""
    if classifies:
        right = (truth == predicted) * (1.0 if weights is None else weights)
        totals = np.bincount(truth + 1, weights)
        recalls = np.bincount(truth + 1, right)[totals > 0] / totals[totals > 0]
        return {"accuracy": float(right.sum() / totals.sum()), "balanced_accuracy": float(recalls.mean())}
    errors = truth - predicted
    squared = float(np.average(errors**2, weights=weights))
    variance = float(np.average((truth - np.average(truth, weights=weights)) ** 2, weights=weights))
    return {
        "r2": 1 - squared / variance if variance > 0 and np.ptp(truth) else None,
        "rmse": squared**0.5,
        "mae": float(np.average(abs(errors), weights=weights)),
    }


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
