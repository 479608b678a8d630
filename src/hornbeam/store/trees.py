"""Trees in a file. They are packed in batches, which keeps Python out of small trees and large ones in cache."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise
from typing import Any

import numpy as np

from hornbeam.arrays import Array, Floats, Ints, Longs
from hornbeam.model.leaves import ClassShares, Numbers
from hornbeam.model.tree import EVERY_BRANCH, LevelSplits, Tree
from hornbeam.store.container import Blocks, require
from hornbeam.store.guesses import Splits, Statistics, corrections, restore
from hornbeam.store.links import Tests, lay_out, link, list_starts
from hornbeam.store.numbers import owned, pack_floats, pack_integers, unpack_floats, unpack_integers, within
from hornbeam.threads import WORTH_A_THREAD, run_all

_BATCH_NODES = 1 << 17
_INT32 = 2**31


def pack_trees(trees: Sequence[Tree], blocks: Blocks) -> list[dict[str, Any]]:
    return [_pack_batch(batch, blocks) for batch in _batches(trees)]


def unpack_trees(batches: list[dict[str, Any]], blocks: Blocks) -> tuple[Tree, ...]:
    """Return trees that are sound in themselves. Whether they suit a schema is for the caller to check."""
    steps = WORTH_A_THREAD * (len(batches) > 1)
    unpacked = run_all(lambda batch: list(_Batch(batch, blocks).trees()), batches, None, steps)
    return tuple(chain.from_iterable(unpacked))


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
    return (int(tree.values.n_slots), 0) if isinstance(tree.values, ClassShares) else (0, tree.values.width)


def _join(parts: Iterable[Any], dtype: type = np.int32) -> Array:
    return np.concatenate([np.empty(0, dtype), *parts], dtype=dtype, casting="unsafe")


def _pack_batch(trees: list[Tree], blocks: Blocks) -> dict[str, Any]:
    sizes, (n_slots, n_outputs) = np.array([tree.n_nodes for tree in trees]), _widths(trees[0])
    feature = _join(tree.feature for tree in trees)
    inner, leaves = np.flatnonzero(feature >= 0), np.flatnonzero(feature < 0)
    first_child = (_join(tree.child for tree in trees) + np.repeat(sizes.cumsum() - sizes, sizes))[inner]
    n_branches = _join(tree.n_branches for tree in trees)[inner]
    splits = Splits(inner.astype(np.int32), (first_child - inner).astype(np.int32), n_branches)
    known = Statistics(
        _join(tree.n_rows for tree in trees),
        _join((tree.weight for tree in trees), np.float64),
        _join((tree.impurity for tree in trees), np.float64),
        _join((tree.node_values().ravel() for tree in trees if n_outputs), np.float64).reshape(
            len(feature), n_outputs
        ),
    )
    shares = [tree.values for tree in trees if isinstance(tree.values, ClassShares)]
    columns = {
        "sizes": sizes,
        "splits": (feature >= 0).view(np.int8),
        "feature": feature[inner],
        "child": splits.distance,
        "missing": _join(tree.missing for tree in trees)[inner],
        "threshold": _join((tree.threshold for tree in trees), np.float64)[inner],
        **{f"leaf_{name}": part[leaves].ravel() for name, part in known._asdict().items()},
        **{f"inner_{name}": part.ravel() for name, part in corrections(splits, known)._asdict().items()},
        "share_counts": _join(np.diff(part.start) for part in shares),
        "slot": _join(part.slot for part in shares),
        "share": _join((part.share for part in shares), np.float64),
        **_level_columns(trees, inner),
        "fine_counts": np.array([len(tree.fine_splits) for tree in trees]),
        "fine": _join(tree.fine_splits for tree in trees),
        **_count_columns(trees),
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


def _count_columns(trees: list[Tree]) -> dict[str, Array]:
    if not (lists := [tree.class_counts for tree in trees if tree.class_counts]):
        return {}
    sizes = (np.diff(tree.class_counts.start) if tree.class_counts else np.zeros(tree.n_nodes) for tree in trees)
    return {
        "counted_sizes": _join(sizes),
        "counted_slot": _join(part.slot for part in lists),
        "counted_rows": _join((part.share for part in lists), np.float64),
    }


def _starts(counts: Array) -> Longs:
    starts = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, dtype=np.int64, out=starts[1:])
    return starts


class _Batch:
    """Reads a batch. Every length and index is checked before it is used."""

    def __init__(self, packed: dict[str, Any], blocks: Blocks) -> None:
        self._packed, self._blocks = packed, blocks
        self.starts = _starts(self._integers("sizes", None, 1))
        self.n_nodes = int(self.starts[-1])
        require(0 < self.n_nodes < _INT32, "it has an impossible number of nodes")
        self.is_inner = self._integers("splits", self.n_nodes, 0, 2, np.int8).view(np.bool_)
        self.n_inner = int(np.count_nonzero(self.is_inner))
        self.spans = [slice(*ends) for ends in pairwise(self.starts.tolist())]
        self.n_slots, self.n_outputs = packed["n_slots"], packed["n_outputs"]
        widths = sorted((self.n_slots, self.n_outputs))
        require({*map(type, widths)} == {int} and 0 == widths[0] < widths[1] < _INT32, "leaves predict nothing")

    def _integers(
        self, name: str, count: int | None, low: int = 0, stop: int = _INT32, dtype: type = np.int32
    ) -> Array:
        values = unpack_integers(self._packed[name], self._blocks, count)
        require(within(values, low, stop), f"a tree's {name!r} is out of range")
        return owned(values, dtype)

    def _floats(self, name: str, count: int) -> Floats:
        return unpack_floats(self._packed[name], self._blocks, count)

    def trees(self) -> Iterator[Tree]:
        count, corrected = self.n_inner, self._corrections()  # their length bounds the memory of the values
        inner, tests, known = lay_out(self.is_inner, self._leaf_statistics())
        threshold = self._floats("threshold", count)
        n_branches, level_splits = self._level_splits(inner, np.isnan(threshold))
        splits = Splits(inner, self._integers("child", count, 1), n_branches)
        missing = self._integers("missing", count, EVERY_BRANCH)
        link(
            self.starts,
            splits,
            Tests(self._integers("feature", count), threshold, splits.distance, missing),
            tests,
        )
        restore(splits, known, corrected)
        _check_weights(splits, known, np.flatnonzero(missing == EVERY_BRANCH))
        columns = [[column[span] for span in self.spans] for column in (*tests, *known[:-1])]
        values = self._shares() if self.n_slots else [Numbers(known.values[span]) for span in self.spans]
        extras = level_splits, self._orders(), self._fine_splits(), self._class_counts()
        return map(Tree, *columns, values, *extras)

    def _leaf_statistics(self) -> Statistics:
        count = self.n_nodes - self.n_inner
        return Statistics(
            self._integers("leaf_n_rows", count),
            self._floats("leaf_weight", count),
            self._floats("leaf_impurity", count),
            self._floats("leaf_values", count * self.n_outputs).reshape(count, self.n_outputs),
        )

    def _corrections(self) -> Statistics:
        count = self.n_inner
        weight, impurity, values = (
            owned(unpack_integers(self._packed[f"inner_{name}"], self._blocks, count * size), np.int64)
            for name, size in (("weight", 1), ("impurity", 1), ("values", self.n_outputs))
        )
        n_rows = self._integers("inner_n_rows", count, -_INT32)
        return Statistics(n_rows, weight, impurity, values.reshape(count, self.n_outputs))

    def _shares(self) -> list[ClassShares]:
        starts = list_starts(self.starts, self._integers("share_counts", self.n_nodes))
        slot = self._integers("slot", starts[1][-1], 0, self.n_slots)
        share = self._floats("share", len(slot))
        require(within(share, 0, 1.001), "a class has an impossible share")
        return [ClassShares(*parts, self.n_slots) for parts in self._by_tree(starts, slot, share)]

    def _class_counts(self) -> Sequence[ClassShares | None]:
        if "counted_sizes" not in self._packed:
            return [None] * len(self.spans)
        sizes = self._integers("counted_sizes", self.n_nodes)
        require(not sizes[self.is_inner].any(), "a split counts rows of its own")
        starts = list_starts(self.starts, sizes)
        slot = self._integers("counted_slot", starts[1][-1], 0, self.n_slots)
        rows = self._floats("counted_rows", len(slot))
        require(within(rows, 0, _INT32), "a class has an impossible number of rows")
        lists = self._by_tree(starts, slot, rows)
        return [ClassShares(*parts, self.n_slots) if len(parts[1]) else None for parts in lists]

    def _by_tree(
        self, starts: tuple[Ints, Longs], one: Array, other: Array
    ) -> Iterator[tuple[Ints, Array, Array]]:
        """Cut two lists into those of each tree, in CSR layout. `starts` is from `list_starts`."""
        by_node, by_tree = starts
        for tree, (span, (low, high)) in enumerate(zip(self.spans, pairwise(by_tree.tolist()), strict=True)):
            yield by_node[span.start + tree : span.stop + tree + 1], one[low:high], other[low:high]

    def _level_splits(self, inner: Ints, lists_levels: Array) -> tuple[Ints, Sequence[LevelSplits | None]]:
        """Return each inner node's number of branches, and each tree's lists of levels."""
        n_branches = np.full(len(inner), 2, np.int32)
        if not lists_levels.any():
            return n_branches, [None] * len(self.spans)
        counts = self._integers("level_counts", len(inner))
        require(np.array_equal(counts > 0, lists_levels), "a node has both a threshold and levels, or neither")
        by_node = np.zeros(self.n_nodes, np.int32)
        by_node[inner] = counts
        starts = list_starts(self.starts, by_node)
        level, branch = (self._integers(name, starts[1][-1], 0, _INT32 - 1) for name in ("level", "branch"))
        firsts = _starts(counts[lists_levels])[:-1]
        rises = np.diff(level, prepend=-1) > 0
        rises[firsts] = True
        require(rises.all(), "a node's levels are out of order")
        n_branches[lists_levels] = np.maximum.reduceat(branch, firsts) + 1
        lists = self._by_tree(starts, level, branch)
        return n_branches, [LevelSplits(*parts) if len(parts[1]) else None for parts in lists]

    def _orders(self) -> list[dict[int, Ints]]:
        firsts = _starts(self._integers("order_counts", len(self.spans))).tolist()
        features = self._integers("order_feature", firsts[-1]).tolist()
        starts = _starts(self._integers("order_sizes", firsts[-1])).tolist()
        places = self._integers("order", starts[-1], -_INT32)
        tables = [places[start:stop] for start, stop in pairwise(starts)]
        return [dict(zip(features[low:high], tables[low:high], strict=True)) for low, high in pairwise(firsts)]

    def _fine_splits(self) -> list[tuple[int, ...]]:
        counts = self._integers("fine_counts", len(self.spans))
        firsts = _starts(counts).tolist()
        nodes = self._integers("fine", firsts[-1])
        require((nodes < np.diff(self.starts).repeat(counts)).all(), "a tree lists a split that it does not have")
        return [tuple(nodes[low:high].tolist()) for low, high in pairwise(firsts)]


def _check_weights(splits: Splits, known: Statistics, dividing: Longs) -> None:
    require(known.weight.min() >= 0 and known.n_rows.min() >= 0, "a node has a negative weight")
    if not len(dividing):
        return
    # A row that is divided among the branches needs one that takes a share of it.
    counts = splits.n_branches[dividing]
    starts = _starts(counts)
    first_child = splits.node[dividing] + splits.distance[dividing]
    children = np.repeat(first_child - starts[:-1], counts) + np.arange(starts[-1])
    totals = np.bincount(np.repeat(np.arange(len(dividing)), counts), known.weight[children])
    require(within(totals, 5e-324, np.inf), "a node divides rows among branches that have no weight")
