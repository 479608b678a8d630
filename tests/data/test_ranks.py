"""Hashing, sorting labelled integers and the `argsort` behind it all rank as `np.unique` does."""

import numpy as np
import pytest

from hornbeam.data import ranks
from hornbeam.data.schema import Schema
from hornbeam.data.table import Table

LARGEST = np.finfo(np.float64).max
ODD_VALUES = [0.0, -0.0, 5e-324, -5e-324, 1e-310, LARGEST, -LARGEST, 1.0, -1.0, np.nan, -np.nan]


def awkward_columns(rng, n_rows):
    def last_bits(n_values):
        return rng.integers(n_values, size=n_rows) * 2.0**-52

    few = n_rows // 16
    columns = [
        rng.normal(size=n_rows),
        rng.choice(ODD_VALUES, n_rows),
        np.where(rng.random(n_rows) < 0.5, rng.choice(ODD_VALUES, n_rows), rng.normal(size=n_rows)),
        rng.normal(size=n_rows).round(2) + last_bits(4),  # a little out of order after the first sort
        1 + last_bits(n_rows),  # too far out of order to mend
        -1 - last_bits(n_rows),
        1 + last_bits(60),
        np.full(n_rows, np.nan),
        np.where(np.arange(n_rows) == n_rows // 2, 3.0, np.nan),
        np.zeros(n_rows),
        *(rng.permutation(n_rows) % max(1, count) for count in (few - 1, few, few + 1)),
    ]
    return np.column_stack(columns)


def assert_ranked(X, n_jobs=1):
    ranked = ranks.rank_table(Table(X, Schema(X.shape[1])), n_jobs)
    for j, column in enumerate(X.T.astype(np.float64)):
        distinct = np.unique(column[~np.isnan(column)]) + 0.0
        values = ranked.values[ranked.value_start[j] : ranked.value_start[j + 1]]
        np.testing.assert_array_equal(values.view(np.int64), distinct.view(np.int64), f"column {j}")
        np.testing.assert_array_equal(ranked.ranks[j], distinct.searchsorted(column), f"column {j}")


@pytest.mark.parametrize("n_rows", [1, 2, 3, 255, 256, 257, 1023, 1024, 1025, 4096])
@pytest.mark.parametrize("order", "CF")
def test_awkward_columns(n_rows, order):
    assert_ranked(np.asarray(awkward_columns(np.random.default_rng(n_rows), n_rows), order=order))


def test_groups_of_columns_on_several_threads():
    assert_ranked(awkward_columns(np.random.default_rng(0), 40_000), n_jobs=3)


def test_float32_keeps_its_values():
    X = awkward_columns(np.random.default_rng(0), 1500)
    assert_ranked(X.clip(-3e38, 3e38).astype(np.float32))


@pytest.mark.parametrize("n_colliding", [2, 30, 65, 66, 67, 200])
def test_values_with_the_same_hash(n_colliding):
    rng = np.random.default_rng(n_colliding)
    candidates = rng.normal(size=1 << 20)
    words = candidates.view(np.int64)
    in_last_slot = (words ^ words >> 32) * ranks._MIXER >> 40 & 4095 == 4095  # so that probes wrap around
    values = candidates[in_last_slot][:n_colliding]
    assert len(values) == n_colliding
    assert_ranked(rng.choice(values, (4096, 2)))


@pytest.mark.parametrize("infinity", [np.inf, -np.inf])
def test_infinity_is_not_taken_for_a_missing_value(infinity):
    X = np.zeros((600, 3))
    X[0], X[599, 2] = np.nan, infinity
    with pytest.raises(ValueError, match="Column 2 is infinite in row 599"):
        ranks.rank_table(Table(X, Schema(3)))
