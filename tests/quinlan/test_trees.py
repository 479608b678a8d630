"""ID3's and C4.5's trees."""

import io
import math
from concurrent.futures import CancelledError

import numpy as np
import pandas as pd
import pytest
from plain_c45 import C45

import hornbeam as hb
from hornbeam.data.table import read_training_table
from hornbeam.data.targets import TrainingSet, read_labels
from hornbeam.grow.quinlan.cases import EVERY_LEVEL, Method
from hornbeam.grow.quinlan.pessimism import Pessimism, expected_errors
from hornbeam.grow.quinlan.trees import QuinlanBuilder

# Quinlan, "Induction of decision trees" (1986).
WEATHER = pd.read_csv(
    io.StringIO("""outlook temperature humidity wind play
sunny hot high calm no
sunny hot high windy no
overcast hot high calm yes
rain mild high calm yes
rain cool normal calm yes
rain cool normal windy no
overcast cool normal windy yes
sunny mild high calm no
sunny cool normal calm yes
rain mild normal calm yes
sunny mild normal windy yes
overcast mild high windy yes
overcast hot normal calm yes
rain mild high windy no
"""),
    sep=" ",
)


def plain_rows(X):
    return [[None if math.isnan(v) else v for v in row] for row in X.astype(float).to_numpy().tolist()]


def assert_same_tree(tree, node, plain):
    assert tree.weight[node] == pytest.approx(sum(w for _, _, w in plain.rows))
    assert tree.n_branches[node] == len(plain.children)
    if plain.children:
        assert tree.feature[node] == plain.feature
        assert plain.threshold is None or tree.threshold[node] == plain.threshold
    for child, plain_child in zip(tree.children(node), plain.children, strict=True):
        assert_same_tree(tree, child, plain_child)


@pytest.mark.parametrize(
    ("n", "errors", "limit"),
    [(6, 0, 1.2378), (16, 1, 2.4757), (14, 5, 6.7611), (2.5, 0.5, 1.5039), (0, 0, 0), (2, 1.6, 2)],
)
def test_pessimistic_error_counts(n, errors, limit):
    assert expected_errors(Pessimism.at(0.25), n, errors) == pytest.approx(limit, abs=5e-5)


@pytest.mark.parametrize("missing", [0, 0.15])
@pytest.mark.parametrize(("prune", "raising"), [(False, False), (True, False), (True, True)])
def test_c45_equals_the_plain_version(noisy, missing, prune, raising):
    n_raised = 0
    for seed in range(10 if raising else 2):
        (X, y), new = noisy(seed, missing=missing), noisy(99, 30, 0.3)[0]
        weights = np.random.default_rng(seed).uniform(0.5, 2, len(y)) ** (seed % 2)
        plain = C45(
            list(zip(plain_rows(X), y.tolist(), weights.tolist(), strict=True)), {3: 3, 4: 5}, prune, raising
        )
        model = hb.C45Classifier(prune=prune, subtree_raising=raising).fit(X, y, weights)
        assert_same_tree(model.model_.trees[0], 0, plain.root)
        shares = [[plain.root.predict(row).get(c, 0) for c in range(3)] for row in plain_rows(new)]
        np.testing.assert_allclose(model.predict_proba(new), shares, atol=1e-12)
        n_raised += plain.n_raised
    assert bool(n_raised) == raising


@pytest.mark.parametrize("estimator", [hb.ID3Classifier, hb.C45Classifier])
def test_the_weather_table_gives_the_textbook_tree(estimator):
    model = estimator().fit(WEATHER.drop(columns="play"), WEATHER.play)
    tree = model.model_.trees[0]
    assert model.feature_names_in_[tree.feature[~tree.is_leaf]].tolist() == ["outlook", "wind", "humidity"]
    assert tree.cost_drops()[0] == pytest.approx(0.247, abs=5e-4)
    assert (model.get_n_leaves(), model.get_depth()) == (5, 2)
    assert model.score(WEATHER, WEATHER.play) == 1


def test_id3_leaves_balanced_xor_unsplit():
    assert hb.ID3Classifier().fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]).get_n_leaves() == 1


def test_id3_reads_whole_numbers_as_levels():
    X, y = np.array([[-5], [10], [700], [700]]), ["a", "b", "c", "c"]
    model = hb.ID3Classifier().fit(X, y)
    assert model.get_depth() == 1
    assert model.predict(X).tolist() == y
    np.testing.assert_allclose(model.predict_proba([[11]]), [[0.25, 0.25, 0.5]])


@pytest.mark.parametrize("column", [np.arange(33), np.arange(33) % 2 / 2, pd.date_range("2020", periods=33)])
def test_id3_refuses_other_numbers(column):
    with pytest.raises(ValueError, match=r"Column 'x'.*C45Classifier"):
        hb.ID3Classifier().fit(pd.DataFrame({"x": column}), np.arange(33) % 2)


def test_id3_can_prune(noisy):
    X, y = noisy(0, 400)
    full, pruned = (hb.ID3Classifier(prune=prune).fit(X[["b", "d", "e"]], y) for prune in (False, True))
    assert pruned.get_n_leaves() < full.get_n_leaves()


@pytest.mark.parametrize("scale", [1e-12, 1e12])
@pytest.mark.parametrize("estimator", [hb.C45Classifier, hb.C50Classifier])
def test_the_unit_of_a_column_does_not_matter(noisy, estimator, scale):
    X, y = noisy(1)
    X = X.astype(float)
    np.testing.assert_array_equal(estimator().fit(X * scale, y).apply(X * scale), estimator().fit(X, y).apply(X))


@pytest.mark.parametrize("estimator", [hb.ID3Classifier(), hb.C45Classifier(), hb.C50Classifier(subset=False)])
def test_many_levels_get_branches_only_where_they_occur(estimator):
    rng = np.random.default_rng(0)
    side, level = rng.integers(0, 2, 8000), rng.integers(0, 250, 8000)
    X = pd.DataFrame({"side": side, "code": pd.Categorical(np.where(np.arange(8000) < 200, np.nan, level))})
    y = 2 * side + level % 2
    model = estimator.fit(X, y)
    tree = model.model_.trees[0]
    assert model.score(X[200:], y[200:]) == 1
    assert tree.n_rows[tree.is_leaf].sum() == len(y)  # no row was copied to hundreds of branches
    assert tree.n_nodes < 800


def test_rows_that_are_mostly_missing_get_more_room():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (300, 14)).astype(float)
    X[rng.random(X.shape) < 0.7] = np.nan
    data = TrainingSet(read_training_table(X), read_labels(rng.integers(0, 2, 300), 300))
    method = Method(True, 2.0, EVERY_LEVEL, True, True, 0.25)
    roomy, cramped = (QuinlanBuilder(data, method, {}, np.zeros(1, np.uint8)) for _ in range(2))
    cramped._capacity = dict.fromkeys(cramped._capacity, 1)
    tree = cramped.tree(np.full(300, 1e6))
    assert min(cramped._capacity["nodes"], cramped._capacity["arena"]) > 1
    np.testing.assert_allclose(tree.weight, roomy.tree(np.full(300, 1e6)).weight)


def test_the_stop_flag_ends_growth(noisy):
    X, y = noisy(0)
    data = TrainingSet(read_training_table(X), read_labels(y, len(y)))
    builder = QuinlanBuilder(data, Method(True, 2.0, EVERY_LEVEL, True, True, 0.25), {}, np.ones(1, np.uint8))
    with pytest.raises(CancelledError):
        builder.tree(np.ones(len(y)))
