"""Histogram boosting with scikit-learn's parameters."""

import copy
from dataclasses import dataclass, field, fields
from typing import Any

from sklearn.metrics import check_scoring, get_scorer_names

from hornbeam.arrays import Floats
from hornbeam.data.table import Table
from hornbeam.data.targets import TrainingSet
from hornbeam.estimators.boosting_base import BinnedBooster, BoostedClassifier, BoostedRegressor, learning_rate
from hornbeam.estimators.growth import Greedy, class_weight
from hornbeam.estimators.parameters import (
    CALLABLE,
    FLAG,
    NONE,
    Allowed,
    estimator,
    fraction,
    inherited,
    number,
    one_of,
    parameter,
    whole,
)
from hornbeam.grow.binned.table import MOST_BINS
from hornbeam.learn.boosting import losses
from hornbeam.learn.boosting.binned_run import BinnedGrowth
from hornbeam.learn.boosting.columns import Binning
from hornbeam.learn.boosting.learner import BoostingLearner
from hornbeam.learn.boosting.stopping import Stopping
from hornbeam.learn.fit import Fit
from hornbeam.model.additive import Additive

_STOPS_ABOVE = 10_000  # rows


@dataclass(frozen=True, eq=False)
class _Running(Additive):
    """The model of a fit under way, which knows its raw scores for the rows that it is judged on."""

    known: tuple[Table, Floats] = field(kw_only=True)

    def raw_scores(self, table: Table, n_jobs: int | None = 1) -> Floats:
        return self.known[1] if table.values is self.known[0].values else super().raw_scores(table, n_jobs)


@estimator
class HistBooster(BinnedBooster):
    learning_rate: float = learning_rate()
    max_iter: int = parameter(
        100, "The most rounds. With three classes or more, each has a tree for each.", whole(1)
    )
    max_leaf_nodes: int | None = inherited(Greedy, "max_leaf_nodes", 31)
    max_depth: int | None = inherited(Greedy, "max_depth", None)
    min_samples_leaf: int = parameter(20, "The fewest rows in a leaf.", whole(1))
    l2_regularization: float = parameter(0.0, "What is added to each leaf's Hessian.", number(0, ends="[)"))
    max_features: float = parameter(1.0, "The share of the features that each node tries.", fraction())
    max_bins: int = parameter(
        MOST_BINS,
        "The most bins of a feature, beside one for missing values.",
        Allowed(f"an int from 2 to {MOST_BINS}", lambda value: whole(2).test(value) and value <= MOST_BINS),
    )
    early_stopping: Any = parameter(
        "auto",
        f"Whether to stop once the score no longer rises. 'auto' does so above {_STOPS_ABOVE:,} rows, or with "
        "`X_val`.",
        one_of("auto"),
        FLAG,
    )
    scoring: Any = parameter(
        "loss",
        "The score for early stopping: 'loss', a scikit-learn scorer or its name, or None for `score`.",
        Allowed(
            "a name", lambda value: isinstance(value, str) and (value == "loss" or value in get_scorer_names())
        ),
        CALLABLE,
        NONE,
    )
    validation_fraction: float | None = parameter(
        0.1,
        "The share or number of rows that early stopping holds out. With None, it scores the training rows.",
        fraction("()"),
        whole(1),
        NONE,
    )
    n_iter_no_change: int = parameter(10, "The rounds without a better score after which it stops.", whole(1))
    tol: float = parameter(1e-7, "The least rise that counts as a better score.", number(0, ends="[)"))

    def _loss(self) -> losses.BoostingLoss:
        raise NotImplementedError

    def _learner(self, validation: TrainingSet | None = None) -> BoostingLearner:
        if validation and not self.early_stopping:
            raise ValueError("X_val and y_val are passed to fit while at the same time early_stopping is False.")
        growth = BinnedGrowth(
            learning_rate=self.learning_rate,
            max_leaves=self.max_leaf_nodes,
            max_depth=self.max_depth,
            min_leaf=self.min_samples_leaf,
            l2=self.l2_regularization,
            column_share=self.max_features,
            binning=Binning(int(self.max_bins), int(self.max_bins)),
            monotonic_cst=self.monotonic_cst,
            interaction_cst=self.interaction_cst,
        )
        judge = None if self.scoring == "loss" else self._negated_score
        least_rows = _STOPS_ABOVE + 1 if isinstance(self.early_stopping, str) and not validation else 0
        stopping = Stopping(self.validation_fraction, int(self.n_iter_no_change), self.tol, judge, least_rows)
        return BoostingLearner(
            loss=self._loss(),
            growth=growth,
            stopping=stopping if self.early_stopping else None,
            validation=validation,
            **self._booster_settings("max_iter"),
        )

    def _negated_score(self, model: Additive, data: TrainingSet, raw: Floats) -> float:
        own = {declared.name: getattr(model, declared.name) for declared in fields(model)}
        fitted = copy.copy(self)._adopt(Fit(_Running(**own, known=(data.table, raw))))
        X = data.table.values if model.schema.is_numeric else data.table
        y = model.labels([data.targets.values[:, 0]]) if model.classes else data.targets.values[:, 0]
        weights = {} if data.weights is None else {"sample_weight": data.weights}
        return -float(check_scoring(fitted, self.scoring)(fitted, X, y, **weights))

    @property
    def do_early_stopping_(self) -> bool:
        """Whether the fit used early stopping."""
        return len(self._history.training) > 0

    @property
    def train_score_(self) -> Floats:
        """With early stopping, the training rows' score or negated loss at the start and after each round."""
        return -self._history.training

    @property
    def validation_score_(self) -> Floats:
        """The same for the held-out rows."""
        return -self._history.validation


@estimator
class HistGradientBoostingClassifier(BoostedClassifier, HistBooster):
    """Gradient boosting of binned trees for classes, with scikit-learn's parameters and defaults.

    `BoostedTreesClassifier` is more accurate with no tuning.

    Parameters
    ----------
    loss : 'log_loss', default='log_loss'
        The loss that the trees lower.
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
    learning_rate : a number in the range [0.0, inf), default=0.1
        What each tree's values are multiplied by.
    max_iter : an int in the range [1, inf), default=100
        The most rounds. With three classes or more, each has a tree for each.
    max_leaf_nodes : an int in the range [2, inf) or None, default=31
        The most leaves in a tree. The splits that gain most are made first.
    max_depth : an int in the range [1, inf) or None, default=None
        The most splits from the root to a leaf.
    min_samples_leaf : an int in the range [1, inf), default=20
        The fewest rows in a leaf.
    l2_regularization : a number in the range [0.0, inf), default=0.0
        What is added to each leaf's Hessian.
    max_features : a float in the range (0.0, 1.0], default=1.0
        The share of the features that each node tries.
    max_bins : an int from 2 to 255, default=255
        The most bins of a feature, beside one for missing values.
    early_stopping : 'auto' or a bool, default='auto'
        Whether to stop once the score no longer rises. 'auto' does so above 10,000 rows, or with `X_val`.
    scoring : a name, a callable or None, default='loss'
        The score for early stopping: 'loss', a scikit-learn scorer or its name, or None for `score`.
    validation_fraction : a float in the range (0.0, 1.0), an int in the range [1, inf) or None, default=0.1
        The share or number of rows that early stopping holds out. With None, it scores the training rows.
    n_iter_no_change : an int in the range [1, inf), default=10
        The rounds without a better score after which it stops.
    tol : a number in the range [0.0, inf), default=1e-07
        The least rise that counts as a better score.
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
    do_early_stopping_
        Whether the fit used early stopping.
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
    train_score_
        With early stopping, the training rows' score or negated loss at the start and after each round.
    validation_score_
        The same for the held-out rows.

    Examples
    --------
    >>> X = [[row] for row in range(100)]
    >>> HistGradientBoostingClassifier().fit(X, ["low"] * 50 + ["high"] * 50).predict([[10], [90]]).tolist()
    ['low', 'high']
    """

    loss: str = parameter("log_loss", "The loss that the trees lower.", one_of("log_loss"), kw_only=False)
    class_weight: Any = class_weight()

    def _loss(self) -> losses.BoostingLoss:
        return losses.LogLoss()


@estimator
class HistGradientBoostingRegressor(BoostedRegressor, HistBooster):
    """Gradient boosting of binned trees for numbers, with scikit-learn's parameters and defaults.

    `BoostedTreesRegressor` is more accurate with no tuning.

    Parameters
    ----------
    loss : 'squared_error', 'absolute_error', 'quantile', 'poisson', 'gamma', default='squared_error'
        The loss that the trees lower. 'poisson' needs y >= 0, and 'gamma' y > 0.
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
    learning_rate : a number in the range [0.0, inf), default=0.1
        What each tree's values are multiplied by.
    max_iter : an int in the range [1, inf), default=100
        The most rounds. With three classes or more, each has a tree for each.
    max_leaf_nodes : an int in the range [2, inf) or None, default=31
        The most leaves in a tree. The splits that gain most are made first.
    max_depth : an int in the range [1, inf) or None, default=None
        The most splits from the root to a leaf.
    min_samples_leaf : an int in the range [1, inf), default=20
        The fewest rows in a leaf.
    l2_regularization : a number in the range [0.0, inf), default=0.0
        What is added to each leaf's Hessian.
    max_features : a float in the range (0.0, 1.0], default=1.0
        The share of the features that each node tries.
    max_bins : an int from 2 to 255, default=255
        The most bins of a feature, beside one for missing values.
    early_stopping : 'auto' or a bool, default='auto'
        Whether to stop once the score no longer rises. 'auto' does so above 10,000 rows, or with `X_val`.
    scoring : a name, a callable or None, default='loss'
        The score for early stopping: 'loss', a scikit-learn scorer or its name, or None for `score`.
    validation_fraction : a float in the range (0.0, 1.0), an int in the range [1, inf) or None, default=0.1
        The share or number of rows that early stopping holds out. With None, it scores the training rows.
    n_iter_no_change : an int in the range [1, inf), default=10
        The rounds without a better score after which it stops.
    tol : a number in the range [0.0, inf), default=1e-07
        The least rise that counts as a better score.
    quantile : a number in the range (0.0, 1.0) or None, default=None
        The level that loss='quantile' predicts.

    Attributes
    ----------
    do_early_stopping_
        Whether the fit used early stopping.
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
    train_score_
        With early stopping, the training rows' score or negated loss at the start and after each round.
    validation_score_
        The same for the held-out rows.

    Examples
    --------
    >>> X = [[row] for row in range(100)]
    >>> HistGradientBoostingRegressor().fit(X, [1] * 50 + [5] * 50).predict([[10], [90]]).round().tolist()
    [1.0, 5.0]
    """

    loss: str = parameter(
        "squared_error",
        "The loss that the trees lower. 'poisson' needs y >= 0, and 'gamma' y > 0.",
        one_of("squared_error", "absolute_error", "quantile", "poisson", "gamma"),
        kw_only=False,
    )
    quantile: float | None = parameter(None, "The level that loss='quantile' predicts.", number(0, 1, "()"), NONE)

    def _loss(self) -> losses.BoostingLoss:
        return losses.named(self.loss, self.quantile)
