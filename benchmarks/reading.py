"""How the readers' time and memory grow when a tree gets ten times the rows, with ten times the classes or levels.

python benchmarks/reading.py [LARGEST NUMBER OF CLASSES OR LEVELS] [READER ...]
"""

import sys
import time
import tracemalloc

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import hornbeam as hb

READERS = {
    "draw": lambda tree, forest, X, y: hb.draw(tree),
    "explain": lambda tree, forest, X, y: hb.explain(tree, X[:1]),
    "explain_forest": lambda tree, forest, X, y: hb.explain(forest, X[:1]),
    "rules": lambda tree, forest, X, y: hb.rules(tree),
    "export_text": lambda tree, forest, X, y: hb.export_text(tree),
    "export_text_member": lambda tree, forest, X, y: hb.export_text(forest.estimators_[0], max_depth=None),
    "export_graphviz": lambda tree, forest, X, y: hb.export_graphviz(tree, filled=True),
    "plot_tree": lambda tree, forest, X, y: hb.plot_tree(tree, max_depth=3, filled=True, ax=plt.gca()),
    "tree_": lambda tree, forest, X, y: (tree.get_depth(), tree.tree_.predict(X[:1])),
    "report": lambda tree, forest, X, y: hb.report(tree, X, y),
    "report_forest": lambda tree, forest, X, y: hb.report(forest, X, y),
}


def many_classes(size):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(5 * size, 3)), rng.integers(0, size, 5 * size)
    return hb.DecisionTreeClassifier().fit(X, y), hb.RandomForestClassifier(5, random_state=0).fit(X, y), X, y


def many_levels(size):
    rng = np.random.default_rng(0)
    codes = rng.integers(0, size, 5 * size)
    X, y = pd.DataFrame({"shop": pd.Categorical(codes)}), rng.normal(size=size)[codes]
    return hb.DecisionTreeRegressor().fit(X, y), hb.RandomForestRegressor(5, random_state=0).fit(X, y), X, y


def measure(read, case):
    """Return the seconds of processor time, and the peak in MB."""
    start = time.process_time()
    read(*case)
    seconds = time.process_time() - start
    tracemalloc.start()
    read(*case)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak / 1e6


def main(size, names):
    for make in (many_classes, many_levels):
        warm, small, large = make(40), make(size // 10), make(size)
        print(f"\n{make.__name__ + f', {size:,}':28}{'seconds':>9}{'growth':>9}{'MB':>9}{'growth':>9}")
        for name in names:
            READERS[name](*warm)
            before, (seconds, peak) = measure(READERS[name], small), measure(READERS[name], large)
            print(
                f"{name:28}{seconds:9.3f}{seconds / before[0]:9.1f}{peak:9.1f}{peak / before[1]:9.1f}", flush=True
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 3000, sys.argv[2:] or list(READERS))
