"""Every kind of model as arithmetic on one row, written once for all languages that models are exported to.

Sums run in the order in which prediction runs them. The numbers then agree to the last bit, and so a tie between
two classes falls the same way. Only a link's functions, such as exp, round as each engine does.
"""

import math
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from typing import TypeAlias

import numpy as np
from scipy import sparse

from hornbeam.arrays import Floats, Ints
from hornbeam.data.schema import Schema
from hornbeam.export.levels import Among, Test, as_test, branch_tests
from hornbeam.model.additive import Additive
from hornbeam.model.decisions import Decision, LeastCost
from hornbeam.model.leaves import Numbers, OneSlot
from hornbeam.model.linear import ModelTree
from hornbeam.model.links import Arithmetic, V
from hornbeam.model.model import Model
from hornbeam.model.rules import RuleSet
from hornbeam.model.tree import Tree
from hornbeam.model.votes import Vote

Lines: TypeAlias = sparse.csr_array  # (lines, numbers), since a leaf has few of very many classes

MAX_NODES = 20_000_000  # which would make a query of 1 GB, or an ONNX file near 2 GB
DENSE_UP_TO = 32  # lines with more slots than this for each number that is not zero are stored sparse
_FEW_LEVELS = 8
_WHETHER = np.array([[1.0], [0.0]])


class Language(Arithmetic[V]):
    """What a model is exported to: arithmetic, and the ways to test a row."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema

    @abstractmethod
    def is_zero(self, value: V) -> V:
        """Return one where a single number is zero, and zero elsewhere."""

    @abstractmethod
    def best(self, value: V) -> tuple[V, V]:
        """Return the position of the first largest number, and that number."""

    @abstractmethod
    def look_up(self, position: V, lines: Lines) -> V:
        """Return the line at a position."""

    @abstractmethod
    def first_case(self, cases: Sequence[Sequence[Test]], lines: Floats) -> V:
        """Return the line of the first case whose tests all hold in full, or else the last line."""

    @abstractmethod
    def walk(self, tree: Tree, line_of_node: Sequence[int], lines: Lines) -> V:
        """Return the line of the row's leaf, in a tree that sends each row one way."""

    @abstractmethod
    def add_line(self, total: V, factor: V, width: int, slots: Ints, numbers: Floats) -> V:
        """Add `factor` times a line of `width` numbers, which is zero but for its `slots`."""

    @abstractmethod
    def read(self, feature: int, scores: Floats | None, otherwise: float) -> V:
        """Return a column's number, or its level's score. `otherwise` stands for a missing one, and for NaN."""

    @abstractmethod
    def clip(self, value: V, low: float, high: float) -> V:
        """Return a single number, moved into a range."""

    @abstractmethod
    def select(self, position: V, values: Sequence[V]) -> V:
        """Return the single number at a position, which is itself a number."""

    def max(self, value: V) -> V:
        return self.best(value)[1]

    def expect(self, trees: Sequence[Tree]) -> None:
        """Note the trees that come next."""

    def keep_test(self, test: Among) -> None:
        """Note that a long test is made many times."""

    def settle(self, *totals: V) -> Sequence[V]:
        """Note that the terms of some running totals are not read again."""
        return totals


def predictions(language: Language[V], model: Model) -> tuple[list[V], list[V]]:
    """Return each output's prediction (a number, or a class's position) and, for classes, its probabilities."""
    scores = language.keep(_scores(language, model))
    if model.classes is None:
        return language.split(scores, [1] * model.n_outputs), []
    parts = language.split(scores, [len(labels) for labels in model.classes])
    return [language.best(_merits(language, part, model.decision))[0] for part in parts], parts


def _merits(language: Language[V], scores: V, decision: Decision | None) -> V:
    """Return a number for each class. The decision is for the first largest."""
    if decision is None:
        return scores
    if isinstance(decision, LeastCost):
        shares, gains = language.split(scores, [1] * len(decision.costs)), map(language.constant, -decision.costs)
        return _total(language, map(language.multiply, shares, gains))
    # The other class gets the level. If it comes first it would win a tie, so it gets the next number down.
    score = language.split(scores, [1, 1])[decision.position]
    level = math.nextafter(decision.level, -math.inf) if decision.position else decision.level
    other = language.number(np.nan_to_num(level))  # SQL has no literal for infinity
    return language.join([other, score] if decision.position else [score, other])


def _scores(language: Language[V], model: Model) -> V:
    if isinstance(model, ModelTree):
        raw = _linear_scores(language, model)
    elif isinstance(model, Additive):
        raw = _additive_scores(language, model)
    elif isinstance(model, RuleSet):
        raw = _rule_scores(language, model)
    else:
        assert isinstance(model, Vote)  # callers have asked `has_formula`
        totals = language.keep(_total(language, (_ballot(language, member) for member in model.members)))
        raw = language.divide(totals, reduce(language.add, language.split(totals, [1] * model.n_slots)))
    return raw if model.link is None else model.link.apply(language, language.keep(raw))


def _additive_scores(language: Language[V], model: Additive) -> V:
    if (n_nodes := sum(tree.n_nodes for tree in model.trees)) > MAX_NODES:
        raise ValueError(
            f"This model has {n_nodes:,} nodes, and an export takes {MAX_NODES:,}. Fit fewer trees, or raise "
            "min_samples_leaf."
        )
    language.expect(model.trees)
    total = _sum_of_trees(language, model.trees)
    if model.divisor != 1:
        total = language.divide(total, language.number(model.divisor))
    return total if model.bias is None else language.add(total, language.constant(model.bias))


def _linear_scores(language: Language[V], model: ModelTree) -> V:
    [tree], formulas, values = model.trees, model.formulas, []
    for leaf in np.flatnonzero(tree.is_leaf).tolist():
        value = language.number(formulas.intercept[leaf])
        for feature, slope, centre, low, high in formulas.terms(leaf):
            number = language.clip(language.read(feature, formulas.scores.get(feature), centre), low, high)
            term = language.multiply(language.number(slope), language.add(number, language.number(-centre)))
            value = language.add(value, term)
        values.append(value := language.clip(value, formulas.lowest.item(leaf), formulas.highest.item(leaf)))
    if len(values) > 1:
        language.expect([tree])
        positions = sparse.csr_array(np.arange(float(len(values)))[:, None])
        value = language.select(
            language.walk(tree, (tree.is_leaf.cumsum() - 1).clip(0).tolist(), positions), values
        )
    return value


def _sum_of_trees(language: Language[V], trees: Sequence[Tree]) -> V:
    """Where each tree serves one class, each class has a total of its own, so that no leaf lists the others."""
    first = trees[0].values
    widths = [1] * first.width if isinstance(first, OneSlot) else [first.width]
    totals = [language.constant(np.zeros(width)) for width in widths]
    for tree in trees:
        slot, leaves = 0, tree.values
        if isinstance(leaves, OneSlot):
            slot, tree = leaves.slot, replace(tree, values=Numbers(leaves.numbers))
        totals[slot] = _add_tree(language, totals[slot], tree)
        totals = list(language.settle(*totals))
    return language.join(totals) if len(totals) > 1 else totals[0]


def _total(language: Language[V], terms: Iterable[V]) -> V:
    return reduce(lambda total, term: language.settle(language.add(total, term))[0], terms)


def _ballot(language: Language[V], member: Model) -> V:
    winner, vote = language.best(_scores(language, member))
    return language.multiply(vote, language.look_up(winner, sparse.csr_array(sparse.identity(member.n_slots))))


def _rule_scores(language: Language[V], model: RuleSet) -> V:
    cases = [[as_test(condition, language.schema) for condition in rule.conditions] for rule in model.rules]
    if model.ordered or not cases:
        return language.first_case(cases, model.shares)
    # One more number beside the shares counts the rules that a row meets.
    lines = np.column_stack([model.shares, np.ones(len(model.shares))])
    terms = (
        language.multiply(language.first_case([case], _WHETHER), language.constant(line))
        for case, line in zip(cases, lines, strict=False)
    )
    totals, widths = language.keep(_total(language, terms)), [model.n_slots, 1]
    default = language.multiply(language.is_zero(language.split(totals, widths)[1]), language.constant(lines[-1]))
    return language.divide(*language.split(language.add(totals, default), widths))


def _add_tree(language: Language[V], total: V, tree: Tree) -> V:
    line_of_node, lines = _distinct_leaves(tree)
    if not tree.shares_rows:
        is_flat = lines.shape[0] == 1
        value = language.constant(lines.toarray()[0]) if is_flat else language.walk(tree, line_of_node, lines)
        return language.add(total, value)
    subtotal = language.constant(np.zeros(lines.shape[1]))  # as in prediction, a row's parts are summed from zero
    for leaf, share in _leaf_shares(language, tree):
        own = slice(*lines.indptr[line_of_node[leaf] : line_of_node[leaf] + 2])
        if own.start < own.stop:
            subtotal = language.add_line(subtotal, share, lines.shape[1], lines.indices[own], lines.data[own])
            total, subtotal = language.settle(total, subtotal)
    return language.add(total, subtotal)


def _distinct_leaves(tree: Tree) -> tuple[list[int], Lines]:
    """Return each leaf's place among the tree's distinct predictions, and those."""
    leaves, line_of_node = np.flatnonzero(tree.is_leaf), np.zeros(tree.n_nodes, np.int64)
    lines = tree.leaf_lines()
    start, slot, value = lines.start.tolist(), lines.slot.tolist(), lines.value.tolist()
    first_leaf: dict[tuple[float, ...], int] = {}
    alike = [
        first_leaf.setdefault((*slot[start[leaf] : start[leaf + 1]], *value[start[leaf] : start[leaf + 1]]), leaf)
        for leaf in leaves.tolist()
    ]
    distinct, line_of_node[leaves] = np.unique(alike, return_inverse=True)
    return line_of_node.tolist(), sparse.csr_array(lines.matrix()[distinct]).sorted_indices()


def _leaf_shares(language: Language[V], tree: Tree) -> Iterator[tuple[int, V]]:
    """Yield each leaf with the share of the row that reaches it, in the order in which prediction finds them."""
    shares = tree.branch_shares().tolist()
    # A node, its parent's share of the row, and the tests under which it gets all of that, and a part.
    stack: list[tuple[int, V, list[Test]]] = [(0, language.number(1), [])]
    while stack:
        node, reaching, ways = stack.pop()
        if ways:
            lines = np.array([[1.0], [shares[node]], [0.0]]) if ways[1:] else _WHETHER
            reaching = language.multiply(reaching, language.first_case([[way] for way in ways], lines))
        if tree.feature[node] < 0:
            yield node, reaching
            continue
        (tests, shared), children = branch_tests(tree, node, language.schema), tree.children(node)
        if shared and isinstance(shared[0], Among) and len(shared[0].levels) > _FEW_LEVELS and len(tests) > 2:
            language.keep_test(shared[0])
        for child in _stacked(children, shares):
            stack.append((child, reaching, [tests[child - children.start], *shared]))


def _stacked(children: range, shares: Sequence[float]) -> list[int]:
    """Return a node's children as prediction stacks them: the heaviest so far is swapped to the bottom."""
    stack: list[int] = []
    for child in filter(shares.__getitem__, children):
        stack.append(child)
        if shares[child] > shares[stack[0]]:
            stack[0], stack[-1] = child, stack[0]
    return stack + [child for child in children if not shares[child]]
