"""The isolation forest, against the paper's definitions."""

import math

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import ensemble
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import hornbeam as hb

RNG = np.random.default_rng(0)
X = np.r_[RNG.normal(size=(570, 4)), RNG.uniform(-6, 6, (30, 4))]
IS_ODD = np.arange(600) >= 570


def usual_length(n):
    return 2 * (math.log(n - 1) + np.euler_gamma) - 2 * (n - 1) / n if n > 2 else n - 1


def path_length(tree, drawn, row):
    """Walk a row down, and the drawn rows with it."""
    node, depth = 0, 0
    while tree.feature[node] >= 0:
        feature, threshold = tree.feature[node], tree.threshold[node]
        assert drawn[:, feature].min() <= threshold < drawn[:, feature].max()
        drawn = drawn[(drawn[:, feature] > threshold) == (row[feature] > threshold)]
        node, depth = tree.child[node] + (row[feature] > threshold), depth + 1
    assert len(drawn) == 1 or depth == 6
    return depth + usual_length(len(drawn))


def test_scores_follow_from_path_lengths():
    forest = hb.IsolationForest(7, max_samples=50, random_state=0).fit(X)
    pairs = list(zip(forest.model_.trees, forest.estimators_samples_, strict=True))
    lengths = [np.mean([path_length(tree, X[rows], row) for tree, rows in pairs]) for row in X[::10]]
    assert_allclose(forest.score_samples(X[::10]), -(2 ** -(np.array(lengths) / usual_length(50))), rtol=1e-7)
    assert_allclose(np.mean([tree.predict(X[::10]) for tree in forest.estimators_], axis=0), lengths, rtol=1e-7)


def test_it_ranks_rows_as_scikit_learns_does():
    ours, theirs = (m.IsolationForest(random_state=0).fit(X).score_samples(X) for m in (hb, ensemble))
    assert np.corrcoef(ours, theirs)[0, 1] > 0.97
    assert abs(ours.mean() - theirs.mean()) < 0.01
    assert roc_auc_score(IS_ODD, -ours) > 0.97


@pytest.mark.parametrize("weights", [None, np.arange(600) % 2, 1 + np.arange(600) % 3])
def test_contamination_is_the_share_of_outliers(weights):
    forest = hb.IsolationForest(contamination=0.1, random_state=0).fit(X, sample_weight=weights)
    assert np.average(forest.predict(X) == -1, weights=weights) == pytest.approx(0.1, abs=0.004)
    assert_array_equal(forest.predict(X) == -1, forest.decision_function(X) < 0)


@pytest.mark.parametrize("n_rows", [1, 2, 3, 77, 300])
def test_rows_that_nothing_tells_apart_are_no_outliers(n_rows):
    forest = hb.IsolationForest(random_state=0).fit(np.ones((n_rows, 2)))
    assert forest.offset_ == -0.5
    assert forest.score_samples([[1, 1], [5, 0]]).tolist() == [-0.5, -0.5]
    assert forest.predict([[1, 1], [5, 0]]).tolist() == [1, 1]


def test_threads_sparsity_and_warm_starts_change_nothing():
    expected = hb.IsolationForest(20, random_state=0, n_jobs=1).fit(X).score_samples(X)
    warm = hb.IsolationForest(5, random_state=0, warm_start=True).fit(X).set_params(n_estimators=20)
    assert_array_equal(warm.fit(X).score_samples(X), expected)
    forest = hb.IsolationForest(20, random_state=0, n_jobs=2).fit(sparse.csr_array(X))
    assert_array_equal(forest.score_samples(X), expected)


def test_a_raw_table():
    table = pd.DataFrame({"size": X[:, 0], "shop": RNG.choice(["a", "b", None], 600), "day": pd.Timestamp("2020")})
    table.loc[0, "size"] = 40
    assert hb.IsolationForest(random_state=0).fit(table).score_samples(table).argmin() == 0


def test_infinity_is_refused_in_a_row_that_no_tree_draws():
    with pytest.raises(ValueError, match="infinite in row 600"):
        hb.IsolationForest(1, max_samples=2, random_state=0).fit(np.r_[X, [[0, np.inf, 0, 0]]])


def expected_failures(_):
    names = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    return dict.fromkeys(names, "a row of weight 2 is drawn as one row, and its two copies one by one")


@parametrize_with_checks([hb.IsolationForest(10, random_state=0)], expected_failed_checks=expected_failures)
def test_estimator_checks(estimator, check):
    check(estimator)
