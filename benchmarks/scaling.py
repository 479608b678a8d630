"""How fitting scales with threads, and how time and peak memory grow with the rows. Needs Linux.

python benchmarks/scaling.py threads|rows|sparse
"""

import importlib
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


def fit_once(module, n_rows):
    """Return the seconds and the process's peak gigabytes for ten trees. With no rows given, X is sparse."""
    forest = importlib.import_module(module).RandomForestClassifier(10, n_jobs=2, random_state=0)
    if n_rows:
        X, y = sets.generated(n_rows, 20, 2)
    else:
        rng = np.random.default_rng(0)
        X = sparse.random_array((100_000, 1_000_000), density=5e-5, format="csr", rng=rng, dtype=np.float32)
        y, forest.max_depth = rng.integers(0, 2, 100_000), 20
    forest.fit(X[:2000], y[:2000])
    start = time.perf_counter()
    forest.fit(X, y)
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def sizes(row_counts):
    for module in ("hornbeam", "sklearn.ensemble"):
        for n_rows in row_counts:
            with ProcessPoolExecutor(1) as process:
                seconds, peak = process.submit(fit_once, module, n_rows).result()
            print(f"{module:18}{n_rows or 'sparse':>10}{seconds:10.2f} s{peak:8.2f} GB", flush=True)


if __name__ == "__main__":
    {
        "threads": threads,
        "rows": lambda: sizes([500_000, 5_000_000]),
        "sparse": lambda: sizes([0]),
    }[sys.argv[1]]()
