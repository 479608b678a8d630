"""Prediction intervals for regression forests.

An interval is the prediction plus or minus a multiple of the row's scale: the standard deviation of the trees'
predictions for it, plus a floor. The multiple is a quantile of the out-of-bag errors, each divided by its own
row's scale, as in normalised conformal prediction.
"""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from hornbeam.arrays import Bytes, Floats
from hornbeam.data.table import Table
from hornbeam.data.targets import TrainingSet
from hornbeam.grow.held_out import relative_weights
from hornbeam.model.model import TreeModel

# A level between two of these gets the multiple of the higher one.
_LEVELS = np.concatenate(
    [np.arange(1, 199) / 200, 1 - np.outer(0.1 ** np.arange(2, 6), [0.9, 0.7, 0.5, 0.3, 0.2, 0.1]).ravel()]
)
_FLOORS = (0.05, 0.25, 1.0, 4.0)  # as multiples of the mean error
_USUAL_LEVEL = 0.9  # at which the floors are compared
_BLOCK_CELLS = 1 << 22


def calibrate(
    model: TreeModel, data: TrainingSet, scores: Floats, in_bag: Bytes, n_jobs: int | None
) -> dict[str, Any]:
    """Return the fitted attributes behind `intervals`, given the out-of-bag predictions and `in_bag_bits`."""
    weights = relative_weights(data.weights, len(scores))
    known = ~np.isnan(scores[:, 0]) & (weights > 0)
    floors, multiples = np.zeros(scores.shape[1]), np.full((len(_LEVELS), scores.shape[1]), np.inf)
    if known.any():
        errors = np.abs(data.targets.values - scores)[known]
        spreads = _spreads(model, data.table, scores, n_jobs, in_bag)[known]
        for k in range(len(floors)):
            floors[k], multiples[:, k] = _calibrate_output(errors[:, k], spreads[:, k], weights[known])
    return {"_interval_floors": floors, "_interval_multiples": multiples}


def intervals(
    model: TreeModel, table: Table, level: float, fitted: Mapping[str, Any], n_jobs: int | None
) -> Floats:
    """Return a (rows, outputs, 2) array of lower and upper ends. `fitted` has the attributes from `calibrate`."""
    if not isinstance(level, float | Real) or not 0 < float(level) < 1:
        raise ValueError(f"level must be a number between 0 and 1, such as 0.9. Got {level!r}.")
    if "_interval_floors" not in fitted:
        raise ValueError("predict_interval is calibrated on out-of-bag rows. Fit the forest with oob_score=True.")
    multiples = fitted["_interval_multiples"]
    step, n_usable = np.searchsorted(_LEVELS, level - 1e-9), np.isfinite(multiples).all(axis=1).sum()
    if step >= n_usable:
        raise ValueError(
            f"level={level} is more than the forest's out-of-bag rows can calibrate, which is "
            f"{_LEVELS[:n_usable].max(initial=0):.6g}. Ask for a lower level, or fit on more rows."
        )
    centres = model.scores(table, n_jobs)
    half_widths = multiples[step] * (_spreads(model, table, centres, n_jobs) + fitted["_interval_floors"])
    return np.stack([centres - half_widths, centres + half_widths], axis=2)


def _calibrate_output(errors: Floats, spreads: Floats, weights: Floats) -> tuple[float, Floats]:
    """Return the floor that gives the narrowest intervals, and its multiple for each level."""

    def multiples(floor: float, levels: Floats) -> Floats:
        ratios = errors / (spreads + floor)
        order = np.argsort(ratios)
        # The row to be predicted counts as one more, with an error that may be the largest.
        covered = weights[order].cumsum() / (weights.sum() + weights.mean())
        return np.append(ratios[order], np.inf)[np.searchsorted(covered, levels - 1e-12)]

    def width(floor: float) -> float:
        return float(multiples(floor, np.array([_USUAL_LEVEL]))[0] * np.average(spreads + floor, weights=weights))

    mean_error = float(np.average(errors, weights=weights)) or 1.0
    floor = min((share * mean_error for share in _FLOORS), key=width)
    return floor, multiples(floor, _LEVELS)


def _spreads(
    model: TreeModel, table: Table, centres: Floats, n_jobs: int | None, in_bag: Bytes | None = None
) -> Floats:
    """Return the standard deviation of the trees' predictions, leaving out the trees that drew the row."""
    n_trees, spreads = len(model.trees), np.empty(centres.shape)
    size = max(1, _BLOCK_CELLS // (8 * n_trees * centres.shape[1])) * 8
    for start in range(0, len(centres), size):
        rows = slice(start, start + size)
        leaves = model.predictor.leaves(table.take(rows), n_jobs).T
        gaps = np.stack([tree.node_values()[at] for tree, at in zip(model.trees, leaves, strict=True)])
        gaps -= centres[rows]
        counts = np.full(leaves.shape[1], n_trees)
        if in_bag is not None:
            drew = np.unpackbits(in_bag[:, start // 8 :], axis=1, count=len(counts), bitorder="little")
            gaps *= 1 - drew[:, :, None]
            counts -= drew.sum(axis=0, dtype=np.int64)
        # Squares of the gaps themselves could overflow or vanish.
        unit = np.abs(gaps).max(axis=0).clip(np.finfo(np.float64).tiny)
        gaps /= unit
        spreads[rows] = unit * np.sqrt(np.einsum("tij,tij->ij", gaps, gaps) / (counts[:, None] - 1).clip(1))
    return spreads
