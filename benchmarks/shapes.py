"""Each feature and shape of input beside scikit-learn, on one thread.

python benchmarks/shapes.py [WORD ...]    only the cases that hold one of the words
"""

import os
import sys
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import sets
from harness import Comparison, fastest
from scipy import sparse
from sklearn import ensemble, tree
from sklearn.datasets import load_iris

import hornbeam as hb


def changed(change, *shape):
    X, y = sets.generated(*shape)
    return change(X, y)


def with_gaps(X, y):
    return np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.float32("nan"), X), y


def words(n_rows, n_features, per_row):
    """Counts of words with Zipf's frequencies, and a class that some of them bear on."""
    rng = np.random.default_rng(0)
    columns = (n_features ** rng.random(n_rows * per_row)).astype(np.int32) - 1
    rows = np.arange(n_rows, dtype=np.int32).repeat(per_row)
    X = sparse.csr_array((np.ones(len(rows), np.float32), (rows, columns)), (n_rows, n_features))
    signal = X @ rng.normal(size=n_features)
    return X, signal > np.median(signal)


def frame(library, X, y):
    return library.DataFrame({f"x{j}": column for j, column in enumerate(X.T)}), y


G, FOREST, REGRESSION = sets.generated, "RandomForestClassifier", "RandomForestRegressor"
TREE, REGRESSION_TREE = "DecisionTreeClassifier", "DecisionTreeRegressor"
WEIGHTS = np.random.default_rng(0).lognormal(size=20_000)

# case: the class, its settings, and the data
CASES = {
    "iris, 100 trees": (FOREST, {"n_estimators": 100}, lambda: load_iris(return_X_y=True)),
    "iris, one tree": (TREE, {}, lambda: load_iris(return_X_y=True)),
    "5 columns": (FOREST, {}, partial(G, 50_000, 5, 2)),
    "20,000 columns": (FOREST, {"n_estimators": 100}, partial(G, 300, 20_000, 2)),
    "20,000 columns, one tree": (TREE, {}, partial(G, 300, 20_000, 2)),
    "20 classes": (FOREST, {}, partial(G, 20_000, 20, 20)),
    "1,000 classes": (FOREST, {"n_estimators": 3}, partial(G, 10_000, 20, 1000)),
    "depth 1, one tree": (TREE, {"max_depth": 1}, partial(G, 100_000, 20, 2)),
    "depth 4": (FOREST, {"max_depth": 4}, partial(G, 100_000, 20, 2)),
    "best first": (REGRESSION, {"max_leaf_nodes": 200}, partial(G, 20_000, 10)),
    "leaves of 20": (REGRESSION, {"min_samples_leaf": 20}, partial(G, 20_000, 10)),
    "monotonic": (REGRESSION, {"monotonic_cst": [0, 0, 1, -1] + [0] * 6}, partial(G, 20_000, 10)),
    "sorted columns": (FOREST, {}, partial(changed, lambda X, y: (np.sort(X, axis=0), y), 20_000, 10, 2)),
    "skewed columns": (FOREST, {}, partial(changed, lambda X, y: (np.exp(4 * X), y), 50_000, 10, 2)),
    "tied columns": (FOREST, {}, partial(changed, lambda X, y: (X.round(), y), 50_000, 20, 2)),
    "10% missing": (FOREST, {}, partial(changed, with_gaps, 20_000, 20, 2)),
    "fractional weights": (FOREST, {}, partial(changed, lambda X, y: (X, y, WEIGHTS), 20_000, 20, 2)),
    "entropy": (FOREST, {"criterion": "entropy"}, partial(G, 20_000, 20, 2)),
    "entropy, 10 classes": (FOREST, {"criterion": "entropy"}, partial(G, 20_000, 20, 10)),
    "poisson": (
        REGRESSION,
        {"criterion": "poisson"},
        partial(changed, lambda X, y: (X, np.abs(y).round()), 10_000, 10),
    ),
    "absolute error": (REGRESSION, {"criterion": "absolute_error", "n_estimators": 3}, partial(G, 10_000, 10)),
    "8 outputs": (REGRESSION, {}, partial(G, 10_000, 10, 0, 8)),
    "8 outputs of classes": (FOREST, {}, partial(G, 10_000, 20, 3, 8)),
    "out of bag": (FOREST, {"oob_score": True, "n_estimators": 30}, partial(G, 20_000, 20, 2)),
    "pruned tree": (REGRESSION_TREE, {"ccp_alpha": 0.001}, partial(G, 10_000, 10)),
    "extra trees": ("ExtraTreesClassifier", {}, partial(G, 50_000, 20, 2)),
    "sparse, 1,000 columns": (FOREST, {}, partial(words, 20_000, 1000, 30)),
    "sparse, 100,000 columns": (FOREST, {"n_estimators": 3}, partial(words, 10_000, 100_000, 50)),
    "sparse, one tree": (TREE, {}, partial(words, 10_000, 10_000, 30)),
    "pandas": (FOREST, {}, partial(changed, partial(frame, pd), 20_000, 20, 2)),
    "polars": (FOREST, {}, partial(changed, partial(frame, pl), 20_000, 20, 2)),
}
if sets.FASHION.exists():
    CASES["Fashion-MNIST"] = (FOREST, {"n_estimators": 10}, sets.fashion)


def measure(learner, settings, data):
    settings = settings if "Decision" in learner.__name__ else {"n_estimators": 10} | settings
    fit, model = fastest(lambda: learner(random_state=0, **settings).fit(*data), 0.3)
    X, row = data[0], data[0][:1]
    return fit, fastest(lambda: model.predict(X), 0.1)[0], fastest(lambda: model.predict(row), 0.05)[0]


def main():
    os.environ["NUMBA_NUM_THREADS"] = "1"
    times = {}
    fits = Comparison("fit", "scikit-learn")
    for case, (name, settings, make) in CASES.items():
        if not sys.argv[1:] or any(word in case for word in sys.argv[1:]):
            data, theirs = make(), getattr(ensemble, name, None) or getattr(tree, name)
            times[case] = np.array([measure(learner, settings, data) for learner in (getattr(hb, name), theirs)])
            fits.add(case, *times[case][:, 0])
    fits.finish()
    for column, title in enumerate(["predict the training rows", "predict one row"], 1):
        predictions = Comparison(title, "scikit-learn")
        for case, pairs in times.items():
            predictions.add(case, *pairs[:, column])
        predictions.finish()


if __name__ == "__main__":
    main()
