"""A bad file is refused with its cause, also when its checksum is right."""

import dataclasses
import json
import pickle
import struct

import numpy as np
import pytest
from store.damage import fuzz, sealed, taken_apart
from store.make_saved import SAVED

import hornbeam as hb
from hornbeam.estimators.saving import HOOKS
from hornbeam.model.decisions import LeastCost, Threshold
from hornbeam.model.links import AnomalyScore, Exponential, Softmax
from hornbeam.store import trees
from hornbeam.store.container import ModelFileError
from hornbeam.store.files import to_bytes

GOOD = (SAVED / "tree.hbm").read_bytes()


def assert_refused(data, cause, tmp_path):
    (tmp_path / "bad.hbm").write_bytes(data)
    with pytest.raises(ModelFileError, match=f"Cannot load .*bad.hbm.*{cause}"):
        hb.load(tmp_path / "bad.hbm")


def with_content(content, **fields):
    return sealed({"blocks": [], "fields": fields, "content": content}, b"")


def with_estimator(tag, **parameters):
    given = {"dict": [list(parameters), list(parameters.values())]}
    return with_content({"estimator": [tag, given]}, estimator=["tag", "parameters"])


def edited(name, old, new):
    """Return a saved model in today's format, with a change to its document."""
    document, arrays = taken_apart(to_bytes(hb.load(SAVED / f"{name}.hbm"), HOOKS))
    return sealed(json.loads(json.dumps(document).replace(old, new)), arrays)


BAD = {
    "It is empty": b"",
    "not a hornbeam model": b"species,island\n",
    "looks like a pickle": pickle.dumps([]),
    "cut short": GOOD[:20],
    "should have": GOOD[:-1],
    "checksum": GOOD[:-1] + bytes([GOOD[-1] ^ 1]),
    "format 3.*newer hornbeam": sealed(*taken_apart(GOOD), version=3),
    "too large": GOOD[:24] + struct.pack("<Q", 1 << 40) + GOOD[32:],
    "holds no model": with_content([1]),
    "estimator 'save'.*newer hornbeam wrote it": with_estimator("save"),
    "parameter 'colour' of C45Classifier.*newer": with_estimator("c45_classifier", colour=1),
    "'confidence' parameter": with_estimator("c45_classifier", confidence=7),
    "tag 'spline'.*newer hornbeam wrote it": with_content({"spline": [1]}, spline=["knots"]),
    "field 'colour' in 'schema'.*newer": with_content({"schema": [1, 2]}, schema=["n_features", "colour"]),
    "'n_features' in 'schema' has the wrong type": with_content({"schema": [1.0]}, schema=["n_features"]),
    "'os.system', which is unknown": with_content({"os.system": ["true"]}),
    "wrong length": with_content({"array": ["|O", [10**12], []]}),
}


@pytest.mark.parametrize("cause", BAD)
def test_the_cause_is_named(cause, tmp_path):
    assert_refused(BAD[cause], cause, tmp_path)


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("tree", '"fine_counts"', '"colours"', "field 'colours' in a tree.*newer"),
        ("tree", "decision_tree_classifier", "extra_trees_classifier", "parameter 'cv'"),
        ("optimal_regression", "_regressor", "_classifier", "mixes up the tasks"),
    ],
)
def test_an_edited_document_is_refused(name, old, new, cause, tmp_path):
    assert_refused(edited(name, old, new), cause, tmp_path)


def test_a_model_cannot_be_a_member_twice(tmp_path):
    document, arrays = taken_apart(to_bytes(hb.load(SAVED / "c50_boosted.hbm").model_, HOOKS))
    members = document["content"]["vote"][-1]["tuple"]
    members.append({"same": -1})
    assert_refused(sealed(document, arrays), "a model is used twice", tmp_path)


def with_model(**changes):
    return lambda fit: fit.with_model(dataclasses.replace(fit.model, **changes))


def with_history(**changes):
    return lambda fit: dataclasses.replace(fit, history=fit.history._replace(**changes))


def with_columns(features):
    return lambda fit: dataclasses.replace(fit, origins=tuple(o._replace(features=features) for o in fit.origins))


def with_first_member(change):
    def changed_fit(fit):
        first, *others = fit.members
        return dataclasses.replace(fit, members=(first._replace(findings=change(first.findings)), *others))

    return changed_fit


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("saved/forest", with_model(bias=np.zeros(2)), "bias does not match"),
        ("saved/forest", with_model(link=AnomalyScore(3.0)), "do not match the outputs"),
        ("saved/forest", with_model(classes=(np.arange(1),)), "leaves are of another kind"),
        ("saved/forest", with_model(decision=Threshold(1, 0.5)), "threshold does not match"),
        ("saved/tree", with_model(decision=Threshold(1, 0.5)), "threshold does not match"),
        ("saved/tree", with_model(decision=LeastCost(np.ones((2, 2)))), "costs do not match"),
        ("saved/tree", with_model(decision=LeastCost(np.ones((3, 3), int))), "'costs' .* has the wrong type"),
        (
            "saved/forest",
            lambda fit: dataclasses.replace(fit, origins=fit.origins[1:]),
            "do not match the members",
        ),
        ("saved/forest", lambda fit: dataclasses.replace(fit, origins=()), "has no draws"),
        ("saved/bagged_trees", with_columns(np.array([3])), "did not draw"),
        ("saved/bagged_trees", with_columns(np.array([0, 1, 2, 3, 4])), "column does not exist"),
        ("saved/boosted_trees", with_model(link=Exponential()), "link suits no such target"),
        ("saved/hist_poisson", with_model(link=Softmax()), "link suits no such target"),
        ("saved/exact_boosting", with_model(link=None), "leaves are of another kind"),
        ("saved/exact_boosting", with_history(trees_per_round=2), "rounds do not match the trees"),
        ("saved/exact_boosting", with_history(trees_per_round=0), "rounds are impossible"),
        ("saved/exact_boosting", with_history(training=np.zeros((2, 2))), "losses are no lists"),
        ("saved/exact_boosting", lambda fit: dataclasses.replace(fit, history=None), "booster has no rounds"),
        ("released/bagged_rules", lambda fit: dataclasses.replace(fit, members=()), "lack their fits"),
        ("released/bagged_forests", with_first_member(with_columns(np.array([9]))), "column does not exist"),
    ],
)
def test_parts_that_do_not_fit_together_are_refused(name, change, cause, tmp_path):
    model = hb.load(SAVED.parent / f"{name}.hbm")
    assert_refused(to_bytes(model._adopt(change(model._fit)), HOOKS), cause, tmp_path)


def changed(array, value, at=0):
    array = array.copy()
    array[at] = value
    return array


def with_levels(tree, **parts):
    return {"level_splits": tree.level_splits._replace(**parts)}


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("tree", lambda t: {"feature": changed(t.feature, 4)}, "column that does not exist"),
        ("tree", lambda t: {"child": changed(t.child, 0)}, "'child' is out of range"),
        ("tree", lambda t: {"child": changed(t.child, 2)}, "do not form trees"),
        ("tree", lambda t: {"missing": changed(t.missing, 2)}, "branch that does not exist"),
        ("tree", lambda t: {"values": t.values._replace(slot=changed(t.values.slot, 3))}, "'slot' is out of"),
        ("tree", lambda t: {"values": t.values._replace(n_slots=4)}, "do not match the outputs"),
        ("tree", lambda t: with_levels(t, level=t.level_splits.level + 4), "level that its column lacks"),
        ("tree", lambda t: with_levels(t, level=t.level_splits.level * 0), "out of order"),
        ("tree", lambda t: {"missing": changed(t.missing, -1), "weight": t.weight * 0}, "have no weight"),
        ("tree", lambda t: {"weight": changed(t.weight, np.nan)}, "negative weight"),
        ("exact_boosting", lambda t: {"values": t.values._replace(slot=3)}, "'tree_slot' is out of range"),
        ("exact_boosting", lambda t: {"values": t.values._replace(n_slots=4)}, "do not match the outputs"),
        ("forest", lambda t: {"level_orders": {1: np.arange(3)}}, "does not match its column's levels"),
        ("forest", lambda t: {"level_orders": {0: np.arange(4)}}, "does not match its column's levels"),
    ],
)
def test_an_index_that_would_lead_a_kernel_astray_is_refused(name, change, cause, tmp_path):
    model = hb.load(SAVED / f"{name}.hbm")
    first, *others = model.model_.trees
    damaged = dataclasses.replace(model.model_, trees=(dataclasses.replace(first, **change(first)), *others))
    assert_refused(to_bytes(model._adopt(model._fit.with_model(damaged)), HOOKS), cause, tmp_path)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda columns: columns | {"order_table": columns["order_table"] + 9}, "'order_table' is out of range"),
        (lambda columns: columns | {"order_table": columns["order_table"][:0]}, "orders do not match the trees"),
        (lambda columns: columns | {"order_feature": columns["order_feature"] * 0}, "match its column's levels"),
    ],
)
def test_a_shared_order_that_is_absent_or_of_another_column_is_refused(change, cause, tmp_path, monkeypatch):
    model, written = hb.load(SAVED / "hist_poisson.hbm"), trees._order_columns
    monkeypatch.setattr(trees, "_order_columns", lambda batch: change(written(batch)))
    assert_refused(to_bytes(model, HOOKS), cause, tmp_path)


def test_damaged_files_are_refused_or_harmless(tmp_path):
    ends = fuzz(400, 0, tmp_path / "damaged.hbm")
    assert ends["by_accident", "refused"] == 200
    assert ends["with_care", "refused"] > 100
