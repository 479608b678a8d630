"""The decorators that mark compiled code."""

import functools
from typing import Any, cast

from numba import config

from hornbeam.jit.dispatcher import Kernel
from hornbeam.jit.pipeline import F, inline_into_kernels
from hornbeam.jit.sources import note_sources
from hornbeam.jit.views import borrow


def kernel(function: F) -> F:
    """Compile an entry point that Python calls. It sees arrays as views, is cached and releases the GIL."""
    return _compiled(function, vectorize=True)


def short_loop_kernel(function: F) -> F:
    """Compile a `kernel` whose loops are mostly too short to repay LLVM's vectorising them."""
    return _compiled(function, vectorize=False)


def _compiled(function: F, vectorize: bool) -> F:
    if config.DISABLE_JIT:
        return cast(F, functools.wraps(function)(lambda *arguments: function(*borrow(arguments))))
    return cast(F, Kernel(function, vectorize))


def for_types_of(compiled: F, *arguments: Any) -> F:
    """Return a kernel's code for exactly these types. Calls skip the dispatch, so nothing checks their types."""
    return cast(F, compiled.code_for(arguments)) if isinstance(compiled, Kernel) else compiled


def for_same_types(compiled: F) -> F:
    """Return the same for the types of its first call. Finding those of a large tuple is most of a short call."""
    code = None

    def call(*arguments: Any) -> Any:
        nonlocal code
        code = code or for_types_of(compiled, *arguments)
        return code(*arguments)

    return cast(F, call)


def helper(function: F) -> F:
    """Let kernels call `function`, inlined. Called from Python it stays plain Python."""
    note_sources(function.__module__)
    inline_into_kernels(function, lambda *_: function)
    return function


def dispatched(function: F) -> F:
    """Compile ``function(first, ...)`` as the method of that name on the NamedTuple class of `first`.

    For a class without that method, the function's own body is the default.
    """

    @functools.wraps(function)
    def call(first: Any, *rest: Any) -> Any:
        return getattr(type(first), function.__name__, function)(first, *rest)

    note_sources(function.__module__)
    inline_into_kernels(call, lambda first, *_: getattr(first.instance_class, function.__name__, function))
    return cast(F, call)
