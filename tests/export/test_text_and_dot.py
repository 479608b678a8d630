import io
import operator
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from mixed import chain
from sklearn import tree as theirs
from sklearn.datasets import load_iris

import hornbeam as hb

X, Y = load_iris(return_X_y=True)
EPS = np.finfo(float).eps


def stump(x, y=(0, 1)):
    return hb.DecisionTreeClassifier().fit(np.array(x)[:, None], y)


@pytest.mark.parametrize(
    ("export", "options"),
    [
        ("export_text", {}),
        ("export_text", {"show_weights": True, "spacing": 1, "class_names": list("abc"), "feature_names": ["w"]}),
        ("export_text", {"max_depth": 0}),
        ("export_graphviz", {}),
        ("export_graphviz", {"filled": True, "rounded": True, "proportion": True, "class_names": True}),
        ("export_graphviz", {"special_characters": True, "node_ids": True, "label": "root", "class_names": True}),
        ("export_graphviz", {"leaves_parallel": True, "rotate": True, "impurity": False}),
        ("export_graphviz", {"max_depth": 0, "filled": True}),
    ],
)
@pytest.mark.parametrize("kind", ["DecisionTreeClassifier", "DecisionTreeRegressor"])
def test_the_layout_is_scikit_learns(kind, export, options):
    ours, reference = (getattr(module, kind)(max_depth=2).fit(X[:, 3:], Y) for module in (hb, theirs))
    assert getattr(hb, export)(ours, **options) == getattr(theirs, export)(reference, **options)


@pytest.mark.parametrize(
    "pair",
    [
        (0.001, 0.003),
        (0.1, 0.2),
        (0.7 + 0.1, 0.8),
        (0.3, 0.1 + 0.2),
        (1 + EPS, 1 + 2 * EPS),
        (1e9, 1e9 + 1e-6),
        (1e-300, 2e-300),
        np.float32([0.8, np.nextafter(np.float32(0.8), np.float32(1))]),
    ],
)
@pytest.mark.parametrize("export", [hb.export_text, hb.export_graphviz])
def test_a_printed_threshold_separates_the_data(pair, export):
    sign, text = re.search(r"(<=?) ([-+.\de]+)", export(stump(pair))).groups()
    assert [{"<": operator.lt, "<=": operator.le}[sign](float(x), float(text)) for x in pair] == [True, False]
    assert "0.15000" not in text


def test_missing_values_are_stated():
    assert "feature_0 <= 1.50 or missing" in hb.export_text(stump([np.nan, 1, 2, 3], [0, 0, 1, 1]))
    assert "feature_0 is not missing" in hb.export_text(stump([1, np.nan]))
    assert "feature_0 >  0.50 or missing" in hb.export_text(stump([0, 1]), show_missing=True)


def test_fitted_names_levels_and_multiway_splits():
    model = hb.ID3Classifier().fit(pd.DataFrame({"fruit": ["plum", "kiwi", "fig"] * 2}), ["p", "k", "f"] * 2)
    assert re.search(r"fruit = kiwi.*\n\|   \|--- class: k\n", hb.export_text(model))
    assert all(part in hb.export_graphviz(model) for part in ("fruit?", '[label="kiwi', "class = k"))


def test_several_outputs_and_tiny_values():
    assert "class: [a, d]" in hb.export_text(stump([0, 1], [["a", "d"], ["b", "c"]]))
    assert "value: [1.23e-09]" in hb.export_text(hb.DecisionTreeRegressor().fit([[0], [1]], [1.234e-9, 5e-9]))


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
@pytest.mark.parametrize("special", [False, True])
@pytest.mark.parametrize("name", ['a"b', "{a|b}", "<script>", "C:\\new", "\\N", "end\\", "R&D", "&lt;", "it's #1"])
def test_graphviz_shows_names_as_given(name, special):
    source = hb.export_graphviz(
        stump([0, 1]), feature_names=[name], class_names=[name] * 2, special_characters=special
    )
    svg = subprocess.run(["dot", "-Tsvg"], input=source, encoding="utf-8", capture_output=True, check=True).stdout
    assert f"class = {name}" in [text.text for text in ElementTree.fromstring(svg).findall(".//{*}text")]


def test_graphviz_writes_to_a_path_or_a_file(tmp_path):
    model, buffer = stump([0, 1]), io.StringIO()
    hb.export_graphviz(model, tmp_path / "tree.dot")
    hb.export_graphviz(model, buffer)
    assert (tmp_path / "tree.dot").read_text() == buffer.getvalue() == hb.export_graphviz(model)


def test_very_deep_trees():
    model = hb.DecisionTreeClassifier().fit(*chain())
    assert hb.export_text(model, max_depth=None).count("class:") == 1201
    assert hb.export_graphviz(model).count(" -> ") == 2400
