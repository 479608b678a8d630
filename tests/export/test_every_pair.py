"""Each kind of model with each function that reads one: it agrees with `predict`, or clearly refuses."""

from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from deployed import assert_same
from mixed import HOSTILE, classes_of, mixed_table
from sklearn.base import clone, is_classifier, is_outlier_detector
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import hornbeam as hb

X, SIGNAL = mixed_table(0, 150)
LABELS = classes_of(SIGNAL)
CODES = np.column_stack([X["grade"].cat.codes, X["size"].round()])
THEY_TAKE_LEVELS = hasattr(DecisionTreeClassifier(), "categorical_features")  # since 1.10
COSTS = {("bad", "good"): 3.3}
FOLLOWED = pd.DataFrame({"time": np.exp(SIGNAL - SIGNAL.mean()), "event": np.arange(150) % 4 > 0})
TABLES = {
    "levels": (X[[HOSTILE, "grade"]], LABELS),
    "dates": (X[["seen", "flag"]], LABELS),
    "codes": (CODES, LABELS),
    "two": (X[["size", "grade"]], np.where(LABELS == "bad", "bad", "good")),
    "one leaf": (pd.DataFrame({"a": [1] * 150, "b": ["u"] * 150}), LABELS),
    "one class": (X[["grade"]], np.full(150, "bad")),
}


def last_class(model):
    return model.model_.classes[0][-1] if model.model_.classes else None


def text(model, rows, y):
    assert "|---" in hb.export_text(model, show_weights=True)
    assert hb.export_graphviz(model, filled=True).endswith("}")


def pictures(model, rows, y):
    assert ElementTree.fromstring(hb.draw(model, rows[:1]).svg).tag.endswith("svg")
    assert hb.draw(model, focus=last_class(model), show_missing=True).svg.startswith("<svg")
    assert hb.plot_tree(model, max_depth=1, filled=True)


def rules(model, rows, y):
    assert "then" in str(hb.rules(model))
    assert ("rate" in hb.rules(model, focus=last_class(model), show_missing=True)) == is_classifier(model)


def explain(model, rows, y):
    assert [hb.explain(model, rows[k : k + 1]).prediction for k in range(3)] == model.predict(rows[:3]).tolist()
    assert hb.explain(model, rows[:1], focus=last_class(model)).focus == last_class(model)


def shap(model, rows, y):
    result = hb.shap_values(model, rows)
    expected = model.predict_proba(rows) if is_classifier(model) else model.predict(rows)
    if model.model_.link:
        expected = model.model_.raw_scores(model._read(rows, model.model_)).squeeze()
    np.testing.assert_allclose(result.values.sum(axis=1) + result.base_values, expected, atol=1e-12)
    assert result.to_shap().shape[:2] == rows.shape


def importance(model, rows, y):
    assert np.isfinite(hb.oob_importance(model, rows, y)).all(axis=None)


def scores(model, rows, y):
    found = hb.evaluate(model, rows, y, out_of_bag=False).metrics
    if names := found.keys() & {"r2", "concordance"}:
        assert found[names.pop()] == pytest.approx(model.score(rows, y))
    else:
        assert found["accuracy"] == pytest.approx(np.mean(model.predict(rows) == y))
    for held_out in (None, True):
        assert 'id="scores"' in hb.report(model, rows, y, held_out=held_out).html


def shuffled(model, rows, y):
    assert np.isfinite(hb.permutation_importance(model, rows, y)).all(axis=None)


def dependence(model, rows, y):
    table, varied = hb.partial_dependence(model, rows, 0, n_points=4), rows.copy()
    for value, means in table.iterrows():
        varied[rows.columns[0] if hasattr(rows, "columns") else np.s_[:, 0]] = value
        expected = model.model_.scores(model._read(varied, model.model_)).mean(axis=0)
        np.testing.assert_allclose(means, expected, atol=1e-12)
    assert hb.plot_partial_dependence(model, rows, 0).has_data()


def surface(model, rows, y):
    assert hb.plot_decision_surface(model, rows, y).has_data()


def deployed(model, rows, y):
    for engine in ("sqlite", "duckdb", "onnx"):
        assert_same(engine, model, rows)


def there_and_back(model, rows, y):
    theirs = hb.to_sklearn(model)
    assert theirs.predict(rows).tolist() == model.predict(rows).tolist()
    assert hb.from_sklearn(theirs).predict(rows).tolist() == model.predict(rows).tolist()


REFUSALS = {
    text: "takes a single tree",
    pictures: "takes a single tree",
    rules: "takes a single tree",
    explain: "takes trees or rules",
    shap: "a mean or sum of trees",
    importance: "one tree or a mean of trees|rows that each tree left out|rows that are out of bag",
    scores: None,
    shuffled: None,
    dependence: None,
    surface: None,
    deployed: "takes trees or rules",
    there_and_back: "scikit-learn",
}
TREE, MEAN = {importance}, {text, pictures, rules}
FORMULAS = {shap, importance, there_and_back}
RULES = {text, pictures, shap, importance, there_and_back}
SUM, FEW = MEAN | {importance, there_and_back}, {"n_estimators": 4, "random_state": 0}
HIST = {"max_iter": 3, "min_samples_leaf": 5, "random_state": 0}
PAIRS = [
    (hb.BoostedTreesClassifier(learning_rate=0.5, costs=COSTS, **FEW), "levels", SUM),
    (hb.BoostedTreesClassifier(threshold={"bad": 0.29}, class_weight={"bad": 1.1}, **FEW), "two", SUM),
    (hb.BoostedTreesClassifier(**FEW), "one leaf", SUM),
    (hb.BoostedTreesRegressor(loss="poisson", **FEW), "dates", SUM),
    (hb.BoostedTreesRegressor(1, loss="huber", random_state=0), "codes", SUM),
    (hb.HistGradientBoostingClassifier(max_bins=5, **HIST), "levels", SUM),
    (hb.HistGradientBoostingClassifier(costs=COSTS, **HIST), "two", SUM),
    (hb.HistGradientBoostingRegressor("quantile", quantile=0.8, **HIST), "levels", SUM),
    (hb.GradientBoostingClassifier(subsample=0.7, **FEW), "dates", SUM),
    (hb.GradientBoostingClassifier(loss="exponential", **FEW), "two", SUM),
    (hb.GradientBoostingRegressor(categorical_features=[0], **FEW), "codes", SUM),
    (hb.DecisionTreeClassifier(max_depth=3), "dates", TREE | {there_and_back}),
    (hb.DecisionTreeClassifier(max_depth=3, categorical_features=[0]), "codes", TREE),
    (hb.ExtraTreeClassifier(max_depth=3, random_state=0), "codes", TREE),
    (hb.RandomForestClassifier(2, max_depth=3, random_state=0), "codes", MEAN),
    (hb.RandomForestClassifier(2, random_state=0), "one class", MEAN),
    (hb.BaggingClassifier(n_estimators=2, max_features=1, random_state=0), "levels", MEAN),
    (hb.BaggingClassifier(hb.C45Classifier(), 2, random_state=0), "levels", MEAN | {there_and_back}),
    (hb.BaggingClassifier(hb.C50Classifier(costs=COSTS), 3, random_state=0), "dates", MEAN | {there_and_back}),
    (
        hb.BaggingClassifier(hb.ID3Classifier(), 3, max_features=1, random_state=0),
        "codes",
        MEAN | {there_and_back},
    ),
    (hb.BaggingRegressor(hb.OptimalTreeRegressor(2), 2, random_state=0), "levels", MEAN),
    (
        hb.BaggingClassifier(hb.C45Classifier(rules=True), 2, random_state=0),
        "levels",
        set(filter(REFUSALS.get, REFUSALS)),
    ),
    (hb.RandomForestRegressor(quantiles=True, max_depth=3, **FEW), "codes", MEAN),
    (hb.ExtraTreesRegressor(quantiles=True, max_depth=3, **FEW), "levels", MEAN | {importance}),
    *((hb.SurvivalForest(**FEW), table, MEAN | {there_and_back}) for table in ("levels", "dates", "one leaf")),
    (hb.IsolationForest(3, contamination=0.2, random_state=0), "levels", MEAN | {importance, there_and_back}),
    (hb.DecisionTreeClassifier(max_depth=3, costs=COSTS), "levels", TREE | {there_and_back}),
    (hb.RandomForestClassifier(9, calibrate=True, costs=COSTS, random_state=0), "levels", MEAN | {there_and_back}),
    (
        hb.ExtraTreesClassifier(9, threshold={"bad": 0.21}, random_state=0),
        "two",
        MEAN | {importance, there_and_back},
    ),
    (hb.BaggingClassifier(hb.C45Classifier(), calibrate=True, random_state=0), "two", MEAN | {there_and_back}),
    (hb.C45Classifier(rules=True, threshold={"good": 0.7}), "two", RULES),
    (hb.C50Classifier(trials=3, threshold={"bad": 0.21}), "two", RULES),
    (hb.OptimalTreeClassifier(2, threshold={"bad": 0.21}), "two", TREE | {there_and_back}),
    (hb.ID3Classifier(prune=True), "codes", TREE | {there_and_back}),
    (hb.C45Classifier(), "one leaf", TREE),
    (hb.C45Classifier(rules=True), "one class", RULES),
    (hb.C50Classifier(costs=COSTS), "dates", TREE | {there_and_back}),
    (hb.C50Classifier(rules=True, costs=COSTS), "levels", RULES),
    (hb.C50Classifier(trials=3, costs=COSTS), "codes", RULES),
    (hb.OptimalTreeClassifier(2), "levels", TREE),
    (hb.OptimalTreeClassifier(2), "dates", TREE | {there_and_back}),
    (hb.OptimalTreeRegressor(2), "codes", TREE),
    *((hb.ModelTreeRegressor(), table, FORMULAS) for table in ("levels", "dates", "codes", "two", "one leaf")),
    (hb.ModelTreeRegressor(max_terms=0, categorical_features=[0]), "codes", FORMULAS),
    (
        hb.BaggingRegressor(hb.ModelTreeRegressor(), 3, max_features=1, random_state=0),
        "levels",
        set(filter(REFUSALS.get, REFUSALS)),
    ),
]


@pytest.mark.parametrize(("model", "table", "refusing"), PAIRS, ids=[f"{m}, {t}" for m, t, _ in PAIRS])
def test_a_loaded_model_with_every_function(model, table, refusing, tmp_path):
    rows, y = TABLES[table] if is_classifier(model) else (TABLES[table][0], SIGNAL)
    y = clone(model).fit_predict(rows) if is_outlier_detector(model) else y
    y = FOLLOWED if isinstance(model, hb.SurvivalForest) else y
    hb.save(clone(model).fit(rows, y), tmp_path / "model.hbm")
    model = hb.load(tmp_path / "model.hbm")
    if not THEY_TAKE_LEVELS and any(column.has_levels for column in model.model_.schema.all_types):
        refusing = refusing | {there_and_back}
    for use, cause in REFUSALS.items():
        if use in refusing:
            with pytest.raises((TypeError, ValueError), match=cause):
                use(model, rows, y)
        else:
            use(model, rows, y)
        plt.close("all")


@pytest.mark.parametrize("function", [hb.rules, hb.to_sql, lambda model: hb.shap_values(model, CODES)])
def test_a_wrapped_model_is_refused_with_the_way_to_unwrap_it(function):
    tree = hb.DecisionTreeClassifier()
    with pytest.raises(TypeError, match=r"model\[-1\]"):
        function(make_pipeline(tree).fit(CODES, LABELS))
    with pytest.raises(TypeError, match="best_estimator_"):
        function(GridSearchCV(tree, {"max_depth": [1]}, cv=2).fit(CODES, LABELS))
