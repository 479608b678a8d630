import dataclasses

import numpy as np
import pandas as pd
import pytest
import reference
import tables
from numpy.testing import assert_allclose
from random_trees import random_rows, random_tree
from scipy import sparse

import hornbeam as hb


def brute_force(forest, X, truth, w):
    """Shuffle whole columns in the way that `oob_importance` does, and predict row by row."""
    rises, total = np.zeros(X.shape[1]), 0.0
    for index, (tree, drawn) in enumerate(zip(forest.model_.trees, forest.estimators_samples_, strict=True)):
        rows, values = np.setdiff1d(np.flatnonzero(w), drawn), tree.node_values()
        donors = np.random.default_rng([0, index]).permutation(rows)

        def loss(table, tree=tree, rows=rows, values=values):
            scores = [
                sum(values[k] * share for k, share in reference.leaves_of(tree, row).items()) for row in table
            ]
            return w[rows] @ ((scores - truth[rows]) ** 2).sum(axis=1)

        for feature in range(X.shape[1]):
            shuffled = X[rows]
            shuffled[:, feature] = X[np.roll(donors, -feature), feature]
            rises[feature] += loss(shuffled) - loss(X[rows])
        total += w[rows].sum()
    return rises / total


@pytest.mark.parametrize("layout", [np.asfortranarray, sparse.csr_array])
def test_classes_match_brute_force(layout):
    rng = np.random.default_rng(0)
    X = tables.features(rng, 120, missing=0.1)
    y, w = tables.targets(rng, X, "gini", 3, 1), tables.weights(rng, 120, "fractional") * (np.arange(120) > 9)
    forest = hb.RandomForestClassifier(3, min_samples_leaf=2, random_state=0).fit(X, y, w)
    expected = brute_force(forest, X, np.eye(3)[y.astype(int)], w)
    assert_allclose(hb.oob_importance(forest, layout(X), y, w).importance, expected, atol=1e-12)


def test_every_kind_of_node_matches_brute_force(monkeypatch):
    monkeypatch.setattr(
        "hornbeam.inspect.explaining.importance.were_fitted_on", lambda *_: True
    )  # these trees have no rows
    rng = np.random.default_rng(0)
    X, y = random_rows(rng, 100), 5 * rng.normal(size=(100, 1))
    forest = hb.RandomForestRegressor(3, random_state=0).fit(X, y[:, 0])
    trees = tuple(random_tree(rng, 30) for _ in range(3))
    forest._adopt(forest._fit.with_model(dataclasses.replace(forest.model_, trees=trees)))
    assert_allclose(hb.oob_importance(forest, X, y).importance, brute_force(forest, X, y, np.ones(100)))


@pytest.mark.parametrize("max_depth", [1, None])
def test_other_rows_than_those_of_the_fit_are_refused(max_depth):
    rng = np.random.default_rng(0)
    X = rng.random((200, 2))
    y = X[:, 0] + rng.random(200) > 1
    forest = hb.RandomForestClassifier(9, max_depth=max_depth, random_state=0).fit(X, y)
    order, within_classes = rng.permutation(200), np.arange(200)
    within_classes[y] = rng.permutation(within_classes[y])
    for rows, targets in ((X[order], y[order]), (X[within_classes], y), (X, y[order])):
        with pytest.raises(ValueError, match="in the same order, and X or y has others"):
            hb.oob_importance(forest, rows, targets)


def test_many_values_earn_a_column_nothing():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"weak": rng.integers(2, size=8000), "noise": rng.random(8000)})
    X["code"] = pd.Categorical(rng.integers(100, size=8000))
    y = rng.random(8000) < 0.35 + 0.3 * X.weak
    forest = hb.RandomForestClassifier(40, random_state=0).fit(X, y)
    table = hb.oob_importance(forest, X, y)
    assert forest.feature_importances_.argmax() != 0
    assert table.importance["weak"] > 8 * table.std_error["weak"]
    assert (table.importance[["noise", "code"]].abs() < 0.15 * table.importance["weak"]).all()


def test_bagged_trees_that_see_some_features_match_brute_force():
    rng = np.random.default_rng(0)
    X = tables.features(rng, 80)
    y = tables.targets(rng, X, "squared_error", 0, 1)
    bagging = hb.BaggingRegressor(n_estimators=3, max_features=4, random_state=0).fit(X, y)
    assert_allclose(hb.oob_importance(bagging, X, y).importance, brute_force(bagging, X, y[:, None], np.ones(80)))


def test_refusals():
    X, y = np.eye(4), np.arange(4.0)
    with pytest.raises(TypeError, match="rows that each tree left out"):
        hb.oob_importance(hb.DecisionTreeRegressor().fit(X, y), X, y)
    with pytest.raises(ValueError, match="the 4 rows that the model was fitted on"):
        hb.oob_importance(hb.RandomForestRegressor(2).fit(X, y), X[:3], y[:3])
    with pytest.raises(ValueError, match="bootstrap=True"):
        hb.oob_importance(hb.RandomForestRegressor(2, bootstrap=False).fit(X, y), X, y)


def test_the_standard_error_is_between_groups():
    """Copies of a row tell nothing new, so as one group they leave the error as it was."""
    rng = np.random.default_rng(0)
    X, person = rng.normal(size=(300, 2)), np.arange(300).repeat(16)
    y, forest = X[:, 0] + rng.normal(size=300), hb.RandomForestRegressor(40, max_depth=3, random_state=0)
    alone = hb.oob_importance(forest.fit(X, y), X, y)
    X, y = X[person], y[person]
    careless = hb.oob_importance(forest.fit(X, y), X, y)
    grouped = hb.oob_importance(forest.fit(X, y, groups=person), X, y)
    assert_allclose(grouped.iloc[0], alone.iloc[0], rtol=0.25)
    assert careless.std_error.iloc[0] < alone.std_error.iloc[0] / 2
    assert_allclose(grouped.importance, brute_force(forest, X, y[:, None], np.ones(len(y))), atol=1e-12)
