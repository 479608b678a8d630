"""`ModelTreeRegressor` on awkward tables, and with weights, groups, threads and files."""

import pickle
import signal
import threading
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from ctrl_c import ended_by_ctrl_c
from deployed import ENGINES, assert_same
from mixed import HOSTILE, mixed_table
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.utils.estimator_checks import parametrize_with_checks

import hornbeam as hb
from hornbeam.grow.linear import grower
from hornbeam.model.additive import Additive

RNG = np.random.default_rng(0)
X = RNG.uniform(0, 10, (1000, 3))
Y = np.where(X[:, 0] > 4, 3 * X[:, 1], 20 - X[:, 2]) + RNG.normal(0, 0.5, 1000)
FRAME, SIGNAL = mixed_table(0, 2000)
BENT = SIGNAL * np.where(FRAME["size"] > 3, 2, 1) + 5 * FRAME["grade"].isna()


def fitted(*arguments, **settings):
    return hb.ModelTreeRegressor(**settings).fit(*arguments)


@parametrize_with_checks([hb.ModelTreeRegressor(), hb.ModelTreeRegressor(min_samples_leaf=5)])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("extrapolation", "last"), [(0, 100), (0.25, 125), (2, 300)])
def test_a_trend_is_followed_a_bounded_way(extrapolation, last):
    x = np.arange(101.0)[:, None]
    model, far = fitted(x, 2 * x[:, 0] - 7, extrapolation=extrapolation), np.array([-1e300, -10, 110, 200, 1e300])
    assert_allclose(model.predict(far[:, None]), 2 * far.clip(100 - last, last) - 7)


def test_targets_of_one_sign_keep_it():
    x = np.arange(101.0)[:, None]
    assert fitted(x, x[:, 0]).predict([[-20], [120]]) == pytest.approx([0, 120])
    assert fitted(x, -x[:, 0]).predict([[-20], [120]]) == pytest.approx([0, -120])


def test_a_missing_value_or_unseen_level_makes_its_term_zero():
    frame = pd.DataFrame({"x": X[:, 0], "town": np.random.default_rng(1).choice(list("abc"), 1000)})
    model = fitted(frame, X[:, 0] + frame["town"].map({"a": 0, "b": 7, "c": 3}) + X[:, 1] / 10)
    rows = pd.DataFrame({"x": [np.nan, np.nan], "town": [None, "new"]})
    assert model.predict(rows).tolist() == [model.formulas_["slope"][0]] * 2
    scores = model.level_scores_["town"]
    assert [scores["b"] - scores["a"], scores["c"] - scores["a"]] == pytest.approx([7, 3], abs=0.1)


def test_a_gap_that_tells_something_gets_a_split():
    gaps = X[:, 1] > 8
    model = fitted(np.c_[X[:, 0], np.where(gaps, np.nan, X[:, 2])], X[:, 0] + 50 * gaps)
    assert model.predict([[2, np.nan], [2, 5]]) == pytest.approx([52, 2])


@pytest.mark.parametrize(
    ("scale", "offset", "y_scale"),
    [(1e-200, 0, 1), (1e200, 0, 1), (1, 1e9, 1), (1, 0, 1e-200), (1e150, 0, 1e200), (1, 0, 1e150)],
)
def test_units_do_not_matter(scale, offset, y_scale):
    model = fitted(X * scale + offset, Y * y_scale)
    found = pickle.loads(pickle.dumps(model)).predict(X * scale + offset) / y_scale
    assert_allclose(found, fitted(X, Y).predict(X), atol=1e-4)
    assert model.feature_importances_.sum() == pytest.approx(1)
    assert "nan" not in hb.export_text(model)


@pytest.mark.parametrize(("scale", "y_scale"), [(3e307, 1), (1e-320, 1), (1e-200, 1e200), (1, 5e306), (1, 1e-320)])
def test_numbers_at_the_ends_of_float64_give_a_sound_model(scale, y_scale):
    rows, y = (X - 5) * scale, Y * y_scale
    found = pickle.loads(pickle.dumps(fitted(rows, y))).predict(rows) / y_scale
    assert np.mean((found - Y) ** 2) < 0.1 * Y.var()


def test_a_long_tail_that_the_targets_follow_is_kept():
    rows = np.random.default_rng(1).pareto(1, (1000, 2))
    assert_allclose(
        fitted(rows, rows[:, 0] - 2 * rows[:, 1]).predict(rows), rows[:, 0] - 2 * rows[:, 1], atol=1e-6
    )


def test_columns_that_cancel_in_training_cannot_take_a_prediction_far():
    rows = np.c_[X[:, 0], X[:, 0] + X[:, 1] / 1000]
    model = fitted(rows, X[:, 1] - 5 + X[:, 0] / 9, extrapolation=0.1, smoothing=0)
    assert model.predict([[0, 10], [10, 0]]) == pytest.approx([7.2, -6.1], abs=0.3)


def test_constant_empty_and_repeated_columns_get_no_terms():
    model = fitted(np.c_[X, X[:, 1], 3 - 2 * X[:, 2], np.full(1000, 0.1), np.full(1000, np.nan)], Y)
    assert set(model.formulas_["column"].dropna()) <= {"x[0]", "x[1]", "x[2]"}
    assert_allclose(model.formulas_["slope"], fitted(X, Y).formulas_["slope"], rtol=1e-3)


def test_a_few_wild_values_do_not_flatten_a_slope():
    wild = X.copy()
    wild[:3, 1] = 1e12, -1e9, 99999
    assert fitted(wild, Y).score(X, Y) > 0.98


@pytest.mark.parametrize("n_rows", [1, 2, 7, 41])
def test_tiny_tables_and_constant_targets(n_rows):
    assert np.isfinite(fitted(X[:n_rows], Y[:n_rows], min_samples_leaf=1).predict(X)).all()
    assert set(fitted(X[:n_rows], np.full(n_rows, 0.1)).predict(X)) == {0.1}


def test_many_levels_that_mean_nothing_do_no_harm():
    frame = pd.DataFrame(X, columns=list("abc")).assign(
        id=np.arange(1000).astype(str), code=np.random.default_rng(1).integers(0, 80, 1000)
    )
    model = fitted(frame.astype({"code": "category", "id": "category"}), Y)
    assert model.feature_importances_[3:].sum() < 0.001
    assert not model.model_.schema.type_of(3).levels


def test_small_whole_weights_are_repeats_and_their_unit_does_not_matter():
    counts, settings = np.random.default_rng(1).integers(0, 4, 1000), {"cv": None}
    repeated = fitted(X.repeat(counts, axis=0), Y.repeat(counts), **settings).predict(X)
    for unit in (1, 1e-300, 1e300):
        assert_allclose(fitted(X, Y, counts * unit, **settings).predict(X), repeated, rtol=1e-9)
    weights = np.random.default_rng(1).random(1000) ** 40
    assert_allclose(fitted(X, Y, weights).predict(X), fitted(X, Y, weights * 1024).predict(X), rtol=1e-9)


def test_rows_of_no_weight_have_no_effect():
    padded = fitted(np.r_[X[:50] * 1e9, X], np.r_[Y[:50] * 1e9, Y], np.arange(1050) >= 50)
    assert_array_equal(padded.predict(X), fitted(X, Y).predict(X))


def test_groups_keep_the_tree_from_learning_each_group():
    groups, rng = np.arange(40).repeat(50), np.random.default_rng(1)
    rows, y = rng.random((40, 3))[groups], rng.normal(size=40)[groups] + rng.normal(0, 0.1, 2000)
    model = hb.ModelTreeRegressor()
    assert model.fit(rows, y, groups=groups).get_n_leaves() <= 3 < 7 < model.fit(rows, y).get_n_leaves()


def test_limits_hold():
    model = fitted(FRAME, BENT, max_leaf_nodes=5, max_terms=2, max_depth=3, min_samples_leaf=0.1)
    assert 1 < model.get_n_leaves() <= 5
    assert model.get_depth() <= 3
    assert model.formulas_.groupby("leaf").size().max() == 3
    assert np.unique(model.apply(FRAME), return_counts=True)[1].min() >= 200


def test_threads_and_layouts_give_the_same_bits():
    frame, y = mixed_table(1, 30_000)
    one, many = (fitted(frame, y * frame["size"].fillna(9), n_jobs=n_jobs) for n_jobs in (1, 3))
    long = pd.concat([frame] * 4)
    assert one.formulas_.equals(many.formulas_)
    assert_array_equal(one.predict(long), many.predict(long))
    narrow = X.astype(np.float32)
    expected = fitted(narrow.astype(np.float64), Y).predict(narrow.astype(np.float64))
    for rows in (narrow, np.asfortranarray(narrow)):
        assert_array_equal(fitted(rows, Y).predict(rows), expected)
    assert_array_equal(fitted(narrow, Y).predict(sparse.csr_array(narrow)), expected)


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
def test_ctrl_c_stops_the_kernel(monkeypatch):
    kernel, sizes, done = grower._grow, [], threading.Event()

    def interrupted(design, limits, work, nodes):
        threading.Timer(0.05, signal.pthread_kill, [threading.main_thread().ident, signal.SIGINT]).start()
        while not work.stop[0]:
            done.wait(0.001)
        sizes.append(kernel(design, limits, work, nodes))
        done.set()
        return sizes[0]

    monkeypatch.setattr(grower, "_grow", interrupted)
    model = hb.ModelTreeRegressor()
    with ended_by_ctrl_c():
        model.fit(np.tile(X, (10, 1)), np.tile(Y, 10))
    assert done.wait(300)
    assert sizes == [1]
    assert not hasattr(model, "model_")


def test_what_it_cannot_take_is_refused_by_name():
    with pytest.raises(TypeError, match="ModelTreeRegressor does not take sparse"):
        fitted(sparse.csr_array(X), Y)
    with pytest.raises(ValueError, match="ModelTreeRegressor takes one output"):
        fitted(X, np.c_[Y, Y])
    with pytest.raises(ValueError, match="Column 1 is infinite in row 0"):
        fitted(X, Y).predict([[0, np.inf, 0]])
    model = fitted(X, Y).model_
    with pytest.raises(TypeError, match="no value without a row"):
        Additive(model.schema, None, model.trees).raw_scores(hb.ModelTreeRegressor()._read(X, model))


def test_bagging_averages_the_formulas():
    bag = hb.BaggingRegressor(hb.ModelTreeRegressor(), 25, oob_score=True, random_state=0).fit(X, Y)
    assert_allclose(bag.predict(X), np.mean([member.predict(X) for member in bag.estimators_], axis=0))
    assert bag.oob_score_ > 0.98


def test_scores_follow_their_levels_into_a_longer_list():
    estimator = fitted(FRAME, BENT)
    schema = estimator.model_.schema
    column = schema.types[2]
    wider = estimator.model_.with_schema(
        replace(schema, types=schema.types | {2: column.keeping(("!", *column.levels))})
    )
    assert HOSTILE in estimator.level_scores_
    assert_array_equal(wider.predict(estimator._read(FRAME, wider)), estimator.predict(FRAME))


@pytest.mark.parametrize("engine", ENGINES)
def test_exports_compute_the_formulas_to_the_last_bit(engine):
    model, (new, _) = fitted(FRAME, BENT * np.sin(SIGNAL), min_samples_leaf=5), mixed_table(3, 300, gaps=0.2)
    new = new.assign(size=new["size"] * 4 - 9, seen=new["seen"] + pd.to_timedelta(np.arange(300) - 150, "h"))
    new.loc[:5, HOSTILE] = "unseen"
    assert model.get_n_leaves() > 3
    assert_same(engine, model, new, rtol=0)
    wavy = fitted(X, np.sin(3 * X[:, 0]) * X[:, 1], min_samples_leaf=5)
    assert wavy.get_n_leaves() > 17
    assert_same(engine, wavy, X * 1.5 - 2, rtol=0)


DAMAGE = {
    "feature": lambda own: own + 99,
    "start": lambda own: own[::-1].copy(),
    "slope": lambda own: own[1:],
    "intercept": lambda own: own * np.nan,
    "low": lambda own: own + 1e30,
    "scores": lambda own: {feature: scores[1:] for feature, scores in own.items()},
    "lowest": lambda own: own + 1e30,
}


@pytest.mark.parametrize("field", [*DAMAGE, "kind"])
def test_a_file_with_impossible_formulas_is_refused(field, tmp_path):
    estimator = fitted(FRAME, BENT)
    model, own = estimator.model_, estimator.model_.formulas
    if field == "kind":
        model = Additive(model.schema, None, model.trees)
    else:
        values = own._replace(**{field: DAMAGE[field](getattr(own, field))})
        model = replace(model, trees=(replace(model.trees[0], values=values),))
    with pytest.raises(ValueError, match="It is damaged"):
        hb.save(estimator._adopt(replace(estimator._fit, model=model)), tmp_path / "model.hbm")
