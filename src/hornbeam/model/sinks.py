"""What happens when a row reaches a leaf. Nodes are numbered through all of a model's trees."""

from typing import NamedTuple, TypeAlias

from hornbeam.arrays import Floats, Ints, Longs
from hornbeam.jit import dispatched

MIXED = -1.0  # the inline value of a leaf that holds several classes


class Arrival(NamedTuple):
    """A row, or the fraction `share` of it, at a leaf."""

    row: int  # in the table
    tree: int  # its position in the model
    node: int  # the leaf
    inline_value: float  # see `Leaves.inline_values`
    share: float


class SumValues(NamedTuple):
    values: Floats  # (nodes, outputs); not needed for one output

    def arrive(self, arrival: Arrival, out: Floats) -> None:
        if out.shape[1] == 1:
            out[arrival.row, 0] += arrival.share * arrival.inline_value
        else:
            for k in range(out.shape[1]):
                out[arrival.row, k] += arrival.share * self.values[arrival.node, k]


class SumSlots(NamedTuple):
    slot: Longs  # the one that each tree adds to

    def arrive(self, arrival: Arrival, out: Floats) -> None:
        out[arrival.row, self.slot[arrival.tree]] += arrival.share * arrival.inline_value


class SumShares(NamedTuple):
    """All trees' `ClassShares`, end to end."""

    start: Longs
    slot: Ints
    share: Floats

    def arrive(self, arrival: Arrival, out: Floats) -> None:
        if arrival.inline_value != MIXED:
            out[arrival.row, int(arrival.inline_value)] += arrival.share
        else:
            for k in range(self.start[arrival.node], self.start[arrival.node + 1]):
                out[arrival.row, self.slot[k]] += arrival.share * self.share[k]


class NameLeaves(NamedTuple):
    root: Longs  # of each tree

    def arrive(self, arrival: Arrival, out: Longs) -> None:
        out[arrival.row, arrival.tree] = arrival.node - self.root[arrival.tree]


class Reached(NamedTuple):
    """The leaves that each row reaches, in the order of arrival, in CSR layout.

    As a sink, it counts each row's arrivals in `out`, and drops those past the row's capacity.
    """

    start: Longs  # (rows + 1)
    leaf: Ints  # for each arrival
    share: Floats  # of the row
    names_classes: bool  # whether a leaf of one class is given as the complement of that slot

    def arrive(self, arrival: Arrival, out: Longs) -> None:
        place = self.start[arrival.row] + out[arrival.row, 0]
        out[arrival.row, 0] += 1
        if place < self.start[arrival.row + 1]:
            is_pure = self.names_classes & (arrival.inline_value != MIXED)
            self.leaf[place] = ~int(arrival.inline_value) if is_pure else arrival.node
            self.share[place] = arrival.share


Sink: TypeAlias = SumValues | SumSlots | SumShares | NameLeaves | Reached


@dispatched
def arrive(sink: Sink, arrival: Arrival, out: Floats | Longs) -> None:
    """Note in the row's line of `out` that it has reached a leaf."""
    sink.arrive(arrival, out)  # type: ignore[arg-type]
