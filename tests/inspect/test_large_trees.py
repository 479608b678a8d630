"""Reading trees of many classes or levels takes room in proportion to the tree."""

import copy
import re
import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from paths import leaf_conditions
from sklearn.base import clone

import hornbeam as hb
from hornbeam.data.table import Table
from hornbeam.inspect.scoring import assessment
from hornbeam.inspect.wording.branches import BranchTests, leaf_tests
from hornbeam.inspect.wording.words import Exclusion, Words

READERS = {
    "draw": lambda tree, X: hb.draw(tree),
    "explain": lambda tree, X: hb.explain(tree, X[0]),
    "rules": lambda tree, X: hb.rules(tree),
    "export_text": lambda tree, X: hb.export_text(tree, show_weights=True),
    "export_graphviz": lambda tree, X: hb.export_graphviz(tree, max_depth=6, filled=True),
    "tree_": lambda tree, X: (tree.get_depth(), tree.tree_.children_left, tree.tree_.predict(X[:5])),
}


@pytest.fixture(scope="module")
def many_classes():
    X = np.random.default_rng(0).normal(size=(3000, 2))
    return hb.DecisionTreeClassifier().fit(X, np.arange(3000) % 1000), X


@pytest.mark.parametrize("name", READERS)
def test_no_reader_takes_nodes_times_classes(name, many_classes):
    tree, X = many_classes
    READERS[name](copy.deepcopy(tree), X)  # so that no kernel is compiled while memory is traced
    tree.predict(X[:1])
    tracemalloc.start()
    READERS[name](tree, X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < tree.tree_.node_count * 1000  # an eighth of the dense matrix


def test_many_classes_are_named_and_not_all_listed():
    X, y = [[0]] * 150 + [[1]] * 3, [*range(149), 7, 200, 201, 201]
    tree = hb.DecisionTreeClassifier().fit(X, y)
    assert "weights: {201: 2.00, 200: 1.00} class: 201" in hb.export_text(tree, show_weights=True)
    assert "value = {7: 2, 201: 2, 0: 1, 1: 1, 2: 1, 146 more}" in hb.export_graphviz(tree)
    assert np.array_equal(tree.tree_.predict([[1]]), tree.predict_proba([[1]]))


def test_a_forest_explains_its_class_as_shap_values_do():
    X, y = np.random.default_rng(0).normal(size=(300, 3)), np.arange(300) % 20
    forest = hb.RandomForestClassifier(4, random_state=0).fit(X, y)
    told = hb.explain(forest, X[5])
    expected = hb.shap_values(forest, X[5:6]).values[0, :, told.prediction]
    assert [told.contributions[f"x[{k}]"] for k in range(3)] == pytest.approx(expected)


@pytest.mark.parametrize(
    "model", [hb.RandomForestClassifier(9, random_state=0), hb.DecisionTreeRegressor(max_depth=3)]
)
def test_a_report_is_the_same_in_blocks(model, monkeypatch):
    X, y = np.random.default_rng(0).normal(size=(100, 1)), np.arange(100) % 3
    whole = hb.report(model.fit(X, y), X, y).html
    monkeypatch.setattr(assessment, "_BLOCK_CELLS", 150)
    assert hb.report(model, X, y).html == whole


def levelled(model, n_levels=40):
    rng = np.random.default_rng(0)
    codes = rng.integers(0, n_levels, (1500, 2))
    X = pd.DataFrame(
        {"a": pd.Categorical(codes[:, 0]), "b": pd.Categorical(codes[:, 1]), "x": rng.normal(size=1500)}
    )
    y = (rng.normal(size=n_levels)[codes].sum(axis=1) * X["x"] > 0).to_numpy()
    X = X.mask(rng.random(X.shape) < 0.03)
    fitted = model.fit(X, y)
    return getattr(fitted, "estimators_", [fitted])[0], fitted._read(X, fitted.model_).values


LEVELLED = [hb.DecisionTreeClassifier(), hb.RandomForestClassifier(1, random_state=0), hb.C50Classifier()]


@pytest.mark.parametrize("model", LEVELLED, ids=repr)
def test_rules_read_as_if_every_level_were_listed(model):
    fitted = levelled(model)[0].model_
    words, [tree] = Words(fitted.schema), fitted.trees
    expected = [(leaf, words.rule(tests)) for leaf, tests in leaf_conditions(tree, fitted.schema)]
    assert [(leaf, words.rule(tests)) for leaf, tests in leaf_tests(tree, fitted.schema)] == expected


@pytest.mark.parametrize("model", LEVELLED[:2], ids=repr)
def test_the_tests_on_branches_send_each_row_to_its_leaf(model):
    estimator, rows = levelled(model)
    [tree], leaves = estimator.model_.trees, np.zeros(len(rows), int)
    branches = BranchTests(tree, estimator.model_.schema)
    for node in np.flatnonzero(~tree.is_leaf).tolist():
        here, column = leaves == node, rows[:, tree.feature[node]]
        tests = branches.of(node)
        met = [~np.isin(column, list(t.levels)) if isinstance(t, Exclusion) else t.holds(column) for _, t in tests]
        assert (np.sum(met, axis=0)[here] == 1).all()
        leaves[here] = tree.child[node] + np.argmax(met, axis=0)[here]
    assert np.array_equal(leaves, estimator.apply(Table(rows, estimator.model_.schema)))


def test_text_names_only_the_levels_that_get_to_a_split():
    X = pd.DataFrame({"a": [f"v{k}" for k in range(256)] * 4})
    member = hb.RandomForestRegressor(1, bootstrap=False).fit(X, np.arange(1024) % 256).estimators_[0]
    assert len(re.findall(r"v\d+", hb.export_text(member, max_depth=None))) <= 256 * 8


def test_a_column_without_levels_is_not_called_missing():
    X, y = pd.DataFrame({"x": [0, 1] * 10, "unused": ["p"] * 20}), [0, 1] * 10
    for model in (hb.DecisionTreeClassifier().fit(X, y), hb.RandomForestClassifier(3, random_state=0).fit(X, y)):
        schema = model.model_.schema
        bare = replace(model.model_, schema=replace(schema, types={1: schema.types[1].keeping(())}))
        model = clone(model)._adopt(model._fit.with_model(bare))
        assert "unused" not in str(hb.explain(model, X.iloc[0]))
        page = hb.report(model, X, y).html
        assert page.count("unused") == page.count("does not read <bdi>unused") == 1
