"""How many threads work, that nested work stops with its caller, and that no main thread is needed."""

import functools
import os
import pickle
import subprocess
import sys
import threading
import time

import pytest
from threadpoolctl import threadpool_limits

from hornbeam import threads
from hornbeam.threads import WORTH_A_THREAD, Scope, run_all, stop_flag, thread_count


def threaded(work, items, n_jobs=2):
    return run_all(work, items, n_jobs, WORTH_A_THREAD)


def printed(code, **env):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=os.environ | env)
    assert "Traceback" not in done.stderr, done.stderr
    return done.stdout.split()


@pytest.fixture
def eight_cores(monkeypatch):
    monkeypatch.delenv("NUMBA_NUM_THREADS", raising=False)
    monkeypatch.setattr(threads, "_usable_cores", lambda process: 8)


@pytest.mark.parametrize("are_brief", [False, True])
def test_results_come_in_order_and_errors_in_their_turn(are_brief):
    results = threads.run_all(lambda k: 6 // (3 - k), range(9), 3, 1e9, are_brief)
    assert [next(results) for _ in range(3)] == [2, 3, 6]
    with pytest.raises(ZeroDivisionError):
        next(results)


def test_work_is_done_where_no_thread_can_start(monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threads, "_idle_threads", lambda process: [])
    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert list(threaded(lambda k: k * k, range(4))) == [0, 1, 4, 9]
    assert list(threads.run_all(lambda k: k * k, range(4), 2, 1e9, are_brief=True)) == [0, 1, 4, 9]


def test_the_caller_takes_part_in_brief_work():
    meeting = threading.Barrier(2, timeout=30)

    def work(_):
        meeting.wait()
        return threading.current_thread()

    used = set(threads.run_all(work, range(2), 2, 1e9, are_brief=True))
    assert len(used) == 2
    assert threading.current_thread() in used


def test_an_exit_on_another_thread_reaches_the_caller_of_brief_work():
    meeting = threading.Barrier(2, timeout=30)

    def work(_):
        meeting.wait()
        if threading.current_thread().name == "hornbeam":
            raise SystemExit

    with pytest.raises(SystemExit):
        list(threads.run_all(work, range(2), 2, 1e9, are_brief=True))


def test_brief_work_that_is_left_starts_no_more_items():
    started, is_left = [], threading.Event()

    def work(k):
        started.append(k)
        if threading.current_thread() is threading.main_thread():
            raise KeyboardInterrupt
        is_left.wait(30)

    with pytest.raises(KeyboardInterrupt):
        list(threads.run_all(work, range(9), 2, 1e9, are_brief=True))
    is_left.set()
    for thread in threading.enumerate():
        if thread.name == "hornbeam":
            thread.join()
    assert len(started) <= 2


def test_one_run_takes_over_the_thread_of_another(monkeypatch):
    monkeypatch.setattr(threads, "_IDLE_SECONDS", 1)
    monkeypatch.setattr(threads, "_idle_threads", functools.cache(lambda process: []))
    used = {thread for _ in range(20) for thread in threaded(lambda _: threading.current_thread(), [0, 1], 1)}
    assert len(used) == 1


def test_nested_runs_lose_no_work_while_threads_come_and_go(monkeypatch):
    monkeypatch.setattr(threads, "_IDLE_SECONDS", 1e-5)
    sums = threaded(lambda k: sum(threaded(abs, range(k), 3)), list(range(6)) * 50, 4)
    assert list(sums) == [0, 0, 1, 3, 6, 10] * 50


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_process_starts_threads_of_its_own():
    run = "sum(run_all(abs, range(4), 2, 1e9))"
    code = f"from hornbeam.threads import *; {run}; child = os.fork(); child and os.wait(); print({run})"
    assert printed(code) == ["6", "6"]


def test_only_the_default_keeps_to_threadpoolctl(eight_cores):
    with threadpool_limits(3):
        assert [thread_count(n_jobs) for n_jobs in (None, 5, -1, -2)] == [3, 5, 8, 7]
    with threadpool_limits(20):
        assert thread_count(None) == 8


@pytest.mark.parametrize(("limit", "each"), [(1, 1), (2, 1), (6, 3), (8, 8)])
def test_nested_work_shares_a_limit(eight_cores, limit, each):
    with threadpool_limits(limit):
        assert list(threaded(thread_count, [None, None])) == [each, each]


def test_the_default_keeps_to_omp_num_threads():
    assert printed("from hornbeam.threads import *; print(thread_count(None))", OMP_NUM_THREADS="1") == ["1"]


def test_leaving_a_run_sets_the_flags_of_nested_work_and_drops_the_rest():
    started, ended = threading.Event(), []

    def inner(k):
        with stop_flag() as stop:
            started.set()
            while not stop[0]:
                time.sleep(0.001)
        ended.append(k)

    def outer(k):
        if k:
            return list(threaded(inner, range(5), 1))
        started.wait()
        raise KeyError

    with pytest.raises(KeyError):
        list(threaded(outer, [0, 1]))
    for thread in threading.enumerate():
        if thread.name == "hornbeam":
            thread.join()
    assert ended == [0]


def test_a_flag_is_its_own_until_the_scope_ends():
    def two_flags():
        with stop_flag() as first:
            with stop_flag() as second:
                pass
            return int(first[0]), int(second[0])

    with Scope() as scope:
        assert scope.run(two_flags) == (0, 1)
    assert not scope.flags
    with pytest.raises(InterruptedError):
        scope.run(two_flags)
    assert pickle.loads(pickle.dumps(scope)).run(two_flags) == (0, 1)


LATE = """
import threading, numpy as np, hornbeam as hb
X = np.random.default_rng(0).normal(size=(20000, 5))
y = X[:, 0] > 0

def late():
    threading.main_thread().join()
    forest = hb.RandomForestClassifier(8, max_depth=3, max_features=None, oob_score=True, n_jobs=2).fit(X, y)
    bagged = hb.BaggingClassifier(hb.C45Classifier(), 2, n_jobs=2).fit(X, y)
    tree = hb.DecisionTreeClassifier().fit(X, y)
    optimal = hb.OptimalTreeClassifier(2).fit(X[:2000], y[:2000])
    hb.save(forest, {path!r})
    print(*(model.score(X, y) > 0.99 for model in (hb.load({path!r}), bagged, tree, optimal)))
    quantiles = hb.RandomForestRegressor(8, max_depth=3, quantiles=True, n_jobs=2).fit(X, y)
    survival = hb.SurvivalForest(8, max_depth=3, max_features=None, n_jobs=2).fit(X, np.c_[2 + y, np.ones(len(y))])
    print(np.mean(quantiles.predict_quantiles(X, 0.5) == y) > 0.99)
    print(np.mean(survival.predict_survival(X, 2).round() == y) > 0.99)
    print(np.isfinite(hb.shap_values(forest, X[:5000]).values).all())

threading.Thread(target=late).start()
"""


def test_a_thread_that_outlives_the_main_one(tmp_path):
    assert printed(LATE.replace("{path!r}", repr(str(tmp_path / "m.hbm")))) == ["True"] * 7
