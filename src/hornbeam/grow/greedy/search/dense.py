"""The best cut of dense features, by whichever method is fastest for the node."""

from typing import NamedTuple

from hornbeam.arrays import Longs
from hornbeam.grow.entries import LAST_RANK, Sorter, sort_entries
from hornbeam.grow.greedy.columns.dense import EXACT, DenseColumns, gather_dense, gather_ranks
from hornbeam.grow.greedy.criteria.binned import Binned
from hornbeam.grow.greedy.criteria.interface import Criterion
from hornbeam.grow.greedy.search.bins import MOST_STATISTICS
from hornbeam.grow.greedy.search.cuts import (
    NO_CUT,
    AppliedCut,
    Cut,
    Node,
    is_perfect,
    long_run,
    nth_of,
    search_sorted,
)
from hornbeam.grow.greedy.search.histogram import Histograms, search_histograms
from hornbeam.grow.greedy.search.interface import find_cut, follow_split, start_tree
from hornbeam.grow.greedy.search.node_codes import codes_of, list_near_ranks
from hornbeam.grow.greedy.search.presorted import SMALLEST, Presorted, covers, entries_of, pass_down
from hornbeam.jit import helper
from hornbeam.jit.lanes import larger, smaller


class SortedSearch(NamedTuple):
    """Scans each feature's rows in order. They are sorted for the node, or were kept in order from above."""

    presorted: Presorted

    def start_tree(self) -> None:
        self.presorted.span[1] = 0

    def find_cut(self, criterion: Criterion, columns: DenseColumns, node: Node, sorter: Sorter) -> Cut:
        presorted, best = self.presorted, NO_CUT
        if not covers(presorted, node) and _is_worth_presorting(presorted, node):
            _presort(presorted, columns, node, sorter)
        is_sorted = covers(presorted, node) and len(node.rows) >= SMALLEST
        for nth in range(len(node.features)):
            feature = node.features[nth]
            if is_sorted:
                entries = entries_of(presorted, node, feature, node.depth)
            else:
                entries = _sorted_entries(columns, node, feature, sorter)
            missing_rank = columns.lookup.missing_rank[feature]
            best = search_sorted(
                criterion, node, entries, long_run(entries, missing_rank), nth, missing_rank, best
            )
            if is_perfect(node, best):
                break
        return best

    def follow_split(self, node: Node, sorter: Sorter, applied: AppliedCut) -> None:
        if len(node.varying) == 0:  # after probing, nobody knows which features the children will need
            self.presorted.span[1] = 0
        if covers(self.presorted, node) and larger(applied.n_left, len(node.rows) - applied.n_left) >= SMALLEST:
            pass_down(self.presorted, node, sorter, applied)


class HistogramSearch(NamedTuple):
    """Uses histograms in every node."""

    histograms: Histograms

    def find_cut(self, criterion: Binned, columns: DenseColumns, node: Node, sorter: Sorter) -> Cut:
        return search_histograms(criterion, columns, node, self.histograms, sorter)

    def list_sides(self, columns: DenseColumns, node: Node, cut: Cut, ranks: Longs) -> None:
        feature, bins = node.features[nth_of(cut.key)], self.histograms.bins
        if len(node.rows) < bins.gathered_from or columns.table.rank_row[feature] == EXACT:
            gather_ranks(columns.table, feature, node.rows, ranks)
        else:
            codes = codes_of(bins.node_codes, columns.table, node.rows, feature)
            list_near_ranks(codes, columns, feature, node.rows, cut.key & LAST_RANK, ranks)


class MixedSearch(NamedTuple):
    """For many classes. A bin costs as much as there are classes, so small nodes are left to `in_order`."""

    histograms: Histograms
    rows_per_statistic: int  # the fewest for histograms
    in_order: SortedSearch

    def start_tree(self) -> None:
        start_tree(self.in_order)

    def find_cut(self, criterion: Binned, columns: DenseColumns, node: Node, sorter: Sorter) -> Cut:
        presorted = self.in_order.presorted
        is_large = node.totals.n_statistics <= smaller(len(node.rows) // self.rows_per_statistic, MOST_STATISTICS)
        if is_large and not covers(presorted, node) and not _is_worth_presorting(presorted, node):
            return search_histograms(criterion, columns, node, self.histograms, sorter)
        return find_cut(self.in_order, criterion, columns, node, sorter)

    def follow_split(self, node: Node, sorter: Sorter, applied: AppliedCut) -> None:
        follow_split(self.in_order, node, sorter, applied)


@helper
def _sorted_entries(columns: DenseColumns, node: Node, feature: int, sorter: Sorter) -> Longs:
    gather_dense(columns.table, feature, node.rows, sorter.entries)
    return sort_entries(sorter, len(node.rows))


@helper
def _is_worth_presorting(presorted: Presorted, node: Node) -> bool:
    """Every feature that varies has to be kept in order, so most of them should be tried."""
    fits = 2 * SMALLEST <= len(node.rows) <= presorted.capacity
    return fits and 0 < len(node.varying) <= 2 * len(node.features)


@helper
def _presort(presorted: Presorted, columns: DenseColumns, node: Node, sorter: Sorter) -> None:
    presorted.span[0], presorted.span[1] = node.start, node.start + len(node.rows)
    for k in range(len(node.varying)):
        entries = _sorted_entries(columns, node, node.varying[k], sorter)
        kept = entries_of(presorted, node, node.varying[k], node.depth)
        for i in range(len(entries)):
            kept[i] = entries[i]
