"""What C5.0 adds to C4.5."""

import math

import numpy as np
import pandas as pd
import pytest

import hornbeam as hb


@pytest.mark.parametrize("n_levels", [9, 300])
def test_levels_of_one_class_share_a_branch(n_levels):
    level = np.arange(20 * n_levels) % n_levels
    X = pd.DataFrame({"level": pd.Categorical(level)})
    model = hb.C50Classifier().fit(X, level % 3)
    assert (model.get_depth(), model.get_n_leaves(), model.score(X, level % 3)) == (1, 3, 1)
    assert hb.C50Classifier(subset=False).fit(X, level % 3).get_n_leaves() == n_levels


@pytest.mark.parametrize("n_classes", [2, 3])
def test_an_identifier_is_not_mistaken_for_a_signal(noisy, n_classes):
    X, y = noisy(0, 3000, n_classes=n_classes)
    X["name"] = [f"row {i}" for i in range(len(y))]
    assert hb.C50Classifier().fit(X, y).feature_importances_[-1] == 0


def test_global_pruning_adds_at_most_one_standard_error(noisy):
    removed = []
    for seed in range(8):
        X, y = noisy(seed, 500)
        local, both = (hb.C50Classifier(global_pruning=flag).fit(X, y) for flag in (False, True))
        before, after = ((model.predict(X) != y).sum() for model in (local, both))
        assert before <= after <= before + math.sqrt(before * (1 - before / len(y)))
        removed.append(local.get_n_leaves() - both.get_n_leaves())
    assert min(removed) >= 0
    assert max(removed) > 0


def test_leaves_give_confidences(noisy):
    X, y = noisy(3, 400)
    X = X[["a", "b", "c"]]
    model = hb.C50Classifier().fit(X, y)
    same_leaf = model.apply(X)[:, None] == model.apply(X)
    counts = same_leaf @ np.eye(3)[y] + np.bincount(y) / len(y)
    np.testing.assert_allclose(model.predict_proba(X), counts / counts.sum(axis=1, keepdims=True))


@pytest.mark.parametrize("rules", [False, True])
def test_boosting_starts_from_the_plain_model_and_beats_it(rules):
    X = np.random.default_rng(0).normal(size=(3000, 6))
    y = X.sum(axis=1) > 0
    plain, boosted = (hb.C50Classifier(rules=rules, trials=trials).fit(X[:600], y[:600]) for trials in (1, 10))
    assert boosted.n_trials_ == len(boosted.model_.members) == 10
    np.testing.assert_array_equal(
        boosted.model_.members[0].scores(boosted._read(X, boosted.model_)), plain.predict_proba(X)
    )
    assert boosted.score(X[600:], y[600:]) > plain.score(X[600:], y[600:]) + 0.04


def test_the_second_tree_sees_the_documented_weights(noisy):
    X, y = noisy(4, 500)
    wrong = hb.C50Classifier().fit(X, y).predict(X) != y
    moved = ((~wrong).sum() - wrong.sum()) / 4
    weights = np.where(wrong, 1 + moved / wrong.sum(), 1 - moved / (~wrong).sum())
    second = hb.C50Classifier(trials=5).fit(X, y).model_.members[1].trees[0]
    assert second.weight[0] == pytest.approx(len(y))
    shares = np.bincount(y, weights) / len(y)
    assert second.impurity[0] == pytest.approx(-shares @ np.log2(shares))


def test_boosting_stops_at_a_perfect_tree():
    model = hb.C50Classifier(trials=10).fit(np.arange(20)[:, None], np.arange(20) > 9)
    assert (model.n_trials_, model.get_n_leaves()) == (1, 2)


def test_winnowing_removes_noise_and_then_fits_as_usual():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 20))
    y = (X[:, 3] > 0) & (X[:, 7] > -0.5) ^ (rng.random(1000) < 0.1)
    model = hb.C50Classifier(winnow=True).fit(X, y)
    kept = ~model.winnowed_
    assert kept[[3, 7]].all()
    assert kept.sum() < 6
    np.testing.assert_array_equal(
        model.predict_proba(X), hb.C50Classifier().fit(X[:, kept], y).predict_proba(X[:, kept])
    )


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("settings", [{}, {"rules": True}, {"trials": 5}])
def test_costs_lower_the_cost(noisy, n_classes, settings):
    (X, y), (X_new, y_new) = (noisy(seed, 1500, n_classes=n_classes) for seed in (0, 1))
    matrix = 1 - np.eye(n_classes)
    matrix[1, 0] = 15
    plain, careful = (hb.C50Classifier(costs=costs, **settings).fit(X, y) for costs in (None, {(1, 0): 15}))
    assert matrix[y_new, careful.predict(X_new)].sum() < 0.9 * matrix[y_new, plain.predict(X_new)].sum()
    np.testing.assert_array_equal(careful.predict(X_new), (careful.predict_proba(X_new) @ matrix).argmin(axis=1))


def test_costs_leave_counts_and_probabilities_unweighted(noisy):
    X, y = noisy(0, 1500, n_classes=2)
    model = hb.C50Classifier(costs={(1, 0): 3}).fit(X, y)
    tree = model.model_.trees[0]
    np.testing.assert_allclose(tree.weight[:3], tree.n_rows[:3])
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), abs=0.01)


@pytest.mark.parametrize(
    ("costs", "message"),
    [({0: 1}, "pair"), ({(0, 7): 1}, "class 7"), ({(0, 1): -1}, "0 or more"), ({(0, 0): 1}, "costs nothing")],
)
def test_bad_costs_are_named(noisy, costs, message):
    with pytest.raises(ValueError, match=message):
        hb.C50Classifier(costs=costs).fit(*noisy(0))
