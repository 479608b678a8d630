"""Rules are parsed from their printed text and applied to the user's own values."""

import datetime
import json
import math
import operator
import re

import numpy as np
import pandas as pd
import pytest
from mixed import GRADES, HOSTILE, chain, classes_of, mixed_table

import hornbeam as hb
from hornbeam.inspect.wording.numerals import number_bound

STRING = r'"(?:[^"\\]|\\.)*"'
TOKEN = re.compile(
    rf"({STRING}|(?<= )(?:and|or missing|is not missing|is missing|not in|in)\b|<=|>=|[<>=(){{}},])"
)
SIGNS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def unquoted(token):
    return json.loads(token) if token.startswith('"') else token


def compares(value, sign, text, name):
    if name == "grade":
        return SIGNS[sign](GRADES.index(value), GRADES.index(text))
    if name == "seen":
        return SIGNS[sign](value, pd.Timestamp(text))
    is_rounding_error = value == math.nextafter(float(text), math.inf)  # the manual's one exception
    return SIGNS[sign](float(text) if is_rounding_error else value, float(text))


def meets_test(tokens, row):
    name = unquoted(tokens[2] if len(tokens) > 3 and tokens[1] in SIGNS and tokens[3] in SIGNS else tokens[0])
    value = row[name]
    if pd.isna(value):
        return tokens[-1] in ("or missing", "is missing")
    tokens = [token for token in tokens if token not in ("or missing", "{", "}", ",")]
    if tokens[1].startswith("is "):
        return tokens[1] == "is not missing"
    if tokens[1] not in SIGNS:
        text = str(value).lower() if name == "flag" else value
        return (text in map(unquoted, tokens[2:])) != (tokens[1] == "not in")
    above = len(tokens) == 3 or compares(value, tokens[1].replace("<", ">"), tokens[0], name)
    return above and compares(value, tokens[-2], tokens[-1], name)


def parsed(rule):
    tests = [[]]
    for token in map(str.strip, TOKEN.split(rule)):
        if token == "and":
            tests.append([])
        elif token not in ("", "(", ")"):
            tests[-1].append(token)
    return [] if rule in ("always", "otherwise") else tests


def rules_met(table, X):
    rules = [parsed(rule) for rule in table["rule"]]
    rows = X.to_dict("records")
    return [[k for k, tests in enumerate(rules) if all(meets_test(test, row) for test in tests)] for row in rows]


def old_and_new_rows():
    X, signal = mixed_table(0)
    return X, signal, pd.concat([X, mixed_table(1)[0]])


@pytest.mark.parametrize("kind", ["classes", "numbers", "forest member"])
def test_every_row_meets_the_one_rule_that_gives_its_prediction(kind):
    X, signal, rows = old_and_new_rows()
    if kind == "forest member":
        model = hb.RandomForestRegressor(2, random_state=0).fit(X, signal).estimators_[0]
    else:
        tree = hb.DecisionTreeClassifier() if kind == "classes" else hb.DecisionTreeRegressor(max_leaf_nodes=80)
        model = tree.fit(X, classes_of(signal) if kind == "classes" else signal)
    table = hb.rules(model)
    met = np.array(rules_met(table, rows))
    assert met.shape == (len(rows), 1)
    assert table["prediction"][met[:, 0]].tolist() == model.predict(rows).tolist()
    assert table["support"].sum() == len(X)


@pytest.mark.parametrize(
    "model", [hb.C45Classifier(), hb.C50Classifier(), hb.C50Classifier(costs={("bad", "good"): 8})]
)
def test_only_shared_rows_meet_no_rule_of_a_quinlan_tree(model):
    X, signal, rows = old_and_new_rows()
    table = hb.rules(model.fit(X, classes_of(signal)))
    for met, predicted, complete in zip(
        rules_met(table, rows), model.predict(rows), rows.notna().all(axis=1), strict=True
    ):
        assert table["prediction"][met].tolist() == [predicted] or not (met or complete)


def test_the_first_rule_of_a_list_decides():
    X, signal, rows = old_and_new_rows()
    model = hb.C45Classifier(rules=True).fit(X, classes_of(signal))
    table = hb.rules(model)
    assert [table["prediction"][met[0]] for met in rules_met(table, rows)] == model.predict(rows).tolist()


def test_rules_vote_their_confidence():
    X, signal, rows = old_and_new_rows()
    model = hb.C50Classifier(rules=True).fit(X, classes_of(signal))
    table = hb.rules(model)
    voters = [table.iloc[met[:-1] or met] for met in rules_met(table, rows)]
    assert [v.groupby("prediction")["confidence"].sum().idxmax() for v in voters] == model.predict(rows).tolist()


COSTS = {("bad", "good"): 4.3, ("good", "bad"): 0.6}


def printed_shares(table, rows, classes):
    """Return each row's class probabilities; from a tree, only the largest, and none if it shares the row."""
    if "shares" in table:
        lines = np.array(table["shares"].tolist())
        return np.array([lines[met[:-1] or met].mean(axis=0) for met in rules_met(table, rows)])
    lines = table[["confidence"]].to_numpy() * (table[["prediction"]].to_numpy() == classes)
    return np.array([lines[met[0]] if met else lines[0] * np.nan for met in rules_met(table, rows)])


@pytest.mark.parametrize(
    ("rules", "trials", "costs"),
    [(True, 1, COSTS), (True, 3, None), (True, 3, COSTS), (False, 3, None), (False, 3, COSTS)],
)
def test_boosting_and_costs_apply_as_the_note_says(rules, trials, costs):
    X, signal, rows = old_and_new_rows()
    model = hb.C50Classifier(rules=rules, trials=trials, costs=costs).fit(X, classes_of(signal))
    table, classes = hb.rules(model), model.classes_
    if trials == 1:
        totals = printed_shares(table, rows, classes)
    else:
        assert set(table["trial"]) == {1, 2, 3}
        each = [printed_shares(part, rows, classes) for _, part in table.groupby("trial")]
        totals = sum(shares * np.eye(3)[shares.argmax(axis=1)] for shares in each)
    matrix = [[(costs or {}).get((true, said), true != said) for said in classes] for true in classes]
    chosen = (totals @ np.array(matrix, float)).argmin(axis=1) if costs else totals.argmax(axis=1)
    unshared = ~np.isnan(totals).any(axis=1)
    assert unshared[rows.notna().all(axis=1) | rules].all()
    assert classes[chosen[unshared]].tolist() == model.predict(rows[unshared]).tolist()


def test_figures_of_a_worked_split():
    model = hb.DecisionTreeClassifier().fit([[0]] * 6 + [[1]] * 4, list("aaaabbabbb"))
    table = hb.rules(model)
    assert table["rule"].tolist() == ["x[0] > 0.5", "x[0] <= 0.5"]
    np.testing.assert_allclose(table[["support", "confidence", "lift"]], [[4, 0.75, 1.5], [6, 4 / 6, 8 / 6]])
    np.testing.assert_allclose(table[["cases", "rate", "rate_lift"]], [[3, 0.75, 1.5], [2, 2 / 6, 4 / 6]])
    assert "if x[0] <= 0.5\n    then a  (6 rows, confidence 67%; b rate 33%, lift 0.67)" in str(table)


def test_numbers_come_highest_first_with_their_spread():
    X, y = [[0]] * 4 + [[1]] * 2, [1, 1, 1, 5, 10, 16]
    table = hb.rules(hb.DecisionTreeRegressor().fit(X, y))
    np.testing.assert_allclose(table[["prediction", "spread", "deviation"]], [[13, 9, 3], [2, 3, 3**0.5]])
    assert "then 13 ± 3  (2 rows)" in str(table)
    assert hb.rules(hb.DecisionTreeRegressor(criterion="absolute_error").fit(X, y))["deviation"].tolist() == [3, 1]


def test_the_note_stays_text_in_a_notebook():
    model = hb.DecisionTreeClassifier(threshold={HOSTILE: 0.2}).fit([[0], [1]], [HOSTILE, "b"])
    assert HOSTILE not in hb.rules(model)._repr_html_()


@pytest.mark.parametrize(
    ("values", "rule"),
    [
        ([datetime.date(2024, 2, 28), datetime.date(2024, 3, 2)], "x <= 2024-02-29"),
        (pd.to_datetime(["2024-01-01", "2024-01-02"]), "x <= 2024-01-01 12:00:00"),
        (pd.to_timedelta(["1h", "2h"]), "x <= 0 days 01:30:00"),
        ([datetime.time(8), datetime.time(9)], "x <= 08:30:00"),
        ([False, True], "x = false"),
        ([0.7999999999999999, 0.8], "x < 0.8"),
        ([1e-30, 3e-30], "x <= 2e-30"),
    ],
)
def test_thresholds_print_in_the_terms_of_their_column(values, rule):
    assert hb.rules(hb.DecisionTreeClassifier().fit(pd.DataFrame({"x": values}), [1, 0]))["rule"][0] == rule


def test_an_exact_bound_agrees_with_the_threshold_on_both_sides_of_it():
    rng = np.random.default_rng(0)
    for threshold in (
        (rng.integers(-999, 999, (2, 2000)) / 10.0 ** rng.integers(-9, 9, 2000)).mean(axis=0).tolist()
    ):
        text, strict = number_bound(threshold)
        sign = operator.lt if strict else operator.le
        assert sign(threshold, float(text))
        assert not sign(math.nextafter(threshold, math.inf), float(text))


def test_several_outputs_one_leaf_and_great_depth():
    assert hb.rules(hb.DecisionTreeRegressor().fit([[0], [1]], [[1, 2], [3, 4]]))["prediction"][0] == (3, 4)
    assert hb.rules(hb.DecisionTreeClassifier().fit([[0]], ["k"]))["rule"].tolist() == ["always"]
    assert hb.rules(hb.DecisionTreeClassifier().fit(*chain()))["rule"].str.len().max() < 50


def test_a_forest_is_refused_with_a_way_forward():
    with pytest.raises(TypeError, match=r"rules takes a single tree.*estimators_\[0\]"):
        hb.rules(hb.RandomForestClassifier(2).fit([[0], [1]], [0, 1]))


def test_a_midpoint_is_printed_without_its_rounding_error_unless_the_data_has_it():
    def first_rule(values):
        return hb.rules(hb.DecisionTreeClassifier().fit(pd.DataFrame({"x": values}), [1, 0]))["rule"][0]

    assert first_rule([14.65, 14.66]) == "x <= 14.655"
    assert first_rule([0.1 + 0.2, np.nextafter(0.1 + 0.2, 1)]) == "x <= 0.30000000000000004"


def test_the_text_1_is_not_printed_as_the_number():
    X = pd.DataFrame({"x": pd.Series([1, "1", "a", "b"], dtype=object)})
    assert {"x = 1", 'x = "1"'} <= set(hb.rules(hb.DecisionTreeClassifier().fit(X, [0, 1, 2, 2]))["rule"])
