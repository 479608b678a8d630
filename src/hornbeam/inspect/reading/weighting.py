"""Telling weights from rows, in models of any origin.

An estimator knows whether its own fit was weighted. A converted model, an ensemble's member or one from an
older file may not, so the figures in its trees and rules are asked too.
"""

from typing import Any

import numpy as np

from hornbeam.arrays import Floats
from hornbeam.model.additive import Additive
from hornbeam.model.leaves import ClassShares
from hornbeam.model.model import Model
from hornbeam.model.rules import RuleSet
from hornbeam.model.tree import Tree
from hornbeam.model.votes import Vote

_ROUNDING = 1e-9


def is_weighted(estimator: Any, model: Model) -> bool:
    """Return whether the figures of an estimator's model, or of one of its trials, are weighted."""
    if estimator._fit.is_weighted:
        return True
    if isinstance(model, Vote):
        return is_weighted(estimator, model.members[0])
    if isinstance(estimator.model_, Vote) and model is not estimator.model_.members[0]:
        return True  # boosting weighs the rows anew for each trial
    if isinstance(model, RuleSet):
        figures = np.concatenate(_stated_counts(model))
        return model.class_counts is not None or bool(np.abs(figures - figures.round()).max() > 1e-6)
    if not isinstance(model, Additive):
        return False
    if len(model.trees) > 1 and getattr(estimator, "bootstrap", False):
        # Each tree weighs as much as it has draws, unless the draws were multiplied by weights.
        totals = {tree.weight.item(0) for tree in model.trees}
        return 2 * len(totals) > len(model.trees) or not all(map(float.is_integer, totals))
    return model.trees[0].class_counts is not None or not _weighs_rows(model.trees[0])


def _weighs_rows(tree: Tree) -> bool:
    """Return whether each row weighs one. A row that is shared among branches weighs less in each."""
    excess = tree.weight - tree.n_rows
    return bool(max(excess.item(excess.argmax()), -excess.item(0)) <= _ROUNDING * tree.n_rows.item(0))


def rule_counts(model: RuleSet, weighted: bool) -> tuple[Floats, Floats]:
    """Return the rows under each rule and the default, and those of them in its class. NaN is unknown."""
    if model.class_counts is not None:
        labels = [rule.label for rule in (*model.rules, model.default)]
        return model.class_counts.sum(axis=1), model.class_counts[np.arange(len(labels)), labels]
    rows, correct = _stated_counts(model)
    return (rows * np.nan, correct * np.nan) if weighted else (rows, correct.round())


def _stated_counts(model: RuleSet) -> tuple[Floats, Floats]:
    support, confidence = np.array([(rule.support, rule.confidence) for rule in (*model.rules, model.default)]).T
    return support, confidence * (support + 2) - 1


def counts_before_smoothing(tree: Tree) -> ClassShares:
    """Return the class counts of an unweighted C5.0 tree, whose leaves each add one average row."""
    start, slot, share, n_slots = tree.leaf_lines()
    sizes = np.where(tree.n_rows > 0, tree.weight + 1, 0).repeat(np.diff(start))
    prior = np.bincount(slot, share * sizes, n_slots)
    counts = share * sizes - (prior / prior.sum())[slot]
    return ClassShares(start, slot, np.where(counts > _ROUNDING * sizes, counts, 0.0), n_slots)
