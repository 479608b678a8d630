"""Each primitive compiles to what its Python body says. `tools/check_arm.py` runs this file on emulated ARM."""

import inspect
import os
import subprocess
import sys

import numpy as np
import pytest

from hornbeam.jit import chance, kernel, lanes, low_halves, prefetch, read_flag, shuffles, views
from hornbeam.jit.chance import scramble
from hornbeam.jit.lanes import (
    add_to,
    bit_length,
    bits,
    compress,
    count_bits,
    count_from,
    count_true,
    lane_count,
    lanes_of_bits,
    larger,
    largest,
    load,
    load_quarter,
    lowest_bit,
    positions,
    reinterpret,
    smaller,
    smallest,
    spread,
    store,
    store_where,
    total,
    union,
    where,
)
from hornbeam.jit.shuffles import evens, last_of, odds, running_sum

INTEGERS = ["uint8", "int16", "int32", "int64"]
REALS = ["float32", "float64"]
TRIALS = 300
ROWS = 13  # of a trial's output, each of 64 bytes


def numbers(dtype, rng):
    """Rows of a little over 64 bytes: any bits, the type's extremes, and small numbers that tie."""
    shape = TRIALS, lanes.BYTES // np.dtype(dtype).itemsize + 1
    if dtype in REALS:
        anything = rng.normal(size=shape) * 10.0 ** rng.integers(-6, 6, shape)
        extremes = [np.nan, np.inf, -np.inf, -0.0, np.finfo(dtype).smallest_subnormal]
    else:
        extremes = [np.iinfo(dtype).min, np.iinfo(dtype).max]
        anything = rng.integers(*extremes, shape, dtype)
    kinds = [anything.astype(dtype), rng.integers(3, size=shape, dtype="u1"), rng.choice(extremes, shape)]
    return np.choose(rng.choice(3, shape, p=[0.6, 0.35, 0.05]), [kind.astype(dtype) for kind in kinds])


def assert_follows_its_python(compiled, dtype):
    """Run a kernel both ways on two tables of numbers and some masks, which include all 256 of eight lanes."""
    rng = np.random.default_rng(0)
    masks = np.r_[0:256, -1, -(2**63), rng.integers(-(2**63), 2**63, TRIALS - 258)]
    left, right = numbers(dtype, rng), numbers(dtype, rng)
    results = []
    for function in (compiled, lambda trial: compiled.py_func(views.borrow(trial))):
        outs, words = np.zeros((TRIALS, ROWS, left.shape[1] - 1), dtype), np.zeros((TRIALS, ROWS), np.int64)
        with np.errstate(all="ignore"):
            for trial in zip(left, right, masks.tolist(), outs, words, strict=True):
                function(trial)
        results.append((np.where(np.isnan(outs), 7, outs).astype(dtype).view("u1"), words))  # NaNs' bits vary
    assert any(result.any() for result in results[1])
    np.testing.assert_equal(*results)


@kernel
def arithmetic(trial):
    left, right, _, out, words = trial
    a, b = load(left, 0), load(right, 1)  # one of them is not aligned
    store(out[0], 0, a + b)
    store(out[1], 0, a - b)
    store(out[2], 0, a * b)
    store(out[3], 0, 3 - a * 2)
    store(out[4], 0, larger(a, b))
    store(out[5], 0, smaller(a, b))
    store(out[6], 0, spread(left, left[0]))
    store(out[7], 0, right[0])
    out[8, 0], out[8, 1], out[8, 2] = largest(a), smallest(a), last_of(a)
    store(out[9], 0, evens(a, b))
    store(out[10], 0, odds(a, b))
    b += positions(left)
    store(out[11], 0, b)
    store(out[12], 0, load_quarter(right, 1))
    words[0] = lane_count(left)


@kernel
def conditions(trial):
    left, right, mask, out, words = trial
    a, b, marked = load(left, 0), load(right, 1), lanes_of_bits(left, mask)
    words[0], words[1], words[2] = bits(a < b), bits(a <= b), bits(a > b)
    words[3], words[4], words[5] = bits(a == b), bits(a != b), bits(a > 1)
    words[6], words[7], words[8] = bits(marked), bits(marked & (a < b)), bits(marked | (a < b))
    words[9], words[10] = count_true(marked), count_true(a < b)
    store(out[0], 0, where(marked, a, b))
    store(out[1], 0, where(a < b, a, 1))
    store(out[2], 0, where(mask > 100, a, b))
    store(out[3], 0, b + (a < b))
    store(out[4], 0, b)
    store_where(out[4], 0, a, marked)
    store_where(out[5], 0, a, a < b)


@kernel
def compressing(trial):
    left, right, mask, out, _ = trial
    a, b, marked = load(left, 0), load(right, 1), lanes_of_bits(left, mask)
    store(out[0], 0, compress(a, marked))
    store(out[1], 0, compress(b, a < b))
    store(out[2], 0, compress(positions(left), marked))
    for lane in range(lane_count(left)):  # the lanes after the marked ones hold anything
        out[0, lane] = out[0, lane] if lane < count_true(marked) else 0
        out[1, lane] = out[1, lane] if lane < count_true(a < b) else 0
        out[2, lane] = out[2, lane] if lane < count_true(marked) else 0
    store_where(out[3], 0, compress(b, marked), positions(left) < count_true(marked))


@kernel
def on_integers(trial):
    left, right, _, out, _ = trial
    a, b = load(left, 0), load(right, 1)
    store(out[0], 0, a & b)
    store(out[1], 0, a | b)
    store(out[2], 0, a << 3)
    store(out[3], 0, a >> 3)
    store(out[4], 0, 1 << (b & 7))
    store(out[5], 0, a >> (b & 7))
    store(out[6], 0, running_sum(a))
    out[7, 0] = union(a & b & (a >> 1))


@kernel
def on_float64(trial):
    left, right, mask, out, words = trial
    a, b = load(left, 0), load(right, 1)
    store(out[0], 0, a / b)
    out[1, 0], out[1, 1], out[1, 2] = total(a), larger(left[0], right[0]), smaller(left[0], right[0])
    out[1, 3] = where(mask > 100, left[0], right[0])
    store(out[2], 0, a)
    add_to(out[2], 1, (right[0], right[1]))
    add_to(out[2], 2, (right[2], right[3], right[4], right[5]))
    store(out[3], 0, reinterpret(reinterpret(a) & -256))
    store(words, 0, reinterpret(b))


@kernel
def on_int64(trial):
    left, right, mask, out, words = trial
    store(out[0], 0, count_bits(load(left, 0)))
    store(out[1], 0, count_from(mask >> 1))
    words[0], words[1] = lowest_bit(mask) if mask else 0, bit_length(mask & 0x7FFF_FFFF_FFFF_FFFF)
    words[2], words[3] = scramble(left[0], right[0]), low_halves(left)[1]
    words[4], words[5], words[6] = larger(left[0], right[0]), smaller(left[0], right[0]), bits(mask > 100)
    words[7] = count_bits(mask)


@kernel
def indexing(trial):
    left, right, mask, out, words = trial
    prefetch(left, mask)
    prefetch(out, (mask, 0))
    out[1, 2], out[2][1], out[3:][1, 0], out[mask > 100, 0] = left[0], left[2:][1], right[1:3][1], mask >> 3
    words[0], words[1], words[2], words[3] = left[1], len(left[2:5]), len(out), out.shape[1]


@kernel
def polling(trial):
    left, _, _, _, words = trial
    words[0] = read_flag(left)


CASES = [
    *((compiled, dtype) for compiled in (arithmetic, conditions, compressing) for dtype in INTEGERS + REALS),
    *((compiled, dtype) for compiled in (on_integers, indexing) for dtype in INTEGERS),
    (on_float64, "float64"),
    (on_int64, "int64"),
    (polling, "uint8"),
]


@pytest.mark.parametrize(("compiled", "dtype"), CASES, ids=lambda case: getattr(case, "__name__", case))
def test_compiled_code_follows_the_python_bodies(compiled, dtype):
    assert_follows_its_python(compiled, dtype)


def test_no_primitive_is_left_out():
    called = {name for compiled, _ in CASES for name in compiled.py_func.__code__.co_names}
    primitives = {
        name
        for module in (chance, lanes, shuffles, views)
        for name, function in inspect.getmembers(module, inspect.isfunction)
        if inspect.getsource(function).startswith("@primitive")
    }
    assert primitives - called == {"has_compress"}  # which changes no result


def test_compress_as_it_is_compiled_for_other_processors_than_x86(tmp_path):
    script = f"""
import runpy, hornbeam.jit.lanes
hornbeam.jit.lanes._is_x86 = lambda context: False
names = runpy.run_path({__file__!r})
for dtype in ("int32", "float64"):
    names["assert_follows_its_python"](names["compressing"], dtype)
print(any("vector.compress" in code for code in names["compressing"].inspect_llvm().values()))
"""
    settings = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    assert subprocess.check_output([sys.executable, "-c", script], env=settings, text=True) == "False\n"
