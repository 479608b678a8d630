"""Single greedy trees."""

from typing import Any

from hornbeam.arrays import Array
from hornbeam.estimators.base import Classifier, Regressor
from hornbeam.estimators.growth import Greedy, class_weight, number_criterion
from hornbeam.estimators.parameters import estimator, inherited
from hornbeam.estimators.tree_base import NOT_METADATA, GreedyTree


@estimator
class DecisionTreeClassifier(Classifier, GreedyTree):
    """A classification tree (CART) with exact splits.

    Parameters
    ----------
    categorical_features : 'from_dtype', a sequence or None, default='from_dtype'
        The columns whose values are unordered levels: a mask, positions or names. 'from_dtype' takes the string
        and categorical columns.
    criterion : 'gini', 'entropy', 'log_loss', default='gini'
        The impurity that splits lower. 'entropy' and 'log_loss' are the same.
    max_depth : an int in the range [1, inf) or None, default=None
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
    ccp_alpha : a number in the range [0.0, inf] or 'cv', 'cv_1se', default=0.0
        The cost of a leaf in cost-complexity pruning. Zero prunes nothing. 'cv' takes the size with the least
        cross-validated loss, and 'cv_1se' the smallest within one standard error of that; both set `ccp_alpha_`
        and `pruning_table_`.
    monotonic_cst : a sequence or None, default=None
        Per feature, 1 if the prediction may only rise with it, -1 if it may only fall, else 0; or a dict of those
        by column name. With two classes, the prediction is the second one's probability.
    random_state : an int from 0 to 2**32 - 1, a RandomState or None, default=None
        The seed. It gives the same model for any number of threads.
    splitter : 'best', 'random', default='best'
        Whether to try every threshold of a feature, or one at random.
    cv : an int in the range [2, inf), a splitter or an iterable, default=10
        The folds for ccp_alpha='cv' and 'cv_1se': a count of shuffled folds, which are stratified by the target
        and keep `groups` whole; a scikit-learn splitter; or (train, test) pairs of row positions.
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
    ccp_alpha_
        The `ccp_alpha` that cross-validation chose.
    classes_
        The sorted class labels; with several outputs, a list of them.
    feature_importances_
        Each feature's share of the drop in impurity. It favours features with many values.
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
    n_features_in_
        The number of columns in the training table.
    n_outputs_
        The number of columns in y.
    pruning_table_
        A row per size that cross-validation compared, from the unpruned tree to its root.
    tree_
        The tree's nodes, as read-only arrays laid out as in scikit-learn.

    Examples
    --------
    >>> DecisionTreeClassifier().fit([[0, 0], [1, 1]], [0, 1]).predict([[2, 2]])
    array([1])
    """

    class_weight: Any = class_weight()

    __metadata_request__predict = __metadata_request__predict_proba = NOT_METADATA

    def predict(self, X: Any, check_input: bool = True) -> Array:
        return super().predict(X)

    def predict_proba(self, X: Any, check_input: bool = True) -> Any:
        return super().predict_proba(X)


@estimator
class DecisionTreeRegressor(Regressor, GreedyTree):
    """A regression tree (CART) with exact splits.

    Parameters
    ----------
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
    ccp_alpha : a number in the range [0.0, inf] or 'cv', 'cv_1se', default=0.0
        The cost of a leaf in cost-complexity pruning. Zero prunes nothing. 'cv' takes the size with the least
        cross-validated loss, and 'cv_1se' the smallest within one standard error of that; both set `ccp_alpha_`
        and `pruning_table_`.
    monotonic_cst : a sequence or None, default=None
        Per feature, 1 if the prediction may only rise with it, -1 if it may only fall, else 0; or a dict of those
        by column name. With two classes, the prediction is the second one's probability.
    random_state : an int from 0 to 2**32 - 1, a RandomState or None, default=None
        The seed. It gives the same model for any number of threads.
    splitter : 'best', 'random', default='best'
        Whether to try every threshold of a feature, or one at random.
    cv : an int in the range [2, inf), a splitter or an iterable, default=10
        The folds for ccp_alpha='cv' and 'cv_1se': a count of shuffled folds, which are stratified by the target
        and keep `groups` whole; a scikit-learn splitter; or (train, test) pairs of row positions.

    Attributes
    ----------
    ccp_alpha_
        The `ccp_alpha` that cross-validation chose.
    feature_importances_
        Each feature's share of the drop in impurity. It favours features with many values.
    feature_names_in_
        The names of the training table's columns, if they were all strings.
    is_categorical_
        Which columns split by sets of levels, or None if none does.
    max_features_
        The number of features that each node tries.
    model_
        The fitted model, as plain arrays.
    n_features_in_
        The number of columns in the training table.
    n_outputs_
        The number of columns in y.
    pruning_table_
        A row per size that cross-validation compared, from the unpruned tree to its root.
    tree_
        The tree's nodes, as read-only arrays laid out as in scikit-learn.

    Examples
    --------
    >>> DecisionTreeRegressor().fit([[0, 0], [2, 2]], [0.5, 2.5]).predict([[1, 1]])
    array([0.5])
    """

    criterion: str = number_criterion()

    __metadata_request__predict = NOT_METADATA

    def predict(self, X: Any, check_input: bool = True) -> Array:
        return super().predict(X)


@estimator
class ExtraTreeClassifier(DecisionTreeClassifier):
    """A classification tree that tries one random threshold per feature. It is meant for ensembles.

    Parameters
    ----------
    categorical_features : 'from_dtype', a sequence or None, default='from_dtype'
        The columns whose values are unordered levels: a mask, positions or names. 'from_dtype' takes the string
        and categorical columns.
    criterion : 'gini', 'entropy', 'log_loss', default='gini'
        The impurity that splits lower. 'entropy' and 'log_loss' are the same.
    max_depth : an int in the range [1, inf) or None, default=None
        The most splits from the root to a leaf.
    min_samples_split : an int in the range [2, inf) or a float in the range (0.0, 1.0], default=2
        The fewest distinct rows in a node that splits. A float is a share of the rows.
    min_samples_leaf : an int in the range [1, inf) or a float in the range (0.0, 1.0), default=1
        The fewest distinct rows in a leaf. A float is a share of the rows.
    min_weight_fraction_leaf : a number in the range [0.0, 0.5], default=0.0
        A leaf's least share of the tree's weight.
    max_features : see below, default='sqrt'
        How many random features each node tries, among those that vary in it: a count, a share or a function of
        the number of features, or None for all. It takes an int in the range [1, inf), a float in the range (0.0,
        1.0], 'sqrt', 'log2' or None.
    max_leaf_nodes : an int in the range [2, inf) or None, default=None
        The most leaves in a tree. The splits that gain most are made first.
    min_impurity_decrease : a number in the range [0.0, inf], default=0.0
        The least drop in the whole tree's mean impurity that a split must bring.
    ccp_alpha : a number in the range [0.0, inf] or 'cv', 'cv_1se', default=0.0
        The cost of a leaf in cost-complexity pruning. Zero prunes nothing. 'cv' takes the size with the least
        cross-validated loss, and 'cv_1se' the smallest within one standard error of that; both set `ccp_alpha_`
        and `pruning_table_`.
    monotonic_cst : a sequence or None, default=None
        Per feature, 1 if the prediction may only rise with it, -1 if it may only fall, else 0; or a dict of those
        by column name. With two classes, the prediction is the second one's probability.
    random_state : an int from 0 to 2**32 - 1, a RandomState or None, default=None
        The seed. It gives the same model for any number of threads.
    splitter : 'best', 'random', default='random'
        Whether to try every threshold of a feature, or one at random.
    cv : an int in the range [2, inf), a splitter or an iterable, default=10
        The folds for ccp_alpha='cv' and 'cv_1se': a count of shuffled folds, which are stratified by the target
        and keep `groups` whole; a scikit-learn splitter; or (train, test) pairs of row positions.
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
    ccp_alpha_
        The `ccp_alpha` that cross-validation chose.
    classes_
        The sorted class labels; with several outputs, a list of them.
    feature_importances_
        Each feature's share of the drop in impurity. It favours features with many values.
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
    n_features_in_
        The number of columns in the training table.
    n_outputs_
        The number of columns in y.
    pruning_table_
        A row per size that cross-validation compared, from the unpruned tree to its root.
    tree_
        The tree's nodes, as read-only arrays laid out as in scikit-learn.

    Examples
    --------
    >>> X = [[1, 0], [2, 1], [3, 0], [7, 1], [8, 0], [9, 1]]
    >>> model = ExtraTreeClassifier(random_state=0).fit(X, ["low"] * 3 + ["high"] * 3)
    >>> model.predict([[2, 1], [8, 0]]).tolist()
    ['low', 'high']
    """

    splitter: str = inherited(GreedyTree, "splitter", "random")
    max_features: float | str | None = inherited(Greedy, "max_features", "sqrt")


@estimator
class ExtraTreeRegressor(DecisionTreeRegressor):
    """A regression tree that tries one random threshold per feature. It is meant for ensembles.

    Parameters
    ----------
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
    min_samples_leaf : an int in the range [1, inf) or a float in the range (0.0, 1.0), default=1
        The fewest distinct rows in a leaf. A float is a share of the rows.
    min_weight_fraction_leaf : a number in the range [0.0, 0.5], default=0.0
        A leaf's least share of the tree's weight.
    max_features : see below, default=1.0
        How many random features each node tries, among those that vary in it: a count, a share or a function of
        the number of features, or None for all. It takes an int in the range [1, inf), a float in the range (0.0,
        1.0], 'sqrt', 'log2' or None.
    max_leaf_nodes : an int in the range [2, inf) or None, default=None
        The most leaves in a tree. The splits that gain most are made first.
    min_impurity_decrease : a number in the range [0.0, inf], default=0.0
        The least drop in the whole tree's mean impurity that a split must bring.
    ccp_alpha : a number in the range [0.0, inf] or 'cv', 'cv_1se', default=0.0
        The cost of a leaf in cost-complexity pruning. Zero prunes nothing. 'cv' takes the size with the least
        cross-validated loss, and 'cv_1se' the smallest within one standard error of that; both set `ccp_alpha_`
        and `pruning_table_`.
    monotonic_cst : a sequence or None, default=None
        Per feature, 1 if the prediction may only rise with it, -1 if it may only fall, else 0; or a dict of those
        by column name. With two classes, the prediction is the second one's probability.
    random_state : an int from 0 to 2**32 - 1, a RandomState or None, default=None
        The seed. It gives the same model for any number of threads.
    splitter : 'best', 'random', default='random'
        Whether to try every threshold of a feature, or one at random.
    cv : an int in the range [2, inf), a splitter or an iterable, default=10
        The folds for ccp_alpha='cv' and 'cv_1se': a count of shuffled folds, which are stratified by the target
        and keep `groups` whole; a scikit-learn splitter; or (train, test) pairs of row positions.

    Attributes
    ----------
    ccp_alpha_
        The `ccp_alpha` that cross-validation chose.
    feature_importances_
        Each feature's share of the drop in impurity. It favours features with many values.
    feature_names_in_
        The names of the training table's columns, if they were all strings.
    is_categorical_
        Which columns split by sets of levels, or None if none does.
    max_features_
        The number of features that each node tries.
    model_
        The fitted model, as plain arrays.
    n_features_in_
        The number of columns in the training table.
    n_outputs_
        The number of columns in y.
    pruning_table_
        A row per size that cross-validation compared, from the unpruned tree to its root.
    tree_
        The tree's nodes, as read-only arrays laid out as in scikit-learn.

    Examples
    --------
    >>> X = [[1, 0], [2, 1], [3, 0], [7, 1], [8, 0], [9, 1]]
    >>> model = ExtraTreeRegressor(random_state=0).fit(X, [0, 0, 0, 1, 1, 1])
    >>> model.predict([[2, 1], [8, 0]]).round().tolist()
    [0.0, 1.0]
    """

    splitter: str = inherited(GreedyTree, "splitter", "random")
    max_features: float | str | None = inherited(Greedy, "max_features", 1.0)
