"""From a table and each tree's rows to isolation trees."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise, starmap

import numpy as np

from hornbeam.arrays import Bytes, Ints, Longs
from hornbeam.data.table import Table
from hornbeam.grow.isolation.columns import RawColumns
from hornbeam.grow.isolation.grower import IsolationWorkspace, TreeDraws, grow_trees
from hornbeam.grow.isolation.guards import MOST_GUARD_NODES
from hornbeam.grow.isolation.nodes import IsolationNodes
from hornbeam.model.leaves import Numbers
from hornbeam.model.tree import Tree


def depth_limit(n_rows: int) -> int:
    """Return the most random splits on a path. Longer paths are those of ordinary rows, and are estimated."""
    return math.ceil(math.log2(max(n_rows, 2)))


class IsolationBuilder:
    """Grows trees on one table, for any number of threads. A node predicts the mean length of its rows' paths."""

    def __init__(self, table: Table) -> None:
        self._columns = RawColumns.of(table)

    def grow(self, seeds: Sequence[int], rows: Longs, features: Ints, stop: Bytes) -> list[Tree]:
        """Return a tree for each seed, on its line of `rows` and of `features`. Both are overwritten."""
        n_trees, n_rows = rows.shape
        places = np.empty((n_trees, self._columns.order_start[-1]), np.int32)
        nodes, roots = (
            IsolationNodes.new(n_trees * (2 * n_rows + MOST_GUARD_NODES)),
            np.empty(n_trees + 1, np.int64),
        )
        workspace = IsolationWorkspace(np.empty(n_rows), np.empty(n_rows, np.int32))
        draws = TreeDraws(np.array(seeds, np.int64), rows, features, places)
        grow_trees(self._columns, draws, depth_limit(n_rows), workspace, nodes, roots, stop)
        return list(self._copied_out(nodes, roots, places))

    def _copied_out(self, nodes: IsolationNodes, roots: Longs, places: Ints) -> Iterator[Tree]:
        used = slice(roots[-1])
        feature, child, missing, n_rows = np.stack(
            [nodes.feature[used], nodes.child[used], nodes.missing[used], nodes.n_rows[used]]
        )
        threshold, weight, impurity = np.stack([nodes.threshold[used], nodes.weight[used], nodes.impurity[used]])
        lengths, has_fine = nodes.length[used, None].copy(), nodes.is_fine[used].any()
        for k, own in enumerate(starmap(slice, pairwise(roots.tolist()))):
            tests = feature[own], threshold[own], child[own], missing[own]
            orders = self._orders(feature[own], places[k]) if places.size else {}
            fine = tuple(np.flatnonzero(nodes.is_fine[own]).tolist()) if has_fine else ()
            yield Tree(*tests, n_rows[own], weight[own], impurity[own], Numbers(lengths[own]), None, orders, fine)

    def _orders(self, tested: Ints, places: Ints) -> dict[int, Ints]:
        start = self._columns.order_start
        orders = ((f, places[start[f] : start[f + 1]]) for f in sorted(set(tested.tolist())) if f >= 0)
        return {feature: order.copy() for feature, order in orders if len(order)}
