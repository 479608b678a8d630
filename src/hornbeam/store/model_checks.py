"""The checks that make a loaded model safe for kernels. The types of its fields have been tested."""

from collections.abc import Iterable
from functools import singledispatch

import numpy as np

from hornbeam.arrays import Longs
from hornbeam.data.schema import NUMBER, Schema
from hornbeam.model.additive import Additive
from hornbeam.model.committee import Committee
from hornbeam.model.decisions import LeastCost, Threshold
from hornbeam.model.leaves import ClassShares, Numbers
from hornbeam.model.links import AnomalyScore, Calibration
from hornbeam.model.model import Model
from hornbeam.model.rules import RuleSet
from hornbeam.model.tree import Tree
from hornbeam.model.votes import Vote
from hornbeam.store.container import require
from hornbeam.store.numbers import within


def _check_model(model: Model, raw_width: int) -> None:
    """Check the classes, and that the link and the decision rule lead to them."""
    classes = model.classes or ()
    require(model.classes != () and all(own.ndim == 1 and len(own) for own in classes), "the classes are no lists")
    with np.errstate(all="ignore"):
        n_scores = raw_width if model.link is None else model.linked(np.zeros((1, raw_width))).shape[1]
    require(n_scores == (model.n_slots or model.n_outputs), "the leaves do not match the outputs")
    if model.decision is not None:
        n_classes = len(model.decision.costs) if isinstance(model.decision, LeastCost) else 2
        require([len(own) for own in classes] == [n_classes], "the decision rule does not match the classes")


def check_least_cost(rule: LeastCost) -> None:
    require(rule.costs.shape == (len(rule.costs),) * 2, "the costs are no square matrix")


def check_threshold(rule: Threshold) -> None:
    require(rule.position in (0, 1), "a threshold's class does not exist")


def check_anomaly_score(link: AnomalyScore) -> None:
    require(link.usual_length > 0, "a path's usual length is impossible")


def check_calibration(link: Calibration) -> None:
    is_finite = np.isfinite([link.slope, link.floor, *link.offsets]).all()
    require(link.offsets.ndim == 1 and is_finite and link.floor > 0, "the calibration is impossible")


@singledispatch
def check_leaves(leaves: object, tree: Tree, model: Additive) -> None:
    """Check that leaves suit their tree and model. A kind that is stored as a record registers its own check."""
    if isinstance(leaves, ClassShares):
        require(leaves.width == model.n_slots, "the leaves do not match the outputs")
    else:
        require(
            isinstance(leaves, Numbers) and (model.link or not model.classes), "the leaves are of another kind"
        )


def check_additive(model: Additive) -> None:
    require(len({(type(tree.values), tree.values.width) for tree in model.trees}) == 1, "the trees' leaves differ")
    schema, width = model.schema, model.trees[0].values.width
    for tree in model.trees:
        check_leaves(tree.values, tree, model)
        require(tree.feature.max() < schema.n_features, "a node tests a column that does not exist")
        for feature, order in tree.level_orders.items():
            require(len(order) == schema.level_counts.get(feature), "an order does not match its column's levels")
        if tree.level_splits is not None:
            start, level, _ = tree.level_splits
            listing = np.flatnonzero(np.diff(start))
            highest = level[start[listing + 1] - 1]
            _check_levels(schema, zip(tree.feature[listing].tolist(), highest.tolist(), strict=True))
    require(model.bias is None or model.bias.shape == (width,), "the bias does not match the leaves")
    _check_model(model, width)


def _check_levels(schema: Schema, pairs: Iterable[tuple[int, int]]) -> None:
    for feature, level in pairs:
        column = schema.type_of(feature)
        count = 2 if column.kind == "boolean" else len(column.levels)
        require(0 <= level < count, "a test names a level that its column lacks")


def check_rule_set(model: RuleSet) -> None:
    _check_model(model, model.n_slots)
    require(model.shares.shape == (len(model.rules) + 1, model.n_slots), "rules lack class shares")
    if (counts := model.class_counts) is not None:
        require(counts.shape == model.shares.shape and within(counts, 0, 2**31), "rules have impossible counts")
    for rule in (*model.rules, model.default):
        require(0 <= rule.label < model.n_slots, "a rule names a class that does not exist")
        for condition in rule.conditions:
            require(0 <= condition.feature < model.schema.n_features, "a rule's column does not exist")
            require(condition.missing == "no", "a rule takes missing values")
            _check_levels(model.schema, ((condition.feature, level) for level in condition.levels or ()))


def check_vote(model: Vote) -> None:
    _check_model(model, model.n_slots)
    require(model.members and model.classes, "a vote has no members or no classes")
    for member in model.members:
        matches = member.schema == model.schema and (member.n_outputs, member.n_slots) == (1, model.n_slots)
        require(matches and member.link is None, "the members of a vote have other columns or classes")


def check_committee(model: Committee) -> None:
    require(len(model.members) == len(model.features) > 0, "the drawn columns do not match the members")
    _check_model(model, model.n_slots or model.n_outputs)
    for member, features in zip(model.members, model.features, strict=True):
        check_features(features, model.schema)
        require(_can_be_recoded(model.schema.narrowed(features), member.schema), "a member has other columns")
        require(member.n_outputs == model.n_outputs, "a member has other outputs")
        classes = zip(member.classes or (), model.classes or (), strict=True)
        require(all(np.isin(own, known).all() for own, known in classes), "a member has other classes")


def _can_be_recoded(given: Schema, own: Schema) -> bool:
    """Return whether a member's columns differ from those that it is given only in their levels."""
    pairs = ((given.type_of(feature), own.type_of(feature)) for feature in given.types.keys() | own.types.keys())
    are_alike = all(old == new or (new.has_levels and (old.has_levels or old == NUMBER)) for old, new in pairs)
    return are_alike and (own.n_features, own.names) == (given.n_features, given.names)


def check_features(drawn: Longs | None, schema: Schema) -> None:
    if drawn is not None:
        require(drawn.ndim == 1 and len(drawn) and (np.diff(drawn) >= 0).all(), "the drawn columns are no list")
        require(within(drawn, 0, schema.n_features), "a drawn column does not exist")
