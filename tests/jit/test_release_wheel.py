"""A release wheel with a few real kernels: when they are loaded, and when they must not be."""

import os
import platform
import subprocess
import sys
import zipfile
from email import message_from_bytes
from functools import partial
from importlib.metadata import version

import build_wheel
import kernel_variants
import pytest
import small_fits
from packaging.tags import sys_tags
from packaging.utils import parse_wheel_filename

from hornbeam.jit import targets

V4, V3 = targets.SHIPPED
HOST_FEATURES = targets.binding.get_host_cpu_features() if platform.machine() in ("x86_64", "AMD64") else {}
SUPPORTED = [target for target, needs in targets.SHIPPED.items() if all(map(HOST_FEATURES.get, needs))]
pytestmark = pytest.mark.skipif(not SUPPORTED, reason="needs a processor with AVX2")

# It reports the folder that a kernel came from. `before` changes what it finds.
SCRIPT = """
import sys
opened = []
sys.addaudithook(lambda event, arguments: event == "open" and opened.append(str(arguments[0])))
{before}
from pathlib import Path
import small_fits
assert small_fits.rank() == [2, 0, 1]
from hornbeam.data.ranks import _copy_columns
folders = [Path(path).parent.name for path in opened if "_copy_columns-" in path]
print("compiled" if _copy_columns.stats.cache_misses else folders[-1])
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    variants = kernel_variants.reached_by([small_fits.rank, small_fits.predict])
    variants = {variant for variant in variants if variant.name in ("_copy_columns", "_predict")}
    return build_wheel.pack(build_wheel.compile_all(variants, folder, 1), folder), variants


@pytest.fixture
def installed(built, tmp_path):
    with zipfile.ZipFile(built[0]) as archive:
        archive.extractall(tmp_path / "site")
    return tmp_path / "site" / "hornbeam"


def origin(package, before="", **settings):
    """Return the target whose code ran, or "compiled"."""
    others = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    path = os.pathsep.join([str(package.parent), os.path.dirname(small_fits.__file__)])
    settings |= {"PYTHONPATH": path, "NUMBA_CACHE_DIR": str(package.parents[1] / "cache")}
    script = SCRIPT.format(before=before)
    return subprocess.check_output([sys.executable, "-c", script], env=others | settings, text=True).strip()


def without(feature):
    return (
        "from llvmlite import binding; real = binding.get_host_cpu_features\n"
        f"binding.get_host_cpu_features = lambda: binding.targets.FeatureMap(real(), **{{{feature!r}: False}})"
    )


def test_the_wheel_names_this_python_and_pins_what_kernels_depend_on(built):
    [tag] = parse_wheel_filename(built[0].name)[3]
    assert tag in set(sys_tags())
    assert tag.abi.startswith(f"cp3{sys.version_info.minor}")
    assert tag.platform != "any"
    with zipfile.ZipFile(built[0]) as archive:
        [metadata] = (archive.read(name) for name in archive.namelist() if name.endswith("/METADATA"))
    pinned = [line for line in message_from_bytes(metadata).get_all("Requires-Dist") if "==" in line.split(";")[0]]
    assert sorted(pinned) == [f"{name}=={version(name)}" for name in ("llvmlite", "numba")]


def test_a_second_build_compiles_nothing(built):
    wheel, variants = built
    files = {file: file.stat().st_ino for file in wheel.parent.rglob("*.kernel")}
    assert len(files) == 2 * len(variants) == 4
    assert build_wheel.compile_all(variants, wheel.parent, 1).keys() == set(map(str, files))
    assert files == {file: file.stat().st_ino for file in wheel.parent.rglob("*.kernel")}


def test_shipped_and_newly_compiled_kernels_give_the_same_bits_on_every_target(built):
    expected = small_fits.predict()
    for settings in [{}, *(build_wheel.settings_for(target, "") for target in SUPPORTED[1:])]:
        [result], compiled = build_wheel.run_from(built[0], [small_fits.predict], **settings)
        assert result == expected
        assert compiled
        assert not [name for name in compiled if name.startswith("_predict")]


def test_the_build_finds_what_is_missing_or_differs(built):
    found = "\n".join(build_wheel.faults(built[0], [small_fits.rank, partial(os.getenv, "NUMBA_CPU_NAME")]))
    assert "lacks _rank_in_order" in found
    assert "_copy_columns" not in found
    assert ("different results" in found) == (len(SUPPORTED) > 1)


def test_the_best_target_runs_on_any_build_of_this_python(installed):
    assert origin(installed, "sys.version = sys.version.replace('(', '(another ', 1)") == SUPPORTED[0].name


@pytest.mark.parametrize(("lacking", "expected"), [("avx512vl", V3.name), ("bmi2", "compiled")])
def test_code_for_a_better_processor_does_not_run(installed, lacking, expected):
    assert origin(installed, without(lacking)) == expected


@pytest.mark.parametrize(
    "settings",
    [{"NUMBA_BOUNDSCHECK": "1"}, {"NUMBA_OPT": "1"}, {"NUMBA_CPU_NAME": "generic"}, {"NUMBA_ENABLE_AVX": "0"}],
    ids=str,
)
def test_other_settings_compile(installed, settings):
    assert origin(installed, **settings) == "compiled"


@pytest.mark.parametrize("package", build_wheel.PINNED)
def test_another_version_of_the_compiler_compiles(installed, package):
    assert origin(installed, f"import numba, llvmlite; {package}.__version__ += '1'") == "compiled"


def test_a_changed_source_compiles(installed):
    with (installed / "jit" / "views.py").open("a") as file:
        file.write("\n")
    assert origin(installed) == "compiled"


def test_a_damaged_file_or_another_targets_is_a_miss(installed):
    [[better], [plainer]] = ((installed / "jit" / "compiled" / target.name).glob("_copy*") for target in (V4, V3))
    content = better.read_bytes()
    better.write_bytes(content[:-1])
    assert origin(installed) == V3.name
    plainer.write_bytes(content)
    assert origin(installed) == "compiled"


@pytest.mark.parametrize(
    ("name", "features", "expected"),
    [("x86-64-v4", "", True), ("x86-64-v3", "", False), ("x86-64-v4", "-avx512f", False), ("a", "+avx512f", True)],
)
def test_kernels_choose_their_code_by_the_target(monkeypatch, name, features, expected):
    monkeypatch.setattr(targets, "compiling_for", lambda: targets.Target(name, features))
    assert targets.has_avx512() == expected
