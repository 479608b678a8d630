"""Views: arrays as kernels see them, a pointer and a shape.

A view has no reference count and no negative indices, and small integers are read as int64. So kernels index
with plain signed integers at the speed of C, and compile faster than they would on arrays. A view takes
``v[i]``, ``v[i, j]``, ``v[i]`` for a row, ``v[start:stop]`` (never clipped), ``len(v)`` and ``v.shape``.
``NUMBA_BOUNDSCHECK=1`` checks every access.
"""

import operator
import sys
from typing import Any, TypeVar, cast

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import NativeValue, lower_builtin, make_attribute_wrapper, models, register_model, unbox

from hornbeam.arrays import Array
from hornbeam.jit.lowering import Borrowed
from hornbeam.jit.pipeline import primitive

T = TypeVar("T")


class View(Borrowed):
    """Numba's type for a C-contiguous array of one or two dimensions that someone else keeps alive."""

    def __init__(self, dtype: Any, ndim: int, is_halved: bool = False) -> None:
        self.dtype, self.ndim, self.is_halved = dtype, ndim, is_halved
        super().__init__(f"view({dtype}, {ndim}, {is_halved})")

    @property
    def item(self) -> Any:
        return types.int64 if isinstance(self.dtype, types.Integer) else self.dtype


@register_model(View)
class _ViewModel(models.StructModel):
    def __init__(self, manager: Any, view: View) -> None:
        members = [("data", types.CPointer(view.dtype)), ("shape", types.UniTuple(types.intp, view.ndim))]
        super().__init__(manager, view, members)


make_attribute_wrapper(View, "shape", "shape")


def _make(context: Any, builder: Any, view: View, data: Any, shape: list[Any]) -> Any:
    value = builder.insert_value(context.get_value_type(view)(ir.Undefined), data, 0)
    return builder.insert_value(value, cgutils.pack_array(builder, shape), 1)


def _shape(builder: Any, value: Any) -> list[Any]:
    return list(cgutils.unpack_tuple(builder, builder.extract_value(value, 1)))


def _check(context: Any, builder: Any, start: Any, stop: Any, size: Any) -> None:
    """Under NUMBA_BOUNDSCHECK, raise unless 0 <= start <= stop <= size."""
    outside = builder.or_(builder.icmp_unsigned(">", start, stop), builder.icmp_unsigned(">", stop, size))
    with builder.if_then(outside, likely=False):
        context.call_conv.return_user_exc(builder, IndexError, ("a kernel's index is out of bounds",))


def address(context: Any, builder: Any, kinds: Any, values: Any, count: int = 1) -> Any:
    """Emit the address of `count` items at an index. `kinds` and `values` start with the view and index."""
    pairs = [(kinds[1], values[1])]
    if isinstance(kinds[1], types.BaseTuple):
        pairs = list(zip(kinds[1], cgutils.unpack_tuple(builder, values[1]), strict=True))
    indices = [context.cast(builder, value, kind, types.intp) for kind, value in pairs]
    shape = _shape(builder, values[0])
    if config.BOUNDSCHECK and count:
        for axis, index in enumerate(indices):
            span = count if axis == len(indices) - 1 else 1
            _check(context, builder, index, builder.add(index, index.type(span)), shape[axis])
    offset = indices[0] if len(shape) == 1 else builder.mul(indices[0], shape[1])
    if len(indices) == 2:
        offset = builder.add(offset, indices[1])
    return builder.gep(builder.extract_value(values[0], 0), [offset], inbounds=bool(count))


def _indexed(view: Any, index: Any) -> Any:
    """Return the type of ``view[index]``."""
    if not isinstance(view, View):
        return None
    if isinstance(index, types.SliceType) and not index.has_step:
        return view
    if isinstance(index, types.Integer | types.Boolean):
        return view.item if view.ndim == 1 else View(view.dtype, 1)
    if view.ndim == 2 and isinstance(index, types.BaseTuple) and len(index) == 2:
        return view.item if all(isinstance(part, types.Integer | types.Boolean) for part in index) else None
    return None


@infer_global(operator.getitem)
class _GetItem(AbstractTemplate):
    def generic(self, args: Any, _: Any) -> Any:
        result = _indexed(*args)
        return None if result is None else signature(result, *args)


@infer_global(operator.setitem)
class _SetItem(AbstractTemplate):
    def generic(self, args: Any, _: Any) -> Any:
        item = _indexed(*args[:2])
        if item is None or isinstance(item, View) or not isinstance(args[2], types.Number | types.Boolean):
            return None
        return signature(types.none, *args)


@infer_global(len)
class _Length(AbstractTemplate):
    def generic(self, args: Any, _: Any) -> Any:
        return signature(types.intp, *args) if isinstance(args[0], View) else None


@lower_builtin(len, View)
def _length(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    return _shape(builder, args[0])[0]


@lower_builtin(operator.getitem, View, types.Any)
def _get(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    view, index = sig.args
    if isinstance(index, types.SliceType):
        return _slice(context, builder, sig, args)
    pointer = address(context, builder, sig.args, args)
    if isinstance(sig.return_type, View):
        return _make(context, builder, sig.return_type, pointer, _shape(builder, args[0])[1:])
    item = context.cast(builder, context.unpack_value(builder, view.dtype, pointer), view.dtype, view.item)
    return builder.and_(item, item.type(0xFFFFFFFF)) if view.is_halved else item


def _slice(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    view, bounds = sig.args[0], context.make_helper(builder, sig.args[1], args[1])
    size, *rest = _shape(builder, args[0])
    # Numba marks an open end with the largest integer.
    is_open = builder.icmp_signed("==", bounds.stop, size.type(types.intp.maxval))
    stop = builder.select(is_open, size, bounds.stop)
    if config.BOUNDSCHECK:
        _check(context, builder, bounds.start, stop, size)
    data = address(context, builder, (view, types.intp), (args[0], bounds.start), count=0)
    return _make(context, builder, view, data, [builder.sub(stop, bounds.start), *rest])


@lower_builtin(operator.setitem, View, types.Any, types.Any)
def _set(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    dtype = sig.args[0].dtype
    item = context.cast(builder, args[2], sig.args[2], dtype)
    context.pack_value(builder, dtype, item, address(context, builder, sig.args, args))
    return context.get_dummy_value()


def borrowed(kind: Any) -> Any:
    """Return the type in which a kernel sees an argument."""
    if isinstance(kind, types.Array):
        if kind.layout != "C" or kind.ndim not in (1, 2):
            raise TypeError(f"A kernel takes C-contiguous arrays of one or two dimensions, not {kind}.")
        return View(kind.dtype, kind.ndim)
    if isinstance(kind, types.BaseTuple):
        members = [borrowed(member) for member in kind]
        return types.BaseTuple.from_types(members, getattr(kind, "instance_class", None))
    return types.unliteral(kind)


@unbox(View)
def _unbox(view: View, given: Any, boxing: Any) -> Any:
    """Emit the view of an array that Python passes. The call's arguments keep the array alive."""
    context, builder, kind = boxing.context, boxing.builder, types.Array(view.dtype, view.ndim, "C")
    native = boxing.unbox(kind, given)
    shape = cgutils.unpack_tuple(
        builder, (array := context.make_array(kind)(context, builder, native.value)).shape
    )
    return NativeValue(_make(context, builder, view, array.data, shape), is_error=native.is_error)


def borrow(arguments: T) -> T:
    """Return a kernel's `arguments` as it sees them with the JIT off: each array as a view, also in tuples."""
    if isinstance(arguments, tuple):
        return cast(T, getattr(arguments, "_make", tuple)(map(borrow, arguments)))
    return cast(T, arguments.view(_PlainView)) if isinstance(arguments, np.ndarray) else arguments


@primitive(lambda view: View(view.dtype, 1, is_halved=True), lambda context, builder, sig, args: args[0])
def low_halves(view: Array) -> Array:
    """Return a view of int64 whose items are read as their low 32 bits. It is not for lanes, nor for writing."""
    return view.view(np.uint32)[sys.byteorder == "big" :: 2]


class _PlainView(np.ndarray[Any, Any]):
    """A view as it behaves with ``NUMBA_DISABLE_JIT=1``: integers widen when read, and wrap when written."""

    def __getitem__(self, index: Any) -> Any:
        item = super().__getitem__(_without_bools(index))
        return int(item) if isinstance(item, np.integer) else item

    def __setitem__(self, index: Any, item: Any) -> None:
        if isinstance(item, int) and self.dtype.kind in "iu":
            item = np.array(item % 2**64, np.uint64).astype(self.dtype)
        super().__setitem__(_without_bools(index), item)


def _without_bools(index: Any) -> Any:
    if isinstance(index, tuple):
        return tuple(map(_without_bools, index))
    return int(index) if isinstance(index, bool | np.bool_) else index


def _emit_prefetch(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    pointer = builder.bitcast(address(context, builder, sig.args, args, count=0), cgutils.voidptr_t)
    kind = ir.FunctionType(ir.VoidType(), [pointer.type, *[cgutils.int32_t] * 3])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [pointer, *map(cgutils.int32_t, (0, 3, 1))])  # for reading, every level, data
    return context.get_dummy_value()


@primitive(lambda view, index: types.none, _emit_prefetch)
def prefetch(view: Array, index: int | tuple[int, int]) -> None:
    """Ask the processor to fetch ``view[index]`` soon. The index need not be in bounds."""


def _emit_read_flag(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    flag = builder.load_atomic(builder.extract_value(args[0], 0), "monotonic", 1, typ=cgutils.int8_t)
    return builder.icmp_unsigned("!=", flag, flag.type(0))


@primitive(lambda flag: types.boolean, _emit_read_flag)
def read_flag(flag: Array) -> bool:
    """Return whether a one-byte flag, which another thread may set, is set. A plain read leaves the loop."""
    return bool(flag[0])
