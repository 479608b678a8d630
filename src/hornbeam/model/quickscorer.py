"""QuickScorer masks (Lucchese and others, 2015) for a tree's *top*: the few splits that most rows pass.

The nodes just below the top are its *exits*, numbered from left to right. A split that sends a row to the right
rules out the exits of its left branch, whether or not the row reaches it. So all splits are tested for all rows,
in lanes, and a row leaves by the first exit that is left.
"""

from typing import Any, NamedTuple

import numpy as np

from hornbeam.arrays import Array, Bytes, Floats, Ints, Longs
from hornbeam.jit import helper, short_loop_kernel
from hornbeam.jit.lanes import INTS, lane_count, larger, load, spread, store, where
from hornbeam.model.packing import PackedNodes, halves
from hornbeam.model.rows import Block, offset_of

EXITS = 32
ROWS_AT_ONCE = 4 * INTS  # at most: four sets of lanes, of float32


class TopMasks(NamedTuple):
    """The splits of each tree's top, as (trees, EXITS) matrices."""

    n_splits: Longs  # per tree
    column: Ints  # in a block
    threshold: Array  # of the rows' own type
    missing_left: Bytes  # whether a missing value takes the left branch
    mask: Array  # a bit for each exit of the left branch, in an integer as wide as a threshold
    exit: Ints  # a node, or its complement if that is a leaf
    value: Floats  # the inline value of an exit that is a leaf

    def for_float32(self) -> "TopMasks":
        """Return the same tests for float32 rows. A threshold that is rounded down parts them as before."""
        with np.errstate(over="ignore", under="ignore"):
            near = self.threshold.astype(np.float32)
            np.nextafter(near, np.float32(-np.inf), out=near, where=near > self.threshold)
        return self._replace(threshold=near, mask=self.mask.astype(np.int32))


def top_masks(nodes: PackedNodes, root: Longs, n_rows: Ints) -> TopMasks:
    """Return the tops of packed trees. A node with negative `n_rows` stays out of them."""
    kinds: Any = (np.int32, np.float64, np.uint8, np.int64, np.int32, np.float64)
    tops = TopMasks(np.zeros(len(root), np.int64), *(np.zeros((len(root), EXITS), kind) for kind in kinds))
    _choose_tops(nodes, root, n_rows, tops)
    return tops


@short_loop_kernel
def _choose_tops(nodes: PackedNodes, root: Longs, n_rows: Ints, tops: TopMasks) -> None:
    """Start with the root as the only exit, and keep opening the exit that has the most training rows."""
    link = nodes.link
    for tree in range(len(root)):
        exits, mask = tops.exit[tree], tops.mask[tree]
        exits[0] = _as_exit(link, root[tree])
        for count in range(EXITS - 1):
            best = most = -1
            for k in range(count + 1):
                size = n_rows[exits[k]] if exits[k] >= 0 else -1
                best, most = where(size > most, k, best), where(size > most, size, most)
            if best < 0:
                break
            node = exits[best]
            for k in range(count, best, -1):
                exits[k + 1] = exits[k]
            for k in range(count):
                # Exit `best` becomes two: its bit is doubled, and the higher bits move up by one.
                mask[k] = mask[k] & (2 << best) - 1 | mask[k] >> best << best + 1
            column, left = halves(link[2 * node + 1])
            exits[best], exits[best + 1] = _as_exit(link, left), _as_exit(link, left + 1)
            tops.column[tree, count], tops.threshold[tree, count] = column, nodes.threshold[2 * node]
            tops.missing_left[tree, count], mask[count] = nodes.missing_left[node], 1 << best
            tops.n_splits[tree] = count + 1
        for k in range(tops.n_splits[tree] + 1):
            tops.value[tree, k] = nodes.threshold[2 * larger(exits[k], ~exits[k])]


@helper
def _as_exit(link: Longs, node: int) -> int:
    return node if halves(link[2 * node + 1])[1] > node else ~node


@helper
def rule_out(tops: TopMasks, tree: int, block: Block, start: int, stop: int, out: Array) -> None:
    """Write the exits that are ruled out for each of a block's rows from `start` to `stop`."""
    values, layout, n_lanes = block.values, block.layout, lane_count(out)
    column, threshold, mask = tops.column[tree], tops.threshold[tree], tops.mask[tree]
    for row in range(start, stop, 4 * n_lanes):
        one, two = values[offset_of(layout, row) :], values[offset_of(layout, row + n_lanes) :]
        three = values[offset_of(layout, row + 2 * n_lanes) :]
        four = values[offset_of(layout, row + 3 * n_lanes) :]
        a = b = c = d = spread(out, 0)
        for k in range(tops.n_splits[tree]):
            at, limit, exits = column[k], threshold[k], mask[k]
            a, b = where(load(one, at) > limit, a | exits, a), where(load(two, at) > limit, b | exits, b)
            c, d = where(load(three, at) > limit, c | exits, c), where(load(four, at) > limit, d | exits, d)
            if block.has_missing and not tops.missing_left[tree, k]:
                a, b = _if_missing(one, at, a, exits), _if_missing(two, at, b, exits)
                c, d = _if_missing(three, at, c, exits), _if_missing(four, at, d, exits)
        own = out[row - start :]
        store(own, 0, a)
        store(own, n_lanes, b)
        store(own, 2 * n_lanes, c)
        store(own, 3 * n_lanes, d)


@helper
def _if_missing(values: Array, at: int, ruled_out: Any, exits: int) -> Any:
    return where(load(values, at) == load(values, at), ruled_out, ruled_out | exits)
