"""Odd tables and settings get a sound model or a clear error."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from plain_boosting import BINNED, BOOSTERS, EVERY_LOSS, LOSSES, booster, raw_scores, table_for
from scipy import sparse
from sklearn.base import is_classifier

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

CLASSIFIERS, REGRESSORS = BOOSTERS[::2], BOOSTERS[1::2]
STOPS = {"Boos": {}, "Hist": {"early_stopping": True}, "Grad": {"n_iter_no_change": 3, "subsample": 0.5}}
SCALABLE = [(name, loss) for name, loss in EVERY_LOSS if loss in LOSSES["GradientBoosting"]]


def stopping(name, loss=None, **settings):
    return booster(name, None if "Boosted" in name else 20, loss, **STOPS[name[:4]] | settings)


def assert_sound(model, X):
    scores = model.predict_proba(X) if is_classifier(model) else model.predict(X)
    assert np.isfinite(scores).all()
    if is_classifier(model):
        assert_allclose(scores.sum(axis=1), 1)
    assert np.isclose(model.feature_importances_.sum(), [0, 1]).any()
    assert all(np.isfinite([tree.weight, tree.impurity]).all() for tree in model.model_.trees)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


@pytest.mark.parametrize(
    ("name", "loss"), [case for case in EVERY_LOSS if case[1] in ("poisson", "gamma", "tweedie")]
)
def test_targets_outside_the_domain_are_refused(name, loss):
    X, y = table_for(name, 100)
    wrong = np.where(np.arange(100) == 7, 0 if loss == "gamma" else -1, y)
    with pytest.raises(ValueError, match=f"loss='{loss}' requires.* y is .* in row 7"):
        booster(name, 2, loss).fit(X, wrong)
    with pytest.raises(ValueError, match=r"y_val is .* in row 7"):
        booster(name, None, loss).fit(X, y, X_val=X, y_val=wrong)
    for outside, words in [(0 * y, "requires"), (y * 1e30, "unit"), (y * 1e-30, "unit")]:
        with pytest.raises(ValueError, match=words):
            booster(name, 2, loss).fit(X, outside)
    assert_sound(booster(name, 2, loss).fit(X, wrong, wrong > 0), X)
    if loss != "gamma":
        assert_sound(booster(name, None, loss).fit(X, y, X_val=X, y_val=0 * y), X)
        for row in range(4):  # which may be held out
            model = stopping(name, loss, **({"validation_fraction": 3} if "Hist" in name else {}))
            assert_sound(model.fit(X[:4], np.arange(4) == row), X)


def test_losses_that_lack_something_are_refused():
    with pytest.raises(ValueError, match="needs the level"):
        booster(BINNED[1]).set_params(loss="quantile").fit(*table_for(BINNED[1]))
    with pytest.raises(ValueError, match="binary classification"):
        booster(CLASSIFIERS[2], loss="exponential").fit(*table_for(CLASSIFIERS[2], n_classes=3))


@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_class_of_one_row_or_no_weight(name, n_classes):
    X, y = table_for(name, 60, n_classes=n_classes - 1)
    for row in (0, 31):
        rare = np.where(np.arange(60) == row, 9, y)
        model = stopping(name).fit(X, rare, groups=np.arange(60) // 3 if row else None)
        assert_sound(model, X)
        assert model.predict_proba(X)[row, -1] > 1e-3
    model = stopping(name).fit(X, rare, rare != 9)
    assert_sound(model, X)
    assert model.classes_[-1] == 9
    assert model.predict_proba(X)[:, -1].max() < 1e-6


@pytest.mark.parametrize("name", BINNED[::2])
def test_validation_rows_may_lack_a_class_but_not_add_one(name):
    X, y = table_for(name, n_classes=3)
    model = booster(name, class_weight="balanced").fit(X[:300], y[:300], X_val=X[y > 0], y_val=y[y > 0])
    assert model.score(X[300:], y[300:]) > 0.6
    with pytest.raises(ValueError, match=r"y_val.*class 0"):
        booster(name).fit(X[y > 0], y[y > 0], X_val=X, y_val=y)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_one_class_is_certain(name):
    X, _ = table_for(name, 50)
    model = stopping(name).fit(X, ["only"] * 50)
    assert_array_equal(model.predict_proba(X), np.ones((50, 1)))
    assert set(model.predict(X)) == set(list(model.staged_predict(X))[-1]) == {"only"}


@pytest.mark.parametrize(("name", "loss"), EVERY_LOSS)
def test_tables_of_a_few_rows(name, loss):
    for n_rows in (1, 2, 3, 4, 5, 7, 9, 10, 11, 20)[loss == "exponential" :]:
        X, y = table_for(name, n_rows, n_classes=2 if loss == "exponential" else 3)
        model = stopping(name, loss, min_samples_leaf=1).fit(X, y, 1.0 + np.arange(n_rows) if n_rows % 2 else None)
        assert_sound(model, X)
        assert is_classifier(model) or (abs(model.predict(X) - y.mean()) <= 1.5 * np.ptp(y) + 1e-6).all()


@pytest.mark.parametrize(("name", "loss"), [case for case in EVERY_LOSS if "Regressor" in case[0]])
def test_constant_targets_are_predicted(name, loss):
    X, _ = table_for(name, 100)
    for value in (0.1, 7e9) + ((0.0, -1e300) if loss in LOSSES["GradientBoosting"] else ()):
        model = stopping(name, loss).fit(X, np.full(100, value))
        assert_sound(model, X)
        assert_allclose(model.predict(X), value, rtol=1e-6)


@pytest.mark.parametrize("name", BOOSTERS)
def test_columns_that_say_nothing(name):
    X, y = table_for(name, 200, n_classes=3)
    empty = pd.DataFrame(
        {"same": 3.0, "none": np.nan, "word": "a", "blank": None, "id": [f"c{k}x" for k in range(200)]}
    )
    for columns in ([column] for column in empty):
        model = stopping(name).fit(empty[columns], y)
        assert_sound(model, empty[columns])
        assert not model.feature_importances_.any()
    assert stopping(name).fit(empty.assign(x=X[:, 0]), y).feature_importances_.tolist() == [0] * 5 + [1]


@pytest.mark.parametrize("exponent", [-1000, -140, 140, 1000])
@pytest.mark.parametrize(("name", "loss"), SCALABLE)
def test_the_unit_of_the_targets_does_not_matter(name, loss, exponent):
    X, y = table_for(name, 200)
    plain = booster(name, 6, loss).fit(X, y)
    scaled = booster(name, 3, loss, warm_start=True).fit(X, np.ldexp(y, exponent))
    scaled.set_params(**{"max_iter" if "Hist" in name else "n_estimators": 6}).fit(X, np.ldexp(y, exponent))
    assert_sound(scaled, X)
    assert_sound(stopping(name, loss).fit(X, np.ldexp(y, exponent)), X)
    assert_allclose(np.ldexp(scaled.predict(X), -exponent), plain.predict(X), atol=1e-6)


def test_settings_are_in_the_users_units():
    (X, y), unit = table_for(REGRESSORS[2]), 2.0**100
    for name, value in [("ccp_alpha", 0.01), ("min_impurity_decrease", 0.01), ("tol", 0.02)]:
        plain = booster(REGRESSORS[2], n_iter_no_change=2, **{"tol": 0.0, name: value}).fit(X, y)
        scaled = booster(REGRESSORS[2], n_iter_no_change=2, **{"tol": 0.0, name: value * unit**2}).fit(X, y * unit)
        assert_allclose(scaled.predict(X), plain.predict(X) * unit)
        assert_allclose(scaled.train_score_, plain.train_score_ * unit**2)
    plain = booster(REGRESSORS[1], 5, l2_regularization=30.0).fit(X, y)
    heavy = booster(REGRESSORS[1], 5, l2_regularization=30.0 * unit).fit(X, y, np.full(400, unit))
    assert_allclose(heavy.predict(X), plain.predict(X))
    assert heavy.model_.trees[0].weight[0] == 400 * unit


@pytest.mark.parametrize("name", REGRESSORS)
def test_a_small_signal_on_a_large_offset(name):
    X, y = table_for(name)
    assert booster(name, 100).fit(X, y + 1e11).score(X, y + 1e11) > 0.75


@pytest.mark.parametrize("exponent", [-1000, -140, -20, 140, 1000])
@pytest.mark.parametrize(("name", "loss"), EVERY_LOSS)
def test_the_unit_of_the_weights_does_not_matter(name, loss, exponent):
    (X, y), weights = table_for(name, 200), np.random.default_rng(0).uniform(0.5, 1, 200)
    scaled = booster(name, 5, loss).fit(X, y, np.ldexp(weights, exponent))
    assert_sound(scaled, X)
    assert_allclose(raw_scores(scaled, X), raw_scores(booster(name, 5, loss).fit(X, y, weights), X), atol=1e-6)


@pytest.mark.parametrize(("name", "loss"), EVERY_LOSS)
def test_weights_of_every_size_at_once(name, loss):
    (X, y), rng = table_for(name, 300), np.random.default_rng(0)
    for widest in (6, 30, 300):
        model = booster(name, 20, loss, **STOPS[name[:4]])
        assert_sound(model.fit(X, y, 10.0 ** rng.uniform(-widest, widest, 300)), X)


@pytest.mark.parametrize(("name", "loss"), EVERY_LOSS)
def test_rows_of_no_weight_are_absent(name, loss):
    (X, y), weights = table_for(name, 300), np.random.default_rng(0).integers(3, size=300)
    y, kept = y if "Class" in name else np.where(weights, y, 1e300), weights > 0
    with_all, without = (
        stopping(name, loss).fit(X, y, weights),
        stopping(name, loss).fit(X[kept], y[kept], weights[kept]),
    )
    assert_array_equal(raw_scores(with_all, X), raw_scores(without, X))


@pytest.mark.parametrize("rate", [3.0, 1e3, 1e300])
@pytest.mark.parametrize(("name", "loss"), EVERY_LOSS)
def test_a_rate_that_diverges(name, loss, rate):
    X, y = table_for(name, 300, n_classes=2 if loss == "exponential" else 3)
    for model in (booster(name, 150, loss, learning_rate=rate), stopping(name, loss, learning_rate=rate)):
        try:
            model.fit(X, y)
        except ValueError as error:
            assert "Lower learning_rate" in str(error)  # noqa: PT017  either outcome will do
        else:
            assert_sound(model, X)
            assert is_classifier(model) or abs(model.predict(X)).max() < 1e7 * y.max()


@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_classes_that_are_told_apart_for_ever(name, n_classes):
    X = np.arange(90.0)[:, None]
    y = np.arange(90) * n_classes // 90
    model = booster(name, 1000, learning_rate=1.0).fit(X, y)
    assert_sound(model, X)
    assert model.score(X, y) == 1


def test_a_root_without_hessian_takes_no_step():
    X, y = np.r_[np.arange(200.0), 0][:, None], np.r_[np.arange(200) >= 100, True]
    model = booster(CLASSIFIERS[1], 5, learning_rate=20.0).fit(X, y)
    assert model.score(X, y) > 0.99


@pytest.mark.parametrize("name", BOOSTERS)
def test_thousands_of_columns(name):
    X, y = table_for(name, 200, 3001)
    model = booster(name, 8, n_jobs=2).fit(X[:, ::-1], y)
    assert_sound(model, X)
    assert model.feature_importances_.argmax() == 3000


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_hundreds_of_classes(name):
    y = np.arange(1500) % 300
    X = np.c_[y // 17, y % 17] + np.random.default_rng(0).uniform(0, 0.5, (1500, 2))
    model = booster(name, 40 if "Boosted" in name else 2, min_samples_leaf=2, learning_rate=0.1).fit(X, y)
    assert_sound(model, X)
    assert model.score(X, y) > 0.2


@pytest.mark.parametrize("name", BOOSTERS)
def test_sparse_input_is_taken_by_the_exact_boosters_and_else_refused(name):
    X, y = table_for(name)
    X[abs(X) < 1] = 0
    if name in BINNED:
        with pytest.raises(TypeError, match="toarray"):
            booster(name).fit(sparse.csr_array(X), y)
    else:
        model = stopping(name).fit(sparse.csc_array(X), y)
        assert_array_equal(raw_scores(model, sparse.csr_array(X)), raw_scores(stopping(name).fit(X, y), X))


@pytest.mark.parametrize("name", BOOSTERS)
def test_frames_with_dates_and_categories(name):
    rng = np.random.default_rng(0)
    days, kinds, towns = rng.integers([1000, 4, 300], size=(6000, 3)).T
    frame = pd.DataFrame(
        {
            "day": (pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")).where(days % 50 > 0),
            "kind": np.array(["a", "b", None, "d"])[kinds],
            "town": pd.Categorical([f"town {k}" for k in towns]),
            "flag": pd.array(np.where(kinds, days % 2 == 0, None), "boolean"),
        }
    )
    y = (days > 500) * 1 + (kinds == 2) + towns % 2
    model = booster(name).fit(frame[:5000], y[:5000])
    assert model.score(frame[5000:], y[5000:]) > 0.85
    assert_sound(model, frame[:9].assign(town="nowhere", kind="z"))


@pytest.mark.parametrize("name", BOOSTERS)
def test_any_layout_of_the_table_gives_one_model(name):
    X, y = table_for(name, 131)
    frozen = np.asfortranarray(X, np.float64)
    frozen.flags.writeable = False
    first, *others = (raw_scores(booster(name, 5).fit(own, y), X) for own in (X, frozen, X.repeat(2, 1)[:, ::2]))
    assert_array_equal(others, [first, first])
    with pytest.raises(ValueError, match="infinite in row 0"):
        booster(name, 5).fit(X * np.inf, y)


@pytest.mark.parametrize("name", BOOSTERS)
def test_huge_limits_and_numpy_settings(name):
    X, y = table_for(name, 100)
    for settings in [
        {"max_depth": 10**30, "max_leaf_nodes": 10**30, "min_samples_leaf": 1},
        {"min_samples_leaf": 10**30},
        {"max_depth": np.int8(3), "max_leaf_nodes": np.uint8(200), "min_samples_leaf": np.int16(2)},
        {"learning_rate": np.float32(0.5), "max_features": 1e-9, "rounds": np.int8(3)},
        {} if "Hist" in name else {"subsample": 1e-9},
        {} if name not in BINNED else {"l2_regularization": 1e300},
    ]:
        assert_sound(booster(name, **{"rounds": 3} | settings).fit(X, y), X)


@pytest.mark.parametrize("loss", ["squared_error", "poisson"])
def test_a_rate_that_diverges_beside_given_validation_rows(loss):
    X, y = table_for("BoostedTreesRegressor", 300)
    with pytest.raises(ValueError, match="Lower learning_rate"):
        booster("BoostedTreesRegressor", None, loss, learning_rate=1e3).fit(X, y, X_val=X[:50], y_val=y[:50])


def test_a_level_that_the_loss_would_not_use_is_refused():
    with pytest.raises(ValueError, match=r"quantile=0\.9 needs loss='quantile'"):
        booster("BoostedTreesRegressor", quantile=0.9).fit([[0], [1]], [0, 1])
