"""Saving and loading models."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from hornbeam.estimators.base import Estimator
from hornbeam.estimators.parameters import check_parameters
from hornbeam.store.container import HEAD_BYTES, check_head, check_size
from hornbeam.store.state import explained, from_bytes, to_bytes
from hornbeam.store.values import UnsavableError


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator to a compact, checksummed file that holds no code.

    The file appears whole or not at all: if saving fails, an older file at `path` stays as it was.

    Parameters
    ----------
    model : fitted hornbeam estimator
    path : str or path
        Where to write. The usual suffix is ``.hbm``.

    Raises
    ------
    TypeError
        If the estimator holds what only pickle can store, such as a function or another library's estimator.
    """
    if not isinstance(model, Estimator):
        raise TypeError(
            f"save takes a hornbeam estimator and then a path, and got a {type(model).__name__} first."
        )
    model.model_  # noqa: B018  raises if not fitted
    check_parameters(model)
    try:
        data = to_bytes(model)
    except UnsavableError as error:
        raise TypeError(
            f"Cannot save {error}. A model file holds only hornbeam's own estimators and plain values, and never "
            "code. Use pickle for this model."
        ) from None
    from_bytes(data, "Cannot save this model, because its file would not load")
    with replacing(path) as draft:
        draft.write_bytes(data)


def load(path: str | os.PathLike[str]) -> Any:
    """Read an estimator that `save` wrote. It predicts exactly as the saved one did.

    Loading runs no code from the file, and checks the whole structure first.

    Raises
    ------
    ValueError
        If the file is not a model, or is damaged, too large, or of a newer format.
    """
    failure = f"Cannot load {os.fspath(path)!r}"
    with open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        with explained(failure):
            check_size(size, check_head(file.read(HEAD_BYTES)))
        file.seek(0)
        data = np.empty(size, np.uint8).data  # unlike bytes, a large array can have huge pages
        return from_bytes(data[: file.readinto(data)], failure)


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
