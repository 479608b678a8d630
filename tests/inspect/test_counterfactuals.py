"""The changes that explanations give, against predictions for every threshold and level of a model."""

import re

import numpy as np
import pandas as pd
import pytest
from mixed import classes_of, mixed_table
from scipy import sparse

import hornbeam as hb
from hornbeam.data.table import Table
from hornbeam.inspect.wording.words import count_levels

X, SIGNAL = mixed_table(0, 200)
THREE, TWO = classes_of(SIGNAL), np.where(np.quantile(SIGNAL, 0.8) < SIGNAL, "bad", "good")


def predicted(model, row, feature, values):
    rows = np.tile(row, (len(values), 1))
    rows[:, feature] = values
    return model.predict(Table(rows, model.schema))


def every_value(model, feature):
    if n_levels := count_levels(model.schema, feature):
        return np.arange(n_levels, dtype=float)
    cuts = np.concatenate([[0.0], *(tree.threshold[tree.feature == feature] for tree in model.trees)])
    cuts = cuts[np.isfinite(cuts)]
    return np.concatenate([cuts, np.nextafter(cuts, np.inf)])


@pytest.mark.parametrize(
    ("estimator", "y", "focus"),
    [
        (hb.RandomForestClassifier(7), THREE, None),
        (hb.RandomForestClassifier(7), THREE, "good"),
        (hb.RandomForestClassifier(8, calibrate=True, threshold={"bad": 0.15}), TWO, None),
        (hb.ExtraTreesClassifier(6, costs={("bad", "good"): 3}), THREE, None),
        (hb.BaggingClassifier(hb.C45Classifier(), 4), TWO, None),
        (hb.IsolationForest(5, contamination=0.3), None, None),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_a_forests_changes_are_the_nearest_and_none_is_overlooked(estimator, y, focus):
    model, n_found = estimator.set_params(random_state=0).fit(X, y).model_, 0
    for k, row in enumerate(estimator._read(X[:12], model).values):
        told = hb.explain(estimator, X.iloc[[k]], focus=focus)
        sought = [focus] if focus not in (None, told.prediction) else set(model.classes[0]) - {told.prediction}
        for feature, name in enumerate(X):
            values = every_value(model, feature)
            values, found = (
                values[np.isin(predicted(model, row, feature, values), list(sought))],
                told.changes.get(name),
            )
            assert (found is not None and not np.isnan(found)) == bool(len(values))
            if found is not None:
                n_found += 1
                assert predicted(model, row, feature, [found])[0] in sought
            if len(values) and not np.isnan(row[feature]) and model.schema.type_of(feature).kind != "category":
                assert abs(found - row[feature]) == pytest.approx(np.abs(values - row[feature]).min())
    assert n_found > 5


def test_counts_and_dates_change_by_whole_steps():
    rng = np.random.default_rng(0)
    claims, days = rng.integers(0, 40, (2, 300))
    rows = pd.DataFrame({"claims": claims, "day": (pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")).date})
    model = hb.ExtraTreesClassifier(9, random_state=0).fit(rows, claims + days + rng.normal(0, 6, 300) > 40)
    for k in range(8):
        told, varied = hb.explain(model, rows.iloc[k]), rows.iloc[[k] * 60].assign(claims=np.arange(-10, 50))
        others = varied["claims"][model.predict(varied) != told.prediction]
        np.testing.assert_equal(abs(told.changes.get("claims", np.nan) - claims[k]), abs(others - claims[k]).min())
        for day in re.findall(r"day (?:rose|fell) to ([-\d]+),", str(told)):
            assert model.predict(rows.iloc[[k]].assign(day=pd.Timestamp(day).date())) != told.prediction
    assert "just" not in str(told)


def test_a_range_is_given_where_the_answer_turns_back():
    x = np.arange(200)[:, None] / 8
    model = hb.RandomForestClassifier(3, bootstrap=False).fit(x, (x[:, 0] > 10) & (x[:, 0] < 12))
    assert "If x[0] were > 10.0625 and ≤ 11.9375, it would be True" in str(hb.explain(model, [3.5]))


@pytest.mark.parametrize(
    "model", [hb.RandomForestClassifier(15, random_state=0), hb.DecisionTreeClassifier()], ids=repr
)
def test_columns_change_together_where_none_is_enough(model):
    rows = np.random.default_rng(0).choice([0.15, 0.45, 0.55, 0.85], (2000, 5))
    told = hb.explain(model.fit(rows, (rows[:, :3] > 0.5).all(axis=1)), row := [0.1] * 5)
    assert (told.changes, sorted(told.joint_changes)) == ({}, ["x[0]", "x[1]", "x[2]"])
    assert "A change to 3 columns does:" in told.sentences
    values = [told.joint_changes[f"x[{feature}]"] for feature in range(3)]
    assert model.predict([values + row[3:]]) == [True]
    np.testing.assert_allclose(values, 0.5, atol=0.05)


@pytest.mark.parametrize(
    "estimator",
    [
        hb.DecisionTreeClassifier(),
        hb.C45Classifier(),
        hb.C50Classifier(trials=3),
        hb.RandomForestClassifier(9, random_state=0),
    ],
    ids=repr,
)
def test_each_of_several_changes_is_needed(estimator):
    model, n_found = estimator.fit(X, THREE).model_, 0
    for k, row in enumerate(estimator._read(X[:40], model).values):
        if joint := hb.explain(estimator, X.iloc[[k]], focus="bad").joint_changes:
            features, n_found = [X.columns.get_loc(name) for name in joint], n_found + 1
            rows = np.tile(row, (len(joint) + 1, 1))
            rows[:, features] = list(joint.values())
            rows[np.arange(len(joint)), features] = row[features]
            is_bad = model.predict(Table(np.vstack([row, rows]), model.schema)) == "bad"
            assert (is_bad != is_bad[0]).tolist() == [False] * (len(joint) + 1) + [True]
    assert n_found


def test_a_search_that_finds_nothing_says_only_that():
    model = hb.RandomForestClassifier(3, max_depth=2, threshold={"bad": 0.0}, random_state=0).fit(X, TWO)
    assert hb.explain(model, X.iloc[0]).sentences[-2:] == [
        "No change to one column alters the answer.",
        "A search of changes to up to 5 columns found none either.",
    ]


def test_a_wide_row_of_zeros_gets_true_changes():
    rows = sparse.random(200, 2000, 0.003, "lil", random_state=0)
    rows[:100, 7] = 2.5
    model = hb.RandomForestClassifier(5, max_features=None, random_state=0).fit(rows.tocsr(), np.arange(200) < 100)
    assert hb.explain(model, rows.tocsr()[0]).changes == {"x[7]": 1.25}


def test_gaps_that_are_filled_together_get_round_values():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"age": rng.uniform(20, 50, 900), "visits": rng.integers(0, 9, 900)})
    rows = rows.mask(rng.random(rows.shape) < 0.1)
    model = hb.DecisionTreeClassifier().fit(rows, (rows["age"] < 34.6) & (rows["visits"] < 3))
    told = hb.explain(model, {"age": np.nan, "visits": np.nan})
    assert told.joint_changes == {"age": 34.63, "visits": 2}
    assert set(re.findall(r"were ([\d.]+)", told.sentences[-1])) == {"34.63", "2"}
    assert model.predict(told.joint_changes).tolist() == [True]
