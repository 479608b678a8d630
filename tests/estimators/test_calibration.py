"""Probabilities that are calibrated on out-of-bag rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import approx_fprime
from scipy.special import softmax
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss
from sklearn.neighbors import KNeighborsClassifier

import hornbeam as hb
from hornbeam.data.targets import Targets, TrainingSet
from hornbeam.learn.calibration import _loss, calibration_of


def rare_events(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 6))
    return X, rng.random(n_rows) < 1 / (1 + np.exp(3.2 - X[:, 0] - 0.5 * X[:, 1]))


X, Y = rare_events(4000, 0)
NEW, NEW_Y = rare_events(20_000, 1)


def test_the_gradient_is_that_of_the_loss():
    rng = np.random.default_rng(0)
    sample, at = (
        (rng.dirichlet([1] * 3, 50).T, rng.integers(3, size=50), rng.dirichlet([1] * 50)),
        rng.normal(size=5),
    )
    assert_allclose(_loss(at, *sample)[1], approx_fprime(at, lambda own: _loss(own, *sample)[0]), atol=1e-6)


def test_a_known_distortion_is_found():
    rng = np.random.default_rng(0)
    shares = rng.dirichlet([0.5] * 3, 100_000)
    truth = softmax(1.8 * np.log(shares + 0.05) + [0.5, 0, -0.5], axis=1)
    labels = (rng.random((len(truth), 1)) > truth.cumsum(axis=1)).sum(axis=1, keepdims=True)
    link = calibration_of(shares, TrainingSet(None, Targets(labels)))
    assert_allclose([link.slope, link.floor, *link.offsets], [1.8, 0.05, 0.5, 0, -0.5], atol=0.03)


@pytest.mark.parametrize(
    "model",
    [
        hb.RandomForestClassifier(),
        hb.RandomForestClassifier(class_weight="balanced", min_samples_leaf=20),
        hb.ExtraTreesClassifier(bootstrap=True),
        hb.BaggingClassifier(n_estimators=40),
        hb.BaggingClassifier(KNeighborsClassifier(), 20, bootstrap=False, max_samples=0.3),
    ],
    ids=repr,
)
def test_probabilities_come_true_on_new_rows(model):
    before = model.set_params(random_state=0).fit(X, Y).predict_proba(NEW)[:, 1]
    after = model.set_params(calibrate=True).fit(X, Y).predict_proba(NEW)[:, 1]
    assert log_loss(NEW_Y, after) < log_loss(NEW_Y, before)
    assert (np.diff(after[np.argsort(before)]) > -1e-12).all()
    for rows in np.array_split(np.argsort(after), 3):
        assert after[rows].mean() == pytest.approx(NEW_Y[rows].mean(), abs=0.02)
    assert_allclose(np.exp(model.predict_log_proba(NEW[:9])[:, 1]), after[:9])


def test_timid_probabilities_of_many_classes_are_sharpened():
    X, y = load_digits(return_X_y=True)
    forests = (
        hb.RandomForestClassifier(calibrate=flag, random_state=0).fit(X[::2], y[::2]) for flag in (False, True)
    )
    before, after = (log_loss(y[1::2], forest.predict_proba(X[1::2])) for forest in forests)
    assert after < 0.5 * before


def test_sample_weights_count_and_rows_of_no_weight_do_not():
    weights = np.where(Y, 4.0, 1.0) * (np.arange(4000) < 3000)
    forest = hb.RandomForestClassifier(calibrate=True, min_samples_leaf=20, random_state=0)
    shares = forest.fit(X, Y, weights).predict_proba(X[3000:])[:, 1]
    assert np.average(shares, weights=np.where(Y, 4.0, 1.0)[3000:]) == pytest.approx(
        np.average(Y, weights=weights), abs=0.03
    )
    assert_array_equal(forest.fit(X, Y ^ (weights == 0), weights).predict_proba(X[3000:])[:, 1], shares)


def test_out_of_bag_probabilities_are_calibrated_and_threads_change_nothing():
    plain, one, two = (
        hb.RandomForestClassifier(40, oob_score=True, calibrate=n > 0, n_jobs=n or 1, random_state=0).fit(X, Y)
        for n in range(3)
    )
    assert_array_equal(one.oob_decision_function_, one.model_.linked(plain.oob_decision_function_))
    assert_array_equal(one.predict_proba(NEW), two.predict_proba(NEW))


@pytest.mark.parametrize("y", [[0, 0, 0, 0, 0, 0], [0, 0, 0, 1, 1, 1], [0, 0, 0, 0, 0, 1], [0, 1, 2, 3, 4, 5]])
def test_a_tiny_table_gives_probabilities(y):
    rows = np.arange(6)[:, None]
    shares = hb.RandomForestClassifier(calibrate=True, random_state=0).fit(rows, y).predict_proba(rows)
    assert_allclose(shares.sum(axis=1), 1)
    assert shares.min() > 1e-3


def test_refusals():
    with pytest.raises(ValueError, match="Set bootstrap=True"):
        hb.ExtraTreesClassifier(calibrate=True).fit(X, Y)
    with pytest.raises(ValueError, match="calibrate is for one output"):
        hb.RandomForestClassifier(calibrate=True).fit(X, np.c_[Y, Y])
    with pytest.raises(ValueError, match="none is"):
        hb.RandomForestClassifier(calibrate=True).fit([[0]], [0])
    forest = hb.RandomForestClassifier(5, calibrate=True, warm_start=True).fit(X, Y)
    with pytest.raises(ValueError, match="calibrate needs the rows"):
        forest.set_params(n_estimators=9).fit(NEW, NEW_Y)


def test_to_sklearn_says_how_to_get_a_forest_that_it_takes():
    rows, y = np.arange(40.0)[:, None], np.arange(40) > 30
    forest = hb.RandomForestClassifier(5, calibrate=True, threshold={True: 0.1}, random_state=0).fit(rows, y)
    with pytest.raises(ValueError, match=r"calibrate=False and call set_params\(threshold=None, costs=None\)"):
        hb.to_sklearn(forest)
    assert len(hb.to_sklearn(forest.set_params(calibrate=False, threshold=None).fit(rows, y))) == 5
