"""What fitting and scoring ask of targets and weights."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from hornbeam.arrays import Array, Floats
from hornbeam.cli.output.console import counted, note
from hornbeam.data.cells import level_of, plain
from hornbeam.data.names import listing, suggestion


def needs_target(model: Any) -> bool:
    return bool(model.__sklearn_tags__().target_tags.required)


def checked_weights(weights: Floats, name: str, present: Array, offset: int = 0) -> Floats:
    """Return the weights of the rows that are present."""
    bad = present & ~(weights >= 0)
    if bad.any():
        row = int(bad.argmax())
        what = "is missing" if np.isnan(weights[row]) else f"is {weights[row]:g}"
        raise ValueError(f"The weight {name!r} {what} in row {offset + row + 1}. Give it a number from zero up.")
    return weights[present]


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


def class_named(text: str, classes: Sequence[Any], option: str) -> Any:
    """Return the class that an option's text names: to the letter, or else but for case and surrounding spaces."""
    spelt = [str(label) for label in labels_of(np.asarray(classes))]
    for spelling in (str, lambda name: name.strip().casefold()):
        if len(found := [k for k, name in enumerate(spelt) if spelling(name) == spelling(text)]) == 1:
            return plain(classes[found[0]])
    raise ValueError(
        f"{option} names the class {text!r}, but the classes are {listing(spelt)}.{suggestion(text, spelt)}"
    )


def labels_of(classes: Array) -> list[Any]:
    """Return classes as plain values of one type. Bytes are text, and times that are all midnight are dates."""
    levels = list(map(level_of, classes))
    is_alike = len(set(map(type, levels))) == 1 and classes.dtype.kind != "f"
    return levels if is_alike else list(map(plain, classes))
