"""Single greedy trees."""

from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

from sklearn.utils import Bunch
from sklearn.utils.metadata_routing import UNUSED

from hornbeam.arrays import Array
from hornbeam.data.identifiers import without_identifiers
from hornbeam.data.targets import TrainingSet
from hornbeam.estimators.base import Classifier, Regressor
from hornbeam.estimators.cross_validation import (
    CV_RULES,
    TABLE_COLUMNS,
    CrossValidation,
    folds_parameter,
    make_folds,
)
from hornbeam.estimators.growth import (
    Greedy,
    class_weight,
    count_features,
    draw_seeds,
    new_builder,
    number_criterion,
    steps_per_tree,
)
from hornbeam.estimators.parameters import estimator, inherited, number, one_of, parameter
from hornbeam.estimators.single import SingleTree
from hornbeam.grow.draws import RowSampling
from hornbeam.grow.greedy.builder import TreeBuilder
from hornbeam.grow.pruning import prune, pruning_path
from hornbeam.model.additive import Additive
from hornbeam.model.tree import Tree
from hornbeam.threads import run_all, stop_flag, thread_count

if TYPE_CHECKING:
    import pandas as pd

_NOT_METADATA = {"check_input": UNUSED}


@estimator
class GreedyTree(SingleTree, Greedy):
    """One tree, grown from the root down and pruned by cost-complexity."""

    splitter: str = parameter(
        "best", "Whether to try every threshold of a feature, or one at random.", one_of("best", "random")
    )
    ccp_alpha: Any = parameter(
        0.0,
        "The cost of a leaf in cost-complexity pruning. Zero prunes nothing. 'cv' takes the size with the least "
        "cross-validated loss, and 'cv_1se' the smallest within one standard error of that; both set "
        "`ccp_alpha_` and `pruning_table_`.",
        number(0),
        one_of(*CV_RULES),
    )
    cv: Any = folds_parameter()

    # scikit-learn would take this argument for metadata to route.
    __metadata_request__fit = _NOT_METADATA

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        return super().fit(X, y, sample_weight)

    def _read_training_set(self, X: Any, y: Any, sample_weight: Any) -> TrainingSet:
        data = super()._read_training_set(X, y, sample_weight)
        return without_identifiers(data) if isinstance(self.ccp_alpha, str) else data

    def _learn(self, data: TrainingSet) -> dict[str, Any]:
        weighted, fitted = self._weighted(data), dict[str, Any]()
        tree, builder, seed = self._grow(weighted)
        if isinstance(self.ccp_alpha, str):
            balanced = isinstance(getattr(self, "class_weight", None), str)
            validation = CrossValidation(builder, self.criterion, weighted, seed, data if balanced else None)
            tree, fitted["ccp_alpha_"], fitted["_pruning_table"] = validation.prune(
                tree, make_folds(self.cv, weighted, seed), self.ccp_alpha, self._n_jobs
            )
        else:
            tree = prune(tree, self.ccp_alpha)
        fitted["_max_features"] = builder.recipe.limits.max_features
        return fitted | {"_model": Additive(data.table.schema, data.targets.classes, (tree,))}

    def _grow(self, data: TrainingSet) -> tuple[Tree, TreeBuilder, int]:
        """Return the unpruned tree, and the builder and seed that it came from."""
        recipe = self._recipe(data, self.splitter == "random")
        recipe = replace(recipe, doubts_levels=isinstance(self.ccp_alpha, str))
        if isinstance(self.random_state, Integral):
            seed = int(self.random_state)
        elif self.random_state is None and not recipe.is_random(data.table.schema.n_features):
            seed = 0
        else:
            [seed] = draw_seeds(self.random_state, 1)
        builder, draws = (
            new_builder(data, self.criterion, recipe, self._n_jobs),
            RowSampling.of(data.table.n_rows, data.weights).draws(seed),
        )
        with stop_flag() as stop:
            [tree] = run_all(
                partial(builder.grow, draws, stop=stop, n_threads=thread_count(self._n_jobs)),
                [seed],
                1,
                steps_per_tree(builder),
            )
        return tree, builder, seed

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """Grow an unpruned tree, and return the values of `ccp_alpha` at which it shrinks.

        Returns
        -------
        Bunch
            `ccp_alphas`, rising from zero, and `impurities`, the mean impurity of the leaves left at each.
        """
        tree, _, _ = self._grow(self._weighted(self._read_training_set(X, y, sample_weight)))
        path = pruning_path(tree)
        return Bunch(ccp_alphas=path.alphas, impurities=path.impurities)

    @property
    def pruning_table_(self) -> "pd.DataFrame":
        """A row per size that cross-validation compared, from the unpruned tree to its root.

        The columns are `alpha`, `leaves`, `train_loss`, `cv_loss` and `cv_se`, the standard error of `cv_loss`.
        The loss is the Brier score for classes, and the criterion's own for numbers.
        """
        if "_pruning_table" not in vars(self):
            raise AttributeError("pruning_table_ is set by a fit with ccp_alpha='cv' or 'cv_1se'.")
        import pandas as pd

        return pd.DataFrame(self._pruning_table, columns=list(TABLE_COLUMNS)).astype({"leaves": "int64"})

    @property
    def max_features_(self) -> int:
        """The number of features that each node tries."""
        fitted: int | None = vars(self).get("_max_features")  # an ensemble's members have only their settings
        return fitted or count_features(self.max_features, self.n_features_in_)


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

    __metadata_request__predict = __metadata_request__predict_proba = _NOT_METADATA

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

    __metadata_request__predict = _NOT_METADATA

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
