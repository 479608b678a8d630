"""The model that C5.0's boosting makes."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hornbeam.arrays import Array, Floats, Longs
from hornbeam.data.schema import Schema
from hornbeam.data.table import Table
from hornbeam.model.model import Model, as_shares
from hornbeam.model.winners import finite_part, spans

_NEARLY_ONE = 1 - 2.0**-50  # two numbers whose ratio is lower stay apart when both are divided by a third


@dataclass(frozen=True, eq=False)
class Vote(Model):
    """Classifiers that vote: each one tree, or each a `RuleSet`. Members have no decision rule.

    A member votes only for its most probable class, the first among equals, and the vote is that probability.
    The scores are each class's total divided by the sum of all votes.
    """

    members: tuple[Model, ...]

    description = "a vote of boosted trials"

    def raw_scores(self, table: Table, n_jobs: int | None = 1) -> Floats:
        totals: Floats = np.zeros(1)
        for member in self.members:
            totals = totals + ballots(member.scores(table, n_jobs))
        totals /= totals.sum(axis=1, keepdims=True)
        return totals

    def likeliest(self, table: Table, n_jobs: int | None = 1) -> list[Array]:
        runs = spans(table.n_rows, len(self.members))
        return [np.concatenate([self._elect(finite_part(table, rows), n_jobs) for rows in runs])]

    def _elect(self, table: Table, n_jobs: int | None) -> Longs:
        """Total only the classes that get a vote."""
        candidates, votes = self._votes(table, n_jobs)
        keys, which = np.unique(candidates + self.n_slots * np.arange(table.n_rows)[:, None], return_inverse=True)
        totals, (row, candidate) = np.bincount(which.ravel(), votes.ravel()), np.divmod(keys, self.n_slots)
        top = np.maximum.reduceat(totals, np.searchsorted(row, np.arange(table.n_rows)))
        near = np.flatnonzero(totals >= _NEARLY_ONE * top[row])
        first = near[np.searchsorted(row[near], np.arange(table.n_rows))]
        chosen: Longs = candidate[first]
        # Where an earlier class is a rounding behind, only the scores show whether it ties.
        if len(close := np.flatnonzero(totals[first] < top)):
            chosen[close] = self.winners(table.take(close), n_jobs).position[:, 0]
        return chosen

    def _votes(self, table: Table, n_jobs: int | None) -> tuple[Longs, Floats]:
        """Return two (rows, members) matrices: the class that gets the vote, and the vote."""
        positions, shares = zip(*(member.winners(table, n_jobs) for member in self.members), strict=True)
        return np.hstack(positions), np.hstack(shares)

    def kinds(self, table: Table) -> Longs:
        kinds = np.zeros(table.n_rows, np.int64)
        for member in self.members:
            position, share = member.winners(table)
            for own in (position[:, 0], np.unique(share[:, 0], return_inverse=True)[1]):
                kinds = np.unique(kinds * (own.max() + 1) + own, return_inverse=True)[1]
        return kinds

    def importances(self) -> Floats:
        return as_shares(np.sum([member.importances() for member in self.members], axis=0))

    def tested_features(self) -> set[int]:
        return set[int]().union(*(member.tested_features() for member in self.members))

    def with_schema(self, schema: Schema) -> Self:
        return replace(self, schema=schema, members=tuple(member.with_schema(schema) for member in self.members))


def ballots(shares: Floats) -> Floats:
    """Return a member's votes: its scores, with all but the largest of each row set to zero."""
    rows, winners = np.arange(len(shares)), shares.argmax(axis=1)
    votes = np.zeros_like(shares)
    votes[rows, winners] = shares[rows, winners]
    return votes
