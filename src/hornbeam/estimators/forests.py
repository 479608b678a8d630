"""Random forests and extra trees."""

from hornbeam.estimators.ensemble import Ensemble
from hornbeam.estimators.forest_base import ForestClassifier, ForestRegressor
from hornbeam.estimators.parameters import estimator, inherited
from hornbeam.estimators.trees import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
)


@estimator
class RandomForestClassifier(ForestClassifier):
    """A random forest for classes: exact trees on bootstrap samples, whose nodes try a few random features.

    Parameters
    ----------
    n_estimators : an int in the range [1, inf), default=100
        The number of members.
    categorical_features : 'from_dtype', a sequence or None, default='from_dtype'
        The columns whose values are unordered levels: a mask, positions or names. 'from_dtype' takes the string
        and categorical columns.
    criterion : 'gini', 'entropy', 'log_loss', default='gini'
        The impurity that splits lower. 'entropy' and 'log_loss' are the same.
    max_depth : an int in the range [1, inf) or None, default=None
        The most splits from the root to a leaf.
    min_samples_split : an int in the range [2, inf) or a float in the range (0.0, 1.0], default=2
        The fewest distinct rows in a node that splits. A float is a share of the rows.
    min_samples_leaf : 'oob', an int in the range [1, inf) or a float in the range (0.0, 1.0), default=1
        The fewest distinct rows in a leaf. A float is a share of the rows. 'oob' chooses it by the out-of-bag loss
        of small forests, and sets `min_samples_leaf_`.
    min_weight_fraction_leaf : a number in the range [0.0, 0.5], default=0.0
        A leaf's least share of the tree's weight.
    max_features : see below, default='sqrt'
        How many random features each node tries, among those that vary in it: a count, a share or a function of
        the number of features, or None for all. 'oob' chooses it by the out-of-bag loss of small forests, and sets
        `max_features_`. It takes 'oob', an int in the range [1, inf), a float in the range (0.0, 1.0], 'sqrt',
        'log2' or None.
    max_leaf_nodes : an int in the range [2, inf) or None, default=None
        The most leaves in a tree. The splits that gain most are made first.
    min_impurity_decrease : a number in the range [0.0, inf], default=0.0
        The least drop in the whole tree's mean impurity that a split must bring.
    ccp_alpha : a number in the range [0.0, inf], default=0.0
        The cost of a leaf in cost-complexity pruning. Zero prunes nothing.
    monotonic_cst : a sequence or None, default=None
        Per feature, 1 if the prediction may only rise with it, -1 if it may only fall, else 0; or a dict of those
        by column name. With two classes, the prediction is the second one's probability.
    random_state : an int from 0 to 2**32 - 1, a RandomState or None, default=None
        The seed. It gives the same model for any number of threads.
    bootstrap : a bool, default=True
        Whether each member draws its rows with replacement, in proportion to their weights.
    max_samples : an int in the range [1, inf), a float in the range (0.0, inf) or None, default=None
        How many rows each member draws: a count, a share of the rows of positive weight, or None for as many as
        there are.
    n_jobs : an int other than 0 or None, default=None
        Threads for fitting and predicting. -1 is every core, and None as many as OMP_NUM_THREADS allows.
    verbose : an int in the range [0, inf) or a bool, default=0
        Whether to show a progress bar while fitting.
    warm_start : a bool, default=False
        Whether `fit` keeps the fitted members and only adds more.
    oob_score : a bool or a callable, default=False
        Whether to score each row with the members that did not draw it. That sets `oob_score_` (accuracy, R2, or a
        given ``metric(y_true, y_pred)``) and `oob_decision_function_` or `oob_prediction_`.
    calibrate : a bool, default=False
        Whether to calibrate the probabilities on the out-of-bag rows, so that 0.1 means one case in ten.
    threshold : a dict such as {'fraud': 0.1} or None, default=None
        With two classes, {class: probability}: predict that class from this probability up. `set_params` changes
        it on a fitted model.
    costs : a dict or None, default=None
        The cost of each kind of error, as {(true, predicted): cost}; others cost 1. `predict` then gives the class
        of least expected cost. `set_params` changes it on a fitted model.
    class_weight : a dict, a sequence, 'balanced', 'balanced_subsample' or None, default=None
        Multiplies each row's weight: {class: factor}, or a list of those for several outputs. 'balanced' gives
        every class the same total weight, and 'balanced_subsample' does so within each tree's draw.

    Attributes
    ----------
    classes_
        The sorted class labels; with several outputs, a list of them.
    estimator_
        An unfitted tree with the forest's settings.
    estimators_
        The trees, as fitted estimators whose classes are positions in `classes_`.
    estimators_samples_
        The rows that each member drew, with their repeats.
    feature_importances_
        Each feature's share of the drop in impurity. It favours features with many values.
    feature_names_in_
        The names of the training table's columns, if they were all strings.
    is_categorical_
        Which columns split by sets of levels, or None if none does.
    max_features_
        In a forest that tuned itself, the number of features that each node tried.
    min_samples_leaf_
        In a forest that tuned itself, the fewest distinct rows in a leaf.
    model_
        The fitted model, as plain arrays.
    n_classes_
        The number of classes; with several outputs, a list of them.
    n_features_in_
        The number of columns in the training table.
    n_outputs_
        The number of columns in y.
    oob_decision_function_
        With `oob_score`, each row's class probabilities from the members that did not draw it.
    oob_score_
        With `oob_score`, the score of the rows as predicted by the members that did not draw them.

    Examples
    --------
    >>> X = [[1, 0], [2, 1], [3, 0], [7, 1], [8, 0], [9, 1]]
    >>> model = RandomForestClassifier(random_state=0).fit(X, ["low"] * 3 + ["high"] * 3)
    >>> model.predict([[2, 1], [8, 0]]).tolist()
    ['low', 'high']
    """

    _member = DecisionTreeClassifier


@estimator
class RandomForestRegressor(ForestRegressor):
    """A random forest for numbers: exact trees on bootstrap samples.

    Parameters
    ----------
    n_estimators : an int in the range [1, inf), default=100
        The number of members.
    categorical_features : 'from_dtype', a sequence or None, default='from_dtype'
        The columns whose values are unordered levels: a mask, positions or names. 'from_dtype' takes the string
        and categorical columns.
    criterion : 'squared_error', 'friedman_mse', 'absolute_error', 'poisson', default='squared_error'
        The loss that splits lower. 'friedman_mse' chooses the same splits as 'squared_error'. With
        'absolute_error' leaves predict the median. 'poisson' needs y >= 0.
    max_depth : an int in the range [1, inf) or None, default=None
        The most splits from the root to a leaf.
    min_samples_split : an int in the range [2, inf) or a float in the range (0.0, 1.0], default=2
        The fewest distinct rows in a node that splits. A float is a share of the rows.
    min_samples_leaf : 'oob', an int in the range [1, inf) or a float in the range (0.0, 1.0), default=1
        The fewest distinct rows in a leaf. A float is a share of the rows. 'oob' chooses it by the out-of-bag loss
        of small forests, and sets `min_samples_leaf_`.
    min_weight_fraction_leaf : a number in the range [0.0, 0.5], default=0.0
        A leaf's least share of the tree's weight.
    max_features : see below, default=1.0
        How many random features each node tries, among those that vary in it: a count, a share or a function of
        the number of features, or None for all. 'oob' chooses it by the out-of-bag loss of small forests, and sets
        `max_features_`. It takes 'oob', an int in the range [1, inf), a float in the range (0.0, 1.0], 'sqrt',
        'log2' or None.
    max_leaf_nodes : an int in the range [2, inf) or None, default=None
        The most leaves in a tree. The splits that gain most are made first.
    min_impurity_decrease : a number in the range [0.0, inf], default=0.0
        The least drop in the whole tree's mean impurity that a split must bring.
    ccp_alpha : a number in the range [0.0, inf], default=0.0
        The cost of a leaf in cost-complexity pruning. Zero prunes nothing.
    monotonic_cst : a sequence or None, default=None
        Per feature, 1 if the prediction may only rise with it, -1 if it may only fall, else 0; or a dict of those
        by column name. With two classes, the prediction is the second one's probability.
    random_state : an int from 0 to 2**32 - 1, a RandomState or None, default=None
        The seed. It gives the same model for any number of threads.
    bootstrap : a bool, default=True
        Whether each member draws its rows with replacement, in proportion to their weights.
    max_samples : an int in the range [1, inf), a float in the range (0.0, inf) or None, default=None
        How many rows each member draws: a count, a share of the rows of positive weight, or None for as many as
        there are.
    n_jobs : an int other than 0 or None, default=None
        Threads for fitting and predicting. -1 is every core, and None as many as OMP_NUM_THREADS allows.
    verbose : an int in the range [0, inf) or a bool, default=0
        Whether to show a progress bar while fitting.
    warm_start : a bool, default=False
        Whether `fit` keeps the fitted members and only adds more.
    oob_score : a bool or a callable, default=False
        Whether to score each row with the members that did not draw it. That sets `oob_score_` (accuracy, R2, or a
        given ``metric(y_true, y_pred)``) and `oob_decision_function_` or `oob_prediction_`.
    quantiles : a bool, default=False
        Whether leaves keep the targets of their rows, for `predict_quantiles`. The model then holds the training
        targets, and so does its file.

    Attributes
    ----------
    estimator_
        An unfitted tree with the forest's settings.
    estimators_
        The trees, as fitted estimators whose classes are positions in `classes_`.
    estimators_samples_
        The rows that each member drew, with their repeats.
    feature_importances_
        Each feature's share of the drop in impurity. It favours features with many values.
    feature_names_in_
        The names of the training table's columns, if they were all strings.
    is_categorical_
        Which columns split by sets of levels, or None if none does.
    max_features_
        In a forest that tuned itself, the number of features that each node tried.
    min_samples_leaf_
        In a forest that tuned itself, the fewest distinct rows in a leaf.
    model_
        The fitted model, as plain arrays.
    n_features_in_
        The number of columns in the training table.
    n_outputs_
        The number of columns in y.
    oob_prediction_
        With `oob_score`, each row's prediction from the members that did not draw it.
    oob_score_
        With `oob_score`, the score of the rows as predicted by the members that did not draw them.

    Examples
    --------
    >>> X = [[1, 0], [2, 1], [3, 0], [7, 1], [8, 0], [9, 1]]
    >>> model = RandomForestRegressor(random_state=0).fit(X, [0, 0, 0, 1, 1, 1])
    >>> model.predict([[2, 1], [8, 0]]).round().tolist()
    [0.0, 1.0]
    """

    _member = DecisionTreeRegressor


@estimator
class ExtraTreesClassifier(ForestClassifier):
    """Extremely randomised trees for classes: each node tries one random threshold per feature.

    Parameters
    ----------
    n_estimators : an int in the range [1, inf), default=100
        The number of members.
    categorical_features : 'from_dtype', a sequence or None, default='from_dtype'
        The columns whose values are unordered levels: a mask, positions or names. 'from_dtype' takes the string
        and categorical columns.
    criterion : 'gini', 'entropy', 'log_loss', default='gini'
        The impurity that splits lower. 'entropy' and 'log_loss' are the same.
    max_depth : an int in the range [1, inf) or None, default=None
        The most splits from the root to a leaf.
    min_samples_split : an int in the range [2, inf) or a float in the range (0.0, 1.0], default=2
        The fewest distinct rows in a node that splits. A float is a share of the rows.
    min_samples_leaf : 'oob', an int in the range [1, inf) or a float in the range (0.0, 1.0), default=1
        The fewest distinct rows in a leaf. A float is a share of the rows. 'oob' chooses it by the out-of-bag loss
        of small forests, and sets `min_samples_leaf_`.
    min_weight_fraction_leaf : a number in the range [0.0, 0.5], default=0.0
        A leaf's least share of the tree's weight.
    max_features : see below, default='sqrt'
        How many random features each node tries, among those that vary in it: a count, a share or a function of
        the number of features, or None for all. 'oob' chooses it by the out-of-bag loss of small forests, and sets
        `max_features_`. It takes 'oob', an int in the range [1, inf), a float in the range (0.0, 1.0], 'sqrt',
        'log2' or None.
    max_leaf_nodes : an int in the range [2, inf) or None, default=None
        The most leaves in a tree. The splits that gain most are made first.
    min_impurity_decrease : a number in the range [0.0, inf], default=0.0
        The least drop in the whole tree's mean impurity that a split must bring.
    ccp_alpha : a number in the range [0.0, inf], default=0.0
        The cost of a leaf in cost-complexity pruning. Zero prunes nothing.
    monotonic_cst : a sequence or None, default=None
        Per feature, 1 if the prediction may only rise with it, -1 if it may only fall, else 0; or a dict of those
        by column name. With two classes, the prediction is the second one's probability.
    random_state : an int from 0 to 2**32 - 1, a RandomState or None, default=None
        The seed. It gives the same model for any number of threads.
    bootstrap : a bool, default=False
        Whether each member draws its rows with replacement, in proportion to their weights.
    max_samples : an int in the range [1, inf), a float in the range (0.0, inf) or None, default=None
        How many rows each member draws: a count, a share of the rows of positive weight, or None for as many as
        there are.
    n_jobs : an int other than 0 or None, default=None
        Threads for fitting and predicting. -1 is every core, and None as many as OMP_NUM_THREADS allows.
    verbose : an int in the range [0, inf) or a bool, default=0
        Whether to show a progress bar while fitting.
    warm_start : a bool, default=False
        Whether `fit` keeps the fitted members and only adds more.
    oob_score : a bool or a callable, default=False
        Whether to score each row with the members that did not draw it. That sets `oob_score_` (accuracy, R2, or a
        given ``metric(y_true, y_pred)``) and `oob_decision_function_` or `oob_prediction_`.
    calibrate : a bool, default=False
        Whether to calibrate the probabilities on the out-of-bag rows, so that 0.1 means one case in ten.
    threshold : a dict such as {'fraud': 0.1} or None, default=None
        With two classes, {class: probability}: predict that class from this probability up. `set_params` changes
        it on a fitted model.
    costs : a dict or None, default=None
        The cost of each kind of error, as {(true, predicted): cost}; others cost 1. `predict` then gives the class
        of least expected cost. `set_params` changes it on a fitted model.
    class_weight : a dict, a sequence, 'balanced', 'balanced_subsample' or None, default=None
        Multiplies each row's weight: {class: factor}, or a list of those for several outputs. 'balanced' gives
        every class the same total weight, and 'balanced_subsample' does so within each tree's draw.

    Attributes
    ----------
    classes_
        The sorted class labels; with several outputs, a list of them.
    estimator_
        An unfitted tree with the forest's settings.
    estimators_
        The trees, as fitted estimators whose classes are positions in `classes_`.
    estimators_samples_
        The rows that each member drew, with their repeats.
    feature_importances_
        Each feature's share of the drop in impurity. It favours features with many values.
    feature_names_in_
        The names of the training table's columns, if they were all strings.
    is_categorical_
        Which columns split by sets of levels, or None if none does.
    max_features_
        In a forest that tuned itself, the number of features that each node tried.
    min_samples_leaf_
        In a forest that tuned itself, the fewest distinct rows in a leaf.
    model_
        The fitted model, as plain arrays.
    n_classes_
        The number of classes; with several outputs, a list of them.
    n_features_in_
        The number of columns in the training table.
    n_outputs_
        The number of columns in y.
    oob_decision_function_
        With `oob_score`, each row's class probabilities from the members that did not draw it.
    oob_score_
        With `oob_score`, the score of the rows as predicted by the members that did not draw them.

    Examples
    --------
    >>> X = [[1, 0], [2, 1], [3, 0], [7, 1], [8, 0], [9, 1]]
    >>> model = ExtraTreesClassifier(random_state=0).fit(X, ["low"] * 3 + ["high"] * 3)
    >>> model.predict([[2, 1], [8, 0]]).tolist()
    ['low', 'high']
    """

    _member = ExtraTreeClassifier
    bootstrap: bool = inherited(Ensemble, "bootstrap", False)


@estimator
class ExtraTreesRegressor(ForestRegressor):
    """Extremely randomised trees for numbers: each node tries one random threshold per feature.

    Parameters
    ----------
    n_estimators : an int in the range [1, inf), default=100
        The number of members.
    categorical_features : 'from_dtype', a sequence or None, default='from_dtype'
        The columns whose values are unordered levels: a mask, positions or names. 'from_dtype' takes the string
        and categorical columns.
    criterion : 'squared_error', 'friedman_mse', 'absolute_error', 'poisson', default='squared_error'
        The loss that splits lower. 'friedman_mse' chooses the same splits as 'squared_error'. With
        'absolute_error' leaves predict the median. 'poisson' needs y >= 0.
    max_depth : an int in the range [1, inf) or None, default=None
        The most splits from the root to a leaf.
    min_samples_split : an int in the range [2, inf) or a float in the range (0.0, 1.0], default=2
        The fewest distinct rows in a node that splits. A float is a share of the rows.
    min_samples_leaf : 'oob', an int in the range [1, inf) or a float in the range (0.0, 1.0), default=1
        The fewest distinct rows in a leaf. A float is a share of the rows. 'oob' chooses it by the out-of-bag loss
        of small forests, and sets `min_samples_leaf_`.
    min_weight_fraction_leaf : a number in the range [0.0, 0.5], default=0.0
        A leaf's least share of the tree's weight.
    max_features : see below, default=1.0
        How many random features each node tries, among those that vary in it: a count, a share or a function of
        the number of features, or None for all. 'oob' chooses it by the out-of-bag loss of small forests, and sets
        `max_features_`. It takes 'oob', an int in the range [1, inf), a float in the range (0.0, 1.0], 'sqrt',
        'log2' or None.
    max_leaf_nodes : an int in the range [2, inf) or None, default=None
        The most leaves in a tree. The splits that gain most are made first.
    min_impurity_decrease : a number in the range [0.0, inf], default=0.0
        The least drop in the whole tree's mean impurity that a split must bring.
    ccp_alpha : a number in the range [0.0, inf], default=0.0
        The cost of a leaf in cost-complexity pruning. Zero prunes nothing.
    monotonic_cst : a sequence or None, default=None
        Per feature, 1 if the prediction may only rise with it, -1 if it may only fall, else 0; or a dict of those
        by column name. With two classes, the prediction is the second one's probability.
    random_state : an int from 0 to 2**32 - 1, a RandomState or None, default=None
        The seed. It gives the same model for any number of threads.
    bootstrap : a bool, default=False
        Whether each member draws its rows with replacement, in proportion to their weights.
    max_samples : an int in the range [1, inf), a float in the range (0.0, inf) or None, default=None
        How many rows each member draws: a count, a share of the rows of positive weight, or None for as many as
        there are.
    n_jobs : an int other than 0 or None, default=None
        Threads for fitting and predicting. -1 is every core, and None as many as OMP_NUM_THREADS allows.
    verbose : an int in the range [0, inf) or a bool, default=0
        Whether to show a progress bar while fitting.
    warm_start : a bool, default=False
        Whether `fit` keeps the fitted members and only adds more.
    oob_score : a bool or a callable, default=False
        Whether to score each row with the members that did not draw it. That sets `oob_score_` (accuracy, R2, or a
        given ``metric(y_true, y_pred)``) and `oob_decision_function_` or `oob_prediction_`.
    quantiles : a bool, default=False
        Whether leaves keep the targets of their rows, for `predict_quantiles`. The model then holds the training
        targets, and so does its file.

    Attributes
    ----------
    estimator_
        An unfitted tree with the forest's settings.
    estimators_
        The trees, as fitted estimators whose classes are positions in `classes_`.
    estimators_samples_
        The rows that each member drew, with their repeats.
    feature_importances_
        Each feature's share of the drop in impurity. It favours features with many values.
    feature_names_in_
        The names of the training table's columns, if they were all strings.
    is_categorical_
        Which columns split by sets of levels, or None if none does.
    max_features_
        In a forest that tuned itself, the number of features that each node tried.
    min_samples_leaf_
        In a forest that tuned itself, the fewest distinct rows in a leaf.
    model_
        The fitted model, as plain arrays.
    n_features_in_
        The number of columns in the training table.
    n_outputs_
        The number of columns in y.
    oob_prediction_
        With `oob_score`, each row's prediction from the members that did not draw it.
    oob_score_
        With `oob_score`, the score of the rows as predicted by the members that did not draw them.

    Examples
    --------
    >>> X = [[1, 0], [2, 1], [3, 0], [7, 1], [8, 0], [9, 1]]
    >>> model = ExtraTreesRegressor(random_state=0).fit(X, [0, 0, 0, 1, 1, 1])
    >>> model.predict([[2, 1], [8, 0]]).round().tolist()
    [0.0, 1.0]
    """

    _member = ExtraTreeRegressor
    bootstrap: bool = inherited(Ensemble, "bootstrap", False)
