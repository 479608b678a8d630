"""Bagging equals its definition: members fitted one by one on their draws, and averaged."""

import pickle

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_diabetes, load_iris
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import hornbeam as hb

IRIS, CODES = load_iris(return_X_y=True)
LABELS = np.array(["c", "a", "b"])[CODES]
X, Y = load_diabetes(return_X_y=True)
DRAWS = [{}, {"max_features": 0.5, "max_samples": 0.6, "bootstrap": False}, {"bootstrap_features": True}]


def members_of(model):
    return zip(model.estimators_, model.estimators_features_, model.estimators_samples_, strict=True)


def frame_with_levels():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"size": rng.normal(size=120), "town": rng.choice(list("abcd"), 120), "noise": 1.0})
    return frame, frame["size"] + 3 * frame["town"].isin(["a", "c"])


def test_positional_parameters_are_scikit_learns():
    model = hb.BaggingRegressor(Ridge(), 3)
    assert (type(model.estimator), model.n_estimators) == (Ridge, 3)


@pytest.mark.parametrize("draws", DRAWS)
def test_shared_encoding_grows_the_trees_of_separate_fits(draws):
    weights = np.random.default_rng(0).integers(0, 3, len(Y))
    template = hb.DecisionTreeRegressor(max_depth=3, min_samples_leaf=8, ccp_alpha=30.0)
    model = hb.BaggingRegressor(template, 4, random_state=0, **draws).fit(X, Y, weights)
    for (member, features, rows), origin in zip(members_of(model), model._fit.origins, strict=True):
        counts = np.bincount(rows, minlength=len(Y))
        if not model.bootstrap:
            counts = weights if len(rows) == np.count_nonzero(weights) else counts * origin.factors()
        assert weights[rows].all()
        assert_allclose(
            member.predict(X[:, features]), clone(template).fit(X[:, features], Y, counts).predict(X[:, features])
        )


@pytest.mark.parametrize("draws", DRAWS)
@pytest.mark.parametrize(
    "template", [None, KNeighborsClassifier(), RidgeClassifier(), hb.RandomForestClassifier(2)], ids=repr
)
@pytest.mark.filterwarnings("ignore:Some inputs do not have OOB")
def test_probabilities_and_oob_are_means_over_members(template, draws):
    model = hb.BaggingClassifier(template, 4, oob_score=True, random_state=0, **draws).fit(IRIS, LABELS)
    shares, unseen = [], []
    for member, features, rows in members_of(model):
        has_shares = hasattr(member, "predict_proba")
        shares.append(
            member.predict_proba(IRIS[:, features]) if has_shares else np.eye(3)[member.predict(IRIS[:, features])]
        )
        unseen.append(~np.isin(np.arange(150), rows)[:, None])
    assert_allclose(model.predict_proba(IRIS), np.mean(shares, axis=0))
    assert_allclose(np.exp(model.predict_log_proba(IRIS)), np.mean(shares, axis=0))
    assert_array_equal(model.predict(IRIS), np.array(list("abc"))[model.predict_proba(IRIS).argmax(axis=1)])
    with np.errstate(invalid="ignore"):
        assert_allclose(model.oob_decision_function_, np.sum(np.multiply(shares, unseen), 0) / np.sum(unseen, 0))


def test_a_member_that_missed_a_class_gives_it_no_probability():
    model = hb.BaggingClassifier(KNeighborsClassifier(1), 6, max_samples=2, random_state=0).fit(IRIS, LABELS)
    votes = [np.eye(3)[member.predict(IRIS)] for member in model]
    assert_allclose(model.predict_proba(IRIS), np.mean(votes, axis=0))


def test_decision_function_is_there_only_if_members_have_one():
    model = hb.BaggingClassifier(LogisticRegression(max_iter=300), 2, random_state=0).fit(IRIS, LABELS)
    assert_allclose(model.decision_function(IRIS), np.mean([m.decision_function(IRIS) for m in model], axis=0))
    assert not hasattr(hb.BaggingClassifier(), "decision_function")


@pytest.mark.parametrize("template", [None, hb.RandomForestRegressor(2)], ids=repr)
def test_members_of_ours_keep_their_levels(template):
    frame, y = frame_with_levels()
    model = hb.BaggingRegressor(template, 6, max_features=2, random_state=0).fit(frame, y)
    each = [member.predict(frame.iloc[:, features]) for member, features, _ in members_of(model)]
    assert_allclose(model.predict(frame), np.mean(each, axis=0))
    assert model.feature_importances_[2] == 0 < model.feature_importances_[1]


def test_id3_members_get_the_numbers_that_they_read_as_levels(tmp_path):
    numbers = np.random.default_rng(0).choice([-5, 10, 30], (60, 3))
    model = hb.BaggingClassifier(hb.ID3Classifier(), 4, max_features=2, random_state=0)
    hb.save(model.fit(numbers, numbers[:, 0] > numbers[:, 1]), tmp_path / "model.hbm")
    rows = np.r_[numbers, [[0, 1, 99], [np.nan, 10, 2]]]
    each = [member.predict_proba(rows[:, features]) for member, features, _ in members_of(model)]
    assert_allclose(hb.load(tmp_path / "model.hbm").predict_proba(rows), np.mean(each, axis=0))


def test_the_members_costs_decide_on_their_mean():
    rows, labels = np.zeros((100, 1)), np.where(np.arange(100) < 30, "sick", "well")
    model = hb.BaggingClassifier(hb.C50Classifier(costs={("sick", "well"): 10}), 3, random_state=0)
    assert model.fit(rows, labels).predict(rows[:1]) == "sick"
    assert model.predict_proba(rows[:1])[0, 0] < 0.5


@pytest.mark.parametrize("library", [pd, pl])
def test_a_pipeline_gets_the_raw_frame_with_its_columns_in_order(library):
    frame, y = frame_with_levels()
    frame = library.DataFrame(frame.to_dict("list"))
    encoder = make_column_transformer((OneHotEncoder(), ["town"]), remainder="passthrough")
    model = hb.BaggingRegressor(make_pipeline(encoder, Ridge(1e-6)), 3, random_state=0).fit(frame, y)
    assert_allclose(model.predict(frame[["noise", "town", "size"]]), y, atol=1e-4)
    assert model.predict({"size": 1.0, "town": "a", "noise": 1.0}) == pytest.approx(4, abs=1e-4)
    with pytest.raises(ValueError, match="lacks the column 'town'"):
        model.predict(frame[["noise", "size"]])


def test_weights_become_chances_for_an_estimator_that_takes_none():
    x, weights = np.arange(60.0)[:, None], np.tile([1, 9, 0], 20)
    model = hb.BaggingRegressor(KNeighborsRegressor(1), 5, max_samples=400, random_state=0)
    model.fit(x, x[:, 0], weights)
    assert_allclose(
        np.bincount(np.concatenate(model.estimators_samples_) % 3, minlength=3) / 2000, [0.1, 0.9, 0], atol=0.03
    )
    assert_array_equal(pickle.loads(pickle.dumps(model)).estimators_samples_, model.estimators_samples_)
    with pytest.raises(ValueError, match="takes no sample_weight"):
        hb.BaggingRegressor(KNeighborsRegressor(1), bootstrap=False).fit(x, x[:, 0], weights)


def test_without_draws_the_weights_go_to_an_estimator_that_takes_them():
    weights = np.random.default_rng(0).random(len(Y))
    for member, _, rows in members_of(
        hb.BaggingRegressor(DummyRegressor(), 2, bootstrap=False).fit(X, Y, weights)
    ):
        assert member.constant_ == pytest.approx(np.average(Y[rows], weights=weights[rows]))


@pytest.mark.parametrize("template", [None, Ridge(), hb.RandomForestRegressor(2, max_depth=2)], ids=repr)
def test_warm_starts_threads_and_outputs_change_nothing(template):
    whole = hb.BaggingRegressor(template, 5, max_features=4, random_state=1, n_jobs=1).fit(X, Y)
    steps = clone(whole).set_params(n_estimators=2, warm_start=True, n_jobs=2)
    with joblib.parallel_config("threading"):
        steps.fit(X, Y).set_params(n_estimators=5).fit(X, Y)
        assert_array_equal(steps.predict(X), whole.predict(X))
    with pytest.raises(ValueError, match="cannot change the kind"):
        steps.set_params(n_estimators=6, estimator=Ridge() if template is None else None).fit(X, Y)


def test_sparse_input_and_several_outputs():
    both = np.c_[Y, -Y]
    model = hb.BaggingRegressor(Ridge(), 2, max_features=5, random_state=0).fit(sparse.coo_array(X), both)
    each = [member.predict(X[:, features]) for member, features, _ in members_of(model)]
    assert_allclose(model.predict(sparse.csr_array(X)), np.mean(each, axis=0))


class Shifted(RegressorMixin, BaseEstimator):
    def fit(self, X, y, marks=None):
        self.aligned_ = np.array_equal(marks, X[:, 0])
        return self

    def predict(self, X, shift=0):
        return np.full(len(X), shift)


def test_metadata_reaches_the_members_row_by_row():
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        hb.BaggingRegressor(Shifted()).fit(X, Y, marks=X[:, 0])
    with sklearn.config_context(enable_metadata_routing=True):
        template = Shifted().set_fit_request(marks=True).set_predict_request(shift=True)
        model = hb.BaggingRegressor(template, 2).fit(X, Y, marks=X[:, 0])
        assert all(member.aligned_ for member in model)
        assert_array_equal(model.predict(X[:2], shift=7), [7, 7])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"estimator": Ridge}, "estimator with fit and predict"),
        ({"estimator": hb.DecisionTreeClassifier()}, "for another task"),
        ({"estimator": hb.IsolationForest()}, "for another task"),
        ({"estimator": hb.BaggingRegressor(hb.DecisionTreeClassifier())}, "for another task"),
        ({"estimator": hb.BaggingRegressor(hb.DecisionTreeRegressor(max_depth=-1))}, "'max_depth' parameter"),
        ({"estimator": hb.RandomForestRegressor(ccp_alpha="cv")}, "is for single trees"),
        ({"estimator": hb.DecisionTreeRegressor(max_depth=0)}, "'max_depth' parameter of DecisionTreeRegressor"),
        ({"estimator": Ridge(), "categorical_features": [0]}, "not a Ridge"),
        ({"max_features": 11}, "which is 10"),
        ({"max_samples": 1000, "bootstrap": False}, "without replacement"),
        ({"oob_score": True, "bootstrap": False}, "no row is left out"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        hb.BaggingRegressor(**settings).fit(X, Y)
