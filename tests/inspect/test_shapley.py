from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tables
from numpy.testing import assert_allclose, assert_array_equal
from plain_shapley import brute_force
from random_trees import N_FEATURES, random_rows, random_tree
from scipy import sparse
from sklearn.ensemble import RandomForestRegressor
from sklearn.exceptions import NotFittedError

import hornbeam as hb
from hornbeam.data.schema import Schema
from hornbeam.data.table import Table
from hornbeam.inspect.explaining import shapley
from hornbeam.inspect.explaining.shapley import contributions
from hornbeam.model.additive import Additive
from hornbeam.model.leaves import Numbers
from hornbeam.model.routing import JoinedOrders
from hornbeam.model.tree import Tree


@pytest.mark.parametrize("seed", range(8))
def test_every_kind_of_node_gives_the_shapley_values(seed):
    rng = np.random.default_rng(seed)
    trees = tuple(random_tree(rng, n_splits, 1 + seed % 3) for n_splits in (25, 0, 4))
    X, schema = random_rows(rng, 9), Schema(N_FEATURES)
    values, base = contributions(Additive(schema, None, trees), Table(X, schema), 1)
    for row, found in zip(X, values, strict=True):
        expected, expected_base = brute_force(trees, row)
        assert_allclose(found, expected, atol=1e-12)
        assert_allclose(base, expected_base, atol=1e-12)


@pytest.mark.parametrize("n_classes", [2, 11])
def test_a_forest_of_classes_gives_the_shapley_values(n_classes):
    rng = np.random.default_rng(0)
    X = tables.features(rng, 80, missing=0.1)
    y, w = tables.targets(rng, X, "gini", n_classes, 1), tables.weights(rng, 80, "fractional")
    forest = hb.RandomForestClassifier(2, min_samples_leaf=3, random_state=0).fit(X, y, w)
    found = hb.shap_values(forest, X)
    assert found.values.shape == (80, 6, n_classes)
    assert_allclose(found.values.sum(axis=1) + found.base_values, forest.predict_proba(X), atol=1e-12)
    for row in (0, 79):
        assert_allclose(found.values[row], brute_force(forest.model_.trees, X[row])[0], atol=1e-12)


def chain(rng, depth, n_features):
    """A tree in which every second branch leads on, and every first one ends."""
    n_nodes = 2 * depth + 1
    inner, weight = np.arange(0, n_nodes - 1, 2), np.ones(n_nodes)
    for node in inner:
        weight[node + 1 : node + 3] = weight[node] * rng.dirichlet([1, 6])
    feature, threshold, child = (
        np.full(n_nodes, -1, np.int32),
        np.full(n_nodes, np.nan),
        np.zeros(n_nodes, np.int32),
    )
    feature[inner], threshold[inner], child[inner] = np.arange(depth) % n_features, np.arange(depth), inner + 1
    ones = np.ones(n_nodes, np.int32)
    return Tree(
        feature, threshold, child, 0 * ones, ones, weight, 0 * weight, Numbers(1 + rng.random((n_nodes, 1)))
    )


@pytest.mark.parametrize(("depth", "n_features"), [(200, 200), (200, 7), (3000, 33)])
def test_values_sum_to_the_prediction_at_any_depth(depth, n_features):
    rng, schema = np.random.default_rng(0), Schema(n_features)
    model = Additive(schema, None, (chain(rng, depth, n_features),))
    X = np.vstack([rng.uniform(low, depth + 1, (3, n_features)) for low in (-1, 0.9 * depth, depth)])
    values, base = contributions(model, Table(X, schema), 1)
    assert_allclose(values.sum(axis=1) + base, model.scores(Table(X, schema)), rtol=1e-11)


def test_sparse_input_and_threads_change_no_bit():
    rng = np.random.default_rng(0)
    X = tables.features(rng, 700, missing=0.05)
    forest = hb.RandomForestRegressor(3, random_state=0, n_jobs=1).fit(X, rng.normal(size=700))
    found = hb.shap_values(forest, X)
    assert (found.values.shape, found.base_values.shape) == ((700, 6), (700,))
    assert_allclose(found.values.sum(axis=1) + found.base_values, forest.predict(X), atol=1e-12)
    assert_array_equal(hb.shap_values(forest.set_params(n_jobs=3), sparse.csc_array(X)).values, found.values)
    assert_array_equal(hb.shap_values(forest, X[5:6]).values, found.values[5:6])


def test_several_outputs_of_classes_come_as_a_list():
    rng = np.random.default_rng(0)
    X = tables.features(rng, 50)
    tree = hb.DecisionTreeClassifier().fit(X, rng.integers([2, 3], size=(50, 2)))
    found = hb.shap_values(tree, X)
    assert [part.shape for part in found.values] == [(50, 6, 2), (50, 6, 3)]
    for values, base, shares in zip(found.values, found.base_values, tree.predict_proba(X), strict=True):
        assert_allclose(values.sum(axis=1) + base, shares, atol=1e-12)


def test_a_stopped_kernel_does_no_more_work():
    rng, stop = np.random.default_rng(0), np.zeros(1, np.uint8)
    tree = random_tree(rng, 20)
    plans, X = [shapley._plan(tree, JoinedOrders([tree]), N_FEATURES, stop, None)], random_rows(rng, 8)
    assert shapley._block_contributions(plans, 1, X, stop).any()
    assert not shapley._block_contributions(plans, 1, X, stop + 1).any()


def test_refusals():
    X, y = np.eye(3), np.arange(3.0)
    with pytest.raises(NotFittedError):
        hb.shap_values(hb.DecisionTreeRegressor(), X)
    with pytest.raises(TypeError, match="from_sklearn"):
        hb.shap_values(RandomForestRegressor(), X)
    with pytest.raises(ValueError, match="Column 1 is infinite in row 0"):
        hb.shap_values(hb.DecisionTreeRegressor().fit(X, y), [[0, np.inf, 0]])


@pytest.fixture(scope="module")
def penguins():
    table = pd.read_csv(Path(__file__).parents[2] / "examples" / "penguins.csv")
    return table.drop(columns="species"), table.species


@pytest.mark.parametrize(
    "model",
    [
        hb.DecisionTreeClassifier(ccp_alpha="cv"),
        hb.RandomForestClassifier(5, random_state=0),
        hb.BaggingClassifier(n_estimators=5, max_features=0.6, random_state=0),
        hb.C45Classifier(),
        hb.ID3Classifier(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_every_learner_of_trees_on_a_raw_table(model, penguins):
    X, y = penguins
    X = X[["island", "sex", "year"]] if isinstance(model, hb.ID3Classifier) else X
    model.fit(X, y)
    X = X.assign(island=X.island.replace("Dream", "an unseen level")).iloc[:, ::-1]
    found = hb.shap_values(model, X)
    assert found.feature_names == list(X)[::-1]
    assert_allclose(found.values.sum(axis=1) + found.base_values, model.predict_proba(X), atol=1e-12)


def test_a_rule_set_is_refused(penguins):
    with pytest.raises(TypeError, match="a mean or sum of trees, and this C45Classifier is a set of rules"):
        hb.shap_values(hb.C45Classifier(rules=True).fit(*penguins), penguins[0])
