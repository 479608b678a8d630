"""Numbers that differ are never fitted as if they were equal."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import hornbeam as hb
from hornbeam.data.table import read_training_table
from hornbeam.data.targets import read_numbers

wide = pytest.mark.skipif(np.finfo(np.longdouble).nmant <= 52, reason="a long double is a float64 here")
ONE = np.longdouble(1)
PAIRS = [
    pytest.param(np.array([2**60, 2**60 + 1]), id="integers"),
    pytest.param(np.array([ONE, ONE + 2.0**-60]), id="long doubles", marks=wide),
]
FORMS = {
    "array": lambda pair: pair[:, None],
    "sparse": lambda pair: sparse.coo_array(pair[:, None]),
    "list": lambda pair: [[value] for value in pair],
    "list with a gap": lambda pair: [[value] for value in (*pair, None)],
    "objects": lambda pair: np.array([[value] for value in pair], object),
    "frame": lambda pair: pd.DataFrame({"a": pair}),
    "long frame": lambda pair: pd.DataFrame({"a": pair.repeat(20)}),
    "dicts": lambda pair: [{"a": value} for value in (*pair, None)],
}


def refused(pair, start="Column"):
    both = re.escape(f"holds {pair[0]!s} and {pair[1]!s}, which float64 cannot tell apart")
    return pytest.raises(ValueError, match=f"^{start}.* {both}")


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("pair", PAIRS)
def test_features_that_merge_are_refused(pair, form):
    with refused(pair):
        read_training_table(FORMS[form](pair))


@pytest.mark.parametrize("kind", [hb.RandomForestRegressor, hb.BaggingRegressor])
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("pair", PAIRS)
def test_a_warm_start_refuses_them_too(pair, form, kind):
    model = kind(n_estimators=1, warm_start=True).fit(pd.DataFrame({"a": [1, 2]}), [0, 1])
    X = FORMS[form](pair)
    with refused(pair):
        model.set_params(n_estimators=2).fit(X, np.zeros(np.shape(X)[0]))
    assert len(model.predict(X)) == np.shape(X)[0]


def test_a_warm_start_checks_only_the_numbers_that_it_uses():
    X = pd.DataFrame({"code": [2**60, 2**60 + 1], "a": [1, 2]})
    model = hb.RandomForestRegressor(1, categorical_features=["code"], warm_start=True).fit(X, [0, 1])
    assert len(model.set_params(n_estimators=2).fit(X.assign(id=X.code)[["id", "a", "code"]], [0, 1])) == 2


@pytest.mark.parametrize("pair", PAIRS)
def test_targets_that_merge_are_refused(pair):
    for y in (pair, list(pair), pd.Series(list(pair), dtype=object)):
        with refused(pair, "y"):
            read_numbers(y, 2)
    with refused(pair, "Column 1 of y"):
        read_numbers(np.c_[[0, 1], pair], 2)


@wide
def test_long_doubles_merge_neither_as_levels_nor_with_an_unstored_zero():
    pair = np.array([ONE, ONE + 2.0**-60])
    with refused(pair):
        read_training_table(pair[:, None], [0])
    pair = np.array([0, np.ldexp(ONE, -2000)])
    with refused(pair):
        read_training_table(sparse.csr_array(pair[:, None]))


def test_long_doubles_that_stay_apart_are_read():
    thirds = np.array([1, 2, 2, np.nan, np.nan], np.longdouble) / 3
    for form in ("array", "list", "objects", "frame"):
        assert_array_equal(read_training_table(FORMS[form](thirds)).values[:, 0], thirds.astype(float))
    assert_array_equal(read_numbers(thirds[:3], 3).values[:, 0], thirds[:3].astype(float))


def test_a_complex_column_is_refused_by_name():
    with pytest.raises(ValueError, match=r"Column 'z' holds 1j in row 0, but complex"):
        read_training_table(pd.DataFrame({"a": [1, 2], "z": [1j, 2]}))
