"""The files and pickles of the release open whole."""

import io
import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from store.make_released import LABELS, RELEASED, X, Y, facts

import hornbeam as hb
from hornbeam.estimators.base import Estimator
from hornbeam.model.additive import Additive

PATHS = sorted(path for path in RELEASED.iterdir() if path.suffix != ".json")


def opened(path):
    return hb.load(path) if path.suffix == ".hbm" else pickle.loads(path.read_bytes())


class OnlyEstimators(pickle.Unpickler):
    def find_class(self, module, name):
        found = super().find_class(module, name)
        assert not module.startswith("hornbeam") or issubclass(found, Estimator)
        return found


@pytest.mark.parametrize("path", PATHS, ids=lambda path: path.name)
def test_every_attribute_and_prediction_comes_back_and_survives_todays_format(path, tmp_path):
    model, expected = opened(path), json.loads(path.with_suffix(".json").read_text())
    models = [model, OnlyEstimators(io.BytesIO(pickle.dumps(model))).load()]
    if path.suffix == ".hbm":
        hb.save(model, tmp_path / "again.hbm")
        models.append(hb.load(tmp_path / "again.hbm"))
    for found in map(facts, models):
        for name, value in expected.items():
            if np.asarray(value).dtype.kind == "f":
                assert_allclose(found[name], value, rtol=1e-12, err_msg=name)
            else:
                assert found[name] == value, name


@pytest.mark.parametrize("suffix", [".hbm", ".pickle"])
def test_what_was_private_still_does_its_job(suffix):
    def released(name):
        return opened(RELEASED / f"{name}{suffix}")

    assert [released(name)._fit.is_weighted for name in ("sized_tree", "optimal")] == [True, False]
    assert not hasattr(released("converted"), "estimators_samples_")
    bagged = released("bagged_costs").model_
    assert (type(bagged), bagged.decision.costs.max()) == (Additive, 3)

    forest = hb.ExtraTreesClassifier(1, max_depth=2, random_state=0).fit(X, LABELS)
    forest.estimators_ = [released("member")]
    assert_array_equal(forest.predict_proba(X), released("member").predict_proba(X))

    warm = released("warm_forest").set_params(n_estimators=40)
    assert len(warm.fit(X, Y)) == 40
    with pytest.raises(ValueError, match="needs the rows that the earlier members"):
        released("warm_forest").set_params(n_estimators=40).fit(X.assign(size=X["size"] + 1e-9), Y)


def test_the_command_knows_its_columns_again():
    fit = hb.load(RELEASED.parents[1] / "cli" / "saved" / "bagged_c45.hbm")._fit
    km, day, _ = (column.spelling for column in fit.model.schema.all_types)
    assert (km.decimal, km.missing, day.date_format, day.last_year) == ("comma", ("-200",), "%d/%m/%y", 2068)
    assert fit.provenance.target == "y"
