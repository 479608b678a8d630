"""A value has one reading, alone or in a batch, and the column's spelling stays with the model."""

import pickle
import warnings
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import hornbeam as hb
from hornbeam.data.encoding import UnseenLevelsWarning
from hornbeam.data.schema import ColumnType, Schema, Spelling
from hornbeam.data.table import encode_table, read_training_table

nan, THIS_YEAR = np.nan, date.today().year


def days(*dates):
    return [(date(*parts) - date(1970, 1, 1)).days * 86_400e6 for parts in dates]


def read(values, type_):
    """Return the numbers of some values, having checked that each way to pass them gives the same."""
    schema = Schema(1, ("c",), {0: type_})
    alone = [encode_table({"c": value}, schema, "it")[0].item() for value in values]
    tables = [pd.DataFrame({"c": pd.Series(values * n, dtype=object)}) for n in (1, 20)]
    if all(isinstance(value, str) for value in values):
        tables += [make({"c": values * n}) for make in (pd.DataFrame, pl.DataFrame) for n in (1, 20)]
    for X in tables:
        assert_array_equal(encode_table(X, schema, "it").values[: len(values), 0], alone)
    return alone


@pytest.mark.parametrize(
    ("texts", "kind", "expected"),
    [
        (["$29.85", "-$1,200", "($3)", "$-0.5", "7", "n/a"], "number", [29.85, -1200, -3, -0.5, 7, nan]),
        (["1,50 €", "1.200 €", "12 345,5\xa0€"], "number", [1.5, 1200, 12345.5]),
        (["5%", "5.1 %", "0", "\u22123%"], "number", [0.05, 0.051, 0, -0.03]),
        ([f"{k}.5 mm" for k in range(11)], "number", np.arange(11) + 0.5),
        ([" $(300.00)", " $-   ", " $  1,200.50 "], "number", [-300, 0, 1200.5]),
        (["1970-01-01 00:00:01 UTC"], "datetime", [1e6]),
        (["1/13/1970 0:01", "1/14/1970 0:00", "1/15/1970"], "datetime", [1036_860e6, 1123_200e6, 1209_600e6]),
        (["1", "?", " 4 ", "\uff15"], "number", [1, nan, 4, 5]),
        (["1,00,000.5", "1e3"], "number", [100_000.5, 1000]),
        (["2024-01", "2023-12"], "date", days((2024, 1, 1), (2023, 12, 1))),
        (["Jan 2024", "Dec 2023"], "date", days((2024, 1, 1), (2023, 12, 1))),
        (["21.02.24", "01.03.23"], "date", days((2024, 2, 21), (2023, 3, 1))),
        (["2/13/2024", "2/1/2024", "2024-03-01"], "date", days((2024, 2, 13), (2024, 2, 1), (2024, 3, 1))),
        (["13/01/9999", "13/01/1000"], "date", days((9999, 1, 13), (1000, 1, 13))),
        (["1970-01-01T01:00+01:00", "1970-01-01 00:00:01Z"], "datetime", [0, 1e6]),
        (["9:30", "1:00:01 PM"], "time", [34_200e6, 46_801e6]),
    ],
)
def test_text_that_spells_measurements(texts, kind, expected):
    table = read_training_table(pd.DataFrame({"c": texts}))
    assert table.schema.type_of(0).kind == kind
    assert_array_equal(table.values[:, 0], expected)
    assert_array_equal(read(texts, table.schema.type_of(0)), expected)


@pytest.mark.parametrize(
    "texts",
    [
        ["003.1", "03.1", "250.0"],
        ["2010-11", "2011-12", "2012-13"],
        ["1.2.10", "1.3.11"],
        ["36 months", "60 months"],
        ["1st", "2nd", "3rd"],
        ["12A", "14A"],
        ["A1", "B2"],
        ["Room 12", "Room 14"],
        ["2005-06", "2006-07"],
        ["10.12.10", "10.11.11", "10.13.11"],
        ["192.168.135.195", "192.168.135.196"],
        ["+34 695 536 872", "+34 695 536 873"],
        ["(212)", "(646)"],
        ["1:10", "1:20"],
        ["1.6L", "2.0L"],
        [f"{k} Broadway" for k in range(1, 30)],
    ],
)
def test_codes_stay_categories(texts):
    assert read_training_table(pd.DataFrame({"c": texts})).schema.types[0].levels == tuple(sorted(texts))


@pytest.mark.parametrize(
    "years",
    [range(-77, -26), range(-97, -87), range(-99, 1), range(-4, 1), range(-3, 31), [-72]],
    ids=["births", "old births", "a century", "recent", "due dates", "one"],
)
def test_two_digit_years_lie_in_the_past_unless_they_run_through_the_present(years):
    years = [THIS_YEAR + year for year in years]
    table = read_training_table(pd.DataFrame({"c": [f"25/03/{year % 100:02}" for year in years]}))
    assert_array_equal(table.values[:, 0], days(*((year, 3, 25) for year in years)))


@pytest.mark.parametrize("texts", [["01/02/2024", "03/04/2024"], ["2024-01-01", "2024-01-02", "unknown"]])
def test_dates_that_cannot_be_read_are_pointed_out(texts):
    with pytest.warns(UserWarning, match="Column 'c' holds .* read as categories"):
        assert read_training_table(pd.DataFrame({"c": texts})).schema.types[0].kind == "category"


def test_a_given_format_comes_before_iso_8601(tmp_path):
    (tmp_path / "t.csv").write_text("day\n2024-03-01\n")
    assert hb.read_table(tmp_path / "t.csv", date_format="%Y-%d-%m")["day"][0] == date(2024, 1, 3)


def test_recent_short_years_leave_room_for_the_next_ones():
    type_ = read_training_table(pd.DataFrame({"c": [f"25/03/{THIS_YEAR % 100:02}"]})).schema.types[0]
    assert read([f"25/03/{(THIS_YEAR + 9) % 100:02}"], type_) == days((THIS_YEAR + 9, 3, 25))


def test_marks_for_a_gap_hold_for_text_and_for_typed_values():
    spelling = Spelling(missing=("-200", "-99.9", "lost"), decimal="comma")
    values = [-200, -200.0, "-200,0", " lost ", -99.9, np.float32(-99.9), "1.500", 1.5]
    assert_array_equal(read(values, ColumnType(spelling=spelling)), [*[nan] * 6, 1500, 1.5])
    schema = Schema(1, None, {0: ColumnType(spelling=spelling)})
    for dtype in (np.float64, np.float32):
        assert_array_equal(
            encode_table(np.array([[-200], [-99.9], [2]] * 9, dtype), schema, "it")[0][:3, 0], [nan, nan, 2]
        )
    never = ColumnType("date", spelling=Spelling(missing=("9999-12-31",)))
    assert_array_equal(read([date(9999, 12, 31), "9999-12-31", date(1970, 1, 1)], never), [nan, nan, 0])


@pytest.mark.parametrize(
    ("text", "spelling"),
    [
        ("1,234", Spelling()),
        ("1,5", Spelling()),
        ("12.5", Spelling(decimal="comma")),
        ("5 kg", Spelling(unit="mm")),
        ("5%", Spelling()),
        ("5", Spelling(unit="%")),
        ("€5", Spelling(unit="$")),
    ],
)
@pytest.mark.parametrize("n_rows", [1, 40])
def test_a_number_in_another_spelling_is_refused(text, spelling, n_rows):
    schema = Schema(1, ("c",), {0: ColumnType(spelling=spelling)})
    with pytest.raises(ValueError, match=f"Column 'c' holds '{text}' in row 0"):
        encode_table(pd.DataFrame({"c": [text] * n_rows}), schema, "it")


@pytest.mark.parametrize(
    ("levels", "values", "expected"),
    [
        (("fixed", "none"), ["Fixed", " FIXED\xa0", "None ", "fix", "NA"], [0, 0, 1, nan, nan]),
        (("Ab", "aB", "c"), ["aB", "ab", "C", " Ab"], [1, nan, 2, 0]),
        (("Zürich", "ΟΔΟΣ"), ["ZU\u0308RICH", "οδος", "Zürich".encode()], [0, 1, 0]),
        (("007", "2", "5more"), [7, 2.0, 3, "7"], [0, 1, nan, nan]),
        (("false", "true"), [True, False], [1, 0]),
        ((2, 30), ["2", " 30.0", "4", "", Decimal(2)], [0, 1, nan, nan, 0]),
        (
            (0.1, float(np.float32(0.2))),
            [np.float32(0.1), 0.1, 0.2, np.float32(0.2), 0.1000001],
            [0, 0, 1, 1, nan],
        ),
        ((date(2024, 1, 1),), ["2024-01-01", pd.Timestamp("2024-01-01"), datetime(2024, 1, 1, 1)], [0, 0, nan]),
        ((datetime(2024, 1, 1, tzinfo=UTC),), ["2024-01-01T01:00+01:00"], [0]),
        (
            (timedelta(30), time(9)),
            [pd.Timedelta(days=30), np.timedelta64(30, "D"), "30 days", time(9)],
            [0, 0, 0, 1],
        ),
        (("(0, 18]", "(18.0, 65.0]"), [pd.Interval(0.0, 18.0), pd.Interval(18, 65)], [0, 1]),
        (("b'sun'", "30 days 00:00:00"), [b"sun", pd.Timedelta(days=30)], [0, 1]),  # as format 1 has them
    ],
)
def test_a_value_finds_its_level(levels, values, expected):
    assert_array_equal(read(values, ColumnType("category", levels)), expected)


@pytest.mark.parametrize("kind", ["datetime", "duration", "time"])
@pytest.mark.parametrize("as_levels", [False, True])
def test_nanoseconds_are_cut_off_alike_in_any_batch(kind, as_levels):
    dtype = {"datetime": pl.Datetime("ns"), "duration": pl.Duration("ns"), "time": pl.Time}[kind]
    ticks = np.array([1500, 2999, 7001]) * (1 if kind == "time" else -1)
    X = pl.DataFrame({"c": pl.Series(np.tile(ticks, 9)).cast(dtype)})
    table = read_training_table(X, ["c"] * as_levels)
    for few in (X[:3], X[:3].to_arrow()):
        assert_array_equal(encode_table(few, table.schema, "it").values, table.values[:3])


def test_many_unseen_levels_are_pointed_out_unless_training_had_many_rare_ones():
    def warnings_for(fitted, given):
        tree = hb.DecisionTreeRegressor().fit(pd.DataFrame({"job": fitted}), range(len(fitted)))
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UnseenLevelsWarning)
            tree.predict(pd.DataFrame({"job": given}))
        return [str(warning.message) for warning in caught]

    usual, rare = ["clerk", "cook"] * 50, [f"job {k}" for k in range(100)]
    for repeats in (3, 50):
        [message] = warnings_for(usual, ["chef", "cook"] * repeats)
        assert f"'job' has levels that the model has not seen in {repeats} of {2 * repeats} rows" in message
    assert not warnings_for(usual, ["chef"] * 3 + usual)
    assert not warnings_for(usual, [None, "NA", "COOK"] * 50)
    assert not warnings_for(usual + rare, ["chef", "cook"] * 50)


@pytest.mark.parametrize("labels", [(2022, 2023), (0, 1), (("a", 1), ("a", 2)), ("age", 1)], ids=str)
def test_columns_are_matched_by_any_label(labels):
    X = pd.DataFrame({labels[0]: [0.0, 1] * 9, labels[1]: [1.0, 0] * 9})
    tree = pickle.loads(pickle.dumps(hb.DecisionTreeClassifier().fit(X, [0, 1] * 9)))
    for given in (X.iloc[:, ::-1], X.iloc[:, ::-1].to_dict("records"), X.to_numpy(), pd.DataFrame(X.to_numpy())):
        assert tree.predict(given).tolist() == [0, 1] * 9
    if labels != (0, 1):
        assert tree.predict(X.iloc[1, ::-1]).tolist() == [1]
        with pytest.raises(ValueError, match="lacks the column"):
            tree.predict(X.set_axis([7, 8], axis=1))


@pytest.mark.parametrize("gap", [nan, None, pd.NaT])
@pytest.mark.parametrize("later", ["fragile", 1.5, date(2024, 1, 1)])
def test_a_column_that_was_empty_takes_any_value_and_a_warm_start_learns_from_it(gap, later):
    X = pd.DataFrame({"x": [1.0, 2.0] * 10, "remark": [gap] * 20})
    forest = hb.ExtraTreesClassifier(1, warm_start=True, random_state=0).fit(X, [0, 1] * 10)
    for n_rows in (1, 20):
        assert_array_equal(forest.predict(X.assign(remark=later)[:n_rows]), ([0, 1] * 10)[:n_rows])
    X = pd.DataFrame({"x": 1.0, "remark": [None, later] * 10})
    assert forest.set_params(n_estimators=5).fit(X, [0, 1] * 10).score(X, [0, 1] * 10) == 1


@pytest.mark.parametrize(
    "labels",
    [
        np.array([b"no", b"yes"], object),
        np.array([b"no", b"yes"]),
        np.array(["2020-01-01", "2020-01-01T00:00:00.000000001"], "M8[ns]"),
        np.array([1, 2], "m8[D]"),
        np.array([date(2020, 1, 1), date(2021, 1, 1)]),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_any_labels_can_be_scored_and_weighed(labels):
    X, y = np.arange(8.0)[:, None], labels.repeat(4)
    assert hb.DecisionTreeClassifier().fit(X, y).score(X, np.roll(y, 1), np.arange(8)) == 24 / 28
    for keys in (labels, pd.Series(labels)):
        tree = hb.DecisionTreeClassifier(class_weight={keys[0]: 1, keys[1]: 3}).fit(0 * X, y)
        assert tree.predict_proba([[0]]).tolist() == [[0.25, 0.75]]
    costly = hb.C50Classifier(costs={(labels[1], labels[0]): 9}).fit(0 * X, y)
    assert costly.predict([[0]])[0] == labels[1]


def test_the_spelling_is_saved_with_the_model(tmp_path):
    table = read_training_table(pd.DataFrame({"km": ["900,5", "1.500"] * 3}))
    marked = replace(table.schema, types={0: table.schema.types[0].spelt(missing=("-1",), encoding="cp1252")})
    hb.save(hb.DecisionTreeRegressor().fit(table._replace(schema=marked), [0, 1] * 3), tmp_path / "m.hbm")
    assert hb.load(tmp_path / "m.hbm").model_.schema == marked
