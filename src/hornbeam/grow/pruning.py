"""Cost-complexity pruning, in O(n log n).

A tree costs its leaves' weighted impurities plus alpha per leaf. Each inner node has an alpha from which it is
better off as a leaf, or gone. Going up the tree, a node first pools with those below it that would outlast it;
a mergeable heap keeps them in order.
"""

from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Floats, Longs
from hornbeam.jit import helper, kernel
from hornbeam.model.tree import Tree

_NONE = -1


class PruningPath(NamedTuple):
    """The alphas at which a tree shrinks, from zero up, and what is left of it at each."""

    alphas: Floats
    impurities: Floats  # of the leaves, summed by their share of the weight
    n_leaves: Longs


class _Pools(NamedTuple):
    """Per inner node: a group of splits that go together, and a skew heap of such groups, dearest first."""

    alpha: Floats  # from which the group goes: `drop` over `leaves`
    drop: Floats  # the cost that the group's splits save
    leaves: Floats  # that they add
    below: Longs  # (nodes, 2): the heap's links
    heap: Longs  # the top of the heap of the groups under each node


def collapse_alphas(tree: Tree) -> Floats:
    """Return, for each node, the least alpha at which it is no longer a split. It is zero for leaves."""
    size = tree.n_nodes
    extra_leaves = np.maximum(tree.n_branches - 1.0, 0)
    pools = _Pools(
        np.zeros(size), tree.cost_drops(), extra_leaves, np.full((size, 2), _NONE), np.full(size, _NONE)
    )
    _find_alphas(tree.parents(), pools)
    return pools.alpha


def prune(tree: Tree, alpha: float) -> Tree:
    """Return the smallest of the subtrees that cost least. An alpha of zero leaves the tree as it is."""
    return tree.pruned(collapse_alphas(tree) <= alpha) if alpha > 0 else tree


def pruning_path(tree: Tree) -> PruningPath:
    return path_of(tree, collapse_alphas(tree))


def path_of(tree: Tree, collapse: Floats) -> PruningPath:
    """Return the pruning path, given the tree's `collapse_alphas`."""
    alphas, step = np.unique(collapse, return_inverse=True)
    impurities = tree.costs()[tree.is_leaf].sum() + np.bincount(step, tree.cost_drops()).cumsum()
    removed = np.bincount(step, np.maximum(tree.n_branches - 1, 0)).cumsum().astype(np.int64)
    removed[0] = 0
    return PruningPath(alphas, impurities, np.count_nonzero(tree.is_leaf) - removed)


@kernel
def _find_alphas(parent: Longs, pools: _Pools) -> None:
    alpha, drop, leaves, below, heap = pools
    for node in range(len(parent) - 1, -1, -1):
        if leaves[node] == 0:
            continue
        top = heap[node]
        while top != _NONE and alpha[top] >= drop[node] / leaves[node]:
            drop[node] += drop[top]
            leaves[node] += leaves[top]
            top = _merge(pools, below[top, 0], below[top, 1])
        alpha[node], below[node, 0] = drop[node] / leaves[node], top
        if node:
            heap[parent[node]] = _merge(pools, heap[parent[node]], node)
    for node in range(1, len(parent)):
        alpha[node] = min(alpha[node], alpha[parent[node]])


@helper
def _merge(pools: _Pools, one: int, other: int) -> int:
    top = last = _NONE
    while one != _NONE or other != _NONE:
        if one == _NONE or (other != _NONE and pools.alpha[other] > pools.alpha[one]):
            one, other = other, one
        if last == _NONE:
            top = one
        else:
            pools.below[last, 0] = one
        if other == _NONE:
            break
        last, one = one, pools.below[one, 1]
        pools.below[last, 1] = pools.below[last, 0]
    return top
