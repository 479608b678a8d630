"""Compiling helpers only as far as LLVM's input, so that a kernel is optimised once, as a whole.

Numba optimises and assembles each function by itself, and again inside each of its callers, which more than
doubles the time to a first fit. Avoiding that takes private API, which is why pyproject.toml admits only the
Numba releases that are tested.
"""

import functools
from collections.abc import Callable
from typing import Any

from llvmlite import binding
from numba import types
from numba.core import compiler
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

from hornbeam.collector import collector_paused


def kernel_options(vectorize: bool) -> dict[str, Any]:
    """Return the options for `njit` that optimise a kernel in one pass, with its loops not unrolled."""

    class KernelCompiler(compiler.Compiler):
        def compile_extra(self, function: Any) -> Any:
            codegen = self.state.targetctx.codegen()
            library = self.state.library = _unoptimised_library(codegen, function)
            library.enable_object_caching()
            tuning = binding.create_pipeline_tuning_options(speed_level=3 if vectorize else 2)
            tuning.loop_vectorization = vectorize
            tuning.loop_unrolling = tuning.loop_interleaving = False
            passes = binding.create_pass_builder(codegen._tm, tuning)
            library._optimize_final_module = lambda: passes.getModulePassManager().run(
                library._final_module, passes
            )
            with collector_paused():  # the compiler's many small objects would keep it busy for seconds
                return super().compile_extra(function)

    return {"pipeline_class": KernelCompiler}


def inline_into_kernels(function: Callable[..., Any], choose: Callable[..., Any]) -> None:
    """Compile calls to `function` as the Python function that `choose` returns for the arguments' types."""

    class Template(AbstractTemplate):
        key = staticmethod(function)

        def generic(self, args: Any, keywords: Any) -> Any:
            kinds = tuple(map(_plain, args))
            return None if keywords else _compile(choose(*kinds), kinds).signature

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        compiled = _compile(choose(*sig.args), sig.args)
        context.add_linking_libs([compiled.library])
        return context.call_internal(builder, compiled.fndesc, sig, args)

    infer_global(function, types.Function(Template))
    lower_builtin(function, types.VarArg(types.Any))(emit)


def _plain(kind: Any) -> Any:
    """Return a type without its literal values, which would each compile again."""
    if isinstance(kind, types.Array):
        raise TypeError("Helpers take views, not arrays. Start the kernel with `borrow`.")
    if isinstance(kind, types.BaseTuple):
        return types.BaseTuple.from_types(list(map(_plain, kind)), getattr(kind, "instance_class", None))
    return types.unliteral(kind)


@functools.cache
def _compile(function: Callable[..., Any], kinds: tuple[Any, ...]) -> Any:
    flags = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = flags.forceinline = True
    flags.no_rewrites, flags.error_model = False, "numpy"
    flags.nrt = False  # safe, as no array gets in and none can be made: there is no reference to count
    library = _unoptimised_library(cpu_target.target_context.codegen(), function)
    library._finalize_final_module = lambda: setattr(library, "_finalized", True)
    contexts = cpu_target.typing_context, cpu_target.target_context
    return compiler.compile_extra(*contexts, function, kinds, None, flags, {}, library=library)


def _unoptimised_library(codegen: Any, function: Callable[..., Any]) -> Any:
    library = codegen.create_library(function.__name__)
    library._optimize_functions = lambda module: None
    library._optimize_final_module = lambda: None
    return library
