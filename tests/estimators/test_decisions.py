"""`threshold` and `costs`, on every classifier."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

import hornbeam as hb

RNG = np.random.default_rng(0)
X = RNG.integers(5, size=(400, 3))
SIGNAL = X[:, 0] + X[:, 1] + RNG.normal(0, 2, 400)
Y, THREE = np.where(SIGNAL > 7, "fraud", "ok"), np.digitize(SIGNAL, [3, 7])
COSTS = {(2, 0): 9, (2, 1): 4.5, (0, 1): 0.5}
MODELS = [
    hb.DecisionTreeClassifier(max_depth=3),
    hb.ExtraTreeClassifier(max_depth=3, random_state=0),
    hb.RandomForestClassifier(20, min_samples_leaf=5, calibrate=True, random_state=0),
    hb.ExtraTreesClassifier(5, min_samples_leaf=5, random_state=0),
    hb.BaggingClassifier(random_state=0),
    hb.BaggingClassifier(hb.C45Classifier(rules=True), 3, random_state=0),
    hb.BaggingClassifier(LogisticRegression(), 3, random_state=0),
    hb.ID3Classifier(),
    hb.C45Classifier(),
    hb.C45Classifier(rules=True),
    hb.C50Classifier(trials=3),
    hb.OptimalTreeClassifier(2),
]


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_a_threshold_changes_the_classes_and_no_probability(model):
    plain = clone(model).fit(X, Y)
    shares, usual = plain.predict_proba(X), plain.predict(X)
    for label, other, column in (("fraud", "ok", 0), ("ok", "fraud", 1)):
        level = np.sort(shares[:, column])[250]  # a row on it is flagged
        fitted = clone(model).set_params(threshold={label: level}).fit(X, Y)
        for own in (fitted, plain.set_params(threshold={label: level}), pickle.loads(pickle.dumps(plain))):
            assert_array_equal(own.predict_proba(X), shares)
            assert_array_equal(own.predict(X), np.where(shares[:, column] >= level, label, other))
    assert_array_equal(plain.set_params(threshold=None).predict(X), usual)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_costs_give_the_class_of_least_expected_cost(model):
    matrix = np.array([[0, 0.5, 1], [1, 0, 1], [9, 4.5, 0]])
    for own in (
        clone(model).set_params(costs=COSTS).fit(X, THREE),
        clone(model).fit(X, THREE).set_params(costs=COSTS),
    ):
        expected = own.predict_proba(X) @ matrix
        assert (expected[np.arange(400), own.predict(X)] <= expected.min(axis=1) + 1e-12).all()


def test_the_out_of_bag_score_is_that_of_the_decisions():
    forest = hb.RandomForestClassifier(40, oob_score=True, threshold={"fraud": 0.05}, random_state=0).fit(X, Y)
    assert forest.oob_score_ == np.mean((forest.oob_decision_function_[:, 0] >= 0.05) == (Y == "fraud"))


def test_a_members_rule_holds_for_the_mean_unless_the_ensemble_has_its_own():
    member = hb.DecisionTreeClassifier(max_depth=3, threshold={"fraud": 0.1})
    model = hb.BaggingClassifier(member, threshold={"fraud": 0.6}, random_state=0).fit(X, Y)
    shares = model.predict_proba(X)[:, 0]
    assert_array_equal(model.predict(X) == "fraud", shares >= 0.6)
    assert_array_equal(model[0].predict(X) == 0, model[0].predict_proba(X)[:, 0] >= 0.1)
    assert_array_equal(model.set_params(threshold=None).predict(X) == "fraud", shares >= 0.1)


def test_a_forest_keeps_its_rule_and_calibration_when_trees_are_added_or_removed():
    forest = hb.RandomForestClassifier(20, calibrate=True, threshold={"ok": 1}, warm_start=True, random_state=0)
    link = forest.fit(X, Y).model_.link
    del forest.estimators_[15:]
    assert forest.model_.link is link
    assert set(forest.predict(X)) == set(forest.fit(X, Y).predict(X)) == {"fraud"}


def test_a_search_chooses_a_threshold():
    grid = {"threshold": [{"fraud": 0.9}, {"fraud": 0.15}]}
    search = GridSearchCV(MODELS[0], grid, scoring="balanced_accuracy").fit(X, Y)
    assert search.best_params_ == {"threshold": {"fraud": 0.15}}


@pytest.mark.parametrize(
    ("settings", "y", "cause"),
    [
        (
            {"threshold": {"Fraud": 0.1}},
            Y,
            r"threshold names the class 'Fraud', but y holds only \['fraud', 'ok'\]",
        ),
        ({"costs": {("fraud", "fine"): 2}}, Y, "costs names the class 'fine'"),
        ({"threshold": {"fraud": 0.1}, "costs": {("fraud", "ok"): 2}}, Y, "two ways to choose"),
        ({"threshold": 0.1}, Y, "a dict such as"),
        ({"threshold": {"fraud": 10}}, Y, "from 0 to 1"),
        ({"threshold": {"fraud": np.nan}}, Y, "from 0 to 1"),
        ({"threshold": {"fraud": 0.1, "ok": 0.9}}, Y, "names 2 classes"),
        ({"threshold": {2: 0.1}}, THREE, "two classes, and y has 3"),
        ({"costs": COSTS}, np.c_[THREE, THREE], "one output"),
    ],
)
def test_a_wrong_rule_is_refused_and_changes_nothing(settings, y, cause):
    with pytest.raises(ValueError, match=cause):
        hb.RandomForestClassifier(2, **settings).fit(X, y)
    tree = hb.DecisionTreeClassifier().fit(X, y)
    with pytest.raises(ValueError, match=cause):
        tree.set_params(**settings)
    assert tree.threshold is tree.costs is tree.model_.decision is None
