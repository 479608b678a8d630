"""Scoring each row with only the members of an ensemble that did not draw it."""

import inspect
import warnings
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from hornbeam.arrays import Array, Bytes, Floats, Longs
from hornbeam.data.table import Table
from hornbeam.data.targets import TrainingSet
from hornbeam.estimators.base import labels_of, squeeze_outputs
from hornbeam.grow.held_out import relative_weights
from hornbeam.model.additive import Additive
from hornbeam.model.decisions import choose
from hornbeam.model.model import Model


class InBag(NamedTuple):
    """Which rows each member drew."""

    bits: Bytes  # a line for each member, packed with the lowest bit first
    left_out: Longs  # per row, by how many members

    @classmethod
    def of(cls, samples: Iterable[Longs], n_rows: int) -> "InBag":
        bits, left_out = [], np.zeros(n_rows, np.int64)
        for drawn in samples:
            in_bag = np.zeros(n_rows, bool)
            in_bag[drawn] = True
            left_out += ~in_bag
            bits.append(np.packbits(in_bag, bitorder="little"))
        return cls(np.array(bits), left_out)

    def scores(self, model: Additive, table: Table, n_jobs: int | None) -> Floats:
        """Return each row's mean score over the trees that left it out, or NaN if none did."""
        divisors = np.where(self.left_out > 0, self.left_out, np.nan)
        return model.predictor.sums(table, n_jobs, self.bits, divisors[:, None])


def out_of_bag_attributes(model: Model, data: TrainingSet, scores: Floats, metric: Any) -> dict[str, Any]:
    """Return `oob_score_` and the predictions behind it. `metric` is a callable, or True for the usual one."""
    known = ~np.isnan(scores[:, 0])
    present = np.ones(len(known), bool) if data.weights is None else data.weights > 0
    if (present & ~known).any():
        warnings.warn(
            f"Some inputs do not have OOB scores: {np.count_nonzero(present & ~known)} rows were drawn by every "
            "estimator. They are NaN, and left out of oob_score_. More estimators would cover them.",
            stacklevel=5,
        )
    scored = known & present
    truth, weights = data.targets.values[scored], None if data.weights is None else data.weights[scored]
    if model.classes is None:
        fitted = {"oob_prediction_": squeeze_outputs(scores)}
        truth, predicted = squeeze_outputs(truth), squeeze_outputs(scores[scored])
    else:
        parts = model.by_output(scores)
        fitted = {"oob_decision_function_": parts[0] if len(parts) == 1 else _stack_outputs(parts)}
        truth = labels_of(model, list(truth.T))
        predicted = labels_of(model, [choose(part[scored], model.decision) for part in parts])
    if not callable(metric):
        metric = _r2 if model.classes is None else _accuracy
    return fitted | {"oob_score_": _score(metric, truth, predicted, weights)}


def _score(metric: Callable[..., float], truth: Array, predicted: Array, weights: Floats | None) -> float:
    if not len(truth):
        return float("nan")
    if weights is not None and "sample_weight" in inspect.signature(metric).parameters:
        return metric(truth, predicted, sample_weight=weights)
    return metric(truth, predicted)


def _r2(truth: Floats, predicted: Floats, sample_weight: Floats | None = None) -> float:
    """Return scikit-learn's R2, in units whose squares neither overflow nor vanish."""
    from sklearn.metrics import r2_score

    _, exponents = np.frexp(np.abs(truth).max(axis=0))
    weights = None if sample_weight is None else relative_weights(sample_weight, len(truth))
    return float(r2_score(np.ldexp(truth, -exponents), np.ldexp(predicted, -exponents), sample_weight=weights))


def _accuracy(truth: Array, predicted: Array, sample_weight: Floats | None = None) -> float:
    """Return the share of rows that are right in every output. scikit-learn's takes no multiclass outputs."""
    return float(np.average((truth == predicted).reshape(len(truth), -1).all(axis=1), weights=sample_weight))


def _stack_outputs(parts: list[Floats]) -> Floats:
    """Return a (rows, classes, outputs) array, with zeros where an output has fewer classes."""
    width = max(part.shape[1] for part in parts)
    return np.stack([np.pad(part, [(0, 0), (0, width - part.shape[1])]) for part in parts], axis=2)
