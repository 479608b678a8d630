"""What some of a tree's nodes predict, in room that does not grow with the classes that they lack."""

from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Array, Floats, Ints, Longs
from hornbeam.inspect.reading.decisions import expected_costs
from hornbeam.jit import short_loop_kernel
from hornbeam.model.decisions import choose
from hornbeam.model.model import Model
from hornbeam.model.tree import Tree


class _Leaders(NamedTuple):
    """Each field is a (lines, outputs) matrix."""

    position: Longs  # of the likeliest class
    first: Floats  # its share
    second: Floats  # the next largest share


class NodeShares:
    """The class shares of some `nodes` of a classifier's tree. Matrices have a line for each of those.

    Without `nodes`, every node has a line, and those of inner nodes are empty.
    """

    def __init__(self, model: Model, tree: Tree, nodes: Array | list[int] | None = None) -> None:
        self._model, self._lines = model, tree.leaf_lines()
        self.nodes = self._line_of = np.arange(tree.n_nodes)
        if nodes is not None:
            self.nodes = np.array(nodes, np.int64)
            self._lines = tree.lines_at(self.nodes)
            self._line_of[self.nodes] = np.arange(len(self.nodes))

    def listed(self, node: int) -> tuple[Ints, Floats]:
        """Return the slots of the classes that a node has, and their shares."""
        start, slot, share, _ = self._lines
        line = self._line_of.item(node)
        own = slice(start.item(line), start.item(line + 1))
        return slot[own], share[own]

    def of(self, node: int) -> Floats:
        """Return a node's share of every class, the outputs side by side."""
        shares, (slots, listed) = np.zeros(self._lines.width), self.listed(node)
        shares[slots] = listed
        return shares

    def choice(self, node: int) -> list[int]:
        """Return the position of a node's class in each output."""
        chosen: list[int] = self.choices[self._line_of.item(node)].tolist()
        return chosen

    def certainty(self, node: int) -> float:
        """Return how clear the class of a node's first output is, from 0 for a tie to 1 for a pure node."""
        if (decision := self._model.decision) is not None:
            least, next_least = np.sort(expected_costs(self.of(node)[None], decision)[0])[:2].tolist()
            return float(1 - least / next_least) if next_least else 0.0
        line = self._line_of.item(node)
        first, second = self._leaders.first.item(line, 0), self._leaders.second.item(line, 0)
        return min((first - second) / (1 - second), 1.0)

    @cached_property
    def choices(self) -> Longs:
        """The position of each node's class, as a (nodes, outputs) matrix."""
        if (costs := self._model.decision) is None:
            return self._leaders.position
        return choose(self._lines.matrix().toarray(), costs)[:, None]

    @cached_property
    def confidences(self) -> Floats:
        """The share of each of the `choices`."""
        return self._leaders.first if self._model.decision is None else self.shares_of(self.choices[:, 0])[:, None]

    def shares_of(self, slots: Array) -> Floats:
        """Return each node's share of one class of its own."""
        start, slot, share, _ = self._lines
        lines = np.arange(len(slots)).repeat(start[1:] - start[:-1])
        return np.asarray(np.bincount(lines, share * (slot == slots[lines]), len(slots)), np.float64)

    @cached_property
    def _leaders(self) -> _Leaders:
        start, slot, share, _ = self._lines
        ends = np.array([0, *accumulate(map(len, self._model.classes or ()))])
        shape = len(self.nodes), len(ends) - 1
        leaders = _Leaders(np.zeros(shape, np.int64), np.zeros(shape), np.zeros(shape))
        _find_leaders(_plain(start), _plain(slot), _plain(share), ends, leaders)
        return leaders


def _plain(values: Array) -> Array:
    """A read-only array, as in a model that was read from a file, would compile the kernel again."""
    return values if values.flags.writeable else values.copy()


@short_loop_kernel
def _find_leaders(start: Ints, slot: Ints, share: Floats, ends: Longs, out: _Leaders) -> None:
    """Find each output's likeliest class, the first among equals, and the two largest shares."""
    leader, first, second = out
    for line in range(len(leader)):
        for k in range(start[line], start[line + 1]):
            output = 0
            while slot[k] >= ends[output + 1]:
                output += 1
            position, best = slot[k] - ends[output], first[line, output]
            second[line, output] = max(second[line, output], min(share[k], best))
            if share[k] > best or (share[k] == best and position < leader[line, output]):
                leader[line, output], first[line, output] = position, share[k]
