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


def output_with(**settings):
    return subprocess.check_output([sys.executable, "-W", "ignore", "-c", SCRIPT], env=os.environ | settings)


def test_the_same_forest_grows_with_the_jit_off():
    assert output_with(NUMBA_DISABLE_JIT="1") == output_with()


def test_the_same_forest_grows_on_a_processor_without_wide_vectors():
    assert output_with(NUMBA_CPU_NAME="generic") == output_with()
