"""Compiled kernels on disk: those that a release wheel carries, and those that this machine has compiled.

Numba's own cache keeps stale code after a callee in another file changes, raises on a damaged file, needs
a writable install, and shares one index between processes. Here each compilation is one file, named by a
hash of everything that went into it, checksummed, and renamed into place. Any failure is a miss.
"""

import contextlib
import hashlib
import os
import pickle
import tempfile
import time
import zlib
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite
import numba

from hornbeam.jit.folders import SHIPPED_FOLDER, read_trusted, readable_folders, warn_once, writable_folder
from hornbeam.jit.machine_code import MachineCode
from hornbeam.jit.sources import sources_digest
from hornbeam.jit.targets import Target, compiling_for, usable_targets

_DIGEST_BYTES = hashlib.sha256().digest_size
_KEEP_UNUSED_SECONDS = 60 * 24 * 3600


class Variant(NamedTuple):
    """A kernel, and the types of the arguments as it sees them."""

    module: str
    name: str
    kinds: tuple[Any, ...]

    def sources(self) -> str:
        return sources_digest(self.module, self.kinds)

    def file_name(self, target: Target) -> str:
        # The suffix names Python's minor version, its ABI and the platform, which is all that the code relies on.
        versions = (EXTENSION_SUFFIXES[0], numba.__version__, llvmlite.__version__)
        settings = (bool(numba.config.BOUNDSCHECK), int(numba.config.OPT))
        key = repr((self.module, list(map(str, self.kinds)), self.sources(), versions, settings, tuple(target)))
        return f"{self.name}-{hashlib.sha256(key.encode()).hexdigest()[:32]}.kernel"


class KernelFile(NamedTuple):
    """The content of a file. Running the code needs neither `variant` nor `sources`, which say what it is."""

    code: MachineCode
    variant: bytes  # pickled
    sources: str


def load(variant: Variant) -> MachineCode | None:
    """Return the best code that the package carries, or else that in the cache, if there is any."""
    for target in usable_targets() if SHIPPED_FOLDER.is_dir() else ():
        with contextlib.suppress(Exception):  # these files are as trusted as the source beside them
            path = SHIPPED_FOLDER / target.name / variant.file_name(target)
            return decode(path.name, path.read_bytes()).code
    for folder in readable_folders():
        with contextlib.suppress(Exception):
            path = folder / variant.file_name(compiling_for())
            code = decode(path.name, read_trusted(path)).code
            with contextlib.suppress(OSError):
                path.touch()
            return code
    return None


def save(variant: Variant, code: MachineCode) -> None:
    try:
        content = KernelFile(code, pickle.dumps(variant), variant.sources())
        _write(writable_folder() / variant.file_name(compiling_for()), zlib.compress(pickle.dumps(content)))
    except Exception as error:
        reason = getattr(error, "strerror", None) or error
        warn_once(f"cannot keep its compiled code, so each process compiles again ({reason})")


def decode(name: str, content: bytes) -> KernelFile:
    """Return what a file holds, or raise ValueError if it is damaged or was written under another name."""
    digest, payload = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
    if hashlib.sha256(name.encode() + payload).digest() != digest:
        raise ValueError(f"{name} is damaged")
    return KernelFile(*pickle.loads(zlib.decompress(payload)))


def _write(path: Path, payload: bytes) -> None:
    handle, draft = tempfile.mkstemp(".kernel", dir=path.parent)
    try:
        with open(handle, "wb") as file:
            file.write(hashlib.sha256(path.name.encode() + payload).digest() + payload)
        os.chmod(draft, 0o644)
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)
    for other in path.parent.glob("*.kernel"):
        with contextlib.suppress(OSError):  # another process may rename or remove it first
            if time.time() - other.stat().st_mtime > _KEEP_UNUSED_SECONDS:
                other.unlink()
