"""Bagging."""

from typing import Any

import numpy as np
from sklearn.utils.metaestimators import available_if

from hornbeam.arrays import Array, Floats
from hornbeam.estimators.bagging_base import Bagging
from hornbeam.estimators.bagging_members import is_ours
from hornbeam.estimators.base import Classifier, Regressor
from hornbeam.estimators.ensemble import ClassifierEnsemble, RegressorEnsemble
from hornbeam.estimators.foreign import ForeignCommittee
from hornbeam.estimators.parameters import (
    estimator,
)
from hornbeam.estimators.trees import DecisionTreeClassifier, DecisionTreeRegressor


@estimator
class BaggingClassifier(Classifier, Bagging, ClassifierEnsemble):
    """Copies of a classifier, each fitted on a random draw of rows and columns. Their probabilities are averaged.

    Members without `predict_proba` vote.

    Parameters
    ----------
    estimator : an estimator with fit and predict or None, default=None
        What to fit many times. None is a decision tree.
    n_estimators : an int in the range [1, inf), default=10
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
    oob_score : a bool or a callable, default=False
        Whether to score each row with the members that did not draw it. That sets `oob_score_` (accuracy, R2, or a
        given ``metric(y_true, y_pred)``) and `oob_decision_function_` or `oob_prediction_`.
    calibrate : a bool, default=False
        Whether to calibrate the probabilities on the out-of-bag rows, so that 0.1 means one case in ten.
    max_features : an int in the range [1, inf) or a float in the range (0.0, 1.0], default=1.0
        How many columns each member draws: a count or a share.
    bootstrap_features : a bool, default=False
        Whether columns are drawn with replacement.
    random_state : an int from 0 to 2**32 - 1, a RandomState or None, default=None
        The seed. It gives the same model for any number of threads.
    threshold : a dict such as {'fraud': 0.1} or None, default=None
        With two classes, {class: probability}: predict that class from this probability up. `set_params` changes
        it on a fitted model.
    costs : a dict or None, default=None
        The cost of each kind of error, as {(true, predicted): cost}; others cost 1. `predict` then gives the class
        of least expected cost. `set_params` changes it on a fitted model.

    Attributes
    ----------
    classes_
        The sorted class labels; with several outputs, a list of them.
    estimator_
        An unfitted copy of the estimator that is bagged.
    estimators_
        The fitted members. Member i takes the columns ``estimators_features_[i]``.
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
    model_
        The fitted model, as plain arrays.
    n_classes_
        The number of classes; with several outputs, a list of them.
    n_features_in_
        The number of columns in the training table.
    n_outputs_
        The number of columns in y.
    oob_decision_function_
        With `oob_score`, each row's class probabilities from the members that did not draw it.
    oob_score_
        With `oob_score`, the score of the rows as predicted by the members that did not draw them.

    Examples
    --------
    >>> X = [[1, 0], [2, 1], [3, 0], [7, 1], [8, 0], [9, 1]]
    >>> model = BaggingClassifier(random_state=0).fit(X, ["low"] * 3 + ["high"] * 3)
    >>> model.predict([[2, 1], [8, 0]]).tolist()
    ['low', 'high']
    """

    _usual_member = DecisionTreeClassifier
    _takes_several_outputs = False

    def _learner_settings(self) -> dict[str, Any]:
        """Unless the ensemble has a threshold or costs, those of its members apply to their mean."""
        owner = self._template if is_ours(self._template) and not (self.threshold or self.costs) else self
        return {"threshold": owner.threshold, "costs": owner.costs}

    def predict(self, X: Any, **params: Any) -> Array:
        """Return each row's class, as in any classifier. `params` is metadata for the members."""
        model, table = self._asked(X, "predict", params)
        return model.predict(table, self.n_jobs)

    def predict_proba(self, X: Any, **params: Any) -> Floats:
        """Return the members' mean class probabilities, in the order of `classes_`."""
        model, table = self._asked(X, "predict_proba", params)
        return model.scores(table, self.n_jobs)

    def predict_log_proba(self, X: Any, **params: Any) -> Floats:
        """Return the logarithms of `predict_proba`."""
        model, table = self._asked(X, "predict_log_proba", params)
        if (
            isinstance(model, ForeignCommittee)
            and not model.link
            and hasattr(model.members[0], "predict_log_proba")
        ):
            return model.log_scores(table, self.n_jobs)
        with np.errstate(divide="ignore"):
            return np.log(model.scores(table, self.n_jobs))

    @available_if(lambda self: hasattr(self._template, "decision_function"))
    def decision_function(self, X: Any, **params: Any) -> Floats:
        """Return the mean of the members' decision functions."""
        model, table = self._asked(X, "decision_function", params)
        if not isinstance(model, ForeignCommittee):
            raise ValueError("The fitted members are trees, which have no decision function. Fit again.")
        return model.decision_values(table, self.n_jobs)


@estimator
class BaggingRegressor(Regressor, Bagging, RegressorEnsemble):
    """Copies of a regressor, each fitted on a random draw of rows and columns. Their predictions are averaged.

    Parameters
    ----------
    estimator : an estimator with fit and predict or None, default=None
        What to fit many times. None is a decision tree.
    n_estimators : an int in the range [1, inf), default=10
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
    oob_score : a bool or a callable, default=False
        Whether to score each row with the members that did not draw it. That sets `oob_score_` (accuracy, R2, or a
        given ``metric(y_true, y_pred)``) and `oob_decision_function_` or `oob_prediction_`.
    max_features : an int in the range [1, inf) or a float in the range (0.0, 1.0], default=1.0
        How many columns each member draws: a count or a share.
    bootstrap_features : a bool, default=False
        Whether columns are drawn with replacement.
    random_state : an int from 0 to 2**32 - 1, a RandomState or None, default=None
        The seed. It gives the same model for any number of threads.

    Attributes
    ----------
    estimator_
        An unfitted copy of the estimator that is bagged.
    estimators_
        The fitted members. Member i takes the columns ``estimators_features_[i]``.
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
    model_
        The fitted model, as plain arrays.
    n_features_in_
        The number of columns in the training table.
    n_outputs_
        The number of columns in y.
    oob_prediction_
        With `oob_score`, each row's prediction from the members that did not draw it.
    oob_score_
        With `oob_score`, the score of the rows as predicted by the members that did not draw them.

    Examples
    --------
    >>> X = [[1, 0], [2, 1], [3, 0], [7, 1], [8, 0], [9, 1]]
    >>> model = BaggingRegressor(random_state=0).fit(X, [0, 0, 0, 1, 1, 1])
    >>> model.predict([[2, 1], [8, 0]]).round().tolist()
    [0.0, 1.0]
    """

    _usual_member = DecisionTreeRegressor

    def predict(self, X: Any, **params: Any) -> Floats:
        """Return the members' mean prediction. `params` is metadata for them."""
        model, table = self._asked(X, "predict", params)
        return model.predict(table, self.n_jobs)
