"""The command with quantile, survival and isolation forests."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import hornbeam as hb

FIT = "--target days --event died --set n_estimators=30"


@pytest.fixture
def patients(hornbeam):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.normal(size=300).round(3), "ward": rng.choice(list("abc"), 300)})
    table = table.assign(days=rng.exponential(400 * np.exp(-table["age"])).round(), died=rng.binomial(1, 0.7, 300))
    table.to_csv("p.csv", index=False)
    return table


def test_every_command_takes_a_survival_forest(hornbeam, patients):
    fitted, model = hornbeam(f"fit p.csv --model survival {FIT} -o m.hbm").out, hb.load("m.hbm")
    assert list(model.feature_names_in_) == ["age", "ward"]
    assert "Score, out of bag" in fitted
    assert "integrated Brier score" in fitted
    assert f"Out-of-bag concordance: {model.oob_score_:.3f}" in hornbeam("show m.hbm").out
    predicted = hornbeam("predict m.hbm p.csv --times 365,0.5").table()
    assert_array_equal(
        predicted[["survival_365", "survival_0.5"]], model.predict_survival(patients[["age", "ward"]], [365, 0.5])
    )
    assert "Try --times" in hornbeam("predict m.hbm p.csv --proba").error()
    scores = json.loads(hornbeam("evaluate m.hbm p.csv --json").out)
    assert (scores["task"], scores["out_of_bag"]["concordance"]) == ("survival", model.oob_score_)
    assert "held out" in hornbeam("evaluate m.hbm p.csv --held-out").out
    assert "The risk is" in hornbeam("explain m.hbm p.csv").out
    for line in (
        "export m.hbm --to sql -o m.sql",
        "export m.hbm --to onnx -o m.onnx",
        "report m.hbm p.csv -o m.html",
    ):
        assert hornbeam(line).status == 0
        assert Path(line.split()[-1]).stat().st_size
    assert "negative" in hornbeam("predict m.hbm p.csv --times -1").error()
    assert "commas between" in hornbeam("predict m.hbm p.csv --times soon").error()
    assert "--quantiles needs" in hornbeam("predict m.hbm p.csv --quantiles 0.5").error()


def test_rows_are_held_out_without_a_bootstrap_by_group_and_by_time(hornbeam, patients):
    patients.assign(clinic=np.arange(300) // 10, seen=pd.date_range("2024-01-01", periods=300)).to_csv(
        "p.csv", index=False
    )
    said = hornbeam(f"fit p.csv {FIT} --set bootstrap=false --group clinic").out
    assert "cross-validated, keeping the rows of each 'clinic' together" in said
    assert said.count("integrated Brier score") == 2


@pytest.mark.parametrize("name", ["q.csv", "q.parquet"])
@pytest.mark.parametrize("spelt", [("No", "YES"), (False, True), (0.0, 1.0), ("0", " 1")], ids=str)
def test_spellings_of_events_and_rows_without_one(hornbeam, patients, spelt, name):
    hornbeam(f"fit p.csv {FIT} -o m.hbm")
    other = pd.concat(
        [
            patients.assign(died=np.take(spelt, patients["died"])).astype({"died": object}),
            patients[:1].assign(died=None),
        ]
    )
    (other.to_csv if name == "q.csv" else other.to_parquet)(name, index=False)
    assert "Dropped 1 row" in hornbeam(f"fit {name} {FIT} -o n.hbm").err
    assert hb.load("n.hbm").oob_score_ == hb.load("m.hbm").oob_score_
    assert hornbeam(f"evaluate m.hbm {name}").out == hornbeam("evaluate m.hbm p.csv").out


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"died": 2}, "'died' holds '2'"),
        ({"died": "dead"}, "'died' holds 'dead'"),
        ({"days": -1}, "is -1 in row 1"),
    ],
)
def test_bad_follow_up(hornbeam, patients, changed, message):
    hornbeam(f"fit p.csv {FIT} -o m.hbm")
    patients.assign(**changed).to_csv("q.csv", index=False)
    assert message in hornbeam(f"fit q.csv {FIT}").error()
    assert message in hornbeam("evaluate m.hbm q.csv").error()


def test_options_that_do_not_go_together(hornbeam, patients):
    for options in (
        "--model survival",
        "--model tree --event died",
        "--task survival",
        "--event died --task regress",
    ):
        assert "go together" in hornbeam(f"fit p.csv --target days {options}").error()
    patients.assign(died=0).to_csv("q.csv", index=False)
    assert "happens in no row" in hornbeam(f"fit q.csv {FIT}").error()


def test_quantiles(hornbeam, patients):
    hornbeam("fit p.csv --target days --drop died --set quantiles=true -o m.hbm")
    rows, model = patients[["age", "ward"]], hb.load("m.hbm")
    predicted = hornbeam("predict m.hbm p.csv --quantiles 0.1,0.9 --interval 0.8").table()
    assert_array_equal(predicted[["quantile_0.1", "quantile_0.9"]], model.predict_quantiles(rows, [0.1, 0.9]))
    assert_array_equal(predicted[["lower", "upper"]], model.predict_interval(rows, 0.8))
    assert "between 0 and 1" in hornbeam("predict m.hbm p.csv --quantiles 10,90").error()
    assert "--times needs" in hornbeam("predict m.hbm p.csv --times 1").error()
    hornbeam("fit p.csv --target days -o m.hbm")
    assert "--set quantiles=true" in hornbeam("predict m.hbm p.csv --quantiles 0.5").error()


def test_an_isolation_forest_always_gives_its_anomaly_score(hornbeam, patients):
    hornbeam("fit p.csv --model isolation --set n_estimators=9 -o m.hbm")
    model = hb.load("m.hbm")
    expected = {"prediction": model.predict(patients), "anomaly_score": -model.score_samples(patients)}
    for options in ("", "--proba"):
        written = hornbeam(f"predict m.hbm p.csv {options}").table()
        pd.testing.assert_frame_equal(written, pd.DataFrame(expected, dtype=float), check_exact=True)
    assert [output.name for output in hb.to_onnx(model).graph.output] == list(expected)
    assert "probability" not in hb.to_sql(model)
