"""Learning an optimal tree of small depth."""

import math
from dataclasses import dataclass

from hornbeam.arrays import Bytes
from hornbeam.data.targets import TrainingSet
from hornbeam.grow.greedy.objectives import Gini, SquaredError
from hornbeam.grow.optimal.problem import Goal
from hornbeam.grow.optimal.solver import optimal_tree
from hornbeam.learn.fit import Fit
from hornbeam.learn.growth import Growth, count_from
from hornbeam.learn.plans import Plan
from hornbeam.learn.single import SingleLearner
from hornbeam.learn.tree import TreeLearner
from hornbeam.model.additive import Additive


@dataclass(frozen=True, kw_only=True)
class OptimalLearner(SingleLearner):
    """The tree with the least training loss plus a penalty per leaf. The search starts from a greedy tree."""

    max_depth: int
    min_samples_leaf: float  # a count, or a share of the rows
    min_weight_fraction_leaf: float
    leaf_penalty: float
    time_limit: float  # in seconds

    def plan(self, data: TrainingSet) -> Plan[None, Fit]:
        present = self.weighted(data).present()
        n_rows, depth, min_share = present.table.n_rows, self.max_depth, self.min_weight_fraction_leaf
        min_leaf = min(count_from(self.min_samples_leaf, n_rows, math.ceil), n_rows)
        objective = Gini if data.targets.classes else SquaredError
        growth = Growth(objective, max_depth=depth, min_samples_leaf=min_leaf, min_weight_fraction_leaf=min_share)

        def learn(_: Bytes) -> Fit:
            greedy = TreeLearner(growth=growth, n_jobs=self.n_jobs, counts_classes=False).fit(present).model
            assert isinstance(greedy, Additive)
            goal = Goal(depth, min_leaf, min_share, self.leaf_penalty, self.time_limit)
            tree, is_optimal = optimal_tree(present, greedy.trees[0], goal, self.n_jobs)
            return Fit(Additive(data.table.schema, data.targets.classes, (tree,)), is_optimal=is_optimal)

        return self.one_task(data, learn, steps=0)  # both stages start threads of their own
