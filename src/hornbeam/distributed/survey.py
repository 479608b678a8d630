"""A first pass over a Dask table, which finds its size, one schema and one list of classes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import dask
import numpy as np
import pandas as pd

from hornbeam.arrays import Array
from hornbeam.data.names import declared_categories, refuse_duplicates
from hornbeam.data.schema import NUMBER, ColumnType, Schema
from hornbeam.data.table import Table, read_training_table
from hornbeam.data.targets import TargetReader

MAX_LEVELS = 1_000_000
_ROWS_PER_IDENTIFIER = 10  # at most, on average: a customer may come back
_SPELT_SAMPLE = 1000
_FAN_IN = 8


class Survey(NamedTuple):
    """What some partitions hold.

    Each of `columns` has values that show a column's type, all its levels and its largest number. For more
    identifiers than can be listed, it is a `ColumnType` without levels. `targets` has every class, or each
    output's largest number.
    """

    n_rows: int
    n_bytes: int
    columns: list[Any]
    targets: Any


class Layout(NamedTuple):
    """How every partition is to be read."""

    schema: Schema
    classes: tuple[Array, ...] | None
    n_outputs: int
    read_targets: TargetReader


class Reading(NamedTuple):
    """What a survey needs to know of the estimator and the columns."""

    bare: Schema
    declared: frozenset[int]
    categorical_features: Any
    read_targets: TargetReader

    @classmethod
    def of(cls, columns: Sequence[Any], categorical_features: Any, read_targets: TargetReader) -> "Reading":
        names = tuple(columns) if all(isinstance(name, str) for name in columns) else None
        refuse_duplicates(names or ())
        bare = Schema(len(columns), names)
        return cls(
            bare, frozenset(declared_categories(categorical_features, bare)), categorical_features, read_targets
        )

    def read(self, feature: int, values: Any) -> Table:
        """Read a Series as this column."""
        setting = self.categorical_features
        if not isinstance(setting, str | None):
            setting = [0] * (feature in self.declared)
        return read_training_table(values.to_frame(self.bare.name_of(feature)), setting)

    def type_of(self, feature: int, values: Any) -> ColumnType:
        return values if isinstance(values, ColumnType) else self.read(feature, values).schema.type_of(0)


@contextmanager
def in_partition(number: int) -> Iterator[None]:
    """Say where an error arose, since it counts rows from the start of a partition."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"In partition {number}: {error}") from error


def survey(parts: Sequence[Any], reading: Reading, client: Any) -> Survey:
    """Survey delayed partitions, each of them X, y and perhaps weights."""
    given = dask.delayed(reading, traverse=False)
    surveys = [dask.delayed(_survey_part)(given, number, part) for number, part in enumerate(parts)]
    while len(surveys) > 1:
        surveys = [dask.delayed(_merge)(given, *surveys[k : k + _FAN_IN]) for k in range(0, len(surveys), _FAN_IN)]
    whole: Survey = client.compute(surveys[0]).result()
    return whole


def layout_of(whole: Survey, reading: Reading) -> Layout:
    """Return the schema and classes that a local fit on the whole table would find."""
    types = {feature: reading.type_of(feature, values) for feature, values in enumerate(whole.columns)}
    schema = Schema(reading.bare.n_features, reading.bare.names, {f: t for f, t in types.items() if t != NUMBER})
    targets = reading.read_targets(whole.targets, len(whole.targets))
    return Layout(schema, targets.classes, targets.n_outputs, reading.read_targets)


def _survey_part(reading: Reading, number: int, part: Sequence[Any]) -> Survey:
    X, y = part[:2]
    with in_partition(number):
        targets = _target_witnesses(reading, y)
        columns = [_witnesses(reading, feature, X.iloc[:, feature], len(X)) for feature in range(X.shape[1])]
    return Survey(len(X), int(X.memory_usage(deep=True).sum()), columns, targets)


def _merge(reading: Reading, *surveys: Survey) -> Survey:
    filled = [part for part in surveys if part.n_rows] or surveys
    n_rows, columns = sum(part.n_rows for part in filled), []
    for feature, parts in enumerate(zip(*(part.columns for part in filled), strict=True)):
        unlisted = [part for part in parts if isinstance(part, ColumnType)]
        columns.append(unlisted[0] if unlisted else _witnesses(reading, feature, _joined(parts), n_rows))
    targets = pd.concat([part.targets for part in filled]).drop_duplicates()
    return Survey(n_rows, sum(part.n_bytes for part in filled), columns, targets)


def _joined(parts: Sequence[Any]) -> Any:
    """A partition without a value has no say in the type, and categories stay categories where lists differ."""
    parts = [part for part in parts if part.notna().any()] or parts[:1]
    joined = pd.concat(parts, ignore_index=True)
    return joined.astype("category") if isinstance(parts[0].dtype, pd.CategoricalDtype) else joined


def _target_witnesses(reading: Reading, y: Any) -> Any:
    if not len(y):
        return y
    targets = reading.read_targets(y, len(y))
    return y.drop_duplicates() if targets.classes else y.iloc[abs(targets.values).argmax(axis=0)]


def _witnesses(reading: Reading, feature: int, values: Any, n_rows: int) -> Any:
    """Return what a survey keeps of a column, given all the distinct values of `n_rows` rows."""
    if feature not in reading.declared and values.dtype.kind in "fiubmM":
        if values.dtype.kind in "fiu" and len(values):
            return values.iloc[[_largest(values.to_numpy(np.float64, na_value=np.nan))]]
        return values.iloc[[values.notna().argmax()] if len(values) else []].copy()
    distinct = values.drop_duplicates()
    if len(distinct) <= _SPELT_SAMPLE:
        return distinct
    table = reading.read(feature, distinct)
    type_ = table.schema.type_of(0)
    if not type_.levels:  # numbers or dates, held as text or objects
        return distinct.iloc[[*range(_SPELT_SAMPLE - 1), _largest(table.values[:, 0])]]
    if len(distinct) <= MAX_LEVELS:
        return distinct
    if type_.kind == "category" and n_rows < _ROWS_PER_IDENTIFIER * len(distinct):
        return type_.keeping(())
    raise ValueError(
        f"{reading.bare.mention(feature)} has more than {MAX_LEVELS:,} levels. Group them, or drop the column."
    )


def _largest(numbers: Array) -> int:
    """Return the position of the number that is farthest from zero, gaps aside."""
    return int(np.fmax(abs(numbers), -1).argmax())
