"""Reading a whole file with no model: what type each column has, and how it is written."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hornbeam.data.cells import CURRENCY, kind_of, level_of
from hornbeam.data.encoding import encoder
from hornbeam.data.files.cells import (
    Cells,
    as_strings,
    categorical,
    is_mixed,
    is_text,
    naming,
    parts_of,
    shown,
    text_of,
    values_of,
)
from hornbeam.data.files.choosing import Chooser
from hornbeam.data.files.habits import CATEGORY_GAPS, with_spelling
from hornbeam.data.files.header import tidy
from hornbeam.data.files.source import Source
from hornbeam.data.frames import Scaled, arrow_column
from hornbeam.data.names import refuse_duplicates
from hornbeam.data.schema import ColumnType, DecimalMark, Kind, Spelling
from hornbeam.data.spelling import readings, spelt_kind
from hornbeam.data.text import all_match, cleaned

_WHOLE = r"^-?(0|[1-9]\d{0,17})(\.0+)?$"
_TWO_CAPITALS = re.compile("[A-Z]{2}")


class Learnt(NamedTuple):
    """A column as a pandas array, and how it was written."""

    values: Any
    spelling: Spelling


class Columns:
    """All rows of a file. `categories` are the columns that the user has declared so.

    The columns that are `unused` as numbers have no say in how the others are read.
    """

    def __init__(self, source: Source, cells: Cells, categories: Iterable[str], unused: Collection[int]) -> None:
        declared = {cells.header.require(name, "to read as categories") for name in categories}
        batches = list(cells.batches())
        if not sum(map(len, batches)):
            raise ValueError(f"{source} has a header, but no rows.")
        self._source, self._names, self._table = source, cells.header.names, pa.concat_tables(batches)
        self._declared = declared | cells.categories
        self._given = source.spelling._replace(date_format=None, last_year=None)
        named = {k for k, name in enumerate(self._names) if name}
        self._chooser = Chooser(source, cells, dict.fromkeys(sorted(named.difference(self._declared, unused))))
        self._latest: tuple[int, Any] = -1, None  # the column that was last cleaned
        # A program that quotes all but numbers quotes the gaps among those too, and then its quotes say nothing.
        self._na_is_word = cells.has_typed_gaps and not (
            cells.separator and any(map(_has_na_among_numbers, self._table))
        )

    @property
    def mark(self) -> DecimalMark | None:
        """The decimal mark of the columns that have been read, if they have just one."""
        return self._chooser.mark

    def named(self, left_out: Collection[int | None]) -> list[int]:
        """Return the positions of the columns that have a name."""
        positions = [k for k in range(len(self._names)) if k not in left_out]
        for k in positions:
            if not self._names[k] and pc.any(pc.not_equal(as_strings(self._table[k]), "")).as_py():
                self._source.note(f"Left out column {k + 1}, which has no name.")
        refuse_duplicates(filter(None, (self._names[k] for k in positions)))
        return [k for k in positions if self._names[k]]

    def read(self, positions: Iterable[int]) -> dict[str, Learnt]:
        """Return columns by name, each in the type that its cells have or spell."""
        advice = f" If the column holds categories, pass it to {self._source.option('category')}."
        found = {k: self._readings(k, kind, advice) if (kind := self.kind(k)) else None for k in positions}
        return {
            self._names[k]: self._measures(k, types, advice) if types else self.levels(k)
            for k, types in found.items()
        }

    def numbers(self, position: int, advice: str = "") -> Any:
        """Return a column that must hold numbers, as a pandas array."""
        return self._measures(position, self._readings(position, "number", advice), advice).values

    def has_word_unit(self, position: int) -> bool:
        """Return whether a column spells numbers with a unit such as "kg", which labels such as 1.6L do too."""
        with suppress(ValueError):
            return not re.fullmatch(f"{CURRENCY}|%|", self._readings(position, "number", "")[0].spelling.unit)
        return False

    def kind(self, position: int) -> Kind | None:
        """Return what a column is meant as, even if some cell does not fit. None stands for categories."""
        column, given = self._table[position], self._source.spelling
        if pa.types.is_nested(column.type) and not is_mixed(column):
            drop = self._source.option("drop")
            raise ValueError(f"Column {self._names[position]!r} holds lists or records. Leave it out with {drop}.")
        if position in self._declared or pa.types.is_dictionary(column.type):
            return None
        typed = {type_.kind for type_ in _own_types(column)}
        text = self._cleaned(position)
        if text is None or text.null_count == len(text):
            return typed.pop() if len(typed) == 1 else None
        kind = spelt_kind(text, given)
        if not typed or typed == {kind} or (kind, typed) == ("datetime", {"date"}):
            return kind
        return spelt_kind(cleaned(as_strings(column), given), given)  # are the words faults, or levels?

    def _cleaned(self, position: int) -> Any:
        if position != self._latest[0]:
            text = text_of(self._table[position])
            self._latest = position, None if text is None else cleaned(text, self._given)
        return self._latest[1]

    def _readings(self, position: int, kind: Kind, advice: str) -> list[ColumnType]:
        own = [type_ for type_ in _own_types(self._table[position]) if type_.kind == kind]
        text = self._cleaned(position)
        if text is None or text.null_count == len(text):
            return [replace(own[0] if own else ColumnType(kind), spelling=self._given)]
        given = self._source.spelling if kind == "datetime" else self._given
        with naming(self._source, self._names[position], advice=advice):
            types = readings(text, kind, with_spelling(ColumnType(kind), given).spelling)
        self._chooser.learn(position, text, types)
        return [replace(type_, kind=kind) for type_ in types] if own else types

    def _measures(self, position: int, types: list[ColumnType], advice: str) -> Learnt:
        name, type_ = self._names[position], types[0]
        if self._chooser.needs_mark(types):
            self._chooser.survey(self._table)
        with naming(self._source, name, advice=advice):
            if len(types) > 1:
                type_ = self._chooser.choose(name, self._cleaned(position), types)
            if type_.kind == "number" and not type_.spelling.decimal:
                type_ = type_.spelt(decimal=self._chooser.mark)
            self._chooser.note_century(name, type_)
            return Learnt(values_of(self._table[position], with_spelling(type_, type_.spelling)), type_.spelling)

    def levels(self, position: int) -> Learnt:
        """Return a column as categories."""
        column, spelling = self._table[position], self._given._replace(decimal=self._chooser.mark)
        coded = arrow_column(column).coded()
        cells = [level_of(cell, spelling.encoding) for cell in coded.distinct]
        cells = [None if _is_marked(cell, spelling) else cell for cell in cells]
        if is_mixed(column):
            cells = [None if cell is None else shown(cell) for cell in cells]
        levels = [tidy(cell) if isinstance(cell, str) else cell for cell in cells]
        if not pa.types.is_dictionary(column.type):
            levels = self._without_gaps(position, levels)
        is_spelt = (is_text(column) or is_mixed(column)) and not pa.types.is_dictionary(column.type)
        # Whole numbers stay numbers, which is how a frame that is read from the same file will hold them.
        if is_spelt and position in self._declared and all_match(pa.array(levels, pa.string()), _WHOLE):
            levels = [level and int(str(level).partition(".")[0]) for level in levels]
        levels = [None if _is_marked(level, spelling) else level for level in levels]
        return Learnt(categorical(levels, coded.codes, coded.kind == "ordered"), spelling)

    def _without_gaps(self, position: int, levels: list[Any]) -> list[Any]:
        gaps = {*CATEGORY_GAPS}
        if "NA" in levels:
            words = [level for level in levels if isinstance(level, str) and level not in gaps]
            has_words = any(word[:1].isalpha() for word in words)
            if has_words and (self._na_is_word or position in self._declared):
                gaps.remove("NA")
            elif words and all(map(_TWO_CAPITALS.fullmatch, words)):
                self._source.note(
                    f"Column {self._names[position]!r} holds NA, which is read as missing. If it is a code like "
                    f"{words[0]}, pass the column to {self._source.option('category')}."
                )
        return [None if level in gaps else level for level in levels]


def _has_na_among_numbers(column: Any) -> bool:
    others = column.filter(pc.not_equal(column, "NA"))
    return 0 < len(others) < len(column) - column.null_count and all_match(others, r"^-?[\d.,]+$")


def _own_types(column: Any) -> list[ColumnType]:
    """Return the types of a column's cells that are no text."""
    parts = [part for part in parts_of(column) if not is_text(part) and part.null_count < len(part)]
    found = [arrow_column(part[:0]) for part in parts if pa.types.is_primitive(part.type)]
    decimals = [ColumnType() for part in parts if pa.types.is_decimal(part.type)]
    return [ColumnType(one.kind, time_zone=one.time_zone) for one in found if isinstance(one, Scaled)] + decimals


def _is_marked(level: Any, spelling: Spelling) -> bool:
    if not spelling.missing or level is None or isinstance(level, str):
        return level in spelling.missing
    zone = "UTC" if getattr(level, "tzinfo", None) else None
    type_ = with_spelling(ColumnType(kind_of(level) or "number", time_zone=zone), spelling)
    return bool(np.isnan(encoder(type_)(level)))
