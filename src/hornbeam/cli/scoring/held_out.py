"""Scoring a model that the command has fitted, on rows that it has not seen."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from sklearn.base import clone

from hornbeam.arrays import Bools, Longs
from hornbeam.cli.output.console import counted, note, progress, say
from hornbeam.cli.reading.holding_out import Times
from hornbeam.cli.reading.training import TrainingFile
from hornbeam.cli.scoring.copies import Grouping
from hornbeam.cli.scoring.scores import evaluation_of, say_scores, say_thresholds
from hornbeam.data.table import Table
from hornbeam.data.targets import TrainingSet, read_groups
from hornbeam.inspect.reading.arguments import read_targets
from hornbeam.inspect.reading.models import is_survival
from hornbeam.inspect.scoring.assessment import Assessment
from hornbeam.inspect.scoring.outcomes import Outcomes
from hornbeam.learn.metrics import mean
from hornbeam.learn.sizing import deal_folds

N_FOLDS = 5
_ENOUGH_ROWS, _ENOUGH_CASES = 5000, 500  # to score a booster on: in all, and outside the commonest class
_LEVEL = 0.9  # of the intervals that are checked on the latest rows


class HeldOutScorer:
    """Scores a fitted model on its training rows, each by trees or a like model that did not see it."""

    def __init__(self, model: Any, table: Table, training: TrainingFile, grouping: Grouping) -> None:
        self._model, self._labels, self._remark = model, training.targets, grouping.remark
        targets = read_targets(model.model_, training.targets, table.n_rows)
        self._data = TrainingSet(table, targets, training.weights, read_groups(grouping.groups, table.n_rows))

    def say_score(self, seed: int) -> None:
        if (out_of_bag := self._model._fit.out_of_bag) is not None:
            model, (_, targets, weights, _) = self._model.model_, self._data
            blocks: Iterable[list[Outcomes]] = [Outcomes.of(model, out_of_bag.scores, targets.values, weights)]
            if is_survival(model):  # the fit has scored only its risks
                blocks = Assessment(self._model, self._data).outcomes()
            how, scores = "out of bag", evaluation_of(self._model, blocks, "out of bag")
        else:
            folds = deal_folds(self._data, N_FOLDS, seed)
            n_folds = self._folds_to_score(folds)
            scores = evaluation_of(self._model, self._cross_validated(folds, n_folds), "held out")
            is_part = n_folds <= folds.max()
            how = f"on {counted(scores.n_rows, 'held-out row')}" if scores and is_part else "cross-validated"
        if scores:
            say_scores(f"Score, {how}{self._remark}:", scores)
            say_thresholds(scores)

    def say_latest(self, times: Times) -> None:
        """Score the latest rows with a like model of the earlier ones. Its baseline is theirs too."""
        has_intervals = self._model._fit.intervals is not None
        twin = self._fitted_on(times.is_earlier, unfitted_twin(self._model, has_intervals))
        latest = self._rows_for(twin, times.is_latest)
        if not (scores := evaluation_of(twin, Assessment(twin, latest, held_out=True).outcomes(), "held out")):
            return
        which = f"the latest {counted(scores.n_rows, 'row')}, from {times.name!r} {times.start} on"
        say_scores(f"Score on {which}, of a model fitted on the earlier ones:", scores)
        if has_intervals:
            _say_coverage(twin, latest)

    def _folds_to_score(self, folds: Longs) -> int:
        """A booster is dear to fit, so it gets only as many as hold enough rows."""
        n_folds, targets = int(folds.max()) + 1, self._data.targets
        if n_folds == 1 or not self._model._fit.history:
            return n_folds if n_folds > 1 else 0
        needed = _ENOUGH_ROWS / len(folds)
        if targets.classes:
            n_cases = len(folds) - int(np.bincount(targets.values[:, 0]).max())
            needed = max(needed, _ENOUGH_CASES / max(n_cases, 1))
        return min(math.ceil(needed * n_folds), n_folds)

    def _cross_validated(self, folds: Longs, n_folds: int) -> Iterator[list[Outcomes]]:
        for fold in progress(range(n_folds), "Cross-validating"):
            twin = self._fitted_on(folds != fold, unfitted_twin(self._model))
            yield from Assessment(twin, self._rows_for(twin, folds == fold), held_out=True).outcomes()

    def _rows_for(self, twin: Any, is_taken: Bools) -> TrainingSet:
        """Return some rows in the coding of a model that may know other levels."""
        rows = self._data.take(np.flatnonzero(is_taken))
        return rows._replace(table=twin._read(rows.table, twin.model_))

    def _fitted_on(self, is_trained: Bools, twin: Any) -> Any:
        """A class that these rows lack gets a row of no weight, so that all models have the same classes."""
        rows, (_, targets, weights, groups) = np.flatnonzero(is_trained), self._data
        weights = None if weights is None else weights[rows]
        if targets.classes:
            classes, firsts = np.unique(targets.values[:, 0], return_index=True)
            if len(absent := firsts[~np.isin(classes, targets.values[rows, 0])]):
                weights = np.pad(np.ones(len(rows)) if weights is None else weights, (0, len(absent)))
                rows = np.concatenate([rows, absent])
        groups = None if groups is None else groups[rows]
        return twin.fit(self._data.table.take(rows), self._labels[rows], weights, groups=groups)


def unfitted_twin(model: Any, keeps_out_of_bag: bool = False) -> Any:
    """Return an estimator to score a fitted one by. It skips the searches, and keeps what they chose."""
    settings = model.get_params()
    chosen = {name: getattr(model, f"{name}_") for name, value in settings.items() if value == "oob"}
    if settings.get("n_estimators") == "auto":
        chosen["n_estimators"] = model.n_iter_
    skipped = ["verbose"] + ["oob_score"] * (not keeps_out_of_bag)
    return clone(model).set_params(**chosen, **{name: False for name in skipped if name in settings})


def _say_coverage(model: Any, rows: TrainingSet) -> None:
    try:
        low, high = model.predict_interval(rows.table, _LEVEL).T
    except ValueError:
        note(f"The earlier rows are too few to give {_LEVEL:.0%} intervals for the latest ones.")
        return
    truth = rows.targets.values[:, 0]
    covered = mean((low <= truth) & (truth <= high), rows.weights)
    say(f"Its {_LEVEL:.0%} intervals cover {covered:.0%} of those rows.")
