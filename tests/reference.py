"""Slow, plain definitions that the fast paths are held against. They share no code with the package."""

from itertools import combinations

import numpy as np
import pytest


def impurity(criterion, y, w):
    """The mean over outputs of a node's impurity."""
    return np.mean([_impurity(criterion, column, w / w.sum()) for column in y.reshape(len(y), -1).T])


def _impurity(criterion, y, share):
    if criterion in ("gini", "entropy", "log_loss"):
        p = np.array([share[y == label].sum() for label in np.unique(y)])
        return (p * (1 - p)).sum() if criterion == "gini" else -(p * np.log2(p)).sum()
    if criterion == "absolute_error":
        return (np.abs(y[:, None] - y) @ share).min()
    mean = share @ y
    if criterion == "poisson":
        return share[y > 0] @ (y[y > 0] * np.log(y[y > 0] / mean))
    return share @ (y - mean) ** 2


def split_cost(criterion, y, w, left):
    """The children's impurities, weighted by their share of the node; infinite for a forbidden split."""
    counts = y.reshape(len(y), -1)
    if criterion == "poisson" and any((counts.any(0) & ~counts[side].any(0)).any() for side in (left, ~left)):
        return np.inf
    return sum(w[side].sum() * impurity(criterion, y[side], w[side]) for side in (left, ~left)) / w.sum()


def candidate_splits(x, categorical=False):
    """Yield every way to divide the rows by one column, as a mask of those on the left."""
    missing, values = np.isnan(x), np.unique(x[~np.isnan(x)])
    if categorical:
        sides = (np.isin(x, some) for size in range(1, len(values) + 1) for some in combinations(values, size))
    else:
        sides = (x <= value for value in values)
    for left in sides:
        yield left
        if missing.any():
            yield left | missing


def best_cost(criterion, X, y, w, min_rows=1, min_weight=0.0, categorical=()):
    """The least cost of any allowed split, or infinity if there is none."""
    return min(
        (
            split_cost(criterion, y, w, left)
            for feature, x in enumerate(X.T)
            for left in candidate_splits(x, feature in categorical)
            if min(left.sum(), (~left).sum()) >= min_rows and min(w[left].sum(), w[~left].sum()) >= min_weight
        ),
        default=np.inf,
    )


def branch_of(tree, node, value):
    """The branch that a value takes at a node, from the definition in `Tree`; -1 for every branch."""
    if np.isnan(value):
        return tree.missing[node]
    if np.isnan(tree.threshold[node]):
        start, level, branch = tree.level_splits
        listed = dict(
            zip(level[start[node] : start[node + 1]], branch[start[node] : start[node + 1]], strict=True)
        )
        return listed.get(int(value), tree.missing[node])
    if tree.feature[node] in tree.level_orders:
        value = tree.level_orders[tree.feature[node]][int(value)]
        if value < 0:
            return tree.missing[node]
    return int(value > tree.threshold[node])


def leaves_of(tree, row):
    """The leaves that a row reaches, with the share of it that each gets."""
    waiting, reached = [(0, 1.0)], {}
    while waiting:
        node, share = waiting.pop()
        if tree.feature[node] < 0:
            reached[node] = share
        elif (branch := branch_of(tree, node, row[tree.feature[node]])) >= 0:
            waiting.append((tree.child[node] + branch, share))
        else:
            weights = tree.weight[list(tree.children(node))]
            waiting += [(tree.child[node] + k, share * w / weights.sum()) for k, w in enumerate(weights) if w > 0]
    return reached


def rows_by_node(tree, X):
    """The positions of the rows that reach each node of a two-way tree."""
    rows = {0: np.arange(len(X))}
    for node in np.flatnonzero(tree.feature >= 0):
        right = np.array([branch_of(tree, node, value) for value in X[rows[node], tree.feature[node]]], bool)
        rows[tree.child[node]], rows[tree.child[node] + 1] = rows[node][~right], rows[node][right]
    return rows


def assert_optimal(tree, criterion, X, y, w, max_depth=None, **limits):
    """Check every node's statistics, and that no allowed split is better than its own."""
    depths = tree.depths()
    for node, rows in rows_by_node(tree, X).items():
        own = impurity(criterion, y[rows], w[rows])
        assert tree.impurity[node] == pytest.approx(own, rel=1e-9, abs=1e-12)
        assert (tree.n_rows[node], tree.weight[node]) == pytest.approx((len(rows), w[rows].sum()))
        if depths[node] == max_depth or (y[rows] == y[rows[0]]).all():
            assert tree.is_leaf[node]
            continue
        best = best_cost(criterion, X[rows], y[rows], w[rows], **limits)
        if tree.is_leaf[node]:
            assert best == np.inf
        else:
            children = list(tree.children(node))
            cost = tree.weight[children] @ tree.impurity[children] / tree.weight[node]
            assert cost == pytest.approx(best, abs=1e-9 * own)
