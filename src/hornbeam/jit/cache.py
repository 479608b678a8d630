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

import numba
import platformdirs

_PACKAGE = Path(__file__).resolve().parents[1]
_IMPORT = re.compile(r"^from (hornbeam[\w.]*) import (\([^)]*|.*)", re.MULTILINE)
_DIGEST_BYTES = hashlib.sha256().digest_size
_KEEP_UNUSED_SECONDS = 60 * 24 * 3600


def install_cache(dispatcher: Any) -> None:
    """Give a Numba dispatcher our cache. If Numba's private hook is gone, it runs uncached."""
    if hasattr(dispatcher, "_cache"):
        note_sources(dispatcher.py_func.__module__)
        dispatcher._cache = KernelCache(dispatcher.py_func)


@functools.cache
def note_sources(module: str) -> None:
    """Hash a module's sources as it is imported. Read later, they could be an upgrade's and not what runs."""
    with contextlib.suppress(Exception):
        _sources({module})


def cache_folder() -> Path:
    """Return where compiled kernels are kept: under ``NUMBA_CACHE_DIR`` if set, else in the user's cache."""
    return Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir()) / "hornbeam"


class KernelCache:
    """The methods that a Numba dispatcher calls on its cache."""

    def __init__(self, function: Any) -> None:
        self._module, self._name = function.__module__, function.__qualname__

    @property
    def cache_path(self) -> str:
        return str(cache_folder())

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return _load(self._path(signature, context.codegen()), context)
        except Exception:
            _announce_compilation()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(Exception):
            if not compiled.library.has_dynamic_globals:
                _save(self._path(signature, compiled.codegen), compiled)

    def flush(self) -> None:
        """Keep every file: a changed source gets a new name."""

    def _path(self, signature: Any, codegen: Any) -> Path:
        sources = _sources({self._module, *_defining_modules(signature)})
        versions = (sys.version, numba.__version__, codegen.magic_tuple())
        settings = (numba.config.BOUNDSCHECK, int(numba.config.OPT))
        key = repr((self._module, str(signature), versions, settings, sources))
        return cache_folder() / f"{self._name}-{hashlib.sha256(key.encode()).hexdigest()[:32]}.kernel"


def _load(path: Path, context: Any) -> Any:
    from numba.core.compiler import CompileResult
    from numba.core.runtime import rtsys

    content = path.read_bytes()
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
    from numba.core.serialize import dumps

    payload = dumps(compiled._reduce())
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, suffix=".kernel", delete=False) as file:
        file.write(hashlib.sha256(path.name.encode() + payload).digest() + payload)
    os.chmod(file.name, 0o644)
    os.replace(file.name, path)
    for other in path.parent.glob("*.kernel"):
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
