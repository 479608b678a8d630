"""From thresholds and costs by label to a decision rule."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from hornbeam.arrays import Array, Floats
from hornbeam.data.cells import plain
from hornbeam.data.targets import class_positions
from hornbeam.model.decisions import Decision, Threshold, least_cost

Costs: TypeAlias = Mapping[tuple[Any, Any], float]  # {(true, predicted): cost}
Thresholds: TypeAlias = Mapping[Any, float]  # {class: the probability from which it is predicted}, for one class


def decision_rule(
    threshold: Thresholds | None, costs: Costs | None, classes: tuple[Array, ...] | None
) -> Decision | None:
    """Return the rule for a model of these classes, or None for the most probable class."""
    if not (threshold or costs) or classes is None:
        return None
    if threshold and costs:
        raise ValueError("threshold and costs are two ways to choose a class. Set one of them to None.")
    if len(classes) > 1:
        raise ValueError(f"{'threshold' if threshold else 'costs'} is for one output, and y has {len(classes)}.")
    return _threshold(threshold, classes[0]) if threshold else least_cost(cost_matrix(costs, classes[0]))


def _threshold(threshold: Thresholds, classes: Array) -> Threshold:
    if len(threshold) > 1:
        raise ValueError(f"threshold names {len(threshold)} classes. Name only the one to predict from it up.")
    [(label, level)] = threshold.items()
    [position] = _positions([label], classes, "threshold")
    if len(classes) != 2:
        raise ValueError(f"threshold is for two classes, and y has {len(classes)}. For more, use costs.")
    if not (_is_number(level) and 0 <= level <= 1):
        raise ValueError(f"threshold gives {level!r} for {label!r}. It must be a probability, from 0 to 1.")
    return Threshold(position, float(level))


def cost_matrix(costs: Costs | None, classes: Array) -> Floats | None:
    """Return the costs as ``matrix[true, predicted]``, or None if there are none. Unlisted errors cost 1."""
    if not costs:
        return None
    matrix = 1 - np.eye(len(classes))
    for pair, cost in costs.items():
        if not isinstance(pair, tuple) or len(pair) != 2:
            raise ValueError(f"costs has the key {pair!r}. Each key must be a pair: (true, predicted).")
        true, predicted = _positions(pair, classes, "costs")
        if not (_is_number(cost) and 0 <= cost < math.inf):
            raise ValueError(f"costs gives {cost!r} for {pair!r}. A cost must be a finite number, 0 or more.")
        if true == predicted and cost:
            raise ValueError(f"costs gives {cost!r} for {pair!r}, but a right prediction costs nothing.")
        matrix[true, predicted] = cost
    return matrix


def _positions(labels: Sequence[Any], classes: Array, parameter: str) -> list[int]:
    if (positions := class_positions(classes, labels)).min() < 0:
        known = list(map(plain, classes[:20]))
        raise ValueError(
            f"{parameter} names the class {labels[int(positions.argmin())]!r}, but y holds only {known}."
        )
    return list(map(int, positions))


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)
