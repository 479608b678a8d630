"""The compile cache survives upgrades, damage, a read-only disk and races. Each case runs in fresh processes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import hornbeam
from hornbeam.jit import folders

CALLER = """
from hornbeam.callee import twice
from hornbeam.jit import kernel

@kernel
def first_doubled(values):
    return twice(values[0])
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
    (tmp_path / "tmp").mkdir()
    (tmp_path / "blocked").write_text("a file, in which not even root can make a folder")

    def start(*dtypes, cache="cache", before="", **streams):
        settings = {
            "PYTHONPATH": str(tmp_path),
            "NUMBA_CACHE_DIR": str(tmp_path / cache),
            "PYTHONDONTWRITEBYTECODE": "1",
            "TMPDIR": str(tmp_path / "tmp"),
        }
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT} | streams
        return subprocess.Popen(
            [sys.executable, "-c", before + SCRIPT, *dtypes], env=os.environ | settings, text=True, **streams
        )

    return start


posix = pytest.mark.skipif(sys.platform == "win32", reason="needs owners and modes")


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


def test_bounds_checked_kernels_are_kept_apart(install, monkeypatch):
    for checks, outcome in [("0", "miss"), ("1", "miss"), ("0", "hit")]:
        monkeypatch.setenv("NUMBA_BOUNDSCHECK", checks)
        assert output(install("f8")) == f"3.0 {outcome}"


def test_a_bounds_checked_helper_raises_whether_compiled_or_loaded(install, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_BOUNDSCHECK", "1")
    (tmp_path / "hornbeam" / "caller.py").write_text(CALLER.replace("values[0]", "(values, 2)"))
    (tmp_path / "hornbeam" / "callee.py").write_text(CALLEE.replace("2 * x", "x[0][x[1]]"))
    for _ in range(2):
        assert output(install("f8")).endswith("IndexError: a kernel's index is out of bounds")
        assert len(list(tmp_path.rglob("*.kernel"))) == 1


def test_a_read_only_array_takes_the_same_code(install, tmp_path):
    read_only = "import numpy, hornbeam.caller; hornbeam.caller.first_doubled(numpy.frombuffer(bytes(8)))"
    assert output(install("f8", before=read_only)) == "3.0 miss"
    assert len(list(tmp_path.rglob("*.kernel"))) == 1


def test_a_temporary_folder_stands_in_for_a_cache_that_cannot_be_written(install):
    assert output(install("f8", cache="blocked/cache")) == "3.0 miss"
    assert output(install("f8", cache="blocked/cache")) == "3.0 hit"
    assert output(install("f8")) == "3.0 miss"  # and only for such a cache


@posix
def test_a_user_without_a_home_has_a_cache(install, tmp_path):
    homeless = (
        "import os, pwd; pwd.getpwuid = {}.__getitem__\n"
        "for name in ('HOME', 'XDG_CACHE_HOME', 'NUMBA_CACHE_DIR'): os.environ.pop(name, None)"
    )
    assert output(install("f8", before=homeless, cwd=tmp_path)) == "3.0 miss"
    [file] = tmp_path.rglob("*.kernel")
    assert file.parent == tmp_path / "tmp" / f"hornbeam-{os.geteuid()}"
    assert file.parent.stat().st_mode & 0o777 == 0o700


def test_nowhere_to_write_is_said_once(install, tmp_path):
    no_temporary = f"import tempfile; tempfile.tempdir = {str(tmp_path / 'blocked')!r}"
    said, results = output(install("f8", "i4", cache="blocked/cache", before=no_temporary)).splitlines()
    assert "each process compiles again" in said
    assert "NUMBA_CACHE_DIR" in said
    assert results == "3.0 2 miss"


@posix
def test_a_full_disk_is_said_and_leaves_no_part_of_a_file(install, tmp_path):
    full = "import numba, resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    assert "each process compiles again" in output(install("f8", before=full))
    assert not list(tmp_path.rglob("*.kernel"))


@posix
@pytest.mark.parametrize("cache", ["cache", "blocked/cache"])
def test_nothing_is_loaded_from_a_folder_that_others_can_write_to(install, tmp_path, cache):
    assert output(install("f8", cache=cache)) == "3.0 miss"
    [file] = tmp_path.rglob("*.kernel")
    file.parent.chmod(0o770)
    said = output(install("f8", cache=cache))
    assert f"does not load compiled code from {str(file.parent)!r}" in said
    assert said.endswith("3.0 miss")


@posix
@pytest.mark.parametrize("opened", ["mode", "owner", "folder's owner", "link's owner"])
def test_a_file_that_another_user_can_change_is_not_read(tmp_path, opened):
    if opened != "mode" and os.geteuid():
        pytest.skip("Only root can give files away.")
    (link := tmp_path / "link").symlink_to(folders.prepare(tmp_path / "folder"))
    (file := link / "file").write_bytes(b"code")
    file.chmod(0o644)
    assert folders.read_trusted(file) == b"code"
    if opened == "mode":
        file.chmod(0o646)
    else:
        os.lchown({"owner": file, "folder's owner": link.resolve(), "link's owner": link}[opened], 1234, -1)
    with pytest.raises(PermissionError, match="Another user"):
        folders.read_trusted(file)


def test_cold_processes_do_not_swap_their_signatures(install):
    racing = [install("f8", "i4"), install("i4", "f8")]
    assert [output(process).rpartition(" ")[0] for process in racing] == ["3.0 2", "2 3.0"]
    assert output(install("f8", "i4")) == "3.0 2 hit"


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a pseudo-terminal")
def test_a_terminal_is_told_once_of_compiling(install):
    reader, terminal = os.openpty()
    assert output(install("f8", "i4", stderr=terminal)) == "3.0 2 miss"
    said = os.read(reader, 1000).decode()
    os.close(reader)
    os.close(terminal)
    assert said.count("\n") == 1
    assert "compiling" in said
