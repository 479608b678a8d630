"""The survival forest."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from hornbeam.arrays import Floats, Longs
from hornbeam.data.follow_up import read_follow_up, read_times
from hornbeam.data.targets import TargetReader, read_weights
from hornbeam.estimators.base import present
from hornbeam.estimators.ensemble import Ensemble
from hornbeam.estimators.growth import Greedy
from hornbeam.estimators.parameters import FLAG, estimator, inherited, parameter
from hornbeam.estimators.trees import DecisionTreeRegressor
from hornbeam.grow.greedy.survival import Survival
from hornbeam.learn.forest import ForestLearner
from hornbeam.learn.growth import Growth
from hornbeam.learn.survival_metrics import concordance
from hornbeam.model.additive import Additive
from hornbeam.model.distributions import Distributions

_LIMITS = ("max_depth", "min_samples_split", "min_samples_leaf", "max_features")


@estimator
class SurvivalForest(Ensemble):
    """A random forest for the time until an event, which some rows had not had when they were last seen.

    Parameters
    ----------
    n_estimators : an int in the range [1, inf), default=100
        The number of members.
    categorical_features : 'from_dtype', a sequence or None, default='from_dtype'
        The columns whose values are unordered levels: a mask, positions or names. 'from_dtype' takes the string
        and categorical columns.
    bootstrap : a bool, default=True
        Whether each member draws its rows with replacement, in proportion to their weights.
    max_samples : an int in the range [1, inf), a float in the range (0.0, inf) or None, default=None
        How many rows each member draws: a count, a share of the rows of positive weight, or None for as many as
        there are.
    n_jobs : an int other than 0 or None, default=None
        Threads for fitting and predicting. -1 is every core, and None as many as OMP_NUM_THREADS allows.
    verbose : an int in the range [0, inf) or a bool, default=0
        Whether to show a progress bar while fitting.
    warm_start : a bool, default=False
        Whether `fit` keeps the fitted members and only adds more.
    max_depth : an int in the range [1, inf) or None, default=None
        The most splits from the root to a leaf.
    min_samples_split : an int in the range [2, inf) or a float in the range (0.0, 1.0], default=2
        The fewest distinct rows in a node that splits. A float is a share of the rows.
    min_samples_leaf : an int in the range [1, inf) or a float in the range (0.0, 1.0), default=15
        The fewest distinct rows in a leaf. A float is a share of the rows.
    max_features : see below, default='sqrt'
        How many random features each node tries, among those that vary in it: a count, a share or a function of
        the number of features, or None for all. It takes an int in the range [1, inf), a float in the range (0.0,
        1.0], 'sqrt', 'log2' or None.
    oob_score : a bool, default=False
        Whether to score each row with the trees that did not draw it. That sets `oob_score_` and
        `oob_prediction_`.
    random_state : an int from 0 to 2**32 - 1, a RandomState or None, default=None
        The seed. It gives the same model for any number of threads.

    Attributes
    ----------
    estimators_
        The trees, as regression trees that predict the risk.
    estimators_samples_
        The rows that each member drew, with their repeats.
    event_times_
        The distinct times at which a leaf has an event, in ascending order.
    feature_importances_
        Each feature's share of the drop in impurity. It favours features with many values.
    feature_names_in_
        The names of the training table's columns, if they were all strings.
    is_categorical_
        Which columns split by sets of levels, or None if none does.
    model_
        The fitted model, as plain arrays.
    n_features_in_
        The number of columns in the training table.
    n_outputs_
        The number of columns in y.
    oob_prediction_
        With `oob_score`, each row's risk from the trees that did not draw it.
    oob_score_
        With `oob_score`, the concordance of `oob_prediction_`.

    Examples
    --------
    >>> X = [[0], [0], [0], [1], [1], [1]]
    >>> y = {"time": [1, 2, 3, 4, 5, 6], "event": [1, 1, 1, 1, 0, 0]}
    >>> forest = SurvivalForest(min_samples_leaf=3, bootstrap=False).fit(X, y)
    >>> forest.predict_survival([[0], [1]], [2, 5]).round(2)
    array([[0.33, 0.  ],
           [1.  , 0.67]])
    """

    max_depth: int | None = inherited(Greedy, "max_depth", None)
    min_samples_split: float = inherited(Greedy, "min_samples_split", 2)
    min_samples_leaf: float = inherited(Greedy, "min_samples_leaf", 15)
    max_features: float | str | None = inherited(Greedy, "max_features", "sqrt")
    oob_score: bool = parameter(
        False,
        "Whether to score each row with the trees that did not draw it. That sets `oob_score_` and "
        "`oob_prediction_`.",
        FLAG,
    )
    random_state: Any = inherited(Greedy, "random_state", None)

    _takes_several_outputs: ClassVar[bool] = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Learn from a table. If this fails or is interrupted, the forest stays as it was.

        Parameters
        ----------
        X : data frame, array or sparse matrix of shape (n_rows, n_features)
            The features. NaN is a missing value.
        y : data frame or dict with the columns time and event, or scikit-survival's record array
            For how long each row was followed, and 1 if the event ended that or 0 if the row was censored.
        sample_weight : array of shape (n_rows,), default=None
            How many rows each row counts for. Zero leaves it out.
        groups : array of shape (n_rows,), default=None
            A label for each row, such as its hospital. Rows with one label are drawn together.
        """
        return super().fit(X, y, sample_weight, groups=groups)

    def _target_reader(self) -> TargetReader:
        return read_follow_up

    def _learner(self) -> ForestLearner:
        self._refuse_samples_without_bootstrap()
        return ForestLearner(
            growth=Growth(Survival, **{name: getattr(self, name) for name in _LIMITS}),
            scores_out_of_bag=bool(self.oob_score),
            metric=concordance,
            **self._ensemble_settings(),
        )

    @property
    def model_(self) -> Additive:
        """The fitted model, as plain arrays."""
        return self._fit.model  # type: ignore[return-value]

    def predict(self, X: Any) -> Floats:
        """Return each row's risk, which is higher for an earlier event.

        It is the row's hazard over that of the training rows as a whole, across their times of follow-up.
        """
        model = self.model_
        return model.predict(self._read(X, model), self.n_jobs)

    def predict_survival(self, X: Any, times: Any = None) -> Floats:
        """Return each row's probability of having had no event, up to and with each of the times.

        Parameters
        ----------
        X : data frame, array or sparse matrix of shape (n_rows, n_features)
            The features.
        times : number or sequence of numbers, default=None
            In the unit of the training times, and in any order. None is `event_times_`. The curves are flat after
            the last of those, since the forest knows nothing of later times.

        Returns
        -------
        array of shape (n_rows, n_times), or (n_rows,) for one number
        """
        return self._curves(Distributions.survival, X, times)

    def predict_cumulative_hazard(self, X: Any, times: Any = None) -> Floats:
        """Return the mean of the Nelson-Aalen estimates in each row's leaves, as `predict_survival` does."""
        return self._curves(Distributions.cumulative_hazard, X, times)

    def _curves(self, method: Any, X: Any, times: Any) -> Floats:
        model, asked = self.model_, self.event_times_ if times is None else read_times(times)
        curves: Floats = method(Distributions(model, self._read(X, model), self.n_jobs), asked.ravel())
        return curves if asked.ndim else curves[:, 0]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return Harrell's concordance: how often, of two rows, the one that failed first has the higher risk."""
        risks = self.predict(X)
        return concordance(read_follow_up(y, len(risks)).values, risks, read_weights(sample_weight, len(risks)))

    def apply(self, X: Any) -> Longs:
        """Return a (rows, trees) matrix with the node number of each row's leaf in each tree."""
        model = self.model_
        return model.predictor.leaves(self._read(X, model), self.n_jobs)

    @property
    def event_times_(self) -> Floats:
        """The distinct times at which a leaf has an event, in ascending order."""
        return np.unique(self.model_.steps.at)

    @property
    def oob_score_(self) -> float:
        """With `oob_score`, the concordance of `oob_prediction_`."""
        return float(present(self._fit.out_of_bag, "oob_score_", "oob_score=True").score)

    @property
    def oob_prediction_(self) -> Floats:
        """With `oob_score`, each row's risk from the trees that did not draw it."""
        found = self._fit.out_of_bag
        return present(found and found.scores, "oob_prediction_", "oob_score=True")[:, 0]

    @property
    def estimators_(self) -> tuple[DecisionTreeRegressor, ...]:
        """The trees, as regression trees that predict the risk."""
        fit, model = self._fit, self.model_
        if "_members" not in vars(self):
            fits = (fit.for_member(replace(model, trees=(tree,))) for tree in model.trees)
            self._members = tuple(DecisionTreeRegressor()._adopt(own) for own in fits)
        return self._members

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
