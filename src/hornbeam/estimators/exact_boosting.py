"""Gradient boosting of exact trees, with scikit-learn's parameters."""

import copy
from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.metadata_routing import UNUSED

from hornbeam.arrays import Array, Floats
from hornbeam.estimators.base import present
from hornbeam.estimators.boosting_base import BoostedClassifier, BoostedRegressor, Booster, learning_rate
from hornbeam.estimators.growth import Greedy
from hornbeam.estimators.parameters import NONE, estimator, inherited, number, one_of, parameter, whole
from hornbeam.estimators.trees import DecisionTreeRegressor
from hornbeam.grow.binned.gradients import LOGISTIC, SQUARED
from hornbeam.learn.boosting import losses
from hornbeam.learn.boosting.exact_run import ExactGrowth
from hornbeam.learn.boosting.learner import BoostingLearner
from hornbeam.learn.boosting.stopping import Stopping
from hornbeam.learn.fit import Fit
from hornbeam.learn.growth import count_features
from hornbeam.model.additive import Additive
from hornbeam.model.leaves import Numbers


@estimator
class ExactBooster(Booster):
    learning_rate: float = learning_rate()
    n_estimators: int = parameter(
        100, "The most rounds. With three classes or more, each has a tree for each.", whole(1)
    )
    subsample: float = parameter(1.0, "The share of the rows that each round draws.", number(0, 1, "(]"))
    criterion: str = parameter(
        "deprecated",
        "It has no effect, as in scikit-learn.",
        one_of("deprecated", "friedman_mse", "squared_error"),
    )
    max_depth: int | None = inherited(Greedy, "max_depth", 3)
    min_samples_split: float = inherited(Greedy, "min_samples_split", 2)
    min_samples_leaf: float = inherited(Greedy, "min_samples_leaf", 1)
    min_weight_fraction_leaf: float = inherited(Greedy, "min_weight_fraction_leaf", 0.0)
    max_features: float | str | None = inherited(Greedy, "max_features", None)
    max_leaf_nodes: int | None = inherited(Greedy, "max_leaf_nodes", None)
    min_impurity_decrease: float = inherited(Greedy, "min_impurity_decrease", 0.0)
    ccp_alpha: float = inherited(Greedy, "ccp_alpha", 0.0)
    init: Any = parameter(
        None, "Whether the raw scores start at the best constant, or at 'zero'.", one_of("zero"), NONE
    )
    validation_fraction: float = parameter(
        0.1, "The share of the rows that early stopping holds out.", number(0, 1, "()")
    )
    n_iter_no_change: int | None = parameter(
        None,
        "The rounds without a lower held-out loss after which it stops. None never stops early.",
        whole(1),
        NONE,
    )
    tol: float = parameter(1e-4, "The least fall that counts as a lower loss.", number(0, ends="[)"))

    _takes_sparse: ClassVar[bool] = True
    __metadata_request__fit: ClassVar[dict[str, Any]] = {"monitor": UNUSED, "groups": False}

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        monitor: Callable[..., Any] | None = None,
        *,
        groups: Any = None,
    ) -> Self:
        """Learn from a table. If this fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X : data frame, array or sparse matrix of shape (n_rows, n_features)
            The features. NaN is a missing value.
        y : array of shape (n_rows,)
            The targets.
        sample_weight : array of shape (n_rows,), default=None
            How many rows each row counts for. Zero leaves it out.
        monitor : callable, default=None
            Called after each round with its number, a copy of the estimator as fitted so far, and an empty dict.
            If it returns True, the fit ends.
        groups : array of shape (n_rows,), default=None
            A label for each row, such as its customer. Rows with one label are held out together.
        """

        def watch(fit: Fit) -> bool:
            so_far = copy.copy(self)._adopt(fit)
            return bool(monitor and monitor(so_far.n_iter_ - 1, so_far, {}))

        data = self._read_training_set(X, y, sample_weight, groups)
        return self._adopt(replace(self._learner(), watch=watch if monitor else None).fit(data))

    def _loss(self) -> losses.BoostingLoss:
        raise NotImplementedError

    def _member(self) -> DecisionTreeRegressor:
        names = {field.name for field in fields(Greedy)} - {"criterion"}
        return DecisionTreeRegressor(**{name: getattr(self, name) for name in names})

    def _learner(self) -> BoostingLearner:
        patience = self.n_iter_no_change
        return BoostingLearner(
            loss=self._loss(),
            growth=ExactGrowth(self._member()._growth(random_splits=False), self.learning_rate, self.subsample),
            stopping=Stopping(self.validation_fraction, int(patience), self.tol) if patience else None,
            starts_at_zero=self.init is not None,
            notes_training_loss=True,
            **self._booster_settings("n_estimators"),
        )

    def apply(self, X: Any) -> Array:
        """Return the node number of each row's leaf in each tree, by round, and for a classifier by class too."""
        model = self.model_
        leaves = model.predictor.leaves(self._read(X, model), self.n_jobs)
        return leaves.reshape(len(leaves), -1, self.n_trees_per_iteration_) if model.classes else leaves

    @property
    def _loss_factor(self) -> float:
        """scikit-learn reports twice the losses that it halves elsewhere."""
        is_half = self._loss().kind in (SQUARED, LOGISTIC)
        return 2.0 if is_half and self.n_trees_per_iteration_ == 1 else 1.0

    @property
    def n_estimators_(self) -> int:
        """The number of rounds in the model."""
        return self.n_iter_

    @property
    def max_features_(self) -> int:
        """The number of features that each node tries."""
        return count_features(self.max_features, self.n_features_in_)

    @property
    def estimators_(self) -> Array:
        """The trees, as regression trees with a line for each round. They predict steps before `learning_rate`."""
        model = self.model_
        if "_members" not in vars(self):
            self._members = np.empty((self.n_iter_, self.n_trees_per_iteration_), object)
            for k, tree in enumerate(model.trees):
                steps = Numbers(tree.node_values().sum(axis=1, keepdims=True) / (self.learning_rate or 1))
                own = Additive(model.schema, None, (replace(tree, values=steps),))
                self._members.flat[k] = self._member()._adopt(Fit(own, columns=self._fit.columns))
        return self._members

    @property
    def train_score_(self) -> Floats:
        """The loss after each round, of the rows that it drew."""
        return self._history.training[1:] * self._loss_factor

    def _out_of_bag_losses(self, name: str) -> Floats:
        known = self._history.out_of_bag
        return present(known if len(known) else None, name, "subsample below 1") * self._loss_factor

    @property
    def oob_scores_(self) -> Floats:
        """With `subsample`, the loss after each round of the rows that it did not draw."""
        return self._out_of_bag_losses("oob_scores_")[1:]

    @property
    def oob_score_(self) -> float:
        """The last of `oob_scores_`."""
        return float(self._out_of_bag_losses("oob_score_")[-1])

    @property
    def oob_improvement_(self) -> Floats:
        """By how much each of `oob_scores_` is below the one before."""
        return -np.diff(self._out_of_bag_losses("oob_improvement_"))


@estimator
class GradientBoostingClassifier(BoostedClassifier, ExactBooster):
    """Gradient boosting of trees with exact splits for classes, with scikit-learn's parameters and defaults.

    `BoostedTreesClassifier` is more accurate with no tuning.

    Parameters
    ----------
    categorical_features : 'from_dtype', a sequence or None, default='from_dtype'
        The columns whose values are unordered levels: a mask, positions or names. 'from_dtype' takes the string
        and categorical columns.
    monotonic_cst : a sequence or None, default=None
        Per feature, 1 if the prediction may only rise with it, -1 if it may only fall, else 0; or a dict of those
        by column name. With two classes, the prediction is the second one's probability.
    warm_start : a bool, default=False
        Whether `fit` keeps the fitted trees and only adds more rounds.
    random_state : an int from 0 to 2**32 - 1, a RandomState or None, default=None
        The seed. It gives the same model for any number of threads.
    n_jobs : an int other than 0 or None, default=None
        Threads for fitting and predicting. -1 is every core, and None as many as OMP_NUM_THREADS allows.
    verbose : an int in the range [0, inf) or a bool, default=0
        Whether to show a progress bar while fitting.
    learning_rate : a number in the range [0.0, inf), default=0.1
        What each tree's values are multiplied by.
    n_estimators : an int in the range [1, inf), default=100
        The most rounds. With three classes or more, each has a tree for each.
    subsample : a number in the range (0.0, 1.0], default=1.0
        The share of the rows that each round draws.
    criterion : 'deprecated', 'friedman_mse', 'squared_error', default='deprecated'
        It has no effect, as in scikit-learn.
    max_depth : an int in the range [1, inf) or None, default=3
        The most splits from the root to a leaf.
    min_samples_split : an int in the range [2, inf) or a float in the range (0.0, 1.0], default=2
        The fewest distinct rows in a node that splits. A float is a share of the rows.
    min_samples_leaf : an int in the range [1, inf) or a float in the range (0.0, 1.0), default=1
        The fewest distinct rows in a leaf. A float is a share of the rows.
    min_weight_fraction_leaf : a number in the range [0.0, 0.5], default=0.0
        A leaf's least share of the tree's weight.
    max_features : see below, default=None
        How many random features each node tries, among those that vary in it: a count, a share or a function of
        the number of features, or None for all. It takes an int in the range [1, inf), a float in the range (0.0,
        1.0], 'sqrt', 'log2' or None.
    max_leaf_nodes : an int in the range [2, inf) or None, default=None
        The most leaves in a tree. The splits that gain most are made first.
    min_impurity_decrease : a number in the range [0.0, inf], default=0.0
        The least drop in the whole tree's mean impurity that a split must bring.
    ccp_alpha : a number in the range [0.0, inf], default=0.0
        The cost of a leaf in cost-complexity pruning. Zero prunes nothing.
    init : 'zero' or None, default=None
        Whether the raw scores start at the best constant, or at 'zero'.
    validation_fraction : a number in the range (0.0, 1.0), default=0.1
        The share of the rows that early stopping holds out.
    n_iter_no_change : an int in the range [1, inf) or None, default=None
        The rounds without a lower held-out loss after which it stops. None never stops early.
    tol : a number in the range [0.0, inf), default=0.0001
        The least fall that counts as a lower loss.
    threshold : a dict such as {'fraud': 0.1} or None, default=None
        With two classes, {class: probability}: predict that class from this probability up. `set_params` changes
        it on a fitted model.
    costs : a dict or None, default=None
        The cost of each kind of error, as {(true, predicted): cost}; others cost 1. `predict` then gives the class
        of least expected cost. `set_params` changes it on a fitted model.
    loss : 'log_loss', 'exponential', default='log_loss'
        The loss that the trees lower. 'exponential' is for two classes.

    Attributes
    ----------
    classes_
        The sorted class labels; with several outputs, a list of them.
    estimators_
        The trees, as regression trees with a line for each round. They predict steps before `learning_rate`.
    feature_importances_
        Each feature's share of what the splits gain. It favours features with many values.
    feature_names_in_
        The names of the training table's columns, if they were all strings.
    is_categorical_
        Which columns split by sets of levels, or None if none does.
    max_features_
        The number of features that each node tries.
    model_
        The fitted model, as plain arrays.
    n_classes_
        The number of classes; with several outputs, a list of them.
    n_estimators_
        The number of rounds in the model.
    n_features_in_
        The number of columns in the training table.
    n_iter_
        The number of rounds in the model.
    n_outputs_
        The number of columns in y.
    n_trees_per_iteration_
        The number of trees in each round.
    oob_improvement_
        By how much each of `oob_scores_` is below the one before.
    oob_score_
        The last of `oob_scores_`.
    oob_scores_
        With `subsample`, the loss after each round of the rows that it did not draw.
    train_score_
        The loss after each round, of the rows that it drew.

    Examples
    --------
    >>> model = GradientBoostingClassifier().fit([[1], [2], [8], [9]], ["low", "low", "high", "high"])
    >>> model.predict([[7]]).tolist()
    ['high']
    """

    loss: str = parameter(
        "log_loss",
        "The loss that the trees lower. 'exponential' is for two classes.",
        one_of("log_loss", "exponential"),
    )

    def _loss(self) -> losses.BoostingLoss:
        return losses.LogLoss() if self.loss == "log_loss" else losses.ExponentialLoss()


@estimator
class GradientBoostingRegressor(BoostedRegressor, ExactBooster):
    """Gradient boosting of trees with exact splits for numbers, with scikit-learn's parameters and defaults.

    `BoostedTreesRegressor` is more accurate with no tuning.

    Parameters
    ----------
    categorical_features : 'from_dtype', a sequence or None, default='from_dtype'
        The columns whose values are unordered levels: a mask, positions or names. 'from_dtype' takes the string
        and categorical columns.
    monotonic_cst : a sequence or None, default=None
        Per feature, 1 if the prediction may only rise with it, -1 if it may only fall, else 0; or a dict of those
        by column name. With two classes, the prediction is the second one's probability.
    warm_start : a bool, default=False
        Whether `fit` keeps the fitted trees and only adds more rounds.
    random_state : an int from 0 to 2**32 - 1, a RandomState or None, default=None
        The seed. It gives the same model for any number of threads.
    n_jobs : an int other than 0 or None, default=None
        Threads for fitting and predicting. -1 is every core, and None as many as OMP_NUM_THREADS allows.
    verbose : an int in the range [0, inf) or a bool, default=0
        Whether to show a progress bar while fitting.
    learning_rate : a number in the range [0.0, inf), default=0.1
        What each tree's values are multiplied by.
    n_estimators : an int in the range [1, inf), default=100
        The most rounds. With three classes or more, each has a tree for each.
    subsample : a number in the range (0.0, 1.0], default=1.0
        The share of the rows that each round draws.
    criterion : 'deprecated', 'friedman_mse', 'squared_error', default='deprecated'
        It has no effect, as in scikit-learn.
    max_depth : an int in the range [1, inf) or None, default=3
        The most splits from the root to a leaf.
    min_samples_split : an int in the range [2, inf) or a float in the range (0.0, 1.0], default=2
        The fewest distinct rows in a node that splits. A float is a share of the rows.
    min_samples_leaf : an int in the range [1, inf) or a float in the range (0.0, 1.0), default=1
        The fewest distinct rows in a leaf. A float is a share of the rows.
    min_weight_fraction_leaf : a number in the range [0.0, 0.5], default=0.0
        A leaf's least share of the tree's weight.
    max_features : see below, default=None
        How many random features each node tries, among those that vary in it: a count, a share or a function of
        the number of features, or None for all. It takes an int in the range [1, inf), a float in the range (0.0,
        1.0], 'sqrt', 'log2' or None.
    max_leaf_nodes : an int in the range [2, inf) or None, default=None
        The most leaves in a tree. The splits that gain most are made first.
    min_impurity_decrease : a number in the range [0.0, inf], default=0.0
        The least drop in the whole tree's mean impurity that a split must bring.
    ccp_alpha : a number in the range [0.0, inf], default=0.0
        The cost of a leaf in cost-complexity pruning. Zero prunes nothing.
    init : 'zero' or None, default=None
        Whether the raw scores start at the best constant, or at 'zero'.
    validation_fraction : a number in the range (0.0, 1.0), default=0.1
        The share of the rows that early stopping holds out.
    n_iter_no_change : an int in the range [1, inf) or None, default=None
        The rounds without a lower held-out loss after which it stops. None never stops early.
    tol : a number in the range [0.0, inf), default=0.0001
        The least fall that counts as a lower loss.
    loss : 'squared_error', 'absolute_error', 'huber', 'quantile', default='squared_error'
        The loss that the trees lower.
    alpha : a number in the range (0.0, 1.0), default=0.9
        The level that loss='quantile' predicts. With 'huber', the share of the errors that count as squares.

    Attributes
    ----------
    estimators_
        The trees, as regression trees with a line for each round. They predict steps before `learning_rate`.
    feature_importances_
        Each feature's share of what the splits gain. It favours features with many values.
    feature_names_in_
        The names of the training table's columns, if they were all strings.
    is_categorical_
        Which columns split by sets of levels, or None if none does.
    max_features_
        The number of features that each node tries.
    model_
        The fitted model, as plain arrays.
    n_estimators_
        The number of rounds in the model.
    n_features_in_
        The number of columns in the training table.
    n_iter_
        The number of rounds in the model.
    n_outputs_
        The number of columns in y.
    n_trees_per_iteration_
        The number of trees in each round.
    oob_improvement_
        By how much each of `oob_scores_` is below the one before.
    oob_score_
        The last of `oob_scores_`.
    oob_scores_
        With `subsample`, the loss after each round of the rows that it did not draw.
    train_score_
        The loss after each round, of the rows that it drew.

    Examples
    --------
    >>> GradientBoostingRegressor().fit([[1], [2], [8], [9]], [1, 1, 5, 5]).predict([[7]]).round().tolist()
    [5.0]
    """

    loss: str = parameter(
        "squared_error",
        "The loss that the trees lower.",
        one_of("squared_error", "absolute_error", "huber", "quantile"),
    )
    alpha: float = parameter(
        0.9,
        "The level that loss='quantile' predicts. With 'huber', the share of the errors that count as squares.",
        number(0, 1, "()"),
    )

    def _loss(self) -> losses.BoostingLoss:
        return losses.Huber(self.alpha) if self.loss == "huber" else losses.named(self.loss, self.alpha)
