"""What the tree, forest and bagging classes promise beyond scikit-learn's checks."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_diabetes, load_iris
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score

import hornbeam as hb
from hornbeam.grow.greedy.builder import TreeBuilder

IRIS, CODES = load_iris(return_X_y=True)
LABELS = np.array(["c", "a", "b"])[CODES]
X, Y = load_diabetes(return_X_y=True)
FEW = {"n_estimators": 4, "random_state": 0}
CLASSIFIERS = [hb.DecisionTreeClassifier(), hb.RandomForestClassifier(**FEW), hb.BaggingClassifier(**FEW)]
REGRESSORS = [hb.DecisionTreeRegressor(), hb.RandomForestRegressor(**FEW), hb.BaggingRegressor(**FEW)]


def with_value(array, at, value, dtype=float):
    array = np.array(array, dtype)
    array[at] = value
    return array


@pytest.mark.parametrize("model", CLASSIFIERS, ids=repr)
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((with_value(IRIS, (17, 2), np.inf), LABELS), "Column 2 is infinite in row 17"),
        ((IRIS, LABELS[1:]), "X has 150 rows and y has 149"),
        ((IRIS, with_value(LABELS, 5, None, object)), r"missing \(NaN\) in row 5"),
        ((IRIS, ["a", np.nan] * 75), r"missing \(NaN\) in row 1"),
        ((IRIS, with_value(LABELS, 5, 3, object)), r"mixes labels of types \['int', 'str'\]"),
        ((IRIS, ["1", 1] * 75), r"mixes labels of types \['int', 'str'\]"),
        ((IRIS, IRIS[:, 0]), "continuous.*Use a regressor"),
        ((IRIS, IRIS[:, 0].astype(object)), "continuous.*Use a regressor"),
        ((IRIS, np.ma.masked_equal(CODES, 1)), r"missing \(NaN\) in row 50"),
        ((IRIS, LABELS, with_value(np.ones(150), 9, -1)), "row 9 has -1"),
        ((IRIS, LABELS, with_value(np.ones(150), 9, np.nan)), "sample_weight contains NaN in row 9"),
        ((IRIS, np.zeros(150, [("event", "?"), ("time", "f8")])), r"records with the fields \['event', 'time'\]"),
        ((IRIS, LABELS, np.zeros(150)), "Every sample weight is zero"),
        ((IRIS, LABELS, np.ones((150, 2))), r"sample_weight has shape \(150, 2\)"),
    ],
)
def test_bad_input_is_named_and_leaves_the_estimator_as_it_was(model, arguments, message):
    fresh, fitted = clone(model), clone(model).fit(X, Y > 140)
    before = dict(vars(fitted))
    for each in fresh, fitted:
        with pytest.raises(ValueError, match=message):
            each.fit(*arguments)
    assert vars(fitted) == before
    with pytest.raises(NotFittedError):
        fresh.predict(IRIS)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (with_value(Y, 3, np.nan), "NaN in row 3"),
        (pd.array(with_value(Y, 3, None, object), "Int64"), "NaN in row 3"),
        (np.ma.array(Y, mask=np.arange(len(Y)) == 3), "NaN in row 3"),
        (with_value(Y, 3, "many", object), "must hold numbers.*many"),
        (Y.astype(int).astype("M8[D]"), "dates or durations"),
    ],
)
def test_bad_numbers_are_named(y, message):
    with pytest.raises(ValueError, match=message):
        hb.DecisionTreeRegressor().fit(X, y)


@pytest.mark.parametrize("y", [CODES.astype(object), (CODES > 0).astype(object), pd.Categorical(LABELS)])
def test_labels_may_come_in_any_container(y):
    assert hb.DecisionTreeClassifier().fit(IRIS, y).predict(IRIS).tolist() == y.tolist()


@pytest.mark.parametrize("model", REGRESSORS, ids=repr)
def test_an_interrupted_fit_leaves_the_estimator_as_it_was(model, monkeypatch):
    fitted = clone(model).fit(X, Y)
    before = fitted.predict(X)

    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(TreeBuilder, "grow", interrupt)
    with pytest.raises(KeyboardInterrupt):
        fitted.fit(IRIS, CODES)
    assert_array_equal(fitted.predict(X), before)


@pytest.mark.parametrize("model", CLASSIFIERS[1:], ids=repr)
@pytest.mark.filterwarnings("ignore:Some inputs do not have OOB")
def test_a_warm_start_equals_one_fit_and_drops_what_is_stale(model):
    whole = clone(model).set_params(oob_score=True).fit(IRIS, LABELS)
    steps = clone(whole).set_params(n_estimators=2, warm_start=True).fit(IRIS, LABELS)
    steps.set_params(n_estimators=4).fit(IRIS, LABELS)
    assert_array_equal(steps.oob_decision_function_, whole.oob_decision_function_)
    with pytest.raises(ValueError, match="rows that the earlier members were fitted on"):
        steps.set_params(n_estimators=5).fit(IRIS[:99], LABELS[:99])
    with pytest.raises(ValueError, match="class 'z'"):
        steps.fit(IRIS, with_value(LABELS, 0, "z", str))
    steps.set_params(oob_score=False).fit(IRIS[:60], LABELS[:60])
    assert not hasattr(steps, "oob_score_")
    assert (steps.classes_.tolist(), steps[4].predict(IRIS[:1])) == (["a", "b", "c"], 2)
    with pytest.raises(ValueError, match="must be larger or equal"):
        steps.set_params(n_estimators=1).fit(IRIS, LABELS)


@pytest.mark.parametrize(
    "make",
    [
        lambda weight: hb.DecisionTreeClassifier(max_depth=2, class_weight=weight),
        lambda weight: hb.RandomForestClassifier(max_depth=2, class_weight=weight, **FEW),
        lambda weight: hb.BaggingClassifier(hb.DecisionTreeClassifier(max_depth=2, class_weight=weight), **FEW),
    ],
)
def test_class_weights_are_sample_weights(make):
    rows, y = IRIS[30:], LABELS[30:]
    for setting, factors in (
        ({"a": 3, "b": 0}, {"a": 3, "b": 0, "c": 1}),
        ("balanced", {"a": 0.8, "b": 0.8, "c": 2}),
    ):
        weighted = make(None).fit(rows, y, [factors[label] for label in y])
        assert_allclose(make(setting).fit(rows, y).predict_proba(IRIS), weighted.predict_proba(IRIS))
    with pytest.raises(ValueError, match=r"\['c'\], are not in class_weight"):
        make({"a": 1, "b": 1, "C": 2}).fit(rows, y)


def test_balanced_subsample_evens_out_every_root():
    model = hb.RandomForestClassifier(class_weight="balanced_subsample", **FEW).fit(IRIS[30:], LABELS[30:])
    assert_allclose([tree.tree_.value[0, 0] for tree in model], 1 / 3)


@pytest.mark.parametrize("model", REGRESSORS[1:], ids=repr)
def test_oob_predictions_come_from_the_members_that_left_the_row_out(model):
    weights = np.arange(len(Y)) % 3
    with pytest.warns(UserWarning, match="do not have OOB scores"):
        fitted = clone(model).set_params(oob_score=True).fit(X, Y, weights)
    drew = [np.isin(np.arange(len(Y)), rows) for rows in fitted.estimators_samples_]
    expected = np.ma.array([tree.predict(X) for tree in fitted], mask=drew).mean(axis=0)
    assert_allclose(fitted.oob_prediction_, expected.filled(np.nan))
    known = ~expected.mask
    assert fitted.oob_score_ == pytest.approx(r2_score(Y[known], expected[known], sample_weight=weights[known]))


def test_editing_a_forests_members_changes_it():
    one, other = (hb.RandomForestClassifier(3, random_state=seed).fit(IRIS, LABELS) for seed in (0, 1))
    one.estimators_ += other.estimators_
    one.estimators_.pop(0)
    assert len(one.estimators_samples_) == 5
    assert_allclose(one.predict_proba(IRIS), np.mean([tree.predict_proba(IRIS) for tree in one], axis=0))
    with pytest.raises(ValueError, match="same columns and classes"):
        one.estimators_ = hb.RandomForestClassifier(1).fit(IRIS, CODES).estimators_


@pytest.mark.parametrize(
    ("model", "y"), [(CLASSIFIERS[0], Y > 140), (REGRESSORS[0], Y)], ids=["classes", "numbers"]
)
def test_walking_the_arrays_of_tree_gives_the_predictions(model, y):
    rows = np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)
    fitted = clone(model).set_params(max_depth=5).fit(rows, y)
    tree, visits = fitted.tree_, np.zeros((len(rows), fitted.tree_.node_count), int)
    for row, visited in zip(rows, visits, strict=True):
        node, visited[0] = 0, 1
        while tree.children_left[node] != -1:
            x = row[tree.feature[node]]
            goes_left = tree.missing_go_to_left[node] if np.isnan(x) else x <= tree.threshold[node]
            node = (tree.children_left if goes_left else tree.children_right)[node]
            visited[node] = 1
    assert_array_equal(fitted.decision_path(rows).toarray(), visits)
    assert_array_equal(fitted.apply(sparse.csr_array(rows)), (visits * np.arange(tree.node_count)).max(axis=1))
    assert_array_equal(tree.n_node_samples, visits.sum(axis=0))
    assert_allclose(tree.value[:, 0, -1], y @ visits / visits.sum(axis=0))
    assert (fitted.get_depth(), fitted.get_n_leaves()) == (5, np.count_nonzero(tree.feature == -2))
    with pytest.raises(ValueError, match="read-only"):
        tree.threshold[0] = 0


@pytest.mark.parametrize("model", [*REGRESSORS[1:], hb.BaggingRegressor(Ridge(), **FEW)], ids=repr)
@pytest.mark.filterwarnings("ignore:Some inputs do not have OOB")
def test_a_warm_start_scores_out_of_bag_only_on_the_same_rows(model):
    table = X.clip(0)
    whole = clone(model).set_params(oob_score=True).fit(table, Y)
    steps = clone(model).set_params(n_estimators=2, warm_start=True).fit(table, Y)
    steps = pickle.loads(pickle.dumps(steps)).set_params(n_estimators=4, oob_score=True)
    for other in ((table[::-1], Y[::-1]), (with_value(table, (-1, -1), 9), Y), (table, with_value(Y, 7, 0))):
        with pytest.raises(ValueError, match="rows that the earlier members were fitted on, in the same order"):
            steps.fit(*other)
    assert steps.fit(np.asfortranarray(table), list(Y)).oob_score_ == pytest.approx(whole.oob_score_)
    steps.set_params(n_estimators=5, oob_score=False).fit(table[::-1], Y[::-1])
    for rows in (slice(None), slice(None, None, -1)):  # no table suits all the members now
        with pytest.raises(ValueError, match="rows that the earlier members were fitted on"):
            steps.set_params(n_estimators=6, oob_score=True).fit(table[rows], Y[rows])


def test_a_warm_start_that_adds_no_tree_keeps_the_forest_whatever_y_is():
    X, y = np.arange(12.0)[:, None], np.arange(12) % 2
    forest = hb.RandomForestClassifier(3, warm_start=True, random_state=0).fit(X, y)
    before = forest.predict_proba(X)
    with pytest.warns(UserWarning, match="does not fit new trees"):
        forest.fit(X, np.c_[y + 5, y])
    assert forest.classes_.tolist() == [0, 1]
    assert (forest.predict_proba(X) == before).all()
    for change in ({"oob_score": True}, {"oob_score": False, "n_estimators": 4}):
        with pytest.raises(ValueError, match="y has 2 outputs"):
            forest.set_params(**change).fit(X, np.c_[y, y])


def test_a_number_weighs_every_row_but_an_array_needs_an_axis():
    X, y = [[0], [1]], [0, 1]
    assert hb.DecisionTreeClassifier().fit(X, y, 2.0).tree_.weighted_n_node_samples[0] == 4
    with pytest.raises(TypeError, match="at least 1 dimension"):
        hb.DecisionTreeClassifier().fit(X, y, np.array(2))


@pytest.mark.parametrize(("scale", "weight"), [(2.0**660, 1), (2.0**-660, 1), (2.0**450, 2.0**200)])
def test_the_out_of_bag_score_does_not_depend_on_units(scale, weight):
    X, y = load_diabetes(return_X_y=True)
    forest = hb.RandomForestRegressor(25, max_depth=3, oob_score=True, random_state=0)
    expected = forest.fit(X, y).oob_score_
    assert forest.fit(X, y * scale, weight).oob_score_ == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize(
    ("class_weight", "weight", "cause"),
    [
        (None, 1e308, "sample_weight adds up to more"),
        ({0: 1e200, 1: 1}, 1e200, "class_weight times sample_weight adds up"),
        ({0: "heavy", 1: 1}, 1, "class_weight must hold finite numbers"),
    ],
)
def test_weights_that_are_no_counts_are_refused(class_weight, weight, cause):
    with pytest.raises(ValueError, match=cause):
        hb.DecisionTreeClassifier(class_weight=class_weight).fit([[0], [1]], [0, 1], weight)


def test_constraints_in_a_series_are_matched_by_name():
    X, y = pd.DataFrame({"a": [0, 1, 2], "b": [0, 0, 0]}), [0, 1, 2]
    tree = hb.DecisionTreeRegressor(monotonic_cst=pd.Series({"b": 0, "a": -1})).fit(X, y)
    assert_array_equal(tree.predict(X), [1, 1, 1])


def test_settings_changed_after_a_fit_do_not_change_its_results():
    X, y = load_diabetes(return_X_y=True)
    forest = hb.RandomForestRegressor(25, max_depth=3, oob_score=True, random_state=0).fit(X, y - 200)
    before = forest.predict_interval(X)
    assert_array_equal(forest.set_params(criterion="poisson").predict_interval(X), before)
    assert hb.DecisionTreeRegressor().fit(X, y).set_params(max_features=1).max_features_ == 10


@pytest.mark.parametrize("kind", [hb.ID3Classifier, hb.C45Classifier, hb.C50Classifier, hb.OptimalTreeClassifier])
def test_rows_of_no_weight_do_not_shift_the_row_that_an_error_names(kind):
    with pytest.raises(ValueError, match="infinite in row 3"):
        kind().fit([[0], [1], [2], [np.inf]], [0, 1, 0, 1], [0, 0, 1, 1])


@pytest.mark.parametrize("kind", [hb.DecisionTreeClassifier, hb.ExtraTreeRegressor])
def test_only_weights_and_groups_are_metadata_to_route(kind):
    routing = kind().get_metadata_routing()
    assert (routing.fit.requests, routing.predict.requests) == ({"sample_weight": None, "groups": False}, {})
