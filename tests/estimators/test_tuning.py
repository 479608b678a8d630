import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hornbeam as hb
from hornbeam.learn.tuning import HillClimb, OutOfBagLoss, feature_ladder, leaf_ladder, trial_size

BOTH = {"max_features": "oob", "min_samples_leaf": "oob", "random_state": 0}


def needle(rng, n_rows, noise):
    X = rng.random((n_rows, 8))
    return X, np.sin(12 * X[:, 0]) + rng.normal(0, noise, n_rows)


def test_clean_targets_get_small_leaves_and_noisy_ones_large_leaves():
    rng = np.random.default_rng(0)
    clean, noisy = (hb.RandomForestRegressor(**BOTH).fit(*needle(rng, 5000, noise)) for noise in (0, 3))
    assert clean.max_features_ == 8
    assert clean.min_samples_leaf_ <= 3 < 20 <= noisy.min_samples_leaf_


def test_the_forest_is_the_one_that_the_chosen_values_give_with_any_threads():
    X, y = needle(np.random.default_rng(0), 600, 1)
    tuned = hb.RandomForestClassifier(20, n_jobs=1, **BOTH).fit(X, y > 0)
    chosen = {"max_features": tuned.max_features_, "min_samples_leaf": tuned.min_samples_leaf_}
    for settings in (BOTH, BOTH | chosen):
        other = hb.RandomForestClassifier(20, n_jobs=3, **settings).fit(X, y > 0)
        assert_array_equal(other.predict_proba(X), tuned.predict_proba(X))
    assert tuned.max_features == "oob"
    assert tuned.estimators_[0].get_params().items() >= chosen.items()


def test_a_given_value_stays_and_a_warm_start_keeps_the_choice():
    rng = np.random.default_rng(0)
    forest = hb.RandomForestRegressor(10, max_features=5, min_samples_leaf="oob", warm_start=True, random_state=0)
    leaf = forest.fit(*needle(rng, 600, 3)).min_samples_leaf_
    forest.set_params(n_estimators=12).fit(*needle(rng, 600, 0))
    assert (forest.max_features_, forest.min_samples_leaf_, len(forest)) == (5, leaf, 12)
    assert leaf > 1


def test_few_trees_estimate_the_loss_of_many_without_bias():
    rng = np.random.default_rng(0)
    X, y = needle(rng, 3000, 2)
    forest = hb.RandomForestRegressor(100, max_features=2, random_state=0).fit(X, y)
    loss = OutOfBagLoss(forest._read_training_set(X, y, None), 100, forest._fit.origins[:12])
    estimate = loss.of(map(loss.errors, forest.model_.trees[:12], forest._fit.origins)) * loss._loss.unit**2
    X_new, y_new = needle(rng, 20000, 2)
    assert_allclose(estimate, np.mean((forest.predict(X_new) - y_new) ** 2), rtol=0.06)


@pytest.mark.parametrize("n_estimators", [48, 100, 1000])
def test_the_search_stays_within_its_budget_whatever_the_losses(n_estimators):
    rng = np.random.default_rng(0)
    ladders = feature_ladder(300, 17), leaf_ladder(10**5)
    for _ in range(200):
        target = np.log([rng.choice(ladder) for ladder in ladders])

        def loss_of(setting, target=target):
            return ((np.log(setting) - target) ** 2).sum() + rng.normal()

        search = HillClimb(ladders, loss_of, 10**5, n_estimators)
        best = search.best_from(17)
        assert search.losses[best] == min(search.losses.values())
        spent = trial_size(n_estimators) * sum(map(search.work, search.losses))
        assert spent <= 1.5 * n_estimators * search.work(best) * (1 + 1e-12)


@pytest.mark.parametrize("n_rows", [1, 2, 20])
def test_tiny_tables(n_rows):
    forest = hb.RandomForestRegressor(3, **BOTH).fit(np.arange(n_rows)[:, None], np.arange(n_rows))
    assert (forest.max_features_, forest.min_samples_leaf_) == (1, 1)


def test_refusals():
    with pytest.raises(ValueError, match="bootstrap=True"):
        hb.ExtraTreesRegressor(max_features="oob").fit([[0], [1]], [0, 1])
    with pytest.raises(ValueError, match="'min_samples_leaf' parameter"):
        hb.DecisionTreeRegressor(min_samples_leaf="oob").fit([[0], [1]], [0, 1])
