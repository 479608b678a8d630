"""The boosters beside scikit-learn's own, under its checks, and inside its tools."""

import numpy as np
import pytest
import sklearn
import sklearn.ensemble
from numpy.testing import assert_allclose, assert_array_equal
from plain_boosting import BINNED, BOOSTERS, EVERY_LOSS, booster, raw_scores, table_for
from sklearn.base import clone, is_classifier
from sklearn.inspection import partial_dependence
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import hornbeam as hb


def theirs(model):
    kind = getattr(sklearn.ensemble, type(model).__name__)
    return kind(**{name: value for name, value in model.get_params().items() if name in kind().get_params()})


def cases_of(family):
    cases = [(name, loss, 2) for name, loss in EVERY_LOSS if name.startswith(family)]
    return [*cases, (family + "Classifier", "log_loss", 3)]


@pytest.mark.parametrize("name", BOOSTERS[2:])
def test_the_defaults_are_scikit_learns(name):
    assert getattr(sklearn.ensemble, name)().get_params().items() <= getattr(hb, name)().get_params().items()


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(("name", "loss", "n_classes"), cases_of("GradientBoosting"))
def test_exact_boosting_predicts_as_scikit_learns(name, loss, n_classes, is_weighted):
    """Gradients of two values tie in small nodes, so the leaves are large."""
    X, y = table_for(name, 1001, n_classes=n_classes)
    weights = np.random.default_rng(0).uniform(0.5, 2, 1001) if is_weighted else None
    model = booster(name, 15, loss, max_depth=2, min_samples_leaf=40).fit(X, y, weights)
    other, new = theirs(model).fit(X, y, weights), table_for(name, seed=1)[0]
    assert_allclose(raw_scores(model, new), raw_scores(other, new), rtol=0, atol=1e-12)
    assert_allclose(model.train_score_, other.train_score_, rtol=1e-12)
    assert_allclose(model.feature_importances_, other.feature_importances_, atol=1e-10)
    assert model.apply(new).shape == other.apply(new).shape
    assert_allclose(model.estimators_[-1, -1].predict(new), other.estimators_[-1, -1].predict(new), atol=1e-11)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"init": "zero"},
        {"max_leaf_nodes": 6, "max_depth": None},
        {"ccp_alpha": 0.01},
        {"ccp_alpha": 0.03, "loss": "absolute_error"},
        {"min_weight_fraction_leaf": 0.1, "min_samples_split": 0.3},
    ],
    ids=repr,
)
def test_the_settings_of_exact_boosting_mean_what_they_do_there(settings):
    X, y = table_for(BOOSTERS[5])
    weights = np.random.default_rng(0).uniform(0.5, 2, 400)
    model = booster(BOOSTERS[5], 20, **settings).fit(X, y, weights)
    assert_allclose(model.predict(X), theirs(model).fit(X, y, weights).predict(X), rtol=0, atol=1e-12)


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(("name", "loss", "n_classes"), cases_of("HistGradientBoosting"))
def test_the_first_histogram_trees_are_scikit_learns(name, loss, n_classes, is_weighted):
    X, y = table_for(name, 2001, n_classes=n_classes, n_values=50)
    X[::17, 1] = np.nan
    weights = np.random.default_rng(0).uniform(0.5, 2, 2001) if is_weighted else None
    if loss in ("absolute_error", "quantile") and not is_weighted:
        weights = np.ones(2001)  # without any, scikit-learn interpolates between a leaf's residuals
    model = booster(name, 3, loss, max_leaf_nodes=6, l2_regularization=1.0, validation_fraction=None)
    other = theirs(model.set_params(early_stopping=True)).fit(X, y, weights)
    assert_allclose(raw_scores(model.fit(X, y, weights), X), raw_scores(other, X), atol=1e-6)
    assert_allclose(model.train_score_, other.train_score_, atol=1e-6)


def expected_failures(estimator):
    reason = "a row of weight 2 is drawn and counted as one row, and its two copies as two"
    is_counted = type(estimator).__name__ in BINNED
    return {"check_sample_weight_equivalence_on_dense_data": reason} if is_counted else {}


@parametrize_with_checks([booster(name) for name in BOOSTERS], expected_failed_checks=expected_failures)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", BOOSTERS)
def test_searches_over_pipelines_and_partial_dependence(name):
    X, y = table_for(name)
    pipeline = Pipeline([("scale", StandardScaler()), ("boost", booster(name, 30))])
    search = GridSearchCV(pipeline, {"boost__learning_rate": [1e-4, 0.2], "boost__max_depth": [1, 3]}, cv=2)
    assert search.fit(X, y).best_params_["boost__learning_rate"] == 0.2
    [curve] = partial_dependence(search.best_estimator_[-1], X, [0], grid_resolution=3)["average"]
    assert curve[0] < curve[1] < curve[2]


@pytest.mark.parametrize("name", BOOSTERS)
def test_weights_and_groups_are_routed(name):
    (X, y), given = table_for(name), {"sample_weight": 1.0 + np.arange(400) % 3, "groups": np.arange(400) // 8}
    model = booster(name, **{"Hist": {"early_stopping": True}, "Grad": {"n_iter_no_change": 3}}.get(name[:4], {}))
    with sklearn.config_context(enable_metadata_routing=True):
        model.set_fit_request(sample_weight=True, groups=True).set_score_request(sample_weight=False)
        run = cross_validate(
            model, X, y, cv=GroupKFold(2), params=given, return_estimator=True, return_indices=True
        )
    rows = run["indices"]["train"][0]
    direct = clone(model).fit(X[rows], y[rows], **{key: value[rows] for key, value in given.items()})
    assert_array_equal(raw_scores(run["estimator"][0], X), raw_scores(direct, X))


@pytest.mark.parametrize("name", BINNED)
def test_a_pipeline_transforms_the_validation_rows(name):
    (X, y), (X_val, y_val) = table_for(name), table_for(name, 100, seed=1)
    with sklearn.config_context(enable_metadata_routing=True):
        model = booster(name).set_fit_request(X_val=True, y_val=True)
        pipeline = make_pipeline(StandardScaler(), model, transform_input=["X_val"])
        pipeline.fit(X, y, X_val=X_val, y_val=y_val)
    scale = pipeline[0].transform
    direct = booster(name).fit(scale(X), y, X_val=scale(X_val), y_val=y_val)
    assert_array_equal(pipeline.predict(X), direct.predict(scale(X)))


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("name", BOOSTERS)
def test_bagging_gives_the_mean_of_its_boosters(name, n_classes):
    (X, y), template = table_for(name, n_classes=n_classes), booster(name, None if n_classes == 2 else 30)
    kind, method = (
        (hb.BaggingClassifier, "predict_proba") if is_classifier(template) else (hb.BaggingRegressor, "predict")
    )
    bag = kind(template, 3, random_state=0, n_jobs=2).fit(X, y)
    assert_allclose(getattr(bag, method)(X), np.mean([getattr(own, method)(X) for own in bag.estimators_], axis=0))
    assert bag.score(*table_for(name, n_classes=n_classes, seed=1)) > 0.5
