"""The formats that predict writes, and classes that are no text."""

import json
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hornbeam as hb
from hornbeam.cli.output import tables as writing


@pytest.fixture
def table(hornbeam):
    table = pd.DataFrame({"x": [1, 2]})
    hb.save(hb.DecisionTreeRegressor().fit(table, [0.1 + 0.2, 2.0]), "m.hbm")
    table.to_csv("t.csv", index=False)
    return table


@pytest.mark.parametrize(
    ("name", "codec", "separator"),
    [("o.csv.gz", "gzip", ","), ("o.tsv.GZ", "gzip", "\t"), ("o.bz2", "bz2", ","), ("o.csv.zst", "zstd", ",")],
)
def test_output_is_compressed_when_the_suffix_asks(hornbeam, table, name, codec, separator):
    assert hornbeam(f"predict m.hbm t.csv --keep x -o {name}").status == 0
    with pa.input_stream(name, codec) as file:
        assert file.read().decode() == hornbeam("predict m.hbm t.csv --keep x").out.replace(",", separator)
    assert hb.read_table(name)["x"].tolist() == [1, 2]


@pytest.mark.parametrize("name", ["o.xls", "o.csv.xz", "o.zip", "o.parquet.gz"])
def test_a_format_that_is_not_written_is_refused(hornbeam, table, name):
    assert "Cannot write" in hornbeam(f"predict m.hbm t.csv -o {name}").error()
    assert not Path(name).exists()


def test_a_workbook_holds_text_as_text_and_all_digits(hornbeam, table):
    kept = {
        "=text": ["=1+1", "#N/A"],
        "code": ["007", "a\x1bb"],
        "key": [4006381333931, 2**60 + 1],
        "price": [Decimal("1.50"), None],
        "day": [date(2024, 1, 31), date(1850, 1, 1)],
    }
    pq.write_table(pa.table({"x": [1, 2]} | kept), "t.parquet")
    assert hornbeam("predict m.hbm t.parquet -o o.xlsx", *(f"--keep={name}" for name in kept)).status == 0
    sheet = openpyxl.load_workbook("o.xlsx").active
    assert list(sheet.values) == [
        (*kept, "prediction"),
        ("=1+1", "007", 4006381333931, 1.5, datetime(2024, 1, 31), 0.1 + 0.2),
        ("#N/A", "a\\x1bb", str(2**60 + 1), None, "1850-01-01", 2),
    ]
    assert [cell.data_type for cell in sheet["A"]] == ["s"] * 3


def test_too_many_rows_for_a_sheet_are_refused(hornbeam, table, monkeypatch):
    monkeypatch.setattr(writing, "_SHEET_ROWS", 1)
    assert "at most 1 rows" in hornbeam("predict m.hbm t.csv -o o.xlsx").error()
    assert not Path("o.xlsx").exists()


@pytest.mark.parametrize("other", [4006381333932, 1.5, "none", None])
def test_long_keys_from_a_sheet_keep_their_digits(hornbeam, table, other):
    table.assign(id=pd.Series([4006381333931, other], dtype=object)).to_excel("t.xlsx", index=False)
    keys = [line.split(",")[0] for line in hornbeam("predict m.hbm t.xlsx --keep id").out.splitlines()]
    assert keys == ["id", "4006381333931", str(other or "")]
    for name in ("o.parquet", "o.xlsx"):
        assert hornbeam(f"predict m.hbm t.xlsx --keep id -o {name}").status == 0


@pytest.mark.parametrize(
    ("labels", "written"),
    [
        (np.array([b"no", b"yes"]), ["no", "yes"]),
        (np.array([b"no", b"yes"], object), ["no", "yes"]),
        (np.array(["2020-01-01", "2021-01-01"], "M8[ns]"), ["2020-01-01", "2021-01-01"]),
        (np.array(["2020-01", "2021-01"], "M8[M]"), ["2020-01-01", "2021-01-01"]),
        (np.array([date(2020, 1, 1), date(2021, 1, 1)]), ["2020-01-01", "2021-01-01"]),
        (np.array([1, 30], "m8[D]"), ["1 day, 0:00:00", "30 days, 0:00:00"]),
    ],
)
def test_classes_that_are_bytes_or_times(hornbeam, table, labels, written):
    hb.save(hb.DecisionTreeClassifier().fit(table, labels), "m.hbm")
    table.assign(y=written).to_csv("t.csv", index=False)
    found = hornbeam("predict m.hbm t.csv --proba").table()
    assert found["prediction"].tolist() == written
    assert list(found)[1:] == [f"probability_{label}" for label in written]
    assert json.loads(hornbeam("evaluate m.hbm t.csv --target y --json").out)["accuracy"] == 1


@pytest.mark.parametrize("labels", [[date(2020, 1, 1), date(2021, 1, 1)], [b"no", b"yes"], [False, True]])
def test_typed_classes_are_fitted_and_scored(hornbeam, labels):
    pq.write_table(pa.table({"x": [1, 2] * 5, "y": labels * 5}), "t.parquet")
    assert hornbeam("fit t.parquet --target y --model tree --set ccp_alpha=0 -o m.hbm").status == 0
    assert json.loads(hornbeam("evaluate m.hbm t.parquet --json").out)["accuracy"] == 1
    assert hornbeam("report m.hbm t.parquet -o r.html").status == 0
