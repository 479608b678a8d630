"""The three classifiers behave like every other estimator."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

import hornbeam as hb

ESTIMATORS = [
    hb.ID3Classifier(),
    hb.C45Classifier(),
    hb.C45Classifier(rules=True),
    hb.C50Classifier(),
    hb.C50Classifier(rules=True),
    hb.C50Classifier(trials=4),
]
WITH_OPTIONS = [*ESTIMATORS, hb.C50Classifier(rules=True, trials=3, costs={(0, 1): 2})]


@parametrize_with_checks(ESTIMATORS)
def test_scikit_learn_checks(estimator, check):
    try:
        check(estimator)
    except (ValueError, AssertionError) as error:
        if "ID3 splits only on categories" not in str(error.__cause__ or error):
            raise
        pytest.xfail("The check feeds ID3 a continuous column.")


@pytest.fixture
def table(noisy):
    X, y = noisy(0, 400, 0.05)
    return X.assign(a=X.a // 100 * 7 + 50), y


@pytest.mark.parametrize("estimator", WITH_OPTIONS, ids=str)
def test_a_weight_is_a_count(table, estimator):
    (X, y), counts = table, np.random.default_rng(0).integers(0, 4, 400)
    rows = np.repeat(np.arange(len(y)), counts)
    weighted, repeated = clone(estimator).fit(X, y, counts), clone(estimator).fit(X.iloc[rows], y[rows])
    np.testing.assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=1e-9)


@pytest.mark.parametrize("estimator", WITH_OPTIONS, ids=str)
def test_models_survive_the_model_file(table, estimator, tmp_path):
    X, y = table
    model = clone(estimator).fit(X, y)
    hb.save(model, tmp_path / "model.hbm")
    for copy in hb.load(tmp_path / "model.hbm"), pickle.loads(pickle.dumps(model)):
        np.testing.assert_array_equal(copy.predict_proba(X), model.predict_proba(X))
        np.testing.assert_array_equal(copy.predict(X), model.predict(X))
        assert copy.feature_importances_.sum() == pytest.approx(1)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=str)
def test_bagging_one_member_on_all_rows_gives_that_member(table, estimator):
    X, y = table
    bagged = hb.BaggingClassifier(estimator, 1, bootstrap=False, random_state=0).fit(X, y)
    np.testing.assert_allclose(bagged.predict_proba(X), clone(estimator).fit(X, y).predict_proba(X), atol=1e-9)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=str)
def test_a_boolean_column_acts_as_its_two_levels_do_however_rare_one_is(estimator):
    rng = np.random.default_rng(0)
    flags = pd.DataFrame(rng.random((600, 4)) < [0.02, 0.5, 0.97, 0.3], columns=list("abcd"))
    y = flags["a"] | ~flags["c"]
    as_flags, as_words = (clone(estimator).fit(X, y).predict_proba(X) for X in (flags, flags.astype(str)))
    assert (as_flags.argmax(axis=1) == y).all()
    np.testing.assert_allclose(as_flags, as_words)
