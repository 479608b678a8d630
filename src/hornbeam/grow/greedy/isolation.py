"""The objective of an isolation tree (Liu, Ting and Zhou, 2008), which has no target."""

from dataclasses import replace

import numpy as np

from hornbeam.arrays import Array, Floats
from hornbeam.data.targets import Targets
from hornbeam.grow.greedy.objectives import SquaredError
from hornbeam.model.leaves import Numbers
from hornbeam.model.tree import Tree

_GRID = 2.0**-24  # lengths on it add up exactly, so rows that nothing tells apart score exactly one half


def usual_length(n_rows: Array | int) -> Floats:
    """Return the mean number of random splits that isolate one of so many rows."""
    n = np.maximum(n_rows, 2.0)
    lengths = np.where(n > 2, 2 * (np.log(n - 1) + np.euler_gamma) - 2 * (n - 1) / n, np.greater(n_rows, 1))
    return np.asarray(np.round(lengths / _GRID) * _GRID)


class Isolation(SquaredError):
    """Every row has a target of its own, so that a node splits while its rows differ in any feature."""

    def __init__(self, targets: Targets, weights: Floats | None) -> None:
        super().__init__(Targets(np.random.default_rng(0).random((len(targets.values), 1))), weights)

    def finish(self, tree: Tree) -> Tree:
        """A leaf predicts the length of its path, with the splits that its rows would still need.

        An inner node predicts the mean of its leaves, and its impurity is the variance of that length.
        """
        lengths = tree.depths() + usual_length(tree.n_rows)
        weights = tree.weight * tree.is_leaf
        means, squares = (tree.sum_over_subtrees(weights * lengths**power) / tree.weight for power in (1, 2))
        impurity = np.where(tree.is_leaf, 0.0, squares - means**2).clip(0)
        return replace(tree, values=Numbers(np.where(tree.is_leaf, lengths, means)[:, None]), impurity=impurity)
