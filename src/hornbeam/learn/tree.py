"""Learning one greedy tree."""

from dataclasses import dataclass, replace
from numbers import Integral

from hornbeam.arrays import Bytes
from hornbeam.data.identifiers import without_identifiers
from hornbeam.data.targets import TrainingSet
from hornbeam.grow.greedy.builder import TreeBuilder
from hornbeam.grow.greedy.encoding import EncodedTable
from hornbeam.grow.pruning import PruningPath, prune, pruning_path
from hornbeam.learn.draws import RowSampling, draw_seeds
from hornbeam.learn.fit import Fit
from hornbeam.learn.growth import Growth, steps_per_tree
from hornbeam.learn.plans import Plan
from hornbeam.learn.single import SingleLearner
from hornbeam.learn.sizing import CrossValidation, SizingRule
from hornbeam.model.additive import Additive
from hornbeam.threads import thread_count


@dataclass(frozen=True, kw_only=True)
class TreeLearner(SingleLearner):
    """One tree, grown from the root down, and pruned by cost-complexity as `growth` or `sizing` says."""

    growth: Growth
    sizing: SizingRule | None = None

    def plan(self, data: TrainingSet) -> Plan[None, Fit]:
        return self._plan(data, prunes=True)

    def pruning_path(self, data: TrainingSet) -> PruningPath:
        """Grow the tree without pruning it, and return the alphas at which it would shrink."""
        [(_, fit)] = self.run(self._plan(data, prunes=False))
        assert isinstance(fit.model, Additive)
        return pruning_path(fit.model.trees[0])

    def _plan(self, data: TrainingSet, prunes: bool) -> Plan[None, Fit]:
        data = without_identifiers(data) if self.sizing else data
        weighted, n_threads = self.weighted(data), thread_count(self.n_jobs)
        recipe = replace(self.growth.recipe(weighted), doubts_levels=self.sizing is not None)
        if isinstance(self.seed, Integral):
            seed = int(self.seed)
        elif self.seed is None and not recipe.is_random(data.table.schema.n_features):
            seed = 0
        else:
            [seed] = draw_seeds(self.seed, 1)
        encoded = EncodedTable(data.table, recipe.random_splits, n_threads)
        objective = self.growth.objective(data.targets, weighted.weights)
        builder = TreeBuilder(encoded, objective, weighted.weights, recipe)

        def learn(stop: Bytes) -> Fit:
            draws = RowSampling.of(data.table.n_rows, weighted.weights).draws(seed)
            tree, sizing = builder.grow(draws, seed, stop, n_threads=n_threads), None
            if prunes and self.sizing:
                unbalanced = data if isinstance(self.class_weight, str) else None
                validation = CrossValidation(builder, weighted, seed, unbalanced)
                tree, sizing = validation.prune(tree, self.sizing, n_threads)
            elif prunes:
                tree = prune(tree, self.growth.ccp_alpha)
            model = Additive(data.table.schema, data.targets.classes, (tree,))
            return Fit(model, max_features=recipe.limits.max_features, sizing=sizing)

        return self.one_task(data, learn, steps_per_tree(data, recipe))
