"""Reading a file batch by batch, with the types of a fitted model's columns."""

import dataclasses
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hornbeam.cli.columns import categorical, is_number
from hornbeam.cli.console import counted, note
from hornbeam.cli.files import read_cells
from hornbeam.cli.options import Source
from hornbeam.cli.parsing import MISSING, Parser, Text, as_strings, finite
from hornbeam.cli.texts import tidy
from hornbeam.data.cells import level_of
from hornbeam.data.names import listing, missing_columns_error
from hornbeam.data.schema import ColumnType, Schema

_MOST_UNSEEN = 10_000  # distinct levels remembered for each column, so that memory stays bounded


class Batch(NamedTuple):
    """Some rows: as the model takes them, as the file has them, and how many rows come before them."""

    features: pd.DataFrame
    cells: Any
    offset: int


class Levels:
    """Finds the level or class that a cell spells."""

    def __init__(self, levels: Sequence[Hashable], missing: Sequence[str]) -> None:
        self._by_text: dict[str, Hashable] = dict.fromkeys([*MISSING, *missing])
        self._by_text |= {tidy(level): level for level in levels if isinstance(level, str)}
        self._by_text |= {str(level): level for level in levels}
        self._by_value = {level_of(level): level for level in levels if not isinstance(level, str)}
        # Spreadsheets and Arrow spell booleans in their own ways.
        self._truths = {
            text.lower(): level for text, level in self._by_text.items() if text.lower() in ("true", "false")
        }
        self.are_text = not self._by_value

    def find(self, cell: str) -> Hashable:
        """Return the level, None if the cell is missing, or raise KeyError."""
        if cell in self._by_text:
            return self._by_text[cell]
        cell = tidy(cell)
        if cell in self._by_text:
            return self._by_text[cell]
        for parse in () if self.are_text else (int, float, datetime.fromisoformat):
            with suppress(ValueError):
                return self._by_value[level_of(parse(cell))]
        return self._truths[cell.lower()]


class Reader:
    """A file that is read for a model. `others` are columns that the caller will take from `Batch.cells`."""

    def __init__(self, model: Any, source: Source, others: Sequence[str] = ()) -> None:
        self._schema: Schema = model.model_.schema
        reading = getattr(model, "reading_", {})
        source = dataclasses.replace(source, missing=(*source.missing, *reading.get("missing", ())))
        self.parser = Parser(source, reading.get("habits", {}))
        self.header, self._batches = read_cells(source, [*(self._schema.names or ()), *others])
        self._positions = self._find_features(others)
        self._levels = {
            feature: Levels(type_.levels, source.missing)
            for feature, type_ in self._schema.types.items()
            if type_.levels
        }
        self._unseen: dict[str, dict[str, None]] = {}
        self._unseen_cells: Counter[str] = Counter()

    def _find_features(self, others: Sequence[str]) -> list[int]:
        names = self._schema.names
        if names is None:
            taken = set(map(self.header.find, others))
            positions = [k for k in range(len(self.header.names)) if k not in taken]
            if len(self.header.names) == self._schema.n_features:
                return list(range(self._schema.n_features))
            if len(positions) != self._schema.n_features:
                raise ValueError(
                    f"The model was fitted on {counted(self._schema.n_features, 'column')} without names, which "
                    f"are matched by position, and the table has {len(positions)}."
                )
            return positions
        found = {name: k for name in names if (k := self.header.find(name)) is not None}
        # A column that is one name exactly cannot also stand in for another that differs only in case.
        exact = {k for name, k in found.items() if self.header.names[k] == tidy(name)}
        found = {name: k for name, k in found.items() if k not in exact or self.header.names[k] == tidy(name)}
        if len(found) < len(names):
            spare = [name for k, name in enumerate(self.header.names) if k not in found.values()]
            raise missing_columns_error([*found, *spare], names, "the model")
        return list(found.values())

    def batches(self, most_rows: int = 1 << 17) -> Iterator[Batch]:
        offset = 0
        for block in self._batches:
            if not offset:
                self.parser.survey(block.columns)
            for start in range(0, len(block), most_rows):
                cells = block.slice(start, most_rows)
                columns = {f: self._column(f, cells[k], offset) for f, k in enumerate(self._positions)}
                features = pd.DataFrame(columns, copy=False)
                yield Batch(features.set_axis(list(self._schema.names or columns), axis=1), cells, offset)
                offset += len(cells)

    def _column(self, feature: int, column: Any, offset: int) -> Any:
        type_ = self._schema.type_of(feature)
        name = self._schema.names[feature] if self._schema.names else self.header.names[self._positions[feature]]
        if feature in self._levels:
            return self._level_column(name, column, self._levels[feature])
        if type_.has_levels:  # but the model has kept none, and reads any cell as missing
            return pd.Categorical.from_codes(np.full(len(column), -1), pd.Index([], dtype=object))
        if type_.kind == "number" and is_number(column):
            values = finite(Text(name, column, offset), column)
        elif type_.kind == "duration" and pa.types.is_duration(column.type):
            values = column
        else:
            values = self._parse(self.parser.text(name, column, offset, is_measured=True), type_)
        return pd.arrays.ArrowExtensionArray(values)

    def _parse(self, text: Text, type_: ColumnType) -> Any:
        parser = self.parser
        if text.cells.null_count == len(text.cells):
            return pa.nulls(len(text.cells), pa.float64())
        if type_.kind == "number":
            return parser.numbers(text)
        if type_.kind not in ("date", "datetime"):
            by_kind = {"boolean": parser.booleans, "time": parser.times, "duration": parser.durations}
            return by_kind[type_.kind](text)
        values = parser.dates(text)
        if bool(getattr(values.type, "tz", None)) != bool(type_.time_zone):
            mend = (
                "with a time zone. Add an offset, such as Z" if type_.time_zone else "without one. Remove the zone"
            )
            raise text.error(text.cells.is_valid(), f"but the model was fitted on times {mend}.")
        return values

    def _level_column(self, name: str, column: Any, levels: Levels) -> Any:
        if pa.types.is_floating(column.type):
            column = column.cast(pa.float64())
        coded = as_strings(column).dictionary_encode()
        values, unseen = [], {}
        for position, cell in enumerate(coded.dictionary.to_pylist()):
            try:
                values.append(levels.find(cell))
            except KeyError:
                values.append(cell if levels.are_text else None)
                unseen[position] = tidy(cell)
        if unseen:
            self._unseen_cells[name] += pc.sum(pc.is_in(coded.indices, pa.array(unseen, pa.int32()))).as_py()
            if len(known := self._unseen.setdefault(name, {})) < _MOST_UNSEEN:
                known.update(dict.fromkeys(unseen.values()))
        return categorical(values, coded.indices)

    def report_unseen(self) -> None:
        for name, levels in self._unseen.items():
            count = "at least " * (len(levels) >= _MOST_UNSEEN) + counted(len(levels), "unseen level")
            note(
                f"Column {name!r} has {count} in {counted(self._unseen_cells[name], 'row')}, treated as missing: "
                f"{listing([level[:40] for level in levels], 3)}."
            )


def class_positions(classes: Sequence[Hashable], column: Any, missing: Sequence[str]) -> tuple[Any, list[str]]:
    """Return each cell's position in `classes`, -1 for another class and NaN for none, and the other classes."""
    levels, position = Levels(classes, missing), {label: k for k, label in enumerate(classes)}
    coded = as_strings(column).dictionary_encode()
    positions, others = [], []
    for cell in coded.dictionary.to_pylist():
        try:
            positions.append(position.get(levels.find(cell), np.nan))
        except KeyError:
            positions.append(-1)
            others.append(cell)
    return np.array([*positions, np.nan])[coded.indices.fill_null(-1).to_numpy()], others
