"""What happens when a row reaches a leaf. Nodes are numbered through all of a model's trees."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from hornbeam.arrays import Floats, Ints, Longs
from hornbeam.jit import dispatched
from hornbeam.model.tree import ClassShares, Tree

MIXED = -1.0  # the note of a leaf that holds several classes


class Arrival(NamedTuple):
    """A row, or the fraction `share` of it, at a leaf. `note` is that leaf's entry in `leaf_notes`."""

    row: int
    tree: int
    node: int
    note: float
    share: float


class SumValues(NamedTuple):
    values: Floats  # (nodes, outputs); not needed for one output

    def arrive(self, arrival: Arrival, out: Floats) -> None:
        if out.shape[1] == 1:
            out[arrival.row, 0] += arrival.share * arrival.note
        else:
            for k in range(out.shape[1]):
                out[arrival.row, k] += arrival.share * self.values[arrival.node, k]


class SumShares(NamedTuple):
    start: Longs
    slot: Ints
    share: Floats

    def arrive(self, arrival: Arrival, out: Floats) -> None:
        if arrival.note != MIXED:
            out[arrival.row, int(arrival.note)] += arrival.share
        else:
            for k in range(self.start[arrival.node], self.start[arrival.node + 1]):
                out[arrival.row, self.slot[k]] += arrival.share * self.share[k]


class NameLeaves(NamedTuple):
    root: Longs

    def arrive(self, arrival: Arrival, out: Longs) -> None:
        out[arrival.row, arrival.tree] = arrival.node - self.root[arrival.tree]


class Reached(NamedTuple):
    """The leaves that each row reaches, in the order of arrival, in CSR layout.

    As a sink, it counts each row's arrivals in `out`, and drops those that the row has no room for.
    """

    start: Longs  # (rows + 1)
    leaf: Ints  # a node; or, for a leaf of one class, the complement of that slot
    share: Floats

    def arrive(self, arrival: Arrival, out: Longs) -> None:
        place = self.start[arrival.row] + out[arrival.row, 0]
        out[arrival.row, 0] += 1
        if place < self.start[arrival.row + 1]:
            self.leaf[place] = arrival.node if arrival.note == MIXED else ~int(arrival.note)
            self.share[place] = arrival.share


Sink: TypeAlias = SumValues | SumShares | NameLeaves | Reached


@dispatched
def arrive(sink: Sink, arrival: Arrival, out: Floats | Longs) -> None:
    """Note in the row's line of `out` that it has reached a leaf."""
    sink.arrive(arrival, out)  # type: ignore[arg-type]


def leaf_notes(tree: Tree) -> Floats:
    """Return one number per node that most leaves' predictions need nothing beside.

    It is the value, or the leaf's only class, and is kept in place of the threshold to save a cache miss.
    """
    if not isinstance(tree.values, ClassShares):
        return tree.values[:, 0]
    start, slot, share, _ = tree.values
    single = np.flatnonzero(np.diff(start) == 1)
    single = single[share[start[single]] == 1]
    notes = np.full(tree.n_nodes, MIXED)
    notes[single] = slot[start[single]]
    return notes


def summing_sink(trees: Sequence[Tree]) -> tuple[SumValues | SumShares, int]:
    """Return the sink that adds up the trees' leaf values, and how many numbers a leaf has."""
    shares = [tree.values for tree in trees if isinstance(tree.values, ClassShares)]
    if shares:
        counts = np.concatenate([[0], *(np.diff(part.start) for part in shares)])
        slots, amounts = (np.concatenate([part[k] for part in shares]) for k in (1, 2))
        return SumShares(counts.cumsum(), slots, amounts), shares[0].n_slots
    width = trees[0].node_values().shape[1]
    values = np.concatenate([tree.node_values() for tree in trees]) if width > 1 else np.empty((0, 1))
    return SumValues(np.ascontiguousarray(values)), width
