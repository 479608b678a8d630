"""Fitting from a shell on a cluster that listens on loopback."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import hornbeam as hb
from hornbeam.distributed import cluster

FIT = "fit part*.parquet -o m.hbm --set n_estimators=20 --set max_features=1.0 --set min_samples_leaf=2"


@pytest.fixture(scope="module")
def address():
    with cluster.local_cluster(n_workers=1, threads_per_worker=1, processes=False, protocol="tcp") as own:
        yield own.scheduler_address


@pytest.fixture
def table(hornbeam):
    """Sorted files. In the first, `amount` has two whole values and `grade` has one."""
    chance, k = np.random.default_rng(0), np.arange(300)
    table = pd.DataFrame({"x": k + chance.normal(size=300), "zone": k % 4, "junk": k, "w": 1 + 3 * (k >= 200)})
    table["amount"] = np.where(k < 100, k // 50, k / 7)
    table["grade"] = np.where(k % 60 == 7, np.nan, k // 100)
    table["word"] = np.where(k < 120, "low", "high")
    for part in range(3):
        table[100 * part : 100 * part + 100].to_parquet(f"part{part}.parquet")
    table.to_csv("all.csv", index=False)
    return table


def test_classes_weights_and_gaps(hornbeam, table, address):
    result = hornbeam(f"{FIT} --target grade --weight w --drop junk --category zone --scheduler {address}")
    assert result.status == 0, result.err
    assert "Dropped 5 rows" in result.err
    model, rows = hb.load("m.hbm"), table.dropna()
    assert repr(model.classes_.tolist()) == "[0, 1, 2]"
    assert model.feature_names_in_[model.is_categorical_].tolist() == ["zone", "word"]
    share = rows.w[rows.grade == 2].sum() / rows.w.sum()
    assert f"accuracy {model.oob_score_:.3f} {share:.3f}" in " ".join(result.out.split())
    assert json.loads(hornbeam("evaluate m.hbm all.csv --json").out)["baseline"]["prediction"] == 2


def test_the_task_comes_from_every_file_and_the_forest_is_the_local_one(hornbeam, table, address):
    result = hornbeam(f"{FIT} --target amount --scheduler {address}")
    assert "Task: regress" in result.out, result.err
    hornbeam(FIT.replace("part*.parquet -o m.hbm", "all.csv -o local.hbm --target amount"))
    model, local = hb.load("m.hbm"), hb.load("local.hbm")
    assert model._fit.prior == pytest.approx(table.amount.mean())
    np.testing.assert_array_equal(model.predict(table), local.predict(table))


def test_a_table_too_large_for_a_worker_is_fitted_on_shares(hornbeam, table, address, monkeypatch):
    monkeypatch.setattr(cluster.Worker, "rows_of_table", lambda *_: 100)
    monkeypatch.setattr(cluster.Worker, "rows_of_share", lambda *_: 100)
    result = hornbeam(f"fit part*.parquet -o m.hbm --target grade --category zone --scheduler {address}")
    assert "Score, out of bag" in result.out, result.err
    assert float(re.search(r"  ROC AUC +(\S+)", result.out)[1]) > 0.95
    assert hb.load("m.hbm").model_.trees[0].weight[0] <= 100
    assert json.loads(hornbeam("evaluate m.hbm all.csv --json").out)["accuracy"] > 0.95


def test_extra_trees_have_no_score(hornbeam, table, address):
    result = hornbeam(f"{FIT} --target word --model extra-trees --scheduler {address}")
    assert "no score" in result.err
    assert hb.load("m.hbm")._fit.prior == pytest.approx([0.6, 0.4])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--target word --model tree", "forest, extra-trees, survival"),
        ("--target Word", "Did you mean 'word'"),
        ("--target word --time x", "takes no --time"),
        ("--target grade --threshold 1=0.2", "is for two classes"),
        ("--target word --group zones", "Did you mean 'zone'"),
        ("--target word --missing x", "do not apply"),
        ("--target word -o part1.parquet", "also an input"),
    ],
)
def test_refusals(hornbeam, table, address, options, message):
    assert message in hornbeam(f"{FIT} {options} --scheduler {address}").error()


@pytest.mark.parametrize(("task", "metric", "most"), [("classify", "accuracy", 0.7), ("regress", "R2", 0.2)])
def test_copies_in_other_files_do_not_inflate_the_score(hornbeam, address, task, metric, most):
    chance = np.random.default_rng(0)
    noise = pd.DataFrame({"p": chance.random(300), "q": chance.random(300), "y": chance.integers(2, size=300)})
    for part in range(3):
        noise.to_parquet(f"part{part}.parquet")
    result = hornbeam(f"{FIT} --target y --task {task} --scheduler {address}")
    assert "about 600 rows that repeat another" in result.out, result.err
    assert float(re.search(rf"  {metric} +(\S+)", result.out)[1]) < most
    assert not {"oob_prediction_", "oob_decision_function_"} & vars(hb.load("m.hbm")).keys()


def test_a_failure_after_the_fit_leaves_the_model_saved(hornbeam, table, address, monkeypatch):
    monkeypatch.setattr("hornbeam.cli.commands.fit_on_cluster.count_misleading_copies", lambda *_: 1 / 0)
    assert "ZeroDivisionError" in hornbeam(f"{FIT} --target word --scheduler {address}").error()
    assert hb.load("m.hbm")._fit.provenance.target == "word"


def test_groups_and_a_threshold_give_the_local_fit_and_scores(hornbeam, table, address):
    options = "--target word --group zone --threshold low=0.3"
    result = hornbeam(f"{FIT} {options} --scheduler {address}")
    local = hornbeam(FIT.replace("part*.parquet -o m.hbm", f"all.csv -o local.hbm {options}"))
    assert "keeping the rows of each 'zone' together" in result.out, result.err
    assert result.out.partition("Score")[2] == local.out.partition("Score")[2]
    assert hb.load("m.hbm").threshold == {"low": 0.3}


def test_a_survival_forest_is_the_local_one(hornbeam, table, address):
    table = table[["x", "zone", "amount"]].assign(died=np.where(table["junk"] % 3, "Yes", "no"))
    table.assign(died=table["died"].mask(table.index == 5)).to_parquet("s.parquet")
    line = "fit s.parquet --target amount --event died --set n_estimators=20"
    result = hornbeam(f"{line} -o m.hbm --scheduler {address}")
    assert "Dropped 1 row" in result.err
    assert f"concordance {hb.load('m.hbm').oob_score_:.3f}" in " ".join(result.out.split())
    hornbeam(f"{line} -o local.hbm")
    assert (
        hornbeam("predict m.hbm s.parquet --times 20").out
        == hornbeam("predict local.hbm s.parquet --times 20").out
    )
