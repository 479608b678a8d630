"""Reading one cell of text. The commonest spellings need no Arrow, and the rest go through `read_text`."""

from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np

from hornbeam.data.cells import DECIMAL_MARKS, PLAIN_NUMBER, Misfit, as_number, iso_moment
from hornbeam.data.schema import ColumnType


def parse(text: str, type_: ColumnType) -> Any:
    """Return the plain value that text spells in a column without levels; None for a gap. It raises `Misfit`."""
    spelling = type_.spelling
    if text not in spelling.missing:
        if (
            type_.kind == "number"
            and spelling.decimal != "comma"
            and spelling.unit != "%"
            and PLAIN_NUMBER.fullmatch(text)
        ):
            return int(text) if text.isdigit() else float(text)
        if type_.kind in ("date", "datetime") and not spelling.date_format:
            moment = iso_moment(text)
            if moment and bool(moment.tzinfo) == bool(type_.time_zone):
                return moment
    return _parse_in_full(text, type_)


@lru_cache(4096)
def _parse_in_full(text: str, type_: ColumnType) -> Any:
    import pyarrow as pa

    from hornbeam.data.text import read_text

    try:
        return read_text(pa.array([text]), type_)[0].as_py()
    except Misfit as error:
        raise Misfit(text, error.problem) from None


@lru_cache(1024)
def marked_numbers(type_: ColumnType) -> frozenset[float]:
    """Return the numbers that a column's marks for a gap spell, such as -200, in either width of float."""
    numbers: set[float] = set()
    for mark in type_.spelling.missing:
        for decimal in (type_.spelling.decimal, *DECIMAL_MARKS):  # a mark may be written otherwise than its column
            with suppress(Misfit):
                value = parse(mark, type_.spelt(missing=(), decimal=decimal, unit="%" * ("%" in mark)))
                numbers.update(() if value is None else [as_number(value)])
                break
    fractions = [number for number in numbers if number % 1 and abs(number) < 2**24]
    return frozenset([*numbers, *np.float32(fractions).tolist()])  # type: ignore[arg-type, misc]
