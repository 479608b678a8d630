"""From `class_weight` to one factor per row."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from hornbeam.arrays import Array, Floats
from hornbeam.data.cells import plain
from hornbeam.data.targets import Targets, TrainingSet, class_positions, refuse_overflow

# {class: factor}, or one of those for each output; "balanced"; or "balanced_subsample", within each tree's draw.
ClassWeight: TypeAlias = Mapping[Any, float] | Sequence[Mapping[Any, float]] | str | None


def with_class_weights(data: TrainingSet, setting: ClassWeight) -> TrainingSet:
    """Return the training set with those class weights in its weights that all trees share."""
    if setting is None or balances_each_draw(setting):
        return data
    factors = weigh_classes(setting, data.targets, data.weights)
    weights: Floats = factors if data.weights is None else factors * data.weights
    if not weights.any():
        raise ValueError("class_weight leaves every row with a weight of zero.")
    refuse_overflow(weights, "class_weight times sample_weight")
    return data._replace(weights=weights)


def balances_each_draw(setting: ClassWeight) -> bool:
    return isinstance(setting, str) and setting == "balanced_subsample"


def weigh_classes(setting: Any, targets: Targets, weights: Floats | None) -> Floats:
    """Return each row's factor; with several outputs, their product. 'balanced' counts rows by `weights`."""
    settings = [setting] * targets.n_outputs if isinstance(setting, str) else setting
    settings = [settings] if isinstance(settings, Mapping) else list(settings)
    if len(settings) != targets.n_outputs:
        raise ValueError(
            "The number of elements in class_weight should match number of outputs. "
            f"It has {len(settings)}, and y has {targets.n_outputs}. Pass a list with one dict per output."
        )
    factors = np.ones(len(targets.values))
    for own, classes, codes in zip(settings, targets.classes or (), targets.values.T, strict=True):
        if isinstance(own, str) and own == "balanced":
            totals = np.bincount(codes, weights, len(classes))
            factors *= (totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf))[codes]
        else:
            factors *= _listed_factors(own, classes)[codes]
    return factors


def _listed_factors(listed: Any, classes: Array) -> Floats:
    if not isinstance(listed, Mapping):
        raise ValueError(f"class_weight holds {listed!r}, where a dict of class: factor is expected.")
    positions = class_positions(classes, listed).tolist()
    by_position = dict(zip(positions, listed.values(), strict=True))
    unlisted = [plain(label) for k, label in enumerate(classes) if k not in by_position]
    # A class may be absent from a fold, but an unknown key beside an unlisted class looks like a misspelling.
    if unlisted and -1 in positions:
        raise ValueError(f"The classes, {unlisted}, are not in class_weight, whose keys are {list(listed)}.")
    factors = [by_position.get(k, 1.0) for k in range(len(classes))]
    if not all(hasattr(factor, "__float__") and 0 <= float(factor) < np.inf for factor in factors):
        raise ValueError(f"class_weight must hold finite numbers of zero or more. Got {dict(listed)}.")
    return np.array(factors, np.float64)
