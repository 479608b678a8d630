"""Reading a file batch by batch, with the types of a fitted model's columns."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hornbeam.arrays import Array, Floats
from hornbeam.data.cells import Misfit
from hornbeam.data.encoding import levels_of, with_column
from hornbeam.data.files.cells import categorical, is_mixed, naming, numbers_of, shown, text_of, values_of
from hornbeam.data.files.formats import read_cells
from hornbeam.data.files.habits import shared_spelling, with_spelling
from hornbeam.data.files.header import Wanted, tidy
from hornbeam.data.files.settling import Settler
from hornbeam.data.files.source import Source, counted
from hornbeam.data.frames import Coded, arrow_column
from hornbeam.data.levels import UNSEEN
from hornbeam.data.names import are_counting, listing, missing_columns_error
from hornbeam.data.schema import PLAIN, ColumnType, Schema
from hornbeam.data.spelling import readings
from hornbeam.data.table import Table
from hornbeam.data.text import cleaned

_MOST_UNSEEN = 10_000  # distinct levels remembered for each column, so that memory stays bounded


class Batch(NamedTuple):
    """Some rows as the file has them, and how many rows come before them."""

    cells: Any
    offset: int


class Reader:
    """A file that is read for a model. `others` are columns that the caller needs besides the model's."""

    def __init__(self, schema: Schema, source: Source, others: Sequence[str] = ()) -> None:
        self._schema, self._source, self._shared = schema, source, shared_spelling(schema)
        labels = schema.labels if schema.labels and not are_counting(schema.labels) else None
        self._names = schema.names or labels
        wanted = Wanted((*(self._names or ()), *others), by_position=schema.names is None)
        self.cells = read_cells(source, wanted, self._shared.encoding)
        self.header = self.cells.header
        if self._names is None and set(schema.labels or [None]) <= set(self.header.names):
            self._names = schema.labels
        is_named = self._names is not None and any(self.header.names)
        self.positions = self._find_by_name() if is_named else self._find_by_position(others)
        self._settler = Settler(source, self.cells)
        for position, type_ in zip(self.positions, schema.all_types, strict=True):
            self._add(position, type_)
        self._unseen: dict[int, dict[str, None]] = {}
        self._n_unseen: Counter[int] = Counter()

    def _find_by_position(self, others: Sequence[str]) -> list[int]:
        width, n_features, taken = (
            len(self.header.names),
            self._schema.n_features,
            set(map(self.header.find, others)),
        )
        positions = [k for k in range(width) if k not in taken or width == n_features]
        if len(positions) != n_features:
            raise ValueError(
                f"The model was fitted on {counted(n_features, 'column')} without names, which are matched by "
                f"position, and the table has {len(positions)}."
            )
        return positions

    def _find_by_name(self) -> list[int]:
        names, header = self._names or (), self.header
        found = {name: k for name in names if (k := header.find(name)) is not None}
        # A column that is one name exactly cannot also stand in for another that differs only in case.
        exact = {k for name, k in found.items() if header.names[k] == tidy(name)}
        found = {name: k for name, k in found.items() if k not in exact or header.names[k] == tidy(name)}
        if len(found) < len(names):
            spare = [name for k, name in enumerate(header.names) if k not in found.values()]
            raise ValueError(f"{missing_columns_error([*found, *spare], names, 'the model')}{header.advice}")
        return list(found.values())

    def _add(self, position: int, type_: ColumnType) -> None:
        given, own = self._source.spelling, type_.spelling
        if given.missing:
            type_ = with_spelling(type_, own._replace(missing=(*own.missing, *given.missing)))
        self._settler.add(position, type_.spelt(encoding=given.encoding) if self._source.encoding else type_)

    def add_column(self, position: int, classes: Sequence[Hashable] = ()) -> None:
        """Prepare to read one more column: numbers, or else classes."""
        if position in self.positions:
            raise ValueError(f"Column {self._settler.name(position)!r} is one that the model predicts from.")
        type_ = ColumnType("category" if classes else "number", tuple(classes))
        spelling, first = self._shared, next(self.cells.batches(), None)
        if not classes and first is not None and (text := text_of(first[position])) is not None:
            with suppress(Misfit):  # a model does not keep the unit of its target
                cells = cleaned(text, spelling._replace(missing=(*spelling.missing, *self._source.missing)))
                spelling = spelling._replace(unit=readings(cells, "number", PLAIN)[0].spelling.unit)
        self._add(position, with_spelling(type_, spelling))

    def batches(self, most_rows: int = 1 << 17) -> Iterator[Batch]:
        for offset, block in self.cells.numbered():
            self._settler.settle(block, offset)
            for start in range(0, len(block), most_rows):
                yield Batch(block.slice(start, most_rows), offset + start)

    def table(self, batch: Batch) -> Table:
        """Return a batch's features in the model's coding."""
        values = np.empty((len(batch.cells), self._schema.n_features), np.float32, order="F")
        for feature, position in enumerate(self.positions):
            values = with_column(values, feature, self.numbers(batch, position))
        return Table(values, self._schema)

    def numbers(self, batch: Batch, position: int) -> Array:
        """Return one column in the model's coding."""
        column, type_ = batch.cells[position], self._settler.types[position]
        if type_.is_unread:
            return np.full(len(column), np.nan, np.float32)
        if type_.has_levels:
            coded, found = self._find_levels(batch, position)
            return np.array([*found, np.nan], np.float32 if len(type_.levels) < 2**24 else float)[coded.codes]
        with naming(self._source, self._settler.name(position), batch.offset):
            return numbers_of(column, type_)

    def classes(self, batch: Batch, position: int) -> tuple[Floats, list[str]]:
        """Return each cell's position among the classes, -1 for another class and NaN for none; and the others."""
        coded, found = self._find_levels(batch, position, are_classes=True)
        others = [shown(cell) for cell, k in zip(coded.distinct, found, strict=True) if k is UNSEEN]
        return np.array([*(-1 if k is UNSEEN else k for k in found), np.nan])[coded.codes], others

    def frame(self, batch: Batch) -> pd.DataFrame:
        """Return a batch's features as values, from which the model predicts what it does from `table`."""
        columns = {feature: self._values(batch, position) for feature, position in enumerate(self.positions)}
        return pd.DataFrame(columns, copy=False).set_axis(list(self._names or columns), axis=1)

    def _values(self, batch: Batch, position: int) -> Any:
        column, type_ = batch.cells[position], self._settler.types[position]
        if type_.is_unread:
            return pd.Series(column.to_pylist(), dtype=object).infer_objects().array
        if not type_.has_levels:
            with naming(self._source, self._settler.name(position), batch.offset):
                return values_of(column, type_)
        coded, found = self._find_levels(batch, position)
        takes_text = bool(levels_of(type_).texts)
        levels = [
            shown(cell) if k is UNSEEN and takes_text else None if np.isnan(k) else type_.levels[int(k)]
            for cell, k in zip(coded.distinct, found, strict=True)
        ]
        return categorical(levels, coded.codes)

    def _find_levels(self, batch: Batch, position: int, are_classes: bool = False) -> tuple[Coded, list[float]]:
        """Return a column's distinct cells, and for each its level's position, NaN or `UNSEEN`."""
        column, type_ = batch.cells[position], self._settler.types[position]
        levels, coded, found = levels_of(type_), arrow_column(column).coded(), []
        with naming(self._source, self._settler.name(position), batch.offset):
            for k, cell in enumerate(coded.distinct):
                try:
                    is_untidy = isinstance(cell, str) and cell not in levels.exact and not type_.is_strict
                    found.append(levels.find(tidy(cell) if is_untidy else cell))
                except Misfit as error:
                    # Text in a file has no type, so a word among levels that are numbers is only one more level.
                    # With digits, it may be a level in a spelling that was not understood.
                    is_word = isinstance(cell, str) and not any(map(str.isdigit, cell))
                    if not (is_word or are_classes or (is_mixed(column) and levels.texts)):
                        raise coded.misfit(k, error.problem) from None
                    found.append(UNSEEN)
                if found[-1] == np.inf:
                    found[-1] = UNSEEN
        if not are_classes and any(k is UNSEEN for k in found):
            self._count_unseen(position, coded, found)
        return coded, found

    def _count_unseen(self, position: int, coded: Coded, found: list[float]) -> None:
        counts = coded.counts()
        if lacking := [k for k, level in enumerate(found) if level is UNSEEN and counts[k]]:
            self._n_unseen[position] += int(counts[lacking].sum())
            if len(known := self._unseen.setdefault(position, {})) < _MOST_UNSEEN:
                known.update(dict.fromkeys(tidy(shown(coded.distinct[k])) for k in lacking))

    def note_unseen(self) -> None:
        for position, levels in self._unseen.items():
            count = "at least " * (len(levels) >= _MOST_UNSEEN) + counted(len(levels), "unseen level")
            name, rows = self._settler.name(position), counted(self._n_unseen[position], "row")
            self._source.note(
                f"Column {name!r} has {count} in {rows}, treated as missing: "
                f"{listing([level[:40] for level in levels], 3)}."
            )
