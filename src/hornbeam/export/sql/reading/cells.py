"""What a database has to offer for reading one column. Arguments called `text` and `value` are SQL expressions."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Literal

from hornbeam.data.schema import ColumnType, DecimalMark
from hornbeam.export.sql.dialects import Dialect

# What a column holds, if not text. A "datetime" may be a date, and has no time zone. An "instant" has one.
Stored = Literal["number", "boolean", "datetime", "instant", "time", "duration", "bytes"]

DIGITS = "0123456789"


def stored_as(type_: ColumnType) -> Stored:
    """Return what holds the values of a type without levels."""
    match type_.kind:
        case "number" | "boolean" | "time" | "duration":
            return type_.kind
    return "instant" if type_.time_zone else "datetime"


def first_of(*values: str) -> str:
    """Return the first value that is not NULL. Later ones are not worked out, and empty ones are left out."""
    given = list(filter(None, values))
    return f"coalesce({', '.join(given)})" if given[1:] else given[0] if given else "CAST(NULL AS INTEGER)"


def case(branches: Iterable[tuple[str, str]], otherwise: str = "") -> str:
    """Return a CASE, without the branches whose test is empty."""
    whens = "".join(f" WHEN {test} THEN {value}" for test, value in branches if test)
    return f"CASE{whens}{f' ELSE {otherwise}' * bool(otherwise)} END" if whens else otherwise


class SqlCells(ABC):
    """The cells of one column. Each `parse_` method gives NULL for text that it cannot read as Python does."""

    def __init__(self, dialect: Dialect, name: str, is_float32: bool) -> None:
        self.dialect, self.quote, self.is_float32 = dialect, dialect.text, is_float32
        self.mention = f"Column {name!r}"
        self.column = f"t.{dialect.identifier(name)}"
        self.text = f"CAST({self.column} AS TEXT)"

    @abstractmethod
    def holds(self, stored: Stored) -> str:
        """Return the test of the cell's type, which is empty if the database has no such type."""

    @abstractmethod
    def holds_text(self) -> str:
        """Return the test for a cell that Python would take as text."""

    @abstractmethod
    def value(self, stored: Stored, is_expected: bool) -> str:
        """Return a typed cell as a double, and NULL for NaN. `is_expected` rules out most other types."""

    @abstractmethod
    def level_text(self) -> str:
        """Return text or UTF-8 bytes as the text that Python would get."""

    @abstractmethod
    def hex(self) -> str:
        """Return bytes as upper-case hexadecimal digits."""

    @abstractmethod
    def error(self, message: str) -> str:
        """Return an expression that raises an error with this text in it, unless the text is NULL."""

    @abstractmethod
    def let(self, name: str, value: str, body: Callable[[str], str]) -> str:
        """Return `body` of a value that it reads many times."""

    @abstractmethod
    def trim(self, text: str) -> str: ...

    @abstractmethod
    def lower(self, text: str) -> str:
        """Return text with its ASCII letters in lower case."""

    @abstractmethod
    def has_digit(self, text: str) -> str: ...

    @abstractmethod
    def replace(self, text: str, characters: str, new: str) -> str:
        """Return text with `new` for each of some characters, which may be invisible or rare."""

    @abstractmethod
    def translate(self, text: str, old: str, new: str) -> str:
        """Return text with each letter of `old`, which are outside ASCII, changed to its partner in `new`."""

    @abstractmethod
    def split(self, text: str, body: Callable[[Callable[[int], str]], str]) -> str:
        """Return `body` of a function that gives the parts of text between bars, counted from zero."""

    @abstractmethod
    def unbracketed(self, text: str) -> str:
        """Return text with a minus sign in place of an accountant's brackets."""

    @abstractmethod
    def parse_number(self, text: str, mark: DecimalMark | None = None, is_percent: bool = False) -> str:
        """Read a number without a unit. With a decimal mark, its thousands may be set off."""

    @abstractmethod
    def parse_moment(self, text: str, has_zone: bool) -> str:
        """Read a date in ISO 8601, with or without a time, as microseconds."""

    @abstractmethod
    def parse_duration(self, text: str) -> str: ...

    def fail(self, problem: str, shown: str = "") -> str:
        """Return an expression that refuses the cell, unless it is NULL."""
        return self.error(f"{self.quote(f'{self.mention} holds {problem}: ')} || {shown or self.text}")

    def is_among(self, text: str, words: Collection[str]) -> str:
        return f"{self.bytewise(text)} IN ({','.join(map(self.quote, words))})" if words else ""

    def bytewise(self, text: str) -> str:
        """Return text that is compared byte by byte, whatever the column's collation."""
        return f"{text} COLLATE {self.dialect.binary}"

    def without(self, value: str, numbers: Collection[float]) -> str:
        """Return a value, or NULL if it is one of these."""
        for number in sorted(numbers):
            value = f"NULLIF({value}, {self.dialect.number(number)})"
        return value

    def find_text(self, text: str, positions: Mapping[str, int]) -> str:
        """Return the position that a table has for some text, or NULL. An empty table gives no expression."""
        return self._find(self.bytewise(text), {self.quote(key): k for key, k in positions.items()})

    def find_folded(self, text: str, positions: Mapping[str, int]) -> str:
        """Do `find_text` for text in lower case."""
        return self.find_text(text, positions)

    def find_number(self, value: str, positions: Mapping[float, int]) -> str:
        """Do `find_text` for a double."""
        return self._find(value, {self.dialect.number(key): k for key, k in positions.items()})

    def _find(self, value: str, positions: Mapping[str, int]) -> str:
        whens = "".join(f" WHEN {literal} THEN {k}" for literal, k in positions.items())
        return whens and f"CASE {value}{whens} END"
