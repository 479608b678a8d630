"""Running exported models on real databases and on onnxruntime, and a table that tries to trip them up."""

import contextlib
import datetime
import decimal
import os
import sqlite3

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.base import is_classifier, is_outlier_detector

import hornbeam as hb
from hornbeam.learn.fit import Fit
from hornbeam.model.links import AnomalyScore

DATABASES = ["sqlite", "duckdb", "postgres"]
ENGINES = [*DATABASES, "onnx"]
NAMES = ['a "quoted" name', "x0; DROP TABLE data; --", "100% é\\'\n", "select"]
LEVELS = ["O'Brien", "a\\", "", " ", "NULL", "red", "RED", "red ", "'); --", "né\n\u00a0字", "%s ?", "$1"]


def awkward_table(n_rows, seed):
    """Return features of every kind with holes in them, and a number that depends on them all."""
    rng = np.random.default_rng(seed)
    start = pd.Timestamp("1969-12-31 23:59:59.9990")
    parts = rng.integers(0, 2000, (9, n_rows))
    X = pd.DataFrame(
        {
            NAMES[0]: rng.normal(size=n_rows) * 1e-7,
            NAMES[1]: pd.array(np.array(LEVELS)[parts[0] % len(LEVELS)], "str"),
            NAMES[2]: (parts[1] / 10).astype(np.float32),
            NAMES[3]: pd.array(parts[2] + 2**40, "Int64"),
            "many": pd.array([f"level {k}" for k in parts[3] % 90], "str"),
            "flag": pd.array(parts[4] % 2, "boolean"),
            "moment": start + pd.to_timedelta(parts[5], "us"),
            "zoned": (start + pd.to_timedelta(parts[6], "min")).tz_localize("UTC").tz_convert("Asia/Kolkata"),
            "grade": pd.Categorical.from_codes(parts[7] % 3, ["low", "mid", "high"], ordered=True),
            "code": pd.Categorical(parts[8] % 5 * 10),
            "day": [datetime.date(2020, 1, 1) + datetime.timedelta(int(k)) for k in parts[0]],
            "clock": [datetime.time(k % 24, 0, 59, 999_000 + k % 999) for k in parts[1].tolist()],
        }
    )
    signal = parts[[1, 2, 5, 6]].sum(axis=0) / 1000 + parts[0] % 3 + parts[4] % 2 + rng.normal(size=n_rows)
    return X.mask(rng.random(X.shape) < 0.1), signal


def with_unseen_levels(X):
    X = X.copy()
    for name in X.select_dtypes(["object", "string"]):
        if isinstance(X[name].dropna().iloc[0], str):
            X.loc[X.index[::7], name] = "Red"
    return X


def _quoted(name):
    return '"' + name.replace('"', '""') + '"'


def _sql_type(column, engine=None):
    kind = pd.api.types.infer_dtype(column.astype(object), skipna=True)
    if column.dtype == np.float32:
        return "REAL"
    if kind == "datetime":
        return "TIMESTAMPTZ" if column.dt.tz else "TIMESTAMP"
    known = {"floating": "DOUBLE PRECISION", "integer": "BIGINT", "timedelta": "INTERVAL", "string": "TEXT"}
    return (known | {"bytes": "BYTEA" if engine == "postgres" else "BLOB"}).get(kind, kind.upper())


def _rows(X):
    return X.astype(object).where(X.notna(), None).to_numpy().tolist()


@contextlib.contextmanager
def database(engine, X, table="data"):
    """Yield a connection to a database whose table holds X, and the rows' numbers as "row id"."""
    X = pd.concat([pd.Series(range(len(X)), X.index, name="row id"), X], axis=1)
    types = {name: _sql_type(X[name], engine) for name in X}
    create = f"CREATE TEMP TABLE {_quoted(table)} ({', '.join(f'{_quoted(n)} {t}' for n, t in types.items())})"
    with contextlib.closing(connect(engine)) as connection:
        if engine == "sqlite":
            connection.execute(create.replace(" TEXT", " TEXT COLLATE NOCASE"))
            stamps = (datetime.date, datetime.time, datetime.timedelta, decimal.Decimal)
            rows = [[str(cell) if isinstance(cell, stamps) else cell for cell in row] for row in _rows(X)]
            connection.executemany(f"INSERT INTO {_quoted(table)} VALUES ({','.join('?' * X.shape[1])})", rows)
        elif engine == "duckdb":
            connection.execute(create.replace(" TEXT", " TEXT COLLATE NOCASE"))
            given = X.set_axis([f"c{k}" for k in range(X.shape[1])], axis=1)
            # DuckDB 1.3 does not know the text and durations of pandas 3.
            connection.register("given", pa.Table.from_pandas(given, preserve_index=False))
            connection.execute(f"INSERT INTO {_quoted(table)} SELECT * FROM given")
        else:
            connection.execute(create)
            with connection.cursor().copy(f"COPY {_quoted(table)} FROM STDIN") as copy:
                for row in _rows(X):
                    copy.write_row(row)
        yield connection


def connect(engine):
    if engine == "sqlite":
        return sqlite3.connect(":memory:")
    if engine == "duckdb":
        import duckdb

        return duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
    if not (address := os.environ.get("HORNBEAM_TEST_POSTGRES")):
        pytest.skip("No PostgreSQL: set HORNBEAM_TEST_POSTGRES to a connection string, as .ci/postgres.sh does.")
    import psycopg

    # Tests send one query to tables of the same name and other types, which a prepared statement refuses.
    options = "-c jit=off -c TimeZone=America/Lima"
    return psycopg.connect(address, autocommit=True, prepare_threshold=None, options=options)


def query(connection, statement):
    cursor = connection.execute(statement)
    return pd.DataFrame(cursor.fetchall(), columns=[column[0] for column in cursor.description])


def run_sql(engine, model, X):
    X = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X).add_prefix("x")
    with database(engine, X) as connection:
        result = query(connection, hb.to_sql(model, dialect=engine, keep="row id")).sort_values("row id")
    return result.filter(regex="^prediction").to_numpy(), result.filter(
        regex="^probability|^anomaly_score$"
    ).to_numpy(float)


def onnx_input(column, is_text):
    if is_text:
        return np.array([str(cell) if pd.notna(cell) else "<missing>" for cell in column], object)
    kind = _sql_type(column)
    if kind in ("TIME", "INTERVAL"):
        column = pd.to_timedelta(column.map(str, na_action="ignore"))
    elif kind in ("DATE", "TIMESTAMP", "TIMESTAMPTZ"):
        column = pd.to_datetime(column, utc=True) - pd.Timestamp("1970", tz="UTC").as_unit("s")
    return (column // pd.Timedelta("1us") if column.dtype.kind == "m" else column).astype(float).to_numpy()


def onnx_session(model):
    import onnx
    import onnxruntime

    proto = hb.to_onnx(model)
    onnx.checker.check_model(proto, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(proto.SerializeToString(), options, ["CPUExecutionProvider"])


def run_onnx(model, X):
    session = onnx_session(model)
    if isinstance(X, pd.DataFrame):
        inputs = zip(session.get_inputs(), X, strict=True)
        feed = {port.name: onnx_input(X[name], "string" in port.type) for port, name in inputs}
    else:
        feed = {"X": X}
    results = session.run(None, feed)
    n = model.n_outputs_
    return np.column_stack(results[:n]), np.hstack(
        [np.empty((len(X), 0)), *(own.reshape(len(X), -1) for own in results[n:])]
    )


def as_fitted(model):
    return (hb.DecisionTreeClassifier if model.classes else hb.DecisionTreeRegressor)()._adopt(Fit(model))


def assert_same(engine, model, X, rtol=1e-14, atol=0):
    """Check the classes on every row, and the numbers to the last bits. Return the largest relative error."""
    predicted, shares = run_onnx(model, X) if engine == "onnx" else run_sql(engine, model, X)
    expected = model.predict(X).reshape(len(X), -1)
    if is_classifier(model):
        assert predicted.tolist() == expected.tolist()
        expected = model.predict_proba(X)
        predicted, expected = shares, np.hstack(expected) if isinstance(expected, list) else expected
        expected = expected[:, :1] if isinstance(model.model_.link, AnomalyScore) else expected
    elif is_outlier_detector(model):
        assert predicted.tolist() == expected.tolist()
        predicted, expected = shares, -model.score_samples(X)[:, None]
    np.testing.assert_allclose(predicted, expected, rtol=rtol, atol=atol)
    return float(np.max(np.abs(predicted - expected) / np.maximum(np.abs(expected), 1e-300)))
