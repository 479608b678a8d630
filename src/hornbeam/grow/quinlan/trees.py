"""From rows to a finished `Tree`: giving the kernels their arrays, and reading what they leave there."""

import math
from concurrent.futures import CancelledError
from dataclasses import replace

import numpy as np
from scipy import sparse

from hornbeam.arrays import Array, Bools, Bytes, Floats, Longs
from hornbeam.data.table import Table
from hornbeam.data.targets import TrainingSet
from hornbeam.grow.pruning import collapse_alphas
from hornbeam.grow.quinlan.cases import MANY_LEVELS, Method, encode
from hornbeam.grow.quinlan.growth import grains, grow, new_split_workspace
from hornbeam.grow.quinlan.nodes import NODES, QuinlanNodes, new_arena, new_nodes
from hornbeam.grow.quinlan.pessimism import Pessimism
from hornbeam.grow.quinlan.pruning import NodeStats, Pruner, count_and_prune, mark_reachable, new_node_stats
from hornbeam.model.leaves import ClassShares
from hornbeam.model.tree import LEAF, LevelSplits, Tree


class QuinlanBuilder:
    """Makes trees from one table, ranked once, under any weights. It gives up when `stop` is set."""

    def __init__(self, data: TrainingSet, method: Method, level_counts: dict[int, int], stop: Bytes) -> None:
        self.table: Table = data.table
        self.classes, self.n_classes = data.targets.classes, data.targets.class_counts[0]
        self.cases = encode(data.table, data.targets.values[:, 0], level_counts)
        self.method, self.stop, self.pessimism = method, stop, Pessimism.at(method.confidence)
        self.features: Longs = np.arange(data.table.schema.n_features)  # those that may be tested
        is_complete = bool((self.cases.ranks.max(axis=1) < self.cases.n_ranks).all())
        self._pruner = Pruner(method.prune, method.raising, is_complete, self.pessimism)
        # In units of the number of rows. Each grows when a kernel finds it too small.
        self._capacity = dict.fromkeys(("nodes", "arena", "stats"), 2 if is_complete else 8)

    def tree(self, weights: Floats, counts: Floats | None = None) -> Tree:
        """Grow and prune a tree. If there are `counts`, its nodes report those instead of the weights."""
        nodes = self._grow(weights)
        stats = self._count(nodes, weights, self._pruner)
        if self.method.global_pruning:
            kept = _reachable(nodes)
            nodes.feature[kept[_weakest(self._finish(nodes, stats, False), nodes.errors[kept])]] = LEAF
        if counts is not None:
            stats = self._count(nodes, counts, self._pruner._replace(prune=False))
        return self._finish(nodes, stats, True)

    def check_stop(self) -> None:
        if self.stop[0]:
            raise CancelledError

    def _enlarge(self, part: str) -> None:
        self.check_stop()
        self._capacity[part] *= 4

    def _grow(self, weights: Floats) -> QuinlanNodes:
        method, grain = self.method, np.empty(0)
        if not self._pruner.is_complete:
            grain = grains(weights, method.min_cases)
            method = method._replace(min_cases=max(method.min_cases, float(grain[weights > 0].min())))
            grain = grain if grain.max() > method.min_cases else grain[:0]
        work = new_split_workspace(self.cases, weights, grain, self.features, self.n_classes)
        while True:
            nodes = new_nodes(self._capacity["nodes"] * (len(weights) + MANY_LEVELS))
            arena = new_arena(weights, len(nodes.feature), self._capacity["arena"])
            if grow(self.cases, method, nodes, arena, work, self.stop):
                return nodes
            is_full = nodes.used.max() + MANY_LEVELS + len(weights) >= len(nodes.feature)
            self._enlarge("nodes" if is_full else "arena")

    def _count(self, nodes: QuinlanNodes, weights: Floats, pruner: Pruner) -> NodeStats:
        """If room runs out, the next try goes on with the tree as far as it has been pruned."""
        size = int(nodes.used[NODES])
        while True:
            stats = new_node_stats(size, 4 * self._capacity["stats"] * (len(weights) + size), self.n_classes)
            arena = new_arena(weights, size, self._capacity["arena"])
            if count_and_prune(self.cases, pruner, nodes, arena, stats, self.stop):
                return stats
            self._enlarge("stats" if stats.used[0] + self.n_classes > len(stats.label) else "arena")

    def _finish(self, nodes: QuinlanNodes, stats: NodeStats, with_classes: bool) -> Tree:
        kept = _reachable(nodes)
        feature = nodes.feature[kept]
        inner = feature != LEAF
        cut, n_listed = nodes.cut[kept], nodes.n_listed[kept] * inner
        numeric = inner & (n_listed == 0)
        threshold = np.full(len(kept), np.nan)
        threshold[numeric] = self.cases.values[self.cases.value_start[feature[numeric]] + cut[numeric]]
        start, listed = _segments(nodes.list_start[kept] * (n_listed > 0), n_listed)
        return Tree(
            feature,
            threshold,
            np.searchsorted(kept, nodes.child[kept] * inner).astype(np.int32),
            nodes.missing[kept] * inner,
            stats.n_rows[kept],
            nodes.weight[kept],
            stats.entropy[kept],
            self._shares(stats, kept, ~inner & with_classes),
            LevelSplits(start, nodes.level[listed], nodes.branch[listed]) if len(listed) else None,
        )

    def _shares(self, stats: NodeStats, kept: Longs, wanted: Bools) -> ClassShares:
        counts = stats.n_classes[kept] * wanted
        start, places = _segments(stats.start[kept], counts)
        node, weight = np.repeat(np.arange(len(kept)), counts), stats.weight[places]
        shares = (weight / np.bincount(node, weight)[node], stats.label[places], start)
        return ClassShares.from_matrix(sparse.csr_array(shares, (len(kept), self.n_classes)).sorted_indices())


def _segments(starts: Array, counts: Array) -> tuple[Array, Array]:
    """Lay segments of an array end to end. Return where each then starts, and the positions to take."""
    bounds = np.append(0, np.cumsum(counts)).astype(np.int32)
    return bounds, np.repeat(starts - bounds[:-1], counts).astype(np.int64) + np.arange(bounds[-1])


def _reachable(nodes: QuinlanNodes) -> Longs:
    marks = np.arange(nodes.used[NODES]) == 0
    mark_reachable(nodes, marks)
    return np.flatnonzero(marks)


def _weakest(tree: Tree, errors: Floats) -> Bools:
    """Mark the splits that cost-complexity pruning removes before it adds one standard error to the errors."""
    rates = np.divide(errors, tree.weight, out=np.zeros(tree.n_nodes), where=tree.weight > 0)
    by_errors, total, made = replace(tree, impurity=rates), tree.weight[0], errors[tree.is_leaf].sum()
    strengths = collapse_alphas(by_errors).astype(np.float32)  # equally weak splits go or stay together
    _, step = np.unique(strengths, return_inverse=True)
    added = np.bincount(step, by_errors.cost_drops() * total).cumsum()
    marks: Bools = added[step] <= math.sqrt(max(0.0, made * (1 - made / total))) + 1e-7
    return marks
