"""What the learners of one tree or one rule set share."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from hornbeam.arrays import Bytes
from hornbeam.data.targets import TrainingSet
from hornbeam.learn.fit import Fit
from hornbeam.learn.plans import Learner, Plan
from hornbeam.model.model import Model
from hornbeam.model.row_counts import with_class_counts
from hornbeam.model.votes import Vote


@dataclass(frozen=True, kw_only=True)
class SingleLearner(Learner):
    """A learner whose plan is one task."""

    counts_classes: bool = True  # not as a member of an ensemble, whose weights are draws

    def one_task(self, data: TrainingSet, learn: Callable[[Bytes], Fit], steps: float) -> Plan[None, Fit]:
        def finish(fits: list[Fit]) -> Fit:
            [fit] = fits
            model = self._with_class_counts(fit.model, data) if self.counts_classes else fit.model
            return replace(fit, model=model, is_weighted=self.is_weighted(data))

        return Plan([None], lambda _, stop: learn(stop), finish, steps)

    def _with_class_counts(self, model: Model, data: TrainingSet) -> Model:
        """Record the rows of each class wherever the model's own figures are weights. Rows of none are absent."""
        if len(model.classes or ()) != 1:
            return model  # these are read by their numbers of rows alone, which every tree has
        weights = self.weighted(data).weights
        is_plain = weights is None or (self.class_weight is None and bool(np.isin(weights, (0, 1)).all()))
        # Boosting weighs the rows for every trial but the first, and drops some.
        if is_plain and not isinstance(model, Vote):
            return model
        data = data if weights is None or weights.all() else data.take(np.flatnonzero(weights))
        table, labels = data.table.coded_like(model.schema), data.targets.values[:, 0]
        if not isinstance(model, Vote):
            return with_class_counts(model, table, labels, self.n_jobs)
        counted = (with_class_counts(member, table, labels) for member in model.members[is_plain:])
        return replace(model, members=(*model.members[:is_plain], *counted))
