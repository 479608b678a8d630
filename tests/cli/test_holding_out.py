"""Scores for new groups, later dates and rare classes."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score, roc_auc_score

import hornbeam as hb
from hornbeam.data.files import delimited

FOREST = "--set n_estimators=30 --set max_features=1.0 --set min_samples_leaf=2"
TREE = "--model tree --set ccp_alpha=0"


def figures(result, name):
    """Return a metric of the model and the baseline, for each table of scores."""
    assert result.status == 0, result.err
    return [tuple(map(float, pair)) for pair in re.findall(rf"  {name} +(\S+) +(\S+)\n", result.out)]


@pytest.fixture
def panel(hornbeam):
    """Forty people on ten days. `trait` only tells them apart, and `drift` grows from day to day."""
    rng, person, day = np.random.default_rng(0), np.arange(400) % 40, np.arange(400) // 40
    table = pd.DataFrame({"person": person, "trait": rng.random(40)[person], "x": rng.random(400)})
    table["day"] = pd.Timestamp("2024-03-01") + pd.to_timedelta(day, "D")
    table["level"] = rng.normal(size=40)[person] + rng.normal(0, 0.1, 400)
    table["drift"] = day + rng.normal(0, 0.3, 400)
    table["event"] = np.where(rng.random(400) < table["x"] ** 4 / 2, "fraud", "ok")
    table = table.sample(frac=1, random_state=0).reset_index(drop=True)
    for target in ("level", "drift", "event"):
        table[["person", "trait", "x", "day", target]].to_csv(f"{target}.csv", index=False)
    return table


@pytest.mark.parametrize("model", [FOREST, TREE])
def test_groups_give_the_score_of_new_people(hornbeam, panel, model):
    line = f"fit level.csv --target level --drop day -o m.hbm {model}"
    [(leaky, _)] = figures(hornbeam(line), "R2")
    [(honest, _)] = figures(result := hornbeam(f"{line} --group PERSON"), "R2")
    assert (leaky > 0.8, honest < 0.1) == (True, True)
    assert "keeping the rows of each 'person' together" in result.out
    assert hb.load("m.hbm").feature_names_in_.tolist() == ["trait", "x"]


@pytest.mark.parametrize("option", ["", "--time day"])
def test_the_latest_rows_are_scored_by_a_model_of_the_earlier_ones(hornbeam, panel, option):
    result = hornbeam(f"fit drift.csv --target drift {FOREST} {option}")
    assert "the latest 80 rows, from 'day' 2024-03-09 on" in result.out
    X, y, is_late = panel[["person", "trait", "x", "day"]], panel["drift"], panel["day"] >= "2024-03-09"
    forest = hb.RandomForestRegressor(30, min_samples_leaf=2, oob_score=True, random_state=0)
    forest.fit(X[~is_late], y[~is_late])
    expected = forest.score(X[is_late], y[is_late]), r2_score(y[is_late], [y[~is_late].mean()] * 80)
    assert figures(result, "R2")[1] == pytest.approx(expected, abs=1e-3)
    low, high = forest.predict_interval(X[is_late]).T
    assert f"90% intervals cover {y[is_late].between(low, high).mean():.0%}" in result.out


def test_a_time_may_be_a_number_with_gaps_and_no_feature(hornbeam, panel):
    table = panel.assign(year=panel["day"].dt.day.mask(panel.index < 3) + 2000)
    table[["year", "x", "event"]].to_csv("t.csv", index=False)
    result = hornbeam(f"fit t.csv --target event --time year --drop year -o m.hbm {TREE}")
    assert "from 'year' 2009 on" in result.out, result.err
    assert "leaves out 3 rows" in result.err
    assert hb.load("m.hbm").n_features_in_ == 1


def test_the_most_recent_date_is_the_tables(hornbeam, panel):
    born = pd.Timestamp("1980-01-01") + pd.to_timedelta(panel["person"], "D")
    panel[["x", "day", "drift"]].assign(born=born).iloc[:, ::-1].to_csv("t.csv", index=False)
    assert "from 'day'" in hornbeam(f"fit t.csv --target drift {TREE}").out


def test_a_rare_class_is_ranked_calibrated_and_thresholded(hornbeam, panel):
    line = f"fit event.csv --target event -o m.hbm {FOREST} --set oob_score=true"
    result, model = hornbeam(f"{line} --threshold Fraud=0.1"), hb.load("m.hbm")
    assert (model.calibrate, model.threshold) == (True, {"fraud": 0.1})
    expected = roc_auc_score(panel["event"] == "fraud", model.oob_decision_function_[:, 0])
    assert figures(result, "ROC AUC")[0] == pytest.approx((expected, 0.5), abs=1e-3)
    assert re.search(rf"\n  0\.1 .* {np.sum(model.oob_decision_function_[:, 0] >= 0.1)} +<- now", result.out)
    for setting in ("class_weight=balanced", "calibrate=false"):
        hornbeam(f"{line} --set {setting}")
        assert not hb.load("m.hbm").calibrate


@pytest.mark.parametrize(("labels", "named"), [([0, 1], "1"), ([False, True], "true"), (["a", "b=c"], "b=c")])
def test_a_threshold_names_a_class_of_any_type(hornbeam, labels, named):
    pd.DataFrame({"x": range(20), "y": labels * 10}).to_parquet("t.parquet")
    result = hornbeam(f"fit t.parquet --target y -o m.hbm {TREE} --threshold {named}=0.25")
    assert result.status == 0, result.err
    assert hb.load("m.hbm").threshold == {labels[1]: 0.25}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--target event --threshold 0.1", "as in fraud=0.1"),
        ("--target event --threshold fraud=10", "from 0 to 1"),
        ("--target event --threshold fruad=0.1", "Did you mean 'fraud'"),
        ("--target event --threshold fraud=0.1 --set costs={}", "Pass one of them"),
        ("--target level --threshold 1=0.1", "two classes"),
        ("--target event --group Event", "both the target and the group"),
        ("--target event --group persons", "Did you mean 'person'"),
        ("--target event --group same", "the same in every row"),
        ("--target event --group gaps", "missing in row 2"),
        ("--target level --time event", "dates or numbers"),
        ("--target level --time same", "two different values"),
        ("--model isolation --group person", "no --group or --time"),
    ],
)
def test_refusals(hornbeam, panel, options, message):
    panel.assign(same=1, gaps=panel["person"].mask(panel.index == 1)).to_csv("t.csv", index=False)
    assert message in hornbeam(f"fit t.csv {options}").error()


def test_evaluate_gives_what_python_does(hornbeam, panel, monkeypatch):
    hornbeam(f"fit event.csv --target event -o m.hbm {FOREST}")
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 2000)
    model, twice = hb.load("m.hbm"), pd.concat([panel, panel[:99]])
    found = json.loads(hornbeam("evaluate m.hbm event.csv --json").out)
    assert (found["source"], found["focus"]) == ("training", "fraud")
    assert found["accuracy"] == model.score(panel, panel["event"])
    assert hb.evaluate(model, panel, panel["event"]).metrics.items() <= found["out_of_bag"].items()
    assert "These are the training rows" in hornbeam("evaluate m.hbm event.csv").out
    twice.to_csv("t.csv", index=False)
    found = json.loads(hornbeam("evaluate m.hbm t.csv --json --focus ok").out)
    expected = hb.evaluate(model, twice, twice["event"], focus="ok")
    assert (found["source"], found["rows"]) == ("unknown", 499)
    assert expected.metrics.items() <= found.items()
    assert found["thresholds"] == expected.thresholds.to_dict("records")


@pytest.mark.parametrize("labels", ["a", "ab", "aaa"])
def test_the_default_forest_fits_the_smallest_tables(hornbeam, labels):
    pd.DataFrame({"x": range(len(labels)), "y": list(labels)}).to_csv("t.csv", index=False)
    assert hornbeam("fit t.csv --target y -o m.hbm").status == 0
    assert hornbeam("predict m.hbm t.csv").table()["prediction"].tolist() == list(labels)
