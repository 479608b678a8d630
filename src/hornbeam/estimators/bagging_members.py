"""The kinds of estimator that bagging takes, and their seeds."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from hornbeam.arrays import Longs
from hornbeam.estimators.base import Estimator
from hornbeam.estimators.tree_base import GreedyTree
from hornbeam.learn.draws import RowSampling, draw_seeds
from hornbeam.learn.fit import Fit
from hornbeam.learn.plans import Learner


def is_ours(estimator: Any) -> bool:
    """Return whether an estimator takes a `Table`. A user's subclass may do anything with X, so it does not."""
    inner = vars(estimator).get("estimator") if isinstance(estimator, Estimator) else None
    in_package = isinstance(estimator, Estimator) and type(estimator).__module__.startswith("hornbeam.")
    return in_package and (inner is None or is_ours(inner))


def is_plain_tree(template: Any) -> bool:
    """Return whether copies of an estimator can grow as a forest's trees do."""
    return isinstance(template, GreedyTree) and is_ours(template) and not isinstance(template.ccp_alpha, str)


def seeded(template: Any, seed: int) -> Any:
    """Return an unfitted copy of an estimator, in which every `random_state` follows from the seed."""
    member = clone(template)
    names = sorted(name for name in member.get_params() if name.split("__")[-1] == "random_state")
    return member.set_params(**dict(zip(names, draw_seeds(seed, len(names)), strict=True)))


def split_member(member: Any) -> tuple[Estimator, Fit] | None:
    """Return an unfitted copy of a fitted estimator of ours, and its fit."""
    return (clone(member), member._fit) if is_ours(member) else None


def learner_of(template: Estimator, seed: int) -> Learner:
    member: Estimator = seeded(template, seed)
    return member._learner()


@dataclass(frozen=True, eq=False)
class ProportionalSampling(RowSampling):
    """The draws of foreign members that took no weights, in pickles of format 1. Those name this class here."""

    def draws(self, seed: int, turn: int = 0) -> Longs:
        return np.random.default_rng(seed).choice(self.n_rows, self.n_draws or 0, self.replace, self.chances)
