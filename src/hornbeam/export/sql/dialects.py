"""What differs between databases: literals, the reading of columns, and limits."""

import math
import re
import string
from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from decimal import Decimal
from numbers import Integral
from typing import Any, ClassVar

import numpy as np

from hornbeam.data.schema import ColumnType
from hornbeam.export.spelling import exact_doubles
from hornbeam.export.sql.lists import as_list

_NESTED_STEPS = 25
_LEADING_NUMBER = re.compile(r"-?[\d.]+")
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


class Dialect(ABC):
    title: ClassVar[str]
    name: ClassVar[str]  # in SQLGlot
    max_columns: ClassVar[float]
    max_steps: ClassVar[int]
    header: ClassVar[str] = ""
    # Ends a step, to keep the planner from pasting its expressions into every place that reads them.
    fence: ClassVar[str] = ""
    greatest: ClassVar[str] = "GREATEST"
    lists_from: ClassVar[float] = math.inf  # the number of nodes past which trees are walked as lists
    big: ClassVar[str] = ""  # makes an integer literal 64 bits wide

    @abstractmethod
    def number(self, value: float) -> str:
        """Return a literal that the database reads as exactly this double."""

    @abstractmethod
    def read_number(self, column: str, label: str) -> str:
        """Return a column as doubles, with NULL for NaN. `label` starts a message about it."""

    @abstractmethod
    def read_boolean(self, column: str, label: str) -> str: ...

    @abstractmethod
    def read_time(self, column: str, type_: ColumnType, label: str) -> str:
        """Return a column of dates, times or durations as microseconds."""

    @abstractmethod
    def read_text(self, column: str) -> str:
        """Return a column as text that is compared byte by byte."""

    @abstractmethod
    def item(self, numbers: Sequence[int], position: str) -> str:
        """Return the item at a position from zero, in a time that does not grow with them. None is negative."""

    def read(self, column: str, type_: ColumnType, label: str) -> str:
        """Return a column in the model's coding."""
        if type_.has_levels:
            return self._read_levels(column, type_.levels, label)
        if type_.kind == "number":
            return self.read_number(column, label)
        return (
            self.read_boolean(column, label) if type_.kind == "boolean" else self.read_time(column, type_, label)
        )

    def _read_levels(self, column: str, levels: Sequence[Hashable], label: str) -> str:
        if all(isinstance(level, bool | np.bool_) for level in levels):
            value, literals = self.read_boolean(column, label), [str(int(bool(level))) for level in levels]
        elif numbers := exact_doubles(levels):
            value, literals = self.read_number(column, label), list(map(self.number, numbers))
        else:
            value, literals = self.read_text(column), [self.text(str(level)) for level in levels]
        cases = "".join(f" WHEN {literal} THEN {position}" for position, literal in enumerate(literals))
        return f"CASE {value}{cases} END" if cases else "CAST(NULL AS INTEGER)"

    def step(self, number: int, select: str) -> str:
        """Return what follows AS in the definition of a step."""
        return f"(\n{select}{self.fence})"

    def in_bulk(self, literal: str, column: str) -> str:
        """Return a number's literal in the form that suits a query with very many. `column` is any in reach."""
        return literal

    def is_among(self, column: str, positions: Sequence[int]) -> str:
        return f"{column} IN ({', '.join(map(str, positions))})"

    def label(self, value: Any) -> str:
        """Return the literal of a class."""
        if isinstance(value, bool):
            return str(value).upper()
        if isinstance(value, Integral):
            return str(value)
        return self.number(value) if isinstance(value, float) else self.text(str(value))

    def text(self, value: str) -> str:
        from sqlglot import exp

        return exp.Literal.string(self._without_nul(value)).sql(self.name)

    def identifier(self, name: str) -> str:
        from sqlglot import exp

        if not name:
            raise ValueError("SQL has no empty names. Name the column with the `columns` argument.")
        return exp.to_identifier(self._without_nul(name), quoted=True).sql(self.name)

    def identity(self, name: str) -> Hashable:
        """Return what is equal for names that the database takes for the same."""
        return name.translate(_ASCII_LOWER)

    def _without_nul(self, text: str) -> str:
        if "\0" in text:
            raise ValueError(f"{text!r} holds a NUL character, which ends a query. Remove it, and fit again.")
        return text


class SQLite(Dialect):
    title, name = "SQLite", "sqlite"
    max_columns, max_steps = 2000, 900
    fence, greatest = " LIMIT -1 OFFSET 0", "max"

    def number(self, value: float) -> str:
        """Some builds round a decimal literal twice, so one that is not a double is written as a quotient."""
        decimal = Decimal(repr(value))
        places = -int(decimal.as_tuple().exponent)
        digits = int(decimal.scaleb(places))
        if abs(digits) < 2**53 and 0 < places <= 15:
            return format(decimal, "f") if decimal == value else f"({digits} / 1e{places})"
        fraction, exponent = math.frexp(value)
        steps, rest = divmod(abs(exponent - 53), 62)
        scale = "".join(f" {'/' if exponent < 53 else '*'} {2**shift}" for shift in [rest] + [62] * steps)
        return f"({int(fraction * 2**53)} * 1.0{scale})"

    def in_bulk(self, literal: str, column: str) -> str:
        """SQLite compares each constant with all earlier ones, unless it seems to depend on a column."""
        return _LEADING_NUMBER.sub(rf"coalesce(\g<0>, {column})", literal, count=1)

    def item(self, numbers: Sequence[int], position: str) -> str:
        """SQLite has no lists, but it cuts a blob at once. The blob's hexadecimal digits are decimal ones here."""
        size = math.ceil(len(str(max(numbers))) / 2)
        digits = "".join(str(number).zfill(2 * size) for number in numbers)
        return f"CAST(hex(substr(x'{digits}', {size} * {position} + 1, {size})) AS INTEGER)"

    def _fail(self, message: str, column: str) -> str:
        """Outside triggers SQLite cannot raise an error, but it quotes a bad JSON path in one."""
        return f"json_extract('{{}}', {self.text(message + ': ')} || {column})"

    def read_number(self, column: str, label: str) -> str:
        # CAST alone would turn any text into zero.
        return (
            f"CASE WHEN typeof({column}) <> 'text' OR CAST({column} AS NUMERIC) = {column} "
            f"THEN CAST({column} AS REAL) WHEN lower(trim({column})) NOT IN ('', 'na', 'nan') "
            f"THEN {self._fail(f'{label} holds text that is not a number', column)} END"
        )

    def read_boolean(self, column: str, label: str) -> str:
        number = self.read_number(column, label)
        return f"CASE lower({column}) WHEN 'true' THEN 1 WHEN 'false' THEN 0 ELSE {number} END"

    def read_time(self, column: str, type_: ColumnType, label: str) -> str:
        if type_.kind == "duration":
            raise ValueError(
                f"{label} holds durations, and SQLite has none. Convert it to numbers, and fit again."
            )
        # strftime rounds to milliseconds, so the fraction of a second is read apart from the rest.
        text = f"('1970-01-01 ' || {column})" if type_.kind == "time" else column
        dot = f"instr({text} || '.', '.')"
        tail = f"substr({text}, {dot} + 1)"
        zone = f"ltrim({tail}, '0123456789')"
        fraction = f"substr(substr({tail}, 1, length({tail}) - length({zone})) || '000000', 1, 6)"
        seconds = f"strftime('%s', substr({text}, 1, {dot} - 1) || {zone})"
        failure = self._fail(f"{label} holds something other than ISO 8601 text", column)
        return (
            f"CASE WHEN {text} GLOB '[0-9][0-9][0-9][0-9]-*' AND {seconds} IS NOT NULL "
            f"THEN CAST({seconds} * 1000000 + {fraction} AS REAL) WHEN {column} <> '' THEN {failure} END"
        )

    def read_text(self, column: str) -> str:
        return f"CAST({column} AS TEXT) COLLATE BINARY"


class _Typed(Dialect):
    """A database whose columns have types."""

    def read_number(self, column: str, label: str) -> str:
        return f"NULLIF(CAST({column} AS DOUBLE PRECISION), 'NaN')"

    def read_boolean(self, column: str, label: str) -> str:
        return f"CAST(CAST(CAST({column} AS TEXT) AS BOOLEAN) AS INTEGER)"

    def _as_time(self, column: str, type_: ColumnType) -> str:
        stamp = "TIMESTAMPTZ" if type_.time_zone else "TIMESTAMP"
        name = {"time": "TIME", "duration": "INTERVAL"}.get(type_.kind, stamp)
        return f"CAST({column} AS {name})"


class DuckDB(_Typed):
    title, name = "DuckDB", "duckdb"
    max_columns, max_steps = math.inf, 300
    big, lists_from = "::BIGINT", 5000

    def number(self, value: float) -> str:
        return repr(value) if "e" in repr(value) else f"{value!r}e0"  # without an exponent it is a DECIMAL

    def read_time(self, column: str, type_: ColumnType, label: str) -> str:
        return f"CAST(epoch_us({self._as_time(column, type_)}) AS DOUBLE)"

    def read_text(self, column: str) -> str:
        return f'CAST({column} AS TEXT) COLLATE "binary"'

    def item(self, numbers: Sequence[int], position: str) -> str:
        return f"{as_list(np.array(numbers))}[{position} + 1]"

    def is_among(self, column: str, positions: Sequence[int]) -> str:
        # The planner would turn each longer IN into a join.
        return (
            super().is_among(column, positions)
            if len(positions) < 3
            else f"list_contains({list(positions)}, {column})"
        )


class PostgreSQL(_Typed):
    title, name = "PostgreSQL", "postgres"
    max_columns, max_steps = 1664, 900
    header = "-- Run SET jit = off first: compiling a query of this kind takes longer than running it.\n"
    fence, big = " OFFSET 0", "::bigint"

    def number(self, value: float) -> str:
        return f"{value!r}::float8"

    def read_time(self, column: str, type_: ColumnType, label: str) -> str:
        return f"CAST(round(EXTRACT(EPOCH FROM {self._as_time(column, type_)}) * 1000000) AS DOUBLE PRECISION)"

    def read_text(self, column: str) -> str:
        return f'CAST({column} AS TEXT) COLLATE "C"'

    def item(self, numbers: Sequence[int], position: str) -> str:
        return f"('{{{','.join(map(str, numbers))}}}'::integer[])[{position} + 1]"

    def step(self, number: int, select: str) -> str:
        """Planning takes the cube of the number of nested steps, so now and then one is stored."""
        is_stored = number % _NESTED_STEPS == _NESTED_STEPS - 1
        return "MATERIALIZED " * is_stored + super().step(number, select)

    def identity(self, name: str) -> Hashable:
        return name.encode()[:63].decode(errors="ignore")


DIALECTS: dict[str, Dialect] = {
    "sqlite": SQLite(),
    "duckdb": DuckDB(),
    "postgres": PostgreSQL(),
    "postgresql": PostgreSQL(),
}
