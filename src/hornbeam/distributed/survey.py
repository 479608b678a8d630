"""A first pass over a Dask table, which finds its size, one schema and one list of classes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import dask
import pandas as pd

from hornbeam.arrays import Array
from hornbeam.data.names import declared_categories, refuse_duplicates
from hornbeam.data.schema import NUMBER, Schema
from hornbeam.data.table import read_training_table
from hornbeam.data.targets import read_labels, read_numbers

MAX_LEVELS = 1_000_000
_SPELT_SAMPLE = 1000
_FAN_IN = 8


class Survey(NamedTuple):
    """What some partitions hold. Each of `columns` has values that show a column's type and all its levels."""

    n_rows: int
    n_bytes: int
    columns: list[Any]
    targets: Any


class Layout(NamedTuple):
    """How every partition is to be read."""

    schema: Schema
    classes: tuple[Array, ...] | None
    n_outputs: int


class Reading(NamedTuple):
    """What a survey needs to know of the estimator and the columns."""

    bare: Schema
    declared: frozenset[int]
    categorical_features: Any
    is_classifier: bool

    @classmethod
    def of(cls, columns: Sequence[Any], categorical_features: Any, is_classifier: bool) -> "Reading":
        names = tuple(columns) if all(isinstance(name, str) for name in columns) else None
        refuse_duplicates(names or ())
        bare = Schema(len(columns), names)
        return cls(
            bare, frozenset(declared_categories(categorical_features, bare)), categorical_features, is_classifier
        )

    def type_of(self, feature: int, values: Any) -> Any:
        setting = self.categorical_features
        if not isinstance(setting, str | None):
            setting = [0] * (feature in self.declared)
        return read_training_table(values.to_frame(), setting).schema.type_of(0)


@contextmanager
def in_partition(number: int) -> Iterator[None]:
    """Say where an error arose, since it counts rows from the start of a partition."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"In partition {number}: {error}") from error


def survey(parts: Sequence[Sequence[Any]], reading: Reading, client: Any) -> Survey:
    """Survey delayed partitions, each of them X, y and perhaps weights."""
    given = dask.delayed(reading, traverse=False)
    surveys = [dask.delayed(_survey_part)(given, number, *part) for number, part in enumerate(parts)]
    while len(surveys) > 1:
        surveys = [dask.delayed(_merge)(given, *surveys[k : k + _FAN_IN]) for k in range(0, len(surveys), _FAN_IN)]
    whole: Survey = client.compute(surveys[0]).result()
    return whole


def layout_of(whole: Survey, reading: Reading) -> Layout:
    """Return the schema and classes that a local fit on the whole table would find."""
    types = {feature: reading.type_of(feature, values) for feature, values in enumerate(whole.columns)}
    schema = Schema(reading.bare.n_features, reading.bare.names, {f: t for f, t in types.items() if t != NUMBER})
    targets = (read_labels if reading.is_classifier else read_numbers)(whole.targets, len(whole.targets))
    return Layout(schema, targets.classes, targets.n_outputs)


def _survey_part(reading: Reading, number: int, X: Any, y: Any, *weights: Any) -> Survey:
    with in_partition(number):
        for name, other in zip(("y", "sample_weight"), (y, *weights), strict=False):
            if len(other) != len(X):
                raise ValueError(f"X has {len(X)} rows and {name} has {len(other)}. Take both from one table.")
        if len(X):
            (read_labels if reading.is_classifier else read_numbers)(y, len(X))
        columns = [_witnesses(reading, feature, X.iloc[:, feature]) for feature in range(X.shape[1])]
    targets = y.drop_duplicates() if reading.is_classifier else y.iloc[:1].copy()
    return Survey(len(X), int(X.memory_usage(deep=True).sum()), columns, targets)


def _merge(reading: Reading, *surveys: Survey) -> Survey:
    filled = [part for part in surveys if part.n_rows] or surveys
    columns = [
        _witnesses(reading, feature, _joined(parts))
        for feature, parts in enumerate(zip(*(part.columns for part in filled), strict=True))
    ]
    targets = pd.concat([part.targets for part in filled]).drop_duplicates()
    return Survey(sum(part.n_rows for part in filled), sum(part.n_bytes for part in filled), columns, targets)


def _joined(parts: Sequence[Any]) -> Any:
    """A partition without a value has no say in the type, and categories stay categories where lists differ."""
    parts = [part for part in parts if part.notna().any()] or parts[:1]
    joined = pd.concat(parts, ignore_index=True)
    return joined.astype("category") if isinstance(parts[0].dtype, pd.CategoricalDtype) else joined


def _witnesses(reading: Reading, feature: int, values: Any) -> Any:
    if feature not in reading.declared and values.dtype.kind in "fiubmM":
        return values.iloc[[values.notna().argmax()] if len(values) else []].copy()
    distinct = values.drop_duplicates()
    if len(distinct) <= _SPELT_SAMPLE:
        return distinct
    if not reading.type_of(feature, distinct).levels:  # numbers or dates, held as text or objects
        return distinct.iloc[:_SPELT_SAMPLE].copy()
    if len(distinct) > MAX_LEVELS:
        raise ValueError(
            f"{reading.bare.mention(feature)} has more than {MAX_LEVELS:,} levels. If it identifies rows, drop it."
        )
    return distinct
