import _thread
import itertools
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from ctrl_c import ended_by_ctrl_c
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.utils.estimator_checks import parametrize_with_checks

import hornbeam as hb
from hornbeam.grow.optimal import solver

PAIRS = [
    (hb.OptimalTreeClassifier, hb.DecisionTreeClassifier),
    (hb.OptimalTreeRegressor, hb.DecisionTreeRegressor),
]
PUZZLES = {
    "xor": (2, 2, lambda b: b[0] ^ b[1]),
    "parity": (3, 3, lambda b: b[0] ^ b[1] ^ b[2]),
    "multiplexer": (6, 3, lambda b: b[2 + 2 * b[0] + b[1]]),
}


def noise(n_rows, n_features):
    rng = np.random.default_rng(0)
    return rng.normal(size=(n_rows, n_features)), rng.integers(0, 2, n_rows)


@pytest.mark.parametrize("puzzle", PUZZLES)
@pytest.mark.parametrize("optimal", [hb.OptimalTreeClassifier, hb.OptimalTreeRegressor])
def test_interactions_are_found_among_noise(puzzle, optimal):
    n_bits, depth, rule = PUZZLES[puzzle]
    bits = np.tile(list(itertools.product([0, 1], repeat=n_bits)), (128 >> n_bits, 1))
    y = np.array([rule(row) for row in bits])
    X, fresh = (np.hstack([part, bits]) for part in np.split(noise(256, 10)[0], 2))
    model = optimal(max_depth=depth).fit(X, y)
    assert model.is_optimal_
    assert np.array_equal(model.predict(X), y)
    assert np.array_equal(model.predict(fresh), y)


@pytest.mark.parametrize(("load", "errors"), [(load_iris, [6, 1]), (load_breast_cancer, [22, 9])])
def test_training_errors_are_those_that_contree_finds(load, errors):
    X, y = load(return_X_y=True)
    assert [(hb.OptimalTreeClassifier(depth).fit(X, y).predict(X) != y).sum() for depth in (2, 3)] == errors


@parametrize_with_checks([hb.OptimalTreeClassifier(max_depth=2), hb.OptimalTreeRegressor(max_depth=2)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("depth", "shape"), [(2, (300, 100)), (3, (80, 9)), (4, (40, 5))])
def test_threads_give_the_same_tree(depth, shape):
    X, y = noise(*shape)
    one, *others = (hb.OptimalTreeClassifier(depth, n_jobs=n_jobs).fit(X, y).tree_ for n_jobs in (1, 2, 9))
    for other in others:
        assert np.array_equal(one.feature, other.feature)
        assert np.array_equal(one.threshold, other.threshold)


@pytest.mark.parametrize("seed", range(8))
def test_tasks_that_all_start_at_once_give_the_same_tree(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(60, 6)), rng.integers(0, 2, 60)
    expected = hb.OptimalTreeClassifier(n_jobs=1).fit(X, y).tree_
    # Last task first: none then sees the result of one before it.
    monkeypatch.setattr(solver, "run_all", lambda work, items, *_: [work(item) for item in items[::-1]][::-1])
    assert np.array_equal(hb.OptimalTreeClassifier().fit(X, y).tree_.threshold, expected.threshold)


@pytest.mark.parametrize(("optimal", "greedy"), PAIRS)
@pytest.mark.parametrize("seconds", [1e-9, 0.1])
def test_stopping_early_is_never_worse_than_greedy(optimal, greedy, seconds):
    X, y = noise(1500, 8)
    X[X > 1.5] = np.nan
    frame = pd.DataFrame(X).add_prefix("x")
    for count in (3, 7, 20, 60):
        frame[f"c{count}"] = pd.Categorical(np.random.default_rng(count).integers(0, count, len(y)))
        frame.loc[::11, f"c{count}"] = np.nan
    model = optimal(5, min_samples_leaf=3, time_limit=seconds).fit(frame, y)
    assert not model.is_optimal_
    assert model.score(frame, y) >= greedy(max_depth=5, min_samples_leaf=3).fit(frame, y).score(frame, y) - 1e-12
    assert np.unique(model.apply(frame), return_counts=True)[1].min() >= 3


def test_ctrl_c_stops_the_search_and_leaves_the_estimator_unfitted(monkeypatch):
    search, flags = solver.search, []

    def interrupting(problem, batch, work, task):
        if task.depth == 6 and not flags:
            flags.append(work.stop)
            _thread.interrupt_main()
        return search(problem, batch, work, task)

    monkeypatch.setattr(solver, "search", interrupting)
    model = hb.OptimalTreeClassifier(6, time_limit=None)
    with ended_by_ctrl_c():
        model.fit(*noise(2000, 10))
    assert flags[0][0] == 1
    assert not hasattr(model, "is_optimal_")


@pytest.mark.parametrize(
    ("x", "y", "answer"),
    [
        ([0, 1, 6, np.nan], [0, 0, 1, 1], 1),
        ([np.nan, -1, np.nan, 1], [0, 0, 1, 1], 1),
        ([0, 1, 2, 3], [0, 1, 1, 1], 1),
        ([0, 1, 2, 3], [0, 0, 0, 1], 0),
        ([0, 1, 2, np.nan], [0, 1, 1, 0], 0),
        ([0, 1, np.nan, np.nan], [0, 0, 1, 1], 1),
    ],
)
def test_missing_values(x, y, answer):
    model = hb.OptimalTreeClassifier(max_depth=1).fit(np.c_[x], y)
    assert model.predict([[np.nan]]) == answer


def test_a_category_can_part_missing_from_present():
    frame = pd.DataFrame({"c": ["a", "b", None, None]})
    model = hb.OptimalTreeClassifier().fit(frame, [0, 0, 1, 1])
    assert model.get_n_leaves() == 2
    assert model.predict(pd.DataFrame({"c": ["a", "b", None, "new"]})).tolist() == [0, 0, 1, 1]


def test_a_large_category_is_cut_by_response_and_by_single_levels():
    levels, flag = np.repeat(np.arange(20), 4), np.tile([0, 1], 40)
    frame = pd.DataFrame({"c": pd.Categorical(levels), "flag": flag})
    for y in (levels % 3 == 0, (levels == 13) ^ (flag == 1)):
        assert hb.OptimalTreeClassifier(2).fit(frame, y).score(frame, y) == 1


@pytest.mark.parametrize(("optimal", "greedy"), PAIRS)
def test_nodes_are_described_as_in_a_greedy_tree(optimal, greedy):
    X, y, w = np.c_[[0.0, 1, 2, 4, 8, 9, 5]], [0, 0, 1, 0, 1, 1, 0], [1, 2.5, 0.5, 1, 3, 1, 0]
    ours, theirs = (kind(max_depth=1).fit(X, y, w).tree_ for kind in (optimal, greedy))
    for name in (
        "threshold",
        "impurity",
        "value",
        "n_node_samples",
        "weighted_n_node_samples",
        "missing_go_to_left",
    ):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), err_msg=name)


@pytest.mark.parametrize(("scale", "offset", "weight"), [(1e150, 0, 1e-200), (1e-200, 0, 1e100), (1, 1e12, 1)])
def test_units_do_not_matter(scale, offset, weight):
    X, _ = noise(60, 3)
    y, w = np.round(10 * X[:, 0] * X[:, 1]), 1 + np.abs(X[:, 2])
    plain = hb.OptimalTreeRegressor(2).fit(X, y, w)
    scaled = hb.OptimalTreeRegressor(2).fit(X, y * scale + offset, w * weight)
    assert np.array_equal(plain.apply(X), scaled.apply(X))


def test_class_weights_multiply_row_weights():
    X, y = noise(80, 3)
    weighted = hb.OptimalTreeClassifier(2, class_weight={0: 1, 1: 3}).fit(X, y)
    assert np.array_equal(weighted.apply(X), hb.OptimalTreeClassifier(2).fit(X, y, 1 + 2 * y).apply(X))


@pytest.mark.parametrize("optimal", [hb.OptimalTreeClassifier, hb.OptimalTreeRegressor])
@pytest.mark.parametrize(
    ("X", "y", "settings"),
    [
        ([[1]], [1], {}),
        ([[1, np.nan]] * 2, [0, 1], {}),
        ([[0], [1]], [1, 1], {}),
        ([[0], [1]], [0, 1], {"leaf_penalty": np.inf}),
        ([[0], [1]], [0, 1], {"min_samples_leaf": 10**30}),
    ],
)
def test_a_single_leaf(optimal, X, y, settings):
    model = optimal(**settings).fit(X, y)
    assert (model.get_n_leaves(), model.is_optimal_) == (1, True)


@pytest.mark.parametrize(
    "settings", [{"max_depth": 11}, {"max_depth": None}, {"time_limit": 0}, {"leaf_penalty": -1}]
)
def test_bad_parameters_are_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        hb.OptimalTreeClassifier(**settings).fit([[0], [1]], [0, 1])


def test_the_result_is_an_ordinary_model(tmp_path):
    X = pd.read_csv(Path(__file__).parents[2] / "examples" / "penguins.csv")
    y = X.pop("species")
    model = hb.OptimalTreeClassifier(2).fit(X, y)
    hb.save(model, tmp_path / "model.hbm")
    for copy in (hb.load(tmp_path / "model.hbm"), pickle.loads(pickle.dumps(model))):
        assert copy.is_optimal_ is True
        assert np.array_equal(copy.predict_proba(X), model.predict_proba(X))
    shap = hb.shap_values(model, X)
    np.testing.assert_allclose(shap.values.sum(axis=1) + shap.base_values, model.predict_proba(X), atol=1e-12)
