"""Learning a random forest, extra trees, or bagged greedy trees."""

from collections.abc import Sequence
from dataclasses import dataclass

from hornbeam.data.targets import TrainingSet
from hornbeam.learn.class_weights import balances_each_draw
from hornbeam.learn.draws import Origin
from hornbeam.learn.ensemble import EnsembleLearner
from hornbeam.learn.fit import Fit
from hornbeam.learn.forest_grower import ForestGrower
from hornbeam.learn.growth import Growth
from hornbeam.learn.plans import Plan
from hornbeam.learn.tuning import Setting, tune
from hornbeam.model.additive import Additive
from hornbeam.model.tree import Tree
from hornbeam.threads import BRIEF_STEPS, thread_count


@dataclass(frozen=True, kw_only=True)
class ForestLearner(EnsembleLearner):
    """The mean of greedy trees that share one encoding of the table."""

    growth: Growth
    searched: tuple[str, ...] = ()  # the fields of `Setting` that are chosen by out-of-bag loss

    def plan_members(self, data: TrainingSet, added: Sequence[Origin]) -> Plan[Origin, Tree]:
        first = (*(self.kept.origins if self.kept else ()), *added)[0]
        grower = self.grower(data, added[0] if added else first)
        setting = self.tuned(grower, first)
        grower, schema, classes = self.settled(grower, setting), data.table.schema, data.targets.classes

        def assemble(trees: list[Tree]) -> Fit:
            return fit_of_trees(Additive(schema, classes, (*self.kept_trees(schema), *trees)), setting)

        return Plan(
            added, grower, assemble, grower.steps_per_tree * len(added), grower.steps_per_tree <= BRIEF_STEPS
        )

    def grower(self, data: TrainingSet, first: Origin) -> ForestGrower:
        balances = balances_each_draw(self.class_weight)
        return ForestGrower(self.growth, data, first, balances, thread_count(self.n_jobs))

    def tuned(self, grower: ForestGrower, first: Origin) -> Setting | None:
        """Return the best setting, if any part of it is searched for. A warm start keeps the one that it has."""
        if not self.searched:
            return None
        if not self.bootstrap:
            raise ValueError(f"{self.searched[0]}='oob' needs rows that are out of bag. Set bootstrap=True.")
        if self.kept and self.kept.max_features and self.kept.min_samples_leaf:
            return Setting(self.kept.max_features, self.kept.min_samples_leaf)
        return tune(grower, first, self.searched, self.n_members)

    def settled(self, grower: ForestGrower, setting: Setting | None) -> ForestGrower:
        """Return the grower with what `tuned` has chosen."""
        return (
            grower.with_growth(**{name: getattr(setting, name) for name in self.searched}) if setting else grower
        )


def fit_of_trees(model: Additive, setting: Setting | None) -> Fit:
    return Fit(model, **setting._asdict()) if setting else Fit(model)
