"""What every fitted model is: raw scores, then a link, then a decision rule. It holds no training data."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from hornbeam.arrays import Array, Floats, Longs
from hornbeam.data.schema import Schema
from hornbeam.data.table import Table
from hornbeam.model.decisions import Decision, choose
from hornbeam.model.links import Link, Matrices
from hornbeam.model.recoding import keeping_levels_of
from hornbeam.model.winners import Winners, once_per_kind

# Up to either of these, a table of rows by classes is small, and the quickest way to the rows' classes.
_FEW_CLASSES = 64
_FEW_SCORES = 1 << 15


@dataclass(frozen=True, eq=False)
class Model(ABC):
    """A function from rows to scores: the predicted numbers, or the outputs' class probabilities side by side."""

    schema: Schema  # how its columns are read
    classes: tuple[Array, ...] | None  # one sorted array per output; None in regression
    link: Link | None = field(default=None, kw_only=True)
    decision: Decision | None = field(default=None, kw_only=True)  # only with one output of classes

    description: ClassVar[str]  # how a refusal names this kind of model, such as "a set of rules"

    @property
    def n_outputs(self) -> int:
        return len(self.classes or ())

    @cached_property
    def n_slots(self) -> int:
        """The number of classes of all outputs together."""
        return sum(map(len, self.classes or ()))

    @abstractmethod
    def raw_scores(self, table: Table, n_jobs: int | None = 1) -> Floats:
        """Return a line for each row, before the link."""

    @abstractmethod
    def importances(self) -> Floats:
        """Return each feature's importance. They sum to one, or are all zero."""

    @abstractmethod
    def tested_features(self) -> set[int]:
        """Return the features that can change a score."""

    def scores(self, table: Table, n_jobs: int | None = 1) -> Floats:
        return self.linked(self.raw_scores(table, n_jobs))

    def linked(self, raw: Floats) -> Floats:
        return raw if self.link is None else self.link.apply(Matrices(), raw)

    def by_output(self, scores: Floats) -> list[Floats]:
        """Split a classifier's scores into one matrix per output."""
        if self.classes is None or len(self.classes) == 1:
            return [scores]
        return Matrices().split(scores, [len(labels) for labels in self.classes])

    def decide(self, scores: Floats) -> list[Array]:
        """Return, for each output, the position of the class that each line of scores calls for."""
        return [choose(part, self.decision) for part in self.by_output(scores)]

    def choices(self, table: Table, n_jobs: int | None = 1) -> list[Array]:
        """Return `decide` of the rows' scores, without ever holding many rows' scores for many classes."""
        if self.has_few_scores(table):
            return self.decide(self.scores(table, n_jobs))
        if self.decision is None and self.link is None:
            return self.likeliest(table, n_jobs)
        return once_per_kind(
            table, self.kinds(table), self.n_slots, lambda part: self.decide(self.scores(part, n_jobs))
        )

    def labels(self, choices: list[Array]) -> Array:
        """Turn each output's class positions into its labels; with several outputs, a column for each."""
        labels = [classes[chosen] for classes, chosen in zip(self.classes or (), choices, strict=True)]
        return labels[0] if len(labels) == 1 else np.stack(labels, axis=1)

    def predict(self, table: Table, n_jobs: int | None = 1) -> Array:
        """Return each row's class or number; with several outputs, a column for each."""
        if self.classes is None:
            return squeeze_outputs(self.scores(table, n_jobs))
        return self.labels(self.choices(table, n_jobs))

    def has_few_scores(self, table: Table) -> bool:
        return self.n_slots <= _FEW_CLASSES or self.n_slots * table.n_rows <= _FEW_SCORES

    def likeliest(self, table: Table, n_jobs: int | None = 1) -> list[Array]:
        """Return, for each output, the position of each row's largest raw score. Ties go to the first."""
        return list(self.winners(table, n_jobs).position.T)

    def winners(self, table: Table, n_jobs: int | None = 1) -> Winners:
        """Return each row's largest raw scores, without ever holding those of many rows."""

        def among(part: Table) -> Winners:
            return Winners.among(self.by_output(self.raw_scores(part, n_jobs)))

        return Winners(*once_per_kind(table, self.kinds(table), self.n_slots, among))

    def kinds(self, table: Table) -> Longs:
        """Return a number for each row. Rows with the same number have the same scores."""
        return np.arange(table.n_rows)

    def with_ending(self, link: Link | None, decision: Decision | None) -> Self:
        """Return the model with another link and decision rule, and whatever it has prepared for raw scores."""
        if link is self.link and decision is self.decision:
            return self
        changed = object.__new__(type(self))
        vars(changed).update(vars(self), link=link, decision=decision)
        return changed

    def with_schema(self, schema: Schema) -> Self:
        """Return the model under a schema with other levels. The columns that it tests must keep theirs."""
        return self if schema == self.schema else replace(self, schema=schema)

    def without_unused_levels(self) -> Self:
        """Return a model that predicts the same, and has levels only in the columns that it tests."""
        if not any(column.levels for column in self.schema.types.values()):
            return self
        return self.with_schema(keeping_levels_of(self.schema, self.tested_features()))

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


def squeeze_outputs(values: Array) -> Array:
    """Drop the axis of outputs if there is only one."""
    return values[:, 0] if values.shape[1] == 1 else values


def as_shares(amounts: Floats) -> Floats:
    """Scale amounts to sum to one, unless they are all zero."""
    return amounts / (float(amounts.sum()) or 1.0)
