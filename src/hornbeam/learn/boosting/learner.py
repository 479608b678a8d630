"""The learner that every booster uses."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from hornbeam.arrays import Bytes
from hornbeam.data.identifiers import without_identifiers
from hornbeam.data.targets import TrainingSet
from hornbeam.learn.boosting.binned_run import BinnedGrowth
from hornbeam.learn.boosting.exact_run import ExactGrowth
from hornbeam.learn.boosting.holding_out import Division, held_out_share
from hornbeam.learn.boosting.losses import BoostingLoss, for_classes
from hornbeam.learn.boosting.rounds import Run, Start
from hornbeam.learn.boosting.stopping import LossLog, Stopping
from hornbeam.learn.boosting.units import Units
from hornbeam.learn.draws import draw_seeds
from hornbeam.learn.fit import Fit
from hornbeam.learn.plans import Learner, Plan, Runner
from hornbeam.learn.training_rows import Fingerprint
from hornbeam.model.additive import Additive
from hornbeam.threads import thread_count

_STEPS_PER_ROW = 10  # in a round, roughly


@dataclass(frozen=True, kw_only=True)
class BoostingLearner(Learner):
    """A sum of trees, each fitted to the gradient of the loss that those before it leave. Its plan is one task."""

    loss: BoostingLoss
    growth: BinnedGrowth | ExactGrowth
    n_rounds: int
    stopping: Stopping | None = None
    validation: TrainingSet | None = None  # rows to stop by, in the training set's coding
    starts_at_zero: bool = False  # and not at the best constant
    notes_training_loss: bool = False
    watch: Callable[[Fit], bool] | None = None  # is shown the fit after each round, and may end it
    kept: Fit | None = None  # of a warm start, whose trees stay

    def fit(self, data: TrainingSet, run: Runner | None = None) -> Fit:
        fit = super().fit(data, run)
        return replace(fit, fingerprint=Fingerprint.of(data, fit.model))

    def plan(self, data: TrainingSet) -> Plan[None, Fit]:
        kept, is_weighted = self.kept.model if self.kept else None, self.is_weighted(data)
        if kept:
            data = data._replace(targets=data.targets.coded_like(kept.classes, 1))
        loss = for_classes(self.loss, data)
        if kept and kept.link != loss.link:
            raise ValueError("A warm start cannot change to a loss with another link. Set warm_start=False.")
        loss.check(data)
        data.table.refuse_infinity()
        data = self.weighted(without_identifiers(data, kept.schema if kept else None)).present()
        learner = replace(self, loss=loss, validation=self._validation_for(data))
        steps = data.table.n_rows * self.n_rounds * _STEPS_PER_ROW

        def grow(_: None, stop: Bytes) -> Fit:
            with np.errstate(over="ignore", invalid="ignore"):  # divergence has an error of its own
                return learner._boost_in_units(data, stop)

        def finish(fits: list[Fit]) -> Fit:
            return replace(fits[0], is_weighted=is_weighted)

        return Plan([None], grow, finish, steps)

    def collect(self, results: Iterable[tuple[int, Fit]], count: int) -> list[Fit]:  # type: ignore[override]
        return [fit for _, fit in results]  # the progress bar counts rounds, and not this one task

    def _validation_for(self, data: TrainingSet) -> TrainingSet | None:
        if not self.validation:
            return None
        self.loss.check_domain(self.validation, "y_val")
        validation = self.weighted(self.validation).present()
        return validation._replace(table=validation.table.coded_like(data.table.schema))

    def _boost_in_units(self, data: TrainingSet, stop: Bytes) -> Fit:
        """Boost in units that suit the kernels. The user's settings, callables and result keep their own."""
        units, watch = Units.of(data, self.loss, self.stopping), self.watch
        if units.are_plain:
            return self.boost(data, stop)
        learner = replace(
            self,
            growth=self.growth and units.of_growth(self.growth, self.loss),
            stopping=self.stopping and units.of_stopping(self.stopping),
            validation=self.validation and units.of_data(self.validation),
            watch=(lambda fit: watch(units.inverse.of_fit(fit))) if watch else None,
            kept=self.kept and units.of_fit(self.kept),
        )
        return units.inverse.of_fit(learner.boost(units.of_data(data).present(), stop))

    def boost(self, data: TrainingSet, stop: Bytes) -> Fit:
        if self.stopping and data.table.n_rows < self.stopping.least_rows:
            return replace(self, stopping=None).boost(data, stop)
        seed = self.own_seed()
        start, model = self.start(self._division(data, seed), seed)
        return self.add_rounds(self.growth.run(start), model, self.n_rounds, stop)

    def own_seed(self) -> int:
        return self.kept.history.seed if self.kept and self.kept.history else draw_seeds(self.seed, 1)[0]

    def _division(self, data: TrainingSet, seed: int) -> Division:
        if self.stopping and self.validation:
            return Division.given(data, self.validation)
        if not self.stopping or not (held := self.stopping.held_out):
            return Division.whole(data)
        if held >= (n_rows := data.table.n_rows):
            raise ValueError(f"validation_fraction={held} leaves none of the {n_rows} rows to train on.")
        return Division.holding(data, held_out_share(data, held if held < 1 else held / n_rows, seed))

    def start(self, division: Division, seed: int) -> tuple[Start, Additive]:
        """Return what a run starts from, and the model so far, which may have no trees."""
        data, n_threads = division.data, thread_count(self.n_jobs)
        if self.kept:
            model = self.kept.model.with_schema(data.table.schema)
            assert isinstance(model, Additive)
            raw = division.arranged(model.raw_scores(data.table, n_threads))
            return Start(division, self.loss, raw, seed, n_threads), model
        n, weights = division.n_training, division.weights
        bias = self.loss.baseline(division.truth[:n], None if weights is None else weights[:n])
        bias = np.zeros_like(bias) if self.starts_at_zero else bias
        model = Additive(data.table.schema, data.targets.classes, (), False, bias, link=self.loss.link)
        return Start(division, self.loss, bias[None], seed, n_threads), model

    def add_rounds(self, run: Run, model: Additive, n_rounds: int, stop: Bytes) -> Fit:
        """Go on until the model has `n_rounds`, or it is time to stop."""
        before = self.kept.history if self.kept else None
        trees, per_round = list(model.trees), before.trees_per_round if before else 1
        log, first = LossLog(run, self.stopping, self.notes_training_loss, before), len(trees) // per_round

        def model_so_far() -> Additive:
            return replace(model, trees=tuple(trees))

        def fit_so_far() -> Fit:
            return Fit(model_so_far(), history=log.history(per_round))

        log.note(first, first, model_so_far)
        with run.working(stop):
            for number in self.counted(range(first, n_rounds)):
                trees += (new := run.grow(number, stop))
                per_round = len(new)
                log.note(number + 1, number, model_so_far)
                if stop[0] or (self.watch and self.watch(fit_so_far())) or log.calls_for_a_stop():
                    break
        run.refuse_divergence()
        return fit_so_far()

    def counted(self, numbers: range, is_search: bool = False) -> Iterable[int]:
        if self.progress is None:
            return numbers
        from tqdm.auto import tqdm

        if is_search:  # whose end is not known
            return tqdm(iter(numbers), "Choosing the rounds", unit="round", unit_scale=numbers.step, leave=False)
        return tqdm(numbers, self.progress, unit="round")
