"""Trees packed for prediction, and the two ways of walking them.

Rows are walked in a block with two kinds of extra column: one per category that trees order for themselves,
holding the row's place in the current tree's order; and a last one that holds minus infinity.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hornbeam.arrays import Bytes, Floats, Ints, Longs
from hornbeam.jit import dispatched, helper, prefetch
from hornbeam.model.rows import Selection, select
from hornbeam.model.sinks import Arrival, Sink, arrive, leaf_notes
from hornbeam.model.tree import EVERY_BRANCH, LevelSplits, Tree

WALKERS = 256  # rows, or rows times trees, that step together
_STEPS_PER_ROUND = 4


class Block(NamedTuple):
    """Some rows on their way through the trees."""

    cells: Floats  # flat, `width` to a row; GeneralRoutes keeps the shares of waiting nodes at its end
    width: int
    first_row: int
    n_rows: int
    has_missing: bool
    skipped: Bytes  # (trees, rows / 8) bits, set where a tree must not see a row; or empty
    scratch: NDArray[np.uint32]


class Orders(NamedTuple):
    """Every tree's `level_orders`, joined. A missing level has the place NaN."""

    feature: Longs
    start: Longs  # (trees, features)
    place: NDArray[np.float32]


class Nodes(NamedTuple):
    """Sixteen bytes per node, seen through two arrays: threshold, block column, first child.

    A leaf is its own child and tests the last column, so a row that has arrived stays where it is.
    """

    threshold: Floats  # at 2 * node; at a leaf, its note
    link: NDArray[np.uint32]  # the column at 4 * node + 2, and the child at 4 * node + 3
    root: Longs
    orders: Orders
    selection: Selection


class BinaryRoutes(NamedTuple):
    """Trees with two-way threshold tests only. Many rows take each step together, without a branch."""

    nodes: Nodes
    missing_right: Bytes

    def walk(self, block: Block, sink: Sink, out: Floats) -> None:
        nodes, n_trees = self.nodes, len(self.nodes.root)
        together = 1 if len(nodes.orders.feature) else max(1, WALKERS // block.n_rows)
        for first in range(0, n_trees, together):
            _place_levels(nodes, first, block)
            for start in range(0, block.n_rows, WALKERS):
                trees, rows = (
                    (first, min(first + together, n_trees)),
                    (start, min(start + WALKERS, block.n_rows)),
                )
                count = _set_out(nodes, block, trees, rows)
                _walk_together(self, block, count)
                for walker in range(count):
                    node, row = block.scratch[3, walker], block.first_row + block.scratch[4, walker]
                    arrive(
                        sink,
                        Arrival(row, block.scratch[5, walker], node, nodes.threshold[2 * node], 1.0),
                        out,
                    )


class GeneralRoutes(NamedTuple):
    """Any trees: with lists of levels, many branches, or rows that split up. One row walks at a time."""

    nodes: Nodes
    missing: Ints
    n_branches: Ints
    share: Floats  # of the parent's weight
    levels: LevelSplits

    def walk(self, block: Block, sink: Sink, out: Floats) -> None:
        for tree in range(len(self.nodes.root)):
            _place_levels(self.nodes, tree, block)
            for i in range(block.n_rows):
                if not _skips(block, tree, i):
                    _walk_alone(self, block, Arrival(i, tree, self.nodes.root[tree], 0.0, 1.0), sink, out)


Routes: TypeAlias = BinaryRoutes | GeneralRoutes


@dispatched
def walk(routes: Routes, block: Block, sink: Sink, out: Floats) -> None:
    """Send a block's rows through all trees, in the trees' order."""
    routes.walk(block, sink, out)


@helper
def _skips(block: Block, tree: int, i: int) -> bool:
    row = block.first_row + i
    return len(block.skipped) > 0 and (block.skipped[tree, row >> 3] >> (row & 7)) & 1 > 0


@helper
def _place_levels(nodes: Nodes, tree: int, block: Block) -> None:
    orders = nodes.orders
    for k in range(len(orders.feature)):
        place, column = orders.place[orders.start[tree, k] :], block.width - 2 - k
        for i in range(block.n_rows):
            level = block.cells[i * block.width + nodes.selection.column_of[orders.feature[k]]]
            block.cells[i * block.width + column] = place[int(level) + 1 if level >= 0 else 0]


@helper
def _set_out(nodes: Nodes, block: Block, trees: tuple[int, int], rows: tuple[int, int]) -> int:
    """Put a walker at the root for each pair of a tree and a row, and return how many there are."""
    scratch, count = block.scratch, 0
    for tree in range(trees[0], trees[1]):
        for i in range(rows[0], rows[1]):
            scratch[0, count], scratch[1, count], scratch[2, count] = nodes.root[tree], i * block.width, count
            scratch[4, count], scratch[5, count] = i, tree
            count += not _skips(block, tree, i)
    return count


@helper
def _walk_together(routes: BinaryRoutes, block: Block, count: int) -> None:
    """Step all walkers down to their leaves, dropping those that have arrived every few steps."""
    threshold, link, cells = routes.nodes.threshold, routes.nodes.link, block.cells
    at, offset, walker, leaf = block.scratch[0], block.scratch[1], block.scratch[2], block.scratch[3]
    while count:
        for _ in range(_STEPS_PER_ROUND):
            for i in range(count):
                node = at[i]
                value = cells[offset[i] + link[4 * node + 2]]
                following = link[4 * node + 3] + (value > threshold[2 * node])
                if block.has_missing:
                    following += math.isnan(value) & routes.missing_right[node]
                at[i] = following
                prefetch(threshold, 2 * following)
        remaining = 0
        for i in range(count):
            node = leaf[walker[i]] = at[i]
            at[remaining], offset[remaining], walker[remaining] = node, offset[i], walker[i]
            remaining += link[4 * node + 3] != node
        count = remaining


@helper
def _walk_alone(routes: GeneralRoutes, block: Block, start: Arrival, sink: Sink, out: Floats) -> None:
    """Walk one row to every leaf that it reaches. The end of the heaviest branches comes last."""
    link, cells = routes.nodes.link, block.cells[start.row * block.width :]
    waiting, shares = block.scratch[0], block.cells[len(block.cells) - len(block.scratch[0]) + WALKERS :]
    node, share, count = start.node, 1.0, 0
    while True:
        first = link[4 * node + 3]
        if first == node:
            arrive(
                sink,
                Arrival(block.first_row + start.row, start.tree, node, routes.nodes.threshold[2 * node], share),
                out,
            )
            if count == 0:
                return
            count -= 1
            node, share = waiting[count], shares[count]
            continue
        branch = _branch(routes, node, cells[link[4 * node + 2]])
        if branch != EVERY_BRANCH:
            node = first + branch
            continue
        bottom = count
        for child in range(first, first + routes.n_branches[node]):
            waiting[count], shares[count] = child, share * routes.share[child]
            if shares[count] > shares[bottom]:
                waiting[bottom], waiting[count] = waiting[count], waiting[bottom]
                shares[bottom], shares[count] = shares[count], shares[bottom]
            count += routes.share[child] > 0
        count -= 1
        node, share = waiting[count], shares[count]


@helper
def _branch(routes: GeneralRoutes, node: int, value: float) -> int:
    if math.isnan(value):
        return int(routes.missing[node])
    start, level, branch = routes.levels
    low, size = start[node], start[node + 1] - start[node]
    if size == 0:
        return int(value > routes.nodes.threshold[2 * node])
    while size > 1:
        low += (size >> 1) * (level[low + (size >> 1)] <= value)
        size -= size >> 1
    return int(branch[low] if level[low] == value else routes.missing[node])


def pack(trees: Sequence[Tree], n_features: int) -> Routes:
    """Pack trees for the fastest walk that can take them all."""
    nodes = _pack_nodes(trees, n_features)
    if all(tree.level_splits is None and tree.missing.min() != EVERY_BRANCH for tree in trees):
        return BinaryRoutes(nodes, np.concatenate([tree.missing.astype(np.uint8) for tree in trees]))
    none = np.empty(0, np.int32)
    splits = [tree.level_splits or LevelSplits(np.zeros(tree.n_nodes + 1, np.int32), none, none) for tree in trees]
    start = np.concatenate([[0], *(np.diff(split.start) for split in splits)]).cumsum(dtype=np.int32)
    return GeneralRoutes(
        nodes,
        np.concatenate([tree.missing for tree in trees], dtype=np.int32),
        np.concatenate([tree.n_branches for tree in trees]),
        np.concatenate([tree.branch_shares() for tree in trees]),
        LevelSplits(start, *(np.concatenate([split[k] for split in splits], dtype=np.int32) for k in (1, 2))),
    )


def _pack_nodes(trees: Sequence[Tree], n_features: int) -> Nodes:
    orders = _pack_orders(trees)
    is_used = np.zeros(n_features + 1, bool)  # leaves mark the last
    for tree in trees:
        is_used[tree.feature] = True
    is_used[orders.feature] = True
    selection = select(is_used[:-1], len(orders.feature))
    last_column = selection.width - 1
    ends = np.cumsum([0, *(tree.n_nodes for tree in trees)])
    threshold = np.empty((ends[-1], 2))
    link = threshold.view(np.uint32)
    for tree, start, stop in zip(trees, ends, ends[1:], strict=False):
        leaf, column = tree.is_leaf, selection.column_of[tree.feature]
        for k, feature in enumerate(orders.feature):
            if feature in tree.level_orders:
                column[(tree.feature == feature) & ~np.isnan(tree.threshold)] = last_column - 1 - k
        threshold[start:stop, 0] = np.where(leaf, leaf_notes(tree), tree.threshold)
        link[start:stop, 2] = np.where(leaf, last_column, column)
        link[start:stop, 3] = np.where(leaf, np.arange(tree.n_nodes), tree.child) + start
    return Nodes(threshold.ravel(), link.ravel(), ends[:-1].copy(), orders, selection)


def _pack_orders(trees: Sequence[Tree]) -> Orders:
    """Each table starts with the place of a missing value. A tree without a table borrows another's."""
    any_table = {feature: table for tree in trees for feature, table in tree.level_orders.items()}
    features = sorted(any_table)
    tables = [np.append(-1, tree.level_orders.get(f, any_table[f])) for tree in trees for f in features]
    start = np.cumsum([0, *map(len, tables)])[:-1].reshape(len(trees), len(features))
    place = np.concatenate([np.empty(0), *tables], dtype=np.float32)
    place[place < 0] = np.nan
    return Orders(np.array(features, np.int64), start.copy(), place)
