"""How a tree must, and must not, change with its input: precision, scale, weights and limits."""

import numpy as np
import pytest
import reference
import tables
from scipy import sparse

import hornbeam as hb
from hornbeam.data.ranks import rank_table
from hornbeam.data.table import read_training_table

X4 = np.arange(4.0)[:, None]


def problem(task, n_rows=200, seed=0, missing=0.0):
    rng = np.random.default_rng(seed)
    X = tables.features(rng, n_rows, missing)
    return X, tables.targets(rng, X, *task), rng


def tree_of(task, X, y, w=None, **settings):
    model = (hb.DecisionTreeClassifier if task[1] else hb.DecisionTreeRegressor)(criterion=task[0], **settings)
    return model.fit(X, y, w).model_.trees[0]


def assert_same_splits(tree, other):
    np.testing.assert_array_equal(tree.feature, other.feature)
    np.testing.assert_array_equal(tree.threshold, other.threshold)


@pytest.mark.parametrize("n_rows", [50, 5000])
def test_ranks_are_those_of_numpy(n_rows):
    X = problem(tables.TASKS[0], n_rows, missing=0.1)[0]
    X[:2, 1], X[:, 5] = (0.0, -0.0), np.nan
    ranks, values, start = rank_table(read_training_table(X))
    for j, column in enumerate(X.T):
        distinct = np.unique(column[~np.isnan(column)])
        np.testing.assert_array_equal(values[start[j] : start[j + 1]], distinct)
        np.testing.assert_array_equal(ranks[j], np.searchsorted(distinct, column))


@pytest.mark.parametrize(
    "model", [hb.DecisionTreeClassifier(), hb.ExtraTreesClassifier(3, random_state=0)], ids=["best", "random"]
)
@pytest.mark.parametrize(
    "x",
    [1.7e9 + X4, X4 * 1e-9, X4 * 5e-324, (X4 - 1.5) * 1.1e308, 1 + X4 * 2.0**-52, 2**53 - 4 + X4.astype(np.int64)],
    ids=["epoch", "small", "denormal", "huge", "neighbours", "integers"],
)
def test_distinct_values_are_told_apart(model, x):
    assert model.fit(x, [0, 1, 0, 1]).predict(x).tolist() == [0, 1, 0, 1]


def test_integers_that_float64_would_merge_are_refused():
    with pytest.raises(ValueError, match="Column 0 holds"):
        hb.DecisionTreeClassifier().fit(2**60 + X4.astype(np.int64), [0, 1, 0, 1])


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error", "poisson"])
class TestTargets:
    @pytest.mark.parametrize("scale", [1e-300, 1e-17, 3.7, 1e300])
    def test_their_scale_changes_no_split(self, criterion, scale):
        task = (criterion, 0, 1)
        X, y, _ = problem(task)
        tree, scaled = tree_of(task, X, y), tree_of(task, X, y * scale)
        assert_same_splits(tree, scaled)
        np.testing.assert_allclose(scaled.node_values() / scale, tree.node_values(), atol=1e-12 * np.abs(y).max())

    @pytest.mark.parametrize(
        "y", [1.7e9 + np.array([0, 1, 3, 7]), [1e-200, 2e-200, 1e100, 3e100]], ids=["offset", "range"]
    )
    def test_each_is_fitted_exactly(self, criterion, y):
        np.testing.assert_array_equal(hb.DecisionTreeRegressor(criterion=criterion).fit(X4, y).predict(X4), y)

    @pytest.mark.parametrize("small", [1e-17, 1e-250])
    def test_one_dominant_weight_hides_nothing(self, criterion, small):
        X, y = np.arange(100.0)[:, None], 1.0 + np.arange(100) % 7
        model = hb.DecisionTreeRegressor(criterion=criterion).fit(X, y, np.where(np.arange(100) == 40, 1, small))
        np.testing.assert_array_equal(model.predict(X), y)


@pytest.mark.parametrize("task", [tables.TASKS[k] for k in (0, 2, 5, 7)], ids=str)
class TestWeights:
    def test_a_weight_is_a_count(self, task):
        X, y, rng = problem(task)
        w = rng.integers(0, 4, len(X))
        weighted, repeated = tree_of(task, X, y, w), tree_of(task, X.repeat(w, axis=0), y.repeat(w, axis=0))
        assert_same_splits(weighted, repeated)
        np.testing.assert_array_equal(weighted.weight, repeated.weight)

    @pytest.mark.parametrize("scale", [1e-300, 0.1, 1e300])
    def test_their_scale_changes_no_split(self, task, scale):
        X, y, rng = problem(task)
        w = rng.integers(2, 6, len(X))
        assert_same_splits(tree_of(task, X, y, w), tree_of(task, X, y, w * scale))


def test_best_first_growth_takes_the_greatest_gain_each_time():
    task = ("squared_error", 0, 1)
    X, y, _ = problem(task, 60)
    full, w = tree_of(task, X, y), np.ones(60)
    drops, waiting, total = full.cost_drops(), [0], 0.0
    for n_leaves in range(2, 12):
        best = max(waiting, key=drops.__getitem__)
        waiting, total = (
            [node for node in waiting if node != best] + list(full.children(best)),
            total + drops[best],
        )
        tree = tree_of(task, X, y, max_leaf_nodes=n_leaves)
        assert tree.n_leaves == n_leaves
        assert tree.costs()[tree.is_leaf].sum() == pytest.approx(reference.impurity(task[0], y, w) - total)


@pytest.mark.parametrize("task", [tables.TASKS[k] for k in (1, 5, 6)], ids=str)
def test_min_impurity_decrease_is_in_the_units_of_the_impurity(task):
    X, y, rng = problem(task)
    w = tables.weights(rng, len(X), "fractional")
    full = tree_of(task, X, y, w)
    least = full.cost_drops()[0] / 4
    assert_same_splits(tree_of(task, X, y, w, min_impurity_decrease=least), full.pruned(full.cost_drops() < least))


@pytest.mark.parametrize("forest", [hb.RandomForestRegressor, hb.ExtraTreesRegressor, hb.RandomForestClassifier])
def test_monotonic_constraints_hold(forest):
    X, y, rng = problem(("gini", 2, 1), 400, missing=0.05)
    model = forest(3, monotonic_cst=[1, -1, 0, 0, 0, 0], random_state=0).fit(X, y)
    score = (lambda X: model.predict_proba(X)[:, 1]) if hasattr(model, "classes_") else model.predict
    new = tables.features(rng, 2000)
    changes = [
        direction * (score(new + np.eye(6)[feature]) - score(new)) for feature, direction in [(0, 1), (1, -1)]
    ]
    assert np.min(changes) >= 0
    assert np.max(changes) > 0


def test_max_features_counts_only_features_that_vary():
    X = np.c_[np.zeros((40, 1500)), np.arange(40)]
    assert (
        hb.DecisionTreeClassifier(max_features=1, random_state=0)
        .fit(X, np.arange(40) % 2)
        .score(X, np.arange(40) % 2)
        == 1
    )


@pytest.mark.parametrize("splitter", ["best", "random"])
def test_a_wide_sparse_table_grows_the_tree_of_its_dense_form(splitter):
    rng = np.random.default_rng(0)
    X = sparse.random_array((400, 3000), density=0.01, rng=rng, data_sampler=rng.normal)
    y, settings = rng.integers(0, 2, 400), {"max_features": "sqrt", "splitter": splitter, "random_state": 0}
    assert_same_splits(
        tree_of(tables.TASKS[0], X, y, **settings), tree_of(tables.TASKS[0], X.toarray(), y, **settings)
    )


@pytest.mark.parametrize("task", [tables.TASKS[k] for k in (2, 5)], ids=str)
def test_each_dense_way_draws_the_extra_tree_of_the_sparse_one(task):
    X, y, rng = problem(task, 5000, missing=0.002)
    X, settings = (
        np.c_[X, rng.integers(0, 3, (5000, 130))],
        {"splitter": "random", "max_features": 40, "random_state": 0},
    )
    tree, plain = tree_of(task, X, y, **settings), tree_of(task, sparse.csr_array(X), y, **settings)
    assert_same_splits(tree, plain)
    np.testing.assert_array_equal(tree.missing, plain.missing)


def test_an_extra_tree_draws_its_threshold_evenly_and_the_side_for_missing_values_at_random():
    X = np.array([[0], [1], [10], [np.nan]])
    trees = hb.ExtraTreesRegressor(600, max_depth=1, random_state=0).fit(X, range(4)).model_.trees
    assert np.histogram([tree.threshold[0] for tree in trees], 4, (0, 10))[0] == pytest.approx([150] * 4, abs=40)
    assert np.mean([tree.missing[0] for tree in trees]) == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize("forest", [hb.RandomForestRegressor, hb.ExtraTreesRegressor])
def test_threads_change_no_bit_of_a_forest(forest):
    X, y, _ = problem(("squared_error", 0, 1), 3000)
    one, three = (forest(12, n_jobs=jobs, random_state=0, categorical_features=[4]).fit(X, y) for jobs in (1, 3))
    np.testing.assert_array_equal(one.predict(X + np.eye(6)[0]), three.predict(X + np.eye(6)[0]))
