"""Whole files, and the bytes of a fit that a pickle holds."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from hornbeam.learn.fit import Fit
from hornbeam.store.container import HEAD_BYTES, ModelFileError, check_head, seal, unseal
from hornbeam.store.format_1 import Format1Reader
from hornbeam.store.hooks import Hooks
from hornbeam.store.values import ValueReader, ValueWriter

# What Python, NumPy and pandas raise when a document holds a value of the wrong type, size or form.
_MALFORMED = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)


def to_bytes(value: Any, hooks: Hooks, foreign: list[Any] | None = None) -> bytes:
    """Return a file's bytes. For a pickle, pass a list that takes the objects which the file cannot hold."""
    writer = ValueWriter(hooks, foreign)
    content = writer.write(value)
    return seal({"fields": writer.field_names, "content": content}, writer.blocks)


def from_bytes(data: bytes | memoryview, hooks: Hooks) -> Any:
    version, document, blocks = unseal(memoryview(data).toreadonly())
    reader = (
        Format1Reader(blocks, hooks, []) if version == 1 else ValueReader(document["fields"], blocks, hooks, [])
    )
    return reader.read(document["content"])


def unpickle_fit(data: bytes, foreign: list[Any], hooks: Hooks, parameters: Mapping[str, Any]) -> Fit:
    """Return the fit of a pickled estimator. Format 1 left some of it to be inferred from the parameters."""
    with explained("Cannot unpickle the estimator"):
        version, document, blocks = unseal(memoryview(data))
        if version == 1:
            return Format1Reader(blocks, hooks, foreign).fit(document["content"], parameters)
        fit: Fit = ValueReader(document["fields"], blocks, hooks, foreign).read(document["content"])
        return fit


def read_file(path: str | os.PathLike[str]) -> memoryview:
    """Return a file's bytes, unless its head shows that they are not worth reading."""
    with open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        check_head(file.read(HEAD_BYTES), size)
        file.seek(0)
        data = np.empty(size, np.uint8).data  # unlike bytes, a large array can have huge pages
        return data[: file.readinto(data)]


@contextmanager
def explained(failure: str) -> Iterator[None]:
    """Turn every sign of a bad file into a ModelFileError that starts with `failure`."""
    try:
        yield
    except ModelFileError as error:
        raise ModelFileError(f"{failure}. {error}") from None
    except _MALFORMED as error:
        detail = " ".join(str(error)[:200].split())
        raise ModelFileError(f"{failure}. It is damaged: its content is malformed ({detail}).") from error
