import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hornbeam as hb


def fan(rng, n_rows):
    """A line whose noise grows along it."""
    X = rng.random((n_rows, 3))
    return X, 3 * X[:, 0] + rng.normal(size=n_rows) * X[:, 0] ** 2


def forest_on(X, y, weights=None, **settings):
    return hb.RandomForestRegressor(60, oob_score=True, random_state=0, **settings).fit(X, y, weights)


def covered(ends, y):
    return (ends[..., 0] <= y) & (y <= ends[..., 1])


def test_intervals_cover_new_rows_and_beat_a_constant_width():
    rng = np.random.default_rng(0)
    forest, (X, y) = forest_on(*fan(rng, 3000)), fan(rng, 4000)
    for level in (0.5, 0.99, 0.9):
        ends = forest.predict_interval(X, level)
        assert_allclose(covered(ends, y).mean(), level, atol=0.03)
    widths = ends[:, 1] - ends[:, 0]
    assert widths[X[:, 0] > 0.8].mean() > 5 * widths[X[:, 0] < 0.2].mean()
    assert widths.mean() < 2 * np.quantile(np.abs(y - forest.predict(X)), covered(ends, y).mean())
    assert_array_equal(pickle.loads(pickle.dumps(forest)).predict_interval(X), ends)


def test_the_width_is_the_conformal_quantile_of_the_scaled_out_of_bag_errors(monkeypatch):
    monkeypatch.setattr("hornbeam.estimators.intervals._BLOCK_CELLS", 1000)
    X, y = fan(np.random.default_rng(0), 105)
    forest = forest_on(X, y)
    each = np.array([tree.predict(X) for tree in forest])
    unseen = np.ma.array(each, mask=[np.isin(np.arange(105), drawn) for drawn in forest.estimators_samples_])
    [floor] = forest._interval_floors
    ratios = np.sort(np.abs(y - unseen.mean(axis=0)) / (unseen.std(axis=0, ddof=1) + floor))
    half = ratios[int(np.ceil(0.8 * 106)) - 1] * (each.std(axis=0, ddof=1) + floor)
    assert_allclose(forest.predict_interval(X, 0.8), np.c_[each.mean(axis=0) - half, each.mean(axis=0) + half])


def test_coverage_is_by_weight():
    rng = np.random.default_rng(0)
    X, calm = rng.random((3000, 2)), rng.random(3000) < 0.5
    y, weights = rng.normal(size=3000) * np.where(calm, 1, 10), np.where(calm, 1, 0.001)
    ends = forest_on(X, y, weights, min_samples_leaf=50).predict_interval(X)
    assert_allclose(covered(ends, y)[calm].mean(), 0.9, atol=0.03)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # from the R2 of such targets
def test_each_output_has_its_own_scale():
    rng = np.random.default_rng(0)
    (X, y), (X_new, y_new) = fan(rng, 1000), fan(rng, 1000)
    ends = forest_on(X, np.outer(y, [1, 1e200])).predict_interval(X_new)
    assert ends.shape == (1000, 2, 2)
    assert_allclose(covered(ends, np.outer(y_new, [1, 1e200])).mean(axis=0), 0.9, atol=0.04)


def test_a_constant_target_has_intervals_of_no_width():
    X = np.random.default_rng(0).random((50, 2))
    assert_array_equal(forest_on(X, np.full(50, 2.0)).predict_interval(X), np.full((50, 2), 2.0))


def test_refusals():
    X, y = fan(np.random.default_rng(0), 50)
    with pytest.raises(ValueError, match="oob_score=True"):
        hb.RandomForestRegressor(2).fit(X, y).predict_interval(X)
    with pytest.raises(ValueError, match="between 0 and 1"):
        forest_on(X, y).predict_interval(X, 90)
    with pytest.raises(ValueError, match=r"can calibrate, which is 0\.98\."):
        forest_on(X, y).predict_interval(X, 0.99)
