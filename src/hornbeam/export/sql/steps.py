"""Formulas as SQL: a chain of SELECTs, each of which adds columns to those that later ones still read."""

import math
from collections.abc import Iterable, Sequence
from functools import cache, reduce
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from hornbeam.arrays import Floats, Ints
from hornbeam.data.schema import Schema
from hornbeam.export.formulas import DENSE_UP_TO, Language, Lines
from hornbeam.export.levels import Among, Test, branch_tests
from hornbeam.export.sql.dialects import Dialect
from hornbeam.export.sql.lists import as_list, as_lists, walk_through_lists
from hornbeam.export.sql.orders import MASK_BITS, Orders
from hornbeam.export.sql.trees import as_cases, as_search
from hornbeam.model.conditions import Condition
from hornbeam.model.tree import Tree

_BLOCK_COLUMNS = 200  # after this many new columns, running totals are stored and the terms dropped
_MAX_DEPTH = 250  # of operators in one expression; SQLite and DuckDB stop at 1000
_MAX_ARGUMENTS = 64  # SQLite's functions take 100
_MIDPOINT_BITS = 41  # the 24 of float32, and room for values of unlike size
_BULK_NODES = 2000
_FEW_LINES = 64
_FEW_CLASSES = 3
_LEAST_EXPONENT = -690.0  # PostgreSQL takes a result that underflows to zero for an error
_SUM, _PRODUCT, _ATOM = range(3)


class Term(NamedTuple):
    """An expression for one number."""

    text: str
    reads: frozenset[str] = frozenset()  # the columns that it names
    binding: int = _ATOM  # how tightly its outermost operator binds
    depth: int = 0  # of its operators
    value: float | None = None  # if it is a constant


class Column(NamedTuple):
    step: int  # the SELECT that makes it
    term: Term


Value: TypeAlias = list[Term]


def _reads(terms: Iterable[Term]) -> frozenset[str]:
    return frozenset().union(*(term.reads for term in terms))


def _is_fine(threshold: float) -> bool:
    """Return whether a threshold has more bits than one that lies midway between two float32 values."""
    return math.isfinite(threshold) and not (math.frexp(threshold)[0] * 2**_MIDPOINT_BITS).is_integer()


def _or_missing(present: str, column: str, takes_missing: bool) -> str:
    """Return a whole test, given the one for a present value, which is empty if none passes."""
    if not takes_missing:
        return present or "FALSE"
    return f"({present} OR {column} IS NULL)" if present else f"{column} IS NULL"


class Steps(Language[Value]):
    """Collects columns. Step 0 reads the table, and calls feature 3 ``x3``."""

    def __init__(self, schema: Schema, dialect: Dialect) -> None:
        super().__init__(schema)
        self.columns: dict[str, Column] = {}
        self.features: set[int] = set()
        self.finely_split: set[int] = set()  # the features with a threshold that shows them not to be float32
        self._dialect, self._number = dialect, cache(dialect.number)
        self._floor, self._settled, self._n_nodes = 1, 0, 0
        self._kept_tests: dict[Test, Term] = {}
        self._orders = Orders(())
        self._stored_places: dict[tuple[int, int], Term] = {}  # by feature and the order's `id`
        self._stored_scores: dict[int, Term] = {}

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

    def keep_test(self, test: Among) -> None:
        flag = self._store(Term(f"CASE WHEN {self._test(test)} THEN 1 ELSE 0 END", self._read([test.feature])))
        self._kept_tests[test] = Term(f"{flag.text} = 1", flag.reads)

    def expect(self, trees: Sequence[Tree]) -> None:
        self._orders = Orders(trees)

    def settle(self, *totals: Value) -> Sequence[Value]:
        if len(self.columns) - self._settled < _BLOCK_COLUMNS:
            return totals
        stored = list(map(self.keep, totals))
        self._floor = max([self._floor, *map(self.step_of, _reads(self.join(stored)))])
        self._settled = len(self.columns)
        return stored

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

    def add_line(self, total: Value, factor: Value, width: int, slots: Ints, numbers: Floats) -> Value:
        total, terms = total.copy(), self.multiply(factor, self.constant(numbers))
        for slot, term in zip(slots.tolist(), terms, strict=True):
            [total[slot]] = self.add([total[slot]], [term])
        return total

    def multiply(self, left: Value, right: Value) -> Value:
        return [
            a if a.value == 0 or b.value == 1 else b if b.value == 0 or a.value == 1 else self._combine(a, "*", b)
            for a, b in self._pairs(left, right)
        ]

    def divide(self, left: Value, right: Value) -> Value:
        return [a if a.value == 0 else self._combine(a, "/", b) for a, b in self._pairs(left, right)]

    def exp(self, value: Value) -> Value:
        form = f"exp({self._dialect.greatest}({{}}, {self._number(_LEAST_EXPONENT)}))"
        return [Term(form.format(term.text), term.reads, depth=term.depth + 2) for term in value]

    def log(self, value: Value) -> Value:
        return [Term(f"ln({term.text})", term.reads, depth=term.depth + 1) for term in value]

    def sum(self, value: Value) -> Value:
        return reduce(self.add, ([term] for term in value))

    def join(self, parts: Sequence[Value]) -> Value:
        return [term for part in parts for term in part]

    def read(self, feature: int, scores: Floats | None, otherwise: float) -> Value:
        number = Term(f"x{feature}", self._read([feature]))
        if scores is not None:
            if feature not in self._stored_scores:
                known = np.flatnonzero(~np.isnan(scores))
                keys, results = list(map(str, known.tolist())), list(map(self._number, scores[known].tolist()))
                search = as_search(number.text, keys, results, "NULL")
                self._stored_scores[feature] = self._store(Term(search, number.reads))
            number = self._stored_scores[feature]
        return [Term(f"coalesce({number.text}, {self._number(otherwise)})", number.reads, depth=1)]

    def clip(self, value: Value, low: float, high: float) -> Value:
        [term], dialect = value, self._dialect
        text = f"{dialect.least}({dialect.greatest}({term.text}, {self._number(low)}), {self._number(high)})"
        return [Term(text, term.reads, depth=term.depth + 2)]

    def select(self, position: Value, values: Sequence[Value]) -> Value:
        [place], terms = self.keep(position), self.join(values)
        *texts, last = (f"\n    {term.text}" for term in terms)
        search = as_search(place.text, list(map(str, range(len(texts)))), texts, last)
        return [Term(search, _reads([place, *terms]), depth=max(term.depth for term in terms) + 1)]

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

    def look_up(self, position: Value, lines: Lines) -> Value:
        [place], [zero], by_number = self.keep(position), self.constant(np.zeros(1)), lines.tocsc()
        keys, numbers = (
            list(map(str, by_number.indices.tolist())),
            list(map(self._number, by_number.data.tolist())),
        )
        if lines.shape[0] > lines.shape[1] + _FEW_LINES:
            keys, numbers = ([self._literal(text, place.text) for text in texts] for texts in (keys, numbers))
        return [
            Term(as_search(place.text, keys[start:end], numbers[start:end], zero.text), place.reads)
            if start < end
            else zero
            for start, end in pairwise(by_number.indptr.tolist())
        ]

    def first_case(self, cases: Sequence[Sequence[Test]], lines: Floats) -> Value:
        if not cases:
            return self.constant(lines[-1])
        is_direct = lines.shape[1] == 1
        results = list(map(self._number, lines[:, 0].tolist()) if is_direct else map(str, range(len(lines))))
        terms = [[self._kept_tests.get(test) or self._test_term(test) for test in case] for case in cases]
        tests = [" AND ".join(term.text for term in case) or "TRUE" for case in terms]
        whens = "".join(f" WHEN {test} THEN {result}" for test, result in zip(tests, results, strict=False))
        reads = _reads(term for case in terms for term in case)
        value = self.keep([Term(f"CASE{whens} ELSE {results[-1]} END", reads)])
        return value if is_direct else self.look_up(value, sparse.csr_array(lines))

    def walk(self, tree: Tree, line_of_node: Sequence[int], lines: Lines) -> Value:
        reads = self._read(tree.feature[~tree.is_leaf].tolist())
        self._n_nodes += tree.n_nodes
        shared = self._places(tree, self._orders.shared(tree))
        stored = {feature: place.text for feature, place in shared.items()}
        if self._n_nodes > self._dialect.lists_from and (listed := walk_through_lists(tree, stored)):
            row = self._store(Term(listed[0], reads | _reads(shared.values())))
            leaf = f"{as_list(np.array(line_of_node) + 1)}[{listed[1].replace('{row}', row.text)}]"
            return self._look_up_in_lists(Term(leaf, row.reads), lines)
        places = shared | self._places(tree, self._orders.long(tree))
        tests, reads = self._node_tests(tree, places), reads | _reads(places.values())
        n_lines, width = lines.shape
        if width > _FEW_CLASSES or (width > 1 and n_lines <= width + _FEW_LINES):
            return self.look_up([Term(as_cases(tree, tests, list(map(str, line_of_node))), reads)], lines)
        # With few numbers and many lines, it is quicker to walk the tree once for each number.
        value, anchor = [], min(reads)
        for numbers in lines.toarray().T.tolist():
            literals = [self._literal(self._number(number), anchor) for number in numbers]
            value.append(Term(as_cases(tree, tests, [literals[line] for line in line_of_node]), reads))
        return self.keep(value)

    def _look_up_in_lists(self, position: Term, lines: Lines) -> Value:
        """`position` counts from one."""
        line = self._store(position)
        if math.prod(lines.shape) <= DENSE_UP_TO * max(lines.nnz, lines.shape[0]):
            return [Term(f"{as_list(numbers)}[{line.text}]", line.reads) for numbers in lines.toarray().T]
        slots, numbers = self.keep(
            [
                Term(f"{as_lists(part, lines.indptr)}[{line.text}]", line.reads)
                for part in (lines.indices, lines.data)
            ]
        )
        value, reads = self.constant(np.zeros(lines.shape[1])), slots.reads | numbers.reads
        for slot in np.unique(lines.indices).tolist():
            found = f"{numbers.text}[list_position({slots.text}, {slot})]"
            value[slot] = Term(f"coalesce({found}, {value[slot].text})", reads)
        return value

    def _places(self, tree: Tree, features: list[int]) -> dict[int, Term]:
        """Store a row's place, from one, in some of the tree's orders. Trees that share one share the column."""
        for feature in features:
            if (key := (feature, id(order := tree.level_orders[feature]))) not in self._stored_places:
                place = self._dialect.item((order.clip(-1) + 1).tolist(), f"x{feature}")
                self._stored_places[key] = self._store(Term(f"NULLIF({place}, 0)", self._read([feature])))
        return {feature: self._stored_places[feature, id(tree.level_orders[feature])] for feature in features}

    def _node_tests(self, tree: Tree, places: dict[int, Term]) -> list[str]:
        """Return the test that leads to each node."""
        tests = [""] * tree.n_nodes
        for node in np.flatnonzero(~tree.is_leaf).tolist():
            feature, threshold, first = tree.feature.item(node), tree.threshold.item(node), tree.child.item(node)
            if feature in places and not math.isnan(threshold):
                sides = [(-math.inf, threshold + 1), (threshold + 1, math.inf)]
                own = [
                    self._test_range(places[feature].text, *side, takes_missing=branch == tree.missing.item(node))
                    for branch, side in enumerate(sides)
                ]
            else:
                own = list(map(self._test, branch_tests(tree, node, self.schema)[0]))
            tests[first : first + len(own)] = own
        return tests

    def _literal(self, text: str, column: str) -> str:
        return self._dialect.in_bulk(text, column) if self._n_nodes > _BULK_NODES else text

    def _read(self, features: Iterable[int]) -> frozenset[str]:
        distinct = set(features)
        self.features |= distinct
        return frozenset(f"x{feature}" for feature in distinct)

    def _test_term(self, test: Test) -> Term:
        return Term(self._test(test), self._read([test.feature]))

    def _test(self, test: Test) -> str:
        column = f"x{test.feature}"
        if isinstance(test, Condition):
            if _is_fine(test.low) or _is_fine(test.high):
                self.finely_split.add(test.feature)
            return self._test_range(column, test.low, test.high, test.missing == "yes")
        if not test.levels:
            present = f"{column} IS NOT NULL" if test.is_negated else ""
        else:
            listed = self._test_levels(column, sorted(test.levels))
            present = f"NOT ({listed})" if test.is_negated else listed
        return _or_missing(present, column, test.takes_missing)

    def _test_range(self, column: str, low: float, high: float, takes_missing: bool) -> str:
        if low == math.inf:
            return _or_missing("", column, takes_missing)
        bounds = ((op, self._number(float(end))) for op, end in ((">", low), ("<=", high)) if math.isfinite(end))
        present = " AND ".join(f"{column} {op} {self._literal(bound, column)}" for op, bound in bounds)
        return _or_missing(present or f"{column} IS NOT NULL", column, takes_missing)

    def _test_levels(self, column: str, levels: Sequence[int]) -> str:
        """A mask costs one shift, where SQLite builds an index for each list."""
        if len(levels) < 3 or levels[-1] - levels[0] >= MASK_BITS:
            return self._dialect.is_among(column, levels)
        mask = self._literal(str(sum(1 << (level - levels[0]) for level in levels)), column)
        # A shift by a negative number, or by the word's size or more, differs between databases.
        shift = f"({column} - {levels[0]})" if levels[0] else column
        return f"{column} BETWEEN {levels[0]} AND {levels[-1]} AND ({mask}{self._dialect.big} >> {shift}) & 1 = 1"
