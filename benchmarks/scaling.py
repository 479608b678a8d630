"""How fitting scales with threads, and how time and peak memory grow with the rows. Needs Linux.

pip install scikit-learn-intelex
python benchmarks/scaling.py threads|rows|sparse
"""

import importlib
import importlib.util
import os
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import joblib
import numpy as np
import sets
from harness import fastest
from scipy import sparse


def threads():
    import hornbeam as hb

    X, y = sets.generated(500_000, 20, 2)
    forest, one, times = hb.RandomForestClassifier(32, random_state=0), hb.DecisionTreeClassifier(), []
    print(f"{'threads':>8}{'forest fit':>14}{'predict':>14}{'one tree':>14}")
    for count in [2**k for k in range(joblib.cpu_count().bit_length())]:
        os.environ["NUMBA_NUM_THREADS"] = str(count)
        times.append(
            np.array(
                [
                    fastest(work)[0]
                    for work in (lambda: forest.fit(X, y), lambda: forest.predict(X), lambda: one.fit(X, y))
                ]
            )
        )
        print(f"{count:8}" + "".join(f"{ratio:13.2f}x" for ratio in times[0] / times[-1]), flush=True)


def noisy(n_rows):
    """Return 20 uniform columns, and two classes that follow three of them."""
    rng = np.random.default_rng(0)
    X = rng.random((n_rows, 20), np.float32)
    return X, (X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(0, 0.3, n_rows) > 0.75).astype(int)


def fit_once(module, n_rows):
    """Return the seconds and the process's peak gigabytes for four trees. With no rows given, X is sparse."""
    forest = importlib.import_module(module).RandomForestClassifier(4, n_jobs=2, random_state=0)
    if n_rows:
        X, y = noisy(n_rows)
    else:
        rng = np.random.default_rng(0)
        X = sparse.random_array((100_000, 1_000_000), density=5e-5, format="csr", rng=rng, dtype=np.float32)
        y, forest.max_depth = rng.integers(0, 2, 100_000), 20
    forest.fit(X[:40_000], y[:40_000])
    start = time.perf_counter()
    forest.fit(X, y)
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def sizes(row_counts, modules):
    for module in (module for module in modules if importlib.util.find_spec(module.partition(".")[0])):
        for n_rows in row_counts:
            with ProcessPoolExecutor(1) as process:
                seconds, peak = process.submit(fit_once, module, n_rows).result()
            print(f"{module:20}{n_rows or 'sparse':>10}{seconds:10.2f} s{peak:8.2f} GB", flush=True)


if __name__ == "__main__":
    {
        "threads": threads,
        "rows": lambda: sizes(
            [500_000, 2_000_000, 5_000_000], ["hornbeam", "sklearnex.ensemble", "sklearn.ensemble"]
        ),
        "sparse": lambda: sizes([0], ["hornbeam", "sklearn.ensemble"]),
    }[sys.argv[1]]()
