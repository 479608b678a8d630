import html
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from mixed import HOSTILE, classes_of, mixed_table
from sklearn import ensemble
from sklearn import metrics as reference
from sklearn.base import clone

import hornbeam as hb
from hornbeam.inspect.scoring import assessment, outcomes
from hornbeam.learn.fit import Provenance

X, SIGNAL = mixed_table(0, 900, gaps=0)
NOISY = SIGNAL + np.random.default_rng(1).normal(size=900)
RARE = pd.Series(np.where(np.quantile(NOISY, 0.9) < NOISY, HOSTILE, "ok"), name="event")
THREE = classes_of(NOISY)
WEIGHTS = np.random.default_rng(2).integers(0, 4, 900) * 0.7
TRAIN, TEST = slice(500), slice(500, None)
weighted = pytest.mark.parametrize("weights", [None, WEIGHTS[TEST]], ids=["plain", "weighted"])


def by_scikit_learn(y, predicted, shares, classes, positives, weights):
    def ranks(metric):
        return np.mean([metric(y == classes[k], shares[:, k], sample_weight=weights) for k in positives])

    return {
        "accuracy": reference.accuracy_score(y, predicted, sample_weight=weights),
        "balanced_accuracy": reference.balanced_accuracy_score(y, predicted, sample_weight=weights),
        "log_loss": reference.log_loss(y, shares, sample_weight=weights),
        "brier": reference.brier_score_loss(np.searchsorted(classes, y), shares, sample_weight=weights),
        "roc_auc": ranks(reference.roc_auc_score),
        "average_precision": ranks(reference.average_precision_score),
    }


@weighted
@pytest.mark.parametrize(
    ("y", "focus", "positives"),
    [(RARE, None, [0]), (RARE, "ok", [1]), (THREE, None, [0, 1, 2]), (THREE, "good", [2])],
)
def test_scores_of_classes_and_of_the_training_rows_constant(y, focus, positives, weights):
    model = hb.RandomForestClassifier(20, calibrate=True, random_state=0).fit(X[TRAIN], y[TRAIN])
    scores, classes = hb.evaluate(model, X[TEST], y[TEST], weights, focus=focus), model.classes_
    said = model.predict(X[TEST]), model.predict_proba(X[TEST])
    assert scores.metrics == pytest.approx(by_scikit_learn(y[TEST], *said, classes, positives, weights))
    prior = np.array([np.mean(y[TRAIN] == label) for label in classes])
    said = np.full(400, classes[prior.argmax()]), np.tile(prior, (400, 1))
    assert scores.baseline == pytest.approx(by_scikit_learn(y[TEST], *said, classes, positives, weights))
    assert (scores.thresholds is None) == (len(classes) > 2)


@weighted
def test_scores_of_numbers_and_counts(weights):
    counts = np.random.default_rng(0).poisson(SIGNAL)
    for y in (SIGNAL, counts, counts + 1000):
        model = hb.DecisionTreeRegressor(max_depth=3).fit(X[TRAIN], y[TRAIN])
        scores = hb.evaluate(model, X[TEST], y[TEST], weights)
        theirs = {
            "r2": reference.r2_score,
            "rmse": reference.root_mean_squared_error,
            "mae": reference.mean_absolute_error,
        }
        theirs |= {"poisson_deviance": reference.mean_poisson_deviance} if y is counts else {}
        for found, said in ((scores.metrics, model.predict(X[TEST])), (scores.baseline, [y[TRAIN].mean()] * 400)):
            assert found == pytest.approx(
                {name: f(y[TEST], said, sample_weight=weights) for name, f in theirs.items()}
            )
    rates = hb.DecisionTreeRegressor(criterion="poisson", max_depth=2).fit(X, SIGNAL)
    assert "poisson_deviance" in hb.evaluate(rates, X, SIGNAL).metrics


@pytest.mark.parametrize("focus", [HOSTILE, "ok"])
@pytest.mark.parametrize(
    "model",
    [
        hb.RandomForestClassifier(10, random_state=0),  # with ties at one half
        hb.RandomForestClassifier(30, calibrate=True, threshold={HOSTILE: 0.123456789}, random_state=0),
        hb.RandomForestClassifier(10, threshold={"ok": 0.7}, random_state=0),
        hb.RandomForestClassifier(10, costs={(HOSTILE, "ok"): 9}, random_state=0),
        hb.DecisionTreeClassifier(max_depth=2),
        hb.DecisionTreeClassifier(min_samples_leaf=400),
        hb.C50Classifier(rules=True, costs={(HOSTILE, "ok"): 2}),
    ],
)
def test_each_threshold_can_be_pasted(model, focus):
    model, rows, is_positive = clone(model).fit(X[TRAIN], RARE[TRAIN]), X[TEST], RARE[TEST].to_numpy() == focus
    scores, own = hb.evaluate(model, rows, RARE[TEST], focus=focus), model.predict(rows) == focus
    table, printed = scores.thresholds, [float(line[0]) for line in scores.threshold_cells()[1:]]
    assert len(table) <= 12
    assert table["current"].sum() == 1
    assert printed == table["threshold"].tolist() == sorted(set(printed), reverse=True)
    for line in table.itertuples():
        flags = model.set_params(costs=None, threshold={focus: line.threshold}).predict(rows) == focus
        assert (line.rows, line.current) == (flags.sum(), (flags == own).all())
        assert (line.flagged, line.recall) == pytest.approx((flags.mean(), flags[is_positive].mean()))
        assert line.current or len(str(line.threshold)) <= 7
        if flags.any():
            precision = is_positive[flags].mean()
            assert (line.precision, line.lift) == pytest.approx((precision, precision / is_positive.mean()))


@pytest.mark.parametrize(
    "model",
    [
        hb.RandomForestClassifier(30, oob_score=True, calibrate=True, random_state=0),
        hb.BaggingClassifier(hb.C45Classifier(rules=True), 25, oob_score=True, random_state=0),
    ],
)
def test_training_rows_are_scored_out_of_bag(model, monkeypatch):
    monkeypatch.setattr(assessment, "_BLOCK_CELLS", 500)
    scores = hb.evaluate(model.fit(X, RARE), X, RARE)
    assert (scores.source, "out of bag" in str(scores)) == ("out of bag", True)
    assert scores.metrics["log_loss"] == pytest.approx(reference.log_loss(RARE, model.oob_decision_function_))
    whole = hb.evaluate(model, X, RARE, out_of_bag=False)
    assert (whole.source, whole.metrics["accuracy"]) == ("training", model.score(X, RARE))


@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize(
    "model",
    [
        hb.DecisionTreeClassifier(),
        hb.ExtraTreesClassifier(3),
        hb.C45Classifier(rules=True),
        hb.C50Classifier(trials=3),
    ],
)
def test_a_model_says_when_the_rows_are_its_training_rows(model, weights):
    rows, others = mixed_table(0, 900)[0], mixed_table(1, 900)[0]
    model.fit(rows, THREE, weights)
    assert "These are the training rows" in str(hb.evaluate(model, rows, THREE, weights))
    assert hb.evaluate(model, rows[TEST], THREE[TEST]).source == "unknown"
    assert hb.evaluate(model, others, THREE, weights).source == "unknown"
    assert hb.evaluate(model, rows, THREE, held_out=True).source == "held out"


def test_unknown_classes_are_errors_and_one_class_has_no_ranks():
    model = hb.DecisionTreeClassifier(max_depth=3).fit(X, RARE)
    y = RARE.mask(np.arange(900) < 90, "new")
    scores = hb.evaluate(model, X, y)
    assert scores.metrics["accuracy"] == np.mean(model.predict(X) == y)
    assert "does not know the class of 90" in str(scores)
    scores = hb.evaluate(model, X[RARE == "ok"], RARE[RARE == "ok"])
    assert np.isnan(scores.metrics["roc_auc"])
    assert "nan" not in str(scores)


def test_several_outputs():
    y = np.column_stack([RARE, THREE])
    model = hb.DecisionTreeClassifier(max_depth=4).fit(X, y)
    scores, each = hb.evaluate(model, X, y), [hb.evaluate(model, X, y, output=k).metrics for k in (0, 1)]
    assert scores.metrics["accuracy"] == np.mean((model.predict(X) == y).all(axis=1))
    assert each[1]["log_loss"] == pytest.approx(reference.log_loss(THREE, model.predict_proba(X)[1]))
    assert scores.metrics["brier"] == pytest.approx((each[0]["brier"] + each[1]["brier"]) / 2)
    assert scores.baseline_prediction == ["ok", "good"]
    numbers = np.column_stack([SIGNAL, 10 * NOISY])
    model = hb.DecisionTreeRegressor(max_depth=4).fit(X, numbers)
    assert hb.evaluate(model, X, numbers).metrics["r2"] == pytest.approx(model.score(X, numbers))
    with pytest.raises(ValueError, match="output=2 is too large"):
        hb.evaluate(model, X, numbers, output=2)


def test_too_many_probabilities_are_not_kept(monkeypatch):
    model = hb.DecisionTreeClassifier(max_depth=3).fit(X, THREE)
    whole = hb.evaluate(model, X, THREE).metrics
    monkeypatch.setattr(assessment, "_BLOCK_CELLS", 500)
    monkeypatch.setattr(outcomes, "MAX_RANKED_CELLS", 1000)
    scores = hb.evaluate(model, X, THREE)
    assert scores.metrics == pytest.approx(whole | {"roc_auc": np.nan, "average_precision": np.nan}, nan_ok=True)
    assert "too many rows and classes" in str(scores)


def test_the_baseline_of_a_model_without_a_prior():
    rows, y = X[["size"]].to_numpy(), RARE.to_numpy()
    for weight, part in ((None, TRAIN), ("balanced", TEST)):
        theirs = ensemble.ExtraTreesClassifier(2, class_weight=weight).fit(rows[TRAIN], y[TRAIN])
        scores = hb.evaluate(hb.from_sklearn(theirs), rows[TEST], y[TEST])
        assert scores.constants[0].scores[0] == pytest.approx(np.mean(y[part] == HOSTILE))
        assert ("best constant of these rows" in str(scores)) == (part is TEST)
    converted = hb.from_sklearn(ensemble.RandomForestClassifier(2).fit(rows, y))
    assert hb.evaluate(converted, rows, y).source == "unknown"
    old = hb.DecisionTreeRegressor(max_depth=1).fit(rows, SIGNAL)
    old._adopt(replace(old._fit, prior=None, provenance=Provenance(baseline=2.5)))
    assert hb.evaluate(old, rows, SIGNAL).baseline_prediction == 2.5


def test_an_isolation_forest_is_scored_against_its_own_labels():
    model, y = hb.IsolationForest(20, random_state=0).fit(X), np.where(RARE == "ok", 1, -1)
    scores = hb.evaluate(model, X, y)
    assert scores.metrics["roc_auc"] == pytest.approx(reference.roc_auc_score(y == -1, -model.score_samples(X)))
    assert "log_loss" not in scores.metrics
    with pytest.raises(ValueError, match="class 0"):
        hb.evaluate(model, X, y.clip(0))


def test_names_stay_text_in_a_notebook():
    shown = hb.evaluate(hb.DecisionTreeClassifier(max_depth=2).fit(X, RARE), X, RARE)._repr_html_()
    assert (HOSTILE in shown, html.escape(HOSTILE) in shown, "event" in shown) == (False, True, True)
