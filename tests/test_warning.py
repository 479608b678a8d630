"""A warning names the user's line, however deep in the library it arises."""

import numpy as np
import pandas as pd
import pytest

import hornbeam as hb

X = pd.DataFrame({"size": np.arange(200.0), "town": ["a", "b"] * 100})
Y = np.arange(200) % 2
FEW = {"n_estimators": 2, "random_state": 0}
MODELS = [hb.RandomForestClassifier(**FEW), hb.BaggingClassifier(hb.C45Classifier(), **FEW), hb.C45Classifier()]


def files_named(call, words):
    with pytest.warns(Warning, match=words) as caught:
        call()
    return {warning.filename for warning in caught}


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_warnings_of_the_input(model):
    assert files_named(lambda: model.fit(X, Y[:, None]), "column-vector") == {__file__}
    assert files_named(lambda: model.predict(X.assign(town="c")), "has not seen") == {__file__}


def test_warnings_of_a_learner():
    forest = hb.RandomForestClassifier(**FEW, warm_start=True, class_weight="balanced")
    assert files_named(lambda: forest.fit(X, Y).fit(X, Y), "(?i)warm.start") == {__file__}
    nested = hb.BaggingClassifier(hb.RandomForestClassifier(**FEW, oob_score=True), **FEW, n_jobs=1)
    assert files_named(lambda: nested.fit(X, Y), "OOB scores") == {__file__}
