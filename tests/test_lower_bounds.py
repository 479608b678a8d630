"""What fails just below a dependency's lower bound. CI runs at the bounds, so these keep them true."""

import datetime as dt

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hornbeam as hb
from hornbeam import distributed
from hornbeam.cli.main import run

STEPS = np.arange(20)


def predicted_from_file(table, path):
    """Fit a leaf to each row of `table`, and let the command predict the file."""
    model, out = path.with_suffix(".hbm"), path.with_name("out.csv")
    hb.save(hb.DecisionTreeRegressor().fit(table, STEPS), model)
    assert run(["predict", str(model), str(path), "-o", str(out)]) == 0
    return pd.read_csv(out)["prediction"]


def test_numpy_finds_the_distinct_leaves_of_an_export():
    tree = hb.DecisionTreeRegressor().fit(STEPS[:, None], STEPS % 2 + 0.25)
    assert "1.25" in hb.to_sql(tree)


def test_dask_predicts_a_frame_by_partition():
    X = pd.DataFrame({"a": STEPS, "b": STEPS % 3})
    tree = hb.DecisionTreeRegressor().fit(X, STEPS)
    np.testing.assert_array_equal(distributed.predict(tree, dd.from_pandas(X, npartitions=2)).compute(), STEPS)


def test_typer_names_a_missing_option(tmp_path, capsys):
    (path := tmp_path / "table.csv").write_text("a,y\n1,0\n2,1\n")
    assert run(["fit", str(path)]) == 2
    assert "Missing option '--target'" in capsys.readouterr().err


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%Y-%m-%d"])
def test_pandas_reads_dates_that_nanoseconds_cannot_hold(tmp_path, form):
    days = [dt.date(1500 + 400 * int(step), 12, 31) for step in STEPS]
    (path := tmp_path / "table.csv").write_text("\n".join(["day", *(day.strftime(form) for day in days)]))
    np.testing.assert_array_equal(predicted_from_file(pa.table({"day": days}), path), STEPS)


def test_pyarrow_knows_a_time_zone_that_is_a_fixed_offset(tmp_path):
    table = pa.table({"moment": pa.array(STEPS * 60_000, pa.timestamp("ms", "-03:30"))})
    pq.write_table(table, path := tmp_path / "table.parquet")
    np.testing.assert_array_equal(predicted_from_file(table, path), STEPS)
