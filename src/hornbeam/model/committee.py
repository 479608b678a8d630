"""Bagged models. Trees join into one `Additive`, and other models stay the members of a `Committee`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import starmap

import numpy as np

from hornbeam.arrays import Floats, Longs
from hornbeam.data.cells import in_order
from hornbeam.data.schema import Schema
from hornbeam.data.table import Table
from hornbeam.model.additive import Additive
from hornbeam.model.model import Model, as_shares
from hornbeam.model.recoding import renumbered
from hornbeam.threads import run_all

_STEPS_PER_ROW = 100  # roughly, for one member


@dataclass(frozen=True, eq=False)
class Committee(Model):
    """The mean of the scores of models that each see some of the columns."""

    members: tuple[Model, ...]
    features: tuple[Longs | None, ...]  # each member's columns, in ascending order; None for all

    description = "a mean of models that are not single trees"

    @property
    def n_outputs(self) -> int:
        return self.members[0].n_outputs

    def raw_scores(self, table: Table, n_jobs: int | None = 1) -> Floats:
        steps = _STEPS_PER_ROW * table.n_rows * len(self.members)
        parts = run_all(lambda k: self.member_scores(k, table), range(len(self.members)), n_jobs, steps)
        return np.divide(sum(parts), len(self.members))

    def member_scores(self, k: int, table: Table, rows: Longs | None = None) -> Floats:
        """Return one member's scores for some rows or all, in the committee's own slots."""
        member, table = self.members[k], table if rows is None else table.take(rows)
        scores = member.scores(table.narrowed(self.features[k]).coded_like(member.schema))
        if not (self.classes and member.classes) or member.n_slots == self.n_slots:
            return scores
        widened = np.zeros((len(scores), self.n_slots))
        widened[:, np.searchsorted(self.classes[0], member.classes[0])] = scores
        return widened

    def importances(self) -> Floats:
        total = np.zeros(self.schema.n_features)
        for k, features in enumerate(self.features):
            np.add.at(total, np.arange(len(total)) if features is None else features, self.member_importances(k))
        return as_shares(total)

    def member_importances(self, k: int) -> Floats:
        return self.members[k].importances()

    def tested_features(self) -> set[int]:
        pairs = zip(self.members, self.features, strict=True)
        return {f if own is None else int(own[f]) for member, own in pairs for f in member.tested_features()}


def bagged(committee: Committee) -> Model:
    """Return the model that scores as a committee does, which is an `Additive` if each member is one tree."""
    members = [member for member in committee.members if type(member) is Additive and member.is_one_tree]
    if len(members) < len(committee.members) or any(member.n_slots < committee.n_slots for member in members):
        return committee
    pairs = list(zip(members, committee.features, strict=True))
    if any(starmap(_orders_a_column_twice, pairs)):
        return committee
    schema = _with_levels_of(committee.schema, pairs)
    trees = tuple(renumbered(member.with_schema(schema.narrowed(own)).trees[0], own) for member, own in pairs)
    return Additive(schema, committee.classes, trees, link=committee.link, decision=committee.decision)


def members_of(model: Model, features: Sequence[Longs | None]) -> list[Model]:
    """Undo `bagged`: return each member as a model of its own columns."""
    if isinstance(model, Committee):
        return list(model.members)
    assert isinstance(model, Additive)
    every = np.arange(model.schema.n_features)
    places = (None if own is None else own.searchsorted(every) for own in features)
    return [
        Additive(model.schema.narrowed(own), model.classes, (tree,))
        for tree, own in zip(map(renumbered, model.trees, places), features, strict=True)
    ]


def _orders_a_column_twice(member: Additive, features: Longs | None) -> bool:
    ordered = list(member.trees[0].level_orders)
    return features is not None and len(set(features[ordered])) < len(ordered)


def _with_levels_of(schema: Schema, members: Sequence[tuple[Additive, Longs | None]]) -> Schema:
    """Return the schema with every level that a member knows. ID3 reads whole numbers as levels, for one."""
    types = dict(schema.types)
    for member, features in members:
        for own, column in member.schema.types.items():
            feature = own if features is None else int(features[own])
            known = types[feature].levels if feature in types else ()
            if column.levels != known and not set(column.levels) <= set(known):
                types[feature] = column.keeping(in_order({*known, *column.levels}))
    return replace(schema, types=types)
