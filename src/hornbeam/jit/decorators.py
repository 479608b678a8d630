"""The JIT options, as decorators."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit, typeof, types
from numba.extending import lower_builtin, type_callable

from hornbeam.jit.cache import install_cache, note_sources
from hornbeam.jit.pipeline import inline_into_kernels, kernel_options

F = TypeVar("F", bound=Callable[..., Any])

# Under Python's error model every division may raise, which keeps LLVM from tidying the loop around it.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: F) -> F:
    """Compile an entry point that Python calls. It is cached on disk and releases the GIL."""
    return _compiled(function, vectorize=True)


def short_loop_kernel(function: F) -> F:
    """Compile a `kernel` whose loops are mostly too short to repay LLVM's vectorising them."""
    return _compiled(function, vectorize=False)


def _compiled(function: F, vectorize: bool) -> F:
    dispatcher = njit(nogil=True, **_OPTIONS, **kernel_options(vectorize))(function)
    install_cache(dispatcher)
    return cast(F, dispatcher)


def for_types_of(compiled: F, *arguments: Any) -> F:
    """Return a kernel's code for exactly these types. Calls skip the dispatch, so nothing checks their types."""
    return cast(F, compiled.compile(tuple(map(typeof, arguments)))) if hasattr(compiled, "compile") else compiled


def helper(function: F) -> F:
    """Let kernels call `function`, inlined. Called from Python it stays plain Python."""
    note_sources(function.__module__)
    inline_into_kernels(function, lambda *_: function)
    return function


def dispatched(function: F) -> F:
    """Compile ``function(first, ...)`` as the method of that name on the NamedTuple class of `first`."""
    note_sources(function.__module__)
    inline_into_kernels(function, lambda first, *_: getattr(first.instance_class, function.__name__))
    return function


def primitive(result: Callable[..., Any], emit: Callable[..., Any]) -> Callable[[F], F]:
    """Compile the decorated function as the LLVM code that `emit` writes. Its body says what that does.

    `result` maps the argument types to the result's type, or to None for types that it does not cover.
    """

    def register(function: F) -> F:
        type_callable(function)(lambda _: result)
        lower_builtin(function, *[types.Any] * len(inspect.signature(result).parameters))(emit)
        return function

    return register
