"""What forests and bagging share: drawing rows and columns, warm starts, and out-of-bag scores."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hornbeam.arrays import Longs
from hornbeam.data.digest import digest, digest_of_targets
from hornbeam.data.identifiers import without_identifiers
from hornbeam.data.schema import Schema
from hornbeam.data.targets import TrainingSet
from hornbeam.learn.calibration import calibration_of
from hornbeam.learn.column_facts import ColumnFacts
from hornbeam.learn.draws import N_TURNS, Origin, RowSampling, count_in_effect, draw_seeds
from hornbeam.learn.fit import Fit
from hornbeam.learn.growth import count_from
from hornbeam.learn.intervals import calibrate
from hornbeam.learn.out_of_bag import InBag, Metric, judge
from hornbeam.learn.plans import Learner, Plan
from hornbeam.learn.quantile_intervals import calibrate_quantiles
from hornbeam.learn.training_rows import were_fitted_on
from hornbeam.model.additive import Additive
from hornbeam.model.tree import Tree
from hornbeam.warning import warn

_ENOUGH_FOR_INTERVALS = 4000  # rows, which set the coverage of 90% intervals to about half a point


@dataclass(frozen=True, kw_only=True)
class EnsembleLearner(Learner):
    """The mean of members that each see their own draw of the rows and columns. A task is a member's `Origin`."""

    n_members: int
    bootstrap: bool  # whether rows are drawn with replacement
    max_samples: float | None = None  # a count or a share; None for as many as there are
    max_columns: float = 1.0  # likewise
    bootstrap_columns: bool = False
    scores_out_of_bag: bool = False
    metric: Metric | None = None  # for that, in place of accuracy or R2
    calibrates_intervals: bool = False  # on the rows that are out of bag
    calibrates: bool = False  # class probabilities, likewise
    can_continue: bool = False  # whether to note what lets a later warm start recognise the table
    kept: Fit | None = None  # of a warm start, whose members stay

    @property
    def needs_out_of_bag(self) -> bool:
        return self.scores_out_of_bag or self.calibrates or self.calibrates_intervals

    @abstractmethod
    def plan_members(self, data: TrainingSet, added: Sequence[Origin]) -> Plan[Origin, Any]:
        """Return the plan that adds members to the kept ones. `data` has the class weights in its weights."""

    def plan(self, data: TrainingSet) -> Plan[Origin, Any]:
        kept, before = self.kept, self.kept.origins if self.kept else ()
        self._check_count(len(before))
        if kept and self.n_members == len(before) and not self.needs_out_of_bag:
            return Plan((), lambda *_: None, lambda _: kept, 0)
        if kept:  # new members have to speak of the same levels and classes as the old ones
            data = data._replace(targets=data.targets.coded_like(kept.model.classes, kept.model.n_outputs))
        data = without_identifiers(data, kept.model.schema if kept else None)
        weighted, seeds = self.weighted(data), draw_seeds(self.seed, self.n_members)
        added = self.origins(weighted, seeds, range(self.n_members))[len(before) :]
        if self.can_continue:
            added = self._recognised(data, added)
        tasks, grow, assemble, steps, are_brief = self.plan_members(weighted, added)

        def finish(members: list[Any]) -> Fit:
            is_weighted = self.is_weighted(data) or bool(kept and kept.is_weighted)
            fit = replace(assemble(members), origins=(*before, *added), is_weighted=is_weighted)
            return self.scored(fit, *self._scored_rows(data, fit.origins)) if self.needs_out_of_bag else fit

        return Plan(tasks, grow, finish, steps, are_brief)

    def origins(self, data: TrainingSet, seeds: Iterable[int], places: Iterable[int]) -> list[Origin]:
        """Return an origin for each seed. Its place among the members on this table sets its turn."""
        sampling, n_features = self._sampling(data), data.table.schema.n_features
        count = count_from(self.max_columns, n_features, math.floor)
        if count > n_features:
            raise ValueError(f"max_features must be <= n_features, which is {n_features}. Got {count}.")

        def columns(seed: int) -> Longs | None:
            if count == n_features and not self.bootstrap_columns:
                return None
            stream = np.random.default_rng([seed, 1])  # unrelated to the rows' stream
            return np.sort(stream.choice(n_features, count, self.bootstrap_columns))

        return [Origin(seed, sampling, k % N_TURNS, columns(seed)) for seed, k in zip(seeds, places, strict=True)]

    def _scored_rows(self, data: TrainingSet, origins: Sequence[Origin]) -> tuple[TrainingSet, Iterable[Longs]]:
        """Return the rows to score out of bag, and those of them that each member drew."""
        if self.scores_out_of_bag or self.calibrates or origins[0].sampling.n_present <= _ENOUGH_FOR_INTERVALS:
            return data, map(Origin.draws, origins)
        present = np.delete(np.arange(data.table.n_rows), origins[0].sampling.absent)
        rows = np.sort(
            np.random.default_rng(origins[0].seed).choice(present, _ENOUGH_FOR_INTERVALS, replace=False)
        )
        return data.take(rows), (origin.drawn_among(rows) for origin in origins)

    def scored(self, fit: Fit, data: TrainingSet, samples: Iterable[Longs]) -> Fit:
        """Return the fit with its out-of-bag results, given the rows of `data` that each member drew."""
        model, in_bag = fit.model, InBag.of(samples, data.table.n_rows)
        scores = in_bag.raw_scores(model, data.table, self.n_jobs)
        link = calibration_of(scores, data) if self.calibrates else None
        model = model.with_ending(link, self.decision(model.classes))
        fit = replace(fit, model=model, has_weighted_calibration=self.calibrates and data.is_weighted)
        if self.calibrates_intervals and isinstance(model, Additive):
            method = calibrate_quantiles if model.has_quantiles else calibrate
            fit = replace(fit, intervals=method(model, data, scores, in_bag.bits, self.n_jobs))
        if not self.scores_out_of_bag:
            return fit
        return replace(fit, out_of_bag=judge(model, data, model.linked(scores), self.metric))

    def column_facts(self, data: TrainingSet, fit: Fit) -> ColumnFacts | None:
        own = super().column_facts(data, fit)
        return ColumnFacts.joined([self.kept.columns, own]) if self.kept else own

    def kept_trees(self, schema: Schema) -> tuple[Tree, ...]:
        """Return the trees that a warm start keeps, under the new schema."""
        model = self.kept.model if self.kept else None
        return model.with_schema(schema).trees if isinstance(model, Additive) else ()

    def _check_count(self, n_kept: int) -> None:
        if self.n_members < n_kept:
            raise ValueError(
                f"n_estimators={self.n_members} must be larger or equal to len(estimators_)={n_kept} when "
                "warm_start==True."
            )
        if self.n_members == n_kept:
            warn("Warm-start fitting without increasing n_estimators does not fit new trees.")

    def count_draws(self, n_rows: int) -> int:
        """Return how many of so many rows a member draws."""
        return count_from(self.max_samples or 1.0, n_rows, math.floor)

    def draws_by_weight(self, n_draws: int, n_rows: int) -> bool:
        """Return whether weights choose a member's distinct rows. If not, it gets all, with their weights."""
        return n_draws < n_rows

    def _sampling(self, data: TrainingSet) -> RowSampling:
        if self.calibrates and data.targets.n_outputs > 1:
            raise ValueError(f"calibrate is for one output, and y has {data.targets.n_outputs}.")
        sampling = RowSampling.of(data.table.n_rows, data.weights)
        n_draws = self.count_draws(sampling.n_present)
        if data.weights is not None and not self.bootstrap and self.draws_by_weight(n_draws, sampling.n_present):
            # A share of all the rows would be filled up with light ones, which then count as much as any.
            n_draws = self.count_draws(count_in_effect(data.weights))
        if not self.bootstrap and n_draws > sampling.n_present:
            raise ValueError(f"max_samples asks for {n_draws} rows without replacement, of {sampling.n_present}.")
        if self.bootstrap or n_draws < sampling.n_present:
            sampling = sampling.drawing(n_draws, self.bootstrap, data.weights, data.groups)
        else:
            self.refuse_full_draws()
        return replace(sampling, target_digest=digest_of_targets(data.targets))

    def refuse_full_draws(self) -> None:
        """Raise if the settings need rows that are out of bag. The caller knows that none is."""
        if self.scores_out_of_bag:
            raise ValueError("Out of bag estimation only available if bootstrap=True: no row is left out.")
        if self.calibrates:
            raise ValueError("calibrate=True needs rows that are out of bag, and none is. Set bootstrap=True.")

    def _recognised(self, data: TrainingSet, added: list[Origin]) -> list[Origin]:
        """Refuse to score other rows than the kept members saw. Give the new ones the digest of these.

        It shows a change that no split would.
        """
        current, kept = digest(data), self.kept
        if self.needs_out_of_bag and kept:
            name = "oob_score" if self.scores_out_of_bag else "calibrate"
            is_changed = any(origin.table_digest not in (None, current) for origin in kept.origins)
            if is_changed or not were_fitted_on(kept.model, kept.origins, data):
                raise ValueError(
                    f"{name} needs the rows that the earlier members were fitted on, in the same order, and X or "
                    f"y has others. Pass those rows, or set {name}=False or warm_start=False."
                )
            if not all(own.has_groups(data.groups) for own in {origin.sampling for origin in kept.origins}):
                raise ValueError(
                    f"{name} needs the same groups as the earlier members were fitted with, or none if they had "
                    f"none. Pass those, or set {name}=False or warm_start=False."
                )
        return [origin._replace(table_digest=current) for origin in added]
