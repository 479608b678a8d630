"""Bagging the estimators of other libraries.

They get X as the user gave it, so that a pipeline can pick a frame's columns by name, and the classes' positions
as labels.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import narwhals as nw
import numpy as np
from joblib import effective_n_jobs
from sklearn import get_config
from sklearn.utils import _safe_indexing, check_array
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import has_fit_parameter

from hornbeam.arrays import Array, Bytes, Floats, Longs
from hornbeam.data.names import match_names
from hornbeam.data.records import as_records
from hornbeam.data.schema import Schema
from hornbeam.data.table import Table, width_error
from hornbeam.data.targets import TrainingSet
from hornbeam.estimators.bagging_members import seeded
from hornbeam.estimators.bagging_routing import is_requested
from hornbeam.learn.bagging import weights_of_draws
from hornbeam.learn.draws import Origin
from hornbeam.learn.ensemble import EnsembleLearner
from hornbeam.learn.fit import Fit
from hornbeam.learn.plans import Plan
from hornbeam.model.committee import Committee
from hornbeam.model.model import squeeze_outputs
from hornbeam.threads import Scope

T = TypeVar("T")


def raw_table(X: Any, schema: Schema | None, owner: str) -> Table:
    """Wrap X for foreign estimators. A frame with named columns stays one, in a fitted `schema`'s order."""
    if schema is not None and (records := as_records(X, schema)):
        import pandas as pd

        X = pd.DataFrame(list(records))
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    is_named = isinstance(frame, nw.DataFrame) and all(isinstance(name, str) for name in frame.columns)
    if is_named and schema is None:
        return Table(X, Schema(len(frame.columns), tuple(frame.columns)))
    if is_named and schema is not None and schema.names:
        positions = match_names(tuple(frame.columns), schema.names, owner)
        return Table(X if positions is None else frame[:, positions].to_native(), schema)
    values = check_array(X, accept_sparse=["csr", "csc"], dtype=None, ensure_all_finite=False, input_name="X")
    if schema is not None and values.shape[1] != schema.n_features:
        raise width_error(values.shape[1], schema, owner)
    return Table(values, schema or Schema(values.shape[1]))


@dataclass(frozen=True, eq=False)
class ForeignCommittee(Committee):
    """The mean of fitted estimators. Classifiers without probabilities vote."""

    members: tuple[Any, ...]
    width: int  # of the scores
    metadata: Mapping[str, Any] = field(default_factory=dict)  # for one call: the keywords of each method

    @property
    def n_outputs(self) -> int:
        return 1 if self.classes else self.width

    @property
    def _method(self) -> str:
        return "predict_proba" if self.classes and hasattr(self.members[0], "predict_proba") else "predict"

    def has_few_scores(self, table: Table) -> bool:
        return True  # metadata may be one item a row, and the members may be slow to ask many times

    def raw_scores(self, table: Table, n_jobs: int | None = 1) -> Floats:
        answers = self._answers(self._method, table, n_jobs)
        return np.divide(sum(map(self._as_scores, self.members, answers)), len(self.members))

    def member_scores(self, k: int, table: Table, rows: Longs | None = None) -> Floats:
        ask = getattr(self.members[k], self._method)
        return self._as_scores(self.members[k], ask(_input(table, self.features[k], rows)))

    def member_importances(self, k: int) -> Floats:
        return np.asarray(self.members[k].feature_importances_)

    def tested_features(self) -> set[int]:
        every = np.arange(self.schema.n_features)
        return set(np.concatenate([every if own is None else own for own in self.features]).tolist())

    def log_scores(self, table: Table, n_jobs: int | None) -> Floats:
        """Average the members' probabilities without leaving logarithms, in which tiny ones survive."""
        total = np.full((table.n_rows, self.width), -np.inf)
        for member, answer in zip(self.members, self._answers("predict_log_proba", table, n_jobs), strict=True):
            slots = np.asarray(member.classes_, np.int64)
            total[:, slots] = np.logaddexp(total[:, slots], answer)
        total -= math.log(len(self.members))
        return total

    def decision_values(self, table: Table, n_jobs: int | None) -> Floats:
        if any(len(member.classes_) < self.width for member in self.members):
            raise ValueError("Some members drew no row of a class, so their decision functions cannot be added.")
        return np.divide(sum(self._answers("decision_function", table, n_jobs)), len(self.members))

    def _answers(self, method: str, table: Table, n_jobs: int | None) -> Iterator[Array]:
        ask = partial(_ask, method, table, dict(self.metadata.get(method, {})))
        return _in_parallel(ask, zip(self.members, self.features, strict=True), n_jobs)

    def _as_scores(self, member: Any, answer: Array) -> Floats:
        """Turn a member's numbers, probabilities or labels into scores."""
        if not self.classes:
            return np.asarray(answer, np.float64).reshape(len(answer), self.width)
        scores = np.zeros((len(answer), self.width))
        if hasattr(member, "predict_proba"):
            scores[:, np.asarray(member.classes_, np.int64)] = answer
        else:
            scores[np.arange(len(answer)), np.ravel(answer).astype(np.int64)] = 1
        return scores


@dataclass(frozen=True, kw_only=True)
class ForeignBagging(EnsembleLearner):
    """Fits copies of `template` with joblib, where `n_jobs` has joblib's meaning."""

    template: Any
    fit_params: Mapping[str, Any]

    def column_facts(self, data: TrainingSet, fit: Fit) -> None:
        """The table may be a frame as it was given, and no reader puts these members into words."""

    def plan_members(self, data: TrainingSet, added: Sequence[Origin]) -> Plan[Origin, Any]:
        if added and added[0].sampling.n_draws is None and data.is_weighted and not _takes_weights(self.template):
            raise ValueError(
                f"{type(self.template).__name__} takes no sample_weight, so rows have to be drawn in proportion "
                "to it. Set bootstrap=True."
            )

        def assemble(fitted: list[Any]) -> Fit:
            kept = self.kept.model if self.kept and isinstance(self.kept.model, ForeignCommittee) else None
            members = (*(kept.members if kept else ()), *fitted)
            features = (*(kept.features if kept else ()), *(origin.features for origin in added))
            targets = data.targets
            return Fit(ForeignCommittee(data.table.schema, targets.classes, members, features, targets.n_scores))

        return Plan(added, partial(_fit_member, self.template, data, self.fit_params), assemble, steps=0)

    def run(self, plan: Plan[Any, T]) -> Iterator[tuple[int, T]]:
        never = np.zeros(1, np.uint8)
        return enumerate(_in_parallel(plan.grow, ((task, never) for task in plan.tasks), self.n_jobs))


def _in_parallel(work: Callable[..., T], tasks: Iterable[Any], n_jobs: int | None) -> Iterator[T]:
    with Scope(effective_n_jobs(n_jobs)) as scope:  # a pipeline may hold an estimator of ours
        yield from Parallel(n_jobs, return_as="generator")(delayed(scope.run)(work, *task) for task in tasks)


def _takes_weights(template: Any) -> bool:
    if get_config()["enable_metadata_routing"]:
        return is_requested(template, "sample_weight")
    return bool(has_fit_parameter(template, "sample_weight"))


def _fit_member(template: Any, data: TrainingSet, fit_params: Mapping[str, Any], origin: Origin, _: Bytes) -> Any:
    member, y = seeded(template, origin.seed), squeeze_outputs(data.targets.values)
    y = y.astype(np.int64) if data.targets.classes else y
    if _takes_weights(member):
        member.fit(
            _input(data.table, origin.features), y, sample_weight=weights_of_draws(origin, data), **fit_params
        )
        return member
    draws, n_rows = origin.draws(), data.table.n_rows
    drawn = {
        name: _safe_indexing(own, draws) for name, own in fit_params.items() if np.shape(own)[:1] == (n_rows,)
    }
    member.fit(_input(data.table, origin.features, draws), y[draws], **{**fit_params, **drawn})
    return member


def _ask(method: str, table: Table, options: dict[str, Any], member: Any, features: Longs | None) -> Any:
    return getattr(member, method)(_input(table, features), **options)


def _input(table: Table, features: Longs | None, rows: Longs | None = None) -> Any:
    """Return these rows and columns of the user's X."""
    values = table.values if rows is None else _safe_indexing(table.values, rows)
    if features is None:
        return values
    if nw.dependencies.is_into_dataframe(values) and len(np.unique(features)) < len(features):
        values = np.asarray(values)  # a frame cannot hold a column twice
    return _safe_indexing(values, features, axis=1)
