"""The score that `fit` prints is honest, and nothing that follows a fit can lose it."""

import errno
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hornbeam as hb
from hornbeam.cli.commands import fit as fitting
from hornbeam.cli.scoring import held_out as holding_out
from hornbeam.cli.scoring.copies import originals

SMALL_FOREST = "--set n_estimators=20 --set max_features=1.0 --set min_samples_leaf=1"
FULL_TREE = "--model tree --set ccp_alpha=0"


def accuracy(result):
    assert result.status == 0, result.err
    return float(re.search(r"  accuracy +(\S+)", result.out)[1])


def coin_flips(n_rows=200):
    chance = np.random.default_rng(0)
    table = pd.DataFrame(chance.random((n_rows, 3)), columns=list("pqr"))
    return table.assign(y=chance.choice(["h", "t"], n_rows))


@pytest.mark.parametrize("model", ["id3", "c45", "c50", "c50 --set rules=true", "tree", f"forest {SMALL_FOREST}"])
def test_a_perfect_model_of_codes_scores_one(hornbeam, model):
    k = np.arange(120) % 4
    pd.DataFrame({"x": 7 - 2 * k, "same": k * k, "y": np.array(list("abcd"))[k]}).to_csv("t.csv", index=False)
    assert accuracy(hornbeam(f"fit t.csv --target y -o m.hbm --model {model}")) == 1
    assert accuracy(hornbeam("evaluate m.hbm t.csv")) == 1


@pytest.mark.parametrize(
    "options", [f"{FULL_TREE} --set class_weight={{'c':5}}", "--model c50 --set costs={('c','a'):5}"]
)
def test_a_fold_may_lack_a_class_that_a_setting_names(hornbeam, options):
    pd.DataFrame({"x": [0, 1] * 15 + [1], "y": [*"ab" * 15, "c"]}).to_csv("t.csv", index=False)
    assert accuracy(hornbeam(f"fit t.csv --target y {options}")) == round(30 / 31, 3)


@pytest.mark.parametrize(("error", "status"), [(ValueError, 0), (MemoryError, 1), (KeyboardInterrupt, 130)])
def test_a_failure_in_scoring_leaves_the_model_saved(hornbeam, penguins, monkeypatch, error, status):
    def fail(*_):
        raise error("too little")

    monkeypatch.setattr(holding_out, "unfitted_twin", fail)
    result = hornbeam(f"fit p.csv --target species -o m.hbm {FULL_TREE}")
    assert (result.status, "There is no score" in result.err) == (status, status == 0)
    assert hb.load("m.hbm")._fit.provenance.target == "species"


@pytest.mark.parametrize(
    "line",
    [
        "fit absent.csv --target y",
        "fit p*.csv --target y --scheduler tcp://127.0.0.1:0",
        "predict absent.hbm p.csv",
        "report absent.hbm p.csv",
        "export absent.hbm --to sql",
    ],
)
def test_an_unwritable_output_is_refused_before_any_work(hornbeam, penguins, monkeypatch, line):
    def refuse(path, *_, **__):
        raise OSError(errno.EROFS, "Read-only file system", str(path))

    monkeypatch.setattr(Path, "touch", refuse)  # permissions would not stop root
    assert hornbeam(f"{line} -o out").error() == "Error: Read-only file system: 'out'."


def test_trying_the_output_leaves_no_trace(hornbeam):
    Path("old").write_text("old")
    fitting.check_output(Path("old"), [])
    fitting.check_output(Path("new"), [])
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"old": "old"}


@pytest.mark.parametrize(
    ("target", "name"), [("species", "oob_decision_function_"), ("body_mass_g", "oob_prediction_")]
)
def test_estimates_for_training_rows_are_saved_only_on_request(hornbeam, penguins, target, name):
    hornbeam(f"fit p.csv --target {target} -o plain.hbm {SMALL_FOREST}")
    hornbeam(f"fit p.csv --target {target} -o asked.hbm {SMALL_FOREST} --set oob_score=true")
    plain, asked = hb.load("plain.hbm"), hb.load("asked.hbm")
    assert (hasattr(plain, name), hasattr(asked, name)) == (False, True)
    assert plain.oob_score_ == asked.oob_score_


@pytest.mark.parametrize("options", [SMALL_FOREST, FULL_TREE])
@pytest.mark.parametrize("identifier", [None, "{}", "row-{}"])
def test_copies_do_not_inflate_the_score(hornbeam, options, identifier):
    table = pd.concat([coin_flips()] * 3)
    if identifier:
        table["id"] = [identifier.format(k) for k in np.random.default_rng(0).permutation(600)]
    table.to_csv("t.csv", index=False)
    result = hornbeam(f"fit t.csv --target y -o m.hbm {options}")
    assert accuracy(result) < 0.62
    assert "keeping 400 rows that repeat another" in result.out
    assert getattr(hb.load("m.hbm"), "oob_score_", 0) < 0.62


def test_one_copy_is_drawn_with_its_original(hornbeam):
    coin_flips(600).iloc[[*range(600), 0]].to_csv("t.csv", index=False)
    result = hornbeam(f"fit t.csv --target y -o m.hbm {SMALL_FOREST}")
    assert "out of bag, keeping 1 row that repeats another" in result.out
    model = hb.load("m.hbm")
    assert all((0 in drawn) == (600 in drawn) for drawn in model.estimators_samples_)
    assert accuracy(result) == round(model.oob_score_, 3)


@pytest.mark.parametrize(("n_columns", "n_values"), [(1, 20), (3, 4), (6, 4), (12, 2), (2, 100)])
def test_rows_that_are_alike_by_chance_are_no_copies(n_columns, n_values):
    values = np.random.default_rng(0).integers(n_values, size=(500, n_columns)) * 1.0
    np.testing.assert_array_equal(originals(values, []), np.arange(500))


@pytest.mark.parametrize(("n_columns", "n_values"), [(1, 10**9), (3, 50), (10, 4)])
@pytest.mark.parametrize(("n_copied", "times"), [(200, 1), (200, 9), (10, 30)])
def test_copies_are_traced_to_their_originals(n_columns, n_values, n_copied, times):
    values = np.random.default_rng(0).integers(n_values, size=(200, n_columns)) * 1.0
    rows = np.concatenate([np.arange(200), np.tile(np.arange(n_copied), times)])
    np.testing.assert_array_equal(originals(values[rows], []), rows)


def test_bagged_id3_is_applied_in_each_members_coding(hornbeam):
    table = pd.DataFrame({"x": np.arange(90) % 3 * 2 + 1, "y": list("abc") * 30})
    table.to_csv("t.csv", index=False)
    hb.save(hb.BaggingClassifier(hb.ID3Classifier(), random_state=0).fit(table[["x"]], table.y), "m.hbm")
    assert accuracy(hornbeam("evaluate m.hbm t.csv --target y")) == 1
    assert hornbeam("predict m.hbm t.csv").table()["prediction"].tolist() == table.y.tolist()
