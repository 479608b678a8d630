"""A table of levels that many of a booster's trees share is kept once, wherever the model goes."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from deployed import ENGINES, assert_same

import hornbeam as hb
from hornbeam.export.sql import dialects, orders
from hornbeam.model.routing import FlatTree, distinct_orders

N_LEVELS, N_TREES = 600, 30
RNG = np.random.default_rng(0)
CODES = RNG.integers(N_LEVELS, size=6000)
X = pd.DataFrame({"shop": [f"s{code}" for code in CODES], "size": RNG.normal(size=6000)})
X = X.mask(RNG.random(X.shape) < 0.02)
Y = RNG.normal(size=N_LEVELS)[CODES] + X["size"].fillna(0)
NEW = pd.concat([X[:200], X[:2].assign(shop=["unseen", None])], ignore_index=True)


@pytest.fixture(scope="module")
def model():
    booster = hb.HistGradientBoostingRegressor(max_iter=N_TREES, max_leaf_nodes=6, random_state=0).fit(X, Y)
    assert sum(0 in tree.level_orders for tree in booster.model_.trees) == N_TREES
    return booster


def unshared(model):
    trees = [replace(tree, level_orders={0: tree.level_orders[0].copy()}) for tree in model.model_.trees]
    return type(model)()._adopt(model._fit.with_model(replace(model.model_, trees=tuple(trees))))


def test_files_and_pickles(model, tmp_path):
    hb.save(model, tmp_path / "shared.hbm"), hb.save(unshared(model), tmp_path / "apart.hbm")
    assert (tmp_path / "shared.hbm").stat().st_size < (tmp_path / "apart.hbm").stat().st_size - 20 * N_LEVELS
    for again in hb.load(tmp_path / "shared.hbm"), pickle.loads(pickle.dumps(model)):
        assert len(distinct_orders(again.model_.trees)) == 1
        assert again.predict(NEW).tolist() == model.predict(NEW).tolist()


def test_flat_trees_and_what_walks_them(model):
    assert len(FlatTree.of(*model.model_.trees).places) == N_LEVELS
    apart = unshared(model)
    assert hb.shap_values(model, NEW).values.tolist() == hb.shap_values(apart, NEW).values.tolist()
    assert hb.partial_dependence(model, NEW, "shop").equals(hb.partial_dependence(apart, NEW, "shop"))


def test_a_schema_with_more_levels(model):
    schema, column = model.model_.schema, model.model_.schema.types[0]
    wider = model.model_.with_schema(replace(schema, types={0: column.keeping(("a", *column.levels, "unseen"))}))
    assert len(distinct_orders(wider.trees)) == 1
    assert wider.predict(model._read(NEW, wider)).tolist() == model.predict(NEW).tolist()


@pytest.mark.parametrize("engine", ENGINES)
def test_exports(model, engine, monkeypatch):
    monkeypatch.setattr(dialects.DuckDB, "lists_from", 100)  # so that some trees are CASEs, and some lists
    assert assert_same(engine, model, NEW) == 0
    if engine == "onnx":
        assert sum(tuple(own.dims) == (N_LEVELS + 1, 1) for own in hb.to_onnx(model).graph.initializer) == 1
        return
    size = len(hb.to_sql(model, dialect=engine))
    monkeypatch.setattr(orders, "_MOST_SHARED", 0)
    assert size < len(hb.to_sql(model, dialect=engine)) - N_TREES * N_LEVELS
    assert assert_same(engine, model, NEW) == 0
