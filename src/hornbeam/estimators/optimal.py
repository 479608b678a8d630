"""Optimal trees of small depth."""

import math
from typing import Any, ClassVar

from hornbeam.estimators.base import Classifier, Regressor
from hornbeam.estimators.growth import Greedy, class_weight
from hornbeam.estimators.parameters import JOBS, NONE, Allowed, estimator, inherited, number, parameter, whole
from hornbeam.estimators.single import SingleTree
from hornbeam.grow.optimal.solver import MAX_DEPTH
from hornbeam.learn.optimal import OptimalLearner

_DEPTH = Allowed(f"an int from 1 to {MAX_DEPTH}", lambda value: whole(1).test(value) and value <= MAX_DEPTH)


@estimator
class OptimalTree(SingleTree):
    """The tree with the least training loss plus a penalty per leaf, among all of a given depth."""

    max_depth: int = parameter(3, "The most splits from the root to a leaf.", _DEPTH, kw_only=False)
    min_samples_leaf: float = inherited(Greedy, "min_samples_leaf", 1)
    min_weight_fraction_leaf: float = inherited(Greedy, "min_weight_fraction_leaf", 0.0)
    leaf_penalty: float = parameter(
        0.0, "The cost of a leaf, in units of the training error rate or mean squared error.", number(0)
    )
    time_limit: float | None = parameter(
        60,
        "The seconds after which the search stops with the best tree so far. Compiling, sorting the columns and "
        "growing the greedy tree come on top.",
        number(0, ends="(]"),
        NONE,
    )
    n_jobs: int | None = parameter(
        None, "The number of threads. None and -1 mean every usable core, -2 all but one.", JOBS, NONE
    )

    _takes_several_outputs: ClassVar[bool] = False
    _takes_sparse: ClassVar[bool] = False

    def _learner(self) -> OptimalLearner:
        return OptimalLearner(
            max_depth=int(self.max_depth),
            min_samples_leaf=self.min_samples_leaf,
            min_weight_fraction_leaf=float(self.min_weight_fraction_leaf),
            leaf_penalty=float(self.leaf_penalty),
            time_limit=float(self.time_limit or math.inf),
            n_jobs=self.n_jobs,
            **self._learner_settings(),
        )

    @property
    def is_optimal_(self) -> bool:
        """Whether the search finished. If not, the tree is the best found in time, no worse than a greedy one."""
        return bool(self._fit.is_optimal)


@estimator
class OptimalTreeClassifier(Classifier, OptimalTree):
    """The classification tree of a given depth with the least training error rate plus a penalty per leaf.

    Parameters
    ----------
    max_depth : an int from 1 to 10, default=3
        The most splits from the root to a leaf.
    categorical_features : 'from_dtype', a sequence or None, default='from_dtype'
        The columns whose values are unordered levels: a mask, positions or names. 'from_dtype' takes the string
        and categorical columns.
    min_samples_leaf : an int in the range [1, inf) or a float in the range (0.0, 1.0), default=1
        The fewest distinct rows in a leaf. A float is a share of the rows.
    min_weight_fraction_leaf : a number in the range [0.0, 0.5], default=0.0
        A leaf's least share of the tree's weight.
    leaf_penalty : a number in the range [0.0, inf], default=0.0
        The cost of a leaf, in units of the training error rate or mean squared error.
    time_limit : a number in the range (0.0, inf] or None, default=60
        The seconds after which the search stops with the best tree so far. Compiling, sorting the columns and
        growing the greedy tree come on top.
    n_jobs : an int other than 0 or None, default=None
        The number of threads. None and -1 mean every usable core, -2 all but one.
    threshold : a dict such as {'fraud': 0.1} or None, default=None
        With two classes, {class: probability}: predict that class from this probability up. `set_params` changes
        it on a fitted model.
    costs : a dict or None, default=None
        The cost of each kind of error, as {(true, predicted): cost}; others cost 1. `predict` then gives the class
        of least expected cost. `set_params` changes it on a fitted model.
    class_weight : a dict, a sequence, 'balanced' or None, default=None
        Multiplies each row's weight: {class: factor}, or a list of those for several outputs. 'balanced' gives
        every class the same total weight.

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
    is_optimal_
        Whether the search finished. If not, the tree is the best found in time, no worse than a greedy one.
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
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> OptimalTreeClassifier(max_depth=2).fit(X, [0, 1, 1, 0]).predict(X)
    array([0, 1, 1, 0])
    """

    class_weight: Any = class_weight()


@estimator
class OptimalTreeRegressor(Regressor, OptimalTree):
    """The regression tree of a given depth with the least training mean squared error plus a penalty per leaf.

    Parameters
    ----------
    max_depth : an int from 1 to 10, default=3
        The most splits from the root to a leaf.
    categorical_features : 'from_dtype', a sequence or None, default='from_dtype'
        The columns whose values are unordered levels: a mask, positions or names. 'from_dtype' takes the string
        and categorical columns.
    min_samples_leaf : an int in the range [1, inf) or a float in the range (0.0, 1.0), default=1
        The fewest distinct rows in a leaf. A float is a share of the rows.
    min_weight_fraction_leaf : a number in the range [0.0, 0.5], default=0.0
        A leaf's least share of the tree's weight.
    leaf_penalty : a number in the range [0.0, inf], default=0.0
        The cost of a leaf, in units of the training error rate or mean squared error.
    time_limit : a number in the range (0.0, inf] or None, default=60
        The seconds after which the search stops with the best tree so far. Compiling, sorting the columns and
        growing the greedy tree come on top.
    n_jobs : an int other than 0 or None, default=None
        The number of threads. None and -1 mean every usable core, -2 all but one.

    Attributes
    ----------
    feature_importances_
        Each feature's share of the drop in impurity. It favours features with many values.
    feature_names_in_
        The names of the training table's columns, if they were all strings.
    is_categorical_
        Which columns split by sets of levels, or None if none does.
    is_optimal_
        Whether the search finished. If not, the tree is the best found in time, no worse than a greedy one.
    model_
        The fitted model, as plain arrays.
    n_features_in_
        The number of columns in the training table.
    n_outputs_
        The number of columns in y.
    tree_
        The tree's nodes, as read-only arrays laid out as in scikit-learn.

    Examples
    --------
    >>> OptimalTreeRegressor(max_depth=1).fit([[0], [1], [2]], [1.0, 1.0, 4.0]).predict([[2]])
    array([4.])
    """
