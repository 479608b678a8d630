"""Rows given as dicts. One row is on the path of every online prediction, so nothing here is vectorised."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hornbeam.arrays import Floats
from hornbeam.data.cells import Misfit
from hornbeam.data.names import missing_columns_error
from hornbeam.data.schema import Schema


def as_records(X: Any, schema: Schema) -> Sequence[Mapping[str, Any]]:
    """Return X's rows if it is a dict, a list of dicts or a row of a pandas frame; otherwise no rows."""
    if type(X) is dict:
        return (X,)
    if isinstance(X, list | tuple):
        return X if X and all(isinstance(row, Mapping) for row in X) else ()
    if type(X).__name__ == "Series" and schema.names and hasattr(X, "index") and schema.names[0] in X.index:
        return (X.to_dict(),)
    return (X,) if isinstance(X, Mapping) and not hasattr(X, "toarray") else ()  # a DOK matrix is a dict too


def encode_records(records: Sequence[Mapping[str, Any]], schema: Schema, owner: str) -> Floats:
    """Return the rows' numbers."""
    if schema.names is None:
        raise ValueError(f"{owner} was fitted without column names, so it cannot read a dict. Pass an array.")
    rows = []
    for record in records:
        try:
            rows.append([record[name] for name in schema.names])
        except KeyError:
            raise missing_columns_error(record, schema.names, owner) from None
    return encode_rows(rows, schema)


def encode_rows(rows: Sequence[Sequence[Any]], schema: Schema) -> Floats:
    """Return the numbers of rows whose values are in the schema's order."""
    types = schema.all_types
    try:
        return np.array([[type_.encode(cell) for type_, cell in zip(types, row, strict=True)] for row in rows])
    except Misfit:
        for index, row in enumerate(rows):
            for feature, cell in enumerate(row):
                try:
                    types[feature].encode(cell)
                except Misfit as misfit:
                    misfit.row = index
                    raise misfit.naming(schema.mention(feature)) from None
        raise
