"""Choosing between the readings of a column that does not decide by itself, such as one of 1.200 and 3.500."""

from collections.abc import Collection, Sequence
from typing import Any

from hornbeam.data.files.cells import Cells, text_of
from hornbeam.data.files.source import Source
from hornbeam.data.schema import PLAIN, ColumnType, DecimalMark, Spelling
from hornbeam.data.spelling import Ambiguous, proven_mark, settled
from hornbeam.data.text import cleaned, matching


class Chooser:
    """Chooses for one file. `marks` are the decimal marks that its columns have proven so far."""

    def __init__(self, source: Source, cells: Cells, categories: Collection[int]) -> None:
        self._source, self._separator, self._categories = source, cells.separator, categories
        self.marks: set[DecimalMark] = set()

    @property
    def mark(self) -> DecimalMark | None:
        """The file's decimal mark, if it has just one."""
        return self._source.decimal or (next(iter(self.marks)) if len(self.marks) == 1 else None)

    def learn(self, types: Sequence[ColumnType]) -> None:
        """Take note of a column's readings."""
        if len(types) == 1 and types[0].kind == "number" and (mark := types[0].spelling.decimal):
            self.marks.add(mark)

    def survey(self, batch: Any) -> None:
        """Look for decimal marks in all columns, even those that nobody has asked for."""
        for position, column in enumerate(batch.columns):
            if position not in self._categories and (text := text_of(column)) is not None:
                self.marks.update(filter(None, [proven_mark(cleaned(text, self._source.spelling))]))

    def needs_mark(self, types: Sequence[ColumnType]) -> bool:
        return len(types) > 1 and types[0].kind == "number" and not self.marks

    def choose(self, name: Any, cells: Any, types: Sequence[ColumnType], habit: Spelling = PLAIN) -> ColumnType:
        """Return one of a column's readings, or raise `Ambiguous`. `habit` is that of a model's training file."""
        if len(types) == 1:
            return types[0]
        is_number = types[0].kind == "number"
        if is_number and self.mark:
            return settled(cells, types, [Spelling(decimal=self.mark)])
        # Semicolons part the fields where the comma is taken for decimals.
        hints_at_comma = self._separator == ";" or "comma" in (*self.marks, habit.decimal)
        if is_number and not hints_at_comma and not matching(cells, ",").true_count:
            return settled(cells, types, [Spelling(decimal="point")])
        option = "decimal" if is_number else "date_format"
        try:
            return settled(cells, types)
        except Ambiguous:
            type_ = settled(cells, types, [habit])
        how = self._source.option(option, getattr(habit, option))
        self._source.note(f"Column {name!r} can be read in two ways. It is read as when fitting, with {how}.")
        return type_

    def note_century(self, name: Any, type_: ColumnType) -> None:
        if (last := type_.spelling.last_year) and not self._source.last_year:
            self._source.note(
                f"Column {name!r} has years of two digits, which are read as {last - 99} to {last}. For another "
                f"span, pass {self._source.option('last_year')}."
            )
