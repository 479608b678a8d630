"""Fitted models: everything that prediction needs, and no training data."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from hornbeam.arrays import Array, Floats, Longs
from hornbeam.data.schema import Schema
from hornbeam.data.table import Table
from hornbeam.model.paths import Ancestry
from hornbeam.model.predictor import Predictor
from hornbeam.model.tree import Tree
from hornbeam.model.winners import Winners, once_per_kind

# Up to either of these, a table of rows by classes is small, and the quickest way to the rows' classes.
_FEW_CLASSES = 64
_FEW_SCORES = 1 << 15


@dataclass(frozen=True, eq=False)
class Model(ABC):
    """A function from rows to scores. `classes` has one sorted array per output, or is None in regression."""

    schema: Schema
    classes: tuple[Array, ...] | None

    @property
    def n_outputs(self) -> int:
        return len(self.classes or ())

    @abstractmethod
    def scores(self, table: Table, n_jobs: int | None = 1) -> Floats:
        """Return a row for each row: the predicted numbers, or the outputs' class probabilities side by side."""

    @abstractmethod
    def importances(self) -> Floats:
        """Return each feature's importance. They sum to one, or are all zero."""

    def choices(self, table: Table, n_jobs: int | None = 1) -> list[Array]:
        """Return, for each output, the position of each row's class. Ties go to the first class."""
        if self.has_few_scores(table):
            return [_likeliest(shares) for shares in self.by_output(self.scores(table, n_jobs))]
        return list(self.winners(table, n_jobs).position.T)

    @cached_property
    def n_slots(self) -> int:
        """The number of classes of all outputs together."""
        return sum(map(len, self.classes or ()))

    def has_few_scores(self, table: Table) -> bool:
        return self.n_slots <= _FEW_CLASSES or self.n_slots * table.n_rows <= _FEW_SCORES

    def winners(self, table: Table, n_jobs: int | None = 1) -> Winners:
        """Return each row's most probable classes, without ever holding the scores of many rows."""

        def decide(part: Table) -> Winners:
            return Winners.among(self.by_output(self.scores(part, n_jobs)))

        return Winners(*once_per_kind(table, self.kinds(table), self.n_slots, decide))

    def kinds(self, table: Table) -> Longs:
        """Return a number for each row. Rows with the same number have the same scores."""
        return np.arange(table.n_rows)

    def by_output(self, scores: Floats) -> list[Floats]:
        """Split a classifier's scores into one matrix per output."""
        if self.classes is None or len(self.classes) == 1:
            return [scores]
        return np.split(scores, np.cumsum([len(labels) for labels in self.classes[:-1]]), axis=1)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


@dataclass(frozen=True, eq=False)
class TreeModel(Model):
    """The mean of one or more trees."""

    trees: tuple[Tree, ...]

    @property
    def n_outputs(self) -> int:
        return len(self.classes) if self.classes else int(self.trees[0].node_values().shape[1])

    @cached_property
    def predictor(self) -> Predictor:
        return Predictor(self.trees, self.schema.n_features)

    def scores(self, table: Table, n_jobs: int | None = 1) -> Floats:
        return self.predictor.sums(table, n_jobs, divisor=len(self.trees))

    def winners(self, table: Table, n_jobs: int | None = 1) -> Winners:
        if len(self.trees) == 1 and self.predictor.has_dense_leaves:
            return super().winners(table, n_jobs)  # once for each leaf
        return self.predictor.winners(table, n_jobs, [len(labels) for labels in self.classes or ()])

    def kinds(self, table: Table) -> Longs:
        return self.predictor.lone_leaves(table) if len(self.trees) == 1 else super().kinds(table)

    def importances(self) -> Floats:
        decreases = (tree.impurity_decreases(self.schema.n_features) for tree in self.trees)
        return as_shares(sum(map(as_shares, decreases), np.zeros(self.schema.n_features)))

    def paths(self, table: Table, n_jobs: int | None = 1) -> sparse.csr_matrix:
        """Return a (rows, nodes of all trees) matrix with ones where a row passes a node."""
        return self._ancestry.paths_to(self.predictor.leaves(table, n_jobs))

    @cached_property
    def _ancestry(self) -> Ancestry:
        return Ancestry(self.trees)


def _likeliest(shares: Floats) -> Array:
    if shares.shape[1] == 2 and len(shares) > 100:  # NumPy's argmax is slow along a short axis
        return (shares[:, 1] > shares[:, 0]).astype(np.intp)
    return np.asarray(shares.argmax(axis=1))


def as_shares(amounts: Floats) -> Floats:
    """Scale amounts to sum to one, unless they are all zero."""
    return amounts / (float(amounts.sum()) or 1.0)
