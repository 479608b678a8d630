"""Files depend on tags, on fields' names and defaults, and on nothing else of the classes."""

import dataclasses
import inspect
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from store.damage import taken_apart
from store.make_saved import table
from store.test_files import assert_same

import hornbeam as hb
from hornbeam.arrays import Floats
from hornbeam.estimators.saving import ESTIMATORS, HOOKS
from hornbeam.model.decisions import Threshold
from hornbeam.model.links import AnomalyScore
from hornbeam.store import trees
from hornbeam.store.checks import check_leaves
from hornbeam.store.container import ModelFileError, require
from hornbeam.store.files import from_bytes, to_bytes
from hornbeam.store.hooks import Hooks, Record, SavedEstimator
from hornbeam.store.records import RECORDS, fields_of

X, Y = table(60)

# Files depend on all of this. Add to it, and change nothing.
FINDINGS = (
    "is_weighted=False prior=None hazard=None origins=() members=() out_of_bag=None intervals=None "
    "max_features=None has_weighted_calibration=False sizing=None min_samples_leaf=None is_optimal=None "
    "winnowed=None membership=None provenance=... columns=None history=None fingerprint=None"
)
MODEL = "schema classes link=None decision=None"
SAMPLING = "n_rows absent n_draws=None replace=True chances=None target_digest=None is_known=True"
SAMPLING += " groups=None of_groups=None"
FIELDS = {
    "estimator": "tag parameters fit=None",
    "spelling": "missing=() decimal=None unit='' date_format=None last_year=None encoding='utf-8'",
    "column": "kind='number' levels=() time_zone=None had_numbers=False was_empty=False spelling=... "
    "unseen_share=0.0 aliases=() is_strict=False",
    "schema": "n_features names=None types={} labels=None",
    "additive": f"{MODEL} trees is_mean=True bias=None",
    "model_tree": f"{MODEL} trees is_mean=True bias=None",
    "formulas": "intercept start feature slope centre low high gain split_gain scores lowest highest",
    "committee": f"{MODEL} members features",
    "foreign_committee": f"{MODEL} members features width metadata={{}}",
    "vote": f"{MODEL} members",
    "rule_set": f"{MODEL} rules default shares ordered class_counts=None",
    "rule": "conditions label support confidence lift",
    "condition": "feature low=-inf high=inf levels=None missing='no'",
    "least_cost": "costs",
    "threshold": "position level",
    "anomaly_score": "usual_length",
    "logistic": "factor=1.0",
    "softmax": "",
    "exponential": "",
    "history": "seed trees_per_round training validation out_of_bag",
    "fingerprint": "n_rows digest",
    "calibration": "slope floor offsets",
    "fit": f"model {FINDINGS}",
    "findings": FINDINGS,
    "sampling": SAMPLING,
    "proportional_sampling": SAMPLING,
    "origin": "seed sampling turn=0 features=None table_digest=None",
    "column_facts": "with_gaps=None float32=None fractional=None",
    "member": "template findings",
    "membership": "origin classes",
    "provenance": "target=None weight=None baseline=None event=None",
    "out_of_bag": "score scores",
    "intervals": "bounds scales multiples rounding",
    "quantile_intervals": "floor reaches",
    "hazard": "times rises",
    "sizing": "alpha table",
}
TAGS = {
    "decision_tree_classifier": hb.DecisionTreeClassifier,
    "decision_tree_regressor": hb.DecisionTreeRegressor,
    "extra_tree_classifier": hb.ExtraTreeClassifier,
    "extra_tree_regressor": hb.ExtraTreeRegressor,
    "random_forest_classifier": hb.RandomForestClassifier,
    "random_forest_regressor": hb.RandomForestRegressor,
    "extra_trees_classifier": hb.ExtraTreesClassifier,
    "extra_trees_regressor": hb.ExtraTreesRegressor,
    "bagging_classifier": hb.BaggingClassifier,
    "bagging_regressor": hb.BaggingRegressor,
    "id3_classifier": hb.ID3Classifier,
    "c45_classifier": hb.C45Classifier,
    "c50_classifier": hb.C50Classifier,
    "optimal_tree_classifier": hb.OptimalTreeClassifier,
    "optimal_tree_regressor": hb.OptimalTreeRegressor,
    "boosted_trees_classifier": hb.BoostedTreesClassifier,
    "boosted_trees_regressor": hb.BoostedTreesRegressor,
    "hist_gradient_boosting_classifier": hb.HistGradientBoostingClassifier,
    "hist_gradient_boosting_regressor": hb.HistGradientBoostingRegressor,
    "gradient_boosting_classifier": hb.GradientBoostingClassifier,
    "gradient_boosting_regressor": hb.GradientBoostingRegressor,
    "model_tree_regressor": hb.ModelTreeRegressor,
    "survival_forest": hb.SurvivalForest,
    "isolation_forest": hb.IsolationForest,
}


def spelt(name, default):
    """A default that is a record at its own defaults is spelt as three dots."""
    if default is inspect.Parameter.empty:
        return name
    if hasattr(default, "_fields") and default == type(default)():
        return f"{name}=..."
    return f"{name}={default!r}".replace("<factory>", "{}")


def test_tags_fields_and_defaults_stay_as_they_are():
    records = RECORDS | hb.BaggingClassifier._pickle_hooks.records
    found = {tag: {spelt(n, f.default) for n, f in fields_of(own.kind).items()} for tag, own in records.items()}
    assert found == {tag: set(fields.split()) for tag, fields in FIELDS.items()}


def test_every_estimator_has_its_tag():
    public = {getattr(hb, name) for name in hb.__all__ if name[0].isupper()}
    assert (set(TAGS), set(TAGS.values())) == (set(ESTIMATORS), public)
    for tag, kind in TAGS.items():
        assert (HOOKS.describe(kind()).tag, type(HOOKS.build(SavedEstimator(tag, {})))) == (tag, kind)


class Before(NamedTuple):
    size: int
    name: str = ""


@dataclasses.dataclass(kw_only=True)
class After:
    colour: str | None = None
    name: str = ""
    size: int


def test_a_class_may_be_renamed_and_gain_a_field_anywhere():
    older, newer = (Hooks(records={"thing": Record(kind)}) for kind in (Before, After))
    assert from_bytes(to_bytes([Before(3, "a"), Before(4)], older), newer) == [
        After(size=3, name="a"),
        After(size=4),
    ]
    assert from_bytes(to_bytes([After(size=4), After(size=3, name="a")], newer), older) == [(4, ""), (3, "a")]
    with pytest.raises(ModelFileError, match=r"the field 'colour' in 'thing'.*A newer hornbeam wrote it"):
        from_bytes(to_bytes(After(size=3, colour="red"), newer), older)


def test_no_class_is_named_in_a_file():
    model = hb.BaggingClassifier(hb.C45Classifier(rules=True), 2).fit(X, Y > 14)
    document = str(taken_apart(to_bytes(model, HOOKS))[0])
    assert "c45_classifier" in document
    assert not [
        name for name in ("Classifier", *(own.kind.__name__ for own in RECORDS.values())) if name in document
    ]


def test_a_sum_with_a_bias_a_link_and_a_threshold_comes_back():
    forest = hb.RandomForestRegressor(3, max_depth=3, random_state=0).fit(X, Y)
    parts = {"is_mean": False, "bias": np.array([-30.0]), "link": AnomalyScore(9.0), "decision": Threshold(0, 0.4)}
    model = dataclasses.replace(forest.model_, classes=(np.array([-1, 1]),), **parts)
    again, rows = from_bytes(to_bytes(model, HOOKS), HOOKS), forest._read(X, model)
    assert_same(again, model)
    assert_array_equal(again.predict(rows), model.predict(rows))


class Slopes(NamedTuple):
    """Stands for a new kind of leaf."""

    slope: Floats
    width = 1


@check_leaves.register
def _(leaves: Slopes, tree, model):
    require(leaves.slope.shape == (tree.n_nodes, model.schema.n_features), "the slopes do not match the nodes")


def test_a_new_kind_of_leaf_takes_a_tag_and_a_check(monkeypatch):
    monkeypatch.setitem(RECORDS, "slopes", Record(Slopes))
    monkeypatch.setattr(trees, "_BATCH_NODES", 20)
    model, rng = (
        hb.RandomForestRegressor(5, max_depth=3, random_state=0).fit(X, Y).model_,
        np.random.default_rng(0),
    )

    def with_slopes(width):
        sloped = (dataclasses.replace(t, values=Slopes(rng.random((t.n_nodes, width)))) for t in model.trees)
        return dataclasses.replace(model, trees=tuple(sloped))

    sound = with_slopes(4)
    assert_same(from_bytes(to_bytes(sound, HOOKS), HOOKS), sound)
    with pytest.raises(ModelFileError, match="slopes do not match"):
        from_bytes(to_bytes(with_slopes(3), HOOKS), HOOKS)
