"""At each size where the histogram search changes its ways, it grows the tree that sorting does."""

import numpy as np
import pytest
import reference
import tables
from growing import METHODS, assert_same, grow

TWO_CLASSES, FEW_CLASSES, NUMBERS = ("gini", 2, 1), ("gini", 5, 1), ("squared_error", 0, 1)
TASKS = pytest.mark.parametrize("task", [TWO_CLASSES, FEW_CLASSES, NUMBERS], ids=str)


def assert_as_by_sorting(task, X, y, w=None, **settings):
    first, *others = (grow(task, X, y, w, tuning, **settings) for tuning in METHODS.values())
    for other in others:
        assert_same(first, other)
    return first


@TASKS
@pytest.mark.parametrize("size", [3, 8, 12, 48, 512, 2048])
def test_node_sizes_around_each_limit(task, size):
    rng = np.random.default_rng(size)
    for n_rows in (size - 1, size, size + 1):
        for missing, min_rows in ((0, 1), (0.2, 1), (0.2, 2)):
            X = tables.features(rng, n_rows, missing)
            assert_as_by_sorting(task, X, tables.targets(rng, X, *task), min_samples_leaf=min_rows, max_depth=4)


@pytest.mark.parametrize(("n_classes", "n_rows"), [(31, 400), (32, 400), (33, 400), (1024, 2100), (1025, 2100)])
def test_class_counts_around_each_limit(n_classes, n_rows):
    rng = np.random.default_rng(n_classes)
    X = tables.features(rng, n_rows, missing=0.1)
    y = (np.nan_to_num(X[:, 0]) + rng.normal(size=n_rows)).argsort().argsort() * n_classes // n_rows
    w = tables.weights(rng, n_rows, "fractional")
    tree = assert_as_by_sorting(("gini", n_classes, 1), X, y, w, max_depth=7)
    values = tree.node_values()
    for node, rows in reference.rows_by_node(tree, X).items():
        shares = np.bincount(y[rows], w[rows], n_classes) / w[rows].sum()
        np.testing.assert_allclose(values[node], shares, atol=1e-12)
        assert tree.impurity[node] == pytest.approx(1 - shares @ shares, abs=1e-12)


@TASKS
@pytest.mark.parametrize("n_values", [254, 255, 256, 257])
def test_features_that_just_fit_a_byte_or_just_do_not(task, n_values):
    rng = np.random.default_rng(n_values)
    X = np.column_stack([rng.permutation(900) % (n_values + extra) for extra in (0, 1)]).astype(float)
    X[n_values == X] = np.nan
    assert_as_by_sorting(task, X, tables.targets(rng, X, *task))


@TASKS
@pytest.mark.parametrize("max_features", [None, 5])
def test_wide_tables_in_many_batches_or_with_probed_ranges(task, max_features):
    rng = np.random.default_rng(0)
    X = np.hstack([tables.features(rng, 400, missing) for missing in [0, 0.1, 0.6, 0.997] * 11])
    assert_as_by_sorting(task, X, tables.targets(rng, X, *task), max_features=max_features)


@pytest.mark.parametrize("task", [TWO_CLASSES, NUMBERS], ids=str)
@pytest.mark.parametrize("limits", [{}, {"min_weight_fraction_leaf": 0.02}, {"max_leaf_nodes": 20}], ids=str)
def test_the_best_edge_may_be_forbidden(task, limits):
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X = tables.features(rng, 700, missing=[0, 0.15][seed % 2])
        y, w = tables.targets(rng, X, *task), tables.weights(rng, 700, "fractional")
        assert_as_by_sorting(task, X, y, w, monotonic_cst=rng.integers(-1, 2, X.shape[1]), **limits)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("order", "CF")
def test_thresholds_read_from_the_table_lie_midway(dtype, order):
    rng = np.random.default_rng(0)
    X = np.asarray(tables.features(rng, 1200, missing=0.1)[:, [5, 0, 3]], dtype, order=order)
    tree = grow(NUMBERS, X, rng.normal(size=1200), None)
    X = X.astype(float)
    rows = reference.rows_by_node(tree, X)
    for node in np.flatnonzero(~tree.is_leaf):
        values, threshold = X[rows[node], tree.feature[node]], tree.threshold[node]
        lower, upper = values[values <= threshold].max(), values[values > threshold].min(initial=np.inf)
        assert threshold == lower / 2 + upper / 2
        assert tree.n_rows[node] == len(values)


@pytest.mark.parametrize("task", [TWO_CLASSES, FEW_CLASSES, NUMBERS, ("entropy", 2, 1), ("gini", 3, 2)], ids=str)
@pytest.mark.parametrize(("missing", "min_rows", "weights"), [(0, 1, False), (0.1, 1, True), (0.1, 40, False)])
def test_live_bins_of_noise_are_divided(task, missing, min_rows, weights):
    rng = np.random.default_rng(min_rows)
    X = tables.features(rng, 20_000, missing)
    X[:, 4] = rng.integers(0, 3000, len(X))
    y, w = (
        tables.targets(rng, np.zeros_like(X), *task),
        tables.weights(rng, len(X), "fractional") if weights else None,
    )
    assert_as_by_sorting(task, X, y, w, min_samples_leaf=min_rows, max_depth=8)
