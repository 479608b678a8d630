"""The isolation forest."""

import math
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from hornbeam.arrays import Array, Floats, Ints, Longs
from hornbeam.data.targets import Targets, TrainingSet, read_weights
from hornbeam.estimators.bagging_base import Bagging
from hornbeam.estimators.ensemble import Ensemble
from hornbeam.estimators.growth import Greedy
from hornbeam.estimators.parameters import estimator, fraction, inherited, one_of, parameter, whole
from hornbeam.estimators.trees import ExtraTreeRegressor
from hornbeam.grow.isolation.builder import depth_limit
from hornbeam.learn.isolation import OUTLIER, IsolationLearner, drawn_rows
from hornbeam.model.committee import members_of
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
    estimator_
        An unfitted tree with the settings that the members show.
    estimators_
        The trees, which predict the lengths of paths. Tree i takes the columns ``estimators_features_[i]``.
    estimators_features_
        The columns that each member drew, in ascending order.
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

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Learn what usual rows look like. Rows are drawn in proportion to `sample_weight`.

        `y` is ignored, and `groups` is refused, since no rows are held out.
        """
        made = vars(self).get("_members", ()) if self._kept else ()
        super().fit(X, y, sample_weight, groups=groups)
        if made and made[0].model_.schema == self.model_.schema.narrowed(self._fit.origins[0].features):
            self._members = (*made, *self.estimators_[len(made) :])  # a warm start keeps them as they are
        return self

    def _read_training_set(self, X: Any, y: Any, sample_weight: Any, groups: Any = None) -> TrainingSet:
        self._check_parameters()
        self._refuse_groups(groups)
        table = self._read_training_table(X)
        self._check_row_count(table.n_rows)
        return TrainingSet(table, Targets(np.zeros((table.n_rows, 1))), read_weights(sample_weight, table.n_rows))

    def _refuse_groups(self, groups: Any) -> None:
        if groups is not None:
            raise ValueError(
                "IsolationForest holds no rows out, so takes no groups. To give each group the same say, pass "
                "one over its number of rows as sample_weight."
            )

    def _check_row_count(self, n_rows: int) -> None:
        if isinstance(self.max_samples, Integral) and int(self.max_samples) > n_rows:
            warn(
                f"max_samples ({self.max_samples}) is greater than the total number of samples ({n_rows}). "
                "max_samples will be set to n_samples for estimation."
            )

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
    def estimator_(self) -> ExtraTreeRegressor:
        """An unfitted tree with the settings that the members show."""
        return ExtraTreeRegressor(max_features=1, max_depth=depth_limit(self.max_samples_))

    @property
    def estimators_(self) -> tuple[Any, ...]:
        """The trees, which predict the lengths of paths. Tree i takes the columns ``estimators_features_[i]``."""
        fit = self._fit
        if "_members" not in vars(self):
            lengths = replace(fit.model, classes=None, link=None, decision=None, bias=None)  # type: ignore[call-arg]
            models = members_of(lengths, [origin.features for origin in fit.origins])
            self._members = tuple(
                self.estimator_.set_params(random_state=origin.seed)._adopt(fit.for_member(model, origin.features))
                for origin, model in zip(fit.origins, models, strict=True)
            )
        return self._members

    @property
    def estimators_features_(self) -> list[Longs]:
        """The columns that each member drew, in ascending order."""
        return [
            np.array(range(self.n_features_in_) if own.features is None else own.features)
            for own in self._fit.origins
        ]

    @property
    def estimators_samples_(self) -> list[Ints]:
        """The rows that each member drew, with their repeats."""
        return [drawn_rows([origin])[0].astype(np.int32) for origin in self._fit.origins]
