"""Formulas as ONNX nodes. A value is the name of a (rows, numbers) tensor of doubles; a position's is (rows,)."""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np
from onnx import TensorProto, ValueInfoProto, helper

from hornbeam.arrays import Floats, Ints
from hornbeam.data.parsing import marked_numbers
from hornbeam.data.schema import ColumnType, Schema
from hornbeam.export.formulas import DENSE_UP_TO, Language, Lines
from hornbeam.export.levels import Among, Test
from hornbeam.export.onnx.builder import Builder
from hornbeam.export.onnx.reading import level_of_numbers, level_of_texts
from hornbeam.export.onnx.trees import suits_operator, walk_by_loop, walk_by_operator
from hornbeam.export.spelling import exact_doubles, unused_name
from hornbeam.export.thresholds import (
    Thresholds,
    as_thresholds,
    as_thresholds_only,
    features_of,
    lists_levels,
    splits_by_order,
)
from hornbeam.inspect.wording.numerals import TIMES
from hornbeam.model.tree import Tree

_FEW_LEVELS = 64  # up to here, a test of levels is a table of them all


class Graph(Builder, Language[str]):
    """A model's graph. It reads a column, and lists its levels, only when a test asks for it."""

    def __init__(self, schema: Schema) -> None:
        self._is_matrix = schema.names is None and all(map(_is_plain, schema.types.values()))
        given = schema.names or [""] * schema.n_features
        self.names = (
            ["X"]
            if self._is_matrix
            else [name or unused_name(f"x{f}", schema.names or ()) for f, name in enumerate(given)]
        )
        Builder.__init__(self, unused_name("v", self.names))
        Language.__init__(self, schema)
        self._plain: list[int] = []  # the features that the present trees compare as they are
        self._scattered: set[str] = set()  # results of `_scatter`, which have a line for each row

    def inputs(self) -> list[ValueInfoProto]:
        if self._is_matrix:
            return [helper.make_tensor_value_info("X", TensorProto.DOUBLE, ["rows", self.schema.n_features])]
        return [
            helper.make_tensor_value_info(
                name, TensorProto.STRING if _is_text(self.schema.type_of(f)) else TensorProto.DOUBLE, ["rows"]
            )
            for f, name in enumerate(self.names)
        ]

    def for_each_row(self, value: str, *width: int) -> str:
        """Repeat a value that came out the same for all rows."""
        n_rows = self.node("Shape", self.names[0], end=1)
        return self.node("Expand", value, self.node("Concat", n_rows, self.integers(*width), axis=0))

    def constant(self, numbers: Floats) -> str:
        return self.tensor(numbers[None], np.float64)

    def add(self, left: str, right: str) -> str:
        return self.node("Add", left, right)

    def add_line(self, total: str, factor: str, width: int, slots: Ints, numbers: Floats) -> str:
        if width <= DENSE_UP_TO * len(slots):
            return self.add(total, self.multiply(factor, self.constant(np.bincount(slots, numbers, width))))
        places, terms = self.tensor(slots, np.int32), self.multiply(factor, self.constant(numbers))
        return self._scatter(total, width, *(self.for_each_row(part, len(slots)) for part in (places, terms)))

    def _scatter(self, total: str, width: int, slots: str, terms: str) -> str:
        whole = total if total in self._scattered else self.for_each_row(total, width)
        self._scattered.add(result := self.node("ScatterElements", whole, slots, terms, axis=1, reduction="add"))
        return result

    def multiply(self, left: str, right: str) -> str:
        return self.node("Mul", left, right)

    def divide(self, left: str, right: str) -> str:
        return self.node("Div", left, right)

    def exp(self, value: str) -> str:
        return self.node("Exp", value)

    def log(self, value: str) -> str:
        return self.node("Log", value)

    def sum(self, value: str) -> str:
        return self.node("ReduceSum", value, self.integers(1))

    def join(self, parts: Sequence[str]) -> str:
        return self.node("Concat", *(self.for_each_row(part, 1) for part in parts), axis=1)

    def read(self, feature: int, scores: Floats | None, otherwise: float) -> str:
        if scores is None:
            number = self._coded(feature)
        else:
            number = self.gather(np.append(np.nan, scores)[:, None], self._level(feature))
        return self.node("Where", self.node("IsNaN", number), self.tensor(otherwise, np.float64), number)

    def clip(self, value: str, low: float, high: float) -> str:
        above = self.node("Max", value, self.tensor(low, np.float64))
        return self.node("Min", above, self.tensor(high, np.float64))

    def select(self, position: str, values: Sequence[str]) -> str:
        return self.node(
            "GatherElements", self.join(values), self.node("Cast", position, to=TensorProto.INT64), axis=1
        )

    def is_zero(self, value: str) -> str:
        return self.node("Cast", self.node("Equal", value, self.tensor(0.0)), to=TensorProto.DOUBLE)

    def split(self, value: str, widths: Sequence[int]) -> list[str]:
        if len(widths) == 1:
            return [value]
        ends = np.cumsum(widths).tolist()
        return [self._slice(value, end - width, end) for width, end in zip(widths, ends, strict=True)]

    def _slice(self, value: str, start: int, end: int) -> str:
        return self.node("Slice", value, self.integers(start), self.integers(end), self.integers(1))

    def best(self, value: str) -> tuple[str, str]:
        return self.node("ArgMax", value, axis=1, keepdims=0), self.node("ReduceMax", value, self.integers(1))

    def look_up(self, position: str, lines: Lines) -> str:
        if math.prod(lines.shape) <= DENSE_UP_TO * max(lines.nnz, lines.shape[0]):
            return self.gather(lines.toarray(), position)
        # Each row takes as many entries as the longest line has. Those past its own are one that adds nothing.
        line, longest = self.node("Unsqueeze", position, self.integers(1)), int(np.diff(lines.indptr).max())
        start, end = (self.gather(ends, line, np.int32) for ends in (lines.indptr[:-1], lines.indptr[1:]))
        entry = self.node("Add", start, self.tensor(np.arange(longest), np.int32))
        entry = self.node("Where", self.node("Less", entry, end), entry, self.tensor(lines.nnz, np.int32))
        slots, terms = np.append(lines.indices, 0).astype(np.int32), np.append(lines.data, 0.0)
        parts = (self.for_each_row(self.gather(part, entry), longest) for part in (slots, terms))
        return self._scatter(self.tensor(0.0), lines.shape[1], *parts)

    def first_case(self, cases: Sequence[Sequence[Test]], lines: Floats) -> str:
        result = self.constant(lines[-1])
        for case, line in reversed(list(zip(cases, lines, strict=False))):
            tests = list(map(self._test, case)) or [self.tensor(True)]
            holds = reduce(lambda left, right: self.node("And", left, right), tests)
            result = self.node("Where", holds, self.constant(line), result)
        return result

    def _test(self, test: Test) -> str:
        if isinstance(test, Among):
            if test not in self._known:
                self._known[test] = self._test_levels(test)
            return self._known[test]
        column = self._coded(test.feature)
        # NaN fails both comparisons.
        above = self.node("Greater", column, self.tensor(test.low, np.float64))
        inside = self.node("And", above, self.node("LessOrEqual", column, self.tensor(test.high, np.float64)))
        return self.node("Or", inside, self.node("IsNaN", column)) if test.missing == "yes" else inside

    def _test_levels(self, test: Among) -> str:
        level, n_levels = self._level(test.feature), len(self.schema.type_of(test.feature).levels)
        # The results of `_level` that fare otherwise than the levels that are not listed.
        apart = [0] * (test.takes_missing != test.is_negated) + [one + 1 for one in sorted(test.levels)]
        if n_levels <= _FEW_LEVELS:
            return self.gather(np.isin(np.arange(n_levels + 1), apart)[:, None] != test.is_negated, level)
        level = self.node("Unsqueeze", level, self.integers(1))
        if len(apart) > 1:
            found = self.node("Cast", self.encode(level, apart, [1] * len(apart)), to=TensorProto.BOOL)
        else:
            found = self.node("Equal", level, self.integers(*apart or [-1]))
        return self.node("Not", found) if test.is_negated else found

    def _column(self, feature: int) -> str:
        if self._is_matrix:
            return self._slice("X", feature, feature + 1)
        return self.node("Unsqueeze", self.names[feature], self.integers(1))

    def _coded(self, feature: int) -> str:
        """Return a column in the model's coding."""
        if not (type_ := self.schema.type_of(feature)).has_levels:
            column = self._column(feature)
            for mark in sorted(marked_numbers(type_)):
                column = self.node(
                    "Where", self.node("Equal", column, self.tensor(mark)), self.tensor(math.nan), column
                )
            return column
        level = self.node("Unsqueeze", self._level(feature), self.integers(1))
        position = self.node("Cast", self.node("Sub", level, self.integers(1)), to=TensorProto.DOUBLE)
        return self.node("Where", self.node("Equal", level, self.integers(0)), self.tensor(math.nan), position)

    def _level(self, feature: int) -> str:
        """Return each row's level, counted from one. Zero is a missing value or an unseen level."""
        if ("level", feature) not in self._known:
            type_ = self.schema.type_of(feature)
            given = self.flat(self._column(feature)) if self._is_matrix else self.names[feature]
            self._known["level", feature] = (
                level_of_texts(self, given, type_, self.schema.mention(feature))
                if _is_text(type_)
                else level_of_numbers(self, given, type_)
            )
        return self._known["level", feature]

    def expect(self, trees: Sequence[Tree]) -> None:
        """The trees share one matrix of the columns that need no table."""
        if self._is_matrix and self.schema.is_numeric:
            self._plain = list(range(self.schema.n_features))
        else:
            plain = (features_of(tree, ~splits_by_order(tree) & ~lists_levels(tree)) for tree in trees)
            self._plain = sorted(set().union(*plain))

    def walk(self, tree: Tree, line_of_node: Sequence[int], lines: Lines) -> str:
        if not suits_operator(tree, self.schema):
            plain = features_of(tree, ~splits_by_order(tree))
            tests = as_thresholds(tree, plain)
            leaf = self.flat(walk_by_loop(self, self._matrix(plain, tests), tree, tests))
            return self.look_up(self.gather(line_of_node, leaf, np.int32), lines)
        tests = as_thresholds_only(tree, self._plain, self.schema)
        matrix = self._matrix(self._plain, tests)
        if lines.shape[1] == 1:
            return walk_by_operator(self, matrix, tree, tests, line_of_node, lines.toarray()[:, 0])
        line = walk_by_operator(self, matrix, tree, tests, line_of_node, np.arange(float(lines.shape[0])))
        return self.look_up(self.node("Cast", self.flat(line), to=TensorProto.INT64), lines)

    def _matrix(self, plain: list[int], tests: Thresholds) -> str:
        """Return the matrix whose columns `tests` names."""
        if self._is_matrix and self.schema.is_numeric and len(plain) == self.schema.n_features:
            parts = ["X"]
        else:
            parts = [self.node("Concat", *map(self._coded, plain), axis=1)] if plain else []
        parts += [self._by_level(feature, table) for feature, table in tests.tables]
        return parts[0] if len(parts) == 1 else self.node("Concat", *parts, axis=1)

    def _by_level(self, feature: int, table: Ints) -> str:
        """Return each row's entries in a (lines, levels) table. Trees that share a table share the look-up."""
        if (key := ("table", feature, table.tobytes())) not in self._known:
            by_level = np.pad(table.T, [(1, 0), (0, 0)], constant_values=-1)
            numbers = self.gather(np.where(by_level < 0, np.nan, by_level), self._level(feature), np.float32)
            self._known[key] = self.node("Cast", numbers, to=TensorProto.DOUBLE)
        return self._known[key]


def _is_text(type_: ColumnType) -> bool:
    return type_.has_levels and not (type_.had_numbers or exact_doubles(type_.levels))


def _is_plain(type_: ColumnType) -> bool:
    """Whether a matrix of numbers holds this column as the user has it."""
    return type_.kind not in TIMES and not _is_text(type_)
