"""Columns without levels: numbers, booleans, dates, times and durations."""

import re

from hornbeam.data.cells import GAP_WORDS
from hornbeam.data.parsing import marked_numbers
from hornbeam.data.schema import ColumnType, Spelling
from hornbeam.data.text import CLOCKS
from hornbeam.export.sql.reading.cells import DIGITS, SqlCells, Stored, case, first_of, stored_as
from hornbeam.export.sql.reading.dates import parse_in_format

_NOUNS: dict[Stored, str] = {
    "number": "a number",
    "boolean": "true or false",
    "datetime": "a date without a time zone",
    "instant": "a date and time with a time zone",
    "time": "a time of day",
    "duration": "a duration",
}
_BOOLEANS = {"false": 0, "true": 1, "0": 0, "1": 1, "0.0": 0, "1.0": 1}
# Formats that give no other reading to text in ISO 8601.
_BESIDE_ISO = re.compile(r"(?!%Y-).*|.*%[pbB].*|%Y-%m(-%d([ T]%H(:%M(:%S(\.%f)?)?)?( ?%z|Z)?)?)?")


def read_measure(cells: SqlCells, type_: ColumnType) -> str:
    """Return the column as doubles."""
    own = stored_as(type_)
    kinds: list[Stored] = [own]
    if own in ("number", "boolean"):
        kinds.append("boolean" if own == "number" else "number")
    typed = [(cells.holds(stored), cells.value(stored, stored == own)) for stored in kinds]
    failure = cells.fail(f"something other than {_wanted(type_)}")

    def in_full(text: str) -> str:
        gaps = [cells.is_among(text, type_.spelling.missing), is_gap_word(cells, text)]
        return case([(test, "NULL") for test in gaps], first_of(parse(cells, text, type_), failure))

    # Imports often leave numbers as text, and SQLite keeps dates so. Such cells need no trimming.
    is_often_text = own == "number" or cells.dialect.has_dates_as_text
    quick = _parse_plain(cells, cells.text, type_) if is_often_text else ""
    text = first_of(quick, cells.let("cell", cells.trim(cells.text), in_full))
    value = case([*typed, (cells.holds_text(), text)], failure)
    return cells.without(value, marked_numbers(type_))


def is_gap_word(cells: SqlCells, text: str) -> str:
    return cells.is_among(cells.lower(text), GAP_WORDS)


def _wanted(type_: ColumnType) -> str:
    spelling, noun = type_.spelling, _NOUNS[stored_as(type_)]
    if type_.kind in ("date", "datetime"):
        return f"{noun}, in {f'the format {spelling.date_format} or ' * bool(spelling.date_format)}ISO 8601"
    return noun + " with a decimal comma" * (type_.kind == "number" and spelling.decimal == "comma")


def parse(cells: SqlCells, text: str, type_: ColumnType) -> str:
    """Return what trimmed text spells, or NULL if the query cannot be sure of that."""
    spelling = type_.spelling
    match type_.kind:
        case "number" if spelling.decimal or spelling.unit:
            return _parse_amount(cells, text, spelling)
        case "time":
            padded = f"CASE WHEN substr({text}, 2, 1) = ':' THEN '0' ELSE '' END || {text}"
            in_iso = cells.let("clock", padded, lambda clock: _parse_plain(cells, clock, type_))
            halves = (parse_in_format(cells, text, form, None, "1970") for form in CLOCKS if "%p" in form)
            return first_of(in_iso, *halves)
        case "date" | "datetime":
            day = f"{text} || CASE length({text}) WHEN 7 THEN '-01' ELSE '' END"  # a month is its first day
            in_iso = cells.let("stamp", day, lambda own: _parse_plain(cells, own, type_)) * _takes_iso(spelling)
            return first_of(in_iso, parse_in_format(cells, text, spelling.date_format, spelling.last_year))
    return _parse_plain(cells, text, type_)


def _takes_iso(spelling: Spelling) -> bool:
    return bool(_BESIDE_ISO.fullmatch(spelling.date_format or ""))


def _parse_plain(cells: SqlCells, text: str, type_: ColumnType) -> str:
    """Read a type's usual spelling. There is no expression for it if the column's own spelling is its rival."""
    match type_.kind:
        case "number":
            return (
                cells.parse_number(text)
                if type_.spelling.decimal != "comma" and type_.spelling.unit != "%"
                else ""
            )
        case "boolean":
            return cells.find_text(cells.lower(text), _BOOLEANS)
        case "duration":
            return cells.parse_duration(text)
        case "time":
            return cells.parse_moment(f"('1970-01-01 ' || NULLIF({text}, ''))", False)
    return cells.parse_moment(text, bool(type_.time_zone)) if _takes_iso(type_.spelling) else ""


def _parse_amount(cells: SqlCells, text: str, spelling: Spelling) -> str:
    """Read a number that may have the column's unit, marks between its thousands, or brackets."""
    unit, mark = spelling.unit, spelling.decimal
    text = cells.replace(cells.replace(text, "\xa0\u202f", " "), "\u2212", "-")
    text = cells.replace(text, "\u2019", "'")
    if "\u03bc" in unit:
        text = cells.replace(text, "\xb5", "\u03bc")  # the micro sign, which Python reads as a mu
    if not unit:
        return cells.let("signed", cells.unbracketed(text), lambda own: cells.parse_number(own, mark))
    before, after = [cells.quote(unit + " "), cells.quote(unit)], [cells.quote(" " + unit), cells.quote(unit)]

    def with_unit(whole: str, bare: str) -> str:
        forms = [f"{bare} || {sign}" for sign in after]
        for sign in before * (unit != "%"):
            forms += [f"{sign} || {bare}", f"'-' || {sign} || substr({bare}, 2)"]
        others = cells.quote(DIGITS + "-,. '")
        is_amount = f"{whole} IN ({', '.join(forms)}) AND ltrim({bare}, {others}) = '' AND {bare} = trim({bare})"
        if unit != "%":
            return case([(f"{whole} = {bare} OR {is_amount}", cells.parse_number(bare, mark))])
        ways = [(f"{whole} = {bare} AND ltrim({bare}, '0.,') = ''", False), (is_amount, True)]
        return case((test, cells.parse_number(bare, mark, is_percent)) for test, is_percent in ways)

    def signed(whole: str) -> str:
        bare = f"replace(replace(replace({whole}, {before[0]}, ''), {after[0]}, ''), {after[1]}, '')"
        return cells.let("bare", bare, lambda own: with_unit(whole, own))

    return cells.let("signed", cells.unbracketed(text), signed)
