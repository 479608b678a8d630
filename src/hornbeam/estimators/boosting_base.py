"""What all boosters share: predicting round by round, warm starts, and rows to stop by."""

from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np

from hornbeam.arrays import Array, Floats
from hornbeam.data.table import encode_table
from hornbeam.data.targets import TrainingSet, read_labels, read_numbers, read_weights
from hornbeam.estimators.base import Classifier, Regressor
from hornbeam.estimators.ensemble import Ensemble
from hornbeam.estimators.growth import Greedy
from hornbeam.estimators.parameters import (
    FLAG,
    NONE,
    SEQUENCE,
    estimator,
    inherited,
    number,
    one_of,
    parameter,
)
from hornbeam.estimators.warm_start import WarmStarting
from hornbeam.learn.boosting.learner import BoostingLearner
from hornbeam.learn.fit import Fit
from hornbeam.learn.history import History
from hornbeam.model.additive import Additive
from hornbeam.model.model import squeeze_outputs


def learning_rate() -> Any:
    """Declare scikit-learn's parameter of that name."""
    return parameter(0.1, "What each tree's values are multiplied by.", number(0, ends="[)"))


@estimator
class Booster(WarmStarting):
    """A sum of trees, each of which mends the errors of those before it."""

    monotonic_cst: Any = inherited(Greedy, "monotonic_cst", None)
    warm_start: bool = parameter(False, "Whether `fit` keeps the fitted trees and only adds more rounds.", FLAG)
    random_state: Any = inherited(Greedy, "random_state", None)
    n_jobs: int | None = inherited(Ensemble, "n_jobs", None)
    verbose: int = inherited(Ensemble, "verbose", 0)

    _takes_several_outputs: ClassVar[bool] = False
    _takes_sparse: ClassVar[bool] = False

    def _learner(self) -> BoostingLearner:
        raise NotImplementedError

    def _booster_settings(self, rounds: str) -> dict[str, Any]:
        """Return the fields that every `BoostingLearner` has, given the parameter that counts the rounds."""
        setting, kept = getattr(self, rounds), self._kept
        n_rounds = 0 if isinstance(setting, str) else int(setting)  # 'auto'
        if kept and 0 < n_rounds < self.n_iter_:
            raise ValueError(
                f"{rounds}={n_rounds} must be larger than or equal to n_iter_={self.n_iter_} "
                "when warm_start==True."
            )
        return self._learner_settings() | {
            "n_rounds": n_rounds,
            "kept": kept,
            "seed": self.random_state,
            "n_jobs": self.n_jobs,
            "progress": type(self).__name__ if self.verbose else None,
        }

    def _stages(self, X: Any) -> Iterator[tuple[Additive, Floats]]:
        """Yield the model, and its raw scores after each round."""
        fit = self._fit
        assert isinstance(fit.model, Additive)
        table = self._read(X, fit.model)
        for raw in fit.model.staged_raw_scores(table, _history(fit).trees_per_round, self.n_jobs):
            yield fit.model, raw

    @property
    def _history(self) -> History:
        return _history(self._fit)

    @property
    def model_(self) -> Additive:
        """The fitted model, as plain arrays."""
        return self._fit.model  # type: ignore[return-value]

    @property
    def n_iter_(self) -> int:
        """The number of rounds in the model."""
        return len(self.model_.trees) // self._history.trees_per_round

    @property
    def n_trees_per_iteration_(self) -> int:
        """The number of trees in each round."""
        return self._history.trees_per_round

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share of what the splits gain. It favours features with many values."""
        return self.model_.importances()


@estimator
class BinnedBooster(Booster):
    """A booster whose trees split between bins of each feature's values."""

    interaction_cst: Any = parameter(
        None,
        "The sets of features, by position or name, that one path of a tree may test together. Features that no "
        "set names make one more. 'pairwise' allows any two, and 'no_interactions' one.",
        one_of("pairwise", "no_interactions"),
        SEQUENCE,
        NONE,
    )

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Learn from a table. If this fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X : data frame or array of shape (n_rows, n_features)
            The features. NaN is a missing value.
        y : array of shape (n_rows,)
            The targets.
        sample_weight : array of shape (n_rows,), default=None
            How many rows each row counts for. Zero leaves it out.
        groups : array of shape (n_rows,), default=None
            A label for each row, such as its customer. Rows with one label are held out together.
        X_val, y_val, sample_weight_val : default=None
            Rows that only decide when to stop, such as those of later dates. Then none of X is held out.
        """
        data = self._read_training_set(X, y, sample_weight, groups)
        validation = self._read_validation_set(data, X_val, y_val, sample_weight_val)
        return self._adopt(self._learner(validation).fit(data))

    def _learner(self, validation: TrainingSet | None = None) -> BoostingLearner:
        raise NotImplementedError

    def _read_validation_set(self, data: TrainingSet, X: Any, y: Any, weights: Any) -> TrainingSet | None:
        if X is None and y is None and weights is None:
            return None
        if X is None or y is None:
            given = "X_val" if X is not None else "sample_weight_val" if y is None else "y_val"
            lacking = "X_val" if X is None else "y_val"
            raise ValueError(f"{given} is provided, but {lacking} was not provided.")
        classes = kept.model.classes if (kept := self._kept) else data.targets.classes
        try:
            table = encode_table(X, data.table.schema, type(self).__name__)
            table.refuse_infinity()
            targets = (read_labels if classes else read_numbers)(y, table.n_rows)
            self._check_shapes(table, targets.n_outputs)
            return TrainingSet(table, targets.coded_like(classes, 1), read_weights(weights, table.n_rows))
        except ValueError as error:
            raise ValueError(f"In X_val, y_val or sample_weight_val: {error}") from error

    def get_metadata_routing(self) -> Any:
        """Return what metadata routing is to pass on. With automatic requests, that includes validation rows."""
        requests = super().get_metadata_routing()
        if hasattr(requests.fit, "add_auto_request"):  # since scikit-learn 1.10
            requests.fit.add_auto_request("X_val", "y_val", "sample_weight_val")
        return requests


class BoostedClassifier(Classifier, Booster):
    def decision_function(self, X: Any) -> Floats:
        """Return the raw scores: the log-odds of the second of two classes, or else a column for each class."""
        model = self.model_
        return squeeze_outputs(model.raw_scores(self._read(X, model), self.n_jobs))

    def staged_decision_function(self, X: Any) -> Iterator[Floats]:
        """Yield `decision_function` as it is after each round."""
        return (squeeze_outputs(raw) for _, raw in self._stages(X))

    def staged_predict_proba(self, X: Any) -> Iterator[Floats]:
        """Yield `predict_proba` as it is after each round."""
        return (model.linked(raw) for model, raw in self._stages(X))

    def staged_predict(self, X: Any) -> Iterator[Array]:
        """Yield `predict` as it is after each round."""
        return (model.labels(model.decide(model.linked(raw))) for model, raw in self._stages(X))


class BoostedRegressor(Regressor, Booster):
    def staged_predict(self, X: Any) -> Iterator[Array]:
        """Yield `predict` as it is after each round."""
        return (model.linked(raw)[:, 0] for model, raw in self._stages(X))


def _history(fit: Fit) -> History:
    return fit.history or History(0, 1, *np.empty((3, 0)))
