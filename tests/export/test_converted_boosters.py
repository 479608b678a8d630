"""scikit-learn's boosters, converted: the same raw scores, stages and classes."""

import numpy as np
import pandas as pd
import pytest
from deployed import assert_same
from numpy.testing import assert_allclose
from sklearn import ensemble
from sklearn.base import is_classifier
from sklearn.linear_model import LinearRegression

import hornbeam as hb

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 3))
SIGNAL = X[:, 0] + X[:, 1] * X[:, 2] + RNG.normal(0, 0.3, 300)
TARGETS = {
    "two": np.where(SIGNAL > -1, "yes", "no"),
    "three": np.digitize(SIGNAL, [-0.5, 0.5]) * 10,
    "number": np.exp(SIGNAL / 2),
}
EXACT, BINNED = {"n_estimators": 5, "random_state": 0}, {"max_iter": 5, "random_state": 0}


def around_thresholds(model):
    """Return rows whose values lie on the model's thresholds, and just beside them in either precision."""
    cuts = np.concatenate([tree.threshold[np.isfinite(tree.threshold)] for tree in model.model_.trees])
    near = [
        np.nextafter(cuts.astype(kind), kind(end))
        for kind in (np.float32, np.float64)
        for end in (-np.inf, np.inf)
    ]
    return np.random.default_rng(1).choice(np.concatenate([cuts, *near]), (3000, 3))


def assert_alike(ours, theirs, rows):
    methods = ["decision_function", "predict_proba"] if is_classifier(theirs) else ["predict"]
    for method in methods:
        assert_allclose(getattr(ours, method)(rows), getattr(theirs, method)(rows), 1e-12, 1e-13)
        stages = (np.squeeze(list(getattr(model, f"staged_{method}")(rows))) for model in (ours, theirs))
        assert_allclose(*stages, 1e-12, 1e-13)
    if is_classifier(theirs):
        assert ours.predict(rows).tolist() == theirs.predict(rows).tolist()


@pytest.mark.parametrize(
    ("theirs", "target"),
    [
        (ensemble.GradientBoostingClassifier(subsample=0.7, **EXACT), "two"),
        (ensemble.GradientBoostingClassifier(loss="exponential", **EXACT), "two"),
        (ensemble.GradientBoostingClassifier(max_leaf_nodes=5, n_iter_no_change=1, tol=1, **EXACT), "three"),
        (ensemble.GradientBoostingClassifier(init="zero", **EXACT), "three"),
        *(
            (ensemble.GradientBoostingRegressor(loss=loss, subsample=0.8, **EXACT), "number")
            for loss in ("squared_error", "absolute_error", "huber", "quantile")
        ),
        (ensemble.HistGradientBoostingClassifier(class_weight="balanced", **BINNED), "two"),
        (ensemble.HistGradientBoostingClassifier(early_stopping=True, **BINNED), "three"),
        *(
            (ensemble.HistGradientBoostingRegressor(loss, quantile=0.8, **BINNED), "number")
            for loss in ("squared_error", "absolute_error", "quantile", "poisson", "gamma")
        ),
    ],
    ids=str,
)
def test_every_loss(theirs, target, tmp_path):
    theirs.fit(X, TARGETS[target], sample_weight=1 + np.arange(300) % 3)
    hb.save(hb.from_sklearn(theirs), tmp_path / "model.hbm")
    ours = hb.load(tmp_path / "model.hbm")
    assert type(ours) is getattr(hb, type(theirs).__name__)
    assert_alike(ours, theirs, np.vstack([X, around_thresholds(ours)]))
    names = (
        "train_score_ validation_score_ oob_scores_ oob_improvement_ n_iter_ n_estimators_ feature_importances_"
    )
    for name in names.split():
        if hasattr(theirs, name):
            assert_allclose(getattr(ours, name), getattr(theirs, name), 1e-9, 1e-12, err_msg=name)
    values = hb.shap_values(ours, X[:5])
    raw = ours.model_.raw_scores(ours._read(X[:5], ours.model_)).squeeze()
    assert_allclose(values.values.sum(axis=1) + values.base_values, raw, atol=1e-12)
    if not getattr(theirs, "class_weight", None):  # which hide the classes' frequencies
        assert hb.explain(ours, X[:1]).focus == ("no" if target == "two" else None)


@pytest.mark.parametrize("target", TARGETS)
def test_categories_and_missing_values(target):
    rng = np.random.default_rng(2)
    towns = np.array([f"town {k}" for k in range(70)])[(SIGNAL.argsort().argsort() * 7 // 30) * 3 % 70]
    frame = pd.DataFrame({"a": X[:, 0], "town": towns, "b": X[:, 1], "code": (X[:, 2] * 2).round(), "one": "same"})
    frame = frame.mask(rng.random(frame.shape) < 0.1)
    frame.loc[SIGNAL > 1, ["b", "one"]] = np.nan  # so that splits set the missing values apart
    frame = frame.astype(dict.fromkeys(["town", "code", "one"], "category"))
    kind = (
        ensemble.HistGradientBoostingRegressor if target == "number" else ensemble.HistGradientBoostingClassifier
    )
    theirs = kind(min_samples_leaf=3, max_features=0.4, **BINNED).fit(frame, TARGETS[target])
    ours = hb.from_sklearn(theirs)
    assert {0, 2, 3} <= ours.model_.tested_features()
    new = frame.apply(lambda column: column.sample(frac=1, random_state=len(column.name)).to_numpy())
    new.loc[:3, ["town", "code"]] = "elsewhere", 77.0
    for rows in (frame, new):
        assert_alike(ours, theirs, rows)
    assert_same("sqlite", ours, new)
    assert ours.feature_importances_.sum() == pytest.approx(1)


def test_a_binned_booster_that_was_fitted_on_infinities(tmp_path):
    rows = np.where(np.abs(X) > 1, X * np.inf, X)
    theirs = ensemble.HistGradientBoostingRegressor(**BINNED).fit(rows, SIGNAL)
    hb.save(hb.from_sklearn(theirs), tmp_path / "model.hbm")
    assert_alike(ours := hb.load(tmp_path / "model.hbm"), theirs, np.vstack([X, X * 1e305]))
    for engine in ("sqlite", "onnx"):
        assert_same(engine, ours, X)


@pytest.mark.parametrize("kind", [ensemble.GradientBoostingClassifier, ensemble.HistGradientBoostingClassifier])
def test_a_tie_falls_the_same_way(kind):
    theirs = kind().fit(np.zeros((8, 1)), [0, 1] * 4)
    assert hb.from_sklearn(theirs).predict([[0]]) == theirs.predict([[0]])


def test_a_warm_start_goes_on_from_the_converted_trees():
    theirs = ensemble.GradientBoostingRegressor(warm_start=True, **EXACT).fit(X, SIGNAL)
    ours = hb.from_sklearn(theirs).set_params(n_estimators=8).fit(X, SIGNAL)
    assert_allclose(ours.predict(X), theirs.set_params(n_estimators=8).fit(X, SIGNAL).predict(X), atol=1e-9)


def test_a_start_from_another_estimator_is_refused_by_name():
    theirs = ensemble.GradientBoostingRegressor(init=LinearRegression(), **EXACT).fit(X, SIGNAL)
    with pytest.raises(ValueError, match="init=LinearRegression"):
        hb.from_sklearn(theirs)
