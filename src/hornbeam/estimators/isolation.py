"""The isolation forest."""

import math
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from hornbeam.arrays import Array, Floats
from hornbeam.data.targets import Targets, TrainingSet, read_weights
from hornbeam.estimators.bagging_base import Bagging
from hornbeam.estimators.ensemble import Ensemble
from hornbeam.estimators.growth import Greedy
from hornbeam.estimators.parameters import estimator, fraction, inherited, one_of, parameter, whole
from hornbeam.estimators.trees import ExtraTreeRegressor
from hornbeam.learn.fit import Fit
from hornbeam.learn.isolation import OUTLIER, IsolationLearner
from hornbeam.model.additive import Additive
from hornbeam.model.decisions import Threshold
from hornbeam.warning import warn

_USUAL_ROWS = 256


@estimator
class IsolationForest(OutlierMixin, Ensemble):
    """Finds outliers: the rows that few random splits tell apart from the others. It needs no target.

    Parameters
    ----------
    n_estimators : an int in the range [1, inf), default=100
        The number of members.
    categorical_features : 'from_dtype', a sequence or None, default='from_dtype'
        The columns whose values are unordered levels: a mask, positions or names. 'from_dtype' takes the string
        and categorical columns.
    bootstrap : a bool, default=False
        Whether each member draws its rows with replacement, in proportion to their weights.
    max_samples : 'auto', an int in the range [1, inf) or a float in the range (0.0, 1.0], default='auto'
        How many rows each tree draws: a count, a share, or 'auto' for 256 or all if there are fewer.
    n_jobs : an int other than 0 or None, default=None
        Threads for fitting and predicting. -1 is every core, and None as many as OMP_NUM_THREADS allows.
    verbose : an int in the range [0, inf) or a bool, default=0
        Whether to show a progress bar while fitting.
    warm_start : a bool, default=False
        Whether `fit` keeps the fitted members and only adds more.
    contamination : 'auto' or a float in the range (0.0, 0.5], default='auto'
        The share of the training rows that are called outliers. 'auto' calls those with an anomaly score above one
        half.
    max_features : an int in the range [1, inf) or a float in the range (0.0, 1.0], default=1.0
        How many columns each member draws: a count or a share.
    random_state : an int from 0 to 2**32 - 1, a RandomState or None, default=None
        The seed. It gives the same model for any number of threads.

    Attributes
    ----------
    estimators_
        The trees, as regression trees that predict the length of a row's path. Each takes all columns.
    estimators_samples_
        The rows that each member drew, with their repeats.
    feature_importances_
        Each feature's share of the drop in impurity. It favours features with many values.
    feature_names_in_
        The names of the training table's columns, if they were all strings.
    is_categorical_
        Which columns split by sets of levels, or None if none does.
    max_samples_
        The number of rows that each tree drew.
    model_
        The fitted model, as plain arrays.
    n_features_in_
        The number of columns in the training table.
    n_outputs_
        The number of columns in y.
    offset_
        The lowest `score_samples` of a row that is no outlier.

    Examples
    --------
    >>> X = [[0.0], [0.1], [0.2], [0.3], [0.4], [9.0]]
    >>> IsolationForest(random_state=0).fit(X).predict([[0.2], [8.0]])
    array([ 1, -1])
    """

    max_samples: Any = parameter(
        "auto",
        f"How many rows each tree draws: a count, a share, or 'auto' for {_USUAL_ROWS} or all if there are fewer.",
        one_of("auto"),
        whole(1),
        fraction(),
    )
    contamination: Any = parameter(
        "auto",
        "The share of the training rows that are called outliers. 'auto' calls those with an anomaly score above "
        "one half.",
        one_of("auto"),
        fraction("(]", 0.5),
    )
    max_features: float = inherited(Bagging, "max_features", 1.0)
    bootstrap: bool = inherited(Ensemble, "bootstrap", False)
    random_state: Any = inherited(Greedy, "random_state", None)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:  # type: ignore[override]
        """Learn what usual rows look like. `y` is ignored, and rows are drawn in proportion to `sample_weight`."""
        return super().fit(X, y, sample_weight)

    def _read_training_set(self, X: Any, y: Any, sample_weight: Any, groups: Any = None) -> TrainingSet:
        self._check_parameters()
        table = self._read_training_table(X)
        if isinstance(self.max_samples, Integral) and int(self.max_samples) > table.n_rows:
            warn(
                f"max_samples ({self.max_samples}) is greater than the total number of samples ({table.n_rows}). "
                "max_samples will be set to n_samples for estimation."
            )
        return TrainingSet(table, Targets(np.zeros((table.n_rows, 1))), read_weights(sample_weight, table.n_rows))

    def _learner(self) -> IsolationLearner:
        settings = self._ensemble_settings()
        settings["max_samples"] = _USUAL_ROWS if isinstance(self.max_samples, str) else self.max_samples
        return IsolationLearner(
            contamination=None if isinstance(self.contamination, str) else float(self.contamination),
            max_columns=self.max_features,
            **settings,
        )

    def predict(self, X: Any) -> Array:
        """Return -1 for each outlier, and 1 for each other row."""
        model = self.model_
        return model.predict(self._read(X, model), self.n_jobs)

    def score_samples(self, X: Any) -> Floats:
        """Return each row's anomaly score, negated: from -1 for the oddest rows, to 0."""
        model = self.model_
        return -model.scores(self._read(X, model), self.n_jobs)[:, OUTLIER]

    def decision_function(self, X: Any) -> Floats:
        """Return `score_samples` less `offset_`, which is negative for outliers."""
        return self.score_samples(X) - self.offset_

    @property
    def offset_(self) -> float:
        """The lowest `score_samples` of a row that is no outlier."""
        rule = self.model_.decision
        assert isinstance(rule, Threshold)
        return -math.nextafter(rule.level, 0)

    @property
    def max_samples_(self) -> int:
        """The number of rows that each tree drew."""
        return self._fit.origins[-1].sampling.n_drawn

    @property
    def estimators_(self) -> tuple[Any, ...]:
        """The trees, as regression trees that predict the length of a row's path. Each takes all columns."""
        model = self.model_
        assert isinstance(model, Additive)
        if "_members" not in vars(self):
            fits = (Fit(Additive(model.schema, None, (tree,)), columns=self._fit.columns) for tree in model.trees)
            self._members = tuple(ExtraTreeRegressor(max_features=1)._adopt(fit) for fit in fits)
        return self._members
