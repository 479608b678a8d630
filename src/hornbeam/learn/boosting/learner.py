"""The learner that every booster uses."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Bytes, Floats
from hornbeam.data.identifiers import without_identifiers
from hornbeam.data.targets import TrainingSet
from hornbeam.learn.boosting.binned_run import BinnedGrowth
from hornbeam.learn.boosting.exact_run import ExactGrowth
from hornbeam.learn.boosting.holding_out import Division, held_out_share
from hornbeam.learn.boosting.losses import Loss, for_classes
from hornbeam.learn.boosting.rounds import Run, Start
from hornbeam.learn.draws import draw_seeds
from hornbeam.learn.fit import Fit
from hornbeam.learn.history import History
from hornbeam.learn.plans import Learner, Plan
from hornbeam.model.additive import Additive
from hornbeam.model.tree import Tree
from hornbeam.threads import thread_count

# Returns a loss, given the model so far, some rows, and its raw scores for those.
Judge = Callable[[Additive, TrainingSet, Floats], float]

_JUDGED_ROWS = 10_000  # of the training rows
_PLAIN_SIZES = 1e-12, 1e12  # targets beyond these are rescaled, since gradients are kept in float32


class Stopping(NamedTuple):
    """Stop when the loss has not fallen by `tolerance` for `patience` rounds."""

    held_out: float | None  # a share of the rows, or a count; None to judge by the training rows
    patience: int
    tolerance: float
    judge: Judge | None = None  # in place of the loss
    least_rows: int = 0  # a smaller table is boosted to the end

    def is_due(self, losses: list[float]) -> bool:
        earlier, latest = losses[: -self.patience], losses[-self.patience :]
        return bool(earlier) and not min(latest) < earlier[-1] - self.tolerance


@dataclass(frozen=True, kw_only=True)
class BoostingLearner(Learner):
    """A sum of trees, each fitted to the gradient of the loss that those before it leave. Its plan is one task."""

    loss: Loss
    growth: BinnedGrowth | ExactGrowth
    n_rounds: int
    stopping: Stopping | None = None
    validation: TrainingSet | None = None  # rows to stop by, in the training set's coding
    starts_at_zero: bool = False  # and not at the best constant
    notes_training_loss: bool = False
    watch: Callable[[Fit], bool] | None = None  # is shown the fit after each round, and may end it
    kept: Fit | None = None  # of a warm start, whose trees stay

    def plan(self, data: TrainingSet) -> Plan[None, Fit]:
        kept, is_weighted = self.kept.model if self.kept else None, self.is_weighted(data)
        if kept:
            data = data._replace(targets=data.targets.coded_like(kept.classes, 1))
        loss = for_classes(self.loss, data)
        if kept and kept.link != loss.link:
            raise ValueError("A warm start cannot change to a loss with another link. Set warm_start=False.")
        for own in filter(None, (data, self.validation)):
            loss.check(own)
            own.table.refuse_infinity()
        data = self.weighted(without_identifiers(data, kept.schema if kept else None)).present()
        validation = self.validation and self.weighted(self.validation).present()
        validation = validation and validation._replace(table=validation.table.coded_like(data.table.schema))
        unit = _unit(data, loss)
        learner = replace(
            self,
            loss=loss,
            validation=_divided(validation, unit),
            kept=self.kept and _scaled(self.kept, 1 / unit, loss),
        )

        def finish(fits: list[Fit]) -> Fit:
            return replace(_scaled(fits[0], unit, loss), is_weighted=is_weighted)

        return Plan(
            [None],
            lambda _, stop: learner.boost(_divided(data, unit), stop),
            finish,
            data.table.n_rows * self.n_rounds * 10,
        )

    def collect(self, results: Iterable[tuple[int, Fit]], count: int) -> list[Fit]:  # type: ignore[override]
        return [fit for _, fit in results]  # the progress bar counts rounds, and not this one task

    def boost(self, data: TrainingSet, stop: Bytes) -> Fit:
        if self.stopping and data.table.n_rows < self.stopping.least_rows:
            return replace(self, stopping=None).boost(data, stop)
        seed, division = self.own_seed(), Division.whole(data)
        if self.stopping and self.validation:
            division = Division.given(data, self.validation)
        elif self.stopping and (held := self.stopping.held_out):
            if held >= data.table.n_rows:
                raise ValueError(
                    f"validation_fraction={held} leaves none of the {data.table.n_rows} rows to train on."
                )
            division = Division.holding(
                data, held_out_share(data, held if held < 1 else held / data.table.n_rows, seed)
            )
        start, model = self.start(division, seed)
        return self.add_rounds(self.growth.run(start), model, self.n_rounds, stop)

    def own_seed(self) -> int:
        return self.kept.history.seed if self.kept and self.kept.history else draw_seeds(self.seed, 1)[0]

    def start(self, division: Division, seed: int) -> tuple[Start, Additive]:
        """Return what a run starts from, and the model so far, which may have no trees."""
        data, n_threads = division.data, thread_count(self.n_jobs)
        if self.kept:
            model = self.kept.model.with_schema(data.table.schema)
            assert isinstance(model, Additive)
            raw = division.arranged(model.raw_scores(data.table, n_threads))
        else:
            n, weights = division.n_training, division.weights
            bias = self.loss.baseline(division.truth[:n], None if weights is None else weights[:n])
            bias = np.zeros_like(bias) if self.starts_at_zero else bias
            model, raw = (
                Additive(data.table.schema, data.targets.classes, (), False, bias, link=self.loss.link),
                bias[None],
            )
        return Start(division, self.loss, raw, seed, n_threads), model

    def add_rounds(self, run: Run, model: Additive, n_rounds: int, stop: Bytes) -> Fit:
        """Go on until the model has `n_rounds`, or it is time to stop."""
        before = self.kept.history if self.kept else None
        trees, per_round = list(model.trees), before.trees_per_round if before else 0
        losses = _Losses(self, run, before)

        def so_far() -> Fit:
            return Fit(replace(model, trees=tuple(trees)), history=History(run.seed, per_round, *losses.arrays()))

        first = len(trees) // max(per_round, 1)
        losses.note(first, lambda: so_far().model, is_start=True)
        with run.working(stop):
            for number in self.counted(range(first, n_rounds)):
                trees += (new := run.grow(number, stop))
                per_round = len(new)
                losses.note(number, lambda: so_far().model)
                if stop[0] or (self.watch and self.watch(so_far())) or losses.call_for_a_stop():
                    break
        if not np.isfinite(run.raw).all():
            raise ValueError("Boosting has diverged. Lower learning_rate, or make the leaves larger.")
        return so_far()

    def counted(self, numbers: range, is_search: bool = False) -> Iterable[int]:
        if self.progress is None:
            return numbers
        from tqdm.auto import tqdm

        if is_search:  # whose end is not known
            return tqdm(iter(numbers), "Choosing the rounds", unit="round", unit_scale=numbers.step, leave=False)
        return tqdm(numbers, self.progress, unit="round")


class _Losses:
    """The lists of a `History`, as they grow."""

    def __init__(self, learner: BoostingLearner, run: Run, before: History | None) -> None:
        self._learner, self._run, self._judge = learner, run, learner.stopping and learner.stopping.judge
        self.training, self.validation, self.out_of_bag = (
            (own.tolist() for own in before[2:]) if before else ([], [], [])
        )
        self._has_validation = run.validation.stop > run.validation.start
        if self._judge:
            n = run.training.stop
            sampled = slice(0, n, math.ceil(n / _JUDGED_ROWS))
            self._judged = [(rows, run.division.part(rows)) for rows in (sampled, run.validation)]

    def note(self, number: int, model: Callable[[], Additive], is_start: bool = False) -> None:
        run, drawn = self._run, self._run.drawn(number)
        is_wanted = self._learner.notes_training_loss or self._learner.stopping
        if is_wanted and not (is_start and self.training):
            self.training.append(
                self._judged_loss(0, model) if self._judge else run.mean_loss(run.training, drawn)
            )
        if self._has_validation and not (is_start and self.validation):
            self.validation.append(self._judged_loss(1, model) if self._judge else run.mean_loss(run.validation))
        if drawn is not None and not (is_start and self.out_of_bag):
            self.out_of_bag += [math.nan] * (number - len(self.out_of_bag)) * is_start
            self.out_of_bag.append(run.mean_loss(run.training, ~drawn))

    def _judged_loss(self, which: int, model: Callable[[], Additive]) -> float:
        assert self._judge
        rows, data = self._judged[which]
        return self._judge(model(), data, self._run.raw[:, rows].T.copy())

    def call_for_a_stop(self) -> bool:
        stopping = self._learner.stopping
        return bool(stopping and stopping.is_due(self.validation if self._has_validation else self.training))

    def arrays(self) -> list[Floats]:
        return [np.array(own, np.float64) for own in (self.training, self.validation, self.out_of_bag)]


def _unit(data: TrainingSet, loss: Loss) -> float:
    size = float(np.abs(data.targets.values).max()) if loss.degree else 1.0
    return (
        1.0
        if not size or _PLAIN_SIZES[0] < size < _PLAIN_SIZES[1]
        else 2.0 ** min(max(math.frexp(size)[1], -1000), 1000)
    )


def _divided(data: TrainingSet, unit: float) -> TrainingSet:
    return (
        data
        if unit == 1 or data is None
        else data._replace(targets=data.targets._replace(values=data.targets.values / unit))
    )


def _scaled(fit: Fit, factor: float, loss: Loss) -> Fit:
    """Return the fit for targets that are `factor` times as large. Impurities stay in proportion."""
    if factor == 1:
        return fit
    model, history = fit.model, fit.history
    assert isinstance(model, Additive) and model.bias is not None and history
    trees: Iterable[Tree] = (replace(tree, values=tree.values.divided(1 / factor)) for tree in model.trees)
    with np.errstate(over="ignore", under="ignore"):
        losses = [own * factor * (factor if loss.degree == 2 else 1) for own in history[2:]]
    model = replace(model, trees=tuple(trees), bias=model.bias * factor)
    return replace(fit, model=model, history=History(*history[:2], *losses))
