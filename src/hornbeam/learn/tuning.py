"""Choosing a forest's `max_features` and `min_samples_leaf` by the out-of-bag loss of small forests."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from hornbeam.arrays import Floats, Longs
from hornbeam.data.targets import TrainingSet
from hornbeam.learn.draws import N_TURNS, Origin, draw_seeds
from hornbeam.learn.forest_grower import ForestGrower
from hornbeam.learn.held_out import Loss, relative_weights
from hornbeam.model.predictor import Predictor
from hornbeam.model.tree import Tree
from hornbeam.threads import run_all, stop_flag

_BUDGET = 1.5  # the search's work, as a multiple of that of the forest it chooses
_TRIAL_SHARE, _FEWEST_TREES, _MOST_TREES = 8, 6, 32
_FEATURE_STEP, _LEAF_STEP = 1.8, 2.8
_STEPS_PER_NODE = 4
_NOISE = 0.04  # a loss that is higher by less than this share may be so by chance


class Setting(NamedTuple):
    max_features: int
    min_samples_leaf: int


def tune(grower: ForestGrower, first: Origin, searched: Collection[str], n_trees: int) -> Setting:
    """Return the best setting for a forest of `n_trees`. Its fields that are not `searched` are the grower's."""

    def loss_of(setting: Setting) -> float:
        def errors(origin: Origin) -> tuple[Longs, Floats]:
            return loss.errors(trial(origin, stop), origin)

        trial = grower.with_growth(**{name: getattr(setting, name) for name in searched})
        with stop_flag() as stop:
            return loss.of(run_all(errors, origins, grower.n_threads, trial.steps_per_tree * len(origins)))

    # Every trial draws the same rows, so that most of the noise cancels when two are compared.
    # Its trees share turns in pairs, because a row is scored only if two of them leave it out.
    seeds, data, given = draw_seeds(first.seed, trial_size(n_trees)), grower.data, grower.recipe.limits
    origins = [Origin(seed, first.sampling, k // 2 % N_TURNS) for k, seed in enumerate(seeds)]
    loss, n_rows, n_features = OutOfBagLoss(data, n_trees, origins), first.sampling.n_present, grower.n_features
    usual = math.isqrt(n_features) if data.targets.classes else math.ceil(n_features / 3)
    ladders = (
        feature_ladder(n_features, usual) if "max_features" in searched else [given.max_features],
        leaf_ladder(n_rows) if "min_samples_leaf" in searched else [given.min_leaf],
    )
    return HillClimb(ladders, loss_of, n_rows, n_trees).best_from(usual)


def trial_size(n_estimators: int) -> int:
    """Return the number of trees in each small forest."""
    return min(max(n_estimators // _TRIAL_SHARE, _FEWEST_TREES), _MOST_TREES)


def feature_ladder(n_features: int, usual: int) -> list[int]:
    """Return counts in steps of about equal ratio, from one through `usual` to all."""
    counts = {usual}
    for end in (1, n_features):
        n_steps = math.ceil(abs(math.log(end / usual, _FEATURE_STEP)))
        counts.update(np.geomspace(usual, end, n_steps + 1).round().astype(int).tolist())
    return sorted(counts)


def leaf_ladder(n_rows: int) -> list[int]:
    return [round(_LEAF_STEP**step) for step in range(int(math.log(max(n_rows / 4, 1), _LEAF_STEP)) + 1)]


@dataclass
class HillClimb:
    """A climb over a grid of settings, along one axis at a time, for as long as the loss falls.

    A setting is tried only if the work so far, with its own, is within the budget of both itself and the best
    so far. So the search stays within the budget of whichever setting wins.
    """

    ladders: tuple[Sequence[int], Sequence[int]]  # in the order of `Setting`
    loss_of: Callable[[Setting], float]
    n_rows: int
    n_estimators: int
    losses: dict[Setting, float] = field(default_factory=dict)

    def best_from(self, max_features: float) -> Setting:
        """Return the best setting found, starting from the smallest leaves and about this many features."""
        features, leaves = self.ladders
        best = Setting(min(features, key=lambda count: abs(math.log(count / max_features))), leaves[0])
        self.losses[best], before = self.loss_of(best), None
        while best != before:
            before = best
            # Leaves go first: larger ones make every later trial cheaper, and they favour more features.
            for axis in (1, 0):
                higher = self._climb(best, axis, 1)
                best = higher if higher != best else self._climb(best, axis, -1)
        return best

    def _climb(self, best: Setting, axis: int, direction: int) -> Setting:
        """Go up or down one ladder until the loss is clearly above the best."""
        ladder = self.ladders[axis]
        for value in ladder[ladder.index(best[axis]) :: direction][1:]:
            trial = best._replace(**{Setting._fields[axis]: value})
            if trial not in self.losses and self._affords(trial, best):
                self.losses[trial] = self.loss_of(trial)
            loss = self.losses.get(trial, math.inf)
            if loss < self.losses[best]:
                best = trial
            elif not loss < (1 + _NOISE) * self.losses[best]:
                break
        return best

    def _affords(self, trial: Setting, best: Setting) -> bool:
        n_forests = max(self.n_estimators / trial_size(self.n_estimators), _TRIAL_SHARE)
        spent = sum(map(self.work, [*self.losses, trial]))
        return spent <= _BUDGET * n_forests * min(self.work(trial), self.work(best))

    def work(self, setting: Setting) -> float:
        """Return a tree's steps per row: for each feature tried, one at each level and a few for each node."""
        n_features, leaf = setting
        return n_features * (math.log2(1 + self.n_rows / leaf) + _STEPS_PER_NODE / leaf)


class OutOfBagLoss:
    """The squared error, or Brier score, that a large forest would have, estimated from a few of its trees.

    The error of a mean of k trees is that of an endless forest plus the trees' variance over k. With few trees
    the second part is large, and would favour large leaves. The product of the errors of two different trees
    on one row is free of it, so the two parts can be told apart and recombined for any k.
    """

    def __init__(self, data: TrainingSet, n_estimators: int, origins: Sequence[Origin]) -> None:
        self._data, self._n_estimators = data, n_estimators
        self._loss = Loss.of(data.targets, data.weights)
        self._weights = relative_weights(data.weights, data.table.n_rows) / _expected_comparisons(origins)

    def errors(self, tree: Tree, origin: Origin) -> tuple[Longs, Floats]:
        """Return the rows that a tree did not draw, and its errors on them."""
        table, (_, truth, unit) = self._data.table, self._loss
        rows = origin.left_out()
        errors = Predictor([tree], table.schema.n_features).sums(table.take(rows)) / unit
        if self._data.targets.classes is None:
            errors -= truth[rows]
        else:
            errors[np.arange(len(rows))[:, None], truth[rows].astype(np.intp)] -= 1
        return rows, errors

    def of(self, trees_errors: Iterable[tuple[Longs, Floats]]) -> float:
        """Return the loss, given the `errors` of each tree. It is NaN if no row was left out twice."""
        sums = np.zeros((len(self._weights), self._data.targets.n_scores))
        counts, squares = np.zeros((2, len(sums)))
        for rows, errors in trees_errors:
            counts[rows] += 1
            sums[rows] += errors
            squares[rows] += np.einsum("ij,ij->i", errors, errors)
        known = (counts > 1) & (self._weights > 0)
        if not known.any():
            return math.nan
        products = np.einsum("ij,ij->i", sums, sums)[known] - squares[known]
        counts = counts[known]
        endless, single = products / (counts * (counts - 1)), squares[known] / counts
        losses = endless + (single - endless) / self._n_estimators
        return float(np.average(losses, weights=self._weights[known] * (counts - 1)))


def _expected_comparisons(origins: Sequence[Origin]) -> Floats | float:
    """Return how many trees beyond the first are expected to leave each row out, if that differs between rows.

    A row's loss counts once for each of those. Heavy rows are seldom left out, and must not count less for it.
    """
    groups, n_trees = origins[0].sampling.groups, len(origins)
    sampling = origins[0].sampling.of_groups or origins[0].sampling
    if sampling.chances is None:
        return 1.0
    mean_draws = sampling.chances * ((sampling.n_draws or 0) / sampling.chances.sum(dtype=np.float64))
    missed = np.exp(-mean_draws * N_TURNS / (N_TURNS - 1))
    sat_out = np.bincount([origin.turn for origin in origins], minlength=N_TURNS)
    total: Any = sum(n + (n_trees - n) * missed - 1 + (n == 0) * (1 - missed) ** n_trees for n in sat_out.tolist())
    return np.asarray((total if groups is None else total[groups]) / N_TURNS)
