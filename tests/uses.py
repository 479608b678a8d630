"""Every public model on every kind of table, with the functions that call kernels. A new model joins by itself."""

import contextlib
import itertools
import pickle
import warnings
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import is_classifier

import hornbeam as hb

NUMBERS = np.random.default_rng(0).integers(9, size=(20, 3))
READ_ONLY = np.asfortranarray(NUMBERS, np.float32)
READ_ONLY.flags.writeable = False
FRAME = pd.DataFrame({"gaps": np.where(NUMBERS[:, 0] == 4, np.nan, NUMBERS[:, 0]), "text": list("abcd") * 5})
TABLES = [(NUMBERS, None), (READ_ONLY, None), (READ_ONLY, [1]), (FRAME, None), (sparse.csc_matrix(NUMBERS), None)]
CLASSES = [NUMBERS[:, 0] > 3, NUMBERS[:, 0] % 3]
OTHERS = [READ_ONLY[:, 0], READ_ONLY, pd.DataFrame({"time": NUMBERS[:, 0] + 1, "event": NUMBERS[:, 1] > 2})]
SMALL = {"n_estimators": 2, "max_iter": 2, "max_depth": np.int8(2), "min_samples_leaf": 2, "random_state": 0}
SETTINGS = SMALL | {"bootstrap": True, "early_stopping": True, "quantiles": True, "n_jobs": 1}
METHODS = ("predict", "apply", "decision_", "score_samples")  # how their names start


def model_names():
    return [name for name in hb.__all__ if hasattr(getattr(hb, name), "fit")]


def use_in_every_way(name):
    n_fitted = 0
    targets = CLASSES if is_classifier(getattr(hb, name)()) else OTHERS
    for (table, categories), y in itertools.product(TABLES, targets):
        model, settings = getattr(hb, name)(), SETTINGS | {"categorical_features": categories}
        model.set_params(**{key: settings[key] for key in model.get_params().keys() & settings.keys()})
        if y is READ_ONLY and "quantiles" in model.get_params():
            model.set_params(quantiles=False)  # they are for one output
        with unless_refused():
            model.fit(table, y, sample_weight=READ_ONLY[:, 2] + 0.5)
            n_fitted += 1
            for use in uses_of(model, table, y):
                with unless_refused():
                    use()
    assert n_fitted, f"{name} takes none of these targets. Give it some that it does."


def uses_of(model, table, y):
    methods = [getattr(model, name, None) for name in dir(model) if name.startswith(METHODS)]
    yield from (partial(method, table) for method in methods if callable(method))
    if hasattr(model, "score"):
        yield lambda: model.score(table, y)
    yield lambda: hb.shap_values(model, table[:1])
    yield lambda: hb.explain(model, table[:1])
    yield lambda: hb.oob_importance(model, table, y)
    yield lambda: hb.evaluate(model, table, y, out_of_bag=False)
    yield lambda: hb.rules(model)
    yield lambda: pickle.loads(pickle.dumps(model)).predict(table)


@contextlib.contextmanager
def unless_refused():
    """Not every model takes every table and function. Other tests check the refusals."""
    with contextlib.suppress(TypeError, ValueError), warnings.catch_warnings(action="ignore"):
        yield
