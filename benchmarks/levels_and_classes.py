"""How exports and prediction grow with levels, classes and category columns.

python benchmarks/levels_and_classes.py [exports] [classes] [columns]

Each ratio is for ten times the size, unless its heading says otherwise. Times are CPU seconds.
"""

import sys
import time
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd

import hornbeam as hb

EXPORTS = {
    **{dialect: partial(hb.to_sql, dialect=dialect) for dialect in ("sqlite", "duckdb", "postgres")},
    "onnx": lambda model: hb.to_onnx(model).SerializeToString(),
}


def cpu_seconds(work, repeats=3):
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def peak_and_result(work):
    work()  # which may compile
    tracemalloc.start()
    result = work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak, result


def many_levels(n_levels):
    rng = np.random.default_rng(0)
    codes = rng.integers(0, n_levels, 10 * n_levels)
    X = pd.DataFrame({"c": [f"L{code}" for code in codes], "x": rng.normal(size=len(codes))})
    return X, 2 * rng.normal(size=n_levels)[codes] + X["x"]


def many_classes(n_classes, seed=0):
    rng, y = np.random.default_rng(seed), np.arange(5 * n_classes) % n_classes
    return np.random.default_rng(0).normal(size=(n_classes, 3))[y] + rng.normal(size=(len(y), 3)) / 100, y


def on_levels(estimator):
    def fit(n_levels):
        X, y = many_levels(n_levels)
        return estimator.fit(
            X, y if isinstance(estimator, hb.DecisionTreeRegressor | hb.RandomForestRegressor) else y > 0
        )

    return fit


def export_cost(export, model):
    peak, result = peak_and_result(lambda: export(model))
    return np.array([len(result), peak, cpu_seconds(lambda: export(model), 1)])


def exports():
    """Ten times the levels or the classes, with ten times the rows."""
    print(f"\n{'export':40}{'MB':>10}{'ratio':>8}{'peak MB':>10}{'ratio':>8}{'seconds':>10}{'ratio':>8}")
    forest = hb.RandomForestClassifier(2, min_samples_leaf=2, random_state=0)
    cases = {
        "tree, 1,500 levels": on_levels(hb.DecisionTreeRegressor()),
        "forest, 1,500 levels": on_levels(hb.RandomForestRegressor(2, random_state=0)),
        "C4.5, 1,500 levels": on_levels(hb.C45Classifier(prune=False)),
        "C5.0 rules, 1,500 levels": on_levels(hb.C50Classifier(rules=True)),
        "tree, 1,500 classes": lambda n: hb.DecisionTreeClassifier().fit(*many_classes(n)),
        "forest, 1,500 classes": lambda n: forest.fit(*many_classes(n)),
        "C4.5, 1,500 classes": lambda n: hb.C45Classifier().fit(*many_classes(n)),
    }
    for case, fit in cases.items():
        names = ["duckdb", "onnx"] if "classes" in case else EXPORTS  # the others allow too few columns
        small, large = ([export_cost(EXPORTS[name], model) for name in names] for model in map(fit, (150, 1500)))
        for name, before, after in zip(names, small, large, strict=True):
            pairs = zip(after / [1e6, 1e6, 1], after / before, strict=True)
            figures = "".join(f"{figure:10.2f}{ratio:8.1f}" for figure, ratio in pairs)
            print(f"{case + ', ' + name:40}{figures}", flush=True)


def classes():
    """From 300 classes and 3,000 rows to 3,000 classes and 30,000 rows."""
    print(f"\n{'predict, 3,000 classes':40}{'peak MB':>10}{'ratio':>8}{'seconds':>10}{'ratio':>8}")
    for case, model in {
        "tree": hb.DecisionTreeClassifier(),
        "forest": hb.RandomForestClassifier(10, random_state=0, n_jobs=1),
        "C5.0 with costs": hb.C50Classifier(costs={(0, 1): 2.0}),
        "C5.0, three trials": hb.C50Classifier(trials=3),
    }.items():
        costs = []
        for n_classes in (300, 3000):
            rows = np.vstack([many_classes(n_classes, seed)[0] for seed in (1, 2)])
            predict = partial(model.fit(*many_classes(n_classes)).predict, rows)
            costs.append(np.array([peak_and_result(predict)[0] / 1e6, cpu_seconds(predict)]))
        (peak, seconds), ratios = costs[1], costs[1] / costs[0]
        print(f"{case:40}{peak:10.1f}{ratios[0]:8.1f}{seconds:10.3f}{ratios[1]:8.1f}", flush=True)


def columns():
    """The same 500 columns as numbers and as categories."""
    print(f"\n{'forest on 500 columns':40}{'numbers s':>12}{'categories s':>14}{'ratio':>8}")
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 10, (20_000, 500))
    y = (codes[:, :5] % 3).sum(axis=1) + rng.normal(size=len(codes)) > 5
    numbers = pd.DataFrame(codes * 1.0).add_prefix("c")
    levels = pd.DataFrame(
        {name: pd.Categorical.from_codes(codes[:, k], list("abcdefghij")) for k, name in enumerate(numbers)}
    )
    times = []
    for X in (numbers, levels):
        model = hb.RandomForestClassifier(random_state=0, n_jobs=1).fit(X[:5000], y[:5000])
        times.append([cpu_seconds(partial(model.predict, rows), 5) for rows in (X, X[:1], X.iloc[0].to_dict())])
    for case, plain, coded in zip(["20,000 rows", "a frame of one row", "a dict"], *times, strict=True):
        print(f"{case:40}{plain:12.5f}{coded:14.5f}{coded / plain:8.1f}")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["exports", "classes", "columns"]:
        {"exports": exports, "classes": classes, "columns": columns}[part]()
