from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier

import hornbeam as hb
from hornbeam.inspect.reading.focus import focus_of
from hornbeam.model.decisions import Threshold


def rare_table(rare="Yes", common="No", n_rows=600):
    """One row in ten is of the rare class, and most of those are young renters."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.integers(18, 80, n_rows), "home": rng.choice(["own", "rent"], n_rows)})
    chance = np.where((X.age < 35) & (X.home == "rent"), 0.6, 0.03)
    return X, np.where(rng.random(n_rows) < chance, rare, common)


@pytest.mark.parametrize("labels", [("a", "b"), ("b", "a"), (0, 1), (True, False)])
@pytest.mark.parametrize(
    "model",
    [
        hb.DecisionTreeClassifier(max_depth=3, class_weight="balanced"),
        hb.RandomForestClassifier(3, random_state=0),
        hb.C45Classifier(rules=True),
        hb.C50Classifier(trials=3),
        hb.BaggingClassifier(hb.C50Classifier(rules=True), 2, random_state=0),
    ],
)
def test_the_rarer_class_is_the_focus_even_where_no_prior_was_noted(model, labels):
    model.fit(*rare_table(*labels))
    assert model.classes_[focus_of(model)] == labels[0]
    assert model.classes_[focus_of(model, labels[1])] == labels[1]
    model._adopt(replace(model._fit, prior=None))
    assert model.classes_[focus_of(model)] == labels[0]


def test_a_converted_forest_has_a_focus():
    X, y = rare_table("a", "b")
    assert focus_of(hb.from_sklearn(RandomForestClassifier(3, random_state=0).fit(X[["age"]], y))) == 0


def test_a_threshold_names_the_focus():
    X, y = rare_table()
    model = hb.DecisionTreeClassifier(max_depth=2).fit(X, y)
    model._adopt(replace(model._fit, model=replace(model.model_, decision=Threshold(0, 0.9))))
    assert focus_of(model) == 0
    forest = hb.IsolationForest(n_estimators=3).fit(X)
    assert forest.model_.classes[0][focus_of(forest)] == -1


def test_other_models_have_no_focus_unless_a_class_is_named():
    X, y = rare_table()
    three = hb.DecisionTreeClassifier(max_depth=2).fit(X, np.where(X.age > 70, "Old", y))
    numbers = hb.DecisionTreeRegressor(max_depth=2).fit(X, X.age)
    outputs = hb.DecisionTreeClassifier(max_depth=2).fit(X, np.c_[y, y])
    assert [focus_of(model) for model in (three, numbers, outputs)] == [None] * 3
    assert focus_of(three, "Old") == 1
    with pytest.raises(ValueError, match=r"'yes', but the classes are 'No', 'Old', 'Yes'\. Did you mean 'Yes'"):
        focus_of(three, "yes")
    with pytest.raises(ValueError, match="but the classes are"):
        focus_of(three, ["Yes"])
    with pytest.raises(ValueError, match="predicts numbers"):
        focus_of(numbers, 1)
    with pytest.raises(ValueError, match="needs one output"):
        focus_of(outputs, "Yes")
