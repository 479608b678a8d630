"""Quantile forests, against a plain weighted quantile of the rows that share a leaf."""

import pickle
from fractions import Fraction
from itertools import accumulate

import numpy as np
import pandas as pd
import pytest
from mixed import mixed_table
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import hornbeam as hb
from hornbeam.model.distributions import Distributions

LEVELS = [0.5, 0.001, 0.25, 0.9, 0.1, 0.999]
X, SIGNAL = mixed_table(0, 300)


def plain_shares(forest, X_train, weights, rows):
    """Yield the share that each training row has in each row's distribution, as exact fractions."""
    filled = forest.apply(X_train)
    counts = [np.bincount(drawn, minlength=len(filled)) * weights for drawn in forest.estimators_samples_]
    for leaves in forest.apply(rows):
        shares = [Fraction(0)] * len(filled)
        for tree, leaf in enumerate(leaves):
            own = counts[tree] * (filled[:, tree] == leaf)
            for k in np.flatnonzero(own):
                shares[k] += Fraction(int(own[k]), int(own.sum()) * len(leaves))
        yield shares


def plain_quantiles(forest, X_train, y, rows, levels, weights=1):
    order, found = np.argsort(y), []
    for shares in plain_shares(forest, X_train, weights, rows):
        totals = list(accumulate(shares[k] for k in order))
        found.append(
            [
                next(y[k] for k, total in zip(order, totals, strict=True) if total >= Fraction(str(level)))
                for level in levels
            ]
        )
    return found


@pytest.mark.parametrize("digits", [0, 8])
@pytest.mark.parametrize(
    "forest",
    [
        hb.RandomForestRegressor(),
        hb.RandomForestRegressor(min_samples_leaf=10, max_samples=0.5),
        hb.RandomForestRegressor(max_leaf_nodes=5, criterion="absolute_error"),
        hb.RandomForestRegressor(ccp_alpha=0.05),
        hb.RandomForestRegressor(min_samples_leaf="oob"),
        hb.ExtraTreesRegressor(min_samples_leaf=4),
    ],
    ids=repr,
)
def test_quantiles_are_those_of_the_rows_that_share_a_leaf(forest, digits):
    y = np.asarray(SIGNAL).round(digits)
    forest.set_params(n_estimators=5, quantiles=True, random_state=0).fit(X[:260], y[:260])
    assert_array_equal(
        forest.predict_quantiles(X[260:], LEVELS), plain_quantiles(forest, X[:260], y[:260], X[260:], LEVELS)
    )
    assert_array_equal(
        forest.predict(X), forest.__sklearn_clone__().set_params(quantiles=False).fit(X[:260], y[:260]).predict(X)
    )


@pytest.mark.parametrize("levels", [[0.3], LEVELS], ids=["searched", "counted"])
def test_large_leaves(levels):
    rng = np.random.default_rng(0)
    rows, y = rng.random((800, 2)), rng.normal(size=800)
    forest = hb.RandomForestRegressor(3, max_depth=1, min_samples_leaf=300, quantiles=True, random_state=0).fit(
        rows, y
    )
    assert_array_equal(
        forest.predict_quantiles(rows[:8], levels), plain_quantiles(forest, rows, y, rows[:8], levels)
    )


@pytest.mark.parametrize("unit", [1.0, 0.1, 1e300])
def test_weights_count_rows(unit):
    rng = np.random.default_rng(1)
    rows, y, weights = rng.integers(0, 3, (200, 2)), rng.normal(size=200), rng.integers(0, 4, 200)
    forest = hb.RandomForestRegressor(2, bootstrap=False, quantiles=True, random_state=0).fit(
        rows, y, weights * unit
    )
    assert_array_equal(
        forest.predict_quantiles(rows[:9], LEVELS), plain_quantiles(forest, rows, y, rows[:9], LEVELS, weights)
    )


def test_weights_that_set_the_draws_move_the_quantiles():
    y, rows = np.arange(2000.0), np.zeros((2000, 1))
    forest = hb.RandomForestRegressor(quantiles=True, random_state=0).fit(rows, y, np.where(y < 1000, 3, 1))
    assert_allclose(forest.predict_quantiles(rows[:1], [0.375, 0.75, 0.875]), [[500, 1000, 1500]], atol=15)


def test_out_of_bag_shares():
    y = np.asarray(SIGNAL).round(1)
    forest = hb.RandomForestRegressor(6, min_samples_leaf=5, quantiles=True, random_state=0).fit(X, y)
    drew = np.array([np.bincount(drawn, minlength=len(y)) for drawn in forest.estimators_samples_])
    bits, leaves = np.packbits(drew > 0, axis=1, bitorder="little"), forest.apply(X).T
    found = Distributions(forest.model_, forest._read(X, forest.model_), 1, bits).beside(y, np.array([0.5]))[:, :2]
    for row in np.flatnonzero((drew == 0).any(axis=0)):
        trees = np.flatnonzero(drew[:, row] == 0)
        own = drew[trees] * (leaves[trees] == leaves[trees, row, None])
        shares = (own / own.sum(axis=1, keepdims=True)).mean(axis=0)
        assert_allclose(found[row], [shares @ (y > y[row]), shares @ (y < y[row])], atol=1e-11)


def test_threads_sparse_input_files_and_batches_agree(tmp_path):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(3000, 4)) * (rng.random((3000, 4)) < 0.6)
    y = rows[:, 0] + rng.normal(size=3000)
    forest = hb.RandomForestRegressor(20, min_samples_leaf=3, quantiles=True, random_state=0, n_jobs=1).fit(
        rows, y
    )
    hb.save(forest, tmp_path / "m.hbm")
    threaded = forest.__sklearn_clone__().set_params(n_jobs=3).fit(sparse.csr_array(rows), y)
    for other in (threaded, hb.load(tmp_path / "m.hbm"), pickle.loads(pickle.dumps(forest))):
        assert_array_equal(other.predict_quantiles(rows, LEVELS), forest.predict_quantiles(rows, LEVELS))
        assert_array_equal(other.predict_interval(rows), forest.predict_interval(rows))
    assert_array_equal(forest.predict_quantiles(rows[7:8], 0.9), forest.predict_quantiles(rows, LEVELS)[7:8, 3])


def noisy(kind, seed, n_rows):
    rng = np.random.default_rng(seed)
    rows = rng.random((n_rows, 3))
    x = rows[:, 0]
    return rows, {
        "widening": x + rng.normal(size=n_rows) * (0.1 + 2 * x),
        "skewed": np.where(x < 0.5, 1, -1) * rng.exponential(size=n_rows),
        "mostly zero": (rng.random(n_rows) < 0.4 * x) * rng.lognormal(size=n_rows),
    }[kind]


@pytest.mark.parametrize("leaf", [1, 20])
@pytest.mark.parametrize("kind", ["widening", "skewed", "mostly zero"])
def test_intervals_cover_and_nest(kind, leaf):
    (rows, y), (new, truth) = noisy(kind, 0, 4500 if leaf > 1 else 3000), noisy(kind, 1, 6000)
    forest = hb.RandomForestRegressor(min_samples_leaf=leaf, quantiles=True, random_state=0).fit(rows, y)
    levels = [0.05, 0.5, 0.8, 0.9, 0.97]
    ends = np.array([forest.predict_interval(new, level) for level in levels])
    assert (np.diff(ends[..., 0], axis=0) <= 0).all()
    assert (np.diff(ends[..., 1], axis=0) >= 0).all()
    assert (y.min() <= ends[..., 0]).all()
    assert (ends[..., 0] <= ends[..., 1]).all()
    for level, (low, high) in zip(levels[2:], ends.transpose(0, 2, 1)[2:], strict=True):
        assert np.mean(truth > high) == pytest.approx((1 - level) / 2, abs=0.02)
        assert np.mean(truth < low) <= (1 - level) / 2 + 0.02


def test_an_interval_leans_as_the_row_s_own_targets_do():
    rows, y = noisy("skewed", 0, 4000)
    forest = hb.RandomForestRegressor(min_samples_leaf=100, quantiles=True, random_state=0).fit(rows, y)
    assert_allclose(
        forest.predict_interval([[0.2, 0.5, 0.5], [0.8, 0.5, 0.5]]), [[0.05, 3], [-3, -0.05]], rtol=0.25, atol=0.04
    )


def test_warm_starts_and_edited_members_keep_their_targets():
    rows = np.zeros((10, 1))
    forest = hb.ExtraTreesRegressor(1, quantiles=True, warm_start=True).fit(rows, np.arange(10))
    forest.set_params(n_estimators=2).fit(rows, np.arange(10) + 10)
    assert forest.predict_quantiles(rows[:1], [0.25, 0.75]).tolist() == [[4, 14]]
    with pytest.raises(ValueError, match="A warm start cannot change quantiles"):
        forest.set_params(n_estimators=3, quantiles=False).fit(rows, np.arange(10))
    del forest.estimators_[0]
    assert forest.predict_quantiles(rows[:1], 0.5).tolist() == [14]
    forest.estimators_ += hb.ExtraTreesRegressor(1).fit(rows, np.arange(10)).estimators_
    with pytest.raises(ValueError, match="Fit with quantiles=True"):
        pickle.loads(pickle.dumps(forest)).predict_quantiles(rows)


@pytest.mark.parametrize("levels", [0, 1, [0.5, 1.5], -0.1, np.nan, [], [[0.5]], "0.5", None, True, [10, 90]])
def test_bad_levels(levels):
    with pytest.raises(ValueError, match="levels must be numbers between 0 and 1"):
        hb.RandomForestRegressor(2, quantiles=True).fit(X, SIGNAL).predict_quantiles(X, levels)


def test_refusals():
    forest, rows = hb.RandomForestRegressor(2, quantiles=True), pd.DataFrame({"a": np.arange(9.0)})
    with pytest.raises(ValueError, match="quantiles=True is for one output"):
        forest.fit(rows, np.ones((9, 2)))
    with pytest.raises(ValueError, match="bootstrap=True"):
        forest.set_params(bootstrap=False).fit(rows, rows["a"]).predict_interval(rows)
    with pytest.raises(ValueError, match="'a' is infinite in row 0"):
        forest.predict_quantiles(rows + np.inf)
    with pytest.raises(ValueError, match="cannot be used with monotonic_cst"):
        forest.set_params(monotonic_cst=[1]).fit(rows, rows["a"])
