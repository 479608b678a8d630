"""How levels and names are written where a model predicts outside the library."""

import math
from collections.abc import Collection, Hashable, Iterable, Sequence
from numbers import Real

import numpy as np

ANOMALY_SCORE = "anomaly_score"  # the name of an isolation forest's output, beside its prediction


def exact_doubles(levels: Sequence[Hashable]) -> list[float]:
    """Return the levels as doubles if all are numbers that a double holds, else an empty list."""
    numbers = [float(level) for level in levels if isinstance(level, Real | np.bool_)]
    return numbers if numbers == list(levels) and all(map(math.isfinite, numbers)) else []


def unused_name(name: str, taken: Collection[str]) -> str:
    """Return the name with as many underscores after it as it needs to start none of those `taken`."""
    while any(other.lower().startswith(name) for other in taken):
        name += "_"
    return name


def output_suffixes(n_outputs: int) -> list[str]:
    """Return what follows "prediction" or "probability" in the name of each output's columns."""
    return [""] if n_outputs == 1 else [f"_{output}" for output in range(n_outputs)]


def numbered(stem: str, numbers: Iterable[float]) -> list[str]:
    """Return the names of the output columns for some levels or times."""
    return [f"{stem}_{float(number)!r}".removesuffix(".0") for number in numbers]
