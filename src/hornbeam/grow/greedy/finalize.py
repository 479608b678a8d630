"""The arrays that a tree grows in, and copying the finished tree out of them."""

import math

import numpy as np

from hornbeam.arrays import Floats, Ints, Longs
from hornbeam.data.blocks import Strided
from hornbeam.data.ranks import merge_in_float32, midpoint
from hornbeam.grow.entries import POSITION, RANK_SHIFT
from hornbeam.grow.greedy.columns.interface import RankLookup
from hornbeam.grow.greedy.grower import FIRST_SHARE, N_SHARES, NEIGHBOURS, GrowingNodes
from hornbeam.grow.greedy.objectives import Objective, rescale
from hornbeam.grow.greedy.search.cuts import MIDPOINT
from hornbeam.grow.greedy.subtrees import Grown
from hornbeam.jit import helper, kernel, short_loop_kernel
from hornbeam.jit.lanes import where
from hornbeam.model.leaves import ClassShares, Leaves, Numbers
from hornbeam.model.tree import LevelSplits, Tree


def new_nodes(objective: Objective, n_rows: int, n_nodes: int, is_monotonic: bool) -> GrowingNodes:
    n_listed = (n_rows + 1) * objective.n_outputs if objective.is_classification else 0
    bounds = np.empty((n_nodes if is_monotonic else 0, 3))
    bounds[:1] = -np.inf, np.inf, np.nan
    return GrowingNodes(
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


def finalize(grown: Grown, lookup: RankLookup, matrix: Strided, objective: Objective, weight_unit: float) -> Tree:
    """Copy a grown tree out, in the user's units. Thresholds come from the lookup, or else from the table."""
    nodes, count, levels = grown
    # Touching fresh pages can take a fifth of a fit, and one large block gets huge ones.
    block = np.empty((5 + nodes.values.shape[1], count))
    feature, child, missing, n_rows = block[:2].view(np.int32).reshape(4, count)
    threshold, weight, impurity = block[2:5]
    feature[:], child[:] = nodes.feature[:count], nodes.child[:count]
    missing[:], n_rows[:] = nodes.missing[:count], nodes.n_rows[:count]
    threshold[:] = nodes.threshold[:count]
    fine = np.empty(count // 2 + 1, np.int32)
    n_fine = _place_thresholds(feature, nodes.tasks, lookup, matrix, threshold, fine)
    fraction, exponent = math.frexp(weight_unit)
    rescale(np.multiply(nodes.weight[:count], 2 * fraction, out=weight), exponent - 1)
    objective.write_impurities(nodes.impurity[:count], impurity)
    values: Leaves
    if objective.is_classification:
        values = _shares(nodes, count, objective.n_slots)
    else:
        values = Numbers(np.multiply(_means(nodes, count), objective.value_unit, out=block[5:].reshape(count, -1)))
    level_splits = None if levels is None else _level_splits(levels, feature)
    statistics = (n_rows, weight, impurity, values)
    return Tree(feature, threshold, child, missing, *statistics, level_splits, {}, tuple(fine[:n_fine].tolist()))


def _level_splits(lines: Ints, feature: Ints) -> LevelSplits | None:
    node, level, branch = lines.T
    kept = np.flatnonzero(feature[node] >= 0)  # best-first growth drops some splits that it has found
    kept = kept[np.argsort(node[kept], kind="stable")]
    start = np.searchsorted(node[kept], np.arange(len(feature) + 1)).astype(np.int32)
    return LevelSplits(start, level[kept], branch[kept]) if len(kept) else None


def _means(nodes: GrowingNodes, count: int) -> Floats:
    values, bounds = nodes.values[:count], nodes.bounds[:count]
    return values.clip(bounds[:, :1], bounds[:, 1:2]) if len(bounds) else values


def _shares(nodes: GrowingNodes, count: int, n_slots: int) -> ClassShares:
    start, feature, bounds = np.empty(count + 1, np.int32), nodes.feature[:count], nodes.bounds[:count]
    size = min(len(nodes.slots), (count + 1) // 2 * n_slots)
    slot, share = np.empty(size, np.int32), np.empty(size)
    size = _order_shares(feature, nodes.tasks, nodes.slots, nodes.shares, start, slot, share)
    shares = ClassShares(start, slot[:size].copy(), share[:size].copy(), n_slots)
    if not len(bounds) or n_slots == 1:
        return shares
    second = shares.matrix().toarray()[:, 1].clip(bounds[:, 0], bounds[:, 1])
    return ClassShares.from_matrix(np.c_[1 - second, second] * (feature[:, None] < 0))


@short_loop_kernel
def _place_thresholds(
    feature: Ints, tasks: Longs, lookup: RankLookup, matrix: Strided, threshold: Floats, listed: Ints
) -> int:
    """Put in the midpoints, list the splits whose neighbours float32 merges, and return how many those are."""
    n_cuts = n_fine = 0
    for node in range(len(threshold)):
        listed[n_cuts] = node
        n_cuts += not math.isnan(threshold[node])
    for k in range(n_cuts):
        node = listed[k]
        lower, upper = _neighbours(lookup, matrix, feature[node], tasks[node, NEIGHBOURS])
        if threshold[node] == MIDPOINT:
            threshold[node] = midpoint(lower, upper) if lower < upper else math.inf
        if merge_in_float32(lower, upper):
            listed[n_fine], n_fine = node, n_fine + 1
    return n_fine


@helper
def _neighbours(lookup: RankLookup, matrix: Strided, feature: int, both: int) -> tuple[float, float]:
    """Return the values on both sides of a cut, given their ranks or rows. A missing one is NaN."""
    first, lower, upper = lookup.value_start[feature], both & POSITION, both >> RANK_SHIFT
    size = lookup.value_start[feature + 1] - first
    if size:
        return lookup.values[first + lower], lookup.values[first + upper] if upper < size else math.nan
    column = matrix.flat[feature * matrix.column_step :]
    return float(column[lower * matrix.row_step]) + 0.0, float(column[upper * matrix.row_step]) + 0.0


@kernel
def _order_shares(
    feature: Ints, tasks: Longs, slots: Ints, shares: Floats, start: Ints, slot: Ints, share: Floats
) -> int:
    """Copy the leaves' shares from the order of growth to the order of the nodes. Return how many there are."""
    size = start[0] = 0
    for node in range(len(feature)):
        # An inner node copies a share that is then overwritten, which is cheaper than a branch.
        is_leaf, task = feature[node] < 0, tasks[node]
        first, count = where(is_leaf, task[FIRST_SHARE], 0), where(is_leaf, task[N_SHARES], 0)
        slot[size], share[size] = slots[first], shares[first]
        for k in range(1, count):
            slot[size + k], share[size + k] = slots[first + k], shares[first + k]
        size += count
        start[node + 1] = size
    return size
