"""Seeded random tables with the things that trip up split searches."""

import numpy as np

# criterion, classes (0 in regression), outputs: one line for each compiled criterion
TASKS = [
    ("gini", 2, 1),
    ("entropy", 2, 1),
    ("gini", 11, 1),
    ("entropy", 4, 1),
    ("gini", 3, 2),
    ("squared_error", 0, 1),
    ("poisson", 0, 1),
    ("absolute_error", 0, 1),
    ("absolute_error", 0, 2),
    ("squared_error", 0, 9),
    ("poisson", 0, 2),
    ("gini", 40, 1),
]


def features(rng, n_rows, missing=0.0):
    """Continuous, tied, binary, mostly-zero and constant columns."""
    X = np.column_stack(
        [
            rng.normal(size=n_rows),
            rng.integers(-3, 4, n_rows),
            rng.integers(0, 2, n_rows),
            rng.normal(size=n_rows) * (rng.random(n_rows) < 0.3),
            rng.integers(0, 200, n_rows),
            np.ones(n_rows),
        ]
    )
    X[rng.random(X.shape) < missing] = np.nan
    return X


def targets(rng, X, criterion, n_classes, n_outputs):
    """Targets that depend on the features a little, with ties."""
    filled = np.nan_to_num(X, nan=1.0)
    signal = (filled / (filled.std(axis=0) + 1)) @ rng.normal(size=(X.shape[1], n_outputs))
    signal = signal * rng.choice([0.1, 1]) + rng.normal(size=signal.shape)
    if n_classes:
        y = (signal.argsort(axis=0).argsort(axis=0) / len(X)) ** 2 * n_classes // 1
    elif criterion == "poisson":
        y = rng.poisson(np.exp(signal.clip(-2, 2))).astype(float)
        y[0] += 1
    else:
        y = (signal**3).round(rng.choice([0, 6]))
    return y[:, 0] if n_outputs == 1 else y


def weights(rng, n_rows, kind):
    """Weights of 'one', 'whole' numbers or 'fractional' ones."""
    return {
        "one": np.ones(n_rows),
        "whole": rng.integers(1, 5, n_rows) * 1.0,
        "fractional": rng.lognormal(size=n_rows),
    }[kind]
