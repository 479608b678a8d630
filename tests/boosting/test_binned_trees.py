"""Histogram trees against a brute-force search, and the raw scores that a run keeps."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from plain_boosting import EVERY_LOSS, Rules, best_first_leaves, booster, derivatives_of, table_for

from hornbeam.data.table import encode_table
from hornbeam.learn.boosting.learner import BoostingLearner

REGRESSOR, CLASSIFIER = "HistGradientBoostingRegressor", "HistGradientBoostingClassifier"


def assert_grows_the_plain_trees(X, y, rules, loss="squared_error", weights=None, rounds=2, given=None):
    """Each tree must divide the rows as the plain search does, given the trees before it."""
    name = CLASSIFIER if loss == "log_loss" else REGRESSOR
    given = X if given is None else given
    model = booster(name, rounds, loss, early_stopping=False, **rules._asdict()).fit(given, y, weights).model_
    found = model.predictor.leaves(encode_table(given, model.schema, name))
    raw, counts = np.tile(model.bias, (len(y), 1)), np.ones(len(y)) if weights is None else weights
    for tree, own in zip(model.trees, found.T, strict=True):
        g, h = (part[:, 0] * counts for part in derivatives_of(loss, y, raw))
        leaves, gained = best_first_leaves(X, g, h, rules)
        assert {tuple(rows) for rows in leaves} == {tuple(np.flatnonzero(own == leaf)) for leaf in set(own)}
        assert_allclose(tree.cost_drops().sum() * tree.weight[0], gained, rtol=2e-3)
        assert_array_equal(tree.n_rows[tree.is_leaf], np.bincount(own)[tree.is_leaf])
        raw += tree.node_values()[own]
    return model


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(
    "rules",
    [Rules(), Rules(2), Rules(8, None, 1), Rules(None, 3, 5), Rules(10, 4, 7, 25.0), Rules(None, None, 60)],
    ids=repr,
)
@pytest.mark.parametrize("loss", ["squared_error", "poisson", "gamma"])
def test_trees_are_the_best_first_ones(loss, rules, is_weighted):
    X, y = table_for(REGRESSOR, 700, 11, n_values=30)
    weights = np.random.default_rng(1).uniform(0.2, 3, 700) if is_weighted else None
    assert_grows_the_plain_trees(X, y, rules, loss, weights)


def test_trees_of_two_classes():
    X, y = table_for(CLASSIFIER, 900, n_values=40)
    assert_grows_the_plain_trees(X, y, Rules(9), "log_loss", np.random.default_rng(1).uniform(0.2, 3, 900), 4)


@pytest.mark.parametrize("max_leaves", [None, 256, 257, 300])
def test_trees_of_hundreds_of_leaves(max_leaves):
    X, y = table_for(REGRESSOR, 1000, 3, n_values=100)
    model = assert_grows_the_plain_trees(X, y, Rules(max_leaves, None, 2), rounds=1)
    assert model.trees[0].n_leaves == max_leaves or model.trees[0].n_leaves > 400


@pytest.mark.parametrize("seed", range(4))
def test_missing_values_go_the_better_way(seed):
    X, y = table_for(REGRESSOR, 600, n_values=20, seed=seed)
    chance = np.random.default_rng(seed).random(X.shape)
    X[(chance[:, 0] < 0.4) & (X[:, 0] > 1), 0] = X[(chance[:, 1] < 0.4) & (X[:, 1] < 0), 1] = np.nan
    X[chance[:, 3] < 0.2, 3], y = np.nan, y + 2 * (chance[:, 3] < 0.2)
    trees = assert_grows_the_plain_trees(X, y, Rules(20, None, 5)).trees
    assert {0, 1} == {*trees[0].missing[(trees[0].feature == 0) | (trees[0].feature == 1)]}
    assert np.isinf(trees[0].threshold).any()


def test_values_that_were_never_missing_follow_most_rows():
    X = np.arange(100.0)[:, None]
    for cut in (30, 70):
        model = booster(REGRESSOR, 1, max_leaf_nodes=2).fit(X, X[:, 0] > cut)
        assert model.predict([[np.nan]]) == model.predict([[50]])


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("min_leaf", [20, 250, 4100])
@pytest.mark.parametrize("n_left", [19, 4095, 4096, 4100, 8195])
def test_leaves_are_counted_where_the_packed_count_wraps_round(n_left, min_leaf, is_weighted):
    rng, rows = np.random.default_rng(0), np.arange(12_300)
    X = np.c_[np.searchsorted([5, n_left, 6000, 12_290], rows, "right"), rng.integers(8, size=len(rows))] * 1.0
    y = 5.0 * (rows < n_left) + 50 * (rows >= 12_290) + X[:, 1] / 4 + rng.normal(size=len(rows))
    weights = rng.uniform(0.5, 2, len(rows)) if is_weighted else None
    assert_grows_the_plain_trees(X, y, Rules(6, None, min_leaf), weights=weights, rounds=1)


def test_no_leaf_is_too_small_under_very_uneven_weights():
    X, y = table_for(REGRESSOR, 20_000)
    model = booster(REGRESSOR, 5, min_samples_leaf=50, early_stopping=False)
    model.fit(X, y, np.random.default_rng(0).lognormal(0, 3, len(y)))
    assert all(tree.n_rows.min() >= 50 and tree.n_leaves == 31 for tree in model.model_.trees)


def test_a_tree_orders_a_category_by_its_mean_gradients():
    rng, levels = np.random.default_rng(0), np.arange(1200) % 12
    X, y = table_for(REGRESSOR, 1200, 3, n_values=20)
    y += rng.normal(size=12)[levels]
    places = (-np.bincount(levels, y)).argsort().argsort()[levels]
    frame = pd.DataFrame(X, columns=list("abc")).assign(kind=[f"level {k}" for k in levels])
    model = assert_grows_the_plain_trees(np.c_[X, places], y, Rules(12), rounds=1, given=frame)
    assert (model.trees[0].feature == 3).sum() > 1


def test_random_cuts_between_present_and_missing_values_divide_the_rows_as_the_model_does():
    X, y = table_for(REGRESSOR, 1000, 3)
    X[np.random.default_rng(0).random(X.shape) < 0.3] = np.nan
    model = booster("BoostedTreesRegressor", 300, subsample=1.0).fit(X, y).model_
    assert any(np.isinf(tree.threshold).any() for tree in model.trees)
    for tree, own in zip(model.trees, model.predictor.leaves(encode_table(X, model.schema, "")).T, strict=True):
        assert_array_equal(tree.n_rows[tree.is_leaf], np.bincount(own, minlength=tree.n_nodes)[tree.is_leaf])


def thresholds_of(x, max_bins):
    """A tree without limits, of a target that is the feature, cuts at every edge."""
    model = booster(REGRESSOR, 1, max_bins=max_bins, max_leaf_nodes=None, min_samples_leaf=1, early_stopping=False)
    [tree] = model.fit(x[:, None], np.unique(x, return_inverse=True)[1]).model_.trees
    return np.sort(tree.threshold[~tree.is_leaf])


@pytest.mark.parametrize("n_values", [2, 3, 8, 9, 100, 255])
def test_few_values_each_have_a_bin(n_values):
    rng = np.random.default_rng(0)
    values = np.sort(rng.lognormal(0, 3, n_values))
    x = np.r_[values, rng.choice(values[:2], 1000)]
    assert_allclose(thresholds_of(x, 255), (values[1:] + values[:-1]) / 2, rtol=1e-15)


@pytest.mark.parametrize("max_bins", [2, 7, 255])
def test_many_values_fill_the_bins_evenly(max_bins):
    x = np.random.default_rng(0).lognormal(0, 3, 5000)
    sizes = np.bincount(thresholds_of(x, max_bins).searchsorted(x))
    assert len(sizes) == max_bins
    assert np.ptp(sizes) <= 1


def test_a_common_value_takes_only_one_bin():
    x = np.r_[np.zeros(4000), np.random.default_rng(0).uniform(1, 2, 900)]
    assert np.bincount(thresholds_of(x, 10).searchsorted(x)).tolist() == [4000] + [100] * 9


def test_neighbouring_floats_are_told_apart():
    x = np.repeat([-1.7e308, 1.0, np.nextafter(1, 2), 1 + 2 * np.finfo(float).eps, 1.7e308], 30)
    assert_array_equal(thresholds_of(x, 255).searchsorted(x), np.arange(150) // 30)


@pytest.mark.parametrize(("name", "loss"), EVERY_LOSS)
def test_a_run_keeps_the_raw_scores_that_the_model_predicts(name, loss, monkeypatch):
    """Also of rows that are held out or not drawn, and with missing values and rare levels."""
    runs, add_rounds, rng = [], BoostingLearner.add_rounds, np.random.default_rng(0)
    monkeypatch.setattr(BoostingLearner, "add_rounds", lambda *a: runs.append(a[1]) or add_rounds(*a))
    X, y = table_for(name, 1000, n_classes=2 if loss == "exponential" else 3)
    frame = pd.DataFrame(np.where(rng.random(X.shape) < 0.1, np.nan, X), columns=list("abcd"))
    frame["a"], levels = 0.0, np.where(rng.random(1000) < 0.005, 0, (X[:, 0] + 4.5).astype(int))
    kinds = np.array([*"uvwxyz", None])[levels]
    settings = {"Boos": {}, "Hist": {"early_stopping": True}, "Grad": {"n_iter_no_change": 5, "subsample": 0.6}}
    for given in (frame, frame.assign(kind=kinds)):
        model = booster(name, 12, loss, **settings[name[:4]]).fit(given, y).model_
        assert given.shape[1] - 1 in model.tested_features() or given is frame
        division = runs[-1].division
        raw = model.raw_scores(encode_table(given, model.schema, name))
        assert_allclose(runs[-1].raw.T, division.arranged(raw), rtol=1e-12, atol=1e-13)
