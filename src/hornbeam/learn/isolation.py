"""Learning an isolation forest."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hornbeam.arrays import Bytes
from hornbeam.data.targets import TrainingSet
from hornbeam.grow.greedy.builder import TreeBuilder
from hornbeam.grow.greedy.encoding import EncodedTable
from hornbeam.grow.greedy.isolation import Isolation, usual_length
from hornbeam.learn.draws import Origin
from hornbeam.learn.ensemble import EnsembleLearner
from hornbeam.learn.fit import Fit
from hornbeam.learn.growth import Growth
from hornbeam.learn.plans import Plan
from hornbeam.model.additive import Additive
from hornbeam.model.decisions import Threshold
from hornbeam.model.links import AnomalyScore
from hornbeam.model.tree import Tree

_MARGIN = 1e-11  # keeps the limit off any row's own score, which an export may round the other way
OUTLIER = 0  # its position in the classes, which are scikit-learn's: -1 for an outlier, and 1 for an inlier


@dataclass(frozen=True, kw_only=True)
class IsolationLearner(EnsembleLearner):
    """Trees of random splits on small draws of the rows. A row that few splits isolate is an outlier."""

    contamination: float | None  # the share of training rows to call outliers; None for a score above one half

    def plan_members(self, data: TrainingSet, added: Sequence[Origin]) -> Plan[Origin, Tree]:
        data.table.refuse_infinity()  # in the rows that no tree draws too
        draws = {(origin.seed, origin.turn): origin.draws() for origin in added}
        rows, n_drawn = np.unique(np.concatenate(list(draws.values()))), added[0].sampling.n_drawn
        drawn = data.take(rows)._replace(weights=None)
        growth = Growth(
            Isolation, random_splits=True, max_features=1, max_depth=math.ceil(math.log2(n_drawn)) or 1
        )
        encoded = EncodedTable(drawn.table, random_splits=True, n_jobs=self.n_jobs)
        builder = TreeBuilder(
            encoded, Isolation(drawn.targets, None), None, growth.recipe(drawn, in_ensemble=True)
        )

        def grow(origin: Origin, stop: Bytes) -> Tree:
            allowed = origin.allowed(encoded.n_features)
            return builder.grow(rows.searchsorted(draws[origin.seed, origin.turn]), origin.seed, stop, allowed)

        def assemble(trees: list[Tree]) -> Fit:
            schema, usual = data.table.schema, float(usual_length(n_drawn))
            model = Additive(schema, (np.array([-1, 1]),), (*self.kept_trees(schema), *trees))
            # With one row to a tree, every path is as long as usual.
            model = replace(model, link=AnomalyScore(usual or 1.0), bias=None if usual else np.ones(1))
            return Fit(replace(model, decision=Threshold(OUTLIER, math.nextafter(self._limit(model, data), 2))))

        return Plan(added, grow, assemble, n_drawn * len(added))

    def decided(self, fit: Fit) -> Fit:
        return fit

    def count_draws(self, n_rows: int) -> int:
        return min(super().count_draws(n_rows), n_rows)

    def _limit(self, model: Additive, data: TrainingSet) -> float:
        """Return the highest score of an inlier."""
        if self.contamination is None:
            return 0.5
        scores = model.scores(data.table, self.n_jobs)[:, OUTLIER]
        if data.is_weighted:
            limit = np.quantile(scores, 1 - self.contamination, weights=data.weights, method="inverted_cdf")
        else:
            limit = np.quantile(
                scores if data.weights is None else scores[data.weights > 0], 1 - self.contamination
            )
        return float(limit) + _MARGIN
