"""A seeded table with every kind of column, gaps, and names that could be taken for markup or for grammar."""

import numpy as np
import pandas as pd

HOSTILE = "<script>alert(1)</script>"
LEVELS = ["rent", "a, b", "missing", HOSTILE, 'say "x"', "x or y", "$\\frac$", "two\nlines", "مستأجر", "nhà ở"]
GRADES = ["low", "fair", "good", "high", "rare", "top", "best", "beyond", "all"]


def mixed_table(seed, n_rows=300, gaps=0.08):
    """Return the features, and a number that depends on all of them."""
    rng = np.random.default_rng(seed)
    size, noisy = rng.integers(0, 60, n_rows) / 10, rng.integers(1, 4, (2, n_rows)) * 0.1
    home, grade, day, flag = (rng.integers(0, high, n_rows) for high in (len(LEVELS), len(GRADES), 40, 2))
    X = pd.DataFrame(
        {
            "size": size,
            "a < b and c": noisy[0] + noisy[1] + 0.4,
            HOSTILE: np.array(LEVELS, object)[home],
            "grade": pd.Categorical.from_codes(grade, GRADES, ordered=True),
            "seen": (pd.Timestamp("2024-03-20") + pd.to_timedelta(day * 7, "h")).tz_localize("Asia/Tokyo"),
            "flag": pd.array(flag == 1, "boolean"),
        }
    )
    signal = size / 3 + 4 * noisy.sum(axis=0) + home % 3 / 2 + grade / 4 + day / 20 + flag
    return X.mask(rng.random(X.shape) < gaps), signal + rng.normal(0, 0.3, n_rows)


def classes_of(signal):
    return np.array(["bad", HOSTILE, "good"])[np.searchsorted(np.quantile(signal, [0.3, 0.6]), signal)]


def chain(n_rows=1201):
    """Alternating labels, from which a tree peels one row at a time."""
    return np.arange(n_rows, dtype=float)[:, None], np.arange(n_rows) % 2
