"""Bagging any learner."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hornbeam.arrays import Bytes, Floats
from hornbeam.data.targets import TrainingSet
from hornbeam.learn.draws import Origin
from hornbeam.learn.ensemble import EnsembleLearner
from hornbeam.learn.fit import Fit, Member
from hornbeam.learn.plans import Learner, Plan
from hornbeam.learn.single import SingleLearner
from hornbeam.model.committee import Committee, bagged, members_of
from hornbeam.threads import WORTH_A_THREAD, thread_count


@dataclass(frozen=True, kw_only=True)
class BaggingLearner(EnsembleLearner):
    """The mean of whole fits, each to one origin's columns, with its draws as weights."""

    template: Any  # noted beside each member
    member_learner: Callable[[int], Learner]  # given an origin's seed

    def plan_members(self, data: TrainingSet, added: Sequence[Origin]) -> Plan[Origin, Fit]:
        def grow(origin: Origin, _: Bytes) -> Fit:
            learner, table = self.member_learner(origin.seed), data.table.narrowed(origin.features)
            if isinstance(learner, SingleLearner):
                learner = replace(learner, counts_classes=False)
            return learner.fit(data._replace(table=table, weights=weights_of_draws(origin, data)))

        def assemble(fits: list[Fit]) -> Fit:
            kept, features = self.kept, [origin.features for origin in self.kept.origins] if self.kept else []
            models = (*(members_of(kept.model, features) if kept else ()), *(fit.model for fit in fits))
            drawn = (*features, *(origin.features for origin in added))
            committee = Committee(data.table.schema, data.targets.classes, models, drawn)
            members = (Member(self.template, fit.without_model()) for fit in fits)
            return Fit(bagged(committee), members=(*(kept.members if kept else ()), *members))

        return Plan(added, grow, assemble, WORTH_A_THREAD * (thread_count(self.n_jobs) > 1))


def weights_of_draws(origin: Origin, data: TrainingSet) -> Floats:
    """Return the weights that give a member its draw of the rows."""
    weights = np.bincount(origin.draws(), minlength=data.table.n_rows).astype(np.float64)
    for factors in (origin.sampling.undrawn_weights(data.weights), origin.factors()):
        weights *= 1.0 if factors is None else factors
    return weights
