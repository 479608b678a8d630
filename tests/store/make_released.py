"""Writes released/: pickles and files of format 1, with every public attribute that their estimators had.

Run it with release 868f377 on the path: ``PYTHONPATH=release/src:tests python -m store.make_released``.
"""

import json
import pickle
from contextlib import suppress
from pathlib import Path

import numpy as np
import sklearn.ensemble
from sklearn.base import BaseEstimator, RegressorMixin
from store.make_saved import table

import hornbeam as hb

RELEASED = Path(__file__).parent / "released"
X, Y = table(40)
LABELS = np.array(["low", "middle", "high"])[np.digitize(Y, [12, 17])]
NUMBERS = np.arange(40.0)[:, None] * [37, 5, 1] % [101, 7, 3]


class Mean(RegressorMixin, BaseEstimator):
    """Another library's estimator, which takes no weights."""

    def fit(self, X, y):
        self.mean_ = float(np.mean(y))
        return self

    def predict(self, X):
        return np.full(len(X), self.mean_)


def fitted():
    few, oob = {"n_estimators": 2, "random_state": 0}, {"n_estimators": 4, "random_state": 0, "oob_score": True}
    small, weights = hb.RandomForestRegressor(2, max_depth=2), np.arange(40) % 4
    costly = hb.C50Classifier(costs={("high", "low"): 3.0}, winnow=True)
    theirs = sklearn.ensemble.RandomForestRegressor(max_depth=2, **oob)
    return {
        "sized_tree": hb.DecisionTreeClassifier(ccp_alpha="cv", cv=3, class_weight="balanced").fit(X, LABELS),
        "optimal": hb.OptimalTreeRegressor(max_depth=1).fit(X, Y),
        "boosted_costs": hb.C50Classifier(trials=3, rules=True, costs=costly.costs, winnow=True).fit(X, LABELS),
        "tuned_forest": hb.RandomForestRegressor(max_depth=2, max_features="oob", **few).fit(X, Y),
        "warm_forest": hb.RandomForestRegressor(max_depth=2, warm_start=True, **oob).fit(X, Y),
        "two_outputs": hb.RandomForestClassifier(max_depth=2, **oob).fit(X, np.c_[np.arange(40) % 3, Y > 14]),
        "member": hb.ExtraTreesClassifier(max_depth=2, **few).fit(X, LABELS)[1],
        "converted": hb.from_sklearn(theirs.fit(NUMBERS, Y)),
        "bagged_costs": hb.BaggingClassifier(costly, max_features=3, **few).fit(X, LABELS),
        "bagged_rules": hb.BaggingClassifier(hb.C45Classifier(rules=True), max_features=3, **few).fit(X, LABELS),
        "bagged_forests": hb.BaggingRegressor(small, max_features=3, **few).fit(X, Y),
        "bagged_foreign": hb.BaggingRegressor(Mean(), **oob).fit(NUMBERS, Y, weights),
    }


def attributes(model):
    """Return a model's parameters and public fitted attributes, flat, with those of its members."""
    found = {name: repr(value) for name, value in model.get_params().items() if not hasattr(value, "fit")}
    for name in dir(model):
        if name.endswith("_") and name[0] != "_" and name not in ("model_", "estimator_") and hasattr(model, name):
            value = getattr(model, name)
            if name == "estimators_":
                found |= {f"{k}.{key}": own for k, one in enumerate(value) for key, own in attributes(one).items()}
            elif name == "tree_":
                found |= {f"tree_.{part}": getattr(value, part) for part in ("feature", "threshold", "value")}
            elif isinstance(value, list):
                found |= {f"{name}.{k}": own for k, own in enumerate(value)}
            else:
                found[name] = value
    return {name: np.asarray(value).tolist() for name, value in found.items()}


def facts(model):
    rows = X if hasattr(model, "feature_names_in_") else NUMBERS
    found = attributes(model) | {"predict": model.predict(rows).tolist()}
    if hasattr(model, "predict_proba"):
        found["predict_proba"] = np.hstack(model.predict_proba(rows)).tolist()
    with suppress(AttributeError, ValueError):
        found["predict_interval"] = model.predict_interval(rows, 0.5).tolist()
    return found


def write():
    for name, model in fitted().items():
        (RELEASED / f"{name}.pickle").write_bytes(pickle.dumps(model))
        (RELEASED / f"{name}.json").write_text(json.dumps(facts(model), separators=(",", ":")) + "\n")
        with suppress(TypeError):
            hb.save(model, RELEASED / f"{name}.hbm")


if __name__ == "__main__":
    from store import make_released  # under this name, a pickle can find `Mean`

    make_released.write()
