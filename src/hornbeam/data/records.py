"""Rows given as dicts. One row is on the path of every online prediction, so nothing here is vectorised."""

from collections.abc import Mapping, Sequence
from typing import Any

from hornbeam.arrays import Floats
from hornbeam.data.encoding import encode_rows
from hornbeam.data.names import are_counting, label_text, missing_columns_error
from hornbeam.data.schema import Schema


def as_records(X: Any, schema: Schema) -> Sequence[Mapping[str, Any]]:
    """Return X's rows if it is a dict, a list of dicts or a row of a pandas frame; otherwise no rows."""
    if type(X) is dict:
        return (X,)
    if isinstance(X, list | tuple):
        return X if X and all(isinstance(row, Mapping) for row in X) else ()
    if type(X).__name__ == "Series" and (names := schema.names or _own_labels(schema)) and hasattr(X, "index"):
        is_row = names[0] in X.index or names[0] in map(label_text, X.index)
        return (X.to_dict(),) if is_row else ()
    return (X,) if isinstance(X, Mapping) and not hasattr(X, "toarray") else ()  # a DOK matrix is a dict too


def _own_labels(schema: Schema) -> tuple[str, ...] | None:
    """A Series that counts from zero may as well be a column, so only other labels make it a row."""
    return None if schema.labels is None or are_counting(schema.labels) else schema.labels


def encode_records(records: Sequence[Mapping[str, Any]], schema: Schema, owner: str) -> Floats:
    """Return the rows' numbers."""
    if (names := schema.names or schema.labels) is None:
        raise ValueError(f"{owner} was fitted without column names, so it cannot read a dict. Pass an array.")
    rows = []
    for record in records:
        try:
            rows.append([record[name] for name in names])
        except KeyError:
            by_text = {label_text(label): value for label, value in record.items()}
            if not by_text.keys() >= set(names):
                raise missing_columns_error(by_text, names, owner) from None
            rows.append([by_text[name] for name in names])
    return encode_rows(rows, schema)
