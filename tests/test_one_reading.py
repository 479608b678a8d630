"""Every type of column, by every route, gives one answer or a refusal that names the column.

A tree is fitted to tell a column's values apart. So the right answer for a row is known without any route: it is
the position of its value, or -1 for a gap or an unseen level.
"""

import io
from contextlib import redirect_stderr
from dataclasses import replace
from datetime import date, time
from decimal import Decimal
from fnmatch import fnmatch
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from deployed import DATABASES, onnx_input, onnx_session, run_sql
from sklearn.tree import DecisionTreeRegressor

import hornbeam as hb
from hornbeam.cli.main import run
from hornbeam.data.table import read_training_table

pytestmark = pytest.mark.filterwarnings("ignore::hornbeam.data.encoding.UnseenLevelsWarning")
NAME, SEED = "odd_one", 0


class Column(NamedTuple):
    """`make` turns five whole numbers, which rise from 1 to at most 120, into as many distinct values."""

    make: object
    near: object = None  # gives values that differ from the levels, and still match
    marks: tuple = ()  # values that stand for a gap
    is_category: bool = False


def each(function, dtype=None):
    return lambda ks: pd.Series([function(k) for k in ks], dtype=dtype)


def moments(unit, zone=None):
    return lambda ks: pd.Series(pd.to_datetime(ticks(ks, unit) + np.datetime64("1969-12-25"))).dt.tz_localize(zone)


def ticks(ks, unit):
    """Return spans of up to ten days, either side of zero, that use the unit's last digit."""
    per_second = np.timedelta64(1, "s") // np.timedelta64(1, unit)
    return ((np.array(ks) - 20) * (7001 * per_second + 1)).astype(f"m8[{unit}]")


def words(ks):
    return pd.Series(
        [f"{word} {k}" for word, k in zip(["fixed", "Zürich", "O'Neil", "ΟΔΟΣ", "a,b"], ks, strict=True)]
    )


def shouted(values):
    return " " + values.astype("str").str.upper().str.normalize("NFD") + "\xa0"


UNITS = ["s", "ms", "us", "ns"]
WHOLE = ["int8", "int16", "int32", "int64", "uint8", "uint64", "Int32", "Int64"]
MEASURED = {
    **{dtype: Column(each(int, dtype)) for dtype in WHOLE},
    **{dtype: Column(each(lambda k: (k - 30) / 10, dtype)) for dtype in ["float32", "float64", "Float64"]},
    "float16": Column(each(lambda k: k / 4, "float16")),
    "decimal": Column(each(lambda k: Decimal(k * 1010) / 1000)),
    "boolean": Column(lambda ks: pd.Series([False, True], dtype="boolean")),
    "date": Column(each(lambda k: date(1960 + k, 1 + k % 12, 1 + k % 28))),
    **{f"naive {unit}": Column(moments(unit)) for unit in UNITS},
    **{f"zoned {unit}": Column(moments(unit, "Asia/Kolkata")) for unit in UNITS},
    "time": Column(each(lambda k: time(k // 6, k % 60, k % 7, k % 2 * 250_000))),
    **{f"duration {unit}": Column(lambda ks, unit=unit: pd.Series(ticks(ks, unit))) for unit in ["s", "ns"]},
    "duration days": Column(each(lambda k: pd.Timedelta(days=k))),
    **{f"period {span}": Column(each(lambda k, span=span: pd.Period("2020", span) + k)) for span in "MQ"},
}
SPELT = {
    "spelt number": Column(each(lambda k: f"{k}.5")),
    "spelt money": Column(each(lambda k: f"${k},200.50")),
    "spelt comma": Column(each(lambda k: f"{k}.200,5 €")),
    "spelt percent": Column(each(lambda k: f"{k}%")),
    "spelt date": Column(each(lambda k: f"{13 + k % 16}/{1 + k % 12:02}/{1900 + k}")),
    "spelt month": Column(each(lambda k: f"{1900 + k}-{1 + k % 12:02}")),
    "marked number": Column(each(lambda k: k * 5.5 - 300), marks=(-200.0, 999.0)),
    "marked date": Column(MEASURED["date"].make, marks=(date(9999, 12, 31),)),
    "marked text": Column(words, shouted, marks=("lost",), is_category=True),
}
CATEGORIES = {
    "text": Column(words, shouted),
    "bytes": Column(lambda ks: words(ks).map(str.encode)),
    "code": Column(each(lambda k: f"{k:04}")),
    "cut": Column(lambda ks: pd.Series(pd.cut(ks, [0, *ks]))),
    "cut fractions": Column(lambda ks: pd.Series(pd.cut(ks, np.array([0, *ks]) + 0.5))),
    "categorical": Column(lambda ks: words(ks).astype("category"), shouted),
    "ordered": Column(lambda ks: words(ks).astype(pd.CategoricalDtype(words(ks), ordered=True)), shouted),
    "ordered dates": Column(lambda ks: pd.Series(pd.Categorical(moments("s")(ks), ordered=True))),
    **{f"levels of {name}": column for name, column in MEASURED.items()},
}
COLUMNS = MEASURED | SPELT | {name: column._replace(is_category=True) for name, column in CATEGORIES.items()}

# The pairs that are refused, as patterns of a column's name for each route. No other pair may be.
TIMES = [
    "date",
    "naive *",
    "zoned *",
    "time",
    "duration *",
    "period *",
    "spelt date",
    "spelt month",
    "marked date",
]
QUARTERS = ["*period Q"]  # as text, 2024Q1 does not say when its year starts
REFUSED = {
    "polars": QUARTERS,
    "csv": QUARTERS,
    "xlsx": QUARTERS,
    "sqlite": [*QUARTERS, "*duration *"],
    "duckdb": QUARTERS,
    "postgres": QUARTERS,
    "to_sklearn": TIMES,
}
if "categorical_features" not in DecisionTreeRegressor().get_params():  # scikit-learn 1.9
    REFUSED["to_sklearn"] = [*TIMES, *CATEGORIES, "marked *", "spelt money", "spelt comma", "spelt percent"]


@cache
def case(name, estimator=hb.DecisionTreeRegressor, repeats=2):
    """Return a fitted tree, rows to predict, and the right answers."""
    column, rng = COLUMNS[name], np.random.default_rng([SEED, *name.encode()])
    values = column.make(sorted(rng.choice(np.arange(1, 121), 5, replace=False).tolist()))
    n_known = min(len(values), 4)
    gap = [] if isinstance(values.dtype, np.dtype) and values.dtype.kind in "iu" else [-1]  # no NaN among these

    def frame(positions):
        return pd.DataFrame({"x": 0.5, NAME: values.reindex(positions).reset_index(drop=True)})

    known = [*range(n_known), *gap]
    is_declared = column.is_category and values.dtype != "category"
    table = read_training_table(frame(known * repeats), [NAME] if is_declared else "from_dtype")
    if column.marks:
        marked = table.schema.type_of(1).spelt(missing=tuple(map(str, column.marks)))
        table = table._replace(schema=replace(table.schema, types={1: marked}))
    model = estimator().fit(table, known * repeats)

    # An ordered column knows all its levels. Without gaps to learn from, an unseen one has no answer of its own.
    has_unseen = column.is_category and gap and len(values) > n_known and table.schema.types[1].kind != "ordered"
    rows, right = frame(known + [n_known] * bool(has_unseen)), known + [-1] * bool(has_unseen)
    others = [*(column.near(values[:n_known]) if column.near else ()), *column.marks]
    if others:
        rows = pd.concat([rows, pd.DataFrame({"x": 0.5, NAME: others})], ignore_index=True)
        right += [*range(n_known)] * bool(column.near) + [-1] * len(column.marks)
    order = np.resize(rng.permutation(len(rows)), 40)  # the first twelve rows hold every value
    return model, rows.iloc[order].reset_index(drop=True), np.array(right)[order]


def in_batches(size, convert):
    def route(model, X):
        starts = range(0, 12 if size == 1 else len(X), size)
        return np.concatenate([model.predict(convert(X)[start : start + size]) for start in starts])

    return route


def as_arrow(X):
    return pa.Table.from_pandas(X, preserve_index=False)


def printed(X):
    """Intervals and periods are pandas' own, so elsewhere they are stored as they print."""
    is_own = isinstance(X[NAME].dropna().iloc[0], pd.Interval | pd.Period)
    return X.assign(**{NAME: X[NAME].astype(object).map(str, na_action="ignore").astype("str")}) if is_own else X


def to_xlsx(X, path):
    """A workbook has no zones, bytes or float32, and keeps times to the millisecond. Such cells are text."""
    cell = X[NAME].dropna().iloc[0]
    is_fine = isinstance(cell, pd.Timestamp) and (cell.tz or cell.unit in ("us", "ns"))
    is_text = is_fine or isinstance(cell, bytes | pd.Timedelta | np.float32)
    (X.astype({NAME: "str"}) if is_text else printed(X)).to_excel(path, index=False)


def to_parquet(X, path):
    """Arrow cannot write a categorical of intervals."""
    is_cut = isinstance(X[NAME].dropna().iloc[0], pd.Interval)
    (X.astype({NAME: pd.IntervalDtype(float, "right")}) if is_cut else X).to_parquet(path)


def command(suffix, write, model, X):
    hb.save(model, "model.hbm")
    write(X, f"rows.{suffix}")
    with redirect_stderr(io.StringIO()) as messages:
        if run(["predict", "model.hbm", f"rows.{suffix}", "--output", "out.csv"]):
            raise ValueError(messages.getvalue())
    return np.array(Path("out.csv").read_text().split()[1:], float)


def saved(model, X):
    hb.save(model, "model.hbm")
    return hb.load("model.hbm").predict(X)


def sql(engine, model, X):
    """A database has no float16, and its times end at microseconds."""
    X = printed(X)
    if X[NAME].dtype.kind in "mM":
        X = X.assign(**{NAME: X[NAME].dt.as_unit("us")})
    return run_sql(engine, model, X.astype({NAME: "float32"}) if X[NAME].dtype == "float16" else X)[0].ravel()


def onnx(model, X):
    """The manual's feed: strings for a category that is not numbers, and otherwise doubles."""
    session, column = onnx_session(model), X[NAME]
    if "string" in session.get_inputs()[1].type:
        given = column.astype("str").fillna("").to_numpy(object)
    else:
        given = onnx_input(as_measurements(column, model), is_text=False)
    return session.run(None, {"x": X["x"].to_numpy(), NAME: given})[0]


def as_measurements(column, model):
    """A graph takes no text where the model has numbers or dates, so its user converts that."""
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if not isinstance(column.dropna().iloc[0], str):
        return column
    pd.DataFrame({"x": 0.5, NAME: column}).to_csv("rows.csv", index=False)
    return hb.read_table("rows.csv", model=model)[NAME]


ONE_STEP = {"max_iter": 1, "learning_rate": 1.0, "min_samples_leaf": 1}
LIBRARIES = {"pandas": lambda X: X, "arrow": as_arrow, "polars": lambda X: pl.from_arrow(as_arrow(printed(X)))}
ROUTES = {
    "dict": lambda model, X: np.concatenate([model.predict(row) for row in X.to_dict("records")]),
    **{f"{name} by {size}": in_batches(size, to) for name, to in LIBRARIES.items() for size in (1, 10, 40)},
    "saved": saved,
    "csv": partial(command, "csv", partial(pd.DataFrame.to_csv, index=False)),
    "xlsx": partial(command, "xlsx", to_xlsx),
    "parquet": partial(command, "parquet", to_parquet),
    **{engine: partial(sql, engine) for engine in DATABASES},
    "onnx": onnx,
    "to_sklearn": lambda model, X: hb.to_sklearn(model).predict(X),
}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("name", COLUMNS)
def test_one_answer_or_a_refusal_by_name(name, route, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, X, right = case(name)
    if any(fnmatch(name, pattern) for pattern in REFUSED.get(route.split()[0], ())):
        with pytest.raises(Exception, match=f"Column '+{NAME}"):
            ROUTES[route](model, X)
    else:
        answers = ROUTES[route](model, X)
        assert answers.tolist() == right[: 12 if route.endswith(" by 1") else None].tolist()


@pytest.mark.parametrize("name", COLUMNS)
def test_a_booster_gives_the_same_answers(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, X, right = case(name, partial(hb.HistGradientBoostingRegressor, **ONE_STEP), 20)
    for route in ("arrow by 10", "saved", "sqlite", "onnx"):
        if not any(fnmatch(name, pattern) for pattern in REFUSED.get(route.split()[0], ())):
            np.testing.assert_allclose(ROUTES[route](model, X), right, atol=1e-3)


ONE_TREE = {"n_estimators": 1, "bootstrap": False, "min_samples_leaf": 1, "max_features": None}


class Lifetimes(hb.SurvivalForest):
    """Has the event two units of time after its answer, which may be -1."""

    def fit(self, X, y):
        return super().fit(X, {"time": np.add(y, 2), "event": np.ones(len(y))})


@pytest.mark.parametrize("name", COLUMNS)
def test_quantiles_and_survival_curves_give_the_same_answers(name):
    quantiles, X, right = case(name, partial(hb.RandomForestRegressor, quantiles=True, **ONE_TREE))
    survival = case(name, partial(Lifetimes, **ONE_TREE))[0]
    for rows in (X, as_arrow(X)):
        assert quantiles.predict_quantiles(rows, 0.5).tolist() == right.tolist()
        assert survival.predict_survival(rows, range(7)).sum(axis=1).tolist() == (right + 2).tolist()


@pytest.mark.parametrize("name", COLUMNS)
def test_a_formula_reads_a_value_in_the_same_way(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, X, _ = case(name, partial(hb.ModelTreeRegressor, max_leaf_nodes=1), 20)
    assert list(model.formulas_["column"][1:]) == [NAME]
    for route in ("dict", "arrow by 10", "saved", "csv", *DATABASES, "onnx"):
        if not any(fnmatch(name, pattern) for pattern in REFUSED.get(route.split()[0], ())):
            np.testing.assert_allclose(ROUTES[route](model, X), model.predict(X), atol=1e-4)
    assert NAME in hb.export_text(model)
    assert all(NAME in str(hb.explain(model, X[k : k + 1])) for k in range(6))


@pytest.mark.parametrize("route", ROUTES)
def test_a_date_that_cannot_be_read_is_no_unseen_level(route, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(Exception, match=f"Column '+{NAME}"):
        ROUTES[route](case("levels of date")[0], pd.DataFrame({"x": 0.5, NAME: ["2020-01-01", "2 Jan 2020"] * 20}))
