"""What C5.0 builds around single trees and rule sets: confidences, costs, boosting and winnowing."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from hornbeam.arrays import Bools, Floats, Longs
from hornbeam.data.table import Table
from hornbeam.grow.quinlan.cases import BOOSTING_HURDLES
from hornbeam.grow.quinlan.rule_sets import RuleMaker
from hornbeam.grow.quinlan.trees import QuinlanBuilder
from hornbeam.model.additive import Additive
from hornbeam.model.decisions import least_cost
from hornbeam.model.leaves import ClassShares
from hornbeam.model.model import Model, as_shares
from hornbeam.model.rules import RuleSet
from hornbeam.model.tree import Tree
from hornbeam.model.votes import Vote

_FEWEST_MEMBERS = 3
_NEXT_TO_NO_ERRORS = 0.1
_HOPELESS_RATE = 0.49
_SCORES_AT_ONCE = 1 << 20  # rows times classes


def single(builder: QuinlanBuilder, weights: Floats, rules: bool, costs: Floats | None = None) -> Model:
    """Return one tree or rule set. With two classes, costs steer its growth as well as its choices."""
    steering, counts = weights, None
    if costs is not None and builder.n_classes == 2 and costs[0, 1] > 0 and costs[1, 0] > 0:
        steering, counts = weights * costs[[0, 1], [1, 0]][builder.cases.label], weights
        steering = as_shares(steering) * weights.sum()
    if rules:
        return RuleMaker(builder, builder.tree(steering), steering).voting(counts, costs)
    prior = as_shares(np.bincount(builder.cases.label, weights, builder.n_classes))
    parts = builder.table.schema, builder.classes, (_with_confidences(builder.tree(steering, counts), prior),)
    return Additive(*parts, decision=least_cost(costs))


def _with_confidences(tree: Tree, prior: Floats) -> Tree:
    leaves, lines = np.flatnonzero(tree.is_leaf), tree.leaf_lines()
    # A leaf without rows has its parent's classes, and speaks with its parent's weight.
    weights = np.where(tree.n_rows > 0, tree.weight, tree.weight[tree.parents()])[leaves]
    leaf, classes = np.repeat(np.arange(len(leaves)), np.diff(lines.start)[leaves]), np.flatnonzero(prior)
    shares = np.tile(prior[classes], (len(leaves), 1))
    shares[leaf, classes.searchsorted(lines.slot)] += lines.value * weights[leaf]
    shares /= weights[:, None] + 1
    start = np.append(0, tree.is_leaf.cumsum() * len(classes))
    slots = np.tile(classes.astype(np.int32), len(leaves))
    return replace(tree, values=ClassShares(start.astype(np.int32), slots, shares.ravel(), len(prior)))


def boosted(builder: QuinlanBuilder, counts: Floats, rules: bool, trials: int, costs: Floats | None) -> Model:
    """Return the vote of up to `trials` models, each made with more weight on the rows that the last got wrong."""
    labels, method = builder.cases.label, builder.method
    members: list[Model] = []
    weights, remaining, totals = counts, counts, sparse.csr_array((len(counts), builder.n_classes))
    own_votes = np.zeros(len(counts))
    for trial in range(trials):
        member, winners, votes = _member(builder, weights, rules)
        wrong = winners != labels
        errors = weights[wrong].sum()
        if trial and (_size(member) == 1 or errors >= _HOPELESS_RATE * weights.sum()):
            break
        members.append(member)
        totals += sparse.csr_array((votes, winners, np.arange(len(votes) + 1)), totals.shape)
        own_votes += votes * ~wrong
        # Weight piles up on noisy rows, and later trees would grow to fit them. Larger leaves hold that back.
        least = max(method.min_cases, builder.method.min_cases * _size(member) / _size(members[0]))
        builder.method = method._replace(min_cases=least, hurdles=BOOSTING_HURDLES)
        if errors < _NEXT_TO_NO_ERRORS:
            break
        if 2 * (trial + 1) > trials:
            remaining = remaining * (totals.max(axis=1).toarray().ravel() - own_votes <= trials - 1 - trial)
        weights = _reweighted(weights * (remaining > 0), remaining, wrong)
        if not weights.any():
            break
    builder.method = method
    if len(members) < _FEWEST_MEMBERS:
        return members[0] if costs is None else single(builder, counts, rules, costs)
    return Vote(builder.table.schema, builder.classes, tuple(members), decision=least_cost(costs))


def _member(builder: QuinlanBuilder, weights: Floats, rules: bool) -> tuple[Model, Longs, Floats]:
    """Return a model, and its vote for each row of positive weight: a class and its probability."""
    if rules:
        maker = RuleMaker(builder, builder.tree(weights), weights)
        rule_set = maker.voting()
        return rule_set, *maker.decisions(rule_set)
    tree = single(builder, weights, False)
    return tree, *_decisions(tree, builder.table, builder.n_classes)


def _decisions(model: Model, table: Table, n_classes: int) -> tuple[Longs, Floats]:
    """Return each row's likeliest class and its probability."""
    winners, most = np.empty(table.n_rows, np.int64), np.empty(table.n_rows)
    size = _SCORES_AT_ONCE // n_classes + 1
    for start in range(0, table.n_rows, size):
        rows = slice(start, start + size)
        scores = model.scores(Table(table.values[rows], table.schema))
        winners[rows] = scores.argmax(axis=1)
        most[rows] = scores[np.arange(len(scores)), winners[rows]]
    return winners, most


def _size(member: Model) -> int:
    """Count leaves, or rules with the default."""
    assert isinstance(member, Additive | RuleSet)
    return len(member.rules) + 1 if isinstance(member, RuleSet) else member.trees[0].n_leaves


def _reweighted(weights: Floats, counts: Floats, wrong: Bools) -> Floats:
    """Move weight to the wrong rows, the same to each, until the error rate is halfway to one half."""
    right_weight, n_wrong = weights[~wrong].sum(), counts[wrong].sum()
    moved = (right_weight - weights[wrong].sum()) / 4
    if moved > 0 and n_wrong > 0:
        weights = np.where(wrong, weights + counts * (moved / n_wrong), weights * (1 - moved / right_weight))
    scaled: Floats = as_shares(weights) * counts.sum()
    return scaled


def winnow(builder: QuinlanBuilder, weights: Floats) -> None:
    """Narrow the builder's columns to those that help a trial tree, unless a tree does worse without the rest.

    Within each class, rows go in turn to the half that trees are grown on and the half that judges them.
    """
    labels, schema = builder.cases.label, builder.table.schema
    held_out = labels.argsort(kind="stable")[1::2]
    if not len(held_out):
        return
    half, values = weights.copy(), np.array(builder.table.values[held_out], np.float64)
    half[held_out] = 0

    def errors(model: Model) -> float:
        builder.check_stop()
        winners, _ = _decisions(model, Table(values, schema), builder.n_classes)
        return float(weights[held_out] @ (winners != labels[held_out]))

    trial, everything = single(builder, half, False), builder.features
    before, helpful = errors(trial), []
    for feature in _tested(trial).tolist():
        column, values[:, feature] = values[:, feature].copy(), np.nan
        if errors(trial) >= before:
            helpful.append(feature)
        values[:, feature] = column
    if helpful:
        builder.features = np.array(helpful, np.int64)
        if errors(single(builder, half, False)) > before:
            builder.features = everything


def _tested(model: Model) -> Longs:
    assert isinstance(model, Additive)
    return np.unique(model.trees[0].feature[~model.trees[0].is_leaf]).astype(np.int64)
