"""Single greedy trees."""

from numbers import Integral
from typing import Any, Self

from sklearn.utils import Bunch

from hornbeam.arrays import Array
from hornbeam.data.targets import TrainingSet
from hornbeam.estimators.base import Classifier, Regressor
from hornbeam.estimators.growth import Greedy, class_weight, count_features, draw_seeds, number_criterion
from hornbeam.estimators.parameters import estimator, inherited, one_of, parameter
from hornbeam.estimators.single import SingleTree
from hornbeam.grow.nursery import Nursery
from hornbeam.grow.pruning import prune, pruning_path
from hornbeam.grow.sampling import RowSampling
from hornbeam.model.model import TreeModel
from hornbeam.model.tree import Tree
from hornbeam.threads import run_all, stop_flag


@estimator
class GreedyTree(SingleTree, Greedy):
    """One tree, grown from the root down and pruned by cost-complexity."""

    splitter: str = parameter(
        "best", "Whether to try every threshold of a feature, or one at random.", one_of("best", "random")
    )

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        return super().fit(X, y, sample_weight)

    def _learn(self, data: TrainingSet) -> dict[str, Any]:
        tree = prune(self._grow(data), self.ccp_alpha)
        return {"_model": TreeModel(data.table.schema, data.targets.classes, (tree,))}

    def _grow(self, data: TrainingSet) -> Tree:
        data = self._weighted(data)
        recipe = self._recipe(data, self.splitter == "random")
        if isinstance(self.random_state, Integral):
            seed = int(self.random_state)
        elif self.random_state is None and not recipe.is_random(data.table.schema.n_features):
            seed = 0
        else:
            [seed] = draw_seeds(self.random_state, 1)
        nursery, draws = (
            Nursery(data, recipe, self._n_jobs),
            RowSampling.of(data.table.n_rows, data.weights).draws(seed),
        )
        with stop_flag() as stop:
            [tree] = run_all(lambda seed: nursery.grow(draws, seed, stop), [seed], 1, nursery.steps_per_tree)
        return tree

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """Grow an unpruned tree, and return the values of `ccp_alpha` at which it shrinks.

        Returns
        -------
        Bunch
            `ccp_alphas`, rising from zero, and `impurities`, the mean impurity of the leaves left at each.
        """
        path = pruning_path(self._grow(self._read_training_set(X, y, sample_weight)))
        return Bunch(ccp_alphas=path.alphas, impurities=path.impurities)

    @property
    def max_features_(self) -> int:
        """The number of features that each node tries."""
        return count_features(self.max_features, self.n_features_in_)


@estimator
class DecisionTreeClassifier(Classifier, GreedyTree):
    """A classification tree (CART) with exact splits.

    {parameters}

    Examples
    --------
    >>> DecisionTreeClassifier().fit([[0, 0], [1, 1]], [0, 1]).predict([[2, 2]])
    array([1])
    """

    class_weight: Any = class_weight()

    def predict(self, X: Any, check_input: bool = True) -> Array:
        return super().predict(X)

    def predict_proba(self, X: Any, check_input: bool = True) -> Any:
        return super().predict_proba(X)


@estimator
class DecisionTreeRegressor(Regressor, GreedyTree):
    """A regression tree (CART) with exact splits.

    {parameters}

    Examples
    --------
    >>> DecisionTreeRegressor().fit([[0, 0], [2, 2]], [0.5, 2.5]).predict([[1, 1]])
    array([0.5])
    """

    criterion: str = number_criterion()

    def predict(self, X: Any, check_input: bool = True) -> Array:
        return super().predict(X)


@estimator
class ExtraTreeClassifier(DecisionTreeClassifier):
    """A classification tree that tries one random threshold per feature. It is meant for ensembles.

    {parameters}
    """

    splitter: str = inherited(GreedyTree, "splitter", "random")
    max_features: float | str | None = inherited(Greedy, "max_features", "sqrt")


@estimator
class ExtraTreeRegressor(DecisionTreeRegressor):
    """A regression tree that tries one random threshold per feature. It is meant for ensembles.

    {parameters}
    """

    splitter: str = inherited(GreedyTree, "splitter", "random")
    max_features: float | str | None = inherited(Greedy, "max_features", 1.0)
