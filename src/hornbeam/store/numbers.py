"""Lists of numbers in few bytes, without loss. Unpacking takes a pass or two, where zlib would take dozens."""

from typing import Any

import numpy as np

from hornbeam.arrays import Array, Floats, for_kernel
from hornbeam.store.container import WIDTHS, Blocks, require

_WORTH_A_TABLE = 3  # bytes per number
_LIMITS = (2**7 - 1, 2**15 - 1, 2**31 - 1)  # the lowest number of each width marks those that do not fit


def pack_integers(values: Array, blocks: Blocks, may_tabulate: bool = True) -> list[Any]:
    """Store signed integers in the smallest of the forms that `unpack_integers` reads."""
    low, high = _ends(values) if len(values) else (0, 0)
    if 0 <= low <= high <= 1:
        return ["bits", len(values), blocks.put(np.packbits(values.astype(bool), bitorder="little").view(np.int8))]
    largest = max(-low, high)
    if largest <= _LIMITS[0]:  # no form is smaller than a byte for each
        return ["plain", blocks.put(values.astype(np.int8))]
    outside = [(values < -limit) | (values > limit) for limit in _LIMITS if limit < largest]
    counts = [int(np.count_nonzero(mask)) for mask in outside] + [0] * (len(WIDTHS) - len(outside))
    sizes = [
        width * (len(values) + counts[k]) + sum(w * count for w, count in zip(WIDTHS[k:], counts[k:], strict=True))
        for k, width in enumerate(WIDTHS)
    ]
    if may_tabulate and min(sizes) > _WORTH_A_TABLE * len(values) and (table := _tabulate(values, min(sizes))):
        return ["table", *(pack_integers(part, blocks, False) for part in table)]
    best = min((k for k in range(len(WIDTHS)) if counts[k] < len(values)), key=sizes.__getitem__)
    narrow = values.astype(f"i{WIDTHS[best]}")
    if not counts[best]:
        return ["plain", blocks.put(narrow)]
    narrow[outside[best]] = -_LIMITS[best] - 1
    return ["patched", blocks.put(narrow), pack_integers(values[outside[best]], blocks, may_tabulate)]


def _tabulate(values: Array, size: int) -> tuple[Array, Array] | None:
    """Return the distinct values and each one's position among them, if those take fewer than `size` bytes."""
    ordered = np.sort(values)
    distinct = ordered[np.append(True, ordered[1:] != ordered[:-1])]
    width = 1 if len(distinct) < 2**7 else 2 if len(distinct) < 2**15 else 4
    return (distinct, distinct.searchsorted(values)) if distinct.nbytes + width * len(values) < size else None


def unpack_integers(packed: list[Any] | None, blocks: Blocks, count: int | None = None) -> Array:
    """Return `count` integers, or any number for None. They may be narrow, and a view of the file's bytes."""
    values = _unpack(packed, blocks)
    require(count is None or len(values) == count, "an array has the wrong length")
    return values


def _unpack(packed: list[Any] | None, blocks: Blocks) -> Array:
    match packed:
        case None:
            return np.empty(0, np.int8)
        case ["bits", int(count), block]:
            bits = blocks.take(block).view(np.uint8)
            require(count >= 0 and len(bits) == (count + 7) // 8, "an array has the wrong length")
            if not np.count_nonzero(bits):  # as most deltas are, and the impurities of a full tree's leaves
                return np.zeros(count, np.int8)
            return np.unpackbits(bits, count=count, bitorder="little").view(np.int8)
        case ["plain", block]:
            return blocks.take(block)
        case ["patched", block, rest]:
            narrow = blocks.take(block)
            marked = np.flatnonzero(narrow == -(1 << 8 * narrow.itemsize - 1))
            wider = unpack_integers(rest, blocks, len(marked))
            values = narrow.astype(np.promote_types(narrow.dtype, wider.dtype))
            values[marked] = wider
            return values
        case ["table", distinct, positions]:
            table, places = _unpack(distinct, blocks), _unpack(positions, blocks)
            require(within(places, 0, len(table)), "a number points outside its table")
            return table.take(places)
    raise ValueError("an array has an unknown form")


def pack_floats(values: Floats, blocks: Blocks) -> list[Any]:
    """Store float64 numbers as whole numbers if that keeps every bit, else as their bits."""
    bits = np.ascontiguousarray(values, np.float64).view(np.int64)
    with np.errstate(invalid="ignore"):
        whole = values.astype(np.int64)
    if not np.count_nonzero(whole.astype(np.float64).view(np.int64) != bits) and within(whole, -(2**53), 2**53):
        return ["whole", pack_integers(whole, blocks)]
    return ["ieee", pack_integers(bits, blocks)]


def unpack_floats(packed: list[Any] | None, blocks: Blocks, count: int) -> Floats:
    form, integers = packed or ("whole", None)
    require(form in ("whole", "ieee"), "an array has an unknown form")
    values = unpack_integers(integers, blocks, count)
    return values.astype(np.float64) if form == "whole" else for_kernel(values, np.int64).view(np.float64)


def within(values: Array, low: float, stop: float) -> bool:
    """Return whether ``low <= value < stop`` for all values. NaN is outside."""
    if not values.size:
        return True
    least, most = _ends(values)
    return bool(low <= least and most < stop)


def _ends(values: Array) -> tuple[Any, Any]:
    """Return the least and greatest value, or NaN. On a short array `min` is several times slower."""
    return values.item(values.argmin()), values.item(values.argmax())
