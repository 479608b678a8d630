"""Exports compute the whole of ``decision(link(bias + sum of leaves / divisor))``, or refuse the model."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from deployed import ENGINES, as_fitted, assert_same
from scipy import special

import hornbeam as hb
from hornbeam.export.sql import dialects, steps
from hornbeam.model.additive import Additive
from hornbeam.model.committee import Committee, bagged
from hornbeam.model.decisions import LeastCost, Threshold
from hornbeam.model.leaves import Numbers
from hornbeam.model.links import AnomalyScore, Link, Matrices

RNG = np.random.default_rng(0)
X = np.where(RNG.random((150, 3)) < 0.2, np.nan, RNG.normal(size=(150, 3)))
SIGNAL = np.nansum(X, axis=1) + RNG.normal(size=150)
LABELS = np.digitize(SIGNAL, [-1, 1])
FOREST = hb.RandomForestRegressor(4, max_depth=3, random_state=0).fit(X, SIGNAL).model_
TWO, THREE, OFFSETS = (np.arange(2),), (np.arange(3),), np.array([0.3, 0, -0.2])


@dataclass(frozen=True)
class Formula(Link):
    function: object
    raw_name = "margin"

    def apply(self, arithmetic, raw):
        return self.function(arithmetic, raw)


def every_operation(a, raw):
    first, others = a.split(raw, [1, 2])
    spread = a.subtract(a.max(others), a.add(a.constant(np.zeros(2)), first))
    size = a.log(a.add(a.sum(a.multiply(spread, spread)), a.number(2)))
    return a.softmax(a.join([a.divide(first, size), a.number(-0.5), a.exp(a.split(others, [1, 1])[1])]))


def every_operation_by_hand(raw):
    size = np.log(2 * (raw[:, 1:].max(axis=1) - raw[:, 0]) ** 2 + 2)
    return special.softmax(np.column_stack([raw[:, 0] / size, np.full(len(raw), -0.5), np.exp(raw[:, 2])]), axis=1)


EXPONENTIAL, SOFTMAX = Formula(lambda a, raw: a.exp(raw)), Formula(lambda a, raw: a.softmax(raw))
LOGISTIC = Formula(lambda a, raw: a.softmax(a.join([a.number(0), raw])))
CALIBRATION = Formula(
    lambda a, p: a.softmax(a.add(a.multiply(a.log(a.add(p, a.number(0.01))), a.number(1.7)), a.constant(OFFSETS)))
)


def booster(classes, width, link, scale=0.5, **fields):
    rng = np.random.default_rng(1)
    trees = tuple(replace(t, values=Numbers(scale * rng.normal(size=(t.n_nodes, width)))) for t in FOREST.trees)
    return Additive(FOREST.schema, classes, trees, False, rng.normal(size=width), link=link, **fields)


@pytest.fixture(params=ENGINES)
def engine(request):
    return request.param


@pytest.mark.parametrize(
    ("link", "width", "by_hand"),
    [
        (LOGISTIC, 1, lambda raw: special.expit(raw * [-1, 1])),
        (SOFTMAX, 3, lambda raw: special.softmax(raw, axis=1)),
        (Formula(every_operation), 3, every_operation_by_hand),
        (AnomalyScore(3.0), 1, lambda raw: 2 ** (-raw / 3) * [1, -1] + [0, 1]),
    ],
)
@pytest.mark.parametrize("n_rows", [0, 1, 50])
def test_links_in_prediction(link, width, by_hand, n_rows):
    raw = np.random.default_rng(2).normal(size=(n_rows, width))
    np.testing.assert_allclose(link.apply(Matrices(), raw), by_hand(raw), rtol=1e-12)


@pytest.mark.parametrize("is_mean", [False, True])
@pytest.mark.parametrize("width", [1, 2])
def test_sums_and_means_with_a_bias_are_exact(engine, is_mean, width):
    assert assert_same(engine, as_fitted(replace(booster(None, width, None), is_mean=is_mean)), X) == 0


@pytest.mark.parametrize(
    "model",
    [
        booster(None, 1, EXPONENTIAL),
        booster(TWO, 1, LOGISTIC),
        booster(TWO, 1, LOGISTIC, scale=2000),
        booster(THREE, 3, SOFTMAX, scale=2000),
        booster(THREE, 3, SOFTMAX, scale=0),
        booster(THREE, 3, SOFTMAX, decision=LeastCost(np.array([[0, 3, 1], [1, 0, 2], [5, 1, 0.0]]))),
        booster((np.arange(70),), 70, SOFTMAX),
        booster(THREE, 3, Formula(every_operation)),
        replace(booster(TWO, 1, AnomalyScore(5.0), decision=Threshold(0, 0.5)), bias=np.array([5.0])),
    ],
    ids=[
        "exp",
        "logistic",
        "large odds",
        "large",
        "constant",
        "costs",
        "70 classes",
        "every operation",
        "anomaly",
    ],
)
def test_links(engine, model):
    assert_same(engine, as_fitted(model), X, rtol=1e-12, atol=1e-299)


@pytest.mark.parametrize(
    "model",
    [hb.RandomForestClassifier(3, random_state=0), hb.C45Classifier(rules=True), hb.C50Classifier(trials=3)],
    ids=str,
)
def test_any_model_with_a_link(engine, model):
    assert_same(engine, as_fitted(replace(model.fit(X, LABELS).model_, link=CALIBRATION)), X, rtol=1e-12)


@pytest.mark.parametrize("position", [0, 1])
@pytest.mark.parametrize("level", [0, 0.25, np.nextafter(0.25, 1), 1, np.inf])
def test_scores_on_and_beside_a_threshold(engine, position, level):
    forest = hb.RandomForestClassifier(4, random_state=0).fit(X, SIGNAL > 0)
    scores, model = forest.predict_proba(X), as_fitted(replace(forest.model_, decision=Threshold(position, level)))
    assert {0, 0.25, 1} <= set(scores[:, position])
    assert (model.predict(X) == position).tolist() == (scores[:, position] >= level).tolist()
    assert_same(engine, model, X)


def trees_that_share_rows(n_trees, labels=LABELS):
    weights = np.random.default_rng(3).integers(1, 4, (n_trees, len(X)))
    members = tuple(hb.C45Classifier().fit(X, labels, own).model_ for own in weights)
    assert all(member.trees[0].shares_rows for member in members)
    committee = Committee(members[0].schema, members[0].classes, members, (None,) * n_trees)
    model = bagged(committee)
    assert isinstance(model, Additive)
    return as_fitted(committee), as_fitted(model)


@pytest.mark.parametrize("labels", [LABELS, SIGNAL.argsort().argsort() // 2], ids=["3 classes", "75 classes"])
def test_trees_that_share_rows_give_the_bits_of_their_committee(engine, labels):
    committee, model = trees_that_share_rows(3, labels)
    rows = np.tile(X, (4, 1))  # so many that `predict` asks for the winners among 75 classes
    np.testing.assert_array_equal(model.predict_proba(rows), committee.predict_proba(rows))
    np.testing.assert_array_equal(model.predict(rows), committee.predict_proba(rows).argmax(axis=1))
    assert assert_same(engine, model, X) == 0


def test_the_columns_of_trees_that_share_rows_do_not_pile_up(monkeypatch):
    monkeypatch.setattr(steps, "_BLOCK_COLUMNS", 20)
    monkeypatch.setattr(dialects.SQLite, "max_columns", 50)
    assert assert_same("sqlite", trees_that_share_rows(25)[1], X) == 0


class Doubled(Additive):
    def raw_scores(self, table, n_jobs=1):
        return 2 * super().raw_scores(table, n_jobs)


@pytest.mark.parametrize("export", [hb.to_sql, hb.to_onnx])
def test_a_model_that_scores_in_its_own_way_is_refused_by_name(export):
    with pytest.raises(TypeError, match=r"takes trees or rules.*scores in its own way, Doubled"):
        export(as_fitted(Doubled(FOREST.schema, None, FOREST.trees)))
    vote = hb.C50Classifier(trials=3).fit(X, LABELS).model_
    members = tuple(Doubled(member.schema, member.classes, member.trees) for member in vote.members)
    with pytest.raises(TypeError, match=r"takes trees or rules.*scores in its own way, Doubled"):
        export(as_fitted(replace(vote, members=members)))


@pytest.mark.parametrize(
    "model",
    [
        Doubled(FOREST.schema, None, FOREST.trees),
        replace(FOREST, is_mean=False),
        replace(FOREST, link=EXPONENTIAL),
    ],
    ids=["subclass", "sum", "link"],
)
def test_scikit_learn_gets_only_plain_means(model):
    with pytest.raises(ValueError, match="predict the mean of their leaves, and this model is a"):
        hb.to_sklearn(as_fitted(model))
