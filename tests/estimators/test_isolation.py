"""The isolation forest, against the paper's definitions."""

import math
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from deployed import ENGINES, run_onnx, run_sql
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn import ensemble
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import hornbeam as hb

RNG = np.random.default_rng(0)
X = np.r_[RNG.normal(size=(570, 4)), RNG.uniform(-6, 6, (30, 4))]
IS_ODD = np.arange(600) >= 570


def usual_length(n):
    return 2 * (math.log(n - 1) + np.euler_gamma) - 2 * (n - 1) / n if n > 2 else n - 1


def goes_right(tree, node, rows):
    feature = tree.feature[node]
    values = rows[:, feature]
    if feature in tree.level_orders:
        values = np.array(
            [value if math.isnan(value) else tree.level_orders[feature][int(value)] for value in values]
        )
    return np.where(np.isnan(values), tree.missing[node] == 1, values > tree.threshold[node])


def path_length(tree, drawn, row, features=slice(None)):
    """Walk a row down, and the drawn rows with it. Only the tree's tests are read, and none of its numbers."""
    node, depth, limit = 0, 0, math.ceil(math.log2(len(drawn)))
    while tree.feature[node] >= 0:
        sides, [side] = goes_right(tree, node, drawn), goes_right(tree, node, row[None])
        if sides.any() and not sides.all():
            depth += 1
        elif side != sides[0]:  # a guard has caught the row
            assert depth == 0
            counts = pd.Series(drawn[:, tree.feature[node]]).value_counts()
            return 1 + usual_length(1 + (counts == 1).sum() * (tree.feature[node] in tree.level_orders))
        node, drawn = tree.child[node] + side, drawn[sides == side]
    assert depth == limit or (depth < limit and len(pd.DataFrame(drawn[:, features]).drop_duplicates()) == 1)
    return depth + usual_length(len(drawn))


def shops(n_rows, seed=0):
    """Return a table with every kind of column, of which one has gaps."""
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "size": rng.normal(50, 5, n_rows),
            "age": np.where(rng.random(n_rows) < 0.3, np.nan, rng.normal(size=n_rows)),
            "town": pd.Series(
                rng.choice(list("abcdef"), n_rows, p=[0.4, 0.3, 0.1, 0.1, 0.09, 0.01]), dtype=object
            ),
            "side": pd.Series(rng.choice(["left", "right"], n_rows), dtype=object),
            "day": pd.Timestamp("2020") + pd.to_timedelta(rng.integers(0, 365, n_rows), "D"),
            "fee": 0.1,
            "country": pd.Series("Peru", range(n_rows), object),
            "is_shut": False,
        }
    )


ODDITIES = [
    ("size", 500.0),
    ("size", -500.0),
    ("size", np.nan),
    ("town", "z"),
    ("side", "middle"),
    ("side", None),
    ("day", pd.Timestamp("1970")),
    ("fee", 0.2),
    ("fee", 0.0),
    ("country", "Chile"),
    ("is_shut", True),
]


def with_oddities(table):
    table = table.copy()
    for row, (name, value) in enumerate(ODDITIES):
        table.loc[row, name] = value
    return table


@pytest.mark.parametrize(
    "settings",
    [{}, {"max_samples": 50}, {"max_samples": 2}, {"bootstrap": True}, {"max_samples": 1.0, "max_features": 0.5}],
)
@pytest.mark.parametrize("weights", [None, np.arange(600) % 2, np.arange(600) % 3])
def test_scores_follow_from_path_lengths(settings, weights):
    table, new = shops(600), with_oddities(shops(20, 1))
    forest = hb.IsolationForest(7, random_state=0, **settings).fit(table, sample_weight=weights)
    old, rows = (forest._read(part, forest.model_).values for part in (table, new))
    trees = zip(forest.model_.trees, forest.estimators_samples_, forest.estimators_features_, strict=True)
    lengths = np.mean([[path_length(tree, old[drawn], row, own) for row in rows] for tree, drawn, own in trees], 0)
    assert_allclose(forest.score_samples(new), -(2 ** -(lengths / usual_length(forest.max_samples_))), rtol=1e-6)
    members = zip(forest.estimators_, forest.estimators_features_, strict=True)
    assert_allclose(np.mean([tree.predict(new.iloc[:, own]) for tree, own in members], axis=0), lengths, rtol=1e-6)
    for drawn in forest.estimators_samples_:
        assert weights is None or weights[drawn].all()
        assert forest.bootstrap or len(set(drawn)) == len(drawn)


def test_rows_columns_and_thresholds_are_drawn_evenly():
    table = np.c_[np.arange(40.0), np.zeros(40), np.arange(40.0) % 2]
    forest = hb.IsolationForest(2000, max_samples=10, random_state=0).fit(table)
    assert stats.chisquare(np.bincount(np.concatenate(forest.estimators_samples_))).pvalue > 0.01
    features, shares = [], []
    for tree, drawn in zip(forest.model_.trees, forest.estimators_samples_, strict=True):
        first = np.flatnonzero(tree.n_rows == 10)[-1]  # below the guards
        values = table[drawn, tree.feature[first]]
        features.append(tree.feature[first])
        shares.append((tree.threshold[first] - values.min()) / np.ptp(values))
    assert_allclose(np.bincount(features) / 2000, [0.5, 0, 0.5], atol=0.04)
    assert stats.kstest(shares, "uniform").pvalue > 0.01


@pytest.mark.parametrize("bootstrap", [False, True])
def test_rows_are_drawn_in_proportion_to_their_weights(bootstrap):
    weights = np.arange(601) % 4
    forest = hb.IsolationForest(500, max_samples=10, bootstrap=bootstrap, random_state=0)
    drawn = np.concatenate(forest.fit(np.r_[X, X[:1]], sample_weight=weights).estimators_samples_)
    assert_allclose(np.bincount(weights[drawn]) / len(drawn), np.arange(4) / 6, atol=0.02)
    assert weights[drawn].all()


@pytest.mark.parametrize("weights", [[1e30, *[1] * 599], [1e4, *[1] * 599], 0.5 ** np.arange(600)])
def test_a_few_heavy_rows_make_the_draws_small(weights):
    forest = hb.IsolationForest(random_state=0).fit(X, sample_weight=weights)
    assert all(len(set(drawn)) == forest.max_samples_ < 40 and 0 in drawn for drawn in forest.estimators_samples_)


@pytest.mark.parametrize(("n_rows", "max_samples"), [(200, "auto"), (600, 1.0)])
def test_weights_count_where_a_tree_could_draw_every_row(n_rows, max_samples):
    is_light = np.arange(n_rows) % 2
    table = X[:n_rows] + 20 * is_light[:, None]
    forest = hb.IsolationForest(max_samples=max_samples, random_state=0)
    assert forest.fit(table, sample_weight=np.full(n_rows, 0.1)).max_samples_ == n_rows
    assert forest.fit(table, sample_weight=np.where(is_light, 1e-6, 1)).max_samples_ == n_rows // 2
    assert (forest.predict(table[1::2]) == -1).all()


def test_an_inner_node_holds_the_mean_and_variance_of_its_rows_lengths():
    forest = hb.IsolationForest(1, random_state=0).fit(X)
    [tree], lengths = forest.model_.trees, forest[0].predict(X[forest.estimators_samples_[0]])
    assert_allclose([tree.node_values()[0, 0], tree.impurity[0]], [lengths.mean(), lengths.var()])


@pytest.mark.parametrize("is_in_training", [False, True])
@pytest.mark.parametrize(("name", "value"), ODDITIES)
def test_a_strange_value_makes_a_row_odd_and_is_named(name, value, is_in_training):
    table = shops(3000)
    strange = table.copy()
    strange.loc[:4, name] = value
    forest = hb.IsolationForest(random_state=0).fit(strange if is_in_training else table)
    usual, odd = -forest.score_samples(table), -forest.score_samples(strange[:5])
    assert (odd > usual[:5] + 0.04).all()
    assert np.median(odd) > np.quantile(usual, 0.9)
    sentences = hb.explain(forest, strange.iloc[0]).sentences
    assert sentences[3].startswith(f"  {name} is ")


def test_rarer_levels_and_rarer_gaps_are_odder():
    rng, shares = np.random.default_rng(0), [0.6, 0.3, 0.08, 0.018, 0.002]
    table = pd.DataFrame({"level": rng.choice(list("cabed"), 5000, p=shares), "x": rng.normal(size=5000)})
    forest = hb.IsolationForest(300, random_state=0).fit(table)
    assert (np.diff(forest.score_samples(pd.DataFrame({"level": list("cabed"), "x": 0.0}))) < 0).all()
    assert len({tuple(tree.level_orders[0]) for tree in forest.model_.trees}) > 10
    scores = []
    for share in (0.5, 0.05, 0.005, 0):
        holed = table.assign(x=table.x.mask(rng.random(5000) < share))
        scores += [*forest.fit(holed).score_samples([{"level": "c", "x": None}])]
    assert scores[0] > -0.5 > scores[1] > max(scores[2:])


def test_identifiers_and_empty_columns_change_nothing():
    table, new = shops(500), shops(50, 1)
    expected = hb.IsolationForest(random_state=0).fit(table).score_samples(new)
    forest = hb.IsolationForest(random_state=0).fit(table.assign(id=[f"p{k}" for k in range(500)], note=np.nan))
    assert_array_equal(forest.score_samples(new.assign(id="new", note=1.0)), expected)
    only = hb.IsolationForest().fit(pd.DataFrame({"id": [f"p{k}" for k in range(500)]}))
    assert only.score_samples([{"id": "p1"}]) == -0.5


def test_a_constant_in_float32_is_the_same_constant():
    table = np.c_[X, np.full(600, 0.1)]
    forest = hb.IsolationForest(random_state=0).fit(table)
    assert_allclose(forest.score_samples(table.astype(np.float32)), forest.score_samples(table), atol=0.005)


@pytest.mark.parametrize("column", [[-1.7e308, 1.7e308, 0], [0, 5e-324, 1e-323], [1, np.nextafter(1, 2), np.nan]])
def test_extreme_numbers(column, tmp_path):
    rows = np.array(column)[:, None]
    forest = hb.IsolationForest(20, random_state=0).fit(rows)
    hb.save(forest, tmp_path / "model.hbm")
    lengths = np.array([np.mean([path_length(tree, rows, row) for tree in forest.model_.trees]) for row in rows])
    assert_allclose(hb.load(tmp_path / "model.hbm").score_samples(rows), -(2 ** -(lengths / usual_length(3))))


def test_a_member_that_float32_would_change_is_not_converted():
    with pytest.raises(ValueError, match="one in scikit-learn's float32"):
        hb.to_sklearn(hb.IsolationForest(1, random_state=0).fit(1e9 + X)[0])
    member = hb.IsolationForest(1, random_state=0).fit(X)[0]
    assert_allclose(hb.to_sklearn(member).predict(X), member.predict(X))


@pytest.mark.parametrize("engine", ENGINES)
def test_exports_catch_the_same_oddities(engine):
    forest, new = (
        hb.IsolationForest(20, contamination=0.1, random_state=0).fit(shops(600)),
        with_oddities(shops(60, 1)),
    )
    predicted, scores = run_onnx(forest, new) if engine == "onnx" else run_sql(engine, forest, new)
    assert_array_equal(predicted[:, 0], forest.predict(new))
    assert_allclose(scores[:, 0], -forest.score_samples(new), rtol=1e-12)


def test_it_ranks_rows_as_scikit_learns_does():
    ours, theirs = (m.IsolationForest(random_state=0).fit(X).score_samples(X) for m in (hb, ensemble))
    assert np.corrcoef(ours, theirs)[0, 1] > 0.97
    assert abs(ours.mean() - theirs.mean()) < 0.01
    assert roc_auc_score(IS_ODD, -ours) > 0.97


@pytest.mark.parametrize("weights", [None, np.arange(600) % 2, 1 + np.arange(600) % 3])
def test_contamination_is_the_share_of_outliers(weights):
    forest = hb.IsolationForest(contamination=0.1, random_state=0).fit(X, sample_weight=weights)
    assert np.average(forest.predict(X) == -1, weights=weights) == pytest.approx(0.1, abs=0.004)
    assert_array_equal(forest.predict(X) == -1, forest.decision_function(X) < 0)


@pytest.mark.parametrize("n_rows", [1, 2, 3, 77, 300])
def test_rows_that_nothing_tells_apart_are_no_outliers(n_rows):
    forest = hb.IsolationForest(random_state=0).fit(np.ones((n_rows, 2)))
    assert forest.offset_ == -0.5
    assert forest.score_samples([[1, 1], [5, 0]]).tolist() == [-0.5, -0.5]
    assert forest.predict([[1, 1], [5, 0]]).tolist() == [1, 1]


def test_threads_layouts_progress_and_warm_starts_change_nothing(capsys):
    table = np.where(X > 1, np.nan, X * (X > -0.5)).astype(np.float32)
    expected = hb.IsolationForest(500, random_state=0, n_jobs=1).fit(table).score_samples(table)
    warm = hb.IsolationForest(5, random_state=0, warm_start=True).fit(table)
    first = warm[0]
    assert_array_equal(warm.set_params(n_estimators=500).fit(table).score_samples(table), expected)
    assert warm[0] is first
    assert len(warm) == 500
    for given in (sparse.csc_array(table), np.asfortranarray(table, np.float64)):
        assert_array_equal(
            hb.IsolationForest(500, random_state=0, n_jobs=2).fit(given).score_samples(table), expected
        )
    assert_array_equal(
        hb.IsolationForest(500, random_state=0, verbose=1).fit(table).score_samples(table), expected
    )
    assert "500/500" in capsys.readouterr().err


def test_a_warm_start_learns_new_levels():
    forest = hb.IsolationForest(10, random_state=0, warm_start=True).fit(shops(300))
    later = shops(300, 1).assign(side="middle")
    before = forest.score_samples(later[:9])
    members = forest.estimators_
    forest.set_params(n_estimators=100).fit(later)
    assert (forest.score_samples(later[:9]) > before).all()
    assert_array_equal(forest[0].predict(later[:9]), members[0].predict(later[:9]))


def test_the_same_trees_grow_with_the_jit_off():
    script = """if True:
        import numpy as np, hornbeam as hb
        X = np.random.default_rng(0).normal(size=(99, 3))
        X[:, 0], X[::9, 1] = X[:, 0].round(), np.nan
        for weights in (None, np.arange(99) % 3):
            forest = hb.IsolationForest(4, max_samples=40, categorical_features=[0], random_state=0)
            print(forest.fit(X, sample_weight=weights).score_samples(X).round(9).tolist())
    """
    plain, compiled = (
        subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"NUMBA_DISABLE_JIT": off})
        for off in "10"
    )
    assert plain == compiled


def test_groups_are_refused():
    with pytest.raises(ValueError, match="IsolationForest holds no rows out, so takes no groups"):
        hb.IsolationForest().fit(X, groups=np.arange(600) // 3)


def test_infinity_is_refused_in_a_row_that_no_tree_draws():
    with pytest.raises(ValueError, match="infinite in row 600"):
        hb.IsolationForest(1, max_samples=2, random_state=0).fit(np.r_[X, [[0, np.inf, 0, 0]]])


def expected_failures(_):
    names = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    return dict.fromkeys(names, "a row of weight 2 is drawn as one row, and its two copies one by one")


@parametrize_with_checks([hb.IsolationForest(10, random_state=0)], expected_failed_checks=expected_failures)
def test_estimator_checks(estimator, check):
    check(estimator)
