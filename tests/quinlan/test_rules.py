"""Learning rules."""

import numpy as np
import pytest
from plain_c45 import pessimistic

import hornbeam as hb
from hornbeam.data.table import read_training_table
from hornbeam.data.targets import TrainingSet, read_labels
from hornbeam.grow.quinlan import coverage
from hornbeam.grow.quinlan.cases import GROUPS, Method
from hornbeam.grow.quinlan.drafting import draft_rules, read_branches
from hornbeam.grow.quinlan.rule_sets import leaf_order
from hornbeam.grow.quinlan.trees import QuinlanBuilder


def meets(conditions, values):
    return np.all([np.ones(len(values), bool), *(c.holds(values[:, c.feature]) for c in conditions)], axis=0)


@pytest.mark.parametrize(("n_rows", "missing", "power"), [(300, 0.1, 1), (4500, 0, 0)])
def test_conditions_are_dropped_as_by_brute_force(noisy, n_rows, missing, power):
    X, y = noisy(0, n_rows, missing)
    weights = np.random.default_rng(0).uniform(0.5, 2, n_rows) ** power
    data = TrainingSet(read_training_table(X), read_labels(y, n_rows))
    method = Method(True, 2.0, GROUPS, False, False, 0.25)
    builder = QuinlanBuilder(data, method, data.table.schema.level_counts, np.zeros(1, np.uint8))
    tree = builder.tree(weights)
    branches, parents = read_branches(builder, tree), tree.parents()
    order = leaf_order(builder, tree, weights)
    index = coverage.new_index(builder.cases, weights, order.rows)
    drafts, rates = draft_rules(builder, tree, branches, index, order)

    def rate(conditions, label):
        covered = weights * meets(conditions, data.table.values)
        return pessimistic(covered.sum(), covered[y != label].sum()) / covered.sum() if covered.any() else 1

    for rule, node in enumerate(np.flatnonzero(tree.is_leaf)[:40]):
        deepest, label = {}, drafts.label[rule]
        while node:
            condition = branches.conditions[branches.into[node]]
            deepest.setdefault((condition.feature, condition.low > -np.inf), condition)
            node = parents[node]
        path = list(deepest.values())
        while len(path) > 1:
            shorter = min((path[:k] + path[k + 1 :] for k in range(len(path))), key=lambda p: rate(p, label))
            if rate(shorter, label) > rate(path, label) + 1e-9:
                break
            path = shorter
        assert [branches.conditions[test] for test in coverage.tests_of(drafts, rule)] == path
        assert rates[rule] == pytest.approx(rate(path, label))


@pytest.mark.parametrize("estimator", [hb.C45Classifier, hb.C50Classifier])
def test_rules_report_the_rows_that_they_cover(noisy, estimator):
    X, y = noisy(1, 700, 0.05)
    weights = np.random.default_rng(0).integers(0, 3, len(y))
    model, values = estimator(rules=True).fit(X, y, weights).model_, X.astype(float).to_numpy()
    assert len(model.rules) > 3
    for rule in model.rules:
        covered = weights * meets(rule.conditions, values)
        assert rule.support == covered.sum()
        assert rule.confidence == pytest.approx((covered[y == rule.label].sum() + 1) / (covered.sum() + 2))
        assert rule.lift == pytest.approx(rule.confidence / np.average(y == rule.label, weights=weights))
        assert len({condition.feature for condition in rule.conditions}) == len(rule.conditions)


def test_the_first_rule_decides_and_the_default_takes_the_rest(noisy):
    X, y = noisy(2, 700, 0.1)
    fitted, values = hb.C45Classifier(rules=True).fit(X, y), X.astype(float).to_numpy()
    rules = [*fitted.model_.rules, fitted.model_.default]
    first = np.argmax([meets(rule.conditions, values) for rule in rules], axis=0)
    assert fitted.predict(X).tolist() == [rules[k].label for k in first]
    assert set(first) == set(range(len(rules)))
    assert rules[-1].label == np.bincount(y[first == len(rules) - 1]).argmax()


def test_rules_vote_their_confidence(noisy):
    X, y = noisy(2, 700, 0.1)
    fitted, values = hb.C50Classifier(rules=True).fit(X, y), X.astype(float).to_numpy()
    votes = np.zeros((len(y), 3))
    for rule in fitted.model_.rules:
        votes[:, rule.label] += rule.confidence * meets(rule.conditions, values)
    expected = np.where(votes.any(axis=1), votes.argmax(axis=1), fitted.model_.default.label)
    np.testing.assert_array_equal(fitted.predict(X), expected)


@pytest.mark.parametrize("estimator", [hb.C45Classifier, hb.C50Classifier])
def test_rules_recover_a_disjunction_that_a_tree_must_repeat(estimator):
    X = np.random.default_rng(0).integers(0, 2, (600, 6))
    model = estimator(rules=True).fit(X, X[:, 0] & X[:, 1] | X[:, 2] & X[:, 3]).model_
    positive = [sorted(c.feature for c in rule.conditions) for rule in model.rules if rule.label == 1]
    assert sorted(positive) == [[0, 1], [2, 3]]


@pytest.mark.parametrize("estimator", [hb.C45Classifier, hb.C50Classifier])
def test_with_nothing_to_learn_only_the_default_is_left(estimator):
    fitted = estimator(rules=True).fit(np.zeros((9, 1)), list("abbbbbbba"))
    assert fitted.model_.rules == ()
    assert fitted.predict([[1]]).tolist() == ["b"]
