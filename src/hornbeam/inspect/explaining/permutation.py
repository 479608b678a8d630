"""Permutation importance on rows that the model has not seen, for a model of any kind."""

import copy
import math
from typing import TYPE_CHECKING, Any

import narwhals as nw
import numpy as np
from scipy import sparse

from hornbeam.arrays import Array, Bytes, Floats, Ints, Longs
from hornbeam.data.table import Table
from hornbeam.data.targets import TrainingSet, read_weights
from hornbeam.inspect.reading.arguments import check_count, dense, is_numeric, read_targets
from hornbeam.inspect.reading.models import is_survival, model_of
from hornbeam.inspect.scoring.assessment import blocks
from hornbeam.inspect.scoring.survival import CurveScorer
from hornbeam.learn.held_out import Loss, mean_and_error, relative_weights
from hornbeam.learn.metrics import brier_losses
from hornbeam.model.model import Model

if TYPE_CHECKING:
    import pandas as pd

N_PARTS = 64  # into which the rows are dealt at random. The standard error is taken between them.
_ENOUGH_ROWS, _MOST_REPEATS = 4000, 5  # more shuffles of many rows hardly lower the error, which is between rows
_BLOCK_CELLS = 1 << 22


def permutation_importance(
    model: Any, X: Any, y: Any, sample_weight: Any = None, random_state: int = 0, *, n_repeats: int | None = None
) -> "pd.DataFrame":
    """Return how much the model's loss on some rows rises when each feature is shuffled among them.

    Parameters
    ----------
    model : fitted estimator
    X, y, sample_weight
        Rows that the model was not fitted on. On its training rows, a column that it has memorised looks useful.
    random_state : int, default=0
        The seed of the shuffles.
    n_repeats : int, default=None
        How often each feature is shuffled. None is often enough for 4,000 shuffled rows, and at most five times.

    Returns
    -------
    DataFrame
        Indexed by feature, in the order of the columns. `importance` is the rise in the mean squared error, or for
        classes in the Brier score, summed over them, or for survival in the integrated Brier score. `std_error` is
        its standard error between rows.
    """
    fitted = model_of(model := copy.copy(model), "permutation_importance")
    if n_repeats is not None:
        check_count("n_repeats", n_repeats, 1)
    table = model._read(X, fitted)
    data = TrainingSet(table, read_targets(fitted, y, table.n_rows), read_weights(sample_weight, table.n_rows))
    if np.count_nonzero(relative_weights(data.weights, table.n_rows)) < 2:
        raise ValueError("permutation_importance shuffles values among rows, so it needs at least two.")
    return shuffled_importance(fitted, data, model._n_jobs, random_state, n_repeats)


def shuffled_importance(
    model: Model,
    data: TrainingSet,
    n_jobs: int | None,
    seed: int = 0,
    n_repeats: int | None = None,
    in_bag: Bytes | None = None,
) -> "pd.DataFrame":
    """Only columns that the model tests are shuffled, and only rows whose value changes are predicted again.

    With the bits of an `InBag`, a survival forest scores each row out of bag.
    """
    table, weights = data.table, relative_weights(data.weights, data.table.n_rows)
    scorer = CurveScorer.of(model, data, n_jobs, in_bag) if is_survival(model) else None
    loss, present = None if scorer else Loss.of(data.targets, weights), np.flatnonzero(weights)
    n_repeats = n_repeats or min(_MOST_REPEATS, math.ceil(_ENOUGH_ROWS / len(present)))

    def losses(part: Table, rows: Longs) -> Floats:
        if scorer:
            return scorer.losses(part, rows)
        return _losses(model, model.scores(part, n_jobs), data.targets.values[rows], loss.unit if loss else 1.0)

    own = np.concatenate([losses(part, at.start + np.arange(part.n_rows)) for at, part in blocks(model, table)])
    chance, (taken, given) = np.random.default_rng(seed), np.zeros((2, N_PARTS, model.schema.n_features))
    part_of = deal_parts(table.n_rows, data.groups, chance)
    # A row's repeats are neighbours, so they find the same nodes in the cache.
    every_row = present.repeat(n_repeats)
    every_donor = np.column_stack([_donors(present, weights, chance) for _ in range(n_repeats)]).ravel()
    width = table.values.nnz // table.n_rows if sparse.issparse(table.values) else model.schema.n_features
    size = max(1, _BLOCK_CELLS // max(width, model.n_slots, 1))
    for feature in sorted(model.tested_features()):
        changed = _changed(table, feature, every_row, every_donor)
        for start in range(0, len(changed), size):
            rows, donors = every_row[some := changed[start : start + size]], every_donor[some]
            rise = losses(Table(_swapped(table.values, feature, rows, donors), table.schema), rows) - own[rows]
            for sums, members in ((taken, rows), (given, donors)):
                sums[:, feature] += np.bincount(part_of[members], weights[rows] * rise / n_repeats, N_PARTS)
    # A row also sways the result by the values that it gives. That adds to the error, and nothing to the mean.
    totals = np.bincount(part_of, weights, N_PARTS).astype(np.float64)
    return importance_table(
        model, loss, taken + given - np.outer(totals / totals.sum(), given.sum(axis=0)), totals
    )


def deal_parts(n_rows: int, groups: Ints | None, chance: np.random.Generator) -> Longs:
    """Return each row's part. The rows of a group share one."""
    units = np.arange(n_rows) if groups is None else groups
    return np.asarray(chance.permutation(int(units.max()) + 1)[units] % N_PARTS)


def importance_table(model: Model, loss: Loss | None, rises: Floats, totals: Floats) -> "pd.DataFrame":
    """Return each feature's mean rise in loss and its error, from the sums and weights of the rows' parts."""
    import pandas as pd

    figures = np.column_stack(mean_and_error(rises, totals))
    index = pd.Index(list(map(model.schema.name_of, range(model.schema.n_features))), name="feature")
    figures = loss.in_target_units(figures) / model.n_outputs if loss else figures
    return pd.DataFrame(figures, index, ["importance", "std_error"])


def _donors(present: Longs, weights: Floats, chance: np.random.Generator) -> Longs:
    """Return the row that each takes its value from. Rows give in proportion to their weight."""
    order = chance.permutation(present)
    if not np.ptp(weights[present]):
        return order
    ends = weights[order].cumsum()
    points = (chance.permutation(len(order)) + chance.random()) / len(order) * ends[-1]
    return np.asarray(order.take(ends.searchsorted(points), mode="clip"))


def _losses(model: Model, scores: Floats, truth: Array, unit: float) -> Floats:
    if model.classes is None:
        return np.asarray(((scores / unit - truth / unit) ** 2).sum(axis=1))
    return np.asarray(sum(map(brier_losses, truth.T, model.by_output(scores))))


def _changed(table: Table, feature: int, rows: Longs, donors: Longs) -> Longs:
    """Return the places at which a row's value is not its donor's."""
    if not is_numeric(table):
        return np.flatnonzero(rows != donors)
    column = dense(table.values[:, [feature]])[:, 0]
    own, donated = column[rows], column[donors]
    return np.flatnonzero((own != donated) & ~(np.isnan(own) & np.isnan(donated)))


def _swapped(values: Any, feature: int, rows: Longs, donors: Longs) -> Any:
    """Return some rows with their donors' values in one column. Bagged foreign estimators may have a frame."""
    if isinstance(values, np.ndarray):
        taken = values[rows]
        taken[:, feature] = values[donors, feature]
        return taken
    if sparse.issparse(values):
        own, donated = sparse.csr_array(values)[rows], sparse.csr_array(values)[donors]
        own.data[own.indices == feature] = donated.data[donated.indices != feature] = 0
        return (own + donated).sorted_indices()
    frame = nw.maybe_reset_index(nw.from_native(values, eager_only=True))
    own, donated = (nw.maybe_reset_index(frame[some]) for some in (rows, donors))
    return own.with_columns(donated[frame.columns[feature]]).to_native()
