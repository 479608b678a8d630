"""Ctrl-C in each long stage ends the fit, leaves no model, and leaves no thread at work."""

import signal
import threading
import time

import pytest
from ctrl_c import ended_by_ctrl_c

import hornbeam as hb
from hornbeam import threads
from hornbeam.grow.quinlan import drafting, rule_sets, trees


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
@pytest.mark.parametrize(
    ("model", "module", "stage"),
    [
        (hb.C45Classifier(), trees, "grow"),
        (hb.C50Classifier(winnow=True), trees, "count_and_prune"),
        (hb.C45Classifier(rules=True), drafting, "simplify"),
        (hb.C45Classifier(rules=True), rule_sets, "shortest_subsets"),
        (hb.C50Classifier(rules=True, trials=50), rule_sets, "settle_votes"),
    ],
    ids=["growth", "pruning", "simplifying", "selection", "boosting"],
)
def test_ctrl_c_stops_a_fit(model, module, stage, noisy, monkeypatch):
    original, calls = getattr(module, stage), []

    def interrupted(*arguments):
        calls.append(threading.current_thread())
        stop = arguments[-1]
        if len(calls) == 1:
            time.sleep(0.05)  # for the caller to start waiting
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        while not stop[0]:
            time.sleep(0.001)
        return original(*arguments)

    monkeypatch.setattr(threads, "WORTH_A_THREAD", 0)
    monkeypatch.setattr(module, stage, interrupted)
    with ended_by_ctrl_c():
        model.fit(*noisy(0))
    calls[0].join()
    assert len(calls) == 1
    assert not hasattr(model, "classes_")
