"""Gradient boosting as the textbook has it, and what the tests of boosters share."""

import heapq
import itertools
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logsumexp, softmax
from sklearn.base import is_classifier

import hornbeam as hb

FAMILIES = ("BoostedTrees", "HistGradientBoosting", "GradientBoosting")
BOOSTERS = [family + task for family in FAMILIES for task in ("Classifier", "Regressor")]
BINNED = BOOSTERS[:4]
LOSSES = {
    "BoostedTrees": ("squared_error", "absolute_error", "huber", "quantile", "poisson", "gamma", "tweedie"),
    "HistGradientBoosting": ("squared_error", "absolute_error", "quantile", "poisson", "gamma"),
    "GradientBoosting": ("squared_error", "absolute_error", "huber", "quantile"),
}
EVERY_LOSS = [
    *((family + "Regressor", loss) for family in FAMILIES for loss in LOSSES[family]),
    *((family + "Classifier", "log_loss") for family in FAMILIES),
    ("GradientBoostingClassifier", "exponential"),
]
LEVEL, POWER = 0.8, 1.3  # of loss="quantile" and loss="tweedie"


def booster(name, rounds=None, loss=None, **settings):
    """Return a seeded booster, in words that serve for every family."""
    model = getattr(hb, name)(random_state=0)
    known = model.get_params()
    if rounds is not None:
        settings["max_iter" if "max_iter" in known else "n_estimators"] = rounds
    if loss and "loss" in known:
        settings["loss"] = loss
    if loss == "quantile":
        settings["quantile" if "quantile" in known else "alpha"] = LEVEL
    if loss == "tweedie":
        settings["power"] = POWER
    return model.set_params(**settings)


def table_for(name, n_rows=400, n_columns=4, n_classes=2, n_values=None, seed=0):
    """Return features, and targets that suit every loss. The first three columns matter."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (n_rows, n_columns))
    X = (X if n_values is None else np.floor(X * n_values / 4) / n_values * 4).astype(np.float32)
    signal = X[:, 0] + np.sin(2 * X[:, 1]) + X[:, 0] * X[:, 2] / 2 + rng.normal(0, 0.5, n_rows)
    if name.endswith("Regressor"):
        return X, np.exp(signal / 2)
    return X, signal.argsort().argsort() * n_classes // n_rows


def raw_scores(model, X):
    if is_classifier(model):
        return model.decision_function(X)
    return np.log(model.predict(X)) if model.loss in ("poisson", "gamma", "tweedie") else model.predict(X)


def loss_of(name, y, raw, delta=None):
    """Return each row's loss, given raw scores of the shape (rows, slots)."""
    if name == "softmax":
        return logsumexp(raw, axis=1) - raw[np.arange(len(y)), y]
    f = raw[:, 0]
    return {
        "squared_error": lambda: (y - f) ** 2 / 2,
        "absolute_error": lambda: abs(y - f),
        "quantile": lambda: np.where(y >= f, LEVEL * (y - f), (1 - LEVEL) * (f - y)),
        "huber": lambda: np.where(abs(y - f) <= delta, (y - f) ** 2 / 2, delta * (abs(y - f) - delta / 2)),
        "poisson": lambda: np.exp(f) - y * f,
        "gamma": lambda: f + y * np.exp(-f),
        "tweedie": lambda: np.exp((2 - POWER) * f) / (2 - POWER) - y * np.exp((1 - POWER) * f) / (1 - POWER),
        "log_loss": lambda: np.logaddexp(0, f) - y * f,
        "exponential": lambda: np.exp((1 - 2 * y) * f),
    }[name]()


def derivatives_of(name, y, raw, delta=None):
    """Return gradients and Hessians, shaped like `raw`. A loss with kinks has ones for Hessians."""
    if name == "softmax":
        p = softmax(raw, axis=1)
        return p - np.eye(raw.shape[1])[y], p * (1 - p)
    y, f, ones = y[:, None], raw, np.ones_like(raw)
    return {
        "squared_error": lambda: (f - y, ones),
        "absolute_error": lambda: (np.where(f > y, 1.0, -1.0), ones),
        "quantile": lambda: (np.where(f > y, 1 - LEVEL, -LEVEL), ones),
        "huber": lambda: ((f - y).clip(-delta, delta), ones),
        "poisson": lambda: (np.exp(f) - y, np.exp(f)),
        "gamma": lambda: (1 - y * np.exp(-f), y * np.exp(-f)),
        "tweedie": lambda: (
            np.exp((2 - POWER) * f) - y * np.exp((1 - POWER) * f),
            (2 - POWER) * np.exp((2 - POWER) * f) - (1 - POWER) * y * np.exp((1 - POWER) * f),
        ),
        "log_loss": lambda: (expit(f) - y, expit(f) * expit(-f)),
        "exponential": lambda: ((1 - 2 * y) * np.exp((1 - 2 * y) * f), np.exp((1 - 2 * y) * f)),
    }[name]()


def weighted_quantile(values, weights, level):
    return min(value for value in values if weights[values <= value].sum() >= (level - 1e-12) * weights.sum())


def best_step(name, y, raw, weights, delta=None, l2=0.0):
    """Return the step of a leaf with these rows, for each slot."""
    if name in ("absolute_error", "quantile"):
        return weighted_quantile(y - raw[:, 0], weights, LEVEL if name == "quantile" else 0.5)
    if name == "huber":
        median = weighted_quantile(y - raw[:, 0], weights, 0.5)
        return median + np.average((y - raw[:, 0] - median).clip(-delta, delta), weights=weights)
    gradients, hessians = derivatives_of(name, y, raw)
    return -(weights @ gradients) / (weights @ hessians + l2)


class Rules(NamedTuple):
    max_leaf_nodes: int | None = 31
    max_depth: int | None = None
    min_samples_leaf: int = 20
    l2_regularization: float = 0.0


def best_split(X, g, h, rules):
    """Try every cut, with missing values on either side. Return the best gain, and a mask of its left rows."""
    best, l2 = (1e-9, None), rules.l2_regularization
    for column in X.T:
        present = column <= np.unique(column[~np.isnan(column)])[:, None]
        left = np.r_[present, present | np.isnan(column)] if np.isnan(column).any() else present
        g_left, h_left, n_left = left @ g, left @ h, left.sum(axis=1)
        g_right, h_right = g.sum() - g_left, h.sum() - h_left
        allowed = np.minimum(n_left, len(g) - n_left) >= rules.min_samples_leaf
        for k in np.flatnonzero(allowed & (np.minimum(h_left, h_right) > 1e-3)):
            gain = g_left[k] ** 2 / (h_left[k] + l2) + g_right[k] ** 2 / (h_right[k] + l2)
            best = max(best, (gain - g.sum() ** 2 / (h.sum() + l2), left[k]), key=lambda pair: pair[0])
    return best


def best_first_leaves(X, g, h, rules):
    """Return the rows of each leaf, and the sum of the gains on the way."""
    leaves, waiting, turn, gained = [], [], itertools.count(), 0.0

    def offer(rows, depth):
        gain, left = (0, None) if depth == rules.max_depth else best_split(X[rows], g[rows], h[rows], rules)
        if left is None:
            leaves.append(rows)
        else:
            heapq.heappush(waiting, (-gain, next(turn), rows, left, depth))

    offer(np.arange(len(g)), 0)
    while waiting and len(leaves) + len(waiting) != rules.max_leaf_nodes:
        loss, _, rows, left, depth = heapq.heappop(waiting)
        gained -= loss
        offer(rows[left], depth + 1)
        offer(rows[~left], depth + 1)
    return leaves + [item[2] for item in waiting], gained
