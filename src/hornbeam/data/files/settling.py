"""Settling how a file writes a model's numbers and dates, while the file is streamed.

The options decide first, then the column itself, then for a decimal mark the other columns, and last the way of
the training file. A column is settled at its first cell that could be written in several ways. If that batch
leaves it open, the file is read ahead until a row decides.
"""

from typing import Any

from hornbeam.data.cells import Misfit
from hornbeam.data.encoding import levels_of
from hornbeam.data.files.cells import Cells, naming, text_of
from hornbeam.data.files.choosing import Chooser
from hornbeam.data.files.source import Source
from hornbeam.data.schema import ColumnType, DecimalMark
from hornbeam.data.spelling import date_formats, fitting, last_year_of, possible_marks, years_in
from hornbeam.data.text import cleaned

_GLANCE = 2000  # cells


class Settler:
    """`types` holds the type of each added column by position, with the spelling that is known of the file."""

    def __init__(self, source: Source, cells: Cells) -> None:
        self._source, self._cells = source, cells
        self.types: dict[int, ColumnType] = {}
        self._open: dict[int, ColumnType] = {}  # as measurements, even where these are levels
        self._witnesses: dict[int, DecimalMark | None] = {}
        self._chooser = Chooser(source, cells, self._witnesses)

    def name(self, position: int) -> str | int:
        return self._cells.header.names[position] or position + 1

    def add(self, position: int, type_: ColumnType) -> None:
        if self._source.decimal:
            type_ = type_.spelt(decimal=self._source.decimal)
        self.types[position] = type_
        if type_.kind == "number" and not type_.is_unread:
            self._witnesses[position] = type_.spelling.decimal
        if type_.is_unread or (type_.has_levels and levels_of(type_).texts):
            return
        measure = levels_of(type_).other_types[0] if type_.has_levels else type_
        if measure.kind in ("date", "datetime") or (measure.kind == "number" and not self._source.decimal):
            self._open[position] = measure

    def settle(self, batch: Any, offset: int) -> None:
        """Settle the columns whose spelling matters in this batch."""
        found = {}
        for position in self._open:
            if (text := text_of(batch[position])) is not None and (types := self._candidates(position, text)):
                found[position] = self._fitting(position, text, types, offset)
        if any(map(self._is_undecided, found.values())):
            self._look_ahead(found)
        for position, types in found.items():
            if types:
                type_ = self._choose(position, types, batch, offset)
                self.types[position] = self.types[position].spelt(**type_.spelling._asdict())
                self._chooser.note_century(self.name(position), type_)
                del self._open[position]

    def _candidates(self, position: int, text: Any) -> list[ColumnType]:
        type_ = self._open[position]
        if type_.kind == "number":
            cells = cleaned(text, type_.spelling) if type_.spelling.missing else text  # a gap may be a point
            return [type_.spelt(decimal=mark) for mark in possible_marks(cells)]
        cells = cleaned(text[:_GLANCE], type_.spelling)
        if cells.null_count == len(cells) and (cells := cleaned(text, type_.spelling)).null_count == len(cells):
            return []
        formats, usual = date_formats(cells, self._source.spelling), type_.spelling.date_format
        if formats == [None]:  # ISO 8601 settles nothing, and is read sooner without a format to try first
            self.types[position] = self.types[position].spelt(date_format=None)
            return []
        if not (self._source.date_format and formats == [self._source.date_format]):
            formats = list(dict.fromkeys(filter(None, [usual, *formats])))
        last_year = self._source.last_year or type_.spelling.last_year
        return [
            type_.spelt(date_format=form, last_year=last_year if "%y" in str(form) else None) for form in formats
        ]

    def _fitting(self, position: int, text: Any, types: list[ColumnType], offset: int) -> list[ColumnType]:
        """A cell that fits none is an error, except among levels, where it is unseen."""
        with naming(self._source, self.name(position), offset):
            try:
                if len(types) > 1 or _lacks_century(types[0]):
                    types = fitting(cleaned(text, types[0].spelling), types)
            except Misfit:
                if not self.types[position].has_levels:
                    raise
                return []
        self._chooser.learn(position, text, types)
        return types

    def _is_undecided(self, types: list[ColumnType]) -> bool:
        if types and types[0].kind == "number":
            return self._chooser.needs_mark(types)
        return len(types) > 1 or any(map(_lacks_century, types))

    def _look_ahead(self, found: dict[int, list[ColumnType]]) -> None:
        years: dict[tuple[int, ColumnType], set[int]] = {}
        for offset, batch in self._cells.numbered():
            for position in [position for position, types in found.items() if self._is_undecided(types)]:
                text = text_of(batch[position])
                found[position] = self._fitting(position, text, found[position], offset)
                for type_ in filter(_lacks_century, found[position]):
                    years.setdefault((position, type_), set()).update(
                        years_in(cleaned(text, type_.spelling), type_)
                    )
            if any(map(self._chooser.needs_mark, found.values())):
                self._chooser.survey(batch)
            if not any(map(self._is_undecided, found.values())):
                break
        for position, types in found.items():
            found[position] = [
                type_.spelt(last_year=last_year_of(years[position, type_])) if _lacks_century(type_) else type_
                for type_ in types
            ]

    def _choose(self, position: int, types: list[ColumnType], batch: Any, offset: int) -> ColumnType:
        """Readings that agree in this batch may differ in a later one, so they must agree in all."""
        name, habit = self.name(position), self._open[position].spelling
        must_agree = types[0].kind != "number"
        if len(types) == 1:
            return types[0]
        for start, rows in self._cells.numbered() if must_agree else [(offset, batch)]:
            with naming(self._source, name, start):
                type_ = self._chooser.choose(name, cleaned(text_of(rows[position]), habit), types, habit)
            if type_.spelling.date_format == habit.date_format:
                break
        return type_


def _lacks_century(type_: ColumnType) -> bool:
    return "%y" in (type_.spelling.date_format or "") and type_.spelling.last_year is None
