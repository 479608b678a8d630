"""The classes that a file may hold, by tag. A class may be renamed, but not its tag or its fields.

A field may be added if it has a default. A field at its default is left out of a file, so defaults cannot change.
"""

import inspect
from collections.abc import Callable, Hashable, Mapping
from functools import cache
from types import UnionType
from typing import Any, Literal, NamedTuple, Union, get_args, get_origin, get_type_hints

import numpy as np

from hornbeam.arrays import Array, Bools, Bytes, Floats, Ints, Longs
from hornbeam.data import schema
from hornbeam.learn import (
    column_facts,
    draws,
    fit,
    history,
    intervals,
    out_of_bag,
    quantile_intervals,
    sizing,
    survival_metrics,
    training_rows,
)
from hornbeam.model import additive, committee, conditions, decisions, linear, links, rules, votes
from hornbeam.store import checks
from hornbeam.store.container import unknown
from hornbeam.store.hooks import Record, SavedEstimator

RECORDS = {
    "estimator": Record(SavedEstimator),
    "spelling": Record(schema.Spelling, checks.check_spelling),
    "column": Record(schema.ColumnType, checks.check_column_type),
    "schema": Record(schema.Schema, checks.check_schema),
    "additive": Record(additive.Additive, checks.check_additive),
    "model_tree": Record(linear.ModelTree, checks.check_model_tree),
    "committee": Record(committee.Committee, checks.check_committee),
    "vote": Record(votes.Vote, checks.check_vote),
    "rule_set": Record(rules.RuleSet, checks.check_rule_set),
    "fit": Record(fit.Fit, checks.check_fit),
    "sampling": Record(draws.RowSampling, checks.check_sampling),
    "origin": Record(draws.Origin, checks.check_origin),
    # What there is to check of these depends on the model or fit that holds them.
    "formulas": Record(linear.Formulas),
    "rule": Record(rules.Rule),
    "condition": Record(conditions.Condition),
    "least_cost": Record(decisions.LeastCost),
    "threshold": Record(decisions.Threshold),
    "anomaly_score": Record(links.AnomalyScore),
    "logistic": Record(links.Logistic),
    "softmax": Record(links.Softmax),
    "exponential": Record(links.Exponential),
    "history": Record(history.History, checks.check_history),
    "fingerprint": Record(training_rows.Fingerprint),
    "calibration": Record(links.Calibration, checks.check_calibration),
    "findings": Record(fit.Findings),
    "member": Record(fit.Member),
    "membership": Record(fit.Membership),
    "provenance": Record(fit.Provenance),
    "column_facts": Record(column_facts.ColumnFacts),
    "out_of_bag": Record(out_of_bag.OutOfBag),
    "intervals": Record(intervals.IntervalCalibration),
    "quantile_intervals": Record(quantile_intervals.QuantileCalibration),
    "hazard": Record(survival_metrics.Hazard, checks.check_hazard),
    "sizing": Record(sizing.Sizing),
}
_DTYPES = {Array: None, Bools: np.bool_, Bytes: np.uint8, Ints: np.int32, Longs: np.int64, Floats: np.float64}
_STAND_INS = {int: int | np.integer, float: float | int | np.floating | np.integer, bool: bool | np.bool_}


class Field(NamedTuple):
    default: Any  # a marker that equals no value, if there is none
    has_type: Callable[[Any], bool]


@cache
def fields_of(kind: type) -> dict[str, Field]:
    hints, parameters = get_type_hints(kind), inspect.signature(kind).parameters
    return {name: Field(parameter.default, _type_test(hints[name])) for name, parameter in parameters.items()}


def build_record(tag: str, record: Record, values: dict[str, Any]) -> Any:
    """Return the record with these fields, or raise if it is not sound."""
    fields = fields_of(record.kind)
    for name, value in values.items():
        if name not in fields:
            raise unknown(f"the field {name!r} in {tag!r}")
        if not fields[name].has_type(value):
            raise TypeError(f"{name!r} in {tag!r} has the wrong type")
    built = record.kind(**values)
    if record.check:
        record.check(built)
    return built


@cache
def _type_test(hint: Any) -> Callable[[Any], bool]:
    """Return the function that tells whether a value has this type. NumPy's scalars pass for Python's."""
    origin, arguments = get_origin(hint), get_args(hint)
    if hint in (Any, Hashable):
        return lambda _: True
    if hint in _DTYPES:
        dtype = _DTYPES[hint]
        return lambda value: type(value) is np.ndarray and (dtype is None or value.dtype == dtype)
    if origin is None:
        kinds = _STAND_INS.get(hint, hint)
        return lambda value: isinstance(value, kinds) and not (hint is int and type(value) is bool)
    if origin is Literal:
        return lambda value: isinstance(value, str) and value in arguments
    tests = [_type_test(argument) for argument in arguments if argument is not ...]
    if origin in (Union, UnionType):
        return lambda value: any(test(value) for test in tests)
    if origin in (dict, Mapping):
        return lambda value: type(value) is dict and all(tests[0](k) and tests[1](v) for k, v in value.items())
    if origin is tuple and ... not in arguments:
        return lambda value: type(value) is tuple and all(test(v) for test, v in zip(tests, value, strict=True))
    return lambda value: type(value) is origin and all(map(tests[0], value))
