"""Saving, loading and pickling lose nothing."""

import copy
import dataclasses
import datetime as dt
import json
import os
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_diabetes, load_iris
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold
from store.make_saved import SAVED, answers, models, table

import hornbeam as hb
from hornbeam.store import trees
from hornbeam.store.files import from_bytes, to_bytes
from hornbeam.store.hooks import Hooks

X, Y = load_diabetes(return_X_y=True)
IRIS, CODES = load_iris(return_X_y=True)


@pytest.fixture
def reloaded(tmp_path):
    def reload(model):
        hb.save(model, tmp_path / "model.hbm")
        return hb.load(tmp_path / "model.hbm")

    return reload


def assert_same(one, other):
    """Types, and every bit of every array, are equal."""
    assert type(one) is type(other)
    if isinstance(one, np.ndarray) and one.dtype != object:
        assert (one.dtype, one.shape, one.tobytes()) == (other.dtype, other.shape, other.tobytes())
    elif isinstance(one, tuple | list | np.ndarray):
        for pair in zip(one, other, strict=True):
            assert_same(*pair)
    elif isinstance(one, dict):
        assert_same(list(one.items()), list(other.items()))
    elif hasattr(one, "_adopt"):
        assert_same(*([each.get_params(deep=False), getattr(each, "_fit", None)] for each in (one, other)))
    elif dataclasses.is_dataclass(one):
        assert_same(*([getattr(each, field.name) for field in dataclasses.fields(one)] for each in (one, other)))
    elif isinstance(one, pd.Series | pd.Index):
        assert one.equals(other)
    else:
        assert repr(one) == repr(other) or one == other


@pytest.mark.parametrize("name", sorted(path.stem for path in SAVED.glob("*.hbm")))
def test_saved_files_still_load_and_survive_another_round(name, reloaded):
    model, expected = hb.load(SAVED / f"{name}.hbm"), json.loads((SAVED / f"{name}.json").read_text())
    found = answers(model, table(12)[0])
    assert found["predictions"] == expected["predictions"]
    assert_allclose(found["probabilities"] or 0, expected["probabilities"] or 0, rtol=1e-12)
    for again in reloaded(model), pickle.loads(pickle.dumps(model)), copy.deepcopy(model):
        assert_same(again, model)


@pytest.mark.parametrize("name", ["forest", "weighted_rates"])
def test_a_forest_of_format_1_keeps_its_intervals_and_its_draws(name):
    model, expected = hb.load(SAVED / f"{name}.hbm"), json.loads((SAVED / f"{name}.json").read_text())
    assert model.predict_interval(table(12)[0]).tolist() == expected["intervals"]
    assert model.estimators_samples_[-1].tolist() == expected["last_draws"]


@pytest.mark.parametrize("name", models())
def test_every_bit_of_a_new_weighted_fit_comes_back(name, reloaded):
    (rows, y), model = table(80), models()[name]()
    labels = np.array(["low", "middle", "high"])[np.digitize(y, [12, 17])]
    rows = rows[["town", "grade"]] if name == "id3" else rows
    y = {"time": y, "event": y > 10} if name == "survival" else y
    model.fit(rows, labels if hasattr(model, "predict_proba") else y, np.arange(80) % 4)
    for again in reloaded(model), pickle.loads(pickle.dumps(model)):
        assert_same(again, model)


@pytest.mark.parametrize("scale", [1, 1e-300, 1e300])
@pytest.mark.parametrize("weighted", [False, True])
def test_every_bit_of_a_forest_comes_back(scale, weighted, reloaded, monkeypatch):
    monkeypatch.setattr(trees, "_BATCH_NODES", 700)
    rng = np.random.default_rng(0)
    gappy, weights = (
        np.where(rng.random(X.shape) < 0.1, np.nan, X),
        rng.random(len(Y)) * scale if weighted else None,
    )
    model = hb.RandomForestRegressor(5, random_state=0).fit(gappy, Y * scale, weights)
    assert_same(reloaded(model), model)
    assert_array_equal(reloaded(model).predict(gappy), model.predict(gappy))


def test_a_lone_leaf_and_a_very_deep_tree(reloaded):
    x = np.arange(3000.0)[:, None]
    for y in np.zeros(3000), np.arange(3000) % 2:
        model = hb.DecisionTreeClassifier().fit(x, y)
        assert_same(reloaded(model), model)
    assert model.get_depth() > 2000


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["é", "b\n", "\U0001f333"]),
        np.array(["a", "b", "c"], object),
        np.array([b"a", b"\xff", b"cc"]),
        np.array([True, False, True]),
        np.array([2**64 - 1, 0, 5], np.uint64),
        np.array([1, 2, 3], np.float32),
        np.array(["2020-01-01", "1600-02-03", "2021-01-01"], "M8[D]"),
        np.array([dt.date(2020, 1, day) for day in (1, 2, 3)]),
    ],
    ids=str,
)
def test_class_labels_keep_their_type(labels, reloaded):
    model = hb.DecisionTreeClassifier(max_depth=3).fit(IRIS, labels[CODES])
    assert_same(reloaded(model).predict(IRIS), model.predict(IRIS))


def test_the_values_that_labels_and_parameters_can_be_come_back():
    moment = dt.datetime(2020, 1, 2, 3, 4, 5, 6, dt.UTC)
    extras = {
        "numbers_": [2**80, -0.0, np.nan, -np.inf, np.float32(0.1), np.int8(-128), Decimal("1.10"), np.True_],
        "times_": (moment, moment.time(), dt.timedelta(1, 2, 3), pd.Timestamp(moment), pd.Timedelta(5)),
        "nested_": {("a", 1): {None: frozenset({b"\0"})}, "tuple": range(3), 2.5: pd.Interval(0, 1)},
        "arrays_": [np.zeros((0, 3)), np.eye(3, dtype=bool), np.arange(6.0).reshape(2, 3).T / 3],
        "index_": [pd.Index(["a", "b"]), pd.Series([True, False], ["a", "b"])],
    }
    assert_same(from_bytes(to_bytes(extras, Hooks()), Hooks()), extras)


@pytest.mark.parametrize("seed", range(30))
def test_any_integers_and_floats_are_packed_without_loss(seed):
    rng = np.random.default_rng(seed)
    edges = [sign * 2**power + step for power in (7, 15, 31, 53) for sign in (1, -1) for step in (-1, 0, 1)]
    values = rng.integers(-(2**63), 2**63, 400) >> rng.integers(rng.integers(64), 64, 400)
    values = rng.choice(np.r_[values[: rng.integers(1, 400)], rng.choice([*edges, -(2**63)], seed % 4)], 500)
    arrays = {"ints": values, "bits": values.view(float), "whole": values * 1.0, "narrow": values.astype(np.int8)}
    assert_same(from_bytes(to_bytes(arrays, Hooks()), Hooks()), arrays)


@pytest.mark.parametrize("name", ["RandomForestRegressor", "RandomForestClassifier"])
def test_a_forest_takes_a_fraction_of_scikit_learns_pickle(name, tmp_path):
    y = Y if "Regressor" in name else Y > 140
    hb.save(getattr(hb, name)(20, random_state=0).fit(X, y), tmp_path / "model.hbm")
    theirs = pickle.dumps(getattr(sklearn.ensemble, name)(20, random_state=0).fit(X, y))
    assert 5 * (tmp_path / "model.hbm").stat().st_size < len(theirs)


def test_a_loaded_forest_keeps_its_edits_and_grows_on(reloaded):
    model = hb.RandomForestRegressor(4, random_state=np.random.RandomState(0), warm_start=True).fit(X, Y)
    del model.estimators_[1]
    again = reloaded(model)
    assert len(again) == 3
    assert_same(*(each.set_params(n_estimators=6).fit(X, Y).model_ for each in (again, model)))
    assert_same(reloaded(model[0]), model[0])


def test_a_splitter_is_saved_by_its_settings(reloaded):
    model = hb.DecisionTreeRegressor(max_depth=2, ccp_alpha="cv", cv=KFold(3, shuffle=True, random_state=1))
    again = reloaded(model.fit(X, Y))
    assert repr(again.cv) == repr(model.cv)
    assert again.pruning_table_.equals(model.pruning_table_)


class Noted(hb.DecisionTreeRegressor):
    def fit(self, X, y):
        self.note = len(y)
        return super().fit(X, y)


def largest_error(truth, predicted):
    return np.abs(truth - predicted).max()


@pytest.mark.parametrize(
    ("model", "named"),
    [
        (hb.BaggingRegressor(Ridge(), 2), r"sklearn\..*\.Ridge, in BaggingRegressor's parameter 'estimator'"),
        (hb.RandomForestRegressor(30, max_depth=2, oob_score=largest_error), "largest_error, in .* 'oob_score'"),
        (Noted(max_depth=2), "Noted"),
    ],
)
def test_what_is_code_is_refused_by_name_and_still_pickles(model, named, tmp_path):
    with pytest.raises(TypeError, match=f"{named}.*Use pickle"):
        hb.save(model.fit(X, Y), tmp_path / "model.hbm")
    assert not list(tmp_path.iterdir())
    for again in pickle.loads(pickle.dumps(model)), copy.deepcopy(model):
        assert_array_equal(again.predict(X), model.predict(X))
        assert (repr(again), vars(again).keys()) == (repr(model), vars(model).keys())


def test_a_failed_save_leaves_the_older_file(tmp_path, monkeypatch):
    path, model = tmp_path / "model.hbm", hb.DecisionTreeRegressor(max_depth=1)
    path.write_bytes(b"older")
    with pytest.raises(NotFittedError):
        hb.save(model, path)
    with pytest.raises(TypeError, match="and then a path"):
        hb.save(path, model.fit(X, Y))
    with pytest.raises(FileNotFoundError, match=r"absent.model\.hbm"):
        hb.save(model, tmp_path / "absent" / "model.hbm")

    def disk_full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match="No space"):
        hb.save(model, path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"older"]


@pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
def test_saving_over_a_private_file_through_a_link_keeps_both(tmp_path):
    path, link = tmp_path / "model.hbm", tmp_path / "latest.hbm"
    path.touch(0o600)
    link.symlink_to(path)
    hb.save(hb.DecisionTreeRegressor(max_depth=1).fit(X, Y), link)
    assert (link.is_symlink(), path.stat().st_mode & 0o777, hb.load(path).get_depth()) == (True, 0o600, 1)


@pytest.mark.parametrize("name", ["RandomForestRegressor", "BaggingRegressor"])
def test_an_ensemble_converted_from_scikit_learn_is_saved(name, reloaded):
    model = hb.from_sklearn(getattr(sklearn.ensemble, name)(n_estimators=3, max_features=0.5).fit(X, Y))
    assert_same(reloaded(model), model)
