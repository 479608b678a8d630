"""The cells of DuckDB and PostgreSQL, whose columns have types, and which have regular expressions."""

import json
import re
from abc import abstractmethod
from collections.abc import Callable, Collection, Mapping
from string import ascii_lowercase, ascii_uppercase

from hornbeam.data.cells import DECIMAL_MARKS, SPACES
from hornbeam.data.schema import DecimalMark
from hornbeam.data.text import bare_number
from hornbeam.export.sql.reading.cells import SqlCells, Stored, case

_FEW_KEYS = 12
_SHORT = 700  # characters that are worth repeating, to do without a subquery

# The databases would take far more than these patterns do, some of it by the session's settings.
_EXPONENT = r"[eE][-+]?[0-2]?\d?\d"
_PLAIN_NUMBER = rf"^[-+]?(\d+\.?\d*|\.\d+)({_EXPONENT})?$"
_LEAP_YEAR = r"\d\d(0[48]|[2468][048]|[13579][26])|(0[48]|[2468][048]|[13579][26])00"
_MONTH_AND_DAY = r"(0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31"
_DAY = rf"((\d\d\d[1-9]|\d\d[1-9]0|\d[1-9]00|[1-9]000)-({_MONTH_AND_DAY})|({_LEAP_YEAR})-02-29)"
_CLOCK = r"[ T]([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)?"
_OFFSET = r"(Z|[-+](0\d|1[0-4])(:?[0-5]\d)?)"
_DURATION = (
    r"^(\d{1,5} days?|(\d{1,5} days? )?\d\d?:[0-5]\d:[0-5]\d(\.\d{1,6})?|-\d{1,5} days \+\d\d(:[0-5]\d){2})$"
)


class _TypedCells(SqlCells):
    @abstractmethod
    def _matches(self, text: str, pattern: str) -> str: ...

    @abstractmethod
    def _escape(self, code: int) -> str:
        """Return a character as a regular expression writes it in ASCII."""

    @abstractmethod
    def _microseconds(self, value: str, stored: Stored) -> str:
        """Return text, or a value of a fitting type, as a double."""

    def _pattern(self, pattern: str) -> str:
        return self.quote(re.sub("[^ -~]", lambda match: self._escape(ord(match[0])), pattern))

    def _substitute(self, text: str, pattern: str, new: str) -> str:
        return f"regexp_replace({text}, {self._pattern(pattern)}, {self.quote(new)}, 'g')"

    def trim(self, text: str) -> str:
        return self._substitute(self.bytewise(text), f"^[{SPACES}]+|[{SPACES}]+$", "")

    def has_digit(self, text: str) -> str:
        return self._matches(text, "[0-9\uff10-\uff19]")

    def replace(self, text: str, characters: str, new: str) -> str:
        return self._substitute(text, f"[{characters}]", new)

    def translate(self, text: str, old: str, new: str) -> str:
        """Rare letters, such as the kelvin sign, are written as escapes."""
        usual = {letter: partner for letter, partner in zip(old, new, strict=True) if partner.upper() == letter}
        for letter, partner in zip(old, new, strict=True):
            text = text if letter in usual else self.replace(text, letter, partner)
        old, new = "".join(usual), "".join(usual.values())
        return f"translate({text}, {self.quote(old)}, {self.quote(new)})" if usual else text

    def split(self, text: str, body: Callable[[Callable[[int], str]], str]) -> str:
        return self.let("parts", f"string_to_array({text}, '|')", lambda own: body(lambda k: f"({own})[{k + 1}]"))

    def unbracketed(self, text: str) -> str:
        return self._substitute(text, r"^\(((\D|\d[^eE])*\d?)\)$", r"-\1")

    def parse_number(self, text: str, mark: DecimalMark | None = None, is_percent: bool = False) -> str:
        pattern, digits = _PLAIN_NUMBER, text
        if mark:
            point, group = DECIMAL_MARKS[mark]
            finite = bare_number(mark).replace("|inf|infinity", "").replace(r"e[-+]?\d+", _EXPONENT)
            pattern = finite.replace(r"\x{2019}", "")
            ungrouped = self.replace(text, group + " '", "")
            digits = ungrouped if point == "." else f"replace({ungrouped}, ',', '.')"
        number = f"""CAST({digits}{" || 'e-2'" * is_percent} AS DOUBLE PRECISION)"""
        return case([(self._matches(text, pattern), number)])

    def parse_moment(self, text: str, has_zone: bool) -> str:
        pattern = f"^{_DAY}{_CLOCK}{_OFFSET}$" if has_zone else f"^{_DAY}({_CLOCK})?$"
        cut = self._substitute(text, r"(\.\d{6})\d+", r"\1")  # which the databases would round
        if has_zone:  # DuckDB takes an offset only after seconds
            cut = self._substitute(cut, r"^(.{16})([-+Z])", r"\1:00\2")
        return case(
            [(self._matches(text, pattern), self._microseconds(cut, "instant" if has_zone else "datetime"))]
        )

    def parse_duration(self, text: str) -> str:
        span = self._microseconds(f"replace({text}, '+', '')", "duration")
        return case([(self._matches(text, _DURATION), span)])


_SQL_TYPES = {"datetime": "TIMESTAMP", "instant": "TIMESTAMPTZ", "time": "TIME", "duration": "INTERVAL"}
_DUCKDB_TYPES = {
    "number": r"[A-Z]*INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL.*\)",
    "boolean": "BOOLEAN",
    "datetime": "DATE|TIMESTAMP(_.?S)?",
    "instant": "TIMESTAMP WITH TIME ZONE",
    "time": "TIME(_NS| WITH TIME ZONE)?",
    "duration": "INTERVAL",
    "bytes": "BLOB",
}


class DuckDBCells(_TypedCells):
    """The planner works out each test of a type, and drops the branches that it rules out."""

    def _is(self, pattern: str) -> str:
        if re.fullmatch(r"[\w ]+", pattern):  # compiling a pattern for each column takes time
            return f"typeof({self.column}) = '{pattern}'"
        return f"regexp_full_match(typeof({self.column}), '{pattern}')"

    def holds(self, stored: Stored) -> str:
        return self._is(_DUCKDB_TYPES[stored])

    def holds_text(self) -> str:
        return self._is(r"VARCHAR[^[]*|ENUM(?s).*\)|UUID|JSON|BLOB")

    def value(self, stored: Stored, is_expected: bool) -> str:
        if stored == "boolean":
            return f"CAST({self.column} AS DOUBLE)"
        if stored == "number":  # a long decimal is rounded twice unless it goes through text
            long = (self._is(r"DECIMAL.(1[6-9]|[23]\d).*"), f"CAST({self.text} AS DOUBLE)")
            return case([long], f"NULLIF(CAST({self.column} AS DOUBLE), 'NaN')")
        value = self._microseconds(self.column, stored)
        if stored in ("time", "duration"):
            return value
        ticks = f"epoch_ns(CAST({self.column} AS TIMESTAMP_NS))"
        floor = (
            self._is("TIMESTAMP_NS"),
            f"CAST(({ticks} - CASE WHEN {ticks} < 0 THEN 999 ELSE 0 END) // 1000 AS DOUBLE)",
        )
        endless = f"CASE {self.text} WHEN 'infinity' THEN 1e19 WHEN '-infinity' THEN -1e19 END"
        return f"coalesce({case([floor], value)}, {endless})"

    def _microseconds(self, value: str, stored: Stored) -> str:
        return f"CAST(epoch_us(CAST({value} AS {_SQL_TYPES[stored]})) AS DOUBLE)"

    def level_text(self) -> str:
        return case([(self.holds("bytes"), f"decode(CAST({self.column} AS BLOB))")], self.text)

    def hex(self) -> str:
        return f"hex(CAST({self.column} AS BLOB))"

    def error(self, message: str) -> str:
        return f"error({message})"

    def let(self, name: str, value: str, body: Callable[[str], str]) -> str:
        return f"list_transform([{value}], lambda {name}: {body(name)})[1]"

    def lower(self, text: str) -> str:
        return f"translate({text}, '{ascii_uppercase}', '{ascii_lowercase}')"

    def _matches(self, text: str, pattern: str) -> str:
        return f"regexp_matches({text}, {self._pattern(pattern)})"

    def _escape(self, code: int) -> str:
        return rf"\x{{{code:x}}}"

    def without(self, value: str, numbers: Collection[float]) -> str:
        """NULLIF is a macro that repeats its argument."""
        listed = ", ".join(map(self.dialect.number, sorted(numbers)))
        return f"list_filter([{value}], lambda n: n NOT IN ({listed}))[1]" if numbers else value

    def _find(self, value: str, positions: Mapping[str, int]) -> str:
        """A CASE would copy its subject into each WHEN."""
        if len(positions) <= _FEW_KEYS and len(value) <= _SHORT // 2:
            return super()._find(value, positions)
        found = f"list_position([{','.join(positions)}], {value})"
        if list(positions.values()) == list(range(len(positions))):
            return f"CAST({found} - 1 AS INTEGER)" * bool(positions)
        return f"[{','.join(map(str, positions.values()))}][{found}]"


_POSTGRES_TYPES = {
    "number": "float8,int8,int4,numeric,int2,float4",
    "boolean": "bool",
    "datetime": "timestamp,date",
    "instant": "timestamptz",
    "time": "time,timetz",
    "duration": "interval",
    "bytes": "bytea",
}


class PostgreSQLCells(_TypedCells):
    """Every branch must suit the column's type, so a cast that not all types have goes through text.

    The planner works out even a branch that is never taken if a view gives the column a constant. A call of concat
    stops that, since its result may depend on the session.
    """

    def _is(self, names: str, test: str = "= ANY") -> str:
        return f"pg_typeof(coalesce({self.column}, NULL)) {test}('{{{names}}}'::regtype[])"  # sees through domains

    def holds(self, stored: Stored) -> str:
        return self._is(_POSTGRES_TYPES[stored])

    def holds_text(self) -> str:
        return self._is(",".join(names for names in _POSTGRES_TYPES.values() if names != "bytea"), "<> ALL")

    def value(self, stored: Stored, is_expected: bool) -> str:
        text = f"concat('') || {self.text}"
        if stored == "boolean":
            return f"CAST({self.text} = 'true' AS INTEGER)"
        if stored != "number":  # JSON has dates in ISO 8601, whatever the session's DateStyle
            return self._microseconds(self.column if is_expected else f"to_json({self.column}) #>> '{{}}'", stored)
        number = f"CAST({self.column if is_expected else text} AS float8)"
        if is_expected and not self.is_float32:  # drivers give a real as its shortest decimal
            number = case([(self._is("float4"), f"CAST({text} AS float8)")], number)
        return f"NULLIF({number}, 'NaN')"

    def _microseconds(self, value: str, stored: Stored) -> str:
        typed = f"CAST({value} AS {_SQL_TYPES[stored]})"
        # A year has 365 days in Python, and a quarter more here.
        excess = f" - EXTRACT(YEAR FROM {typed}) * 21600" * (stored == "duration")
        return f"CAST(round((EXTRACT(EPOCH FROM {typed}){excess}) * 1000000) AS float8)"

    def level_text(self) -> str:
        ways = [
            (
                f"{self._is('bpchar,bytea,numrange,int4range,int8range', '<> ALL')} OR {self.column} IS NULL",
                self.text,
            ),
            (self._is("bpchar"), f"concat({self.column})"),  # a cast would drop the padding
            (self.holds("bytes"), f"convert_from({self._bytes()}, 'UTF8')"),
        ]
        return case(ways, f"replace({self.text}, ',', ', ')")

    def _bytes(self) -> str:
        return f"CAST(concat('') || {self.text} AS bytea)"

    def hex(self) -> str:
        return f"upper(encode({self._bytes()}, 'hex'))"

    def error(self, message: str) -> str:
        return f"CAST(concat('') || {message} AS INTEGER)"

    def let(self, name: str, value: str, body: Callable[[str], str]) -> str:
        """A subquery keeps the whole query from running in parallel, so a short value is repeated instead."""
        repeated, named = body(f"({value})"), body(name)
        if len(repeated) - len(named) - len(value) <= _SHORT:
            return repeated
        return f"(SELECT {named} FROM (SELECT {value} AS {name} OFFSET 0) AS {name}_row)"

    def lower(self, text: str) -> str:
        return f"lower({self.bytewise(text)})"

    def _matches(self, text: str, pattern: str) -> str:
        return f"{self.bytewise(text)} ~ {self._pattern(pattern)}"

    def _escape(self, code: int) -> str:
        """The database's encoding may lack the character itself."""
        return rf"\u{code:04x}" if code < 0x10000 else rf"\U{code:08x}"

    def find_text(self, text: str, positions: Mapping[str, int]) -> str:
        """The keys of a JSON object are searched by halves."""
        if len(positions) <= _FEW_KEYS:
            return super().find_text(text, positions)
        for key in positions:
            self.dialect.refuse_nul(key)
        return f"CAST({self.quote(json.dumps(positions, ensure_ascii=False))}::jsonb ->> ({text}) AS INTEGER)"

    def find_folded(self, text: str, positions: Mapping[str, int]) -> str:
        """Latin-1 has é but no accent by itself. So capitals, which folded text lacks, stand in for those."""
        accents = sorted(set(re.findall("[\u0300-\u036f]", "".join(positions))))
        codes = {accent: f"U{ord(accent):X}" for accent in accents}
        for accent, code in codes.items():
            text = self.replace(text, accent, code)
        return self.find_text(text, {key.translate(str.maketrans(codes)): k for key, k in positions.items()})
