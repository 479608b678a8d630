"""Shapes at the edges of the kernels' buffers, and numbers at the edges of float64."""

import numpy as np
import pytest
import reference
import tables
from scipy import sparse

import hornbeam as hb


def problem(n_rows=120):
    rng = np.random.default_rng(0)
    X = tables.features(rng, n_rows)
    return X, X[:, 0] + rng.normal(size=n_rows), rng


def assert_same_splits(model, other):
    np.testing.assert_array_equal(model.tree_.feature, other.tree_.feature)
    np.testing.assert_array_equal(model.tree_.threshold, other.tree_.threshold)


@pytest.mark.parametrize("max_features", [1, 2])
def test_a_wide_table_in_which_few_features_vary(max_features):
    # Some nodes find their features by probing, and so do not know all that a presorted subtree has to pass down.
    rng = np.random.default_rng(0)
    X, y = np.zeros((150, 256)), rng.normal(size=150)
    X[:, rng.choice(256, 2 * max_features, replace=False)] = rng.normal(size=(150, 2 * max_features))
    for seed in range(6):
        dense, plain = (
            hb.DecisionTreeRegressor(max_features=max_features, random_state=seed).fit(table, y)
            for table in (X, sparse.csr_array(X))
        )
        assert_same_splits(dense, plain)


@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize("n_features", [1, 63, 64, 65, 128, 129, 257])
@pytest.mark.parametrize("n_values", [2, 255, 256, 257])
def test_the_last_feature_is_searched_whatever_the_shape(n_values, n_features, splitter):
    rng = np.random.default_rng(n_values)
    X, y = np.full((300, n_features), np.nan), rng.normal(size=300)
    X[:280, -1] = np.arange(280) % n_values
    dense, plain = (
        hb.DecisionTreeRegressor(splitter=splitter, random_state=0).fit(table, y)
        for table in (X, sparse.csr_array(X))
    )
    assert dense.get_n_leaves() == n_values + 1
    assert_same_splits(dense, plain)


@pytest.mark.parametrize("X", [np.ones((1, 3)), np.full((9, 2), np.nan), sparse.csr_array((9, 300))], ids=repr)
def test_a_table_with_nothing_to_split_gives_one_leaf(X):
    y = np.arange(X.shape[0])
    assert hb.DecisionTreeRegressor().fit(X, y).predict(X) == pytest.approx(np.full(len(y), y.mean()))


@pytest.mark.parametrize("junk", [1e308, -1e200])
def test_the_target_of_a_row_without_weight_changes_nothing(junk):
    X, y, _ = problem()
    w, y[0] = np.arange(len(y)).clip(0, 1), junk
    tree = hb.DecisionTreeRegressor(max_depth=3).fit(X, y, w).model_.trees[0]
    reference.assert_optimal(tree, "squared_error", X[1:], y[1:], w[1:], max_depth=3)


@pytest.mark.parametrize("scale", [1e-300, 1e-160, 1e160, 2e307])
def test_the_scale_of_the_targets_changes_no_importance_and_no_mean(scale):
    X, y, _ = problem()
    plain, scaled = (hb.RandomForestRegressor(20, random_state=0).fit(X, y * factor) for factor in (1, scale))
    np.testing.assert_allclose(scaled.feature_importances_, plain.feature_importances_, atol=1e-9)
    np.testing.assert_allclose(scaled.predict(X) / scale, plain.predict(X), atol=1e-12)


def test_an_impurity_that_float64_can_hold_is_right_beside_huge_targets():
    y = 2.0**540 + 2.0**500 * np.array([-1, -1, 1, 1])
    assert hb.DecisionTreeRegressor().fit(np.arange(4)[:, None], y).tree_.impurity.tolist() == [2.0**1000, 0, 0]


@pytest.mark.parametrize("scale", [5e-324, 2.0**1012])
def test_the_scale_of_the_weights_changes_no_importance_and_no_pruning(scale):
    X, y, rng = problem()
    w = rng.integers(1, 6, len(y))
    plain, scaled = (hb.DecisionTreeClassifier(ccp_alpha=0.02).fit(X, y > 0, w * factor) for factor in (1, scale))
    assert_same_splits(plain, scaled)
    np.testing.assert_allclose(scaled.feature_importances_, plain.feature_importances_)
    np.testing.assert_allclose(scaled.tree_.value, plain.tree_.value)


def test_a_monotonic_split_does_not_depend_on_how_closely_a_node_knows_its_ranges():
    # The second node is large and lacks the low values, so its histogram starts with empty bins.
    x = np.tile([*range(10), np.nan], 400)[:, None]
    y = np.where(np.isnan(x), 10, 11 * (x > 4))[:, 0]
    dense, plain = (
        hb.DecisionTreeRegressor(monotonic_cst=[1]).fit(table, y) for table in (x, sparse.csr_array(x))
    )
    assert_same_splits(dense, plain)
