"""The best cut of sparse features. The rows that hold zero move as one, and are never listed."""

from typing import NamedTuple

from hornbeam.grow.entries import RANK_SHIFT, Sorter, sort_entries
from hornbeam.grow.greedy.columns.sparse import SparseColumns, gather_sparse
from hornbeam.grow.greedy.criteria.interface import Criterion
from hornbeam.grow.greedy.search.cuts import NO_CUT, Cut, Node, count_below, is_perfect, search_sorted


class SparseSearch(NamedTuple):
    def find_cut(self, criterion: Criterion, columns: SparseColumns, node: Node, sorter: Sorter) -> Cut:
        best = NO_CUT
        for nth in range(len(node.features)):
            feature = node.features[nth]
            count = gather_sparse(columns, feature, node.rows, sorter.entries)
            # One more entry stands for all zeros, and marks their place in the order.
            sorter.entries[count] = columns.zeros[feature] << RANK_SHIFT
            entries = sort_entries(sorter, count + (count < len(node.rows)))
            zeros = count_below(entries, columns.zeros[feature]), count_below(entries, columns.zeros[feature] + 1)
            best = search_sorted(criterion, node, entries, zeros, nth, columns.lookup.missing_rank[feature], best)
            if is_perfect(node, best):
                break
        return best
