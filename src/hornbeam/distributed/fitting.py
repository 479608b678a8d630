"""Fitting a forest on a cluster: from the user's arguments to one of the two ways of doing it."""

from collections.abc import Sequence
from typing import Any, TypeVar

import dask
import dask.array as da
import dask.dataframe as dd
from fsspec.core import get_fs_token_paths
from sklearn.base import is_classifier

from hornbeam.data.names import suggestion
from hornbeam.distributed.cluster import connected, workers_of
from hornbeam.distributed.shares import learn_shares, plan
from hornbeam.distributed.survey import Reading, layout_of, survey
from hornbeam.distributed.whole import learn_whole
from hornbeam.estimators.forests import Forest
from hornbeam.estimators.parameters import check_parameters, whole

F = TypeVar("F", bound=Forest)


def fit(
    forest: F, X: Any, y: Any, client: Any = None, *, sample_weight: Any = None, share_rows: int | None = None
) -> F:
    """Fit a forest on a Dask cluster. If this fails or is interrupted, the forest stays as it was.

    A table that fits on a worker is sent to each once, and the result has the bits of ``forest.fit(X, y)``.
    A larger Dask table is dealt at random into shares that do fit, and each tree grows on one share.

    Parameters
    ----------
    forest : RandomForest or ExtraTrees, as classifier or regressor
        It is fitted in place, and returned.
    X : Dask DataFrame or array, or anything that ``forest.fit`` takes
        The features.
    y : targets
        For a Dask X: a Dask collection with the same partitions, or the name of a column of X, which is then
        no feature.
    client : distributed.Client or str, default=None
        A client, or a scheduler's address. None is the current client, or else a local cluster for this call.
    sample_weight : weights, default=None
        How many rows each row counts for, given as `y` is.
    share_rows : int, default=None
        The size of a share of a Dask table. By default, what the smallest worker's memory allows. With this and
        `random_state` set, the same partitions give the same forest on any cluster.
    """
    if not isinstance(forest, Forest):
        raise TypeError(
            f"Only hornbeam's random forests and extra trees are fitted on a cluster, not {type(forest).__name__} "
            f"from {type(forest).__module__}. For bagged trees, use a random forest with max_features=None."
        )
    check_parameters(forest)
    if share_rows is not None and not (whole(1).test(share_rows) and dask.is_dask_collection(X)):
        raise ValueError(f"share_rows must be an int of at least 1, and needs a Dask table. Got {share_rows!r}.")
    if dask.is_dask_collection(X):
        tables = _tables(X, y, sample_weight)
        with connected(client) as reached:
            return forest._adopt(_learn(forest, tables, share_rows, reached))
    data = forest._read_training_set(X, y, sample_weight)
    with connected(client) as reached:
        return forest._adopt(learn_whole(forest, data, reached))


def read_parts(files: str | Sequence[str], columns: Sequence[str] | None = None) -> Any:
    """Return a pattern, folder or list of Parquet files as a Dask DataFrame, in partitions of modest size."""
    system, paths = files_matching(files)
    return dd.read_parquet(
        paths if len(paths) > 1 else paths[0],
        columns,
        filesystem=system,
        split_row_groups="adaptive",
        blocksize="64MB",
    )


def files_matching(files: str | Sequence[str]) -> tuple[Any, list[str]]:
    """Return a file system and paths in it. They are absolute, since workers have their own working folders."""
    system, _, paths = get_fs_token_paths(files)
    if not paths:
        raise FileNotFoundError(f"No file matches {files!r}.")
    return system, paths


def as_frame(table: Any) -> Any:
    """Return a Dask array as a Dask DataFrame or Series, and those as they are."""
    return dd.from_dask_array(table) if isinstance(table, da.Array) else table


def check_columns(table: Any, names: Sequence[str]) -> None:
    for name in names:
        if name not in table.columns:
            raise ValueError(f"The table has no column {name!r}.{suggestion(name, table.columns)}")


def _tables(X: Any, y: Any, sample_weight: Any) -> list[Any]:
    """Return the features, the targets and any weights as Dask tables with matching partitions."""
    X, others = as_frame(X), {"y": y} | ({} if sample_weight is None else {"sample_weight": sample_weight})
    named = [other for other in others.values() if isinstance(other, str)]
    check_columns(X, named)
    tables = [X.drop(columns=named) if named else X]
    for name, other in others.items():
        tables.append(X[other] if isinstance(other, str) else as_frame(other))
        if not dask.is_dask_collection(tables[-1]) or tables[-1].npartitions != X.npartitions:
            raise ValueError(
                f"X is a Dask table of {X.npartitions} partitions, so {name} must be one too, or the name of one "
                "of its columns."
            )
    return tables


def _learn(forest: Forest, tables: list[Any], share_rows: int | None, client: Any) -> dict[str, Any]:
    # Dask's optimiser would merge the partitions of a narrow table, and they would no longer match X's.
    parts = list(zip(*(table.to_delayed(optimize_graph=False) for table in tables), strict=True))
    reading = Reading.of(list(tables[0].columns), forest.categorical_features, is_classifier(forest))
    found, workers = survey(parts, reading, client), workers_of(client)
    if not found.n_rows:
        raise ValueError("The table has no rows.")
    layout = layout_of(found, reading)
    width = layout.schema.n_features + layout.n_outputs
    fits = all(found.n_rows <= w.rows_of_table(width) and found.n_bytes <= w.room for w in workers)
    if found.n_rows <= share_rows if share_rows else fits:
        X, y, *weights = (client.compute(table).result() for table in tables)
        return learn_whole(forest, forest._read_training_set(X, y, weights[0] if weights else None), client)
    share_rows = share_rows or min(worker.rows_of_share(width) for worker in workers)
    return learn_shares(forest, parts, plan(forest, layout, found.n_rows, share_rows), client)
