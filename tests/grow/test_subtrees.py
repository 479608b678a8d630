"""Threads inside one tree change no bit of it."""

import dataclasses

import numpy as np
import pytest
import tables

import hornbeam as hb


@pytest.mark.parametrize(
    "model",
    [
        hb.DecisionTreeClassifier(),
        hb.DecisionTreeRegressor(max_depth=9, monotonic_cst=[1, 0, 0, -1, 0, 0]),
        hb.DecisionTreeRegressor(categorical_features=[4], max_features=3, random_state=1),
        hb.ExtraTreeRegressor(categorical_features=[4], random_state=1),
    ],
    ids=["classes", "monotonic", "levels", "extra"],
)
def test_any_number_of_threads_grows_the_same_tree(model, monkeypatch):
    rng = np.random.default_rng(0)
    X = tables.features(rng, 20_000, missing=0.05)
    y, w = tables.targets(rng, X, "gini", 2, 1), tables.weights(rng, len(X), "fractional")
    trees = []
    for threads in (1, 3):
        monkeypatch.setattr(type(model), "_n_jobs", threads)
        trees.append(dataclasses.asdict(model.fit(X, y, w).model_.trees[0]))
    np.testing.assert_equal(*trees)
