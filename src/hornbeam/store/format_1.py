"""Reading the files and pickles of format 1, which held an estimator's fitted attributes by name."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from hornbeam.data.cells import DECIMAL_MARKS
from hornbeam.data.files.habits import with_spellings
from hornbeam.data.schema import Spelling
from hornbeam.learn.draws import Origin
from hornbeam.learn.fit import Fit, Member, Provenance
from hornbeam.learn.out_of_bag import unstacked
from hornbeam.model.committee import Committee, bagged
from hornbeam.model.model import Model
from hornbeam.model.votes import Vote
from hornbeam.store.container import Blocks
from hornbeam.store.hooks import Hooks
from hornbeam.store.records import RECORDS, build_record
from hornbeam.store.values import ValueReader

_RECORDS = {  # by class name: today's tag, and the fields in their order
    "ColumnType": ("column", "kind levels time_zone"),
    "Schema": ("schema", "n_features names types"),
    "TreeModel": ("additive", "schema classes trees"),
    "CostedTree": ("additive", "schema classes trees costs"),
    "Condition": ("condition", "feature low high levels missing"),
    "Rule": ("rule", "conditions label support confidence lift"),
    "RuleSet": ("rule_set", "schema classes costs rules default shares ordered"),
    "Vote": ("vote", "schema classes costs members"),
    "Committee": ("committee", "schema classes members features width"),
    "RowSampling": ("sampling", "n_rows absent n_draws replace"),
    "UnknownRows": ("sampling", "n_rows absent n_draws replace"),
    "Origin": ("origin", "seed sampling"),
}


def _checked(tag: str, /, **fields: Any) -> Any:
    return build_record(tag, RECORDS[tag], fields)


class Format1Reader(ValueReader):
    """Builds today's records from those of format 1."""

    def __init__(self, blocks: Blocks, hooks: Hooks, foreign: list[Any]) -> None:
        super().__init__({name: fields.split() for name, (_, fields) in _RECORDS.items()}, blocks, hooks, foreign)

    def read(self, written: Any) -> Any:
        if type(written) is not dict or "estimator" not in written:
            return super().read(written)
        name, given, fitted = written["estimator"]
        tag = re.sub(r"(?<=.)(?=[A-Z][a-z])", "_", name).lower()
        parameters = {key: self.read(value) for key, value in given.items()}
        fit = self.fit(fitted, parameters) if fitted else None
        return self._hooks.build(_checked("estimator", tag=tag, parameters=parameters, fit=fit))

    def fit(self, written: dict[str, Any], parameters: Mapping[str, Any]) -> Fit:
        """Return the fit that an estimator's fitted attributes stand for."""
        old = {name: self.read(value) for name, value in written.items()}
        model, members = old["_model"] if type(old["_model"]) is tuple else (old["_model"], ())
        if "reading_" in old and model.schema.names:
            model = _respelt(model, [_spelling(old["reading_"], name) for name in model.schema.names])
        weights = parameters.get("class_weight"), getattr(parameters.get("estimator"), "class_weight", None)
        provenance = _part("provenance", old, target="target_name_", weight="weight_name_", baseline="baseline_")
        scores = old.get("oob_prediction_", old.get("oob_decision_function_"))
        old["scores"] = None if scores is None else unstacked(scores, model)
        fit: Fit = _checked(
            "fit",
            model=model,
            is_weighted=any(own is not None for own in weights),
            origins=_origins(old),
            members=members,
            out_of_bag=_part("out_of_bag", old, score="oob_score_", scores="scores"),
            intervals=_intervals(old) if "_interval_floors" in old else None,
            max_features=old.get("_max_features", old.get("max_features_")),
            min_samples_leaf=old.get("min_samples_leaf_"),
            sizing=_part("sizing", old, alpha="ccp_alpha_", table="_pruning_table"),
            is_optimal=old.get("is_optimal_"),
            winnowed=old.get("winnowed_"),
            membership=_part("membership", old, origin="_origin", classes="_labels"),
            provenance=provenance or Provenance(),
        )
        return fit

    def _record(self, tag: str, fields: dict[str, Any]) -> Any:
        if tag == "Committee":
            return self._bagged(**fields)
        if tag == "UnknownRows":
            fields["is_known"] = False
        if (costs := fields.pop("costs", None)) is not None:
            fields["decision"] = _checked("least_cost", costs=costs)
        return _checked(_RECORDS[tag][0], **fields)

    def _bagged(self, members: tuple[Any, ...], width: int, **fields: Any) -> tuple[Model, tuple[Member, ...]]:
        """A committee held its members as fitted estimators. Return the model and the `Member`s that it is now."""
        parts = [part for member in members if (part := self._hooks.split(member))]
        if not parts:
            return self._known["foreign_committee"].kind(members=members, width=width, **fields), ()
        models = tuple(fit.model for _, fit in parts)
        committee = _checked("committee", members=models, decision=models[0].decision, **fields)
        return bagged(committee), tuple(Member(template, fit.without_model()) for template, fit in parts)


def _part(tag: str, old: dict[str, Any], **sources: str) -> Any:
    """Return the record whose fields were these attributes, or None if the fit did not set the first."""
    fields = {field: old.get(source) for field, source in sources.items()}
    return _checked(tag, **fields) if next(iter(sources.values())) in old else None


def _origins(old: dict[str, Any]) -> tuple[Origin, ...]:
    origins, digests = old.get("_origins", ()), old.get("_digests", {})
    return tuple(
        _checked("origin", **origin._asdict() | {"features": own, "table_digest": digests.get(origin.seed)})
        for origin, own in zip(origins, old.get("_features", [None] * len(origins)), strict=True)
    )


def _intervals(old: dict[str, Any]) -> Any:
    """Return the calibration that gives the same symmetric intervals, to the bit."""
    floors, multiples = old["_interval_floors"], old["_interval_multiples"]
    zeros, ones = np.zeros(len(floors)), np.ones(len(floors))
    upper = np.vstack([zeros, multiples[np.isfinite(multiples).all(axis=1)]])
    bounds = np.array([old.get("_interval_least", -np.inf) * ones, np.inf * ones])
    scales = np.array([[floors, ones, zeros]] * 2)
    return _checked("intervals", bounds=bounds, scales=scales, multiples=np.array([-upper, upper]), rounding=0.0)


def _spelling(reading: dict[str, Any], name: str) -> Any:
    """The command kept how its file was written beside the model: each column's decimal mark or date format."""
    missing, habit = tuple(reading["missing"]), reading["habits"].get(name)
    if habit is None or habit in DECIMAL_MARKS:
        return _checked("spelling", missing=missing, decimal=habit)
    last_year = 2068 if "%y" in habit else None  # for two digits, as in strptime
    return _checked("spelling", missing=missing, date_format=habit, last_year=last_year)


def _respelt(model: Model, spellings: list[Spelling]) -> Model:
    changes: dict[str, Any] = {"schema": with_spellings(model.schema, spellings)}
    if isinstance(model, Vote):
        changes["members"] = tuple(_respelt(member, spellings) for member in model.members)
    elif isinstance(model, Committee):
        drawn = (spellings if own is None else [spellings[k] for k in own] for own in model.features)
        changes["members"] = tuple(map(_respelt, model.members, drawn))
    return replace(model, **changes)
