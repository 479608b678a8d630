"""To scikit-learn."""

import copy
from typing import Any

import numpy as np

from hornbeam.arrays import Bools
from hornbeam.data.parsing import marked_numbers
from hornbeam.data.schema import Schema
from hornbeam.estimators.bagging_base import Bagging
from hornbeam.estimators.base import one_or_list
from hornbeam.estimators.ensemble import Ensemble
from hornbeam.estimators.tree_view import TreeView
from hornbeam.export.bridge.float32 import check_splits
from hornbeam.export.bridge.nodes import BY_BITSET
from hornbeam.inspect.reading.models import (
    averages_predictions,
    described,
    is_additive,
    is_plain_mean,
    is_searched,
    model_of,
)
from hornbeam.inspect.wording.numerals import TIMES
from hornbeam.learn.growth import count_features
from hornbeam.model.additive import Additive
from hornbeam.model.linear import ModelTree
from hornbeam.model.model import Model
from hornbeam.model.tree import Tree

_MAX_LEVELS = 256
_LEAF_KIND = -1
_COPIED = ("threshold", "impurity", "n_node_samples", "weighted_n_node_samples", "missing_go_to_left", "feature")


def to_sklearn(model: Any) -> Any:
    """Convert a fitted tree or forest to scikit-learn's class, for tools such as shap, dtreeviz and treelite.

    The result predicts what `model` predicts for float32 inputs, which is what scikit-learn casts all inputs to.
    It reads levels, marks for a gap and text that spells numbers as `model` does, and needs no hornbeam to run.

    Parameters
    ----------
    model : estimator
        A fitted tree, forest or bagging of trees. Bagging becomes a random forest.

    Raises
    ------
    ValueError
        If scikit-learn cannot represent the model: rules, votes, more than two branches, rows shared among
        branches, dates, splits too fine for float32, or categories (before 1.10; since then, past 256 levels).
    """
    from sklearn import ensemble, tree

    if hasattr(model, "predict_survival"):
        raise ValueError("scikit-learn has nothing like a SurvivalForest. hb.to_sql and hb.to_onnx give its risk.")
    fitted = _representable(model_of(model, "to_sklearn"))
    check_splits(fitted)
    task, is_extra = "Classifier" if fitted.classes else "Regressor", "ExtraTree" in type(model).__name__
    single = getattr(tree, ("ExtraTree" if is_extra else "DecisionTree") + task)
    if not isinstance(model, Ensemble):
        result = _shell(single, model, fitted)
        _give_preprocessor(result, fitted.schema)
        _plant(result, fitted)
        return result
    result = _shell(getattr(ensemble, ("ExtraTrees" if is_extra else "RandomForest") + task), model, fitted)
    _give_preprocessor(result, fitted.schema)
    # In a forest, scikit-learn's trees know neither the columns' names nor the classes' labels.
    positions = fitted.classes and tuple(np.arange(len(labels), dtype=np.float64) for labels in fitted.classes)
    nameless = Schema(fitted.schema.n_features, None, fitted.schema.types)
    result.estimator_, result.estimators_, result.n_estimators = single(), [], len(fitted.trees)
    for own in fitted.trees:
        part = Additive(nameless, positions, (own,))
        member = _shell(single, result, part)
        _plant(member, part)
        result.estimators_.append(member)
    return result


def _representable(model: Model) -> Additive:
    if not is_plain_mean(model) or model.decision:
        found = described(model) + " that decides by costs or a threshold" * (model.decision is not None)
        mend = " Use hb.to_onnx or hb.to_sql to deploy it, and hb.shap_values for shap." * is_additive(model)
        mend += " Use hb.to_onnx or hb.to_sql to deploy it." * isinstance(model, ModelTree)
        if averages_predictions(model):
            steps = ["fit it with calibrate=False"] * (model.link is not None)
            steps += ["call set_params(threshold=None, costs=None)"] * (model.decision is not None)
            mend = f" To convert its trees, {' and '.join(steps)}."
        raise ValueError(
            f"scikit-learn's trees and forests predict the mean of their leaves, and this model is {found}.{mend}"
        )
    for tree in model.trees:
        if tree.n_branches.max() > 2:
            raise ValueError("This model has splits with more than two branches, and scikit-learn's have two.")
        if tree.shares_rows:
            raise ValueError("This model sends a missing value down all branches, and scikit-learn down one.")
    model = model.without_unused_levels()  # an older file may still have them
    for feature, type_ in model.schema.types.items():
        column = model.schema.mention(feature)
        if type_.kind in TIMES and not type_.is_unread:
            raise ValueError(
                f"{column} holds {type_.kind}s, and scikit-learn takes only numbers that fit float32. Convert "
                "it to a number, such as days since a start, and fit again."
            )
        if len(type_.levels) > _MAX_LEVELS:
            raise ValueError(f"{column} has {len(type_.levels)} levels, and scikit-learn takes {_MAX_LEVELS}.")
    return model


def _with_levels(schema: Schema) -> list[int]:
    return sorted(feature for feature, type_ in schema.types.items() if type_.has_levels)


def _shell(kind: Any, source: Any, model: Additive) -> Any:
    """Return an estimator with the settings of `source`, and the fitted attributes that describe X and y."""
    result, schema = kind(), model.schema
    settings = source.get_params(deep=False)
    if isinstance(source, Bagging):
        own = {key: settings[key] for key in ("n_jobs", "random_state")}
        settings = source.estimator_.get_params() | own
    for name in result.get_params().keys() & settings.keys():
        value = settings[name]
        setattr(result, name, getattr(source, name + "_") if is_searched(value) else copy.deepcopy(value))
    if isinstance(result.monotonic_cst, dict):
        result.monotonic_cst = [result.monotonic_cst.get(name, 0) for name in schema.names or ()]
    result.n_features_in_, result.n_outputs_ = schema.n_features, model.n_outputs
    if schema.names is not None:
        result.feature_names_in_ = np.array(schema.names, dtype=object)
    if model.classes:
        result.classes_ = one_or_list([labels.copy() for labels in model.classes])
        result.n_classes_ = one_or_list([len(labels) for labels in model.classes])
    with_levels = _with_levels(schema)
    if hasattr(result, "categorical_features"):
        mask = np.isin(np.arange(schema.n_features), with_levels) if with_levels else None
        result.categorical_features = result.is_categorical_ = mask
        result._categorical_encoder = result._preprocessor = None
        result._categorical_counts = np.full(schema.n_features, -1, np.intp)
        result._categorical_counts[with_levels] = [len(schema.types[f].levels) for f in with_levels]
    elif with_levels:
        raise ValueError(
            f"{schema.mention(with_levels[0])} is categorical, which needs scikit-learn 1.10. Upgrade it, or "
            "encode the column as numbers and fit again."
        )
    return result


def _give_preprocessor(result: Any, schema: Schema) -> None:
    """scikit-learn lets an estimator read its columns only if it has a mask of the categorical ones."""
    from hornbeam.export.bridge.preprocessing import needs_reading, preprocessor

    if hasattr(result, "categorical_features"):
        if any(map(needs_reading, schema.types.values())):
            result.is_categorical_, result._preprocessor = result._categorical_counts >= 0, preprocessor(schema)
        return
    for feature, type_ in schema.types.items():
        if marked_numbers(type_) or type_.spelling.unit or type_.spelling.decimal == "comma":
            raise ValueError(
                f"{schema.mention(feature)} has a unit, a decimal comma or numbers that mark a gap, which needs "
                "scikit-learn 1.10. Upgrade it, or convert the column to plain numbers and fit again."
            )


def _plant(result: Any, model: Additive) -> None:
    """Give a scikit-learn tree estimator the model's only tree."""
    from sklearn.tree import _tree

    view, tree = TreeView(model), model.trees[0]
    nodes = np.zeros(tree.n_nodes, _tree.NODE_DTYPE)
    nodes["left_child"], nodes["right_child"] = view.children_left, view.children_right
    for name in _COPIED:
        nodes[name] = getattr(view, name)
    shape = [view.n_features, view.n_classes.astype(np.intp), view.n_outputs]
    if hasattr(result, "categorical_features"):
        shape.append(result._categorical_counts)
        nodes["split_kind"] = np.where(tree.is_leaf, _LEAF_KIND, 0)
        on_levels = np.flatnonzero(np.isin(tree.feature, _with_levels(model.schema)))
        for node in on_levels.tolist():
            left = _levels_going_left(tree, node, model.schema)
            left = np.pad(left, (0, _MAX_LEVELS - len(left)))
            nodes["left_cat_bitset"][node] = np.packbits(left, bitorder="little").view("<u4")
        nodes["split_kind"][on_levels], nodes["threshold"][on_levels] = BY_BITSET, -np.inf
    result.tree_ = _tree.Tree(*shape)
    values = np.ascontiguousarray(view.value)
    result.tree_.__setstate__(
        {"max_depth": view.max_depth, "node_count": tree.n_nodes, "nodes": nodes, "values": values}
    )
    result.max_features_ = count_features(result.max_features, view.n_features)


def _levels_going_left(tree: Tree, node: int, schema: Schema) -> Bools:
    feature = tree.feature.item(node)
    n_levels = len(schema.type_of(feature).levels)
    if np.isnan(tree.threshold[node]) or feature in tree.level_orders:
        return np.equal(tree.level_branches(node, n_levels), 0)
    return np.less_equal(np.arange(n_levels), tree.threshold.item(node))
