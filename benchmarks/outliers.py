"""Isolation forests beside scikit-learn and coniferest: 100 trees on one thread, fitting and scoring all rows.

pip install coniferest
python benchmarks/outliers.py

The AUC is the mean over some seeds. Peers get a raw table as a matrix, with levels as codes and gaps as medians.
"""

import importlib
import importlib.util
from functools import partial

import numpy as np
import pandas as pd
from harness import fastest
from sklearn import datasets, ensemble
from sklearn.metrics import roc_auc_score

import hornbeam as hb

SEEDS = range(10)
LIBRARIES = {
    "hornbeam": lambda seed: hb.IsolationForest(n_jobs=1, random_state=seed),
    "scikit-learn": lambda seed: ensemble.IsolationForest(n_jobs=1, random_state=seed),
}
if importlib.util.find_spec("coniferest"):
    coniferest = importlib.import_module("coniferest.isoforest")
    LIBRARIES["coniferest"] = lambda seed: coniferest.IsolationForest(n_jobs=1, random_seed=seed)


def thinned(load, odd_class, n_odd):
    """Return a public table with only a few rows of one class, which are its outliers."""
    X, y = load(return_X_y=True)
    kept = (y != odd_class) | (np.cumsum(y == odd_class) <= n_odd)
    return X[kept], y[kept] == odd_class


def clusters(n_rows, n_features):
    """Return three clusters, with one row in a hundred strewn among them."""
    X, _ = datasets.make_blobs(n_rows, n_features, center_box=(-2, 2), random_state=0)
    is_odd = np.arange(n_rows) % 100 == 0
    X[is_odd] = np.random.default_rng(0).uniform(-4, 4, (is_odd.sum(), n_features))
    return X, is_odd


def raw_table(n_rows):
    """Return numbers and categories. One row in 200 has a rare level, a rare gap or a misplaced decimal point."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(50, 10, (n_rows, 4))).add_prefix("number ")
    for k, n_levels in enumerate((2, 5, 12)):
        table[f"category {k}"] = rng.choice(list("abcdefuvwxyz"[:n_levels]), n_rows)
    table.loc[0::600, "category 2"] = "m"
    table.loc[200::600, "number 0"] = np.nan
    table.loc[400::600, "number 1"] *= 10
    return table.astype({f"category {k}": "category" for k in range(3)}), np.arange(n_rows) % 200 == 0


def as_matrix(X):
    if isinstance(X, pd.DataFrame):
        X = X.assign(**{name: X[name].cat.codes for name in X.select_dtypes("category")})
        return X.fillna(X.median()).to_numpy(np.float64)
    return X


TABLES = {
    "breast cancer": partial(thinned, datasets.load_breast_cancer, 0, 20),
    "digits": partial(thinned, datasets.load_digits, 4, 20),
    "clusters": partial(clusters, 10_000, 10),
    "wide clusters": partial(clusters, 10_000, 200),
    "long clusters": partial(clusters, 500_000, 5),
    "raw table": partial(raw_table, 30_000),
}


def scores(make, X, seed=0):
    return -make(seed).fit(X).score_samples(X)


if __name__ == "__main__":
    print(f"{'table':16}{'rows':>8}{'columns':>9}  {'library':14}{'seconds':>9}{'AUC':>8}")
    ratios = []
    for name, load in TABLES.items():
        (table, is_odd), seconds = load(), []
        for library, make in LIBRARIES.items():
            X = table if library == "hornbeam" else as_matrix(table)
            seconds.append(fastest(partial(scores, make, X))[0])
            auc = np.mean([roc_auc_score(is_odd, scores(make, X, seed)) for seed in SEEDS])
            print(f"{name:16}{len(X):8,}{X.shape[1]:9}  {library:14}{seconds[-1]:9.4f}{auc:8.3f}", flush=True)
        ratios.append(min(seconds[1:]) / seconds[0])
    print(f"Times as fast as the fastest peer, as a geometric mean: {np.exp(np.log(ratios).mean()):.2f}")
