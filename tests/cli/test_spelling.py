"""What the command learns of a training file holds for later files and in Python."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import hornbeam as hb
from hornbeam.data.schema import Spelling

TREE = "--target y --model tree --set ccp_alpha=0 -o m.hbm"
SAVED = Path(__file__).parent / "saved"


def answers(hornbeam, text, options="", encoding="utf-8"):
    Path("n.csv").write_text(text, encoding)
    return hornbeam(f"predict m.hbm n.csv {options}").table()["prediction"].tolist()


def test_the_spelling_is_in_the_schema(hornbeam):
    rows = "Köln;1,5 €;900;21.02.24;a\nBonn;-200;1.500;22.02.24;b\n"
    Path("t.csv").write_text("town;mass;km;day;y\n" + rows * 5, "cp1252")
    assert hornbeam(f"fit t.csv {TREE} --missing=-200 --encoding cp1252 --last-year 2040").status == 0
    model, usual = hb.load("m.hbm"), Spelling(("-200",), "comma", encoding="cp1252")
    expected = [usual, usual._replace(unit="€"), usual, usual._replace(date_format="%d.%m.%y", last_year=2040)]
    assert [type_.spelling for type_ in model.model_.schema.all_types] == expected
    raw = pd.read_csv("t.csv", sep=";", encoding="cp1252", dtype=str)
    assert_array_equal(model.predict(raw), raw["y"])
    assert_array_equal(hornbeam("predict m.hbm t.csv").table()["prediction"], raw["y"])


@pytest.mark.parametrize("settled_by", ["--decimal comma", "--weight w"])
def test_whole_numbers_keep_the_files_decimal_mark(hornbeam, settled_by):
    Path("t.csv").write_text("km;w;y\n" + "900;1,5;short\n1500;1,5;long\n" * 5)
    hornbeam(f"fit t.csv {TREE} --drop w {settled_by}")
    assert answers(hornbeam, "km;car\n1.500;van\n") == ["long"]
    assert hb.load("m.hbm").predict({"km": "1.500"}) == "long"
    assert answers(hornbeam, "km,car\n1.500,van\n1400.5,bus\n") == ["short", "long"]
    assert answers(hornbeam, "km;car\n1.500;van\n", "--decimal point") == ["short"]


def test_a_file_that_proves_another_spelling_is_read_in_it(hornbeam):
    Path("t.csv").write_text("day,y\n" + "20/01/2024,early\n20/02/2024,late\n" * 5)
    hornbeam(f"fit t.csv {TREE}")
    assert answers(hornbeam, "day\n01/03/2024\n01/13/2024\n") == ["early", "early"]
    assert answers(hornbeam, "day\n2024-03-01\n") == ["late"]
    assert answers(hornbeam, "day\n01/03/2024\n", "--date-format %m/%d/%Y") == ["early"]


@pytest.mark.parametrize("fitted", ["cp1252", "utf-16"])
def test_the_encoding_holds_unless_the_file_is_utf_8(hornbeam, fitted):
    Path("t.csv").write_text("town,y\n" + "Köln,a\nBonn,b\nBonn,b\n" * 5, fitted)
    hornbeam(f"fit t.csv {TREE} --encoding {fitted}")
    for encoding in (fitted, "utf-8"):
        assert answers(hornbeam, "town\nKöln\nBonn\n", encoding=encoding) == ["a", "b"]


def test_a_gap_is_not_the_level_that_it_resembles(hornbeam):
    Path("t.csv").write_text("ion,y\n" + "Na,a\nK,b\nNA,c\n" * 5)
    hornbeam(f"fit t.csv {TREE}")
    assert answers(hornbeam, "ion\nNa\nK\nNA\n") == ["a", "b", "c"]


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx", "t.parquet"])
def test_a_mark_holds_for_typed_cells_and_targets(hornbeam, name):
    table = pd.DataFrame({"x": [1, 9, -200, 5] * 5, "y": [0.5, 1.5, 2.5, -200] * 5})
    getattr(table, {"t.csv": "to_csv", "t.xlsx": "to_excel", "t.parquet": "to_parquet"}[name])(name, index=False)
    assert "Dropped 5 rows" in hornbeam(f"fit {name} {TREE} --missing=-200").err
    assert hb.load("m.hbm").predict(pd.DataFrame({"x": [np.nan, -200, -100]})).tolist() == [2.5, 2.5, 0.5]
    scores = json.loads(hornbeam(f"evaluate m.hbm {name} --json").out)
    assert (scores["rows"], scores["r2"]) == (15, 1)


def test_names_serve_fit_and_predict(hornbeam):
    Path("t.csv").write_text("1,a\n2,b\n" * 5)
    assert "--names" in hornbeam("fit t.csv --target a").error()
    assert "Read 10 rows" in hornbeam(f"fit t.csv {TREE} --names x,y").out
    assert "--names" in hornbeam("predict m.hbm t.csv").error()
    assert hornbeam("predict m.hbm t.csv --names x,y").table()["prediction"].tolist() == ["a", "b"] * 5


@pytest.mark.parametrize("name", ["tree", "boosted", "bagged_c45"])
def test_a_model_of_format_1_keeps_how_its_file_was_written(hornbeam, name):
    """Release 0.1.0 fitted these to trips.csv with --missing=-200, and predicted trips.json from it."""
    model = hb.load(SAVED / f"{name}.hbm")
    assert not hasattr(model, "reading_")
    hb.save(pickle.loads(pickle.dumps(model)), "m.hbm")
    expected = json.loads((SAVED / "trips.json").read_text())[name]
    assert answers(hornbeam, (SAVED / "trips.csv").read_text()) == expected
    assert hb.load("m.hbm").predict(pd.read_csv(SAVED / "trips.csv", sep=";", dtype=str)).tolist() == expected
    assert model.model_.schema.type_of(1).spelling == Spelling(("-200",), None, "", "%d/%m/%y", 2068)
