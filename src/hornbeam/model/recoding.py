"""Schemas and trees under other lists of levels, or other numbers for their columns."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from hornbeam.arrays import Array, Ints
from hornbeam.data.cells import in_order
from hornbeam.data.schema import Schema
from hornbeam.model.tree import LEAF, LevelSplits, Tree


def keeping_levels_of(schema: Schema, features: Collection[int]) -> Schema:
    dropped = {f: column.keeping(()) for f, column in schema.types.items() if column.levels and f not in features}
    return replace(schema, types=schema.types | dropped)


def joined_schema(one: Schema, other: Schema) -> Schema | None:
    """Return the schema that serves the models of both, or None if they differ in more than what was dropped."""
    if one == other:
        return one
    fixed = {f for f, column in one.types.items() if column.kind == "ordered" and column.levels}
    fixed &= {f for f, column in other.types.items() if column.levels}
    if keeping_levels_of(one, fixed) != keeping_levels_of(other, fixed):
        return None
    types = dict(one.types)
    for feature, column in other.types.items():
        if (known := types[feature].levels) != column.levels and column.levels:
            types[feature] = column.keeping(in_order({*known, *column.levels})) if known else column
    return replace(one, types=types)


def renumbered(tree: Tree, numbers: Array | None) -> Tree:
    """Return the tree that tests column ``numbers[f]`` where this one tests column f. None changes nothing."""
    if numbers is None:
        return tree
    feature = np.where(tree.is_leaf, LEAF, numbers[tree.feature]).astype(np.int32)
    return replace(tree, feature=feature, level_orders={int(numbers[f]): o for f, o in tree.level_orders.items()})


def level_moves(old: Schema, new: Schema) -> dict[int, Ints]:
    """Return each level's new position, for the features that keep their levels and gain more."""
    moves = {}
    for feature, column in old.types.items():
        if column.levels and (levels := new.types[feature].levels) and levels != column.levels:
            position = {level: k for k, level in enumerate(levels)}
            moves[feature] = np.array([position[level] for level in column.levels], np.int32)
    return moves


def recoded(trees: Sequence[Tree], schema: Schema, moves: dict[int, Ints]) -> tuple[Tree, ...]:
    """Return the trees under a new schema, given the `level_moves` to it. Those that shared an order still do."""
    known: dict[tuple[int, int], Ints] = {}

    def moved(feature: int, order: Ints) -> Ints:
        if feature in moves and (key := (feature, id(order))) not in known:
            known[key] = np.full(len(schema.types[feature].levels), -1, np.int32)
            known[key][moves[feature]] = order
        return known.get((feature, id(order)), order)

    def orders(tree: Tree) -> dict[int, Ints]:
        """A pruned tree may still hold the order of a column that it no longer tests."""
        return {f: moved(f, order) for f, order in tree.level_orders.items() if schema.types[f].levels}

    return tuple(
        replace(tree, level_orders=orders(tree), level_splits=_moved_lists(tree, moves)) for tree in trees
    )


def _moved_lists(tree: Tree, moves: dict[int, Ints]) -> LevelSplits | None:
    if tree.level_splits is None or not moves:
        return tree.level_splits
    start, level, branch = tree.level_splits
    nodes, level = np.arange(tree.n_nodes).repeat(np.diff(start)), level.copy()
    for feature, move in moves.items():
        is_own = tree.feature[nodes] == feature
        level[is_own] = move[level[is_own]]
    ascending = np.lexsort((level, nodes))
    return LevelSplits(start, level[ascending], branch[ascending])
