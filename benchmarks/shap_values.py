"""Exact SHAP values of fully grown forests on one thread, beside the shap package on scikit-learn's forests.

Needs: pip install shap
"""

import os

os.environ["OMP_NUM_THREADS"] = "1"

import shap
from harness import Comparison
from sklearn import datasets, ensemble

import hornbeam as hb

N_EXPLAINED = 100
CASES = {
    "regression, 10,000 x 10": ("RandomForestRegressor", datasets.make_friedman1(10_000, noise=1, random_state=0)),
    "2 classes, 20,000 x 30": (
        "RandomForestClassifier",
        datasets.make_classification(20_000, 30, n_informative=10, flip_y=0.1, random_state=0),
    ),
    "10 classes, digits": ("RandomForestClassifier", datasets.load_digits(return_X_y=True)),
}


def compare(comparison, case, kind, X, y):
    ours, theirs = (getattr(library, kind)(20, random_state=0, n_jobs=1).fit(X, y) for library in (hb, ensemble))
    rows, explainer = X[:N_EXPLAINED], shap.TreeExplainer(theirs)
    comparison.time(
        case, lambda: hb.shap_values(ours, rows), lambda: explainer.shap_values(rows, check_additivity=False)
    )


if __name__ == "__main__":
    comparison = Comparison(f"SHAP values of {N_EXPLAINED} rows, 20 trees", "shap")
    for case, (kind, (X, y)) in CASES.items():
        compare(comparison, case, kind, X, y)
    comparison.finish()
