"""The arrays that a tree grows in, and copying the finished tree out of them."""

import numpy as np

from hornbeam.arrays import Floats, Ints
from hornbeam.grow.criteria.choice import Objective
from hornbeam.grow.grower import Nodes
from hornbeam.jit import borrow, kernel
from hornbeam.model.tree import ClassShares, Tree

_LARGEST_UNIT = 1e307  # a pure node's impurity must stay zero even where others overflow


def new_nodes(objective: Objective, n_rows: int, n_nodes: int, is_monotonic: bool) -> Nodes:
    n_listed = n_rows * objective.n_outputs + 1 if objective.is_classification else 0
    bounds = np.empty((n_nodes if is_monotonic else 0, 3))
    bounds[:1] = -np.inf, np.inf, np.nan
    return Nodes(
        feature=np.empty(n_nodes, np.int32),
        threshold=np.empty(n_nodes),
        child=np.empty(n_nodes, np.int32),
        missing=np.empty(n_nodes, np.int32),
        n_rows=np.empty(n_nodes, np.int32),
        weight=np.empty(n_nodes),
        impurity=np.empty(n_nodes),
        values=np.empty((n_nodes, 0 if objective.is_classification else objective.n_outputs)),
        tasks=np.empty((n_nodes, 4), np.int64),
        bounds=bounds,
        listed=np.empty((n_nodes if objective.is_classification else 0, 2), np.int32),
        slots=np.empty(n_listed, np.int32),
        shares=np.empty(n_listed),
    )


def harvest(nodes: Nodes, count: int, objective: Objective, weight_unit: float) -> Tree:
    """Return the first `count` nodes as a tree, in the user's units."""
    return Tree(
        nodes.feature[:count].copy(),
        nodes.threshold[:count].copy(),
        nodes.child[:count].copy(),
        nodes.missing[:count].copy(),
        nodes.n_rows[:count].copy(),
        nodes.weight[:count] * weight_unit,
        nodes.impurity[:count] * min(objective.impurity_unit, _LARGEST_UNIT),
        _shares(nodes, count, objective.n_slots)
        if objective.is_classification
        else _means(nodes, count) * objective.value_unit,
    )


def _means(nodes: Nodes, count: int) -> Floats:
    values, bounds = nodes.values[:count], nodes.bounds[:count]
    return values.clip(bounds[:, :1], bounds[:, 1:2]) if len(bounds) else values


def _shares(nodes: Nodes, count: int, n_slots: int) -> ClassShares:
    start, feature, bounds = np.empty(count + 1, np.int32), nodes.feature[:count], nodes.bounds[:count]
    size = min(len(nodes.slots), (count + 1) // 2 * n_slots)
    slot, share = np.empty(size, np.int32), np.empty(size)
    size = _order_shares((feature, nodes.listed, nodes.slots, nodes.shares), (start, slot, share))
    shares = ClassShares(start, slot[:size].copy(), share[:size].copy(), n_slots)
    if not len(bounds) or n_slots == 1:
        return shares
    second = shares.matrix().toarray()[:, 1].clip(bounds[:, 0], bounds[:, 1])
    return ClassShares.from_matrix(np.c_[1 - second, second] * (feature[:, None] < 0))


@kernel
def _order_shares(listed: tuple[Ints, Ints, Ints, Floats], ordered: tuple[Ints, Ints, Floats]) -> int:
    """Copy the leaves' shares from the order of growth to the order of the nodes. Return how many there are."""
    (feature, spans, slots, shares), (start, slot, share) = borrow((listed, ordered))
    size = start[0] = 0
    for node in range(len(feature)):
        if feature[node] < 0:
            for k in range(spans[node, 0], spans[node, 1]):
                slot[size], share[size] = slots[k], shares[k]
                size += 1
        start[node + 1] = size
    return size
