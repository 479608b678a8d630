"""What differs between databases: literals, names and limits."""

import math
import re
import string
from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, ClassVar

import numpy as np

from hornbeam.data.cells import plain
from hornbeam.export.sql.lists import as_list

_NESTED_STEPS = 25
_LEADING_NUMBER = re.compile(r"-?[\d.]+")
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


class Dialect(ABC):
    title: ClassVar[str]
    name: ClassVar[str]  # in SQLGlot
    binary: ClassVar[str]  # the collation that compares bytes
    max_columns: ClassVar[float]
    max_steps: ClassVar[int]
    header: ClassVar[str] = ""
    # Ends a step, to keep the planner from pasting its expressions into every place that reads them.
    fence: ClassVar[str] = ""
    greatest: ClassVar[str] = "GREATEST"
    least: ClassVar[str] = "LEAST"
    lists_from: ClassVar[float] = math.inf  # the number of nodes past which trees are walked as lists
    big: ClassVar[str] = ""  # makes an integer literal 64 bits wide
    has_dates_as_text: ClassVar[bool] = False
    blob: ClassVar[str]  # the literal of bytes, around their hexadecimal digits

    @abstractmethod
    def number(self, value: float) -> str:
        """Return a literal that the database reads as exactly this double."""

    @abstractmethod
    def item(self, numbers: Sequence[int], position: str) -> str:
        """Return the item at a position from zero, in a time that does not grow with them. None is negative."""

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
        if isinstance(value, bytes):
            return self.blob.format(value.hex())
        value = plain(value)
        if isinstance(value, int):
            return str(value).upper()
        if isinstance(value, float):
            return self.number(value)
        if self.has_dates_as_text or not isinstance(value, date | time | timedelta):
            return self.text(str(value))
        if isinstance(value, timedelta):
            return f"INTERVAL '{value.days} days {value.seconds} seconds {value.microseconds} microseconds'"
        name = "TIMESTAMP" if isinstance(value, datetime) else "DATE" if isinstance(value, date) else "TIME"
        return f"{name}{'TZ' * bool(getattr(value, 'tzinfo', None))} '{value}'"

    def text(self, value: str) -> str:
        from sqlglot import exp

        return exp.Literal.string(self.refuse_nul(value)).sql(self.name)

    def identifier(self, name: str) -> str:
        from sqlglot import exp

        if not name:
            raise ValueError("SQL has no empty names. Name the column with the `columns` argument.")
        return exp.to_identifier(self.refuse_nul(name), quoted=True).sql(self.name)

    def identity(self, name: str) -> Hashable:
        """Return what is equal for names that the database takes for the same."""
        return name.translate(_ASCII_LOWER)

    def refuse_nul(self, text: str) -> str:
        if "\0" in text:
            raise ValueError(f"{text!r} holds a NUL character, which ends a query. Remove it, and fit again.")
        return text


class SQLite(Dialect):
    title, name, binary = "SQLite", "sqlite", "BINARY"
    max_columns, max_steps = 2000, 900
    fence, greatest, least = " LIMIT -1 OFFSET 0", "max", "min"
    has_dates_as_text, blob = True, "x'{}'"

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


class DuckDB(Dialect):
    title, name, binary = "DuckDB", "duckdb", '"binary"'
    max_columns, max_steps = math.inf, 300
    big, lists_from = "::BIGINT", 5000
    blob = "unhex('{}')"

    def number(self, value: float) -> str:
        return repr(value) if "e" in repr(value) else f"{value!r}e0"  # without an exponent it is a DECIMAL

    def item(self, numbers: Sequence[int], position: str) -> str:
        return f"{as_list(np.array(numbers))}[{position} + 1]"

    def is_among(self, column: str, positions: Sequence[int]) -> str:
        # The planner would turn each longer IN into a join.
        return (
            super().is_among(column, positions)
            if len(positions) < 3
            else f"list_contains({list(positions)}, {column})"
        )


class PostgreSQL(Dialect):
    title, name, binary = "PostgreSQL", "postgres", '"C"'
    max_columns, max_steps = 1664, 900
    header = "-- Run SET jit = off first: compiling a query of this kind takes longer than running it.\n"
    fence, big = " OFFSET 0", "::bigint"
    blob = "decode('{}', 'hex')"

    def number(self, value: float) -> str:
        return f"{value!r}::float8"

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
