"""Every search method finds a split as good as brute force's best, and they all grow the same tree."""

import numpy as np
import pytest
import reference
import tables
from growing import METHODS, assert_same, grow
from scipy import sparse


def problem(task, seed, n_rows):
    rng = np.random.default_rng(seed)
    X = tables.features(rng, n_rows, missing=[0, 0.15][seed % 2])
    return (
        X,
        tables.targets(rng, X, *task),
        tables.weights(rng, n_rows, ["one", "whole", "fractional"][seed % 3]),
    )


@pytest.mark.parametrize("task", tables.TASKS, ids=str)
class TestEveryCriterion:
    def test_each_node_of_a_full_tree_is_optimal(self, task):
        for seed in range(6):
            X, y, w = problem(task, seed, 30)
            reference.assert_optimal(grow(task, X, y, w), task[0], X, y, w)

    def test_large_nodes_are_optimal_within_the_limits(self, task):
        X, y, w = problem(task, 5, 330)
        tree = grow(
            task,
            X,
            y,
            w,
            METHODS["histograms"],
            max_depth=2,
            min_samples_leaf=20,
            min_weight_fraction_leaf=0.1,
        )
        reference.assert_optimal(tree, task[0], X, y, w, max_depth=2, min_rows=20, min_weight=0.1 * w.sum())

    def test_methods_grow_the_same_tree(self, task):
        for seed in range(24):
            X, y, w = problem(task, seed, [40, 300, 2500][seed // 2 % 3])
            settings = {"min_samples_leaf": [1, 1, 1, 4][seed % 4], "max_features": [None, 3][seed // 12]}
            first, *others = (grow(task, X, y, w, tuning, **settings) for tuning in METHODS.values())
            for other in others:
                assert_same(first, other)


@pytest.mark.parametrize("task", [tables.TASKS[k] for k in (0, 4, 5, 7)], ids=str)
def test_sparse_input_grows_the_same_tree(task):
    for seed in range(12):
        X, y, w = problem(task, seed, [25, 400][seed // 6])
        settings = {"min_samples_leaf": [1, 1, 1, 4][seed % 4], "max_features": [None, 3][seed // 3 % 2]}
        assert_same(grow(task, X, y, w, **settings), grow(task, sparse.csr_array(X), y, w, **settings))
