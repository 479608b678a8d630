"""Refusing numbers that float64 would merge, wherever in a Dask table they lie."""

import math
from collections.abc import Sequence
from typing import Any

import dask
import numpy as np
import pandas as pd

from hornbeam.arrays import Array
from hornbeam.data.dataframes import PandasFrame
from hornbeam.data.frames import Scaled
from hornbeam.data.precision import EXACT_INTEGERS, refuse_merged
from hornbeam.data.schema import Schema
from hornbeam.data.table import encode_table
from hornbeam.distributed.survey import Layout, Survey

_VALUES_PER_BUCKET = 2_000_000


def refuse_merged_in_parts(parts: Sequence[Any], found: Survey, layout: Layout, client: Any) -> None:
    """Check the columns in which the survey found long numbers. Only those cost another pass over the table.

    Their values may be too many for one worker. So they are dealt into buckets by their float64, which brings
    together any two that would merge.
    """
    schema, mentions = layout.schema, {}
    for feature, values in enumerate(found.columns):
        if schema.type_of(feature).kind == "number" and _may_merge(values):
            mentions[0, feature] = schema.mention(feature)
    for output, (_, values) in enumerate(() if layout.classes else pd.DataFrame(found.targets).items()):
        if _may_merge(values):
            mentions[1, output] = "y" if layout.n_outputs == 1 else f"Column {output} of y"
    if not mentions:
        return
    n_buckets = min(len(parts), math.ceil(found.n_rows * len(mentions) / _VALUES_PER_BUCKET))
    places = dask.delayed(list(mentions), traverse=False)
    dealt = [dask.delayed(_deal)(part, places, n_buckets) for part in parts]
    checks = [dask.delayed(_check)(list(mentions.values()), *(own[k] for own in dealt)) for k in range(n_buckets)]
    client.compute(checks, sync=True)


def _may_merge(values: Any) -> bool:
    return bool(values.dtype == np.longdouble or (abs(_as_floats(values)) >= EXACT_INTEGERS).any())


def _as_floats(values: Any) -> Array:
    return np.asarray(encode_table(values.to_frame(), Schema(1), "the forest").values[:, 0], np.float64)


def _deal(part: Sequence[Any], places: list[tuple[int, int]], n_buckets: int) -> list[list[Array]]:
    """Return each bucket's values of each column. A place is 0 for X or 1 for y, and a position in that."""
    columns = [_bucketed(pd.DataFrame(part[table]).iloc[:, position], n_buckets) for table, position in places]
    return [list(bucket) for bucket in zip(*columns, strict=True)]


def _bucketed(values: Any, n_buckets: int) -> list[Array]:
    distinct = values.dropna().drop_duplicates()
    if not len(distinct):
        return [np.empty(0)] * n_buckets
    column = PandasFrame(distinct.to_frame()).column(0)
    exact = (
        column.values
        if isinstance(column, Scaled)
        else np.fromiter(column.coded().distinct, object)[column.coded().codes]
    )
    buckets = (pd.util.hash_array(_as_floats(distinct)) % np.uint64(n_buckets)).astype(np.intp)
    ends = np.bincount(buckets, minlength=n_buckets).cumsum()
    return np.split(exact[np.argsort(buckets)], ends[:-1])


def _check(mentions: list[str], *dealt: list[Array]) -> None:
    for mention, pieces in zip(mentions, zip(*dealt, strict=True), strict=True):
        if filled := [piece for piece in pieces if len(piece)]:
            # NumPy would join signed with unsigned integers, or either with floats, as floats.
            is_mixed = len({piece.dtype for piece in filled}) > 1
            refuse_merged(np.concatenate(filled, dtype=object if is_mixed else None), mention)
