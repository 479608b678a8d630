"""Splits on sets of levels, in single trees and in ensembles."""

import numpy as np
import pytest
import reference
import tables

import hornbeam as hb
from hornbeam.data.schema import ColumnType, Schema
from hornbeam.data.table import Table


def coded(X, level_counts):
    types = {f: ColumnType("category", tuple(range(count))) for f, count in level_counts.items()}
    return Table(np.ascontiguousarray(X, float), Schema(X.shape[1], None, types))


def tree_for(task, **settings):
    return (hb.DecisionTreeClassifier if task[1] else hb.DecisionTreeRegressor)(criterion=task[0], **settings)


@pytest.mark.parametrize(
    "task", [("gini", 2, 1), ("gini", 4, 1), ("squared_error", 0, 1), ("absolute_error", 0, 1)], ids=str
)
def test_each_split_is_the_best_over_all_sets_of_levels(task):
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X = np.c_[rng.integers(0, 6, 40), rng.normal(size=40), rng.integers(1, 4, 40)]
        y, w = tables.targets(rng, X % 2, *task), tables.weights(rng, 40, ["one", "fractional"][seed // 3])
        X[rng.random(X.shape) < 0.15 * (seed % 2)] = np.nan
        model = tree_for(task).fit(coded(X, {0: 7, 2: 4}), y, w)
        tree = model.model_.trees[0]
        reference.assert_optimal(tree, task[0], X, y, w, categorical=(0, 2))
        leaves = [next(iter(reference.leaves_of(tree, row))) for row in X]
        np.testing.assert_array_equal(model.apply(coded(X, {0: 7, 2: 4})), leaves)


def test_many_levels_of_many_classes_are_told_apart():
    levels = np.arange(3000) % 600
    y = np.random.default_rng(0).integers(0, 5, 600)[levels]
    X = coded(levels[:, None], {0: 600})
    model = hb.DecisionTreeClassifier().fit(X, y)
    assert model.get_n_leaves() == 5
    np.testing.assert_array_equal(model.predict(X), y)


def test_missing_against_present_keeps_two_branches():
    X = coded(np.array([[0], [1], [np.nan], [np.nan]]), {0: 2})
    model = hb.DecisionTreeClassifier().fit(X, [0, 0, 1, 1])
    assert model.model_.trees[0].n_branches.tolist() == [2, 0, 0]
    assert model.predict(X).tolist() == [0, 0, 1, 1]


def test_a_chain_that_lists_many_levels_is_whole():
    X, y = coded(np.arange(200)[:, None], {0: 200}), 5.0 ** np.arange(200)
    model = hb.DecisionTreeRegressor().fit(X, y)
    assert len(model.model_.trees[0].level_splits.level) > 32 * 200
    np.testing.assert_array_equal(model.predict(X), y)


def test_best_first_growth_lists_levels_only_at_splits():
    rng = np.random.default_rng(0)
    X = coded(rng.integers(0, 9, (200, 2)), {0: 9, 1: 9})
    tree = hb.DecisionTreeRegressor(max_leaf_nodes=5).fit(X, rng.normal(size=200)).model_.trees[0]
    np.testing.assert_array_equal(np.diff(tree.level_splits.start) > 0, ~tree.is_leaf)


@pytest.mark.parametrize("forest", [hb.RandomForestRegressor, hb.ExtraTreesRegressor, hb.RandomForestClassifier])
def test_a_forest_routes_rows_as_it_was_grown(forest):
    rng = np.random.default_rng(0)
    X = np.c_[rng.integers(0, 400, 1500), rng.normal(size=1500), rng.integers(0, 5, 1500)]
    y = (X[:, 0] % 3 + X[:, 2] % 2 + rng.integers(0, 2, 1500)) // 1
    X[rng.random(X.shape) < 0.05] = np.nan
    table = coded(X, {0: 410, 2: 5})
    model = forest(3, min_samples_leaf=3, random_state=0).fit(table, y)
    X = table.coded_like(model.model_.schema).values
    for tree, drawn, leaves in zip(
        model.model_.trees, model.estimators_samples_, model.apply(table).T, strict=True
    ):
        assert set(tree.level_orders) == {0, 2}
        np.testing.assert_array_equal(leaves, [next(iter(reference.leaves_of(tree, row))) for row in X])
        counts = np.bincount(leaves[np.unique(drawn)], minlength=tree.n_nodes)
        np.testing.assert_array_equal(counts[tree.is_leaf], tree.n_rows[tree.is_leaf])


def test_out_of_bag_rows_do_not_leak_into_the_order():
    rng = np.random.default_rng(0)
    X = coded(rng.integers(0, 1000, (3000, 1)), {0: 1000})
    assert (
        hb.RandomForestRegressor(40, oob_score=True, random_state=0).fit(X, rng.normal(size=3000)).oob_score_
        < 0.02
    )


@pytest.mark.parametrize("effect", [0.0, 2.0])
def test_rare_levels_are_ordered_by_response_only_if_they_differ(effect):
    rng = np.random.default_rng(0)
    levels, means = rng.integers(0, 300, 2000), rng.normal(size=300)
    forest = hb.RandomForestRegressor(1, max_depth=1, random_state=0)
    forest.fit(coded(levels[:, None], {0: 300}), effect * means[levels] + rng.normal(size=2000))
    places = forest.model_.trees[0].level_orders[0]
    known, means = np.flatnonzero(places >= 0), means[list(forest.model_.schema.types[0].levels)]
    assert np.corrcoef(places[known], means[known] if effect else known)[0, 1] > 0.85
