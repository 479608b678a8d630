"""Partial dependence and permutation importance, against predicting a changed table."""

import datetime

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from mixed import HOSTILE, classes_of, mixed_table
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LinearRegression

import hornbeam as hb
from hornbeam.data.schema import ColumnType
from hornbeam.inspect.explaining import dependence, permutation
from hornbeam.inspect.pictures.ticks import ticks

X, SIGNAL = mixed_table(0, 200)
X["wait"] = pd.to_timedelta(SIGNAL.round(1), "h")
X["at"] = [datetime.time(int(2 * number), 30) for number in SIGNAL]
X["day"] = [datetime.date(2020, 1, 1) + datetime.timedelta(int(50 * number)) for number in SIGNAL]
LABELS, WEIGHTS = classes_of(SIGNAL), np.arange(200) % 3 * 1.0


@pytest.fixture(autouse=True)
def closing_figures():
    yield
    plt.close("all")


@pytest.mark.parametrize(
    "model",
    [
        hb.RandomForestClassifier(9, calibrate=True, random_state=0),
        hb.ExtraTreesRegressor(5, max_features=2, random_state=0),
        hb.BaggingClassifier(hb.C45Classifier(), 6, max_features=2, random_state=0),
        hb.C50Classifier(rules=True),
        hb.DecisionTreeRegressor(max_depth=1),
    ],
)
def test_every_type_of_column_in_its_own_values(model, monkeypatch):
    monkeypatch.setattr(dependence, "_BLOCK_CELLS", 5000)
    classifies = hasattr(model, "predict_proba")
    predict = getattr(model.fit(X, LABELS if classifies else SIGNAL), "predict_proba", model.predict)
    for name in X:
        table = hb.partial_dependence(model, X, name, WEIGHTS, n_points=12)
        assert (table.index.name, table.index.hasnans) == (name, X[name].hasnans)
        assert list(table) == (list(model.classes_) if classifies else ["prediction"])
        assert 2 <= len(known := table.index.dropna()) <= 12
        assert set(known) <= set(pd.to_datetime(X[name]) if name == "day" else X[name].dropna())
        expected = [np.average(predict(X.assign(**{name: value})), 0, WEIGHTS) for value in table.index]
        np.testing.assert_allclose(table, np.reshape(expected, table.shape), atol=1e-12)
        given = hb.partial_dependence(model, X, name, WEIGHTS, values=table.index[::-1])
        np.testing.assert_allclose(given, table[::-1], atol=1e-12)


def test_sparse_rows_and_several_outputs():
    rows = np.random.default_rng(0).integers(-2, 4, (100, 3)).clip(0) * 1.0
    y = np.column_stack([rows.sum(axis=1), rows[:, 1] * rows[:, 2]])
    model = hb.RandomForestRegressor(3, random_state=0).fit(rows, y)
    table = hb.partial_dependence(model, sparse.csr_array(rows), 1, output=1)
    expected = [model.predict(np.where([0, 1, 0], value, rows))[:, 1].mean() for value in range(4)]
    assert table["prediction"].to_dict() == pytest.approx(dict(enumerate(expected)))
    pd.testing.assert_frame_equal(
        hb.permutation_importance(model, sparse.csr_array(rows), y), hb.permutation_importance(model, rows, y)
    )


@pytest.mark.parametrize(
    ("feature", "options", "message"),
    [
        ("Size", {}, "Did you mean 'size'"),
        (9, {}, "one position below 9"),
        (["size", "grade"], {}, "one position"),
        ("grade", {"values": ["goood"]}, "Did you mean 'good'"),
        ("size", {"values": ["big"]}, "'size' holds 'big'"),
        ("size", {"values": [np.inf]}, "no value inf"),
        ("size", {"values": 3}, "a sequence"),
        ("size", {"n_points": 1}, "n_points"),
    ],
)
def test_refusals(feature, options, message):
    with pytest.raises(ValueError, match=message):
        hb.partial_dependence(hb.ExtraTreesRegressor(3, random_state=0).fit(X, SIGNAL), X, feature, **options)


@pytest.mark.parametrize("name", X)
def test_a_plot_has_the_tables_means_and_no_ticks_that_overlap(name):
    model = hb.RandomForestClassifier(5, random_state=0).fit(X, LABELS)
    ax = hb.plot_partial_dependence(model, X, name, focus="bad")
    is_sideways = name in (HOSTILE, "grade", "flag")
    drawn = ax.lines[0].get_data()[0 if is_sideways else 1]
    assert sorted(drawn) == pytest.approx(sorted(hb.partial_dependence(model, X, name)["bad"]))
    if not is_sideways:
        ax.figure.draw_without_rendering()
        boxes = [text.get_window_extent() for text in ax.get_xticklabels()]
        assert len(boxes) > 1
        assert [box.count_overlaps(boxes) for box in boxes] == [1] * len(boxes)


def microseconds(text):
    return pd.Timestamp(text).value / 1000


@pytest.mark.parametrize(
    ("low", "high", "column", "texts"),
    [
        (0.0137, 0.0923, ColumnType(), ["0.02", "0.04", "0.06", "0.08"]),
        (-123456, 234567, ColumnType(), ["-100,000", "0", "100,000", "200,000"]),
        (1901, 2015, ColumnType(), ["1920", "1940", "1960", "1980", "2000"]),
        (0, 3.3e9, ColumnType(), ["0", "1e9", "2e9", "3e9"]),
        ("2001-03-01", "2004-06-01", ColumnType("date"), ["2002", "2003", "2004"]),
        ("2014-05-02", "2015-05-27", ColumnType("date"), ["2014-09", "2015-01", "2015-05"]),
        ("2024-03-20 14:00", "2024-03-23 10:00", ColumnType("datetime", time_zone="Asia/Tokyo"), None),
        (3.7e9, 7.1e10, ColumnType("time"), ["06:00", "12:00", "18:00"]),
        (0, 3e10, ColumnType("duration"), ["0 h", "2 h", "4 h", "6 h", "8 h"]),
    ],
)
def test_ticks_are_round(low, high, column, texts):
    found = ticks(*(microseconds(end) if isinstance(end, str) else end for end in (low, high)), 40, column)
    if column.time_zone:
        assert found == [(microseconds(f"2024-03-{day} 00:00+09:00"), f"2024-03-{day}") for day in (21, 22, 23)]
    else:
        assert [text for _, text in found] == texts


@pytest.mark.parametrize("weights", [None, np.arange(60) % 4 * 1.0])
@pytest.mark.parametrize("model", [hb.RandomForestRegressor(5, random_state=0), hb.C45Classifier(rules=True)])
def test_permutation_importance_tends_to_the_mean_over_all_pairs_of_rows(model, weights, monkeypatch):
    monkeypatch.setattr(permutation, "_BLOCK_CELLS", 9000)
    classifies, rows = hasattr(model, "predict_proba"), X.iloc[:, :6]
    y = LABELS if classifies else SIGNAL
    model, rows, y = clone(model).fit(rows[60:], y[60:]), rows[:60], y[:60]

    def loss(table):
        if classifies:
            return np.average(
                ((model.predict_proba(table) - (y[:, None] == model.classes_)) ** 2).sum(1), 0, weights
            )
        return np.average((model.predict(table) - y) ** 2, 0, weights)

    expected = [np.average([loss(rows.assign(**{f: v})) for v in rows[f]], 0, weights) - loss(rows) for f in rows]
    found = hb.permutation_importance(model, rows, y, weights, n_repeats=1000)
    assert (list(found), found.index.tolist()) == (["importance", "std_error"], list(rows))
    assert found["importance"].tolist() == pytest.approx(expected, abs=0.01)


def test_the_standard_error_is_that_between_tables():
    def table(seed):
        rows = np.random.default_rng(seed).normal(size=(500, 3))
        return rows[:, :2], rows[:, 0] + rows[:, 2]

    model = hb.DecisionTreeRegressor(max_depth=2).fit(*table(99))
    found = np.array([hb.permutation_importance(model, *table(seed)) for seed in range(60)])
    assert found[:, 0, 0].std() == pytest.approx(found[:, 0, 1].mean(), rel=0.3)
    assert not found[:, 1].any()


def test_bagged_foreign_estimators_on_a_frame():
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)), range(600, 0, -2), ["a", "b"])
    model = hb.BaggingRegressor(LinearRegression(), 2).fit(rows, rows["b"])
    assert hb.permutation_importance(model, rows, rows["b"])["importance"].tolist() == pytest.approx(
        [0, 2], abs=0.3
    )
    with pytest.raises(TypeError, match="another library"):
        hb.partial_dependence(model, rows, "a")


def test_shaps_plots_take_an_explanation():
    import shap

    rows, y = X.drop(columns=HOSTILE), np.where(LABELS == "bad", "bad", "good")
    result = hb.shap_values(hb.ExtraTreesClassifier(9, random_state=0).fit(rows, y), rows)
    explanation = result.to_shap()
    np.testing.assert_array_equal(explanation.values, result.values[:, :, 0])
    np.testing.assert_array_equal(result.to_shap("good").base_values, result.base_values[:, 1])
    assert explanation.display_data[:, 2].tolist() == rows["grade"].astype(object).fillna("missing").tolist()
    shap.plots.beeswarm(explanation, show=False)
    shap.plots.waterfall(explanation[0], show=False)
    three = hb.shap_values(hb.DecisionTreeClassifier(max_depth=2).fit(rows, LABELS), rows).to_shap()
    assert (three.shape, three.output_names) == ((200, 8, 3), sorted(set(LABELS)))
