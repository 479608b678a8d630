"""Growing a tree by a chosen search method."""

import dataclasses

import numpy as np

import hornbeam as hb
from hornbeam.grow.greedy.builder import TreeBuilder, Tuning
from hornbeam.grow.greedy.encoding import EncodedTable
from hornbeam.grow.greedy.objectives import OBJECTIVES

METHODS = {
    "sorting": Tuning(uses_histograms=False),
    "histograms": Tuning(
        ranked_up_to=0, gathered_from=0, long_table=0, refined_from=0, rows_per_statistic=1, presort_up_to=0
    ),
    "automatic": Tuning(),
}


def grow(task, X, y, w, tuning=METHODS["automatic"], **settings):
    model = (hb.DecisionTreeClassifier if task[1] else hb.DecisionTreeRegressor)(criterion=task[0], **settings)
    data = model._read_training_set(X, y, w)
    recipe = dataclasses.replace(model._learner().growth.recipe(data), tuning=tuning)
    builder = TreeBuilder(
        EncodedTable(data.table), OBJECTIVES[task[0]](data.targets, data.weights), data.weights, recipe
    )
    return builder.grow(np.arange(len(y)), 7, np.zeros(1, np.uint8))


def assert_same(tree, other):
    for name in ("feature", "threshold", "missing", "n_rows"):
        np.testing.assert_array_equal(getattr(tree, name), getattr(other, name), name)
