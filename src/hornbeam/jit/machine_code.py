"""A compiled kernel as plain data, and running it in another process.

Numba's own form also holds LLVM's bitcode and the typed source, which are most of its size and of the time to load
it. They serve compiled callers, and only Python calls a kernel.
"""

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from numba import _dynfunc
from numba.core.registry import cpu_target


class MachineCode(NamedTuple):
    object_file: bytes
    symbol: str  # of the function that Python calls
    environment: Any  # the Python objects that the code refers to


def machine_code_of(compiled: Any) -> MachineCode | None:
    """Return the code in Numba's `CompileResult`, unless it holds addresses that only this process has."""
    if compiled.library.has_dynamic_globals:
        return None
    symbol = compiled.fndesc.llvm_cpython_wrapper_name
    return MachineCode(compiled.library._get_compiled_object(), symbol, compiled.environment)


def entry_point(code: MachineCode, function: Callable[..., Any]) -> Any:
    """Load the code that was compiled from `function`, and return it as a function of Python's."""
    generator = cpu_target.target_context.codegen()
    library = generator.create_library(function.__name__)
    library.enable_object_caching()
    library._set_compiled_object(code.object_file)
    library._finalize_final_module()
    generator.set_env(code.environment.env_name, code.environment)
    address = generator._engine.get_function_address(code.symbol)
    module = sys.modules[function.__module__]
    return _dynfunc.make_function(module, function.__name__, "", address, code.environment, (library,))
