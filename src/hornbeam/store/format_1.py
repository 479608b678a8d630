"""Bringing the contents of a file or pickle of format 1 up to date. New fields of records take their defaults."""

from dataclasses import replace
from typing import Any

import numpy as np

from hornbeam.data.cells import DECIMAL_MARKS
from hornbeam.data.files.habits import with_spellings
from hornbeam.data.schema import Spelling
from hornbeam.estimators.bagging_members import is_ours
from hornbeam.estimators.bagging_model import Committee
from hornbeam.estimators.intervals import IntervalCalibration
from hornbeam.model.votes import Vote
from hornbeam.store.container import require

_LAST_YEAR = 2068  # for two digits, as in strptime


def upgraded(fitted: dict[str, Any]) -> dict[str, Any]:
    """Return an estimator's fitted attributes as they are kept today."""
    return _with_intervals(_with_reading(fitted))


def _with_reading(fitted: dict[str, Any]) -> dict[str, Any]:
    """The command kept how its file was written beside the model. That now belongs to the schema."""
    if "reading_" not in fitted:
        return fitted
    fitted = dict(fitted)
    reading, schema = fitted.pop("reading_"), fitted["_model"].schema
    missing, habits = tuple(reading["missing"]), map(reading["habits"].get, schema.names or ())
    require(all(isinstance(mark, str) for mark in missing), "a column's spelling is malformed")
    spellings = [_spelling(missing, habit) for habit in habits]
    return fitted | {"_model": _respelt(fitted["_model"], spellings)} if spellings else fitted


def _spelling(missing: tuple[str, ...], habit: Any) -> Spelling:
    if habit is None or habit in DECIMAL_MARKS:
        return Spelling(missing, habit)
    require(isinstance(habit, str), "a column's spelling is malformed")
    return Spelling(missing, date_format=habit, last_year=_LAST_YEAR if "%y" in habit else None)


def _respelt(model: Any, spellings: list[Spelling]) -> Any:
    changes: dict[str, Any] = {"schema": with_spellings(model.schema, spellings)}
    if isinstance(model, Vote):
        changes["members"] = tuple(_respelt(member, spellings) for member in model.members)
    elif isinstance(model, Committee):
        for member, features in zip(model.members, model.features, strict=True):
            if is_ours(member):
                own = spellings if features is None else [spellings[feature] for feature in features]
                member._adopt(member._fitted_attributes() | {"_model": _respelt(member.model_, own)})
    return replace(model, **changes)


def _with_intervals(fitted: dict[str, Any]) -> dict[str, Any]:
    """Intervals keep every bit."""
    if "_interval_floors" not in fitted:
        return fitted
    fitted = dict(fitted)
    floors, multiples = fitted.pop("_interval_floors"), fitted.pop("_interval_multiples")
    zeros, ones = np.zeros(len(floors)), np.ones(len(floors))
    upper = np.vstack([zeros, multiples[np.isfinite(multiples).all(axis=1)]])
    bounds = np.array([fitted.pop("_interval_least", -np.inf) * ones, np.inf * ones])
    scales = np.array([[floors, ones, zeros]] * 2)
    return fitted | {"_intervals": IntervalCalibration(bounds, scales, np.array([-upper, upper]), 0.0)}
