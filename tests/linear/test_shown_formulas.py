"""What is shown of a model tree is what predicts."""

import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from mixed import HOSTILE, mixed_table

import hornbeam as hb

DAYS = np.arange(400)
SALES = pd.DataFrame(
    {
        "day": (pd.Timestamp("2024-01-01") + pd.to_timedelta(DAYS * 7 % 101, "D")).date,
        "price": DAYS * 13 % 41 - 30.0,
        "open": DAYS % 3 == 0,
    }
)
SOLD = 100 + DAYS * 7 % 101 / 2 - 2 * SALES["price"] + 9 * SALES["open"]


def test_rules_can_be_applied_as_printed():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(3000, 3)) * [1, 1e4, 1e-3] + [0, -5e4, 1], columns=list("abc"))
    X["town"] = rng.choice(list("pqrstuvw"), 3000)
    y = np.abs(X["a"]) * X["b"] + 1e7 * X["c"] + X["town"].map(ord) % 3 * 1e4
    model = hb.ModelTreeRegressor(extrapolation=0).fit(X[:1000], y[:1000])
    table = hb.rules(model)
    [line] = table.attrs["scores"]
    scores = {level: float(score) for level, score in re.findall(r"(\w) ([-+][\d.]+)", line)}
    rules = table.set_index("leaf")
    for leaf, expected, row in zip(model.apply(X), model.predict(X), X.to_dict("records"), strict=True):
        row["town"] = scores[row["town"]]
        formula, limits = (rules.at[leaf, part].replace("score(town)", "town") for part in ("formula", "limits"))
        spans = {n: (float(a), float(b)) for n, a, b in re.findall(r"(\w+) from (\S+) to ([^,]+)", limits)}
        held = {name: np.clip(value, *spans[name]) for name, value in row.items() if name in spans}
        assert np.clip(eval(formula, held), *spans["result"]) == pytest.approx(expected, abs=1e-3 * y.std())
    assert all(text in str(table) for text in (formula.split(" *")[0], line))


def test_dates_flags_and_negative_centres_in_words():
    model = hb.ModelTreeRegressor().fit(SALES, SOLD)
    assert hb.export_text(model).splitlines()[1:4] == [
        "          - 2 * (price + 10)                  limits -40 to 20",
        "          + 0.5 per day * (day - 2024-02-20)  limits 2023-12-07 to 2024-05-05",
        "          + (open: false -3.06, true +5.94)",
    ]


def test_the_limits_of_a_date_stay_in_the_calendar():
    assert " to 9997-" in hb.export_text(hb.ModelTreeRegressor(extrapolation=1e6).fit(SALES, SOLD))


def test_an_explanation_adds_up_and_names_the_limit():
    model = hb.ModelTreeRegressor().fit(SALES, SOLD)
    told = hb.explain(model, {"day": None, "price": 500, "open": True})
    assert model.formulas_["slope"][0] + sum(told.contributions.values()) == pytest.approx(told.prediction)
    assert told.sentences[3:] == [
        "  price is 500 and counts as 20, the formula's limit, which takes off 60 (-2 per unit from -10).",
        "  open is true, which adds 5.94.",
        "  day is missing, which changes nothing.",
    ]
    assert "The rest of the row raises it by 5.94" in str(hb.explain(model, [None, 500, True], top=1))


def test_an_explanation_says_where_the_prediction_stops():
    x = np.arange(100.0)[:, None]
    assert "That makes -10, but the leaf's limits are 0 to 123.8" in str(
        hb.explain(hb.ModelTreeRegressor().fit(x, x[:, 0]), [-10])
    )


def test_pictures_and_the_report_show_the_terms_as_text():
    X, signal = mixed_table(0, 1500)
    y = signal * np.where(X["size"] > 3, 3, 1)
    model = hb.ModelTreeRegressor().fit(X, y)
    drawn = " ".join(ElementTree.fromstring(hb.draw(model).svg).itertext())
    page, dot = hb.report(model, X, y).html, hb.export_graphviz(model)
    assert f"score({HOSTILE})" in drawn
    assert HOSTILE not in page
    assert "Limits:" in page
    assert dot.count("* (size - ") == (model.formulas_["column"] == "size").sum() > 1
    assert hb.plot_pruning(model).has_data()
