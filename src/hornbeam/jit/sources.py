"""Hashes of the source files that go into a kernel."""

import contextlib
import functools
import hashlib
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from numba import types

_ROOT = str(Path(__file__).resolve().parents[2])  # the folder that holds the package
_IMPORT = re.compile(r"\nfrom (hornbeam[\w.]*) import (\([^)]*|.*)")


@functools.cache
def note_sources(module: str) -> None:
    """Hash a module's sources as it is imported. Read later, they could be an upgrade's and not what runs."""
    with contextlib.suppress(Exception):
        _hashes({module})


def sources_digest(module: str, kinds: tuple[Any, ...]) -> str:
    """Return one hash of all that a kernel in `module` may call, given the types of its arguments."""
    return hashlib.sha256(repr(_hashes({module, *_defining_modules(kinds)})).encode()).hexdigest()


def _defining_modules(kinds: Any) -> Iterator[str]:
    """Yield the modules of the NamedTuple classes among the types, whose methods a kernel may call."""
    for member in kinds:
        if isinstance(member, types.BaseNamedTuple):
            yield member.instance_class.__module__
        if isinstance(member, types.BaseTuple):
            yield from _defining_modules(member)


def _hashes(modules: set[str]) -> list[tuple[str, str]]:
    """Return the name and hash of each module, and of all that they import from the package."""
    found: dict[str, str] = {}
    while modules:
        name = modules.pop()
        found[name], imported = _read_module(name)
        modules |= imported.difference(found)
    return sorted(found.items())


@functools.cache
def _read_module(name: str) -> tuple[str, frozenset[str]]:
    with open(_file_of(name) or sys.modules[name].__file__ or "", "rb") as file:
        source = file.read()
    candidates = set()
    for module, members in _IMPORT.findall("\n" + source.decode()):
        candidates.add(module)
        if (_file_of(module) or "").endswith("__init__.py"):  # a package's members may be modules
            candidates.update(f"{module}.{member}" for member in re.findall(r"\w+", members))
    return hashlib.sha256(source).hexdigest(), frozenset(filter(_file_of, candidates - {"hornbeam"}))


@functools.cache
def _file_of(name: str) -> str | None:
    stem = os.path.join(_ROOT, *name.split("."))
    return next(filter(os.path.isfile, [os.path.join(stem, "__init__.py"), f"{stem}.py"]), None)
