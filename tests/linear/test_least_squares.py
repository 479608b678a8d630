"""Model trees against plain least squares, and against functions whose pieces are known."""

import numpy as np
import pandas as pd
import pytest
from mixed import mixed_table
from numpy.testing import assert_allclose, assert_array_equal

import hornbeam as hb


def least_squares(X, y, weights):
    """Return the intercept and slopes, and the weighted sum of squared errors."""
    A, roots = np.c_[np.ones(len(X)), X], np.sqrt(weights)
    solution = np.linalg.lstsq(A * roots[:, None], y * roots, rcond=None)[0]
    return solution, weights @ (y - A @ solution) ** 2


def filled(X, weights):
    return np.where(np.isnan(X), np.nansum(X * weights[:, None], 0) / (weights @ ~np.isnan(X)), X)


def bent(seed, n_rows=600, n_columns=5, gaps=0.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    X[:, 1] += X[:, 2]
    y = np.where(X[:, 0] > 0.3, 2 * X[:, 1] - X[:, 3], X[:, 2] + 1) + X[:, -1] ** 2 + rng.normal(0, 0.3, n_rows)
    return np.where(rng.random(X.shape) < gaps, np.nan, X), y, rng.uniform(0.2, 3, n_rows)


def by_hand(model, X):
    """Predict from the public tables alone."""
    predicted = []
    for leaf, (_, row) in zip(model.apply(X), X.iterrows(), strict=True):
        first, *terms = model.formulas_.query(f"leaf == {leaf}").itertuples()
        total = first.slope
        for term in terms:
            x = row[term.column]
            if term.column in model.level_scores_:
                x = model.level_scores_[term.column].get(x)
            if not pd.isna(x):
                x = x.value / 1000 if isinstance(x, pd.Timestamp) else float(x)
                total += term.slope * (np.clip(x, term.low, term.high) - term.centre)
        predicted.append(np.clip(total, first.low, first.high))
    return predicted


@pytest.mark.parametrize("gaps", [0, 0.1])
@pytest.mark.parametrize("seed", range(4))
def test_each_leaf_has_the_least_squares_of_the_columns_that_forward_selection_takes(seed, gaps):
    X, y, weights = bent(seed, n_columns=9, gaps=gaps)
    model = hb.ModelTreeRegressor(smoothing=0, max_terms=4, extrapolation=9).fit(X, y, weights)
    leaves = model.apply(X)
    assert model.get_n_leaves() > 2
    for leaf, formula in model.formulas_.groupby("leaf"):
        rows, chosen = leaves == leaf, []
        own = filled(X[rows], weights[rows]), y[rows], weights[rows]
        for _ in range(len(formula) - 1):
            others = set(range(9)) - set(chosen)
            chosen.append(min(others, key=lambda f: least_squares(own[0][:, [*chosen, f]], *own[1:])[1]))
        assert list(formula["column"][1:]) == [f"x[{f}]" for f in chosen]
        solution, loss = least_squares(own[0][:, chosen], *own[1:])
        assert_allclose(formula["slope"][1:], solution[1:], rtol=1e-9)
        whole = rows & ~np.isnan(X[:, chosen]).any(axis=1)
        assert_allclose(model.predict(X[whole]), solution[0] + X[whole][:, chosen] @ solution[1:], atol=1e-9)
        assert model.tree_.impurity[leaf] == pytest.approx(loss / own[2].sum())
        assert model.tree_.n_node_samples[leaf] == rows.sum() >= 20


@pytest.mark.parametrize("gaps", [0, 0.15])
@pytest.mark.parametrize("seed", range(5))
def test_the_first_split_is_the_best_of_all_by_brute_force(seed, gaps):
    X, y, weights = bent(seed, 300, 4, gaps)
    X = (X * 2).round().clip(-7, 7)  # few enough values for each to have a bin
    numbers, losses = filled(X, weights), {}
    for f in range(4):
        for value in np.unique(X[:, f]):
            for gaps_go_left in (False, True):
                left = (X[:, f] <= value) | (np.isnan(X[:, f]) & gaps_go_left)
                if 20 <= left.sum() <= 280 and value == value:
                    sides = (least_squares(numbers[side], y[side], weights[side])[1] for side in (left, ~left))
                    losses[left.tobytes()] = sum(sides)
    model = hb.ModelTreeRegressor(max_leaf_nodes=2, smoothing=0, cv=None).fit(X, y, weights)
    assert (model.apply(X) == 1).tobytes() == min(losses, key=losses.get)


@pytest.mark.parametrize("cut", [0.05, 0.371, 0.9])
def test_pieces_without_noise_are_found_exactly(cut):
    X = np.random.default_rng(0).random((5000, 6))
    y = np.where(X[:, 2] > cut, 5 + 3 * X[:, 0], 1 - 2 * X[:, 1] + X[:, 2])
    model = hb.ModelTreeRegressor().fit(X, y)
    assert model.get_n_leaves() == 2
    assert sorted(model.formulas_["column"].dropna()) == ["x[0]", "x[1]", "x[2]"]
    assert_allclose(model.predict(X), y, atol=1e-9)


def test_the_only_cut_that_leaves_enough_rows_is_found():
    x = np.arange(400.0)[:, None]
    model = hb.ModelTreeRegressor(min_samples_leaf=200, cv=None).fit(x, np.abs(x[:, 0] - 199.5))
    assert model.tree_.threshold[0] == 199.5


@pytest.mark.parametrize("seed", range(3))
def test_a_line_gets_one_leaf_and_noise_next_to_nothing(seed):
    rng = np.random.default_rng(seed)
    X, noise = rng.normal(size=(2000, 8)), rng.normal(size=2000)
    line = hb.ModelTreeRegressor().fit(X, 2 * X[:, 3] - X[:, 5] + noise)
    assert list(line.formulas_["column"][1:]) == ["x[3]", "x[5]"]
    assert_allclose(line.formulas_["slope"][1:], [2, -1], atol=0.1)
    assert line.feature_importances_[[3, 5]] == pytest.approx([0.8, 0.2], abs=0.04)
    assert len(hb.ModelTreeRegressor().fit(X, noise).formulas_) <= 2


def test_a_slope_that_rests_on_one_row_is_left_out():
    X, y, _ = bent(0, 100)
    X[:, 4], y = np.arange(100) == 7, X[:, 0] + X[:, 3] / 3 + 9 * (np.arange(100) == 7)
    assert list(hb.ModelTreeRegressor(max_leaf_nodes=1).fit(X[:, [0, 4]], y).formulas_["column"][1:]) == ["x[0]"]


def test_smoothing_helps_small_noisy_leaves():
    errors = np.zeros(2)
    for seed in range(5):
        X, y, _ = bent(seed, 3300)
        noisy = y[:300] + np.random.default_rng(seed).normal(0, 2, 300)
        models = [hb.ModelTreeRegressor(smoothing=amount, cv=None).fit(X[:300], noisy) for amount in (0, 1)]
        errors += [np.mean((model.predict(X[300:]) - y[300:]) ** 2) for model in models]
    assert errors[1] < errors[0]


def test_the_public_tables_give_the_predictions():
    (X, y), (new, _) = mixed_table(0, 1500), mixed_table(1, 80, gaps=0.3)
    model, new = hb.ModelTreeRegressor().fit(X, y), new.assign(size=new["size"] * 3 - 5)
    assert set(model.formulas_["column"].dropna()) == set(X)
    assert_allclose(model.predict(new), by_hand(model, new), rtol=1e-13)
    assert_array_equal(model.tree_.predict(new)[:, 0], model.predict(new))


def test_the_held_out_losses_are_those_of_smaller_trees_fitted_on_each_fold():
    X, y, _ = bent(0, gaps=0.05)
    X, train, test = X.round().clip(-2, 2), np.arange(450), np.arange(450, 600)
    model = hb.ModelTreeRegressor(cv=[(train, test)], extrapolation=0).fit(X, np.clip(y, -1, 4))
    table, y = model.pruning_table_.set_index("leaves"), np.clip(y, -1, 4)
    assert len(table) > 2
    for size, loss in table["cv_loss"].items():
        small = hb.ModelTreeRegressor(max_leaf_nodes=size, cv=None, extrapolation=0).fit(X[train], y[train])
        assert np.mean((small.predict(X[test]) - y[test]) ** 2) == pytest.approx(loss, rel=0.005)
    assert model.get_n_leaves() == (table["cv_loss"] * 1.0015 ** table.index.to_numpy()).idxmin()
