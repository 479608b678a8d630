"""A disk cache for compiled kernels that is safe to ship.

Numba's own cache keeps stale code after a callee in another file changes, raises on a damaged file, needs
a writable install, and shares one index between processes. Here each compilation is one file, named by a
hash of everything that went into it, checksummed, and renamed into place. Any failure is a miss.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import re
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from hornbeam.jit.folders import read_trusted, readable_folders, warn_once, writable_folder

_PACKAGE = Path(__file__).resolve().parents[1]
_IMPORT = re.compile(r"^from (hornbeam[\w.]*) import (\([^)]*|.*)", re.MULTILINE)
_DIGEST_BYTES = hashlib.sha256().digest_size
_KEEP_UNUSED_SECONDS = 60 * 24 * 3600


def install_cache(dispatcher: Any) -> None:
    """Give a Numba dispatcher our cache."""
    note_sources(dispatcher.py_func.__module__)
    dispatcher._cache = KernelCache(dispatcher.py_func)


@functools.cache
def note_sources(module: str) -> None:
    """Hash a module's sources as it is imported. Read later, they could be an upgrade's and not what runs."""
    with contextlib.suppress(Exception):
        _sources({module})


class KernelCache:
    """The methods that a Numba dispatcher calls on its cache."""

    cache_path = None  # only shown in a dispatcher's statistics

    def __init__(self, function: Any) -> None:
        self._module, self._name = function.__module__, function.__qualname__

    def load_overload(self, signature: Any, context: Any) -> Any:
        for folder in readable_folders():
            with contextlib.suppress(Exception):
                return _load(folder / self._file_name(signature, context.codegen()), context)
        _announce_compilation()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:
            return
        try:
            _save(writable_folder() / self._file_name(signature, compiled.codegen), compiled)
        except Exception as error:
            reason = getattr(error, "strerror", None) or error
            warn_once(f"cannot keep its compiled code, so each process compiles again ({reason})")

    def flush(self) -> None:
        """Keep every file: a changed source gets a new name."""

    def _file_name(self, signature: Any, codegen: Any) -> str:
        sources = _sources({self._module, *_defining_modules(signature)})
        versions = (sys.version, numba.__version__, llvmlite.__version__, codegen.magic_tuple())
        settings = (numba.config.BOUNDSCHECK, int(numba.config.OPT))
        key = repr((self._module, str(signature), versions, settings, sources))
        return f"{self._name}-{hashlib.sha256(key.encode()).hexdigest()[:32]}.kernel"


def _load(path: Path, context: Any) -> Any:
    content = read_trusted(path)
    digest, payload = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
    if hashlib.sha256(path.name.encode() + payload).digest() != digest:
        raise ValueError(f"{path} is damaged")
    with contextlib.suppress(OSError):
        path.touch()
    # Numba's cache calls context.refresh() here, which imports all of its NumPy support. Loaded code needs
    # only the runtime.
    rtsys.initialize(context)
    return CompileResult._rebuild(context, *pickle.loads(payload))


def _save(path: Path, compiled: Any) -> None:
    payload = dumps(compiled._reduce())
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


@functools.cache
def _announce_compilation() -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        print("hornbeam: compiling for this machine; later runs reuse the result.", file=sys.stderr)


def _defining_modules(types: Any) -> Iterator[str]:
    """Yield the modules of the NamedTuple classes among the types, whose methods a kernel may call."""
    for member in types:
        if isinstance(member, numba.types.BaseNamedTuple):
            yield member.instance_class.__module__
        if isinstance(member, numba.types.BaseTuple):
            yield from _defining_modules(member)


def _sources(modules: set[str]) -> list[tuple[str, str]]:
    """Return the name and hash of each module, and of all that they import from the package."""
    found: dict[str, str] = {}
    while modules:
        name = modules.pop()
        found[name], imported = _read_module(name)
        modules |= imported - found.keys()
    return sorted(found.items())


@functools.cache
def _read_module(name: str) -> tuple[str, frozenset[str]]:
    source = Path(_file_of(name) or sys.modules[name].__file__ or "").read_bytes()
    candidates = set()
    for module, members in _IMPORT.findall(source.decode()):
        candidates.add(module)
        if (file := _file_of(module)) and file.stem == "__init__":  # a package's members may be modules
            candidates.update(f"{module}.{member}" for member in re.findall(r"\w+", members))
    return hashlib.sha256(source).hexdigest(), frozenset(filter(_file_of, candidates - {"hornbeam"}))


@functools.cache
def _file_of(name: str) -> Path | None:
    stem = _PACKAGE.parent.joinpath(*name.split("."))
    return next(filter(Path.is_file, [stem / "__init__.py", stem.with_suffix(".py")]), None)
