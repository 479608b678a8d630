"""Reading the columns that fitting, predicting and scoring share: numbers, weights and levels."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from hornbeam.arrays import Array, Floats
from hornbeam.cli.console import counted, note
from hornbeam.cli.parsing import Parser, Text, finite


def is_number(column: Any) -> bool:
    return bool(pa.types.is_integer(column.type) or pa.types.is_floating(column.type))


def read_numbers(parser: Parser, name: str, column: Any, offset: int = 0) -> Floats:
    values = column if is_number(column) else parser.numbers(parser.text(name, column, offset, is_measured=True))
    values = finite(Text(name, column, offset), values.cast(pa.float64(), safe=False))
    return np.asarray(values.to_numpy(zero_copy_only=False))


def read_weights(parser: Parser, name: str, column: Any, present: Array, offset: int = 0) -> Floats:
    """Return the weights of the rows that are present."""
    weights = read_numbers(parser, name, column, offset)
    bad = present & ~(weights >= 0)
    if bad.any():
        row = int(bad.argmax())
        what = "is missing" if np.isnan(weights[row]) else f"is {weights[row]:g}"
        raise ValueError(f"The weight {name!r} {what} in row {offset + row + 1}. Give it a number from zero up.")
    return weights[present]


def categorical(values: list[Any], indices: Any) -> Any:
    """Return the pandas categorical whose rows are these positions in `values`, which may repeat or be None."""
    codes, levels = pd.factorize(np.array([*values, None], dtype=object))
    return pd.Categorical.from_codes(codes[indices.fill_null(-1).to_numpy()], pd.Index(levels, dtype=object))


def rows_with_target(targets: Any, name: str) -> Array:
    """Return a mask of the rows that have a target, and say how many do not."""
    present: Array = ~np.asarray(pd.isna(targets))
    say_dropped(int(present.sum()), len(present), name)
    return present


def say_dropped(n_present: int, n_rows: int, target: str) -> None:
    if not n_present:
        raise ValueError(f"The target {target!r} has no value in any row.")
    if n_present < n_rows:
        note(f"Dropped {counted(n_rows - n_present, 'row')} with no value for the target {target!r}.")
