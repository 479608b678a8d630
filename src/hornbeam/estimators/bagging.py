"""Bagging."""

from typing import Any

import numpy as np
from sklearn.utils.metaestimators import available_if

from hornbeam.arrays import Array, Floats
from hornbeam.estimators.bagging_base import Bagging
from hornbeam.estimators.base import Classifier, Regressor
from hornbeam.estimators.ensemble import ClassifierEnsemble, RegressorEnsemble
from hornbeam.estimators.foreign import ForeignCommittee
from hornbeam.estimators.parameters import (
    estimator,
)
from hornbeam.estimators.trees import DecisionTreeClassifier, DecisionTreeRegressor


@estimator
class BaggingClassifier(Classifier, ClassifierEnsemble, Bagging):
    """Copies of a classifier, each fitted on a random draw of rows and columns. Their probabilities are averaged.

    Members without `predict_proba` vote.

    Examples
    --------
    >>> X = [[1, 0], [2, 1], [3, 0], [7, 1], [8, 0], [9, 1]]
    >>> model = BaggingClassifier(random_state=0).fit(X, ["low"] * 3 + ["high"] * 3)
    >>> model.predict([[2, 1], [8, 0]]).tolist()
    ['low', 'high']
    """

    _usual_member = DecisionTreeClassifier
    _takes_several_outputs = False

    def predict(self, X: Any, **params: Any) -> Array:
        """Return each row's most probable class. `params` is metadata for the members."""
        model, table = self._asked(X, "predict", params)
        return model.predict(table, self.n_jobs)

    def predict_proba(self, X: Any, **params: Any) -> Floats:
        """Return the members' mean class probabilities, in the order of `classes_`."""
        model, table = self._asked(X, "predict_proba", params)
        return model.scores(table, self.n_jobs)

    def predict_log_proba(self, X: Any, **params: Any) -> Floats:
        """Return the logarithms of `predict_proba`."""
        model, table = self._asked(X, "predict_log_proba", params)
        if isinstance(model, ForeignCommittee) and hasattr(model.members[0], "predict_log_proba"):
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
class BaggingRegressor(Regressor, RegressorEnsemble, Bagging):
    """Copies of a regressor, each fitted on a random draw of rows and columns. Their predictions are averaged.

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
