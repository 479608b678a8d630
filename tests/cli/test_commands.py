import json
import re
import sqlite3
import subprocess
import sys
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics import balanced_accuracy_score, r2_score

import hornbeam as hb
from hornbeam.data.files import delimited

FIT_TREE = "fit p.csv --target species --model tree -o m.hbm"


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "hornbeam", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(name in done.stdout for name in ("fit", "predict", "evaluate", "show"))
    assert not re.search(r"\b(numpy|pandas|pyarrow|numba|sklearn)\b", done.stderr)


@pytest.mark.parametrize(
    "options",
    [
        "forest --set n_estimators=20",
        "tree",
        "extra-trees --set n_estimators=5",
        "bagging --set n_estimators=20",
        "id3 --drop bill_length_mm --drop bill_depth_mm --drop body_mass_g --category flipper_length_mm",
        "c45",
        "c50",
        "c50 --set rules=true",
        "c50 --set trials=3",
        "optimal --set max_depth=2",
    ],
)
def test_each_model_is_fitted_scored_shown_and_applied(hornbeam, penguins, options):
    fitted = hornbeam(f"fit p.csv --target species -o m.hbm --model {options}")
    assert fitted.status == 0, fitted.err
    assert re.search(r"sex +category \(2 levels\) +11 missing", fitted.out)
    assert "classify 'species' (3 classes)" in fitted.out
    score, baseline = map(float, re.search(r"  accuracy +(\S+) +(\S+)", fitted.out).groups())
    assert 0.7 < score < 1
    assert baseline == round(152 / 344, 3)
    assert_array_equal(hornbeam("predict m.hbm p.csv").table()["prediction"], hb.load("m.hbm").predict(penguins))
    shown = hornbeam("show m.hbm")
    assert (shown.status, shown.err) == (0, "")
    assert "flipper_length_mm" in shown.out


def test_a_model_tree_is_fitted_shown_and_applied(hornbeam, penguins):
    pd.read_csv("p.csv").dropna(subset="body_mass_g").to_csv("known.csv", index=False)
    fitted = hornbeam("fit known.csv --target body_mass_g -o m.hbm --model model-tree")
    assert fitted.status == 0, fitted.err
    predicted = hornbeam("predict m.hbm p.csv").table()["prediction"]
    np.testing.assert_allclose(predicted, hb.load("m.hbm").predict(penguins))
    for command in ("show m.hbm", "show m.hbm --rules", "export m.hbm --to dot"):
        assert "* (flipper_length_mm - " in hornbeam(command).out
    assert "Its formula starts from" in hornbeam("explain m.hbm p.csv --row 1").out
    assert "only" in hornbeam("fit p.csv --target species --model model-tree").err


def test_the_score_is_honest_on_noise(hornbeam):
    random = np.random.default_rng(0)
    pd.DataFrame({"x": random.random(300), "y": random.integers(2, size=300)}).to_csv("n.csv", index=False)
    out = hornbeam("fit n.csv --target y --model tree --set ccp_alpha=0").out
    assert float(re.search(r"  accuracy +(\S+)", out)[1]) < 0.6


def test_regression_with_weights_and_intervals(hornbeam, penguins):
    fitted = hornbeam("fit p.csv --target body_mass_g --weight year -o m.hbm --set n_estimators=30")
    assert "regress 'body_mass_g'" in fitted.out
    assert "Dropped 2 rows with no value" in fitted.err
    model, known = hb.load("m.hbm"), penguins.dropna(subset="body_mass_g")
    assert "year" not in model.feature_names_in_
    table = hornbeam("predict m.hbm p.csv --interval 0.9").table()
    assert_array_equal(table["prediction"], model.predict(penguins))
    assert_array_equal(table[["lower", "upper"]], model.predict_interval(penguins, 0.9))
    scores = json.loads(hornbeam("evaluate m.hbm p.csv --json").out)
    assert scores["rows"] == 342
    assert scores["r2"] == pytest.approx(
        r2_score(known.body_mass_g, model.predict(known), sample_weight=known.year)
    )


def test_evaluate_counts_an_unknown_class_as_an_error(hornbeam, penguins):
    hornbeam(FIT_TREE)
    predicted = hb.load("m.hbm").predict(penguins)
    scores = json.loads(hornbeam("evaluate m.hbm p.csv --json").out)
    assert scores["balanced_accuracy"] == pytest.approx(balanced_accuracy_score(penguins.species, predicted))
    penguins.loc[:99, "species"] = "Emperor"
    penguins.to_csv("q.csv", index=False)
    result = hornbeam("evaluate m.hbm q.csv")
    assert "'Emperor'" in result.err
    assert re.search(rf"  accuracy +{np.mean(predicted == penguins.species):.3f}", result.out)


def test_predict_streams_and_reports_unseen_levels(hornbeam, penguins, monkeypatch):
    hornbeam(FIT_TREE)
    penguins["id"] = [f"{k:05}" for k in range(344)]
    penguins.loc[[3, 200, 340], "island"] = ["Atlantis", "Mu", "Mu"]
    penguins.to_csv("q.csv", index=False)
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 1000)
    result = hornbeam("predict m.hbm q.csv --keep id --proba")
    table = result.table(text=["id"])
    assert list(table) == ["id", "prediction", "probability_Adelie", "probability_Chinstrap", "probability_Gentoo"]
    assert_array_equal(table["id"], penguins["id"])
    assert_array_equal(table.iloc[:, 2:], hb.load("m.hbm").predict_proba(penguins))
    assert "'island' has 2 unseen levels in 3 rows" in result.err


@pytest.mark.parametrize(("name", "read"), [("o.tsv", pd.read_table), ("o.parquet", pd.read_parquet)])
def test_the_outputs_suffix_sets_its_format(hornbeam, penguins, name, read):
    hornbeam(FIT_TREE)
    assert hornbeam(f"predict m.hbm p.csv --keep island -o {name}").status == 0
    assert_array_equal(read(name), hornbeam("predict m.hbm p.csv --keep island").table())


def test_a_late_error_leaves_the_old_output(hornbeam, penguins, monkeypatch):
    hornbeam(FIT_TREE)
    penguins.astype(object).assign(year=[2007] * 343 + ["soon"]).to_csv("q.csv", index=False)
    Path("out.csv").write_text("old")
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 1000)
    assert "'year' holds 'soon' in row 344" in hornbeam("predict m.hbm q.csv -o out.csv").error()
    assert Path("out.csv").read_text() == "old"
    assert sorted(path.name for path in Path().iterdir()) == ["m.hbm", "out.csv", "p.csv", "q.csv"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit p.csv --target speceis", "Did you mean 'species'?"),
        ("fit p.csv --target Adelie", "no column 'Adelie'"),
        ("fit p.csv", "--target"),
        ("fit nothing.csv --target y", "No such file"),
        ("fit p.csv --target species --drop yaer", "Did you mean 'year'?"),
        ("fit p.csv --target species --set max_dept=3", "Did you mean 'max_depth'?"),
        ("fit p.csv --target species --set max_depth=deep", "'max_depth' parameter"),
        ("fit p.csv --target species --task regress", "'Adelie' in row 1"),
        ("fit p.csv --target body_mass_g --model c45", "only classifies"),
        ("fit p.csv --target species --weight body_mass_g", "missing in row 4"),
        ("fit p.csv --target species -o p.csv", "also an input"),
        ("fit p.csv --target species -o nowhere/m.hbm", "No such folder"),
        ("predict m.hbm p.csv -o m.hbm", "also an input"),
        ("predict m.hbm p.csv --interval 0.9", "regression forest"),
        ("predict p.csv m.hbm", "Cannot load 'p.csv'"),
        ("explain m.hbm p.csv --row 345", "344 rows"),
        ("prdict", "prdict"),
    ],
)
def test_errors_are_one_line(hornbeam, penguins, line, message):
    hb.save(hb.DecisionTreeClassifier().fit(penguins[["year"]], penguins.species), "m.hbm")
    assert message in hornbeam(line).error()


def test_text_is_never_a_formula_or_an_escape(hornbeam):
    labels = ["=1+1", "\x1b[31mred", "@a", "-5", "+", 'say "a,b"']
    pd.DataFrame({"=x\x1b": list(range(6)) * 5, "y": labels * 5}).to_csv("t.csv", index=False)
    outputs = [hornbeam("fit t.csv --target y --model tree --set ccp_alpha=0 -o m.hbm"), hornbeam("show m.hbm")]
    outputs.append(hornbeam("predict m.hbm t.csv --keep", "=x\x1b"))
    assert all(status == 0 and "\x1b" not in out + err for status, out, err in outputs)
    table = outputs[-1].table()
    assert table.columns[0] == "'=x\\x1b"
    assert list(table["prediction"][:6]) == ["'=1+1", "\\x1b[31mred", "'@a", "-5", "+", 'say "a,b"']


def test_a_model_from_python_reads_files_with_its_own_types(hornbeam):
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "code": pd.Categorical(random.choice([7, 10, 2**60 + 1], 200)),
            "zip": random.choice(["007", "7", " padded"], 200).astype(object),
            "size": pd.Categorical(random.choice(["S", "M"], 200), ["S", "M"], ordered=True),
            "day": pd.Categorical(random.choice([date(2020, 1, 1), date(2021, 1, 1)], 200)),
            "when": pd.to_datetime(random.integers(10**9, size=200), unit="s", utc=True).tz_convert("Asia/Tokyo"),
            "wait": pd.to_timedelta(random.integers(10**6, size=200), unit="s"),
            "flag": random.random(200) < 0.5,
        }
    )
    y = random.random((200, 2))
    hb.save(hb.DecisionTreeRegressor().fit(X, y), "m.hbm")
    X.to_csv("x.csv", index=False)
    X.to_parquet("x.parquet")
    for name in ("x.csv", "x.parquet"):
        result = hornbeam(f"predict m.hbm {name}")
        assert_array_equal(result.table()[["prediction_0", "prediction_1"]], y)
        assert result.err == ""


def test_a_model_without_names_goes_by_position(hornbeam):
    hb.save(hb.DecisionTreeClassifier().fit([[0.0], [1.0]], [False, True]), "m.hbm")
    Path("x.csv").write_text("y,x\nTRUE,1\nfalse,0\n")
    assert json.loads(hornbeam("evaluate m.hbm x.csv --target y --json").out)["accuracy"] == 1
    assert "--target" in hornbeam("evaluate m.hbm x.csv").error()


def test_rules_and_explanations(hornbeam, penguins):
    hornbeam(FIT_TREE)
    model, out = hb.load("m.hbm"), hornbeam("show m.hbm --rules").out
    assert all(rule in out for rule in hb.rules(model)["rule"])
    assert out.startswith(hb.rules(model).attrs["note"])
    assert (
        hornbeam("explain m.hbm p.csv --row 200").out.strip() == str(hb.explain(model, penguins[199:200])).strip()
    )


@pytest.mark.parametrize(
    ("labels", "typed"), [("ab", "a"), ((0, 1), "0"), ((False, True), "false"), ((0.0, 1.0), "0")]
)
def test_the_readers_speak_of_the_rare_class_or_of_a_named_one(hornbeam, labels, typed):
    common, rare = labels
    model = hb.DecisionTreeClassifier(threshold={rare: 0.2}).fit([[0]] * 6 + [[1]] * 4, [common] * 9 + [rare])
    hb.save(model, "m.hbm")
    Path("x.csv").write_text("x\n1\n")
    assert f"class: {rare}  (4 rows; {rare} rate 25%, lift 2.5)" in hornbeam("show m.hbm").out
    assert "is at least 20%" in hornbeam("show m.hbm").out
    assert f"{common} rate 75%" in hornbeam(f"show m.hbm --focus {typed}").out
    assert f"the {common} rate is 90%" in hornbeam(f"show m.hbm --rules --focus {typed}").out
    assert f"of {common} is 75%" in hornbeam(f"explain m.hbm x.csv --focus {typed}").out
    assert hornbeam(f"export m.hbm --to svg --focus {typed}").out == hb.draw(model, focus=common).svg
    assert "but the classes are" in hornbeam("show m.hbm --focus z").error()
    assert "--to svg" in hornbeam(f"export m.hbm --to sql --focus {typed}").error()


@pytest.mark.parametrize("target", ["species", "body_mass_g"])
def test_a_report_says_where_its_scores_come_from(hornbeam, penguins, target):
    hornbeam(f"fit p.csv --target {target} -o m.hbm --set n_estimators=10")
    penguins[::3].to_csv("part.csv", index=False)
    for line, label in [("p.csv", "Out of bag"), ("part.csv", "Possibly"), ("part.csv --held-out", "Held out")]:
        assert hornbeam(f"report m.hbm {line} -o r.html").status == 0
        assert f"<b>{label}" in Path("r.html").read_text("utf-8")
    rows = penguins[::3].dropna(subset=target)
    assert Path("r.html").read_text("utf-8") == hb.report(hb.load("m.hbm"), rows, rows[target], held_out=True).html


def test_a_report_refuses_unknown_classes_and_spares_its_inputs(hornbeam, penguins):
    hornbeam(FIT_TREE)
    penguins.replace("Gentoo", "Emperor").to_csv("other.csv", index=False)
    assert "'Emperor'" in hornbeam("report m.hbm other.csv -o r.html").error()
    assert not Path("r.html").exists()
    assert "also an input" in hornbeam("report m.hbm p.csv -o p.csv").error()


def test_exports(hornbeam, penguins):
    hornbeam(FIT_TREE)
    database = sqlite3.connect(":memory:")
    penguins.to_sql("birds", database)
    predicted = pd.read_sql(hornbeam("export m.hbm --to sql --table birds").out, database)["prediction"]
    database.close()
    assert_array_equal(predicted, hb.load("m.hbm").predict(penguins))
    assert "digraph" in hornbeam("export m.hbm --to dot").out
    assert "<svg" in hornbeam("export m.hbm --to svg").out
    assert hornbeam("export m.hbm --to onnx -o m.onnx").status == 0
    assert Path("m.onnx").read_bytes() == hb.to_onnx(hb.load("m.hbm")).SerializeToString()
