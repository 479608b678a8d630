"""Leaves that hold linear formulas, and the model of one tree that has them.

A formula is ``intercept + sum of slope * (number - centre)``, kept within limits. Each number is first moved
into its term's limits, and a missing one makes its term zero. A column of levels gives its level's score.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from hornbeam.arrays import Array, Bools, Floats, Ints, Longs, for_kernel
from hornbeam.data.schema import Schema
from hornbeam.data.table import Table
from hornbeam.jit import helper, short_loop_kernel
from hornbeam.model.additive import Additive
from hornbeam.model.leaves import Numbers, SparseLines, TreeShape
from hornbeam.model.model import as_shares
from hornbeam.model.recoding import level_moves
from hornbeam.model.sinks import Sink
from hornbeam.threads import run_all

_BLOCK_VALUES = 1 << 17
_NOT_CONSTANT = "A leaf that holds a formula has no value without a row."


class Term(NamedTuple):
    """One column's part in a formula."""

    feature: int
    slope: float
    centre: float  # about the mean of the leaf's training rows; it lies within the limits
    low: float
    high: float

    def at(self, number: float) -> float:
        return term_value(number, self.slope, self.centre, self.low, self.high)


@helper
def term_value(number: float, slope: float, centre: float, low: float, high: float) -> float:
    return slope * (min(max(number, low), high) - centre) if number == number else 0.0


class Formulas(NamedTuple):
    """The `Leaves` of a model tree. The terms of all nodes lie end to end, and inner nodes have none.

    Whatever asks for a node's number gets its intercept, which is about the mean of its training rows. Whatever
    would predict from such numbers is refused.
    """

    intercept: Floats
    lowest: Floats  # the limits of each formula's result
    highest: Floats
    start: Ints  # (nodes + 1)
    feature: Ints  # this and the next four are the fields of each `Term`
    slope: Floats
    centre: Floats
    low: Floats
    high: Floats
    gain: Floats  # of each term: the share of the targets' variance that it explains
    split_gain: Floats  # likewise, of each node's split
    scores: dict[int, Floats]  # for each column of levels that a term has. NaN makes a level count as missing.

    def terms(self, node: int) -> list[Term]:
        own = slice(*self.start[node : node + 2])
        fields = self.feature, self.slope, self.centre, self.low, self.high
        return list(map(Term, *(field[own].tolist() for field in fields)))

    def number(self, feature: int, value: float) -> float:
        """Return what a term reads for a value in the model's coding."""
        return self.scores[feature].item(int(value)) if feature in self.scores and value == value else value

    @property
    def width(self) -> int:
        return 1

    def dense(self, tree: TreeShape) -> Floats:
        return self.intercept[:, None]

    def lines_at(self, tree: TreeShape, nodes: Array) -> SparseLines:
        return Numbers(self.dense(tree)).lines_at(tree, nodes)

    def leaf_lines(self, tree: TreeShape) -> SparseLines:
        raise TypeError(_NOT_CONSTANT)

    def pruned(self, tree: TreeShape, cut: Bools, kept: Bools) -> "Formulas":
        raise TypeError("A model tree keeps no formulas for its inner nodes. Fit it with fewer max_leaf_nodes.")

    def largest(self) -> float:
        return 0.0  # no sum is taken over these leaves

    def divided(self, unit: float) -> "Formulas":
        raise TypeError(_NOT_CONSTANT)

    def inline_values(self) -> Floats:
        return self.intercept

    @classmethod
    def summing_sink(cls, trees: Sequence["Formulas"]) -> Sink:
        raise TypeError(_NOT_CONSTANT)


class _Packed(NamedTuple):
    """`Formulas` as the kernel takes them."""

    nodes: Floats  # (nodes, 3): the intercept and the limits of the result
    start: Ints
    feature: Ints
    numbers: Floats  # (terms, 4): the slope, the centre and the limits
    score_start: Longs  # per term, where its column's scores start, or -1
    scores: Floats


@dataclass(frozen=True, eq=False)
class ModelTree(Additive):
    """One tree whose leaves are `Formulas`. It scores in its own way, so readers of sums of trees refuse it."""

    @property
    def description(self) -> str:  # type: ignore[override]
        return "a tree with a formula in each leaf"

    @property
    def formulas(self) -> Formulas:
        formulas = self.trees[0].values
        assert isinstance(formulas, Formulas)
        return formulas

    def raw_scores(self, table: Table, n_jobs: int | None = 1) -> Floats:
        leaves, packed = self.predictor.leaves(table, n_jobs)[:, 0], self._packed
        scores, size = np.empty(table.n_rows), max(1, _BLOCK_VALUES // self.schema.n_features)

        def score(start: int) -> None:
            rows = slice(start, start + size)
            values = table.values[rows].toarray() if table.is_sparse else table.values[rows]
            _evaluate(packed, for_kernel(values, np.float64), leaves[rows], scores[rows])

        list(run_all(score, range(0, table.n_rows, size), n_jobs, table.n_rows))
        return scores[:, None]

    @cached_property
    def _packed(self) -> _Packed:
        own, starts = self.formulas, np.full(self.schema.n_features, -1)
        starts[list(own.scores)] = np.cumsum([0, *map(len, own.scores.values())])[:-1]
        return _Packed(
            np.column_stack([own.intercept, own.lowest, own.highest]),
            for_kernel(own.start, np.int32),
            for_kernel(own.feature, np.int32),
            np.column_stack([own.slope, own.centre, own.low, own.high]),
            starts[own.feature],
            np.concatenate([np.empty(0), *own.scores.values()]),
        )

    def kinds(self, table: Table) -> Longs:
        return np.arange(table.n_rows)

    def tested_features(self) -> set[int]:
        return super().tested_features() | set(self.formulas.feature.tolist())

    def importances(self) -> Floats:
        own, count = self.formulas, self.schema.n_features
        by_splits = np.bincount(self.trees[0].feature.clip(0), own.split_gain, count)
        return as_shares(by_splits + np.bincount(own.feature, own.gain, count))

    def with_schema(self, schema: Schema) -> Self:
        if schema == self.schema:
            return self
        scores, model = dict(self.formulas.scores), super().with_schema(schema)
        for feature, move in level_moves(self.schema, schema).items():
            if feature in scores:
                scores[feature] = np.full(len(schema.types[feature].levels), np.nan)
                scores[feature][move] = self.formulas.scores[feature]
        return replace(model, trees=(replace(model.trees[0], values=self.formulas._replace(scores=scores)),))


@short_loop_kernel
def _evaluate(formulas: _Packed, values: Floats, leaves: Longs, out: Floats) -> None:
    for row in range(len(leaves)):
        leaf = formulas.nodes[leaves[row]]
        value = leaf[0]
        for k in range(formulas.start[leaves[row]], formulas.start[leaves[row] + 1]):
            number, term = values[row, formulas.feature[k]], formulas.numbers[k]
            if formulas.score_start[k] >= 0 and number == number:
                number = formulas.scores[formulas.score_start[k] + int(number)]
            value += term_value(number, term[0], term[1], term[2], term[3])
        out[row] = min(max(value, leaf[1]), leaf[2])
