"""Masks, tiles and walkers bring each row to the leaf that a plain walk does, on trees made without a learner."""

import numpy as np
import pytest
from scipy import sparse

import hornbeam as hb
from hornbeam.data.schema import Schema
from hornbeam.data.table import Table
from hornbeam.model.leaves import Numbers
from hornbeam.model.predictor import Predictor
from hornbeam.model.routing import nodes_passed
from hornbeam.model.rows import TILE
from hornbeam.model.tree import Tree
from hornbeam.model.walks import BinaryWalk, LookUpWalk, fastest_walk

LARGEST = float(np.finfo(np.float32).max)
VALUES = np.float32([-LARGEST, -1, -0.1, -1e-45, -0.0, 0, 1e-45, 0.1, 1 / 3, 1, LARGEST]).astype(float)
# On the values, too near them for float32 to tell, and beyond its range.
THRESHOLDS = np.r_[VALUES, np.nextafter(VALUES[1:], -np.inf), np.nextafter(VALUES, np.inf), -1e300, 1e300, np.inf]
BATCHES = [1, 15, 16, 17, 63, 64, 65, 192, 193, 383, 384, 385, 800]
N_LEVELS = 7


def binary_tree(rng, n_splits, n_features, side=None, ordered=()):
    """A random tree; or, given a `side`, a chain that always goes on by that branch."""
    size, leaves = 2 * n_splits + 1, [0]
    feature, threshold = np.full(size, -1, np.int32), np.full(size, np.nan)
    child, missing = np.zeros((2, size), np.int32)
    for first in range(1, size, 2):
        node = leaves.pop(rng.integers(len(leaves)) if side is None else max(side - 2, -len(leaves)))
        feature[node], child[node], missing[node] = rng.integers(n_features), first, rng.integers(2)
        threshold[node] = rng.integers(N_LEVELS) + 0.5 if feature[node] in ordered else rng.choice(THRESHOLDS)
        if side is not None and rng.random() < 0.95:
            threshold[node], missing[node] = [np.inf, -1e300][side], side
        leaves += [first, first + 1]
    n_rows, ones = rng.integers(0, 99, size, np.int32), np.ones(size)
    orders = {j: (rng.permutation(N_LEVELS) - 1).astype(np.int32) for j in ordered if j in feature}
    return Tree(
        feature, threshold, child, missing, n_rows, ones, ones, Numbers(rng.normal(size=(size, 1))), None, orders
    )


def rows(rng, n_rows, n_features, missing, ordered=()):
    X = rng.choice(VALUES, (n_rows, n_features))
    X[:, list(ordered)] = rng.integers(N_LEVELS, size=(n_rows, len(ordered)))
    X[rng.random(X.shape) < missing] = np.nan
    return X


def plain_leaves(tree, X):
    X, at = X.copy(), np.zeros(len(X), int)
    for j, order in tree.level_orders.items():
        X[:, j] = np.append(np.where(order < 0, np.nan, order), np.nan)[np.nan_to_num(X[:, j], nan=-1).astype(int)]
    while not tree.is_leaf[at].all():
        value = X[np.arange(len(X)), tree.feature[at]]
        branch = np.where(np.isnan(value), tree.missing[at], value > tree.threshold[at])
        at = np.where(tree.is_leaf[at], at, tree.child[at] + branch)
    return at


def assert_walked(trees, X, form=np.asarray, batches=BATCHES):
    predictor = Predictor(trees, X.shape[1])
    expected = np.column_stack([plain_leaves(tree, X) for tree in trees])
    for size in batches:
        np.testing.assert_array_equal(
            predictor.leaves(Table(form(X[-size:]), Schema(X.shape[1]))), expected[-size:], f"{size} rows"
        )


FORMS = pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, np.float32, sparse.csr_array])


@FORMS
@pytest.mark.parametrize("missing", [0, 0.2])
def test_trees_smaller_and_larger_than_their_top(form, missing):
    rng = np.random.default_rng(0)
    trees = [binary_tree(rng, n_splits, 5) for n_splits in (0, 1, 2, 30, 31, 32, 0, 300)]
    trees += [binary_tree(rng, n_splits, 5, side) for n_splits in (31, 32, 70) for side in (0, 1)]
    walk = fastest_walk(trees, 5)
    assert isinstance(walk, BinaryWalk)
    assert walk.layout.height == TILE
    assert_walked(trees, rows(rng, 800, 5, missing), form)


@FORMS
@pytest.mark.parametrize("n_splits", [0, 1, 40])
def test_a_lone_tree_over_several_blocks(form, n_splits):
    rng = np.random.default_rng(n_splits)
    X = rows(rng, 8200, 3, 0)
    X[5000] = np.nan  # only one block has a missing value
    assert_walked([binary_tree(rng, n_splits, 3)], X, form, [1, 17, 4096, 4097, 8200])


@FORMS
@pytest.mark.parametrize(
    ("n_trees", "n_features", "height"), [(1, 23, TILE), (1, 24, 1), (1, 2000, 1), (43, 1023, TILE), (43, 1024, 1)]
)
def test_wide_tables_with_and_without_tiles(form, n_trees, n_features, height):
    rng = np.random.default_rng(1)
    trees = [binary_tree(rng, 250, n_features) for _ in range(n_trees)]
    assert fastest_walk(trees, n_features).layout.height == height
    assert_walked(trees, rows(rng, 130, n_features, 0.05), form, [1, 16, 65, 130])


@pytest.mark.parametrize("form", [np.asarray, np.float32])
@pytest.mark.parametrize("n_features", [4, 20, 100, 400])
def test_each_tree_has_its_own_order_of_levels(form, n_features):
    rng, ordered = np.random.default_rng(2), range(0, n_features, 2)
    trees = [binary_tree(rng, n_splits, n_features, ordered=ordered) for n_splits in (1, 60, 0, 200)]
    assert isinstance(fastest_walk(trees, n_features), LookUpWalk) == (n_features > 20)
    for missing in (0, 0.1):
        assert_walked(trees, rows(rng, 800, n_features, missing, ordered), form)


@pytest.mark.parametrize("n_features", [4, 400])
@pytest.mark.parametrize("n_rows", [1, 15, 17, 65, 385, 4100])
def test_skipped_rows_are_left_out_of_the_sums(n_rows, n_features):
    rng = np.random.default_rng(n_rows)
    trees = [binary_tree(rng, n_splits, n_features) for n_splits in (0, 1, 20, 200, 50)]
    X, skips = rows(rng, n_rows, n_features, 0.1), rng.random((5, n_rows)) < np.c_[[0.5, 0, 0.6, 0.6, 1]]
    expected = np.zeros((n_rows, 1))
    for tree, skip in zip(trees, skips, strict=True):
        expected[~skip] += tree.node_values()[plain_leaves(tree, X[~skip])]
    skipped = np.packbits(skips, axis=1, bitorder="little")
    sums = Predictor(trees, n_features).sums(Table(X, Schema(n_features)), skipped=skipped)
    np.testing.assert_array_equal(sums, expected)


@pytest.mark.parametrize("n_features", [4, 100])
def test_the_fast_walk_takes_the_branches_of_branch_for(n_features):
    rng, ordered = np.random.default_rng(3), range(0, n_features, 2)
    trees = [binary_tree(rng, n_splits, n_features, ordered=ordered) for n_splits in (0, 5, 200)]
    X = rows(rng, 100, n_features, 0.1, ordered)
    leaves = Predictor(trees, n_features).leaves(Table(X, Schema(n_features)))
    assert leaves.tolist() == [[max(nodes_passed(tree, row)) for tree in trees] for row in X]


def test_thresholds_beyond_float32_raise_no_floating_point_error():
    X = np.array([[-3.4028235e38], [-3.40282347e38], [-1e-50], [0], [1e39], [1e40]])
    model, new = hb.DecisionTreeRegressor().fit(X, np.arange(6)), np.float32([[-3e38], [0], [3e38]] * 9)
    with np.errstate(all="raise"):
        assert model.predict(new).tolist() == [1, 3, 3] * 9
