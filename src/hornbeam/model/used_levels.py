"""Dropping the levels of the columns that a model never tests, so that they do not travel with it."""

from collections.abc import Collection
from dataclasses import replace
from typing import TypeVar

import numpy as np

from hornbeam.data.schema import Schema
from hornbeam.model.model import Model, TreeModel
from hornbeam.model.rules import RuleSet
from hornbeam.model.tree import Tree
from hornbeam.model.votes import Vote

M = TypeVar("M", bound=Model)


def without_unused_levels(model: M) -> M:
    """Return a model that predicts the same, and has levels only in the columns that it tests."""
    if not any(column.levels for column in model.schema.types.values()):
        return model
    tested = _tested_columns(model)
    schema = keeping_levels_of(model.schema, tested)
    return model if schema == model.schema else with_schema(model, schema)


def keeping_levels_of(schema: Schema, features: Collection[int]) -> Schema:
    dropped = {f: column.keeping(()) for f, column in schema.types.items() if column.levels and f not in features}
    return replace(schema, types=schema.types | dropped)


def joined_schema(one: Schema, other: Schema) -> Schema | None:
    """Return the schema that serves the models of both, or None if they differ in more than dropped levels."""
    if one is other:
        return one
    shared = {f for f, column in one.types.items() if column.levels and other.type_of(f).levels}
    if keeping_levels_of(one, shared) != keeping_levels_of(other, shared):
        return None
    return replace(one, types=one.types | {f: column for f, column in other.types.items() if column.levels})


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
    """Return the model under a schema that differs only in the columns that it never tests."""
    if isinstance(model, Vote):
        return replace(model, schema=schema, members=tuple(with_schema(part, schema) for part in model.members))
    if isinstance(model, TreeModel):
        return replace(model, schema=schema, trees=tuple(_within(tree, schema) for tree in model.trees))
    return replace(model, schema=schema)


def _within(tree: Tree, schema: Schema) -> Tree:
    """A pruned tree may still hold the order of a column that it no longer tests."""
    orders = {f: order for f, order in tree.level_orders.items() if schema.types[f].levels}
    return tree if len(orders) == len(tree.level_orders) else replace(tree, level_orders=orders)
