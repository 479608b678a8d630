"""The nearest value of each column at which a model gives one row another answer."""

import math
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Array, Floats
from hornbeam.data.table import Table
from hornbeam.inspect.wording.words import count_levels
from hornbeam.model.additive import Additive
from hornbeam.model.conditions import Condition
from hornbeam.model.model import Model
from hornbeam.model.rules import RuleSet
from hornbeam.model.votes import Vote

_CELLS = 1 << 18


class Change(NamedTuple):
    """With `value` in the column, the answer is another. `condition` says which line that crosses."""

    size: float
    condition: Condition
    value: float


def answers(model: Model, rows: Floats) -> Array:
    """Return a line for each row: its predicted numbers, or the positions of its classes."""
    table = Table(rows, model.schema)
    return model.scores(table) if model.classes is None else np.stack(model.choices(table), axis=1)


def smallest_changes(model: Model, row: Floats, features: Iterable[int]) -> list[Change]:
    """Return the nearest change to each column that has one, the smallest first.

    Sizes are relative to the range of the column's thresholds. Another level, or filling a gap, counts as one.
    """
    found = (_nearest(model, row, feature) for feature in features)
    return sorted((change for change in found if change), key=lambda change: change.size)


def _thresholds(model: Model, feature: int) -> Floats:
    if isinstance(model, Vote):
        parts: list[Array | list[float]] = [_thresholds(member, feature) for member in model.members]
    elif isinstance(model, RuleSet):
        parts = [[c.low, c.high] for rule in model.rules for c in rule.conditions if c.feature == feature]
    else:
        assert isinstance(model, Additive)
        parts = [tree.threshold[tree.feature == feature] for tree in model.trees]
    cuts: Floats = np.unique(np.concatenate([[], *parts]))
    return cuts[np.isfinite(cuts)]


def _candidates(model: Model, feature: int, own: float) -> list[Change]:
    """Return one value from each interval of the column over which the model cannot change, nearest first."""
    if n_levels := count_levels(model.schema, feature):
        graded = model.schema.type_of(feature).kind == "ordered" and not math.isnan(own)
        sizes = {level: abs(level - own) / n_levels if graded else 1.0 for level in range(n_levels)}
        changes = [Change(size, Condition(feature, levels=frozenset([k])), k) for k, size in sizes.items()]
    elif math.isnan(own):
        ends = [-math.inf, *_thresholds(model, feature).tolist(), math.inf]
        changes = [
            Change(1, Condition(feature, low, high), high if high < math.inf else math.nextafter(low, high))
            for low, high in pairwise(ends)
        ]
    else:
        cuts = _thresholds(model, feature).tolist()
        scale = (cuts[-1] - cuts[0] if len(cuts) > 1 else max(map(abs, [own, *cuts]))) or 1
        changes = [
            Change(abs(cut - own) / scale, Condition(feature, high=cut), cut)
            if cut < own
            else Change(abs(cut - own) / scale, Condition(feature, low=cut), math.nextafter(cut, math.inf))
            for cut in cuts
        ]
    gap = Change(math.inf, Condition(feature, levels=frozenset(), missing="yes"), math.nan)
    return [*sorted(changes, key=lambda change: change.size), gap]


def _nearest(model: Model, row: Floats, feature: int) -> Change | None:
    candidates, own = _candidates(model, feature, float(row[feature])), answers(model, row[None])
    step = max(1, _CELLS // max(len(row), sum(map(len, model.classes or ()))))
    for start in range(0, len(candidates), step):
        batch = candidates[start : start + step]
        rows = np.tile(row, (len(batch), 1))
        rows[:, feature] = [change.value for change in batch]
        if len(differing := np.flatnonzero((answers(model, rows) != own).any(axis=1))):
            return batch[int(differing[0])]
    return None
