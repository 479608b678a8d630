from itertools import product

import numpy as np
import pytest
import tables
from numpy.testing import assert_allclose
from random_trees import random_tree

import hornbeam as hb
from hornbeam.grow.pruning import prune, pruning_path


def subtrees(tree, node=0):
    """The cost and number of leaves of every way to prune below a node."""
    own = [(tree.weight[node] / tree.weight[0] * tree.impurity[node], 1)]
    if tree.feature[node] < 0:
        return own
    return own + [
        tuple(np.sum(parts, axis=0)) for parts in product(*(subtrees(tree, c) for c in tree.children(node)))
    ]


def grown_tree(seed):
    rng = np.random.default_rng(seed)
    X = tables.features(rng, 60, missing=0.1)
    if seed % 2:
        model, y = hb.DecisionTreeClassifier(max_leaf_nodes=14), tables.targets(rng, X, "gini", 3, 1)
    else:
        model, y = hb.DecisionTreeRegressor(max_leaf_nodes=14), tables.targets(rng, X, "squared_error", 0, 1)
    return model.fit(X, y, tables.weights(rng, 60, "whole")).model_.trees[0]


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("multiway", [False, True])
def test_each_step_of_the_path_is_the_smallest_of_the_cheapest_subtrees(seed, multiway):
    tree = random_tree(np.random.default_rng(seed), 10) if multiway else grown_tree(seed)
    costs, leaves = np.array(subtrees(tree)).T
    path = pruning_path(tree)
    assert path.alphas[0] == 0
    assert path.n_leaves[0] == leaves.max()
    assert path.n_leaves[-1] == 1
    ends = np.append(path.alphas[1:], 2 * path.alphas[-1])
    for low, high, impurity, n_leaves in zip(path.alphas, ends, path.impurities, path.n_leaves, strict=True):
        if low == 0 or high < low * (1 + 1e-6):
            continue
        for alpha in (low * (1 + 1e-7), high * (1 - 1e-7)):
            best, pruned = np.argmin(costs + alpha * leaves), prune(tree, alpha)
            assert pruned.is_leaf.sum() == n_leaves == leaves[best]
            assert_allclose([pruned.costs()[pruned.is_leaf].sum(), impurity], costs[best], atol=1e-12)
        assert prune(tree, low).is_leaf.sum() == n_leaves


def test_pruned_leaves_predict_the_class_shares_of_their_rows():
    rng = np.random.default_rng(0)
    X = tables.features(rng, 300, missing=0.1)
    y, w = tables.targets(rng, X, "gini", 3, 1), tables.weights(rng, 300, "fractional")
    model = hb.DecisionTreeClassifier(ccp_alpha=0.01).fit(X, y, w)
    leaves = model.apply(X)
    expected = [np.average(np.eye(3)[y[leaves == leaf].astype(int)], 0, w[leaves == leaf]) for leaf in leaves]
    assert 1 < model.get_n_leaves() < 40
    assert_allclose(model.predict_proba(X), expected, atol=1e-9)
