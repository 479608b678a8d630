"""How the time and memory of ID3, C4.5, C5.0 and optimal trees grow with ten times the rows.

Time is the process's. Memory is the most that was allocated at once, also as a multiple of the table.
"""

import argparse
import time
import tracemalloc

import numpy as np
from sklearn.datasets import make_classification

import hornbeam as hb


def gaps(n_rows):
    X, y = levels(n_rows, 3)
    X[np.random.default_rng(1).random(X.shape) < 0.7] = np.nan
    return X, y


def heavy_gaps(n_rows):
    return *gaps(n_rows), np.full(n_rows, 1e9)


def numbers(n_rows):
    return make_classification(n_rows, 16, n_informative=10, n_classes=6, flip_y=0.1, random_state=0)


def levels(n_rows, n_levels=8):
    rng = np.random.default_rng(0)
    effects, X = rng.normal(size=(10, n_levels)), rng.integers(0, n_levels, (n_rows, 10))
    return X.astype(float), effects[np.arange(10), X].sum(axis=1) + 2 * rng.normal(size=n_rows) > 0


def many_levels(n_rows):
    return levels(n_rows, n_rows // 10)


def many_classes(n_rows):
    """Ten rows to a class, so ten times the rows are ten times the classes."""
    rng = np.random.default_rng(0)
    y = np.arange(n_rows) % (n_rows // 10)
    return rng.normal(size=(n_rows // 10, 10))[y] + 0.2 * rng.normal(size=(n_rows, 10)), y


CATEGORIES = {"categorical_features": list(range(10))}
OPTIMAL = hb.OptimalTreeClassifier(3, time_limit=0.1, n_jobs=1, **CATEGORIES)
CASES = {  # the model, its data, and the smaller number of rows
    "ID3, 70% gaps": (hb.ID3Classifier(), gaps, 3_000),
    "C4.5, 70% gaps, heavy rows": (hb.C45Classifier(), heavy_gaps, 3_000),
    "C5.0, 70% gaps, heavy rows": (hb.C50Classifier(), heavy_gaps, 3_000),
    "C4.5 rules, numbers": (hb.C45Classifier(rules=True), numbers, 70_000),
    "C4.5 rules, categories": (hb.C45Classifier(rules=True, **CATEGORIES), levels, 70_000),
    "C5.0 rules, numbers": (hb.C50Classifier(rules=True), numbers, 70_000),
    "C5.0 rules, categories": (hb.C50Classifier(rules=True, **CATEGORIES), levels, 70_000),
    "C5.0 rules, three trials": (hb.C50Classifier(rules=True, trials=3), numbers, 20_000),
    "C4.5 tree, classes": (hb.C45Classifier(), many_classes, 3_000),
    "C5.0 tree, classes": (hb.C50Classifier(), many_classes, 3_000),
    "C5.0 rules, classes": (hb.C50Classifier(rules=True), many_classes, 3_000),
    "C4.5 tree, levels": (hb.C45Classifier(**CATEGORIES), many_levels, 10_000),
    "C5.0 rules, levels": (hb.C50Classifier(rules=True, **CATEGORIES), many_levels, 10_000),
    "Optimal, 8 levels": (OPTIMAL, levels, 20_000),
    "Optimal, many levels": (OPTIMAL, many_levels, 20_000),
    "Optimal, classes": (hb.OptimalTreeClassifier(3, time_limit=0.1, n_jobs=1), many_classes, 3_000),
}


def measure(model, data):
    """Return the seconds and the bytes that a fit takes."""
    tracemalloc.start()
    model.fit(*data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    start = time.process_time()
    model.fit(*data)
    return time.process_time() - start, peak


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", default="", help="run only the cases whose names hold this")
    part = parser.parse_args().part
    print(f"{'':30}{'rows':>9}{'seconds':>9}{'growth':>8}{'MB':>8}{'growth':>8}{'tables':>8}")
    for case, (model, make, n_rows) in CASES.items():
        if part in case:
            small, large = make(n_rows), make(10 * n_rows)
            model.fit(*small)  # compiles
            (first_time, first_peak), (seconds, peak) = measure(model, small), measure(model, large)
            memory = f"{peak / 1e6:8.0f}{peak / first_peak:8.1f}{peak / large[0].nbytes:8.1f}"
            print(f"{case:30}{10 * n_rows:9,}{seconds:9.2f}{seconds / first_time:8.1f}{memory}", flush=True)


if __name__ == "__main__":
    main()
