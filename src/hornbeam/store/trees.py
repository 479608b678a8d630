"""Trees in a file. They are packed in batches, which keeps Python out of small trees and large ones in cache."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from hornbeam.arrays import Array, Floats, Ints, Longs
from hornbeam.model.tree import EVERY_BRANCH, LEAF, ClassShares, LevelSplits, Tree
from hornbeam.store.container import Blocks, require
from hornbeam.store.guesses import Splits, Statistics, corrections, restore
from hornbeam.store.numbers import pack_floats, pack_integers, unpack_floats, unpack_integers, within

_BATCH_NODES = 1 << 17
_INT32 = 2**31


def pack_trees(trees: Sequence[Tree], blocks: Blocks) -> list[dict[str, Any]]:
    return [_pack_batch(batch, blocks) for batch in _batches(trees)]


def unpack_trees(batches: list[dict[str, Any]], blocks: Blocks) -> tuple[Tree, ...]:
    """Return trees that are sound in themselves. Whether they suit a schema is for the caller to check."""
    return tuple(tree for batch in batches for tree in _Batch(batch, blocks).trees())


def _batches(trees: Sequence[Tree]) -> Iterator[list[Tree]]:
    batch: list[Tree] = []
    size = 0
    for tree in trees:
        if batch and (size >= _BATCH_NODES or _widths(tree) != _widths(batch[0])):
            yield batch
            batch, size = [], 0
        batch.append(tree)
        size += tree.n_nodes
    yield batch


def _widths(tree: Tree) -> tuple[int, int]:
    """Return the number of class slots and of numeric outputs. One of them is zero."""
    return (int(tree.values.n_slots), 0) if isinstance(tree.values, ClassShares) else (0, tree.values.shape[1])


def _join(parts: Iterable[Any], dtype: type = np.int32) -> Array:
    return np.concatenate([np.empty(0, dtype), *parts], dtype=dtype, casting="unsafe")


def _pack_batch(trees: list[Tree], blocks: Blocks) -> dict[str, Any]:
    sizes, (n_slots, n_outputs) = np.array([tree.n_nodes for tree in trees]), _widths(trees[0])
    feature = _join(tree.feature for tree in trees)
    inner, leaves = np.flatnonzero(feature >= 0), np.flatnonzero(feature < 0)
    first_child = (_join(tree.child for tree in trees) + np.repeat(sizes.cumsum() - sizes, sizes))[inner]
    splits = Splits(inner, first_child, _join((tree.n_branches for tree in trees), np.int64)[inner])
    known = Statistics(
        _join(tree.n_rows for tree in trees),
        _join((tree.weight for tree in trees), np.float64),
        _join((tree.impurity for tree in trees), np.float64),
        _join((np.ravel(tree.values) for tree in trees if n_outputs), np.float64).reshape(len(feature), n_outputs),
    )
    shares = [tree.values for tree in trees if isinstance(tree.values, ClassShares)]
    columns = {
        "sizes": sizes,
        "splits": (feature >= 0).view(np.int8),
        "feature": feature[inner],
        "child": first_child - inner,
        "missing": _join(tree.missing for tree in trees)[inner],
        "threshold": _join((tree.threshold for tree in trees), np.float64)[inner],
        **{f"leaf_{name}": part[leaves].ravel() for name, part in known._asdict().items()},
        **{f"inner_{name}": part.ravel() for name, part in corrections(splits, known)._asdict().items()},
        "share_counts": _join(np.diff(part.start) for part in shares),
        "slot": _join(part.slot for part in shares),
        "share": _join((part.share for part in shares), np.float64),
        **_level_columns(trees, inner),
    }
    return {"n_slots": n_slots, "n_outputs": n_outputs} | {
        name: (pack_floats if column.dtype.kind == "f" else pack_integers)(column, blocks)
        for name, column in columns.items()
    }


def _level_columns(trees: list[Tree], inner: Longs) -> dict[str, Array]:
    lists = [tree.level_splits for tree in trees if tree.level_splits]
    counts = (np.diff(tree.level_splits.start) if tree.level_splits else np.zeros(tree.n_nodes) for tree in trees)
    return {
        "level_counts": _join(counts)[inner] if lists else _join([]),
        "level": _join(part.level for part in lists),
        "branch": _join(part.branch for part in lists),
        "order_counts": np.array([len(tree.level_orders) for tree in trees]),
        "order_feature": _join(list(tree.level_orders) for tree in trees),
        "order_sizes": _join(list(map(len, tree.level_orders.values())) for tree in trees),
        "order": _join(order for tree in trees for order in tree.level_orders.values()),
    }


def _starts(counts: Longs) -> Longs:
    starts = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=starts[1:])
    return starts


class _Batch:
    """Reads a batch. Every length and index is checked before it is used."""

    def __init__(self, packed: dict[str, Any], blocks: Blocks) -> None:
        self._packed, self._blocks = packed, blocks
        self.starts = _starts(self._integers("sizes", None, 1))
        self.n_nodes = int(self.starts[-1])
        require(0 < self.n_nodes < _INT32, "it has an impossible number of nodes")
        is_inner = self._integers("splits", self.n_nodes, 0, 2).astype(bool)
        self.inner, self.leaves = np.flatnonzero(is_inner), np.flatnonzero(~is_inner)
        self.spans = list(pairwise(self.starts.tolist()))
        self.n_slots, self.n_outputs = packed["n_slots"], packed["n_outputs"]
        widths = sorted((self.n_slots, self.n_outputs))
        require({*map(type, widths)} == {int} and 0 == widths[0] < widths[1] < _INT32, "leaves predict nothing")

    def _integers(self, name: str, count: int | None, low: int = 0, stop: int = _INT32) -> Longs:
        values = unpack_integers(self._packed[name], self._blocks, count)
        require(within(values, low, stop), f"a tree's {name!r} is out of range")
        return values

    def _floats(self, name: str, count: int) -> Floats:
        return unpack_floats(self._packed[name], self._blocks, count)

    def _spread(self, values: Array, nodes: Longs, elsewhere: float, dtype: type) -> Array:
        """Return an array with an item for every node."""
        spread: Array = np.full((self.n_nodes, *values.shape[1:]), elsewhere, dtype)
        spread[nodes] = values.astype(dtype, copy=False)
        return spread

    def trees(self) -> Iterator[Tree]:
        inner, count = self.inner, len(self.inner)
        threshold = self._floats("threshold", count)
        n_branches, level_splits = self._level_splits(np.isnan(threshold))
        splits = Splits(inner, inner + self._integers("child", count, 1), n_branches)
        child = self._checked_children(splits)
        missing = self._integers("missing", count, EVERY_BRANCH)
        require((missing < n_branches).all(), "missing values take a branch that does not exist")
        known = self._statistics(splits)
        _check_weights(splits, known, np.flatnonzero(missing == EVERY_BRANCH))
        columns = (
            self._spread(self._integers("feature", count), inner, LEAF, np.int32),
            self._spread(threshold, inner, np.nan, np.float64),
            self._spread(child, inner, 0, np.int32),
            self._spread(missing, inner, 0, np.int32),
            *known[:3],
        )
        values = self._shares() if self.n_slots else [known.values[start:stop] for start, stop in self.spans]
        for (start, stop), *rest in zip(self.spans, values, level_splits, self._orders(), strict=True):
            parts: list[Any] = [column[start:stop] for column in columns] + rest
            yield Tree(*parts)

    def _checked_children(self, splits: Splits) -> Longs:
        """Check that every node but the roots has one parent, in its own tree. Return each tree's own numbers."""
        inner_counts = np.diff(np.searchsorted(splits.node, self.starts))
        first, last = splits.first_child, splits.first_child + splits.n_branches - 1
        require((last < np.repeat(self.starts[1:], inner_counts)).all(), "a child lies outside its tree")
        require(splits.n_branches.sum() == self.n_nodes - len(self.spans), "its nodes do not form trees")
        reached, wide = np.zeros(self.n_nodes, bool), np.flatnonzero(splits.n_branches > 2)
        reached[self.starts[:-1]] = reached[first] = reached[last] = True
        reached[_children_of(splits, wide)] = True
        require(reached.all(), "its nodes do not form trees")
        return first - np.repeat(self.starts[:-1], inner_counts)

    def _statistics(self, splits: Splits) -> Statistics:
        leaves, n_leaves, n_inner, width = self.leaves, len(self.leaves), len(self.inner), self.n_outputs
        values = self._floats("leaf_values", n_leaves * width)
        known = Statistics(
            self._spread(self._integers("leaf_n_rows", n_leaves), leaves, 0, np.int32),
            self._spread(self._floats("leaf_weight", n_leaves), leaves, 0, np.float64),
            self._spread(self._floats("leaf_impurity", n_leaves), leaves, 0, np.float64),
            self._spread(values if width == 1 else values.reshape(n_leaves, width), leaves, 0, np.float64).reshape(
                self.n_nodes, width
            ),
        )
        n_rows, weight, impurity, values = (
            unpack_integers(self._packed[f"inner_{name}"], self._blocks, n_inner * size)
            for name, size in zip(Statistics._fields, (1, 1, 1, width), strict=True)
        )
        flips = Statistics(n_rows.astype(np.int32), weight, impurity, values.reshape(n_inner, width))
        restore(splits, known, flips)
        return known

    def _shares(self) -> list[ClassShares]:
        start = _starts(self._integers("share_counts", self.n_nodes))
        slot = self._integers("slot", start[-1], 0, self.n_slots).astype(np.int32)
        share = self._floats("share", len(slot))
        require(within(share, 0, 1.001), "a class has an impossible share")
        return [ClassShares(*parts, self.n_slots) for parts in self._by_tree(start, slot, share)]

    def _by_tree(self, start: Longs, one: Array, other: Array) -> Iterator[tuple[Ints, Array, Array]]:
        """Cut two lists in CSR layout into those of each tree."""
        require(start[-1] < _INT32, "a list is too long")
        narrow, ends = start.astype(np.int32), pairwise(start[self.starts].tolist())
        for (first, stop), (low, high) in zip(self.spans, ends, strict=True):
            yield narrow[first : stop + 1] - low, one[low:high], other[low:high]

    def _level_splits(self, lists_levels: Array) -> tuple[Longs, Sequence[LevelSplits | None]]:
        """Return each inner node's number of branches, and each tree's lists of levels."""
        n_branches = np.full(len(self.inner), 2)
        if not lists_levels.any():
            return n_branches, [None] * len(self.spans)
        counts = self._integers("level_counts", len(self.inner))
        require(np.array_equal(counts > 0, lists_levels), "a node has both a threshold and levels, or neither")
        start = _starts(self._spread(counts, self.inner, 0, np.int64))
        level, branch = (self._integers(name, start[-1]).astype(np.int32) for name in ("level", "branch"))
        firsts = start[self.inner[lists_levels]]
        rises = np.diff(level, prepend=-1) > 0
        rises[firsts] = True
        require(rises.all(), "a node's levels are out of order")
        n_branches[lists_levels] = np.maximum.reduceat(branch, firsts).astype(np.int64) + 1
        lists = self._by_tree(start, level, branch)
        return n_branches, [LevelSplits(*parts) if len(parts[1]) else None for parts in lists]

    def _orders(self) -> list[dict[int, Ints]]:
        firsts = _starts(self._integers("order_counts", len(self.spans))).tolist()
        features = self._integers("order_feature", firsts[-1]).tolist()
        starts = _starts(self._integers("order_sizes", firsts[-1])).tolist()
        places = self._integers("order", starts[-1], -_INT32).astype(np.int32)
        tables = [places[start:stop] for start, stop in pairwise(starts)]
        return [dict(zip(features[low:high], tables[low:high], strict=True)) for low, high in pairwise(firsts)]


def _children_of(splits: Splits, chosen: Longs) -> Longs:
    counts = splits.n_branches[chosen]
    starts = _starts(counts)
    return np.repeat(splits.first_child[chosen] - starts[:-1], counts) + np.arange(starts[-1])


def _check_weights(splits: Splits, known: Statistics, dividing: Longs) -> None:
    require(known.weight.min() >= 0 and known.n_rows.min() >= 0, "a node has a negative weight")
    # A row that is divided among the branches needs one that takes a share of it.
    owners = np.repeat(np.arange(len(dividing)), splits.n_branches[dividing])
    totals = np.bincount(owners, known.weight[_children_of(splits, dividing)])
    require(within(totals, 5e-324, np.inf), "a node divides rows among branches that have no weight")
