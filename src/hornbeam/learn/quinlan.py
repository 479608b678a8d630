"""Learning as ID3, C4.5 and C5.0 do."""

from abc import abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from hornbeam.arrays import Bytes, Floats
from hornbeam.data.identifiers import without_identifiers
from hornbeam.data.schema import ColumnType
from hornbeam.data.table import Table
from hornbeam.data.targets import TrainingSet
from hornbeam.grow.quinlan import c50
from hornbeam.grow.quinlan.cases import C50_HURDLES, EVERY_LEVEL, GROUPS, LEVELS_SEEN, Method
from hornbeam.grow.quinlan.rule_sets import RuleMaker
from hornbeam.grow.quinlan.trees import QuinlanBuilder
from hornbeam.learn.decisions import cost_matrix
from hornbeam.learn.fit import Fit
from hornbeam.learn.plans import Plan
from hornbeam.learn.single import SingleLearner
from hornbeam.model.additive import Additive

CONFIDENCE = 0.25
_MAX_CODES = 32  # ID3 reads a numeric column with up to this many whole numbers as categories


@dataclass(frozen=True, kw_only=True)
class QuinlanLearner(SingleLearner):
    """A learner that splits by information gain, into any number of branches."""

    prune: bool = True
    confidence: float = CONFIDENCE  # of the pessimistic error counts
    min_cases: float = 0.0  # the weight that at least two branches must hold
    rules: bool = False

    def plan(self, data: TrainingSet) -> Plan[None, Fit]:
        present = data.present()
        weights = np.ones(present.table.n_rows) if present.weights is None else present.weights
        return self.one_task(data, lambda stop: self.induce(present, weights, stop), 10 * data.table.values.size)

    @abstractmethod
    def induce(self, data: TrainingSet, weights: Floats, stop: Bytes) -> Fit:
        """Learn from rows whose weights are all positive."""


@dataclass(frozen=True, kw_only=True)
class ID3Learner(QuinlanLearner):
    def induce(self, data: TrainingSet, weights: Floats, stop: Bytes) -> Fit:
        data = data._replace(table=_as_categories(data.table))
        schema = data.table.schema
        level_counts = {f: len(type_.levels) for f, type_ in schema.types.items() if type_.kind != "boolean"}
        method = Method(False, self.min_cases, EVERY_LEVEL, self.prune, False, self.confidence)
        tree = QuinlanBuilder(data, method, level_counts, stop).tree(weights)
        return Fit(Additive(schema, data.targets.classes, (tree,)))


@dataclass(frozen=True, kw_only=True)
class C45Learner(QuinlanLearner):
    subtree_raising: bool

    def induce(self, data: TrainingSet, weights: Floats, stop: Bytes) -> Fit:
        prune, schema = self.prune and not self.rules, data.table.schema
        method = Method(True, self.min_cases, EVERY_LEVEL, prune, self.subtree_raising, self.confidence)
        builder = QuinlanBuilder(data, method, schema.level_counts, stop)
        tree = builder.tree(weights)
        if self.rules:
            return Fit(RuleMaker(builder, tree, weights).ordered())
        return Fit(Additive(schema, data.targets.classes, (tree,)))


@dataclass(frozen=True, kw_only=True)
class C50Learner(QuinlanLearner):
    subset: bool  # whether levels may share a branch
    global_pruning: bool
    trials: int
    winnow: bool

    def plan(self, data: TrainingSet) -> Plan[None, Fit]:
        # Boosting's uneven weights let a lone row gain.
        return super().plan(without_identifiers(data) if self.trials > 1 else data)

    def induce(self, data: TrainingSet, weights: Floats, stop: Bytes) -> Fit:
        schema, [classes] = data.table.schema, data.targets.classes or ()
        costs, levels = cost_matrix(self.costs, classes), GROUPS if self.subset else LEVELS_SEEN
        method = Method(True, self.min_cases, levels, True, True, self.confidence, self.global_pruning)
        builder = QuinlanBuilder(data, method._replace(hurdles=C50_HURDLES), schema.level_counts, stop)
        if self.winnow:
            c50.winnow(builder, weights)
        if self.trials > 1:
            model = c50.boosted(builder, weights, self.rules, self.trials, costs)
        else:
            model = c50.single(builder, weights, self.rules, costs)
        return Fit(model, winnowed=~np.isin(np.arange(schema.n_features), builder.features))


def _as_categories(table: Table) -> Table:
    """Return the table with its numeric columns' values as levels."""
    schema, values = table.schema, np.array(table.values, np.float64, order="F")
    table.refuse_infinity()
    types = dict(schema.types)
    for feature, column in enumerate(values.T):
        kind, known = schema.type_of(feature).kind, ~np.isnan(column)
        if kind in ("category", "ordered", "boolean") or not known.any():
            continue
        levels, column[known] = np.unique(column[known], return_inverse=True)
        if fault := _why_not_categories(kind, levels):
            raise ValueError(
                f"{schema.mention(feature)} {fault}, but ID3 splits only on categories, or on at most "
                f"{_MAX_CODES} whole numbers. Use C45Classifier (C4.5), which finds thresholds, or bin the column."
            )
        types[feature] = ColumnType("category", tuple(map(int, levels)), spelling=schema.type_of(feature).spelling)
    return Table(values, replace(schema, types=types))


def _why_not_categories(kind: str, levels: Floats) -> str | None:
    if kind != "number":
        return f"holds {kind} values"
    if len(fractions := levels[levels != levels.round()]):
        return f"holds {fractions[0]}"
    return f"has {len(levels):,} distinct values" if len(levels) > _MAX_CODES else None
