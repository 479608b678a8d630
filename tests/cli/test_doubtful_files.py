"""Files in which one column, row or quote could be taken for something else."""

import csv
import json
from pathlib import Path

import pandas as pd
import pytest

import hornbeam as hb
from hornbeam.data.files import delimited

TREE = "--target y --model tree --set ccp_alpha=0 -o m.hbm"
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture
def read(tmp_path):
    def read(text, name="t.csv", codec="utf-8", **options):
        (tmp_path / name).write_bytes(text.encode(codec))
        return hb.read_table(tmp_path / name, **options)

    return read


def fit(hornbeam, text, options=""):
    Path("t.csv").write_text(text)
    result = hornbeam(f"fit t.csv {TREE} {options}")
    assert result.status == 0, result.err
    return result


def predict(hornbeam, text):
    Path("n.csv").write_text(text)
    return hornbeam("predict m.hbm n.csv")


@pytest.mark.parametrize(
    ("other", "mark", "drop"),
    [("192.168.100.101", ",", ()), ('"1,2"', ",", ()), ("12.345.678", "\t", ()), ("1,2", "\t", "k")],
)
def test_an_unrelated_column_proves_no_decimal_comma(read, other, mark, drop):
    assert list(read(f"k{mark}w\n{other}{mark}1.250\n{other}{mark}2.375\n", drop=drop)["w"]) == [1.25, 2.375]


@pytest.mark.parametrize("mark", [",", "\t"])
@pytest.mark.parametrize("options", ["", "--drop k"])
def test_an_unchanged_or_unused_column_does_not_overrule_the_model(hornbeam, mark, options):
    fit(hornbeam, ("k;w;y\n" + '"1,2";1.1;low\n"1,2";2.2;high\n' * 5).replace(";", mark), options)
    result = predict(hornbeam, 'k;w\n"1,2";1.101\n"1,2";2.251\n'.replace(";", mark))
    assert list(result.table()["prediction"]) == ["low", "high"]


def test_a_column_that_decides_for_another_is_named(hornbeam):
    note = "'w' can be read in two ways. It is read like column 'k', with --decimal comma"
    fit(hornbeam, "k,w,y\n" + "0.5,1.1,low\n0.5,2000,high\n" * 5)
    result = predict(hornbeam, "k;w\n0,5;1.900\n")
    assert (result.out, note in result.err) == ("prediction\nhigh\n", True)
    assert "like column 'y'" in fit(hornbeam, "w;y\n" + "1.200;0,5\n900;1,5\n" * 5).err


@pytest.mark.parametrize("mark", ["\t", ","])
@pytest.mark.parametrize("closed_in", [3, 45])
def test_stray_quotes_do_not_swallow_rows(read, mark, closed_in):
    texts = {2: '"Great film', closed_in: 'he said no"'}
    rows = [("x", "text", "y"), *((str(k), texts.get(k, "ok"), "a") for k in range(60))]
    with pytest.raises(ValueError, match="The quote before 'Great film"):
        read("".join(mark.join(row) + "\n" for row in rows))


@pytest.mark.parametrize(
    "texts", [["12 Main St, Apt 4\nLeeds"], ["Dear Sir,\nthanks,\nAnn"], ["f(a,b)\ng(c,d)\nend", "a\nb", "c\nd"]]
)
def test_text_of_several_lines_is_read(read, texts):
    table = pd.DataFrame({"text": ["ok", "fine", *texts], "y": 1})
    assert list(read(table.to_csv(index=False))["text"]) == list(table["text"])


SALES = "id,x,z\n" + "k1,10,2\nk2,40,3\nk3,20,1\nk4,5,1\n"


@pytest.mark.parametrize("block_bytes", [30, 1 << 20])
@pytest.mark.parametrize(
    "foot",
    ["Total sales,75,7", "Total,75,7\nAverage,18.75,1.75", "Mean,18.8,1.8\nMax,40,3", "Total,4 items,7"],
)
def test_summaries_are_refused(read, monkeypatch, foot, block_bytes):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", block_bytes)
    with pytest.raises(ValueError, match=r"Row 5, .* is a row of totals"):
        read(f"{SALES}{foot}\n")


@pytest.mark.parametrize("foot", ["Average,30,2", "Total Recall,75,2", "Total,9,2\nk5,1,1", "Max,40,3", "k5,75,7"])
def test_rows_that_resemble_summaries_are_data(read, foot):
    assert len(read(f"{SALES}{foot}\n")) == 5 + foot.count("\n")


@pytest.mark.parametrize(
    "text",
    [
        ",0,1,2\n0,1.5,2.5,3.5\n1,1.1,2.1,3.1\n",
        "bread,milk,eggs\nbread,,eggs\nbread,milk,eggs\n,milk,eggs\n",
        "sex,smoker,y\n" + "m,smoker,y\nf,non-smoker,n\n" * 2,
    ],
)
def test_a_header_that_resembles_data(read, text):
    with pytest.warns(UserWarning, match="is read as the header|has no name"):
        table = read(text)
    assert (list(table), len(table)) == (text.split()[0].strip(",").split(","), text.count("\n") - 1)


def test_the_targets_name_makes_a_header(hornbeam):
    assert "Read 8 rows" in fit(hornbeam, "smoker,y\n" + "smoker,n\nnon-smoker,y\n" * 4).out


def test_a_target_with_a_word_for_a_unit_holds_classes(hornbeam):
    text = "x,y\n" + "".join(f"{k},{k}.0L\n" for k in range(12)) * 5
    fit(hornbeam, text)
    assert predict(hornbeam, "x\n2\n").out == "prediction\n2.0L\n"
    for unit in "L%":
        fit(hornbeam, text.replace("L", unit), "--task regress")
        assert json.loads(hornbeam("evaluate m.hbm t.csv --json").out)["r2"] == pytest.approx(1)


@pytest.mark.parametrize(("fitted", "later"), [("{}", "50%"), ("${}", "50%"), ("${}", "€50"), ("{}%", "50")])
def test_a_later_file_cannot_change_the_unit(hornbeam, fitted, later):
    fit(hornbeam, "x,y\n" + "".join(f"{fitted.format(k)},{k > 30}\n" for k in range(60)))
    assert f"'x' holds '{later}' in row 1" in predict(hornbeam, f"x\n{later}\n").error()


@pytest.mark.parametrize("mark", " \t,")
def test_a_table_from_r_has_no_name_for_its_row_names(read, mark):
    table = pd.DataFrame({"x": [1.5, 2.5], "the kind": ["a b", "NA"]}, ["1", "2"])
    with pytest.warns(UserWarning, match="Left out column 1"):
        found = read(table.to_csv(sep=mark, index_label=False, quoting=csv.QUOTE_NONNUMERIC))
    assert found.to_dict("list") == table.to_dict("list")


def test_utf_16_is_known_by_its_mark(read):
    assert read("town\tx\r\nKöln\t1\r\n", "t.txt", "utf-16").to_dict("list") == {"town": ["Köln"], "x": [1]}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.csv.zip", "PK", "Unpack"),
        ("t.csv.xz", "7zXZ", "Unpack"),
        ("t.arff", "@relation r\n@attribute a numeric\n@data\n1,5%\n", "Bad @DATA instance format in line 4"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(read, name, text, message):
    with pytest.raises(ValueError, match=message):
        read(text, name)
