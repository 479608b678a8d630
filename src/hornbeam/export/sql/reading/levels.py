"""Columns with levels. The tables in a query are filled by asking `Levels.find`, so that they cannot differ."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta
from functools import cache
from typing import Any, NamedTuple

from hornbeam.data.cells import Misfit, as_number, kind_of
from hornbeam.data.encoding import levels_of
from hornbeam.data.levels import FOLDED, Levels, fold
from hornbeam.data.parsing import marked_numbers
from hornbeam.data.schema import ColumnType
from hornbeam.export.sql.reading.cells import DIGITS, SqlCells, Stored, case, first_of, stored_as
from hornbeam.export.sql.reading.measures import is_gap_word, parse, read_measure

_EXACT = 2**53  # doubles hold every integer below this
_ESCAPED_BYTE = re.compile(r"\\x([89a-f][0-9a-f])")  # in a level that came from bytes
# Values that no column has, which show whether a kind of value is unseen or refused.
_STRANGERS: dict[Stored, Any] = {
    "number": 1.2345e-300,
    "boolean": 1.2345e-300,
    "datetime": datetime(123, 4, 5, 6, 7, 8, 9),
    "instant": datetime(123, 4, 5, 6, 7, 8, 9, UTC),
    "time": time(1, 2, 3, 456789),
    "duration": timedelta(-123456, 7, 89),
}


class _LevelLookUp(NamedTuple):
    """What becomes of the values of one type."""

    positions: dict[float, int]
    long: dict[str, int]  # by their digits, integers that a double could confuse
    gaps: list[float]
    takes_others: bool  # as unseen


def read_levels(cells: SqlCells, type_: ColumnType) -> str:
    """Return the positions of the column's levels."""
    levels = levels_of(type_)
    tables = _tables(levels, type_)
    others = {stored_as(other): other for other in levels.other_types}
    if len(others) == 1 and not levels.texts and not type_.spelling.missing:
        [(stored, other)] = others.items()
        if not tables[stored].long:
            return cells.find_number(read_measure(cells, other), tables[stored].positions)
    failure = cells.fail("a value of another type than its levels")
    branches = [
        _read_bytes(cells, levels, type_),
        (cells.holds_text(), _read_text(cells, levels, type_, tables)),
    ]
    for stored, table in tables.items():
        if table.positions or table.long or table.gaps or table.takes_others or stored == "number":
            value = cells.value(stored, False)
            unmarked = f"{cells.without(value, table.gaps)} IS NOT NULL"  # NaN is a gap beside any levels
            refusal = "" if table.takes_others else case([(unmarked, failure)])
            branches.append((cells.holds(stored), first_of(_find(cells, value, cells.text, table), refusal)))
    return case(branches, failure)


def _find(cells: SqlCells, value: str, text: str, table: _LevelLookUp) -> str:
    found = cells.find_number(value, table.positions)
    if not table.long:
        return found
    is_whole = f"ltrim({text}, '-{DIGITS}') = ''"
    ways = [(f"abs({value}) < {_EXACT}", first_of(found)), (is_whole, cells.find_text(text, table.long))]
    return case([*ways, (f"{value} IS NOT NULL", cells.fail("a long number that is not an integer"))])


def _tables(levels: Levels, type_: ColumnType) -> dict[Stored, _LevelLookUp]:
    tables = {stored: _LevelLookUp({}, {}, [], _takes(levels, value)) for stored, value in _STRANGERS.items()}
    for value in _candidates(levels, type_):
        with suppress(Misfit, OverflowError):
            position, table = levels.find(value), tables[_stored(value)]
            if position != position:
                table.gaps.extend([] if table.takes_others else [as_number(value)])
            elif isinstance(value, int) and abs(value) >= _EXACT:
                table.long.setdefault(str(value), int(position))
            else:
                table.positions.setdefault(as_number(value), int(position))
    return tables


def _takes(levels: Levels, value: Any) -> bool:
    with suppress(Misfit):
        levels.find(value)
        return True
    return False


def _stored(value: Any) -> Stored:
    zone = "UTC" if getattr(value, "tzinfo", None) else None
    return stored_as(ColumnType(kind_of(value) or "number", time_zone=zone))


def _candidates(levels: Levels, type_: ColumnType) -> Iterator[Any]:
    """Yield each value other than text that may be a level, or a mark for a gap."""
    yield from (key for key in levels.exact if not isinstance(key, str))
    yield from (True, False, 0, 1)
    yield from marked_numbers(ColumnType(spelling=type_.spelling))
    for text in [*levels.near, *type_.spelling.missing]:
        readers = (int, float, datetime.fromisoformat, time.fromisoformat) if text[:1] in f"-{DIGITS}" else ()
        for reader in readers:
            with suppress(ValueError):
                value = reader(text.upper())
                if str(value).lower().startswith(text.lower()):  # a typed value is found by its own text
                    yield value


def _read_text(cells: SqlCells, levels: Levels, type_: ColumnType, tables: dict[Stored, _LevelLookUp]) -> str:
    exact = {key: int(k) for key, k in levels.exact.items() if isinstance(key, str)}
    near = {key: int(k) for key, k in levels.near.items()}
    twins = {key: k for key, k in exact.items() if near.get(fold(key)) != k}  # which differ only in case

    def inexact(text: str) -> str:
        found = cells.find_folded(_folded(cells, text, near), near)
        marked = cells.is_among(text, type_.spelling.missing)
        trimmed = cells.find_text(text, {} if type_.is_strict else twins)
        return case([(marked, "NULL")], first_of(trimmed, found, _parsed(cells, text, levels, tables)))

    rest = case([(f"{cells.column} IS NOT NULL", cells.let("cell", cells.trim(cells.level_text()), inexact))])
    # A plain cast is quicker. It will do if `near` finds every level too, as it must for padded text and bytes.
    is_covered = not type_.spelling.missing and not twins
    return first_of(cells.find_text(cells.text if is_covered else cells.level_text(), exact), rest)


def _parsed(cells: SqlCells, text: str, levels: Levels, tables: dict[Stored, _LevelLookUp]) -> str:
    """Return the position of text that spells a level of another type."""
    if not levels.other_types:
        return ""

    # Beside levels of text, a word is unseen. Something with a digit in it may be a spelling that SQL lacks.
    result = cells.fail("text that the query cannot read as the type of its levels")
    if levels.texts:
        result = case([(cells.has_digit(text), result)])
    for stored, other in reversed({stored_as(other): other for other in levels.other_types}.items()):
        table = tables["number" if stored == "boolean" else stored]

        def found(value: str, table: _LevelLookUp = table, otherwise: str = result) -> str:
            return case([(f"{value} IS NULL", otherwise)], first_of(_find(cells, value, text, table)))

        result = cells.let(f"as_{stored}", parse(cells, text, other), found)
    return case([(is_gap_word(cells, text), "NULL")], result)


def _read_bytes(cells: SqlCells, levels: Levels, type_: ColumnType) -> tuple[str, str]:
    """Return the branch for bytes that are not plain UTF-8. It is empty if they can be read as text."""
    encoding, failure = (
        type_.spelling.encoding,
        cells.fail("bytes that the query cannot read as text", cells.hex()),
    )
    if not any(map(_ESCAPED_BYTE.search, levels.texts)):
        return ("" if encoding.startswith("utf-8") else cells.holds("bytes")), failure
    positions = {}
    for text in levels.texts:
        parts = enumerate(_ESCAPED_BYTE.split(text))
        with suppress(UnicodeError):
            raw = b"".join(bytes.fromhex(part) if k % 2 else part.encode(encoding) for k, part in parts)
            if (position := levels.find(raw)) == position:
                positions[raw.hex().upper()] = int(position)
    return cells.holds("bytes"), first_of(cells.find_text(cells.hex(), positions), failure)


def _folded(cells: SqlCells, text: str, keys: Collection[str]) -> str:
    """Return `fold` of trimmed text, as far as that could make it one of the keys."""
    letters, old, new = set("".join(keys)), "", ""
    for character, folded in _foldings().items():
        if not letters.issuperset(folded):
            continue
        if len(folded) == 1:
            old, new = old + character, new + folded
        else:
            text = cells.replace(text, character, folded)
    return cells.lower(cells.translate(text, old, new) if old else text)


@cache
def _foldings() -> dict[str, str]:
    """Return the characters outside ASCII that `fold` changes."""
    characters = map(chr, range(128, 0x20000))  # later planes have no cases
    changed = [own for own in characters if own.lower() != own] + list(map(chr, FOLDED))
    return {own: own.lower().translate(FOLDED) for own in changed}
