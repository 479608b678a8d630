import datetime as dt

import numpy as np
import pandas as pd
import pytest
from deployed import DATABASES, assert_same, connect, database, query
from sklearn.exceptions import NotFittedError
from sklearn.tree import DecisionTreeClassifier

import hornbeam as hb


def stump(columns, y=("no", "yes")):
    return hb.DecisionTreeClassifier().fit(pd.DataFrame(columns), list(y))


@pytest.mark.parametrize("engine", DATABASES)
@pytest.mark.parametrize("table", ["step0", 'my.odd "table"', "t"])
def test_names_of_tables_and_results(engine, table):
    X = pd.DataFrame({"x1": [1.0, 2.0], "k0": ["p", "q"]})
    with database(engine, X, table) as connection:
        result = query(connection, hb.to_sql(stump(X[["x1"]]), table, engine, keep=["k0"]))
    assert result.to_dict("list") == {
        "k0": ["p", "q"],
        "prediction": ["no", "yes"],
        "probability_no": [1, 0],
        "probability_yes": [0, 1],
    }


def test_a_table_in_a_schema_and_other_column_names():
    with database("sqlite", pd.DataFrame({"size": [2.0]})) as connection:
        result = query(connection, hb.to_sql(stump({"x": [1, 2]}), ("temp", "data"), columns=["size"]))
    assert result.prediction.tolist() == ["yes"]


@pytest.mark.parametrize("engine", DATABASES)
def test_labels_that_make_equal_names_give_way_to_positions(engine):
    X = pd.DataFrame({"x": [1.0, 2.0]})
    with database(engine, X) as connection:
        result = query(connection, hb.to_sql(stump(X, ["é" * 40 + "A", "é" * 40 + "a"]), dialect=engine))
    assert list(result) == ["prediction", "probability_0", "probability_1"]


@pytest.mark.parametrize("engine", ["duckdb", "postgres"])
def test_nan_is_missing(engine):
    model = hb.DecisionTreeRegressor().fit([[np.nan], [1], [2]], [5, 5, 9])
    with connect(engine) as connection:
        connection.execute("CREATE TEMP TABLE data AS SELECT CAST('NaN' AS REAL) AS x0")
        assert query(connection, hb.to_sql(model, dialect=engine)).prediction.tolist() == [5]


@pytest.mark.parametrize("engine", ["duckdb", "postgres", "onnx"])
def test_durations(engine):
    X = pd.DataFrame({"wait": pd.to_timedelta([-1, 0, 1, 86_400_000_000 * 40, None], "us")})
    assert_same(engine, hb.DecisionTreeRegressor().fit(X, [1, 2, 3, 4, 5]), X)


@pytest.mark.parametrize("engine", [*DATABASES, "onnx"])
@pytest.mark.parametrize(
    "levels",
    [[False, True], [0.1, 2.0, 2.5], [2**60, 2**60 + 1], pd.to_datetime(["2020-01-01", "2020-01-02"]).date],
    ids=["booleans", "fractions", "long integers", "dates"],
)
def test_levels_that_are_not_text(engine, levels):
    X = pd.DataFrame({"x": levels})
    assert_same(engine, hb.DecisionTreeRegressor(categorical_features=["x"]).fit(X, np.arange(len(X))), X)


@pytest.mark.parametrize("engine", DATABASES)
@pytest.mark.parametrize(
    "labels",
    [
        [b"no\0!", b"\xff"],
        [dt.date(2020, 1, 1), dt.date(2021, 1, 1)],
        pd.to_datetime(["2020-01-01 00:00:00", "2020-01-01 10:30:00"]),
        [dt.time(1), dt.time(2, 30)],
        pd.to_timedelta([-1, 90], "h"),
    ],
    ids=["bytes", "dates", "moments", "times", "durations"],
)
def test_classes_keep_their_type(engine, labels):
    X = pd.DataFrame({"x": [1.0, 2.0]})
    model = hb.DecisionTreeClassifier().fit(X, pd.Series(labels))
    with database(engine, X) as connection:
        predicted = query(connection, hb.to_sql(model, dialect=engine)).prediction
    if engine == "sqlite" and not isinstance(labels[0], bytes):
        labels = [str(label.to_pytimedelta() if isinstance(label, pd.Timedelta) else label) for label in labels]
    assert predicted.tolist() == list(labels)


@pytest.mark.parametrize(("labels", "names"), [([2024, 2023], ["2024", "2023"]), ([0, 1], ["x0", "x1"])])
def test_columns_are_named_by_labels_that_do_not_merely_count(labels, names):
    X = pd.DataFrame([[0.0, 1.0], [0.0, 2.0]], columns=labels)
    with database("sqlite", X.set_axis(names, axis=1)) as connection:
        assert query(connection, hb.to_sql(stump(X))).prediction.tolist() == ["no", "yes"]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_real_in_postgres_is_read_as_the_model_met_it(dtype):
    """Each row in the table lies on a threshold, where its shortest decimal and its exact value part ways."""
    values = (np.arange(1, 60) / 10).astype(dtype)
    model = hb.DecisionTreeRegressor().fit(pd.DataFrame({"x": values[::2]}), np.arange(30))
    X = pd.DataFrame({"x": values})
    with database("postgres", X.astype("float32")) as connection:
        result = query(connection, hb.to_sql(model, dialect="postgres", keep="row id")).sort_values("row id")
    assert result.prediction.tolist() == model.predict(X).tolist()


def sqlite_predictions(model, cells):
    connection = connect("sqlite")
    connection.execute("CREATE TABLE data (x)")
    connection.executemany("INSERT INTO data VALUES (?)", [[cell] for cell in cells])
    return query(connection, hb.to_sql(model)).prediction.tolist()


def test_sqlite_reads_numbers_that_an_import_left_as_text():
    model = hb.DecisionTreeRegressor().fit(pd.DataFrame({"x": [0, 9, 10, np.nan]}), [1, 2, 3, 4])
    assert sqlite_predictions(model, ["0", "9.0", "1e1", "", "NA", None, 10]) == [1, 2, 3, 4, 4, 4, 3]
    with pytest.raises(Exception, match=r"x.* holds something other than a number: 9 kg"):
        sqlite_predictions(model, ["9 kg"])


def test_sqlite_reads_each_spelling_of_a_date():
    moments = pd.to_datetime(
        ["2020-01-01 00:00:00.0", "2020-01-01 00:00:00.000002", "2020-01-01 00:00:00.5", None], utc=True
    )
    model = hb.DecisionTreeRegressor().fit(pd.DataFrame({"x": moments}), [1, 2, 3, 4])
    cells = [
        "2020-01-01 00:00+00",
        "2020-01-01T00:00:00.000001999Z",
        "2020-01-01 01:00:00.000002+01:00",
        "2020-01-01T00:00:00.5+0000",
        "",
    ]
    assert sqlite_predictions(model, cells) == [1, 1, 2, 3, 4]
    for cell in ("01/02/2020", 1577836800, "now"):
        with pytest.raises(Exception, match="with a time zone, in ISO 8601"):
            sqlite_predictions(model, [cell])


def test_a_column_that_the_table_lacks_is_an_error_in_sqlite():
    with pytest.raises(Exception, match="no such column"):
        sqlite_predictions(stump({"colour": ["red", "blue"]}), ["red"])


def test_refusals_name_the_cause():
    both = hb.DecisionTreeRegressor().fit(pd.DataFrame({"a": [0, 0, 1, 1], "A": [0, 1, 0, 1]}), [0, 1, 2, 3])
    wide = hb.DecisionTreeClassifier(max_depth=1).fit(np.arange(3400.0)[:, None], np.arange(3400) % 1700)
    for model, options, message in [
        (both, {}, "SQLite cannot tell the columns 'a' and 'A' apart"),
        (both, {"dialect": "oracle"}, "dialect must be"),
        (both, {"columns": ["a"]}, "columns has 1 names"),
        (stump({"x": [1, 2]}), {"keep": "Prediction"}, "cannot tell the columns"),
        (stump({"": [1, 2]}), {}, "no empty names"),
        (stump({"x": ["a\0b", "c"]}), {}, "NUL"),
        (stump({"x": pd.to_timedelta([1, 2], "s")}), {}, "'x' holds durations"),
        (wide, {"dialect": "postgres"}, "PostgreSQL allows 1,664"),
    ]:
        with pytest.raises(ValueError, match=message):
            hb.to_sql(model, **options)
    assert_same("postgres", both, pd.DataFrame({"a": [0, 1], "A": [1, 0]}))


@pytest.mark.parametrize("export", [hb.to_sql, hb.to_onnx, hb.to_sklearn])
def test_only_fitted_models_of_ours_are_taken(export):
    with pytest.raises(NotFittedError):
        export(hb.RandomForestRegressor())
    with pytest.raises(TypeError, match="from_sklearn"):
        export(DecisionTreeClassifier().fit([[0], [1]], [0, 1]))
