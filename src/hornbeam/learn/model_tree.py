"""Learning a model tree, and choosing its number of leaves by cross-validation."""

import math
from dataclasses import dataclass

import numpy as np

from hornbeam.arrays import Bytes, Floats
from hornbeam.data.identifiers import without_identifiers
from hornbeam.data.targets import TrainingSet
from hornbeam.grow.linear.design import Coding, code
from hornbeam.grow.linear.finalize import finalize
from hornbeam.grow.linear.grower import Grown, grow, node_losses
from hornbeam.grow.linear.scores import score_levels
from hornbeam.grow.linear.state import Design, Limits
from hornbeam.learn.draws import draw_seeds
from hornbeam.learn.fit import Fit
from hornbeam.learn.growth import count_from
from hornbeam.learn.held_out import mean_and_error
from hornbeam.learn.plans import Plan
from hornbeam.learn.single import SingleLearner
from hornbeam.learn.sizing import Fold, Sizing, SizingRule, make_folds
from hornbeam.model.linear import ModelTree
from hornbeam.threads import run_all

_LEAF_COST = 0.0015  # the share of the held-out loss that each leaf has to save
_ENOUGH_HELD_OUT = 4000  # rows, after which further folds are left out
_STEPS_PER_CELL = 10


@dataclass(frozen=True, kw_only=True)
class ModelTreeLearner(SingleLearner):
    """One tree with a linear formula in each leaf. It grows best first, so each smaller tree is a start of it."""

    max_leaves: int
    max_depth: int | None
    max_terms: int
    min_samples_leaf: float  # a count, or a share of the rows
    smoothing: float
    extrapolation: float
    sizing: SizingRule | None

    def plan(self, data: TrainingSet) -> Plan[None, Fit]:
        data = without_identifiers(data)
        present = data.present()
        n_rows, n_features = present.table.values.shape

        def learn(stop: Bytes) -> Fit:
            coding, rows = code(present, self.n_jobs), np.arange(n_rows)
            limits = self._limits(coding.design)
            scored = score_levels(coding, rows, limits, stop)
            grown, sizing = grow(scored.design, rows, limits, stop), None
            n_leaves = grown.n_leaves
            if self.sizing:
                losses = self._held_out(coding, self._folds(data), limits._replace(max_leaves=n_leaves), stop)
                n_leaves, sizing = _choose_size(coding, grown, *losses)
            tree = finalize(coding, scored, grown.nodes, n_leaves, coding.reach(self.extrapolation))
            return Fit(ModelTree(data.table.schema, None, (tree,)), sizing=sizing)

        return self.one_task(data, learn, n_rows * n_features * _STEPS_PER_CELL)

    def _limits(self, design: Design) -> Limits:
        n_features, n_distinct = design.numbers.shape
        n_rows = round(design.weight.sum()) if design.has_repeats else n_distinct
        min_rows = min(count_from(self.min_samples_leaf, n_rows, math.ceil), n_rows)
        max_leaves = min(self.max_leaves, n_rows // min_rows, n_distinct)
        depth = min(self.max_depth or n_rows, n_rows)
        return Limits(max_leaves, depth, min(self.max_terms, n_features), min_rows, self.smoothing)

    def _folds(self, data: TrainingSet) -> list[Fold]:
        """Return the folds, as positions among the rows of positive weight."""
        assert self.sizing
        folds = make_folds(self.sizing, data, 0 if self.seed is None else draw_seeds(self.seed, 1)[0])
        if isinstance(self.sizing.folds, int):
            sizes = np.cumsum([len(fold.test) for fold in folds])
            folds = folds[: max(2, int(sizes.searchsorted(_ENOUGH_HELD_OUT)) + 1)]
        if data.weights is None:
            return folds
        places = np.cumsum(data.weights > 0) - 1
        return [Fold(places[train], places[test]) for train, test in folds]

    def _held_out(self, coding: Coding, folds: list[Fold], limits: Limits, stop: Bytes) -> tuple[Floats, Floats]:
        """Return the mean squared error of the held-out rows for each number of leaves, and its standard error."""
        if not folds:
            return np.full(limits.max_leaves, np.nan), np.full(limits.max_leaves, np.nan)
        reach = coding.reach(self.extrapolation)

        def score(fold: Fold) -> tuple[Floats, float]:
            design = score_levels(coding, fold.train, limits, stop).design
            grown = grow(design, fold.train, limits, stop)
            losses = node_losses(design, grown.nodes, fold.test, reach)
            return grown.by_size(losses, limits.max_leaves), design.weight[fold.test].sum()

        scored = list(run_all(score, folds, self.n_jobs, coding.design.numbers.size * len(folds)))
        return mean_and_error(*map(np.array, zip(*scored, strict=True)))


def _choose_size(coding: Coding, grown: Grown, cv_loss: Floats, cv_se: Floats) -> tuple[int, Sizing]:
    """Return the number of leaves whose held-out loss, with their cost, is least. With no folds, it is all."""
    train_loss = grown.by_size(grown.nodes.loss, grown.n_leaves) / grown.nodes.weight[0]
    costs = cv_loss * (1 + _LEAF_COST) ** np.arange(grown.n_leaves)
    best = grown.n_leaves - 1 if np.isnan(costs[0]) else int(costs.argmin())
    # A size's alpha is the most that any later split saves, so it falls as the tree grows.
    alphas = coding.squared(np.maximum.accumulate(np.append(-np.diff(train_loss), 0.0)[::-1])[::-1])
    losses = map(coding.squared, (train_loss, cv_loss, cv_se))
    table = np.column_stack([alphas, np.arange(1, grown.n_leaves + 1), *losses])
    return best + 1, Sizing(float(alphas[best]), table[::-1].copy())
