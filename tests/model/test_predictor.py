"""The packed walks agree with following each row down each tree."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import reference
import tables
from scipy import sparse

import hornbeam as hb


def plain_scores(trees, X):
    values = [tree.node_values() for tree in trees]
    return np.array(
        [
            np.mean(
                [
                    sum(share * own[leaf] for leaf, share in reference.leaves_of(tree, row).items())
                    for tree, own in zip(trees, values, strict=True)
                ],
                axis=0,
            )
            for row in X
        ]
    )


@pytest.fixture(scope="module", params=[("gini", 5, 1), ("squared_error", 0, 1), ("squared_error", 0, 2)], ids=str)
def fitted(request):
    rng = np.random.default_rng(0)
    X = tables.features(rng, 300, missing=0.1).astype(np.float32).astype(float)
    forest = hb.RandomForestClassifier if request.param[1] else hb.RandomForestRegressor
    model = forest(7, min_samples_leaf=2, random_state=0).fit(X, tables.targets(rng, X, *request.param))
    new = tables.features(rng, 600, missing=0.1).astype(np.float32).astype(float)
    return model, new, plain_scores(model.model_.trees, new)


def scores(model, X):
    return model.predict_proba(X) if hasattr(model, "classes_") else model.predict(X).reshape(X.shape[0], -1)


@pytest.mark.parametrize(
    "form",
    [
        np.asarray,
        np.asfortranarray,
        np.float32,
        sparse.csr_array,
        sparse.csc_matrix,
        sparse.coo_array,
        lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    ],
)
def test_every_form_of_input_gives_the_plain_result(fitted, form):
    model, X, expected = fitted
    np.testing.assert_allclose(scores(model, form(X)), expected, rtol=1e-12, atol=1e-15)


def test_a_row_gets_the_same_bits_in_any_batch_and_on_any_threads(fitted):
    model, X, _ = fitted
    whole = scores(model.set_params(n_jobs=1), X)
    for size in (1, 2, 37, 255, 257):
        np.testing.assert_array_equal(scores(model, X[-size:]), whole[-size:])
    np.testing.assert_array_equal(scores(model.set_params(n_jobs=3), np.tile(X, (40, 1))), np.tile(whole, (40, 1)))


def test_leaves_and_paths(fitted):
    model, X, _ = fitted
    leaves, (paths, starts) = model.apply(X), model.decision_path(X)
    for k, tree in enumerate(model.model_.trees):
        passed = paths[:, starts[k] : starts[k + 1]].toarray()
        for node, rows in reference.rows_by_node(tree, X).items():
            np.testing.assert_array_equal(np.flatnonzero(passed[:, node]), rows)
            assert (leaves[rows, k] == node).all() == tree.is_leaf[node] or not len(rows)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_infinity_is_refused_by_column_and_row(fitted, form):
    model, X, _ = fitted
    X = np.tile(X, (20, 1))
    X[11_000, 3] = -np.inf
    with pytest.raises(ValueError, match="Column 3 is infinite in row 11000"):
        model.predict(form(X))


@pytest.mark.parametrize("form", [np.asarray, np.float32, sparse.csr_array])
def test_small_calls_leave_nothing_behind_for_the_next(fitted, form):
    model, X, _ = fitted
    whole, bad = scores(model, X), np.where(np.arange(X.shape[1]) == 3, np.inf, X[:9])

    def some(start):
        if start % 50 == 49:
            with pytest.raises(ValueError, match="infinite"):
                model.predict(form(bad))
        rows = slice(start, start + 1 + start % 15)
        return np.array_equal(scores(model, form(X[rows])), whole[rows])

    with ThreadPoolExecutor(3) as pool:
        assert all(pool.map(some, range(300)))
