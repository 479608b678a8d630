"""What a tree works out from its arrays, against plain loops over its nodes."""

import copy
import os
import subprocess
import sys

import numpy as np
import pytest
from sklearn.datasets import load_wine

import hornbeam as hb

X, Y = load_wine(return_X_y=True)
X = X.round()
WEIGHTS = np.random.default_rng(0).random(len(Y)) + 0.1
LEARNERS = {
    "tree": lambda: hb.DecisionTreeClassifier(random_state=0).fit(X, Y, WEIGHTS),
    "one leaf": lambda: hb.DecisionTreeClassifier(min_samples_split=999).fit(X, Y),
    "forest": lambda: hb.RandomForestClassifier(3, max_depth=3, random_state=0).fit(X, Y, WEIGHTS),
    "many branches": lambda: hb.ID3Classifier().fit(X[:, :3], Y),
}


@pytest.fixture(params=LEARNERS)
def model(request):
    return LEARNERS[request.param]()


def plain_paths(tree):
    paths = {0: [0]}
    for node in range(tree.n_nodes):
        paths |= {child: [*paths[node], child] for child in tree.children(node)}
    return [paths[node] for node in range(tree.n_nodes)]


def test_parents_depths_drops_and_values(model):
    for tree in model.model_.trees:
        paths, costs = plain_paths(tree), tree.costs()
        assert tree.parents().tolist() == [[-1, *path][-2] for path in paths]
        assert tree.depths().tolist() == [len(path) - 1 for path in paths]
        drops = [max(cost - costs[tree.children(node)].sum(), 0) for node, cost in enumerate(costs)]
        np.testing.assert_allclose(tree.cost_drops(), drops * ~tree.is_leaf, atol=1e-15)
        values = tree.values.matrix().toarray()
        for leaf in np.flatnonzero(tree.is_leaf):
            for node in paths[leaf][:-1]:
                values[node] += values[leaf] * tree.weight[leaf] / tree.weight[node]
        np.testing.assert_allclose(tree.node_values(), values)


@pytest.mark.parametrize("n_rows", [1, len(Y)])
def test_paths_lead_from_each_root_to_the_leaf(model, n_rows):
    fitted, table = model.model_, model._read(X[:n_rows, : model.n_features_in_], model.model_)
    parts = []
    for tree, leaves in zip(fitted.trees, fitted.predictor.leaves(table).T, strict=True):
        paths = plain_paths(tree)
        parts.append([np.isin(range(tree.n_nodes), paths[leaf]) for leaf in leaves])
    found = fitted.paths(table)
    assert found.has_canonical_format
    np.testing.assert_array_equal(found.toarray(), np.hstack(parts))


def test_a_deep_copy_shares_no_array(model):
    model.itself = model
    twin = copy.deepcopy(model)
    assert twin.itself is twin
    for one, other in zip(model.model_.trees, twin.model_.trees, strict=True):
        np.testing.assert_array_equal(one.node_values(), other.node_values())
        assert not np.shares_memory(one.threshold, other.threshold)
        assert not np.shares_memory(one.values.share, other.values.share)


def test_a_deep_copy_heeds_the_state_of_a_subclass():
    class Forgetful(hb.DecisionTreeClassifier):
        def __getstate__(self):
            return super().__getstate__() | {"note": None}

    model = Forgetful().fit(X, Y)
    model.note = "left behind"
    twin = copy.deepcopy(model)
    assert twin.note is None
    np.testing.assert_array_equal(twin.predict(X), Y)


RULES = """
import numpy as np
from hornbeam.data.table import read_training_table
from hornbeam.model.conditions import Condition
from hornbeam.model.rules import Rule, RuleSet

x = np.arange(130.0) % 3
table = read_training_table(x[:, None])
tests = [(Condition(0, high=0.5),), (Condition(0, levels=frozenset([0, 1])),), ()]
rules = tuple(Rule(test, label, 1, 1, 1) for label, test in enumerate(tests))
for ordered, lines in (True, np.eye(3)), (False, np.triu(np.ones((3, 3))) / [[3], [2], [1]]):
    model = RuleSet(
        schema=table.schema, classes=(np.arange(3),), rules=rules, default=rules[2],
        shares=np.eye(4, 3), ordered=ordered,
    )
    np.testing.assert_allclose(model.scores(table), lines[x.astype(int)])
"""


@pytest.mark.parametrize("jit_off", ["0", "1"])
def test_rules_score_whole_words_of_rows(jit_off):
    subprocess.run([sys.executable, "-c", RULES], env=os.environ | {"NUMBA_DISABLE_JIT": jit_off}, check=True)
