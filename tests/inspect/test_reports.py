import html
import json
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from mixed import HOSTILE, chain, classes_of, mixed_table
from scipy import sparse
from sklearn.dummy import DummyClassifier
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.tree import DecisionTreeClassifier

import hornbeam as hb

X, SIGNAL = mixed_table(0)
Y = classes_of(SIGNAL)


def source(page):
    return re.search(r'id="source".*?<b>(.*?)\.</b>', page.html)[1]


def score(page, name):
    return [float(text) for text in re.search(rf"<td>{name}<td><b>(.*?)</b><td>([-.\de]+)", page.html).groups()]


def test_a_forest_is_scored_out_of_bag_beside_a_baseline():
    forest = hb.RandomForestClassifier(30, oob_score=True, random_state=0).fit(X, Y)
    page = hb.report(forest, X, Y)
    assert source(page) == "Out of bag"
    assert score(page, "Accuracy") == pytest.approx([forest.oob_score_, 0.4], abs=1e-3)
    assert "as trees are added" in page.html
    assert source(hb.report(forest, X[::-1], Y[::-1])) == "Possibly training rows"


@pytest.mark.parametrize("model", [hb.DecisionTreeClassifier(), hb.RandomForestClassifier(3)])
def test_a_part_of_the_training_table_is_not_called_held_out(model):
    model.fit(X, Y)
    assert source(hb.report(model, X[:100], Y[:100])) == "Possibly training rows"
    assert source(hb.report(model, X[:100], Y[:100], held_out=False)) == "Training rows"


def test_a_tree_knows_its_training_rows():
    tree = hb.DecisionTreeRegressor(max_depth=4).fit(X[:200], SIGNAL[:200])
    assert source(hb.report(tree, X[:200], SIGNAL[:200])) == "Training rows"
    page = hb.report(tree, X[200:], SIGNAL[200:], held_out=True)
    assert source(page) == "Held out"
    by_mean = r2_score(SIGNAL[200:], np.full(100, SIGNAL[:200].mean()))
    assert score(page, "R²") == pytest.approx([tree.score(X[200:], SIGNAL[200:]), by_mean], abs=1e-3)


@pytest.mark.parametrize(
    ("model", "y"), [(hb.DecisionTreeClassifier(max_depth=1), Y), (hb.DecisionTreeRegressor(max_depth=1), SIGNAL)]
)
def test_the_leading_rival_is_the_root(model, y):
    columns = X[["size", "a < b and c"]]
    page = hb.report(model.fit(columns, y), columns, y)
    assert float(re.search(r"gains (.*?)<", page.html)[1]) == pytest.approx(
        model.model_.trees[0].cost_drops()[0], rel=0.01
    )


@pytest.mark.parametrize(
    "model",
    [
        hb.C45Classifier(),
        hb.C50Classifier(rules=True),
        hb.C50Classifier(trials=2),
        hb.DecisionTreeClassifier(ccp_alpha="cv"),
        hb.BaggingClassifier(n_estimators=3, random_state=0),
    ],
)
def test_the_page_is_offline_and_names_stay_text(model):
    page = hb.report(model.fit(X, Y), X, Y)
    assert html.escape(HOSTILE) in page.html
    assert page.html.count("<script") == 1
    assert not re.search(r"\b(src|href)=|url\(", page.html)
    assert "<script" not in page._repr_html_()
    assert source(page) != "Held out"


def test_deep_sparse_tiny_foreign_and_several_outputs():
    x, y = chain()
    assert len(hb.report(hb.DecisionTreeClassifier().fit(x, y), sparse.csr_array(x), y).html) < 200_000
    assert score(hb.report(hb.DecisionTreeClassifier().fit([[0]], ["k"]), [[0]], ["k"]), "Accuracy") == [1, 1]
    assert "Rules" not in hb.report(hb.BaggingClassifier(DummyClassifier(), 2).fit(x, y), x, y).html
    both = np.column_stack([y, x[:, 0]])
    assert "always 600" in hb.report(hb.DecisionTreeRegressor(max_depth=2).fit(x, both), x, both, output=1).html


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_slider_moves_the_figures_in_a_browser(tmp_path):
    page = hb.report(hb.DecisionTreeClassifier(max_depth=3).fit(X, Y), X, Y)
    drag = "const s = document.querySelector('input'); s.value = 0; s.dispatchEvent(new Event('input'))"
    (tmp_path / "page.html").write_text(f"{page.html}<script>{drag}</script>", encoding="utf-8")
    options = [
        "--headless",
        "--no-sandbox",
        "--disable-background-networking",
        f"--user-data-dir={tmp_path}/profile",
    ]
    command = ["chromium", *options, "--dump-dom", (tmp_path / "page.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=120).stdout
    test, _, figures = json.loads(re.search(r"data-stops='(.*?)'", page.html)[1])[0]
    before, after = (
        list(map(html.unescape, re.findall(r"<output.*?>(.*?)</output>", t)[:2])) for t in (page.html, dom)
    )
    assert after == [test, figures] != before


def test_other_labels_for_the_training_rows_are_not_scored_out_of_bag():
    X = np.random.default_rng(0).normal(size=(100, 2))
    forest = hb.RandomForestClassifier(5, random_state=0).fit(X, X[:, 0] > 0)
    assert "<b>Possibly training rows." in hb.report(forest, X, X[:, 1] > 0).html


def rare_event(n_rows=1500):
    """A flag and a number matter. The number of noise offers more splits than the flag."""
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"flag": rng.random(n_rows) < 0.3, "noise": rng.random(n_rows), "x": rng.random(n_rows)})
    is_fraud = rng.random(n_rows) < 0.25 * rows["flag"] + 0.3 * (rows["x"] > 0.9)
    return rows, pd.Series(np.where(is_fraud, "fraud", "ok"), name=HOSTILE)


def test_a_rare_class_gets_its_curves_and_thresholds():
    rows, y = rare_event()
    forest = hb.RandomForestClassifier(30, calibrate=True, oob_score=True, random_state=0).fit(rows, y)
    page = hb.report(forest, rows, y)
    assert f"for <bdi>{html.escape(HOSTILE)}</bdi></h1>" in page.html
    for title in ("Precision and recall", "Lift", "Calibration", "mean probability"):
        assert f"{title} of fraud" in page.html
        assert f"{title} of ok" in hb.report(forest, rows, y, focus="ok").html
    expected = roc_auc_score(y == "fraud", forest.oob_decision_function_[:, 0])
    assert score(page, "ROC AUC") == pytest.approx([expected, 0.5], abs=1e-3)
    assert page.html.count('class="current"') == 1
    assert 'id="rules"' not in page.html


def test_held_out_rows_rank_the_columns_by_permutation():
    rows, y = rare_event(3000)
    forest = hb.RandomForestClassifier(30, random_state=0).fit(rows[:1500], y[:1500])
    assert forest.feature_importances_.argmin() == 0
    table = hb.report(forest, rows[1500:], y[1500:], held_out=True).html.split('id="importances"')[1]
    assert re.findall("<bdi>(.*?)</bdi>", table)[2] == "noise"


def test_bagged_pipelines_on_a_frame_have_scores_and_importances():
    rows, y = rare_event(200)
    page = hb.report(
        hb.BaggingClassifier(DecisionTreeClassifier(), 3).fit(rows[:100], y[:100]), rows[100:], y[100:]
    )
    assert 'id="importances"' in page.html
    assert "Partial dependence" not in page.html


@pytest.mark.parametrize("focus", ["fraud", "ok"])
def test_the_rules_and_branches_of_a_tree_follow_the_focus(focus):
    rows, y = rare_event()
    tree = hb.DecisionTreeClassifier(max_leaf_nodes=4, class_weight="balanced", threshold={"fraud": 0.4})
    page = hb.report(tree.fit(rows, y), rows, y, focus=focus).html
    rates = sorted(100 * (y == focus).groupby(tree.apply(rows)).mean(), reverse=True)
    branches, rules = page.split('class="tree scroll"')[1].split("<h2>Rules</h2>")
    assert f"Rate of <bdi>{focus}</bdi>" in rules
    assert "The answer is fraud where" in rules
    assert list(map(float, re.findall(r"([\d.]+)%, lift", rules))) == pytest.approx(rates, abs=0.5)
    of_leaves = re.findall(rf"</b>, <bdi>{focus} rate ([\d.]+)%", branches)
    assert sorted(map(float, of_leaves), reverse=True) == pytest.approx(rates, abs=0.5)
    assert branches.count(f"{focus} rate") == 6


def test_the_rules_of_a_rule_set_follow_the_focus():
    page = hb.report(hb.C50Classifier(rules=True).fit(X, Y), X, Y, focus=Y[0]).html
    assert f"Rate of <bdi>{html.escape(Y[0])}</bdi>" in page


@pytest.mark.parametrize("model", [hb.RandomForestClassifier(5, random_state=0), hb.C50Classifier(trials=4)])
def test_a_member_in_the_picture_decides_nothing(model):
    rows, y = rare_event()
    page = hb.report(model.set_params(threshold={"fraud": 0.1}).fit(rows, y), rows, y).html
    picture = page.split("The top of the first tree")[1].split("</svg>")[0]
    assert "lift" in picture
    assert not re.search("predicts|answer", picture)
