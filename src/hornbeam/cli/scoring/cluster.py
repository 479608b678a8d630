"""Finding the copies of rows in a table on a Dask cluster."""

from typing import Any

import dask
import numpy as np
import pandas as pd

from hornbeam.arrays import Array
from hornbeam.cli.scoring.copies import are_copied, row_hashes
from hornbeam.data.schema import Schema
from hornbeam.data.table import encode_table

_SAMPLED_VALUES = 2_000_000
_FEW_COPIES = 0.01  # up to this share of the rows, they hardly move a score, and are not worth a second fit


def count_misleading_copies(model: Any, table: Any, n_rows: int, client: Any) -> int:
    """Return about how many rows copy another, if they are enough to inflate an out-of-bag score, or else 0.

    A large table is sampled by its rows' hashes, which takes all the copies of a row or none.
    """
    schema = model.model_.schema
    sampled = min(1.0, _SAMPLED_VALUES / (n_rows * schema.n_features))
    given = dask.delayed(schema, traverse=False)
    samples = [dask.delayed(_sample)(part, given, sampled) for part in table.to_delayed()]
    values, hashes, counts = map(np.concatenate, zip(*client.compute(samples, sync=True), strict=True))
    _, firsts, kinds = np.unique(hashes, return_index=True, return_inverse=True)
    if not len(firsts):
        return 0
    sizes = np.bincount(kinds, counts).astype(np.int64)
    copied = sizes[are_copied(values[firsts], sizes, list(schema.level_counts), sampled)]
    return round((copied - 1).sum() / sampled) if copied.sum() > _FEW_COPIES * sizes.sum() else 0


def with_hashes(table: Any, schema: Schema) -> tuple[Any, str]:
    """Return the table with one more column, in which equal rows have one value, and that column's name."""
    name = "_" + max(map(str, table.columns), key=len)
    hashes = table.map_partitions(_hashes, dask.delayed(schema, traverse=False), meta=(None, np.uint64))
    return table.assign(**{name: hashes}), name


def _values(part: Any, schema: Schema) -> Array:
    """Return the rows as the forest sees them, which is without identifiers."""
    return encode_table(part, schema, "the forest").values if len(part) else np.empty((0, schema.n_features))


def _sample(part: Any, schema: Schema, sampled: float) -> tuple[Array, Array, Array]:
    """Return the distinct rows that are in the sample, their hashes, and how often each occurs."""
    values = _values(part, schema)
    hashes, firsts, counts = np.unique(row_hashes(values), return_index=True, return_counts=True)
    is_taken = hashes / 2.0**64 <= sampled
    return values[firsts[is_taken]], hashes[is_taken], counts[is_taken]


def _hashes(part: Any, schema: Schema) -> Any:
    return pd.Series(row_hashes(_values(part, schema)), part.index)
