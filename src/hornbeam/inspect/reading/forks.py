"""One tree in the form that the kernels of `shapley` and `importance` walk, whatever its kinds of split."""

import math
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Floats, Ints, Longs
from hornbeam.jit import helper
from hornbeam.model.leaves import SparseLines
from hornbeam.model.lookup import position_of
from hornbeam.model.tree import Tree

_NO_LEVELS = np.empty(0, np.int32)


class Forks(NamedTuple):
    """A `Tree`'s routing fields, and its leaves' non-zero values in CSR layout."""

    feature: Ints
    threshold: Floats
    child: Ints
    missing: Ints
    n_branches: Ints
    share: Floats  # of the parent's weight
    listed: tuple[Ints, Ints, Ints]  # `LevelSplits`; empty if no node lists levels
    order_start: Longs  # per feature, where its table starts in `places`, or -1; empty if there are no tables
    places: Ints
    leaf: SparseLines

    @classmethod
    def of(cls, tree: Tree, n_features: int) -> "Forks":
        order_start = np.full(n_features if tree.level_orders else 0, -1)
        tables = [_NO_LEVELS, *tree.level_orders.values()]
        order_start[list(tree.level_orders)] = np.cumsum(list(map(len, tables)))[:-1]
        start, level, branch = map(_ints, tree.level_splits or [_NO_LEVELS] * 3)
        return cls(
            _ints(tree.feature),
            _floats(tree.threshold),
            _ints(tree.child),
            _ints(tree.missing),
            tree.n_branches,
            tree.branch_shares(),
            (start, level, branch),
            order_start,
            np.concatenate(tables, dtype=np.int32),
            tree.leaf_lines(),
        )


@helper
def branch_for(forks: Forks, node: int, value: float) -> int:
    """Return the branch that a value takes at a split. It may be EVERY_BRANCH."""
    threshold, missing = forks.threshold[node], int(forks.missing[node])
    if math.isnan(value):
        return missing
    if math.isnan(threshold):
        start, level, branch = forks.listed
        at = position_of(level, start[node], start[node + 1], int(value))
        return missing if at < 0 else int(branch[at])
    if len(forks.order_start) and forks.order_start[forks.feature[node]] >= 0:
        place = forks.places[forks.order_start[forks.feature[node]] + int(value)]
        return missing if place < 0 else int(place > threshold)
    return int(value > threshold)


# Another type or a read-only flag, as in a model that was read from a file, would compile the kernels again.
def _ints(values: Ints) -> Ints:
    return np.require(values, np.int32, ["C", "W"])


def _floats(values: Floats) -> Floats:
    return np.require(values, np.float64, ["C", "W"])
