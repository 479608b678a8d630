"""The two ways of walking packed trees."""

import math
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from hornbeam.arrays import Array, Bytes, Floats, Ints
from hornbeam.jit import dispatched, helper, prefetch
from hornbeam.jit.lanes import (
    INTS,
    compress,
    count_true,
    has_compress,
    larger,
    load,
    lowest_bit,
    positions,
    store,
    where,
)
from hornbeam.model.crowns import Crowns, find_crowns, rule_out
from hornbeam.model.packing import Nodes, ordered_features, pack_nodes
from hornbeam.model.rows import TILE, offset_of
from hornbeam.model.sinks import Arrival, Sink, arrive
from hornbeam.model.tree import EVERY_BRANCH, LevelSplits, Tree

WALKERS = 384  # rows, or rows times trees, that step together

_STEPS_PER_ROUND = 4
_COLUMNS_PER_TREE = 24  # with more, making tiles costs more than the crowns save
_WIDEST_TILE = 1024
_MOST_PLACED = 32  # with more ordered categories, nodes look up places sooner than columns of them are filled
_SKIPPED = np.iinfo(np.int32).max  # as a walker's leaf

# The lines of `Block.scratch`.
_AT, _BEFORE, _OFFSET, _WALKER, _ENDED, _ENDED_AT, _LEAF, N_LINES = range(8)


class Block(NamedTuple):
    """Some rows on their way through the trees."""

    cells: Array
    first_row: int
    n_rows: int
    has_missing: bool
    skipped: Bytes  # (trees, rows / 8) bits, set where a tree must not see a row; or empty
    scratch: Ints
    spare: Array  # for `rule_out`; or for the shares of the nodes at which a row waits


class BinaryRoutes(NamedTuple):
    """Trees with two-way threshold tests only. Many *walkers* take each step together, without a branch."""

    nodes: Nodes
    missing_left: Bytes
    crowns: Crowns

    def walk(self, block: Block, sink: Sink, out: Floats) -> None:
        nodes, n_trees = self.nodes, len(self.nodes.root)
        together = 1 if len(nodes.orders.feature) else max(1, WALKERS // block.n_rows)
        for first in range(0, n_trees, together):
            _place_levels(nodes, first, block)
            for start in range(0, block.n_rows, WALKERS):
                size, n_together = min(WALKERS, block.n_rows - start), min(together, n_trees - first)
                for k in range(n_together):
                    _set_out(self, block, first + k, (start, start + size), k * size)
                _walk_together(self, block, n_together * size)
                for k in range(n_together):
                    for i in range(size):
                        node, row = block.scratch[_LEAF, k * size + i], block.first_row + start + i
                        if node != _SKIPPED:
                            arrive(sink, Arrival(row, first + k, node, nodes.threshold[2 * node], 1.0), out)

    def compared(self, node: int, row: Array) -> tuple[float, float]:
        return row[self.nodes.link[4 * node + 2]], self.nodes.threshold[2 * node]

    def for_float32(self) -> "BinaryRoutes":
        return self._replace(crowns=self.crowns.for_float32())

    def new_room(self) -> tuple[Ints, Array]:
        """Return the `scratch` and `spare` of a block."""
        return np.empty((N_LINES, WALKERS + INTS), np.int32), np.empty(WALKERS, self.crowns.ruled_out.dtype)


class LookUpRoutes(BinaryRoutes):
    """The same, where nodes look up a level's place in their tree's order."""

    def compared(self, node: int, row: Array) -> tuple[float, float]:
        link, column = self.nodes.link, self.nodes.link[4 * node + 2]
        # As a double, because `where` would take two float32 for integers.
        value, looks_up = np.float64(row[larger(column, ~column)]), column < 0
        # Any other node reads the first place, and ignores it.
        level = larger(where(looks_up, value, -1.0), -1.0)
        place = self.nodes.orders.place[where(looks_up, link[4 * node], 0) + int(level) + 1]
        threshold = where(looks_up, float(link[4 * node + 1]), self.nodes.threshold[2 * node])
        return where(looks_up, place, value), threshold


class GeneralRoutes(NamedTuple):
    """Any trees: with lists of levels, many branches, or rows that split up. One row walks at a time."""

    nodes: Nodes
    missing: Ints
    n_branches: Ints
    share: Floats  # of the parent's weight
    levels: LevelSplits
    most_waiting: int  # a row that splits up waits at no more nodes than its tree has

    def walk(self, block: Block, sink: Sink, out: Floats) -> None:
        for tree in range(len(self.nodes.root)):
            _place_levels(self.nodes, tree, block)
            for i in range(block.n_rows):
                if not _skips(block, tree, i):
                    _walk_alone(self, block, Arrival(i, tree, self.nodes.root[tree], 0.0, 1.0), sink, out)

    def for_float32(self) -> "GeneralRoutes":
        return self

    def new_room(self) -> tuple[Ints, Array]:
        return np.empty((1, self.most_waiting), np.int32), np.empty(self.most_waiting)


Routes: TypeAlias = BinaryRoutes | GeneralRoutes


@dispatched
def walk(routes: Routes, block: Block, sink: Sink, out: Floats) -> None:
    """Send a block's rows through all trees, in the trees' order."""
    routes.walk(block, sink, out)


@dispatched
def compared(routes: BinaryRoutes, node: int, row: Array) -> tuple[float, float]:
    """Return the row's value at a node, and the threshold."""
    return routes.compared(node, row)


@helper
def _skips(block: Block, tree: int, i: int) -> bool:
    row = block.first_row + i
    return len(block.skipped) > 0 and (block.skipped[tree, row >> 3] >> (row & 7)) & 1 > 0


@helper
def _place_levels(nodes: Nodes, tree: int, block: Block) -> None:
    orders, selection = nodes.orders, nodes.selection
    for k in range(len(orders.feature)):
        place, levels = (
            orders.place[orders.start[tree, k] :],
            block.cells[selection.column_of[orders.feature[k]] :],
        )
        places = block.cells[(selection.width - 2 - k) * selection.height :]
        for i in range(block.n_rows):
            level = levels[offset_of(selection, i)]
            places[offset_of(selection, i)] = place[int(level) + 1 if level >= 0 else 0]


@helper
def _set_out(routes: BinaryRoutes, block: Block, tree: int, rows: tuple[int, int], first: int) -> None:
    """Number a walker for each row from `first` on, and put it at the tree's root or below its crown."""
    scratch, selection, size = block.scratch, routes.nodes.selection, rows[1] - rows[0]
    at = scratch[_AT][first:]
    for i in range(0, size, INTS):
        store(at, i, routes.nodes.root[tree])
        store(scratch[_BEFORE], first + i, -1)
        store(scratch[_OFFSET], first + i, offset_of(selection, positions(at) + (i + rows[0])))
        store(scratch[_WALKER], first + i, positions(at) + (first + i))
    if selection.height == TILE and block.n_rows >= TILE:
        rule_out(routes.crowns, tree, (block.cells, selection, block.has_missing), rows, block.spare)
        exits = routes.crowns.exit[tree]
        for i in range(size):
            at[i] = exits[lowest_bit(~block.spare[i])]
    for i in range(size if len(block.skipped) else 0):
        at[i] = where(_skips(block, tree, rows[0] + i), ~_SKIPPED, at[i])


@helper
def _walk_together(routes: BinaryRoutes, block: Block, count: int) -> None:
    """Step all walkers down to their leaves, dropping those that have arrived every few steps."""
    scratch, count = block.scratch, _drop_arrived(block.scratch, count)
    while count:
        at, before = scratch[_AT], scratch[_BEFORE]
        at[count] = scratch[_OFFSET, count] = 0  # walkers step in pairs
        for _ in range(_STEPS_PER_ROUND):
            if block.has_missing:
                _step(routes, block, (at, before), count, True)
            else:
                _step(routes, block, (at, before), count, False)
            at, before = before, at
        count = _drop_arrived(scratch, count)


@helper
def _step(routes: BinaryRoutes, block: Block, lines: tuple[Ints, Ints], count: int, has_missing: bool) -> None:
    (at, following), offset = lines, block.scratch[_OFFSET]
    for i in range(0, count, 2):
        one = _child(routes, at[i], block.cells[offset[i] :], has_missing)
        other = _child(routes, at[i + 1], block.cells[offset[i + 1] :], has_missing)
        following[i], following[i + 1] = one, other
        prefetch(routes.nodes.threshold, 2 * one)
        prefetch(routes.nodes.threshold, 2 * other)


@helper
def _child(routes: BinaryRoutes, node: int, row: Array, has_missing: bool) -> int:
    value, threshold = compared(routes, node, row)
    child = routes.nodes.link[4 * node + 3] + (not value <= threshold)
    return int(child - (math.isnan(value) & routes.missing_left[node]) if has_missing else child)


@helper
def _drop_arrived(scratch: Ints, count: int) -> int:
    """Note the leaves of the walkers that stood still or left a crown at a leaf. Return how many others remain."""
    if has_compress():
        return _drop_in_lanes(scratch, count)
    at, offset, walker, remaining = scratch[_AT], scratch[_OFFSET], scratch[_WALKER], 0
    for i in range(count):
        node = at[i]
        scratch[_LEAF, walker[i]] = larger(node, ~node)
        at[remaining], offset[remaining], walker[remaining] = node, offset[i], walker[i]
        remaining += (node != scratch[_BEFORE, i]) & (node >= 0)
    return remaining


@helper
def _drop_in_lanes(scratch: Ints, count: int) -> int:
    remaining = 0
    for i in range(0, count, INTS):
        at, offset, walker = load(scratch[_AT], i), load(scratch[_OFFSET], i), load(scratch[_WALKER], i)
        goes_on = (positions(scratch) < count - i) & (at != load(scratch[_BEFORE], i)) & (at > -1)
        has_ended = (at == load(scratch[_BEFORE], i)) | (at < 0)
        store(scratch[_AT], remaining, compress(at, goes_on))
        store(scratch[_OFFSET], remaining, compress(offset, goes_on))
        store(scratch[_WALKER], remaining, compress(walker, goes_on))
        store(scratch[_ENDED], i - remaining, compress(walker, has_ended))
        store(scratch[_ENDED_AT], i - remaining, compress(larger(at, -1 - at), has_ended))
        remaining += count_true(goes_on)
    for k in range(count - remaining):
        scratch[_LEAF, scratch[_ENDED, k]] = scratch[_ENDED_AT, k]
    return remaining


@helper
def _walk_alone(routes: GeneralRoutes, block: Block, start: Arrival, sink: Sink, out: Floats) -> None:
    """Walk one row to every leaf that it reaches. The end of the heaviest branches comes last."""
    link, cells = routes.nodes.link, block.cells[offset_of(routes.nodes.selection, start.row) :]
    waiting, shares = block.scratch[0], block.spare
    node, share, count = start.node, 1.0, 0
    while True:
        first = link[4 * node + 3]
        if first < node:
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
    ordered = ordered_features(trees)
    if all(tree.level_splits is None and tree.missing.min() != EVERY_BRANCH for tree in trees):
        looks_up = len(ordered) > _MOST_PLACED
        tiled_up_to = min(_COLUMNS_PER_TREE * len(trees), _WIDEST_TILE)
        nodes = pack_nodes(trees, n_features, tiled_up_to, [] if looks_up else ordered)
        missing_left = np.concatenate([(tree.missing == 0) & ~tree.is_leaf for tree in trees]).view(np.uint8)
        n_rows = np.concatenate([tree.n_rows for tree in trees], dtype=np.int32)
        n_rows[nodes.link[2::4] < 0] = -1  # a crown cannot look up places
        crowns = find_crowns((nodes.threshold, nodes.link, missing_left), nodes.root, n_rows)
        return (LookUpRoutes if looks_up else BinaryRoutes)(nodes, missing_left, crowns)
    none = np.empty(0, np.int32)
    splits = [tree.level_splits or LevelSplits(np.zeros(tree.n_nodes + 1, np.int32), none, none) for tree in trees]
    start = np.concatenate([[0], *(np.diff(split.start) for split in splits)]).cumsum(dtype=np.int32)
    return GeneralRoutes(
        pack_nodes(trees, n_features, 0, ordered),
        np.concatenate([tree.missing for tree in trees], dtype=np.int32),
        np.concatenate([tree.n_branches for tree in trees]),
        np.concatenate([tree.branch_shares() for tree in trees]),
        LevelSplits(start, *(np.concatenate([split[k] for split in splits], dtype=np.int32) for k in (1, 2))),
        max(tree.n_nodes for tree in trees),
    )
