"""Ensembles draw rows in proportion to their weights, and can still score every row out of bag."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble
from sklearn.base import clone
from sklearn.dummy import DummyRegressor
from sklearn.neighbors import KNeighborsRegressor

import hornbeam as hb
from hornbeam.jit.chance import scramble
from hornbeam.learn.draws import _SEED_OFFSET, N_TURNS, Origin, RowSampling
from hornbeam.learn.tuning import _expected_comparisons

REGRESSORS = [
    hb.RandomForestRegressor(30, random_state=0),
    hb.ExtraTreesRegressor(30, bootstrap=True, random_state=0),
    hb.BaggingRegressor(n_estimators=30, random_state=0),
    hb.BaggingRegressor(n_estimators=30, bootstrap=False, max_samples=0.8, random_state=0),
    hb.BaggingRegressor(KNeighborsRegressor(1), 30, random_state=0),
]


def sampling(weights, n_draws, replace=True):
    return RowSampling.of(len(weights), weights).drawing(n_draws, replace, weights)


def rare_events(n_rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 4))
    return X, 2 * X[:, 0] + X[:, 1] + rng.logistic(size=n_rows) > 4.5


@pytest.mark.parametrize("seed", range(8))
def test_the_draws_are_those_of_a_plain_search(seed):
    rng = np.random.default_rng(seed)
    weights = np.append(rng.lognormal(0, seed, 5 + 9 * seed) * (rng.random(5 + 9 * seed) < 0.8), [1, 2, 0])
    rows = sampling(weights, 200)
    ends = np.cumsum(rows.chances.astype(float) * (rows.turns != seed))
    shares = np.array([scramble(seed + _SEED_OFFSET, i) >> 10 for i in range(200)]) * 2.0**-53
    assert_array_equal(rows.draws(seed, seed), np.searchsorted(ends, shares * ends[-1], "right"))


@pytest.mark.parametrize("replace", [True, False])
def test_a_rows_mean_part_in_the_members_is_its_share_of_the_weight(replace):
    weights = np.tile([0, 0.1, 1, 3, 20], 40)
    rows, total = sampling(weights, 70, replace), np.zeros(200)
    for origin in (Origin(seed, rows, seed % N_TURNS) for seed in range(600)):
        counts = np.bincount(origin.draws(), minlength=200)
        assert counts.sum() == 70
        total += counts if replace else counts * origin.factors()
    assert_allclose(total.reshape(40, 5).sum(axis=0) / total.sum(), weights[:5] / 24.1, rtol=0.12)


@pytest.mark.parametrize("model", REGRESSORS, ids=repr)
def test_light_rows_hardly_move_the_predictions(model):
    rng = np.random.default_rng(0)
    X, is_light = rng.random((1500, 2)), np.arange(1500) % 4 == 0
    fitted = clone(model).fit(X, np.where(is_light, 100, X[:, 0]), np.where(is_light, 0.001, 1))
    assert fitted.predict(rng.random((1000, 2))).mean() < 0.7  # the weighted mean is 0.53


@pytest.mark.parametrize("model", REGRESSORS, ids=repr)
def test_every_row_sits_out_a_tenth_of_the_members(model):
    rng = np.random.default_rng(0)
    X, weights = rng.random((200, 2)), rng.lognormal(0, 4, 200)
    fitted = clone(model).set_params(oob_score=True).fit(X, X[:, 0], weights)
    drawn = np.array([np.isin(np.arange(200), rows) for rows in fitted.estimators_samples_])
    assert (~drawn).sum(axis=0).min() == 3
    assert np.isfinite(fitted.oob_prediction_).all()
    assert_array_equal(pickle.loads(pickle.dumps(fitted)).estimators_samples_, fitted.estimators_samples_)


@pytest.mark.parametrize("model", REGRESSORS, ids=repr)
def test_only_the_ratios_of_weights_count(model):
    rng = np.random.default_rng(0)
    X, y, weights = rng.random((80, 2)), rng.random(80), rng.random(80)

    def predictions(weights):
        return clone(model).fit(X, y, weights).predict(X)

    assert_array_equal(predictions(np.full(80, 0.3)), predictions(None))
    assert_array_equal(predictions(weights * 1e-7), predictions(weights))


def test_a_warm_start_goes_on_with_the_turns():
    X, y = rare_events(300)
    whole = hb.RandomForestClassifier(14, class_weight={True: 9}, random_state=0).fit(X, y)
    steps = clone(whole).set_params(n_estimators=3, warm_start=True).fit(X, y)
    assert_array_equal(steps.set_params(n_estimators=14).fit(X, y).predict_proba(X), whole.predict_proba(X))


def test_a_period_in_the_rows_is_not_a_turn():
    turns = sampling(np.append(np.ones(2000), 0.5), 10).turns[:2000].reshape(-1, N_TURNS)
    assert max(np.bincount(column).max() for column in turns.T) < 30


def test_a_member_that_takes_weights_is_given_its_draws():
    rng = np.random.default_rng(0)
    y = rng.random(50)
    model = hb.BaggingRegressor(DummyRegressor(), 2).fit(y[:, None], y, rng.random(50))
    for member, rows in zip(model, model.estimators_samples_, strict=True):
        assert member.constant_ == pytest.approx(y[rows].mean())


@pytest.mark.parametrize("class_weight", ["balanced", {True: 100}])
def test_class_weights_raise_recall_as_they_do_in_scikit_learn(class_weight):
    X, y = rare_events(30_000)

    def recall(module, class_weight):
        forest = module.RandomForestClassifier(60, class_weight=class_weight, random_state=0)
        return forest.fit(X[:3000], y[:3000]).predict(X[3000:][y[3000:]]).mean()

    assert recall(hb, class_weight) > max(recall(hb, None) + 0.05, recall(ensemble, class_weight) - 0.05)


def test_tuning_counts_heavy_rows_by_their_weight():
    rows = sampling(np.tile([1, 1, 1, 5, 60], 2000), 10_000)
    origins = [Origin(seed, rows, seed // 2) for seed in range(8)]
    left_out = np.bincount(np.concatenate([origin.left_out() for origin in origins]), minlength=10_000)
    counted = (left_out - 1).clip(0) / _expected_comparisons(origins)
    assert_allclose(counted.reshape(-1, 5).mean(axis=0), 1, rtol=0.05)


def test_the_recipe_for_rates_predicts_the_total_count():
    rng = np.random.default_rng(0)
    X, exposure = rng.random((16_000, 3)), np.where(rng.random(16_000) < 0.3, rng.random(16_000), 1)
    rates = 0.1 + 0.2 * X[:, 0]
    counts = rng.poisson(rates * exposure)
    forest = hb.RandomForestRegressor(48, criterion="poisson", min_samples_leaf="oob", random_state=0)
    forest.fit(X, counts / exposure, exposure)
    assert forest.predict(rng.random((16_000, 3))) @ exposure == pytest.approx(counts.sum(), rel=0.03)


def test_the_recipe_for_medians_is_not_moved_by_outliers():
    rng = np.random.default_rng(0)
    X = rng.random((1500, 2))
    y = X[:, 0] + 1000 * (rng.random(1500) < 0.05)
    forest = hb.RandomForestRegressor(20, criterion="absolute_error", min_samples_leaf=20, random_state=0)
    new = rng.random((1000, 2))
    assert np.abs(forest.fit(X, y).predict(new) - new[:, 0]).max() < 0.1
