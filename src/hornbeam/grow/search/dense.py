"""The best cut of dense features, by whichever method is fastest for the node."""

from typing import NamedTuple

from hornbeam.arrays import Ints, Longs
from hornbeam.grow.columns.dense import DenseColumns, gather_dense
from hornbeam.grow.criteria.interface import Criterion
from hornbeam.grow.entries import Sorter, sort_entries
from hornbeam.grow.search.cuts import NO_CUT, Cut, Node, is_perfect, search_sorted
from hornbeam.grow.search.histogram import Histograms, cell_cost, search_histograms
from hornbeam.grow.search.presorted import SMALLEST, Presorted, entries_of, holds, pass_down
from hornbeam.jit import helper
from hornbeam.jit.lanes import larger


class DenseSearch(NamedTuple):
    histograms: Histograms
    presorted: Presorted
    histograms_from: int  # rows, for two classes

    def find_cut(self, criterion: Criterion, columns: DenseColumns, node: Node, sorter: Sorter) -> Cut:
        presorted, best = self.presorted, NO_CUT
        if node.depth == 0:
            presorted.span[1] = 0
        is_sorted = holds(presorted, node) or _presort(presorted, columns, node, sorter)
        if not is_sorted and node.totals.cell_size and len(node.rows) >= self.histograms_from * cell_cost(node):
            return search_histograms(criterion, columns, node, (self.histograms, sorter), best)
        for turn in range(len(node.features)):
            feature = node.features[turn]
            if is_sorted:
                entries = entries_of(presorted, node, feature, node.depth)
            else:
                entries = _sorted_entries(columns, node, feature, sorter)
            best = search_sorted(criterion, node, entries, turn, columns.scale.missing_rank[feature], best)
            if is_perfect(node, best):
                break
        return best

    def follow_split(self, node: Node, moves: Ints, n_left: int) -> None:
        inside = self.presorted.span[0] <= node.start < self.presorted.span[1]
        if inside and larger(n_left, len(node.rows) - n_left) >= SMALLEST:
            pass_down(self.presorted, node, moves, n_left)


@helper
def _sorted_entries(columns: DenseColumns, node: Node, feature: int, sorter: Sorter) -> Longs:
    gather_dense(columns.table, feature, node.rows, sorter.entries)
    return sort_entries(sorter, len(node.rows))


@helper
def _presort(presorted: Presorted, columns: DenseColumns, node: Node, sorter: Sorter) -> bool:
    """Sort the node's rows by every feature, if they fit and most features are tried. Return whether it did."""
    fits = 2 * SMALLEST <= len(node.rows) <= presorted.entries.shape[1]
    if not (fits and 0 < len(node.varying) <= 2 * len(node.features)):
        return False
    presorted.span[0], presorted.span[1] = node.start, node.start + len(node.rows)
    for k in range(len(node.varying)):
        entries = _sorted_entries(columns, node, node.varying[k], sorter)
        kept = entries_of(presorted, node, node.varying[k], node.depth)
        for i in range(len(entries)):
            kept[i] = entries[i]
    return True
