"""ONNX graphs and scikit-learn estimators read a value as the model's schema does."""

import pickle
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from deployed import assert_same, onnx_session
from numpy.testing import assert_array_equal
from sklearn import tree

import hornbeam as hb
from hornbeam.data.cells import SPACES
from hornbeam.data.schema import ColumnType, Schema, Spelling
from hornbeam.data.table import Table

pytestmark = pytest.mark.filterwarnings("ignore::hornbeam.data.encoding.UnseenLevelsWarning")
HAS_CATEGORIES = "categorical_features" in tree.DecisionTreeClassifier().get_params()
needs_categories = pytest.mark.skipif(not HAS_CATEGORIES, reason="scikit-learn splits categories from 1.10")
EXPORTS = ["onnx", pytest.param("sklearn", marks=needs_categories)]
nan = np.nan


def telling_apart(type_, numbers=None, names=("c",)):
    """Return a tree that predicts the position of each level, or of each of some numbers, and -1 for a gap."""
    numbers = np.array([*(numbers or range(len(type_.levels))), nan])
    table = Table(numbers[:, None], Schema(1, names, {0: type_}))
    return hb.DecisionTreeRegressor().fit(table, [*range(len(numbers) - 1), -1])


def on_texts(export, model, texts):
    if export == "onnx":
        return onnx_session(model).run(None, {"c": np.array(texts, object)})[0]
    return hb.to_sklearn(model).predict(pd.DataFrame({"c": texts}))


def assert_reads_alike(export, type_, texts):
    model = telling_apart(type_)
    expected = model.predict(pd.DataFrame({"c": texts}))
    assert_array_equal(on_texts(export, model, texts), expected)
    return expected


@pytest.mark.parametrize("export", EXPORTS)
@pytest.mark.parametrize("n_levels", [1, 7, 8, 26, 27, 200])
def test_near_matches_in_any_alphabet(export, n_levels):
    rng = np.random.default_rng(n_levels)
    letters = [
        *"aAkK\u212asS\u017f\xdf\u1e9eiI\u0130\u0131\u0307\u03c3\u03c2\u03a3\xe9\xc9e\u0301\xb5\u03bc\u044f字"
    ]
    letters += [*" \xa0\n.*\\(]|-'\0", "\U00010400"]

    def words(n):
        return ["".join(letters[k] for k in rng.integers(0, len(letters), rng.integers(0, 4))) for _ in range(n)]

    levels = tuple(dict.fromkeys(["Fixed", *words(9 * n_levels)]))[:n_levels]
    changes = [str, str.upper, str.lower, str.swapcase, str.casefold, lambda text: f"{SPACES}{text}\u200b "]
    texts = [change(level) for level in levels for change in changes] + words(2000) + ["NA", "None", "nan"]
    texts = [text for text in texts if export == "onnx" or "\0" not in text]  # pandas ends a string there
    found = assert_reads_alike(export, ColumnType("category", levels), texts)
    assert found[:6].tolist() == [0] * 6


@pytest.mark.parametrize("export", EXPORTS)
def test_a_mark_comes_between_exact_and_near_matches(export):
    type_ = ColumnType("category", ("lost", "none"), spelling=Spelling(missing=("LOST",)))
    found = assert_reads_alike(export, type_, ["lost", " LOST", "Lost", "None", "NA"])
    assert found.tolist() == [0, -1, 0, 1, -1]


@pytest.mark.parametrize("export", EXPORTS)
@pytest.mark.parametrize(
    ("levels", "texts", "expected"),
    [
        (
            (date(2024, 1, 1), datetime(2024, 1, 1, 9, 30), datetime(2024, 1, 1, 0, 0, 0, 120_000)),
            [
                "2024-01",
                " 2024-01-01 00:00:00.000",
                "2024-01-01T09:30",
                "2024-01-01 00:00:00.120000999",
                "2024-01-02",
            ],
            [0, 0, 1, 2, -1],
        ),
        (
            (timedelta(30), timedelta(hours=-1), timedelta(seconds=1.5)),
            ["30 days", "30 days, 0:00:00", "-1 days +23:00:00", "0:00:01.500000", "0 days 00:00:01.5", "3 days"],
            [0, 0, 1, 2, 2, -1],
        ),
        ((time(9), time(19, 0, 1)), ["09:00:00", "9:00", "19:00:01.000", "19:00", ""], [0, 0, 1, -1, -1]),
        ((0, 1.5, 1e-05, "5more"), ["-0.0", "1.50", "1e-05", "5MORE", "15", "6more"], [0, 1, 2, 3, -1, -1]),
        ((2**60, 2**60 + 1), [str(2**60 + 1), str(2**60), str(2**60 + 2)], [1, 0, -1]),
        ((True, "maybe"), ["True", "true", "Maybe", "False"], [0, 0, 1, -1]),
        ((date(2024, 1, 1), "2024-01-01 ", "never"), ["2024-01-01", "2024-01-01 00:00", "Never"], [1, 0, 2]),
        (("(0, 18]", "30 days 00:00:00"), ["(0.0, 18.0]", "30 days"], [0, 1]),
    ],
)
def test_levels_that_are_not_text_in_each_way_to_write_them(export, levels, texts, expected):
    assert assert_reads_alike(export, ColumnType("category", levels), texts).tolist() == expected


@pytest.mark.parametrize("export", EXPORTS)
def test_instants_at_any_offset(export):
    rng = np.random.default_rng(0)
    steps = rng.integers(-9, 9, 40) * rng.choice([1, 10**3, 10**6, 9 * 10**8, 10**11, 10**14], 40)
    moments = list({datetime(2024, 3, 1, tzinfo=UTC) + timedelta(microseconds=step) for step in steps.tolist()})
    zones = [timezone(timedelta(minutes=15 * k)) for k in range(-56, 57, 7)]
    texts = [one.astimezone(zone).isoformat(gap) for one in sorted(moments) for zone in zones for gap in " T"]
    texts += ["2024-03-01T00:00Z", "2024-03-01 05:30:00+0530", "2024-02-29 19:00:00.000-05", "NaT"]
    levels = tuple(sorted({datetime(2024, 3, 1, tzinfo=UTC), *sorted(moments)[::2]}))
    assert set(assert_reads_alike(export, ColumnType("category", levels), texts)) == {-1, *range(len(levels))}


@pytest.mark.parametrize("export", EXPORTS)
@pytest.mark.parametrize(
    ("level", "text"), [(date(2024, 1, 1), "20240101"), (timedelta(2), "48h"), (time(21), "9:00 PM")]
)
def test_another_way_to_write_such_a_level_is_refused_by_name(export, level, text):
    model = telling_apart(ColumnType("category", (level,)))
    assert model.predict({"c": text}) == 0
    with pytest.raises(Exception, match="Column 'c' holds text that this export cannot read"):
        on_texts(export, model, ["", text])


@pytest.mark.parametrize("frequency", ["Y", "Y-JUN", "Q", "Q-MAR", "M", "W", "D", "h"])
def test_periods_are_read_as_they_print(frequency, tmp_path):
    periods = pd.Series(pd.period_range("2024-01-01", periods=6, freq=frequency))
    X = pd.DataFrame({"c": periods.astype("category")})
    hb.save(hb.DecisionTreeRegressor().fit(X[:5], range(5)), tmp_path / "m.hbm")
    model = hb.load(tmp_path / "m.hbm")
    assert_array_equal(model.predict(X.astype(str)[:5]), range(5))
    assert_array_equal(on_texts("onnx", model, periods.astype(str)), model.predict(X))


def test_the_text_of_dropped_levels_does_not_travel():
    X = pd.DataFrame({"x": [1, 2], "c": [b"secret", b"secret"]})
    assert b"secret" not in pickle.dumps(hb.DecisionTreeRegressor().fit(X, [1, 2]))


def test_a_graph_takes_no_rows():
    assert on_texts("onnx", telling_apart(ColumnType("category", ("a", "b"))), []).shape == (0,)


def test_a_graph_grows_as_the_levels_do():
    def bytes_per_level(n):
        model = telling_apart(ColumnType("ordered", tuple(f"product {k:06}" for k in range(n))), [0, n - 1])
        assert on_texts("onnx", model, ["PRODUCT 000000", f" Product {n - 1:06}", "product"]).tolist() == [
            0,
            1,
            -1,
        ]
        return hb.to_onnx(model).ByteSize() / n

    assert bytes_per_level(10_000) < bytes_per_level(100)


def test_levels_in_either_width_of_float():
    model = telling_apart(ColumnType("category", (0.1, float(np.float32(0.2)), 3)), names=None)
    X = np.array([0.1, np.float32(0.1), 0.2, np.float32(0.2), 3, 0.3, nan])[:, None]
    assert model.predict(X).tolist() == [0, 0, 1, 1, 2, -1, -1]
    assert_same("onnx", model, X)


@pytest.mark.parametrize("names", [None, ("c",)])
def test_marks_for_a_gap_in_a_graph(names):
    model = telling_apart(ColumnType(spelling=Spelling(missing=("-200", "-99.9", "lost"))), [-500, 5], names)
    X = np.array([-200, -99.9, np.float32(-99.9), -500, 5])[:, None]
    assert model.predict(X).tolist() == [-1, -1, -1, 0, 1]
    assert_same("onnx", model, pd.DataFrame(X, columns=names) if names else X)
    model = telling_apart(ColumnType("date", spelling=Spelling(missing=("9999-12-31",))), [0, 1e15])
    assert_same("onnx", model, pd.DataFrame({"c": [date(9999, 12, 31), date(2024, 1, 1)]}))


def test_an_empty_column_leaves_the_inputs_as_they_are():
    X = pd.DataFrame({0: [1.0, 2.0], 1: nan})
    assert [port.name for port in hb.to_onnx(hb.DecisionTreeRegressor().fit(X, [1, 2])).graph.input] == ["X"]
    ports = onnx_session(hb.DecisionTreeRegressor().fit(X.add_prefix("c"), [1, 2])).get_inputs()
    assert [port.type for port in ports] == ["tensor(double)"] * 2


@pytest.mark.parametrize("learner", [hb.DecisionTreeRegressor(), hb.ExtraTreesRegressor(2)], ids=str)
def test_to_sklearn_reads_spelt_numbers_marks_and_empty_columns(learner):
    types = {
        0: ColumnType(spelling=Spelling(missing=("-200", "lost"), decimal="comma", unit="€")),
        2: ColumnType("datetime", was_empty=True),
    }
    numbers = np.array([[-3, 0, nan], [1.5, 0, nan], [1500, 0, nan], [nan, 0, nan]])
    model = learner.fit(Table(numbers, Schema(3, ("price", "x", "empty"), types)), range(4))
    if not HAS_CATEGORIES:
        with pytest.raises(ValueError, match="'price' has a unit"):
            hb.to_sklearn(model)
        return
    converted = hb.to_sklearn(model)
    for prices in (
        ["(3 €)", "1,50 €", "1.500", " lost", "-200,0", "N/A", None],
        [-3, 1.5, 1500, *[-200] * 3, nan],
    ):
        X = pd.DataFrame({"price": prices, "x": 0.0, "empty": "fragile"})
        for one in (model, converted, hb.from_sklearn(converted)):
            assert one.predict(X).tolist() == [0, 1, 2, 3, 3, 3, 3]


@needs_categories
@pytest.mark.parametrize(("decimal", "unit"), [("comma", ""), ("point", "$"), (None, "$"), ("point", "%")])
def test_to_sklearn_refuses_the_numbers_that_predict_refuses(decimal, unit):
    model = telling_apart(
        ColumnType(spelling=Spelling(decimal=decimal, unit=unit)), [0, 0.1, 3, 12, 30, 120, 1200]
    )
    converted = hb.to_sklearn(model)
    for text in ["12.5", "3,5", "0.500", "1,200", "1.200", "1\xa0200", "1 2", "$3", "€3", "7%", "(3", "1E2", "-"]:
        X = pd.DataFrame({"c": [text]})
        try:
            expected = model.predict(X)
        except ValueError:
            with pytest.raises(ValueError, match="'c'"):
                converted.predict(X)
        else:
            assert converted.predict(X) == expected


@needs_categories
def test_a_converted_model_needs_no_hornbeam_and_takes_any_frame():
    columns = {
        "x": [1.0, 2, 3, 4],
        "code": ["007", "2", "a", None],
        "day": [date(2024, 1, k) for k in (1, 2, 1, 3)],
    }
    X = pd.DataFrame(columns)
    model = hb.ExtraTreesRegressor(9, categorical_features=["code", "day"], random_state=0).fit(X, range(4))
    pickled = pickle.dumps(hb.to_sklearn(model))
    assert b"hornbeam" not in pickled
    for given in (X, pl.DataFrame(columns), pa.table(columns), X.assign(code=[7, 2, 3, nan]), X.assign(code="7")):
        assert_array_equal(pickle.loads(pickled).predict(given), model.predict(given))


@needs_categories
@pytest.mark.parametrize(
    "values",
    [
        pd.cut([20, 40, 70], [0, 30, 50, 100]),
        pd.date_range("2024", periods=3, unit="ns"),
        pd.date_range("2024", periods=3, tz="Asia/Kolkata"),
        pd.to_timedelta([1, 2, 3], "D").as_unit("ns"),
        [time(1), time(2), time(3)],
        [Decimal("0.1"), Decimal("0.2"), Decimal(3)],
        [b"a", b"b", b"c"],
        np.float32([0.1, 0.2, 3]),
    ],
    ids=lambda values: type(values[0]).__name__,
)
def test_from_sklearn_makes_plain_levels(values, tmp_path):
    X = pd.DataFrame({"c": pd.Categorical(values)})
    source = tree.DecisionTreeRegressor(categorical_features=["c"]).fit(X, range(3))
    hb.save(hb.from_sklearn(source), tmp_path / "m.hbm")
    for given in (X, pd.concat([X] * 9)):
        assert_array_equal(hb.load(tmp_path / "m.hbm").predict(given), source.predict(given))


@needs_categories
def test_a_model_from_scikit_learn_makes_no_near_matches():
    source = tree.DecisionTreeRegressor(categorical_features=["c"])
    source.fit(pd.DataFrame({"c": ["fixed", "free", "free"]}), [0, 1, 1])
    X, model = pd.DataFrame({"c": ["fixed", "Fixed", "fixed "]}), hb.from_sklearn(source)
    for one in (source, model, hb.to_sklearn(model)):
        assert one.predict(X).tolist() == [0, 1, 1]
    assert_same("onnx", model, X)
