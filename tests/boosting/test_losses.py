"""The lanes' exponential and logarithm, and each loss's values, derivatives, baseline and leaves."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from plain_boosting import (
    EVERY_LOSS,
    LEVEL,
    POWER,
    best_step,
    booster,
    derivatives_of,
    loss_of,
    table_for,
    weighted_quantile,
)

from hornbeam.data.table import read_training_table
from hornbeam.data.targets import Targets, TrainingSet
from hornbeam.grow.binned.gradients import differentiate_all
from hornbeam.jit import kernel
from hornbeam.jit.float_lanes import as_floats, exp, load_floats, log, rounded, store_floats
from hornbeam.jit.lanes import FLOATS, load, store
from hornbeam.learn.boosting import losses
from hornbeam.learn.boosting.holding_out import Division
from hornbeam.learn.boosting.rounds import Run, Start

LOSSES = {
    **{name: losses.named(name, LEVEL) for name in ("squared_error", "absolute_error", "quantile", "huber")},
    **{name: losses.named(name, None) for name in ("poisson", "gamma")},
    "tweedie": losses.Tweedie(POWER),
    "log_loss": losses.LogLoss(),
    "exponential": losses.ExponentialLoss(),
    "softmax": losses.SoftmaxLoss(5),
}


@kernel
def apply_lanes(numbers, powers, logarithms, wholes):
    for i in range(0, len(numbers), FLOATS):
        store(powers, i, exp(load(numbers, i)))
        store_floats(logarithms, i, log(load_floats(powers, i)))
        store(wholes, i, as_floats(rounded(load(numbers, i))))


def test_lanes_give_numpys_exponentials_logarithms_and_rounding():
    rng = np.random.default_rng(0)
    numbers = np.r_[
        rng.uniform(-700, 700, 4000), rng.normal(size=4000), 0, 1e-300, -1e-17, 0.5, 1.5, 700, 900, -1e9
    ]
    powers, logarithms, wholes = np.empty((3, len(numbers)))
    apply_lanes(numbers, powers, logarithms, wholes)
    assert_allclose(powers, np.exp(numbers.clip(-700, 700)), rtol=1e-15)
    assert_allclose(logarithms, np.log(powers), rtol=1e-15, atol=3e-16)
    assert_array_equal(wholes, numbers.round())


class Still(Run):
    def grow(self, number, stop):
        return []


def rows_for(name, n_rows, is_weighted):
    rng, n_classes = np.random.default_rng(0), {"softmax": 5, "log_loss": 2, "exponential": 2}.get(name)
    y = rng.integers(n_classes, size=n_rows) if n_classes else rng.gamma(2, size=n_rows)
    y = y * (rng.random(n_rows) < 0.7) if name in ("poisson", "tweedie") else y
    weights = rng.uniform(0.1, 3, n_rows) if is_weighted else None
    return y, rng.normal(0, 2, (n_rows, 5 if name == "softmax" else 1)), weights


def run_at(name, y, raw, weights, n_training=None):
    data = TrainingSet(read_training_table(raw), Targets(y[:, None]), weights)
    return Still(Start(Division(data, n_training or len(y)), LOSSES[name], raw, 0, 1), np.float64)


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("name", LOSSES)
def test_losses_gradients_and_hessians(name, is_weighted):
    y, raw, weights = rows_for(name, 203, is_weighted)
    run, counts = run_at(name, y, raw, weights, 150), weights if is_weighted else np.ones(203)
    delta = weighted_quantile(abs(y - raw[:, 0])[:150], counts[:150], 0.9)
    each, marked = loss_of(name, y, raw, delta), np.arange(150) % 3 == 0
    for rows in (run.training, run.validation):
        assert_allclose(run.mean_loss(rows), np.average(each[rows], weights=counts[rows]), rtol=1e-13)
    assert_allclose(run.mean_loss(run.training, marked), np.average(each[:150:3], weights=counts[:150:3]))
    differentiate_all(run.derivatives, np.empty(FLOATS * raw.shape[1]))
    gradients, hessians = derivatives_of(name, y, raw, delta)
    found = run.derivatives.gradients[:, :203].T * run.loss.factor, run.derivatives.hessians[:, :203].T
    assert_allclose(found, [gradients * counts[:, None], hessians * counts[:, None]], rtol=1e-12, atol=1e-14)


@pytest.mark.parametrize("name", LOSSES)
def test_the_derivatives_are_those_of_the_loss(name):
    y, raw, _ = rows_for(name, 100, False)
    gradients, hessians = derivatives_of(name, y, raw, 1.0)
    for slot, step in enumerate(np.eye(raw.shape[1]) * 1e-4):
        below, at, above = (loss_of(name, y, raw + k * step, 1.0) for k in (-1, 0, 1))
        assert_allclose((above - below) / 2e-4, gradients[:, slot], rtol=1e-6, atol=1e-7)
        if not LOSSES[name].solves_leaves:
            assert_allclose((above - 2 * at + below) / 1e-8, hessians[:, slot], rtol=1e-4, atol=1e-5)


def test_a_mean_loss_over_several_blocks():
    y, raw, weights = rows_for("log_loss", 140_001, True)
    run, each = run_at("log_loss", y, raw, weights, 70_003), loss_of("log_loss", y, raw)
    for rows in (run.training, run.validation):
        assert_allclose(run.mean_loss(rows), np.average(each[rows], weights=weights[rows]), rtol=1e-12)


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("name", sorted(set(LOSSES) - {"huber"}))
def test_no_constant_beats_the_baseline(name, is_weighted):
    y, _, weights = rows_for(name, 101, is_weighted)
    baseline = LOSSES[name].baseline(y, weights)
    moves = np.r_[[0 * baseline], np.random.default_rng(0).normal(0, 0.01, (20, len(baseline)))]
    means = [np.average(loss_of(name, y, np.tile(baseline + move, (101, 1))), weights=weights) for move in moves]
    assert np.argmin(means) == 0


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(
    ("name", "loss"), [*EVERY_LOSS, *((name, "softmax") for name, loss in EVERY_LOSS if loss == "log_loss")]
)
def test_each_leaf_takes_the_best_step_for_its_rows(name, loss, is_weighted):
    n_classes, is_exact = 4 if loss == "softmax" else 2, name.startswith("Gradient")
    X, y = table_for(name, 300, n_classes=n_classes)
    weights = np.random.default_rng(0).uniform(0.1, 3, 300) if is_weighted else np.ones(300)
    weights /= weights.mean()
    settings = {} if is_exact else {"l2_regularization": 2.0, "min_samples_leaf": 20}
    settings |= {"subsample": 1.0} if name.startswith("Boosted") else {}
    model = booster(name, 3, None if loss == "softmax" else loss, learning_rate=0.3, **settings)
    fitted = model.fit(X, y, weights if is_weighted else None).model_
    leaves, raw = fitted.predictor.leaves(read_training_table(X)), np.tile(fitted.bias, (300, 1))
    rate = 0.3 * (0.75 if is_exact and loss == "softmax" else 1)
    for k, tree in enumerate(fitted.trees):
        if k % model.n_trees_per_iteration_ == 0:
            before, delta = raw.copy(), weighted_quantile(abs(y - raw[:, 0]), weights, 0.9)
        slots = [k % 4] if model.n_trees_per_iteration_ == 4 else slice(None)
        assert tree.n_leaves > 2
        for leaf in np.flatnonzero(tree.is_leaf):
            rows = leaves[:, k] == leaf
            step = np.atleast_1d(
                best_step(loss, y[rows], before[rows], weights[rows], delta, 2.0 * (not is_exact))
            )
            found = tree.node_values()[leaf, slots]
            if not (name.startswith("Boosted") and fitted.link and abs(step).max() > 1):  # which it may cap
                assert_allclose(found, rate * step[slots], rtol=1e-11 if is_exact else 1e-5, atol=1e-7)
            assert_allclose([tree.n_rows[leaf], tree.weight[leaf]], [rows.sum(), weights[rows].sum()])
        raw += tree.node_values()[leaves[:, k]]


@pytest.mark.parametrize(("level", "is_weighted"), [(0.1, False), (0.9, True)])
def test_the_right_share_of_new_rows_lies_below_a_searched_quantile(level, is_weighted):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5800, 8))
    y = 3 * np.sin(2 * X[:, :4]).sum(axis=1) + rng.normal(size=5800)
    model = booster("BoostedTreesRegressor", None, "quantile").set_params(quantile=level, n_jobs=1)
    model.fit(X[:800], y[:800], rng.uniform(1, 2, 800) if is_weighted else None)
    assert np.mean(y[800:] <= model.predict(X[800:])) == pytest.approx(level, abs=0.035)
