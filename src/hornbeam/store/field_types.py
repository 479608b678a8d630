"""Testing a value against a field's annotation, so that a record's own check need not test any type."""

from collections.abc import Callable, Hashable, Mapping
from functools import cache
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

import numpy as np

from hornbeam.arrays import Array, Bools, Bytes, Floats, Ints, Longs

_DTYPES = {Array: None, Bools: np.bool_, Bytes: np.uint8, Ints: np.int32, Longs: np.int64, Floats: np.float64}
_STAND_INS = {int: int | np.integer, float: float | int | np.floating | np.integer, bool: bool | np.bool_}


@cache
def type_test(hint: Any) -> Callable[[Any], bool]:
    """Return the function that tells whether a value has this type. NumPy's scalars pass for Python's."""
    origin, arguments = get_origin(hint), get_args(hint)
    if hint in (Any, Hashable):
        return lambda _: True
    if hint in _DTYPES:
        dtype = _DTYPES[hint]
        return lambda value: type(value) is np.ndarray and (dtype is None or value.dtype == dtype)
    if origin is None:
        kinds = _STAND_INS.get(hint, hint)
        return lambda value: isinstance(value, kinds) and not (hint is int and type(value) is bool)
    if origin is Literal:
        return lambda value: isinstance(value, str) and value in arguments
    tests = [type_test(argument) for argument in arguments if argument is not ...]
    if origin in (Union, UnionType):
        return lambda value: any(test(value) for test in tests)
    if origin in (dict, Mapping):
        return lambda value: type(value) is dict and all(tests[0](k) and tests[1](v) for k, v in value.items())
    if origin is tuple and ... not in arguments:
        return lambda value: type(value) is tuple and all(test(v) for test, v in zip(tests, value, strict=True))
    return lambda value: type(value) is origin and all(map(tests[0], value))
