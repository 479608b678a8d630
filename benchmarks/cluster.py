"""Forests on a local Dask cluster. Usage: python benchmarks/cluster.py [scaling] [large] [costs]

scaling  two one-thread workers against one, on a table that fits on each
large    Parquet files of three times a worker's memory limit, sorted by class
costs    the memory, traffic and model size per row that docs/dask.md plans with
"""

import pickle
import sys
import tempfile
import tracemalloc
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client
from harness import Comparison, fastest
from sklearn.base import clone

import hornbeam as hb
from hornbeam import distributed
from hornbeam.distributed.cluster import local_cluster

MEMORY_LIMIT = 800_000_000


def table(n_rows, n_columns, seed, labels=None):
    """Return incompressible columns, of which the first four tell three overlapping classes apart."""
    rng = np.random.default_rng(seed)
    y = rng.integers(0, 3, n_rows) if labels is None else np.full(n_rows, labels)
    X = rng.normal(size=(n_rows, n_columns))
    X[:, :4] += np.array([[0, 0, 0, 0], [1.5, 1, 0, 0.5], [0, 1.5, 1.5, -1]])[y]
    return pd.DataFrame(X).add_prefix("x"), y


def scaling():
    X, y = table(100_000, 20, 0)
    forest, seconds = hb.RandomForestClassifier(100, random_state=0), {}
    expected = clone(forest).fit(X, y).predict_proba(X[:5000])
    for n_workers in (1, 2):
        with local_cluster(n_workers=n_workers, threads_per_worker=1) as cluster, Client(cluster):
            seconds[n_workers], fitted = fastest(lambda: distributed.fit(forest, X, y))
        np.testing.assert_array_equal(fitted.predict_proba(X[:5000]), expected)
    Comparison("Two workers, with the bits of a local fit", "1 worker").add(
        "100 trees, 100,000 x 20", seconds[2], seconds[1]
    )


def large():
    n_parts, n_columns = 120, 100
    part_rows = 3 * MEMORY_LIMIT // (8 * n_columns * n_parts)
    forest = hb.RandomForestClassifier(32, min_samples_leaf=5, random_state=0)
    with tempfile.TemporaryDirectory() as folder:
        for k in range(n_parts):
            X, y = table(part_rows, n_columns, k, labels=3 * k // n_parts)
            X.assign(y=y).to_parquet(f"{folder}/{k:03}.parquet", compression=None, use_dictionary=False)
        size = sum(path.stat().st_size for path in Path(folder).iterdir())
        options = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": MEMORY_LIMIT}
        with local_cluster(**options) as cluster, Client(cluster) as client:
            before = set(client.nthreads())
            distributed.fit(forest, dd.read_parquet(folder), "y")
            restarts = len(before - set(client.nthreads()))
    share = round(forest.model_.trees[0].weight[0])
    local, held_out = clone(forest).fit(*table(share, n_columns, n_parts)), table(50_000, n_columns, n_parts + 1)
    print(f"\n{size / 1e9:.2f} GB of Parquet, {n_parts * part_rows:,} rows; workers of {MEMORY_LIMIT / 1e9} GB")
    print(f"shares of {share:,} rows; {restarts} workers restarted")
    print(
        f"accuracy {forest.score(*held_out):.4f}; of a local fit on one share's size {local.score(*held_out):.4f}"
    )


def costs():
    n_rows = 100_000
    print(f"\n{'Bytes per row; per node':34}{'peak 10 col':>12}{'peak 50 col':>12}{'nodes/row':>11}", end="")
    print(f"{'sent':>7}{'file':>7}")
    for kind in (hb.RandomForestClassifier, hb.RandomForestRegressor):
        for leaf in (1, 100):
            forest, peaks = kind(4, min_samples_leaf=leaf, max_features=3, n_jobs=1, random_state=0), []
            for n_columns in (50, 10):
                X, y = table(n_rows, n_columns, 0)
                y = y if kind is hb.RandomForestClassifier else y + X.x0.to_numpy() ** 2
                forest.fit(X[:2000], y[:2000])
                tracemalloc.start()
                forest.fit(X.copy(), y)
                peaks.insert(0, tracemalloc.get_traced_memory()[1] / n_rows)
                tracemalloc.stop()
            trees = forest.model_.trees
            n_nodes = sum(tree.n_nodes for tree in trees)
            sent = len(pickle.dumps(trees)) / n_nodes
            with tempfile.TemporaryDirectory() as folder:
                hb.save(forest, Path(folder, "forest.hbm"))
                stored = Path(folder, "forest.hbm").stat().st_size / n_nodes
            print(f"{kind.__name__:23}leaf {leaf:<6}{peaks[0]:12.0f}{peaks[1]:12.0f}", end="")
            print(f"{n_nodes / len(trees) / n_rows:11.4f}{sent:7.0f}{stored:7.1f}")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["scaling", "large", "costs"]:
        {"scaling": scaling, "large": large, "costs": costs}[part]()
