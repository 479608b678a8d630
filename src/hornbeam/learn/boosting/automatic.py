"""Boosting that chooses its own settings and number of rounds."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hornbeam.arrays import Bytes, Floats
from hornbeam.data.targets import TrainingSet
from hornbeam.grow.binned.table import MOST_BINS
from hornbeam.learn.boosting.binned_run import BinnedGrowth
from hornbeam.learn.boosting.columns import Binning
from hornbeam.learn.boosting.holding_out import Division
from hornbeam.learn.boosting.learner import BoostingLearner
from hornbeam.learn.boosting.losses import Huber, BoostingLoss, SoftmaxLoss
from hornbeam.learn.boosting.rounds import Run
from hornbeam.learn.fit import Fit
from hornbeam.learn.history import History
from hornbeam.learn.sizing import deal_folds

MOST_ROUNDS = 5000  # of the search
_N_FOLDS = 5
_ENOUGH_ROWS, _ENOUGH_CASES = 2000, 100  # held out: in all, and outside the commonest class
_FEWEST_ROWS = 10  # to hold any out
_ROUNDS_UNSEARCHED = 50
_ROUNDS_AT_ONCE = 10
X: dict[str, Any] = {}


@dataclass(frozen=True, kw_only=True)
class AutomaticLearner(BoostingLearner):
    """With no `n_rounds`, it searches for the best number on held-out rows, and then fits all the rows."""

    given: Mapping[str, Any]  # the fields of the growth that the user has set
    growth: BinnedGrowth = field(default=None)  # type: ignore[assignment]  # it is chosen for the table

    def boost(self, data: TrainingSet, stop: Bytes) -> Fit:
        if self.kept and not self.n_rounds:
            raise ValueError("A warm start cannot hold out rows that its trees have seen. Set n_estimators.")
        unit = (
            1.0 if data.weights is None else float((data.weights / data.weights.max()).mean() * data.weights.max())
        )
        data = data if data.weights is None else data._replace(weights=data.weights / unit)
        growth, seed = replace(usual_growth(data, self.loss), **self.given), self.own_seed()
        division = Division.given(data, self.validation) if self.validation else Division.whole(data)
        start, model = self.start(division, seed)
        edges, n_rounds, losses = growth.edges(start), self.n_rounds, np.empty(0)
        if self.validation:
            trees: list[Any] = []
            losses = self._search([growth.run(start, edges)], stop, trees)
            history = History(seed, 1, np.empty(0), losses, np.empty(0))
            return Fit(replace(model, trees=tuple(trees[: max(1, losses.argmin())])), history=history)
        if not n_rounds and (divisions := _folds(data, seed)):
            slow = X.get("slow", 2)
            quick = replace(growth, learning_rate=growth.learning_rate * slow)
            losses = self._search([quick.run(self.start(own, seed)[0], edges) for own in divisions], stop)
            n_rounds = max(1, round(losses.argmin() * slow * X.get("more", 1.15)))
        fit = self.add_rounds(growth.run(start, edges), model, n_rounds or _ROUNDS_UNSEARCHED, stop)
        assert fit.history
        return replace(fit, history=fit.history._replace(validation=losses)) if len(losses) else fit

    def _search(self, runs: list[Run], stop: Bytes, trees: list[Any] | None = None) -> Floats:
        """Return the runs' mean held-out loss at the start and after each round, until it has stopped falling."""
        losses = np.array([np.mean([_held_out_loss(run) for run in runs])])
        for first in self.counted(range(0, MOST_ROUNDS, _ROUNDS_AT_ONCE), is_search=True):
            latest = np.zeros(_ROUNDS_AT_ONCE)
            for run in runs:
                with run.working(stop):
                    for k in range(_ROUNDS_AT_ONCE):
                        grown = run.grow(first + k, stop)
                        latest[k] += _held_out_loss(run) / len(runs)
                        if trees is not None:
                            trees += grown
            losses = np.append(losses, np.nan_to_num(latest, nan=np.inf))
            if len(losses) > (best := losses.argmin()) + max(X.get("pat", 30), best * X.get("relpat", 0.2)):
                break
        return losses


def _held_out_loss(run: Run) -> float:
    """Huber's loss changes with each round's delta, so the absolute error stands in for it."""
    if not isinstance(run.loss, Huber):
        return run.mean_loss(run.validation)
    errors = np.abs(run.derivatives.truth[run.validation] - run.raw[0, run.validation])
    return float(np.average(errors, weights=run.weights(run.validation)))


def _folds(data: TrainingSet, seed: int) -> list[Division]:
    """Return as many ways to hold out a fifth as it takes to judge by enough rows."""
    if (n_rows := data.table.n_rows) < _FEWEST_ROWS:
        return []
    needed = X.get("enough", _ENOUGH_ROWS) / n_rows
    if data.targets.classes:
        needed = max(needed, _ENOUGH_CASES / max(n_rows - np.bincount(data.targets.values[:, 0]).max(), 1))
    fold = deal_folds(data, _N_FOLDS, seed)
    divisions = (Division.holding(data, fold == k) for k in range(min(math.ceil(needed * _N_FOLDS), _N_FOLDS)))
    return [division for division in divisions if 0 < division.n_training < n_rows]


def usual_growth(data: TrainingSet, loss: BoostingLoss) -> BinnedGrowth:
    is_many = isinstance(loss, SoftmaxLoss)
    hessian = loss.usual_hessian(data.targets.values[:, 0], data.weights)
    kind = "m" if is_many else "b" if data.targets.classes else "r"
    d = dict(
        learning_rate=0.05 if is_many else 0.04,
        max_leaves=64 if is_many else 31,
        min_leaf=3,
        min_hessian=1e-3 * hessian,
        l2=(0.01 if is_many else 1.0) * hessian,
        max_step=2.0 if loss.link else math.inf,
        column_share=0.8,
        row_share=0.7,
        random_cuts=0.8,
        shares_trees=True,
        binning=Binning(MOST_BINS, 16, True),
    )
    return BinnedGrowth(**d | {k: v for k, v in X.items() if k in BinnedGrowth.__dataclass_fields__})
