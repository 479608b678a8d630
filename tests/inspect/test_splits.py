import numpy as np
import pandas as pd
import pytest
import reference
from numpy.testing import assert_allclose

import hornbeam as hb


def test_the_worked_split():
    table = hb.split_table([0] * 6 + [1] * 4, list("aaaabbabbb"))
    assert list(table) == ["threshold", "gini", "entropy", "error_rate", "gini_gain"]
    assert_allclose(table.to_numpy(), [[0.5, 0.4167, 0.8755, 0.3, 0.0833]], atol=5e-5)


def test_the_error_rate_is_flat_where_no_majority_flips():
    table = hb.split_table(np.arange(10), list("aaaabaabaa"))
    assert_allclose(table.error_rate, 0.2)
    assert table.threshold[table.gini.idxmin()] == table.threshold[table.entropy.idxmin()] == 3.5


@pytest.mark.parametrize("seed", range(6))
def test_every_row_matches_brute_force(seed):
    rng = np.random.default_rng(seed)
    x, y, w = rng.integers(12, size=50) / 4, rng.integers(3, size=50), rng.integers(3, size=50) * rng.random(50)
    x[: 8 * (seed % 2)] = np.nan
    table = hb.split_table(x, y, w)
    x, y, w = x[w > 0], y[w > 0], w[w > 0]
    assert len(table) == len(np.unique(x)) - 1
    for row in table.itertuples():
        lefts = [x <= row.threshold, *[~(x > row.threshold)] * (row.threshold < np.inf)]
        left = min(lefts, key=lambda side: reference.split_cost("gini", y, w, side))
        assert getattr(row, "missing", "right") == ("right" if left is lefts[0] else "left")
        assert_allclose(row.gini, reference.split_cost("gini", y, w, left))
        assert_allclose(row.entropy, reference.split_cost("entropy", y, w, left))
        assert_allclose(row.gini_gain, reference.impurity("gini", y, w) - row.gini)
        assert_allclose(row.error_rate, 1 - sum(np.bincount(y[s], w[s]).max() for s in (left, ~left)) / w.sum())


@pytest.mark.parametrize("x", [[1.0, 1.0], [np.nan, np.nan]])
def test_a_constant_column_has_no_thresholds(x):
    assert hb.split_table(x, [0, 1]).empty


def test_refusals():
    with pytest.raises(ValueError, match="Column 'home' is categorical"):
        hb.split_table(pd.Series(["rent", "own"], name="home"), [0, 1])
    with pytest.raises(ValueError, match="one column"):
        hb.split_table(np.eye(2), [0, 1])
    with pytest.raises(ValueError, match="continuous"):
        hb.split_table([0, 1], [0.5, 1.5])
