"""Partial dependence: the mean prediction of some rows when one column is set to each of its values in turn."""

import copy
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import sparse

from hornbeam.arrays import Floats
from hornbeam.data.cells import Misfit, plain
from hornbeam.data.encoding import encoder
from hornbeam.data.levels import UNSEEN
from hornbeam.data.names import listing, suggestion
from hornbeam.data.schema import ColumnType, Schema
from hornbeam.data.table import Table, read_further_table
from hornbeam.data.targets import read_weights
from hornbeam.inspect.reading.arguments import check_count, check_output, dense, is_numeric
from hornbeam.inspect.reading.models import model_of
from hornbeam.inspect.reading.values import is_listed, values_of
from hornbeam.inspect.scoring.assessment import scores_of_output
from hornbeam.learn.held_out import relative_weights
from hornbeam.model.model import Model
from hornbeam.model.winners import finite_part
from hornbeam.threads import run_all

if TYPE_CHECKING:
    import pandas as pd

_BLOCK_CELLS = 1 << 20
_STEPS_PER_ROW = 100


class Dependence(NamedTuple):
    """The mean scores of one output, at some of a column's numbers."""

    feature: int
    schema: Schema  # which says what those numbers stand for
    grid: Floats  # NaN is the missing value
    means: Floats  # (grid, classes), or one column of numbers


def partial_dependence(
    model: Any,
    X: Any,
    feature: Any,
    sample_weight: Any = None,
    *,
    values: Any = None,
    n_points: int = 30,
    output: int = 0,
) -> "pd.DataFrame":
    """Return the mean prediction of some rows, as one column is set to one value after another in all of them.

    Parameters
    ----------
    model : fitted estimator
    X, sample_weight
        The rows to average over. The time grows with their number, and a thousand or two are enough for a curve.
    feature : str or int
        The column's name or position. It may be of any type.
    values : sequence, default=None
        The values to try. By default they are taken from X, with the missing value last if X has it.
    n_points : int, default=30
        The most values to take from X: the commonest levels, or numbers and dates from the 1st to the 99th
        percentile.
    output : int, default=0
        Which column of y to describe, if there are several.

    Returns
    -------
    DataFrame
        Indexed by the column's values. It has a column `prediction`, or each class's mean probability.
    """
    import pandas as pd

    model = copy.copy(model)  # a fit in another thread leaves the copy alone
    found = read_dependence(model, X, feature, sample_weight, Grid(values, n_points), output, "partial_dependence")
    classes = model.model_.classes
    index = values_of(found.grid, found.schema.type_of(found.feature)) if values is None else list(values)
    columns = ["prediction"] if classes is None else list(map(plain, classes[output]))
    return pd.DataFrame(found.means, pd.Index(index, name=found.schema.name_of(found.feature)), columns)


class Grid(NamedTuple):
    """Which values to try: those given, or up to so many from the table."""

    values: Any
    n_points: int


def read_dependence(
    estimator: Any, X: Any, feature: Any, sample_weight: Any, grid: Grid, output: int, caller: str
) -> Dependence:
    """Check the arguments of a public function, and return the dependence that they ask for."""
    model = model_of(estimator, caller)
    check_output(model, output)
    check_count("n_points", grid.n_points, 2)
    position, table = _position(model.schema, feature), estimator._read(X, model)
    if not is_numeric(table):
        raise TypeError(
            f"{caller} cannot read the columns that bagged estimators of another library take. Use "
            "sklearn.inspection.partial_dependence."
        )
    weights, named = relative_weights(read_weights(sample_weight, table.n_rows), table.n_rows), table
    if model.schema.type_of(position).is_unread:  # the model has dropped its levels, so X has to name them
        named = read_further_table(X, model.schema, caller)
    if grid.values is None:
        numbers = grid_of(named, position, weights, grid.n_points)
    else:
        numbers = _encoded(grid.values, named.schema, position)
    means = dependence(model, table, weights, position, numbers, estimator._n_jobs)
    return Dependence(position, named.schema, numbers, scores_of_output(model, means, output))


def dependence(
    model: Model, table: Table, weights: Floats, feature: int, grid: Floats, n_jobs: int | None
) -> Floats:
    """Return all the model's mean scores at each number of the grid."""
    if feature in model.tested_features():
        return _mean_scores(model, table, weights, feature, grid, n_jobs)
    return _mean_scores(model, table, weights, feature, np.full(1, np.nan), n_jobs).repeat(len(grid), axis=0)


def _mean_scores(
    model: Model, table: Table, weights: Floats, feature: int, grid: Floats, n_jobs: int | None
) -> Floats:
    """Return the rows' weighted mean score at each value of the grid, as a (values, scores) matrix."""
    width = max(table.values.size // table.n_rows, model.n_slots or model.n_outputs)  # of the stored values
    size, shares = max(1, _BLOCK_CELLS // (width * len(grid))), weights / weights.sum()

    def total(start: int) -> Floats:
        part = finite_part(table, slice(start, start + size))
        by_row = model.scores(_at_each_value(part, feature, grid)).reshape(part.n_rows, len(grid), -1)
        return np.asarray(np.einsum("r,rvs->vs", shares[start : start + size], by_row))

    steps = table.n_rows * len(grid) * _STEPS_PER_ROW
    return np.asarray(sum(run_all(total, range(0, table.n_rows, size), n_jobs, steps, are_brief=True)))


def _at_each_value(table: Table, feature: int, grid: Floats) -> Table:
    """Return each row once for each value. A row's copies lie together, as they take mostly the same paths."""
    rows, column = np.arange(table.n_rows).repeat(len(grid)), np.tile(grid, table.n_rows)
    copies = table.values.astype(np.float64)[rows]
    if not table.is_sparse:
        copies[:, feature] = column
        return Table(copies, table.schema)
    copies.data[copies.indices == feature] = 0
    added = sparse.csr_array((column, np.full(len(rows), feature), np.arange(len(rows) + 1)), copies.shape)
    return Table(copies + added, table.schema)


def grid_of(table: Table, feature: int, weights: Floats, n_points: int) -> Floats:
    """Return up to `n_points` of the numbers that a column holds in ascending order, then NaN if it has gaps."""
    column = dense(table.values[:, [feature]])[weights > 0, 0]
    known = column[~np.isnan(column)]
    grid, counts = np.unique(known, return_counts=True)
    if is_listed(table.schema.type_of(feature)):
        grid = grid[np.sort(np.argsort(-counts, kind="stable")[:n_points])]
    elif len(grid) > n_points:
        # Quantiles alone would leave a column that is mostly zero with hardly any points.
        quantiles = np.quantile(known, np.linspace(0.01, 0.99, n_points // 2 + 1), method="nearest")
        ends = quantiles[[0, -1]] if quantiles[0] < quantiles[-1] else grid[[0, -1]]
        shares = np.linspace(0, 1, n_points - len(quantiles) + 2)
        spread = np.searchsorted(grid, (ends[0] * (1 - shares) + ends[1] * shares).clip(*ends))
        grid = np.union1d(quantiles, grid[spread])
    return np.append(grid, [np.nan] * (len(known) < len(column)))


def _position(schema: Schema, feature: Any) -> int:
    names = schema.names or schema.labels or ()
    if (isinstance(feature, str) or schema.labels) and str(feature) in names:
        return names.index(str(feature))
    if isinstance(feature, Integral) and not isinstance(feature, bool) and 0 <= int(feature) < schema.n_features:
        return int(feature)
    hint = suggestion(feature, names) if isinstance(feature, str) else ""
    by_name = f", or one of the names {listing(names)}" if names and not hint else ""
    raise ValueError(
        f"The model has no column {feature!r}.{hint or f' Give one position below {schema.n_features}{by_name}.'}"
    )


def _encoded(values: Any, schema: Schema, feature: int) -> Floats:
    if np.ndim(values) != 1 or not len(values):
        raise ValueError(f"values must be a sequence of one or more of the column's values. Got {values!r}.")
    column: ColumnType = schema.type_of(feature)
    try:
        numbers = list(map(encoder(column), values))
    except Misfit as error:
        raise error.naming(schema.mention(feature)) from None
    for value, number in zip(values, numbers, strict=True):
        if number is UNSEEN or np.isinf(number):
            hint = suggestion(str(value), column.levels)
            raise ValueError(
                f"{schema.mention(feature)} has no value {plain(value)!r} that the model knows.{hint}"
            )
    return np.array(numbers, np.float64)
