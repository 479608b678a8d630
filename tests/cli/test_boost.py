"""The command with --model boost."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hornbeam as hb
from hornbeam.cli.scoring import held_out


@pytest.fixture
def claims(hornbeam):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"size": rng.normal(size=400).round(3), "shop": rng.choice(list("abcde"), 400)})
    table = table.assign(customer=np.arange(400) // 4, day=pd.date_range("2024-01-01", periods=400))
    table["y"] = np.where(table["size"] + (table["shop"] == "a") + rng.normal(0, 0.5, 400) > 1, "fraud", "ok")
    table.to_csv("c.csv", index=False)
    return table


@pytest.fixture
def fits(monkeypatch):
    """The rounds that each fit was asked for."""
    asked, fit = [], hb.BoostedTreesClassifier.fit

    def noted(model, *arguments, **options):
        asked.append(model.n_estimators)
        return fit(model, *arguments, **options)

    monkeypatch.setattr(hb.BoostedTreesClassifier, "fit", noted)
    return asked


def test_every_command(hornbeam, claims, fits):
    line = "fit c.csv --target y --model boost --group customer --time day --threshold fraud=0.2 -o m.hbm"
    fitted, model = hornbeam(line), hb.load("m.hbm")
    assert fits == ["auto", *[model.n_iter_] * 6]
    assert "Score, cross-validated, keeping the rows of each 'customer' together:" in fitted.out
    assert "Score on the latest" in fitted.out
    assert f"{model.n_iter_:,} rounds" in (shown := hornbeam("show m.hbm").out)
    assert "at least 20%" in shown
    predicted = hornbeam("predict m.hbm c.csv --proba").table()
    assert (predicted["prediction"] == "fraud").equals(predicted["probability_fraud"] >= 0.2)
    assert "log-odds of fraud" in hornbeam("explain m.hbm c.csv --row 2").out
    assert "training" in hornbeam("evaluate m.hbm c.csv --json").out
    for line in (
        "export m.hbm --to sql -o m.sql",
        "export m.hbm --to onnx -o m.onnx",
        "report m.hbm c.csv -o m.html",
    ):
        assert hornbeam(line).status == 0
        assert Path(line.split()[-1]).stat().st_size
    for line in ("export m.hbm --to svg", "show m.hbm --rules"):
        assert "a sum of trees" in hornbeam(line).error()


def test_a_large_table_is_scored_on_as_few_folds_as_hold_enough_rows(hornbeam, claims, fits, monkeypatch):
    monkeypatch.setattr(held_out, "_ENOUGH_ROWS", 50)
    for n_cases, n_folds in ((5, 1), (0.3 * (claims["y"] == "fraud").sum(), 2)):
        monkeypatch.setattr(held_out, "_ENOUGH_CASES", n_cases)
        fits.clear()
        fitted = hornbeam("fit c.csv --target y --model boost --drop day --set n_estimators=5")
        assert f"Score, on {80 * n_folds} held-out rows:" in fitted.out
        assert len(fits) == 1 + n_folds


def test_an_out_of_bag_loss_is_not_shown_as_an_accuracy(hornbeam, penguins):
    model = hb.GradientBoostingClassifier(n_estimators=2, subsample=0.5)
    hb.save(model.fit(penguins.drop(columns="species"), penguins["species"]), "m.hbm")
    assert "2 rounds of 3 trees" in (shown := hornbeam("show m.hbm").out)
    assert "Out-of-bag" not in shown
