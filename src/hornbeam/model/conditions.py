"""The one description of what a branch asks of a column. Text, rules, pictures and SQL are made from it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from hornbeam.arrays import Array, Bools
from hornbeam.data.schema import Schema
from hornbeam.model.tree import EVERY_BRANCH, Tree

# Whether a missing value or unseen level meets a condition. "partly": the row is shared among the branches.
Missing = Literal["no", "partly", "yes"]
_STRICTEST_FIRST: tuple[Missing, ...] = ("no", "partly", "yes")


@dataclass(frozen=True)
class Condition:
    """``low < x <= high`` on a column's numbers, or, if `levels` is set, that x is one of those positions.

    Where `missing` is "partly", the levels that no branch of the node lists are shared out in the same way.
    """

    feature: int
    low: float = -math.inf
    high: float = math.inf
    levels: frozenset[int] | None = None
    missing: Missing = "no"

    @property
    def is_empty(self) -> bool:
        """Whether no present value meets the condition."""
        return self.low >= self.high or (self.levels is not None and not self.levels)

    def holds(self, values: Array) -> Bools:
        """Return which of a column's numbers meet the condition in full."""
        values = np.asarray(values, np.float64)
        inside = (
            (self.low < values) & (values <= self.high)
            if self.levels is None
            else np.isin(values, list(self.levels))
        )
        return np.where(np.isnan(values), self.missing == "yes", inside)

    def __and__(self, other: "Condition") -> "Condition":
        """Return the condition, on the same column, that both make together."""
        listed = [own for own in (self.levels, other.levels) if own is not None]
        levels = frozenset.intersection(*listed) if listed else None
        missing = min(self.missing, other.missing, key=_STRICTEST_FIRST.index)
        return Condition(self.feature, max(self.low, other.low), min(self.high, other.high), levels, missing)


def branch_conditions(tree: Tree, node: int, schema: Schema, with_missing: bool = True) -> list[Condition]:
    """Return the condition of each branch of a split. `with_missing` off leaves gaps out of finite thresholds."""
    feature, threshold, taken = tree.feature.item(node), tree.threshold.item(node), tree.missing.item(node)
    missing: list[Missing] = ["no"] * tree.n_branches.item(node)
    if with_missing or not math.isfinite(threshold):
        missing = [
            "partly" if taken == EVERY_BRANCH else "yes" if taken == b else "no" for b in range(len(missing))
        ]
    if math.isnan(threshold) or feature in tree.level_orders:
        branches = tree.level_branches(node, len(schema.type_of(feature).levels))
        return [
            Condition(feature, levels=frozenset(np.flatnonzero(branches == branch).tolist()), missing=goes)
            for branch, goes in enumerate(missing)
        ]
    return [
        Condition(feature, -math.inf, threshold, None, missing[0]),
        Condition(feature, threshold, math.inf, None, missing[1]),
    ]


def merged(conditions: Iterable[Condition]) -> list[Condition]:
    """Return one condition per column, in the order in which the columns first appear."""
    by_feature: dict[int, Condition] = {}
    for condition in conditions:
        by_feature[condition.feature] = by_feature.get(condition.feature, condition) & condition
    return list(by_feature.values())
