"""An export is about as large as its model, whatever the numbers of levels and classes, and still exact."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import sklearn.tree
from deployed import DATABASES, ENGINES, assert_same

import hornbeam as hb
from hornbeam.export.sql import dialects, steps
from hornbeam.model.tree import EVERY_BRANCH

HAS_CATEGORIES = "categorical_features" in sklearn.tree.DecisionTreeClassifier().get_params()


def table(n_levels, seed=0, rows_per_level=6):
    """Return a column of many levels, one of few and a number, all with gaps, and a target."""
    rng, n_rows = np.random.default_rng(seed), rows_per_level * n_levels
    many, few, x = rng.integers(0, n_levels, n_rows), rng.integers(0, 5, n_rows), rng.normal(size=n_rows)
    X = pd.DataFrame({"many": [f"L{k}" for k in many], "few": [f"F{k}" for k in few], "x": x})
    return X.mask(rng.random(X.shape) < 0.03), 2 * np.sin(many**2.0) + few % 2 + x / 2


def edited(estimator, **changes):
    return estimator._adopt(replace(estimator._fit, model=replace(estimator.model_, **changes)))


def shared_out(estimator):
    [tree] = estimator.model_.trees
    missing = np.where(tree.is_leaf, 0, EVERY_BRANCH).astype(np.int32)
    return edited(estimator, trees=(replace(tree, missing=missing),))


def in_order(X):
    return X.astype({"many": pd.CategoricalDtype(sorted(X["many"].dropna().unique()), ordered=True)})


ON_LEVELS = {
    "tree": lambda X, y: hb.DecisionTreeRegressor().fit(X, y),
    "forest": lambda X, y: hb.RandomForestRegressor(2, random_state=0).fit(X, y),
    "extra trees": lambda X, y: hb.ExtraTreesClassifier(2, random_state=0).fit(X, y.round()),
    "id3": lambda X, y: hb.ID3Classifier().fit(X[["many", "few"]], y > 0),
    "c4.5": lambda X, y: hb.C45Classifier(prune=False).fit(X, y > 0),
    "c4.5 in order": lambda X, y: hb.C45Classifier(prune=False).fit(in_order(X), y > 0),
    "c5.0": lambda X, y: hb.C50Classifier().fit(X, y > 0),
    "c4.5 rules": lambda X, y: hb.C45Classifier(rules=True).fit(X, y > 0),
    "c5.0 rules": lambda X, y: hb.C50Classifier(rules=True).fit(X, y > 0),
}


def size(model, engine):
    return hb.to_onnx(model).ByteSize() if engine == "onnx" else len(hb.to_sql(model, dialect=engine))


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("kind", ON_LEVELS)
def test_many_levels_are_exact(engine, kind):
    model = ON_LEVELS[kind](*table(110))
    assert assert_same(engine, model, table(120, 1, 3)[0][model.feature_names_in_]) == 0


@pytest.mark.parametrize("kind", ["tree", "forest", "extra trees"])
def test_many_levels_in_the_forms_for_large_models(kind, monkeypatch):
    monkeypatch.setattr(steps, "_BULK_NODES", 0)
    monkeypatch.setattr(dialects.DuckDB, "lists_from", 0)
    model = ON_LEVELS[kind](*table(110))
    for engine in ("sqlite", "duckdb"):
        assert assert_same(engine, model, table(120, 1, 3)[0]) == 0


@pytest.mark.parametrize("engine", ENGINES)
def test_a_wide_split_that_sends_gaps_down_one_branch(engine, monkeypatch):
    monkeypatch.setattr(dialects.DuckDB, "lists_from", 0)
    model = ON_LEVELS["c4.5"](*table(110))
    [tree] = model.model_.trees
    assert tree.n_branches.max() > 100
    model = edited(model, trees=(replace(tree, missing=tree.n_branches // 2),))
    assert assert_same(engine, model, table(120, 1, 3)[0]) == 0


@pytest.mark.parametrize("engine", ENGINES)
def test_a_wide_split_that_shares_out_many_of_the_levels(engine):
    X, y = table(110)
    model = ON_LEVELS["c4.5"](X[X["many"] < "L5"], y[X["many"] < "L5"])
    schema = model.model_.schema
    more = replace(schema.types[0], levels=(*schema.types[0].levels, *(f"L{k}" for k in range(50, 100))))
    model = edited(model, schema=replace(schema, types=schema.types | {0: more}))
    assert assert_same(engine, model, X) == 0


@pytest.mark.parametrize("kind", ON_LEVELS)
def test_size_does_not_grow_as_nodes_times_levels(kind):
    def parts(model):
        fitted = model.model_
        if hasattr(fitted, "rules"):
            listed = (len(test.levels or ()) for rule in fitted.rules for test in rule.conditions)
            return len(fitted.rules) + sum(listed) + len(fitted.schema.types[0].levels)
        return sum(tree.n_nodes for tree in fitted.trees) + len(fitted.schema.types[0].levels)

    small, large = (ON_LEVELS[kind](*table(n_levels)) for n_levels in (80, 400))
    for engine in ENGINES:
        assert size(large, engine) / parts(large) < 1.8 * size(small, engine) / parts(small), engine


def classes(n_classes):
    rng = np.random.default_rng(0)
    y = np.arange(4 * n_classes) % n_classes
    X = y[:, None] * [1, -1] + rng.normal(size=(len(y), 2))
    return np.where(rng.random(X.shape) < 0.02, np.nan, X), y


ON_CLASSES = {
    "tree": lambda X, y: hb.DecisionTreeClassifier().fit(X, y),
    "forest": lambda X, y: hb.RandomForestClassifier(2, min_samples_leaf=2, random_state=0).fit(X, y),
    "shared out": lambda X, y: shared_out(hb.DecisionTreeClassifier(min_samples_leaf=3).fit(X, y)),
}


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("kind", ON_CLASSES)
def test_many_classes_are_exact(engine, kind):
    X, y = classes(130)
    assert assert_same(engine, ON_CLASSES[kind](X, y), X[::3] + 0.3) == 0


def test_many_classes_in_duckdb_lists(monkeypatch):
    monkeypatch.setattr(dialects.DuckDB, "lists_from", 0)
    X, y = classes(130)
    model = ON_CLASSES["forest"](X, y)
    assert "list_position" in hb.to_sql(model, dialect="duckdb")
    assert assert_same("duckdb", model, X[::3] + 0.3) == 0


def test_a_vote_among_many_classes():
    X, y = classes(50)
    assert assert_same("onnx", hb.C50Classifier(trials=3).fit(X, y), X + 0.3) < 1e-14


@pytest.mark.parametrize("engine", ENGINES)
def test_very_many_distinct_leaves(engine, monkeypatch):
    monkeypatch.setattr(steps, "_BULK_NODES", 0)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 2))
    assert assert_same(engine, hb.DecisionTreeRegressor().fit(X, rng.normal(size=(400, 4))), X + 0.01) == 0


@pytest.mark.parametrize("kind", ON_CLASSES)
def test_size_does_not_grow_as_nodes_times_classes(kind):
    small, large = (ON_CLASSES[kind](*classes(n_classes)) for n_classes in (100, 500))
    for engine in ENGINES:
        assert size(large, engine) < 9 * size(small, engine), engine


def idle_table():
    """Only "x" and "few" tell anything. The other columns come first, and have levels of several types."""
    rng = np.random.default_rng(0)
    k, few, x = np.arange(900), rng.integers(0, 3, 900), rng.integers(0, 2, 900)
    idle = {
        "text": [f"secret {one}" for one in k % 300],
        "code": pd.Categorical(7000 + k % 4),
        "grade": pd.Categorical.from_codes(k % 2, ["secret a", "secret b"], ordered=True),
        "flag": pd.Categorical(k % 2 > 0),
        "number": rng.normal(size=900),
    }
    return pd.DataFrame(idle | {"few": [f"F{one}" for one in few], "x": x}), 10 * x + few


@pytest.fixture(params=["as fitted", "without levels"])
def idle_model(request):
    X, y = idle_table()
    model = hb.DecisionTreeRegressor().fit(X, y)
    assert set(model.model_.trees[0].feature.tolist()) == {-1, 5, 6}
    schema = model.model_.schema
    dropped = {f: schema.types[f].keeping(()) for f in range(4)}
    return (
        model
        if request.param == "as fitted"
        else edited(model, schema=replace(schema, types=schema.types | dropped))
    )


@pytest.mark.parametrize("engine", DATABASES)
def test_a_query_does_not_read_columns_without_a_split(engine, idle_model):
    X, _ = idle_table()
    assert "secret" not in hb.to_sql(idle_model, dialect=engine)
    assert not any(f'"{name}"' in hb.to_sql(idle_model, dialect=engine) for name in X.columns[:5])
    assert_same(engine, idle_model, X)


def test_a_graph_takes_but_does_not_read_columns_without_a_split(idle_model):
    from onnx import TensorProto as T

    proto = hb.to_onnx(idle_model)
    kinds = [port.type.tensor_type.elem_type for port in proto.graph.input]
    assert kinds == [T.STRING, T.DOUBLE, T.STRING, T.DOUBLE, T.DOUBLE, T.STRING, T.DOUBLE]
    read = {name for node in proto.graph.node if node.op_type != "Shape" for name in node.input}
    assert read & set(idle_model.feature_names_in_) == {"few", "x"}
    assert b"secret" not in proto.SerializeToString()
    assert_same("onnx", idle_model, idle_table()[0])


@pytest.mark.skipif(not HAS_CATEGORIES, reason="needs scikit-learn 1.10")
def test_scikit_learn_takes_the_frame_without_knowing_idle_levels(idle_model):
    X, y = idle_table()
    converted = hb.to_sklearn(idle_model)
    assert converted._categorical_counts.tolist() == [0, 0, 0, 0, -1, 3, -1]
    for frame in (X, X.assign(text=np.nan, code=7000.5), X.assign(text=None, code=1, flag=True)):
        np.testing.assert_array_equal(converted.predict(frame), y)


@pytest.mark.skipif(not HAS_CATEGORIES, reason="needs scikit-learn 1.10")
def test_a_forest_for_scikit_learn_with_an_idle_column_in_a_matrix():
    X = np.column_stack([np.arange(600) % 300, np.arange(600) // 300]) * 1.0
    model = hb.RandomForestRegressor(3, max_features=None, categorical_features=[0], random_state=0).fit(
        X, X[:, 1]
    )
    np.testing.assert_array_equal(hb.to_sklearn(model).predict(X), X[:, 1])
    assert_same("onnx", model, X)


def test_a_graph_that_loops_takes_no_rows():
    import onnxruntime

    proto = hb.to_onnx(ON_LEVELS["tree"](*table(110)))
    assert "Loop" in {node.op_type for node in proto.graph.node}
    feed = {"many": np.empty(0, object), "few": np.empty(0, object), "x": np.empty(0)}
    assert onnxruntime.InferenceSession(proto.SerializeToString()).run(None, feed)[0].shape == (0,)
