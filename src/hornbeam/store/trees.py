"""Trees in a file. They are packed in batches, which keeps Python out of small trees and large ones in cache."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, pairwise, starmap
from typing import Any

import numpy as np

from hornbeam.arrays import Array, Floats, Ints, Longs, for_kernel
from hornbeam.model.leaves import ClassShares, Leaves, Numbers, OneSlot
from hornbeam.model.routing import distinct_orders
from hornbeam.model.steps import Steps
from hornbeam.model.tree import EVERY_BRANCH, LevelSplits, Tree
from hornbeam.store.container import Blocks, require, unknown
from hornbeam.store.delta_coding import Splits, Statistics, decode_deltas, encode_deltas
from hornbeam.store.layout import Tests, connect, lay_out, list_starts
from hornbeam.store.numbers import pack_floats, pack_integers, unpack_floats, unpack_integers, within
from hornbeam.threads import WORTH_A_THREAD, run_all

_BATCH_NODES = 1 << 17
_INT32 = 2**31
_SHARES = ("share_counts", "slot", "share")
_CLASS_COUNTS = ("counted_sizes", "counted_slot", "counted_rows")
_STEPS = ("step_counts", "step_at", "step_rise")
_LEVELS = ("level_counts", "level", "branch")
_ENTRIES = {
    *("n_slots", "n_outputs", "leaves", "sizes", "splits", "feature", "child", "missing", "threshold"),
    *(f"{place}_{name}" for place in ("leaf", "inner") for name in ("n_rows", "weight", "impurity", "values")),
    *(*_SHARES, *_CLASS_COUNTS, *_LEVELS, *_STEPS, "hazards"),
    *("width", "tree_slot", "order_table"),
    *("order_counts", "order_feature", "order_sizes", "order", "fine_counts", "fine"),
}


def pack_trees(trees: Sequence[Tree], blocks: Blocks, write: Callable[[Any], Any]) -> list[dict[str, Any]]:
    """Leaves other than `Numbers`, `OneSlot` and `ClassShares` are records, and are left to `write`."""
    return [_pack_batch(batch, blocks, write) for batch in _batches(trees)]


def unpack_trees(batches: list[dict[str, Any]], blocks: Blocks, read: Callable[[Any], Any]) -> tuple[Tree, ...]:
    """Return trees that are sound in themselves. Whether they suit a model is for the caller to check."""
    pairs = [(batch, read(batch.get("leaves"))) for batch in batches]  # records must be read in order
    steps = WORTH_A_THREAD * (len(batches) > 1)
    unpacked = run_all(lambda pair: _Batch(pair[0], blocks).trees(pair[1]), pairs, None, steps)
    return tuple(chain.from_iterable(unpacked))


def _batches(trees: Sequence[Tree]) -> Iterator[list[Tree]]:
    batch: list[Tree] = []
    size = 0
    for tree in trees:
        if size >= _BATCH_NODES:
            yield batch
            batch, size = [], 0
        batch.append(tree)
        size += tree.n_nodes
    yield batch


def _join(parts: Iterable[Any], dtype: type = np.int32) -> Array:
    return np.concatenate([np.empty(0, dtype), *parts], dtype=dtype, casting="unsafe")


def _pack_batch(trees: list[Tree], blocks: Blocks, write: Callable[[Any], Any]) -> dict[str, Any]:
    sizes, values = np.array([tree.n_nodes for tree in trees]), [tree.values for tree in trees]
    n_slots = values[0].width * (type(values[0]) is ClassShares)
    lines = [own.numbers for own in values if isinstance(own, Numbers | OneSlot)]
    n_outputs = lines[0].shape[1] if lines else 0
    feature = _join(tree.feature for tree in trees)
    inner, leaves = np.flatnonzero(feature >= 0), np.flatnonzero(feature < 0)
    first_child = (_join(tree.child for tree in trees) + np.repeat(sizes.cumsum() - sizes, sizes))[inner]
    n_branches = _join(tree.n_branches for tree in trees)[inner]
    splits = Splits(inner.astype(np.int32), (first_child - inner).astype(np.int32), n_branches)
    numbers = _join((own.ravel() for own in lines), np.float64)
    known = Statistics(
        _join(tree.n_rows for tree in trees),
        _join((tree.weight for tree in trees), np.float64),
        _join((tree.impurity for tree in trees), np.float64),
        numbers.reshape(len(feature), n_outputs),
    )
    columns = {
        "sizes": sizes,
        "splits": (feature >= 0).view(np.int8),
        "feature": feature[inner],
        "child": splits.distance,
        "missing": _join(tree.missing for tree in trees)[inner],
        "threshold": _join((tree.threshold for tree in trees), np.float64)[inner],
        **{f"leaf_{name}": part[leaves].ravel() for name, part in known._asdict().items()},
        **{f"inner_{name}": part.ravel() for name, part in encode_deltas(splits, known)._asdict().items()},
        **_list_columns(_SHARES, values if n_slots else [], sizes),
        **_list_columns(_CLASS_COUNTS, [tree.class_counts for tree in trees], sizes),
        **_list_columns(_LEVELS, [tree.level_splits for tree in trees], sizes, inner),
        **_list_columns(_STEPS, [tree.steps for tree in trees], sizes, leaves),
        "hazards": _join([[tree.steps.is_hazard for tree in trees if tree.steps]]),
        **_order_columns(trees),
        "tree_slot": _join([[own.slot for own in values if isinstance(own, OneSlot)]]),
        "fine_counts": np.array([len(tree.fine_splits) for tree in trees]),
        "fine": _join(tree.fine_splits for tree in trees),
    }
    widths: dict[str, Any] = {"n_slots": n_slots, "n_outputs": n_outputs}
    widths |= {"width": values[0].width} if isinstance(values[0], OneSlot) else {}
    packed = widths if n_slots or n_outputs else {"leaves": write(values)}
    for name, column in columns.items():
        if len(column):
            packed[name] = (pack_floats if column.dtype.kind == "f" else pack_integers)(column, blocks)
    return packed


def _order_columns(trees: list[Tree]) -> dict[str, Array]:
    """Each table is written once. If trees share any, `order_table` says which each of their orders is."""
    tables = distinct_orders(trees)
    table_of = {key: k for k, key in enumerate(tables)}
    used = [table_of[id(order)] for tree in trees for order in tree.level_orders.values()]
    return {
        "order_counts": np.array([len(tree.level_orders) for tree in trees]),
        "order_feature": _join(list(tree.level_orders) for tree in trees),
        "order_table": _join([used] if len(used) > len(tables) else []),
        "order_sizes": _join([list(map(len, tables.values()))]),
        "order": _join(tables.values()),
    }


def _list_columns(names: Sequence[str], lists: list[Any], sizes: Array, nodes: Any = ...) -> dict[str, Array]:
    """Join the trees' pairs of lists in CSR layout, where they have any, into lengths by node and the items."""
    if not (present := [own for own in lists if own]):
        return {}
    lengths = _join(np.diff(own[0]) if own else np.zeros(size) for own, size in zip(lists, sizes, strict=True))
    items = (np.concatenate([own[k] for own in present]) for k in (1, 2))
    return dict(zip(names, (lengths[nodes], *items), strict=True))


def _starts(counts: Array) -> Longs:
    return np.concatenate([[0], counts.cumsum(dtype=np.int64)])


class _Batch:
    """Reads a batch. Every length and index is checked before it is used."""

    def __init__(self, packed: dict[str, Any], blocks: Blocks) -> None:
        if others := packed.keys() - _ENTRIES:
            raise unknown(f"the field {min(others)!r} in a tree")
        self._packed, self._blocks = packed, blocks
        self.starts = _starts(self._integers("sizes", None, 1))
        self.n_nodes = int(self.starts[-1])
        require(0 < self.n_nodes < _INT32, "it has an impossible number of nodes")
        self.is_inner = self._integers("splits", self.n_nodes, 0, 2, np.int8).view(np.bool_)
        self.n_inner = int(np.count_nonzero(self.is_inner))
        self.spans = [slice(*ends) for ends in pairwise(self.starts.tolist())]
        self.n_slots, self.n_outputs = packed.get("n_slots", 0), packed.get("n_outputs", 0)
        low, high = sorted((self.n_slots, self.n_outputs))
        require(type(low) is type(high) is int and 0 == low <= high < _INT32, "the leaves' width is impossible")

    def _integers(
        self, name: str, count: int | None, low: int = 0, stop: int = _INT32, dtype: Any = "i4"
    ) -> Array:
        values = unpack_integers(self._packed.get(name), self._blocks, count)
        require(within(values, low, stop), f"a tree's {name!r} is out of range")
        return for_kernel(values, dtype)

    def _floats(self, name: str, count: int) -> Floats:
        return unpack_floats(self._packed.get(name), self._blocks, count)

    def trees(self, leaves: Sequence[Leaves | None] | None) -> list[Tree]:
        count, deltas = self.n_inner, self._deltas()  # their length bounds the memory of the values
        inner, tests, known = lay_out(self.is_inner, self._leaf_statistics())
        threshold = self._floats("threshold", count)
        n_branches, level_splits = self._level_splits(inner, np.isnan(threshold))
        splits = Splits(inner, self._integers("child", count, 1), n_branches)
        feature, missing = self._integers("feature", count), self._integers("missing", count, EVERY_BRANCH)
        connect(self.starts, splits, Tests(feature, threshold, splits.distance, missing), tests)
        decode_deltas(splits, known, deltas)
        _check_weights(splits, known, np.flatnonzero(missing == EVERY_BRANCH))
        columns = [[column[span] for span in self.spans] for column in (*tests, *known[:-1])]
        if self.n_slots:
            leaves = self._class_lists(_SHARES, 1.001)
        elif "width" in self._packed:
            width = self._packed["width"]
            require(
                type(width) is int and width < _INT32 and self.n_outputs == 1, "the leaves' width is impossible"
            )
            slots = self._integers("tree_slot", len(self.spans), 0, width).tolist()
            leaves = [OneSlot(known.values[span], k, width) for span, k in zip(self.spans, slots, strict=True)]
        elif self.n_outputs:
            leaves = [Numbers(known.values[span]) for span in self.spans]
        absent = [None] * len(self.spans)
        class_counts = self._class_lists(_CLASS_COUNTS, _INT32) if _CLASS_COUNTS[0] in self._packed else absent
        extras = level_splits or absent, self._orders(), self._fine_splits(), class_counts, self._steps() or absent
        return list(starmap(Tree, zip(*columns, leaves or (), *extras, strict=True)))

    def _leaf_statistics(self) -> Statistics:
        count = self.n_nodes - self.n_inner
        return Statistics(
            self._integers("leaf_n_rows", count),
            self._floats("leaf_weight", count),
            self._floats("leaf_impurity", count),
            self._floats("leaf_values", count * self.n_outputs).reshape(count, self.n_outputs),
        )

    def _deltas(self) -> Statistics:
        counts = {"weight": self.n_inner, "impurity": self.n_inner, "values": self.n_inner * self.n_outputs}
        parts = (unpack_integers(self._packed.get(f"inner_{name}"), self._blocks, n) for name, n in counts.items())
        weight, impurity, values = (for_kernel(part, np.int64) for part in parts)
        n_rows = self._integers("inner_n_rows", self.n_inner, -_INT32)
        return Statistics(n_rows, weight, impurity, values.reshape(self.n_inner, self.n_outputs))

    def _class_lists(self, names: Sequence[str], stop: float) -> Sequence[ClassShares | None]:
        """Return each tree's amounts by leaf and class, which are below `stop`."""
        lengths = self._integers(names[0], self.n_nodes)
        parts, count = list_starts(self.starts, lengths)
        slot, amounts = self._integers(names[1], count, 0, self.n_slots), self._floats(names[2], count)
        require(within(amounts, 0, stop), f"a tree's {names[2]!r} is out of range")
        require(names is _SHARES or not lengths[self.is_inner].any(), "a split counts rows of its own")
        lists = (ClassShares(start, slot[items], amounts[items], self.n_slots) for start, items in parts)
        return [own if names is _SHARES or len(own.slot) else None for own in lists]

    def _steps(self) -> list[Steps]:
        """Either every tree of a batch has steps, or none."""
        if "hazards" not in self._packed:
            return []
        kinds, counts = self._integers("hazards", len(self.spans), 0, 2).tolist(), np.zeros(self.n_nodes, np.int32)
        counts[~self.is_inner] = self._integers("step_counts", self.n_nodes - self.n_inner, 1 - max(kinds))
        parts, count = list_starts(self.starts, counts)
        at, rise = self._floats("step_at", count), self._floats("step_rise", count)
        ascends = np.append(True, at[1:] > at[:-1])[:count]
        ascends[_starts(counts)[:-1][counts > 0]] = True
        is_sound = ascends.all() and np.isfinite(at).all() and len(set(kinds)) == 1
        require(is_sound and within(rise, 5e-324, 1 + 1e-15 if kinds[0] else 1e290), "a step is impossible")
        return [Steps(start, at[items], rise[items], bool(kinds[0])) for start, items in parts]

    def _level_splits(self, inner: Ints, lists_levels: Array) -> tuple[Ints, Sequence[LevelSplits | None]]:
        """Return each inner node's number of branches, and each tree's lists of levels."""
        n_branches = np.full(len(inner), 2, np.int32)
        if not lists_levels.any():
            return n_branches, []
        counts = self._integers("level_counts", len(inner))
        require(np.array_equal(counts > 0, lists_levels), "a node has both a threshold and levels, or neither")
        by_node = np.zeros(self.n_nodes, np.int32)
        by_node[inner] = counts
        parts, count = list_starts(self.starts, by_node)
        level, branch = (self._integers(name, count, 0, _INT32 - 1) for name in ("level", "branch"))
        firsts = _starts(counts[lists_levels])[:-1]
        rises = np.diff(level, prepend=-1) > 0
        rises[firsts] = True
        require(rises.all(), "a node's levels are out of order")
        n_branches[lists_levels] = np.maximum.reduceat(branch, firsts) + 1
        return n_branches, [LevelSplits(own, level[at], branch[at]) if own[-1] else None for own, at in parts]

    def _orders(self) -> list[dict[int, Ints]]:
        firsts = _starts(self._integers("order_counts", len(self.spans))).tolist()
        features = self._integers("order_feature", firsts[-1]).tolist()
        starts = _starts(self._integers("order_sizes", None)).tolist()
        places = self._integers("order", starts[-1], -_INT32)
        tables = [places[start:stop] for start, stop in pairwise(starts)]
        if "order_table" in self._packed:  # else each tree has its own
            tables = [tables[k] for k in self._integers("order_table", firsts[-1], 0, len(tables))]
        require(len(tables) == len(features), "the orders do not match the trees")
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
