"""Counting a weighted classifier's training rows by class, so that it can be read in rows as well as weights."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse

from hornbeam.arrays import Array, Floats, Longs
from hornbeam.data.table import Table
from hornbeam.model.additive import Additive
from hornbeam.model.leaves import ClassShares
from hornbeam.model.model import Model
from hornbeam.model.rules import RuleSet
from hornbeam.model.tree import EVERY_BRANCH, Tree

_MOST_PARTS = 1 << 18  # of shared rows, at a time


def with_class_counts(model: Model, table: Table, labels: Array, n_jobs: int | None = 1) -> Model:
    """Return one tree or a rule set with the `class_counts` of some rows, whose `labels` are class positions."""
    if isinstance(model, RuleSet):
        return replace(model, class_counts=model.count_classes(table, labels))
    assert isinstance(model, Additive)
    [tree] = model.trees
    shape, leaves = (tree.n_nodes, len((model.classes or ())[0])), model.predictor.leaves(table, n_jobs)[:, 0]
    is_shared = np.zeros(table.n_rows, bool)
    for feature in np.unique(tree.feature[tree.missing == EVERY_BRANCH]).tolist():
        is_shared |= np.isnan(table.values[:, feature])
    counts = sparse.csr_array((1.0 - is_shared, (leaves, labels)), shape)
    for rows, reached, parts in _shared_out(tree, table.values, np.flatnonzero(is_shared)):
        counts += sparse.csr_array((parts, (reached, labels[rows])), shape)
    counts.eliminate_zeros()
    return replace(model, trees=(replace(tree, class_counts=ClassShares.from_matrix(counts)),))


def _shared_out(tree: Tree, values: Array, rows: Longs) -> Iterator[tuple[Array, ...]]:
    """Yield the row, the leaf and the size of the parts of some rows, as Quinlan's learners divide them."""
    if not len(rows):
        return
    shares, keys = tree.branch_shares(), _listed_keys(tree)
    ends: list[tuple[Array, Array, Array]] = []
    waiting: list[tuple[Array, Array, Array]] = [(rows, np.zeros(len(rows), np.int64), np.ones(len(rows)))]
    while waiting:
        rows, nodes, parts = waiting.pop()
        at_leaf = tree.feature[nodes] < 0
        ends.append((rows[at_leaf], nodes[at_leaf], parts[at_leaf]))
        going = ~at_leaf & (parts > 0)
        rows, nodes, parts = rows[going], nodes[going], parts[going]
        taken = _branches(tree, keys, nodes, values[rows, tree.feature[nodes]])
        copies = np.where(taken == EVERY_BRANCH, tree.n_branches[nodes], 1)
        places = np.arange(copies.sum()) - (copies.cumsum() - copies).repeat(copies)
        rows, nodes = rows.repeat(copies), (tree.child[nodes] + taken.clip(0)).repeat(copies) + places
        parts = parts.repeat(copies) * np.where((copies > 1).repeat(copies), shares[nodes], 1.0)
        blocks = (slice(start, start + _MOST_PARTS) for start in range(0, len(rows), _MOST_PARTS))
        waiting += [(rows[block], nodes[block], parts[block]) for block in blocks]
        if not waiting or sum(len(end[0]) for end in ends) > _MOST_PARTS:
            yield tuple(map(np.concatenate, zip(*ends, strict=True)))
            ends = []


def _listed_keys(tree: Tree) -> Array:
    """Return each listed level with its node, in one ascending number, so that one search serves all nodes."""
    if tree.level_splits is None:
        return np.empty(0, np.int64)
    return np.arange(tree.n_nodes).repeat(np.diff(tree.level_splits.start)) << 32 | tree.level_splits.level


def _branches(tree: Tree, keys: Array, nodes: Longs, values: Floats) -> Array:
    """Return the branch that each value takes at its node. Trees that share rows have no `level_orders`."""
    known, thresholds = ~np.isnan(values), tree.threshold[nodes]
    taken = np.where(known & ~np.isnan(thresholds), values > thresholds, tree.missing[nodes])
    if tree.level_splits is not None:
        asking = np.flatnonzero(known & np.isnan(thresholds))
        wanted = nodes[asking] << 32 | values[asking].astype(np.int64)
        places = keys[:-1].searchsorted(wanted)
        taken[asking] = np.where(keys[places] == wanted, tree.level_splits.branch[places], taken[asking])
    return taken
