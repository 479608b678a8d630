"""Weights are never printed as rows. Counts are held against the training rows themselves."""

import pickle
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from paths import leaf_conditions
from sklearn import ensemble, tree
from sklearn.base import clone

import hornbeam as hb
from hornbeam.inspect.reading.tree_reader import TreeReader
from hornbeam.learn.fit import Fit
from hornbeam.model import predictor
from hornbeam.model.routing import nodes_passed

FLAGS = pd.DataFrame({"flag": [0] * 80 + [1] * 20})
FRAUDS = np.array(["ok"] * 95 + ["fraud"] * 5)
BALANCING = np.where(FRAUDS == "fraud", 10, 10 / 19)  # these sum to the number of rows


def table(gaps=0.0):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.integers(0, 6, 400) * 10.0, "b": rng.integers(0, 4, 400) * 1.0})
    X["c"] = rng.choice(list("pqrs"), 400)
    y = np.array(["u", "v", "w"])[((X["a"] / 20 + (X["c"] == "q") + rng.normal(0, 0.6, 400)) // 1).astype(int) % 3]
    return X.mask(rng.random(X.shape) < gaps), y, rng.choice([0, 0.5, 1, 7], 400)


def meeting(model, rows, table):
    """Return a (rules, rows) matrix for a model's rules, in the order of their `table`."""
    parts = getattr(model, "members", [model])
    trials = [part for _, part in table.groupby("trial")] if "trial" in table else [table]
    return np.vstack([meeting_one(part, rows, own) for part, own in zip(parts, trials, strict=True)])


def meeting_one(model, rows, table):
    lists = [rule.conditions for rule in model.rules] if hasattr(model, "rules") else None
    every = (
        lists if lists is not None else map(dict(leaf_conditions(model.trees[0], model.schema)).get, table.leaf)
    )
    met = [np.all([np.ones(len(rows)), *(c.holds(rows[:, c.feature]) for c in tests)], axis=0) for tests in every]
    return np.array(met if lists is None else [*met, ~np.any([np.zeros(len(rows)), *met], axis=0)])


def stated_rows(text):
    return set(re.findall(r"([\d.,]+) rows", text))


@pytest.mark.parametrize(
    "model",
    [
        hb.DecisionTreeClassifier(max_depth=4),
        hb.DecisionTreeClassifier(ccp_alpha="cv", class_weight="balanced"),
        hb.OptimalTreeClassifier(2, class_weight={"u": 3}),
        hb.ID3Classifier(),
        hb.C45Classifier(),
        hb.C45Classifier(rules=True),
        hb.C50Classifier(costs={("u", "v"): 4}),
        hb.C50Classifier(rules=True),
        hb.C50Classifier(trials=3),
        hb.C50Classifier(trials=3, rules=True),
    ],
    ids=repr,
)
def test_rules_count_the_rows_that_meet_them(model, tmp_path):
    X, y, weights = table()
    hb.save(model.fit(X, y, weights), tmp_path / "m.hbm")
    rules, rows = hb.rules(hb.load(tmp_path / "m.hbm")), model._read(X, model.model_).values
    met = meeting(model.model_, rows, rules)
    met &= weights > 0
    assert rules["rows"].tolist() == met.sum(axis=1).tolist()
    assert rules["correct"].tolist() == (met & (rules["prediction"].to_numpy()[:, None] == y)).sum(axis=1).tolist()
    assert str(hb.rules(pickle.loads(pickle.dumps(model)))) == str(rules)
    assert stated_rows(str(rules)) <= {str(count) for count in met.sum(axis=1)}
    assert "weighted probability" in str(hb.explain(model, X.iloc[0]))


@pytest.mark.parametrize("rules", [False, True])
def test_boosting_weights_are_not_rows(rules):
    X, y, _ = table()
    model = hb.C50Classifier(trials=3, rules=rules).fit(X, y)
    listed = hb.rules(model)
    met = meeting(model.model_, model._read(X, model.model_).values, listed)
    right = (met & (listed["prediction"].to_numpy()[:, None] == y)).sum(axis=1)
    assert listed["rows"].tolist() == met.sum(axis=1).tolist()
    assert listed["correct"].tolist() == right.tolist()
    assert "weighted" not in str(hb.explain(model, X.iloc[0]))


@pytest.mark.parametrize("model", [hb.C45Classifier(prune=False), hb.ID3Classifier()], ids=repr)
def test_a_row_with_gaps_is_counted_in_parts(model, monkeypatch):
    monkeypatch.setattr(predictor, "NUMBERS_AT_ONCE", 50)
    X, y, weights = table(gaps=0.15)
    reader = TreeReader.of(model.fit(X, y, weights + 1), "test")
    expected = np.zeros((reader.tree.n_nodes, 3))
    for row, label in zip(model._read(X, model.model_).values, np.searchsorted(model.classes_, y), strict=True):
        for node, part in nodes_passed(reader.tree, row).items():
            expected[node, label] += part
    np.testing.assert_allclose(reader.rows, expected.sum(axis=1))
    counts = reader.tree.class_counts.matrix().toarray()
    np.testing.assert_allclose(counts, expected * reader.tree.is_leaf[:, None])
    assert "weighted" not in str(hb.rules(clone(model).fit(X, y))) + hb.draw(clone(model).fit(X, y)).svg


def test_every_reader_gives_rows_beside_the_weighted_share():
    model = hb.DecisionTreeClassifier(class_weight="balanced").fit(FLAGS, FRAUDS)
    assert hb.rules(model)["support"].tolist() == pytest.approx([1100 / 19, 800 / 19])
    assert "(5 of 20 rows; weight 57.9, weighted confidence 86%; fraud rate 25%, lift 5.0)" in str(hb.rules(model))
    told = str(hb.explain(model, {"flag": 1}))
    assert "weighted probability of 86%" in told
    assert "fraud rate 25%, lift 5.0, 5 of 20 rows in training" in told
    for text in (hb.draw(model).svg, hb.report(model, FLAGS, FRAUDS).html):
        assert ">5 of 20 rows<" in text
        assert "weighted" in text
        assert stated_rows(text) <= {"20", "80", "100"}
    assert re.findall(r"samples = (\d+)", hb.export_graphviz(model)) == ["100", "80", "20"]


def test_a_folded_branch_adds_up_its_leaves():
    X, y, weights = table()
    model = hb.DecisionTreeClassifier().fit(X, y, weights + 1)
    heaviest = pd.Series(weights + 1).groupby(y).sum().idxmax()
    assert f">{np.sum(y == heaviest)} of 400 rows<" in hb.draw(model, max_depth=0).svg


def test_a_class_of_weight_zero_is_absent():
    X, y, _ = table()
    model = hb.DecisionTreeClassifier(max_depth=2, class_weight={"u": 0}).fit(X, y)
    assert hb.rules(model)["rows"].sum() == np.sum(y != "u")


@pytest.mark.parametrize("weights", [BALANCING, 2.5])
@pytest.mark.parametrize(
    "fit",
    [
        lambda weights: hb.DecisionTreeRegressor().fit(FLAGS, FRAUDS == "ok", weights),
        lambda weights: hb.OptimalTreeRegressor(1).fit(FLAGS, FRAUDS == "ok", weights),
        lambda weights: hb.DecisionTreeClassifier().fit(FLAGS, np.c_[FRAUDS, FRAUDS], weights),
        lambda weights: hb.from_sklearn(tree.DecisionTreeClassifier().fit(FLAGS, FRAUDS, weights)),
    ],
)
def test_without_class_counts_the_rows_are_still_true(fit, weights):
    model = fit(weights)
    for text in (str(hb.rules(model)), hb.draw(model).svg, str(hb.explain(model, {"flag": 1}))):
        assert "20" in stated_rows(text) <= {"20", "80", "100"}
        assert "weighted" in text
        assert " of 20" not in text


@pytest.mark.parametrize("kind", [hb.RandomForestClassifier, hb.BaggingClassifier])
def test_a_member_counts_each_row_that_it_drew_once(kind):
    X, y, _ = table()
    forest = kind(n_estimators=2, random_state=0).fit(X, y)
    assert hb.rules(forest.estimators_[0])["rows"].sum() == len(set(forest.estimators_samples_[0]))


@pytest.mark.parametrize("weights", [None, BALANCING, np.arange(100) % 7 + 1])
@pytest.mark.parametrize(
    "fit",
    [
        lambda weights: hb.RandomForestClassifier(5, random_state=0).fit(FLAGS, FRAUDS, weights),
        lambda weights: hb.BaggingClassifier(n_estimators=5, random_state=0).fit(FLAGS, FRAUDS, weights),
        lambda weights: hb.from_sklearn(ensemble.ExtraTreesClassifier(5).fit(FLAGS, FRAUDS, weights)),
    ],
)
def test_a_forest_calls_its_baseline_weighted_only_if_it_is(fit, weights):
    assert ("weighted mean probability" in str(hb.explain(fit(weights), {"flag": 1}))) == (weights is not None)


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (hb.RandomForestClassifier(20), lambda y: y),
        (hb.RandomForestRegressor(20), lambda y: 1.0 * (y == "u")),
        (hb.BaggingClassifier(hb.C45Classifier(), 20), lambda y: y == "u"),
    ],
)
def test_drawing_whole_groups_is_not_weighting(model, target):
    X, y, _ = table()
    model.set_params(random_state=0).fit(X, y := target(y), groups=np.sqrt(np.arange(400)).round())
    assert "weighted" not in str(hb.explain(model, X.iloc[0]))
    assert not re.search(r"\bweighted", hb.report(model, X, y).html)


@pytest.mark.parametrize("weights", [None, np.arange(100) % 7 + 1])
@pytest.mark.parametrize(
    "model",
    [
        hb.RandomForestClassifier(9, class_weight="balanced"),
        hb.BaggingClassifier(hb.DecisionTreeClassifier(class_weight="balanced")),
        hb.BaggingClassifier(hb.DecisionTreeClassifier(class_weight="balanced", ccp_alpha="cv"), 3),
    ],
)
def test_calibration_undoes_class_weights_and_no_others(model, weights, tmp_path):
    for calibrate in (False, True):
        hb.save(model.set_params(calibrate=calibrate, random_state=0).fit(FLAGS, FRAUDS, weights), tmp_path / "m")
        loaded, is_weighted = hb.load(tmp_path / "m"), weights is not None or not calibrate
        headline, base, *_ = hb.explain(loaded, {"flag": 1}).sentences
        assert ("weighted" in headline) == is_weighted
        assert "weighted" in base
        assert ('id="weighted-fit"' in hb.report(loaded, FLAGS, FRAUDS).html) == is_weighted


def test_a_forest_is_weighted_while_it_has_weighted_trees():
    forest = hb.RandomForestClassifier(3, warm_start=True, random_state=0).fit(FLAGS, FRAUDS, BALANCING)
    assert "weighted" in str(hb.explain(forest.set_params(n_estimators=5).fit(FLAGS, FRAUDS), {"flag": 1}))
    plain = hb.RandomForestClassifier(3, random_state=0).fit(FLAGS, FRAUDS)
    plain.estimators_ += forest.estimators_
    assert "weighted" in str(hb.explain(plain, {"flag": 1}))


@pytest.mark.parametrize("weights", [None, np.ones(100)])
def test_an_unweighted_fit_records_and_says_nothing_more(weights):
    model = hb.DecisionTreeClassifier().fit(FLAGS, FRAUDS, weights)
    assert model.model_.trees[0].class_counts is None
    assert not {"rows", "correct"} & set(hb.rules(model))
    assert "weighted" not in hb.report(model, FLAGS, FRAUDS, weights).html


def test_a_fit_to_draws_counts_no_classes():
    [model] = hb.BaggingClassifier(hb.C45Classifier(), 1, bootstrap=False).fit(FLAGS, FRAUDS, BALANCING)
    assert model.model_.trees[0].class_counts is None
    assert sorted(hb.rules(model)["rows"]) == [20, 80]


def test_c50_counts_are_not_smoothed():
    model = hb.C50Classifier().fit(FLAGS, ["ok"] * 83 + ["fraud"] * 17)
    assert "fraud rate 85%, lift 5.0, 17 of 20 rows in training" in str(hb.explain(model, {"flag": 1}))
    assert ">17 of 100 rows<" in hb.draw(model, max_depth=0).svg


def test_boosted_models_of_the_first_format_state_no_weight_as_rows():
    trees, sets = (
        hb.rules(hb.load(Path(__file__).parents[1] / "store" / "saved" / f"c50_boosted{kind}.hbm"))
        for kind in ("", "_rules")
    )
    assert (trees["rows"][trees["trial"] > 1] % 1 == 0).all()
    assert trees["correct"][trees["trial"] > 1].isna().all()
    assert sets["rows"].isna().tolist() == (sets["trial"] > 1).tolist()
    assert "nan" not in str(trees) + str(sets)


def test_a_report_on_weighted_rows_counts_them_in_its_confusion_matrix():
    page = hb.report(hb.DecisionTreeClassifier().fit(FLAGS, FRAUDS), FLAGS, FRAUDS, BALANCING).html
    matrix = page.split('id="confusion"')[1].split("</table>")[0]
    assert re.findall(r'\)">([\d.]+)', matrix) == ["0", "5", "0", "95"]
    assert 'id="weights"' in page


def test_impossible_counts_are_refused(tmp_path):
    X, y, weights = table()
    single, rules = hb.C45Classifier().fit(X, y, weights), hb.C45Classifier(rules=True).fit(X, y, weights)
    [own] = single.model_.trees
    counts = own.class_counts
    at_root = counts._replace(start=np.append(0, counts.start[1:].clip(1)))
    wrong_trees = counts._replace(share=-counts.share), counts._replace(slot=counts.slot + 3), at_root
    wrong = [(single, {"trees": (replace(own, class_counts=part),)}) for part in wrong_trees]
    counts = rules.model_.class_counts
    wrong += [(rules, {"class_counts": part}) for part in (counts[1:], counts * np.nan)]
    for model, fields in wrong:
        with pytest.raises(ValueError, match="damaged"):
            hb.save(clone(model)._adopt(Fit(replace(model.model_, **fields))), tmp_path / "m.hbm")
