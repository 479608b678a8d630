"""Random forests and extra trees."""

from hornbeam.estimators.ensemble import Ensemble
from hornbeam.estimators.forest_base import ForestClassifier, ForestRegressor
from hornbeam.estimators.parameters import estimator, inherited
from hornbeam.estimators.trees import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
)


@estimator
class RandomForestClassifier(ForestClassifier):
    """A random forest for classes: exact trees on bootstrap samples, whose nodes try a few random features.

    Examples
    --------
    >>> X = [[1, 0], [2, 1], [3, 0], [7, 1], [8, 0], [9, 1]]
    >>> model = RandomForestClassifier(random_state=0).fit(X, ["low"] * 3 + ["high"] * 3)
    >>> model.predict([[2, 1], [8, 0]]).tolist()
    ['low', 'high']
    """

    _member = DecisionTreeClassifier


@estimator
class RandomForestRegressor(ForestRegressor):
    """A random forest for numbers: exact trees on bootstrap samples.

    Examples
    --------
    >>> X = [[1, 0], [2, 1], [3, 0], [7, 1], [8, 0], [9, 1]]
    >>> model = RandomForestRegressor(random_state=0).fit(X, [0, 0, 0, 1, 1, 1])
    >>> model.predict([[2, 1], [8, 0]]).round().tolist()
    [0.0, 1.0]
    """

    _member = DecisionTreeRegressor


@estimator
class ExtraTreesClassifier(ForestClassifier):
    """Extremely randomised trees for classes: each node tries one random threshold per feature.

    Examples
    --------
    >>> X = [[1, 0], [2, 1], [3, 0], [7, 1], [8, 0], [9, 1]]
    >>> model = ExtraTreesClassifier(random_state=0).fit(X, ["low"] * 3 + ["high"] * 3)
    >>> model.predict([[2, 1], [8, 0]]).tolist()
    ['low', 'high']
    """

    _member = ExtraTreeClassifier
    bootstrap: bool = inherited(Ensemble, "bootstrap", False)


@estimator
class ExtraTreesRegressor(ForestRegressor):
    """Extremely randomised trees for numbers: each node tries one random threshold per feature.

    Examples
    --------
    >>> X = [[1, 0], [2, 1], [3, 0], [7, 1], [8, 0], [9, 1]]
    >>> model = ExtraTreesRegressor(random_state=0).fit(X, [0, 0, 0, 1, 1, 1])
    >>> model.predict([[2, 1], [8, 0]]).round().tolist()
    [0.0, 1.0]
    """

    _member = ExtraTreeRegressor
    bootstrap: bool = inherited(Ensemble, "bootstrap", False)
