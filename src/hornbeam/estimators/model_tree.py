"""A regression tree with a linear formula in each leaf."""

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from hornbeam.arrays import Floats
from hornbeam.estimators.base import Regressor, present
from hornbeam.estimators.optimal import OptimalTree
from hornbeam.estimators.parameters import NONE, SEED, estimator, fraction, inherited, number, parameter, whole
from hornbeam.estimators.single import SingleTree
from hornbeam.estimators.tree_base import FOLDS, pruning_table, sizing_rule
from hornbeam.learn.model_tree import ModelTreeLearner
from hornbeam.model.linear import ModelTree, Term

if TYPE_CHECKING:
    import pandas as pd


@estimator
class ModelTreeRegressor(Regressor, SingleTree):
    """A small tree with a short linear formula in each leaf. Cross-validation chooses its size.

    Parameters
    ----------
    categorical_features : 'from_dtype', a sequence or None, default='from_dtype'
        The columns whose values are unordered levels: a mask, positions or names. 'from_dtype' takes the string
        and categorical columns.
    max_leaf_nodes : an int in the range [1, inf), default=64
        The most leaves. One gives a single formula.
    max_terms : an int in the range [0, inf), default=10
        The most columns in a leaf's formula.
    max_depth : an int in the range [1, inf) or None, default=None
        The most splits from the root to a leaf.
    min_samples_leaf : an int in the range [1, inf) or a float in the range (0.0, 1.0), default=20
        The fewest rows in a leaf. A float is a share of the rows. Small whole weights count as repeated rows.
    smoothing : a number in the range [0.0, 100.0], default=1.0
        How far a noisy leaf's formula leans on its parent's, and its slopes towards zero. Zero gives plain least
        squares in each leaf.
    extrapolation : a number in the range [0.0, 1000000.0], default=0.25
        How far a formula follows a column past the values in its leaf, as a share of their range. Predictions go
        as far past the leaf's targets.
    cv : an int in the range [2, inf), a splitter, an iterable or None, default=5
        The folds that choose the number of leaves: a count of shuffled folds, which are stratified by the target
        and keep `groups` whole; a scikit-learn splitter; or (train, test) pairs of row positions. Of a count, a
        large table runs only enough to hold out 4,000 rows. None keeps every split that beats chance.
    random_state : an int from 0 to 2**32 - 1, a RandomState or None, default=None
        The seed of the folds. None always gives the same ones.
    n_jobs : an int other than 0 or None, default=None
        The number of threads. None and -1 mean every usable core, -2 all but one.

    Attributes
    ----------
    feature_importances_
        Each column's share of the variance that the splits and the formulas' terms explain.
    feature_names_in_
        The names of the training table's columns, if they were all strings.
    formulas_
        The exact numbers of the formulas: a row per term, with its `leaf`, `column` and `slope`.
    is_categorical_
        Which columns split by sets of levels, or None if none does.
    level_scores_
        The score of each level, for the columns of levels in the formulas. Other levels count as missing.
    model_
        The fitted model, as plain arrays.
    n_features_in_
        The number of columns in the training table.
    n_outputs_
        The number of columns in y.
    pruning_table_
        A row per size that cross-validation compared, as for `DecisionTreeRegressor`.
    tree_
        The tree's nodes, as read-only arrays laid out as in scikit-learn.

    Examples
    --------
    >>> X = [[x] for x in range(100)]
    >>> model = ModelTreeRegressor().fit(X, [abs(x - 40.0) for [x] in X])
    >>> model.get_n_leaves(), model.predict([[10.5], [105]]).round(3).tolist()
    (2, [29.5, 65.0])
    """

    max_leaf_nodes: int = parameter(64, "The most leaves. One gives a single formula.", whole(1))
    max_terms: int = parameter(10, "The most columns in a leaf's formula.", whole(0))
    max_depth: int | None = parameter(None, "The most splits from the root to a leaf.", whole(1), NONE)
    min_samples_leaf: float = parameter(
        20,
        "The fewest rows in a leaf. A float is a share of the rows. Small whole weights count as repeated rows.",
        whole(1),
        fraction("()"),
    )
    smoothing: float = parameter(
        1.0,
        "How far a noisy leaf's formula leans on its parent's, and its slopes towards zero. Zero gives plain "
        "least squares in each leaf.",
        number(0, 100),
    )
    extrapolation: float = parameter(
        0.25,
        "How far a formula follows a column past the values in its leaf, as a share of their range. Predictions "
        "go as far past the leaf's targets.",
        number(0, 1e6),
    )
    cv: Any = parameter(
        5,
        "The folds that choose the number of leaves: a count of shuffled folds, which are stratified by the "
        "target and keep `groups` whole; a scikit-learn splitter; or (train, test) pairs of row positions. Of a "
        "count, a large table runs only enough to hold out 4,000 rows. None keeps every split that beats chance.",
        *FOLDS,
        NONE,
    )
    random_state: Any = parameter(None, "The seed of the folds. None always gives the same ones.", SEED, NONE)
    n_jobs: int | None = inherited(OptimalTree, "n_jobs", None)

    _takes_several_outputs: ClassVar[bool] = False
    _takes_sparse: ClassVar[bool] = False

    def _learner(self) -> ModelTreeLearner:
        return ModelTreeLearner(
            max_leaves=int(self.max_leaf_nodes),
            max_depth=self.max_depth and int(self.max_depth),
            max_terms=int(self.max_terms),
            min_samples_leaf=self.min_samples_leaf,
            smoothing=float(self.smoothing),
            extrapolation=float(self.extrapolation),
            sizing=None if self.cv is None else sizing_rule(self.cv),
            seed=self.random_state,
            n_jobs=self.n_jobs,
        )

    @property
    def _model_tree(self) -> ModelTree:
        model = self.model_
        assert isinstance(model, ModelTree)
        return model

    @property
    def formulas_(self) -> "pd.DataFrame":
        """The exact numbers of the formulas: a row per term, with its `leaf`, `column` and `slope`.

        A term is ``slope * (clip(x, low, high) - centre)``, or zero if x is missing. Times are in microseconds,
        and a level gives its score. Each leaf's first row has no column. Its `slope` is the intercept, and its
        `low` and `high` limit the result.
        """
        import pandas as pd

        model, rows = self._model_tree, list[tuple[Any, ...]]()
        own = model.formulas
        for leaf in np.flatnonzero(model.trees[0].is_leaf).tolist():
            rows.append((leaf, None, own.intercept[leaf], np.nan, own.lowest[leaf], own.highest[leaf]))
            rows += [(leaf, model.schema.name_of(term.feature), *term[1:]) for term in own.terms(leaf)]
        return pd.DataFrame(rows, columns=["leaf", "column", *Term._fields[1:]])

    @property
    def level_scores_(self) -> dict[str, dict[Any, float]]:
        """The score of each level, for the columns of levels in the formulas. Other levels count as missing."""
        model, found = self._model_tree, {}
        for feature, scores in model.formulas.scores.items():
            pairs = zip(model.schema.types[feature].levels, scores.tolist(), strict=True)
            found[model.schema.name_of(feature)] = {level: score for level, score in pairs if score == score}
        return found

    @property
    def pruning_table_(self) -> "pd.DataFrame":
        """A row per size that cross-validation compared, as for `DecisionTreeRegressor`."""
        return pruning_table(present(self._fit.sizing, "pruning_table_", "a cv other than None"))

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the variance that the splits and the formulas' terms explain."""
        return self.model_.importances()
