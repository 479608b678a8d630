"""What a `@kernel` is: a function that finds or compiles code for the types of its arguments."""

import functools
import sys
from collections.abc import Callable
from typing import Any

from numba import typeof
from numba._dispatcher import compute_fingerprint
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from hornbeam.jit import cache
from hornbeam.jit.machine_code import entry_point, machine_code_of
from hornbeam.jit.pipeline import compile_kernel
from hornbeam.jit.sources import note_sources
from hornbeam.jit.views import borrowed


class Kernel(CPUDispatcher):
    """Numba's dispatcher, with our compiler and cache. Arrays that give the same views share their code."""

    def __init__(self, function: Callable[..., Any], vectorize: bool) -> None:
        super().__init__(function, targetoptions={"nopython": True})
        note_sources(function.__module__)
        self._vectorize = vectorize
        self._by_arrays: dict[tuple[Any, ...], Any] = {}
        self._by_fingerprint: dict[bytes, Any] = {}
        self._by_views: dict[tuple[Any, ...], Any] = {}

    def __reduce__(self) -> str:
        return str(self.py_func.__qualname__)

    def _compilation_chain_init_hook(self) -> None:
        """Leave other packages' extensions of Numba unloaded until there is something to compile."""

    @global_compiler_lock
    def compile(self, kinds: tuple[Any, ...]) -> Any:
        """Return the entry point for arguments of these types."""
        if kinds not in self._by_arrays:
            views = tuple(map(borrowed, kinds))
            if views not in self._by_views:
                self._by_views[views] = self._load_or_compile(views)
            self._by_arrays[kinds] = self._by_views[views]
            self._insert([kind._code for kind in kinds], self._by_arrays[kinds], False)
        return self._by_arrays[kinds]

    def code_for(self, arguments: tuple[Any, ...]) -> Any:
        """Return the entry point for the types of these arguments, by the key that Numba's dispatch uses."""
        if (key := compute_fingerprint(arguments)) not in self._by_fingerprint:
            self._by_fingerprint[key] = self.compile(tuple(map(typeof, arguments)))
        return self._by_fingerprint[key]

    def _load_or_compile(self, views: tuple[Any, ...]) -> Any:
        variant = cache.Variant(self.py_func.__module__, self.py_func.__qualname__, views)
        if code := cache.load(variant):
            self._cache_hits[views] += 1
            return entry_point(code, self.py_func)
        self._cache_misses[views] += 1
        _announce_compilation()
        compiled = self.overloads[views] = compile_kernel(self.py_func, views, self._vectorize)
        if code := machine_code_of(compiled):
            cache.save(variant, code)
        return compiled.entry_point


@functools.cache
def _announce_compilation() -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        print("hornbeam: compiling for this machine; later runs reuse the result.", file=sys.stderr)
