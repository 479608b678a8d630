"""The losses that a booster notes after each round, and when they tell it to stop."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Floats
from hornbeam.data.targets import TrainingSet
from hornbeam.learn.boosting.rounds import Run
from hornbeam.learn.history import History
from hornbeam.model.additive import Additive

# Returns a loss, given the model so far, some rows, and its raw scores for those.
Judge = Callable[[Additive, TrainingSet, Floats], float]

_JUDGED_ROWS = 10_000  # of the training rows


class Stopping(NamedTuple):
    """Stop when the loss has not fallen by `tolerance` for `patience` rounds."""

    held_out: float | None  # a share of the rows, or a count; None to judge by the training rows
    patience: int
    tolerance: float
    judge: Judge | None = None  # in place of the loss
    least_rows: int = 0  # a smaller table is boosted to the end

    def is_due(self, losses: list[float]) -> bool:
        if len(losses) <= self.patience or math.isnan(losses[-self.patience - 1]):
            return False
        return not min(losses[-self.patience :]) < losses[-self.patience - 1] - self.tolerance


class LossLog:
    """The lists of a `History`, as they grow. Item k of each is the loss after k rounds, or NaN if not noted."""

    def __init__(self, run: Run, stopping: Stopping | None, notes_training: bool, before: History | None) -> None:
        self._run, self._stopping, self._judge = run, stopping, stopping.judge if stopping else None
        self._notes_training = notes_training or stopping is not None
        self._has_validation = run.validation.stop > run.validation.start
        earlier = (before.training, before.validation, before.out_of_bag) if before else np.empty((3, 0))
        self._training, self._validation, self._out_of_bag = (own.tolist() for own in earlier)
        if self._judge:
            sampled = slice(0, run.training.stop, math.ceil(run.training.stop / _JUDGED_ROWS))
            self._judged = [(rows, run.division.part(rows)) for rows in (sampled, run.validation)]

    def note(self, n_rounds: int, number: int, model: Callable[[], Additive]) -> None:
        """Note the losses after `n_rounds` rounds. The round `number` says which rows are out of bag."""
        run, drawn = self._run, self._run.drawn(number)
        training = validation = out_of_bag = None
        if self._notes_training:
            training = self._judged_loss(0, model) if self._judge else run.mean_loss(run.training, drawn)
        if self._has_validation:
            validation = self._judged_loss(1, model) if self._judge else run.mean_loss(run.validation)
        if drawn is not None:
            out_of_bag = run.mean_loss(run.training, ~drawn)
        _extend(self._training, n_rounds, training)
        _extend(self._validation, n_rounds, validation)
        _extend(self._out_of_bag, n_rounds, out_of_bag)

    def _judged_loss(self, which: int, model: Callable[[], Additive]) -> float:
        assert self._judge
        rows, data = self._judged[which]
        return self._judge(model(), data, self._run.raw[:, rows].T.copy())

    def calls_for_a_stop(self) -> bool:
        losses = self._validation if self._has_validation else self._training
        return self._stopping is not None and self._stopping.is_due(losses)

    def history(self, trees_per_round: int) -> History:
        lists = (np.array(own, np.float64) for own in (self._training, self._validation, self._out_of_bag))
        return History(self._run.seed, trees_per_round, *lists)


def _extend(losses: list[float], position: int, loss: float | None) -> None:
    """A warm start keeps the losses that were noted before, and may note others than those."""
    if losses or loss is not None:
        losses += [math.nan] * (position + 1 - len(losses))
    if loss is not None and math.isnan(losses[position]):
        losses[position] = loss
