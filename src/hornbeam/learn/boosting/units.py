"""Units for targets and weights that are too large or too small for a booster's float32 gradients.

They are powers of two, so the change to them and back is exact. Ordinary tables keep the user's units.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Floats
from hornbeam.data.targets import TrainingSet
from hornbeam.learn.boosting.binned_run import BinnedGrowth
from hornbeam.learn.boosting.exact_run import ExactGrowth
from hornbeam.learn.boosting.losses import BoostingLoss
from hornbeam.learn.boosting.stopping import Stopping
from hornbeam.learn.fit import Fit
from hornbeam.learn.history import History
from hornbeam.model.additive import Additive

_PLAIN_TARGETS, _PLAIN_WEIGHTS = (1e-12, 1e12), (1e-2, 1e6)  # for the largest of a table


class Units(NamedTuple):
    """What a target of one and a weight of one stand for."""

    target: float
    weight: float
    loss_degree: int  # the noted losses are in the targets' unit to this power

    @classmethod
    def of(cls, data: TrainingSet, loss: BoostingLoss, stopping: Stopping | None) -> "Units":
        y = data.targets.values
        target = _unit(max(y.max(), -y.min()), *_PLAIN_TARGETS) if loss.degree else 1.0
        weight = 1.0 if data.weights is None else _unit(data.weights.max(), *_PLAIN_WEIGHTS)
        return cls(target, weight, 0 if stopping and stopping.judge else loss.degree)

    @property
    def are_plain(self) -> bool:
        return self.target == self.weight == 1

    @property
    def inverse(self) -> "Units":
        """The units that convert back."""
        return Units(1 / self.target, 1 / self.weight, self.loss_degree)

    def of_data(self, data: TrainingSet) -> TrainingSet:
        if self.target != 1:
            data = data._replace(targets=data.targets._replace(values=data.targets.values / self.target))
        return data if data.weights is None else data._replace(weights=data.weights / self.weight)

    def of_model(self, model: Additive) -> Additive:
        """Impurities stay as they are: float64 may not hold them, and only their proportions are read."""
        trees = tuple(
            replace(tree, values=tree.values.divided(self.target), weight=tree.weight / self.weight)
            for tree in model.trees
        )
        return replace(model, trees=trees, bias=None if model.bias is None else model.bias / self.target)

    def of_fit(self, fit: Fit) -> Fit:
        assert isinstance(fit.model, Additive)
        history = fit.history
        if history:
            lists = (history.training, history.validation, history.out_of_bag)
            history = History(history.seed, history.trees_per_round, *(self._of_losses(own) for own in lists))
        return replace(fit, model=self.of_model(fit.model), history=history)

    def of_stopping(self, stopping: Stopping) -> Stopping:
        if not (judge := stopping.judge):
            return stopping._replace(tolerance=self._of_loss(stopping.tolerance, self.loss_degree))
        back = self.inverse
        return stopping._replace(
            judge=lambda model, data, raw: judge(back.of_model(model), back.of_data(data), raw * self.target)
        )

    def of_growth(self, growth: BinnedGrowth | ExactGrowth, loss: BoostingLoss) -> BinnedGrowth | ExactGrowth:
        if isinstance(growth, BinnedGrowth):  # with small weights, a fixed least Hessian would forbid every split
            min_hessian = growth.min_hessian / max(self.weight, 1.0)
            return replace(growth, l2=min(growth.l2 / self.weight, 1e100), min_hessian=min_hessian)
        degree, greedy = 2 * (loss.degree - 1), growth.growth  # an impurity is a squared gradient
        greedy = replace(
            greedy,
            min_impurity_decrease=self._of_loss(greedy.min_impurity_decrease, degree),
            ccp_alpha=self._of_loss(greedy.ccp_alpha, degree),
        )
        return replace(growth, growth=greedy)

    def _of_loss(self, loss: float, degree: int) -> float:
        return float(self._replace(loss_degree=degree)._of_losses(np.array([loss]))[0])

    def _of_losses(self, losses: Floats) -> Floats:
        with np.errstate(over="ignore", under="ignore"):
            return np.ldexp(losses, -self.loss_degree * round(math.log2(self.target)))


def _unit(size: float, low: float, high: float) -> float:
    return 1.0 if not size or low < size < high else 2.0 ** min(max(math.frexp(size)[1], -1000), 1000)
