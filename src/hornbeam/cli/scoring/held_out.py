"""Scoring a model that the command has fitted, on rows that it has not seen."""

from typing import Any

import numpy as np
from sklearn.base import clone

from hornbeam.arrays import Array, Bools, Longs
from hornbeam.cli.output.console import counted, progress, say
from hornbeam.cli.reading.training import TrainingFile
from hornbeam.cli.scoring.copies import FEW_COPIES, originals
from hornbeam.cli.scoring.scores import best_guess, say_scores, scores_of
from hornbeam.data.table import Table

N_FOLDS = 5
_MOST_LEFT_OUT = 0.5  # of each class. The other rows give an honest out-of-bag score, and spare five more fits.


class HeldOutScorer:
    """Scores a fitted model on its training rows, each by trees or a like model that did not see it."""

    def __init__(self, model: Any, table: Table, training: TrainingFile) -> None:
        self._model, self._table, self._training = model, table, training
        self._classifies, weights = hasattr(model, "classes_"), training.weights
        self._truth = self._coded(training.targets)  # numbers, or positions in the classes
        self._has_weight = np.ones(table.n_rows, bool) if weights is None else weights > 0
        self._constant = best_guess(self._truth, weights, model.model_.n_slots)
        self.baseline = model.classes_.tolist()[self._constant] if self._classifies else self._constant
        self._originals = self._find_originals()
        self._is_copied = np.bincount(self._originals)[self._originals] > 1

    @property
    def n_misleading_copies(self) -> int:
        """The number of rows that copy another, if they are enough to inflate an out-of-bag score, or else 0."""
        return self._n_copies if self._have_copies(FEW_COPIES) else 0

    def say_score(self, seed: int) -> None:
        copies = f"{counted(self._n_copies, 'row')} that {'repeats' if self._n_copies == 1 else 'repeat'} another"
        if hasattr(self._model, "oob_score_") and not self._have_copies(_MOST_LEFT_OUT):
            predicted = np.where(self._is_copied, np.nan, _out_of_bag(self._model))
            how = "out of bag" + f", without {copies} or the originals" * bool(self._n_copies)
        else:
            predicted = self._cross_validated(self._folds(seed))
            how = "cross-validated" + f", keeping {copies} in the original's fold" * bool(self._n_copies)
        scored = self._has_weight & ~np.isnan(predicted)
        if not scored.any():
            say("Score: there are too few rows to hold any out.")
            return
        truth, weights = self._truth[scored], self._weights(scored)
        say(f"Score, {how}:")
        say_scores(
            scores_of(truth, predicted[scored], weights, self._classifies),
            scores_of(truth, self._constant, weights, self._classifies),
            self.baseline,
        )

    @property
    def _n_copies(self) -> int:
        return int(np.count_nonzero(self._originals != np.arange(len(self._originals))))

    def _have_copies(self, share: float) -> bool:
        """Return whether more than this share of the rows, or of any class, are copies or their originals."""
        groups = self._truth if self._classifies else np.zeros(len(self._truth), np.intp)
        copied, present = (np.bincount(groups, rows) for rows in (self._is_copied, self._has_weight))
        return bool((copied > share * present).any())

    def _coded(self, targets: Array) -> Array:
        return np.searchsorted(self._model.classes_, targets) if self._classifies else targets

    def _weights(self, rows: Array) -> Any:
        return None if self._training.weights is None else self._training.weights[rows]

    def _find_originals(self) -> Longs:
        """A copy may have been given an identifier of its own, so those columns do not count."""
        table, rows = self._table, np.flatnonzero(self._has_weight)
        features = [f for f in range(table.schema.n_features) if f not in self._training.identifiers]
        is_whole = len(rows) == table.n_rows and not self._training.identifiers
        values = table.values if is_whole else table.values[np.ix_(rows, features)]
        categories = [k for k, feature in enumerate(features) if feature in table.schema.level_counts]
        found = np.arange(table.n_rows)
        found[rows] = rows[originals(values, categories)]
        return found

    def _folds(self, seed: int) -> Array:
        """Deal the rows that count to the folds, class by class, so that even a class of one row is no error."""
        is_original = self._originals == np.arange(len(self._truth))
        rows = np.random.default_rng(seed).permutation(np.flatnonzero(self._has_weight & is_original))
        if self._classifies:
            rows = rows[np.argsort(self._truth[rows], kind="stable")]
        folds = np.full(len(self._truth), -1)
        folds[rows] = np.arange(len(rows)) % N_FOLDS
        return folds[self._originals]

    def _cross_validated(self, folds: Array) -> Array:
        predicted = np.full(len(folds), np.nan)
        for fold in progress(range(folds.max() + 1 if folds.max() else 0), "Cross-validating"):
            test = np.flatnonzero(folds == fold)
            predicted[test] = self._coded(self._fitted_on(folds != fold).predict(self._table.take(test)))
        return predicted

    def _fitted_on(self, is_trained: Bools) -> Any:
        """A class that these rows lack gets a row of no weight, since `class_weight` and `costs` may name it."""
        rows, weights = np.flatnonzero(is_trained), self._weights(is_trained)
        if self._classifies:
            classes, firsts = np.unique(self._truth, return_index=True)
            if len(absent := firsts[~np.isin(classes, self._truth[rows])]):
                weights = np.pad(np.ones(len(rows)) if weights is None else weights, (0, len(absent)))
                rows = np.concatenate([rows, absent])
        return unfitted_twin(self._model).fit(self._table.take(rows), self._training.targets[rows], weights)


def unfitted_twin(model: Any) -> Any:
    """Return an estimator to score a fitted one by. It skips the work out of bag, and keeps what that chose."""
    settings = model.get_params()
    chosen = {name: getattr(model, f"{name}_") for name, value in settings.items() if value == "oob"}
    quiet = {name: False for name in ("oob_score", "verbose") if name in settings}
    return clone(model).set_params(**chosen, **quiet)


def _out_of_bag(model: Any) -> Array:
    if hasattr(model, "oob_prediction_"):
        return np.asarray(model.oob_prediction_)
    shares = model.oob_decision_function_
    return np.where(np.isnan(shares[:, 0]), np.nan, model.model_.decide(shares)[0])
