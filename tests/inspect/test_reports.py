import html
import json
import re
import shutil
import subprocess

import numpy as np
import pytest
from mixed import HOSTILE, chain, classes_of, mixed_table
from scipy import sparse
from sklearn.dummy import DummyClassifier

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
    assert score(page, "Accuracy") == pytest.approx([forest.oob_score_, 0.4], abs=1e-4)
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
    assert score(page, "R²") == pytest.approx([tree.score(X[200:], SIGNAL[200:]), 0], abs=1e-4)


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
