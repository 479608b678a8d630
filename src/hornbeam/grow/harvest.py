"""The arrays that a tree grows in, and copying the finished tree out of them."""

import math

import numpy as np

from hornbeam.arrays import Bytes, Floats, Ints, Longs
from hornbeam.data.blocks import Strided
from hornbeam.data.ranks import merge_in_float32, midpoint
from hornbeam.grow.columns.interface import Scale
from hornbeam.grow.criteria.choice import Objective, rescaled
from hornbeam.grow.entries import POSITION, RANK_SHIFT
from hornbeam.grow.grower import FIRST_SHARE, N_SHARES, NEIGHBOURS, Nodes
from hornbeam.grow.search.cuts import MIDPOINT
from hornbeam.grow.subtrees import Grown
from hornbeam.jit import borrow, kernel
from hornbeam.jit.lanes import larger, where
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


def harvest(grown: Grown, source: tuple[Scale, Strided], objective: Objective, weight_unit: float) -> Tree:
    """Copy a grown tree out, in the user's units. Thresholds come from the scale, or else from the table."""
    (nodes, count, levels), (fraction, exponent) = grown, math.frexp(weight_unit)
    threshold, is_fine = nodes.threshold[:count].copy(), np.zeros(count, np.uint8)
    n_fine = _place_thresholds(nodes.feature, nodes.tasks, source, threshold, is_fine) if count > 1 else 0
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
        fine_splits=tuple(np.flatnonzero(is_fine).tolist()) if n_fine else (),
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
    size = _order_shares((feature, nodes.tasks, nodes.slots, nodes.shares), (start, slot, share))
    shares = ClassShares(start, slot[:size].copy(), share[:size].copy(), n_slots)
    if not len(bounds) or n_slots == 1:
        return shares
    second = shares.matrix().toarray()[:, 1].clip(bounds[:, 0], bounds[:, 1])
    return ClassShares.from_matrix(np.c_[1 - second, second] * (feature[:, None] < 0))


@kernel
def _place_thresholds(
    features: Ints, notes: Longs, source: tuple[Scale, Strided], out: Floats, marks: Bytes
) -> int:
    """Put in the midpoints, mark the splits whose neighbours float32 merges, and return how many those are."""
    feature, tasks, (scale, matrix), threshold, is_fine = borrow((features, notes, source, out, marks))
    n_fine, step = 0, matrix.row_step
    for node in range(len(threshold)):
        # Both places are read, at their start where they do not apply. That is cheaper than a branch.
        own, is_cut = larger(feature[node], 0), not math.isnan(threshold[node])
        first, size = scale.value_start[own], scale.value_start[own + 1] - scale.value_start[own]
        neighbours, by_row = tasks[node, NEIGHBOURS], is_cut & (size == 0)
        by_rank = is_cut & (neighbours >> RANK_SHIFT < size)
        values, ranks = scale.values[where(by_rank, first, 0) :], where(by_rank, neighbours, 0)
        column, rows = matrix.flat[where(by_row, own, 0) * matrix.column_step :], where(by_row, neighbours, 0)
        lower = where(by_row, float(column[(rows & POSITION) * step]) + 0.0, values[ranks & POSITION])
        upper = where(by_row, float(column[(rows >> RANK_SHIFT) * step]) + 0.0, values[ranks >> RANK_SHIFT])
        has_two = (by_rank | by_row) & (lower < upper)
        middle = where(has_two, midpoint(lower, upper), math.inf)
        threshold[node] = where(threshold[node] == MIDPOINT, middle, threshold[node])
        is_fine[node] = has_two & merge_in_float32(lower, upper)
        n_fine += is_fine[node]
    return n_fine


@kernel
def _order_shares(listed: tuple[Ints, Longs, Ints, Floats], ordered: tuple[Ints, Ints, Floats]) -> int:
    """Copy the leaves' shares from the order of growth to the order of the nodes. Return how many there are."""
    (feature, tasks, slots, shares), (start, slot, share) = borrow((listed, ordered))
    size = start[0] = 0
    for node in range(len(feature)):
        if feature[node] < 0:
            first = tasks[node, FIRST_SHARE]
            for k in range(first, first + tasks[node, N_SHARES]):
                slot[size], share[size] = slots[k], shares[k]
                size += 1
        start[node + 1] = size
    return size
