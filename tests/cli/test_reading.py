import gzip
import unicodedata
from datetime import date, time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from hornbeam.cli.options import CommandSource, DecimalChoice, Roles, Task
from hornbeam.cli.reading.training import read_training
from hornbeam.data.table import read_training_table

CLEAN = "city,income,day,y\nZürich,1234.5,2024-01-31,a\nOslo,0.25,2024-02-01,b\nOslo,,2024-02-02,a\n"
SEMICOLONS = CLEAN.replace(",", ";")
SAVED_AS = {
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark": "\ufeff" + CLEAN,
    "old line ends": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "blank lines": CLEAN.replace("a\n", "a\n\n  \n"),
    "spaces": CLEAN.replace(",", " , "),
    "title": "Report, 2024\n\n" + CLEAN,
    "padded title": "Report,,,\n,,,\n" + CLEAN,
    "group names": "who,what,when,\n" + CLEAN,
    "empty rows below": CLEAN + ",,,\n,,,\n",
    "empty column": CLEAN.replace("\n", ",\n"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "not available": CLEAN.replace(",,", ",#N/A,"),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace(".", ",").replace("1234", "1.234"),
    "thousands spaces": SEMICOLONS.replace(".", ",").replace("1234", "1\xa0234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "day first": CLEAN.replace("2024-01-31", "31/1/2024")
    .replace("2024-02-01", "1/2/2024")
    .replace("2024-02-02", "2/2/2024"),
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="t.csv", roles=None, **options):
        path = tmp_path / name
        if content is not None:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_training(CommandSource(path, **options), roles or Roles("y"))

    return read


def assert_clean(training):
    table = read_training_table(training.features)
    assert [type_.kind for type_ in table.schema.all_types] == ["category", "number", "date"]
    assert table.schema.names == ("city", "income", "day")
    assert table.schema.types[0].levels == ("Oslo", "Zürich")
    assert_array_equal(table.values / [1, 1, 86_400e6], [[1, 1234.5, 19753], [0, 0.25, 19754], [0, np.nan, 19755]])
    assert list(training.targets) == ["a", "b", "a"]


@pytest.mark.parametrize("text", SAVED_AS.values(), ids=SAVED_AS)
def test_a_csv_file_as_people_save_it(read, text):
    assert_clean(read(text))


def test_other_formats(read, tmp_path):
    assert_clean(read(gzip.compress(CLEAN.encode()), "t [1].csv.gz"))
    assert_clean(read(CLEAN.encode("utf-16"), encoding="utf-16"))
    frame = pd.read_csv(tmp_path / "t [1].csv.gz", converters={"day": date.fromisoformat})
    frame.set_axis([5, 1, 3]).to_parquet(tmp_path / "t.parquet")
    assert_clean(read(None, "t.parquet"))
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"notes": ["see the next sheet"]}).to_excel(book, sheet_name="Notes")
        frame.to_excel(book, sheet_name="Data", startrow=2, startcol=1, index=False)
        book.sheets["Data"].merge_cells("B5:B6")
    assert_clean(read(None, "t.xlsx"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("x,y\n", "no rows"),
        ("x,x,y\n1,2,a\n", "2 columns named 'x'"),
        ("x,y\n1,a\n2,5,b\n", "Line 3 has 3 fields"),
        ("x,z,y\n1,2,a\n2,b\n", "Line 3 has 2 fields"),
        ('x,y\n1,"a\n2,b\n3,a\n', "never closed"),
        ("x,y\né,a\n".encode("cp1252"), "--encoding"),
        ("x,y\n1.5,a\n2.5,b\nabout 3,a\n", "'x' holds 'about 3' in row 3"),
        ("x,y\n1.5,a\ninf,b\n", "in row 2, which is infinite"),
        ("x,y\n$5,a\n€6,b\n", "'€6' in row 2"),
        ("x;y\n1,234;a\n2,500;b\n", "--decimal comma"),
        ("x;y\n1.200;a\n850;b\n", "'1.200' in row 1, which has two readings. Pass --decimal point or"),
        ("x;y\n1,5;a\n2,5;a\n2.5;b\n", "'2.5' in row 3"),
        ("x,y\n01/02/2024,a\n03/04/2024,b\n", "--date-format"),
        ("x,y\n2024-01-01,a\n2024-01-02,b\n2024-02-30,a\n", "'2024-02-30' in row 3"),
        ("x,y\n2024-01-01T00:00Z,a\n2024-01-02T00:00,b\n", "no time zone"),
        ("k,x,y\na,1,1.5\nb,2,2.5\nTotal,3,4\n", "totals"),
        ("x,y\n1,1.5\n2,2.5\n3,lost\n", "'y' holds 'lost' in row 3"),
        ("x,y\n1,bad\n2,Bad\n", "both 'bad' and 'Bad'"),
        ("x,y\n1,\n2,NA\n", "no value in any row"),
    ],
)
def test_a_refusal_names_its_cause(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1,234", "2,500"], {"decimal": DecimalChoice.COMMA}, [1.234, 2.5]),
        (["1,234", "2,500"], {"decimal": DecimalChoice.POINT}, [1234, 2500]),
        (["1.234", "2.500"], {"decimal": DecimalChoice.POINT}, [1.234, 2.5]),
        (["1", "lost", "2"], {"missing": ("lost",)}, [1, pd.NA, 2]),
        (["01/02/2024"], {"date_format": "%m/%d/%Y"}, [date(2024, 1, 2)]),
        (["9:30", "14:05:10"], {}, [time(9, 30), time(14, 5, 10)]),
        (["TRUE", "false"], {}, [True, False]),
        (["007", "12"], {}, ["007", "12"]),
        (["None", "Some"], {}, ["None", "Some"]),
        (["1.5", "x", "2.5"], {"roles": Roles("y", categories=("x",))}, ["1.5", "x", "2.5"]),
    ],
)
def test_values_of_a_column(read, cells, options, expected):
    assert read("x;y\n" + "".join(f"{cell};a\n" for cell in cells), **options).features["x"].tolist() == expected


def test_one_column_settles_the_decimal_mark_of_another(read):
    assert read("x;z;y\n1.234;0,5;a\n2.500;1,5;b\n").features["x"].tolist() == [1234, 2500]


@pytest.mark.parametrize(
    ("values", "task"), [([0, 1, 2] * 9, Task.CLASSIFY), ([0.5, 1.5] * 9, Task.REGRESS), (range(30), Task.REGRESS)]
)
def test_the_task_is_inferred(read, values, task):
    training = read("x,y\n" + "".join(f"1,{value}\n" for value in values))
    assert (training.task, training.targets.tolist()) == (task, list(values))


def test_identifiers_and_near_twins_are_pointed_out(read, capsys):
    read("row,code,price,kind,y\n" + "".join(f"{k},K{k},{k * k},{'good' if k else 'Good'},a\n" for k in range(30)))
    notes = capsys.readouterr().err
    assert "'row' looks like an identifier" in notes
    assert "'code' looks like an identifier" in notes
    assert "both 'Good' and 'good'" in notes
    assert "price" not in notes


def test_predict_falls_back_on_how_the_training_file_was_written(hornbeam):
    Path("t.csv").write_text("day;y\n" + "20/01/2024;early\n20/02/2024;late\n" * 5)
    hornbeam("fit t.csv --target y --model tree -o m.hbm")
    Path("n.csv").write_text("DAY \n01/03/2024\n")
    assert hornbeam("predict m.hbm n.csv").out == "prediction\nlate\n"


@pytest.mark.parametrize(("text", "n_rows"), [("x\n1\n\n2\n\n", 4), ("x,z\n1,1\n,\n2,2\n", 3), ("x,z\n", 0)])
def test_a_row_with_no_values_still_gets_a_prediction(hornbeam, text, n_rows):
    Path("t.csv").write_text("x,y\n" + "1,a\n2,b\n" * 5)
    hornbeam("fit t.csv --target y --model tree -o m.hbm")
    Path("n.csv").write_text(text)
    assert len(hornbeam("predict m.hbm n.csv").table()) == n_rows
