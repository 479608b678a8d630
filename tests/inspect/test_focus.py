import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier

import hornbeam as hb
from hornbeam.inspect.reading.focus import focus_of
from hornbeam.model.decisions import Threshold


def rare_table(rare="Yes", common="No", n_rows=600):
    """One row in ten is of the rare class, and most of those are young renters."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.integers(18, 80, n_rows), "home": rng.choice(["own", "rent"], n_rows)})
    chance = np.where((X.age < 35) & (X.home == "rent"), 0.6, 0.03)
    return X, np.where(rng.random(n_rows) < chance, rare, common)


@pytest.mark.parametrize("labels", [("a", "b"), ("b", "a"), (0, 1), (True, False)])
@pytest.mark.parametrize(
    "model",
    [
        hb.DecisionTreeClassifier(max_depth=3, class_weight="balanced"),
        hb.RandomForestClassifier(3, random_state=0),
        hb.C45Classifier(rules=True),
        hb.C50Classifier(trials=3),
        hb.BaggingClassifier(hb.C50Classifier(rules=True), 2, random_state=0),
    ],
)
def test_the_rarer_class_is_the_focus_even_where_no_prior_was_noted(model, labels):
    model.fit(*rare_table(*labels))
    assert model.classes_[focus_of(model)] == labels[0]
    assert model.classes_[focus_of(model, labels[1])] == labels[1]
    model._adopt(replace(model._fit, prior=None))
    assert model.classes_[focus_of(model)] == labels[0]


def test_a_converted_forest_has_a_focus():
    X, y = rare_table("a", "b")
    assert focus_of(hb.from_sklearn(RandomForestClassifier(3, random_state=0).fit(X[["age"]], y))) == 0


def test_a_threshold_names_the_focus():
    X, y = rare_table()
    model = hb.DecisionTreeClassifier(max_depth=2).fit(X, y)
    model._adopt(replace(model._fit, model=replace(model.model_, decision=Threshold(0, 0.9))))
    assert focus_of(model) == 0
    forest = hb.IsolationForest(n_estimators=3).fit(X)
    assert forest.model_.classes[0][focus_of(forest)] == -1


def test_other_models_have_no_focus_unless_a_class_is_named():
    X, y = rare_table()
    three = hb.DecisionTreeClassifier(max_depth=2).fit(X, np.where(X.age > 70, "Old", y))
    numbers = hb.DecisionTreeRegressor(max_depth=2).fit(X, X.age)
    outputs = hb.DecisionTreeClassifier(max_depth=2).fit(X, np.c_[y, y])
    assert [focus_of(model) for model in (three, numbers, outputs)] == [None] * 3
    assert focus_of(three, "Old") == 1
    with pytest.raises(ValueError, match=r"'yes', but the classes are 'No', 'Old', 'Yes'\. Did you mean 'Yes'"):
        focus_of(three, "yes")
    with pytest.raises(ValueError, match="but the classes are"):
        focus_of(three, ["Yes"])
    with pytest.raises(ValueError, match="predicts numbers"):
        focus_of(numbers, 1)
    with pytest.raises(ValueError, match="needs one output"):
        focus_of(outputs, "Yes")


@pytest.mark.parametrize(
    "model",
    [
        hb.DecisionTreeClassifier(max_depth=3),
        hb.DecisionTreeClassifier(max_depth=3, class_weight="balanced"),
        hb.DecisionTreeClassifier(max_depth=3, threshold={"Yes": 0.04}),
        hb.OptimalTreeClassifier(2, class_weight={"Yes": 5}),
        hb.C50Classifier(costs={("Yes", "No"): 9}),
    ],
    ids=repr,
)
def test_rules_give_each_leafs_true_rate_and_its_decision(model):
    X, y = rare_table()
    table, leaves = hb.rules(model.fit(X, y)), model.model_.predictor.leaves(model._read(X, model.model_))[:, 0]
    seen = pd.DataFrame({"is_case": y == "Yes", "said": model.predict(X)}).groupby(leaves)
    np.testing.assert_allclose(table["cases"], seen["is_case"].sum()[table["leaf"]])
    np.testing.assert_allclose(table["rate"], seen["is_case"].mean()[table["leaf"]], atol=1e-12)
    np.testing.assert_allclose(table["rate_lift"], table["rate"] / np.mean(y == "Yes"))
    assert table["prediction"].tolist() == seen["said"].first()[table["leaf"]].tolist()
    assert table["rate"].round(9).is_monotonic_decreasing
    assert len(table) > 2


@pytest.mark.parametrize("class_weight", [None, {"Yes": 1}])
def test_the_rates_of_a_table_of_frequencies_are_weighted(class_weight):
    model = hb.DecisionTreeClassifier(class_weight=class_weight)
    model.fit([[0], [0], [1], [1]], ["No", "Yes"] * 2, sample_weight=[79, 1, 15, 5])
    np.testing.assert_allclose(hb.rules(model)["rate"], [0.25, 1 / 80])
    assert "weighted Yes rate 25%, lift 4.2" in str(hb.rules(model))
    assert "(weighted)" in hb.draw(model).svg


@pytest.mark.parametrize("model", [hb.C45Classifier(rules=True), hb.C50Classifier(rules=True)], ids=repr)
def test_a_rule_sets_figures_follow_a_later_threshold(model):
    X, y = pd.DataFrame({"x": [0] * 80 + [1] * 20}), ["No"] * 80 + ["Yes"] * 15 + ["No"] * 5
    before = hb.rules(model.fit(X, y)).set_index("rule").loc["x > 0"]
    after = hb.rules(model.set_params(threshold={"Yes": 0.99})).set_index("rule").loc["x > 0"]
    assert (before["prediction"], after["prediction"], model.predict(X)[-1]) == ("Yes", "No", "No")
    assert (before["confidence"], after["confidence"]) == pytest.approx((16 / 22, 6 / 22))
    assert (after["lift"], after["rate"], after["rate_lift"]) == pytest.approx((6 / 22 / 0.85, 0.75, 5))


def test_leaves_are_shaded_by_their_rate_and_tell_the_decision():
    X, y = [[0]] * 100 + [[1]] * 50 + [[2]] * 10, np.isin(np.arange(160), [0, *range(100, 105), 150, 151, 152])
    model = hb.DecisionTreeClassifier(threshold={True: 0.25}).fit(X, y)
    scene = hb.draw(model).scene
    texts = [label.text for label in scene.labels]
    assert {"True 5.6%", "160 rows", "True 1.0%", "True 30%", "lift 5.3", "3 of 10 rows"} <= set(texts)
    assert (texts.count("predicts False"), texts.count("predicts True")) == (2, 1)
    leaves = sorted((box for box in scene.boxes if "predicts" in box.hint), key=lambda box: box.x)
    low, middle, high = (sum(bytes.fromhex(box.fill[1:])) for box in leaves)
    assert low > middle > high
    folded = " ".join(label.text for label in hb.draw(model, max_depth=0).scene.labels)
    assert "predicts True in 1 of its 3 leaves" in folded
    assert "class: True" in hb.export_text(model)


def test_a_probability_has_the_digits_that_show_its_side_of_the_threshold():
    model = hb.DecisionTreeClassifier(threshold={"Yes": 0.1}).fit([[0]] * 1001, ["Yes"] * 100 + ["No"] * 901)
    assert hb.explain(model, [0]).sentences[0] == (
        "The prediction is No. The probability of Yes is 9.99%. The answer is Yes where its probability is at "
        "least 10%."
    )
    told = hb.explain(model.set_params(threshold=None, costs={("Yes", "No"): 19}), [0]).sentences[0]
    assert "taking Yes for No costs 19 and any other error costs 1" in told
    assert "That is Yes where its probability is above 5%." in told


def test_a_calibrated_forest_leads_from_its_trees_share_to_its_probability():
    X, y = rare_table()
    model = hb.RandomForestClassifier(20, calibrate=True, random_state=0).fit(X, y)
    row = X[(X.age > 60)][:1]
    told, values = hb.explain(model, row), hb.shap_values(model, row).values[0]
    assert (told.prediction, told.focus) == ("No", "Yes")
    assert told.contributions == dict(zip(X, values[:, 0], strict=True))
    assert told.focus_contributions == dict(zip(X, values[:, 1], strict=True))
    share, probability = re.search(
        r"row's mean share of Yes is (.+)%\. Calibration .* of (.+)%", str(told)
    ).groups()
    trees = np.mean([tree.predict_proba(row)[0, 1] for tree in model.estimators_])
    assert float(share) / 100 == pytest.approx(trees, rel=0.05)
    assert float(probability) / 100 == pytest.approx(model.predict_proba(row)[0, 1], rel=0.05)


def test_an_isolation_forest_names_the_odd_column():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 3)), columns=list("abc"))
    told = hb.explain(hb.IsolationForest(random_state=0).fit(X), {"a": 0.1, "b": 9, "c": 0})
    assert told.sentences[0].startswith("The row is an outlier. Its anomaly score is 0.")
    assert told.sentences[told.sentences.index("What is odd about it:") + 1].startswith("  b is 9, which saves")
    assert list(told.changes) == ["b"]
