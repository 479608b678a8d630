"""Threads inside a round, Ctrl-C and the progress bar."""

import signal
import threading

import numpy as np
import pandas as pd
import pytest
from ctrl_c import ended_by_ctrl_c
from numpy.testing import assert_array_equal
from plain_boosting import BOOSTERS, booster, raw_scores, table_for

from hornbeam.threads import Pool

CASES = [
    ("HistGradientBoostingRegressor", 2, {"loss": "quantile", "early_stopping": True}),
    ("HistGradientBoostingRegressor", 2, {"max_leaf_nodes": 300, "monotonic_cst": {"a": 1}}),
    ("HistGradientBoostingClassifier", 3, {"max_features": 0.5, "interaction_cst": "pairwise"}),
    ("BoostedTreesClassifier", 2, {}),
    ("BoostedTreesClassifier", 5, {}),
    ("BoostedTreesRegressor", 2, {"loss": "poisson"}),
    ("GradientBoostingClassifier", 2, {"subsample": 0.8}),
]


def fitted_scores(name, n_classes, settings, n_jobs):
    X, y = table_for(name, 20_011, 9, n_classes)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(np.where(rng.random(X.shape) < 0.05, np.nan, X), columns=list("abcdefghi"))
    frame = frame.assign(few=pd.Categorical(X[:, 1].round()), many=pd.Categorical(X[:, 0].round(2)), twin=frame.b)
    model = booster(name, 4, n_jobs=n_jobs, **settings).fit(frame, y, rng.uniform(0.5, 2, len(y)))
    return np.r_[raw_scores(model, frame).ravel(), model.feature_importances_]


@pytest.mark.parametrize(("name", "n_classes", "settings"), CASES)
def test_any_number_of_threads_gives_the_same_bits(name, n_classes, settings, monkeypatch):
    alone, offers, offer = fitted_scores(name, n_classes, settings, 1), [], Pool.offer
    monkeypatch.setattr(Pool, "offer", lambda *arguments: offers.append(offer(*arguments)))
    for n_jobs in (2, 3):
        assert_array_equal(fitted_scores(name, n_classes, settings, n_jobs), alone)
    assert len(offers) >= 3 or name.startswith("Gradient")
    monkeypatch.setattr(Pool, "offer", lambda *_: None)  # no follower ever starts
    assert_array_equal(fitted_scores(name, n_classes, settings, 3), alone)


def assert_all_workers_end():
    for thread in threading.enumerate():
        if thread.name.startswith("hornbeam"):
            thread.join(60)
            assert not thread.is_alive()


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("BoostedTreesRegressor", {"learning_rate": 1e-6}),
        ("BoostedTreesClassifier", {"rounds": 10**7}),
        ("HistGradientBoostingRegressor", {"rounds": 10**7, "early_stopping": False}),
        ("GradientBoostingRegressor", {"rounds": 10**7}),
    ],
)
def test_ctrl_c_stops_a_fit_and_its_threads(name, settings):
    X, y = table_for(name, 200_000, 8)
    booster(name, 2, n_jobs=2).fit(X, y)
    unfitted = booster(name, n_jobs=2, **settings)
    threading.Timer(0.5, signal.pthread_kill, [threading.main_thread().ident, signal.SIGINT]).start()
    with ended_by_ctrl_c():
        unfitted.fit(X, y)
    assert_all_workers_end()
    assert not hasattr(unfitted, "n_iter_")


def test_a_scorer_that_fails_leaves_no_thread_at_work():
    def score(model, X, y):
        return 1 / (3 - model.n_iter_)

    with pytest.raises(ZeroDivisionError):
        booster(BOOSTERS[3], scoring=score, n_jobs=2).fit(*table_for(BOOSTERS[3], 30_000, 8))
    assert_all_workers_end()


@pytest.mark.parametrize("name", BOOSTERS)
def test_verbose_counts_the_rounds(name, capsys):
    booster(name, 7).fit(*table_for(name))
    assert capsys.readouterr() == ("", "")
    booster(name, 7, verbose=1).fit(*table_for(name, n_classes=3))
    assert "7/7" in capsys.readouterr().err


def test_verbose_shows_the_search_for_the_rounds(capsys):
    model = booster(BOOSTERS[0], verbose=1).fit(*table_for(BOOSTERS[0]))
    shown = capsys.readouterr().err
    assert "Choosing the rounds" in shown
    assert f"{model.n_iter_}/{model.n_iter_}" in shown
