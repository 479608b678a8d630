"""Compiling helpers only as far as LLVM's input, so that a kernel is optimised once, as a whole.

Numba optimises and assembles each function by itself, and again inside each of its callers, which more than
doubles the time to a first fit. Avoiding that takes private API, which is why pyproject.toml admits only the
Numba releases that are tested. `lowering.py` has the steps from typed code on.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from numba import types
from numba.core import compiler, typed_passes, untyped_passes
from numba.core.compiler_machinery import PassManager
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, type_callable

from hornbeam.collector import collector_paused
from hornbeam.jit.lowering import HelperLibrary, KernelLibrary, LeanLowering, lean_context

F = TypeVar("F", bound=Callable[..., Any])

# These look for comprehensions and array expressions, which need memory that a kernel cannot allocate.
_NEEDLESS_PASSES = (untyped_passes.InlineClosureLikes, typed_passes.NopythonRewrites)


def compile_kernel(function: Callable[..., Any], kinds: tuple[Any, ...], vectorize: bool) -> Any:
    """Return Numba's `CompileResult` of a function that Python calls, and that releases the GIL."""
    library = KernelLibrary(cpu_target.target_context.codegen(), function.__name__, vectorize)
    with collector_paused():  # the compiler's many small objects would keep it busy for seconds
        return _compile(function, kinds, library, release_gil=True)


@functools.cache
def _compile_helper(function: Callable[..., Any], kinds: tuple[Any, ...]) -> Any:
    library = HelperLibrary(cpu_target.target_context.codegen(), function.__name__)
    return _compile(function, kinds, library, no_compile=True, no_cpython_wrapper=True, forceinline=True)


def _compile(function: Callable[..., Any], kinds: tuple[Any, ...], library: Any, **options: bool) -> Any:
    flags = compiler.Flags()
    flags.no_cfunc_wrapper, flags.no_rewrites = True, False
    flags.error_model = "numpy"  # under Python's, every division may raise, which keeps LLVM from tidying its loop
    flags.nrt = False  # safe, as no array gets in and none can be made: there is no reference to count
    for name, value in options.items():
        setattr(flags, name, value)
    contexts = cpu_target.typing_context, cpu_target.target_context
    return compiler.compile_extra(*contexts, function, kinds, None, flags, {}, library, _Compiler)


class _Compiler(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        self.state.targetctx = lean_context(self.state.targetctx)
        manager = _PassManager("nopython")
        for step, purpose in compiler.DefaultPassBuilder.define_nopython_pipeline(self.state).passes:
            if step not in _NEEDLESS_PASSES:
                manager.add_pass(LeanLowering if step is typed_passes.NativeLowering else step, purpose)
        manager.finalize()
        return [manager]


class _PassManager(PassManager):
    def _runPass(self, index: int, step: Any, state: Any) -> None:
        """Run a pass without announcing it, for which Numba would spell out the arguments' types."""
        step.analysis = self._analysis
        step.run_pass(state)


def primitive(result: Callable[..., Any], emit: Callable[..., Any]) -> Callable[[F], F]:
    """Compile the decorated function as the LLVM code that `emit` writes. Its body says what that does.

    `result` maps the argument types to the result's type, or to None for types that it does not cover.
    """

    def register(function: F) -> F:
        type_callable(function)(lambda _: result)
        lower_builtin(function, *[types.Any] * len(inspect.signature(result).parameters))(emit)
        return function

    return register


def inline_into_kernels(function: Callable[..., Any], choose: Callable[..., Any]) -> None:
    """Compile calls to `function` as the Python function that `choose` returns for the arguments' types."""

    class Template(AbstractTemplate):
        key = staticmethod(function)

        def generic(self, args: Any, keywords: Any) -> Any:
            kinds = tuple(map(_plain, args))
            return None if keywords else _compile_helper(choose(*kinds), kinds).signature

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        compiled = _compile_helper(choose(*sig.args), sig.args)
        context.add_linking_libs([compiled.library])
        return context.call_internal(builder, compiled.fndesc, sig, args)

    infer_global(function, types.Function(Template))
    lower_builtin(function, types.VarArg(types.Any))(emit)


def _plain(kind: Any) -> Any:
    """Return a type without its literal values, which would each compile again."""
    if isinstance(kind, types.Array):
        raise TypeError("Helpers take views, not arrays. Pass the array to the kernel as an argument.")
    if isinstance(kind, types.BaseTuple):
        return types.BaseTuple.from_types(list(map(_plain, kind)), getattr(kind, "instance_class", None))
    return types.unliteral(kind)
