"""Print a hash of each of several forests and its predictions, to compare one machine with another."""

import hashlib

import numpy as np
from scipy import sparse

import hornbeam as hb

ROWS = 3000  # enough for nodes of every size that has a search of its own


def fingerprint(forest, X, y, weights=None):
    forest.set_params(n_estimators=4, random_state=0, n_jobs=2).fit(X[:ROWS], y[:ROWS], weights)
    predict = getattr(forest, "predict_proba", forest.predict)
    arrays = [predict(X), predict(X[-3:]), forest.apply(X)]
    for tree in (member.tree_ for member in forest.estimators_):
        arrays += [tree.children_left, tree.feature, tree.threshold, tree.value, tree.weighted_n_node_samples]
    return hashlib.sha256(b"".join(np.ascontiguousarray(array) for array in arrays)).hexdigest()[:16]


def fingerprints():
    """Yield a line for each forest."""
    # Uniform draws, sums and products are the same everywhere. Logarithms, and so normal draws, need not be.
    rng = np.random.default_rng(0)
    X = np.c_[rng.random((2 * ROWS, 12)), rng.integers(9, size=(2 * ROWS, 8))]
    y = X[:, 0] * X[:, 1] + X[:, 2] + X[:, 12] % 3 / 4 + rng.random(2 * ROWS) / 2
    is_high, classes, weights = y > 1.2, (y * 3).astype(int), 0.5 + rng.random(ROWS)
    gaps = np.where(rng.random(X.shape) < 0.1, np.nan, X).astype(np.float32)
    zeros = sparse.csr_array(X * (rng.random(X.shape) < 0.3))
    cases = {
        "random forest, two classes": (hb.RandomForestClassifier(), X, is_high),
        "random forest, eight classes, weights": (hb.RandomForestClassifier(), X, classes, weights),
        "random forest, numbers": (hb.RandomForestRegressor(), X, y),
        "random forest, gaps and levels": (hb.RandomForestRegressor(categorical_features=[12]), gaps, y, weights),
        "random forest, absolute error": (hb.RandomForestRegressor(criterion="absolute_error"), X, y),
        "random forest, sparse": (hb.RandomForestClassifier(), zeros, is_high),
        "extra trees, two classes": (hb.ExtraTreesClassifier(), X, is_high),
        "extra trees, numbers with gaps": (hb.ExtraTreesRegressor(), gaps, y),
    }
    for name, case in cases.items():
        yield f"{fingerprint(*case)} {name}"


if __name__ == "__main__":
    for line in fingerprints():
        print(line, flush=True)
