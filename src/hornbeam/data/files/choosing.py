"""Choosing between the readings of a column that does not decide by itself, such as one of 1.200 and 3.500."""

from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow.compute as pc

from hornbeam.data.files.cells import Cells, text_of
from hornbeam.data.files.source import Source
from hornbeam.data.schema import PLAIN, ColumnType, DecimalMark, Spelling
from hornbeam.data.spelling import Ambiguous, proven_mark, settled
from hornbeam.data.text import cleaned


class Chooser:
    """Chooses for one file.

    Only the `witnesses` tell other columns of the decimal mark. They are the columns that are in use and may hold
    numbers, by position, each with the mark that a model has saved for it.
    """

    def __init__(self, source: Source, cells: Cells, witnesses: Mapping[int, DecimalMark | None]) -> None:
        self._source, self._cells, self._witnesses = source, cells, witnesses
        self._proofs: dict[int, DecimalMark] = {}

    @property
    def mark(self) -> DecimalMark | None:
        """The mark for columns that show none, if the file has just one."""
        marks = self._marks(has_commas=False, usual=None)
        return self._source.decimal or (next(iter(marks)) if len(marks) == 1 else None)

    def _marks(self, has_commas: bool, usual: DecimalMark | None) -> dict[DecimalMark, int]:
        """Return the proven marks that bear on a column, each with a witness.

        Between commas, a bare 1.250 has a decimal point. A witness that is written as it was when fitting is no
        reason to think that another column has changed.
        """
        return {
            mark: position
            for position, mark in self._proofs.items()
            if (mark == "point" or has_commas or self._cells.separator != ",")
            and (usual in (None, mark) or mark != self._witnesses[position])
        }

    def learn(self, position: int, cells: Any, types: Sequence[ColumnType]) -> None:
        """Take note of a column's readings."""
        if len(types) == 1 and types[0].kind == "number" and position in self._witnesses:
            self._take(position, cells, types[0].spelling.decimal)

    def _take(self, position: int, cells: Any, mark: DecimalMark | None) -> None:
        if mark == "point" or (mark and _has_commas(cells)):  # 12.345.678 may well be a code
            self._proofs[position] = mark

    def survey(self, batch: Any) -> None:
        """Look for decimal marks in the witnesses that have not been read yet."""
        for position in self._witnesses:
            if position not in self._proofs and (text := text_of(batch[position])) is not None:
                self._take(position, text, proven_mark(cleaned(text, self._source.spelling)))

    def needs_mark(self, types: Sequence[ColumnType]) -> bool:
        return len(types) > 1 and types[0].kind == "number" and not self._proofs

    def choose(self, name: Any, cells: Any, types: Sequence[ColumnType], habit: Spelling = PLAIN) -> ColumnType:
        """Return one of a column's readings, or raise `Ambiguous`. `habit` is that of a model's training file."""
        if len(types) == 1:
            return types[0]
        option = "decimal" if types[0].kind == "number" else "date_format"
        why = "as when fitting"
        if option == "decimal":
            marks = self._marks(has_commas := _has_commas(cells), habit.decimal)
            # Semicolons part the fields where the comma is taken for decimals.
            if not (has_commas or self._cells.separator == ";" or "comma" in (*marks, habit.decimal)):
                return settled(cells, types, [Spelling(decimal="point")])
            if len(marks) == 1:
                mark, witness = marks.popitem()
                if mark == habit.decimal:
                    return settled(cells, types, [habit])
                habit = Spelling(decimal=mark)
                why = f"like column {self._cells.header.names[witness] or witness + 1!r}"
        try:
            return settled(cells, types)
        except Ambiguous:
            type_ = settled(cells, types, [habit])
        how = self._source.option(option, getattr(habit, option))
        self._source.note(f"Column {name!r} can be read in two ways. It is read {why}, with {how}.")
        return type_

    def note_century(self, name: Any, type_: ColumnType) -> None:
        if (last := type_.spelling.last_year) and not self._source.last_year:
            self._source.note(
                f"Column {name!r} has years of two digits, which are read as {last - 99} to {last}. For another "
                f"span, pass {self._source.option('last_year')}."
            )


def _has_commas(cells: Any) -> bool:
    return bool(pc.any(pc.match_substring(cells, ",")).as_py())
