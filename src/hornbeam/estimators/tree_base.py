"""What all single greedy trees share."""

from collections.abc import Iterable
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

from sklearn.utils import Bunch
from sklearn.utils.metadata_routing import UNUSED

from hornbeam.data.targets import TrainingSet
from hornbeam.estimators.base import present
from hornbeam.estimators.growth import Greedy
from hornbeam.estimators.parameters import Allowed, estimator, number, one_of, parameter, whole
from hornbeam.estimators.single import SingleTree
from hornbeam.learn.growth import count_features
from hornbeam.learn.sizing import TABLE_COLUMNS, Sizing, SizingRule
from hornbeam.learn.tree import TreeLearner
from hornbeam.model.model import squeeze_outputs

if TYPE_CHECKING:
    import pandas as pd

CV_RULES = ("cv", "cv_1se")
NOT_METADATA = {"check_input": UNUSED}
FOLDS = (
    whole(2),
    Allowed("a splitter", lambda value: hasattr(value, "get_n_splits")),
    Allowed("an iterable", lambda value: isinstance(value, Iterable) and not isinstance(value, str)),
)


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
    cv: Any = parameter(
        10,
        "The folds for ccp_alpha='cv' and 'cv_1se': a count of shuffled folds, which are stratified by the target "
        "and keep `groups` whole; a scikit-learn splitter; or (train, test) pairs of row positions.",
        *FOLDS,
    )

    # scikit-learn would take this argument for metadata to route.
    __metadata_request__fit = NOT_METADATA | {"groups": False}

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True, *, groups: Any = None
    ) -> Self:
        return super().fit(X, y, sample_weight, groups=groups)

    def _learner(self) -> TreeLearner:
        sizing = sizing_rule(self.cv, self.ccp_alpha == "cv_1se") if isinstance(self.ccp_alpha, str) else None
        return TreeLearner(
            growth=self._growth(self.splitter == "random", ccp_alpha=0.0 if sizing else self.ccp_alpha),
            sizing=sizing,
            seed=self.random_state,
            **self._learner_settings(),
        )

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """Grow an unpruned tree, and return the values of `ccp_alpha` at which it shrinks.

        Returns
        -------
        Bunch
            `ccp_alphas`, rising from zero, and `impurities`, the mean impurity of the leaves left at each.
        """
        data = self._read_training_set(X, y, sample_weight)
        path = self._learner().pruning_path(data)
        return Bunch(ccp_alphas=path.alphas, impurities=path.impurities)

    def _sizing(self, name: str) -> Sizing:
        return present(self._fit.sizing, name, "ccp_alpha='cv' or 'cv_1se'")

    @property
    def ccp_alpha_(self) -> float:
        """The `ccp_alpha` that cross-validation chose."""
        return self._sizing("ccp_alpha_").alpha

    @property
    def pruning_table_(self) -> "pd.DataFrame":
        """A row per size that cross-validation compared, from the unpruned tree to its root.

        The columns are `alpha`, `leaves`, `train_loss`, `cv_loss` and `cv_se`, the standard error of `cv_loss`.
        The loss is the Brier score for classes, and the criterion's own for numbers.
        """
        return pruning_table(self._sizing("pruning_table_"))

    @property
    def max_features_(self) -> int:
        """The number of features that each node tries."""
        # An ensemble's members have only their settings.
        return self._fit.max_features or count_features(self.max_features, self.n_features_in_)


def sizing_rule(cv: Any, one_standard_error: bool = False) -> SizingRule:
    """Return the rule for a `cv` parameter that is one of `FOLDS`."""
    return SizingRule(int(cv) if isinstance(cv, Integral) else partial(_split, cv), one_standard_error)


def pruning_table(sizing: Sizing) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(sizing.table, columns=list(TABLE_COLUMNS)).astype({"leaves": "int64"})


def _split(cv: Any, data: TrainingSet) -> Any:
    if not hasattr(cv, "split"):
        return cv
    groups = {} if data.groups is None else {"groups": data.groups}
    return cv.split(data.table.values, squeeze_outputs(data.targets.values), **groups)
