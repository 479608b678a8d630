"""Turning columns of text into numbers, booleans, dates and times, or naming the cell that is none."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hornbeam.cli.console import note
from hornbeam.cli.options import Source

MISSING = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "?")
_NO_MEASUREMENT = ("na", "n/a", "nan", "null", "none", "nat")  # in any case, but only where text is no value
_MARKS = {"point": (".", ","), "comma": (",", ".")}
_IN_DIGITS = ["%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%d-%m-%Y", "%m-%d-%Y", "%d.%m.%Y"]
_WITH_MONTH_NAMES = ["%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y"]
_DAYS = [*_IN_DIGITS, "%Y/%m/%d", "%Y.%m.%d", *_WITH_MONTH_NAMES]
_CLOCKS = ["%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p"]
_FORMATS = _DAYS + [f"{day} {clock}" for day in _DAYS for clock in _CLOCKS]
_ISO_TYPES = (pa.date32(), pa.timestamp("us"), pa.timestamp("us", "UTC"))
_ISO = r"^\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?$"
_ZONE = r":\d\d(\.\d+)? ?(Z|[-+]\d\d(:?\d\d)?)$"
_SAMPLE = 2000


class Text(NamedTuple):
    """A column's cells, trimmed and null where missing, and how many rows of the file come before them."""

    name: str
    cells: Any
    offset: int = 0

    def error(self, bad: Any, problem: str) -> ValueError:
        """Return the error that names the first cell of a mask."""
        row = pc.index(bad, True).as_py()
        cell = str(self.cells[row].as_py())[:80]
        return ValueError(f"Column {self.name!r} holds {cell!r} in row {self.offset + row + 1}, {problem}")

    def misfit(self, bad: Any, noun: str) -> ValueError:
        return self.error(bad, f"which is not {noun}. Correct it, or pass it to --missing if it means no value.")

    def matches(self, pattern: str) -> Any:
        return pc.match_substring_regex(self.cells, pattern)

    def all_match(self, pattern: str) -> bool:
        return bool(pc.all(self.matches(pattern), min_count=0).as_py())

    def sample(self) -> "Text":
        return self._replace(cells=self.cells.drop_null()[:_SAMPLE])


def as_strings(column: Any) -> Any:
    """Return any Arrow column as one array of text."""
    if pa.types.is_duration(column.type) or pa.types.is_nested(column.type):
        return pa.array([None if cell is None else str(cell) for cell in column.to_pylist()], pa.large_string())
    return column.cast(pa.large_string()).combine_chunks()


def number_pattern(mark: str) -> str:
    point, group = map(re.escape, _MARKS[mark])
    whole = rf"\d+|[1-9]\d{{0,2}}([{group} '\x{{2019}}]\d{{3}})+|[1-9]\d?({group}\d\d)+{group}\d{{3}}"
    return rf"(?i)^[-+]?((({whole})({point}\d*)?|{point}\d+)(e[-+]?\d+)?|inf|infinity)$"


@dataclass
class Parser:
    """Reads the columns of one file. How a column is written is settled once, and then holds for every batch.

    `habits` is how the columns of the training file were written, which decides where a file allows two readings.
    """

    source: Source
    habits: dict[str, str] = field(default_factory=dict)
    settled: dict[str, str] = field(default_factory=dict)
    _marks_seen: set[str] = field(default_factory=set)

    def text(self, name: str, column: Any, offset: int = 0, *, is_measured: bool = False) -> Text:
        """Return a column's cells. Where they are measurements, more words count as missing."""
        cells = pc.utf8_trim_whitespace(as_strings(column))
        gaps = pc.is_in(cells, pa.array([*MISSING, *self.source.missing], cells.type))
        if is_measured:
            if not pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
                cells = pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "\u2212", "-")
            gaps = pc.or_(gaps, pc.is_in(pc.ascii_lower(cells), pa.array(_NO_MEASUREMENT, cells.type)))
        return Text(name, pc.if_else(gaps, None, cells), offset)

    def survey(self, columns: list[Any]) -> None:
        """Note the decimal marks that columns prove, for the sake of those that hold only the likes of 1,234."""
        for column in columns:
            if column.type in (pa.string(), pa.large_string()):
                marks = _fitting_marks(self.text("", column[:_SAMPLE], is_measured=True))
                self._marks_seen.update(marks if len(marks) == 1 else ())

    def numbers(self, text: Text) -> Any:
        """Return integers or floats, or raise."""
        mark = self.source.decimal or self.settled.get(text.name) or self._decimal_mark(text)
        values = _cast(text.cells, pa.int64(), pa.float64()) if mark != "comma" else None
        if values is None:
            point, group = _MARKS[mark or "point"]
            if not text.all_match(pattern := number_pattern(mark or "point")):
                raise text.misfit(
                    pc.invert(text.matches(pattern)), "a number" + " with a decimal comma" * (mark == "comma")
                )
            bare = pc.replace_substring_regex(text.cells, rf"^\+|[{group} '\x{{2019}}]", "")
            values = _cast(pc.replace_substring(bare, point, "."), pa.int64(), pa.float64())
        return finite(text, values)

    def _decimal_mark(self, text: Text) -> str | None:
        """Settle a column's decimal mark, if any cell has a mark."""
        marked = text._replace(cells=text.cells.filter(text.matches("[.,]")))
        if not len(marked.cells):
            return None
        marks = _fitting_marks(marked)
        if not marks:
            return max(_MARKS, key=lambda mark: pc.sum(marked.matches(number_pattern(mark))).as_py())
        if len(marks) == 2 and len(self._marks_seen) == 1:
            marks = list(self._marks_seen)
        elif len(marks) == 2 and (
            "comma" in {*self._marks_seen, self.habits.get(text.name)} or "," in marked.cells[0].as_py()
        ):
            if text.name not in self.habits:
                problem = (
                    "where the mark may set off decimals or thousands. Pass --decimal comma or --decimal point."
                )
                raise text.error(text.matches("[.,]"), problem)
            marks = [self._habit(text, f"with a decimal {self.habits[text.name]}")]
        self.settled[text.name] = marks[0]
        return marks[0]

    def _habit(self, text: Text, how: str) -> str:
        note(f"Column {text.name!r} can be read in two ways. It is read {how}, as it was when fitting.")
        return self.habits[text.name]

    def booleans(self, text: Text) -> Any:
        if not text.all_match(pattern := "(?i)^(true|false|0|1)$"):
            raise text.misfit(pc.invert(text.matches(pattern)), "true or false")
        return text.cells.cast(pa.bool_())

    def date_formats(self, text: Text) -> list[str]:
        """Return the formats that most of a column's first values are in; "ISO8601" is one."""
        if text.name in self.settled:
            return [self.settled[text.name]]
        first = pc.unique(text.sample().cells)[:9].to_pylist()
        if 2 * sum(bool(re.match(_ISO, cell)) for cell in first) > len(first):
            return ["ISO8601"]
        if self.source.date_format and _mostly_in(self.source.date_format, first):
            return [self.source.date_format]
        first = [cell if re.match(r"\w+\W+\w+\W+\d", cell) else "" for cell in first]
        return [form for form in _FORMATS if _mostly_in(form, first)] if any(first) else []

    def dates(self, text: Text) -> Any:
        """Return dates or timestamps, or raise. Those with an offset are in UTC."""
        formats = self.date_formats(text) or [self.source.date_format or "ISO8601"]
        if formats == ["ISO8601"] and (values := _cast(text.cells, *_ISO_TYPES)) is not None:
            return values
        readings = {form: _read_dates(text, form) for form in formats}
        fewest = min(values.null_count for values in readings.values())
        best = [form for form, values in readings.items() if values.null_count == fewest]
        if fewest > text.cells.null_count:
            raise text.misfit(_lost(text, readings[best[0]]), "a date in a known format (see --date-format)")
        if rivals := [form for form in best if not readings[form].equals(readings[best[0]])]:
            if self.habits.get(text.name) not in best:
                problem = f"which has two readings. Pass --date-format {best[0]!r} or --date-format {rivals[0]!r}."
                raise text.error(pc.not_equal(readings[best[0]], readings[rivals[0]]), problem)
            best = [self._habit(text, f"as {self.habits[text.name]}")]
        if len(best) == 1 and best[0] != "ISO8601":
            self.settled[text.name] = best[0]
        return readings[best[0]].cast(pa.date32()) if best[0] in _DAYS else readings[best[0]]

    def times(self, text: Text) -> Any:
        moments = pc.coalesce(*(_read_dates(text, clock) for clock in _CLOCKS))
        return _complete(text, moments, "a time of day").cast(pa.time64("us"))

    def durations(self, text: Text) -> Any:
        has_unit = pc.if_else(text.matches("[:a-zA-Z]"), text.cells, None)
        spans = pa.array(pd.to_timedelta(has_unit.to_pandas(), errors="coerce"))
        return _complete(text, spans, "a duration, such as 1:30:00 or 2 days")


def finite(text: Text, values: Any) -> Any:
    if pc.any(infinite := pc.is_inf(values)).as_py():
        raise text.error(infinite, "which is infinite. Replace it with a number, or leave the cell empty.")
    return values


def _fitting_marks(text: Text) -> list[str]:
    return [mark for mark in _MARKS if text.all_match(number_pattern(mark))]


def _cast(cells: Any, *types: Any) -> Any:
    """Return the cells as the first of these types that holds them all, or None."""
    for type_ in types:
        with suppress(pa.ArrowInvalid):
            cells[:20].cast(type_)  # Arrow builds a message for every cell that fails
            return cells.cast(type_)
    return None


def _mostly_in(form: str, cells: list[str]) -> bool:
    count = 0
    for cell in cells:
        with suppress(ValueError):
            count += bool(datetime.strptime(cell, form))
    return 2 * count > len(cells)


def _read_dates(text: Text, form: str) -> Any:
    """Return timestamps, null where a cell is not in this format."""
    cells, has_zone = text.cells, "%z" in form
    if form == "ISO8601":
        zoned = text.matches(_ZONE)
        has_zone = bool(pc.any(zoned).as_py())
        cells = pc.if_else(text.matches(_ISO), cells, None)
        if has_zone and pc.any(bare := pc.and_(cells.is_valid(), pc.invert(zoned))).as_py():
            raise text.error(bare, "with no time zone, though others have one. Give all a zone, or none.")
    coded = cells.dictionary_encode()
    moments = pd.to_datetime(
        np.array(coded.dictionary.to_pylist(), object), format=form, errors="coerce", utc=has_zone
    )
    return pa.array(moments.as_unit("us")).take(coded.indices)


def _lost(text: Text, values: Any) -> Any:
    return pc.and_(text.cells.is_valid(), values.is_null())


def _complete(text: Text, values: Any, noun: str) -> Any:
    if values.null_count > text.cells.null_count:
        raise text.misfit(_lost(text, values), noun)
    return values
