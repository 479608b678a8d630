"""A long float32 table, whose ranks are read from its bits, gives the trees of the same numbers in float64."""

import numpy as np
import pytest
import tables
from growing import METHODS, assert_same, grow

import hornbeam as hb
from hornbeam.data.table import read_training_table
from hornbeam.grow.greedy import encoding
from hornbeam.grow.greedy.builder import Tuning
from hornbeam.grow.greedy.columns import bit_ranks
from hornbeam.grow.greedy.columns.bit_ranks import STORED


@pytest.fixture(autouse=True)
def short_tables_count_as_long(monkeypatch):
    monkeypatch.setattr(encoding, "_BIT_RANKS_FROM", 9000)
    monkeypatch.setattr(encoding, "_MOST_PADDING", 0)
    monkeypatch.setattr(bit_ranks, "_ROWS_PER_TASK", 2000)


def table(seed, missing=0.0, n_rows=9000):
    rng = np.random.default_rng(seed)
    normal = rng.normal(size=(7, n_rows))
    zeros = np.where(rng.random(n_rows) < 0.3, np.copysign(0.0, normal[1]), normal[1])
    neighbours = np.int32(0x40000000 + rng.permutation(n_rows)).view(np.float32)
    too_wide = np.sign(normal[5]) * 10 ** rng.uniform(-44, 38, n_rows)
    columns = [
        normal[0],
        zeros,
        -np.exp(normal[2] * 5),
        neighbours,
        normal[4] * 1e-39,
        too_wide,
        normal[6].round(),
    ]
    X = np.column_stack(columns).astype(np.float32)
    X[rng.random(X.shape) < missing] = np.nan
    return rng, X, np.nan_to_num(X, nan=1.0).argsort(axis=0).argsort(axis=0) / n_rows


def test_which_features_have_them():
    _, X, _ = table(0)
    floors = [
        encoding.EncodedTable(read_training_table(own)).columns.table.bit_ranks.floor
        for own in (X, X[1:], X.astype(float))
    ]
    assert [np.flatnonzero(own != STORED).tolist() for own in floors] == [[0, 1, 2, 3, 4], [], []]


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(("missing", "min_rows"), [(0, 1), (0.1, 1), (0.1, 3)])
@pytest.mark.parametrize(
    "task", [("gini", 2, 1), ("gini", 5, 1), ("squared_error", 0, 1), ("squared_error", 0, 2)], ids=str
)
def test_the_tree_is_that_of_sorted_ranks(task, missing, min_rows, order):
    rng, X, signal = table(min_rows, missing)
    y, settings = tables.targets(rng, signal, *task), {"min_samples_leaf": min_rows, "max_features": 3}
    weights = rng.lognormal(size=len(X)) if min_rows > 1 else None
    expected = grow(task, X.astype(float), y, weights, METHODS["sorting"], **settings)
    for tuning in (METHODS["histograms"], METHODS["automatic"], Tuning(long_table=0)):
        assert_same(expected, grow(task, np.asarray(X, order=order), y, weights, tuning, **settings))


def test_a_forest_with_a_category_of_many_levels_and_threads():
    rng, X, signal = table(5, 0.05)
    X[:, 6], y = rng.integers(0, 400, len(X)), signal[:, 0] + rng.normal(size=len(X))
    forest = hb.RandomForestRegressor(3, categorical_features=[6], random_state=0, n_jobs=2)
    np.testing.assert_array_equal(forest.fit(X, y).predict(X), forest.fit(X.astype(float), y).predict(X))


@pytest.mark.parametrize("value", [np.inf, -np.inf])
def test_infinity_is_refused(value):
    _, X, signal = table(0)
    X[4321, 0] = value
    with pytest.raises(ValueError, match="infinite in row 4321"):
        hb.DecisionTreeRegressor().fit(X, signal[:, 0])
