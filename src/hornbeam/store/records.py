"""The classes that a file may hold, by tag. A class may be renamed, but not its tag or its fields.

A field may be added if it has a default. A field at its default is left out of a file, so defaults cannot change.
"""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, get_type_hints

from hornbeam.data.schema import ColumnType, Schema, Spelling
from hornbeam.learn.draws import Origin, RowSampling
from hornbeam.learn.fit import Findings, Fit, Member, Membership, Provenance
from hornbeam.learn.intervals import IntervalCalibration
from hornbeam.learn.out_of_bag import OutOfBag
from hornbeam.learn.sizing import Sizing
from hornbeam.model.additive import Additive
from hornbeam.model.committee import Committee
from hornbeam.model.conditions import Condition
from hornbeam.model.decisions import LeastCost, Threshold
from hornbeam.model.links import AnomalyScore, Calibration
from hornbeam.model.rules import Rule, RuleSet
from hornbeam.model.votes import Vote
from hornbeam.store import fit_checks, model_checks
from hornbeam.store.container import require, unknown
from hornbeam.store.field_types import type_test
from hornbeam.store.hooks import Record, SavedEstimator

RECORDS = {
    "estimator": Record(SavedEstimator),
    "spelling": Record(Spelling, fit_checks.check_spelling),
    "column": Record(ColumnType, fit_checks.check_column_type),
    "schema": Record(Schema, fit_checks.check_schema),
    "additive": Record(Additive, model_checks.check_additive),
    "committee": Record(Committee, model_checks.check_committee),
    "vote": Record(Vote, model_checks.check_vote),
    "rule_set": Record(RuleSet, model_checks.check_rule_set),
    "rule": Record(Rule),  # its rule set checks it
    "condition": Record(Condition),  # likewise
    "least_cost": Record(LeastCost, model_checks.check_least_cost),
    "threshold": Record(Threshold, model_checks.check_threshold),
    "anomaly_score": Record(AnomalyScore, model_checks.check_anomaly_score),
    "calibration": Record(Calibration, model_checks.check_calibration),
    "fit": Record(Fit, fit_checks.check_fit),
    "findings": Record(Findings),
    "sampling": Record(RowSampling, fit_checks.check_sampling),
    "origin": Record(Origin, fit_checks.check_origin),
    "member": Record(Member),
    "membership": Record(Membership),
    "out_of_bag": Record(OutOfBag),
    "intervals": Record(IntervalCalibration, fit_checks.check_intervals),
    "sizing": Record(Sizing, fit_checks.check_sizing),
    "provenance": Record(Provenance),
}


class Field(NamedTuple):
    default: Any  # a marker that equals no value, if there is none
    has_type: Callable[[Any], bool]


@cache
def fields_of(kind: type) -> dict[str, Field]:
    hints, parameters = get_type_hints(kind), inspect.signature(kind).parameters
    return {name: Field(parameter.default, type_test(hints[name])) for name, parameter in parameters.items()}


def build_record(tag: str, record: Record, values: dict[str, Any]) -> Any:
    """Return the record with these fields, or raise if it is not sound."""
    fields = fields_of(record.kind)
    for name, value in values.items():
        if name not in fields:
            raise unknown(f"the field {name!r} in {tag!r}")
        if not fields[name].has_type(value):
            require(False, f"{name!r} in {tag!r} has the wrong type")
    built = record.kind(**values)
    if record.check:
        record.check(built)
    return built
