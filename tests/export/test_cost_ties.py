"""Classes of equal expected cost fall the same way in every export, and in any batch of rows."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from deployed import ENGINES, assert_same

import hornbeam as hb
from hornbeam.learn.fit import Fit
from hornbeam.model.additive import Additive
from hornbeam.model.decisions import LeastCost
from hornbeam.model.leaves import ClassShares


@pytest.mark.parametrize("engine", ENGINES)
def test_ties_in_expected_cost(engine):
    counts = np.array(list(itertools.product(range(1, 6), repeat=3)), float)
    rows = np.arange(len(counts), dtype=float)[:, None]
    grown = hb.DecisionTreeRegressor().fit(rows, rows[:, 0])
    shares = np.zeros((grown.tree_.node_count, 3))
    shares[grown.apply(rows)] = counts / counts.sum(axis=1, keepdims=True)
    tree = replace(grown.model_.trees[0], values=ClassShares.from_matrix(shares))
    costs = np.array([[0, 3, 1], [3, 0, 2], [1, 2, 0]]) / 10
    fitted = Additive(grown.model_.schema, (np.arange(3),), (tree,), decision=LeastCost(costs))
    model = hb.C50Classifier()._adopt(Fit(fitted))
    assert_same(engine, model, rows)
    assert [model.predict(row[None])[0] for row in rows] == model.predict(rows).tolist()
