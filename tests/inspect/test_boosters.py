"""What the readers say of boosters."""

import math
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from plain_shapley import brute_force
from scipy.special import logit
from sklearn.base import clone

import hornbeam as hb
from hornbeam.inspect.report import curves

RNG = np.random.default_rng(0)
SHOPS = RNG.integers(40, size=600)
X = pd.DataFrame(
    {
        "age": RNG.integers(18, 80, 600),
        "shop": pd.Categorical(np.char.add("s", SHOPS.astype(str))),
        "debt": RNG.normal(size=600),
    }
)
X = X.mask(RNG.random(X.shape) < 0.05)
SIGNAL = X["age"].fillna(40).to_numpy() / 20 + SHOPS % 3 + X["debt"].fillna(2).to_numpy()
TWO = np.where(SIGNAL > 5, "fraud", "ok")  # the rarer class is the first, and the raw score is the second's
THREE = np.array(["low", "mid", "top"])[np.digitize(SIGNAL, [3, 4.5])]
FEW = {"n_estimators": 6, "learning_rate": 0.5, "max_leaf_nodes": 6, "random_state": 0}
HIST = {"max_iter": 4, "learning_rate": 0.5, "max_leaf_nodes": 6, "max_bins": 16, "random_state": 0}
MODELS = [
    (hb.BoostedTreesClassifier(**FEW), TWO),
    (hb.BoostedTreesClassifier(**FEW), THREE),
    (hb.BoostedTreesRegressor(loss="poisson", **FEW), np.exp(SIGNAL / 3)),
    (hb.HistGradientBoostingClassifier(early_stopping=True, **HIST), THREE),
    (hb.GradientBoostingClassifier(loss="exponential", subsample=0.6, **FEW), TWO),
]
every_model = pytest.mark.parametrize(("model", "y"), MODELS, ids=range(len(MODELS)))


@every_model
def test_shap_values_are_the_shapley_values_of_the_raw_scores(model, y):
    fitted = model.fit(X, y).model_
    rows = pd.concat([X[:3], X[:2].assign(shop=["unseen", None])])
    found = hb.shap_values(model, rows)
    for k, row in enumerate(model._read(rows, fitted).values):
        values, base = (part * len(fitted.trees) for part in brute_force(fitted.trees, row))
        assert_allclose(found.values[k], values.squeeze(), atol=1e-12)
        assert_allclose(found.base_values[k], (base + fitted.bias).squeeze(), atol=1e-12)


@pytest.mark.parametrize("focus", [None, "fraud", "ok"])
@pytest.mark.parametrize("model", [MODELS[0][0], MODELS[4][0]], ids=["log loss", "exponential"])
def test_two_classes_are_told_in_log_odds_of_the_focus(model, focus):
    label, row = focus or "fraud", X[TWO == "ok"][:1]
    odds = dict(zip(("fraud", "ok"), logit(model.fit(X, TWO).predict_proba(row)[0]), strict=True))
    plotted, told = hb.shap_values(model, row).to_shap(focus), hb.explain(model, row, focus=focus)
    assert plotted.values.sum() + plotted.base_values[0] == pytest.approx(odds[label])
    assert told.focus_contributions == pytest.approx(dict(zip(X, plotted.values[0], strict=True)))
    sign = 1 if told.prediction == label else -1
    assert told.contributions == {name: sign * part for name, part in told.focus_contributions.items()}
    end = re.search(f"log-odds of {label} is (\\S+)\\. That is a probability of (.*%)", str(told))
    assert float(end[1]) == pytest.approx(odds[label], rel=1e-3)
    assert end[2] in told.sentences[0]


def test_one_of_many_classes_is_told_beside_its_strongest_rival():
    model = clone(MODELS[1][0]).fit(X, THREE)
    raw = model.decision_function(X[:1])[0]
    *_, rival, best = raw.argsort()
    end = re.search(r"row's raw score of (\w+) is (\S+)\. .* up to (\S+) \((\w+)\)", str(hb.explain(model, X[:1])))
    assert (end[1], end[4]) == tuple(model.classes_[[best, rival]])
    assert [float(end[2]), float(end[3])] == pytest.approx(raw[[best, rival]], rel=1e-3)


def test_the_factors_of_a_log_link_multiply_to_the_prediction():
    model, y = MODELS[2]
    told = hb.explain(model.fit(X, y), X[:1], top=2)
    numbers = [float(line.split()[-1].rstrip(".")) for line in told.sentences[1:]]
    assert len(numbers) == 4
    assert math.prod(numbers) == pytest.approx(told.prediction, rel=2e-3)


@pytest.mark.parametrize("decision", [{}, {"threshold": {"fraud": 0.2}}, {"costs": {("fraud", "ok"): 5}}])
def test_each_change_that_is_told_alters_the_answer(decision):
    model = hb.BoostedTreesClassifier(**FEW, **decision).fit(X, TWO)
    for k in range(8):
        told, table = hb.explain(model, X[k : k + 1]), model._read(X[k : k + 1], model.model_)
        assert told.changes or told.joint_changes
        for changes in [{name: value} for name, value in told.changes.items()] or [told.joint_changes]:
            values = table.values.astype(float)
            values[0, X.columns.get_indexer(list(changes))] = list(changes.values())
            assert model.model_.predict(table._replace(values=values))[0] != told.prediction


def test_a_class_that_needs_several_changes_at_once_is_reached():
    rows = np.random.default_rng(0).integers(2, size=(400, 3))
    model = hb.GradientBoostingClassifier(n_estimators=10, learning_rate=0.5).fit(rows, rows.all(axis=1))
    assert len(hb.explain(model, [0, 0, 0]).joint_changes) == 3


@every_model
def test_training_rows_are_recognised(model, y, tmp_path):
    rows, weights = X.assign(key=[f"k{k}" for k in range(600)]), np.arange(600) % 4
    hb.save(clone(model).fit(rows, y, sample_weight=weights), tmp_path / "model.hbm")
    model = hb.load(tmp_path / "model.hbm")
    assert hb.evaluate(model, rows, y, weights).source == hb.evaluate(model, rows, y).source == "training"
    others = [(rows[:300], y[:300]), (rows.assign(debt=rows["debt"] + 1), y), (rows, y[::-1])]
    assert {hb.evaluate(model, *pair).source for pair in others} == {"unknown"}


@every_model
def test_the_report_follows_the_rounds_to_the_model_s_own_score(model, y, monkeypatch):
    drawn = []
    monkeypatch.setattr(curves, "_MAX_MARKS", 4)
    monkeypatch.setattr(curves, "chart", lambda *parts, chart=curves.chart: drawn.append(parts) or chart(*parts))
    page, metrics = hb.report(model.fit(X, y), X, y).html, hb.evaluate(model, X, y).metrics
    [line], *_ = drawn[-1]
    assert (line.x[-1], line.y[-1]) == pytest.approx((model.n_iter_, metrics.get("log_loss") or metrics["rmse"]))
    assert "as rounds are added" in page
    assert "first tree" not in page
