"""From scikit-learn's records of nodes to a `Tree`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hornbeam.arrays import Array, Bools, Floats, Longs
from hornbeam.data.schema import Schema
from hornbeam.export.bridge.float32 import thresholds_before_rounding
from hornbeam.model.leaves import ClassShares, Numbers
from hornbeam.model.tree import LEAF, LevelSplits, Tree

BY_BITSET, BY_HASH = 1, 2  # scikit-learn's split kinds for categories


def converted_tree(source: Any, schema: Schema, slots: Longs | None = None) -> Tree:
    """Convert a ``tree_``. A classifier's `slots` say where each of ours lies in a flattened row of its values."""
    records = source.__getstate__()["nodes"]
    nodes = {name: records[name] for name in records.dtype.names}
    nodes["threshold"] = thresholds_before_rounding(nodes["threshold"])
    return tree_of(nodes, source.value.reshape(len(records), -1), schema, slots)


def tree_of(nodes: Mapping[str, Array], values: Floats, schema: Schema, slots: Longs | None = None) -> Tree:
    """`nodes` has the fields of a ``tree_``'s records, with thresholds that apply to float64."""
    inner = nodes["left_child"] >= 0
    right_levels = {
        feature: (own, _levels_going_right(nodes, own, count))
        for feature, count in schema.level_counts.items()
        if len(own := np.flatnonzero(inner & (nodes["feature"] == feature)))
    }
    # A list of levels must name the last branch, so a split of all levels against missing values is mirrored.
    mirrored, on_levels = np.zeros((2, len(inner)), bool)
    for own, right in right_levels.values():
        mirrored[own], on_levels[own] = ~right.any(axis=1), True
    children = np.column_stack([nodes["left_child"], nodes["right_child"]])
    order = np.append(0, np.where(mirrored[:, None], children[:, ::-1], children)[inner])
    missing = inner & ((nodes["missing_go_to_left"] == 0) != mirrored)
    thresholds = np.where(inner & ~on_levels, nodes["threshold"], np.nan)
    values = values[order]
    return Tree(
        feature=np.where(inner, nodes["feature"], LEAF)[order].astype(np.int32),
        threshold=thresholds[order],
        child=np.where(inner, 2 * inner.cumsum() - 1, 0)[order].astype(np.int32),
        missing=missing[order].astype(np.int32),
        n_rows=nodes["n_node_samples"][order].astype(np.int32),
        weight=nodes["weighted_n_node_samples"][order],
        impurity=nodes["impurity"][order],
        values=Numbers(values)
        if slots is None
        else ClassShares.from_matrix(values[:, slots] * ~inner[order, None]),
        level_splits=_level_lists(
            [(own, right != mirrored[own, None]) for own, right in right_levels.values()], missing, order
        ),
    )


def _levels_going_right(nodes: Mapping[str, Array], own: Longs, n_levels: int) -> Bools:
    """Return a (nodes, levels) matrix. An extra tree routes a level by a bit of its "lowbias32" hash."""
    words, levels = nodes["left_cat_bitset"][own], np.arange(n_levels, dtype=np.uint32)
    if nodes["split_kind"][own[0]] == BY_HASH:
        bits = words[:, :1] ^ levels
        for shift, factor in ((16, 0x7FEB352D), (15, 0x846CA68B), (16, 1)):
            bits = (bits ^ (bits >> shift)) * np.uint32(factor)
    else:
        bits = words[:, levels // 32] >> (levels % 32)
    right: Bools = bits & 1 == 0
    return right


def _level_lists(splits: list[tuple[Longs, Bools]], missing: Bools, order: Longs) -> LevelSplits | None:
    """List the levels that part from the missing values, and one of the last branch."""
    if not splits:
        return None
    new_id, parts = np.argsort(order), []
    for own, right in splits:
        listed = right != missing[own, None]
        listed[np.arange(len(own)), right.argmax(axis=1)] = True
        node, level = np.nonzero(listed)
        parts.append(np.stack([new_id[own[node]], level, right[listed]], dtype=np.int32))
    node, level, branch = np.concatenate(parts, axis=1)
    by_node = np.argsort(node, kind="stable")
    start = np.searchsorted(node[by_node], np.arange(len(order) + 1)).astype(np.int32)
    return LevelSplits(start, level[by_node], branch[by_node])
