"""With the JIT off, kernels run as the Python that they read as. Coverage and debuggers depend on that."""

import os
import subprocess
import sys

SCRIPT = """
import numpy as np
import hornbeam as hb
X = np.random.default_rng(0).normal(size=(300, 3))
forest = hb.RandomForestClassifier(2, random_state=0).fit(X, (X.sum(axis=1) > 0) ^ (np.arange(300) % 9 == 0))
print(forest.apply(X).tolist())
"""
BOOSTERS = """
import numpy as np
import hornbeam as hb
X = np.random.default_rng(0).normal(size=(200, 3))
X[:, 0], X[::9, 1] = X[:, 0].round() + 5, np.nan
for y in (X[:, 0] + X[:, 2] > 5, (X[:, 0] + X[:, 2] // 1).clip(4, 6)):
    model = hb.BoostedTreesClassifier(3, max_leaf_nodes=6, categorical_features=[0], random_state=0).fit(X, y)
    print([tree.n_rows.tolist() for tree in model.model_.trees], model.decision_function(X[:5]).round(4))
"""
MODEL_TREE = """
import numpy as np
import hornbeam as hb
X = np.random.default_rng(0).normal(size=(150, 3))
y = np.abs(X[:, 2]) * 3 + X[:, 0].round() % 2 + np.sin(9 * X[:, 1]) / 3
X[:, 0], X[::9, 1] = X[:, 0].round() + 5, np.nan
model = hb.ModelTreeRegressor(categorical_features=[0], cv=2).fit(X, y)
print(model.apply(X).tolist(), model.predict(X).round(9).tolist())
"""


def output_with(script=SCRIPT, **settings):
    return subprocess.check_output([sys.executable, "-W", "ignore", "-c", script], env=os.environ | settings)


def test_the_same_booster_grows_with_the_jit_off():
    assert output_with(BOOSTERS, NUMBA_DISABLE_JIT="1") == output_with(BOOSTERS)


def test_the_same_model_tree_grows_with_the_jit_off():
    assert output_with(MODEL_TREE, NUMBA_DISABLE_JIT="1") == output_with(MODEL_TREE)


def test_the_same_forest_grows_with_the_jit_off():
    assert output_with(NUMBA_DISABLE_JIT="1") == output_with()


def test_the_same_forest_grows_on_a_processor_without_wide_vectors():
    assert output_with(NUMBA_CPU_NAME="generic") == output_with()
