"""The quick ways of reading columns of levels give the numbers that single values give."""

from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from hornbeam.data.table import encode_table, read_training_table

FRAME = pd.DataFrame(
    {
        "text": pd.Categorical(["b", "a", None, "c"] * 5),
        "long": pd.Categorical([2**60, 2**60 + 1] * 10),
        "fraction": np.float32([0.1, 0.2, np.nan, 0.4] * 5),
        "day": pd.date_range("2020-01-01", periods=20),
        "word": ["x", "y"] * 10,
    }
)


@pytest.mark.parametrize("names", [list(FRAME), ["text"], ["word"], ["long", "fraction"]], ids=str)
def test_one_row_of_a_frame_is_read_as_in_the_whole(names):
    values, schema = read_training_table(FRAME[names])
    for row in range(4):
        for frame in (FRAME[names], FRAME[names[::-1]]):
            np.testing.assert_array_equal(encode_table(frame[row : row + 1], schema, "").values, values[[row]])


@pytest.mark.parametrize("convert", [pd.DataFrame.copy, pl.from_pandas, pa.table])
def test_categories_in_another_order_with_and_without_gaps(convert):
    values, schema = read_training_table(FRAME[["text", "word"]])
    other = FRAME[["text", "word"]].astype({"word": pd.CategoricalDtype(["z", "y", "x"])})
    np.testing.assert_array_equal(encode_table(convert(other), schema, "").values, values)


def test_a_column_without_levels_takes_anything():
    schema = read_training_table(FRAME[["text", "word"]]).schema
    schema = replace(schema, types=schema.types | {0: schema.types[0].keeping(())})
    for anything in (FRAME["day"], FRAME["fraction"], [[1]] * 20):
        assert np.isnan(encode_table(FRAME[["text", "word"]].assign(text=anything), schema, "").values[:, 0]).all()
