"""A model under other lists of levels: without those of untested columns, or with those of another model too."""

from collections.abc import Collection
from dataclasses import replace
from typing import TypeVar

import numpy as np

from hornbeam.arrays import Ints
from hornbeam.data.cells import in_order
from hornbeam.data.schema import Schema
from hornbeam.model.model import Model, TreeModel
from hornbeam.model.rules import RuleSet
from hornbeam.model.tree import LevelSplits, Tree
from hornbeam.model.votes import Vote

M = TypeVar("M", bound=Model)


def without_unused_levels(model: M) -> M:
    """Return a model that predicts the same, and has levels only in the columns that it tests."""
    if not any(column.levels for column in model.schema.types.values()):
        return model
    return with_schema(model, keeping_levels_of(model.schema, _tested_columns(model)))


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


def _tested_columns(model: Model) -> set[int]:
    if isinstance(model, TreeModel):
        counts = sum(np.bincount(tree.feature + 1, minlength=model.schema.n_features + 1) for tree in model.trees)
        return set(np.flatnonzero(np.asarray(counts)[1:]).tolist())
    if isinstance(model, RuleSet):
        return {condition.feature for rule in model.rules for condition in rule.conditions}
    if isinstance(model, Vote):
        return set[int]().union(*map(_tested_columns, model.members))
    return set(model.schema.types)


def with_schema(model: M, schema: Schema) -> M:
    """Return the model under a schema with other levels. The columns that it tests must keep theirs.

    Only a `TreeModel` can take more levels in those. It reads them as missing, as it did when they were unseen.
    """
    if schema == model.schema:
        return model
    if isinstance(model, Vote):
        return replace(model, schema=schema, members=tuple(with_schema(part, schema) for part in model.members))
    if not isinstance(model, TreeModel):
        return replace(model, schema=schema)
    moves = {}  # per feature, each old level's new position
    for feature, old in model.schema.types.items():
        if old.levels and (new := schema.types[feature].levels) and new != old.levels:
            position = {level: k for k, level in enumerate(new)}
            moves[feature] = np.array([position[level] for level in old.levels], np.int32)
    return replace(model, schema=schema, trees=tuple(_recoded(tree, schema, moves) for tree in model.trees))


def _recoded(tree: Tree, schema: Schema, moves: dict[int, Ints]) -> Tree:
    # A pruned tree may still hold the order of a column that it no longer tests.
    orders = {f: order for f, order in tree.level_orders.items() if schema.types[f].levels}
    for feature in orders.keys() & moves.keys():
        orders[feature] = np.full(len(schema.types[feature].levels), -1, np.int32)
        orders[feature][moves[feature]] = tree.level_orders[feature]
    if tree.level_splits is None or not moves:
        return replace(tree, level_orders=orders)
    start, level, branch = tree.level_splits
    nodes, level = np.arange(tree.n_nodes).repeat(np.diff(start)), level.copy()
    for feature, move in moves.items():
        is_own = tree.feature[nodes] == feature
        level[is_own] = move[level[is_own]]
    ascending = np.lexsort((level, nodes))
    return replace(tree, level_orders=orders, level_splits=LevelSplits(start, level[ascending], branch[ascending]))
