"""Fitting a forest on a cluster: from the user's arguments to one of the two ways of doing it."""

from collections.abc import Sequence
from typing import Any, TypeAlias, TypeVar

import dask
import dask.dataframe as dd
from fsspec.core import get_fs_token_paths

from hornbeam.distributed.cluster import connected, workers_of
from hornbeam.distributed.isolation import learn_from_draws
from hornbeam.distributed.partitions import Partitions, gather
from hornbeam.distributed.precision import refuse_merged_in_parts
from hornbeam.distributed.shares import learn_shares, plan
from hornbeam.distributed.survey import Reading, layout_of, survey
from hornbeam.distributed.whole import ScoredRows, learn_whole
from hornbeam.estimators.forest_base import Forest
from hornbeam.estimators.isolation import IsolationForest
from hornbeam.estimators.parameters import whole
from hornbeam.estimators.survival import SurvivalForest
from hornbeam.learn.fit import Fit

AnyForest: TypeAlias = Forest | SurvivalForest | IsolationForest
F = TypeVar("F", bound=AnyForest)


def fit(
    forest: F,
    X: Any,
    y: Any = None,
    client: Any = None,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    share_rows: int | None = None,
) -> F:
    """Fit a forest on a Dask cluster. If this fails or is interrupted, the forest stays as it was.

    A table that fits on a worker is sent to each once, and the result has the bits of ``forest.fit(X, y)``.
    A larger Dask table is dealt at random into shares that do fit, and each tree grows on one share.
    An isolation forest has the bits of a local fit at any size, since only the rows that it draws are fetched.

    Parameters
    ----------
    forest : RandomForest or ExtraTrees, as classifier or regressor, SurvivalForest or IsolationForest
        It is fitted in place, and returned.
    X : Dask DataFrame or array, or anything that ``forest.fit`` takes
        The features.
    y : targets, default=None
        For a Dask X: the name of a column of X, which is then no feature; or a Dask collection with the same
        partitions. If a merge or another shuffle went into either, both must be taken from its one result.
        A survival forest takes a frame with the columns time and event, and an isolation forest none.
    client : distributed.Client or str, default=None
        A client, or a scheduler's address. None is the current client, or else a local cluster for this call.
    sample_weight : weights, default=None
        How many rows each row counts for, given as `y` is.
    groups : labels, default=None
        Each row's group, given as `y` is. A group's rows are drawn together, and dealt to the same share.
    share_rows : int, default=None
        The size of a share of a Dask table. By default, what the smallest worker's memory allows. With this and
        `random_state` set, the same partitions give the same forest on any cluster.
    """
    if not isinstance(forest, AnyForest):
        mend = "For bagged trees, use a random forest with max_features=None."
        if hasattr(forest, "staged_predict"):
            mend = (
                "Each round of boosting needs all the rows, so fit it on one machine, on a sample if need be. "
                "hornbeam.distributed.predict then runs it on the cluster."
            )
        raise TypeError(
            f"Only hornbeam's random, extra-trees, survival and isolation forests are fitted on a cluster, not "
            f"{type(forest).__name__} from {type(forest).__module__}. {mend}"
        )
    forest._check_parameters()
    if share_rows is not None and not (whole(1).test(share_rows) and dask.is_dask_collection(X)):
        raise ValueError(f"share_rows must be an int of at least 1, and needs a Dask table. Got {share_rows!r}.")
    if isinstance(forest, IsolationForest):
        forest._refuse_groups(groups)
    elif y is None:
        raise ValueError(f"{type(forest).__name__} requires y to be passed, but the target y is None.")
    if dask.is_dask_collection(X):
        table = Partitions(X, y, sample_weight, groups)
        with connected(client) as reached:
            return forest._adopt(learn(forest, table, share_rows, reached)[0])
    data = forest._read_training_set(X, y, sample_weight, groups)
    with connected(client) as reached:
        return forest._adopt(learn_whole(forest._learner(), data, reached))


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


def learn(
    forest: AnyForest, table: Partitions, share_rows: int | None, client: Any
) -> tuple[Fit, ScoredRows | None]:
    """Return the fit of a forest whose parameters have been checked, and the rows that it scored out of bag."""
    parts = table.paired(client)
    reading = Reading.of(table.features, forest.categorical_features, forest._target_reader())
    found, workers = survey(parts, reading, client), workers_of(client)
    if not found.n_rows:
        raise ValueError("The table has no rows.")
    layout = layout_of(found, reading)
    width = layout.schema.n_features + layout.n_outputs
    fits = all(found.n_rows <= w.rows_of_table(width) and found.n_bytes <= w.room for w in workers)
    if found.n_rows <= share_rows if share_rows else fits:
        data = forest._read_training_set(*gather(parts, client))
        return (whole_fit := learn_whole(forest._learner(), data, client)), ScoredRows.of(whole_fit, data)
    room = min(worker.rows_of_share(width) for worker in workers)
    if isinstance(forest, IsolationForest):
        forest._check_row_count(found.n_rows)
        refuse_merged_in_parts(parts, found, layout, client)
        return learn_from_draws(forest._learner(), parts, layout.schema, room, client), None
    deal = plan(learner := forest._learner(), layout, found.n_rows, share_rows or room)
    refuse_merged_in_parts(parts, found, layout, client)
    return learn_shares(learner, parts, deal, client)
