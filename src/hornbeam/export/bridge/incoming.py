"""From scikit-learn."""

import copy
from collections.abc import Callable
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from hornbeam.arrays import Array, Longs
from hornbeam.data.cells import level_of
from hornbeam.data.levels import aliases_of
from hornbeam.data.schema import ColumnType, Schema, Spelling
from hornbeam.estimators import bagging, exact_boosting, forests, hist_boosting, trees
from hornbeam.estimators.bagging_base import Bagging
from hornbeam.estimators.base import Estimator
from hornbeam.estimators.boosting_base import Booster
from hornbeam.estimators.ensemble import Ensemble
from hornbeam.export.bridge.boosters import converted_booster
from hornbeam.export.bridge.nodes import converted_tree
from hornbeam.learn.column_facts import ColumnFacts
from hornbeam.learn.draws import unknown_origins
from hornbeam.learn.fit import Fit
from hornbeam.learn.out_of_bag import OutOfBag, unstacked
from hornbeam.model.additive import Additive
from hornbeam.model.leaves import ClassShares
from hornbeam.model.tree import LEAF, Tree

_COUNTERPARTS: dict[str, Callable[..., Estimator]] = {
    "DecisionTreeClassifier": trees.DecisionTreeClassifier,
    "DecisionTreeRegressor": trees.DecisionTreeRegressor,
    "ExtraTreeClassifier": trees.ExtraTreeClassifier,
    "ExtraTreeRegressor": trees.ExtraTreeRegressor,
    "RandomForestClassifier": forests.RandomForestClassifier,
    "RandomForestRegressor": forests.RandomForestRegressor,
    "ExtraTreesClassifier": forests.ExtraTreesClassifier,
    "ExtraTreesRegressor": forests.ExtraTreesRegressor,
    "BaggingClassifier": bagging.BaggingClassifier,
    "BaggingRegressor": bagging.BaggingRegressor,
    "GradientBoostingClassifier": exact_boosting.GradientBoostingClassifier,
    "GradientBoostingRegressor": exact_boosting.GradientBoostingRegressor,
    "HistGradientBoostingClassifier": hist_boosting.HistGradientBoostingClassifier,
    "HistGradientBoostingRegressor": hist_boosting.HistGradientBoostingRegressor,
}


def from_sklearn(model: Any) -> Any:
    """Convert a fitted scikit-learn tree, forest, booster or bagging of trees.

    The result predicts what `model` predicts for any input, because each threshold is moved to where
    scikit-learn's cast to float32 puts it. Nodes are numbered anew.

    Parameters
    ----------
    model : classifier or regressor
        A DecisionTree, ExtraTree, RandomForest, ExtraTrees, Bagging, GradientBoosting or HistGradientBoosting.
        It is left as it is.

    Returns
    -------
    estimator
        The fitted hornbeam estimator of the same name. An ensemble does not know which rows each tree drew, so
        whatever needs those refuses it.
    """
    estimator = _counterpart(model)
    check_is_fitted(model)
    schema, classes = _schema_of(model), _classes_of(model)
    if isinstance(estimator, Booster):
        return converted_booster(model, estimator, schema, classes)
    members = getattr(model, "estimators_", [model])
    if isinstance(estimator, Bagging):
        converted = _bagged_trees(model, schema)
        estimator.estimator = None if model.estimator is None else _counterpart(model.estimator)
    else:
        converted = [converted_tree(member.tree_, schema, _slots_of(member)) for member in members]
    result = Additive(schema, classes, tuple(converted))
    is_weighted = getattr(model, "class_weight", None) is not None
    facts = ColumnFacts(float32=np.array(sorted(result.tested_features()), np.int64))  # as scikit-learn reads them
    fit = Fit(result, is_weighted=is_weighted, columns=facts)
    if not isinstance(estimator, Ensemble):
        return estimator._adopt(fit)
    seeds = [int(member.random_state) if isinstance(member.random_state, Integral) else 0 for member in members]
    # A forest that was assembled from trees, as by `to_sklearn`, does not say how many rows it was fitted on.
    n_rows = getattr(model, "_n_samples", max(int(tree.n_rows[0]) for tree in converted))
    origins = unknown_origins(seeds, n_rows)
    if isinstance(estimator, Bagging):
        columns = (np.sort(drawn).astype(np.int64) for drawn in model.estimators_features_)
        origins = tuple(origin._replace(features=own) for origin, own in zip(origins, columns, strict=True))
    return estimator._adopt(replace(fit, origins=origins, out_of_bag=_out_of_bag(model, result)))


def _out_of_bag(model: Any, converted: Additive) -> OutOfBag | None:
    if not hasattr(model, "oob_score_"):
        return None
    scores = model.oob_decision_function_ if converted.classes else model.oob_prediction_
    return OutOfBag(float(model.oob_score_), unstacked(np.array(scores), converted))


def _counterpart(model: Any) -> Estimator:
    """Return our unfitted estimator of the same name and settings."""
    kind = type(model)
    if not kind.__module__.startswith("sklearn.") or kind.__name__ not in _COUNTERPARTS:
        raise TypeError(
            "from_sklearn takes scikit-learn's own trees, random forests, extra trees, gradient boosting and "
            f"bagging of trees, and got {kind.__module__}.{kind.__name__}. Take a pipeline's or a search's model "
            "out of it first."
        )
    estimator, settings = _COUNTERPARTS[kind.__name__](), model.get_params(deep=False)
    for name in estimator.get_params().keys() & settings.keys() - {"estimator"}:
        if name != "categorical_features" or settings[name] is not None:
            setattr(estimator, name, copy.deepcopy(settings[name]))
    return estimator


def _schema_of(model: Any) -> Schema:
    names = tuple(model.feature_names_in_) if hasattr(model, "feature_names_in_") else None
    schema = Schema(int(model.n_features_in_), names)
    if getattr(model, "is_categorical_", None) is None:
        return schema
    if kept := getattr(model._preprocessor, "column_types_", None):  # as `to_sklearn` left them
        types = {f: ColumnType(**parts | {"spelling": Spelling(*parts["spelling"])}) for f, parts in kept.items()}
        return replace(schema, types=types)
    pairs = zip(np.flatnonzero(model.is_categorical_).tolist(), _known_values(model), strict=True)
    types = {feature: _category(list(known), schema.mention(feature)) for feature, known in pairs}
    return replace(schema, types=types)


def _known_values(model: Any) -> list[Array]:
    """Return the levels of each categorical column, without the NaN that the encoder lists last."""
    if hasattr(model, "_bin_mapper"):
        encoder, counts = model._preprocessor.named_transformers_["encoder"], model._bin_mapper.n_bins_non_missing_
    elif (encoder := model._categorical_encoder) is None:
        raise ValueError("This tree's levels are known only to the forest that it is part of. Convert the forest.")
    else:
        counts = model._categorical_counts[model.is_categorical_]
    return [known[:count] for known, count in zip(encoder.categories_, counts, strict=False)]


def _category(values: list[Any], mention: str) -> ColumnType:
    levels = tuple(map(level_of, values))
    if None in levels:
        gap = values[levels.index(None)]
        raise ValueError(
            f"{mention} has {gap} as a level, and hornbeam reads {gap} as a missing value. "
            "Replace it with NaN or with a name, and fit again."
        )
    if len(set(levels)) < len(levels):
        raise ValueError(
            f"{mention} has levels that hornbeam takes for one, such as times under a microsecond apart. Round "
            "them or convert them to text, and fit again."
        )
    return ColumnType("category", levels, aliases=aliases_of(values, levels), is_strict=True)


def _classes_of(model: Any) -> tuple[Array, ...] | None:
    if not is_classifier(model):
        return None
    return tuple(map(np.array, model.classes_ if isinstance(model.classes_, list) else [model.classes_]))


def _slots_of(member: Any) -> Longs | None:
    """Return where each of our class slots lies in a flattened row of ``tree_.value``."""
    if not is_classifier(member):
        return None
    return np.flatnonzero(np.arange(member.tree_.max_n_classes) < member.tree_.n_classes[:, None])


def _bagged_trees(model: Any, schema: Schema) -> list[Tree]:
    """Each member numbers its own features, and may have missed some classes."""
    converted = []
    for member, features in zip(model.estimators_, model.estimators_features_, strict=True):
        if not type(member).__module__.startswith("sklearn.tree."):
            raise TypeError(f"from_sklearn takes bagging of trees, and this is of {type(member).__name__}.")
        if getattr(member, "is_categorical_", None) is not None:
            raise ValueError(
                "Each of these bagged trees codes its categorical columns in its own way. Fit a random forest "
                "with max_features=None instead."
            )
        tree = converted_tree(member.tree_, schema, _slots_of(member))
        if hasattr(member, "classes_"):
            start, slot, share, _ = tree.leaf_lines()
            shares = ClassShares(start, member.classes_.astype(np.int32)[slot], share, model.n_classes_)
            tree = replace(tree, values=shares)
        feature = np.where(tree.is_leaf, LEAF, features[tree.feature]).astype(np.int32)
        converted.append(replace(tree, feature=feature))
    return converted
