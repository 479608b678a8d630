"""Gaps, many rows and many classes do not make a fit grow beyond its job."""

import tracemalloc

import numpy as np
import pytest

import hornbeam as hb
from hornbeam.data.table import read_training_table
from hornbeam.data.targets import TrainingSet, read_labels
from hornbeam.grow.quinlan import drafting, nodes
from hornbeam.grow.quinlan.cases import GROUPS, Method
from hornbeam.grow.quinlan.rule_sets import RuleMaker
from hornbeam.grow.quinlan.trees import QuinlanBuilder


def with_gaps(n_rows, n_levels=3):
    rng = np.random.default_rng(0)
    X = rng.integers(0, n_levels, (n_rows, 12)).astype(float)
    y = (X[:, 0] + X[:, 1]) / n_levels * 3 + rng.normal(size=n_rows) > 2
    X[rng.random(X.shape) < 0.7] = np.nan
    return X, y


def peak_of(work):
    work()
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("spread", [0, 8])
@pytest.mark.parametrize("scale", [1e-100, 1, 1e100])
@pytest.mark.parametrize(
    "estimator",
    [hb.ID3Classifier(), hb.C45Classifier(min_cases=1e-200, prune=False), hb.C50Classifier(min_cases=1e-200)],
    ids=str,
)
def test_pieces_of_rows_are_not_split_without_end(estimator, scale, spread):
    X, y = with_gaps(300)
    weights = scale * np.exp(spread * np.random.default_rng(0).normal(size=300))
    tree = estimator.fit(X, y, weights).model_.trees[0]
    assert (~tree.is_leaf).sum() < 2 * 300
    assert tree.weight[tree.is_leaf].sum() == pytest.approx(weights.sum(), rel=1e-9, abs=0)


@pytest.mark.parametrize("scale", [2.0**-100, 2.0**100])
def test_id3_ignores_the_scale_of_weights(scale):
    X, y = with_gaps(300)
    plain, scaled = (hb.ID3Classifier().fit(X, y, np.full(300, weight)).tree_ for weight in (1, scale))
    assert plain.node_count > 50
    np.testing.assert_array_equal(scaled.feature, plain.feature)


def test_a_light_row_gets_its_branch_beside_heavy_pieces():
    X = [[0, 0], [0, 1], [1, 0], [1, 0], [np.nan, np.nan]]
    model = hb.ID3Classifier().fit(X, list("abccc"), [1, 1, 1000, 1000, 100])
    assert model.predict(X[:4]).tolist() == list("abcc")


def test_a_piece_of_a_row_gets_no_branch_of_its_own():
    X = [[0, 0], [0, 0], [1, 0], [1, 0], [np.nan, 1]]
    assert hb.ID3Classifier().fit(X, list("aabbc")).get_n_leaves() <= 3
    assert hb.ID3Classifier().fit([*X[:4], [np.nan, 1]], list("aabba")).get_depth() == 1


def test_slivers_take_one_branch_and_lose_no_weight():
    X, y = with_gaps(6000)
    tree = hb.ID3Classifier().fit(X, y).model_.trees[0]
    leaves = tree.is_leaf & (tree.n_rows > 0)
    assert tree.n_rows[leaves].sum() < 3 / nodes.SLIVER * 6000 + nodes.MANY_SLIVERS * leaves.sum()
    np.testing.assert_allclose(tree.weight @ tree.values.matrix(), np.bincount(y))


@pytest.mark.parametrize("estimator", [hb.C45Classifier, hb.C50Classifier])
def test_rules_of_a_large_table_are_simplified_on_few_rows_and_counted_on_all(noisy, estimator, monkeypatch):
    (X, y), new, model = noisy(0, 6000), noisy(1, 3000), estimator(rules=True, confidence=0.5, min_cases=1)
    on_all_rows, simplify, sizes = model.fit(X, y).score(*new), drafting.simplify, []
    monkeypatch.setattr(drafting, "FEW_ROWS", 2048)
    monkeypatch.setattr(drafting, "FEW_LEAVES", 8)
    monkeypatch.setattr(drafting, "simplify", lambda *given: sizes.append(given[0].n_rows) or simplify(*given))
    assert model.fit(X, y).score(*new) > on_all_rows - 0.02
    assert max(sizes) < 3000
    values = X.astype(float).to_numpy()
    for rule in model.model_.rules:
        assert rule.support == np.all([c.holds(values[:, c.feature]) for c in rule.conditions], axis=0).sum()


@pytest.mark.parametrize("n_classes", [2, 3, 12])
def test_boosting_reads_from_the_covers_what_the_rules_predict(noisy, n_classes):
    X, y = noisy(0, 900, 0.1, n_classes)
    weights = np.random.default_rng(0).uniform(-0.2, 2, 900).clip(0)
    data = TrainingSet(read_training_table(X), read_labels(y, 900))
    method = Method(True, 2.0, GROUPS, False, False, 0.25)
    builder = QuinlanBuilder(data, method, data.table.schema.level_counts, np.zeros(1, np.uint8))
    maker = RuleMaker(builder, builder.tree(weights), weights)
    model = maker.voting()
    (winners, confidences), scores = maker.decisions(model), model.scores(data.table)[weights > 0]
    np.testing.assert_array_equal(winners[weights > 0], scores.argmax(axis=1))
    np.testing.assert_allclose(confidences[weights > 0], scores.max(axis=1))


@pytest.mark.filterwarnings("ignore:The number of unique classes")
@pytest.mark.parametrize("options", [{"rules": True}, {"trials": 3}, {"winnow": True}], ids=str)
def test_no_table_of_rows_by_classes_is_made(options):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 4, (10_000, 2))
    y = np.where(rng.random(10_000) < 0.7, X @ [1, 4], rng.integers(0, 1000, 10_000))
    assert peak_of(lambda: hb.C50Classifier(**options).fit(X, y)) < 10_000 * 1000 * 8 / 3
