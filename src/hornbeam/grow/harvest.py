"""The arrays that a tree grows in, and copying the finished tree out of them."""

import math

import numpy as np

from hornbeam.arrays import Floats, Ints, Longs
from hornbeam.data.ranks import midpoint
from hornbeam.grow.columns.interface import Scale
from hornbeam.grow.criteria.choice import Objective, rescaled
from hornbeam.grow.entries import LAST_RANK, RANK_SHIFT
from hornbeam.grow.grower import N_SHARES, NEIGHBOURS, START, Nodes
from hornbeam.grow.search.cuts import MIDPOINT
from hornbeam.grow.subtrees import Grown
from hornbeam.jit import borrow, kernel
from hornbeam.jit.lanes import where
from hornbeam.model.tree import ClassShares, LevelSplits, Tree


def new_nodes(objective: Objective, n_rows: int, n_nodes: int, is_monotonic: bool) -> Nodes:
    n_listed = (n_rows + 1) * objective.n_outputs if objective.is_classification else 0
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
        tasks=np.empty((n_nodes, 5), np.int64),
        bounds=bounds,
        slots=np.empty(n_listed, np.int32),
        shares=np.empty(n_listed),
        n_outputs=objective.n_outputs,
    )


def harvest(grown: Grown, scale: Scale, objective: Objective, weight_unit: float) -> Tree:
    """Copy a grown tree out, in the user's units."""
    (nodes, count, levels), (fraction, exponent) = grown, math.frexp(weight_unit)
    threshold = nodes.threshold[:count].copy()
    _place_thresholds(nodes.feature, nodes.tasks, *scale, threshold)
    return Tree(
        nodes.feature[:count].copy(),
        threshold,
        nodes.child[:count].copy(),
        nodes.missing[:count].copy(),
        nodes.n_rows[:count].copy(),
        rescaled(nodes.weight[:count] * (2 * fraction), exponent - 1),
        objective.impurities(nodes.impurity[:count]),
        _shares(nodes, count, objective.n_slots)
        if objective.is_classification
        else _means(nodes, count) * objective.value_unit,
        None if levels is None else _level_splits(levels, nodes.feature[:count]),
    )


def _level_splits(lines: Ints, feature: Ints) -> LevelSplits | None:
    node, level, branch = lines.T
    kept = np.flatnonzero(feature[node] >= 0)  # best-first growth drops some splits that it has found
    kept = kept[np.argsort(node[kept], kind="stable")]
    start = np.searchsorted(node[kept], np.arange(len(feature) + 1)).astype(np.int32)
    return LevelSplits(start, level[kept], branch[kept]) if len(kept) else None


def _means(nodes: Nodes, count: int) -> Floats:
    values, bounds = nodes.values[:count], nodes.bounds[:count]
    return values.clip(bounds[:, :1], bounds[:, 1:2]) if len(bounds) else values


def _shares(nodes: Nodes, count: int, n_slots: int) -> ClassShares:
    start, feature, bounds = np.empty(count + 1, np.int32), nodes.feature[:count], nodes.bounds[:count]
    size = min(len(nodes.slots), (count + 1) // 2 * n_slots)
    slot, share = np.empty(size, np.int32), np.empty(size)
    size = _order_shares((feature, nodes.tasks, nodes.slots, nodes.shares), nodes.n_outputs, (start, slot, share))
    shares = ClassShares(start, slot[:size].copy(), share[:size].copy(), n_slots)
    if not len(bounds) or n_slots == 1:
        return shares
    second = shares.matrix().toarray()[:, 1].clip(bounds[:, 0], bounds[:, 1])
    return ClassShares.from_matrix(np.c_[1 - second, second] * (feature[:, None] < 0))


@kernel
def _place_thresholds(
    features: Ints, notes: Longs, values: Floats, start: Longs, missing: Ints, out: Floats
) -> None:
    feature, tasks, value, value_start, missing_rank, threshold = borrow(
        (features, notes, values, start, missing, out)
    )
    for node in range(len(threshold)):
        # A node that needs no midpoint reads some other value, which is cheaper than a branch.
        is_open = threshold[node] == MIDPOINT
        own, ranks = where(is_open, feature[node], 0), where(is_open, tasks[node, NEIGHBOURS], 0)
        is_bounded = ranks >> RANK_SHIFT < missing_rank[own]
        first = where(is_open & is_bounded, value_start[own], 0)
        ranks = where(is_bounded, ranks, 0)
        middle = (
            midpoint(value[first + (ranks & LAST_RANK)], value[first + (ranks >> RANK_SHIFT)])
            if len(value)
            else 0.0
        )
        threshold[node] = where(is_open, where(is_bounded, middle, math.inf), threshold[node])


@kernel
def _order_shares(
    listed: tuple[Ints, Longs, Ints, Floats], n_outputs: int, ordered: tuple[Ints, Ints, Floats]
) -> int:
    """Copy the leaves' shares from the order of growth to the order of the nodes. Return how many there are."""
    (feature, tasks, slots, shares), (start, slot, share) = borrow((listed, ordered))
    size = start[0] = 0
    for node in range(len(feature)):
        if feature[node] < 0:
            first = tasks[node, START] * n_outputs
            for k in range(first, first + tasks[node, N_SHARES]):
                slot[size], share[size] = slots[k], shares[k]
                size += 1
        start[node + 1] = size
    return size
