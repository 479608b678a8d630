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


def test_each_end_is_a_conformal_quantile_of_the_scaled_out_of_bag_errors(monkeypatch):
    monkeypatch.setattr("hornbeam.learn.intervals._BLOCK_VALUES", 1000)
    X, y = fan(np.random.default_rng(0), 105)
    forest = forest_on(X, y)
    each = np.array([tree.predict(X) for tree in forest])
    unseen = np.ma.array(each, mask=[np.isin(np.arange(105), drawn) for drawn in forest.estimators_samples_])
    for end, (sign, bound) in enumerate([(-1, y.min()), (1, y.max())]):
        terms = forest._fit.intervals.scales[end, :, 0]
        old, new = (
            terms[0] + terms[1] * trees.std(axis=0, ddof=1) + terms[2] * abs(bound - trees.mean(axis=0))
            for trees in (unseen, each)
        )
        ratio = np.sort(sign * (y - unseen.mean(axis=0)) / old)[int(np.ceil(0.9 * 106))]
        expected = (each.mean(axis=0) + sign * ratio * new).clip(y.min(), y.max())
        assert_allclose(forest.predict_interval(X, 0.8)[:, end], expected)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_skewed_target_is_missed_equally_on_both_sides_and_stays_in_its_range(sign):
    rng = np.random.default_rng(0)
    X = rng.random((8000, 3))
    y = sign * rng.lognormal(2 * X[:, 0], 1.2)
    forest = forest_on(X[:3000], y[:3000])
    low, high = forest.predict_interval(X[3000:]).T
    assert_allclose([np.mean(y[3000:] < low), np.mean(y[3000:] > high)], 0.05, atol=0.015)
    assert y[:3000].min() <= low.min() < high.max() <= y[:3000].max()
    nested = np.array([forest.predict_interval(X, level) for level in (1e-12, 0.01, 0.3, 0.9, 0.999)])
    assert (np.diff([*nested[::-1, :, 0], *nested[:, :, 1]], axis=0) >= 0).all()


@pytest.mark.parametrize("price", [9.99, 0.1, 1e9 / 7])
def test_a_flat_price_is_not_missed_by_a_rounding(price):
    rng = np.random.default_rng(0)
    X = rng.random((1200, 2))
    y = price + np.select([X[:, 0] < 0.02, X[:, 0] > 0.98], [-rng.random(1200), rng.random(1200)])
    assert covered(forest_on(X[:600], y[:600]).predict_interval(X[600:]), y[600:]).mean() > 0.87


def test_other_trees_need_a_new_calibration():
    X, y = fan(np.random.default_rng(0), 200)
    forest = forest_on(X, y)
    forest.estimators_.reverse()
    assert_allclose(forest.predict_interval(X), forest_on(X, y).predict_interval(X))
    forest.estimators_.reverse()
    del forest.estimators_[30:]
    for edited in (forest, pickle.loads(pickle.dumps(forest))):
        with pytest.raises(ValueError, match="again after changing estimators_"):
            edited.predict_interval(X)
    with pytest.warns(UserWarning, match="does not fit new trees"):
        forest.set_params(n_estimators=30, warm_start=True).fit(X, y)
    expected = hb.RandomForestRegressor(30, oob_score=True, random_state=0).fit(X, y).predict_interval(X)
    assert_array_equal(forest.predict_interval(X), expected)


@pytest.mark.filterwarnings("ignore:Some inputs do not have OOB")
@pytest.mark.parametrize(("n_rows", "level"), [(20, 0.9), (40, 0.95), (30, 0.8)])
def test_few_rows_still_give_the_level(n_rows, level):
    rng, shares = np.random.default_rng(0), []
    for _ in range(60):
        X = rng.random((n_rows + 200, 2))
        y = X[:, 0] + 0.3 * rng.normal(size=len(X))
        shares.append(covered(forest_on(X[:n_rows], y[:n_rows]).predict_interval(X[n_rows:], level), y[n_rows:]))
    assert np.mean(shares) > level - 0.025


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
    with pytest.raises(ValueError, match=r"can calibrate, which is 0\.96\."):
        forest_on(X, y).predict_interval(X, 0.99)
