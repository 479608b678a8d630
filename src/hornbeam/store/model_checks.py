"""The checks that make a loaded tree model, rule set or vote safe for kernels."""

from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np

from hornbeam.data.schema import Schema
from hornbeam.model.additive import Additive
from hornbeam.model.conditions import Condition
from hornbeam.model.leaves import ClassShares
from hornbeam.model.model import Model
from hornbeam.model.rules import Rule, RuleSet
from hornbeam.model.tree import Tree
from hornbeam.model.votes import Vote
from hornbeam.store.container import require
from hornbeam.store.numbers import within


def is_index(value: Any, stop: int, low: int = 0) -> bool:
    return (type(value) is int or isinstance(value, np.integer)) and low <= int(value) < stop


def is_array(value: Any, dtype: type | None, *shape: int | None) -> bool:
    """Return whether `value` is an array of this type and shape. None stands for any."""
    if type(value) is not np.ndarray or value.ndim != len(shape) or (dtype and value.dtype != dtype):
        return False
    return all(wanted in (None, size) for wanted, size in zip(shape, value.shape, strict=True))


def all_are(values: Any, kind: Any) -> bool:
    return isinstance(values, tuple) and all(isinstance(value, kind) for value in values)


def check_model(model: Model) -> None:
    require(type(model.schema) is Schema, "a model has no columns")
    if model.classes is not None:
        require(all_are(model.classes, np.ndarray) and model.classes, "the classes are not lists")
        require(all(labels.ndim == 1 and len(labels) for labels in model.classes), "the classes are not lists")


def n_slots(model: Model) -> int:
    return sum(map(len, model.classes or ()))


def check_tree_model(model: Additive) -> None:
    require(all_are(model.trees, Tree) and model.trees, "a model has no trees")
    check_model(model)
    widths = {
        (tree.values.n_slots, 0) if isinstance(tree.values, ClassShares) else (0, tree.values.width)
        for tree in model.trees
    }
    require(len(widths) == 1 and widths.pop()[0] == n_slots(model), "the leaves do not match the outputs")
    schema = model.schema
    for tree in model.trees:
        require(tree.feature.max() < schema.n_features, "a node tests a column that does not exist")
        for feature, order in tree.level_orders.items():
            require(len(order) == schema.level_counts.get(feature), "an order does not match its column's levels")
        if tree.level_splits is not None:
            start, level, _ = tree.level_splits
            listing = np.flatnonzero(np.diff(start))
            _check_levels(
                schema, zip(tree.feature[listing].tolist(), level[start[listing + 1] - 1].tolist(), strict=True)
            )


def _check_levels(schema: Schema, pairs: Iterable[tuple[int, int]]) -> None:
    for feature, level in pairs:
        column = schema.type_of(feature)
        count = 2 if column.kind == "boolean" else len(column.levels)
        require(is_index(level, count), "a test names a level that its column lacks")


def check_condition(condition: Condition) -> None:
    require(all_are((condition.low, condition.high), Real), "a rule's bound is not a number")
    require(all_are((condition.feature, *(condition.levels or ())), Integral), "a rule is malformed")
    require(isinstance(condition.levels, frozenset | None) and condition.missing == "no", "a rule is malformed")


def check_rule(rule: Rule) -> None:
    figures = (rule.label, rule.support, rule.confidence, rule.lift)
    require(all_are(rule.conditions, Condition) and all_are(figures, Real), "a rule is malformed")


def check_rule_set(model: RuleSet) -> None:
    check_model(model)
    require(all_are(model.rules, Rule) and type(model.default) is Rule, "a rule set has no rules")
    require(isinstance(model.ordered, bool | np.bool_), "a rule set is malformed")
    require(is_array(model.shares, np.float64, len(model.rules) + 1, n_slots(model)), "rules lack class shares")
    if (counts := model.class_counts) is not None:
        require(is_array(counts, np.float64, *model.shares.shape), "the counts of rows do not match the rules")
        require(within(counts, 0, 2**31), "a class has an impossible number of rows")
    for rule in (*model.rules, model.default):
        require(is_index(rule.label, n_slots(model)), "a rule names a class that does not exist")
        for condition in rule.conditions:
            require(is_index(condition.feature, model.schema.n_features), "a rule's column does not exist")
            _check_levels(model.schema, ((condition.feature, level) for level in condition.levels or ()))


def check_vote(model: Vote) -> None:
    check_model(model)
    require(all_are(model.members, Additive | RuleSet) and model.members, "a vote has no members")
    for member in model.members:
        matches = member.schema == model.schema and (member.n_outputs, n_slots(member)) == (1, n_slots(model))
        require(matches, "the members of a vote have other columns or classes")
