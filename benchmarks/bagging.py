"""Bagging our own trees on one thread, beside our forest of the same trees and scikit-learn's bagging."""

from functools import partial

import sklearn.ensemble
from harness import Comparison
from sklearn.datasets import make_classification, make_friedman1

import hornbeam as hb

SETTINGS = {"n_estimators": 10, "n_jobs": 1, "random_state": 0}
DATA = {
    "Classifier": make_classification(10_000, random_state=0),
    "Regressor": make_friedman1(10_000, noise=1, random_state=0),
}
PEERS = {
    "forest": lambda task: getattr(hb, f"RandomForest{task}")(max_features=None, **SETTINGS),
    "scikit-learn": lambda task: getattr(sklearn.ensemble, f"Bagging{task}")(**SETTINGS),
}

if __name__ == "__main__":
    for peer, make in PEERS.items():
        comparison = Comparison("bagging 10 trees", peer)
        for task, data in DATA.items():
            ours = getattr(hb, f"Bagging{task}")(**SETTINGS)
            comparison.time(task, partial(ours.fit, *data), partial(make(task).fit, *data))
        comparison.finish()
