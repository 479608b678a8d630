"""The compile cache survives upgrades, damage, a read-only disk and races. Each case runs in fresh processes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import hornbeam

CALLER = """
from hornbeam.callee import twice
from hornbeam.jit import borrow, kernel

@kernel
def first_doubled(values):
    return twice(borrow(values)[0])
"""
CALLEE = """
from hornbeam.jit import helper

@helper
def twice(x):
    return 2 * x
"""
SCRIPT = """
import sys
import numpy as np
from hornbeam.caller import first_doubled
results = [first_doubled(np.array([1.5, 0], dtype)) for dtype in sys.argv[1:]]
print(*results, "hit" if first_doubled.stats.cache_hits else "miss")
"""


@pytest.fixture
def install(tmp_path):
    """A copy of the JIT package with one small kernel, and a function that starts a process on it."""
    source, package = Path(hornbeam.__file__).parent, tmp_path / "hornbeam"
    shutil.copytree(source / "jit", package / "jit")
    for name in ("arrays.py", "collector.py"):
        shutil.copy(source / name, package)
    for name, text in {"__init__": "", "caller": CALLER, "callee": CALLEE}.items():
        (package / f"{name}.py").write_text(text)

    def start(*dtypes, cache="cache", before="", **streams):
        settings = {
            "PYTHONPATH": str(tmp_path),
            "NUMBA_CACHE_DIR": str(tmp_path / cache),
            "PYTHONDONTWRITEBYTECODE": "1",
        }
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT} | streams
        return subprocess.Popen(
            [sys.executable, "-c", before + SCRIPT, *dtypes], env=os.environ | settings, text=True, **streams
        )

    return start


def output(process):
    return process.communicate()[0].strip()


def test_a_damaged_file_or_a_changed_callee_is_a_miss(install, tmp_path):
    assert output(install("f8")) == "3.0 miss"
    [file] = (tmp_path / "cache" / "hornbeam").iterdir()
    content = bytearray(file.read_bytes())
    content[len(content) // 3] ^= 1
    file.write_bytes(content)
    assert output(install("f8")) == "3.0 miss"
    assert output(install("f8")) == "3.0 hit"
    (tmp_path / "hornbeam" / "callee.py").write_text(CALLEE.replace("2 * x", "4 * x"))
    assert output(install("f8")) == "6.0 miss"


def test_a_process_that_outlives_an_upgrade_does_not_file_old_code_as_new(install, tmp_path):
    callee, upgraded = str(tmp_path / "hornbeam" / "callee.py"), CALLEE.replace("2 * x", "4 * x")
    upgrade = f"import pathlib, hornbeam.caller; pathlib.Path({callee!r}).write_text({upgraded!r})"
    assert output(install("f8", before=upgrade)) == "3.0 miss"
    assert output(install("f8")) == "6.0 miss"


def test_a_module_imported_in_brackets_under_another_name_is_followed(install, tmp_path):
    caller = CALLER.replace("hornbeam.callee import twice", "hornbeam import (\n    callee as other,\n)")
    (tmp_path / "hornbeam" / "caller.py").write_text(caller.replace("twice(", "other.twice("))
    assert output(install("f8")) == "3.0 miss"
    (tmp_path / "hornbeam" / "callee.py").write_text(CALLEE.replace("2 * x", "4 * x"))
    assert output(install("f8")) == "6.0 miss"


def test_nowhere_to_write(install, tmp_path):
    (tmp_path / "blocked").write_text("a file, where a folder would have to be")
    assert output(install("f8", cache="blocked/cache")) == "3.0 miss"


def test_cold_processes_do_not_swap_their_signatures(install):
    racing = [install("f8", "i4"), install("i4", "f8")]
    assert [output(process).rpartition(" ")[0] for process in racing] == ["3.0 2", "2 3.0"]
    assert output(install("f8", "i4")) == "3.0 2 hit"


def test_an_untested_numba_compiles_by_the_public_route(install):
    assert output(install("f8", before="import numba; numba.__version__ = '9.0'")) == "3.0 miss"


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a pseudo-terminal")
def test_a_terminal_is_told_once_of_compiling(install):
    reader, terminal = os.openpty()
    assert output(install("f8", "i4", stderr=terminal)) == "3.0 2 miss"
    said = os.read(reader, 1000).decode()
    os.close(reader)
    os.close(terminal)
    assert said.count("\n") == 1
    assert "compiling" in said
