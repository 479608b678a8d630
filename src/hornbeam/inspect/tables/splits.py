"""Every threshold on one column, scored by three measures of impurity."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import entr

from hornbeam.arrays import Array, Floats
from hornbeam.data.ranks import midpoint, rank_table
from hornbeam.data.table import Table, read_training_table
from hornbeam.data.targets import read_labels, read_weights
from hornbeam.learn.held_out import relative_weights

if TYPE_CHECKING:
    import pandas as pd


def split_table(x: Any, y: Any, sample_weight: Any = None) -> "pd.DataFrame":
    """Score every split ``x <= threshold`` of some labelled rows.

    Parameters
    ----------
    x : series or array of shape (n_rows,)
        One column of numbers, or of anything else with an order. NaN is a missing value.
    y : array of shape (n_rows,)
        The classes.
    sample_weight : array of shape (n_rows,), default=None
        How many rows each row counts for.

    Returns
    -------
    DataFrame
        A row per `threshold`, rising. `gini`, `entropy` (in bits) and `error_rate` are the means of the two
        sides, weighted by their rows, and `gini_gain` is the drop from the Gini impurity of all rows. If x has
        missing values, `missing` names the side on which they give the lower `gini`, and a last threshold of
        infinity sets them apart.

    Examples
    --------
    >>> split_table([1, 2, 3, 4], ["a", "a", "b", "b"])[["threshold", "gini_gain"]].round(3)
       threshold  gini_gain
    0        1.5      0.167
    1        2.5      0.500
    2        3.5      0.167
    """
    import pandas as pd

    table = _read_column(x)
    targets, weights = read_labels(y, table.n_rows), read_weights(sample_weight, table.n_rows)
    if targets.n_outputs > 1:
        raise ValueError(f"split_table takes one column of classes, and y has {targets.n_outputs}.")
    weights = relative_weights(weights, table.n_rows)
    present = np.flatnonzero(weights)
    (ranks,), values, _ = rank_table(table.take(present))
    labels, weights = targets.values[present, 0], weights[present]

    thresholds = np.fromiter(map(midpoint, values[:-1].tolist(), values[1:].tolist()), np.float64)
    measures, sides = _measures(ranks, labels, weights, len(values)), {}
    if 0 < len(values) == ranks.max():
        on_left = _measures((ranks + 1) % (len(values) + 1), labels, weights, len(values))[:, 1:]
        left = np.append(on_left[0] < measures[0, :-1] - 1e-14, False)
        measures[:, left] = on_left[:, left[:-1]]
        thresholds, sides = np.append(thresholds, np.inf), {"missing": np.where(left, "left", "right")}
    gini, entropy, error_rate = measures[:, : len(thresholds)]
    gain = (1 - ((np.bincount(labels, weights) / weights.sum()) ** 2).sum() - gini).clip(0)
    columns = {"threshold": thresholds, "gini": gini, "entropy": entropy, "error_rate": error_rate}
    return pd.DataFrame(columns | {"gini_gain": gain} | sides)


def _read_column(x: Any) -> Table:
    if not hasattr(x, "columns"):
        import pandas as pd

        x = x.to_frame() if hasattr(x, "to_frame") else pd.DataFrame(x)
    table = read_training_table(x)
    if table.schema.n_features != 1:
        raise ValueError(f"split_table takes one column, and x has {table.schema.n_features}.")
    if table.schema.level_counts:
        raise ValueError(
            f"{table.schema.mention(0)} is categorical, so it has no thresholds. Make it an ordered category, or "
            "pass whether each row is in a set of levels."
        )
    table.refuse_infinity()
    return table


def _measures(ranks: Array, labels: Array, weights: Floats, last_rank: int) -> Floats:
    """Return the Gini impurity, entropy and error rate of the cut after each rank but the last."""
    order = np.argsort(ranks, kind="stable")
    n_left = np.searchsorted(ranks[order], np.arange(last_rank), "right")
    left, right = (_running_losses(labels[rows], weights[rows]) for rows in (order, order[::-1]))
    means: Floats = (left[:, n_left] + right[:, len(order) - n_left]) / weights.sum()
    return means


def _running_losses(labels: Array, weights: Floats) -> Floats:
    """Return the weight times each of the three measures, for the first 0, 1, 2 and so on of some rows."""
    import pandas as pd

    own = pd.Series(weights).groupby(labels).cumsum().to_numpy()  # the weight of each row's class so far
    before, total = (own - weights).clip(0), weights.cumsum()
    gini = total - (weights * (own + before)).cumsum() / total
    entropy = ((entr(own) - entr(before)).cumsum() - entr(total)) / math.log(2)
    return np.pad(np.array([gini, entropy, total - np.maximum.accumulate(own)]).clip(0), [(0, 0), (1, 0)])
