"""Rows that come in groups, such as the visits of one person."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate

import hornbeam as hb
from hornbeam.data.targets import read_groups
from hornbeam.learn.bagging import weights_of_draws
from hornbeam.learn.sizing import deal_folds


def panel(n_people, seed):
    """A person's traits give them away, and much of the target is their own."""
    rng = np.random.default_rng(seed)
    person = rng.permutation(np.arange(n_people).repeat(rng.integers(2, 12, n_people)))
    X = np.c_[rng.normal(size=(n_people, 4))[person], rng.normal(size=len(person))]
    return X, X[:, 0] + X[:, 4] + 1.5 * rng.normal(size=n_people)[person] + rng.normal(0, 0.3, len(person)), person


X, Y, PERSON = panel(600, 0)
NEW, NEW_Y, _ = panel(3000, 1)
WEIGHTS = np.random.default_rng(0).choice([0, 1, 5.0], len(Y)) * (PERSON % 7)


def test_scores_and_intervals_hold_for_new_people():
    X, Y, PERSON = panel(3000, 2)  # with fewer people, chance alone moves a score by 0.05
    forest = hb.RandomForestRegressor(50, min_samples_leaf="oob", oob_score=True, random_state=0)
    assert forest.fit(X, Y).oob_score_ > forest.score(NEW, NEW_Y) + 0.3
    careless = forest.min_samples_leaf_
    assert forest.fit(X, Y, groups=PERSON).oob_score_ == pytest.approx(forest.score(NEW, NEW_Y), abs=0.05)
    assert forest.min_samples_leaf_ > careless
    low, high = forest.predict_interval(NEW).T
    assert 0.87 < np.mean((low <= NEW_Y) & (high >= NEW_Y)) < 0.93


@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize("bootstrap", [True, False])
def test_a_group_is_drawn_whole(weights, bootstrap):
    model = hb.BaggingRegressor(n_estimators=5, max_samples=0.5, bootstrap=bootstrap, random_state=0)
    present = np.ones(len(Y), bool) if weights is None else weights > 0
    for drawn in model.fit(X, Y, weights, groups=PERSON).estimators_samples_:
        times = np.bincount(drawn, minlength=len(Y))
        assert (pd.Series(times[present]).groupby(PERSON[present]).nunique() == 1).all()
        assert not times[~present].any()
        assert (times.max() > 1) == bootstrap
        assert 0.3 < len(drawn) / present.sum() < 0.6


@pytest.mark.parametrize("bootstrap", [True, False])
def test_on_average_a_row_counts_by_its_weight(bootstrap):
    groups, weights = np.arange(120) // 3, np.tile([1.0, 2, 0, 3, 3, 3], 20)
    model = hb.BaggingRegressor(n_estimators=1500, max_samples=0.5, bootstrap=bootstrap, random_state=0)
    data = model._read_training_set(X[:120], Y[:120], weights, groups)
    origins = model._learner().origins(data, range(1500), range(1500))
    counted = sum(weights_of_draws(origin, data) for origin in origins).reshape(20, 6).sum(axis=0)
    assert_allclose(counted / counted.sum(), weights[:6] / 12, atol=0.01)


def test_folds_keep_groups_whole_and_size_a_smaller_tree():
    tree = hb.DecisionTreeRegressor(ccp_alpha="cv")
    folds = pd.Series(deal_folds(tree._read_training_set(X, Y, WEIGHTS, PERSON), 10, 0))
    assert set(folds[WEIGHTS == 0]) == {-1}
    assert set(folds[WEIGHTS > 0].groupby(PERSON[WEIGHTS > 0]).nunique()) == {1}
    careless = clone(tree).fit(X, Y)
    for cv in (10, GroupKFold(5)):
        sized = clone(tree).set_params(cv=cv).fit(X, Y, groups=PERSON)
        assert sized.get_n_leaves() < careless.get_n_leaves() / 10
        assert sized.score(NEW, NEW_Y) > careless.score(NEW, NEW_Y) + 0.2


def test_the_names_of_groups_do_not_matter_and_are_not_saved(tmp_path):
    forest = hb.RandomForestRegressor(30, max_depth=2, oob_score=True, random_state=0)
    expected = forest.fit(X, Y, groups=PERSON).oob_prediction_
    names = pd.Series(-PERSON).map("secret {}".format)
    for groups in (names, names.tolist(), names.astype("category"), names.to_frame(), PERSON / 3):
        assert_array_equal(forest.fit(X, Y, groups=groups).oob_prediction_, expected)
    hb.save(forest.fit(X, Y, groups=names), tmp_path / "m.hbm")
    assert b"secret" not in (tmp_path / "m.hbm").read_bytes()
    assert_array_equal(hb.load(tmp_path / "m.hbm").estimators_samples_[0], forest.estimators_samples_[0])


def test_few_groups_of_alike_rows_cannot_calibrate_an_interval():
    forest = hb.RandomForestRegressor(oob_score=True, random_state=0)
    with pytest.raises(ValueError, match="more rows or groups"):
        forest.fit(X, Y + 10 * (PERSON % 4), groups=PERSON % 4).predict_interval(X)
    assert forest.fit(X, Y, groups=np.arange(len(Y)) % 4).predict_interval(X).shape == (len(X), 2)


@pytest.mark.parametrize(
    "model",
    [hb.RandomForestRegressor(2), hb.DecisionTreeRegressor(), hb.BaggingRegressor(), hb.OptimalTreeRegressor(1)],
    ids=repr,
)
def test_routed_groups_go_to_the_splitter_and_to_a_model_that_asks(model):
    options = {"cv": GroupKFold(2), "params": {"groups": PERSON}, "return_estimator": True}
    with sklearn.config_context(enable_metadata_routing=True):
        for asks in (False, True):
            own = clone(model).set_fit_request(groups=True) if asks else model
            [fitted, _] = cross_validate(own, X, Y, **options)["estimator"]
            assert all((origin.sampling.groups is not None) == asks for origin in fitted._fit.origins)


def test_bagging_passes_groups_to_members_that_ask():
    search = GridSearchCV(Ridge(), {"alpha": [1, 2]}, cv=GroupKFold(2))
    with sklearn.config_context(enable_metadata_routing=True):
        assert hb.BaggingRegressor(search, 2).fit(X, Y, groups=PERSON)[0].best_score_ > 0.2


@pytest.mark.parametrize(
    ("groups", "weights", "cause"),
    [
        ([1, 2], None, r"shape \(2,\), and X has 3 rows"),
        ("person", None, "one label per row"),
        (["a", "a", "a"], None, "one group"),
        (["a", "a", "b"], np.array([1, 1, 0]), "one group"),
        (["a", None, "b"], None, "missing in row 1"),
        (np.array([1, 2, np.nan]), None, "missing in row 2"),
    ],
)
def test_wrong_groups_are_refused(groups, weights, cause):
    with pytest.raises(ValueError, match=cause):
        hb.RandomForestRegressor(2).fit(X[:3], Y[:3], weights, groups=groups)


def test_the_number_one_and_its_text_are_two_groups():
    assert read_groups([1, "1", 1], 3).tolist() == [0, 1, 0]


@pytest.mark.parametrize(("first", "then"), [(None, PERSON), (PERSON, None), (PERSON, PERSON // 2)])
def test_a_warm_start_cannot_score_other_groups_out_of_bag(first, then):
    forest = hb.RandomForestRegressor(30, max_depth=2, oob_score=True, warm_start=True, random_state=0)
    forest.fit(X, Y, groups=first).set_params(n_estimators=31)
    with pytest.raises(ValueError, match="oob_score needs the same groups"):
        forest.fit(X, Y, groups=then)
    assert len(forest.fit(X, Y, groups=None if first is None else first + 5)) == 31
