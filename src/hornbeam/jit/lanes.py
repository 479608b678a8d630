"""Lanes: 64 bytes of numbers that kernels compute on at once.

Numba vectorises long simple loops only, and most of a tree's loops are short. Lanes are LLVM's portable
vectors, with NumPy's operators; a number beside them is spread over all lanes. Each function's Python body
says what it does, and runs when the JIT is off.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from hornbeam.arrays import Array
from hornbeam.jit.lane_type import Lanes, common, compare, compress_by_stores, convert, operands, shuffle
from hornbeam.jit.pipeline import primitive
from hornbeam.jit.targets import has_avx512
from hornbeam.jit.views import address

BYTES = 64
FLOATS = BYTES // 8
INTS = BYTES // 4


class _Value(np.ndarray[Any, Any]):
    """Lanes with the JIT off. Like compiled ones, they never change in place."""

    __iadd__: Any = np.ndarray.__add__


def _filling(view: Any) -> Lanes:
    return Lanes(view.dtype, 8 * BYTES // view.dtype.bitwidth)


def _pointer(context: Any, builder: Any, kinds: Any, values: Any, lanes: Lanes) -> Any:
    pointer = address(context, builder, kinds, values, lanes.count)
    return builder.bitcast(pointer, context.get_value_type(lanes).as_pointer())


def _read(context: Any, builder: Any, kinds: Any, values: Any, lanes: Lanes) -> Any:
    pointer = _pointer(context, builder, kinds, values, lanes)
    return builder.load(pointer, align=1, typ=context.get_value_type(lanes))


def _emit_load(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    return _read(context, builder, sig.args, args, sig.return_type)


@primitive(lambda view, start: _filling(view), _emit_load)
def load(view: Array, start: int) -> Any:
    """Return the 64 bytes of `view` from index `start`."""
    return view[start : start + BYTES // view.itemsize].copy().view(_Value)


def _emit_load_quarter(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    count = sig.return_type.count
    quarter = _read(context, builder, sig.args, args, Lanes(sig.return_type.dtype, count // 4))
    return shuffle(builder, quarter, [lane % (count // 4) for lane in range(count)])


@primitive(lambda view, start: _filling(view), _emit_load_quarter)
def load_quarter(view: Array, start: int) -> Any:
    """Return the 16 bytes of `view` from index `start`, four times over. They seldom straddle two cache lines."""
    return np.tile(view[start : start + BYTES // 4 // view.itemsize], 4).view(_Value)


@primitive(lambda view: types.int64, lambda context, builder, sig, args: ir.IntType(64)(_filling(*sig.args).count))
def lane_count(view: Array) -> int:
    """Return how many items of `view` a `load` takes."""
    return BYTES // view.itemsize


def _emit_store(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    lanes = _filling(sig.args[0])
    value = convert(context, builder, args[2], sig.args[2], lanes)
    builder.store(value, _pointer(context, builder, sig.args, args, lanes), align=1)
    return context.get_dummy_value()


@primitive(lambda view, start, value: types.none, _emit_store)
def store(view: Array, start: int, value: Any) -> None:
    """Overwrite the 64 bytes of `view` from index `start` with lanes, or with one number throughout."""
    view[start : start + BYTES // view.itemsize] = value


def _emit_spread(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    return convert(context, builder, args[1], sig.args[1], sig.return_type)


@primitive(lambda view, number: _filling(view), _emit_spread)
def spread(view: Array, number: float) -> Any:
    """Return lanes like those of `view` that all hold `number`."""
    return np.full(BYTES // view.itemsize, number, view.dtype).view(_Value)


def _emit_add_to(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    lanes = Lanes(types.float64, len(sig.args[2]))
    addend = context.get_value_type(lanes)(ir.Undefined)
    for lane, number in enumerate(cgutils.unpack_tuple(builder, args[2])):
        addend = builder.insert_element(addend, number, cgutils.int32_t(lane))
    total = builder.fadd(_read(context, builder, sig.args, args, lanes), addend)
    builder.store(total, _pointer(context, builder, sig.args, args, lanes), align=1)
    return context.get_dummy_value()


@primitive(lambda view, start, numbers: types.none, _emit_add_to)
def add_to(view: Array, start: int, numbers: tuple[float, ...]) -> None:
    """Add a tuple of floats to as many items of `view`, in one step."""
    view[start : start + len(numbers)] += numbers


def _choose(symbol: str, builder: Any, dtype: Any, left: Any, right: Any) -> Any:
    return builder.select(compare(builder, symbol, dtype, left, right), left, right)


def _choosing(symbol: str) -> Callable[..., Any]:
    return lambda context, builder, sig, args: _choose(
        symbol, builder, *operands(context, builder, sig.args, args)
    )


@primitive(common, _choosing(">"))
def larger(left: Any, right: Any) -> Any:
    """Return the larger number, lane by lane if given lanes; `right` where either is NaN."""
    return where(left > right, left, right)


@primitive(common, _choosing("<"))
def smaller(left: Any, right: Any) -> Any:
    """Return the smaller number, lane by lane if given lanes; `right` where either is NaN."""
    return where(left < right, left, right)


def _emit_where(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    _, left, right = operands(context, builder, sig.args[1:], args[1:])
    choice = builder.select(args[0], left, right)
    choice.set_metadata("unpredictable", builder.module.add_metadata([]))  # or x86 may get a branch after all
    return choice


@primitive(lambda condition, left, right: common(left, right), _emit_where)
def where(condition: Any, left: Any, right: Any) -> Any:
    """Return `left` where the condition holds, else `right`, without a branch."""
    if np.ndim(condition):
        return np.where(condition, left, right)
    return left if condition else right


def _reducing(combine: Callable[..., Any]) -> Callable[..., Any]:
    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        vector, count = args[0], sig.args[0].count
        while count > 1:
            count //= 2
            halves = (shuffle(builder, vector, range(start, start + count)) for start in (0, count))
            vector = combine(builder, sig.return_type, *halves)
        return builder.extract_element(vector, cgutils.int32_t(0))

    return emit


def _reduce(combine: Callable[..., Any], lanes: Any) -> Any:
    """Combine halves until one lane is left, in the compiled code's order, which decides rounding and NaN."""
    while len(lanes) > 1:
        lanes = combine(*np.split(lanes, 2))
    return np.float64(lanes[0]) if lanes.dtype.kind == "f" else int(lanes[0])


@primitive(lambda lanes: lanes.dtype, _reducing(lambda builder, _, left, right: builder.fadd(left, right)))
def total(lanes: Any) -> float:
    """Return the sum of lanes of floats."""
    return np.float64(_reduce(np.add, lanes))


@primitive(lambda lanes: lanes.dtype, _reducing(partial(_choose, ">")))
def largest(lanes: Any) -> Any:
    return _reduce(larger, lanes)


@primitive(lambda lanes: lanes.dtype, _reducing(partial(_choose, "<")))
def smallest(lanes: Any) -> Any:
    return _reduce(smaller, lanes)


@primitive(lambda lanes: lanes.dtype, _reducing(lambda builder, _, left, right: builder.or_(left, right)))
def union(lanes: Any) -> int:
    """Return the bits that are set in any lane of integers."""
    return int(np.bitwise_or.reduce(lanes))


def _other_kind(lanes: Lanes) -> Lanes:
    return Lanes(types.int64 if lanes.dtype == types.float64 else types.float64, FLOATS)


@primitive(
    _other_kind,
    lambda context, builder, sig, args: builder.bitcast(*args, context.get_value_type(sig.return_type)),
)
def reinterpret(lanes: Any) -> Any:
    """Return lanes of float64 as the int64 with the same bits, or the other way."""
    return lanes.view(np.int64 if lanes.dtype.kind == "f" else np.float64)


def _emit_count_from(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    start = convert(context, builder, args[0], sig.args[0], sig.return_type)
    return builder.add(start, start.type(list(range(FLOATS))))


@primitive(lambda start: Lanes(types.int64, FLOATS), _emit_count_from)
def count_from(start: int) -> Any:
    """Return lanes of int64 that rise by one from `start`."""
    return np.arange(start, start + FLOATS)


def _emit_positions(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    return context.get_value_type(sig.return_type)(list(range(sig.return_type.count)))


@primitive(_filling, _emit_positions)
def positions(view: Array) -> Any:
    """Return lanes like those of `view` that hold 0, 1, 2 and so on."""
    return np.arange(BYTES // view.itemsize, dtype=view.dtype)


def _call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    """Emit a call to an LLVM intrinsic, which LLVM expands where the processor lacks the instruction."""
    kind = ir.FunctionType(result, [value.type for value in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), args)


def _suffix(lanes: Lanes) -> str:
    return f"v{lanes.count}{'f' if isinstance(lanes.dtype, types.Float) else 'i'}{lanes.dtype.bitwidth}"


def _is_x86(context: Any) -> bool:
    return bool(context.codegen().magic_tuple()[0].startswith("x86_64"))


def _emit_compress(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    if not _is_x86(context):  # LLVM 22 miscompiles its experimental intrinsic for ARM's SVE
        return compress_by_stores(builder, *args)
    name = f"experimental.vector.compress.{_suffix(sig.args[0])}"
    return _call(builder, name, args[0].type, *args, args[0].type(ir.Undefined))


@primitive(lambda lanes, mask: lanes, _emit_compress)
def compress(lanes: Any, mask: Any) -> Any:
    """Return lanes that start with those marked in `mask`. The rest hold anything."""
    return np.append(lanes[mask], lanes[~mask])


def _emit_has_compress(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    return cgutils.true_bit if has_avx512() else cgutils.false_bit


@primitive(lambda: types.boolean, _emit_has_compress)
def has_compress() -> bool:
    """Return whether `compress` is one instruction. If not, it costs several for each lane."""
    return False


def _emit_store_where(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    pointer, lanes = _pointer(context, builder, sig.args, args, sig.args[2]), sig.args[2]
    _call(builder, f"masked.store.{_suffix(lanes)}.p0", ir.VoidType(), args[2], pointer, args[3])
    return context.get_dummy_value()


@primitive(lambda view, start, lanes, mask: types.none, _emit_store_where)
def store_where(view: Array, start: int, lanes: Any, mask: Any) -> None:
    """Do a `store` of only the lanes marked in `mask`."""
    np.copyto(view[start : start + len(lanes)], lanes, where=mask)


def _emit_bits(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    packed = builder.bitcast(args[0], ir.IntType(getattr(sig.args[0], "count", 1)))
    return builder.zext(packed, ir.IntType(64))


@primitive(lambda mask: types.int64, _emit_bits)
def bits(mask: Any) -> int:
    """Return the outcome of a comparison as an integer, with lane i in bit i."""
    return sum(1 << int(lane) for lane in np.flatnonzero(mask))


def _emit_lanes_of_bits(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    word = builder.trunc(args[1], ir.IntType(sig.return_type.count))
    return builder.bitcast(word, context.get_value_type(sig.return_type))


@primitive(lambda view, word: Lanes(types.boolean, _filling(view).count), _emit_lanes_of_bits)
def lanes_of_bits(view: Array, word: int) -> Any:
    """Return a condition for `where`, on lanes like those of `view`, that holds in lane i if bit i is set."""
    return np.array([int(word) >> lane & 1 for lane in range(BYTES // view.itemsize)], bool)


def _emit_count(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    return builder.ctpop(_emit_bits(context, builder, sig, args))


@primitive(lambda mask: types.int64, _emit_count)
def count_true(mask: Any) -> int:
    return int(np.count_nonzero(mask))


def _emit_count_bits(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    is_word = isinstance(sig.args[0], types.Integer)
    return _call(builder, f"ctpop.{'i64' if is_word else _suffix(sig.args[0])}", args[0].type, *args)


@primitive(lambda lanes: lanes, _emit_count_bits)
def count_bits(lanes: Any) -> Any:
    """Return how many bits are set in an int64, or in each lane of those."""
    is_word = np.ndim(lanes) == 0
    return (int(lanes) % 2**64).bit_count() if is_word else np.bitwise_count(lanes.view(np.uint64)).astype(int)


def _emit_lowest_bit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    return builder.cttz(args[0], cgutils.true_bit)


@primitive(lambda word: types.int64, _emit_lowest_bit)
def lowest_bit(word: int) -> int:
    """Return the position of the lowest set bit of a 64-bit word that is not zero."""
    return int(word & -word).bit_length() - 1


def _emit_bit_length(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    return builder.sub(args[0].type(64), builder.ctlz(args[0], cgutils.false_bit))


@primitive(lambda word: types.int64, _emit_bit_length)
def bit_length(word: int) -> int:
    """Return the number of bits that a 64-bit number, zero or more, needs."""
    return int(word).bit_length()
