"""From values to JSON and raw arrays, and back. Nothing is built but the types listed in this package.

A value that JSON lacks is written as an object with one key, the tag of its type. A record is the list of its
fields' values, and the document names each tag's fields once.
"""

import math
import re
from typing import Any

import numpy as np

from hornbeam.arrays import Array, for_kernel
from hornbeam.model.model import Model
from hornbeam.model.tree import Tree
from hornbeam.store.container import Blocks, require, unknown
from hornbeam.store.hooks import Hooks, SavedEstimator
from hornbeam.store.numbers import pack_floats, pack_integers, unpack_floats, unpack_integers, within
from hornbeam.store.plain import form_of
from hornbeam.store.records import RECORDS, build_record, fields_of
from hornbeam.store.trees import pack_trees, unpack_trees

_DTYPE = re.compile(r"\|[bO]1?|[<|][iuf][1248]|[<|][US][1-9]\d{0,8}|<[Mm]8(\[\w{1,8}\])?", re.ASCII)


class UnsavableError(TypeError):
    """A value is one that only pickle could store."""

    def __init__(self, value: Any) -> None:
        owner, self.value = value if hasattr(value, "__qualname__") else type(value), value
        super().__init__(f"{owner.__module__}.{owner.__qualname__}")


class ValueWriter:
    """Turns values into JSON. With a list for `foreign`, what is no record or array is left there for pickle."""

    def __init__(self, hooks: Hooks, foreign: list[Any] | None) -> None:
        self.blocks, self._hooks, self._foreign = Blocks(), hooks, foreign
        self.field_names: dict[str, list[str]] = {}
        self._tags = {record.kind: tag for tag, record in {**RECORDS, **hooks.records}.items()}
        self._written: dict[int, int] = {}  # each record's number, by id
        self._held: list[Any] = []  # so that no id is used again

    def write(self, value: Any) -> Any:
        kind = type(value)
        if value is None or kind in (str, int, bool) or (kind is float and math.isfinite(value)):
            return value
        if id(value) in self._written and not isinstance(value, Model):
            return {"same": self._written[id(value)]}
        if kind is list:
            return [self.write(item) for item in value]
        if kind is tuple and value and all(type(item) is Tree for item in value):
            return {"trees": pack_trees(value, self.blocks, self.write)}
        if kind is np.ndarray and _DTYPE.fullmatch(value.dtype.str):
            return {"array": self._array(value)}
        if (record := value if kind in self._tags else self._hooks.describe(value)) is not None:
            written = self._record(record)
            self._written[id(value)] = len(self._held)
            self._held.append(value)
            return written
        if self._foreign is not None and kind not in (tuple, dict, frozenset):
            self._foreign.append(value)
            return {"foreign": len(self._foreign) - 1}
        return self._plain(value)

    def _plain(self, value: Any) -> Any:
        kind = type(value)
        if (form := form_of(kind.__name__)) and form.kind is kind:
            return {kind.__name__: [self.write(part) for part in form.parts(value)]}
        if isinstance(value, np.generic) and _DTYPE.fullmatch(np.asarray(value).dtype.str):
            return {"scalar": self._array(np.asarray(value))}
        if isinstance(value, np.ndarray) and value.dtype.kind == "T":
            return self.write(value.astype(object))
        raise UnsavableError(value)

    def _record(self, record: Any) -> Any:
        """A field is named only once it has another value than its default, so older readers are spared it."""
        tag, fields = self._tags[type(record)], fields_of(record.__class__)
        pairs = ((name, getattr(record, name), field.default) for name, field in fields.items())
        given = [name for name, value, default in pairs if type(value) is not type(default) or value != default]
        names = self.field_names.setdefault(tag, [])
        names += [name for name in given if name not in names]
        count = max(map(names.index, given), default=-1) + 1
        return {tag: [self.write(getattr(record, name)) for name in names[:count]]}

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


class ValueReader:
    """Builds what a `ValueWriter` wrote, and checks each record as it is built."""

    def __init__(self, field_names: dict[str, Any], blocks: Blocks, hooks: Hooks, foreign: list[Any]) -> None:
        self._field_names, self._blocks, self._hooks, self._foreign = field_names, blocks, hooks, foreign
        self._known = {**RECORDS, **hooks.records}
        self._records: list[Any] = []

    def read(self, written: Any) -> Any:
        if type(written) is list:
            return [self.read(item) for item in written]
        if type(written) is not dict:
            return written
        [(tag, parts)] = written.items()
        if tag in self._field_names:
            values = dict(zip(self._field_names[tag][: len(parts)], map(self.read, parts), strict=True))
            record = self._record(tag, values)
            self._records.append(self._hooks.build(record) if type(record) is SavedEstimator else record)
            return self._records[-1]
        match tag:
            case "same":  # shared members would let a small file describe a vast model
                require(not isinstance(self._records[parts], Model), "a model is used twice")
                return self._records[parts]
            case "foreign":
                return self._foreign[parts]
            case "trees":
                return unpack_trees(parts, self._blocks, self.read)
            case "array":
                return self._array(*parts)
            case "scalar":
                return self._array(*parts).reshape(())[()]
        if form := form_of(tag):
            return form.build(*self.read(parts))
        raise unknown(f"the tag {tag!r}")

    def _record(self, tag: str, fields: dict[str, Any]) -> Any:
        if tag not in self._known:
            raise unknown(f"the tag {tag!r}")
        return build_record(tag, self._known[tag], fields)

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
        return for_kernel(units, unit.type).view(dtype).reshape(shape)
