import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import ensemble, tree
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from tables import features

import hornbeam as hb
from hornbeam.export.bridge.float32 import thresholds_before_rounding

HAS_CATEGORIES = "categorical_features" in tree.DecisionTreeClassifier().get_params()
needs_categories = pytest.mark.skipif(not HAS_CATEGORIES, reason="scikit-learn splits categories from 1.10")

RNG = np.random.default_rng(0)
X = features(RNG, 300, missing=0.1)
NUMBERS = np.nansum(X[:, :4], axis=1) + RNG.normal(size=300)
LABELS = np.array(["low", "mid", "top", "rare"])[np.r_[3, np.digitize(NUMBERS[1:], [-1, 1])]]
FRAME = pd.DataFrame(
    {
        "size": X[:, 0].astype(np.float32),
        "city": pd.Categorical.from_codes(RNG.integers(-1, 40, 300), [f"c{k}" for k in range(40)]),
        "grade": pd.Categorical.from_codes(RNG.integers(-1, 3, 300), ["z", "a", "m"], ordered=True),
        "code": pd.Categorical.from_codes(RNG.integers(-1, 2, 300), [7, 3]),
    }
)
UNSEEN = FRAME.sample(frac=1, random_state=0).assign(
    city=["new", "c1", "c30"] * 100, size=X[:, 3].astype(np.float32)
)


def assert_agree(first, second, rows):
    if is_classifier(first):
        np.testing.assert_array_equal(first.predict(rows), second.predict(rows))
    method = "predict_proba" if is_classifier(first) else "predict"
    results = [getattr(model, method)(rows) for model in (first, second)]
    np.testing.assert_array_equal(*(np.hstack(part) if isinstance(part, list) else part for part in results))


def near_thresholds(model):
    """Return rows whose values lie within a few float32 steps of the model's thresholds, and on ties."""
    cuts = np.concatenate([member.tree_.threshold for member in getattr(model, "estimators_", [model])])
    picked = RNG.choice(cuts[np.isfinite(cuts)], (3000, X.shape[1])).astype(np.float32)
    rows = picked + np.spacing(picked) * (RNG.integers(-8, 9, picked.shape) / 4)
    return np.vstack([X, rows, np.nextafter(rows, np.inf), np.nextafter(rows, -np.inf)])


def test_thresholds_move_to_the_edge_of_float32_rounding():
    cuts = np.r_[RNG.normal(size=5000) * 10.0 ** RNG.integers(-50, 37, 5000), 0, 1, -1, 2.0**24 + 1]
    moved = thresholds_before_rounding(cuts)
    assert (moved.astype(np.float32) <= cuts).all()
    assert (np.nextafter(moved, np.inf).astype(np.float32) > cuts).all()
    assert thresholds_before_rounding(np.array([np.inf])) == np.inf


@pytest.mark.parametrize(
    ("source", "y"),
    [
        (tree.DecisionTreeClassifier(ccp_alpha=0.002), LABELS),
        (tree.DecisionTreeRegressor(max_leaf_nodes=40), np.c_[NUMBERS, NUMBERS**2]),
        (tree.ExtraTreeClassifier(), np.c_[NUMBERS > 0, NUMBERS.round() % 3]),
        (tree.ExtraTreeRegressor(), np.zeros(300)),
        (ensemble.RandomForestClassifier(8, min_samples_leaf=3, class_weight="balanced"), LABELS),
        (ensemble.RandomForestRegressor(4), NUMBERS),
        (ensemble.ExtraTreesClassifier(4), np.c_[LABELS, np.where(NUMBERS > 0, "a", "b")]),
        (ensemble.ExtraTreesRegressor(4), NUMBERS),
        (ensemble.BaggingClassifier(max_features=0.7, bootstrap_features=True, max_samples=40), LABELS),
        (ensemble.BaggingRegressor(tree.ExtraTreeRegressor(), bootstrap=False, max_samples=0.5), NUMBERS),
    ],
    ids=lambda value: type(value).__name__,
)
def test_from_sklearn_predicts_the_same_for_any_float64(source, y):
    source.set_params(random_state=0).fit(X, y)
    converted = hb.from_sklearn(source)
    assert type(converted) is getattr(hb, type(source).__name__)
    assert_agree(source, pickle.loads(pickle.dumps(converted)), X)
    assert_agree(source, converted, near_thresholds(source))
    assert_agree(source, converted, sparse.csr_array(np.nan_to_num(X)))
    assert_agree(source, hb.to_sklearn(converted), near_thresholds(source))


def test_a_converted_forest_is_an_ordinary_one():
    frame = pd.DataFrame(X, columns=list("abcdef"))
    source = ensemble.RandomForestClassifier(30, max_depth=4, oob_score=True, random_state=0).fit(frame, LABELS)
    converted = hb.from_sklearn(source)
    assert (converted.max_depth, converted.oob_score_, len(converted.estimators_)) == (4, source.oob_score_, 30)
    np.testing.assert_allclose(converted.feature_importances_, source.feature_importances_)
    np.testing.assert_array_equal(converted.predict(frame.iloc[:, ::-1]), source.predict(frame))
    assert not hasattr(converted, "estimators_samples_")
    with pytest.raises(ValueError, match="converted from scikit-learn"):
        converted.estimators_samples_  # noqa: B018
    assert len(converted.fit(frame, LABELS).estimators_samples_) == 30


@needs_categories
@pytest.mark.parametrize(
    "kind", [tree.DecisionTreeRegressor, tree.ExtraTreeRegressor, ensemble.ExtraTreesRegressor]
)
def test_from_sklearn_with_categories(kind):
    source = kind(categorical_features="from_dtype", random_state=0).fit(FRAME, NUMBERS)
    for rows in (FRAME, UNSEEN):
        assert_agree(source, hb.from_sklearn(source), rows)


@pytest.mark.parametrize("kind", [ensemble.RandomForestRegressor, ensemble.BaggingRegressor])
def test_a_converted_ensemble_can_be_saved(kind, tmp_path):
    source = kind(n_estimators=3, max_features=0.5).fit(X, NUMBERS)
    hb.save(hb.from_sklearn(source), tmp_path / "model.hbm")
    loaded = hb.load(tmp_path / "model.hbm")
    assert_agree(source, loaded, X)
    assert not hasattr(loaded, "estimators_samples_")


def test_bagged_members_take_their_own_columns():
    source = ensemble.BaggingRegressor(tree.DecisionTreeRegressor(max_depth=3), 4, max_features=3).fit(X, NUMBERS)
    converted = hb.from_sklearn(source)
    members = zip(converted.estimators_, converted.estimators_features_, strict=True)
    np.testing.assert_allclose(np.mean([m.predict(X[:, own]) for m, own in members], axis=0), source.predict(X))
    assert converted.estimator.max_depth == 3


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (hb.C45Classifier(), "down all branches"),
        (hb.C45Classifier(rules=True), "is a set of rules"),
        (hb.BaggingClassifier(hb.C45Classifier(), 2), "predict the mean of their leaves|down all branches"),
    ],
    ids=["C4.5", "rules", "bagged C4.5"],
)
def test_to_sklearn_refuses_other_ways_to_predict(model, cause):
    with pytest.raises(ValueError, match=cause):
        hb.to_sklearn(model.fit(X, LABELS))


def test_from_sklearn_refusals():
    with pytest.raises(NotFittedError):
        hb.from_sklearn(ensemble.RandomForestClassifier())
    with pytest.raises(TypeError, match="AdaBoostRegressor"):
        hb.from_sklearn(ensemble.AdaBoostRegressor())
    with pytest.raises(TypeError, match="this is of LinearRegression"):
        hb.from_sklearn(ensemble.BaggingRegressor(LinearRegression(), 2).fit(np.nan_to_num(X), NUMBERS))


@needs_categories
def test_none_as_a_level_is_refused():
    frame = pd.DataFrame({"city": np.array(["a", None, "b"], object)}, dtype=object)
    with pytest.raises(ValueError, match="'city' has None as a level"):
        hb.from_sklearn(tree.DecisionTreeRegressor(categorical_features=[0]).fit(frame, [1, 2, 3]))


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (hb.DecisionTreeClassifier(), LABELS),
        (hb.RandomForestClassifier(5, min_samples_leaf=3, random_state=0), LABELS),
        (hb.RandomForestRegressor(5, random_state=0), NUMBERS),
    ],
    ids=lambda value: type(value).__name__,
)
def test_to_sklearn_is_exact_for_float32(model, y):
    converted = pickle.loads(pickle.dumps(hb.to_sklearn(model.fit(X, y))))
    assert type(converted).__module__.startswith("sklearn")
    assert type(converted).__name__ == type(model).__name__
    assert_agree(model, converted, near_thresholds(model).astype(np.float32))
    np.testing.assert_allclose(converted.feature_importances_, model.feature_importances_, atol=1e-12)
    assert clone(converted).fit(X, y).score(X, y) > 0.5


def test_shap_explains_a_converted_forest():
    shap = pytest.importorskip("shap")
    frame = pd.DataFrame(X.astype(np.float32), columns=list("abcdef"))
    model = hb.RandomForestClassifier(5, max_depth=5, random_state=0).fit(frame, LABELS)
    explained = shap.TreeExplainer(hb.to_sklearn(model))(frame)
    np.testing.assert_allclose(
        explained.values.sum(axis=1) + explained.base_values, model.predict_proba(frame), atol=1e-9
    )


@pytest.mark.parametrize(
    "model", [hb.DecisionTreeRegressor(), hb.RandomForestRegressor(4, random_state=0)], ids=str
)
def test_to_sklearn_with_categories(model):
    model.fit(FRAME, NUMBERS)
    if not HAS_CATEGORIES:
        with pytest.raises(ValueError, match="'city' is categorical, which needs"):
            hb.to_sklearn(model)
        return
    for rows in (FRAME, UNSEEN):
        assert_agree(model, hb.to_sklearn(model), rows)
        assert_agree(model, hb.from_sklearn(hb.to_sklearn(model)), rows)


@pytest.mark.parametrize(
    "values",
    [
        [2**24, 2**24 + 1],
        [1_700_000_020, 1_700_000_021],
        [1, 1 + 1e-9],
        [np.pi + 1e-12, np.pi + 2e-12],
        [40.712776, 40.712777],
        [1e39, 2e39],
        [0, 1 + 1e-13, 1 + 2e-13, 1 + 3e-13],
    ],
    ids=str,
)
@pytest.mark.parametrize("learner", [hb.DecisionTreeRegressor, hb.ExtraTreesRegressor, hb.OptimalTreeRegressor])
def test_to_sklearn_refuses_splits_that_float32_merges(learner, values, tmp_path):
    hb.save(learner().fit(pd.DataFrame({"t": values}), np.arange(len(values))), tmp_path / "model.hbm")
    with pytest.raises(ValueError, match=r"'t' is split at .*float32"):
        hb.to_sklearn(hb.load(tmp_path / "model.hbm"))


@pytest.mark.parametrize("splitter", ["best", "random"])
def test_only_a_split_between_merged_values_is_refused(splitter):
    x = np.append(np.arange(300.0), 7 + 1e-9)[:, None]
    y = np.append(10 * np.arange(300.0), 70.01)
    with pytest.raises(ValueError, match=r"split at 7\.0000000"):
        hb.to_sklearn(hb.DecisionTreeRegressor(splitter=splitter).fit(x, y))
    pruned = hb.DecisionTreeRegressor(splitter=splitter, ccp_alpha=1e-4).fit(x, y)
    assert_agree(pruned, hb.to_sklearn(pruned), x.astype(np.float32))


@pytest.mark.parametrize("load", [load_wine, load_iris, load_breast_cancer])
def test_ordinary_decimals_are_not_refused(load):
    """Rows that a tree did not draw may lie right on its thresholds."""
    rows, y = load(return_X_y=True)
    model = hb.RandomForestClassifier(10, random_state=0).fit(rows, y)
    assert_agree(model, hb.to_sklearn(model), rows.astype(np.float32))


def test_to_sklearn_refuses_dates_and_many_levels():
    dates = pd.DataFrame({"day": pd.date_range("2020", periods=300)})
    with pytest.raises(ValueError, match="'day' holds datetimes"):
        hb.to_sklearn(hb.DecisionTreeRegressor(max_depth=1).fit(dates, NUMBERS))
    with pytest.raises(ValueError, match="'day' has 300 levels"):
        hb.to_sklearn(hb.DecisionTreeRegressor(max_depth=1).fit(dates.astype("category"), NUMBERS))
