"""The best cut of sparse features. The rows that hold zero move as one, and are never listed."""

from typing import NamedTuple

from hornbeam.arrays import Longs
from hornbeam.grow.entries import RANK_SHIFT, Sorter, sort_entries
from hornbeam.grow.greedy.columns.sparse import SparseColumns, gather_sparse
from hornbeam.grow.greedy.criteria.interface import Criterion, new_side
from hornbeam.grow.greedy.search.cuts import NO_CUT, Cut, Node, add_rows, count_below, is_perfect, key_of, scan
from hornbeam.jit import helper


class SparseSearch(NamedTuple):
    def find_cut(self, criterion: Criterion, columns: SparseColumns, node: Node, sorter: Sorter) -> Cut:
        best = NO_CUT
        for nth in range(len(node.features)):
            feature = node.features[nth]
            count = gather_sparse(columns, feature, node.rows, sorter.entries)
            # One more entry stands for all zeros, and marks their place in the order.
            sorter.entries[count] = columns.zeros[feature] << RANK_SHIFT
            entries = sort_entries(sorter, count + (count < len(node.rows)))
            zero, missing = columns.zeros[feature], columns.lookup.missing_rank[feature]
            best = _search_around_zero(criterion, node, entries, nth, zero, missing, best)
            if is_perfect(node, best):
                break
        return best


@helper
def _search_around_zero(
    criterion: Criterion, node: Node, entries: Longs, nth: int, zero: int, missing: int, best: Cut
) -> Cut:
    """Scan up to the zeros from an empty side, and on from them after taking what follows off a full one."""
    negative, positive = count_below(entries, zero), count_below(entries, zero + 1)
    present = count_below(entries, missing)
    has_missing, has_zeros = int(present < len(entries)), int(negative < positive)
    for missing_left in range(1 + has_missing):
        stop, key = present + has_missing - missing_left, key_of(nth, missing_left)
        for beyond_zeros in range(int(has_zeros and negative == 0), 1 + has_zeros):
            if beyond_zeros:
                # The zeros' entry points at row 0, which the scan will add, so that row comes off too.
                moved = entries[negative : present if missing_left else len(entries)]
                scanned = entries[negative:stop]
            else:
                moved = entries[present : len(entries) if missing_left else present]
                scanned = entries[: positive if has_zeros else stop]
            side = new_side(criterion, node.totals, float(beyond_zeros))
            side = add_rows(criterion, node.totals, side, moved, 1.0 - 2 * beyond_zeros)
            n_left = len(node.rows) - len(moved) if beyond_zeros else len(moved)
            best = scan(criterion, node, scanned, side, n_left, key, best)
    return best
