"""Lanes: 64 bytes of numbers that kernels compute on at once.

Numba vectorises long simple loops only, and most of a tree's loops are short. Lanes are LLVM's portable
vectors, with NumPy's operators; a number beside them is spread over all lanes. Each function's Python body
says what it does, and runs when the JIT is off.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from hornbeam.arrays import Array
from hornbeam.jit.decorators import primitive
from hornbeam.jit.views import address

BYTES = 64
FLOATS = BYTES // 8


class Lanes(types.Type):
    """Numba's type for a vector of `count` numbers."""

    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"lanes({dtype}, {count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def _filling(view: Any) -> Lanes:
    return Lanes(view.dtype, 8 * BYTES // view.dtype.bitwidth)


def _shuffle(builder: Any, vector: Any, picks: Any) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(cgutils.int32_t, len(picks))(list(picks)))


def _convert(context: Any, builder: Any, value: Any, kind: Any, target: Any) -> Any:
    """Emit `value` as the type `target`, spread over its lanes if it has any."""
    if isinstance(kind, Lanes):
        if kind.dtype == types.boolean and target.dtype != types.boolean:
            return builder.zext(value, context.get_value_type(target))
        return value
    if not isinstance(target, Lanes):
        return context.cast(builder, value, kind, target)
    number = context.cast(builder, value, kind, target.dtype)
    first = builder.insert_element(context.get_value_type(target)(ir.Undefined), number, cgutils.int32_t(0))
    return _shuffle(builder, first, [0] * target.count)


def _common(left: Any, right: Any) -> Any:
    """Return the type in which two operands meet."""
    vectors = [kind for kind in (left, right) if isinstance(kind, Lanes)]
    if vectors:
        return min(vectors, key=lambda lanes: lanes.dtype == types.boolean)
    return types.float64 if types.float64 in (left, right) else types.int64


def _operands(context: Any, builder: Any, kinds: Any, values: Any) -> tuple[Any, Any, Any]:
    common = _common(*kinds)
    left, right = (_convert(context, builder, *pair, common) for pair in zip(values, kinds, strict=True))
    return getattr(common, "dtype", common), left, right


def _compare(builder: Any, symbol: str, dtype: Any, left: Any, right: Any) -> Any:
    if isinstance(dtype, types.Float):
        return builder.fcmp_ordered(symbol, left, right)
    return (builder.icmp_signed if dtype.signed else builder.icmp_unsigned)(symbol, left, right)


def _define_operator(function: Callable[..., Any], on_integers: str, on_floats: str = "") -> None:
    """Give lanes an operator: a pair of LLVM instructions, or the symbol of a comparison."""

    def result(left: Any, right: Any) -> Any:
        common = _common(left, right)
        if not isinstance(common, Lanes):
            return None
        return common if on_floats else Lanes(types.boolean, common.count)

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        dtype, left, right = _operands(context, builder, sig.args, args)
        if not on_floats:
            return _compare(builder, on_integers, dtype, left, right)
        return getattr(builder, on_floats if isinstance(dtype, types.Float) else on_integers)(left, right)

    type_callable(function)(lambda _: result)
    for kinds in [(Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)]:
        lower_builtin(function, *kinds)(emit)


_define_operator(operator.add, "add", "fadd")
_define_operator(operator.iadd, "add", "fadd")
_define_operator(operator.sub, "sub", "fsub")
_define_operator(operator.mul, "mul", "fmul")
_define_operator(operator.truediv, "sdiv", "fdiv")
_define_operator(operator.lt, "<")
_define_operator(operator.gt, ">")
_define_operator(operator.ne, "!=")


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
    return view[start : start + BYTES // view.itemsize].copy()


def _emit_store(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    lanes = _filling(sig.args[0])
    value = _convert(context, builder, args[2], sig.args[2], lanes)
    builder.store(value, _pointer(context, builder, sig.args, args, lanes), align=1)
    return context.get_dummy_value()


@primitive(lambda view, start, value: types.none, _emit_store)
def store(view: Array, start: int, value: Any) -> None:
    """Overwrite the 64 bytes of `view` from index `start` with lanes, or with one number throughout."""
    view[start : start + BYTES // view.itemsize] = value


def _emit_spread(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    return _convert(context, builder, args[1], sig.args[1], sig.return_type)


@primitive(lambda view, number: _filling(view), _emit_spread)
def spread(view: Array, number: float) -> Any:
    """Return lanes like those of `view` that all hold `number`."""
    return np.full(BYTES // view.itemsize, number, view.dtype)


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


def _choosing(symbol: str) -> Callable[..., Any]:
    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        dtype, left, right = _operands(context, builder, sig.args, args)
        return builder.select(_compare(builder, symbol, dtype, left, right), left, right)

    return emit


@primitive(_common, _choosing(">"))
def larger(left: Any, right: Any) -> Any:
    """Return the larger number, lane by lane if given lanes; `right` where either is NaN."""
    return where(left > right, left, right)


@primitive(_common, _choosing("<"))
def smaller(left: Any, right: Any) -> Any:
    """Return the smaller number, lane by lane if given lanes; `right` where either is NaN."""
    return where(left < right, left, right)


def _emit_where(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    _, left, right = _operands(context, builder, sig.args[1:], args[1:])
    choice = builder.select(args[0], left, right)
    choice.set_metadata("unpredictable", builder.module.add_metadata([]))  # or x86 may get a branch after all
    return choice


@primitive(lambda condition, left, right: _common(left, right), _emit_where)
def where(condition: Any, left: Any, right: Any) -> Any:
    """Return `left` where the condition holds, else `right`, without a branch."""
    return np.where(condition, left, right)[()]


def _emit_total(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    vector, count = args[0], sig.args[0].count
    while count > 1:
        count //= 2
        halves = (_shuffle(builder, vector, range(start, start + count)) for start in (0, count))
        vector = builder.fadd(*halves)
    return builder.extract_element(vector, cgutils.int32_t(0))


@primitive(lambda lanes: lanes.dtype, _emit_total)
def total(lanes: Any) -> float:
    """Return the sum of lanes of floats."""
    return float(lanes.sum())


def _emit_bits(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    packed = builder.bitcast(args[0], ir.IntType(sig.args[0].count))
    return builder.zext(packed, ir.IntType(64))


@primitive(lambda mask: types.int64, _emit_bits)
def bits(mask: Any) -> int:
    """Return the outcome of a comparison of lanes as an integer, with lane i in bit i."""
    return sum(1 << int(lane) for lane in np.flatnonzero(mask))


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
