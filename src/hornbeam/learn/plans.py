"""Learners, their plans, and running a plan on threads."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np

from hornbeam.arrays import Array, Bytes, Floats
from hornbeam.data.targets import TrainingSet
from hornbeam.learn.class_weights import ClassWeight, with_class_weights
from hornbeam.learn.column_facts import ColumnFacts
from hornbeam.learn.decisions import Costs, Thresholds, decision_rule
from hornbeam.learn.draws import Seed
from hornbeam.learn.fit import Fit
from hornbeam.learn.metrics import best_constant
from hornbeam.learn.survival_metrics import Hazard
from hornbeam.model.decisions import Decision
from hornbeam.threads import run_all, stop_flag

Task = TypeVar("Task")
Part = TypeVar("Part")


class Plan(NamedTuple, Generic[Task, Part]):
    """A fit as tasks that can run in any order, anywhere."""

    tasks: Sequence[Task]
    grow: Callable[[Task, Bytes], Part]  # given a flag that asks it to stop; it depends on nothing but its task
    finish: Callable[[list[Part]], Fit]  # given the parts in the order of their tasks
    steps: float  # the rough size of all tasks together
    are_brief: bool = False  # whether each takes so little time that the caller, which Ctrl-C reaches, may run it


# Yields the result of each of a plan's tasks with the task's position, in any order.
Runner: TypeAlias = Callable[[Plan[Any, Any]], Iterator[tuple[int, Any]]]


@dataclass(frozen=True, kw_only=True)
class Learner(ABC):
    """An algorithm with its settings."""

    class_weight: ClassWeight = None
    threshold: Thresholds | None = None
    costs: Costs | None = None
    seed: Seed = None
    n_jobs: int | None = None
    progress: str | None = None  # the title of a progress bar, if there is to be one

    @abstractmethod
    def plan(self, data: TrainingSet) -> Plan[Any, Any]: ...

    def fit(self, data: TrainingSet, run: Runner | None = None) -> Fit:
        """Carry out the plan for a training set, on threads unless `run` is given."""
        self.decision(data.targets.classes)  # refuses a wrong label before the work
        plan = self.plan(data)
        parts = self.collect((run or self.run)(plan), len(plan.tasks)) if plan.tasks else []
        finish = plan.finish
        del plan  # and with it the encoded table
        fit = finalized(self.decided(finish(parts)), TargetFacts.of(data))
        return replace(fit, columns=self.column_facts(data, fit))

    def column_facts(self, data: TrainingSet, fit: Fit) -> ColumnFacts | None:
        return ColumnFacts.of(data.table, fit.model.schema)

    def decided(self, fit: Fit) -> Fit:
        """Return the fit with the decision rule that the settings ask for."""
        model = fit.model.with_ending(fit.model.link, self.decision(fit.model.classes))
        return fit if model is fit.model else replace(fit, model=model)

    def decision(self, classes: tuple[Array, ...] | None) -> Decision | None:
        return decision_rule(self.threshold, self.costs, classes)

    def run(self, plan: Plan[Task, Part]) -> Iterator[tuple[int, Part]]:
        """Run the tasks on threads, which stop when the caller is interrupted."""
        with stop_flag() as stop:
            parts = run_all(
                lambda task: plan.grow(task, stop), plan.tasks, self.n_jobs, plan.steps, plan.are_brief
            )
            yield from enumerate(parts)

    def collect(self, results: Iterator[tuple[int, Part]], count: int) -> list[Part]:
        """Put what a `Runner` yields in order."""
        if self.progress is not None:
            from tqdm.auto import tqdm

            results = iter(tqdm(results, self.progress, count, unit="tree"))
        parts = dict(results)
        return [parts[position] for position in range(count)]

    def weighted(self, data: TrainingSet) -> TrainingSet:
        """Return the training set with the class weights in its weights."""
        return with_class_weights(data, self.class_weight)

    def is_weighted(self, data: TrainingSet) -> bool:
        return self.class_weight is not None or data.is_weighted


class TargetFacts(NamedTuple):
    """What every fit notes of its targets. Class weights have no part in it."""

    prior: Floats  # the best constant scores
    hazard: Hazard | None  # the same for survival
    name: str | None  # of the target
    event: str | None  # as in `Targets`

    @classmethod
    def of(cls, data: TrainingSet) -> "TargetFacts":
        targets = data.targets
        if targets.event is not None:
            return cls(np.ones(1), Hazard.of(targets.values, data.weights), targets.name, targets.event)
        outputs = zip(targets.values.T, targets.class_counts or (0,) * targets.n_outputs, strict=True)
        prior = np.concatenate([best_constant(truth, data.weights, n_classes) for truth, n_classes in outputs])
        return cls(prior, None, targets.name, None)


def finalized(fit: Fit, facts: TargetFacts) -> Fit:
    """Return the fit with what all learners note, and without the levels of the columns that it never tests."""
    model = fit.model.without_unused_levels()
    if fit.prior is None and len(facts.prior) == (model.n_slots or model.n_outputs):
        provenance = fit.provenance._replace(target=facts.name, event=facts.event)
        fit = replace(fit, prior=facts.prior, hazard=facts.hazard, provenance=provenance)
    return fit if model is fit.model else replace(fit, model=model)
