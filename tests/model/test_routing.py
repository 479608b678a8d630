"""The one meaning of a split, on trees with every kind of node."""

from dataclasses import replace

import numpy as np
import pytest
import reference
from random_trees import LISTED, N_FEATURES, N_LEVELS, ORDERED, random_rows, random_tree

from hornbeam.data.schema import Schema
from hornbeam.data.table import Table
from hornbeam.model.additive import Additive
from hornbeam.model.leaves import ClassShares
from hornbeam.model.predictor import Predictor
from hornbeam.model.routing import FlatTree, branch_for, nodes_passed
from hornbeam.model.row_counts import with_class_counts

X = random_rows(np.random.default_rng(0), 200)
TABLE = Table(X, Schema(N_FEATURES))


def test_a_row_reaches_the_leaves_of_a_plain_walk():
    tree = random_tree(np.random.default_rng(1), 40)
    for row in X:
        leaves = {node: share for node, share in nodes_passed(tree, row).items() if tree.is_leaf[node]}
        assert leaves == pytest.approx({k: share for k, share in reference.leaves_of(tree, row).items() if share})


def test_the_table_of_a_split_on_levels_has_the_same_branches():
    tree = random_tree(np.random.default_rng(2), 40)
    flat = FlatTree.of(tree)
    for node in np.flatnonzero(np.isin(tree.feature, [LISTED, ORDERED])):
        expected = [branch_for(flat, node, float(level)) for level in range(N_LEVELS)]
        assert tree.level_branches(node, N_LEVELS).tolist() == expected


def test_rows_are_counted_where_they_are_predicted():
    """A level that a node does not list is shared out, even in a row without gaps."""
    tree, labels = random_tree(np.random.default_rng(1), 80), np.arange(len(X)) % 2
    tree = replace(tree, values=ClassShares.from_matrix(np.outer(tree.is_leaf, [0.5, 0.5])))
    expected, reached = np.zeros((tree.n_nodes, 2)), [reference.leaves_of(tree, row) for row in X]
    assert any(len(leaves) > 1 and not np.isnan(row).any() for row, leaves in zip(X, reached, strict=True))
    for leaves, label in zip(reached, labels, strict=True):
        expected[list(leaves), label] += list(leaves.values())
    [counted] = with_class_counts(Additive(TABLE.schema, (np.arange(2),), (tree,)), TABLE, labels).trees
    np.testing.assert_allclose(counted.class_counts.matrix().toarray(), expected)


@pytest.mark.parametrize("n_outputs", [1, 3])
def test_each_tree_adds_exactly_its_own_scores(n_outputs):
    rng = np.random.default_rng(3)
    trees = [random_tree(rng, n_splits, n_outputs) for n_splits in (30, 0, 60, 5, 40)]
    own = [Predictor([tree], N_FEATURES).sums(TABLE) for tree in trees]
    predictor, skips = Predictor(trees, N_FEATURES), rng.random((len(trees), len(X))) < 0.4
    np.testing.assert_array_equal(predictor.sums(TABLE, divisor=5), sum(own) / 5)
    np.testing.assert_array_equal(predictor.sums(TABLE.take(slice(3))), sum(own)[:3])
    skipped = np.packbits(skips, axis=1, bitorder="little")
    kept = sum(scores * ~skip[:, None] for scores, skip in zip(own, skips, strict=True))
    np.testing.assert_array_equal(predictor.sums(TABLE, skipped=skipped), kept)
    alone = [Predictor([tree], N_FEATURES).leaves(TABLE) for tree in trees]
    np.testing.assert_array_equal(predictor.leaves(TABLE), np.hstack(alone))
