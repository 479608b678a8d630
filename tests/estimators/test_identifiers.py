"""Levels that teach nothing neither mislead a model nor travel with it."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.stats import rankdata
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

import hornbeam as hb
from hornbeam.data.identifiers import tally_levels
from hornbeam.data.table import read_training_table
from hornbeam.data.targets import TrainingSet, read_labels, read_numbers

FEW = {"n_estimators": 5, "random_state": 0}
WARY = [
    hb.RandomForestClassifier(**FEW),
    hb.ExtraTreesClassifier(**FEW),
    hb.BaggingClassifier(**FEW),
    hb.BaggingClassifier(hb.C45Classifier(), **FEW),
    hb.DecisionTreeClassifier(ccp_alpha="cv_1se"),
    hb.C50Classifier(trials=5),
]
STUMPS = [
    hb.DecisionTreeClassifier(max_depth=1),
    hb.RandomForestClassifier(max_depth=1, max_features=None, **FEW),
    hb.RandomForestClassifier(ccp_alpha=0.1, max_features=None, **FEW),
    hb.BaggingClassifier(hb.C50Classifier(), **FEW),
    hb.C45Classifier(rules=True),
    hb.C50Classifier(trials=3),
    hb.OptimalTreeClassifier(1),
]


def customers(n_rows=300, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"x": rng.normal(size=n_rows), "id": [f"PERSON{seed}{k:04}" for k in range(n_rows)]})
    return X, X["x"] + 0.3 * rng.normal(size=n_rows) > 0


def levels_of(model, feature):
    return model.model_.schema.type_of(feature).levels


@pytest.mark.parametrize("model", WARY, ids=repr)
def test_a_model_does_without_identifiers_though_some_repeat(model, tmp_path):
    X, y = customers()
    X.loc[:19, "id"] = X["id"][20:40].to_numpy()
    fitted = clone(model).fit(X, y)
    assert fitted.score(*customers(seed=1)) > 0.8
    assert fitted.feature_importances_[1] == 0
    hb.save(fitted, tmp_path / "model.hbm")
    assert b"PERSON" not in (tmp_path / "model.hbm").read_bytes() + pickle.dumps(fitted)
    assert_array_equal(hb.load(tmp_path / "model.hbm").predict(X.assign(id=7)), fitted.predict(X))


@pytest.mark.parametrize("share_repeated", [0, 0.5])
def test_ids_in_the_order_of_the_target_do_not_flatter_the_out_of_bag_score(share_repeated):
    rng = np.random.default_rng(0)
    y = np.sort(rng.normal(size=1200))
    numbers = np.cumsum(rng.random(1200) >= share_repeated)
    X = pd.DataFrame({"x": y + rng.normal(size=1200), "id": [f"N{k:04}" for k in numbers]})
    train = rng.random(1200) < 0.7
    forest = hb.RandomForestRegressor(40, oob_score=True, random_state=0).fit(X[train], y[train])
    assert forest.oob_score_ == pytest.approx(forest.score(X[~train], y[~train]), abs=0.12)


@pytest.mark.parametrize("model", WARY, ids=repr)
@pytest.mark.parametrize("kind", ["ordered", "three rows each"])
def test_other_columns_of_identifiers(model, kind):
    X, y = customers(600)
    ids = pd.Categorical(X["id"], ordered=True) if kind == "ordered" else np.tile(X["id"][:200], 3)
    assert b"PERSON" not in pickle.dumps(clone(model).fit(X.assign(id=ids), y))


@pytest.mark.parametrize("model", [WARY[0], WARY[-2]], ids=repr)
@pytest.mark.parametrize("n_rows", [500, 1000])
def test_rare_levels_that_decide_the_class_are_kept(model, n_rows):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        codes = rng.integers(500, size=3000)
        X, y = pd.DataFrame({"product": pd.Categorical(codes)}), rng.integers(2, size=500)[codes]
        fitted = clone(model).set_params(**{"n_estimators": 30} if hasattr(model, "bootstrap") else {})
        assert fitted.fit(X[:n_rows], y[:n_rows]).score(X[:n_rows], y[:n_rows]) > 0.97


@pytest.mark.parametrize("n_classes", [0, 2, 5])
def test_the_agreement_within_levels_is_the_sum_over_all_pairs(n_classes):
    rng = np.random.default_rng(0)
    codes = rng.permutation(np.arange(40).repeat(np.arange(40) % 4 + 1))
    y = (codes + rng.integers(2, size=100)) % (n_classes or 17)
    data = TrainingSet(
        read_training_table(codes[:, None], [0]), (read_labels if n_classes else read_numbers)(y, 100)
    )
    vectors = np.eye(n_classes)[y] if n_classes else rankdata(y)[:, None]
    vectors = (vectors - vectors.mean(axis=0)) / np.sqrt(vectors.var(axis=0).sum())
    pairs = np.triu(codes[:, None] == codes, 1)
    assert tally_levels(data)[0][1:] == pytest.approx((pairs.sum(), (vectors @ vectors.T)[pairs].sum()))


def test_a_table_of_weighted_summaries_keeps_its_one_column():
    X, rates = pd.DataFrame({"zone": [f"zone {k}" for k in range(60)]}), np.arange(60) % 7
    assert hb.ExtraTreesRegressor(**FEW).fit(X, rates, 500 + np.arange(60)).score(X, rates) == 1


def zones(seed, n_rows):
    codes = np.random.default_rng(seed).integers(150, size=n_rows)
    return pd.DataFrame({"zone": [f"zone {k}" for k in codes]}), codes % 5


@pytest.mark.parametrize("kind", [hb.RandomForestRegressor, hb.BaggingRegressor])
def test_a_warm_start_gains_the_levels_that_the_first_rows_lacked(kind):
    model = kind(n_estimators=2, warm_start=True, random_state=0).fit(*zones(0, 200))
    X, y = zones(1, 3000)
    before = model.estimators_[0].predict(X)
    model.set_params(n_estimators=20).fit(X, y)
    assert len(levels_of(model, 0)) == 150
    assert_array_equal(model.estimators_[0].predict(X), before)
    assert model.score(X, y) > 0.97


def test_forests_with_different_levels_can_be_joined():
    one, other = (hb.RandomForestRegressor(2, random_state=0).fit(*zones(seed, 200)) for seed in (0, 1))
    X, _ = zones(2, 1000)
    expected = (one.predict(X) + other.predict(X)) / 2
    one.estimators_ += other.estimators_
    assert one.predict(X) == pytest.approx(expected)


def test_lists_of_levels_follow_their_levels_into_a_longer_list():
    model = hb.DecisionTreeRegressor().fit(*zones(0, 200)).model_
    table = read_training_table(zones(1, 3000)[0])
    schema = replace(table.schema, types={0: table.schema.types[0].keeping(table.schema.types[0].levels[::-1])})
    longer = model.with_schema(schema).scores(table.coded_like(schema))
    assert_array_equal(longer, model.scores(table.coded_like(model.schema)))


def test_a_common_level_among_identifiers_still_teaches():
    X, _ = customers()
    is_guest = np.arange(300) % 3 == 0
    forest = hb.RandomForestClassifier(**FEW).fit(X.assign(id=X["id"].mask(is_guest, "guest")), is_guest)
    assert levels_of(forest, 1) == ("guest",)
    assert forest.predict([{"x": 0, "id": "guest"}, {"x": 0, "id": "new"}]).tolist() == [True, False]


def test_a_toy_table_keeps_its_levels():
    X = pd.DataFrame({"colour": ["red", "green", "blue"]})
    assert hb.ExtraTreesClassifier(**FEW).fit(X, [0, 1, 2]).predict(X).tolist() == [0, 1, 2]


def test_levels_of_rows_without_weight_are_not_kept():
    X = pd.DataFrame({"town": ["Ayr", "Bath", "Cork"] * 9})
    assert levels_of(hb.RandomForestRegressor(**FEW).fit(X, [0, 1, 2] * 9, [1, 1, 0] * 9), 0) == ("Ayr", "Bath")


def shops():
    i = np.arange(120)
    size = pd.Categorical.from_codes(i % 2, ["SHOP small", "SHOP large"], ordered=True)
    X = pd.DataFrame(
        {"town": np.array(["Ayr", "Bath"])[i // 60], "shop": [f"SHOP{k % 5}" for k in i], "size": size}
    )
    return X, i >= 60


@pytest.mark.parametrize("model", STUMPS, ids=repr)
def test_a_model_keeps_no_levels_of_a_column_that_it_never_tests(model):
    X, y = shops()
    fitted = clone(model).fit(X, y)
    assert b"SHOP" not in pickle.dumps(fitted)
    assert fitted.is_categorical_.tolist() == [True, True, False]
    assert_array_equal(pickle.loads(pickle.dumps(fitted)).predict(X), y)


def test_a_warm_start_can_use_columns_that_the_first_trees_did_not():
    X, _ = shops()
    y = X["shop"].str[-1].astype(int) + X["size"].cat.codes + 10 * (X["town"] == "Ayr")
    whole = hb.RandomForestRegressor(20, max_depth=1, max_features=1, oob_score=True, random_state=0).fit(X, y)
    steps = clone(whole).set_params(n_estimators=1, oob_score=False, warm_start=True).fit(X, y)
    assert sum(bool(levels_of(steps, feature)) for feature in range(3)) == 1
    steps.set_params(n_estimators=20, oob_score=True).fit(X, y)
    assert steps.model_.schema == whole.model_.schema
    assert_array_equal(steps.predict(X), whole.predict(X))


def test_forests_that_test_different_columns_can_be_joined():
    X, y = shops()
    one, other = (hb.RandomForestRegressor(1, max_depth=1).fit(X, z) for z in (y, X["shop"] == "SHOP1"))
    expected = (one.predict(X) + other.predict(X)) / 2
    one.estimators_ += other.estimators_
    assert_array_equal(one.predict(X), expected)


def test_a_table_that_was_read_once_is_recoded_for_the_model():
    X, _ = customers()
    X["id"] = X["id"].mask(X.index % 2 == 0, "zed")
    forest = hb.RandomForestClassifier(**FEW).fit(X, X["id"] == "zed")
    assert_array_equal(forest.predict(read_training_table(X)), X["id"] == "zed")


def test_a_surface_shows_the_levels_of_an_untested_column():
    pytest.importorskip("matplotlib")
    X, y = shops()
    tree = hb.DecisionTreeClassifier().fit(X[["town", "shop"]], y)
    labels = hb.plot_decision_surface(tree, X, y).get_yticklabels()
    assert [label.get_text() for label in labels] == [f"SHOP{k}" for k in range(5)]


def branches(effect, n_levels):
    rng = np.random.default_rng(1)
    X = pd.DataFrame(rng.normal(size=(6000, 3))).add_prefix("x")
    codes = rng.integers(n_levels, size=6000)
    z = 1.5 * X["x0"] + X["x1"] + effect * rng.normal(size=n_levels)[codes] + rng.logistic(size=6000)
    return X.assign(branch=pd.Categorical(codes)), z.to_numpy()


def held_out_score(task, X, z):
    if task.endswith("error"):
        tree = hb.DecisionTreeRegressor(criterion=task, ccp_alpha="cv_1se")
        return tree.fit(X[:2000], z[:2000]).score(X[2000:], z[2000:])
    y = np.digitize(z, [0] if task == "two classes" else [-2, 0, 2])
    shares = hb.DecisionTreeClassifier(ccp_alpha="cv_1se").fit(X[:2000], y[:2000]).predict_proba(X[2000:])
    return roc_auc_score(np.eye(y.max() + 1)[y[2000:]], shares)


@pytest.mark.parametrize("task", ["two classes", "four classes", "squared_error", "absolute_error"])
@pytest.mark.parametrize(("effect", "n_levels", "gain"), [(0, 300, -0.01), (0, 1500, -0.01), (3, 150, 0.05)])
def test_a_sized_tree_uses_many_levels_only_if_they_matter(task, effect, n_levels, gain):
    X, z = branches(effect, n_levels)
    assert held_out_score(task, X, z) > held_out_score(task, X.drop(columns="branch"), z) + gain


def best_judged_set(codes, y, w):
    """Try each cut of the order, and leave each row out by working its level's score out again."""
    residuals, prior, levels = y - np.average(y, weights=w), 10 * w.mean(), np.unique(codes)

    def score(rows):
        return w[rows] @ residuals[rows] / (w[rows].sum() + prior)

    scores = np.array([score(codes == level) for level in levels])
    others = np.array([score((codes == codes[i]) & (np.arange(len(y)) != i)) for i in range(len(y))])
    luck, judged = 8 * np.sum((w * residuals) ** 2) / w.sum(), {}
    for cut in np.convolve(np.sort(scores), [0.5, 0.5], "valid"):
        left = np.isin(codes, levels[scores < cut])
        means = [np.average(residuals[side], weights=w[side]) for side in (left, ~left)]
        seen, kept = (w @ (residuals**2 - (residuals - np.where(s, *means)) ** 2) for s in (left, others < cut))
        judged[frozenset(codes[left].tolist())] = min(kept - luck, seen)
    return max(judged, key=judged.get)


@pytest.mark.parametrize("seed", range(6))
def test_the_judged_split_is_that_of_leaving_each_row_out(seed):
    rng = np.random.default_rng(seed)
    codes = np.append(np.arange(60) // 2, rng.integers(30, size=240))
    y, w = 1.5 * rng.normal(size=30)[codes] + rng.normal(size=300), rng.uniform(0.5, 2, 300)
    X = pd.DataFrame({"code": pd.Categorical(codes)})
    leaves = hb.DecisionTreeRegressor(max_depth=1, ccp_alpha="cv").fit(X, y, w).apply(X)
    assert best_judged_set(codes, y, w) in [frozenset(codes[leaves == leaf].tolist()) for leaf in (1, 2)]
