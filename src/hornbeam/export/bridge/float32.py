"""scikit-learn rounds every value to float32 before it compares, and hornbeam does not."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from hornbeam.arrays import Floats
from hornbeam.data.table import Table
from hornbeam.model.model import TreeModel
from hornbeam.model.tree import Tree

_MEND = "Subtract a common offset from the column or round it to float32, and fit again"
_NARROW = 2.0**-7  # thresholds this close, as a share of their size, mark a column with a large offset
_DECIMAL_DIGITS = 12  # past these, a threshold that looks like a decimal may do so by chance
_SIDES: tuple[Literal["left"], Literal["right"]] = ("left", "right")


def _round_down(values: Floats) -> NDArray[np.float32]:
    with np.errstate(over="ignore"):
        nearest = values.astype(np.float32)
        return np.where(nearest > values, np.nextafter(nearest, np.float32(-np.inf)), nearest)


def thresholds_before_rounding(thresholds: Floats) -> Floats:
    """Return, for each threshold, the largest float64 that rounds to a float32 at or below it."""
    below = _round_down(thresholds)
    with np.errstate(over="ignore"):
        middle = (below.astype(np.float64) + np.nextafter(below, np.float32(np.inf))) / 2
        return np.where(middle.astype(np.float32) == below, middle, np.nextafter(middle, -np.inf))


def check_rows(model: TreeModel, table: Table) -> None:
    """Refuse a model with a split that parts two of these rows by values which float32 merges."""
    columns = table.values.tocsc() if table.is_sparse else table.values
    tested = np.unique(np.concatenate([tree.feature[np.isfinite(tree.threshold)] for tree in model.trees]))
    for feature in tested.tolist():
        values = (columns[:, [feature]].toarray()[:, 0] if table.is_sparse else columns[:, feature]).astype(float)
        _refuse_overflow(model, feature, values)
        distinct, rounded = np.unique(values).astype(np.float32), values.astype(np.float32)
        rows = np.flatnonzero(np.isin(rounded, distinct[1:][distinct[1:] == distinct[:-1]]))
        rows = rows[np.argsort(rounded[rows], kind="stable")]
        for index in range(len(model.trees) if len(rows) else 0):
            _refuse_parted(model, index, feature, table.take(rows), values[rows])


def _refuse_overflow(model: TreeModel, feature: int, values: Floats) -> None:
    if len(large := values[np.abs(values) > np.finfo(np.float32).max]):
        raise ValueError(
            f"{model.schema.mention(feature)} is split at or holds {large[0]:g}, which is too large for "
            "scikit-learn's float32. Rescale the column, and fit again."
        )


def _refuse_parted(model: TreeModel, index: int, feature: int, rows: Table, values: Floats) -> None:
    """`rows` are those whose `values` merge with another, in ascending order of the rounded values."""
    tree, rounded = model.trees[index], values.astype(np.float32)
    nodes = np.flatnonzero((tree.feature == feature) & np.isfinite(tree.threshold))
    starts, stops = (np.searchsorted(rounded, tree.threshold[nodes].astype(np.float32), side) for side in _SIDES)
    if not (near := starts < stops).any():
        return
    passing = TreeModel(model.schema, model.classes, (tree,)).paths(rows)
    for node, start, stop in zip(nodes[near], starts[near], stops[near], strict=True):
        there = values[start:stop][passing[start:stop, node].toarray()[:, 0] > 0]
        if len(there) and there.min() <= tree.threshold[node] < there.max():
            raise ValueError(
                f"{model.schema.mention(feature)} is split between {there.min().item()!r} and "
                f"{there.max().item()!r}, which are one value in scikit-learn's float32. {_MEND}."
            )


def _is_above(tree: Tree, first: int, second: int) -> bool:
    """Return whether one of two nodes is on the path to the other."""
    parents, (upper, lower) = tree.parents(), sorted((first, second))
    while lower > upper:
        lower = int(parents[lower])
    return lower == upper


def check_thresholds(model: TreeModel) -> None:
    """Refuse a model whose thresholds show that float32 merges values which it tells apart."""
    features = np.concatenate([tree.feature for tree in model.trees])
    thresholds = np.concatenate([tree.threshold for tree in model.trees])
    cuts = np.flatnonzero(np.isfinite(thresholds) & ~np.isin(features, list(model.schema.types)))
    cuts = cuts[np.argsort(features[cuts], kind="stable")]
    for own in np.split(cuts, np.flatnonzero(np.diff(features[cuts])) + 1) if len(cuts) else ():
        feature, values = int(features[own[0]]), thresholds[own]
        _refuse_overflow(model, feature, values)
        if _has_digits_past_float32(values):
            raise ValueError(
                f"{model.schema.mention(feature)} is split at {values[0].item()!r}, which needs more than "
                f"scikit-learn's float32, so the values on its two sides may merge. {_MEND}. Or pass the "
                "training table as X, to have its rows checked."
            )
    for tree in model.trees:
        _refuse_empty_intervals(model, tree)


def _has_digits_past_float32(thresholds: Floats) -> bool:
    """Return whether these are midpoints of decimals that share a large offset, like Unix times or latitudes."""
    size = float(np.abs(thresholds).min())
    if size < np.finfo(np.float32).tiny or np.ptp(thresholds) > _NARROW * size:
        return False
    spacing = float(np.spacing(np.float32(size)))
    if not np.any(thresholds % (spacing / 2)):  # midpoints of float32 values
        return False
    for digits in range(1, _DECIMAL_DIGITS + 1):
        unit = 10.0 ** (np.floor(np.log10(size)) + 1 - digits)
        steps = 2 * thresholds / unit
        if np.allclose(steps, steps.round(), rtol=1e-15, atol=0):
            return bool(unit < spacing)
    return size > 2**24 and not np.any(thresholds % 0.5)


def _refuse_empty_intervals(model: TreeModel, tree: Tree) -> None:
    """Refuse two splits on one path that have training rows between them, and no float32."""
    nodes = np.flatnonzero(np.isfinite(tree.threshold) & ~np.isin(tree.feature, list(model.schema.types)))
    nodes = nodes[np.lexsort((tree.threshold[nodes], tree.feature[nodes]))]
    below = _round_down(tree.threshold[nodes])
    alike = (np.diff(tree.feature[nodes]) == 0) & (below[1:] == below[:-1]) & (np.diff(tree.threshold[nodes]) > 0)
    for first, second in zip(nodes[:-1][alike].tolist(), nodes[1:][alike].tolist(), strict=True):
        if _is_above(tree, first, second):
            raise ValueError(
                f"{model.schema.mention(int(tree.feature[first]))} is split at {tree.threshold[first].item()!r} "
                f"and at {tree.threshold[second].item()!r}, and scikit-learn's float32 has no value between "
                f"them. {_MEND}."
            )
