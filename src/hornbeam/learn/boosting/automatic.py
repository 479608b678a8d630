"""Boosting that chooses its own settings and number of rounds."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from hornbeam.arrays import Bytes, Floats
from hornbeam.data.targets import TrainingSet
from hornbeam.grow.binned.table import MOST_BINS
from hornbeam.learn.boosting.binned_run import BinnedGrowth
from hornbeam.learn.boosting.columns import Binning
from hornbeam.learn.boosting.holding_out import Division
from hornbeam.learn.boosting.learner import BoostingLearner
from hornbeam.learn.boosting.losses import BoostingLoss, Huber, Quantile, SoftmaxLoss
from hornbeam.learn.boosting.rounds import Run
from hornbeam.learn.fit import Fit
from hornbeam.learn.history import History
from hornbeam.learn.sizing import deal_folds
from hornbeam.model.tree import Tree

MOST_ROUNDS = 3000
_N_FOLDS = 5
_ENOUGH_ROWS, _ENOUGH_CASES = 2000, 100  # held out: in all, and outside the commonest class
_FEWEST_ROWS = 10  # to hold any out
_ROUNDS_UNSEARCHED = 50
_HASTE = 2.5  # the search's learning rate, over that of the model
_MORE_ROUNDS = 1.15  # for a quarter more rows
_LEAST_PATIENCE, _PATIENCE = 30, 0.2  # the rounds to wait for a lower loss: a count, and a share of those so far
_TOLERANCE = 1e-6
_ROUNDS_AT_ONCE = 10


class _Search(NamedTuple):
    trees: list[Tree]  # if they are kept
    losses: Floats  # the mean held-out loss at the start and after each round
    shift: float  # as `_shift` gives it near the best round


@dataclass(frozen=True, kw_only=True)
class AutomaticLearner(BoostingLearner):
    """With no `n_rounds`, it searches for the best number on held-out rows, and then fits all the rows."""

    given: Mapping[str, Any]  # the fields of the growth that the user has set
    growth: BinnedGrowth = field(default=None)  # type: ignore[assignment]  # it is chosen for the table

    def boost(self, data: TrainingSet, stop: Bytes) -> Fit:
        if self.kept and not self.n_rounds:
            raise ValueError("A warm start cannot hold out rows that its trees have seen. Set n_estimators.")
        if data.weights is not None:  # so that their unit does not matter
            data = data._replace(weights=(weights := data.weights / data.weights.max()) / weights.mean())
        growth, seed = replace(usual_growth(data, self.loss), **self.given), self.own_seed()
        division = Division.given(data, self.validation) if self.validation else Division.whole(data)
        start, model = self.start(division, seed)
        edges, n_rounds, losses = growth.edges(start), self.n_rounds or _ROUNDS_UNSEARCHED, np.empty(0)
        if self.validation:
            trees, losses, _ = self._search([run := growth.run(start, edges)], stop, keeps_trees=True)
            run.refuse_divergence()
            history = History(seed, 1, np.empty(0), losses, np.empty(0))
            return Fit(replace(model, trees=tuple(trees[: max(1, int(losses.argmin()))])), history=history)
        if not self.n_rounds and (divisions := _folds(data, seed)):
            haste = 1.0 if "learning_rate" in self.given else _HASTE
            hasty = replace(growth, learning_rate=growth.learning_rate * haste)
            runs = (hasty.run(self.start(own, seed)[0], edges) for own in divisions)
            _, losses, shift = self._search(list(runs), stop)
            model = replace(model, bias=start.raw[0] + shift)
            # As far in all, in smaller steps; but in no more than the most rounds.
            best = max(1, int(losses.argmin())) * _MORE_ROUNDS
            n_rounds = min(round(best * haste), MOST_ROUNDS)
            growth = replace(growth, learning_rate=hasty.learning_rate / min(max(n_rounds / best, 1), haste))
        fit = self.add_rounds(growth.run(start, edges), model, n_rounds, stop)
        assert fit.history
        return replace(fit, history=fit.history._replace(validation=losses)) if len(losses) else fit

    def _search(self, runs: Sequence[Run], stop: Bytes, keeps_trees: bool = False) -> _Search:
        """Grow the runs side by side until their mean held-out loss has stopped falling."""
        trees, losses, shift = [], np.array([np.mean([_held_out_loss(run) for run in runs])]), 0.0
        for first in self.counted(range(0, MOST_ROUNDS, _ROUNDS_AT_ONCE), is_search=True):
            latest = np.zeros(_ROUNDS_AT_ONCE)
            for run in runs:
                with run.working(stop):
                    for k in range(_ROUNDS_AT_ONCE):
                        trees += run.grow(first + k, stop) * keeps_trees
                        latest[k] += _held_out_loss(run) / len(runs)
            losses = np.append(losses, np.nan_to_num(latest, nan=np.inf))
            if losses[-1] <= losses[::_ROUNDS_AT_ONCE].min():
                shift = _shift(runs)
            # A fall of a millionth of the first loss is none. Else rare events would be fitted ever more closely.
            best = int(np.argmax(losses <= losses.min() + _TOLERANCE * abs(losses[0])))
            if len(losses) > best + max(_LEAST_PATIENCE, best * _PATIENCE):
                break
        return _Search(trees, losses, shift)


def _held_out_loss(run: Run) -> float:
    """Huber's loss changes with each round's delta, so the absolute error stands in for it."""
    if not isinstance(run.loss, Huber):
        return run.mean_loss(run.validation)
    errors = np.abs(run.derivatives.truth[run.validation] - run.raw[0, run.validation])
    return float(np.average(errors, weights=run.weights(run.validation)))


def _shift(runs: Sequence[Run]) -> float:
    """Return what to add to a quantile's predictions, so that the right share of held-out rows lies below them.

    Trees fit the training rows' errors too closely, which draws a quantile in toward the median.
    """
    if type(loss := runs[0].loss) is not Quantile:
        return 0.0
    residuals = [run.derivatives.truth[run.validation] - run.raw[0, run.validation] for run in runs]
    weights = [own for run in runs if (own := run.weights(run.validation)) is not None]
    return loss.best_step(np.concatenate(residuals), np.concatenate(weights) if weights else None, loss.level)


def _folds(data: TrainingSet, seed: int) -> list[Division]:
    """Return as many ways to hold out a fifth as it takes to judge by enough rows."""
    if (n_rows := data.table.n_rows) < _FEWEST_ROWS:
        return []
    needed = _ENOUGH_ROWS / n_rows
    if data.targets.classes:
        needed = max(needed, _ENOUGH_CASES / max(n_rows - int(np.bincount(data.targets.values[:, 0]).max()), 1))
    fold = deal_folds(data, _N_FOLDS, seed)
    divisions = (Division.holding(data, fold == k) for k in range(min(math.ceil(needed * _N_FOLDS), _N_FOLDS)))
    return [division for division in divisions if 0 < division.n_training < n_rows]


def usual_growth(data: TrainingSet, loss: BoostingLoss) -> BinnedGrowth:
    """Return the settings for a table. They hold back many weak trees by chance, more than by penalties.

    More rows bear larger trees, and need larger steps in order to finish. A tree that serves many classes has more
    to tell apart, and each class's Hessians are small.
    """
    n_rows, has_many_classes = data.table.n_rows, isinstance(loss, SoftmaxLoss)
    hessian = loss.usual_hessian(data.targets.values[:, 0], data.weights)
    return BinnedGrowth(
        learning_rate=float(np.clip(0.04 * (n_rows / 20_000) ** 0.2, 0.04, 0.08)),
        max_leaves=int(np.clip(n_rows ** (1 / 3) * (1.35 if has_many_classes else 1), 12, 256)),
        min_leaf=3 if n_rows >= 30 else 1,
        min_hessian=1e-3 * hessian,
        l2=(0.01 if has_many_classes else 1.0) * hessian,
        max_step=2.0 if loss.link else math.inf,
        column_share=0.8,
        row_share=0.7,
        random_cuts=0.7,
        shares_trees=True,
        binning=Binning(MOST_BINS, most_reordered=16, counts_levels=True),
    )
