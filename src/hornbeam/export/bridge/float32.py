"""scikit-learn rounds every value to float32 before it compares, and hornbeam does not."""

import numpy as np
from numpy.typing import NDArray

from hornbeam.arrays import Floats
from hornbeam.model.additive import Additive

_LARGEST = np.finfo(np.float32).max
_TOO_LARGE = "which is too large for scikit-learn's float32. Rescale the column"
_TOO_FINE = (
    "between two values that are one in scikit-learn's float32. Subtract a common offset from the column or round "
    "it to float32"
)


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


def check_splits(model: Additive) -> None:
    """Refuse a model with a split that float32 cannot make."""
    for tree in model.trees:
        too_large = np.flatnonzero(np.isfinite(tree.threshold) & (np.abs(tree.threshold) > _LARGEST))
        for nodes, reason in [(too_large, _TOO_LARGE), (np.array(tree.fine_splits), _TOO_FINE)]:
            if len(nodes):
                column, threshold = model.schema.mention(int(tree.feature[nodes[0]])), tree.threshold[nodes[0]]
                raise ValueError(f"{column} is split at {threshold.item()!r}, {reason}, and fit again.")
