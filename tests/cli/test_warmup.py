"""Compiling everything takes many minutes, so the steps run here with the JIT off."""

import os
import subprocess
import sys
from pathlib import Path

from hornbeam.cli import warming

SCRIPT = """
from hornbeam.jit import decorators

waiting = set()

def watched(function, vectorize):
    waiting.add(name := f"{function.__module__}.{function.__name__}")
    return lambda *arguments: (waiting.discard(name), function(*arguments))[1]

decorators._compiled = watched
from hornbeam.cli.main import run
print("status", run(["warmup", "--jobs", "1"]), "never called", sorted(waiting))
"""


def test_every_step_runs_and_every_kernel_is_called(tmp_path):
    settings = {"NUMBA_DISABLE_JIT": "1", "NUMBA_CACHE_DIR": str(tmp_path), "HORNBEAM_TRACEBACK": "1"}
    out = subprocess.check_output([sys.executable, "-c", SCRIPT], env=os.environ | settings, text=True)
    assert out.splitlines()[-1] == "status 0 never called []"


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
