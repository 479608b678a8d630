"""Boosting that sets itself up."""

from typing import Any

from hornbeam.arrays import Floats
from hornbeam.data.targets import TrainingSet
from hornbeam.estimators.boosting_base import BinnedBooster, BoostedClassifier, BoostedRegressor
from hornbeam.estimators.growth import class_weight
from hornbeam.estimators.parameters import NONE, estimator, fraction, number, one_of, parameter, whole
from hornbeam.learn.boosting import losses
from hornbeam.learn.boosting.automatic import AutomaticLearner

_AUTO = one_of("auto")


@estimator
class BoostedTrees(BinnedBooster):
    """Its settings follow from the table unless they are given."""

    n_estimators: Any = parameter(
        "auto",
        "The number of rounds. 'auto' finds the best on held-out rows, and then fits all the rows.",
        _AUTO,
        whole(1),
        kw_only=False,
    )
    learning_rate: Any = parameter(
        "auto", "What each tree's values are multiplied by.", _AUTO, number(0, ends="()")
    )
    max_leaf_nodes: Any = parameter("auto", "The most leaves in a tree.", _AUTO, whole(2))
    max_depth: int | None = parameter(None, "The most splits from the root to a leaf.", whole(1), NONE)
    min_samples_leaf: Any = parameter("auto", "The fewest rows in a leaf.", _AUTO, whole(1))
    l2_regularization: Any = parameter(
        "auto", "What is added to each leaf's Hessian.", _AUTO, number(0, ends="[)")
    )
    max_features: Any = parameter("auto", "The share of the features that each node tries.", _AUTO, fraction())
    subsample: Any = parameter("auto", "The share of the rows that each round draws.", _AUTO, number(0, 1, "(]"))

    def _loss(self) -> losses.BoostingLoss:
        raise NotImplementedError

    def _learner(self, validation: TrainingSet | None = None) -> AutomaticLearner:
        if validation and self.n_estimators != "auto":
            raise ValueError("X_val is for choosing the number of rounds, so it needs n_estimators='auto'.")
        named = {
            "learning_rate": self.learning_rate,
            "max_leaves": self.max_leaf_nodes,
            "max_depth": self.max_depth,
            "min_leaf": self.min_samples_leaf,
            "l2": self.l2_regularization,
            "column_share": self.max_features,
            "row_share": self.subsample,
        }
        given = {name: value for name, value in named.items() if not isinstance(value, str)}
        given |= {"monotonic_cst": self.monotonic_cst, "interaction_cst": self.interaction_cst}
        settings = self._booster_settings("n_estimators")
        return AutomaticLearner(loss=self._loss(), given=given, validation=validation, **settings)

    @property
    def validation_loss_(self) -> Floats:
        """The held-out rows' mean loss at the start and after each round of the search; else it is empty."""
        return self._history.validation


@estimator
class BoostedTreesClassifier(BoostedClassifier, BoostedTrees):
    """Gradient boosting for classes that needs no tuning. It is hornbeam's most accurate classifier.

    Parameters
    ----------
    n_estimators : 'auto' or an int in the range [1, inf), default='auto'
        The number of rounds. 'auto' finds the best on held-out rows, and then fits all the rows.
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
    interaction_cst : 'pairwise', 'no_interactions', a sequence or None, default=None
        The sets of features, by position or name, that one path of a tree may test together. Features that no set
        names make one more. 'pairwise' allows any two, and 'no_interactions' one.
    learning_rate : 'auto' or a number in the range (0.0, inf), default='auto'
        What each tree's values are multiplied by.
    max_leaf_nodes : 'auto' or an int in the range [2, inf), default='auto'
        The most leaves in a tree.
    max_depth : an int in the range [1, inf) or None, default=None
        The most splits from the root to a leaf.
    min_samples_leaf : 'auto' or an int in the range [1, inf), default='auto'
        The fewest rows in a leaf.
    l2_regularization : 'auto' or a number in the range [0.0, inf), default='auto'
        What is added to each leaf's Hessian.
    max_features : 'auto' or a float in the range (0.0, 1.0], default='auto'
        The share of the features that each node tries.
    subsample : 'auto' or a number in the range (0.0, 1.0], default='auto'
        The share of the rows that each round draws.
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
        Each feature's share of what the splits gain. It favours features with many values.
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
    n_iter_
        The number of rounds in the model.
    n_outputs_
        The number of columns in y.
    n_trees_per_iteration_
        The number of trees in each round.
    validation_loss_
        The held-out rows' mean loss at the start and after each round of the search; else it is empty.

    Examples
    --------
    >>> X = [[row] for row in range(100)]
    >>> model = BoostedTreesClassifier(random_state=0).fit(X, ["low"] * 50 + ["high"] * 50)
    >>> model.predict([[10], [90]]).tolist()
    ['low', 'high']
    """

    class_weight: Any = class_weight()

    def _loss(self) -> losses.BoostingLoss:
        return losses.LogLoss()


@estimator
class BoostedTreesRegressor(BoostedRegressor, BoostedTrees):
    """Gradient boosting for numbers that needs no tuning. It is hornbeam's most accurate regressor.

    Parameters
    ----------
    n_estimators : 'auto' or an int in the range [1, inf), default='auto'
        The number of rounds. 'auto' finds the best on held-out rows, and then fits all the rows.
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
    interaction_cst : 'pairwise', 'no_interactions', a sequence or None, default=None
        The sets of features, by position or name, that one path of a tree may test together. Features that no set
        names make one more. 'pairwise' allows any two, and 'no_interactions' one.
    learning_rate : 'auto' or a number in the range (0.0, inf), default='auto'
        What each tree's values are multiplied by.
    max_leaf_nodes : 'auto' or an int in the range [2, inf), default='auto'
        The most leaves in a tree.
    max_depth : an int in the range [1, inf) or None, default=None
        The most splits from the root to a leaf.
    min_samples_leaf : 'auto' or an int in the range [1, inf), default='auto'
        The fewest rows in a leaf.
    l2_regularization : 'auto' or a number in the range [0.0, inf), default='auto'
        What is added to each leaf's Hessian.
    max_features : 'auto' or a float in the range (0.0, 1.0], default='auto'
        The share of the features that each node tries.
    subsample : 'auto' or a number in the range (0.0, 1.0], default='auto'
        The share of the rows that each round draws.
    loss : see below, default='squared_error'
        The loss that the trees lower. 'poisson' and 'tweedie' need y >= 0, and 'gamma' y > 0. It takes
        'squared_error', 'absolute_error', 'huber', 'quantile', 'poisson', 'gamma', 'tweedie'.
    quantile : a number in the range (0.0, 1.0) or None, default=None
        The level that loss='quantile' predicts.
    power : a number in the range [1.0, 2.0], default=1.5
        For loss='tweedie', the power of the mean that the variance follows.

    Attributes
    ----------
    feature_importances_
        Each feature's share of what the splits gain. It favours features with many values.
    feature_names_in_
        The names of the training table's columns, if they were all strings.
    is_categorical_
        Which columns split by sets of levels, or None if none does.
    model_
        The fitted model, as plain arrays.
    n_features_in_
        The number of columns in the training table.
    n_iter_
        The number of rounds in the model.
    n_outputs_
        The number of columns in y.
    n_trees_per_iteration_
        The number of trees in each round.
    validation_loss_
        The held-out rows' mean loss at the start and after each round of the search; else it is empty.

    Examples
    --------
    >>> X = [[row] for row in range(100)]
    >>> model = BoostedTreesRegressor(random_state=0).fit(X, [1] * 50 + [5] * 50)
    >>> model.predict([[10], [90]]).round().tolist()
    [1.0, 5.0]
    """

    loss: str = parameter(
        "squared_error",
        "The loss that the trees lower. 'poisson' and 'tweedie' need y >= 0, and 'gamma' y > 0.",
        one_of("squared_error", "absolute_error", "huber", "quantile", "poisson", "gamma", "tweedie"),
    )
    quantile: float | None = parameter(None, "The level that loss='quantile' predicts.", number(0, 1, "()"), NONE)
    power: float = parameter(
        1.5, "For loss='tweedie', the power of the mean that the variance follows.", number(1, 2)
    )

    def _loss(self) -> losses.BoostingLoss:
        if self.quantile is not None and self.loss != "quantile":
            raise ValueError(f"quantile={self.quantile} needs loss='quantile', and the loss is {self.loss!r}.")
        return losses.Tweedie(self.power) if self.loss == "tweedie" else losses.named(self.loss, self.quantile)
