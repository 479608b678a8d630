"""Writing a file so that it appears whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a new file to write, which takes the place of `path` in one step if the block succeeds.

    Links are followed, and an older file's permissions are kept.
    """
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise OSError(f"Cannot write {os.fspath(path)!r}: it exists, and is not a regular file.")
    draft = target.with_name(f".hornbeam-{secrets.token_hex(8)}.part")
    try:
        draft.touch(exist_ok=False)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    try:
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
