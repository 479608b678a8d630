"""What a fit notes of its columns, as readers see it: gaps, and the digits of thresholds."""

import operator
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.tree import DecisionTreeClassifier

import hornbeam as hb
from hornbeam.inspect.wording.numerals import float32_bound

SIGNS = {"<": operator.lt, "<=": operator.le}
GRID = pd.DataFrame({"full": np.arange(60) % 3 * 1.0, "home": np.repeat(["own", "rent"], 30)})
GRID["holey"] = np.where(np.arange(60) % 7, np.arange(60) % 2, np.nan)
Y = GRID["full"] + 3 * (GRID["home"] == "own") + 6 * GRID["holey"].fillna(0)
READERS = {
    "rules": lambda model, **options: "\n".join(hb.rules(model, **options)["rule"]),
    "draw": lambda model, **options: hb.draw(model, **options).svg.replace("&lt;", "<"),
    "export_text": hb.export_text,
    "export_graphviz": hb.export_graphviz,
}


def with_gaps(text):
    return set(re.findall(r"(full|holey|home) [^a-z]*(?:own|rent)? or missing", text))


@pytest.mark.parametrize("name", ["rules", "draw", "export_text"])
def test_only_columns_with_gaps_say_or_missing(name, tmp_path):
    hb.save(hb.DecisionTreeRegressor().fit(GRID, Y), tmp_path / "m.hbm")
    model, read = hb.load(tmp_path / "m.hbm"), READERS[name]
    assert with_gaps(read(model).replace("&gt;", ">")) == {"holey"}
    assert with_gaps(read(model, show_missing=True).replace("&gt;", ">")) == set(GRID)
    assert not with_gaps(read(model, show_missing=False))
    assert read(model, show_missing=True) == read(model._adopt(replace(model._fit, columns=None)))


@pytest.mark.parametrize("name", READERS)
@pytest.mark.parametrize("model", [hb.DecisionTreeClassifier(), hb.C45Classifier(), hb.OptimalTreeClassifier(2)])
def test_a_full_table_gets_no_word_of_missing_values(name, model):
    assert "missing" not in READERS[name](model.fit(GRID[["full", "home"]], Y % 6))


def test_a_row_with_a_gap_is_shown_its_way():
    model, row = hb.DecisionTreeRegressor().fit(GRID, Y), {"full": None, "home": "own", "holey": 1}
    assert with_gaps(hb.draw(model, row).svg.replace("&gt;", ">").replace("&lt;", "<")) == {"full", "holey"}
    assert "full is missing, which goes with" in str(hb.explain(model, row))


def test_members_know_the_gaps_of_their_own_columns_and_of_every_warm_start():
    bagging = hb.BaggingRegressor(n_estimators=6, max_features=2, random_state=0).fit(GRID, Y)
    for member, features in zip(bagging.estimators_, bagging.estimators_features_, strict=True):
        assert with_gaps(hb.export_text(member)) == {"holey"} & set(GRID.columns[features])
    forest = hb.RandomForestRegressor(1, warm_start=True, random_state=0).fit(GRID, Y)
    forest.set_params(n_estimators=2).fit(GRID.fillna(0), Y)
    assert with_gaps(hb.export_text(forest.estimators_[0])) == {"holey"}


def test_sparse_gaps_and_dropped_levels_count():
    rows = sparse.csr_array([[0, 1.0], [2, np.nan], [2, 0]])
    assert hb.DecisionTreeRegressor().fit(rows, [0, 1, 2])._fit.columns.with_gaps.tolist() == [1]
    users = pd.DataFrame({"user": ["guest"] * 30 + [f"u{k}" for k in range(70)]})
    [tree] = hb.RandomForestClassifier(1, random_state=0).fit(users, np.arange(100) < 30).estimators_
    assert "user is missing" in hb.export_text(tree)


def thresholds_table(kind):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.integers(-1500, 1500, 80) / 100})
    if kind == "computed":
        X = X * 3 / 10 / 0.3
    if kind.endswith("float32"):
        X = X.astype(np.float32)
    if kind in ("mixed float32", "beside noise"):
        X["other"] = rng.choice([0.3, 0.1 + 0.2], 80)
    return X, rng.integers(0, 2, 80)


@pytest.mark.parametrize("name", [*READERS, "explain"])
@pytest.mark.parametrize("kind", ["plain", "computed", "beside noise", "float32", "mixed float32", "converted"])
def test_no_reader_prints_rounding_errors(kind, name):
    X, y = thresholds_table(kind)
    converts = kind == "converted"
    model = (
        hb.from_sklearn(DecisionTreeClassifier().fit(X, y)) if converts else hb.DecisionTreeClassifier().fit(X, y)
    )
    if name == "explain":
        text = " ".join(str(hb.explain(model, X.iloc[[k]])) for k in range(20))
        numbers = re.findall(
            r"x (?:is \S+ which is .|rose to(?: just above)?|fell to(?: just below)?) ~?([-.\d]*\d)", text
        )
    else:
        text = READERS[name](model, **{"max_leaves": None} if name == "draw" else {})
        numbers = re.findall(r"x <=? ([-.\d]+)", text)
    assert len(numbers) > 10
    assert max(map(len, numbers)) <= (12 if "float32" in kind or converts else 7)


@pytest.mark.parametrize("kind", ["plain", "computed", "float32"])
@pytest.mark.parametrize("model", [hb.DecisionTreeClassifier(), hb.C45Classifier(prune=False)], ids=repr)
def test_printed_thresholds_part_the_training_values_as_the_real_ones_do(model, kind):
    X, y = thresholds_table(kind)
    [tree], values = model.fit(X, X["x"] // 3 % 2 if "C45" in repr(model) else y).model_.trees, X["x"].to_numpy()
    printed = re.findall(r"x (<=?) ([-.\d]+)", hb.export_text(model, max_depth=None))
    expected = sorted(np.sum(values.astype(float) <= cut) for cut in tree.threshold[~tree.is_leaf])
    for compared in (values, values.astype(float)):
        assert sorted(np.sum(SIGNS[sign](compared, float(text))) for sign, text in printed) == expected
    assert len(expected) > 3


def test_a_float32_bound_parts_neighbouring_values():
    for below in np.random.default_rng(0).normal(size=500).astype(np.float32) ** 3:
        pair = np.array([below, np.nextafter(below, np.inf)])
        for threshold, is_tidy in [(float(below), False), (float(pair.mean(dtype=float)), True)]:
            text, strict = float32_bound(threshold, is_tidy)
            for compared in (pair, pair.astype(float)):
                assert SIGNS["<" if strict else "<="](compared, float(text)).tolist() == [True, False]


def test_a_row_on_a_rounding_error_is_not_said_to_be_on_the_wrong_side():
    model = hb.DecisionTreeClassifier().fit(pd.DataFrame({"x": [14.65, 14.66]}), [0, 1])
    assert "x is 14.6549, which is ≤ 14.655." in str(hb.explain(model, {"x": 14.6549}))
    assert "which is ≤ 14.655000000000001." in str(hb.explain(model, {"x": 14.655000000000001}))
