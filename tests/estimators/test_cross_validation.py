import pickle

import numpy as np
import pytest
import tables
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import xlogy
from sklearn.base import clone, is_classifier
from sklearn.model_selection import KFold, ShuffleSplit

import hornbeam as hb


def row_losses(model, X, y):
    y = y.reshape(len(y), -1)
    if is_classifier(model):
        shares, classes = model.predict_proba(X), model.classes_
        parts = zip(shares, classes, y.T, strict=True) if y.shape[1] > 1 else [(shares, classes, y[:, 0])]
        return np.mean([((p - (truth[:, None] == labels)) ** 2).sum(axis=1) for p, labels, truth in parts], 0)
    predicted = model.predict(X).reshape(y.shape)
    if model.criterion == "poisson":
        return (xlogy(y, y / predicted) - y + predicted).mean(axis=1)
    return (np.abs(y - predicted) ** (1 if model.criterion == "absolute_error" else 2)).mean(axis=1)


def problem(criterion="gini", n_classes=2, n_outputs=1, n_rows=150):
    rng = np.random.default_rng(3)
    X = tables.features(rng, n_rows, missing=0.05)
    y = tables.targets(rng, X, criterion, n_classes, n_outputs)
    kind = hb.DecisionTreeClassifier if n_classes else hb.DecisionTreeRegressor
    return kind(criterion=criterion, min_samples_leaf=8), X, y, tables.weights(rng, n_rows, "fractional")


@pytest.mark.parametrize(
    ("task", "class_weight"),
    [
        (("gini", 2, 1), None),
        (("gini", 2, 1), "balanced"),
        (("gini", 3, 2), None),
        (("squared_error", 0, 1), None),
        (("poisson", 0, 1), None),
        (("absolute_error", 0, 1), None),
    ],
)
def test_the_table_equals_refitting_every_fold_at_every_alpha(task, class_weight):
    plain, X, y, w = problem(*task)
    w[::11] = 0
    counted = w
    if class_weight:
        plain.set_params(class_weight=class_weight)
        counted = w * (w.sum() / np.bincount(y.astype(int), w))[y.astype(int)]
    folds = list(KFold(3, shuffle=True, random_state=0).split(X))
    table = clone(plain).set_params(ccp_alpha="cv", cv=folds).fit(X, y, w).pruning_table_
    assert len(table) > 4

    def fitted(alpha, rows):
        return clone(plain).set_params(ccp_alpha=alpha).fit(X, y, w * np.isin(np.arange(len(y)), rows))

    middles = np.append(np.sqrt(table.alpha[:-1].to_numpy() * table.alpha[1:].to_numpy()), np.inf)
    for row, middle in zip(table.itertuples(), middles, strict=True):
        whole = fitted(row.alpha, np.arange(len(y)))
        assert row.leaves == whole.get_n_leaves()
        assert_allclose(row.train_loss, np.average(row_losses(whole, X, y), weights=counted))
        losses = np.empty(len(y))
        for train, test in folds:
            losses[test] = row_losses(fitted(middle, train), X[test], y[test])
        assert_allclose(row.cv_loss, np.average(losses, weights=counted))


def test_the_standard_error_is_that_of_the_folds_means():
    model, X, y, _ = problem("squared_error", 0)
    root = model.set_params(ccp_alpha="cv", cv=KFold(5)).fit(X, y).pruning_table_.iloc[-1]
    means = [np.mean((y[test] - y[train].mean()) ** 2) for train, test in KFold(5).split(X)]
    assert_allclose([root.cv_loss, root.cv_se], [np.mean(means), np.std(means, ddof=1) / np.sqrt(5)])


def test_the_rules_choose_from_the_table_and_the_alpha_gives_the_same_tree():
    model, X, y, _ = problem(n_rows=900)
    best, smallest = (clone(model).set_params(ccp_alpha=rule).fit(X, y) for rule in ("cv", "cv_1se"))
    table = best.pruning_table_
    assert table.equals(pickle.loads(pickle.dumps(smallest)).pruning_table_)
    least = table.loc[table.cv_loss.idxmin()]
    assert best.get_n_leaves() == least.leaves
    assert smallest.get_n_leaves() == table.leaves[table.cv_loss <= least.cv_loss + least.cv_se].min()
    for chosen in (best, smallest):
        again = clone(model).set_params(ccp_alpha=chosen.ccp_alpha_).fit(X, y)
        assert_array_equal(again.predict_proba(X), chosen.predict_proba(X))
    assert not hasattr(best.set_params(ccp_alpha=0.0).fit(X, y), "pruning_table_")


def test_a_rare_class_that_is_nowhere_the_majority_still_gets_its_split():
    rng = np.random.default_rng(0)
    X = rng.random((6000, 3))
    y = rng.random(6000) < np.where(X[:, 1] > 0.95, 0.25, 0.005)
    tree = hb.DecisionTreeClassifier(ccp_alpha="cv_1se").fit(X, y)
    assert (tree.get_n_leaves(), tree.tree_.feature[0]) == (2, 1)


def test_a_many_valued_category_of_noise_is_pruned_away():
    import pandas as pd

    rng = np.random.default_rng(0)
    X = pd.DataFrame({"code": pd.Categorical(rng.integers(200, size=600))})
    assert hb.DecisionTreeClassifier(ccp_alpha="cv_1se").fit(X, rng.random(600) < 0.5).get_n_leaves() == 1


@pytest.mark.parametrize("scale", [2.0**-300, 2.0**300])
def test_the_scale_of_targets_and_weights_changes_no_choice(scale):
    model, X, y, w = problem("squared_error", 0, n_rows=400)
    model.set_params(ccp_alpha="cv_1se")
    assert_array_equal(clone(model).fit(X, y * scale, w * scale).apply(X), model.fit(X, y, w).apply(X))


@pytest.mark.parametrize("n_rows", [1, 2, 5])
def test_fewer_rows_than_folds(n_rows):
    tree = hb.DecisionTreeClassifier(ccp_alpha="cv_1se").fit(np.eye(n_rows), np.arange(n_rows))
    assert tree.get_n_leaves() == 1


def test_refusals():
    model, X, y, _ = problem()
    for cv, message in [
        (ShuffleSplit(1), "two folds or more"),
        (iter([]), "no fold"),
        ([([0, 1], [150])], "positions among the 150 rows"),
        (1, "'cv' parameter"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.set_params(ccp_alpha="cv_1se", cv=cv).fit(X, y)
    with pytest.raises(ValueError, match="for single trees"):
        hb.RandomForestClassifier(ccp_alpha="cv").fit(X, y)


def test_a_row_of_no_weight_does_not_set_the_scale_of_the_loss():
    X, weights = np.arange(200.0)[:, None], np.arange(200) > 0
    y = np.where(weights, X[:, 0] // 50, 1e300)
    assert hb.DecisionTreeRegressor(ccp_alpha="cv").fit(X, y, weights).get_n_leaves() == 4
