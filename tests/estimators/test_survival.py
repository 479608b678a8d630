"""Survival forests, against the plain definitions of their estimates, split statistic and scores."""

import pickle
from itertools import product

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from deployed import assert_same
from mixed import mixed_table
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

import hornbeam as hb
from hornbeam.learn.survival_metrics import concordance

TIMES = [3.0, 0.0, 1.0, 0.45, 1.0, 99.0]


def followed(signal, seed=0, digits=1):
    rng = np.random.default_rng(seed)
    failure, leaving = rng.exponential(np.exp(-np.asarray(signal))), rng.exponential(2, len(signal))
    return pd.DataFrame({"time": np.minimum(failure, leaving).round(digits), "event": failure <= leaving})


X, SIGNAL = mixed_table(0, 400)
Y = followed((SIGNAL - SIGNAL.mean()) / SIGNAL.std())


def plain_steps(y, weights, until):
    """The share of those at risk who fail, at each time of an event."""
    time, event = y["time"].to_numpy(), y["event"].to_numpy()
    times = np.unique(time[event & (weights > 0) & (time <= until)])
    return np.array([weights[event & (time == at)].sum() / weights[time >= at].sum() for at in times])


def plain_statistic(y, weights, is_left):
    expected = weights * [plain_steps(y, weights, time).sum() for time in y["time"]]
    left, right = expected[is_left].sum(), expected[~is_left].sum()
    return (weights[is_left] @ y["event"][is_left] - left) ** 2 * (1 / left + 1 / right) if left and right else 0.0


def plain_concordance(y, risks, weights):
    right = pairs = 0.0
    for one, other in product(zip(y["time"], y["event"], risks, weights, strict=True), repeat=2):
        if one[1] and (one[0] < other[0] or (one[0] == other[0] and not other[1])):
            pairs += one[3] * other[3]
            right += one[3] * other[3] * ((one[2] > other[2]) + (one[2] == other[2]) / 2)
    return right / pairs


def plain_brier(y, weights, curves_at):
    time, event = y["time"].to_numpy(), y["event"].to_numpy()

    def followed_past(limit, inclusive):
        leavings = np.unique(time[~event & ((time <= limit) if inclusive else (time < limit))])
        left = [weights[~event & (time == at)].sum() for at in leavings]
        return np.prod([1 - n / (n + weights[time > at].sum()) for n, at in zip(left, leavings, strict=True)])

    horizon = min(at for at in time if weights[time <= at].sum() >= 0.9 * weights.sum())
    times, scores = np.linspace(0.01, 0.99, 50) * horizon, []
    before = np.array([followed_past(at, False) for at in time])
    for at, curve in zip(times, curves_at(times).T, strict=True):
        losses = np.where(time <= at, event * curve**2 / before, (1 - curve) ** 2 / followed_past(at, True))
        scores.append(np.average(losses, weights=weights))
    return np.mean(scores)


@pytest.mark.parametrize("settings", [{}, {"bootstrap": False, "max_depth": 2}, {"min_samples_leaf": 1}], ids=str)
def test_curves_are_means_of_the_leaves_estimates(settings):
    weights = np.random.default_rng(0).choice([0, 0.3, 1, 7], len(Y))
    forest = hb.SurvivalForest(3, random_state=0, **settings).fit(X, Y, weights)
    leaves, rows = forest.apply(X), range(0, 400, 25)
    counts = [
        np.bincount(drawn, minlength=len(Y)) * (1 if forest.bootstrap else weights)
        for drawn in forest.estimators_samples_
    ]
    for row, hazards, survivals in zip(
        rows,
        forest.predict_cumulative_hazard(X[::25], TIMES),
        forest.predict_survival(X[::25], TIMES),
        strict=True,
    ):
        for time, hazard, survival in zip(TIMES, hazards, survivals, strict=True):
            steps = [plain_steps(Y, counts[k] * (leaves[:, k] == leaves[row, k]), time) for k in range(3)]
            assert hazard == pytest.approx(np.mean([own.sum() for own in steps]))
            assert survival == pytest.approx(np.mean([np.prod(1 - own) for own in steps]))


@pytest.mark.parametrize(("seed", "n_rows", "digits"), [(0, 40, 0), (1, 120, 1), (2, 120, 6), (3, 600, 1)])
def test_each_split_has_the_greatest_statistic_of_its_own_node(seed, n_rows, digits):
    rng = np.random.default_rng(seed)
    rows = np.column_stack([rng.integers(0, 4, n_rows), rng.normal(size=n_rows).round(1 - (n_rows > 200))])
    y, weights = followed(rows[:, 0] / 2 + rows[:, 1], seed, digits), rng.choice([1, 2.5], n_rows) ** (seed % 2)
    forest = hb.SurvivalForest(
        1, bootstrap=False, max_features=None, max_depth=3, min_samples_leaf=4, random_state=0
    )
    member = forest.fit(rows, y, weights).estimators_[0]
    tree, paths = member.tree_, member.decision_path(rows).toarray().T > 0
    assert tree.node_count > 5
    for node in np.flatnonzero(tree.feature >= 0):
        own, case = rows[paths[node]], (y[paths[node]], weights[paths[node]])
        cuts = [column <= value for column in own.T for value in np.unique(column)]
        best = max(plain_statistic(*case, cut) for cut in cuts if 4 <= cut.sum() <= len(cut) - 4)
        assert plain_statistic(*case, own[:, tree.feature[node]] <= tree.threshold[node]) == pytest.approx(
            best, rel=1e-6
        )
        assert tree.weighted_n_node_samples[node] == pytest.approx(case[1].sum())


def test_the_risk_is_the_expected_events_over_those_that_happened():
    forest = hb.SurvivalForest(5, random_state=0).fit(X, Y)
    assert_allclose(
        forest.predict(X), forest.predict_cumulative_hazard(X, Y["time"]).sum(axis=1) / Y["event"].sum()
    )
    assert_allclose(hb.SurvivalForest(1, bootstrap=False, min_samples_leaf=999).fit(X, Y).predict(X), 1)


def test_threads_sparse_input_and_files_agree(tmp_path):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(4000, 4)) * (rng.random((4000, 4)) < 0.6)
    y = followed(rows[:, 0], digits=3)
    forest = hb.SurvivalForest(20, oob_score=True, random_state=0, n_jobs=1).fit(rows, y)
    hb.save(forest, tmp_path / "m.hbm")
    threaded = clone(forest).set_params(n_jobs=3).fit(sparse.csr_array(rows), y)
    for other in (threaded, hb.load(tmp_path / "m.hbm"), pickle.loads(pickle.dumps(forest))):
        assert_array_equal(other.predict_survival(rows, TIMES), forest.predict_survival(rows, TIMES))
        assert_array_equal(other.predict(rows), forest.predict(rows))
        assert hb.evaluate(other, rows, y).baseline == hb.evaluate(forest, rows, y).baseline
    assert_array_equal(forest.predict_survival(rows[7:8], 1), forest.predict_survival(rows, [1])[7])
    assert forest.predict_survival(rows[:2]).shape == (2, len(forest.event_times_))


@pytest.mark.parametrize(
    "y",
    [
        np.array(list(zip(Y["event"], Y["time"], strict=True)), [("Status", bool), ("Days", float)]),
        Y.rename(columns=str.upper).astype(float),
        Y.rename(columns={"time": "days", "event": "died"}).astype({"died": "Int64"}),
        Y.to_dict("list"),
        Y.to_numpy(float),
    ],
    ids=["records", "upper case", "other names", "dict", "array"],
)
def test_forms_of_the_target(y):
    forest = hb.SurvivalForest(3, random_state=0)
    assert_array_equal(clone(forest).fit(X, y).predict(X), forest.fit(X, Y).predict(X))


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (Y.assign(time=Y["time"].mask(Y.index == 3, -2)), "The time 'time' is negative in row 3"),
        (Y.assign(time=Y["time"].mask(Y.index == 3)), "NaN in row 3"),
        (Y.assign(time=pd.Timestamp(0)), "dates or durations"),
        (Y.assign(event=0), "no events"),
        (Y.assign(event=Y["event"] * 0 + 2), "The event 'event' is 2 in row 0"),
        (Y.assign(event="dead"), "The event 'event' is 'dead' in row 0"),
        (Y.assign(event=np.nan), "The event 'event' is nan in row 0"),
        (Y[1:], "X has 400 rows"),
        (Y["time"], "needs a time and an event"),
        (pd.DataFrame({"a": Y["time"], "b": 2}), "not clear which is the time"),
        (Y.assign(entry=1), "the column 'entry' beside its time and event"),
        ((Y["time"], Y["event"]), r"y has shape \(2, 400\)"),
        (None, "requires y"),
    ],
)
def test_bad_targets(y, message):
    with pytest.raises(ValueError, match=message):
        hb.SurvivalForest(2).fit(X, y)


def test_other_bad_input():
    forest, rows = hb.SurvivalForest(2).fit(X, Y), np.arange(400.0)[:, None]
    for times, message in [
        (-1, "negative"),
        *((times, "a finite number or a list") for times in ([np.nan], np.inf, [], ["a"], pd.Timedelta(days=1))),
    ]:
        with pytest.raises(ValueError, match=message):
            forest.predict_survival(X, times)
    with pytest.raises(ValueError, match="no events"):
        forest.fit(X, Y, sample_weight=~Y["event"])
    with pytest.raises(ValueError, match="infinite in row 5"):
        forest.fit(np.where(rows == 5, np.inf, rows), Y)
    with pytest.raises(TypeError, match="takes a SurvivalForest"):
        hb.plot_survival(hb.DecisionTreeRegressor().fit(rows, Y["time"]), rows)
    with pytest.raises(ValueError, match="SurvivalForest"):
        hb.to_sklearn(forest)
    with pytest.raises(ValueError, match="cannot bag a SurvivalForest"):
        hb.BaggingRegressor(forest).fit(rows, Y.astype(float))


@pytest.mark.parametrize("seed", range(4))
def test_concordance(seed):
    rng = np.random.default_rng(seed)
    y, risks, weights = followed(np.zeros(60), seed, seed % 2), rng.integers(0, 9, 60), rng.choice([0, 1, 2.5], 60)
    assert concordance(y.to_numpy(float), risks, weights) == pytest.approx(plain_concordance(y, risks, weights))
    assert np.isnan(concordance(y.assign(event=0).to_numpy(float), risks))


def test_scores_on_new_rows_and_out_of_bag():
    forest, rows, y = hb.SurvivalForest(30, oob_score=True, random_state=0).fit(X[:300], Y[:300]), X[300:], Y[300:]
    weights, ones = np.random.default_rng(0).choice([1, 2.5], 100), np.ones(300)
    scores = hb.evaluate(forest, rows, y, weights)
    assert scores.metrics == pytest.approx(
        {
            "concordance": plain_concordance(y, forest.predict(rows), weights),
            "integrated_brier": plain_brier(y, weights, lambda times: forest.predict_survival(rows, times)),
        }
    )
    overall = np.vectorize(lambda time: np.prod(1 - plain_steps(Y[:300], ones, time)))
    assert scores.baseline == pytest.approx(
        {"concordance": 0.5, "integrated_brier": plain_brier(y, weights, overall)}
    )
    assert forest.score(rows, y, weights) == scores.metrics["concordance"] > 0.65
    assert "integrated Brier score" in repr(scores)
    assert forest.oob_score_ == pytest.approx(plain_concordance(Y[:300], forest.oob_prediction_, ones))
    left_out = np.array([np.bincount(drawn, minlength=300) == 0 for drawn in forest.estimators_samples_])

    def out_of_bag(times):
        curves = [clone(forest)._adopt(tree._fit).predict_survival(X[:300], times) for tree in forest.estimators_]
        return np.einsum("tij,ti->ij", curves, left_out / left_out.sum(axis=0))

    assert hb.evaluate(forest, X[:300], Y[:300]).metrics == pytest.approx(
        {"concordance": forest.oob_score_, "integrated_brier": plain_brier(Y[:300], ones, out_of_bag)}
    )


def test_importances_find_the_columns_that_matter():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {"dose": rng.normal(size=3000), "ward": rng.choice(list("abcdef"), 3000), "noise": rng.random(3000)}
    )
    y = followed(rows["dose"] + rows["ward"].isin(["b", "e"]), digits=2)
    forest = hb.SurvivalForest(30, random_state=0).fit(rows[:2000], y[:2000])
    for found in (
        hb.permutation_importance(forest, rows[2000:], y[2000:]),
        hb.oob_importance(forest, rows[:2000], y[:2000]),
    ):
        dose, ward, noise = found["importance"] / found["std_error"]
        assert min(dose, ward) > 3 > noise
    assert forest.feature_importances_.argmax() == 0


def test_whole_groups_are_drawn():
    groups = np.arange(400) // 8
    for drawn in hb.SurvivalForest(3).fit(X, Y, groups=groups).estimators_samples_:
        assert not np.ptp(np.bincount(drawn, minlength=400).reshape(-1, 8), axis=1).any()


def test_a_warm_start_gives_the_forest_of_one_fit():
    forest = hb.SurvivalForest(2, warm_start=True, oob_score=True, random_state=0)
    with pytest.warns(UserWarning, match="OOB"):
        forest.fit(X, Y)
    forest.set_params(n_estimators=30).fit(X, Y)
    assert_array_equal(forest.predict_survival(X, TIMES), clone(forest).fit(X, Y).predict_survival(X, TIMES))


def test_it_is_read_like_any_forest():
    rows = X[["size", "grade"]]
    forest = (
        GridSearchCV(hb.SurvivalForest(4, random_state=0), {"max_depth": [1, 3]}, cv=2)
        .fit(rows, Y)
        .best_estimator_
    )
    risks, parts = forest.predict(rows), hb.shap_values(forest, rows)
    assert_allclose(parts.values.sum(axis=1) + parts.base_values, risks)
    told = hb.explain(forest, rows[:1])
    assert told.prediction == risks[0]
    assert "The risk is" in str(told)
    assert len(hb.partial_dependence(forest, rows, "size", n_points=3)) >= 3
    assert hb.draw(forest.estimators_[0]).svg.startswith("<svg")
    for engine in ("sqlite", "duckdb", "onnx"):
        assert_same(engine, forest, rows)
    for held_out in (None, True):
        page = hb.report(forest, rows, Y, held_out=held_out).html
        assert "Survival by predicted risk" in page
        assert "squared error" not in page


def test_the_plot_shows_the_predicted_curves():
    forest = hb.SurvivalForest(4, random_state=0).fit(X, Y)
    ax = hb.plot_survival(forest, X[5:7], labels=["$a$", "_b"])
    assert [text.get_text().strip() for text in ax.get_legend().get_texts()] == ["$a$", "_b", "all training rows"]
    times, curve = ax.lines[1].get_data()
    assert_array_equal(curve, forest.predict_survival(X[6:7], times)[0])
    ax = hb.plot_survival(forest, X[:20], [1, 2], hazard=True)
    assert_array_equal(
        [line.get_ydata() for line in ax.lines[:-1]], forest.predict_cumulative_hazard(X[:20], [1, 2])
    )
    assert_allclose(ax.lines[-1].get_ydata(), [plain_steps(Y, np.ones(400), time).sum() for time in (1, 2)])
    plt.close("all")
