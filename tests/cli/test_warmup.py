"""Compiling everything takes many minutes, so the steps run here with the JIT off."""

import os
import subprocess
import sys
from pathlib import Path

from hornbeam.cli.commands import warmup as warming

SCRIPT = """
import itertools
import numba
import numpy as np
from scipy import sparse
from hornbeam.jit import decorators

kernels, met = set(), set()

def watched(function, *_, **__):
    kernels.add(name := f"{function.__module__}.{function.__name__}")

    def call(*arguments):
        met.add((name, str(numba.typeof(arguments))))
        result = function(*decorators.borrow(arguments))
        return result.item() if isinstance(result, np.generic) else result

    return call

decorators._compiled = watched
import hornbeam as hb
from hornbeam.cli.main import run

status, warmed = run(["warmup", "--jobs", "1"]), set(met)

X = np.random.default_rng(0).integers(9, size=(20, 3))
read_only = np.asfortranarray(X, np.float32)
read_only.flags.writeable = False
tables = [(X, None), (read_only, None), (read_only, [1]), (sparse.csc_matrix(X), None)]
goals = [("Classifier", X[:, 0]), ("Regressor", X[:, 0]), ("Regressor", read_only)]
for stem, (table, levels), (task, y) in itertools.product(["RandomForest", "ExtraTrees"], tables, goals):
    settings = {"max_depth": np.int8(2), "categorical_features": levels, "bootstrap": True, "random_state": 0}
    forest = getattr(hb, stem + task)(2, **settings).fit(table, y, read_only[:, 2] + 0.5)
    forest.predict(table), forest.apply(table), hb.shap_values(forest, table[:1])
    hb.oob_importance(forest, table, y)

stems = ["BoostedTrees", "HistGradientBoosting", "GradientBoosting"]
goals = [("Classifier", X[:, 0] > 3), ("Classifier", X[:, 0] % 3), ("Regressor", read_only[:, 0])]
for stem, (table, levels), (task, y) in itertools.product(stems, tables, goals):
    if stem == "GradientBoosting" or not sparse.issparse(table):
        rounds = {"max_iter": 2, "early_stopping": True} if "Hist" in stem else {"n_estimators": 2}
        booster = getattr(hb, stem + task)(categorical_features=levels, min_samples_leaf=2, **rounds)
        booster.fit(table, y, read_only[:, 2] + 0.5)
        list(booster.staged_predict(table)), hb.shap_values(booster, table[:1]), hb.evaluate(booster, table, y)

never, late = kernels - {name for name, _ in warmed}, {name for name, _ in met - warmed}
print("status", status, "never called", sorted(never), "compiled later", sorted(late))
"""


def test_every_kernel_meets_the_types_that_later_uses_bring(tmp_path):
    settings = {"NUMBA_DISABLE_JIT": "1", "NUMBA_CACHE_DIR": str(tmp_path), "HORNBEAM_TRACEBACK": "1"}
    out = subprocess.check_output([sys.executable, "-c", SCRIPT], env=os.environ | settings, text=True)
    assert out.splitlines()[-1] == "status 0 never called [] compiled later []"


def test_steps_run_on_other_processes(hornbeam, monkeypatch):
    marks = [Path(name).resolve() for name in "abc"]
    monkeypatch.setenv("NUMBA_CACHE_DIR", "cache")
    monkeypatch.setattr(warming, "steps", lambda quick: [mark.touch for mark in marks if quick])
    assert hornbeam("warmup --quick --jobs 2").status == 0
    assert all(mark.exists() for mark in marks)


def test_a_cache_that_cannot_be_written_is_an_error(hornbeam, monkeypatch):
    Path("file").touch()
    monkeypatch.setenv("NUMBA_CACHE_DIR", "file")
    assert "Set NUMBA_CACHE_DIR" in hornbeam("warmup").error()
