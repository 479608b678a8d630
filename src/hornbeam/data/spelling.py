"""Finding out what a column of text spells, and how: numbers, dates and so on, or else categories.

Columns are Arrow arrays of strings that are `cleaned`. What is found here is kept in a `ColumnType`, after which
`read_text` needs no other row to read a cell.
"""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date, datetime
from functools import reduce
from typing import Any

import numpy as np
import pyarrow.compute as pc

from hornbeam.data.cells import CURRENCY, DECIMAL_MARKS, Misfit, iso_moment
from hornbeam.data.schema import PLAIN, ColumnType, DecimalMark, Kind, Spelling
from hornbeam.data.text import CLOCKS, all_match, any_number, first_where, matching, read_cleaned

_SAMPLE, _GLANCE = 2000, 20  # cells
_DATES_TRIED = 9
_MOST_CODES = 10  # so few distinct whole numbers beside a word are a scale, such as 2, 3, 4, "5more"
_CODE = r"^0\d|^\d{19,}$"
_OCTET = r"(25[0-5]|2[0-4]\d|1?\d\d?)"
_CODES = rf"^({_OCTET}(\.{_OCTET}){{3}}|\+\d+( \d+)+|\(\d+\))$"  # if all are so: addresses, telephones, area codes
_CLOCK = r"^([01]?\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)?( [AP]M)?$"
_ISO_DAY, _ISO_MONTH = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?"), r"^(19|20)\d\d-(0[1-9]|1[0-2])$"
_ZONE = r":\d\d([.,]\d+)? ?(Z|UTC|[-+]\d\d(:?\d\d){0,2})$"
_EVIDENT = re.compile(r"-?(0[.,]\d+|\d+[.,](\d\d?|\d{4,}))")
_UNIT = re.compile(r"[-+]?[\d.,' ]*\d ?([^\W\d_][^\d\s.,]{0,7}|°\w?)")
_DASHES = r"^([-.\x{2013}\x{2014}]|--)$"

# Each shape of date, with the formats that have it. Short years need padding, or 1.2.10 would be a date.
_DAYS = {
    r"\d\d?/\d\d?/\d{4}": ("%d/%m/%Y", "%m/%d/%Y"),
    r"\d\d?/\d\d?/\d\d": ("%d/%m/%y", "%m/%d/%y"),
    r"\d\d?-\d\d?-\d{4}": ("%d-%m-%Y", "%m-%d-%Y"),
    r"\d\d-\d\d-\d\d": ("%d-%m-%y", "%m-%d-%y", "%y-%m-%d"),
    r"\d\d?\.\d\d?\.\d{4}": ("%d.%m.%Y",),
    r"\d\d\.\d\d\.\d\d": ("%d.%m.%y",),
    r"\d{4}[/.]\d\d?[/.]\d\d?": ("%Y/%m/%d", "%Y.%m.%d"),
    r"\d\d?[ -]\w+[ -]\d+": ("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y"),
    r"\w+ \d\d?, \d{4}": ("%b %d, %Y", "%B %d, %Y"),
}
_MONTHS = {
    r"\d\d?/(19|20)\d\d": ("%m/%Y",),
    r"(19|20)\d\d/\d\d": ("%Y/%m",),
    r"[A-Za-z]+[ -]\d{4}": ("%b %Y", "%B %Y", "%b-%Y"),
}
_LIKE_A_CODE = r"\d\d[-.]\d\d[-.]\d\d"
_NEAR_YEARS, _YEARS_AHEAD, _FARTHEST_AHEAD = 5, 20, 40


class Ambiguous(Misfit):
    """A cell that has two readings, in a column that does not decide between them.

    `option` is the field of `Spelling` that would decide, and `choices` are two values for it.
    """

    def __init__(self, value: str, row: int, option: str, choices: tuple[str, str]) -> None:
        super().__init__(value, f"which has two readings: {option} may be {choices[0]!r} or {choices[1]!r}.", row)
        self.option, self.choices = option, choices


def spelt_kind(cells: Any, given: Spelling) -> Kind | None:
    """Return what a column is meant as, even if some cell does not fit. None stands for categories."""
    sample = cells.drop_null()[:_SAMPLE]
    if not len(sample):
        return None
    if all_match(sample, "(?i)^(true|false)$") and all_match(cells, "(?i)^(true|false)$"):
        return "boolean"
    if date_formats(cells, given):
        return "datetime"
    if all_match(sample, _CLOCK) and all_match(cells, _CLOCK):
        return None if all_match(cells, r"^1:\d\d$") else "time"  # else ratios
    return "number" if _spells_numbers(cells, _unit_of(sample)) else None


def readings(cells: Any, kind: Kind, given: Spelling) -> list[ColumnType]:
    """Return each type of this kind that reads all the cells, or raise `Misfit`. What is `given` holds in all."""
    if kind == "number":
        spellings = _number_spellings(cells, given)
    elif kind in ("date", "datetime"):
        return fitting(cells, [_date_type(cells, given, form) for form in date_formats(cells, given) or [None]])
    else:
        spellings = [given]
    return fitting(cells, [ColumnType(kind, spelling=spelling) for spelling in spellings])


def fitting(cells: Any, types: Sequence[ColumnType]) -> list[ColumnType]:
    """Return the types that read all the cells. If none does, raise the `Misfit` of the one that gets farthest."""
    kept, errors = [], []
    for type_ in types:
        try:
            if len(cells) > _SAMPLE:
                read_cleaned(cells[:_SAMPLE], type_)  # a wrong type mostly fails at once
            read_cleaned(cells, type_)
            kept.append(type_)
        except Misfit as error:
            errors.append(error)
    if not kept:
        raise max(errors, key=lambda error: error.row or 0)
    return kept


def settled(cells: Any, types: Sequence[ColumnType], habits: Sequence[Spelling] = ()) -> ColumnType:
    """Return one of the `readings`. Where they differ, the first habit that is among them decides, if any is."""
    first, *others = types
    if not others:
        return first
    option = "decimal" if first.kind == "number" else "date_format"
    for habit in habits:
        if usual := [one for one in types if getattr(one.spelling, option) == getattr(habit, option)]:
            return usual[0]
    values = read_cleaned(cells, first)
    for other in others:
        if error := first_where(cells, pc.not_equal(values, read_cleaned(cells, other)), ""):
            choices = getattr(first.spelling, option), getattr(other.spelling, option)
            raise Ambiguous(error.value, error.row or 0, option, choices)
    return first


def _evident_mark(cells: Any) -> DecimalMark | None:
    """Return the decimal mark that one of the first cells shows beyond doubt, as 0,5 does and 1,500 does not."""
    match = next(filter(None, map(_EVIDENT.fullmatch, filter(None, cells[:_GLANCE].to_pylist()))), None)
    return None if match is None else "point" if "." in match[0] else "comma"


def possible_marks(cells: Any) -> list[DecimalMark]:
    """Return the decimal marks that a column of numbers may have; none if no cell has a point or a comma."""
    if mark := _evident_mark(cells):
        return [mark]
    return list(DECIMAL_MARKS) if _holds_any(cells, ".,") else []


def _holds_any(cells: Any, characters: str) -> bool:
    return any(pc.any(pc.match_substring(cells, character)).as_py() for character in characters)


def proven_mark(cells: Any) -> DecimalMark | None:
    """Return the decimal mark of a column of numbers that can have only one."""
    if spelt_kind(cells[:_SAMPLE], PLAIN) != "number":
        return None
    with suppress(Misfit):
        first, *others = readings(cells, "number", PLAIN)
        return None if others else first.spelling.decimal
    return None


def _unit_of(sample: Any) -> str:
    """Return the unit that follows each of many measurements, such as "mm", or else "". A street is none."""
    if not (match := _UNIT.fullmatch(sample[0].as_py())) or not (len(match[1]) <= 3 or match[1].islower()):
        return ""
    distinct, unit = pc.unique(sample).to_pylist(), str(match[1])
    if len(distinct) <= _MOST_CODES or not all(text.endswith(unit) for text in distinct):
        return ""
    is_measured = any(re.search(r"\d[.,]\d", text) for text in distinct)
    return unit if is_measured or all(text.endswith(f" {unit}") for text in distinct) else ""


def _spells_numbers(cells: Any, unit: str) -> bool:
    """Leading zeros, or a great length, make codes. A few words among many numbers are faults, and not levels."""
    if all_match(cells, r"^-?(0|[1-9]\d{0,17})([.,]\d+)?$"):
        return True
    tally = pc.value_counts(cells.drop_null())
    texts, counts = tally.field("values"), tally.field("counts").to_numpy()
    patterns = [any_number(mark, own) for mark in DECIMAL_MARKS for own in (unit, "%")]
    is_number = reduce(pc.or_, (matching(texts, pattern) for pattern in patterns))
    is_word = pc.invert(pc.or_(is_number, matching(texts, _DASHES)))
    numbers, words = texts.filter(is_number), counts[is_word.to_numpy(zero_copy_only=False)]
    if len(numbers) <= len(words) or len(words) > max(3, len(texts) // 10):
        return False
    if pc.any(matching(numbers, _CODE)).as_py() or all_match(numbers, _CODES):
        return False
    are_rare = words.sum() <= max(1, counts.sum() // 50)
    return bool(are_rare or len(numbers) > _MOST_CODES or not all_match(numbers, r"^[-+]?\d+$"))


def _number_spellings(cells: Any, given: Spelling) -> list[Spelling]:
    marks: Sequence[DecimalMark | None] = (given.decimal is None and possible_marks(cells)) or [given.decimal]
    unit = (
        given.unit or (_unit_of(sample) if len(sample := cells.drop_null()[:_SAMPLE]) else "") or _sign_of(cells)
    )
    return [given._replace(decimal=mark, unit=unit) for mark in marks]


def _sign_of(cells: Any) -> str:
    """Return the one currency or percent sign of a column, or "". Amounts in two units cannot be compared."""
    if pc.all(pc.string_is_ascii(cells)).as_py() and not _holds_any(cells, "$%"):
        return ""
    signed = cells.filter(matching(cells, f"{CURRENCY}|%"))
    if not len(signed):
        return ""
    signs = pc.extract_regex(signed, f"(?P<sign>{CURRENCY}|%)").field("sign")
    sign = str(signs[0].as_py())
    if sign == "%":  # 5 beside 4% could be 5% or 500%
        is_other = pc.invert(matching(cells, r"%\)?$|^0*[.,]?0*$"))
    else:
        is_other = pc.is_in(cells, signed.filter(pc.not_equal(signs, sign)))
    if error := first_where(cells, is_other, f"but also {signed[0].as_py()!r}. Give all cells the same unit."):
        raise error
    return sign


def date_formats(cells: Any, given: Spelling) -> list[str | None]:
    """Return the formats that most of a column's first values are in. None is ISO 8601."""
    distinct = pc.unique(cells.drop_null()[:_SAMPLE])
    first = distinct[:_DATES_TRIED].to_pylist()
    if given.date_format and _mostly_in(given.date_format, first):
        return [given.date_format]
    if 2 * sum(bool(_ISO_DAY.fullmatch(text)) for text in first) > len(first):
        return [None]
    found: list[str | None] = []
    for shape, days in _DAYS.items():
        shaped = [text if re.fullmatch(rf"{shape}( \d\d?:.*)?", text) else "" for text in first]
        formats = [*days, *(f"{day} {clock}" for day in days for clock in CLOCKS)] if any(shaped) else []
        found += [form for form in formats if _mostly_in(form, shaped)]
    if not first or (found and not re.fullmatch(_LIKE_A_CODE, first[0])):
        return found
    # Versions, sort codes, seasons and part numbers look like short dates or months, so here all must fit.
    if re.match(_ISO_MONTH, first[0]) and all_match(cells, _ISO_MONTH):
        are_seasons = len(first) > 1 and all(int(text[5:]) == int(text[2:4]) + 1 for text in first)
        return [] if are_seasons else [None]
    found += [form for shape, forms in _MONTHS.items() if re.fullmatch(shape, first[0]) for form in forms]
    texts = distinct.to_pylist() if found else []
    shaped = [text for text in texts if any(map(str.isdigit, text))]  # a word among them is a fault to name
    return [form for form in found if form and all(_parsed(text, form) for text in shaped)]


def _parsed(text: str, form: str) -> datetime | None:
    with suppress(ValueError):
        return datetime.strptime(text, form)
    return None


def _mostly_in(form: str, texts: list[str]) -> bool:
    return 2 * sum(bool(_parsed(text, form)) for text in texts) > len(texts)


def _date_type(cells: Any, given: Spelling, form: str | None) -> ColumnType:
    if form is None:
        moments = filter(None, map(iso_moment, cells.drop_null()[:_DATES_TRIED].to_pylist()))
        has_zone = bool(next(moments, datetime.min).tzinfo)
        problem = f"with {'no' if has_zone else 'a'} time zone, unlike the others. Give all a zone, or none."
        is_other = pc.and_(
            matching(cells, f"^{_ISO_DAY.pattern}$"), pc.not_equal(matching(cells, _ZONE), has_zone)
        )
        if error := first_where(cells, is_other, problem):
            raise error
        has_clock = (pc.max(pc.utf8_length(cells)).as_py() or 0) > len("2024-01-31")
    else:
        has_zone, has_clock = "%z" in form, bool(re.search("%[HI]", form))
    spelling = given._replace(date_format=form, last_year=None)
    type_ = ColumnType(
        "datetime" if has_clock else "date", time_zone="UTC" if has_zone else None, spelling=spelling
    )
    if "%y" not in (form or ""):
        return type_
    with suppress(Misfit):  # such a type is dropped
        return type_.spelt(last_year=given.last_year or last_year_of(years_in(cells, type_)))
    return type_


def years_in(cells: Any, type_: ColumnType) -> list[int]:
    """Return the distinct years of a column of dates. It raises `Misfit`."""
    return list(pc.unique(pc.year(read_cleaned(cells, type_)).drop_null()).to_pylist())


def last_year_of(years: Iterable[int]) -> int:
    """Return the latest year that two digits may stand for, in a column with these years in any century.

    Dates lie in the past, unless they run on through the present, as due dates do. Some years are left free after
    the last one, for the dates that a model will meet later.
    """
    now = date.today().year
    ahead = np.unique([(year - now - 1) % 100 + 1 for year in years])  # from 1, for next year, to 100 for this one
    ends = np.flatnonzero(np.diff(ahead, prepend=0) > _NEAR_YEARS)
    n_future = ends[0] if len(ends) and ahead[-1] > 100 - _NEAR_YEARS else 0
    last = int(ahead[n_future - 1]) if n_future else 0
    if last > _FARTHEST_AHEAD:
        n_future = last = 0
    return now + min(last + _YEARS_AHEAD, (last + int(ahead[n_future]) - 1) // 2)
