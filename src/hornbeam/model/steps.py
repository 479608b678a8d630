"""Step functions in a tree's leaves, which quantile and survival forests average.

In a quantile forest, a leaf's function is the weight of its training rows up to each target. In a survival forest,
it is their cumulative hazard up to each time.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Array, Floats, Ints, Longs

SKIPPED = -1  # as a row's leaf in a tree that has no say on it


class Steps(NamedTuple):
    """A rising step function for each node, in CSR layout. Inner nodes have no steps."""

    start: Ints  # (nodes + 1)
    at: Floats  # where each step is, ascending within a node
    rise: Floats  # positive
    is_hazard: bool = False

    def merged(self, heirs: Ints, n_nodes: int) -> "Steps":
        """Return the functions of `n_nodes` new nodes. Each is the sum over the old ones whose heir it is."""
        node = heirs.repeat(np.diff(self.start))
        order = np.lexsort((self.at, node))
        node, at = node[order], self.at[order]
        firsts = np.flatnonzero(np.append(True, (node[1:] != node[:-1]) | (at[1:] != at[:-1])))
        start = node[firsts].searchsorted(np.arange(n_nodes + 1)).astype(np.int32)
        return Steps(start, at[firsts], np.add.reduceat(self.rise[order], firsts), self.is_hazard)


class JoinedSteps(NamedTuple):
    """The steps of several trees, end to end."""

    root: Longs  # per tree, where its nodes begin in `start`
    start: Longs  # (all nodes + 1)
    at: Floats
    rise: Floats

    @classmethod
    def of(cls, trees: Sequence[Steps]) -> "JoinedSteps":
        counts: list[Array] = [own.start[1:] - own.start[:-1] for own in trees]
        root = np.cumsum([0, *map(len, counts[:-1])], dtype=np.int64)
        at, rise = np.concatenate([own.at for own in trees]), np.concatenate([own.rise for own in trees])
        return cls(root, np.concatenate([[0], *counts]).cumsum(dtype=np.int64), at, rise)
