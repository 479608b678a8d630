"""A bad file is refused with its cause, also when its checksum is right."""

import dataclasses
import pickle
import struct

import numpy as np
import pytest
from store.damage import fuzz, sealed, taken_apart
from store.make_saved import SAVED

import hornbeam as hb
from hornbeam.estimators.saving import HOOKS
from hornbeam.store.container import ModelFileError
from hornbeam.store.files import to_bytes

GOOD = (SAVED / "tree.hbm").read_bytes()


def assert_refused(data, cause, tmp_path):
    (tmp_path / "bad.hbm").write_bytes(data)
    with pytest.raises(ModelFileError, match=f"Cannot load .*bad.hbm.*{cause}"):
        hb.load(tmp_path / "bad.hbm")


def with_content(content):
    return sealed({"blocks": [], "content": content}, b"")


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
    "'save', which is unknown": with_content({"estimator": ["save", {}, {}]}),
    "'os.system', which is unknown": with_content({"os.system": ["true"]}),
    "wrong length": with_content({"array": ["|O", [10**12], []]}),
}


@pytest.mark.parametrize("cause", BAD)
def test_the_cause_is_named(cause, tmp_path):
    assert_refused(BAD[cause], cause, tmp_path)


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
        ("forest", lambda t: {"level_orders": {1: np.arange(3)}}, "does not match its column's levels"),
        ("forest", lambda t: {"level_orders": {0: np.arange(4)}}, "does not match its column's levels"),
    ],
)
def test_an_index_that_would_lead_a_kernel_astray_is_refused(name, change, cause, tmp_path):
    model = hb.load(SAVED / f"{name}.hbm")
    first, *others = model.model_.trees
    damaged = dataclasses.replace(model.model_, trees=(dataclasses.replace(first, **change(first)), *others))
    assert_refused(to_bytes(model._adopt(model._fit.with_model(damaged)), HOOKS), cause, tmp_path)


def test_damaged_files_are_refused_or_harmless(tmp_path):
    ends = fuzz(400, 0, tmp_path / "damaged.hbm")
    assert ends["by_accident", "refused"] == 200
    assert ends["with_care", "refused"] > 100
