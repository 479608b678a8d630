"""The new values that lead a row to a leaf, or under a rule, that gives an answer which is sought."""

import heapq
import math
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from hornbeam.arrays import Array, Bools, Floats
from hornbeam.data.schema import Schema
from hornbeam.inspect.reading.node_values import NodeShares
from hornbeam.inspect.wording.words import count_levels
from hornbeam.model.additive import Additive
from hornbeam.model.conditions import Condition, branch_conditions
from hornbeam.model.links import Logistic, Softmax
from hornbeam.model.model import Model
from hornbeam.model.rules import RuleSet
from hornbeam.model.tree import Tree
from hornbeam.model.votes import Vote

Way = dict[int, float]  # the new value of each column that changes
_MEMBERS, _PER_MEMBER = 8, 4


def ways(model: Model, row: Floats, are_sought: Callable[[Array], Bools], most: int) -> Iterator[Way]:
    """Yield the shortest few ways of the first few trees or rule sets, each of at `most` so many columns.

    `are_sought` takes a line of class positions for each leaf or rule. The whole model may answer otherwise.
    """
    if isinstance(model, Vote):
        for member in model.members[:_MEMBERS]:
            yield from ways(member, row, are_sought, most)
    elif isinstance(model, RuleSet):
        yield from _to_rules(model, row, are_sought(np.stack(model.decide(model.shares), axis=1)), most)
    elif isinstance(model, Additive):
        marked = ((tree, are_sought(choices)) for tree, choices in _leaf_choices(model))
        for tree, is_sought in islice((pair for pair in marked if pair[1].any()), _MEMBERS):
            yield from islice(_to_leaves(tree, model.schema, row, is_sought, most), _PER_MEMBER)


def _leaf_choices(model: Additive) -> Iterator[tuple[Tree, Array]]:
    """Yield each tree with the classes of its leaves. A booster's leaf has the one that it favours most."""
    if isinstance(model.link, Logistic | Softmax):
        for tree in model.trees:
            yield tree, model.linked(tree.node_values()).argmax(axis=1)[:, None]
    elif model.trees[0].values.width == model.n_slots:
        yield from ((tree, NodeShares(model, tree).choices) for tree in model.trees[:_MEMBERS])


def _to_rules(model: RuleSet, row: Floats, is_sought: Bools, most: int) -> list[Way]:
    found = []
    for position in np.flatnonzero(is_sought[:-1]):
        failed = [test for test in model.rules[position].conditions if not test.holds(row[test.feature])]
        values = {test.feature: _nearest_value(test, row, model.schema) for test in failed}
        if len(values) <= most:
            found.append({feature: value for feature, value in values.items() if value is not None})
    return sorted(found, key=len)[:_PER_MEMBER]


def _to_leaves(tree: Tree, schema: Schema, row: Floats, is_sought: Bools, most: int) -> Iterator[Way]:
    """Search the tree by the number of columns that change, the fewest first."""
    leads_there = tree.sum_over_subtrees(is_sought & tree.is_leaf) > 0
    waiting: list[tuple[int, int, dict[int, Condition], Way]] = [(0, 0, {}, {})]
    while waiting:
        _, last_first, tests, values = heapq.heappop(waiting)
        if tree.feature[node := -last_first] < 0:
            yield values
            continue
        for child, test in zip(tree.children(node), branch_conditions(tree, node, schema), strict=True):
            both, way = tests.get(test.feature, test) & test, values
            if not both.holds(row[test.feature]):
                if (value := _nearest_value(both, row, schema)) is None:
                    continue
                way = values | {test.feature: value}
            if leads_there[child] and len(way) <= most:
                heapq.heappush(waiting, (len(way), -child, tests | {test.feature: both}, way))


def _nearest_value(condition: Condition, row: Floats, schema: Schema) -> float | None:
    """Return a value that meets a condition which the row does not, if there is one."""
    low, high = condition.low, condition.high
    if n_levels := count_levels(schema, condition.feature):
        levels = range(n_levels) if condition.levels is None else sorted(condition.levels)
        values = [float(level) for level in levels if low < level <= high]
    else:
        ends = [math.nextafter(low, high)] * math.isfinite(low) + [high] * math.isfinite(high)
        values = [] if condition.is_empty else ends or [0.0]
    if not values:
        return math.nan if condition.missing == "yes" else None
    return min(values, key=lambda value: abs(value - row.item(condition.feature)))
