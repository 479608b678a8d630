"""Telling weights from rows, in models of any origin.

A fit knows whether it was weighted. A converted model or one from a file of format 1 may not, and an ensemble's
member weighs rows by its draws, so the figures in their trees and rules are asked too.
"""

from typing import Any

import numpy as np

from hornbeam.arrays import Array, Floats, Longs
from hornbeam.model.additive import Additive
from hornbeam.model.leaves import ClassShares
from hornbeam.model.links import Calibration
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
        figures = np.concatenate(rule_weights(model, own_classes(model)))
        return model.class_counts is not None or bool(np.abs(figures - figures.round()).max() > 1e-6)
    is_one_tree = isinstance(model, Additive) and model.is_one_tree
    if estimator._fit.prior is not None and not is_one_tree:  # only a fit that knows has a prior
        settings = estimator.get_params().items()  # bagged members may have class weights of their own
        return any(name.endswith("__class_weight") and value is not None for name, value in settings)
    if not isinstance(model, Additive):
        return False
    if len(model.trees) > 1 and getattr(estimator, "bootstrap", False):
        # Each tree weighs as much as it has draws, unless the draws were multiplied by weights.
        totals = {tree.weight.item(0) for tree in model.trees}
        return 2 * len(totals) > len(model.trees) or not all(map(float.is_integer, totals))
    return model.trees[0].class_counts is not None or not _weighs_rows(model.trees[0])


def has_weighted_scores(estimator: Any, model: Model) -> bool:
    """Return whether a model's final scores are weighted. Calibration undoes class weights, and no others."""
    if isinstance(model.link, Calibration):
        return bool(estimator._fit.has_weighted_calibration)
    return is_weighted(estimator, model)


def _weighs_rows(tree: Tree) -> bool:
    """Return whether each row weighs one. A row that is shared among branches weighs less in each."""
    excess = tree.weight - tree.n_rows
    return bool(max(excess.item(excess.argmax()), -excess.item(0)) <= _ROUNDING * tree.n_rows.item(0))


def counts_rows(estimator: Any, tree: Tree | None = None) -> bool:
    """Return whether a class's frequency is its share of the rows, as it is unless the rows had weights.

    Class weights leave a tree's counts in the proportions of the prior, and the rows' own weights do not.
    """
    fit = estimator._fit
    if not fit.is_weighted:
        return True
    if tree is None or tree.class_counts is None or fit.prior is None:
        return False
    totals = tree.class_counts.matrix().sum(axis=0)
    has_class_weights = getattr(estimator, "class_weight", None) is not None
    return has_class_weights and np.allclose(totals / totals.sum(), fit.prior, _ROUNDING, 0)


def rule_counts(model: RuleSet, weighted: bool, classes: Array | None = None) -> tuple[Floats, Floats]:
    """Return the rows under each rule and the default, and those of them in one class of its own.

    That is the class that it was made for, unless `classes` names another. NaN is unknown.
    """
    classes = own_classes(model) if classes is None else classes
    if model.class_counts is not None:
        return model.class_counts.sum(axis=1), model.class_counts[np.arange(len(classes)), classes]
    rows, inside = rule_weights(model, classes)
    return (rows * np.nan, inside * np.nan) if weighted else (rows, inside.round())


def own_classes(model: RuleSet) -> Longs:
    """Return the class that each rule, and the default, was made for. Its figures are of that class."""
    return np.array([rule.label for rule in (*model.rules, model.default)])


def rule_weights(model: RuleSet, classes: Array) -> tuple[Floats, Floats]:
    """As `rule_counts`, but weighted. A rule records only its own class, which of two tells the other."""
    support, confidence = np.array([(rule.support, rule.confidence) for rule in (*model.rules, model.default)]).T
    own = (confidence * (support + 2) - 1).clip(0, support)
    return support, np.where(classes == own_classes(model), own, support - own if model.n_slots == 2 else np.nan)


def rule_frequencies(model: RuleSet) -> Floats:
    """Return each class's share of the training weight, as the rules' lifts tell it. NaN is unknown."""
    frequencies = np.full(model.n_slots, np.nan)
    for rule in (*model.rules, model.default):
        if rule.lift > 0:
            frequencies[rule.label] = rule.confidence / rule.lift
    if np.count_nonzero(unknown := np.isnan(frequencies)) == 1:
        frequencies[unknown] = 1 - np.nansum(frequencies)
    return frequencies


def tree_frequencies(tree: Tree) -> Floats:
    """Return each class's share of the whole training weight."""
    start, slot, share, n_slots = tree.leaf_lines()
    weights = np.bincount(slot, share * tree.weight.repeat(start[1:] - start[:-1]), n_slots)
    return np.asarray(weights / tree.weight[0])


def counts_before_smoothing(tree: Tree) -> ClassShares:
    """Return the class counts of an unweighted C5.0 tree, whose leaves each add one average row."""
    start, slot, share, n_slots = tree.leaf_lines()
    sizes = np.where(tree.n_rows > 0, tree.weight + 1, 0).repeat(np.diff(start))
    prior = np.bincount(slot, share * sizes, n_slots)
    counts = share * sizes - (prior / prior.sum())[slot]
    return ClassShares(start, slot, np.where(counts > _ROUNDING * sizes, counts, 0.0), n_slots)
