"""Ctrl-C ends a fit that would take hours, leaves no model, and leaves no thread at work."""

import signal
import threading

import numpy as np
import pytest
from ctrl_c import ended_by_ctrl_c

import hornbeam as hb


def workers():
    return [thread for thread in threading.enumerate() if thread.name.startswith("hornbeam")]


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
@pytest.mark.parametrize("model", [hb.DecisionTreeClassifier, hb.RandomForestClassifier])
def test_ctrl_c_stops_a_fit(model):
    # Alternating labels make a chain, whose cost is quadratic in the rows.
    X, y = np.arange(1_000_000.0)[:, None], np.arange(1_000_000) % 2
    settings = {"bootstrap": False} if model is hb.RandomForestClassifier else {}
    model(**settings).fit(X[:2000], y[:2000])
    unfitted = model(**settings)
    threading.Timer(0.7, signal.pthread_kill, [threading.main_thread().ident, signal.SIGINT]).start()
    with ended_by_ctrl_c():
        unfitted.fit(X, y)
    for thread in workers():
        thread.join()
    assert not hasattr(unfitted, "classes_")


def test_verbose_shows_progress(capsys):
    hb.RandomForestClassifier(3, verbose=1).fit([[0], [1]], [0, 1])
    assert "3/3" in capsys.readouterr().err
