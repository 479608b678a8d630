"""From costs by label to a matrix."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from hornbeam.arrays import Array, Floats
from hornbeam.data.cells import plain
from hornbeam.data.targets import class_positions

Costs: TypeAlias = Mapping[tuple[Any, Any], float]  # {(true, predicted): cost}


def cost_matrix(costs: Costs | None, classes: Array) -> Floats | None:
    """Return the costs as ``matrix[true, predicted]``, or None if there are none. Unlisted errors cost 1."""
    if not costs:
        return None
    matrix = 1 - np.eye(len(classes))
    for pair, cost in costs.items():
        if not isinstance(pair, tuple) or len(pair) != 2:
            raise ValueError(f"costs has the key {pair!r}. Each key must be a pair: (true, predicted).")
        if (positions := class_positions(classes, pair)).min() < 0:
            known = list(map(plain, classes[:20]))
            raise ValueError(f"costs names the class {pair[positions.argmin()]!r}, but y holds only {known}.")
        if isinstance(cost, bool) or not isinstance(cost, Real) or not 0 <= float(cost) < math.inf:
            raise ValueError(f"costs gives {cost!r} for {pair!r}. A cost must be a finite number, 0 or more.")
        if pair[0] == pair[1] and cost:
            raise ValueError(f"costs gives {cost!r} for {pair!r}, but a right prediction costs nothing.")
        matrix[tuple(positions)] = cost
    return matrix
