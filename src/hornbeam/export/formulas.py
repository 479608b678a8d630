"""Every kind of model as arithmetic on one row, written once for all languages that models are exported to.

Sums run in the order in which prediction runs them. The numbers then agree to the last bit, and so a tie between
two classes falls the same way.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from typing import Generic, TypeAlias, TypeVar

import numpy as np
from scipy import sparse

from hornbeam.arrays import Floats, Ints
from hornbeam.data.schema import Schema
from hornbeam.export.levels import Among, Test, as_test, branch_tests
from hornbeam.model.additive import Additive
from hornbeam.model.model import Model
from hornbeam.model.rules import RuleSet
from hornbeam.model.tree import EVERY_BRANCH, Tree
from hornbeam.model.votes import Vote

V = TypeVar("V")
Lines: TypeAlias = sparse.csr_array  # (lines, numbers), since a leaf has few of very many classes

MAX_NODES = 20_000_000  # which would make a query of 1 GB, or an ONNX file near 2 GB
_FEW_LEVELS = 8
_WHETHER = np.array([[1.0], [0.0]])


class Language(ABC, Generic[V]):
    """Operations on values, each a few numbers per row. A value of one number combines with any other."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema

    @abstractmethod
    def constant(self, numbers: Floats) -> V: ...

    @abstractmethod
    def add(self, left: V, right: V) -> V: ...

    @abstractmethod
    def multiply(self, left: V, right: V) -> V: ...

    @abstractmethod
    def divide(self, left: V, right: V) -> V: ...

    @abstractmethod
    def is_zero(self, value: V) -> V:
        """Return one where a single number is zero, and zero elsewhere."""

    @abstractmethod
    def split(self, value: V, widths: Sequence[int]) -> list[V]:
        """Cut a value into neighbouring parts."""

    @abstractmethod
    def best(self, value: V) -> tuple[V, V]:
        """Return the position of the first largest number, and that number."""

    @abstractmethod
    def look_up(self, position: V, lines: Lines) -> V:
        """Return the line at a position."""

    @abstractmethod
    def decide(self, cases: Sequence[Sequence[Test]], lines: Floats) -> V:
        """Return the line of the first case whose tests all hold in full, or else the last line."""

    @abstractmethod
    def walk(self, tree: Tree, line_of_node: Sequence[int], lines: Lines) -> V:
        """Return the line of the row's leaf, in a tree that sends each row one way."""

    @abstractmethod
    def add_line(self, total: V, factor: V, width: int, slots: Ints, numbers: Floats) -> V:
        """Add `factor` times a line of `width` numbers, which is zero but for its `slots`."""

    def expect(self, trees: Sequence[Tree]) -> None:
        """Note the trees that come next."""

    def keep_test(self, test: Among) -> None:
        """Note that a long test is made many times."""

    def keep(self, value: V) -> V:
        """Note that a value is read more than once."""
        return value

    def settle(self, total: V) -> V:
        """Note that the terms of a running total are not read again."""
        return total


def predictions(language: Language[V], model: Model) -> tuple[list[V], list[V]]:
    """Return each output's prediction (a number, or a class's position) and, for classes, its probabilities."""
    scores = language.keep(_scores(language, model))
    if model.classes is None:
        return language.split(scores, [1] * model.n_outputs), []
    parts, decision = language.split(scores, [len(labels) for labels in model.classes]), model.decision
    if decision is None:
        return [language.best(shares)[0] for shares in parts], parts
    costs = decision.costs
    gains = zip(language.split(scores, [1] * len(costs)), map(language.constant, -costs), strict=True)
    return [language.best(_total(language, (language.multiply(*pair) for pair in gains)))[0]], parts


def _scores(language: Language[V], model: Model) -> V:
    if isinstance(model, Vote):
        totals = language.keep(_total(language, (_ballot(language, member) for member in model.members)))
        return language.divide(totals, reduce(language.add, language.split(totals, [1] * model.n_slots)))
    if isinstance(model, RuleSet):
        return _rule_scores(language, model)
    if not isinstance(model, Additive):
        raise ValueError(
            "Bagging can be exported only if its members are hornbeam's DecisionTree or ExtraTree with fixed "
            "settings, and this one's are other estimators."
        )
    if (n_nodes := sum(tree.n_nodes for tree in model.trees)) > MAX_NODES:
        raise ValueError(
            f"This model has {n_nodes:,} nodes, and an export takes {MAX_NODES:,}. Fit fewer trees, or raise "
            "min_samples_leaf."
        )
    language.expect(model.trees)
    total = language.constant(np.zeros(model.n_slots or model.n_outputs))
    for tree in model.trees:
        total = _add_tree(language, total, tree)
    if len(model.trees) == 1:
        return total
    return language.divide(total, language.constant(np.array([float(len(model.trees))])))


def _total(language: Language[V], terms: Iterable[V]) -> V:
    return reduce(lambda total, term: language.settle(language.add(total, term)), terms)


def _ballot(language: Language[V], member: Model) -> V:
    winner, vote = language.best(_scores(language, member))
    return language.multiply(vote, language.look_up(winner, sparse.csr_array(sparse.identity(member.n_slots))))


def _rule_scores(language: Language[V], model: RuleSet) -> V:
    cases = [[as_test(condition, language.schema) for condition in rule.conditions] for rule in model.rules]
    if model.ordered or not cases:
        return language.decide(cases, model.shares)
    # One more number beside the shares counts the rules that a row meets.
    lines = np.column_stack([model.shares, np.ones(len(model.shares))])
    terms = (
        language.multiply(language.decide([case], _WHETHER), language.constant(line))
        for case, line in zip(cases, lines, strict=False)
    )
    totals, widths = language.keep(_total(language, terms)), [model.n_slots, 1]
    default = language.multiply(language.is_zero(language.split(totals, widths)[1]), language.constant(lines[-1]))
    return language.divide(*language.split(language.add(totals, default), widths))


def _add_tree(language: Language[V], total: V, tree: Tree) -> V:
    line_of_node, lines = _distinct_leaves(tree)
    if tree.missing.min() != EVERY_BRANCH:
        is_flat = lines.shape[0] == 1
        value = language.constant(lines.toarray()[0]) if is_flat else language.walk(tree, line_of_node, lines)
        return language.settle(language.add(total, value))
    for leaf, share in _leaf_shares(language, tree):
        own = slice(*lines.indptr[line_of_node[leaf] : line_of_node[leaf] + 2])
        if own.start < own.stop:
            total = language.add_line(total, share, lines.shape[1], lines.indices[own], lines.data[own])
            total = language.settle(total)
    return total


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
    waiting: list[tuple[int, V, list[Test]]] = [(0, language.constant(np.ones(1)), [])]
    while waiting:
        node, reaching, ways = waiting.pop()
        if ways:
            lines = np.array([[1.0], [shares[node]], [0.0]]) if ways[1:] else _WHETHER
            reaching = language.multiply(reaching, language.decide([[way] for way in ways], lines))
        if tree.feature[node] < 0:
            yield node, reaching
            continue
        (tests, shared), children = branch_tests(tree, node, language.schema), tree.children(node)
        if shared and isinstance(shared[0], Among) and len(shared[0].levels) > _FEW_LEVELS and len(tests) > 2:
            language.keep_test(shared[0])
        for child in _stacked(children, shares):
            waiting.append((child, reaching, [tests[child - children.start], *shared]))


def _stacked(children: range, shares: Sequence[float]) -> list[int]:
    """Return a node's children as prediction stacks them: the heaviest so far is swapped to the bottom."""
    stack: list[int] = []
    for child in filter(shares.__getitem__, children):
        stack.append(child)
        if shares[child] > shares[stack[0]]:
            stack[0], stack[-1] = child, stack[0]
    return stack + [child for child in children if not shares[child]]
