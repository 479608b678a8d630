"""An estimator as bytes, for a file and for pickle alike."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from hornbeam.estimators.base import Estimator
from hornbeam.store.container import HEAD_BYTES, ModelFileError, check_head, check_size, require, seal, unseal
from hornbeam.store.format_1 import upgraded
from hornbeam.store.values import Reader, Writer

# What Python, NumPy and pandas raise when a document holds a value of the wrong type, size or form.
_MALFORMED = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)


def to_bytes(estimator: Estimator) -> bytes:
    writer = Writer()
    return seal(writer.write(estimator), writer.blocks)


def from_bytes(data: bytes | memoryview, failure: str) -> Estimator:
    """Return the fitted estimator in a file's bytes. An error's message starts with `failure`."""
    with explained(failure):
        content, reader = _open(data, None)
        estimator: Estimator = reader.read(content)
        require(isinstance(estimator, Estimator) and estimator.__sklearn_is_fitted__(), "it holds no model")
        return estimator


def pack_fitted(attributes: dict[str, Any]) -> tuple[bytes, list[Any]]:
    """Return fitted attributes in a file's format, and the objects among them that are left to pickle."""
    foreign: list[Any] = []
    writer = Writer(foreign)
    return seal(writer.named(attributes, None), writer.blocks), foreign


def unpack_fitted(data: bytes, foreign: list[Any]) -> dict[str, Any]:
    with explained("Cannot unpickle the estimator"):
        content, reader = _open(data, foreign)
        return upgraded(reader.named(content))


def _open(data: bytes | memoryview, foreign: list[Any] | None) -> tuple[Any, Reader]:
    check_size(len(data), check_head(bytes(data[:HEAD_BYTES])))
    content, blocks = unseal(memoryview(data).toreadonly())
    return content, Reader(blocks, foreign)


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
