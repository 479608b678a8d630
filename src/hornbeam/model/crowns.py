"""A tree's crown: the few splits that most rows pass, which are tested for all rows in lanes.

The nodes just below a crown are its *exits*, numbered from left to right. A split that sends a row to the right
rules out the exits of its left branch, whether or not the row reaches it. The row leaves by the first exit that
is left (Lucchese and others, 2015).
"""

from typing import Any, NamedTuple

import numpy as np

from hornbeam.arrays import Array, Bytes, Floats, Ints, Longs
from hornbeam.jit import borrow, helper, short_loop_kernel
from hornbeam.jit.lanes import INTS, lane_count, load, spread, store, where
from hornbeam.model.rows import Selection, offset_of

EXITS = 32
ROWS_AT_ONCE = 4 * INTS  # at most: four sets of lanes, of float32


class Crowns(NamedTuple):
    """Arrays with a line per tree."""

    n_splits: Longs
    column: Ints
    threshold: Array  # of the rows' own type
    missing_left: Bytes
    ruled_out: Array  # a bit per exit, in an integer as wide as a threshold
    exit: Ints  # a node, or its complement if that is a leaf

    def for_float32(self) -> "Crowns":
        """Return the same tests for float32 rows. A threshold that is rounded down parts them as before."""
        with np.errstate(over="ignore", under="ignore"):
            near = self.threshold.astype(np.float32)
            np.nextafter(near, np.float32(-np.inf), out=near, where=near > self.threshold)
        return self._replace(threshold=near, ruled_out=self.ruled_out.astype(np.int32))


def find_crowns(nodes: tuple[Floats, Ints, Bytes], root: Longs, n_rows: Ints) -> Crowns:
    """Return the crowns of packed trees, given the thresholds, links and sides for missing values of `Nodes`.

    A node with negative `n_rows` stays out of them.
    """
    kinds: Any = (np.int32, np.float64, np.uint8, np.int64, np.int32)
    crowns = Crowns(np.zeros(len(root), np.int64), *(np.zeros((len(root), EXITS), kind) for kind in kinds))
    _grow_crowns(nodes, root, n_rows, crowns)
    return crowns


@short_loop_kernel
def _grow_crowns(packed: tuple[Floats, Ints, Bytes], roots: Longs, sizes: Ints, found: Crowns) -> None:
    """Start with the root as the only exit, and keep opening the exit that has the most training rows."""
    (threshold, link, missing_left), root, n_rows, crowns = borrow((packed, roots, sizes, found))
    for tree in range(len(root)):
        exits, ruled_out = crowns.exit[tree], crowns.ruled_out[tree]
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
                ruled_out[k] = ruled_out[k] & (2 << best) - 1 | ruled_out[k] >> best << best + 1
            exits[best], exits[best + 1] = (
                _as_exit(link, link[4 * node + 3]),
                _as_exit(link, link[4 * node + 3] + 1),
            )
            crowns.column[tree, count], crowns.threshold[tree, count] = link[4 * node + 2], threshold[2 * node]
            crowns.missing_left[tree, count], ruled_out[count] = missing_left[node], 1 << best
            crowns.n_splits[tree] = count + 1


@helper
def _as_exit(link: Ints, node: int) -> int:
    return node if link[4 * node + 3] > node else ~node


@helper
def rule_out(
    crowns: Crowns, tree: int, tiles: tuple[Array, Selection, bool], span: tuple[int, int], out: Array
) -> None:
    """Write the exits that are ruled out for each row of a span. `tiles` ends with whether any is missing."""
    (cells, selection, has_missing), n_lanes = tiles, lane_count(out)
    column, threshold, ruled_out = crowns.column[tree], crowns.threshold[tree], crowns.ruled_out[tree]
    for row in range(span[0], span[1], 4 * n_lanes):
        one, two = cells[offset_of(selection, row) :], cells[offset_of(selection, row + n_lanes) :]
        three, four = (
            cells[offset_of(selection, row + 2 * n_lanes) :],
            cells[offset_of(selection, row + 3 * n_lanes) :],
        )
        a = b = c = d = spread(out, 0)
        for k in range(crowns.n_splits[tree]):
            at, limit, exits = column[k], threshold[k], ruled_out[k]
            a, b = where(load(one, at) > limit, a | exits, a), where(load(two, at) > limit, b | exits, b)
            c, d = where(load(three, at) > limit, c | exits, c), where(load(four, at) > limit, d | exits, d)
            if has_missing and not crowns.missing_left[tree, k]:
                a, b = _if_missing(one, at, a, exits), _if_missing(two, at, b, exits)
                c, d = _if_missing(three, at, c, exits), _if_missing(four, at, d, exits)
        own = out[row - span[0] :]
        store(own, 0, a)
        store(own, n_lanes, b)
        store(own, 2 * n_lanes, c)
        store(own, 3 * n_lanes, d)


@helper
def _if_missing(cells: Array, at: int, ruled_out: Any, exits: int) -> Any:
    return where(load(cells, at) == load(cells, at), ruled_out, ruled_out | exits)
