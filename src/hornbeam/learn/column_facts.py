"""What a fit notes of its columns' values, so that a model can be put into words. No prediction depends on it."""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from hornbeam.arrays import Array, Longs
from hornbeam.data.schema import Schema
from hornbeam.data.table import Table

_SAMPLED_ROWS = 256
_PLAIN_GRID = 1024  # a fraction in these parts is as short in float64 as in float32


class ColumnFacts(NamedTuple):
    """Each field lists columns, in ascending order. None means that it is not known which."""

    with_gaps: Longs | None = None  # that had a missing value, or a level that the model reads as one
    float32: Longs | None = None  # whose fractions were all float32
    fractional: Longs | None = None  # that were not all whole numbers, in a sample of the rows

    @classmethod
    def of(cls, table: Table, fitted: Schema) -> "ColumnFacts":
        """Return the facts of a training table, for a model with the `fitted` schema. It reads the table once."""
        dropped = [f for f, own in table.schema.types.items() if len(own.levels) > len(fitted.type_of(f).levels)]
        with_gaps = np.union1d(_with_nan(table), np.array(dropped, np.int64))
        sample = table.values[:: -(-table.n_rows // _SAMPLED_ROWS)]
        if table.is_sparse:
            fractional = np.unique(sample.indices[_is_fraction(sample.data)]).astype(np.int64)
            return cls(with_gaps, np.empty(0, np.int64), fractional)
        fractional = np.flatnonzero(_is_fraction(sample).any(axis=0))
        return cls(with_gaps, _float32(table.values, sample, fractional), fractional)

    @classmethod
    def joined(cls, parts: Iterable["ColumnFacts | None"]) -> "ColumnFacts":
        """Return the facts of several tables together."""
        with_gaps, float32, fractional = zip(*(part or cls() for part in parts), strict=True)
        return cls(_join(with_gaps, np.union1d), _join(float32, np.intersect1d), _join(fractional, np.union1d))

    def narrowed(self, features: Longs | None) -> "ColumnFacts":
        """Return the facts of some columns, or of all for None."""
        if features is None:
            return self
        return ColumnFacts(*(None if own is None else np.flatnonzero(np.isin(features, own)) for own in self))


def _join(lists: Sequence[Any], join: Callable[[Any, Any], Any]) -> Longs | None:
    return None if any(own is None for own in lists) else reduce(join, lists)


def _with_nan(table: Table) -> Longs:
    values = table.values
    if table.is_sparse:
        return np.asarray(values.indices[np.isnan(values.data)], np.int64)
    # A minimum is NaN if any value is, and takes no memory. That of the whole table is the quickest.
    return np.flatnonzero(np.isnan(values.min(axis=0))) if np.isnan(values.min()) else np.empty(0, np.int64)


def _is_fraction(values: Array) -> Array:
    return np.asarray(np.floor(values) < values)


def _float32(values: Array, sample: Array, fractional: Longs) -> Longs:
    """A frame's float32 columns are widened if it has others too, so only their values tell."""
    if values.dtype == np.float32:
        return np.arange(values.shape[1])
    with np.errstate(over="ignore", under="ignore"):
        likely = fractional[_fit_float32(sample[:, fractional])]
        likely = likely[_is_fraction(sample[:, likely] * _PLAIN_GRID).any(axis=0)]
        return np.array([feature for feature in likely if _fit_float32(values[:, feature])], np.int64)


def _fit_float32(values: Array) -> Array:
    return np.asarray(((values.astype(np.float32) == values) | np.isnan(values)).all(axis=0))
