"""hb.read_table on ordinary files, with and without a model."""

import csv
import gzip
import warnings
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

import hornbeam as hb
from hornbeam.data.files import delimited

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture
def read(tmp_path):
    """Write text, a sheet's rows or an Arrow table, and return what is read as lists with None for a gap."""

    def read(content, name="t.csv", **options):
        if isinstance(content, list):
            book = openpyxl.Workbook()
            for row in content:
                book.active.append(row)
            book.save(path := tmp_path / "t.xlsx")
        elif isinstance(content, pa.Table):
            pq.write_table(content, path := tmp_path / "t.parquet")
        else:
            (path := tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        frame = hb.read_table(path, **options)
        return {name: [None if pd.isna(cell) else cell for cell in column] for name, column in frame.items()}

    return read


def tree_on(**columns):
    X = pd.DataFrame(columns)
    return hb.DecisionTreeRegressor().fit(X, np.arange(len(X)))


def lines(cells, separator=";"):
    return f"x{separator}k\n" + "".join(f"{cell}{separator}a\n" for cell in cells)


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["$29.85", "$1,200.00", "($3.50)"], {}, [29.85, 1200, -3.5]),
        (["1,50 €", "1.200,00 €"], {}, [1.5, 1200]),
        (["5%", "12.5%"], {}, [0.05, 0.125]),
        ([f"{k / 2} kg" for k in range(11)], {}, [k / 2 for k in range(11)]),
        (["2024-01", "2023-12"], {}, [date(2024, 1, 1), date(2023, 12, 1)]),
        (["21.02.24", "01.03.55"], {"last_year": 2030}, [date(2024, 2, 21), date(1955, 3, 1)]),
        (["003.1", "03.1", "250.0"], {}, ["003.1", "03.1", "250.0"]),
        (["1.200", "850"], {"decimal": "comma"}, [1200, 850]),
        (["2,5", "-200", "-200,0"], {"missing": -200}, [2.5, None, None]),
        (["true", "false", "?"], {"missing": 0}, [True, False, None]),
        (["7", "-1.0", "9"], {"missing": "-1", "category": "x"}, [7, None, 9]),
        (["EU", "NA", "?"], {"category": "x"}, ["EU", "NA", None]),
        (["EU", "NA"], {"category": "x", "missing": "NA"}, ["EU", None]),
        (["1", "NA"], {"category": "x"}, [1, None]),
        ([2**60 + 1, ""], {}, [str(2**60 + 1), None]),
        ([2**56 + 1, ""], {}, [2**56 + 1, None]),
    ],
)
def test_what_a_column_spells(read, cells, options, expected):
    assert read(lines(cells), **options)["x"] == expected


def test_the_century_is_stated(read):
    with pytest.warns(
        UserWarning, match=r"'x' has years of two digits, which are read as 19\d\d to .* last_year="
    ):
        assert read(lines(["25/03/55", "25/03/99"]))["x"] == [date(1955, 3, 25), date(1999, 3, 25)]


@pytest.mark.parametrize("model", [None, tree_on(x=[1.0, 2.0])], ids=["alone", "for a model"])
def test_a_point_that_may_set_off_thousands(read, model):
    with pytest.raises(ValueError, match=r"'1\.200' in row 2, .* decimal='point' or decimal='comma'"):
        read(lines(["850", "1.200"]), model=model)
    assert read(lines(["850", "1.200"], ","), model=model)["x"] == [850, 1.2]
    assert read(lines(["1.200", "0.5"]), model=model)["x"] == [1.2, 0.5]


@pytest.mark.parametrize(
    ("fitted", "early", "late", "expected"),
    [
        ([1.0, 2.0], "1.200;1", "0,5;1", 1200),
        ([1.0, 2.0], "1.200;1", "7;0,5", 1200),
        ([1.0, 2.0], "1,200;1", "1,000.5;1", 1200),
        ([date(2024, 1, 1), date(2025, 1, 1)], "02/01/2024;1", "13/01/2024;1", date(2024, 1, 2)),
        ([date(2024, 1, 1), date(2025, 1, 1)], "02/01/2024;1", "01/13/2024;1", date(2024, 2, 1)),
    ],
)
def test_a_late_row_settles_the_spelling(read, monkeypatch, recwarn, fitted, early, late, expected):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 200)
    text = "x;z\n" + f"{early}\n" * 100 + f"{late}\n"
    assert read(text, model=tree_on(x=fitted, z=[1.0, 2.0]))["x"][0] == read(text)["x"][0] == expected


def test_dates_that_differ_only_late_are_still_ambiguous(read, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 200)
    with pytest.raises(ValueError, match=r"'02/01/2024' in row 101, .* date_format='%d/%m/%Y'"):
        read(lines(["01/01/2024"] * 100 + ["02/01/2024"]), model=tree_on(x=[date(2024, 1, 1), date(2025, 1, 1)]))


def test_levels_that_are_numbers_or_dates_follow_the_files_spelling(read):
    days = [date(2024, 1, 31), date(2024, 2, 1)]
    assert read(lines(["31/01/2024", "01/02/2024"]), model=tree_on(x=pd.Categorical(days)))["x"] == days
    assert read(lines(["2,5", "1,5"]), model=tree_on(x=pd.Categorical([1.5, 2.5])))["x"] == [2.5, 1.5]
    with pytest.warns(UserWarning, match="1 unseen level in 1 row"):
        assert read(lines(["2", "many"]), model=tree_on(x=pd.Categorical([1, 2])))["x"] == [2, None]


def test_a_time_without_a_zone_is_not_taken_for_utc(read):
    model = tree_on(x=pd.to_datetime(["2024-01-01", "2024-02-01"], utc=True))
    with pytest.raises(ValueError, match=r"row 1, but the model was fitted on dates and times with a time zone"):
        read(lines(["31/01/2024 10:00"]), model=model)


def test_a_model_takes_its_columns_and_those_to_keep(read):
    found = read("id,X ,junk,y\n007,2,01/02/2024,a\n", model=tree_on(x=[1.0, 2.0]), keep=["id", "y"])
    assert found == {"x": [2], "id": ["007"], "y": ["a"]}


def test_a_name_written_as_words_is_found_unless_the_name_itself_is_there(read):
    model = tree_on(body_mass=[1.0, 2.0])
    assert read("Body Mass,x\n3,4\n", model=model) == {"body_mass": [3]}
    assert read("Body Mass,body_mass\n3,4\n", model=model) == {"body_mass": [4]}


def test_na_is_a_word_where_the_file_says_so(read):
    assert read('"x","n"\n"NA",1\nNA,2\n"Chad",NA\n')["x"] == ["NA", None, "Chad"]
    assert read(pa.table({"x": ["NA", None, "TD"]}))["x"] == ["NA", None, "TD"]
    assert read('"x","n"\n"NA",1\n"TD",2\n')["x"] == ["NA", "TD"]
    model = tree_on(x=["NA", "TD"])
    assert read("x,n\nNA,1\n", model=model)["x"] == ["NA"]
    assert read('"x","n"\n"NA",1\nNA,2\n', model=model)["x"] == ["NA", None]
    with pytest.warns(UserWarning, match="'x' holds NA, which is read as missing.* category="):
        assert read("x,n\nNA,1\nTD,2\n")["x"] == [None, "TD"]


@pytest.mark.parametrize("quoting", [csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC])
@pytest.mark.parametrize("gap", ["NA", ""])
def test_quotes_alone_change_nothing(read, quoting, gap):
    table = pd.DataFrame({"x": ["Chad", None, "Peru"], "n": [1.5, 2, None]})
    assert read(table.to_csv(index=False, na_rep=gap, quoting=quoting)) == read(table.to_csv(index=False))


ROWS = "a1,1.5,2\na2,2.5,3\na3,3.5,4\na4,4.5,5\n"
CLEAN = "id,x,n\n" + ROWS


@pytest.mark.parametrize("block_bytes", [50, 1 << 20])
@pytest.mark.parametrize(
    "foot",
    [
        "Source: a survey,,\n",
        ",,\n* provisional,,\nAll figures are rounded,,\n",
        "\nNote: one, two\nend\n",
        "(4 rows)\n",
        "Exported on Monday,,\n",
    ],
)
def test_footnotes_are_no_rows(read, monkeypatch, foot, block_bytes):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", block_bytes)
    with pytest.warns(UserWarning, match="below the table"):
        assert read(CLEAN + foot) == read(CLEAN)


@pytest.mark.parametrize(
    "foot", ["Total,12,14\n", "Grand total:,12,14\nSource: a survey,,\n", "Summe,12,14\nNote: x\n", ",12,14\n"]
)
def test_totals_are_refused(read, foot):
    with pytest.raises(ValueError, match="row of totals"):
        read(CLEAN + foot, model=tree_on(x=[1.0, 2.0]))


def test_rows_that_only_resemble_a_foot(read):
    assert read(CLEAN + "a5,,\n")["id"][-1] == "a5"
    assert read(CLEAN + ",12,3\n")["x"][-1] == 12
    with pytest.raises(ValueError, match="Line 6 has 1 field"):
        read(CLEAN + "Source: a survey\n" + ROWS)
    with pytest.raises(ValueError, match="Line 6 has 2 fields"):
        read(CLEAN + "a5,1\n")


def test_a_repeated_header_is_no_row(read):
    with pytest.warns(UserWarning, match="1 repeat of the header"):
        assert read(CLEAN + "\ufeff" + CLEAN) == read(CLEAN + ROWS)
    with pytest.warns(UserWarning, match="1 repeat of the header"):
        assert read([["x", "n"], ["a", 1.5], ["x", "n"], ["b", 2]]) == {"x": ["a", "b"], "n": [1.5, 2]}


def test_a_file_without_a_header(read):
    assert read(ROWS, names=["id", "x", "n"]) == read(CLEAN, names=["id", "x", "n"]) == read(CLEAN)
    assert read("1,5;2,5\n3,5;4,5\n", names=["a", "b"]) == {"a": [1.5, 3.5], "b": [2.5, 4.5]}
    assert read([[1, "a"], [2, "b"]], names=["n", "x"]) == {"n": [1, 2], "x": ["a", "b"]}
    for text in ("1.5,2\n2.5,3\n", "5.1,setosa\n4.9,setosa\n", "sun,hot\nsun,cool\nrain,hot\n"):
        with pytest.raises(ValueError, match=r"looks like data\. .* names="):
            read(text)
    with pytest.warns(UserWarning, match="is read as the header"):
        read(ROWS)
    with pytest.raises(ValueError, match=r"3 columns, but names=\.\.\. gives 2"):
        read(ROWS, names=["a", "b"])


def test_a_model_without_names_keeps_every_row(read):
    model = hb.DecisionTreeRegressor().fit([[0.0, 1], [1, 0]], [0, 1])
    assert read("a,b\n1,5\n2,6\n", model=model) == {0: [1, 2], 1: [5, 6]}
    with pytest.warns(UserWarning, match="is read as data"):
        assert read("1,5\n2,6\n", model=model) == {0: [1, 2], 1: [5, 6]}
    with pytest.warns(UserWarning, match="is read as the header"):
        assert read("0,1\n2,6\n", model=model) == {0: [2], 1: [6]}


def test_columns_labelled_by_year_are_found_by_label(read):
    model = hb.DecisionTreeRegressor().fit(pd.DataFrame({2022: [0, 1], 2023: [1, 0]}), [0, 1])
    assert read("2023,2022\n5,6\n", model=model) == {"2022": [6], "2023": [5]}


def test_a_sheets_typed_cells_are_not_read_as_text(read):
    rows = [
        ["x", "day", "kind", "key", "flag", "at", "wait"],
        [1.125, date(2024, 1, 2), 2, 4006381333931, True, time(9), timedelta(hours=30)],
        ["1.200", "31/01/2024", "5more", 4006381333932, "n/a", "10:30", None],
        [-200, datetime(2024, 1, 3, 12), "low", None, False, None, timedelta(0)],
    ]
    assert read(rows, decimal="comma", missing=-200) == {
        "x": [1.125, 1200, None],
        "day": [datetime(2024, 1, 2), datetime(2024, 1, 31), datetime(2024, 1, 3, 12)],
        "kind": ["2", "5more", "low"],
        "key": [4006381333931, 4006381333932, None],
        "flag": [True, None, False],
        "at": [time(9), time(10, 30), None],
        "wait": [timedelta(hours=30), None, timedelta(0)],
    }


def test_parquets_typed_cells_are_not_read_as_text(read):
    columns = {
        "price": [Decimal("1.125"), Decimal("-200.000")],
        "n": [5, -200],
        "raw": [b"sun", b"-200"],
        "at": [datetime(2024, 1, 1, tzinfo=UTC), None],
        "void": [None, None],
    }
    expected = {name: ["sun" if name == "raw" else cells[0], None] for name, cells in columns.items()}
    assert read(pa.table(columns), decimal="comma", missing=-200) == expected


def test_parquet_from_spark_and_pandas(tmp_path):
    ends = [datetime(2020, 1, 1), datetime(9999, 12, 31)]
    path = tmp_path / "t.parquet"
    pq.write_table(pa.table({"x": ends}), path, use_deprecated_int96_timestamps=True, store_schema=False)
    assert hb.read_table(path)["x"].tolist() == ends

    bins = pd.cut([5, 30, 70, np.nan], [0, 18, 65, 120])
    X = pd.DataFrame(
        {
            "age": bins,
            "month": pd.period_range("2024-01", periods=4, freq="M"),
            "code": pd.Categorical([7, 3, 7, 9]),
            "size": pd.Categorical(list("SMLS"), list("SML"), ordered=True),
            "at": pd.date_range("2024-01-01", periods=4, tz="+05:30"),
        }
    )
    X.assign(age=pd.arrays.IntervalArray(bins)).to_parquet(path)
    schema = hb.DecisionTreeRegressor().fit(frame := hb.read_table(path), range(4)).model_.schema
    assert [type_.kind for type_ in schema.all_types] == [
        "category",
        "datetime",
        "category",
        "ordered",
        "datetime",
    ]
    assert list(frame["size"].cat.categories) == list("SML")
    for name in X:
        model = hb.DecisionTreeRegressor().fit(X[[name]], range(4))
        assert_array_equal(model.predict(hb.read_table(path, model=model)), model.predict(X))


ARFF = """% a comment
@RELATION\t'two words'
@attribute 'home land' {NA, 'São Tomé', "a,b"}
@ATTRIBUTE\tsize\tINTEGER [0,9]
@attribute remark string
@attribute day date "dd.MM.yyyy"
@attribute seen date
@attribute class{0,1}
@data
NA, 1.5, 'it\\'s so', 01.02.2024, 2024-01-31T10:00:00, 0
% another
'São Tomé',?,?,?,?,1
{0 "a,b", 2 NA, 3 ?, 4 ?}
"""


def test_arff(read):
    assert read(gzip.compress(ARFF.encode()), "t.arff.gz") == {
        "home land": ["NA", "São Tomé", "a,b"],
        "size": [1.5, None, 0],
        "remark": ["it's so", None, "NA"],
        "day": [date(2024, 2, 1), None, None],
        "seen": [datetime(2024, 1, 31, 10), None, None],
        "class": ["0", "1", "0"],
    }


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("remark string", "remark relational", "attribute remark .* is relational"),
        ("dd.MM.yyyy", "ww.yyyy", "date format 'ww.yyyy' of the attribute 'day'"),
        ("?,1\n", "?,2\n", "line 12 .* value 2 not found"),
        ("?,1\n", "?,1,{3}\n", "line 12"),
        ("01.02.2024", "31.02.2024", "'day' holds '31.02.2024' in row 1"),
    ],
)
def test_what_arff_cannot_give_is_named(read, old, new, message):
    with pytest.raises(ValueError, match=message):
        read(ARFF.replace(old, new), "t.arff")


def test_a_note_is_a_warning_from_the_callers_line(read):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        read("A title\n" + CLEAN)
    assert [warning.filename for warning in caught] == [__file__]
