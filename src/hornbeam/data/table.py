"""Reading features, to fit and to predict."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from hornbeam.arrays import Array, Longs
from hornbeam.data.cells import Misfit
from hornbeam.data.columns import learn_columns, relearnt
from hornbeam.data.dataframes import as_frame
from hornbeam.data.encoding import encode_columns
from hornbeam.data.frames import FLOAT_TYPES, ArrayFrame, Frame
from hornbeam.data.names import declared_categories, match_columns, refuse_duplicates
from hornbeam.data.precision import EXACT_INTEGERS, refuse_merged_in_column, refuse_merged_in_matrix
from hornbeam.data.records import as_records, encode_records
from hornbeam.data.schema import NUMBER, ColumnType, Schema

MAX_ROWS = 1_000_000_000


class SparseCategoriesError(NotImplementedError, ValueError):
    """Bad input, which scikit-learn reports as NotImplementedError."""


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

    def narrowed(self, features: Longs | None) -> "Table":
        """Return the table of some columns, or of all for None."""
        if features is None:
            return self
        columns = self.values[:, features]
        columns = columns.sorted_indices() if self.is_sparse else np.ascontiguousarray(columns)
        return Table(columns, self.schema.narrowed(features))

    def coded_like(self, schema: Schema) -> "Table":
        """Return the table in the coding of a schema that has other levels. A level that it lacks is missing."""
        if schema is self.schema:
            return self
        other = {f: new for f, new in schema.types.items() if new.has_levels and new != self.schema.type_of(f)}
        if not other:
            return Table(self.values, schema)
        values = self.values.toarray() if self.is_sparse else self.values.copy(order="K")
        for feature, new in other.items():
            values[:, feature] = _recoded(values[:, feature], self.schema.type_of(feature), new)
        return Table(values, schema)

    def refuse_infinity(self) -> None:
        if np.isinf(self.values.data if self.is_sparse else self.values).any():
            raise self.infinity_error()

    def infinity_error(self) -> ValueError:
        """Return the error that names the first infinite value."""
        rows, features, values = sparse.find(self.values if self.is_sparse else np.isinf(self.values))
        first = np.flatnonzero(np.isinf(values))[0] if self.is_sparse else 0
        return ValueError(
            f"{self.schema.mention(int(features[first]))} is infinite in row {rows[first]}. "
            "Replace it with a number, or with NaN for a missing value."
        )


def _recoded(column: Array, old: ColumnType, new: ColumnType) -> Array:
    """Return a column's positions among new levels. It holds positions among the old ones, or plain numbers."""
    known, places = np.isfinite(column), column.copy()
    if old.has_levels:
        distinct, codes = old.levels, column[known].astype(np.intp)
    else:
        numbers, codes = np.unique(column[known], return_inverse=True)
        distinct = tuple(numbers.tolist())
    position = {level: k for k, level in enumerate(new.levels)}
    places[known] = np.array([position.get(level, np.nan) for level in distinct])[codes]
    return places


def read_training_table(X: Any, categorical_features: Any = "from_dtype") -> Table:
    """Read the features to fit on, and work out their schema."""
    if isinstance(X, Table):
        return X
    source = _source(X)
    n_rows, n_features = source.shape
    if n_rows > MAX_ROWS:
        raise ValueError(f"X has {n_rows:,} rows, and the limit is {MAX_ROWS:,}.")
    schema = (
        Schema(n_features, source.names, {}, source.labels) if isinstance(source, Frame) else Schema(n_features)
    )
    refuse_duplicates(schema.names or ())
    declared = declared_categories(categorical_features, schema)
    if not isinstance(source, Frame):
        if not declared:
            refuse_merged_in_matrix(source, schema)
            return Table(_as_floats(source), schema)
        source = _dense_frame(source, schema, min(declared))
    elif not declared and (numbers := source.floats(None)) is not None:
        empty = [f for f in np.flatnonzero(np.isnan(numbers[0])).tolist() if np.isnan(numbers[:, f]).all()]
        return Table(_contiguous(numbers), replace(schema, types=dict.fromkeys(empty, ColumnType(was_empty=True))))
    return Table(*learn_columns(source, schema, declared, categorical_features))


def encode_table(X: Any, schema: Schema, owner: str) -> Table:
    """Read the features to predict for, in a fitted schema's coding. `owner` names the model in errors."""
    if isinstance(X, Table):
        return X.coded_like(schema)
    if type(X) is not np.ndarray and (records := as_records(X, schema)):
        return Table(encode_records(records, schema, owner), schema)
    source = _source(X)
    positions = _positions(source, schema, owner)
    if not isinstance(source, Frame):
        if schema.is_numeric:
            return Table(_as_floats(source), schema)
        source = _dense_frame(source, schema, min(schema.types))
    if schema.is_numeric and (numbers := source.floats(positions)) is not None:
        return Table(_contiguous(numbers), schema)
    return Table(encode_columns(source, positions, schema), schema)


def read_further_table(X: Any, schema: Schema, owner: str) -> Table:
    """Read the features to go on fitting on: in a fitted schema's coding, and as exactly as in a first fit.

    The columns that the model does not read get their types anew, and categories gain any new levels.
    """
    if isinstance(X, Table):
        return X.coded_like(schema)
    source = _source(X)
    positions = _positions(source, schema, owner)
    if not isinstance(source, Frame):
        if schema.is_numeric:
            refuse_merged_in_matrix(source, schema)
            return Table(_as_floats(source), replace(schema, types=_read_types(schema.types)))
        source = _dense_frame(source, schema, min(schema.types))
    types: dict[int, ColumnType] = {}
    for feature, position in enumerate(positions or range(schema.n_features)):
        type_, mention = schema.type_of(feature), schema.mention(feature)
        try:
            column = source.column(position)
            type_ = relearnt(column, type_, mention)
        except Misfit as error:
            raise error.naming(mention) from None
        refuse_merged_in_column(column, type_, mention)
        types |= {} if type_ == NUMBER else {feature: type_}
    return encode_table(X, schema if types == schema.types else replace(schema, types=types), owner)


def _read_types(types: dict[int, ColumnType]) -> dict[int, ColumnType]:
    return {feature: type_ for feature, type_ in types.items() if not type_.was_empty}


def _positions(source: Any, schema: Schema, owner: str) -> list[int] | None:
    """Return where a table has each of the schema's columns, or None if it has just those, in their order."""
    is_matched, positions = False, None
    if isinstance(source, Frame):
        is_matched, positions = match_columns(source.names, source.labels, schema, owner)
    if not is_matched and source.shape[1] != schema.n_features:
        raise width_error(source.shape[1], schema, owner)
    return positions


def width_error(n_features: int, schema: Schema, owner: str) -> ValueError:
    return ValueError(
        f"X has {n_features} features, but {owner} is expecting {schema.n_features} features as input."
    )


def _source(X: Any) -> Any:
    """Return X as a numeric matrix or a `Frame`, with at least one row and column."""
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "fiub":
        return X  # check_array alone would take most of a one-row prediction's time
    if sparse.issparse(X) and X.ndim == 2 and all(X.shape) and X.dtype.kind in "fiub":
        return X
    if (frame := as_frame(X)) is not None:
        if 0 in frame.shape:
            check_array(np.empty(frame.shape), input_name="X")  # raises in the words that scikit-learn uses
        return frame
    if isinstance(X, np.ma.MaskedArray):
        X = np.where(np.ma.getmaskarray(X), np.nan if X.dtype.kind == "f" else np.array(None), X.data)
    values = check_array(X, accept_sparse=True, dtype=None, ensure_all_finite=False, input_name="X")
    is_list = isinstance(X, list | tuple)
    # NumPy spells the numbers in a list as text if any item is text, and rounds large integers if any is a float.
    is_rounded = is_list and values.dtype.kind == "f" and (np.abs(values) >= EXACT_INTEGERS).any()
    if values.dtype.kind in "fiub" and not is_rounded:
        return values
    return ArrayFrame(np.array(X, dtype=object) if is_list else values)


def _dense_frame(values: Any, schema: Schema, feature: int) -> Frame:
    if sparse.issparse(values):
        raise SparseCategoriesError(
            f"Categorical features not supported with sparse input. {schema.mention(feature)} does not hold "
            "plain numbers, so pass X.toarray() or a data frame."
        )
    return ArrayFrame(values)


def _as_floats(values: Any) -> Any:
    if not isinstance(values, np.ndarray):
        rows = sparse.csr_array(values, dtype=np.float64)
        rows.check_format()
        if not rows.has_canonical_format:
            rows = rows.copy()
            rows.sum_duplicates()
        return rows
    if values.dtype not in FLOAT_TYPES:
        values = values.astype(np.float32 if values.itemsize <= 2 else np.float64)
    return _contiguous(values)


def _contiguous(values: Array) -> Array:
    return values if values.flags.forc and values.flags.aligned else values.copy()
