"""Compiling helpers only as far as LLVM's input, so that a kernel is optimised once, as a whole.

Numba optimises and assembles each function by itself, and again inside each of its callers, which more than
doubles the time to a first fit. Avoiding that takes private API, which is why pyproject.toml admits only the
Numba releases that are tested.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from llvmlite import binding
from numba import types
from numba.core import compiler, ir, ir_utils
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, type_callable

from hornbeam.collector import collector_paused

F = TypeVar("F", bound=Callable[..., Any])


def kernel_options(vectorize: bool, on_entry: Callable[[Any], Any]) -> dict[str, Any]:
    """Return the options for `njit` that pass each argument through `on_entry`, and optimise in one pass."""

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
                return self.compile_ir(_with_arguments_converted(function, on_entry))

    return {"pipeline_class": KernelCompiler}


def _with_arguments_converted(function: Callable[..., Any], convert: Callable[[Any], Any]) -> Any:
    """Return Numba's IR of a function, as if it began with ``x = convert(x)`` for each argument."""
    code = compiler.run_frontend(function)
    entry, loc = code.blocks[min(code.blocks)], code.loc
    callee = entry.scope.redefine("$convert", loc)
    for argument in [line for line in entry.find_insts(ir.Assign) if isinstance(line.value, ir.Arg)]:
        converted, argument.target = argument.target, entry.scope.redefine("$given", loc)
        entry.insert_after(ir.Assign(ir.Expr.call(callee, [argument.target], (), loc), converted, loc), argument)
    entry.prepend(ir.Assign(ir.Global(convert.__name__, convert, loc), callee, loc))
    code._definitions = ir_utils.build_definitions(code.blocks)
    return code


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
        raise TypeError("Helpers take views, not arrays. Pass the array to the kernel as an argument.")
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
