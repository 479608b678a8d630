"""Reading features, to fit and to predict."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from hornbeam.arrays import Array
from hornbeam.data.schema import Schema

MAX_ROWS = 1_000_000_000
_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
_EXACT_INTEGERS = 2**53


class Table(NamedTuple):
    """Features as numbers, in the coding that `schema` describes.

    `values` is either a contiguous float32 or float64 matrix, in C or Fortran order, that may be the user's
    own and is never written to; or a float64 CSR array with sorted indices and no duplicates. Infinity is
    refused by whoever reads the values first, with `infinity_error`.
    """

    values: Any
    schema: Schema

    @property
    def n_rows(self) -> int:
        return int(self.values.shape[0])

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.values, np.ndarray)

    def take(self, rows: Array | slice) -> "Table":
        """Return the table of these rows."""
        values = self.values[rows]
        return Table(values if self.is_sparse else _contiguous(values), self.schema)

    def infinity_error(self) -> ValueError:
        """Return the error that names the first infinite value."""
        rows, features, values = sparse.find(self.values if self.is_sparse else np.isinf(self.values))
        first = np.flatnonzero(np.isinf(values))[0] if self.is_sparse else 0
        return ValueError(
            f"{self.schema.mention(int(features[first]))} is infinite in row {rows[first]}. "
            "Replace it with a number, or with NaN for a missing value."
        )


def read_training_table(X: Any, categorical_features: Any = "from_dtype") -> Table:
    """Read the features to fit on, and work out their schema."""
    if isinstance(X, Table):
        return X
    values = _checked(X)
    if values.shape[0] > MAX_ROWS:
        raise ValueError(f"X has {values.shape[0]:,} rows, and the limit is {MAX_ROWS:,}.")
    names = tuple(X.columns) if hasattr(X, "columns") and all(isinstance(c, str) for c in X.columns) else None
    schema = Schema(values.shape[1], names)
    _refuse_merged_integers(values, schema)
    return Table(_as_floats(values), schema)


def read_table(X: Any, schema: Schema, owner: str) -> Table:
    """Read the features to predict for, in a fitted schema's coding. `owner` names the model in errors."""
    if isinstance(X, Table):
        return X
    values = _checked(X)
    if values.shape[1] != schema.n_features:
        raise ValueError(
            f"X has {values.shape[1]} features, but {owner} is expecting {schema.n_features} features as input."
        )
    return Table(_as_floats(values), schema)


def _checked(X: Any) -> Any:
    """Return X as a numeric matrix with at least one row and column."""
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "fiub":
        return X  # check_array alone would take most of a one-row prediction's time
    return check_array(X, accept_sparse=True, ensure_all_finite=False, input_name="X")


def _as_floats(values: Any) -> Any:
    if not isinstance(values, np.ndarray):
        rows = sparse.csr_array(values, dtype=np.float64)
        rows.check_format()
        if not rows.has_canonical_format:
            rows = rows.copy()
            rows.sum_duplicates()
        return rows
    if values.dtype not in _FLOATS:
        values = values.astype(np.float32 if values.itemsize <= 2 else np.float64)
    return _contiguous(values)


def _contiguous(values: Array) -> Array:
    return values if values.flags.forc and values.flags.aligned else values.copy()


def _refuse_merged_integers(values: Any, schema: Schema) -> None:
    if values.dtype.kind not in "iu" or values.dtype.itemsize < 8:
        return
    if sparse.issparse(values):
        values = sparse.csc_array(values)
    if max(int(values.max()), -int(values.min())) <= _EXACT_INTEGERS:
        return
    for feature in range(values.shape[1]):
        column = values[:, [feature]].data if sparse.issparse(values) else values[:, feature]
        distinct = np.unique(column)
        merged = np.flatnonzero(np.diff(distinct.astype(np.float64)) == 0)
        if len(merged):
            raise ValueError(
                f"{schema.mention(feature)} holds {distinct[merged[0]]} and {distinct[merged[0] + 1]}, which "
                "float64 cannot tell apart. Subtract a common offset from the column, or drop it."
            )
