"""The classes of ours that a file may hold, each with the check that makes it safe for kernels.

To store a new dataclass or NamedTuple, add it to `RECORDS`. Its parts are checked before it is. A file lists
fields by position, so a later field must come last and have a default.
"""

import codecs
from collections.abc import Callable
from datetime import date, time, timedelta
from typing import Any, get_args

import numpy as np

from hornbeam.data.schema import NUMBER, ColumnType, DecimalMark, Kind, Schema, Spelling
from hornbeam.data.table import MAX_ROWS
from hornbeam.estimators.bagging import Bagging
from hornbeam.estimators.bagging_members import is_ours, narrowed
from hornbeam.estimators.bagging_model import Committee
from hornbeam.estimators.base import Classifier, Estimator
from hornbeam.estimators.ensemble import Ensemble, Origin
from hornbeam.estimators.intervals import LEVELS, IntervalCalibration
from hornbeam.estimators.parameters import check_parameters
from hornbeam.estimators.unknown_rows import UnknownRows
from hornbeam.grow.draws import N_TURNS, RowSampling
from hornbeam.model.additive import Additive
from hornbeam.model.conditions import Condition
from hornbeam.model.decisions import LeastCost
from hornbeam.model.model import Model
from hornbeam.model.rules import Rule, RuleSet
from hornbeam.model.tree import Tree
from hornbeam.model.votes import Vote
from hornbeam.store.container import require
from hornbeam.store.model_checks import (
    all_are,
    check_condition,
    check_model,
    check_rule,
    check_rule_set,
    check_tree_model,
    check_vote,
    is_array,
    is_index,
    n_slots,
)
from hornbeam.store.numbers import within


def _check_spelling(spelling: Spelling) -> None:
    missing, decimal, unit, date_format, last_year, encoding = spelling
    are_texts = all_are(missing, str) and all_are((unit, encoding, date_format or ""), str)
    require(are_texts and decimal in (None, *get_args(DecimalMark)), "a column's spelling is malformed")
    require(last_year is None or is_index(last_year, 2200, 1900), "a column's spelling is malformed")
    codecs.lookup(encoding)  # raises if there is none


def _check_column_type(column: ColumnType) -> None:
    require(column.kind in get_args(Kind), "a column has an unknown kind")
    require(isinstance(column.time_zone, str | None), "a time zone is not a name")
    is_sound = (
        all_are((column.had_numbers, column.was_empty, column.is_strict), bool)
        and type(column.spelling) is Spelling
    )
    require(is_sound and 0 <= column.unseen_share <= 1, "a column's type is wrong")
    require(all_are(column.levels, (str, bytes, int, float, date, time, timedelta)), "a level is no plain value")
    require(len(set(column.levels)) == len(column.levels), "a column's levels repeat")
    aliases = dict(column.aliases)
    require(all_are(tuple(aliases), str) and set(aliases.values()) <= set(column.levels), "an alias has no level")


def _check_schema(schema: Schema) -> None:
    n_features = schema.n_features
    require(is_index(n_features, 2**31, 1), "the number of columns is impossible")
    for names in (schema.names, schema.labels):
        require(
            names is None or (all_are(names, str) and len(names) == n_features), "the columns' names are wrong"
        )
    for feature, column in schema.types.items():
        require(is_index(feature, n_features) and type(column) is ColumnType, "a column's type is wrong")


def _check_committee(model: Committee) -> None:
    check_model(model)
    _check_features(model.features, len(model.members), model.schema)
    require(type(model.members) is tuple and model.members, "an ensemble has no members")
    require(is_index(model.width, 2**31, 1) and n_slots(model) in (0, model.width), "the outputs do not match")
    for member, features in zip(model.members, model.features, strict=True):
        require(hasattr(member, "predict"), "a member is no estimator")
        if is_ours(member):
            own, given = member.model_, narrowed(model.schema, features)
            require(_can_be_recoded(given, own.schema), "a member has other columns")
            require(
                own.n_outputs == model.n_outputs and bool(own.classes) == bool(model.classes),
                "a member has other outputs",
            )
            if own.classes and model.classes:
                require(np.isin(own.classes[0], model.classes[0]).all(), "a member has other classes")


def _can_be_recoded(given: Schema, own: Schema) -> bool:
    """Return whether a member's columns differ from those that it is given only in their levels."""
    pairs = ((given.type_of(feature), own.type_of(feature)) for feature in given.types.keys() | own.types.keys())
    are_alike = all(old == new or (new.has_levels and (old.has_levels or old == NUMBER)) for old, new in pairs)
    return are_alike and (own.n_features, own.names) == (given.n_features, given.names)


def _check_features(drawn: Any, n_members: int, schema: Schema) -> None:
    require(type(drawn) is tuple and len(drawn) == n_members, "the drawn columns do not match the members")
    for features in drawn:
        if features is not None:
            require(is_array(features, np.int64, None) and len(features), "the drawn columns are no list")
            require(
                within(features, 0, schema.n_features) and (np.diff(features) >= 0).all(),
                "a drawn column does not exist",
            )


def _check_sampling(sampling: RowSampling) -> None:
    absent, n_draws = sampling.absent, sampling.n_draws
    require(is_index(sampling.n_rows, MAX_ROWS + 1, 1) and is_array(absent, np.int64, None), "a draw is malformed")
    is_sound = within(absent, 0, sampling.n_rows) and (np.diff(absent) > 0).all() and sampling.n_present > 0
    require(is_sound and isinstance(sampling.replace, bool), "a draw is malformed")
    most = 2**40 if sampling.replace else sampling.n_present
    require(n_draws is None or is_index(n_draws, most + 1, 1), "a draw has an impossible size")
    require(sampling.target_digest is None or is_index(sampling.target_digest, 2**64), "a draw is malformed")
    if (chances := sampling.chances) is not None:
        require(
            is_array(chances, np.float32, sampling.n_rows) and within(chances, 0, 1.001), "a chance is impossible"
        )
        is_sound = np.array_equal(np.flatnonzero(chances == 0), absent) and sampling.n_present > 1
        require(is_sound and (sampling.replace or (n_draws or 0) < sampling.n_present), "a draw is malformed")


def _check_origin(origin: Origin) -> None:
    require(is_index(origin.seed, 2**32) and isinstance(origin.sampling, RowSampling), "a draw is malformed")
    require(is_index(origin.turn, N_TURNS), "a draw is malformed")


def _check_intervals(calibration: IntervalCalibration) -> None:
    bounds, scales, multiples, rounding = calibration
    require(is_array(bounds, np.float64, 2, None) and isinstance(rounding, float), "the intervals are malformed")
    width = bounds.shape[1]
    is_sound = is_array(scales, np.float64, 2, 3, width) and is_array(multiples, np.float64, 2, None, width)
    require(is_sound and multiples.shape[1] <= len(LEVELS), "the intervals are malformed")


RECORDS: dict[type, Callable[[Any], None]] = {
    Spelling: _check_spelling,
    ColumnType: _check_column_type,
    Schema: _check_schema,
    Additive: check_tree_model,
    LeastCost: lambda _: None,
    Condition: check_condition,
    Rule: check_rule,
    RuleSet: check_rule_set,
    Vote: check_vote,
    Committee: _check_committee,
    RowSampling: _check_sampling,
    UnknownRows: _check_sampling,
    Origin: _check_origin,
    IntervalCalibration: _check_intervals,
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
    if "_intervals" in fitted:
        calibration = fitted["_intervals"]
        require(type(calibration) is IntervalCalibration, "the intervals are malformed")
        _check_intervals(calibration)  # those of format 1 were not read as a record
        require(calibration.bounds.shape[1] == model.n_outputs, "the intervals do not match the outputs")
    if isinstance(estimator, Ensemble):
        _check_ensemble(estimator, model, fitted)


def _check_ensemble(estimator: Ensemble, model: Any, fitted: dict[str, Any]) -> None:
    is_bagging, origins = isinstance(estimator, Bagging), fitted["_origins"]
    members = model.members if is_bagging and isinstance(model, Committee) else model.trees
    require(all_are(origins, Origin) and len(origins) == len(members), "the draws do not match the members")
    require("_members" in fitted, "it lacks '_members'")
    if is_bagging:
        _check_features(fitted["_features"], len(members), model.schema)
        for member, features in zip(members, fitted["_features"], strict=True):
            if isinstance(member, Tree) and features is not None:
                used = [*np.unique(member.feature[~member.is_leaf]), *member.level_orders]
                require(np.isin(used, features).all(), "a tree tests a column that it did not draw")
