"""A category's orders, made from the one that is stored."""

import tracemalloc

import numpy as np
import pytest

import hornbeam as hb
from hornbeam.grow.optimal import orderings, sequences
from hornbeam.grow.optimal.orders import divide, sort_rows


@pytest.mark.parametrize("n_levels", [2, 8, 300])
@pytest.mark.parametrize("kind", ["shuffled", "tied", "few moved"])
def test_an_order_made_from_runs_is_sorted_by_rank(n_levels, kind):
    rng = np.random.default_rng(n_levels)
    ranks = rng.integers(0, 3, n_levels) if kind == "tied" else rng.permutation(n_levels)
    if kind == "few moved":
        ranks = np.where(rng.random(n_levels) < 0.1, rng.normal(size=n_levels), 0).argsort(kind="stable").argsort()
    level, entries = rng.integers(0, n_levels, (1, 500), np.int32), sequences.sequence_of(ranks)
    zero = np.zeros(1, np.int64)
    known = sequences.Sequences(zero, zero, zero, np.array([0, len(entries)]), entries, level, n_levels)
    assert kind != "few moved" or len(entries) < 60
    for stored in divide(sort_rows(level), 2 * rng.permutation(500).astype(np.int32), 20, 500):
        order = sequences.order_in(known, stored, 0)
        steps = np.diff(ranks[level[0, order >> 1]], prepend=-1)
        np.testing.assert_array_equal(np.sort(order >> 1), np.sort(stored[0] >> 1))
        np.testing.assert_array_equal(order & 1, np.sign(steps))


@pytest.mark.parametrize("cached", [150, 1000, 100_000])
@pytest.mark.parametrize("n_levels", [6, 20, 70])
def test_orders_made_when_needed_give_the_tree_of_stored_ones(n_levels, cached, monkeypatch):
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, n_levels, (150, 3)), rng.integers(0, 3, 150)
    model = hb.OptimalTreeClassifier(3, categorical_features=[0, 2])
    leaves = model.fit(X, y).apply(X)
    monkeypatch.setattr(sequences, "_LEAST_CACHED", cached)
    monkeypatch.setattr(orderings, "_ALL_STORED_UP_TO", 0)
    monkeypatch.setattr(sequences, "_ORDERS_CACHED", 0)
    np.testing.assert_array_equal(model.fit(X, y).apply(X), leaves)


@pytest.mark.parametrize(("n_levels", "depth"), [(8, 3), (32, 3), (5000, 6)])
def test_categories_take_a_small_multiple_of_the_table(n_levels, depth):
    rng = np.random.default_rng(0)
    X = rng.integers(0, n_levels, (20_000, 10)).astype(float)
    y = X[:, 0] / n_levels + rng.normal(size=len(X)) > 0.5
    model = hb.OptimalTreeClassifier(depth, time_limit=0.01, n_jobs=1, categorical_features=list(range(10)))
    model.fit(X, y)
    tracemalloc.start()
    model.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * X.nbytes
