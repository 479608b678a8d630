"""What a tree's nodes predict. Each kind of leaf is one class, behind the interface `Leaves`.

A node predicts a *line* of numbers, and a *slot* is a position in it: an output in regression, and otherwise a
class. With several outputs, their classes lie one after another.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, Self

import numpy as np
from scipy import sparse

from hornbeam.arrays import Array, Bools, Floats, Ints, Longs, for_kernel
from hornbeam.model.pooling import Children, ClassLists, pool_densely, pool_sparsely
from hornbeam.model.sinks import MIXED, Sink, SumShares, SumSlots, SumValues


class SparseLines(NamedTuple):
    """Lines of numbers in CSR layout. A slot that a line does not list holds zero."""

    start: Ints  # (lines + 1)
    slot: Ints  # of each entry
    value: Floats  # of each entry
    width: int  # the number of slots

    def matrix(self) -> sparse.csr_array:
        return sparse.csr_array((self.value, self.slot, self.start), (len(self.start) - 1, self.width))


class TreeShape(Protocol):
    """What leaves need to know of their `Tree`."""

    @property
    def is_leaf(self) -> Bools: ...

    @property
    def child_table(self) -> Children: ...

    def parents(self) -> Longs: ...

    def sum_along_paths(self, amounts: Array) -> Floats: ...

    def sum_over_subtrees(self, amounts: Array) -> Floats: ...


class Leaves(Protocol):
    """The predictions of one tree's nodes."""

    @property
    def width(self) -> int:
        """The number of slots."""

    def dense(self, tree: TreeShape) -> Floats:
        """Return a (nodes, slots) matrix."""

    def lines_at(self, tree: TreeShape, nodes: Array) -> SparseLines:
        """Return a line for each of any nodes. A line's slots are in no order."""

    def leaf_lines(self, tree: TreeShape) -> SparseLines:
        """Return a line for every node, as kernels take them. Those of inner nodes are empty."""

    def pruned(self, tree: TreeShape, cut: Bools, kept: Bools) -> Self:
        """Return the predictions of the nodes that are `kept`, where those that are `cut` have become leaves."""

    def largest(self) -> float:
        """Return a bound on the size of any number."""

    def divided(self, unit: float) -> Self:
        """Return the predictions in another unit."""

    def inline_values(self) -> Floats:
        """Return the number that prediction keeps in each leaf's packed node, for the `summing_sink` to read."""

    @classmethod
    def summing_sink(cls, trees: Sequence[Self]) -> Sink:
        """Return the sink that adds up the leaves of some trees."""


class Numbers(NamedTuple):
    """The same few numbers at every node, such as each output's mean."""

    numbers: Floats  # (nodes, outputs)

    @property
    def width(self) -> int:
        return int(self.numbers.shape[1])

    def dense(self, tree: TreeShape) -> Floats:
        return self.numbers

    def lines_at(self, tree: TreeShape, nodes: Array) -> SparseLines:
        """Every slot is listed, in order."""
        start = np.arange(len(nodes) + 1, dtype=np.int32) * np.int32(self.width)
        slot = np.tile(np.arange(self.width, dtype=np.int32), len(nodes))
        return SparseLines(start, slot, self.numbers[nodes].ravel(), self.width)

    def leaf_lines(self, tree: TreeShape) -> SparseLines:
        return SparseLines(*ClassShares.from_matrix(self.numbers * tree.is_leaf[:, None]))

    def pruned(self, tree: TreeShape, cut: Bools, kept: Bools) -> "Numbers":
        return Numbers(self.numbers[kept])

    def largest(self) -> float:
        return float(np.abs(self.numbers).max())

    def divided(self, unit: float) -> "Numbers":
        return Numbers(self.numbers / unit)

    def inline_values(self) -> Floats:
        return self.numbers[:, 0]

    @classmethod
    def summing_sink(cls, trees: Sequence["Numbers"]) -> Sink:
        numbers = np.concatenate([tree.numbers for tree in trees]) if trees[0].width > 1 else np.empty((0, 1))
        return SumValues(np.ascontiguousarray(numbers))


class OneSlot(NamedTuple):
    """A number at every node for one of several slots, as in a booster that has a tree for each class."""

    numbers: Floats  # (nodes, 1)
    slot: int
    n_slots: int

    @property
    def width(self) -> int:
        return self.n_slots

    def dense(self, tree: TreeShape) -> Floats:
        return np.where(np.arange(self.n_slots) == self.slot, self.numbers, 0.0)

    def lines_at(self, tree: TreeShape, nodes: Array) -> SparseLines:
        return self._in_slot(Numbers(self.numbers).lines_at(tree, nodes))

    def leaf_lines(self, tree: TreeShape) -> SparseLines:
        return self._in_slot(Numbers(self.numbers).leaf_lines(tree))

    def _in_slot(self, lines: SparseLines) -> SparseLines:
        return lines._replace(slot=np.full_like(lines.slot, self.slot), width=self.n_slots)

    def pruned(self, tree: TreeShape, cut: Bools, kept: Bools) -> "OneSlot":
        return self._replace(numbers=self.numbers[kept])

    def largest(self) -> float:
        return Numbers(self.numbers).largest()

    def divided(self, unit: float) -> "OneSlot":
        return self._replace(numbers=self.numbers / unit)

    def inline_values(self) -> Floats:
        return self.numbers[:, 0]

    @classmethod
    def summing_sink(cls, trees: Sequence["OneSlot"]) -> Sink:
        return SumSlots(np.array([tree.slot for tree in trees]))


class ClassShares(NamedTuple):
    """The non-zero class shares of each leaf, in CSR layout. An inner node's are pooled from its leaves'."""

    start: Ints  # (nodes + 1)
    slot: Ints  # the class of each entry
    share: Floats  # of the leaf's weight
    n_slots: int

    @classmethod
    def from_matrix(cls, shares: Floats | sparse.csr_array) -> "ClassShares":
        """Compress a (nodes, slots) matrix whose rows for inner nodes are zero."""
        rows = sparse.csr_array(shares, dtype=np.float64)
        return cls(rows.indptr.astype(np.int32), rows.indices.astype(np.int32), rows.data, rows.shape[1])

    def matrix(self) -> sparse.csr_array:
        return SparseLines(*self).matrix()

    @property
    def width(self) -> int:
        return int(self.n_slots)

    def dense(self, tree: TreeShape) -> Floats:
        shares, (start, slot, share, _) = np.zeros((len(self.start) - 1, self.width)), self.leaf_lines(tree)
        pool_densely(tree.child_table, tree.parents(), start, slot, share, shares)
        return shares

    def lines_at(self, tree: TreeShape, nodes: Array) -> SparseLines:
        children = tree.child_table
        is_inner, weight = children.n_branches[nodes] > 0, children.weight[nodes]
        if not is_inner.any():
            start, places = _gathered(self.start[nodes], self.start[nodes + 1] - self.start[nodes])
            return SparseLines(start, self.slot[places], self.share[places], self.width)
        lists = self._pooled(tree, np.flatnonzero(np.bincount(nodes[is_inner])))
        start, places = _gathered(lists.first[nodes], lists.size[nodes])
        totals = np.where(is_inner & (weight > 0), weight, 1.0).repeat(lists.size[nodes])
        return SparseLines(start, lists.slot[places], lists.amount[places] / totals, self.width)

    def _pooled(self, tree: TreeShape, inner: Longs) -> ClassLists:
        first, size = self.start[:-1].astype(np.int64), np.diff(self.start).astype(np.int64)
        used = len(self.slot)
        capacity = used + int(tree.sum_over_subtrees(size)[inner].clip(max=self.width).sum())
        slot, amount = np.empty(capacity, np.int32), np.empty(capacity)
        slot[:used], amount[:used] = self.slot, self.share
        lists = ClassLists(first, size, slot, amount, np.full(self.width, -1), np.empty_like(first))
        pool_sparsely(tree.child_table, inner, lists, used)
        return lists

    def leaf_lines(self, tree: TreeShape) -> SparseLines:
        start, slot = for_kernel(self.start, np.int32), for_kernel(self.slot, np.int32)
        return SparseLines(start, slot, for_kernel(self.share, np.float64), self.width)

    def pruned(self, tree: TreeShape, cut: Bools, kept: Bools) -> "ClassShares":
        nodes, weight = np.arange(len(kept)), tree.child_table.weight
        heirs = np.where(kept, nodes, tree.sum_along_paths((cut & kept) * nodes)).astype(np.int64)
        parts = np.divide(weight, weight[heirs], out=kept.astype(np.float64), where=~kept)
        merging = sparse.csr_array((parts, (heirs, nodes)), (len(nodes), len(nodes)))
        return ClassShares.from_matrix((merging[kept] @ self.matrix()).sorted_indices())

    def largest(self) -> float:
        return 1.0

    def divided(self, unit: float) -> "ClassShares":
        return self._replace(share=self.share / unit)

    def inline_values(self) -> Floats:
        """A leaf's only class, or else MIXED."""
        pure = np.flatnonzero(np.diff(self.start) == 1)
        pure = pure[self.share[self.start[pure]] == 1]
        values = np.full(len(self.start) - 1, MIXED)
        values[pure] = self.slot[self.start[pure]]
        return values

    @classmethod
    def summing_sink(cls, trees: Sequence["ClassShares"]) -> Sink:
        start = np.concatenate([[0], *(np.diff(tree.start) for tree in trees)]).cumsum()
        slot, share = np.concatenate([tree.slot for tree in trees]), np.concatenate([tree.share for tree in trees])
        return SumShares(start, slot, share)


def _gathered(starts: Array, sizes: Array) -> tuple[Ints, Array]:
    """Lay segments of an array end to end. Return where each then starts, and the positions to take."""
    bounds = np.zeros(len(sizes) + 1, np.int32)
    sizes.cumsum(out=bounds[1:])
    return bounds, (starts - bounds[:-1]).repeat(sizes) + np.arange(bounds[-1])
