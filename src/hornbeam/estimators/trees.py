"""Single greedy trees."""

from typing import Any

from hornbeam.arrays import Array
from hornbeam.estimators.base import Classifier, Regressor
from hornbeam.estimators.growth import Greedy, class_weight, number_criterion
from hornbeam.estimators.parameters import estimator, inherited
from hornbeam.estimators.tree_base import NOT_METADATA, GreedyTree


@estimator
class DecisionTreeClassifier(Classifier, GreedyTree):
    """A classification tree (CART) with exact splits.

    Examples
    --------
    >>> DecisionTreeClassifier().fit([[0, 0], [1, 1]], [0, 1]).predict([[2, 2]])
    array([1])
    """

    class_weight: Any = class_weight()

    __metadata_request__predict = __metadata_request__predict_proba = NOT_METADATA

    def predict(self, X: Any, check_input: bool = True) -> Array:
        return super().predict(X)

    def predict_proba(self, X: Any, check_input: bool = True) -> Any:
        return super().predict_proba(X)


@estimator
class DecisionTreeRegressor(Regressor, GreedyTree):
    """A regression tree (CART) with exact splits.

    Examples
    --------
    >>> DecisionTreeRegressor().fit([[0, 0], [2, 2]], [0.5, 2.5]).predict([[1, 1]])
    array([0.5])
    """

    criterion: str = number_criterion()

    __metadata_request__predict = NOT_METADATA

    def predict(self, X: Any, check_input: bool = True) -> Array:
        return super().predict(X)


@estimator
class ExtraTreeClassifier(DecisionTreeClassifier):
    """A classification tree that tries one random threshold per feature. It is meant for ensembles.

    Examples
    --------
    >>> X = [[1, 0], [2, 1], [3, 0], [7, 1], [8, 0], [9, 1]]
    >>> model = ExtraTreeClassifier(random_state=0).fit(X, ["low"] * 3 + ["high"] * 3)
    >>> model.predict([[2, 1], [8, 0]]).tolist()
    ['low', 'high']
    """

    splitter: str = inherited(GreedyTree, "splitter", "random")
    max_features: float | str | None = inherited(Greedy, "max_features", "sqrt")


@estimator
class ExtraTreeRegressor(DecisionTreeRegressor):
    """A regression tree that tries one random threshold per feature. It is meant for ensembles.

    Examples
    --------
    >>> X = [[1, 0], [2, 1], [3, 0], [7, 1], [8, 0], [9, 1]]
    >>> model = ExtraTreeRegressor(random_state=0).fit(X, [0, 0, 0, 1, 1, 1])
    >>> model.predict([[2, 1], [8, 0]]).round().tolist()
    [0.0, 1.0]
    """

    splitter: str = inherited(GreedyTree, "splitter", "random")
    max_features: float | str | None = inherited(Greedy, "max_features", 1.0)
