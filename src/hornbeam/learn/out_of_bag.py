"""Scoring each row with only the members of an ensemble that did not draw it."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from hornbeam.arrays import Array, Bytes, Floats, Longs
from hornbeam.data.table import Table
from hornbeam.data.targets import TrainingSet
from hornbeam.learn.metrics import accuracy, r2
from hornbeam.model.additive import Additive
from hornbeam.model.committee import Committee
from hornbeam.model.model import Model, squeeze_outputs
from hornbeam.warning import warn

Metric: TypeAlias = Callable[[Array, Array, Floats | None], float]  # of truth, predictions and weights


class OutOfBag(NamedTuple):
    """An ensemble's results on the rows that its members did not draw."""

    score: Any  # a float, unless a user's metric returns something else
    scores: Floats | None  # as the model's, NaN for a row that every member drew; None if they are not kept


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

    def raw_scores(self, model: Model, table: Table, n_jobs: int | None) -> Floats:
        """Return each row's mean over the members that left it out, or NaN if none did."""
        divisors = np.where(self.left_out > 0, self.left_out, np.nan)[:, None]
        if isinstance(model, Additive):
            return model.predictor.sums(table, n_jobs, self.bits, divisors)
        assert isinstance(model, Committee)
        total = np.zeros((table.n_rows, model.n_slots or model.n_outputs))
        for k, bits in enumerate(self.bits):
            if len(rows := np.flatnonzero(np.unpackbits(~bits, count=table.n_rows, bitorder="little"))):
                total[rows] += model.member_scores(k, table, rows)
        return total / divisors


def judge(model: Model, data: TrainingSet, scores: Floats, metric: Metric | None) -> OutOfBag:
    """Score out-of-bag `scores`, by accuracy or R2 unless a metric is given."""
    known = ~np.isnan(scores[:, 0])
    present = np.ones(len(known), bool) if data.weights is None else data.weights > 0
    if (present & ~known).any():
        warn(
            f"Some inputs do not have OOB scores: {np.count_nonzero(present & ~known)} rows were drawn by every "
            "estimator. They are NaN, and left out of oob_score_. More estimators would cover them."
        )
    if not (scored := known & present).any():
        return OutOfBag(float("nan"), scores)
    truth, weights = data.targets.values[scored], None if data.weights is None else data.weights[scored]
    if model.classes is None:
        return OutOfBag((metric or r2)(squeeze_outputs(truth), squeeze_outputs(scores[scored]), weights), scores)
    labels = model.labels(list(truth.T)), model.labels(model.decide(scores[scored]))
    return OutOfBag((metric or accuracy)(*labels, weights), scores)


def stacked(scores: Floats, model: Model) -> Floats:
    """Return scores as (rows, classes, outputs), padded with zeros, and without the axes that have no use."""
    if model.classes is None or model.n_outputs == 1:
        return scores if model.classes else squeeze_outputs(scores)
    parts, width = model.by_output(scores), max(map(len, model.classes))
    return np.stack([np.pad(part, [(0, 0), (0, width - part.shape[1])]) for part in parts], axis=2)


def unstacked(scores: Floats, model: Model) -> Floats:
    """Undo `stacked`."""
    if model.classes is None or model.n_outputs == 1:
        return scores.reshape(len(scores), -1)
    return np.hstack([scores[:, : len(labels), k] for k, labels in enumerate(model.classes)])
