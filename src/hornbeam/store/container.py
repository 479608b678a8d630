"""The outer layer of a model file: a signature, a version, a checksum, a JSON document and raw arrays."""

import json
import struct
from typing import Any

import numpy as np
import xxhash

from hornbeam.arrays import Array

VERSION = 2
MAX_BYTES = 32 << 30
MAX_DOCUMENT_BYTES = 256 << 20

_SIGNATURE = b"\x89HBM\r\n\x1a\n"  # as in PNG, it shows when a transfer has rewritten line ends
_HEAD = struct.Struct("<8sIIQQ")  # signature, version, checksum, bytes in the document, bytes in the arrays
HEAD_BYTES = _HEAD.size
WIDTHS = (1, 2, 4, 8)  # of a block's integers, in bytes


class ModelFileError(ValueError):
    """A file is not a model that this version of hornbeam can load."""


def require(condition: Any, fault: str) -> None:
    """Refuse a file whose `fault` shows, unless `condition` holds."""
    if not condition:
        raise ModelFileError(f"It is damaged: {fault}.")


def unknown(what: str) -> ModelFileError:
    return ModelFileError(f"It has {what[:120]}, which is unknown here. A newer hornbeam wrote it: upgrade.")


class Blocks:
    """A file's raw arrays of signed integers. Each is read once, so a small file cannot fill the memory."""

    def __init__(self) -> None:
        self.arrays: dict[int, Array] = {}

    def put(self, array: Array) -> int:
        self.arrays[len(self.arrays)] = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
        return len(self.arrays) - 1

    def take(self, number: int) -> Array:
        """Return a read-only view of the file's bytes."""
        require(number in self.arrays, "an array is missing, or is used twice")
        return self.arrays.pop(number)


def _checksum(body: bytes | memoryview) -> int:
    return xxhash.xxh3_64_intdigest(body) & 0xFFFFFFFF  # a tenth of the work of zlib's CRC-32


def seal(document: dict[str, Any], blocks: Blocks) -> bytes:
    """Return the bytes of a file."""
    arrays = list(blocks.arrays.values())
    layout = [[array.itemsize, len(array)] for array in arrays]
    text = json.dumps({"blocks": layout} | document, separators=(",", ":"), allow_nan=False).encode()
    body = b"".join([text, *(array.data for array in arrays)])
    return _HEAD.pack(_SIGNATURE, VERSION, _checksum(body), len(text), len(body) - len(text)) + body


def check_head(head: bytes, size: int) -> None:
    """Check the first bytes of a file of this size."""
    if not head.startswith(_SIGNATURE):
        hint = " It looks like a pickle, which load never reads." if head.startswith(b"\x80") else ""
        raise ModelFileError(f"It is not a hornbeam model file.{hint}" if head else "It is empty.")
    require(len(head) >= HEAD_BYTES, "it is cut short")
    _, version, _, document_bytes, array_bytes = _HEAD.unpack_from(head)
    if version > VERSION:
        raise unknown(f"format {version}")
    require(version > 0, "its format is 0")
    promised = HEAD_BYTES + document_bytes + array_bytes
    if promised > MAX_BYTES or document_bytes > MAX_DOCUMENT_BYTES:
        raise ModelFileError(
            f"It is too large: {promised:,} bytes, of which {document_bytes:,} are names and settings. The "
            f"limits are {MAX_BYTES >> 30} GiB and {MAX_DOCUMENT_BYTES >> 20} MiB."
        )
    require(size == promised, f"it has {size:,} bytes, and should have {promised:,}")


def unseal(data: memoryview) -> tuple[int, dict[str, Any], Blocks]:
    """Return a file's format, document and arrays."""
    check_head(bytes(data[:HEAD_BYTES]), len(data))
    _, version, checksum, document_bytes, _ = _HEAD.unpack_from(data)
    require(_checksum(data[HEAD_BYTES:]) == checksum, "its checksum does not match")
    offset, blocks = HEAD_BYTES + document_bytes, Blocks()
    document = json.loads(str(data[HEAD_BYTES:offset], "utf-8"))
    for number, (width, count) in enumerate(document["blocks"]):
        require(width in WIDTHS and 0 <= width * count <= len(data) - offset, "an array lies outside it")
        blocks.arrays[number] = np.frombuffer(data, f"<i{width}", count, offset)
        offset += width * count
    require(offset == len(data), "it holds bytes that belong to no array")
    return version, document, blocks
