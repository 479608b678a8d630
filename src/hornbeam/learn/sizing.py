"""Choosing how far to prune a tree by cross-validation."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Array, Floats, Longs
from hornbeam.data.targets import TrainingSet
from hornbeam.grow.greedy.builder import TreeBuilder
from hornbeam.grow.pruning import collapse_alphas, path_of
from hornbeam.learn.class_weights import weigh_classes
from hornbeam.learn.growth import steps_per_tree
from hornbeam.learn.held_out import Loss, Visits, losses_along_path, mean_and_error, relative_weights
from hornbeam.model.predictor import Predictor
from hornbeam.model.tree import Tree
from hornbeam.threads import run_all, stop_flag

TABLE_COLUMNS = ("alpha", "leaves", "train_loss", "cv_loss", "cv_se")
_TIE = 1e-12  # losses that differ by less than this share of the root's differ by rounding


class Fold(NamedTuple):
    train: Longs
    test: Longs


class SizingRule(NamedTuple):
    """How to choose among a tree's subtrees."""

    folds: int | Callable[[TrainingSet], Iterable[tuple[Array, Array]]]  # a count, or a source of (train, test)
    one_standard_error: bool  # whether to take the smallest within that of the best


class Sizing(NamedTuple):
    """What cross-validation found."""

    alpha: float  # of the chosen subtree
    table: Floats  # a line of `TABLE_COLUMNS` for each subtree, from the unpruned tree to its root


def deal_folds(data: TrainingSet, n_folds: int, seed: int) -> Longs:
    """Return each row's fold, or -1 if it has no weight. Folds are alike in the target, and keep groups whole."""
    n_rows, y = data.table.n_rows, data.targets.values[:, 0]
    present = np.ones(n_rows, bool) if data.weights is None else data.weights > 0
    groups, sizes = np.arange(n_rows) if data.groups is None else data.groups, present.astype(np.float64)
    if data.groups is not None:
        sizes = np.bincount(groups, present)
        y = np.bincount(groups[present], y[present] / sizes[groups[present]], len(sizes))
    shuffled, fold = np.random.default_rng(seed).permutation(np.flatnonzero(sizes)), np.empty(len(sizes), np.int64)
    fold[shuffled[np.argsort(y[shuffled], kind="stable")]] = np.arange(len(shuffled)) % n_folds
    return np.where(present, fold[groups], -1)


def make_folds(rule: SizingRule, data: TrainingSet, seed: int) -> list[Fold]:
    """Return the folds of a rule, without rows of weight zero."""
    n_rows = data.table.n_rows
    present = np.ones(n_rows, bool) if data.weights is None else data.weights > 0
    if isinstance(cv := rule.folds, int):
        fold = deal_folds(data, cv, seed)
        n_folds = fold.max() + 1 if fold.max() else 0
        return [Fold(np.flatnonzero(present & (fold != k)), np.flatnonzero(fold == k)) for k in range(n_folds)]

    def positions(listed: Array) -> Longs:
        try:
            rows: Longs = np.arange(n_rows)[np.asarray(listed)].ravel() if len(listed) else np.arange(0)
        except IndexError as error:
            raise ValueError(f"cv must give positions among the {n_rows} rows of X: {error}") from error
        return rows[present[rows]]

    folds = [Fold(positions(train), positions(test)) for train, test in cv(data)]
    folds = [fold for fold in folds if len(fold.train) and len(fold.test)]
    if not folds:
        raise ValueError(
            "cv gives no fold with rows both to train and to test on. If it is a generator that an earlier fit "
            "used up, pass list(cv)."
        )
    return folds


class CrossValidation(NamedTuple):
    """What the trees of all folds share. `data` has the class weights in its weights."""

    builder: TreeBuilder
    data: TrainingSet
    seed: int
    unbalanced: TrainingSet | None  # with class_weight="balanced", the rows with their own weights

    def prune(self, tree: Tree, rule: SizingRule, n_jobs: int | None) -> tuple[Tree, Sizing]:
        """Return the subtree that the rule chooses."""
        folds = make_folds(rule, self.data, self.seed)
        if rule.one_standard_error and len(folds) == 1:
            raise ValueError("ccp_alpha='cv_1se' needs two folds or more for a standard error. Use 'cv' with one.")
        loss = Loss.of(self.data.targets, self.data.weights, type(self.builder.objective))
        collapse = collapse_alphas(tree)
        path = path_of(tree, collapse)
        # Each subtree is the best over a run of alphas, and stands for the geometric middle of that run.
        roots = np.sqrt(path.alphas)
        middles = np.append(roots[:-1] * roots[1:], np.inf)
        everyone = self._visits(tree, np.arange(self.data.table.n_rows))
        train_loss = losses_along_path(tree, collapse, path.alphas, loss, everyone) / everyone.weights.sum()
        cv_loss, cv_se = self._held_out_losses(folds, middles, loss, n_jobs)
        best = int(np.argmin(cv_loss))
        margin = _TIE * cv_loss[-1] + (cv_se[best] if rule.one_standard_error else 0.0)
        alpha = float(path.alphas[np.flatnonzero(cv_loss <= cv_loss[best] + margin).max(initial=0)])
        losses = map(loss.in_target_units, (train_loss, cv_loss, cv_se))
        table = np.column_stack([path.alphas, path.n_leaves, *losses])
        return tree.pruned(collapse <= alpha) if alpha > 0 else tree, Sizing(alpha, table)

    def _held_out_losses(
        self, folds: list[Fold], alphas: Floats, loss: Loss, n_jobs: int | None
    ) -> tuple[Floats, Floats]:
        """Return the mean loss of the held-out rows at each alpha, and its standard error between folds."""
        if not folds:
            return alphas * np.nan, alphas * np.nan

        def score(fold: Fold) -> tuple[Floats, float]:
            tree = self.builder.grow(fold.train, self.seed, stop, reweigh=self._rebalancing(fold))
            visits = self._visits(tree, fold.test)
            return losses_along_path(tree, collapse_alphas(tree), alphas, loss, visits), visits.weights.sum()

        with stop_flag() as stop:
            scored = list(
                run_all(score, folds, n_jobs, steps_per_tree(self.data, self.builder.recipe) * len(folds))
            )
        return mean_and_error(*map(np.array, zip(*scored, strict=True)))

    def _visits(self, tree: Tree, rows: Longs) -> Visits:
        table, weights = self.data.table, self.data.weights
        leaves = Predictor([tree], table.schema.n_features).leaves(table.take(rows))
        return Visits(rows, leaves.ravel(), relative_weights(weights, table.n_rows)[rows])

    def _rebalancing(self, fold: Fold) -> Floats | None:
        """Return the factors that balance the classes by the counts of the fold's training rows alone."""
        if self.unbalanced is None:
            return None
        targets, weights = self.unbalanced.targets, self.unbalanced.weights
        own = np.bincount(fold.train, None if weights is None else weights[fold.train], len(targets.values))
        overall = weigh_classes("balanced", targets, weights)
        return weigh_classes("balanced", targets, own.astype(np.float64)) / np.where(overall > 0, overall, 1.0)
