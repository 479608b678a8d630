"""Ctrl-C ends a fit that would take hours, leaves no model, and leaves no thread at work."""

import signal
import threading
import time

import joblib
import numpy as np
import pytest
from ctrl_c import ended_by_ctrl_c
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import hornbeam as hb
from hornbeam.grow.quinlan import trees


def workers():
    return [thread for thread in threading.enumerate() if thread.name.startswith("hornbeam")]


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
@pytest.mark.parametrize(
    "model",
    [
        hb.DecisionTreeClassifier(),
        hb.RandomForestClassifier(bootstrap=False),
        hb.RandomForestRegressor(bootstrap=False, quantiles=True),
        hb.SurvivalForest(bootstrap=False, min_samples_leaf=1),
    ],
    ids=repr,
)
def test_ctrl_c_stops_a_fit(model):
    # Alternating labels make a chain, whose cost is quadratic in the rows.
    X, y = np.arange(1_000_000.0)[:, None], np.arange(1_000_000) % 2
    y = np.column_stack([np.full(len(y), 2), y]) if isinstance(model, hb.SurvivalForest) else y
    clone(model).fit(X[:2000], y[:2000])
    unfitted = clone(model)
    threading.Timer(0.7, signal.pthread_kill, [threading.main_thread().ident, signal.SIGINT]).start()
    with ended_by_ctrl_c():
        unfitted.fit(X, y)
    for thread in workers():
        thread.join()
    assert not hasattr(unfitted, "model_")


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
@pytest.mark.parametrize("wrap", [lambda tree: tree, make_pipeline, hb.BaggingClassifier])
def test_ctrl_c_stops_the_members_of_bagging(wrap, monkeypatch):
    flags, stopped = [], threading.Semaphore(0)

    def grow_until_stopped(*arguments):
        flags.append(stop := arguments[-1])
        if len(flags) == 1:
            time.sleep(0.05)  # for the caller to start waiting
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        while not stop[0]:
            time.sleep(0.001)
        stopped.release()
        raise InterruptedError

    monkeypatch.setattr(trees, "grow", grow_until_stopped)
    with ended_by_ctrl_c(), joblib.parallel_config("threading"):
        hb.BaggingClassifier(wrap(hb.C45Classifier()), 20, n_jobs=2).fit([[0], [1]] * 5, [0, 1] * 5)
    try:
        assert all(flag[0] for flag in flags)
        assert all(stopped.acquire(timeout=60) for _ in flags)
    finally:
        for flag in flags:
            flag[0] = 1


def test_verbose_shows_progress(capsys):
    hb.RandomForestClassifier(3, verbose=1).fit([[0], [1]], [0, 1])
    assert "3/3" in capsys.readouterr().err
