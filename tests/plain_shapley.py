"""Shapley values of a mean of trees, from their definition."""

import math
from itertools import combinations

import numpy as np
import reference


def expectation(tree, values, row, known, node=0):
    """The tree's value when only the `known` features of the row are looked at."""
    feature = tree.feature[node]
    if feature < 0:
        return values[node]
    if feature in known and (branch := reference.branch_of(tree, node, row[feature])) >= 0:
        return expectation(tree, values, row, known, tree.child[node] + branch)
    below = [expectation(tree, values, row, known, child) for child in tree.children(node)]
    return np.average(below, axis=0, weights=tree.weight[list(tree.children(node))])


def brute_force(trees, row):
    n = len(row)
    values = [tree.node_values() for tree in trees]
    worth = {
        frozenset(known): np.mean([expectation(*pair, row, known) for pair in zip(trees, values, strict=True)], 0)
        for size in range(n + 1)
        for known in combinations(range(n), size)
    }
    parts = [
        sum((worth[s | {i}] - worth[s]) / (n * math.comb(n - 1, len(s))) for s in worth if i not in s)
        for i in range(n)
    ]
    return np.array(parts), worth[frozenset()]
