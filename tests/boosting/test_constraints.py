"""Monotonic and interaction constraints, and categories that must not give their targets away."""

import numpy as np
import pandas as pd
import pytest
from plain_boosting import BINNED, BOOSTERS, EVERY_LOSS, booster, raw_scores, table_for
from sklearn.base import is_classifier
from sklearn.metrics import log_loss, mean_squared_error


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("name", "loss"), EVERY_LOSS)
def test_predictions_move_only_as_constrained(name, loss, seed):
    rng = np.random.default_rng(seed)
    X, y = table_for(name, 500, seed=seed)
    X[rng.random(X.shape) < 0.05] = np.nan
    model = booster(
        name, 25, loss, monotonic_cst=[1, -1, 0, 1], learning_rate=0.3, min_samples_leaf=3, max_depth=5
    )
    model.fit(X, y, rng.uniform(0.1, 3, 500) if seed else None)
    for feature, direction in [(0, 1), (1, -1), (3, 1)]:
        moved = np.repeat(X[:40], 60, axis=0)
        moved[:, feature] = np.tile(np.linspace(-2, 2, 60), 40)
        rises = direction * np.diff(raw_scores(model, moved).reshape(40, 60))
        assert rises.min() >= -1e-14
        assert feature or rises.max() > 0.01


@pytest.mark.parametrize("name", BOOSTERS[::2])
def test_three_classes_have_no_direction(name):
    with pytest.raises(ValueError, match="multiclass"):
        booster(name, 2, monotonic_cst=[1, 0, 0, 0]).fit(*table_for(name, n_classes=3))


def features_on_paths(model):
    found = set()
    for tree in model.model_.trees:
        above = {0: frozenset()}
        for node in np.flatnonzero(~tree.is_leaf):
            found.add(own := above[node] | {int(tree.feature[node])})
            above |= dict.fromkeys(tree.children(node), own)
    return found


@pytest.mark.parametrize("name", BINNED)
@pytest.mark.parametrize(
    ("setting", "allowed"),
    [
        ([[0, 2], [1, 2]], [{0, 2}, {1, 2}, {3, 4}]),
        ([("a", "e"), {"b"}], [{0, 4}, {1}, {2, 3}]),
        ("no_interactions", [{k} for k in range(5)]),
        ("pairwise", [{j, k} for j in range(5) for k in range(j)]),
    ],
)
def test_a_path_tests_only_features_that_may_interact(name, setting, allowed):
    X, y = table_for(name, 1500, n_classes=3)
    frame = pd.DataFrame(X, columns=list("abcd")).assign(e=(X[:, 1] * 10).astype(int).astype(str))
    model = booster(name, 40, interaction_cst=setting, learning_rate=0.3, categorical_features=["e"])
    paths = features_on_paths(model.fit(frame, y))
    assert all(any(path <= own for own in allowed) for path in paths)
    assert max(map(len, paths)) == max(map(len, allowed))
    assert len(set().union(*paths)) >= 4


@pytest.mark.parametrize("setting", [[0, 1], [[0, 4]], [[-1]], [[0.5]], [["a"]]])
def test_interactions_of_unknown_features_are_refused(setting):
    with pytest.raises(ValueError, match="Interaction constraints"):
        booster(BINNED[1], 2, interaction_cst=setting).fit(*table_for(BINNED[1]))


def loss_over_baseline(model, X, y, training_y):
    if not is_classifier(model):
        return mean_squared_error(y, model.predict(X)) / np.mean((y - training_y.mean()) ** 2)
    shares = np.bincount(training_y) / len(training_y)
    return log_loss(y, model.predict_proba(X)) / -np.log(shares[y]).mean()


def levels_as_frame(levels):
    return pd.DataFrame({"shop": pd.Categorical(levels)})


@pytest.mark.parametrize("name", BINNED)
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("effect", [0, 2])
def test_thousands_of_levels_teach_what_they_know_and_no_more(name, n_classes, effect):
    rng = np.random.default_rng(0)
    levels = rng.integers(2000, size=48_000)
    y = effect * rng.normal(size=2000)[levels] + rng.normal(size=len(levels))
    X, y = levels_as_frame(levels), y.argsort().argsort() * n_classes // len(y) if "Class" in name else y
    model = booster(name).fit(X[:24_000], y[:24_000])
    ratio = loss_over_baseline(model, X[24_000:], y[24_000:], y[:24_000])
    assert ratio < 0.7 if effect else 0.99 < ratio < 1.01


@pytest.mark.parametrize("name", BINNED)
def test_levels_that_only_name_a_group_teach_nothing(name):
    """A customer's rows share a target and a shop. New customers come to the same shops."""
    rng = np.random.default_rng(0)
    customers = np.arange(48_000) // 12
    X, y = levels_as_frame(customers % 2000), rng.normal(size=4000)[customers]
    y = (y > 0) * 1 if "Class" in name else y
    grouped = booster(name).fit(X[:24_000], y[:24_000], groups=customers[:24_000])
    assert loss_over_baseline(grouped, X[24_000:], y[24_000:], y[:24_000]) < 1.02
    assert (
        loss_over_baseline(booster(name, 60).fit(X[:24_000], y[:24_000]), X[24_000:], y[24_000:], y[:24_000]) > 1.2
    )
