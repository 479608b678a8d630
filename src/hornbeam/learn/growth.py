"""The settings of greedy trees, and the recipe that they make for a training set."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hornbeam.data.follow_up import refuse_no_events
from hornbeam.data.targets import TrainingSet
from hornbeam.grow.greedy.builder import Recipe
from hornbeam.grow.greedy.grower import Limits
from hornbeam.grow.greedy.objectives import Objective, Poisson
from hornbeam.grow.greedy.survival import Survival

_UNLIMITED = 2**31


@dataclass(frozen=True, eq=False)
class Growth:
    """How a greedy tree grows. Where a number of rows or features is a float, it is a share of them."""

    objective: type[Objective]
    _: KW_ONLY
    random_splits: bool = False
    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    min_weight_fraction_leaf: float = 0.0
    max_features: float | str | None = None  # or "sqrt" or "log2"
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    ccp_alpha: float = 0.0
    monotonic_cst: Any = None  # -1, 0 or 1 for each feature, by position or by name
    has_quantiles: bool = False  # whether leaves keep their rows' targets

    def recipe(self, data: TrainingSet, in_ensemble: bool = False, n_features: int | None = None) -> Recipe:
        """Resolve the settings for a training set, of which a tree may see only `n_features` features."""
        if self.objective is Poisson:
            _check_counts(data, in_ensemble)
        if self.objective is Survival:
            refuse_no_events(data.targets, data.weights)
        if self.has_quantiles and data.targets.n_outputs > 1:
            raise ValueError(f"quantiles=True is for one output, and y has {data.targets.n_outputs}.")
        n_rows = data.table.n_rows if data.weights is None else int(np.count_nonzero(data.weights))
        min_leaf = min(count_from(self.min_samples_leaf, n_rows, math.ceil), _UNLIMITED)
        limits = Limits(
            max_depth=int(min(self.max_depth or _UNLIMITED, _UNLIMITED)),
            min_split=max(min(count_from(self.min_samples_split, n_rows, math.ceil), _UNLIMITED), 2 * min_leaf),
            min_leaf=min_leaf,
            min_weight=float(self.min_weight_fraction_leaf),
            min_decrease=float(self.min_impurity_decrease),
            max_features=count_features(self.max_features, n_features or data.table.schema.n_features),
            max_leaves=int(min(self.max_leaf_nodes or 0, _UNLIMITED)),
            direction=directions(self.monotonic_cst, data),
        )
        return Recipe(
            limits, self.random_splits, in_ensemble, has_steps=self.has_quantiles or self.objective is Survival
        )


def steps_per_tree(data: TrainingSet, recipe: Recipe) -> int:
    """Return the rough size of the work, which says whether threads repay their start."""
    return data.table.n_rows * recipe.limits.max_features * data.targets.n_outputs


def count_from(value: float, total: int, rounding: Callable[[float], int]) -> int:
    """Return an int as it is, and a float as that share of `total`, at least one."""
    if isinstance(value, int | Integral):
        return int(value)
    return max(1, rounding(float(f"{float(str(value)) * total:.14g}")))  # else 7% of 100 is a little above 7


def count_features(max_features: float | str | None, n_features: int) -> int:
    if max_features is None:
        return n_features
    if isinstance(max_features, str):
        return math.isqrt(n_features) if max_features == "sqrt" else max(1, n_features.bit_length() - 1)
    return min(count_from(max_features, n_features, math.floor), n_features)


def _check_counts(data: TrainingSet, in_ensemble: bool) -> None:
    counted = data.targets.counted(data.weights)
    if counted.min() < 0:
        row = int(np.argwhere(counted < 0)[0, 0])
        raise ValueError(
            f"Some value(s) of y are negative which is not allowed for Poisson regression. See row {row}."
        )
    if not counted.any():
        positive = "strictly positive" if in_ensemble else "positive"  # callers match scikit-learn's words
        raise ValueError(f"Sum of y is not {positive} which is necessary for Poisson regression.")


def directions(setting: Any, data: TrainingSet) -> NDArray[np.int8]:
    if setting is None:
        return np.empty(0, np.int8)
    schema, targets = data.table.schema, data.targets
    if targets.n_outputs > 1 or max(targets.class_counts, default=0) > 2:
        what = "multiple outputs" if targets.n_outputs > 1 else "multiclass classification"
        raise ValueError(f"Monotonicity constraints are not supported with {what}.")
    if hasattr(setting, "keys") and any(isinstance(key, str) for key in dict(setting)):
        setting = dict(setting)  # a Series that is indexed by names need not be in the columns' order
    if isinstance(setting, dict):
        if unknown := setting.keys() - set(schema.names or ()):
            raise ValueError(f"monotonic_cst names {sorted(map(str, unknown))}, which are not columns of X.")
        setting = [setting.get(schema.name_of(feature), 0) for feature in range(schema.n_features)]
    directions = np.asarray(setting)
    if directions.shape != (schema.n_features,):
        raise ValueError(f"monotonic_cst has shape {directions.shape}, but X has {schema.n_features} features.")
    if not np.isin(directions, (-1, 0, 1)).all():
        raise ValueError(f"monotonic_cst must be None or an array-like of -1, 0 or 1, but got {setting!r}.")
    for feature in schema.level_counts:
        if directions[feature]:
            raise ValueError(f"{schema.mention(feature)} is categorical, so it has no order to be monotonic in.")
    return directions.astype(np.int8)
