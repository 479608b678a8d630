"""The checks that make loaded records safe for kernels. A record's types and parts are checked before it is."""

import codecs
from collections.abc import Iterable
from datetime import date, time, timedelta
from functools import singledispatch

import numpy as np

from hornbeam.arrays import Longs
from hornbeam.data.schema import NUMBER, ColumnType, Schema, Spelling
from hornbeam.data.table import MAX_ROWS
from hornbeam.learn.draws import N_TURNS, Origin, RowSampling
from hornbeam.learn.fit import Fit
from hornbeam.learn.history import History
from hornbeam.learn.quantile_intervals import QuantileCalibration
from hornbeam.learn.sizing import TABLE_COLUMNS
from hornbeam.learn.survival_metrics import Hazard
from hornbeam.model.additive import Additive
from hornbeam.model.committee import Committee, members_of
from hornbeam.model.decisions import LeastCost, Threshold
from hornbeam.model.leaves import ClassShares, Numbers, OneSlot
from hornbeam.model.linear import Formulas, ModelTree
from hornbeam.model.links import Calibration, Exponential, Logistic, Softmax
from hornbeam.model.model import Model
from hornbeam.model.rules import RuleSet
from hornbeam.model.tree import Tree
from hornbeam.model.votes import Vote
from hornbeam.store.container import require
from hornbeam.store.numbers import within


def check_spelling(spelling: Spelling) -> None:
    require(spelling.last_year is None or 1900 <= spelling.last_year < 2200, "a column's last year is impossible")
    codecs.lookup(spelling.encoding)  # raises if there is none


def check_column_type(column: ColumnType) -> None:
    plain, levels = (str, bytes, int, float, date, time, timedelta), set(column.levels)
    require(all(isinstance(level, plain) for level in levels), "a level is no plain value")
    require(len(levels) == len(column.levels), "a column's levels repeat")
    require(all(level in levels for _, level in column.aliases), "an alias has no level")
    require(0 <= column.unseen_share <= 1, "a column's share of unseen levels is impossible")


def check_schema(schema: Schema) -> None:
    count = schema.n_features
    require(0 < count < 2**31 and all(0 <= feature < count for feature in schema.types), "a column does not exist")
    require(all(own is None or len(own) == count for own in (schema.names, schema.labels)), "columns lack names")


def _check_model(model: Model, raw_width: int) -> None:
    """Check the classes, and that the link and the decision rule lead to them."""
    classes = model.classes or ()
    require(model.classes != () and all(own.ndim == 1 and len(own) for own in classes), "the classes are no lists")
    with np.errstate(all="ignore"):
        n_scores = raw_width if model.link is None else model.linked(np.zeros((1, raw_width))).shape[1]
    require(n_scores == (model.n_slots or model.n_outputs), "the leaves do not match the outputs")
    sizes, rule = [len(own) for own in classes], model.decision
    suited = {Logistic: sizes == [2], Softmax: len(sizes) == 1, Exponential: not sizes}
    require(
        all(suits for kind, suits in suited.items() if isinstance(model.link, kind)),
        "the link suits no such target",
    )
    if isinstance(rule, LeastCost):
        require(len(sizes) == 1 and rule.costs.shape == (model.n_slots,) * 2, "the costs do not match the classes")
    elif isinstance(rule, Threshold):
        require(sizes == [2] and rule.position in (0, 1), "the threshold does not match the classes")


@singledispatch
def check_leaves(leaves: object, tree: Tree, model: Additive) -> None:
    """Check that leaves suit their tree and model. A kind that is stored as a record registers its own check."""
    if isinstance(leaves, ClassShares | OneSlot):
        require(leaves.width == model.n_slots, "the leaves do not match the outputs")
    if not isinstance(leaves, ClassShares):
        is_read = model.link or not model.classes  # only a link turns numbers into probabilities
        require(isinstance(leaves, Numbers | OneSlot) and is_read, "leaves are of another kind")


@check_leaves.register
def _check_formulas(leaves: Formulas, tree: Tree, model: Additive) -> None:
    require(isinstance(model, ModelTree), "leaves are of another kind")
    start, schema, n_terms = leaves.start, model.schema, leaves.feature.size
    by_node = leaves.intercept, leaves.lowest, leaves.highest, leaves.split_gain
    by_term = leaves.feature, leaves.slope, leaves.centre, leaves.low, leaves.high, leaves.gain
    shapes = [part.shape for part in (start, *by_node, *by_term)]
    require(
        shapes == [(tree.n_nodes + 1,), *[(tree.n_nodes,)] * 4, *[(n_terms,)] * 6], "the formulas are malformed"
    )
    sizes = np.diff(start.astype(np.int64))
    is_sound = start[0] == 0 and start[-1] == n_terms and sizes.min() >= 0 and not sizes[~tree.is_leaf].any()
    require(is_sound, "the formulas are malformed")
    require(within(leaves.feature, 0, schema.n_features), "a term's column does not exist")
    numbers = np.concatenate([*by_node, *by_term])
    are_in_order = ((leaves.low <= leaves.centre) & (leaves.centre <= leaves.high)).all()
    require(
        np.isfinite(numbers).all() and are_in_order and (leaves.lowest <= leaves.highest).all(),
        "a formula is impossible",
    )
    columns = {feature: schema.type_of(feature) for feature in leaves.feature.tolist()}
    expected = {feature: (len(column.levels),) for feature, column in columns.items() if column.has_levels}
    require({f: own.shape for f, own in leaves.scores.items()} == expected, "the scores do not match the levels")
    require(not any(np.isinf(own).any() for own in leaves.scores.values()), "a formula is impossible")


def check_model_tree(model: ModelTree) -> None:
    is_sound = model.is_one_tree and model.classes is None and isinstance(model.trees[0].values, Formulas)
    require(is_sound and not model.trees[0].shares_rows, "a model tree is not one tree of formulas")
    check_additive(model)


def check_additive(model: Additive) -> None:
    require(len({(type(tree.values), tree.values.width) for tree in model.trees}) == 1, "the trees' leaves differ")
    schema, width = model.schema, model.trees[0].values.width
    kinds = {tree.steps and tree.steps.is_hazard for tree in model.trees}
    require(kinds == {None} or (len(kinds) == width == 1 and not model.classes), "the trees' steps differ")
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
        _check_features(features, model.schema)
        require(_can_be_recoded(model.schema.narrowed(features), member.schema), "a member has other columns")
        require(member.n_outputs == model.n_outputs, "a member has other outputs")
        classes = zip(member.classes or (), model.classes or (), strict=True)
        require(all(np.isin(own, known).all() for own, known in classes), "a member has other classes")


def _can_be_recoded(given: Schema, own: Schema) -> bool:
    """Return whether a member's columns differ from those that it is given only in their levels."""
    pairs = ((given.type_of(feature), own.type_of(feature)) for feature in given.types.keys() | own.types.keys())
    are_alike = all(old == new or (new.has_levels and (old.has_levels or old == NUMBER)) for old, new in pairs)
    return are_alike and (own.n_features, own.names) == (given.n_features, given.names)


def _check_features(drawn: Longs | None, schema: Schema) -> None:
    if drawn is not None:
        require(drawn.ndim == 1 and len(drawn) and (np.diff(drawn) >= 0).all(), "the drawn columns are no list")
        require(within(drawn, 0, schema.n_features), "a drawn column does not exist")


def check_calibration(link: Calibration) -> None:
    require(link.offsets.ndim == 1 and link.floor > 0, "the calibration is impossible")


def check_sampling(sampling: RowSampling) -> None:
    absent, n_draws, n_present = sampling.absent, sampling.n_draws, sampling.n_present
    require(sampling.n_rows <= MAX_ROWS and n_present > 0 and absent.ndim == 1, "a draw is malformed")
    require(within(absent, 0, sampling.n_rows) and (np.diff(absent) > 0).all(), "a draw is malformed")
    most = 2**40 if sampling.replace else n_present
    require(n_draws is None or 0 < n_draws <= most, "a draw has an impossible size")
    if sampling.groups is not None or sampling.of_groups is not None:
        groups, n_groups = np.asarray(sampling.groups), sampling.of_groups.n_rows if sampling.of_groups else 0
        require(groups.shape == (sampling.n_rows,) and within(groups, 0, n_groups), "a row's group does not exist")
    if (chances := sampling.chances) is not None:
        require(chances.dtype == np.float32 and chances.shape == (sampling.n_rows,), "a draw is malformed")
        is_sound = within(chances, 0, 1.001) and np.array_equal(np.flatnonzero(chances == 0), absent)
        require(is_sound and n_present > (1 if sampling.replace else n_draws or 1), "a chance is impossible")


def check_origin(origin: Origin) -> None:
    require(0 <= origin.seed < 2**32 and 0 <= origin.turn < N_TURNS, "a draw is malformed")


def check_history(history: History) -> None:
    losses = history.training, history.validation, history.out_of_bag
    require(all(own.ndim == 1 for own in losses), "the losses are no lists")
    require(0 <= history.seed < 2**32 and history.trees_per_round > 0, "the rounds are impossible")


def check_hazard(hazard: Hazard) -> None:
    require(hazard.times.ndim == 1 and hazard.times.shape == hazard.rises.shape, "the hazard is malformed")


def check_fit(fit: Fit) -> None:
    model, width = fit.model, fit.model.n_outputs
    if isinstance(fit.intervals, QuantileCalibration):
        is_sound = fit.intervals.reaches.shape[1:] == (2,)
        require(is_sound and isinstance(model, Additive) and model.has_quantiles, "the intervals are malformed")
    elif fit.intervals:
        shapes = [part.shape for part in fit.intervals[:3]]
        require(shapes == [(2, width), (2, 3, width), (2, shapes[2][1], width)], "the intervals are malformed")
    if fit.out_of_bag and (scores := fit.out_of_bag.scores) is not None:
        require(scores.shape[1:] == (model.n_slots or width,), "the scores do not match the outputs")
    require(fit.prior is None or fit.prior.shape == (model.n_slots or width,), "the prior has another length")
    require(not fit.sizing or fit.sizing.table.shape[1:] == (len(TABLE_COLUMNS),), "a pruning table is malformed")
    require(fit.winnowed is None or fit.winnowed.shape == (model.schema.n_features,), "a mask has another length")
    for listed in fit.columns or ():
        is_sound = listed is None or (listed.ndim == 1 and within(listed, 0, model.schema.n_features))
        require(is_sound, "a column does not exist")
    if fit.history:
        n_trees = len(model.trees) if isinstance(model, Additive) else 0
        require(n_trees and n_trees % fit.history.trees_per_round == 0, "the rounds do not match the trees")
    if fit.origins or fit.members:
        _check_members(fit)


def _check_members(fit: Fit) -> None:
    model, drawn = fit.model, [origin.features for origin in fit.origins]
    members = model.trees if isinstance(model, Additive) else getattr(model, "members", ())
    require(len(drawn) == len(members) == len(fit.members or drawn), "the draws do not match the members")
    require(fit.members or type(model) is not Committee, "the members lack their fits")
    for member, features in zip(members, drawn, strict=True):
        _check_features(features, model.schema)
        if isinstance(member, Tree) and features is not None:
            used = [*np.unique(member.feature[~member.is_leaf]), *member.level_orders]
            require(np.isin(used, features).all(), "a tree tests a column that it did not draw")
    if any(member.findings.origins for member in fit.members):  # they are ensembles in their turn
        for member, own in zip(fit.members, members_of(model, drawn), strict=True):
            check_fit(member.findings.with_model(own))
