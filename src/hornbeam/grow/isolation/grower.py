"""The kernel that grows isolation trees. A tree takes microseconds, so one call grows many."""

import math
from typing import NamedTuple

from hornbeam.arrays import Bytes, Floats, Ints, Longs
from hornbeam.data.ranks import merge_in_float32
from hornbeam.grow.isolation.columns import Extent, RawColumns, gather, order_levels, order_of
from hornbeam.grow.isolation.guards import GUARDED_COLUMNS, Chain, count_lone, guard_levels, guard_numbers
from hornbeam.grow.isolation.nodes import IsolationNodes, add_leaf, finish_lengths, set_test
from hornbeam.jit import helper, read_flag, short_loop_kernel
from hornbeam.jit.chance import below, scramble, uniform
from hornbeam.jit.lanes import where

# A tree's seed gives each node its own, by the node's number. These counters give the seeds of its other draws.
ROWS_DRAW, _GUARDS_DRAW, _FIRST_ORDER_DRAW = -1, -2, -3
# A node's seed gives these draws, and then those of its columns.
_THRESHOLD_DRAW, _GAPS_DRAW, _FIRST_COLUMN_DRAW = range(3)
_NARROW = 2.0**-8  # a range, relative to its values, in which float32 is likely to merge a split's neighbours


class TreeDraws(NamedTuple):
    """What each of some trees is given, a line for each. The kernel shuffles the lines."""

    seed: Longs
    rows: Longs
    features: Ints  # those that it may test
    places: Ints  # receives the orders of its categories, end to end


class IsolationWorkspace(NamedTuple):
    values: Floats  # of a node's rows, in one column
    counts: Ints  # of rows, by place


class _OneTree(NamedTuple):
    """One line of `TreeDraws`."""

    seed: int
    rows: Longs
    features: Ints
    places: Ints


@short_loop_kernel
def grow_trees(
    columns: RawColumns,
    draws: TreeDraws,
    max_depth: int,
    workspace: IsolationWorkspace,
    nodes: IsolationNodes,
    roots: Longs,
    stop: Bytes,
) -> None:
    """Grow the trees breadth first, and write where each starts in `roots`, and then where the last ends."""
    roots[0] = 0
    for k in range(len(draws.seed)):
        tree, root = _OneTree(draws.seed[k], draws.rows[k], draws.features[k], draws.places[k]), roots[k]
        for nth in range(len(tree.features) if len(tree.places) else 0):
            feature = tree.features[nth]
            order = order_of(columns, tree.places, feature)
            if len(order):
                order_levels(columns, feature, tree.rows, scramble(tree.seed, _FIRST_ORDER_DRAW - nth), order)
        add_leaf(nodes, root, 0, len(tree.rows), 0.0)
        chain = _guarded(columns, tree, workspace, nodes, root)
        node, end = chain.open, chain.end
        while node < end and not read_flag(stop):
            if nodes.n_rows[node] > 1 and nodes.length[node] < max_depth:
                end += 2 * _split(columns, tree, workspace.values, nodes, Chain(root, node, end))
            node += 1
        finish_lengths(nodes, root, end)
        roots[k + 1] = end


@helper
def _guarded(
    columns: RawColumns, tree: _OneTree, workspace: IsolationWorkspace, nodes: IsolationNodes, root: int
) -> Chain:
    """Guard some random columns. Rows that are all alike get no guard: they show nothing of how rows vary."""
    chain, seed, values = Chain(root, root, root + 1), scramble(tree.seed, _GUARDS_DRAW), workspace.values
    if _varying_column(columns, tree, tree.rows, seed, values)[0] < 0:
        return chain
    for turn in range(GUARDED_COLUMNS):
        feature, is_new = tree.features[below(seed, -1 - turn, len(tree.features))], True
        for node in range(root, chain.end):
            is_new &= nodes.feature[node] != feature
        if not is_new:
            continue
        extent = gather(columns, tree.places, feature, tree.rows, values)
        order = order_of(columns, tree.places, feature)
        if len(order):
            chain = guard_levels(nodes, chain, feature, extent, order, count_lone(values, workspace.counts))
        else:
            chain = guard_numbers(nodes, chain, feature, extent, columns.n_levels[feature])
    return chain


@helper
def _varying_column(
    columns: RawColumns, tree: _OneTree, rows: Longs, seed: int, values: Floats
) -> tuple[int, Extent]:
    """Draw one of the features in which the rows differ, and gather it. Without any, the feature is -1."""
    features = tree.features
    for nth in range(len(features)):
        other = nth + below(seed, _FIRST_COLUMN_DRAW + nth, len(features) - nth)
        features[nth], features[other] = features[other], features[nth]
        extent = gather(columns, tree.places, features[nth], rows, values)
        if extent.lowest < extent.highest or 0 < extent.n_missing < len(rows):
            return int(features[nth]), extent
    return -1, Extent(0.0, 0.0, 0)


@helper
def _split(columns: RawColumns, tree: _OneTree, values: Floats, nodes: IsolationNodes, at: Chain) -> bool:
    """Split the open leaf at random, unless its rows are all alike."""
    node, seed = at.open, scramble(tree.seed, at.open - at.root)
    first, n_rows, depth = nodes.first_row[node], nodes.n_rows[node], nodes.length[node]
    rows = tree.rows[first : first + n_rows]
    feature, extent = _varying_column(columns, tree, rows, seed, values)
    if feature < 0:
        return False
    threshold, gaps_go_left = _random_cut(seed, extent)
    if columns.n_levels[feature] and threshold < math.inf:
        threshold = math.floor(threshold) + 0.5
    n_left = _partition(rows, values, threshold, gaps_go_left)
    # Where the rows have no gap, one is unusual, and goes with the fewer of them.
    missing = not gaps_go_left if extent.n_missing else 2 * n_left >= n_rows
    set_test(nodes, node, feature, threshold, int(missing), at.end - at.root)
    if extent.highest - extent.lowest < _NARROW * abs(extent.lowest):
        nodes.is_fine[node] = _is_fine(values[:n_rows], threshold)
    add_leaf(nodes, at.end, first, n_left, depth + 1)
    add_leaf(nodes, at.end + 1, first + n_left, n_rows - n_left, depth + 1)
    return True


@helper
def _random_cut(seed: int, extent: Extent) -> tuple[float, bool]:
    """Return a threshold, and whether gaps go left. Where there are any, half the cuts part them from the rest."""
    lowest, highest = extent.lowest, extent.highest
    luck = uniform(seed, _GAPS_DRAW) if extent.n_missing else 0.5
    if luck < 0.5 or lowest == highest:
        return math.inf, False
    share = uniform(seed, _THRESHOLD_DRAW)
    threshold = lowest * (1 - share) + highest * share
    return threshold if lowest <= threshold < highest else lowest, luck >= 0.75


@helper
def _partition(rows: Longs, values: Floats, threshold: float, gaps_go_left: bool) -> int:
    """Move the rows of the left branch to the front, without a branch, and return how many they are."""
    n_left = 0
    for i in range(len(rows)):
        rows[i], rows[n_left] = rows[n_left], rows[i]
        n_left += where(gaps_go_left, int(not values[i] > threshold), int(values[i] <= threshold))
    return n_left


@helper
def _is_fine(values: Floats, threshold: float) -> bool:
    lower, upper = -math.inf, math.inf
    for i in range(len(values)):
        lower = values[i] if lower < values[i] <= threshold else lower
        upper = values[i] if threshold < values[i] < upper else upper
    return merge_in_float32(lower, upper)
