import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def noisy():
    """Return a maker of tables with three numeric and two categorical columns, and noisy classes."""

    def make(seed, n_rows=150, missing=0.0, n_classes=3):
        rng = np.random.default_rng(seed)
        values = rng.integers(0, [1000, 12, 30, 3, 5], (n_rows, 5)).astype(float)
        signal = values[:, 0] // 400 + (values[:, 1] > 7) + (values[:, 4] % 2) * (values[:, 3] > 0)
        y = np.where(rng.random(n_rows) < 0.25, rng.integers(0, n_classes, n_rows), signal % n_classes)
        values[rng.random(values.shape) < missing] = np.nan
        return pd.DataFrame(values, columns=list("abcde")).astype({"d": "category", "e": "category"}), y.astype(
            int
        )

    return make
