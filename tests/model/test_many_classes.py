"""With very many classes, `predict` chooses as the dense scores do, without making them."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

import hornbeam as hb
from hornbeam.data.schema import Schema
from hornbeam.data.table import Table
from hornbeam.model import predictor, winners
from hornbeam.model.additive import Additive
from hornbeam.model.conditions import Condition
from hornbeam.model.decisions import LeastCost, choose
from hornbeam.model.leaves import ClassShares
from hornbeam.model.rules import Rule, RuleSet
from hornbeam.model.tree import EVERY_BRANCH, Tree
from hornbeam.model.votes import Vote

SCHEMA = Schema(3)


def rows(n_rows, seed=1, missing=0.05):
    rng = np.random.default_rng(seed)
    return np.where(rng.random((n_rows, 3)) < missing, np.nan, rng.normal(size=(n_rows, 3)))


def fit(estimator, n_classes, n_outputs=1):
    rng = np.random.default_rng(0)
    y = np.column_stack([rng.permutation(3 * n_classes) % n_classes for _ in range(n_outputs)])
    return estimator.fit(rows(len(y), 0), y.squeeze()).model_


def shared_out(model):
    trees = (replace(t, missing=np.where(t.is_leaf, 0, EVERY_BRANCH).astype(np.int32)) for t in model.trees)
    return replace(model, trees=tuple(trees))


def rule_set(n_classes, ordered, seed=0):
    rng = np.random.default_rng(seed)
    rules = [Rule((Condition(k % 3, low, low + 0.5),), 0, 1, 1, 1) for k, low in enumerate(rng.normal(size=20))]
    shares = rng.integers(1, 9, (21, n_classes)) * 1.0
    shares /= shares.sum(axis=1, keepdims=True)
    return RuleSet(SCHEMA, (np.arange(n_classes),), tuple(rules), Rule((), 0, 1, 1, 1), shares, ordered)


def some_costs(n_classes):
    return np.random.default_rng(0).integers(1, 4, (n_classes, n_classes)) * (1 - np.eye(n_classes)) / 10


def tree(n_classes, **settings):
    return fit(hb.DecisionTreeClassifier(**settings), n_classes)


def costed(model):
    return Additive(model.schema, model.classes, model.trees, decision=LeastCost(some_costs(model.n_slots)))


def vote(n_classes):
    forest = fit(hb.RandomForestClassifier(7, min_samples_leaf=3, random_state=0), n_classes)
    members = tuple(shared_out(replace(forest, trees=(own,))) for own in forest.trees)
    return Vote(SCHEMA, forest.classes, members)


MODELS = {
    "tree": tree,
    "shallow tree": lambda n: tree(n, max_depth=2),
    "shared out": lambda n: shared_out(tree(n, min_samples_leaf=2)),
    "forest": lambda n: fit(hb.RandomForestClassifier(10, random_state=0), n),
    "mixed leaves": lambda n: fit(hb.RandomForestClassifier(10, min_samples_leaf=3, random_state=0), n),
    "forest, shared out": lambda n: shared_out(fit(hb.RandomForestClassifier(5, random_state=0), n)),
    "two outputs": lambda n: fit(hb.RandomForestClassifier(6, min_samples_leaf=2, random_state=0), n, 2),
    "costs": lambda n: costed(tree(n, min_samples_leaf=2)),
    "costs, shared out": lambda n: costed(shared_out(tree(n, min_samples_leaf=2))),
    "vote": vote,
    "vote with costs": lambda n: replace(vote(n), decision=LeastCost(some_costs(n))),
    "committee": lambda n: fit(hb.BaggingClassifier(hb.C45Classifier(), 2, random_state=0, n_jobs=1), n),
    "rule list": lambda n: rule_set(n, True),
    "voting rules": lambda n: rule_set(n, False),
    "rules with costs": lambda n: replace(rule_set(n, False), decision=LeastCost(some_costs(n))),
    "vote of rules": lambda n: Vote(SCHEMA, (np.arange(n),), tuple(rule_set(n, False, k) for k in range(3))),
}


def plain_choices(model, table):
    parts = model.by_output(model.scores(table))
    if (costs := getattr(model.decision, "costs", None)) is None:
        return [shares.argmax(axis=1) for shares in parts]
    return [sum(parts[0][:, [true]] * line for true, line in enumerate(costs)).argmin(axis=1)]


@pytest.fixture
def small_parts(monkeypatch):
    for module in (winners, predictor):
        monkeypatch.setattr(module, "NUMBERS_AT_ONCE", 700)


@pytest.mark.usefixtures("small_parts")
@pytest.mark.parametrize("kind", MODELS)
def test_the_choices_are_those_of_the_scores(kind):
    model, table = MODELS[kind](70), Table(rows(1000), SCHEMA)
    assert not model.has_few_scores(table)
    for n_jobs in (1, 2):
        np.testing.assert_array_equal(model.choices(table, n_jobs), plain_choices(model, table))


@pytest.mark.usefixtures("small_parts")
@pytest.mark.parametrize("kind", ["forest", "costs", "vote", "rule list"])
@pytest.mark.parametrize("form", [np.asfortranarray, sparse.csr_array])
def test_other_forms_of_table_and_their_infinite_values(kind, form):
    model, X = MODELS[kind](70), rows(1000)
    np.testing.assert_array_equal(model.choices(Table(form(X), SCHEMA)), plain_choices(model, Table(X, SCHEMA)))
    X[900, 1] = np.inf
    with pytest.raises(ValueError, match="Column 1 is infinite in row 900"):
        model.choices(Table(form(X), SCHEMA))


def leaf(shares):
    line, zero = np.zeros((1, 100)), np.zeros(1, np.int32)
    line[0, list(shares)] = list(shares.values())
    return Tree(
        zero - 1, np.full(1, np.nan), zero, zero, zero + 1, np.ones(1), np.zeros(1), ClassShares.from_matrix(line)
    )


def test_sums_that_dividing_makes_equal_tie():
    table, classes, n_ties = Table(rows(400), SCHEMA), (np.arange(100),), 0
    for low in np.linspace(0.7, 0.99, 20):
        trees = (leaf({3: low}), leaf({8: np.nextafter(low, 1)}), leaf({9: 0.6}))
        members = tuple(Additive(SCHEMA, classes, (own,)) for own in trees)
        for model in (Additive(SCHEMA, classes, trees), Vote(SCHEMA, classes, members)):
            np.testing.assert_array_equal(model.choices(table), expected := plain_choices(model, table))
            n_ties += expected[0][0] == 3
    assert 0 < n_ties < 40


def test_costs_apply_to_shares_of_any_shape():
    shares, costs = np.random.default_rng(0).dirichlet(np.ones(5), 6), some_costs(5)
    np.testing.assert_array_equal(choose(shares, LeastCost(costs)), (shares @ costs).argmin(axis=1))
    assert choose(shares[2], LeastCost(costs)) == (shares[2] @ costs).argmin()


@pytest.mark.parametrize("kind", ["tree", "shared out", "forest", "costs", "vote", "voting rules"])
def test_memory_is_far_below_rows_times_classes(kind):
    model, table = MODELS[kind](1000), Table(rows(20_000, missing=0.01), SCHEMA)
    model.choices(table.take(slice(100)))
    tracemalloc.start()
    model.choices(table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 20_000 * 1000 / 8
