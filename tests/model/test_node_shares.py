"""The class shares of inner nodes, and the classes under rules, against counts of the rows themselves."""

import numpy as np
import pytest

import hornbeam as hb


@pytest.mark.parametrize("n_classes", [2, 60])
@pytest.mark.parametrize("step", [1, 7])
def test_lines_at_any_nodes_are_those_of_the_rows_that_pass(n_classes, step):
    rng = np.random.default_rng(0)
    X, y, weights = rng.normal(size=(400, 3)), np.arange(400) % n_classes, rng.uniform(0.1, 3, 400)
    model = hb.DecisionTreeClassifier(min_samples_leaf=3).fit(X, y, weights)
    [tree] = model.model_.trees
    amounts = model.decision_path(X).T @ (np.eye(n_classes)[y] * weights[:, None])
    nodes = np.append(rng.permutation(tree.n_nodes)[::step], [0, 0])
    for chosen in (nodes, nodes[tree.is_leaf[nodes]]):
        shares = tree.lines_at(chosen).matrix()
        assert shares.nnz == np.count_nonzero(amounts[chosen])
        np.testing.assert_allclose(shares.toarray(), (amounts / amounts.sum(axis=1, keepdims=True))[chosen])
    assert np.array_equal(tree.lines_at(np.arange(tree.n_nodes)).matrix().toarray(), tree.node_values())


def test_class_counts_of_rules_are_the_rows_that_meet_them():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 3))
    y = (X[:, 0] > 0) * 1 + (X[:, 1] + rng.normal(size=300) > 1)
    X[rng.random(X.shape) < 0.1] = np.nan
    estimator = hb.C45Classifier(rules=True).fit(X, y)
    model = estimator.model_
    met = [np.all([c.holds(X[:, c.feature]) for c in rule.conditions], axis=0) for rule in model.rules]
    expected = np.array([*met, ~np.any(met, axis=0)]) @ np.eye(3)[y]
    assert np.array_equal(model.count_classes(estimator._read(X, estimator.model_), y), expected)
