"""scikit-learn's estimator checks, and its meta-estimators and inspection tools."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.ensemble import AdaBoostClassifier
from sklearn.feature_selection import RFE
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import hornbeam as hb

TASKS = ("Classifier", "Regressor")
TREES = [getattr(hb, family + task)(random_state=0) for family in ("DecisionTree", "ExtraTree") for task in TASKS]
ENSEMBLES = [
    getattr(hb, family + task)(n_estimators=5, random_state=0)
    for family in ("RandomForest", "ExtraTrees", "Bagging")
    for task in TASKS
]
ALL = TREES + ENSEMBLES
# Only the first two columns matter.
X, Y = make_classification(
    200, 5, n_redundant=0, n_clusters_per_class=1, class_sep=2, shuffle=False, random_state=0
)


def expected_failures(estimator):
    reason = "a bootstrap draws a row of weight 2 as one row, and its two copies one by one"
    names = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    return dict.fromkeys(names, reason) if getattr(estimator, "bootstrap", False) else {}


@parametrize_with_checks(ALL, expected_failed_checks=expected_failures)
def test_estimator_checks(estimator, check):
    check(estimator)


def expected_of_logits(estimator):
    reason = "the mean of the members' logits need not rank rows as the mean of their probabilities does"
    return expected_failures(estimator) | {"check_decision_proba_consistency": reason}


@parametrize_with_checks(
    [hb.BaggingClassifier(LogisticRegression(), 2)], expected_failed_checks=expected_of_logits
)
def test_estimator_checks_on_bagging_a_foreign_estimator(estimator, check):
    check(estimator)


@pytest.mark.parametrize("model", ALL, ids=repr)
def test_pipelines_selection_and_inspection(model):
    pipeline = make_pipeline(StandardScaler(), clone(model)).fit(X, Y)
    assert pipeline.score(X, Y) > 0.9
    assert permutation_importance(pipeline, X, Y, n_repeats=2, random_state=0).importances_mean.argmax() < 2
    assert RFE(model, n_features_to_select=2).fit(X, Y).support_[:2].any()
    fitted = clone(model).fit(X, Y)
    curve = partial_dependence(fitted, X, [1], grid_resolution=3)
    moved = [np.c_[X[:, 0], np.full(len(X), value), X[:, 2:]] for value in curve["grid_values"][0]]
    predict = (lambda rows: fitted.predict_proba(rows)[:, 1]) if is_classifier(model) else fitted.predict
    assert_allclose(curve["average"][0], [predict(rows).mean() for rows in moved])


@pytest.mark.parametrize("model", list(filter(is_classifier, ALL)), ids=repr)
def test_calibration_and_boosting(model):
    assert CalibratedClassifierCV(model, cv=2).fit(X, Y).score(X, Y) > 0.9
    assert AdaBoostClassifier(model, n_estimators=3, random_state=0).fit(X, Y).score(X, Y) > 0.9


def test_a_search_in_two_processes_equals_one_in_this_process():
    pipeline = make_pipeline(StandardScaler(), hb.DecisionTreeClassifier())
    step = pipeline.steps[-1][0]
    grid = [
        {step: [hb.DecisionTreeClassifier(), ENSEMBLES[0]], f"{step}__max_depth": [1, 3]},
        {step: [ENSEMBLES[4]]},
    ]
    one, two = (GridSearchCV(pipeline, grid, cv=2, n_jobs=n, error_score="raise").fit(X, Y) for n in (1, 2))
    assert_array_equal(one.cv_results_["mean_test_score"], two.cv_results_["mean_test_score"])


@pytest.mark.parametrize("model", [TREES[0], ENSEMBLES[0], ENSEMBLES[4]], ids=repr)
def test_weights_are_routed(model):
    with sklearn.config_context(enable_metadata_routing=True):
        routed = clone(model).set_fit_request(sample_weight=True).set_score_request(sample_weight=False)
        run = cross_validate(routed, X, Y, cv=2, params={"sample_weight": Y * 1.0}, return_estimator=True)
    assert all(fitted.predict(X).all() for fitted in run["estimator"])
