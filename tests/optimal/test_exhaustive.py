"""The search against trying every tree."""

import functools
import itertools

import numpy as np
import pytest
from tables import weights

import hornbeam as hb
from hornbeam.data.schema import ColumnType, Schema
from hornbeam.data.table import Table


def all_splits(X, categories):
    """Every set of rows, as bits, that some split sends left."""
    found = set()
    for feature, x in enumerate(X.T):
        values = np.unique(x[~np.isnan(x)])
        if feature in categories:
            sets = [part for size in range(len(values) + 1) for part in itertools.combinations(values, size)]
        else:
            sets = [values[:size] for size in range(len(values) + 1)]
        for part, missing_left in itertools.product(sets, [False, True]):
            found.add(sum(1 << int(i) for i in np.flatnonzero(np.isin(x, part) | (np.isnan(x) & missing_left))))
    return found


def exhaustive(splits, y, w, model):
    """The least cost, and the fewest leaves that reach it."""

    @functools.cache
    def best(rows, depth):
        if depth == 0:
            index = [i for i in range(len(y)) if rows >> i & 1]
            if isinstance(model, hb.OptimalTreeClassifier):
                loss = w[index].sum() - np.bincount(y[index], w[index]).max()
            else:
                loss = w[index] @ (y[index] - np.average(y[index], weights=w[index])) ** 2
            if w[index].sum() < model.min_weight_fraction_leaf * w.sum():
                return np.inf, 1
            return float(loss / w.sum() + model.leaf_penalty), 1
        cost, leaves = best(rows, 0)
        for left in {rows & split for split in splits}:
            if min(left.bit_count(), (rows ^ left).bit_count()) >= model.min_samples_leaf:
                (a, m), (b, n) = best(left, depth - 1), best(rows ^ left, depth - 1)
                if a + b < cost - 1e-11 or (a + b < cost + 1e-11 and m + n < leaves):
                    cost, leaves = a + b, m + n
        return cost, leaves

    return best((1 << len(y)) - 1, model.max_depth)


def random_table(rng, n_rows, with_category):
    X = np.column_stack([rng.normal(size=n_rows), rng.integers(0, 5, n_rows), rng.integers(0, 4, n_rows)])
    X[rng.random(X.shape) < rng.choice([0, 0.15])] = np.nan
    types = {2: ColumnType("category", tuple("abcd"))} if with_category else {}
    return Table(X, Schema(3, None, types))


def check(rng, table, n_classes, kind, depth):
    n_rows = table.n_rows
    w = weights(rng, n_rows, "whole") * 10_000 if kind == "large" else weights(rng, n_rows, kind)
    y = (
        rng.integers(0, n_classes, n_rows)
        if n_classes
        else (rng.normal(size=n_rows) * 2).round(rng.choice([0, 5]))
    )
    model = (hb.OptimalTreeClassifier if n_classes else hb.OptimalTreeRegressor)(
        depth,
        min_weight_fraction_leaf=rng.choice([0, 0, 0, 0.117]),
        min_samples_leaf=int(rng.choice([1, 1, 2, 4])),
        leaf_penalty=rng.choice([0, 0, 0.013, 0.05]),
    ).fit(table, y, w)
    cost, leaves = exhaustive(all_splits(table.values, table.schema.level_counts), y, w, model)
    errors = model.predict(table) != y if n_classes else (model.predict(table) - y) ** 2
    assert model.is_optimal_
    assert np.average(errors, weights=w) + model.leaf_penalty * leaves == pytest.approx(cost, abs=1e-10)
    assert model.get_n_leaves() == leaves
    assert model.get_depth() <= depth
    assert np.unique(model.apply(table), return_counts=True)[1].min() >= model.min_samples_leaf


@pytest.mark.parametrize("n_classes", [0, 2, 4])
@pytest.mark.parametrize("kind", ["one", "whole", "large", "fractional"])
@pytest.mark.parametrize(("depth", "n_rows", "repeats"), [(1, 20, 4), (2, 45, 6), (3, 22, 6), (4, 14, 3)])
def test_cost_and_size_equal_exhaustive_search(n_classes, kind, depth, n_rows, repeats):
    rng = np.random.default_rng([n_classes, len(kind), ord(kind[0]), depth])
    for repeat in range(repeats):
        check(rng, random_table(rng, n_rows, with_category=repeat % 2), n_classes, kind, depth)


@pytest.mark.parametrize("n_classes", [0, 2, 4])
def test_every_set_of_eight_levels_is_tried(n_classes):
    rng = np.random.default_rng(n_classes)
    X = np.column_stack([rng.integers(0, 8, 60), rng.integers(0, 3, 60)]).astype(float)
    table = Table(X, Schema(2, None, {0: ColumnType("category", tuple("abcdefgh"))}))
    check(rng, table, n_classes, "one", 2)
