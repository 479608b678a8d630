"""A rule for each leaf of a tree, with the conditions dropped that do not earn their place."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hornbeam.arrays import Floats, Longs
from hornbeam.grow.quinlan.coverage import BLOCK, UNBOUNDED, Drafts, RowIndex, RuleTests, sketch_of
from hornbeam.grow.quinlan.simplifying import simplify
from hornbeam.grow.quinlan.trees import QuinlanBuilder
from hornbeam.jit import helper, kernel
from hornbeam.model.conditions import Condition
from hornbeam.model.tree import Tree

_NO_TEST = -1

# Rules are simplified on all rows if there are no more leaves, or no more rows, than this.
FEW_LEAVES, FEW_ROWS = 1 << 9, 1 << 16


class LeafOrder(NamedTuple):
    """The rows of positive weight, in the order of their leaves from left to right."""

    rows: Longs
    start: Longs  # per node: where its rows start in `rows`
    end: Longs  # and where they end


class DistinctTests(NamedTuple):
    """The distinct tests on a tree's branches."""

    tests: RuleTests
    conditions: list[Condition]  # each test as the model states it
    bits: Floats  # what it takes to state each
    into: Longs  # per node: the test on the branch that leads to it


def read_branches(builder: QuinlanBuilder, tree: Tree) -> DistinctTests:
    numbers: dict[Condition, int] = {}
    into = np.full(tree.n_nodes, _NO_TEST)
    for node in np.flatnonzero(~tree.is_leaf).tolist():
        for child, condition in _conditions_below(tree, node).items():
            into[child] = numbers.setdefault(condition, len(numbers))
    conditions, n_used = list(numbers), len(set(tree.feature[~tree.is_leaf].tolist()))
    ends = np.array([_ranks_of(builder, condition) for condition in conditions], np.int64).reshape(-1, 2)
    # Levels without gaps between them are just a range of ranks.
    levels = [
        sorted(c.levels) if c.levels and len(c.levels) < high - low else []
        for c, (low, high) in zip(conditions, ends.tolist(), strict=True)
    ]
    tests = RuleTests(
        np.array([condition.feature for condition in conditions], np.int64),
        ends[:, 0].copy(),
        ends[:, 1].copy(),
        np.cumsum([0, *map(len, levels)]),
        np.array([level for listed in levels for level in listed], np.int64),
        np.zeros(len(conditions), np.int64),
    )
    np.bitwise_or.at(
        tests.sketch, np.repeat(np.arange(len(levels)), np.diff(tests.level_start)), sketch_of(tests.level)
    )
    n_ranks = builder.cases.n_ranks.tolist()
    bits = np.array([math.log2(n_used) + _value_bits(c, n_ranks[c.feature]) for c in conditions])
    return DistinctTests(tests, conditions, bits, into)


def _conditions_below(tree: Tree, node: int) -> dict[int, Condition]:
    """Return each child's condition. Unlike `branch_conditions`, this costs nothing for levels not listed."""
    feature, threshold, first = int(tree.feature[node]), float(tree.threshold[node]), int(tree.child[node])
    if tree.level_splits is None or not math.isnan(threshold):
        return {first: Condition(feature, high=threshold), first + 1: Condition(feature, low=threshold)}
    start, level, branch = tree.level_splits
    listed, groups = slice(start[node], start[node + 1]), dict[int, list[int]]()
    for position, way in zip(level[listed].tolist(), branch[listed].tolist(), strict=True):
        groups.setdefault(first + way, []).append(position)
    return {child: Condition(feature, levels=frozenset(group)) for child, group in groups.items()}


def _ranks_of(builder: QuinlanBuilder, condition: Condition) -> tuple[int, int]:
    if condition.levels is not None:
        return min(condition.levels) - 1, max(condition.levels)
    values, start = builder.cases.values, builder.cases.value_start
    column = values[start[condition.feature] : start[condition.feature + 1]]
    if condition.high < math.inf:
        return -1, int(column.searchsorted(condition.high))
    return int(column.searchsorted(condition.low)), UNBOUNDED


def _value_bits(condition: Condition, n_ranks: int) -> float:
    """A threshold need only be roughly right, so it is charged half its bits, and one for the direction."""
    if condition.levels is None:
        return 1 + math.log2(n_ranks - 1) / 2
    return log_choose(n_ranks, len(condition.levels))


@helper
def log_choose(n: float, k: float) -> float:
    """Return the bits that it takes to pick k things out of n."""
    k, rest = max(k, 0.0), max(n - k, 0.0)
    return (math.lgamma(k + rest + 1) - math.lgamma(k + 1) - math.lgamma(rest + 1)) / math.log(2.0)


def draft_rules(
    builder: QuinlanBuilder, tree: Tree, branches: DistinctTests, index: RowIndex, order: LeafOrder
) -> tuple[Drafts, Floats]:
    """Return a simplified rule for each leaf that holds rows, and its pessimistic error rate."""
    leaves = np.flatnonzero(tree.is_leaf & (tree.n_rows > 0) & (branches.into != _NO_TEST))
    n_features, tests = len(index.ranks), branches.tests
    sizes = tree.depths()[leaves].clip(max=2 * n_features)
    labels = np.asarray(tree.leaf_lines().matrix().argmax(axis=1), np.int64).ravel()[leaves]
    home = np.column_stack([order.start[leaves], order.end[leaves]])
    drafts = Drafts(sizes.cumsum() - sizes, np.zeros_like(sizes), np.empty(sizes.sum(), np.int64), labels, home)
    sides = 2 * tests.feature + (tests.high == UNBOUNDED)
    _read_paths(tree.parents(), branches.into, sides, leaves, drafts, np.full(2 * n_features, -1))
    rates = np.empty(len(leaves))
    for rules, rows in _batches(order, leaves):
        seen = index if len(rows) == index.n_rows else _some_rows(index, rows)
        batch = drafts.take(rules)
        rates[rules] = simplify(seen, tests, batch, builder.pessimism, builder.stop)
        drafts.length[rules] = batch.length
        builder.check_stop()
    return drafts, rates


def is_large(n_rules: int, n_rows: int) -> bool:
    """Return whether it would take too long to check every rule against every row."""
    return n_rules > FEW_LEAVES and n_rows > FEW_ROWS


def _batches(order: LeafOrder, leaves: Longs) -> Iterator[tuple[Longs, Longs]]:
    """Yield positions in `leaves`, and those in the index of the rows on which to simplify their rules.

    To check every rule against every row would take time as their product. A deep test parts few rows, which lie
    near its leaf, and all of those are taken. A test near the root parts so many that an even sample will do.
    """
    n_rows = len(order.rows)
    if not is_large(len(leaves), n_rows):
        yield np.arange(len(leaves)), np.arange(n_rows)
        return
    start, end, margin = order.start[leaves], order.end[leaves], FEW_ROWS // 8
    sample = np.arange(FEW_ROWS // 2) * n_rows // (FEW_ROWS // 2)
    batch = start // (2 * margin)
    by_batch = batch.argsort(kind="stable")
    for rules in np.split(by_batch, np.flatnonzero(np.diff(batch[by_batch])) + 1):
        first, last = max(int(start[rules].min()) - margin, 0), min(int(end[rules].max()) + margin, n_rows)
        yield rules, np.r_[sample[sample < first], first:last, sample[sample >= last]]


def _some_rows(index: RowIndex, rows: Longs) -> RowIndex:
    """Return an index for `simplify`, which reads neither the boxes nor the padding."""
    padded = np.pad(rows, (0, -len(rows) % BLOCK))
    ranks = index.ranks.take(padded, axis=1)
    return index._replace(ranks=ranks, label=index.label[padded], weight=index.weight[padded], n_rows=len(rows))


@kernel
def _read_paths(parent: Longs, into: Longs, side: Longs, leaves: Longs, drafts: Drafts, seen: Longs) -> None:
    """Walk up from each leaf. Of the tests on one side of one column, the deepest implies the others."""
    for rule in range(len(leaves)):
        node = leaves[rule]
        while node > 0:
            if into[node] != _NO_TEST and seen[side[into[node]]] != rule:
                seen[side[into[node]]] = rule
                drafts.test[drafts.start[rule] + drafts.length[rule]] = into[node]
                drafts.length[rule] += 1
            node = parent[node]
