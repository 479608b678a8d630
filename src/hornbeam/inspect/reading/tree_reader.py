"""One fitted tree, as the texts, tables and pictures read it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from hornbeam.arrays import Array, Floats, Longs
from hornbeam.estimators.quinlan import C50Classifier
from hornbeam.inspect.reading.models import class_labels, is_one_tree, model_that
from hornbeam.inspect.reading.node_values import NodeShares
from hornbeam.inspect.reading.vocabulary import words_of
from hornbeam.inspect.reading.weighting import counts_before_smoothing, is_weighted
from hornbeam.inspect.wording.formulas import FormulaWords
from hornbeam.inspect.wording.numerals import Fidelity
from hornbeam.inspect.wording.words import Words
from hornbeam.model.conditions import Condition, branch_conditions
from hornbeam.model.linear import Formulas
from hornbeam.model.model import Model
from hornbeam.model.tree import EVERY_BRANCH, Tree


@dataclass(frozen=True, eq=False)
class TreeReader:
    """One fitted tree, and what its nodes say."""

    estimator: Any  # that fitted it, alone or as one of several
    model: Model  # that holds this tree alone
    tree: Tree

    @classmethod
    def of(cls, estimator: Any, caller: str) -> "TreeReader":
        """Return the estimator's tree. `caller` is named in the error if it is not a single tree."""
        model = model_that(is_one_tree, estimator, caller)
        return cls(estimator, model, model.trees[0])

    @property
    def numbers(self) -> Floats:
        """What each node of a regression tree predicts, or its intercept, as a (nodes, outputs) matrix."""
        return self.tree.node_values()

    @property
    def has_formulas(self) -> bool:
        return isinstance(self.tree.values, Formulas)

    def formulas(self, words: Words) -> FormulaWords | None:
        """Return the leaves' formulas in some words, if the leaves have any."""
        return FormulaWords(words, own) if isinstance(own := self.tree.values, Formulas) else None

    def shares(self, nodes: Array | list[int] | None = None) -> NodeShares:
        """Return what some nodes of a classifier predict, or else its leaves."""
        return NodeShares(self.model, self.tree, nodes)

    @property
    def decides(self) -> bool:
        """Whether the tree's answers are the estimator's. Those of one member among several are not."""
        return is_one_tree(self.estimator.model_)

    @cached_property
    def is_weighted(self) -> bool:
        """Whether the tree's weights, and so its predictions, count some rows for more or less than one."""
        return is_weighted(self.estimator, self.model)

    @cached_property
    def rows(self) -> Floats:
        """Each node's training rows. One that is shared among branches counts in part, if the parts are known."""
        if self.tree.class_counts is not None:
            return self.tree.sum_over_subtrees(self.tree.class_counts.matrix().sum(axis=1))
        return self.tree.n_rows.astype(np.float64) if self.is_weighted else self.tree.weight

    def correct(self, shares: NodeShares) -> Floats:
        """Return how many of the `rows` of some nodes are in the class that they predict. NaN is unknown."""
        return self.rows_in(shares, shares.choices[:, 0])

    def rows_in(self, shares: NodeShares, classes: Array) -> Floats:
        """Return how many of the `rows` of each of some nodes are in one class of its own. NaN is unknown."""
        tree, counts = self.tree, self.tree.class_counts
        if len(self.labels) > 1 or (counts is None and self.is_weighted):
            return np.full(len(shares.nodes), np.nan)
        if counts is None and not isinstance(self.estimator, C50Classifier):
            return shares.shares_of(classes) * tree.weight[shares.nodes]
        # If all nodes weigh one, pooling the leaves adds them up.
        counting = replace(tree, weight=np.ones(tree.n_nodes), values=counts or counts_before_smoothing(tree))
        return NodeShares(self.model, counting, shares.nodes).shares_of(classes)

    @cached_property
    def labels(self) -> list[list[str]]:
        return class_labels(self.model)

    @cached_property
    def depths(self) -> Longs:
        return self.tree.depths()

    def words(self, fidelity: Fidelity, names: Any = None, **options: Any) -> Words:
        """Return the words for this tree's columns, under other `names` if given."""
        words = words_of(self.estimator, self.model, fidelity, **options)
        if names is not None:
            words = replace(words, schema=replace(words.schema, names=tuple(map(str, names))))
        return words

    def tells_of_sharing(self, words: Words) -> bool:
        """Return whether a split shares missing values among its branches, in a column that had some."""
        return any(map(words.says_missing, set(self.tree.feature[self.tree.missing == EVERY_BRANCH].tolist())))

    def branches(self, node: int, with_missing: bool = True) -> list[tuple[int, Condition]]:
        """Return a node's children, each with the condition that leads to it."""
        conditions = branch_conditions(self.tree, node, self.model.schema, with_missing)
        return list(zip(self.tree.children(node), conditions, strict=True))

    def preorder(self, max_depth: int | None = None) -> Iterator[int]:
        """Yield the nodes down to `max_depth`, each before its children."""
        waiting = [0]
        while waiting:
            node = waiting.pop()
            yield node
            if max_depth is None or self.depths[node] < max_depth:
                waiting += reversed(self.tree.children(node))

    def states_missing(self, wish: bool | None) -> bool:
        """Return whether scikit-learn's layouts get the words "or missing", in the columns that had gaps.

        They stay as they are for a bare matrix whose missing values always take the branch with more rows.
        """
        tree, schema = self.tree, self.model.schema
        if wish is not None:
            return wish
        left = tree.child[~tree.is_leaf]
        usual = tree.missing[~tree.is_leaf] == (tree.n_rows[left + 1] >= tree.n_rows[left])
        return bool(schema.names or schema.types or not usual.all())
