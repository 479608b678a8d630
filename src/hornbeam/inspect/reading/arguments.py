"""Reading and checking what the public functions are given beside the model."""

from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from hornbeam.arrays import Floats
from hornbeam.data.follow_up import read_follow_up
from hornbeam.data.table import Table
from hornbeam.data.targets import Targets, read_labels, read_numbers
from hornbeam.inspect.reading.models import is_survival
from hornbeam.model.model import Model


def check_count(name: str, value: Any, least: int) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"The '{name}' parameter must be a whole number of at least {least}. Got {value!r}.")


def check_output(model: Model, output: Any) -> None:
    check_count("output", output, 0)
    if output >= model.n_outputs:
        raise ValueError(f"output={output} is too large: the model has {model.n_outputs}, counted from 0.")


def read_targets(model: Model, y: Any, n_rows: int, allows_unknown: bool = False) -> Targets:
    """Return y as numbers, or as positions in the model's classes. If allowed, an unknown class has -1."""
    if is_survival(model):
        return read_follow_up(y, n_rows)
    targets = (read_numbers if model.classes is None else read_labels)(y, n_rows)
    return targets.coded_like(model.classes, model.n_outputs, allows_unknown)


def is_numeric(table: Table) -> bool:
    """Return whether a table holds numbers. That of bagged estimators from another library is the user's own X."""
    values = table.values
    return (isinstance(values, np.ndarray) or sparse.issparse(values)) and values.dtype.kind in "fiub"


def dense(values: Any) -> Floats:
    """Return a float64 copy of some of a table's values, which may be sparse."""
    return np.array(values.toarray() if sparse.issparse(values) else values, np.float64)


def read_row(estimator: Any, model: Model, row: Any, caller: str) -> Floats:
    """Return the numbers of one row: a dict, a Series, a sequence of values, or a table of one row."""
    if hasattr(row, "to_dict") and getattr(row, "ndim", 2) == 1:
        named = model.schema.names is not None and all(isinstance(key, str) for key in row.index)
        row = row.to_dict() if named else list(row)
    if sparse.issparse(row):
        row = row.toarray()
    if isinstance(row, list | tuple | np.ndarray) and np.ndim(row) == 1:
        names = model.schema.names
        row = dict(zip(names, row, strict=True)) if names and len(names) == len(row) else [list(row)]
    table: Table = estimator._read(row, model)
    if table.n_rows != 1:
        raise ValueError(f"{caller} takes one row, and got {table.n_rows:,}. Pass one, such as X.iloc[0].")
    table.refuse_infinity()
    return np.array(table.values[0], np.float64)
