"""Write a release wheel to dist/. It carries every kernel, compiled for this Python and for each shipped target.

    pip install ".[dev]" && python tools/build_wheel.py

Compiled kernels are kept in build/, so a later run compiles only those whose sources have changed. The wheel is
then tried on each target that this processor supports: it must compile nothing, and predict the same bits.
"""

import argparse
import hashlib
import importlib
import os
import platform
import re
import sys
import sysconfig
import tempfile
import tomllib
import warnings
import zipfile
from importlib.metadata import version
from pathlib import Path
from unittest import mock

if __name__ == "__main__":  # compile the sources that go into the wheel, whichever are installed
    sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "src"))

import forest_bits
import kernel_variants
import numpy as np
from hatchling.builders.wheel import WheelBuilder
from packaging.tags import sys_tags
from sklearn.base import is_classifier
from tqdm import tqdm

import hornbeam
from hornbeam.jit import folders, targets

ROOT = Path(__file__).resolve().parents[1]
PACKAGE = Path(hornbeam.__file__).resolve().parent
PINNED = ("numba", "llvmlite")  # a kernel's file is named by their versions, and pickles nothing of any other's
MOST_BYTES = 50_000_000


def settings_for(target, cache):
    return {
        "NUMBA_CPU_NAME": target.name,
        "NUMBA_CPU_FEATURES": target.features,
        "NUMBA_DISABLE_INTEL_SVML": "1",
        "NUMBA_CACHE_DIR": str(cache),
    }


def compile_all(variants, cache, n_jobs):
    """Compile what the cache lacks. Return each kernel's file with its place in the wheel."""
    variants, places = sorted(variants, key=str), {}  # so neighbours share helpers, which a process compiles once
    for target in targets.SHIPPED:
        folder = Path("hornbeam", folders.SHIPPED_FOLDER.relative_to(PACKAGE), target.name)
        with kernel_variants.processes(n_jobs, **settings_for(target, cache)) as pool:
            files = tqdm(pool.map(_compile, variants, chunksize=4), target.name, len(variants), disable=None)
            places |= {str(file): (folder / file.name).as_posix() for file in files}
    return places


def _compile(variant):
    getattr(importlib.import_module(variant.module), variant.name).compile(variant.kinds)
    return (folders.cache_folder() / variant.file_name(targets.compiling_for())).resolve(strict=True)


def wheel_tag():
    """Name this Python and platform. Kernels call no library but Python, Numba and C's, by unversioned names."""
    tag = next(iter(sys_tags()))
    system = "manylinux_2_28_x86_64" if platform.libc_ver()[0] == "glibc" else sysconfig.get_platform()
    return f"{tag.interpreter}-{tag.abi}-{re.sub('[-.]', '_', system)}"


class ReleaseBuilder(WheelBuilder):
    def get_default_build_data(self):
        return super().get_default_build_data() | {"tag": wheel_tag(), "pure_python": False}


def pack(places, folder):
    """Build the wheel that pyproject.toml describes, with the kernels added and what they depend on pinned."""
    config = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    loose = [line for line in config["project"]["dependencies"] if re.match(r"[\w-]+", line)[0] not in PINNED]
    config["project"]["dependencies"] = loose + [f"{name}=={version(name)}" for name in PINNED]
    config["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"] = places
    [wheel] = ReleaseBuilder(str(ROOT), config=config).build(directory=str(folder), versions=["standard"])
    return Path(wheel)


def run_from(wheel, steps, **settings):
    """Run some functions from a wheel with an empty cache. Return their results, and what they compiled."""
    with tempfile.TemporaryDirectory() as scratch, zipfile.ZipFile(wheel) as archive:
        archive.extractall(installed := Path(scratch, "installed"))
        with (
            mock.patch.object(sys, "path", [str(installed), *sys.path]),  # new processes copy it
            kernel_variants.processes(1, **settings | {"NUMBA_CACHE_DIR": scratch}) as pool,
        ):
            results = [pool.submit(step).result() for step in steps]
        return results, sorted(file.name for file in Path(scratch, "hornbeam").glob("*.kernel"))


def fingerprints():
    """Return a hash of what each model predicts, on a table that is long enough to fill many vectors."""
    rng, lines = np.random.default_rng(0), list(forest_bits.fingerprints())
    X = np.c_[rng.integers(9, size=(2000, 3)), rng.random((2000, 5))]
    y = X[:, 0] % 3 + X[:, 3] * X[:, 4] + rng.random(len(X))
    X[::11, 5], followed = np.nan, {"time": y, "event": X[:, 1] > 2}
    settings = {"random_state": 0, "n_estimators": 10, "categorical_features": [0], "max_depth": 3}
    for name in (name for name in hornbeam.__all__ if hasattr(getattr(hornbeam, name), "fit")):
        model = getattr(hornbeam, name)()
        model.set_params(**{key: settings[key] for key in model.get_params().keys() & settings.keys()})
        method = next(way for way in ("predict_proba", "score_samples", "predict") if hasattr(model, way))
        table = X[:, :3] if name == "ID3Classifier" else X  # it takes only categories
        with warnings.catch_warnings(action="ignore"):
            model.fit(table, y.astype(int) if is_classifier(model) else followed if "Survival" in name else y)
            lines.append(f"{hashlib.sha256(getattr(model, method)(table).tobytes()).hexdigest()[:16]} {name}")
    return lines


def faults(wheel, steps):
    """Yield what is wrong with a wheel that should run these functions."""
    if wheel.stat().st_size > MOST_BYTES:
        yield f"It is larger than {MOST_BYTES:,} bytes."
    outcomes = []
    for target in targets.SHIPPED:
        if target not in targets.usable_targets():
            print(f"{target.name} cannot run here, and is not tried.", file=sys.stderr)
            continue
        results, compiled = run_from(wheel, steps, **settings_for(target, ""))
        outcomes.append(results)
        yield from (f"For {target.name} it lacks {name}." for name in compiled)
    for results in zip(*outcomes, strict=True):
        if any(result != results[0] for result in results):
            yield f"Its targets give different results: {results}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="how many processes compile")
    parser.add_argument("--also", metavar="CACHE", help="add the variants that this NUMBA_CACHE_DIR holds")
    options = parser.parse_args()
    if platform.machine().lower() not in ("x86_64", "amd64"):
        sys.exit("Kernels are shipped for x86-64 only. Elsewhere, `pip wheel .` builds the plain wheel.")
    steps = kernel_variants.warm_up_steps()
    variants = kernel_variants.reached_by(steps, options.jobs)
    variants |= kernel_variants.found_in(options.also) if options.also else set()
    draft = pack(compile_all(variants, ROOT / "build", options.jobs), ROOT / "build")
    if found := list(faults(draft, [*steps, fingerprints])):
        sys.exit("\n".join([f"{draft} is not fit for release.", *found]))
    (ROOT / "dist").mkdir(exist_ok=True)
    wheel = draft.replace(ROOT / "dist" / draft.name)
    print(f"{wheel}: {len(variants)} kernels for each target, {wheel.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
