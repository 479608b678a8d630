"""The partitions of a Dask table, each with the targets and weights of its own rows.

A shuffle, as in a merge or a sort, leaves a partition's rows in the order in which they happened to arrive. Each
run gives another order, and Dask runs it anew for each collection that is computed or optimised by itself. So one
task makes a partition's X, y and weights, and they must all come from the same run.
"""

import re
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd
from dask.dataframe.dispatch import concat
from distributed import as_completed, futures_of

from hornbeam.data.names import suggestion
from hornbeam.distributed.survey import in_partition

# Arrays, and collections that were persisted, keep no trace of a shuffle but the names of its tasks.
_SHUFFLE_TASK = re.compile("p2pshuffle|diskshuffle|taskshuffle|simpleshuffle|hashjoinp2p|broadcastjoin")
_ROLES = ("y", "sample_weight", "groups")
_MEND = "Keep {0} in X as a column, and pass that column's name."


class Partitions:
    """A Dask X, with y and any weights and groups as names of its columns or as collections of their own."""

    def __init__(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> None:
        if X.ndim != 2:
            raise ValueError(f"X must be a table of rows and columns, and is {X.ndim}-dimensional.")
        listed = zip(_ROLES, (y, sample_weight, groups), strict=True)
        given = {role: other for role, other in listed if other is not None}
        self._names = {role: other if isinstance(other, str) else None for role, other in given.items()}
        columns = range(X.shape[1]) if isinstance(X, da.Array) else X.columns
        check_columns(columns, [name for name in self._names.values() if name is not None])
        self.features = [column for column in columns if column not in self._names.values()]
        apart = {role: other for role, other in given.items() if not isinstance(other, str)}
        # Dask would rewrite a shuffle for each collection's own columns, so only a lone table is simplified.
        self._tables = {"X": _pieces(X if apart or isinstance(X, da.Array) else X.simplify())}
        for role, other in apart.items():
            self._tables[role] = _pieces(other) if dask.is_dask_collection(other) else []
            if len(self._tables[role]) != len(self._tables["X"]):
                raise ValueError(
                    f"X is a Dask table of {len(self._tables['X'])} partitions, so {role} must be one too, or the "
                    "name of one of its columns."
                )

    def paired(self, client: Any) -> list[Any]:
        """Return a delayed tuple for each partition: X, y, and the weights and groups or None."""
        X, *others = self._tables.items()
        shuffles = _shuffles(X[1], client) if others else set()
        for role, pieces in others:
            if _shuffles(pieces, client) != shuffles:
                raise ValueError(
                    f"X and {role} do not come from one run of the same merge, sort or other shuffle, so their "
                    f"rows may be in different orders. {_MEND.format(role)}"
                )
        pair = dask.delayed(_pair, nout=1 + len(_ROLES))
        return [pair(k, self._names, *pieces) for k, pieces in enumerate(zip(*self._tables.values(), strict=True))]


def gather(parts: Sequence[Any], client: Any) -> list[Any]:
    """Return X, y, the weights and the groups, each as one table on the client or None."""
    filled = [part for part in client.compute(list(parts), sync=True) if len(part[0])]
    return [None if own[0] is None else concat(list(own), uniform=True) for own in zip(*filled, strict=True)]


def check_columns(columns: Any, names: Iterable[str]) -> None:
    for name in names:
        if name not in columns:
            raise ValueError(f"The table has no column {name!r}.{suggestion(name, list(map(str, columns)))}")


def _pieces(table: Any) -> list[Any]:
    """Return the partitions as they are. Dask's optimiser would merge those of a narrow table."""
    if isinstance(table, da.Array):
        whole_rows = table.rechunk(dict.fromkeys(range(1, table.ndim), -1))
        return list(whole_rows.to_delayed(optimize_graph=False).ravel())
    return list(table.to_delayed(optimize_graph=False))


def _shuffles(pieces: Sequence[Any], client: Any) -> set[Hashable]:
    """Return the keys that settle the order of the rows: of shuffles to run, and of persisted results of one."""
    # Until a future is done, the scheduler may not have heard of it.
    persisted = {future.key for future in as_completed(futures_of(pieces[0]), loop=client.loop)}
    keys = {key for key in pieces[0].dask if key not in persisted and _is_shuffle(key)}
    if persisted and client.run_on_scheduler(_follow_a_shuffle, list(persisted)):
        return keys | {("persisted", key) for key in persisted}
    return keys


def _is_shuffle(key: Hashable) -> bool:
    return bool(_SHUFFLE_TASK.search(str(key[0] if isinstance(key, tuple) else key)))


def _follow_a_shuffle(keys: list[Hashable], dask_scheduler: Any) -> bool:
    """Return whether a shuffle went into these results. The scheduler remembers how it would make them again."""
    waiting = [dask_scheduler.tasks[key] for key in keys]
    seen = set(waiting)
    while waiting:
        task = waiting.pop()
        if _is_shuffle(task.key):
            return True
        waiting += task.dependencies - seen
        seen |= task.dependencies
    return False


def _pair(number: int, names: dict[str, str | None], X: Any, *apart: Any) -> tuple[Any, ...]:
    """Return one partition's tables. `apart` has a piece for each role whose name is None."""
    pieces = iter(apart)
    others = {role: next(pieces) if name is None else X[name] for role, name in names.items()}
    with in_partition(number):
        for role, other in others.items():
            if len(other) != len(X):
                raise ValueError(f"X has {len(X)} rows and {role} has {len(other)}. {_MEND.format(role)}")
            if hasattr(X, "index") and hasattr(other, "index") and _are_other_rows(X.index, other.index):
                raise ValueError(f"The indexes of X and {role} show different rows. {_MEND.format(role)}")
    features = _as_pandas(X).drop(columns=[name for name in names.values() if name is not None])
    others.setdefault("y", np.zeros(len(X)))  # for a model that has no target
    return features, *(_as_pandas(others[role]) if role in others else None for role in _ROLES)


def _are_other_rows(one: Any, other: Any) -> bool:
    """An index that was reset only counts the rows, and contradicts nothing but the same numbers reordered."""
    if one.equals(other):
        return False
    count = pd.RangeIndex(len(one))
    if not (one.equals(count) or other.equals(count)):
        return True
    return bool(count.isin(one).all() and count.isin(other).all())


def _as_pandas(piece: Any) -> Any:
    if isinstance(piece, pd.DataFrame | pd.Series):
        return piece
    return (pd.Series if np.ndim(piece) == 1 else pd.DataFrame)(piece, copy=False)
