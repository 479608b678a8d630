"""Prediction by a scikit-learn forest, and by the same forest after from_sklearn. One thread each."""

from functools import partial

import numpy as np
from harness import Comparison
from sklearn import datasets, ensemble

import hornbeam as hb

N_ROWS, N_TREES = 20_000, 30


def cases():
    X, y = datasets.make_classification(2 * N_ROWS, 20, n_informative=10, n_classes=4, random_state=0)
    yield "random forest, 4 classes", ensemble.RandomForestClassifier(N_TREES), X, y
    yield "extra trees, 4 classes", ensemble.ExtraTreesClassifier(N_TREES), X, y
    holes = np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)
    yield "random forest, missing values", ensemble.RandomForestClassifier(N_TREES), holes, y % 2
    X, y = datasets.make_friedman1(2 * N_ROWS, noise=1, random_state=0)
    yield "random forest, numbers", ensemble.RandomForestRegressor(N_TREES, max_features=3), X, y


comparison = Comparison(f"predict, {N_TREES} trees, {N_ROWS:,} new rows", "scikit-learn")
for name, theirs, X, y in cases():
    theirs.set_params(n_jobs=-1, random_state=0).fit(X[:N_ROWS], y[:N_ROWS]).set_params(n_jobs=1)
    ours, new = hb.from_sklearn(theirs), X[N_ROWS:]
    results = comparison.time(name, partial(ours.predict, new), partial(theirs.predict, new))
    np.testing.assert_array_equal(*results)
comparison.finish()
