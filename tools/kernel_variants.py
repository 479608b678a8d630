"""List the variants of each kernel that `hornbeam warmup` reaches. A release wheel carries those.

    python tools/kernel_variants.py [CACHE]

CACHE is a `NUMBA_CACHE_DIR` that other work has filled from today's sources, such as the tests. The variants in it
that the warm-up does not reach are then listed too, and make the status 1. Nothing is compiled: the warm-up runs
with the JIT off, and the types that each kernel meets are noted.
"""

import argparse
import contextlib
import importlib
import multiprocessing
import os
import pickle
import pkgutil
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from unittest import mock

import numba
import numpy as np

import hornbeam
from hornbeam.jit import cache, decorators, views

_met = set()


@contextlib.contextmanager
def processes(n_jobs, initializer=None, **settings):
    """Yield a pool of new processes, which have no settings of Numba's but these."""
    others = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    with (
        mock.patch.dict(os.environ, others | settings, clear=True),
        ProcessPoolExecutor(n_jobs, multiprocessing.get_context("spawn"), initializer) as pool,
    ):
        yield pool


def reached_by(steps, n_jobs=1):
    """Return the variants that some functions call. Each must be a function that can be pickled."""
    with processes(n_jobs, _watch_kernels, NUMBA_DISABLE_JIT="1") as pool:
        return set().union(*pool.map(_run_watched, steps))


def _watch_kernels():
    def watched(function, vectorize):
        def call(*arguments):
            _met.add(cache.Variant(function.__module__, function.__qualname__, _kinds(arguments)))
            return _as_compiled(function(*views.borrow(arguments)))

        return call

    decorators._compiled = watched


def _kinds(arguments):
    return tuple(views.borrowed(numba.typeof(argument)) for argument in arguments)


def _as_compiled(result):
    """Return a result as compiled code would, with Python's numbers in place of NumPy's."""
    if isinstance(result, tuple):
        return getattr(result, "_make", tuple)(map(_as_compiled, result))
    return result.item() if isinstance(result, np.generic) else result


def _run_watched(step):
    step()
    return _met


def warm_up_steps():
    from hornbeam.cli.commands import warmup  # not above, where it would define kernels before they are watched

    return warmup.steps(quick=False)


def every_kernel():
    """Return the module and name of each kernel in the package."""
    names = [module.name for module in pkgutil.walk_packages(hornbeam.__path__, "hornbeam.")]
    modules = [importlib.import_module(name) for name in names if name != "hornbeam.__main__"]
    kernels = [thing for module in modules for thing in vars(module).values() if type(thing) is decorators.Kernel]
    return {(kernel.__module__, kernel.__qualname__) for kernel in kernels}


def found_in(cache_folder):
    """Return the variants of the package's kernels that a cache holds, compiled from today's sources."""
    variants, kernels = set(), every_kernel()
    for path in Path(cache_folder, "hornbeam").glob("*.kernel"):
        with contextlib.suppress(Exception):  # it is from other sources, or names types that only a test has
            content = cache.decode(path.name, path.read_bytes())
            variant = pickle.loads(content.variant)
            if variant[:2] in kernels and variant.sources() == content.sources:
                variants.add(variant)
    return variants


def describe(variant, others):
    """Name a variant by its differences from the nearest of the others, as types can fill a page."""
    own = set(_leaves(variant.kinds))
    differences = [own - set(_leaves(other.kinds)) for other in others if other[:2] == variant[:2]]
    shown = ", ".join(sorted(min(differences, key=len, default=own)))
    return f"{variant.module}.{variant.name}: {shown}"


def _leaves(kinds, path=""):
    for name, kind in zip(getattr(kinds, "fields", range(len(kinds))), kinds, strict=True):
        if isinstance(kind, numba.types.BaseTuple):
            yield f"{path}{name}={getattr(kind, 'instance_class', tuple).__name__}"
            yield from _leaves(kind, f"{path}{name}.")
        else:
            yield f"{path}{name}={kind}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cache", nargs="?", metavar="CACHE")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="how many processes run the warm-up")
    options = parser.parse_args()
    reached = reached_by(warm_up_steps(), options.jobs)
    counts = Counter(variant[:2] for variant in reached)
    for kernel in sorted(every_kernel(), key=lambda kernel: (-counts[kernel], kernel)):
        print(f"{counts[kernel]:5} {'.'.join(kernel)}")
    print(f"{len(reached):5} in all")
    if options.cache:
        found = found_in(options.cache)
        print(f"\nThe cache has {len(found)} variants, and the warm-up lacks {len(found - reached)} of them.")
        print(*sorted(describe(variant, reached) for variant in found - reached), sep="\n")
        sys.exit(not found or not found <= reached)


if __name__ == "__main__":
    main()
