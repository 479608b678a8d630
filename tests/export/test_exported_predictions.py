"""Exported models give what the fitted ones give, on real databases and on onnxruntime."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from deployed import ENGINES, LEVELS, as_fitted, assert_same, awkward_table, with_unseen_levels

import hornbeam as hb
from hornbeam.data.schema import Schema
from hornbeam.export.sql import dialects, steps
from hornbeam.model.additive import Additive
from hornbeam.model.leaves import ClassShares, Numbers
from hornbeam.model.tree import EVERY_BRANCH, LEAF, Tree

X, SIGNAL = awkward_table(400, 0)
NEW = pd.concat([X[:100], with_unseen_levels(awkward_table(200, 1)[0])], ignore_index=True)
LABELS = np.array(LEVELS[:7])[np.digitize(SIGNAL, [3, 4, 5, 6, 7, 8])]


@pytest.fixture(params=ENGINES)
def engine(request):
    return request.param


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (hb.DecisionTreeClassifier(), LABELS),
        (hb.DecisionTreeClassifier(max_depth=3), SIGNAL > 5),
        (hb.DecisionTreeRegressor(), SIGNAL),
        (hb.RandomForestClassifier(6, min_samples_leaf=2, random_state=0), np.digitize(SIGNAL, [4, 5, 6])),
        (hb.RandomForestRegressor(3, min_samples_leaf=4, random_state=0), SIGNAL),
    ],
    ids=["labels", "booleans", "numbers", "forest", "forest of numbers"],
)
def test_every_kind_of_column(engine, model, y):
    assert assert_same(engine, model.fit(X, y), NEW) == 0


@pytest.mark.parametrize(
    "model",
    [
        hb.ID3Classifier(),
        hb.C45Classifier(prune=False),
        hb.C45Classifier(rules=True),
        hb.C50Classifier(),
        hb.C50Classifier(rules=True),
        hb.C50Classifier(trials=4),
        hb.C50Classifier(trials=3, rules=True),
        hb.C50Classifier(costs={("mid", "low"): 3.3, ("top", "mid"): 0.7}),
        hb.BaggingClassifier(n_estimators=3, max_features=0.5, random_state=0),
        hb.BoostedTreesClassifier(5, learning_rate=0.3, random_state=0),
        hb.HistGradientBoostingClassifier(max_iter=4, max_bins=6, costs={("mid", "low"): 1.7}, random_state=0),
        hb.GradientBoostingClassifier(n_estimators=4, random_state=0),
    ],
    ids=str,
)
def test_every_kind_of_model(engine, model):
    rows = X.iloc[:200, [1, 5, 8, 9] if isinstance(model, hb.ID3Classifier) else slice(None)]
    model.fit(rows, np.array(["low", "mid", "top"])[np.digitize(SIGNAL[:200], [4.5, 6.5])])
    assert_same(engine, model, NEW[rows.columns])


@pytest.mark.parametrize("name", X.columns, ids=range(X.shape[1]))
def test_each_column_alone(engine, name):
    assert_same(engine, hb.DecisionTreeRegressor().fit(X[[name]], SIGNAL), NEW[[name]])


def test_values_on_and_beside_thresholds(engine):
    rng = np.random.default_rng(0)
    values = np.concatenate(
        [rng.normal(size=150) * 10.0 ** rng.integers(-300, 300, 150), rng.normal(size=150).round(4)]
    )
    model = hb.DecisionTreeRegressor().fit(values[:, None], rng.normal(size=300) * 1e-30)
    cuts = model.tree_.threshold[model.tree_.feature == 0]
    assert_same(engine, model, np.r_[cuts, np.nextafter(cuts, np.inf), np.nextafter(cuts, -np.inf), 0][:, None])


@pytest.mark.parametrize("engine", ["sqlite", "duckdb"])
def test_the_forms_for_large_models(engine, monkeypatch):
    monkeypatch.setattr(steps, "_BULK_NODES", 0)
    monkeypatch.setattr(dialects.DuckDB, "lists_from", 0)
    for model, y in [(hb.DecisionTreeRegressor(), SIGNAL), (hb.RandomForestClassifier(4, random_state=0), LABELS)]:
        assert assert_same(engine, model.fit(X, y), NEW) == 0
        assert "coalesce" in hb.to_sql(model, dialect=engine)
    booster = hb.HistGradientBoostingRegressor(max_iter=5, max_bins=6, min_samples_leaf=5, random_state=0)
    assert assert_same(engine, booster.fit(X, SIGNAL), NEW) == 0
    test_values_on_and_beside_thresholds(engine)


def test_several_outputs(engine):
    fitted = hb.DecisionTreeClassifier(min_samples_leaf=2).fit(X, LABELS).model_
    [tree], schema = fitted.trees, fitted.schema
    classes = (np.array(["a", "b", "c"]), np.array(["a", "d", "e", "f"]))
    assert_same(engine, as_fitted(Additive(schema, classes, (tree,))), NEW)
    assert_same(
        engine, as_fitted(Additive(schema, None, (replace(tree, values=Numbers(tree.node_values())),))), NEW
    )


def test_models_that_read_no_column(engine):
    assert_same(engine, hb.DecisionTreeRegressor().fit(X, np.full(len(X), -2.5)), NEW)
    assert_same(engine, hb.DecisionTreeClassifier().fit(X, ["only"] * len(X)), NEW)


def chain(depth):
    """Return a tree in which each split cuts off one leaf, on alternating sides."""
    n = 2 * depth + 1
    steps = np.arange(depth)
    inner = np.append(0, 2 * steps[:-1] + 2 - steps[:-1] % 2)
    feature, threshold, child = np.full(n, LEAF, np.int32), np.full(n, np.nan), np.zeros(n, np.int32)
    feature[inner], child[inner] = 0, 2 * steps + 1
    threshold[inner] = np.where(steps % 2, depth - steps // 2, steps // 2)
    ones = np.ones(n, np.int32)
    return Tree(
        feature, threshold, child, 0 * ones, ones, 1.0 * ones, 0.0 * ones, Numbers(np.arange(n)[:, None] + 0.0)
    )


def test_a_tree_deeper_than_any_parser(engine):
    model = as_fitted(Additive(Schema(1), None, (chain(1500),)))
    assert model.get_depth() == 1500
    assert_same(engine, model, np.arange(-1, 1503, 7.0)[:, None])


def test_more_trees_than_a_row_has_columns(engine):
    rows = np.random.default_rng(0).normal(size=(60, 2))
    n_trees = {"sqlite": 2100, "postgres": 1700, "duckdb": 1100, "onnx": 100}[engine]
    assert_same(
        engine, hb.RandomForestRegressor(n_trees, max_depth=1, random_state=0).fit(rows, rows.sum(1)), rows
    )


def test_a_long_chain_of_steps(engine, monkeypatch):
    monkeypatch.setattr(steps, "_BLOCK_COLUMNS", 1)
    assert_same(engine, hb.RandomForestRegressor(60, max_depth=1, random_state=0).fit(X, SIGNAL), NEW)


def test_more_classes_than_a_function_has_arguments(engine):
    rows = np.arange(300.0)[:, None]
    assert_same(engine, hb.DecisionTreeClassifier().fit(rows, np.arange(300) % 129), rows)


@pytest.mark.parametrize("leaf_size", [1, 8])
def test_rows_shared_among_branches(engine, leaf_size):
    """Pure leaves make many exact ties, which only the same order of summing breaks in the same way."""
    fitted = hb.DecisionTreeClassifier(min_samples_leaf=leaf_size).fit(X, SIGNAL.round() % 2).model_
    tree = fitted.trees[0]
    assert isinstance(tree.values, ClassShares)
    tree = replace(tree, missing=np.where(tree.is_leaf, 0, EVERY_BRANCH).astype(np.int32))
    assert assert_same(engine, as_fitted(replace(fitted, trees=(tree,))), NEW) == 0
