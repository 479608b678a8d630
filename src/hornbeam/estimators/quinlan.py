"""ID3, C4.5 and C5.0."""

from typing import Any, ClassVar

from hornbeam.arrays import Bools
from hornbeam.estimators.base import Classifier, present
from hornbeam.estimators.parameters import FLAG, estimator, number, parameter, whole
from hornbeam.estimators.single import SingleTree
from hornbeam.learn.quinlan import CONFIDENCE, C45Learner, C50Learner, ID3Learner
from hornbeam.model.votes import Vote


@estimator
class Quinlan(Classifier, SingleTree):
    """A classifier that splits by information gain, into any number of branches."""

    _takes_several_outputs: ClassVar[bool] = False
    _takes_sparse: ClassVar[bool] = False


@estimator
class ID3Classifier(Quinlan):
    """ID3: a tree with a branch for each level of a column, chosen by information gain.

    Every column is read as categories. A numeric one may hold at most 32 distinct whole numbers.
    A row with a missing value is shared among the branches, as in C4.5.

    Parameters
    ----------
    categorical_features : 'from_dtype', a sequence or None, default='from_dtype'
        The columns whose values are unordered levels: a mask, positions or names. 'from_dtype' takes the string
        and categorical columns.
    threshold : a dict such as {'fraud': 0.1} or None, default=None
        With two classes, {class: probability}: predict that class from this probability up. `set_params` changes
        it on a fitted model.
    costs : a dict or None, default=None
        The cost of each kind of error, as {(true, predicted): cost}; others cost 1. `predict` then gives the class
        of least expected cost. `set_params` changes it on a fitted model.
    prune : a bool, default=False
        Whether to prune by pessimistic error counts, as C4.5 does.

    Attributes
    ----------
    classes_
        The sorted class labels; with several outputs, a list of them.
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
    tree_
        The tree's nodes, as read-only arrays laid out as in scikit-learn.

    Examples
    --------
    >>> ID3Classifier().fit([[0], [1], [2]], ["no", "yes", "no"]).get_n_leaves()
    3
    """

    prune: bool = parameter(False, "Whether to prune by pessimistic error counts, as C4.5 does.", FLAG)

    def _learner(self) -> ID3Learner:
        return ID3Learner(prune=bool(self.prune), **self._learner_settings())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = True
        return tags


@estimator
class ErrorPruned(Quinlan):
    """What C4.5 and C5.0 share."""

    confidence: float = parameter(
        CONFIDENCE,
        "The confidence level of the pessimistic error counts. Lower values prune more.",
        number(0, 0.5, "(]"),
    )
    min_cases: float = parameter(
        2,
        "The weight that at least two branches of a split must hold. A row weighs 1 by default.",
        number(0, ends="()"),
    )

    def _learner_settings(self) -> dict[str, Any]:
        return super()._learner_settings() | {
            "confidence": float(self.confidence),
            "min_cases": float(self.min_cases),
            "rules": bool(self.rules),
        }


@estimator
class C45Classifier(ErrorPruned):
    """C4.5: a tree chosen by gain ratio and pruned by pessimistic error counts, or an ordered list of rules.

    A category gets a branch for each level, and a row with a missing value is shared among the branches.

    Parameters
    ----------
    categorical_features : 'from_dtype', a sequence or None, default='from_dtype'
        The columns whose values are unordered levels: a mask, positions or names. 'from_dtype' takes the string
        and categorical columns.
    threshold : a dict such as {'fraud': 0.1} or None, default=None
        With two classes, {class: probability}: predict that class from this probability up. `set_params` changes
        it on a fitted model.
    costs : a dict or None, default=None
        The cost of each kind of error, as {(true, predicted): cost}; others cost 1. `predict` then gives the class
        of least expected cost. `set_params` changes it on a fitted model.
    confidence : a number in the range (0.0, 0.5], default=0.25
        The confidence level of the pessimistic error counts. Lower values prune more.
    min_cases : a number in the range (0.0, inf), default=2
        The weight that at least two branches of a split must hold. A row weighs 1 by default.
    prune : a bool, default=True
        Whether to prune the tree. Rules always start from the unpruned one.
    subtree_raising : a bool, default=True
        Whether pruning may replace a split by its heaviest branch.
    rules : a bool, default=False
        Whether to make a list of rules, of which the first that fits decides.

    Attributes
    ----------
    classes_
        The sorted class labels; with several outputs, a list of them.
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
    tree_
        The tree's nodes, as read-only arrays laid out as in scikit-learn.

    Examples
    --------
    >>> C45Classifier().fit([[1], [2], [3], [4]], ["no", "no", "yes", "yes"]).predict([[5]]).tolist()
    ['yes']
    """

    prune: bool = parameter(True, "Whether to prune the tree. Rules always start from the unpruned one.", FLAG)
    subtree_raising: bool = parameter(True, "Whether pruning may replace a split by its heaviest branch.", FLAG)
    rules: bool = parameter(False, "Whether to make a list of rules, of which the first that fits decides.", FLAG)

    def _learner(self) -> C45Learner:
        raising = bool(self.subtree_raising)
        return C45Learner(prune=bool(self.prune), subtree_raising=raising, **self._learner_settings())


@estimator
class C50Classifier(ErrorPruned):
    """C5.0: smaller trees than C4.5's, or rules that vote, with boosting, winnowing and costs.

    Parameters
    ----------
    categorical_features : 'from_dtype', a sequence or None, default='from_dtype'
        The columns whose values are unordered levels: a mask, positions or names. 'from_dtype' takes the string
        and categorical columns.
    threshold : a dict such as {'fraud': 0.1} or None, default=None
        With two classes, {class: probability}: predict that class from this probability up. `set_params` changes
        it on a fitted model.
    costs : a dict or None, default=None
        The cost of each kind of error, as {(true, predicted): cost}; others cost 1. `predict` then gives the class
        of least expected cost. `set_params` changes it on a fitted model.
    confidence : a number in the range (0.0, 0.5], default=0.25
        The confidence level of the pessimistic error counts. Lower values prune more.
    min_cases : a number in the range (0.0, inf), default=2
        The weight that at least two branches of a split must hold. A row weighs 1 by default.
    subset : a bool, default=True
        Whether levels of a category may share a branch.
    global_pruning : a bool, default=True
        Whether to go on pruning until the training errors have risen by one standard error.
    rules : a bool, default=False
        Whether to make rules that vote, instead of a tree.
    trials : an int in the range [1, inf), default=1
        The most trees or rule sets to make by boosting.
    winnow : a bool, default=False
        Whether to first remove the columns that do not help a trial tree.

    Attributes
    ----------
    classes_
        The sorted class labels; with several outputs, a list of them.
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
    n_trials_
        The number of trees or rule sets that vote. Boosting may stop before `trials`.
    tree_
        The tree's nodes, as read-only arrays laid out as in scikit-learn.
    winnowed_
        Which columns winnowing removed.

    Examples
    --------
    >>> model = C50Classifier(rules=True, trials=10, costs={("yes", "no"): 5})
    >>> model.fit([[1], [2], [3], [4], [5], [6]], ["no"] * 3 + ["yes"] * 3).predict([[7]]).tolist()
    ['yes']
    """

    subset: bool = parameter(True, "Whether levels of a category may share a branch.", FLAG)
    global_pruning: bool = parameter(
        True, "Whether to go on pruning until the training errors have risen by one standard error.", FLAG
    )
    rules: bool = parameter(False, "Whether to make rules that vote, instead of a tree.", FLAG)
    trials: int = parameter(1, "The most trees or rule sets to make by boosting.", whole(1))
    winnow: bool = parameter(False, "Whether to first remove the columns that do not help a trial tree.", FLAG)

    def _learner(self) -> C50Learner:
        flags: dict[str, Any] = {
            name: bool(getattr(self, name)) for name in ("subset", "global_pruning", "winnow")
        }
        return C50Learner(trials=int(self.trials), **flags, **self._learner_settings())

    @property
    def n_trials_(self) -> int:
        """The number of trees or rule sets that vote. Boosting may stop before `trials`."""
        return len(model.members) if isinstance(model := self.model_, Vote) else 1

    @property
    def winnowed_(self) -> Bools:
        """Which columns winnowing removed."""
        return present(self._fit.winnowed, "winnowed_", "C5.0")
