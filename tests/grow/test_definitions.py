"""The textbook's worked values."""

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.metrics import log_loss

import hornbeam as hb

nan = np.nan


def column(values):
    return np.array(values, float)[:, None]


def test_smallest_examples():
    classifier = hb.DecisionTreeClassifier().fit([[0, 0], [1, 1]], [0, 1])
    assert classifier.predict([[2, 2]]).tolist() == [1]
    assert classifier.predict_proba([[2, 2]]).tolist() == [[0, 1]]
    assert hb.DecisionTreeRegressor().fit([[0, 0], [2, 2]], [0.5, 2.5]).predict([[1, 1]]).tolist() == [0.5]


def test_worked_gini_split():
    tree = hb.DecisionTreeClassifier().fit(column([0] * 6 + [1] * 4), [0] * 4 + [1] * 2 + [0] + [1] * 3).tree_
    assert tree.impurity == pytest.approx([0.5, 0.4444, 0.375], abs=5e-5)
    assert tree.impurity[1:] @ tree.n_node_samples[1:] / 10 == pytest.approx(0.4167, abs=5e-5)
    assert tree.compute_feature_importances(normalize=False) == pytest.approx([0.0833], abs=5e-5)


def test_iris_at_depth_two():
    tree = hb.DecisionTreeClassifier(max_depth=2).fit(*load_iris(return_X_y=True)).tree_
    assert (tree.feature[0], round(tree.threshold[0], 9)) in [(3, 0.8), (2, 2.45)]
    assert (tree.feature[2], tree.threshold[2]) == (3, 1.75)


def test_training_log_loss_is_the_mean_entropy_of_the_leaves():
    X, y = load_iris(return_X_y=True)
    model = hb.DecisionTreeClassifier(criterion="log_loss", max_depth=2).fit(X, y)
    assert model.tree_.impurity[model.apply(X)].mean() * np.log(2) == pytest.approx(
        log_loss(y, model.predict_proba(X))
    )


@pytest.mark.parametrize(
    ("x", "y", "depth", "asked", "answer"),
    [
        ([0, 1, 6, nan], [0, 0, 1, 1], None, [0, 1, 6, nan], [0, 0, 1, 1]),
        ([nan, -1, nan, 1], [0, 0, 1, 1], 1, [nan], [1]),
        ([0, 1, 2, 3], [0, 1, 1, 1], None, [nan], [1]),
        ([0, 1, 2, 3], [1, 1, 1, 0], None, [nan], [1]),
        ([0, 1, 2, 3], [0, 0, 1, 1], None, [nan], [1]),
    ],
)
def test_missing_values(x, y, depth, asked, answer):
    assert hb.DecisionTreeClassifier(max_depth=depth).fit(column(x), y).predict(column(asked)).tolist() == answer


def test_the_threshold_is_the_lower_value_where_the_midpoint_rounds_up():
    lower = np.nextafter(1.0, 2)
    assert (
        hb.DecisionTreeClassifier().fit(column([lower, np.nextafter(lower, 2)]), [0, 1]).tree_.threshold[0]
        == lower
    )


def test_tied_classes_resolve_to_the_first():
    assert hb.DecisionTreeClassifier().fit(column([0] * 4), list("cbcb")).predict([[0]]).tolist() == ["b"]


@pytest.mark.parametrize(
    ("weights", "median"), [([1, 1, 1, 1], 3), ([1, 1, 1, 4], 8), ([0.3, 0.1, 0.1, 0.1], 1.5)]
)
def test_absolute_error_predicts_the_weighted_median(weights, median):
    model = hb.DecisionTreeRegressor(criterion="absolute_error").fit(column([0] * 4), [1, 2, 4, 8], weights)
    assert model.predict([[0]]).tolist() == [median]


def test_no_poisson_child_sums_to_zero():
    model = hb.DecisionTreeRegressor(criterion="poisson").fit(column(range(6)), [0, 0, 0, 1, 2, 0])
    assert model.predict(column(range(6))).tolist() == [0.25] * 4 + [1, 1]


def test_several_outputs_give_a_list_of_probabilities():
    shares = hb.DecisionTreeClassifier().fit(column(range(3)), [[0, 0], [0, 1], [1, 2]]).predict_proba([[1]])
    assert [part.tolist() for part in shares] == [[[1, 0]], [[0, 1, 0]]]


def test_a_draw_leaves_out_about_one_row_in_e():
    forest = hb.RandomForestRegressor(50, max_depth=1, random_state=0).fit(column(range(2000)), range(2000))
    left_out = [1 - len(np.unique(rows)) / 2000 for rows in forest.estimators_samples_]
    assert np.mean(left_out) == pytest.approx(0.368, abs=0.004)


def test_pure_leaves_make_a_forest_a_majority_vote():
    X, y = load_iris(return_X_y=True)
    forest, new = hb.RandomForestClassifier(9, random_state=0).fit(X, y), X + 0.3
    votes = np.array([tree.predict(new) for tree in forest.estimators_], int)
    np.testing.assert_allclose(forest.predict_proba(new), np.eye(3)[votes].mean(axis=0))


def test_absolute_error_on_tied_targets_heads_for_the_rare_ones():
    # No cut moves a median, so the first one would peel off a row at a time.
    y = np.arange(1000) // 10 == 70
    assert hb.DecisionTreeRegressor(criterion="absolute_error").fit(column(range(1000)), y).get_depth() <= 3
