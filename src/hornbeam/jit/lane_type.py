"""Numba's type for lanes, and their operators."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable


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


def shuffle(builder: Any, vector: Any, picks: Any) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(cgutils.int32_t, len(picks))(list(picks)))


def compress_by_stores(builder: Any, vector: Any, mask: Any) -> Any:
    """Emit the marked lanes of `vector`, in order. Each lane is stored, and overwritten unless it is marked."""
    packed, end = cgutils.alloca_once(builder, vector.type.element, vector.type.count), cgutils.intp_t(0)
    for lane in map(cgutils.int32_t, range(vector.type.count)):
        builder.store(builder.extract_element(vector, lane), builder.gep(packed, [end], inbounds=True))
        end = builder.add(end, builder.zext(builder.extract_element(mask, lane), end.type))
    return builder.load(builder.bitcast(packed, vector.type.as_pointer()), align=1, typ=vector.type)


def convert(context: Any, builder: Any, value: Any, kind: Any, target: Any) -> Any:
    """Emit `value` as the type `target`, spread over its lanes if it has any."""
    if isinstance(kind, Lanes):
        if kind.dtype == types.boolean and target.dtype != types.boolean:
            widen = builder.uitofp if isinstance(target.dtype, types.Float) else builder.zext
            return widen(value, context.get_value_type(target))
        return value
    if not isinstance(target, Lanes):
        return context.cast(builder, value, kind, target)
    number = context.cast(builder, value, kind, target.dtype)
    first = builder.insert_element(context.get_value_type(target)(ir.Undefined), number, cgutils.int32_t(0))
    return shuffle(builder, first, [0] * target.count)


def common(left: Any, right: Any) -> Any:
    """Return the type in which two operands meet."""
    vectors = [kind for kind in (left, right) if isinstance(kind, Lanes)]
    if vectors:
        return min(vectors, key=lambda lanes: lanes.dtype == types.boolean)
    return types.float64 if isinstance(left, types.Float) or isinstance(right, types.Float) else types.int64


def operands(context: Any, builder: Any, kinds: Any, values: Any) -> tuple[Any, Any, Any]:
    shared = common(*kinds)
    left, right = (convert(context, builder, *pair, shared) for pair in zip(values, kinds, strict=True))
    return getattr(shared, "dtype", shared), left, right


def compare(builder: Any, symbol: str, dtype: Any, left: Any, right: Any) -> Any:
    if isinstance(dtype, types.Float):
        # Beside NaN, only != holds.
        return (builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered)(symbol, left, right)
    return (builder.icmp_signed if dtype.signed else builder.icmp_unsigned)(symbol, left, right)


def _define_operator(function: Callable[..., Any], on_integers: str, on_floats: str = "") -> None:
    """Give lanes an operator: a pair of LLVM instructions, or the symbol of a comparison."""

    def result(left: Any, right: Any) -> Any:
        shared = common(left, right)
        if not isinstance(shared, Lanes):
            return None
        return shared if on_floats else Lanes(types.boolean, shared.count)

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        dtype, left, right = operands(context, builder, sig.args, args)
        if not on_floats:
            return compare(builder, on_integers, dtype, left, right)
        if on_integers == "ashr" and not dtype.signed:
            return builder.lshr(left, right)
        return getattr(builder, on_floats if isinstance(dtype, types.Float) else on_integers)(left, right)

    type_callable(function)(lambda _: result)
    for kinds in [(Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)]:
        lower_builtin(function, *kinds)(emit)


_define_operator(operator.add, "add", "fadd")
_define_operator(operator.iadd, "add", "fadd")
_define_operator(operator.sub, "sub", "fsub")
_define_operator(operator.mul, "mul", "fmul")
_define_operator(operator.truediv, "sdiv", "fdiv")
_define_operator(operator.and_, "and_", "and_")
_define_operator(operator.or_, "or_", "or_")
_define_operator(operator.lshift, "shl", "shl")
_define_operator(operator.rshift, "ashr", "ashr")
_define_operator(operator.lt, "<")
_define_operator(operator.le, "<=")
_define_operator(operator.eq, "==")
_define_operator(operator.gt, ">")
_define_operator(operator.ne, "!=")
