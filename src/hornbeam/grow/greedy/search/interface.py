"""What the grower asks of a search."""

from typing import Any, Protocol

from hornbeam.arrays import Longs
from hornbeam.grow.entries import Sorter
from hornbeam.grow.greedy.columns.interface import list_ranks
from hornbeam.grow.greedy.criteria.interface import Criterion
from hornbeam.grow.greedy.search.cuts import AppliedCut, Cut, Node, nth_of
from hornbeam.jit import dispatched


class SplitSearch(Protocol):
    """A search has `find_cut`, and a method for any other function below whose default does not suit it."""

    def find_cut(self, criterion: Criterion, columns: Any, node: Node, sorter: Sorter) -> Cut: ...


@dispatched
def start_tree(search: SplitSearch) -> None:
    """Forget the last tree or subtree."""


@dispatched
def find_cut(search: SplitSearch, criterion: Criterion, columns: Any, node: Node, sorter: Sorter) -> Cut:
    """Return the node's best cut, or NO_CUT."""
    return search.find_cut(criterion, columns, node, sorter)


@dispatched
def list_sides(search: SplitSearch, columns: Any, node: Node, cut: Cut, ranks: Longs) -> None:
    """Write each row's rank in the cut's feature. Far from the cut, any rank on the same side will do."""
    list_ranks(columns, node.features[nth_of(cut.key)], node.rows, ranks)


@dispatched
def as_rank_cut(search: SplitSearch, columns: Any, node: Node, cut: Cut, ranks: Longs) -> Cut:
    """Return the chosen cut as one between ranks. To make it one, the search may rewrite the rows' ranks."""
    return cut


@dispatched
def follow_split(search: SplitSearch, node: Node, sorter: Sorter, applied: AppliedCut) -> None:
    """Hear how the node's rows were partitioned. The sorter holds their ranks, by position."""
