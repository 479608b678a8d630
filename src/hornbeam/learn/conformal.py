"""What both kinds of prediction interval share: their levels, and the out-of-bag rows that calibrate them."""

from numbers import Real
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Bools, Floats, Ints
from hornbeam.data.targets import TrainingSet
from hornbeam.learn.held_out import relative_weights

# A level between two of these gets the ends of the higher one. Zero stands for the median.
LEVELS = np.concatenate(
    [np.arange(199) / 200, 1 - np.outer(0.1 ** np.arange(2, 6), [0.9, 0.7, 0.5, 0.3, 0.2, 0.1]).ravel()]
)


def step_of(level: float, n_usable: int) -> int:
    """Return the position in `LEVELS` that serves a user's level, of which the first `n_usable` are calibrated."""
    if not isinstance(level, float | Real) or not 0 < float(level) < 1:
        raise ValueError(f"level must be a number between 0 and 1, such as 0.9. Got {level!r}.")
    step = max(int(np.searchsorted(LEVELS, level - 1e-9)), 1)
    if step >= n_usable:
        raise ValueError(
            f"level={level} is more than the forest's out-of-bag rows can calibrate, which is "
            f"{LEVELS[:n_usable].max(initial=0):.6g}. Ask for a lower level, or fit on more rows or groups."
        )
    return step


class CalibrationRows(NamedTuple):
    """The rows of positive weight that have an out-of-bag prediction."""

    known: Bools  # which of the table's rows they are
    weights: Floats  # of those alone
    run: float  # the number of rows that together tell as much as one independent row
    levels: Floats  # those of `LEVELS` that they are enough for
    bounds: Floats  # (2, outputs): the range of the training targets

    @classmethod
    def of(cls, data: TrainingSet, scores: Floats) -> "CalibrationRows":
        weights, run = relative_weights(data.weights, len(scores)), 1.0
        counted, known = data.targets.values[weights > 0], ~np.isnan(scores[:, 0]) & (weights > 0)
        if data.groups is not None and known.any():
            run = _design_effect(data.targets.values[known] - scores[known], data.groups[known])
        n_known = float(np.count_nonzero(known))
        levels = LEVELS[: np.searchsorted(LEVELS, (n_known - run) / (n_known + run) + 1e-12)]
        return cls(known, weights[known], run, levels, np.array([counted.min(axis=0), counted.max(axis=0)]))

    def covering(self, needed: Floats, levels: Floats | None = None) -> Floats:
        """Given how far one end must reach for each row, return how far it must for an interval of each level."""
        order, one = np.argsort(needed), self.weights.mean()
        # The row to be predicted counts as one more, with an error that may be the largest. And as often as that,
        # it lies beyond the bound, where no end can follow.
        covered = (self.weights[order].cumsum() - one) / (self.weights.sum() + self.run * one)
        shares = (1 + (self.levels if levels is None else levels)) / 2
        return np.append(needed[order], np.inf)[np.searchsorted(covered, shares - 1e-12)]


def _design_effect(errors: Floats, groups: Ints) -> float:
    """Return Kish's factor, by which alike rows in a group are worth fewer: 1 + (group size - 1) * correlation."""
    sizes, ranks = np.bincount(groups), errors.argsort(axis=0).argsort(axis=0)  # so that no outlier decides
    centred = ranks - (len(ranks) - 1) / 2
    effects = [np.square(np.bincount(groups, own)).sum() / max(own @ own, 1.0) for own in centred.T]
    return float(np.clip(max(effects), 1, sizes.max()))
