"""ID3, C4.5 and C5.0."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from hornbeam.arrays import Array, Bytes, Floats
from hornbeam.data.cells import plain
from hornbeam.data.identifiers import without_identifiers
from hornbeam.data.schema import ColumnType
from hornbeam.data.table import Table
from hornbeam.data.targets import TrainingSet, class_positions
from hornbeam.estimators.base import Classifier
from hornbeam.estimators.parameters import FLAG, MAPPING, NONE, ParameterError, estimator, number, parameter, whole
from hornbeam.estimators.single import SingleTree
from hornbeam.grow.quinlan import c50
from hornbeam.grow.quinlan.cases import C50_HURDLES, EVERY_LEVEL, GROUPS, LEVELS_SEEN, Method
from hornbeam.grow.quinlan.rule_sets import RuleMaker
from hornbeam.grow.quinlan.trees import QuinlanBuilder
from hornbeam.model.additive import Additive
from hornbeam.model.votes import Vote
from hornbeam.threads import run_all, stop_flag

_CONFIDENCE = 0.25
_MAX_CODES = 32  # ID3 reads a numeric column with up to this many whole numbers as categories


@estimator
class Quinlan(Classifier, SingleTree):
    """A classifier that splits by information gain, into any number of branches."""

    _takes_several_outputs: ClassVar[bool] = False
    _takes_sparse: ClassVar[bool] = False

    def _learn(self, data: TrainingSet) -> dict[str, Any]:
        data = data.present()
        weights = np.ones(data.table.n_rows) if data.weights is None else data.weights
        with stop_flag() as stop:
            steps = 10 * data.table.values.size
            [fitted] = run_all(lambda flag: self._induce(data, weights, flag), [stop], 1, steps)
        return fitted

    def _induce(self, data: TrainingSet, weights: Floats, stop: Bytes) -> dict[str, Any]:
        """Return the fitted attributes. All weights are positive."""
        raise NotImplementedError


@estimator
class ID3Classifier(Quinlan):
    """ID3: a tree with a branch for each level of a column, chosen by information gain.

    Every column is read as categories. A numeric one may hold at most 32 distinct whole numbers.
    A row with a missing value is shared among the branches, as in C4.5.

    {parameters}

    Examples
    --------
    >>> ID3Classifier().fit([[0], [1], [2]], ["no", "yes", "no"]).get_n_leaves()
    3
    """

    prune: bool = parameter(False, "Whether to prune by pessimistic error counts, as C4.5 does.", FLAG)

    def _induce(self, data: TrainingSet, weights: Floats, stop: Bytes) -> dict[str, Any]:
        data = data._replace(table=_as_categories(data.table))
        schema = data.table.schema
        level_counts = {f: len(type_.levels) for f, type_ in schema.types.items() if type_.kind != "boolean"}
        method = Method(False, 0.0, EVERY_LEVEL, bool(self.prune), False, _CONFIDENCE)
        tree = QuinlanBuilder(data, method, level_counts, stop).tree(weights)
        return {"_model": Additive(schema, data.targets.classes, (tree,))}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = True
        return tags


def _as_categories(table: Table) -> Table:
    """Return the table with its numeric columns' values as levels."""
    schema, values = table.schema, np.array(table.values, np.float64, order="F")
    if np.isinf(values).any():
        raise table.infinity_error()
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


@estimator
class ErrorPruned(Quinlan):
    """What C4.5 and C5.0 share."""

    confidence: float = parameter(
        _CONFIDENCE,
        "The confidence level of the pessimistic error counts. Lower values prune more.",
        number(0, 0.5, "(]"),
    )
    min_cases: float = parameter(
        2,
        "The weight that at least two branches of a split must hold. A row weighs 1 by default.",
        number(0, ends="()"),
    )


@estimator
class C45Classifier(ErrorPruned):
    """C4.5: a tree chosen by gain ratio and pruned by pessimistic error counts, or an ordered list of rules.

    A category gets a branch for each level, and a row with a missing value is shared among the branches.

    {parameters}

    Examples
    --------
    >>> C45Classifier().fit([[1], [2], [3], [4]], ["no", "no", "yes", "yes"]).predict([[5]]).tolist()
    ['yes']
    """

    prune: bool = parameter(True, "Whether to prune the tree. Rules always start from the unpruned one.", FLAG)
    subtree_raising: bool = parameter(True, "Whether pruning may replace a split by its heaviest branch.", FLAG)
    rules: bool = parameter(False, "Whether to make a list of rules, of which the first that fits decides.", FLAG)

    def _induce(self, data: TrainingSet, weights: Floats, stop: Bytes) -> dict[str, Any]:
        prune, raising, schema = bool(self.prune and not self.rules), bool(self.subtree_raising), data.table.schema
        method = Method(True, float(self.min_cases), EVERY_LEVEL, prune, raising, float(self.confidence))
        learner = QuinlanBuilder(data, method, schema.level_counts, stop)
        tree = learner.tree(weights)
        if self.rules:
            return {"_model": RuleMaker(learner, tree, weights).ordered()}
        return {"_model": Additive(schema, data.targets.classes, (tree,))}


@estimator
class C50Classifier(ErrorPruned):
    """C5.0: smaller trees than C4.5's, or rules that vote, with boosting, winnowing and costs.

    {parameters}

    Attributes
    ----------
    n_trials_ : int
        The number of trees or rule sets that vote. Boosting may stop before `trials`.
    winnowed_ : ndarray of bool
        Which columns winnowing removed.

    Examples
    --------
    >>> model = C50Classifier(rules=True, trials=10, costs={("yes", "no"): 5})
    >>> model.fit([[1], [2], [3], [4], [5], [6]], ["no"] * 3 + ["yes"] * 3).predict([[7]]).tolist()
    ['yes']
    """

    subset: bool = parameter(True, "Whether levels of a category may share a branch.", FLAG)
    global_pruning: bool = parameter(
        True, "Whether to go on pruning until the training errors have risen by one standard error.", FLAG
    )
    rules: bool = parameter(False, "Whether to make rules that vote, instead of a tree.", FLAG)
    trials: int = parameter(1, "The most trees or rule sets to make by boosting.", whole(1))
    winnow: bool = parameter(False, "Whether to first remove the columns that do not help a trial tree.", FLAG)
    costs: Mapping[tuple[Any, Any], float] | None = parameter(
        None,
        "The cost of each kind of error, as {(true, predicted): cost}; others cost 1. `predict` then gives the "
        "class of least expected cost, which need not be the most probable.",
        MAPPING,
        NONE,
    )

    def _read_training_set(self, X: Any, y: Any, sample_weight: Any) -> TrainingSet:
        data = super()._read_training_set(X, y, sample_weight)
        return without_identifiers(data) if self.trials > 1 else data  # uneven weights let a lone row gain

    def _induce(self, data: TrainingSet, weights: Floats, stop: Bytes) -> dict[str, Any]:
        schema, [classes] = data.table.schema, data.targets.classes or ()
        costs = _cost_matrix(self.costs, classes) if self.costs else None
        levels, confidence = GROUPS if self.subset else LEVELS_SEEN, float(self.confidence)
        method = Method(True, float(self.min_cases), levels, True, True, confidence, bool(self.global_pruning))
        learner = QuinlanBuilder(data, method._replace(hurdles=C50_HURDLES), schema.level_counts, stop)
        if self.winnow:
            c50.winnow(learner, weights)
        if self.trials > 1:
            model = c50.boosted(learner, weights, self.rules, int(self.trials), costs)
        else:
            model = c50.single(learner, weights, self.rules, costs)
        return {
            "_model": model,
            "n_trials_": len(model.members) if isinstance(model, Vote) else 1,
            "winnowed_": ~np.isin(np.arange(schema.n_features), learner.features),
        }


def _cost_matrix(costs: Mapping[tuple[Any, Any], float], classes: Array) -> Floats:
    matrix = 1 - np.eye(len(classes))
    for pair, cost in costs.items():
        if not isinstance(pair, tuple) or len(pair) != 2:
            raise ParameterError(f"costs has the key {pair!r}. Each key must be a pair: (true, predicted).")
        if (positions := class_positions(classes, pair)).min() < 0:
            known = list(map(plain, classes[:20]))
            raise ParameterError(f"costs names the class {pair[positions.argmin()]!r}, but y holds only {known}.")
        if not number(0, ends="[)").test(cost):
            raise ParameterError(f"costs gives {cost!r} for {pair!r}. A cost must be a finite number, 0 or more.")
        if pair[0] == pair[1] and cost:
            raise ParameterError(f"costs gives {cost!r} for {pair!r}, but a right prediction costs nothing.")
        matrix[tuple(positions)] = cost
    return matrix
