"""The classes of ours that a file may hold, each with the check that makes it safe for kernels.

To store a new dataclass or NamedTuple, add it to `RECORDS`. Its parts are checked before it is. A file lists
fields by position, so a later field must come last and have a default.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import date, time, timedelta
from numbers import Integral, Real
from typing import Any, get_args

import numpy as np

from hornbeam.data.schema import ColumnType, Kind, Schema
from hornbeam.data.table import MAX_ROWS
from hornbeam.estimators.bagging import Bagging
from hornbeam.estimators.bagging_members import is_ours, made_categories, narrowed
from hornbeam.estimators.bagging_model import Committee
from hornbeam.estimators.base import Classifier, Estimator
from hornbeam.estimators.ensemble import Ensemble, Origin
from hornbeam.estimators.parameters import check_parameters
from hornbeam.estimators.unknown_rows import UnknownRows
from hornbeam.grow.sampling import RowSampling
from hornbeam.model.conditions import Condition
from hornbeam.model.costs import Costed, CostedTree
from hornbeam.model.model import Model, TreeModel
from hornbeam.model.rules import Rule, RuleSet
from hornbeam.model.tree import ClassShares, Tree
from hornbeam.model.votes import Vote
from hornbeam.store.container import require
from hornbeam.store.numbers import within


def _is_index(value: Any, stop: int, low: int = 0) -> bool:
    return (type(value) is int or isinstance(value, np.integer)) and low <= int(value) < stop


def _is_array(value: Any, dtype: type | None, *shape: int | None) -> bool:
    """Return whether `value` is an array of this type and shape. None stands for any."""
    if type(value) is not np.ndarray or value.ndim != len(shape) or (dtype and value.dtype != dtype):
        return False
    return all(wanted in (None, size) for wanted, size in zip(shape, value.shape, strict=True))


def _all_are(values: Any, kind: Any) -> bool:
    return isinstance(values, tuple) and all(isinstance(value, kind) for value in values)


def _check_column_type(column: ColumnType) -> None:
    require(column.kind in get_args(Kind), "a column has an unknown kind")
    require(isinstance(column.time_zone, str | None), "a time zone is not a name")
    require(_all_are(column.levels, (str, bytes, int, float, date, time, timedelta)), "a level is no plain value")
    require(len(set(column.levels)) == len(column.levels), "a column's levels repeat")


def _check_schema(schema: Schema) -> None:
    names, n_features = schema.names, schema.n_features
    require(_is_index(n_features, 2**31, 1), "the number of columns is impossible")
    require(names is None or (_all_are(names, str) and len(names) == n_features), "the columns' names are wrong")
    for feature, column in schema.types.items():
        require(_is_index(feature, n_features) and type(column) is ColumnType, "a column's type is wrong")


def _check_model(model: Model) -> None:
    require(type(model.schema) is Schema, "a model has no columns")
    if model.classes is not None:
        require(_all_are(model.classes, np.ndarray) and model.classes, "the classes are not lists")
        require(all(labels.ndim == 1 and len(labels) for labels in model.classes), "the classes are not lists")
    if isinstance(model, Costed):
        require(model.n_outputs == len(model.classes or ()) == 1, "a model needs one output of classes")
        size = _n_slots(model)
        require(model.costs is None or _is_array(model.costs, np.float64, size, size), "the costs are no matrix")


def _n_slots(model: Model) -> int:
    return sum(map(len, model.classes or ()))


def _check_tree_model(model: TreeModel) -> None:
    require(_all_are(model.trees, Tree) and model.trees, "a model has no trees")
    _check_model(model)
    widths = {
        (tree.values.n_slots, 0) if isinstance(tree.values, ClassShares) else (0, tree.values.shape[1])
        for tree in model.trees
    }
    require(len(widths) == 1 and widths.pop()[0] == _n_slots(model), "the leaves do not match the outputs")
    schema = model.schema
    for tree in model.trees:
        require(tree.feature.max() < schema.n_features, "a node tests a column that does not exist")
        for feature, order in tree.level_orders.items():
            require(len(order) == schema.level_counts.get(feature), "an order does not match its column's levels")
        if tree.level_splits is not None:
            start, level, _ = tree.level_splits
            listing = np.flatnonzero(np.diff(start))
            _check_levels(
                schema, zip(tree.feature[listing].tolist(), level[start[listing + 1] - 1].tolist(), strict=True)
            )


def _check_levels(schema: Schema, pairs: Iterable[tuple[int, int]]) -> None:
    for feature, level in pairs:
        column = schema.type_of(feature)
        count = 2 if column.kind == "boolean" else len(column.levels)
        require(_is_index(level, count), "a test names a level that its column lacks")


def _check_condition(condition: Condition) -> None:
    require(_all_are((condition.low, condition.high), Real), "a rule's bound is not a number")
    require(_all_are((condition.feature, *(condition.levels or ())), Integral), "a rule is malformed")
    require(isinstance(condition.levels, frozenset | None) and condition.missing == "no", "a rule is malformed")


def _check_rule(rule: Rule) -> None:
    figures = (rule.label, rule.support, rule.confidence, rule.lift)
    require(_all_are(rule.conditions, Condition) and _all_are(figures, Real), "a rule is malformed")


def _check_rule_set(model: RuleSet) -> None:
    _check_model(model)
    require(_all_are(model.rules, Rule) and type(model.default) is Rule, "a rule set has no rules")
    require(isinstance(model.ordered, bool | np.bool_), "a rule set is malformed")
    require(_is_array(model.shares, np.float64, len(model.rules) + 1, _n_slots(model)), "rules lack class shares")
    for rule in (*model.rules, model.default):
        require(_is_index(rule.label, _n_slots(model)), "a rule names a class that does not exist")
        for condition in rule.conditions:
            require(_is_index(condition.feature, model.schema.n_features), "a rule's column does not exist")
            _check_levels(model.schema, ((condition.feature, level) for level in condition.levels or ()))


def _check_vote(model: Vote) -> None:
    _check_model(model)
    require(_all_are(model.members, TreeModel | RuleSet) and model.members, "a vote has no members")
    for member in model.members:
        matches = member.schema == model.schema and (member.n_outputs, _n_slots(member)) == (1, _n_slots(model))
        require(matches, "the members of a vote have other columns or classes")


def _check_committee(model: Committee) -> None:
    _check_model(model)
    _check_features(model.features, len(model.members), model.schema)
    require(type(model.members) is tuple and model.members, "an ensemble has no members")
    require(_is_index(model.width, 2**31, 1) and _n_slots(model) in (0, model.width), "the outputs do not match")
    for member, features in zip(model.members, model.features, strict=True):
        require(hasattr(member, "predict"), "a member is no estimator")
        if is_ours(member):
            own, given = member.model_, narrowed(model.schema, features)
            made = {feature: own.schema.types[feature] for feature in made_categories(given, own.schema)}
            require(all(_all_are(column.levels, int) for column in made.values()), "a member has other columns")
            require(own.schema == replace(given, types=given.types | made), "a member has other columns")
            require(
                own.n_outputs == model.n_outputs and bool(own.classes) == bool(model.classes),
                "a member has other outputs",
            )
            if own.classes and model.classes:
                require(np.isin(own.classes[0], model.classes[0]).all(), "a member has other classes")


def _check_features(drawn: Any, n_members: int, schema: Schema) -> None:
    require(type(drawn) is tuple and len(drawn) == n_members, "the drawn columns do not match the members")
    for features in drawn:
        if features is not None:
            require(_is_array(features, np.int64, None) and len(features), "the drawn columns are no list")
            require(
                within(features, 0, schema.n_features) and (np.diff(features) >= 0).all(),
                "a drawn column does not exist",
            )


def _check_sampling(sampling: RowSampling) -> None:
    absent, n_draws = sampling.absent, sampling.n_draws
    require(
        _is_index(sampling.n_rows, MAX_ROWS + 1, 1) and _is_array(absent, np.int64, None), "a draw is malformed"
    )
    is_sound = within(absent, 0, sampling.n_rows) and (np.diff(absent) > 0).all() and sampling.n_present > 0
    require(is_sound and isinstance(sampling.replace, bool), "a draw is malformed")
    most = 2**40 if sampling.replace else sampling.n_present
    require(n_draws is None or _is_index(n_draws, most + 1, 1), "a draw has an impossible size")


def _check_origin(origin: Origin) -> None:
    require(_is_index(origin.seed, 2**32) and isinstance(origin.sampling, RowSampling), "a draw is malformed")


RECORDS: dict[type, Callable[[Any], None]] = {
    ColumnType: _check_column_type,
    Schema: _check_schema,
    TreeModel: _check_tree_model,
    CostedTree: _check_tree_model,
    Condition: _check_condition,
    Rule: _check_rule,
    RuleSet: _check_rule_set,
    Vote: _check_vote,
    Committee: _check_committee,
    RowSampling: _check_sampling,
    UnknownRows: _check_sampling,
    Origin: _check_origin,
}


def check_estimator(estimator: Estimator, fitted: dict[str, Any]) -> None:
    """Check an unfitted estimator, and the fitted attributes that it is about to be given."""
    check_parameters(estimator)
    if not fitted:
        return
    for name in fitted:
        is_free = name not in vars(estimator) and not hasattr(Estimator, name) and name != "_fitted_names"
        require(is_free and not callable(getattr(type(estimator), name, None)), f"it sets {name[:80]!r}")
    model = fitted["_model"]
    require(isinstance(model, Model), "an estimator has no model")
    require(isinstance(estimator, Classifier) == bool(model.classes), "the model is for another task")
    require(fitted.get("_members") is None, "it sets '_members'")
    if "_interval_floors" in fitted:
        floors, multiples, width = fitted["_interval_floors"], fitted["_interval_multiples"], model.n_outputs
        require(isinstance(fitted.get("_interval_least", 0.0), float), "the intervals have no lower limit")
        require(
            _is_array(floors, np.float64, width) and _is_array(multiples, np.float64, None, width),
            "the intervals do not match the outputs",
        )
    if isinstance(estimator, Ensemble):
        _check_ensemble(estimator, model, fitted)


def _check_ensemble(estimator: Ensemble, model: Any, fitted: dict[str, Any]) -> None:
    is_bagging, origins = isinstance(estimator, Bagging), fitted["_origins"]
    members = model.members if is_bagging and isinstance(model, Committee) else model.trees
    require(_all_are(origins, Origin) and len(origins) == len(members), "the draws do not match the members")
    require("_members" in fitted, "it lacks '_members'")
    if is_bagging:
        _check_features(fitted["_features"], len(members), model.schema)
        for member, features in zip(members, fitted["_features"], strict=True):
            if isinstance(member, Tree) and features is not None:
                used = [*np.unique(member.feature[~member.is_leaf]), *member.level_orders]
                require(np.isin(used, features).all(), "a tree tests a column that it did not draw")
