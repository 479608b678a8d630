"""From an estimator to JSON and raw arrays, and back. Nothing is built but the types listed in this package.

A value that JSON lacks is written as an object with one key, which names its type.
"""

import dataclasses
import math
import re
from typing import Any

import numpy as np

import hornbeam
from hornbeam.arrays import Array
from hornbeam.estimators.base import Estimator
from hornbeam.model.tree import Tree
from hornbeam.store.container import Blocks, ModelFileError, require
from hornbeam.store.format_1 import upgraded
from hornbeam.store.numbers import owned, pack_floats, pack_integers, unpack_floats, unpack_integers, within
from hornbeam.store.plain import form_of, is_json, tag_of
from hornbeam.store.records import RECORDS, check_estimator
from hornbeam.store.trees import pack_trees, unpack_trees

_DTYPE = re.compile(r"\|[bO]1?|[<|][iuf][1248]|[<|][US][1-9]\d{0,8}|<[Mm]8(\[\w{1,8}\])?", re.ASCII)
_RECORD_NAMES = {kind: kind.__name__ for kind in RECORDS}
_RECORD_KINDS = {name: kind for kind, name in _RECORD_NAMES.items()}


class UnsavableError(TypeError):
    """An estimator holds something that only pickle could store."""


class Writer:
    """Turns values into JSON. With a list for `foreign`, what it has no form for is left there for pickle."""

    def __init__(self, foreign: list[Any] | None = None) -> None:
        self.blocks, self._foreign = Blocks(), foreign
        self._written: dict[int, tuple[int, Any]] = {}  # holding each record keeps its id from being used again

    def write(self, value: Any) -> Any:
        kind = type(value)
        if is_json(value):
            return value
        if kind is list:
            return [self.write(item) for item in value]
        if kind in _RECORD_NAMES:
            return self._record(value)
        if kind is tuple and value and all(type(item) is Tree for item in value):
            return {"trees": pack_trees(value, self.blocks)}
        if kind is np.ndarray and _DTYPE.fullmatch(value.dtype.str):
            return {"array": self._array(value)}
        if self._foreign is not None and kind not in (tuple, dict, frozenset):
            self._foreign.append(value)
            return {"foreign": len(self._foreign) - 1}
        return self._other(value)

    def _other(self, value: Any) -> Any:
        kind = type(value)
        if (tag := tag_of(value)) and (form := form_of(tag)):
            return {tag: [self.write(part) for part in form.parts(value)]}
        if isinstance(value, np.generic) and _DTYPE.fullmatch(np.asarray(value).dtype.str):
            return {"scalar": self._array(np.asarray(value))}
        if isinstance(value, np.ndarray) and value.dtype.kind == "T":
            return self.write(value.astype(object))
        if isinstance(value, Estimator) and getattr(hornbeam, kind.__name__, None) is kind:
            parameters = self.named(value.get_params(deep=False), f"{kind.__name__}'s parameter")
            return {"estimator": [kind.__name__, parameters, self.named(value._fitted_attributes(), None)]}
        owner = value if hasattr(value, "__qualname__") else kind
        raise UnsavableError(f"{owner.__module__}.{owner.__qualname__}")

    def named(self, values: dict[str, Any], what: str | None) -> dict[str, Any]:
        """Write each of the values. With `what`, an error says which of them could not be written."""
        written = {}
        for name, value in values.items():
            try:
                written[name] = self.write(value)
            except UnsavableError as error:
                raise UnsavableError(f"{error}, in {what} {name!r}" if what else str(error)) from None
        return written

    def _record(self, record: Any) -> Any:
        if id(record) in self._written:
            return {"same": self._written[id(record)][0]}
        names = getattr(record, "_fields", None) or [field.name for field in dataclasses.fields(record)]
        parts = [self.write(getattr(record, name)) for name in names]
        self._written[id(record)] = len(self._written), record
        return {_RECORD_NAMES[type(record)]: parts}

    def _array(self, array: Array) -> list[Any]:
        flat, kind = array.ravel(), array.dtype.kind
        if kind == "O":
            items = [self.write(item) for item in flat]
        elif array.dtype == np.float64:
            items = pack_floats(flat, self.blocks)
        else:
            items = pack_integers(flat.view(_unit(array.dtype)), self.blocks)
        return [array.dtype.str, list(array.shape), items]


def _unit(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Return the signed integer type through which an array's bytes are stored."""
    return np.dtype({"U": "i4", "S": "i1"}.get(dtype.kind, f"i{dtype.itemsize}"))


class Reader:
    """Builds what a `Writer` wrote, and checks each of our own types as it is built."""

    def __init__(self, blocks: Blocks, foreign: list[Any] | None = None) -> None:
        self._blocks, self._foreign = blocks, foreign or []
        self._records: list[Any] = []

    def read(self, written: Any) -> Any:
        if type(written) is list:
            return [self.read(item) for item in written]
        if type(written) is not dict:
            return written
        [(tag, parts)] = written.items()
        if tag in _RECORD_KINDS:
            return self._record(_RECORD_KINDS[tag], self.read(parts))
        match tag:
            case "same":
                return self._records[parts]
            case "foreign":
                return self._foreign[parts]
            case "trees":
                return unpack_trees(parts, self._blocks)
            case "array":
                return self._array(*parts)
            case "scalar":
                return self._array(*parts).reshape(())[()]
            case "estimator":
                return self._estimator(*parts)
        if form := form_of(tag):
            return form.build(*self.read(parts))
        raise _unknown(tag)

    def named(self, written: dict[str, Any]) -> dict[str, Any]:
        return {name: self.read(value) for name, value in written.items()}

    def _record(self, kind: Any, parts: list[Any]) -> Any:
        if hasattr(kind, "_fields"):
            record = kind(*parts)
        else:  # fields that were added later come last, and take their defaults
            fields = dataclasses.fields(kind)[: len(parts)]
            record = kind(**{field.name: part for field, part in zip(fields, parts, strict=True)})
        RECORDS[kind](record)
        self._records.append(record)
        return record

    def _array(self, name: str, shape: list[int], items: list[Any]) -> Array:
        require(_DTYPE.fullmatch(name) and all(type(n) is int and n >= 0 for n in shape), "an array is malformed")
        dtype, count = np.dtype(name), math.prod(shape)
        if dtype.kind == "O":
            require(len(items) == count, "an array has the wrong length")
            return np.fromiter(self.read(items), object, count).reshape(shape)
        if dtype == np.float64:
            return unpack_floats(items, self._blocks, count).reshape(shape)
        unit = _unit(dtype)
        units = unpack_integers(items, self._blocks, count * dtype.itemsize // unit.itemsize)
        stop = {"U": 0x110000, "b": 2}.get(dtype.kind)
        require(stop is None or within(units, 0, stop), "an array holds an impossible value")
        return owned(units, unit).view(dtype).reshape(shape)

    def _estimator(self, name: str, parameters: dict[str, Any], fitted: dict[str, Any]) -> Estimator:
        kind = getattr(hornbeam, name) if name in dir(hornbeam) and name[0].isupper() else None
        if not (isinstance(kind, type) and issubclass(kind, Estimator)):
            raise _unknown(name)
        if unknown := parameters.keys() - {field.name for field in dataclasses.fields(kind)}:
            raise _unknown(f"{name}({min(unknown)}=...)")
        estimator = kind(**self.named(parameters))
        attributes = upgraded(self.named(fitted))
        check_estimator(estimator, attributes)
        return estimator._adopt(attributes) if attributes else estimator


def _unknown(name: str) -> ModelFileError:
    return ModelFileError(
        f"It holds {name[:80]!r}, which is unknown here. It is damaged, or needs a newer hornbeam."
    )
