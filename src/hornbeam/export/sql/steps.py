"""Formulas as SQL: a chain of SELECTs, each of which adds columns to those that later ones still read."""

import math
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np

from hornbeam.arrays import Floats
from hornbeam.data.schema import Schema
from hornbeam.export.formulas import Language
from hornbeam.export.sql.dialects import Dialect
from hornbeam.export.sql.trees import as_cases, as_list, walk_through_lists
from hornbeam.model.conditions import Condition, branch_conditions
from hornbeam.model.tree import Tree

_BLOCK_COLUMNS = 200  # after this many new columns, running totals are stored and the terms dropped
_MAX_DEPTH = 250  # of operators in one expression; SQLite and DuckDB stop at 1000
_MAX_ARGUMENTS = 64  # SQLite's functions take 100
_MASK_BITS = 63
_BULK_NODES = 2000
_FEW_LINES = 64
_FEW_CLASSES = 3
_SUM, _PRODUCT, _ATOM = range(3)


class Term(NamedTuple):
    """An expression for one number. `value` is set if it is a constant."""

    text: str
    reads: frozenset[str] = frozenset()
    binding: int = _ATOM
    depth: int = 0
    value: float | None = None


class Column(NamedTuple):
    step: int
    term: Term


Value: TypeAlias = list[Term]


def _reads(terms: Iterable[Term]) -> frozenset[str]:
    return frozenset().union(*(term.reads for term in terms))


class Steps(Language[Value]):
    """Collects columns. Step 0 reads the table, and calls feature 3 ``x3``."""

    def __init__(self, schema: Schema, dialect: Dialect) -> None:
        super().__init__(schema)
        self.columns: dict[str, Column] = {}
        self.features: set[int] = set()
        self._dialect, self._number = dialect, cache(dialect.number)
        self._floor, self._settled, self._n_nodes = 1, 0, 0

    def step_of(self, column: str) -> int:
        return self.columns[column].step if column in self.columns else 0

    def _store(self, term: Term) -> Term:
        if term.value is not None or term.text in self.columns:
            return term
        name = f"v{len(self.columns)}"
        step = max([self._floor, *(self.step_of(column) + 1 for column in term.reads)])
        self.columns[name] = Column(step, term)
        return Term(name, frozenset([name]))

    def keep(self, value: Value) -> Value:
        return list(map(self._store, value))

    def settle(self, total: Value) -> Value:
        if len(self.columns) - self._settled < _BLOCK_COLUMNS:
            return total
        total = self.keep(total)
        self._floor = max([self._floor, *map(self.step_of, _reads(total))])
        self._settled = len(self.columns)
        return total

    def constant(self, numbers: Floats) -> Value:
        return [Term(self._number(number), value=number) for number in (numbers + 0.0).tolist()]

    def _pairs(self, left: Value, right: Value) -> Iterable[tuple[Term, Term]]:
        if len(left) == len(right):
            return zip(left, right, strict=True)
        one, many = sorted((left, right), key=len)
        spread = (self.keep(one) if sum(term.value != 0 for term in many) > 1 else one) * len(many)
        return zip(left, spread, strict=True) if many is left else zip(spread, right, strict=True)

    def _combine(self, left: Term, operator: str, right: Term) -> Term:
        """Brackets go only where they are needed: SQLite's parser holds 100 open ones."""
        binding = _SUM if operator == "+" else _PRODUCT
        first = left.text if left.binding >= binding else f"({left.text})"
        second = right.text if right.binding > binding else f"({right.text})"
        term = Term(
            f"{first} {operator} {second}", left.reads | right.reads, binding, max(left.depth, right.depth) + 1
        )
        return self._store(term) if term.depth >= _MAX_DEPTH else term

    def add(self, left: Value, right: Value) -> Value:
        return [
            b if a.value == 0 else a if b.value == 0 else self._combine(a, "+", b)
            for a, b in self._pairs(left, right)
        ]

    def multiply(self, left: Value, right: Value) -> Value:
        return [
            a if a.value == 0 or b.value == 1 else b if b.value == 0 or a.value == 1 else self._combine(a, "*", b)
            for a, b in self._pairs(left, right)
        ]

    def divide(self, left: Value, right: Value) -> Value:
        return [a if a.value == 0 else self._combine(a, "/", b) for a, b in self._pairs(left, right)]

    def is_zero(self, value: Value) -> Value:
        [term] = value
        return [Term(f"CASE {term.text} WHEN 0 THEN {self._number(1.0)} ELSE {self._number(0.0)} END", term.reads)]

    def split(self, value: Value, widths: Sequence[int]) -> list[Value]:
        return [value[end - width : end] for width, end in zip(widths, np.cumsum(widths).tolist(), strict=True)]

    def best(self, value: Value) -> tuple[Value, Value]:
        value = self.keep(value)
        texts = [term.text for term in value]
        while len(texts) > 1:
            groups = [texts[start : start + _MAX_ARGUMENTS] for start in range(0, len(texts), _MAX_ARGUMENTS)]
            texts = [f"{self._dialect.greatest}({', '.join(own)})" if own[1:] else own[0] for own in groups]
        # DuckDB copies the subject of a CASE into each WHEN, so with many classes that has to be a column.
        store = self._store if len(value) > _FEW_CLASSES else lambda term: term
        largest = store(Term(texts[0], _reads(value)))
        cases = "".join(f" WHEN {term.text} THEN {position}" for position, term in enumerate(value))
        return [store(Term(f"CASE {largest.text}{cases} END", largest.reads | _reads(value)))], [largest]

    def look_up(self, position: Value, lines: Floats) -> Value:
        [place] = self.keep(position)
        zero, result = self.constant(np.zeros(1))[0], []
        for numbers in lines.T.tolist():
            cases = "".join(f" WHEN {k} THEN {self._number(n)}" for k, n in enumerate(numbers) if n)
            result.append(Term(f"CASE {place.text}{cases} ELSE {zero.text} END", place.reads) if cases else zero)
        return result

    def decide(self, cases: Sequence[Sequence[Condition]], lines: Floats) -> Value:
        if not cases:
            return self.constant(lines[-1])
        is_direct = lines.shape[1] == 1
        results = list(map(self._number, lines[:, 0].tolist()) if is_direct else map(str, range(len(lines))))
        tests = [" AND ".join(map(self._test, case)) or "TRUE" for case in cases]
        whens = "".join(f" WHEN {test} THEN {result}" for test, result in zip(tests, results, strict=False))
        reads = self._read(condition.feature for case in cases for condition in case)
        value = self.keep([Term(f"CASE{whens} ELSE {results[-1]} END", reads)])
        return value if is_direct else self.look_up(value, lines)

    def walk(self, tree: Tree, line_of_node: Sequence[int], lines: Floats) -> Value:
        reads = self._read(tree.feature[~tree.is_leaf].tolist())
        self._n_nodes += tree.n_nodes
        if self._n_nodes > self._dialect.lists_from and (listed := walk_through_lists(tree, self.schema)):
            row = self._store(Term(listed[0], reads))
            leaf = f"{as_list(np.array(line_of_node) + 1)}[{listed[1].replace('{row}', row.text)}]"
            line = self._store(Term(leaf, row.reads))
            return [Term(f"{as_list(numbers)}[{line.text}]", line.reads) for numbers in lines.T]
        tests = [""] + [
            self._test(condition)
            for node in np.flatnonzero(~tree.is_leaf)[np.argsort(tree.child[~tree.is_leaf])].tolist()
            for condition in branch_conditions(tree, node, self.schema)
        ]
        if lines.shape[1] > 1 and len(lines) <= lines.shape[1] + _FEW_LINES:
            return self.look_up([Term(as_cases(tree, tests, list(map(str, line_of_node))), reads)], lines)
        # A look-up tries every line, so with many it is quicker to walk the tree once for each number.
        value, anchor = [], min(reads)
        for numbers in lines.T.tolist():
            literals = [self._literal(self._number(number), anchor) for number in numbers]
            value.append(Term(as_cases(tree, tests, [literals[line] for line in line_of_node]), reads))
        return self.keep(value)

    def _literal(self, text: str, column: str) -> str:
        return self._dialect.in_bulk(text, column) if self._n_nodes > _BULK_NODES else text

    def _read(self, features: Iterable[int]) -> frozenset[str]:
        distinct = set(features)
        self.features |= distinct
        return frozenset(f"x{feature}" for feature in distinct)

    def _test(self, condition: Condition) -> str:
        column = f"x{condition.feature}"
        if condition.levels is not None:
            present = self._test_levels(column, sorted(condition.levels))
        elif condition.low == math.inf:
            present = ""
        else:
            ends = ((">", condition.low), ("<=", condition.high))
            bounds = ((op, self._number(float(end))) for op, end in ends if math.isfinite(end))
            present = " AND ".join(f"{column} {op} {self._literal(bound, column)}" for op, bound in bounds)
            present = present or f"{column} IS NOT NULL"
        if condition.missing != "yes":
            return present or "FALSE"
        return f"({present} OR {column} IS NULL)" if present else f"{column} IS NULL"

    def _test_levels(self, column: str, levels: Sequence[int]) -> str:
        """A mask costs one shift, where SQLite builds an index for each list."""
        if not levels:
            return ""
        if len(levels) < 3 or levels[-1] - levels[0] >= _MASK_BITS:
            return self._dialect.is_among(column, levels)
        mask = self._literal(str(sum(1 << (level - levels[0]) for level in levels)), column)
        # A shift by a negative number, or by the word's size or more, differs between databases.
        shift = f"({column} - {levels[0]})" if levels[0] else column
        return f"{column} BETWEEN {levels[0]} AND {levels[-1]} AND ({mask}{self._dialect.big} >> {shift}) & 1 = 1"
