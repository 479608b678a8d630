"""The one reading of text as numbers, booleans, dates, times and durations.

Each cell is read by itself, so no answer depends on the rest of a batch. Columns are Arrow arrays of strings.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, time
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hornbeam.data.cells import CURRENCY, DECIMAL_MARKS, GAP_WORDS, SPACES, Misfit, iso_moment, misfit
from hornbeam.data.schema import ColumnType, DecimalMark, Spelling

CLOCKS = ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p")
_GROUP_MARKS = r" '\x{2019}"  # besides the point or the comma
_THOUSANDS_OR_DECIMALS = r"^\D*[1-9]\d{0,2},\d{3}\D*$"
_POWER = r"(\d)([\x{b2}\x{b3}\x{b9}\x{2070}-\x{2079}])"
OR_MARK_IT = "mark it as missing"
_LONGEST_EXACT = 15  # digits of a whole number that float64 is sure to hold


def read_text(cells: Any, type_: ColumnType) -> Any:
    """Return the cells as an Arrow array of a type without levels, null where missing. It raises `Misfit`."""
    return read_cleaned(cleaned(cells, type_.spelling), type_)


def cleaned(cells: Any, spelling: Spelling) -> Any:
    """Return cells that are meant as measurements: trimmed, in plain characters, and null for a gap."""
    cells = pc.utf8_trim(cells.combine_chunks() if hasattr(cells, "chunks") else cells, SPACES)
    if spelling.missing:
        cells = pc.if_else(pc.is_in(cells, pa.array(spelling.missing, cells.type)), None, cells)
    if not pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        cells = pc.replace_substring_regex(cells, _POWER, r"\1^\2")  # or 10² would become 102
        cells = pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "\u2212", "-")
    is_gap = pc.is_in(pc.ascii_lower(cells), pa.array(GAP_WORDS, cells.type))
    return pc.if_else(is_gap, None, cells) if is_gap.true_count else cells


def read_cleaned(cells: Any, type_: ColumnType) -> Any:
    """Do `read_text` on cells that are `cleaned`."""
    match type_.kind:
        case "number":
            return _numbers(cells, type_.spelling)
        case "boolean":
            refuse_where(cells, pc.invert(matching(cells, r"(?i)^(true|false|[01](\.0+)?)$")), "true or false")
            return matching(cells, "^[tT1]")
        case "time":
            return _complete(cells, _each_distinct(cells, _time_of_day, pa.time64("us")), "a time of day")
        case "duration":
            return _complete(cells, _durations(cells), "a duration, such as 1:30:00 or 2 days")
    return _moments(cells, type_)


def matching(cells: Any, pattern: str) -> Any:
    return pc.match_substring_regex(cells, pattern)


def all_match(cells: Any, pattern: str) -> bool:
    return bool(pc.all(matching(cells, pattern), min_count=0).as_py())


def first_where(cells: Any, mask: Any, problem: str) -> Misfit | None:
    """Return the error about the first cell that a mask marks, if it marks any."""
    row = pc.index(mask, True).as_py()
    return None if row < 0 else Misfit(cells[row].as_py(), problem, row)


def refuse_where(cells: Any, mask: Any, noun: str) -> None:
    if error := first_where(cells, mask, f"which is not {noun}. Correct it, or {OR_MARK_IT}."):
        raise error


def _complete(cells: Any, values: Any, noun: str) -> Any:
    if values.null_count > cells.null_count:
        refuse_where(cells, pc.and_(cells.is_valid(), values.is_null()), noun)
    return values


def _cast(cells: Any, type_: Any) -> Any:
    """Return the cells as this type if Arrow reads them all so, and else None."""
    with suppress(pa.ArrowInvalid):
        cells[:20].cast(type_)  # Arrow builds a message for every cell that fails
        return cells.cast(type_)
    return None


def _each_distinct(cells: Any, parse: Callable[[str], Any], type_: Any) -> Any:
    coded = cells.dictionary_encode()
    return pa.array(list(map(parse, coded.dictionary.to_pylist())), type_).take(coded.indices)


def bare_number(mark: DecimalMark) -> str:
    """Return the pattern of a number without a unit. Thousands may be set off, also in the Indian way."""
    digits = _digits(mark)
    return rf"(?i)^[-+]?({digits}(e[-+]?\d+)?|inf|infinity)$"


def any_number(mark: DecimalMark, unit: str) -> str:
    """Return the pattern of a number that may have this unit (or else any currency) or an accountant's marks."""
    signs, digits = _escaped(unit) or CURRENCY, _digits(mark)
    if unit == "%":  # a bare 5 could be 5% or 500%
        return rf"^([-+]?{digits} ?%|\({digits} ?%\)|0*[.,]?0+)$"
    amount = rf"(({signs}) *)?{digits}( ?({signs}))?"
    after_sign = rf"({signs}) *(-{digits}|\({digits}\)|-)"  # a dash alone is an accountant's zero
    return rf"{bare_number(mark)}|(?-i)^([-+]?{amount}|{after_sign}|\({amount}\))$"


def _digits(mark: DecimalMark) -> str:
    point, group = map(re.escape, DECIMAL_MARKS[mark])
    whole = rf"\d+|[1-9]\d{{0,2}}([{group}{_GROUP_MARKS}]\d{{3}})+|[1-9]\d?({group}\d\d)+{group}\d{{3}}"
    return rf"(({whole})({point}\d*)?|{point}\d+)"


def _escaped(text: str) -> str:
    return "".join(rf"\x{{{ord(character):x}}}" for character in text)


def _numbers(cells: Any, spelling: Spelling) -> Any:
    """Whole numbers that float64 could merge are returned as integers, so that a fit can refuse them."""
    if spelling.unit == "%":
        values = None
    elif spelling.decimal != "comma":
        values = _cast(cells, pa.float64())
    else:  # with no point to set off thousands, no pattern is needed
        has_point = pc.any(pc.match_substring(cells, ".")).as_py()
        values = None if has_point else _cast(pc.replace_substring(cells, ",", "."), pa.float64())
    if values is None:
        cells = _in_plain_digits(cells, spelling)
        values = cells.cast(pa.float64())
    if (pc.max(pc.abs(values)).as_py() or 0) >= 10**_LONGEST_EXACT:
        return _cast(cells, pa.int64()) or values
    return values


def _in_plain_digits(cells: Any, spelling: Spelling) -> Any:
    mark = spelling.decimal or "point"
    if spelling.decimal is None:
        problem = "where the comma may set off decimals or thousands. Convert the column to numbers."
        if error := first_where(cells, matching(cells, _THOUSANDS_OR_DECIMALS), problem):
            raise error
    if spelling.unit == "%" or not all_match(cells, bare_number(mark)):
        noun = (
            "a number" + " with a decimal comma" * (mark == "comma") + f" in {spelling.unit}" * bool(spelling.unit)
        )
        refuse_where(cells, pc.invert(matching(cells, any_number(mark, spelling.unit))), noun)
        cells = pc.replace_substring(cells, "%", "e-2")
        cells = pc.replace_substring_regex(cells, rf"{_escaped(spelling.unit) or CURRENCY}|\)", "")
        cells = pc.replace_substring_regex(pc.replace_substring(cells, "(", "-"), "^ *-$", "0")
    point, group = DECIMAL_MARKS[mark]
    return pc.replace_substring(pc.replace_substring_regex(cells, rf"^\+|[{group}{_GROUP_MARKS}]", ""), point, ".")


def _time_of_day(text: str) -> time | None:
    with suppress(ValueError):
        return time.fromisoformat(text).replace(tzinfo=None) if ":" in text else None
    for clock in CLOCKS:
        with suppress(ValueError):
            return datetime.strptime(text, clock).time()
    return None


def _durations(cells: Any) -> Any:
    import pandas as pd

    coded = pc.if_else(matching(cells, "[:a-zA-Z]"), cells, None).dictionary_encode()  # a bare number has no unit
    spans = pd.to_timedelta(np.array(coded.dictionary.to_pylist(), object), errors="coerce")
    return pa.array(spans.to_numpy().astype("m8[us]")).take(coded.indices)


def _moments(cells: Any, type_: ColumnType) -> Any:
    """ISO 8601 is always taken, beside the column's own format. Times with an offset come out in UTC."""
    stamp, form = pa.timestamp("us", type_.time_zone and "UTC"), type_.spelling.date_format
    values = _in_format(cells, type_.spelling) if form else _cast(cells, stamp)
    if form and bool(values.type.tz) != bool(type_.time_zone) and values.null_count < len(values):
        row = pc.index(values.is_valid(), True).as_py()
        raise misfit(cells[row].as_py(), type_, row)
    values = None if values is None else values.cast(stamp)
    if values is not None and values.null_count == cells.null_count:
        return values
    others = cells if values is None else pc.if_else(values.is_null(), cells, None)

    def parse(text: str) -> datetime | None:
        moment = iso_moment(text)
        if moment and bool(moment.tzinfo) != bool(type_.time_zone):
            raise misfit(text, type_, pc.index(others, text).as_py())
        return moment

    in_iso = _each_distinct(others, parse, stamp)
    noun = f"a date in the format {form} or in ISO 8601" if form else "a date in ISO 8601, such as 2024-01-31"
    return _complete(cells, in_iso if values is None else pc.coalesce(values, in_iso), noun)


def _in_format(cells: Any, spelling: Spelling) -> Any:
    """Return timestamps, null where a cell is not in the format."""
    import pandas as pd

    coded, form = cells.dictionary_encode(), spelling.date_format or ""
    texts = np.array(coded.dictionary.to_pylist(), object)
    moments = pd.to_datetime(texts, format=form, errors="coerce", utc="%z" in form).as_unit("us")
    if moments.hasnans and (day := re.sub(" %[HI][^z]*$", "", form)) != form:  # spreadsheets leave midnight off
        moments = moments.where(moments.notna(), pd.to_datetime(texts, format=day, errors="coerce").as_unit("us"))
    if spelling.last_year is not None:
        century = pd.DateOffset(years=100)
        moments = moments.where(~(moments.year > spelling.last_year), moments - century)
        moments = moments.where(~(moments.year <= spelling.last_year - 100), moments + century)
    return pa.array(moments).take(coded.indices)
