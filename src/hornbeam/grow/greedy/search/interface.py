"""What the grower asks of a search."""

from typing import Any, NamedTuple, Protocol

from hornbeam.arrays import Longs
from hornbeam.grow.entries import Sorter
from hornbeam.grow.greedy.criteria.interface import Criterion
from hornbeam.grow.greedy.search.cuts import Cut, Node, Parting
from hornbeam.jit import dispatched


class Search(Protocol):
    """The methods behind the functions below, which kernels call instead."""

    def start_tree(self) -> None: ...
    def find_cut(self, criterion: Criterion, columns: Any, node: Node, sorter: Sorter) -> Cut: ...
    def settle(self, columns: Any, node: Node, cut: Cut, ranks: Longs) -> Cut: ...
    def follow_split(self, node: Node, sorter: Sorter, parting: Parting) -> None: ...


class Stateless(NamedTuple):
    """The base of a search that keeps nothing from one node to the next."""

    def start_tree(self) -> None:
        pass

    def settle(self, columns: Any, node: Node, cut: Cut, ranks: Longs) -> Cut:
        return cut

    def follow_split(self, node: Node, sorter: Sorter, parting: Parting) -> None:
        pass


@dispatched
def start_tree(search: Search) -> None:
    """Forget the last tree or subtree."""
    search.start_tree()


@dispatched
def find_cut(search: Search, criterion: Criterion, columns: Any, node: Node, sorter: Sorter) -> Cut:
    """Return the node's best cut, or NO_CUT."""
    return search.find_cut(criterion, columns, node, sorter)


@dispatched
def settle(search: Search, columns: Any, node: Node, cut: Cut, ranks: Longs) -> Cut:
    """Return the chosen cut as one between ranks. To make it one, the search may rewrite the rows' ranks."""
    return search.settle(columns, node, cut, ranks)


@dispatched
def follow_split(search: Search, node: Node, sorter: Sorter, parting: Parting) -> None:
    """Hear how the node's rows were parted. The sorter holds their ranks, by position."""
    search.follow_split(node, sorter, parting)
