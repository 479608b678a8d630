"""Where compiled kernels are kept. They are code, so a folder that another user can write to is never used."""

import contextlib
import errno
import functools
import logging
import os
import stat
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import platformdirs

# A release wheel has a folder here for each target.
SHIPPED_FOLDER = Path(__file__).resolve().with_name("compiled")


def cache_folder() -> Path:
    """Return where compiled kernels belong: under ``NUMBA_CACHE_DIR`` if set, else in the user's cache."""
    return Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir()).expanduser() / "hornbeam"


def prepare(folder: Path) -> Path:
    """Make a folder for kernels, or raise OSError if they could not be written there or would not be loaded."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    _check_folder(folder)
    tempfile.TemporaryFile(dir=folder).close()
    return folder


def writable_folder() -> Path:
    """Return the cache folder, or where that cannot be used, this user's own among the temporary files."""
    with contextlib.suppress(OSError, RuntimeError):  # RuntimeError: the user has no home
        return prepare(cache_folder())
    user = "" if sys.platform == "win32" else f"-{os.geteuid()}"
    return prepare(Path(tempfile.gettempdir(), f"hornbeam{user}"))


def readable_folders() -> Iterator[Path]:
    """Yield the cache folder, which may be read-only, and then the folder that stands in for it, if any."""
    with contextlib.suppress(OSError, RuntimeError):
        yield cache_folder()
    with contextlib.suppress(OSError):
        yield writable_folder()


def read_trusted(path: Path) -> bytes:
    """Return the content of a file that only this user or root can have written, or raise OSError."""
    _check_folder(path.parent)
    with path.open("rb") as file:
        _check(path.parent, os.fstat(file.fileno()))  # the open file, as the folder may have been swapped
        return file.read()


@functools.cache
def warn_once(problem: str) -> None:
    """Log a problem with the cache. A filter could turn a warning into an error, and so fail a sound fit."""
    logging.getLogger("hornbeam").warning(
        "hornbeam %s. Set NUMBA_CACHE_DIR to a folder that you, and no other user, can write to.", problem
    )


def _check_folder(folder: Path) -> None:
    _check(folder, folder.lstat())  # another user's link could lead to any folder of ours
    _check(folder, folder.stat())


def _check(folder: Path, status: os.stat_result) -> None:
    """Refuse a folder if `status`, which is its own or a file's in it, lets another user than root write."""
    if sys.platform == "win32":  # it has no such owners and modes, and both default folders are the user's own
        return
    is_shared = status.st_mode & (stat.S_IWGRP | stat.S_IWOTH) and not stat.S_ISLNK(status.st_mode)
    if is_shared or status.st_uid not in (0, os.geteuid()):
        warn_once(f"does not load compiled code from {str(folder)!r}, as another user can change it")
        raise PermissionError(errno.EACCES, "Another user can write there", str(folder))
