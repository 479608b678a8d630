"""Saving and loading estimators."""

import dataclasses
import os
import pkgutil
from typing import Any

from hornbeam.estimators.bagging_members import split_member
from hornbeam.estimators.base import Classifier, Estimator, Regressor
from hornbeam.estimators.ensemble import Ensemble
from hornbeam.estimators.parameters import check_parameters
from hornbeam.model.additive import Additive
from hornbeam.store.container import require, unknown
from hornbeam.store.files import explained, from_bytes, read_file, to_bytes
from hornbeam.store.hooks import Hooks, SavedEstimator
from hornbeam.store.replacing import replacing
from hornbeam.store.values import UnsavableError

# A tag never changes. A class is imported only when a file names it.
ESTIMATORS = {
    "decision_tree_classifier": "trees:DecisionTreeClassifier",
    "decision_tree_regressor": "trees:DecisionTreeRegressor",
    "extra_tree_classifier": "trees:ExtraTreeClassifier",
    "extra_tree_regressor": "trees:ExtraTreeRegressor",
    "random_forest_classifier": "forests:RandomForestClassifier",
    "random_forest_regressor": "forests:RandomForestRegressor",
    "extra_trees_classifier": "forests:ExtraTreesClassifier",
    "extra_trees_regressor": "forests:ExtraTreesRegressor",
    "bagging_classifier": "bagging:BaggingClassifier",
    "bagging_regressor": "bagging:BaggingRegressor",
    "id3_classifier": "quinlan:ID3Classifier",
    "c45_classifier": "quinlan:C45Classifier",
    "c50_classifier": "quinlan:C50Classifier",
    "optimal_tree_classifier": "optimal:OptimalTreeClassifier",
    "optimal_tree_regressor": "optimal:OptimalTreeRegressor",
    "boosted_trees_classifier": "boosted_trees:BoostedTreesClassifier",
    "boosted_trees_regressor": "boosted_trees:BoostedTreesRegressor",
    "hist_gradient_boosting_classifier": "hist_boosting:HistGradientBoostingClassifier",
    "hist_gradient_boosting_regressor": "hist_boosting:HistGradientBoostingRegressor",
    "gradient_boosting_classifier": "exact_boosting:GradientBoostingClassifier",
    "gradient_boosting_regressor": "exact_boosting:GradientBoostingRegressor",
    "model_tree_regressor": "model_tree:ModelTreeRegressor",
    "survival_forest": "survival:SurvivalForest",
    "isolation_forest": "isolation:IsolationForest",
}
_CLASS_NAMES = {tag: f"hornbeam.estimators.{name}" for tag, name in ESTIMATORS.items()}
_TAGS = {name: tag for tag, name in _CLASS_NAMES.items()}


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator to a compact, checksummed file that holds no code.

    The file appears whole or not at all: if saving fails, an older file at `path` stays as it was.

    Parameters
    ----------
    model : fitted hornbeam estimator
    path : str or path
        Where to write. The usual suffix is ``.hbm``.

    Raises
    ------
    TypeError
        If the estimator holds what only pickle can store, such as a function or another library's estimator.
    """
    if not isinstance(model, Estimator):
        raise TypeError(
            f"save takes a hornbeam estimator and then a path, and got a {type(model).__name__} first."
        )
    model.model_  # noqa: B018  raises if not fitted
    check_parameters(model)
    try:
        data = to_bytes(model, HOOKS)
    except UnsavableError as error:
        names = [name for name, value in model.get_params().items() if value is error.value]
        place = f", in {type(model).__name__}'s parameter {names[0]!r}" if names else ""
        raise TypeError(
            f"Cannot save {error}{place}. A model file holds only hornbeam's own estimators and plain values, and "
            "never code. Use pickle for this model."
        ) from None
    with explained("Cannot save this model, because its file would not load"):
        from_bytes(data, HOOKS)
    with replacing(path) as draft:
        draft.write_bytes(data)


def load(path: str | os.PathLike[str]) -> Any:
    """Read an estimator that `save` wrote. It predicts exactly as the saved one did.

    Loading runs no code from the file, and checks the whole structure first.

    Raises
    ------
    ValueError
        If the file is not a model, or is damaged, too large, or from a newer hornbeam.
    """
    with explained(f"Cannot load {os.fspath(path)!r}"):
        model = from_bytes(read_file(path), HOOKS)
        require(isinstance(model, Estimator) and model.__sklearn_is_fitted__(), "it holds no model")
        return model


def _describe(value: Any) -> SavedEstimator | None:
    if (tag := _TAGS.get(f"{type(value).__module__}:{type(value).__qualname__}")) is None:
        return None
    return SavedEstimator(tag, value.get_params(deep=False), value._fit if value.__sklearn_is_fitted__() else None)


def _build(saved: SavedEstimator) -> Any:
    tag, parameters, fit = saved
    if tag not in _CLASS_NAMES:
        raise unknown(f"the estimator {tag!r}")
    kind = pkgutil.resolve_name(_CLASS_NAMES[tag])
    if others := parameters.keys() - {field.name for field in dataclasses.fields(kind)}:
        raise unknown(f"the parameter {min(others)!r} of {kind.__name__}")
    estimator = kind(**parameters)
    check_parameters(estimator)
    if fit is None:
        return estimator
    require(not isinstance(estimator, Regressor if fit.model.classes else Classifier), "it mixes up the tasks")
    require(fit.origins or not isinstance(estimator, Ensemble), "an ensemble has no draws")
    require(fit.history or not hasattr(estimator, "staged_predict"), "a booster has no rounds")
    has_hazards = isinstance(fit.model, Additive) and fit.model.is_survival
    require(has_hazards or not hasattr(estimator, "predict_survival"), "a survival forest has no hazards")
    require(all(isinstance(member.template, Estimator) for member in fit.members), "a member is no estimator")
    return estimator._adopt(fit)


HOOKS = Hooks(_describe, _build, split_member)
