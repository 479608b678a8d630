"""The model that boosting makes."""

from dataclasses import dataclass

import numpy as np

from hornbeam.arrays import Floats
from hornbeam.data.table import Table
from hornbeam.model.costs import Costed
from hornbeam.model.model import Model, as_shares


@dataclass(frozen=True, eq=False)
class Vote(Costed):
    """Classifiers that vote: each a `TreeModel` of one tree, or each a `RuleSet`. Members have no costs.

    A member votes only for its most probable class, the first among equals, and the vote is that probability.
    The scores are each class's total divided by the sum of all votes.
    """

    members: tuple[Model, ...]

    def scores(self, table: Table, n_jobs: int | None = 1) -> Floats:
        totals: Floats = np.zeros(1)
        for member in self.members:
            totals = totals + ballots(member.scores(table, n_jobs))
        totals /= totals.sum(axis=1, keepdims=True)
        return totals

    def importances(self) -> Floats:
        return as_shares(np.sum([member.importances() for member in self.members], axis=0))


def ballots(shares: Floats) -> Floats:
    """Return a member's votes: its scores, with all but the largest of each row set to zero."""
    rows, winners = np.arange(len(shares)), shares.argmax(axis=1)
    votes = np.zeros_like(shares)
    votes[rows, winners] = shares[rows, winners]
    return votes
