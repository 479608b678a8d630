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
            class_weight=getattr(self, "class_weight", None),
            n_jobs=self.n_jobs,
        )

    @property
    def is_optimal_(self) -> bool:
        """Whether the search finished. If not, the tree is the best found in time, no worse than a greedy one."""
        return bool(self._fit.is_optimal)


@estimator
class OptimalTreeClassifier(Classifier, OptimalTree):
    """The classification tree of a given depth with the least training error rate plus a penalty per leaf.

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

    Examples
    --------
    >>> OptimalTreeRegressor(max_depth=1).fit([[0], [1], [2]], [1.0, 1.0, 4.0]).predict([[2]])
    array([4.])
    """
