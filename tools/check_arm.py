"""Check that 64-bit ARM computes what this machine does, under emulation.

    python tools/check_arm.py [PROCESSOR ...]

For each processor, this runs the tests of the JIT's primitives, and compares the output of `forest_bits.py` with
this machine's. It needs Debian 12 and uv. The first run unpacks QEMU, Python and the dependencies
into the user's cache folder, and compiled kernels are kept there too.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

import platformdirs

ROOT = Path(__file__).resolve().parents[1]
HOME = platformdirs.user_cache_path("hornbeam-check-arm")
SYSTEM, PACKAGES = HOME / "system", HOME / "packages"
PYTHON = "3.11"  # Debian 12's
PROCESSORS = {  # LLVM's name, and QEMU's settings
    "neoverse-v2": "max,sve-default-vector-length=16,pauth=off",  # 128-bit SVE2: Graviton 4, Axion
    "neoverse-n1": "neoverse-n1",  # no SVE: Graviton 2, Altra
    "neoverse-v1": "max,sve-default-vector-length=32,pauth=off",  # 256-bit SVE: Graviton 3
    "neoverse-n2": "max,sve-default-vector-length=16,pauth=off",  # 128-bit SVE2: Cobalt 100
}


def unpack_debian(architecture: str, *packages: str) -> None:
    """Unpack packages and all that they depend on, leaving this machine's own package lists alone."""
    state = HOME / f"apt-{architecture}"
    for folder in ("lists", "archives"):
        (state / folder / "partial").mkdir(parents=True, exist_ok=True)
    settings = {
        "APT::Architecture": architecture,
        "APT::Architectures": architecture,
        "APT::Install-Recommends": "false",
        "Dir::State": state,
        "Dir::State::status": os.devnull,
        "Dir::Cache": state,
        "Debug::NoLocking": "true",
    }
    apt = ["apt-get", "-qq", *(f"-o{name}={value}" for name, value in settings.items())]
    subprocess.run([*apt, "update"], check=True)
    subprocess.run([*apt, "install", "--download-only", *packages], check=True)
    for archive in (state / "archives").glob("*.deb"):
        subprocess.run(["dpkg-deb", "--extract", archive, SYSTEM], check=True)


def set_up() -> None:
    if not (unpacked := HOME / "unpacked").exists():
        native = subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()
        unpack_debian(native, "qemu-user-static")
        unpack_debian("arm64", f"python{PYTHON}", "libstdc++6", "libgomp1")
        unpacked.touch()
    target = ["--target", PACKAGES, "--python-platform", "aarch64-manylinux_2_36", "--python-version", PYTHON]
    subprocess.run(["uv", "pip", "install", "-q", *target, "-r", ROOT / "pyproject.toml", "pytest"], check=True)


def emulate(processor: str, *arguments: str) -> subprocess.CompletedProcess[str]:
    """Run ARM's Python on the checkout's source."""
    settings = {
        "LD_LIBRARY_PATH": f"{SYSTEM}/lib/aarch64-linux-gnu:{SYSTEM}/usr/lib/aarch64-linux-gnu",
        "PYTHONHOME": f"{SYSTEM}/usr",
        "PYTHONPATH": f"{ROOT}/src:{PACKAGES}",
        "PYTHONPYCACHEPREFIX": f"{HOME}/bytecode",
        "NUMBA_CACHE_DIR": f"{HOME}/kernels",
        "NUMBA_CPU_NAME": processor,  # LLVM would read the real processor's features from /proc
        "NUMBA_CPU_FEATURES": "",
    }
    qemu = [SYSTEM / "usr/bin/qemu-aarch64-static", "-cpu", PROCESSORS[processor], "-L", SYSTEM]
    command = [*qemu, SYSTEM / f"usr/bin/python{PYTHON}", *arguments]
    return subprocess.run(command, cwd=ROOT, env=settings, text=True, stdout=subprocess.PIPE)


def agrees(processor: str, expected: list[str]) -> bool:
    # One test there starts a process, which QEMU does not follow.
    selection = ["tests/jit/test_primitives.py", "-k", "follows_the_python_bodies"]
    tests = emulate(processor, "-m", "pytest", "-q", "--tb=line", "-p", "no:cacheprovider", *selection)
    print(f"{processor}, primitives:\n{tests.stdout}{processor}, forests:", flush=True)
    forests = emulate(processor, "tools/forest_bits.py")
    found = forests.stdout.splitlines()
    for line in expected:
        print("same     " if line in found else "DIFFERENT", line, flush=True)
    return tests.returncode == forests.returncode == 0 and found == expected


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("processors", nargs="*", default=list(PROCESSORS)[:2], help=", ".join(PROCESSORS))
    processors = parser.parse_args().processors
    if unknown := set(processors) - PROCESSORS.keys():
        parser.error(f"Unknown processor {min(unknown)!r}. Choose from {', '.join(PROCESSORS)}.")
    set_up()
    settings = os.environ | {"PYTHONPATH": str(ROOT / "src")}
    native = subprocess.check_output([sys.executable, ROOT / "tools/forest_bits.py"], env=settings, text=True)
    if failed := [processor for processor in processors if not agrees(processor, native.splitlines())]:
        sys.exit(f"Failed on {', '.join(failed)}.")
    print(f"This machine's bits on {', '.join(processors)}.")


if __name__ == "__main__":
    main()
