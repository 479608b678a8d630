"""The two ways of walking trees: a fast one for two-way threshold tests, and a general one."""

import math
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from hornbeam.arrays import Array, Bools, Floats, Ints, Longs, for_kernel
from hornbeam.jit import dispatched, helper, prefetch, short_loop_kernel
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
from hornbeam.model.packing import PackedNodes, halves, pack_nodes
from hornbeam.model.quickscorer import TopMasks, rule_out, top_masks
from hornbeam.model.routing import FlatTree, branch_for, roots_of
from hornbeam.model.rows import TILE, Block, BlockLayout, lay_out, offset_of
from hornbeam.model.sinks import Arrival, Sink, arrive
from hornbeam.model.tree import EVERY_BRANCH, Tree

WALKERS = 384  # rows, or rows times trees, that step together

_STEPS_PER_ROUND = 2
_COLUMNS_PER_TREE = 24  # with more, making tiles costs more than the QuickScorer masks save
_WIDEST_TILE = 1024
_MOST_PLACED = 32  # with more ordered categories, nodes look up places sooner than columns of them are filled
_SKIPPED = np.iinfo(np.int32).max  # as a walker's leaf

# The lines of `WalkWorkspace.nodes` in the fast walk. For each walker that is still going: its node, its node a
# step before, its row's `offset_of`, and its number. For each that has just ended: its number and its leaf. And
# for each number, the leaf.
_AT, _BEFORE, _OFFSET, _WALKER, _ENDED, _ENDED_AT, _LEAF, _N_LINES = range(8)


class WalkWorkspace(NamedTuple):
    nodes: Ints  # the lines above; in the general walk one line, the stack of nodes that a row has yet to visit
    amounts: Array  # each walker's mask of exits; in the general walk, the row's share at each stacked node
    earlier: Floats  # a row's sums over the earlier trees, while its parts in one tree are added up; or empty


class BinaryWalk(NamedTuple):
    """Trees with two-way threshold tests only. Many *walkers* take each step together, without a branch."""

    root: Longs  # of each tree
    layout: BlockLayout
    nodes: PackedNodes
    tops: TopMasks
    has_orders: bool  # whether a level's place can be missing, even if no value is
    is_shallow: bool  # whether every tree is all top, as a booster's mostly are

    def walk(self, block: Block, workspace: WalkWorkspace, sink: Sink, out: Floats) -> None:
        if self.is_shallow and block.n_rows >= TILE and not len(block.skipped):
            _walk_tops(self, block, workspace.amounts, sink, out)
            return
        nodes, n_trees, lines = self.nodes, len(self.root), workspace.nodes
        together = 1 if len(nodes.orders.feature) else max(1, WALKERS // block.n_rows)
        for first in range(0, n_trees, together):
            _place_levels(nodes, first, block)
            for start in range(0, block.n_rows, WALKERS):
                size, n_together = min(WALKERS, block.n_rows - start), min(together, n_trees - first)
                for k in range(n_together):
                    _start_walkers(self, block, workspace, first + k, start, size, k * size)
                _walk_together(self, block, lines, n_together * size)
                for k in range(n_together):
                    for i in range(size):
                        node, row = lines[_LEAF, k * size + i], block.first_row + start + i
                        if node != _SKIPPED:
                            arrive(sink, Arrival(row, first + k, node, nodes.threshold[2 * node], 1.0), out)

    def compared(self, node: int, row: Array) -> tuple[float, float]:
        return row[halves(self.nodes.link[2 * node + 1])[0]], self.nodes.threshold[2 * node]

    def for_float32(self) -> "BinaryWalk":
        return self._replace(tops=self.tops.for_float32())

    def new_workspace(self, n_sums: int) -> WalkWorkspace:
        lines = np.empty((_N_LINES, WALKERS + INTS), np.int32)
        return WalkWorkspace(lines, np.empty(WALKERS, self.tops.mask.dtype), np.empty(0))


class LookUpWalk(BinaryWalk):
    """The same, where nodes look up a level's place in their tree's order."""

    def compared(self, node: int, row: Array) -> tuple[float, float]:
        (table, last), column = halves(self.nodes.link[2 * node]), halves(self.nodes.link[2 * node + 1])[0]
        # As a double, because `where` would take two float32 for integers.
        value, looks_up = np.float64(row[larger(column, ~column)]), column < 0
        # Any other node reads the first place, and ignores it.
        level = larger(where(looks_up, value, -1.0), -1.0)
        place = self.nodes.orders.place[where(looks_up, table, 0) + int(level) + 1]
        threshold = where(looks_up, float(last), self.nodes.threshold[2 * node])
        return where(looks_up, place, value), threshold


class GeneralWalk(NamedTuple):
    """Any trees: with lists of levels, many branches, or rows that split up. One row walks at a time."""

    root: Longs  # of each tree
    layout: BlockLayout
    trees: FlatTree  # with block columns for features, and at each leaf its inline value for a threshold
    most_nodes: int  # of any tree, which bounds a row's stack
    has_orders: bool  # as in `BinaryWalk`

    def walk(self, block: Block, workspace: WalkWorkspace, sink: Sink, out: Floats) -> None:
        for tree in range(len(self.root)):
            for i in range(block.n_rows):
                if not _skips(block, tree, i):
                    _walk_alone(self, block, workspace, tree, i, sink, out)

    def for_float32(self) -> "GeneralWalk":
        return self

    def new_workspace(self, n_sums: int) -> WalkWorkspace:
        earlier = np.empty(n_sums if len(self.root) > 1 else 0)
        return WalkWorkspace(np.empty((1, self.most_nodes), np.int32), np.empty(self.most_nodes), earlier)


Walk: TypeAlias = BinaryWalk | GeneralWalk


def fastest_walk(trees: Sequence[Tree], n_features: int) -> Walk:
    """Pack trees for the fastest walk that can take them all."""
    roots, ordered = roots_of(trees), sorted({feature for tree in trees for feature in tree.level_orders})
    is_used = np.zeros(n_features + 1, bool)  # leaves mark the last
    shares = [_mark_used(for_kernel(t.feature, np.int32), for_kernel(t.missing, np.int32), is_used) for t in trees]
    if any(shares) or any(tree.level_splits is not None for tree in trees):
        flat, layout = FlatTree.of(*trees), lay_out(is_used[:-1], 0, 0)
        is_leaf, inline = flat.feature < 0, np.concatenate([tree.values.inline_values() for tree in trees])
        flat.feature[~is_leaf], flat.threshold[is_leaf] = layout.column_of[flat.feature[~is_leaf]], inline[is_leaf]
        return GeneralWalk(roots, layout, flat, max(tree.n_nodes for tree in trees), bool(ordered))
    placed = ordered if len(ordered) <= _MOST_PLACED else []
    is_used[placed] = True
    layout = lay_out(is_used[:-1], len(placed), min(_COLUMNS_PER_TREE * len(trees), _WIDEST_TILE))
    nodes = pack_nodes(trees, roots, layout, placed)
    n_rows = np.concatenate([tree.n_rows for tree in trees], dtype=np.int32)
    n_rows[nodes.link.view(np.int32)[2::4] < 0] = -1  # a tree's top cannot look up places
    kind = BinaryWalk if placed == ordered else LookUpWalk
    tops = top_masks(nodes, roots, n_rows)
    is_shallow = layout.height == TILE and bool((tops.exit < 0).sum() == tops.n_splits.sum() + len(trees))
    return kind(roots, layout, nodes, tops, bool(ordered), is_shallow)


@short_loop_kernel
def _mark_used(feature: Ints, missing: Ints, is_used: Bools) -> bool:
    """Mark the features that a tree tests, and return whether it shares rows."""
    shares_rows = False
    for node in range(len(feature)):
        is_used[where(feature[node] < 0, len(is_used) - 1, feature[node])] = True
        shares_rows |= missing[node] == EVERY_BRANCH
    return shares_rows


@dispatched
def walk(trees: Walk, block: Block, workspace: WalkWorkspace, sink: Sink, out: Floats) -> None:
    """Send a block's rows through all trees, in the trees' order."""
    trees.walk(block, workspace, sink, out)


@dispatched
def compared(trees: BinaryWalk, node: int, row: Array) -> tuple[float, float]:
    """Return the row's value at a node, and the threshold."""
    return trees.compared(node, row)


@helper
def _skips(block: Block, tree: int, i: int) -> bool:
    row = block.first_row + i  # its bit is number row % 8 of byte row // 8
    return len(block.skipped) > 0 and (block.skipped[tree, row >> 3] >> (row & 7)) & 1 > 0


@helper
def _place_levels(nodes: PackedNodes, tree: int, block: Block) -> None:
    """Fill the block's columns of places from one tree's orders, where those differ from the tree before it."""
    orders, layout = nodes.orders, block.layout
    for k in range(len(orders.feature)):
        if tree and orders.start[tree, k] == orders.start[tree - 1, k]:
            continue
        place, levels = orders.place[orders.start[tree, k] :], block.values[layout.column_of[orders.feature[k]] :]
        places = block.values[(layout.width - 2 - k) * layout.height :]
        for first in range(0, block.n_rows, layout.height):
            for i in range(first * layout.width, first * layout.width + min(layout.height, block.n_rows - first)):
                places[i] = place[int(larger(np.float64(levels[i]), -1.0)) + 1]  # NaN gives way to -1


@helper
def _walk_tops(trees: BinaryWalk, block: Block, ruled_out: Array, sink: Sink, out: Floats) -> None:
    """Send rows through trees whose exits are all leaves, so few at a time that they stay in the first cache."""
    for start in range(0, block.n_rows, WALKERS):
        size, row = min(WALKERS, block.n_rows - start), block.first_row + start
        values = block.values[offset_of(block.layout, start) :]
        part = Block(values, block.layout, row, size, block.has_missing, block.skipped)
        for tree in range(len(trees.root)):
            _place_levels(trees.nodes, tree, part)
            rule_out(trees.tops, tree, part, 0, size, ruled_out)
            exits, inline_values = trees.tops.exit[tree], trees.tops.value[tree]
            for i in range(size):
                k = lowest_bit(~ruled_out[i])
                arrive(sink, Arrival(row + i, tree, ~exits[k], inline_values[k], 1.0), out)


@helper
def _start_walkers(
    trees: BinaryWalk, block: Block, workspace: WalkWorkspace, tree: int, start: int, size: int, first: int
) -> None:
    """Give `size` rows from `start` a walker each, numbered from `first`, at the tree's root or below its top."""
    lines, ruled_out, layout = workspace.nodes, workspace.amounts, block.layout
    at = lines[_AT][first:]
    for i in range(0, size, INTS):
        store(at, i, trees.root[tree])
        store(lines[_BEFORE], first + i, -1)
        store(lines[_OFFSET], first + i, offset_of(layout, positions(at) + (i + start)))
        store(lines[_WALKER], first + i, positions(at) + (first + i))
    if layout.height == TILE and block.n_rows >= TILE:
        rule_out(trees.tops, tree, block, start, start + size, ruled_out)
        exits = trees.tops.exit[tree]
        for i in range(size):
            at[i] = exits[lowest_bit(~ruled_out[i])]  # the first that is not ruled out
    for i in range(size if len(block.skipped) else 0):
        at[i] = where(_skips(block, tree, start + i), ~_SKIPPED, at[i])


@helper
def _walk_together(trees: BinaryWalk, block: Block, lines: Ints, count: int) -> None:
    """Step all walkers down to their leaves, dropping those that have arrived every few steps."""
    count = _drop_arrived(lines, count)
    while count:
        at, before, offset = lines[_AT], lines[_BEFORE], lines[_OFFSET]
        at[count] = offset[count] = 0  # walkers step in pairs
        for _ in range(_STEPS_PER_ROUND << (count <= INTS)):  # a few walkers take longer to drop than to step
            if block.has_missing:
                _step(trees, block.values, offset, at, before, count, True)
            else:
                _step(trees, block.values, offset, at, before, count, False)
            at, before = before, at
        count = _drop_arrived(lines, count)


@helper
def _step(
    trees: BinaryWalk, values: Array, offset: Ints, at: Ints, to: Ints, count: int, has_missing: bool
) -> None:
    for i in range(0, count, 2):
        one = _child(trees, at[i], values[offset[i] :], has_missing)
        other = _child(trees, at[i + 1], values[offset[i + 1] :], has_missing)
        to[i], to[i + 1] = one, other
        prefetch(trees.nodes.threshold, 2 * one)
        prefetch(trees.nodes.threshold, 2 * other)


@helper
def _child(trees: BinaryWalk, node: int, row: Array, has_missing: bool) -> int:
    value, threshold = compared(trees, node, row)
    first = halves(trees.nodes.link[2 * node + 1])[1]
    child = first + (not value <= threshold)  # NaN goes right, unless it is moved back
    return int(child - (math.isnan(value) & trees.nodes.missing_left[node]) if has_missing else child)


@helper
def _drop_arrived(lines: Ints, count: int) -> int:
    """Note the leaves of the walkers that stood still or left the top at a leaf. Return how many others remain."""
    if has_compress():
        return _drop_in_lanes(lines, count)
    at, offset, walker, remaining = lines[_AT], lines[_OFFSET], lines[_WALKER], 0
    for i in range(count):
        node = at[i]
        lines[_LEAF, walker[i]] = larger(node, ~node)  # the node, whether or not it is complemented
        at[remaining], offset[remaining], walker[remaining] = node, offset[i], walker[i]
        remaining += (node != lines[_BEFORE, i]) & (node >= 0)
    return remaining


@helper
def _drop_in_lanes(lines: Ints, count: int) -> int:
    remaining = 0
    for i in range(0, count, INTS):
        at, offset, walker = load(lines[_AT], i), load(lines[_OFFSET], i), load(lines[_WALKER], i)
        goes_on = (positions(lines) < count - i) & (at != load(lines[_BEFORE], i)) & (at > -1)
        has_ended = (at == load(lines[_BEFORE], i)) | (at < 0)
        store(lines[_AT], remaining, compress(at, goes_on))
        store(lines[_OFFSET], remaining, compress(offset, goes_on))
        store(lines[_WALKER], remaining, compress(walker, goes_on))
        store(lines[_ENDED], i - remaining, compress(walker, has_ended))
        store(lines[_ENDED_AT], i - remaining, compress(larger(at, -1 - at), has_ended))
        remaining += count_true(goes_on)
    for k in range(count - remaining):
        lines[_LEAF, lines[_ENDED, k]] = lines[_ENDED_AT, k]
    return remaining


@helper
def _walk_alone(
    trees: GeneralWalk, block: Block, workspace: WalkWorkspace, tree: int, i: int, sink: Sink, out: Floats
) -> None:
    """Walk one row to every leaf that it reaches. The end of the heaviest branches comes last.

    The parts of a row that splits up are summed from zero, so that each tree adds exactly its own scores.
    """
    flat, values, row = trees.trees, block.values[offset_of(block.layout, i) :], block.first_row + i
    stack, shares, earlier = workspace.nodes[0], workspace.amounts, workspace.earlier
    node, share, count, has_split = trees.root[tree], 1.0, 0, False
    while True:
        if flat.feature[node] < 0:
            arrive(sink, Arrival(row, tree, node, flat.threshold[node], share), out)
            if count == 0:
                break
        else:
            first, branch = flat.child[node], branch_for(flat, node, values[flat.feature[node]])
            if branch != EVERY_BRANCH:
                node = first + branch
                continue
            for k in range(0 if has_split else len(earlier)):
                earlier[k], out[row, k] = out[row, k], 0
            bottom, has_split = count, True
            for child in range(first, first + flat.n_branches[node]):
                stack[count], shares[count] = child, share * flat.share[child]
                if shares[count] > shares[bottom]:
                    stack[bottom], stack[count] = stack[count], stack[bottom]
                    shares[bottom], shares[count] = shares[count], shares[bottom]
                count += flat.share[child] > 0
        count -= 1
        node, share = stack[count], shares[count]
    for k in range(len(earlier) if has_split else 0):
        out[row, k] += earlier[k]
