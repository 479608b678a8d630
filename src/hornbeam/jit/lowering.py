"""From Numba's typed code to LLVM's, with much less of it than Numba writes.

Kernels pass tuples of dozens of views from helper to helper. Numba takes such a tuple apart for each call, puts it
together again, and copies it to the stack. LLVM removes all of that, but writing and removing it takes longer than
compiling the kernel's own work.
"""

import hashlib
from collections import Counter
from collections.abc import Sequence
from typing import Any

from llvmlite import binding
from numba import types
from numba.core import codegen, datamodel, ir, itanium_mangler, lowering
from numba.core.compiler_machinery import register_pass
from numba.core.typed_passes import NativeLowering


class Borrowed(types.Type):
    """A type that only kernels and helpers have, so Numba's own compiled functions never take one."""


def lean_context(context: Any) -> Any:
    """Return a target context with short symbols, which passes a tuple of views as one value."""
    models = _ArgumentModels(context.data_model_manager)
    return context.subtarget(get_arg_packer=lambda kinds: datamodel.ArgPacker(models, kinds), mangler=_symbol)


def _symbol(name: str, kinds: Sequence[Any], abi_tags: Any = (), uid: int | None = None) -> str:
    """Name a compiled function. Numba's names spell out the types, which can take ten thousand letters."""
    digest = hashlib.sha256(f"{name} {uid} {[str(kind) for kind in kinds]}".encode()).hexdigest()
    return str(itanium_mangler.mangle(f"{name}_{digest[:24]}", ()))


class _ArgumentModels:
    def __init__(self, manager: Any) -> None:
        self._manager = manager

    def lookup(self, kind: Any) -> Any:
        model = self._manager.lookup(kind)
        return (
            datamodel.models.PrimitiveModel(self._manager, kind, model.get_value_type())
            if _borrows(kind)
            else model
        )


def _borrows(kind: Any) -> bool:
    return any(map(_borrows, kind)) if isinstance(kind, types.BaseTuple) else isinstance(kind, Borrowed)


class _Lower(lowering.Lower):
    def init(self) -> None:
        """Keep off the stack each variable that only the first block assigns, as every other block follows it."""
        super().init()
        assigned = Counter(
            line.target.name for block in self.blocks.values() for line in block.find_insts(ir.Assign)
        )
        first = (line.target.name for line in self.blocks[self.firstblk].find_insts(ir.Assign))
        self._singly_assigned_vars |= {name for name in first if assigned[name] == 1}

    def delvar(self, name: str) -> None:
        """Do nothing, as no variable holds a reference."""


@register_pass(mutates_CFG=True, analysis_only=False)
class LeanLowering(NativeLowering):
    _name = "hornbeam_lowering"
    lowering_class = _Lower


class HelperLibrary(codegen.JITCodeLibrary):
    """A helper's LLVM code as it was written. It is neither linked nor optimised until a kernel takes it in."""

    def _optimize_functions(self, module: Any) -> None:
        pass

    def finalize(self) -> None:
        self._finalized = True


class KernelLibrary(codegen.JITCodeLibrary):
    """A kernel's LLVM code, which is optimised once with all of its helpers."""

    def __init__(self, generator: Any, name: str, vectorize: bool) -> None:
        super().__init__(generator, name)
        self._vectorize = vectorize
        self.enable_object_caching()

    def _optimize_functions(self, module: Any) -> None:
        pass

    def finalize(self) -> None:
        helpers = self._reached_libraries()
        self._linking_libraries = [library for library in helpers if not isinstance(library, HelperLibrary)]
        own = {function.name for function in self.get_defined_functions()}
        for library in helpers:
            if isinstance(library, HelperLibrary):
                self._final_module.link_in(library._final_module, preserve=True)
        for function in self.get_defined_functions():
            if function.name not in own:
                function.linkage = "internal"  # so it is dropped once it has been inlined
        super().finalize()

    def _reached_libraries(self) -> list[Any]:
        found = dict.fromkeys(waiting := list(self._linking_libraries))
        while waiting:
            if isinstance(library := waiting.pop(), HelperLibrary):
                waiting += [other for other in library._linking_libraries if other not in found]
                found |= dict.fromkeys(library._linking_libraries)
        return list(found)

    def _optimize_final_module(self) -> None:
        tuning = binding.create_pipeline_tuning_options(speed_level=3 if self._vectorize else 2)
        tuning.loop_vectorization = self._vectorize
        tuning.loop_unrolling = tuning.loop_interleaving = False
        passes = binding.create_pass_builder(self._codegen._tm, tuning)
        passes.getModulePassManager().run(self._final_module, passes)
