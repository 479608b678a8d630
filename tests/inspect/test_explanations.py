import numpy as np
import pandas as pd
import pytest
from mixed import HOSTILE, chain, classes_of, mixed_table

import hornbeam as hb

LOANS = pd.DataFrame({"income": [10, 20, 30, 40] * 2, "home": ["rent"] * 4 + ["own"] * 4})
STATUS = ["bad"] * 3 + ["good"] * 5


def test_a_path_is_told_with_the_rows_own_values():
    told = hb.explain(hb.DecisionTreeClassifier().fit(LOANS, STATUS), {"income": 31, "home": "rent"})
    assert told.prediction == "bad"
    [leaf] = told.leaves
    assert str(told).split("\n") == [
        "The prediction is bad, with a probability of 100%.",
        "  home is rent.",
        "  income is 31, which is ≤ 35.",
        f"The row reaches leaf {leaf}: bad rate 100%, lift 2.7, 3 of 3 rows in training.",
        "The smallest change to one column that alters the answer:",
        "  If income rose to just above 35, it would be good, with bad at 0%.",
        "  Or if home were own, it would be good, with bad at 0%.",
    ]


def test_changes_are_the_nearest_that_alter_the_answer():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 12, (200, 3)).astype(float)
    model = hb.DecisionTreeClassifier().fit(X, X.sum(axis=1) + rng.normal(0, 3, 200) > 16)
    grid = np.arange(-1, 13, 0.5)
    grid = np.concatenate([grid, np.nextafter(grid, 99)])
    for row in X[:15] + 0.1:
        told = hb.explain(model, row)
        for feature in range(3):
            varied = np.tile(row, (len(grid), 1))
            varied[:, feature] = grid
            others = grid[model.predict(varied) != told.prediction]
            found = told.changes.get(f"x[{feature}]", np.nan)
            nearest = np.abs(others - row[feature]).min() if len(others) else np.nan
            np.testing.assert_allclose(abs(found - row[feature]), nearest)


def test_the_shares_of_a_spread_row_give_its_probabilities():
    X, signal = mixed_table(0)
    model = hb.C45Classifier().fit(X, classes_of(signal))
    values, n_spread = model.model_.trees[0].node_values(), 0
    for i in range(25):
        told = hb.explain(model, X.iloc[[i]])
        mixture = sum(share * values[leaf] for leaf, share in told.leaves.items())
        np.testing.assert_allclose(mixture, model.predict_proba(X.iloc[[i]])[0], atol=1e-12)
        n_spread += len(told.leaves) > 1
        assert ("of the row reaches" in str(told)) == (len(told.leaves) > 1)
    assert n_spread


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (hb.C45Classifier(rules=True), "is the first that the row meets"),
        (hb.C50Classifier(rules=True), "votes"),
        (hb.C50Classifier(trials=3), "gets votes worth"),
        (hb.RandomForestClassifier(5, random_state=0), "raises it by"),
        (hb.BaggingClassifier(n_estimators=3, random_state=0), "raises it by"),
    ],
)
def test_each_kind_of_model_gives_its_reasons(model, words):
    X, signal = mixed_table(0)
    model.fit(X, classes_of(signal))
    told = [hb.explain(model, X.iloc[i]) for i in range(6)]
    assert [one.prediction for one in told] == model.predict(X[:6]).tolist()
    assert words in str(told)
    assert not any(HOSTILE in one._repr_html_() for one in told)


def test_a_forests_contributions_are_its_shap_values_largest_first():
    X, signal = mixed_table(0)
    model = hb.RandomForestRegressor(5, random_state=0).fit(X, signal)
    expected = sorted(zip(X, hb.shap_values(model, X[:1]).values[0], strict=True), key=lambda pair: -abs(pair[1]))
    assert list(hb.explain(model, X[:1]).contributions.items()) == expected


def test_a_deep_path_is_told_by_column():
    model = hb.DecisionTreeClassifier().fit(*chain())
    assert "x[0] is 600, which is > 599.5 and ≤ 600.5." in hb.explain(model, [600]).sentences[1]


def test_several_rows_are_refused():
    with pytest.raises(ValueError, match="takes one row, and got 8"):
        hb.explain(hb.DecisionTreeClassifier().fit(LOANS, STATUS), LOANS)
