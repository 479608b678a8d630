"""The processors that a release wheel carries kernels for, and those of them whose code runs on this one."""

import functools
from typing import NamedTuple

from llvmlite import binding
from numba import config
from numba.core.registry import cpu_target


class Target(NamedTuple):
    """What LLVM is told of the processor. Code for one target is filed apart from that for any other."""

    name: str
    features: str = ""  # added to those that the name implies, or taken away
    uses_svml: bool = False  # Intel's vector mathematics, which Numba calls where it is installed


_V2 = "cmov cx8 cx16 fxsr mmx popcnt sahf sse sse2 sse3 ssse3 sse4.1 sse4.2"
_V3 = f"{_V2} avx avx2 bmi bmi2 f16c fma lzcnt movbe xsave"
_V4 = f"{_V3} avx512f avx512bw avx512cd avx512dq avx512vl"

# The best first, each with the features that its code may use. They are levels of the x86-64 psABI.
SHIPPED = {Target("x86-64-v4"): _V4.split(), Target("x86-64-v3"): _V3.split()}


def compiling_for() -> Target:
    """Return what this process compiles for: this very processor, unless Numba's settings name another."""
    _, name, features = cpu_target.target_context.codegen().magic_tuple()
    return Target(name, features, config.USING_SVML)


@functools.cache
def usable_targets() -> list[Target]:
    """Return the shipped targets whose code may run here, the best first."""
    try:
        has = binding.get_host_cpu_features()  # these leave out what the operating system does not support
    except RuntimeError:
        return []
    supported = [target for target, needs in SHIPPED.items() if config.ENABLE_AVX and all(map(has.get, needs))]
    if config.CPU_NAME is None and config.CPU_FEATURES is None:
        return supported
    return [target for target in supported if target == Target(config.CPU_NAME, config.CPU_FEATURES)]


def has_avx512() -> bool:
    """Return whether the code that this process compiles may use AVX-512."""
    name, features, _ = compiling_for()
    stated = features.split(",")
    return "+avx512f" in stated or ("-avx512f" not in stated and "avx512f" in SHIPPED.get(Target(name), ()))
