"""Warm starts, staged predictions, early stopping, and the weights and decisions of classes."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from plain_boosting import BINNED, BOOSTERS, EVERY_LOSS, booster, loss_of, raw_scores, table_for
from sklearn.base import is_classifier
from sklearn.metrics import r2_score

from hornbeam.data.table import read_training_table
from hornbeam.data.targets import TrainingSet, read_labels
from hornbeam.learn.boosting.holding_out import held_out_share

AUTOMATIC, HIST, EXACT = BOOSTERS[1::2]
STOPS = {"Boos": {}, "Hist": {"early_stopping": True}, "Grad": {"n_iter_no_change": 10}}


def rounds_of(name, count):
    return {"max_iter" if name.startswith("Hist") else "n_estimators": count}


@pytest.mark.parametrize(("name", "loss"), EVERY_LOSS)
def test_a_warm_start_equals_one_fit(name, loss):
    X, y = table_for(name, 500, n_classes=2 if loss == "exponential" else 3)
    settings = STOPS[name[:4]] | {"max_features": 0.7} | ({"subsample": 0.6} if name.startswith("Grad") else {})
    whole = booster(name, 9, loss, **settings).fit(X, y)
    warm = booster(name, 4, loss, warm_start=True, **settings).fit(X, y)
    warm.set_params(**rounds_of(name, 9), random_state=None).fit(X, y)
    assert warm.n_iter_ == 9
    assert_allclose(raw_scores(warm, X), raw_scores(whole, X), atol=1e-6)
    for scores in ("train_score_", "validation_score_", "oob_scores_"):
        if hasattr(whole, scores):
            assert_allclose(getattr(warm, scores), getattr(whole, scores), atol=1e-6)


@pytest.mark.parametrize("name", BOOSTERS)
def test_a_warm_start_keeps_its_trees_on_other_rows_and_levels(name):
    X, y = table_for(name, 900)
    frame = pd.DataFrame({"x": X[:, 1], "kind": np.array(list("abcdefgh"))[(X[:, 0] * 2 + 4).astype(int)]})
    is_early = (frame.kind != "b").to_numpy()
    model = booster(name, 5, warm_start=True).fit(frame[is_early], y[is_early])
    before = raw_scores(model, frame[is_early])
    assert_array_equal(raw_scores(model.fit(frame[is_early], y[is_early]), frame[is_early]), before)
    model.set_params(**rounds_of(name, 8)).fit(frame, y)
    staged = model.staged_decision_function if is_classifier(model) else model.staged_predict
    assert_allclose(list(staged(frame[is_early]))[4], before, atol=1e-13)
    with pytest.raises(ValueError, match="must be larger than or equal to n_iter_=8"):
        model.set_params(**rounds_of(name, 7)).fit(frame, y)


def test_warm_starts_that_cannot_be_are_refused():
    X, y = table_for(AUTOMATIC)
    with pytest.raises(ValueError, match="another link"):
        booster(HIST, 2, warm_start=True).fit(X, y).set_params(loss="poisson", max_iter=4).fit(X, y)
    with pytest.raises(ValueError, match="Set n_estimators"):
        booster(AUTOMATIC, warm_start=True).fit(X, y).fit(X, y)
    with pytest.raises(ValueError, match="class 2"):
        booster(BOOSTERS[2], 2, warm_start=True).fit(X, (y > 1) * 1).fit(X, (y > 1) * 2)


def test_a_warm_start_may_note_other_losses_than_before():
    X, y = table_for(EXACT)
    model = booster(EXACT, 3, warm_start=True).fit(X, y).set_params(n_estimators=6, subsample=0.5).fit(X, y)
    model.set_params(n_estimators=8, subsample=1.0).fit(X, y)
    assert np.isfinite(model.oob_improvement_).tolist() == [False] * 3 + [True] * 3 + [False] * 2
    model = booster(HIST, 15, warm_start=True).fit(X, y).set_params(max_iter=18, early_stopping=True).fit(X, y)
    assert np.isfinite(model.validation_score_).tolist() == [False] * 15 + [True] * 4


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("name", BOOSTERS)
def test_each_stage_predicts_as_a_shorter_fit(name, n_classes):
    X, y = table_for(name, n_classes=n_classes)
    y = np.array(list("wxyz"))[y] if "Class" in name else y
    settings = {"learning_rate": 0.2, "loss": "poisson" if name == HIST else None}
    long, short = (booster(name, rounds, **settings).fit(X, y) for rounds in (6, 3))
    for method in ("predict", "predict_proba", "decision_function")[: 3 if is_classifier(long) else 1]:
        stages = list(getattr(long, "staged_" + method)(X))
        assert len(stages) == 6
        assert_array_equal(stages[2], getattr(short, method)(X))
        assert_array_equal(stages[5], getattr(long, method)(X))


@pytest.mark.parametrize("tol", [0.0, 1e-3])
def test_stopping_follows_the_loss_of_the_given_rows(tol):
    (X, y), (X_val, y_val) = table_for(HIST), table_for(HIST, 150, seed=1)
    weights = np.random.default_rng(0).integers(3, size=150)
    model = booster(HIST, 500, n_iter_no_change=4, tol=tol, learning_rate=0.3)
    model.fit(X, y, X_val=X_val, y_val=y_val, sample_weight_val=weights)
    stages = [np.full(150, y.mean()), *model.staged_predict(X_val)]
    losses = [np.average(loss_of("squared_error", y_val, own[:, None]), weights=weights) for own in stages]
    assert_allclose(-model.validation_score_, losses)
    assert_allclose(-model.train_score_[-1], np.mean((y - model.predict(X)) ** 2) / 2)
    is_stuck = [min(losses[k - 3 : k + 1]) >= losses[k - 4] - tol for k in range(4, len(losses))]
    assert is_stuck.index(True) + 4 == model.n_iter_ < 500


@pytest.mark.parametrize("unit", [1.0, 2.0**200])
def test_a_scorer_sees_arrays_in_the_users_units(unit):
    (X, y), (X_val, y_val) = table_for(HIST), table_for(HIST, 150, seed=1)

    def score(model, rows, truth):
        assert len(rows) == len(truth)
        assert_allclose(
            model.predict(rows[:5].copy()) if model.n_iter_ else 0, model.predict(rows)[:5] * (model.n_iter_ > 0)
        )
        assert truth.max() > unit
        return r2_score(truth, model.predict(rows))

    for scoring in (score, "r2", None):
        model = booster(HIST, 5, scoring=scoring)
        model.fit(X, y * unit, groups=np.arange(400) // 4, X_val=X_val, y_val=y_val * unit)
        assert_allclose(
            model.validation_score_[1:], [r2_score(y_val * unit, own) for own in model.staged_predict(X_val)]
        )


@pytest.mark.parametrize("name", BOOSTERS[:2])
def test_the_automatic_booster_ends_at_the_best_round_of_the_given_rows(name):
    (X, y), (X_val, y_val) = table_for(name, n_classes=3), table_for(name, 150, n_classes=3, seed=1)
    model = booster(name).fit(X, y, X_val=X_val, y_val=y_val)
    loss = loss_of(
        "softmax" if is_classifier(model) else "squared_error", y_val, raw_scores(model, X_val).reshape(150, -1)
    )
    assert_allclose(loss.mean(), model.validation_loss_.min())
    assert model.n_iter_ == model.validation_loss_.argmin() < len(model.validation_loss_) - 10


@pytest.mark.parametrize("name", BOOSTERS[:2])
def test_the_automatic_booster_fits_all_rows_and_goes_on_only_while_it_learns(name):
    X, y = table_for(name, 600)
    learning, guessing = (booster(name, subsample=1.0).fit(X, own) for own in (y, np.roll(y, 1)))
    assert learning.n_iter_ > 3 * guessing.n_iter_
    assert all(tree.n_rows[0] == 600 for tree in learning.model_.trees)
    assert learning.score(*table_for(name, seed=1)) > 0.7


@pytest.mark.parametrize("name", BOOSTERS)
def test_groups_stop_a_booster_that_only_learns_to_recognise_them(name):
    rng, groups = np.random.default_rng(0), np.arange(1500) // 10
    X, y = rng.normal(size=(150, 4))[groups], rng.normal(size=150)[groups]
    y, settings = y > 0 if "Class" in name else y, STOPS[name[:4]] | ({} if "Boosted" in name else {"rounds": 200})
    assert (
        booster(name, **settings).fit(X, y, groups=groups).n_iter_ * 4
        < booster(name, **settings).fit(X, y).n_iter_
    )


def test_held_out_rows_are_spread_over_the_classes_and_keep_groups_whole():
    y, groups = np.repeat([0, 1, 2], [800, 150, 50]), np.arange(1000, dtype=np.int32) // 5
    data = TrainingSet(read_training_table(np.zeros((1000, 1))), read_labels(y, 1000))
    for seed in range(5):
        assert np.bincount(y[held_out_share(data, 0.1, seed)]).tolist() == [80, 15, 5]
        is_held = held_out_share(data._replace(groups=groups), 0.1, seed)
        assert np.bincount(y[is_held]).tolist() == [80, 15, 5]
        assert set(np.bincount(groups, is_held)) == {0, 5}


def test_which_rows_the_histogram_booster_holds_out():
    X, y = table_for(HIST, 10_001)
    assert not booster(HIST, 1).fit(X[1:], y[1:]).do_early_stopping_
    for fraction, n_training in [(0.1, 9001), (501, 9500), (None, 10_001)]:
        model = booster(HIST, 1, validation_fraction=fraction).fit(X, y)
        assert model.do_early_stopping_
        assert model.model_.trees[0].n_rows[0] == n_training
    with pytest.raises(ValueError, match="leaves none"):
        booster(HIST, validation_fraction=10_001).fit(X, y)


@pytest.mark.parametrize("name", BINNED)
def test_faulty_validation_rows_are_refused(name):
    X, y = table_for(name)
    faults = [
        ({"X_val": X}, "y_val was not provided"),
        ({"y_val": y}, "X_val was not provided"),
        ({"X_val": X[:, :2], "y_val": y}, "X_val.* has 2 features"),
        ({"X_val": X, "y_val": y[1:]}, "X_val.*inconsistent"),
        ({"X_val": X, "y_val": np.c_[y, y]}, "one output"),
        ({"X_val": X * np.inf, "y_val": y}, "X_val.*infinite"),
        ({"X_val": X, "y_val": y, "sample_weight_val": 0 * y}, "sample_weight_val.*zero"),
    ]
    for given, words in faults:
        with pytest.raises(ValueError, match=words):
            booster(name).fit(X, y, **given)
    with pytest.raises(ValueError, match="X_val"):
        booster(name, 5, **({"early_stopping": False} if "Hist" in name else {})).fit(X, y, X_val=X, y_val=y)


@pytest.mark.parametrize("unit", [1.0, 2.0**200])
def test_a_monitor_sees_each_round_and_may_end_the_fit(unit):
    (X, y), seen = table_for(EXACT), []
    model = booster(EXACT).fit(X, y * unit, monitor=lambda k, so_far, _: seen.append(so_far.predict(X)) or k == 4)
    assert_array_equal(seen, list(model.staged_predict(X)))
    assert model.n_estimators_ == len(model.train_score_) == 5


def test_out_of_bag_losses_are_those_of_the_rows_left_out():
    X, y = table_for(EXACT)
    model = booster(EXACT, 30, subsample=0.25).fit(X, y)
    assert {tree.n_rows[0] for tree in model.model_.trees} == {100}
    errors = [np.mean((y - stage) ** 2) for stage in model.staged_predict(X)]
    assert_allclose(model.train_score_ / 4 + model.oob_scores_ * 3 / 4, errors)
    assert_allclose(model.oob_improvement_[1:], -np.diff(model.oob_scores_))
    assert not hasattr(booster(EXACT, 2).fit(X, y), "oob_score_")


def test_every_row_is_as_likely_to_be_drawn():
    """A row is in the tree of a round exactly if it has a leaf of its own."""
    X = np.arange(20.0)[:, None]
    model = booster(EXACT, 600, subsample=0.3, max_depth=None, learning_rate=1e-9).fit(X, X[:, 0])
    is_drawn = [abs(tree.predict(X) + 9.5 - X[:, 0]) < 0.01 for tree in model.estimators_[:, 0]]
    assert_allclose(np.mean(is_drawn, axis=0), 0.3, atol=0.07)


@pytest.mark.parametrize("name", BINNED[::2])
def test_class_weights_multiply_the_sample_weights(name):
    X, y = table_for(name, n_classes=4)
    y, weights = y == 0, np.random.default_rng(0).uniform(1, 2, 400)
    balanced = weights.sum() / 2 / np.bincount(y, weights)
    for setting, factors in [({True: 4}, np.array([1, 4])), ("balanced", balanced)]:
        by_class = booster(name, 10, class_weight=setting).fit(X, y, weights)
        by_row = booster(name, 10).fit(X, y, weights * factors[y * 1])
        assert_allclose(by_class.predict_proba(X), by_row.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("name", BOOSTERS[::2])
def test_thresholds_and_costs_decide_every_stage(name):
    X, y = table_for(name)
    model = booster(name, 20, threshold={1: 0.35}).fit(X, y)
    shares = np.array(list(model.staged_predict_proba(X)))[:, :, 1]
    assert_array_equal(list(model.staged_predict(X)), shares >= 0.35)
    assert (model.predict(X) != (shares[-1] > 0.5)).any()
    model.set_params(threshold=None, costs={(0, 1): 2})
    assert_array_equal(model.predict(X), shares[-1] > 2 / 3)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))
