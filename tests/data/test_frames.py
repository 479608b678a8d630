import pickle
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from hornbeam.data.dataframes import as_frame
from hornbeam.data.schema import ColumnType
from hornbeam.data.table import encode_table, read_training_table

nan, DAY = np.nan, 86_400e6
PARIS = ZoneInfo("Europe/Paris")
# name: (values, type, numbers)
COLUMNS = {
    "text": (["pear", None, "fig"], ColumnType("category", ("fig", "pear")), [1, nan, 0]),
    "float": ([0.1, None, 2.5], ColumnType(), [0.1, nan, 2.5]),
    "int": ([3, None, 2**40], ColumnType(), [3, nan, 2**40]),
    "decimal": ([Decimal("0.10"), None, Decimal("1234.57")], ColumnType(), [0.1, nan, 1234.57]),
    "flag": ([True, None, False], ColumnType("boolean"), [1, nan, 0]),
    "day": ([date(1970, 1, 3), None, date(1969, 12, 31)], ColumnType("date"), [2 * DAY, nan, -DAY]),
    "moment": (
        [datetime(1970, 1, 1, 0, 0, 0, 7), None, datetime(1970, 1, 2)],
        ColumnType("datetime"),
        [7, nan, DAY],
    ),
    "zoned": (
        [datetime(1970, 1, 1, 1, tzinfo=PARIS), None, datetime(1970, 1, 2, 1, tzinfo=PARIS)],
        ColumnType("datetime", time_zone="Europe/Paris"),
        [0, nan, DAY],
    ),
    "clock": ([time(0, 0, 1), None, time(12)], ColumnType("time"), [1e6, nan, DAY / 2]),
    "span": ([timedelta(days=-1), None, timedelta(microseconds=5)], ColumnType("duration"), [-DAY, nan, 5]),
}
FRAMES = {
    "pandas": pd.DataFrame,
    "objects": lambda columns: pd.DataFrame(columns, dtype=object),
    "nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "pandas-arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "chunked": lambda columns: pa.concat_tables([pa.table(columns)[:1], pa.table(columns)[1:]]),
    "batch": pa.record_batch,
}
each_frame = pytest.mark.parametrize("make", FRAMES.values(), ids=FRAMES)
short_and_long = pytest.mark.parametrize("repeats", [1, 20])


def cells(repeats=1):
    return {name: values * repeats for name, (values, _, _) in COLUMNS.items()}


def numbers(repeats=1):
    return np.array([expected * repeats for _, _, expected in COLUMNS.values()]).T


def schema_of(X, categorical_features="from_dtype"):
    return read_training_table(X, categorical_features).schema


def read(X, schema):
    return encode_table(X, schema, "Model").values


@each_frame
def test_every_library_gives_the_same_types_and_numbers(make):
    table = read_training_table(make(cells()))
    assert table.schema.names == tuple(COLUMNS)
    assert table.schema.all_types == tuple(type_ for _, type_, _ in COLUMNS.values())
    assert_array_equal(table.values, numbers())


@each_frame
@short_and_long
def test_columns_are_matched_by_name_and_extras_ignored(make, repeats):
    given = {"extra": [[1], [2], [3]] * repeats} | dict(reversed(cells(repeats).items()))
    assert_array_equal(read(make(given), schema_of(pd.DataFrame(cells()))), numbers(repeats))


@short_and_long
def test_lists_and_object_arrays(repeats):
    rows = [list(row) for row in zip(*cells(repeats).values(), strict=True)]
    for X in (rows, np.array(rows, dtype=object)):
        table = read_training_table(X)
        assert_array_equal(table.values, numbers(repeats))
        assert_array_equal(read(X, table.schema), numbers(repeats))


def test_a_dict_or_a_frames_row_is_one_row():
    frame = pd.DataFrame(cells())
    schema = schema_of(frame)
    records = pa.table(cells()).to_pylist()
    assert_array_equal(read(records, schema), numbers())
    for i, record in enumerate(records):
        assert_array_equal(read(record | {"extra": object()}, schema), numbers()[[i]])
        assert_array_equal(read(frame.iloc[i], schema), numbers()[[i]])
    assert pickle.loads(pickle.dumps(schema)) == schema


def test_a_dict_from_json_may_spell_dates_in_iso_8601():
    schema = schema_of(pd.DataFrame(cells())[["day", "zoned", "clock"]])
    row = {"day": "1970-01-03", "zoned": "1970-01-02T00:00Z", "clock": "12:00"}
    assert_array_equal(read(row, schema), [[2 * DAY, DAY, DAY / 2]])


@pytest.mark.parametrize(
    "X",
    [
        pd.DataFrame({"c": pd.Categorical(["high", None, "low"], ["low", "mid", "high"], ordered=True)}),
        pl.DataFrame({"c": pl.Series(["high", None, "low"], dtype=pl.Enum(["low", "mid", "high"]))}),
        pa.table({"c": pa.DictionaryArray.from_arrays([2, None, 0], ["low", "mid", "high"], ordered=True)}),
    ],
)
def test_ordered_levels_keep_their_order(X):
    table = read_training_table(X)
    assert table.schema.types == {0: ColumnType("ordered", ("low", "mid", "high"))}
    assert_array_equal(table.values[:, 0], [2, nan, 0])
    assert read({"c": "mid"}, table.schema) == 1


@short_and_long
def test_levels_are_matched_by_value_and_unseen_ones_are_missing(repeats):
    schema = schema_of(pd.DataFrame({"c": pd.Categorical(["q", "p"], ["unused", "q", "p"])}))
    assert schema.types[0].levels == ("p", "q")
    values = ["q", "new", "p", "unused"] * repeats
    for X in (pd.DataFrame({"c": values}, dtype="category"), pl.DataFrame({"c": values}, {"c": pl.Categorical})):
        assert_array_equal(read(X, schema)[:, 0], [1, nan, 0, nan] * repeats)


def test_levels_are_plain_values():
    X = pd.DataFrame({"n": np.float32([2, 0.5]), "t": pd.to_datetime(["2020-01-01"] * 2), "b": [True, False]})
    X["cut"] = pd.cut([1, 5], [0, 2, 9])
    table = read_training_table(X, ["n", "t", "b"])
    levels = [type_.levels for type_ in table.schema.all_types]
    assert repr(levels) == repr([(0.5, 2), (date(2020, 1, 1),), (False, True), ("(0, 2]", "(2, 9]")])
    assert_array_equal(read(X, table.schema), table.values)


@pytest.mark.parametrize("listed", [[1], [False, True], np.array([1], np.uint8)])
def test_categories_in_a_numeric_array(listed):
    table = read_training_table(np.array([[1.5, 30], [2.5, -7], [3.5, nan]]), listed)
    assert table.schema.types == {1: ColumnType("category", (-7, 30))}
    assert_array_equal(read(np.array([[0, 30], [0, 8]]), table.schema), [[0, 1], [0, nan]])
    with pytest.raises(NotImplementedError, match="sparse"):
        read(sparse.csr_array(np.eye(2)), table.schema)
    with pytest.raises(ValueError, match="sparse"):
        schema_of(sparse.csr_array(np.eye(2)), listed)


@pytest.mark.parametrize(
    ("listed", "message"),
    [
        ([2], "holds 2"),
        ([True], "mask"),
        ([0.5], "bool, int or str"),
        (["colr"], "Did you mean 'color'"),
        (None, "'red'"),
    ],
)
def test_bad_categorical_features(listed, message):
    with pytest.raises(ValueError, match=message):
        schema_of(pd.DataFrame({"color": ["red", "tan"], "n": [1, 2]}), listed)


@each_frame
@short_and_long
@pytest.mark.parametrize(
    ("fitted", "given"),
    [
        ("float", "text"),
        ("text", "int"),
        ("day", "int"),
        ("float", "span"),
        ("moment", "zoned"),
        ("zoned", "moment"),
    ],
)
def test_a_column_of_another_kind_is_refused(make, repeats, fitted, given):
    schema = schema_of(pd.DataFrame({"c": cells()[fitted]}))
    with pytest.raises(ValueError, match=r"Column 'c' holds .* in row 0, (but|which is not a number)"):
        read(make({"c": cells(repeats)[given]}), schema)


@short_and_long
@pytest.mark.parametrize("gap", [None, nan, pd.NA, pd.NaT])
def test_a_column_of_gaps_fits_any_kind(gap, repeats):
    X = pd.DataFrame({name: [gap] * repeats for name in COLUMNS})
    assert np.isnan(read(X, schema_of(pd.DataFrame(cells())))).all()


def test_another_time_zone_is_the_same_instant():
    schema = schema_of(pd.DataFrame({"t": cells()["zoned"]}))
    assert read({"t": datetime(1970, 1, 2, tzinfo=UTC)}, schema) == DAY


def test_missing_and_duplicate_columns_are_named():
    X = pd.DataFrame({"age": [1.0], "income": [2.0]})
    for given in (X.rename(columns={"income": "Income"}), {"age": 1, "Income": 2}):
        with pytest.raises(ValueError, match=r"lacks the column 'income'.*Did you mean 'Income'"):
            read(given, schema_of(X))
    with pytest.raises(ValueError, match="2 columns named 'age'"):
        schema_of(X[["age", "age"]])
    with pytest.raises(ValueError, match="2 columns named 'age'"):
        read(X[["age", "age", "income"]], schema_of(X))


@pytest.mark.parametrize("make", [FRAMES[name] for name in ("objects", "polars", "arrow", "pandas-arrow")])
@pytest.mark.parametrize("last", [0, None])
def test_integers_that_float64_merges_are_refused(make, last):
    X = make({"id": [2**60, 2**60 + 1, last]})
    with pytest.raises(ValueError, match=f"Column 'id' holds {2**60} and {2**60 + 1}"):
        schema_of(X)
    assert schema_of(X, ["id"]).types[0].levels[-2:] == (2**60, 2**60 + 1)


@pytest.mark.parametrize(
    ("values", "cell"),
    [
        (["1.5", "2.5", "oops", "4"], "'oops' in row 2"),
        ([1.5, 2.5, "oops", 4], "'oops' in row 2"),
        (["1", "2", "x", "4"], "'x' in row 2"),
        (["1.5", "-", "-", "4"], "'-' in row 1"),
        (["4%", "5", "6%"], "'5' in row 1, but also '4%'"),
        (["900", "1,200", "13,000"], "'1,200' in row 1"),
        (["$5", "7.50 €"], r"'7.50 €' in row 1, but also '\$5'"),
        ([*map(str, range(40)), *["unknown"] * 60], "'unknown' in row 40"),
    ],
)
def test_numbers_spoilt_by_text_are_refused(values, cell):
    X = pd.DataFrame({"c": values})
    with pytest.raises(ValueError, match=f"Column 'c' holds {cell}"):
        schema_of(X)
    assert schema_of(X, ["c"]).types[0].kind == schema_of(X.astype("category")).types[0].kind == "category"


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (["2", "3", "4", "5more"] * 5, "category"),
        (["01234", "99501", "10001"], "category"),
        (["1", "2", "3"], "category"),
        (["10-19", "20-29"], "category"),
        (["1.5", "2", "-3e2"], "number"),
        (["2024-01-05", "2023-12-31"], "date"),
    ],
)
def test_kind_of_a_text_column(values, kind):
    assert schema_of(pd.DataFrame({"c": values})).type_of(0).kind == kind


def test_many_whole_numbers_as_text_are_pointed_out():
    with pytest.warns(UserWarning, match="50 categories"):
        schema_of(pd.DataFrame({"c": list(map(str, range(50)))}))


def test_a_numpy_string_array_may_hold_numbers():
    assert_array_equal(read_training_table(np.array([[1, "b"], [20, "a"]])).values, [[1, 1], [20, 0]])


def test_masked_values_are_missing():
    assert_array_equal(read_training_table(np.ma.masked_equal([[1, 2], [3, 4]], 3)).values, [[1, 2], [nan, 4]])


def test_other_objects_are_refused():
    with pytest.raises(TypeError, match=r"Column 'c' holds .* in row 1, of type dict"):
        schema_of(pd.DataFrame({"c": [1, {}]}))


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_float32_is_not_widened(make):
    X = make({"a": np.arange(40, dtype=np.float32), "b": np.ones(40, np.float32)})
    table = read_training_table(X)
    assert table.values.dtype == read(X, table.schema).dtype == np.float32


LONG = [Decimal(2**60), Decimal(2**60 + 1)]


@pytest.mark.parametrize(
    "X",
    [[[2**60, 0.5], [2**60 + 1, 0.5]], pd.DataFrame({"id": LONG}), pa.table({"id": LONG})],
    ids=["among floats", "decimals", "arrow decimals"],
)
def test_long_integers_are_not_merged_on_the_way_in(X):
    with pytest.raises(ValueError, match=f"{2**60} and {2**60 + 1}, which float64 cannot tell apart"):
        read_training_table(X)


def test_large_numbers_that_stay_apart_are_read():
    rows = [[1e300, 2**60], [nan, 0.5]]
    assert_array_equal(read_training_table(rows).values, rows)
    decimals = pa.table({"id": [Decimal(2**60), None, Decimal("0.5")]})
    assert_array_equal(read_training_table(decimals).values[:, 0], [2**60, nan, 0.5])


def test_a_declared_level_that_no_row_has_is_unseen():
    X = pd.DataFrame({"fruit": pd.Categorical(["fig", "pear", "lime"])})
    schema = read_training_table(X[:2]).schema
    assert schema.type_of(0).levels == ("fig", "pear")
    assert_array_equal(encode_table(X, schema, "it").values[:, 0], [0, 1, nan])


@pytest.mark.parametrize("as_arrow", [False, True])
def test_a_frame_of_floats_is_read_whole_with_its_gaps_and_by_name(as_arrow):
    frame = pl.DataFrame({"a": [0.1, None, 2.0], "b": pl.Series([1.5, 2.5, None], dtype=pl.Float32)})
    wider = frame.with_columns(note=pl.lit("text")).select("b", "note", "a")
    frame, wider = (frame.to_arrow(), wider.to_arrow()) if as_arrow else (frame, wider)
    expected = [[0.1, 1.5], [np.nan, 2.5], [2.0, np.nan]]
    assert_array_equal(as_frame(frame).floats(None), expected)
    assert_array_equal(as_frame(wider).floats([2, 0]), expected)
    assert as_frame(wider).floats(None) is None


@pytest.mark.parametrize("make", [lambda table: table, pl.from_arrow], ids=["Arrow", "Polars"])
@pytest.mark.parametrize(
    "column",
    [
        pa.array(np.arange(20) * 10**17, pa.timestamp("us")),
        pa.array(pd.period_range("2020-01-01", periods=20).array),
    ],
    ids=["past the year 9999", "periods"],
)
def test_one_row_reads_what_python_values_cannot_hold(column, make):
    if make is pl.from_arrow and not hasattr(pl, "Extension"):
        pytest.skip("An older Polars itself fails on these values.")
    frame = make(pa.table({"when": column}))
    table = read_training_table(frame)
    assert_array_equal(encode_table(frame[19:], table.schema, "model").values, table.values[19:])
