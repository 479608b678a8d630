"""Constructor parameters. Each is declared once, with its default, the values it takes, and its meaning."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple, TypeVar, dataclass_transform

import numpy as np

T = TypeVar("T")


class ParameterError(ValueError, TypeError):
    """A parameter has a value or type that it does not take."""


class Allowed(NamedTuple):
    """One kind of value that a parameter takes."""

    words: str
    test: Callable[[Any], bool]


def _is_whole(value: Any) -> bool:
    return isinstance(value, int | Integral) and not isinstance(value, bool)


def whole(least: int) -> Allowed:
    return Allowed(f"an int in the range [{least}, inf)", lambda value: _is_whole(value) and value >= least)


def number(low: float, high: float = math.inf, ends: str = "[]") -> Allowed:
    """Allow numbers in an interval, whose `ends` are brackets as in mathematics."""

    def test(value: Any) -> bool:
        if isinstance(value, bool) or not isinstance(value, float | Real):
            return False
        value = float(value)
        return bool(low < value < high or (value == low and ends[0] == "[") or (value == high and ends[1] == "]"))

    return Allowed(f"a number in the range {ends[0]}{float(low)}, {float(high)}{ends[1]}", test)


def fraction(ends: str = "(]", high: float = 1.0) -> Allowed:
    """Allow floats, but not ints, above zero: they stand for a share of something."""
    words, test = number(0, high, ends)
    return Allowed(words.replace("number", "float"), lambda value: test(value) and not _is_whole(value))


def one_of(*names: str) -> Allowed:
    return Allowed(", ".join(map(repr, names)), lambda value: isinstance(value, str) and value in names)


NONE = Allowed("None", lambda value: value is None)
FLAG = Allowed("a bool", lambda value: isinstance(value, bool | np.bool_))
CALLABLE = Allowed("a callable", callable)
MAPPING = Allowed("a dict", lambda value: isinstance(value, Mapping))
SEQUENCE = Allowed("a sequence", lambda value: hasattr(value, "__len__") and not isinstance(value, str))
JOBS = Allowed("an int other than 0", lambda value: _is_whole(value) and value != 0)
SEED = Allowed(
    "an int from 0 to 2**32 - 1, a RandomState",
    lambda value: (_is_whole(value) and 0 <= value < 2**32) or isinstance(value, np.random.RandomState),
)


def parameter(default: Any, doc: str, *allowed: Allowed, kw_only: bool = True) -> Any:
    """Declare a parameter in the body of an `estimator` class."""
    return dataclasses.field(default=default, kw_only=kw_only, metadata={"doc": doc, "allowed": allowed})


def inherited(owner: Any, name: str, default: Any) -> Any:
    """Declare a parameter as `owner` does, but with another default."""
    field = owner.__dataclass_fields__[name]
    return parameter(default, field.metadata["doc"], *field.metadata["allowed"], kw_only=field.kw_only)


@dataclass_transform(eq_default=False)
def estimator(cls: type[T]) -> type[T]:
    """Write a class's constructor from its parameters. `tools/docstrings.py` copies them into its docstring.

    Where two bases have a parameter, the first one's holds, even if it only inherits it.
    """
    return dataclasses.dataclass(eq=False, repr=False)(cls)


def check_parameters(instance: Any) -> None:
    """Raise a ParameterError for the first parameter that has a value it does not take."""
    for field in dataclasses.fields(instance):
        value, allowed = getattr(instance, field.name), field.metadata["allowed"]
        if value is not field.default and not any(kind.test(value) for kind in allowed):
            raise ParameterError(
                f"The {field.name!r} parameter of {type(instance).__name__} must be {describe(allowed)}. "
                f"Got {value!r} instead."
            )


def describe(allowed: tuple[Allowed, ...]) -> str:
    *others, last = (kind.words for kind in allowed)
    return f"{', '.join(others)} or {last}" if others else last
