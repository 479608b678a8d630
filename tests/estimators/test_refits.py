"""A call uses the model of one fit, even if another thread finishes a fit meanwhile."""

import itertools
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import hornbeam as hb

OLD, NEW = (pd.DataFrame({"c": list(levels) * 12}) for levels in ("mxy", "amxy"))
ROW = pd.DataFrame({"c": ["m"]})
FOREST = hb.RandomForestRegressor(20, oob_score=True, random_state=0)
CALLS = [
    (hb.DecisionTreeClassifier(), lambda model: model.predict_proba(ROW)),
    (hb.DecisionTreeRegressor(), lambda model: model.predict(ROW)),
    (hb.DecisionTreeRegressor(), lambda model: model.apply(ROW)),
    (hb.DecisionTreeClassifier(), lambda model: hb.explain(model, ROW).sentences),
    (hb.BaggingClassifier(random_state=0), lambda model: model.predict(ROW)),
    (FOREST, lambda model: model.predict_interval(ROW)),
    (FOREST, lambda model: model.decision_path(ROW)[0].indices),
    (FOREST, lambda model: hb.shap_values(model, ROW).values),
]


def with_switch(call, model, moment, newer):
    """Let the newer fit land at the start of one of the functions that the call makes."""
    count = itertools.count()

    def switch(frame, event, _):
        if event == "call" and "hornbeam" in frame.f_code.co_filename and next(count) == moment:
            model.__dict__ = dict(vars(newer))

    sys.setprofile(switch)
    try:
        answer = call(model)
    finally:
        sys.setprofile(None)
    return np.asarray(answer).tolist()


@pytest.mark.parametrize(("unfitted", "call"), CALLS)
def test_an_answer_is_that_of_the_old_fit_or_of_the_new(unfitted, call):
    older, newer = (clone(unfitted).fit(X, X["c"] == "m") for X in (OLD, NEW))
    right = [np.asarray(call(model)).tolist() for model in (older, newer)]
    for moment in range(60):
        model = clone(unfitted)
        model.__dict__ = dict(vars(older))
        assert with_switch(call, model, moment, newer) in right
