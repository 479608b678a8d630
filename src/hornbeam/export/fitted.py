"""What the exports that predict elsewhere have in common."""

import math
from collections.abc import Collection, Hashable, Sequence
from numbers import Real
from typing import Any

import numpy as np

from hornbeam.estimators.base import Estimator
from hornbeam.model.model import Model


def model_to_export(estimator: Any, function: str) -> Model:
    """Return the model of a fitted hornbeam estimator. `function` names the caller in errors."""
    if not isinstance(estimator, Estimator):
        kind = type(estimator)
        raise TypeError(
            f"{function} takes a fitted hornbeam estimator, and got {kind.__module__}.{kind.__name__}. Convert a "
            "scikit-learn tree or forest with from_sklearn, and take a pipeline's or a search's model out of it."
        )
    return estimator.model_


def exact_doubles(levels: Sequence[Hashable]) -> list[float]:
    """Return the levels as doubles if all are numbers that a double holds, else an empty list."""
    numbers = [float(level) for level in levels if isinstance(level, Real | np.bool_)]
    return numbers if numbers == list(levels) and all(map(math.isfinite, numbers)) else []


def unused_name(name: str, taken: Collection[str]) -> str:
    """Return the name with as many underscores after it as it needs to start none of those `taken`."""
    while any(other.lower().startswith(name) for other in taken):
        name += "_"
    return name
