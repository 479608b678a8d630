"""The best cut of sparse features. The rows that hold zero move as one, and are never listed."""

from hornbeam.arrays import Longs
from hornbeam.grow.entries import RANK_SHIFT, Sorter, sort_entries
from hornbeam.grow.greedy.columns.interface import Columns, gather, zero_rank
from hornbeam.grow.greedy.criteria.interface import Criterion, new_side
from hornbeam.grow.greedy.search.cuts import (
    MISSING_LEFT,
    NO_CUT,
    TURN_SHIFT,
    Cut,
    Node,
    add_rows,
    count_below,
    is_perfect,
    scan,
)
from hornbeam.grow.greedy.search.interface import Stateless
from hornbeam.jit import helper


class SparseSearch(Stateless):
    def find_cut(self, criterion: Criterion, columns: Columns, node: Node, sorter: Sorter) -> Cut:
        best = NO_CUT
        for turn in range(len(node.features)):
            feature = node.features[turn]
            count = gather(columns, feature, node.rows, sorter.entries)
            # One more entry stands for all zeros, and marks their place in the order.
            sorter.entries[count] = zero_rank(columns, feature) << RANK_SHIFT
            entries = sort_entries(sorter, count + (count < len(node.rows)))
            ranks = (zero_rank(columns, feature), columns.scale.missing_rank[feature])
            best = _search_around_zero(criterion, node, entries, turn, ranks, best)
            if is_perfect(node, best):
                break
        return best


@helper
def _search_around_zero(
    criterion: Criterion, node: Node, entries: Longs, turn: int, ranks: tuple[int, int], best: Cut
) -> Cut:
    """Scan up to the zeros from an empty side, and on from them after taking what follows off a full one."""
    negative, positive = count_below(entries, ranks[0]), count_below(entries, ranks[0] + 1)
    present = count_below(entries, ranks[1])
    has_missing, has_zeros = int(present < len(entries)), int(negative < positive)
    for missing_left in range(1 + has_missing):
        stop, name = present + has_missing - missing_left, turn << TURN_SHIFT | missing_left * MISSING_LEFT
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
            best = scan(criterion, node, scanned, (side, n_left, name), best)
    return best
